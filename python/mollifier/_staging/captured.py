"""The data and the code that a loss reads from outside itself, which become constants of its program."""

import collections
import enum
import functools
import pickle
import random
import sys
import sysconfig
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _native, _simulation
from .._dynamics import Dynamics
from .._rollout import is_model

# Packages whose code is never staged, and whose globals a user does not set.
_LIBRARIES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "torch", "jax", "jaxlib", "numba", "sympy"}
_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_IMMUTABLE = {int, bool, str, bytes, type(None), range}
GENERATORS = random.Random, np.random.Generator, np.random.RandomState


@functools.lru_cache(maxsize=1024)
def _is_library_module(name: str) -> bool:
    package = name.partition(".")[0]
    if package == "mollifier":
        return name != _simulation.__name__
    # A user's file may have the name of a library, such as `queue.py`.
    file = getattr(sys.modules.get(package), "__file__", None)
    return package in _LIBRARIES and (
        package not in sys.stdlib_module_names or not file or file.startswith(_LIBRARY_FOLDERS)
    )


def is_library(thing: object) -> bool:
    """Whether a module, a class or a function is Python's, NumPy's or the like."""
    name = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    if isinstance(thing, types.FunctionType):
        # `functools.wraps` copies `__module__`.
        name = thing.__globals__.get("__name__", name)
    return isinstance(name, str) and _is_library_module(name)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


@functools.lru_cache(maxsize=4096)
def _sorted_names(code: types.CodeType) -> tuple[str, ...]:
    return tuple(sorted(set(_names(code))))


class Fingerprint:
    """All that can be reached from some objects, as a list that compares equal for as long as none of it changes."""

    def __init__(self, *roots: object) -> None:
        self.marks: list[object] = []
        # Holding the objects keeps their ids their own.
        self.objects: dict[int, object] = {}
        # Of a module, only the attributes count that some of the code names.
        self._names: dict[str, None] = {}
        self._modules: dict[types.ModuleType, set[str]] = {}
        for root in roots:
            self._visit(root)
        while unread := self._unread_attributes():
            for module, name in unread:
                self._modules[module].add(name)
                self._visit(vars(module)[name])

    def _unread_attributes(self) -> list[tuple[types.ModuleType, str]]:
        return [
            (module, name)
            for module, read in self._modules.items()
            for name in self._names
            if name not in read and name in vars(module)
        ]

    def _visit(self, root: object) -> None:
        # A linked list is as deep as it is long, which is too deep to recurse.
        pending: list[Any] = [root]
        while pending:
            value = pending.pop()
            kind = type(value)
            if kind in _IMMUTABLE or kind is float:
                self.marks += kind, value.hex() if kind is float else value
            elif isinstance(value, types.ModuleType):
                self.marks.append(value)
                if not is_library(value):
                    self._modules.setdefault(value, set())
            elif id(value) in self.objects:
                self.marks.append(kind)
            else:
                self.objects[id(value)] = value
                parts = self._parts(value)
                self.marks += kind, len(parts)
                pending += reversed(parts)

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray | np.generic):
            self.marks += value.shape, value.dtype, value.tobytes()
            if isinstance(value, np.ndarray):
                base: Any = value
                while isinstance(base := base.base, np.ndarray):
                    self.objects.setdefault(id(base), base)
            return list(value.flat) if value.dtype == object else []
        if isinstance(value, types.FunctionType):
            return self._function_parts(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, types.BuiltinFunctionType):
            self.marks.append(value)
            return [value.__self__]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod | functools.cached_property):
            return [getattr(value, "func", None) or value.__func__]  # type: ignore[union-attr]
        if isinstance(value, type):
            self.marks.append(value)
            if is_library(value):
                return []
            own = vars(value).items()
            return [*value.__bases__, *(part for name, part in own if name[:2] != "__" or callable(part))]
        fields = [] if is_library(type(value)) else [type(value), *getattr(value, "__dict__", {}).items()]
        if isinstance(value, list | tuple | collections.deque | set | frozenset):
            return [*value, *fields]
        if isinstance(value, dict):
            return [*value, *value.values(), *fields]
        if isinstance(value, enum.Enum):
            return [value.name, value.value]
        if isinstance(value, types.SimpleNamespace):
            return [vars(value)]
        if fields:
            slots = [slot for base in type(value).__mro__[:-1] for slot in vars(base).values()]
            slots = [slot.__name__ for slot in slots if isinstance(slot, types.MemberDescriptorType)]
            return fields + [getattr(value, slot, None) for slot in slots]
        return self._opaque_parts(value)

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        self.marks.append(function.__code__)
        parts: list[Any] = [function.__defaults__, function.__kwdefaults__, *vars(function).values()]
        for cell in function.__closure__ or ():
            try:
                parts.append(cell.cell_contents)
            except ValueError:
                parts.append(None)
        if not is_library(function):
            self._names |= dict.fromkeys(_sorted_names(function.__code__))
            parts += map(function.__globals__.get, _sorted_names(function.__code__))
        return parts

    def _opaque_parts(self, value: Any) -> list[Any]:
        # A pickle of a model holds all its meshes. A callee compares equal until the model is edited.
        if is_model(value):
            return [vars(value)]
        if isinstance(value, _native.Model | Dynamics):
            self.marks.append(value if isinstance(value, Dynamics) else _native.Callee(value, (), None))
            return []
        for wrapped in "__wrapped__", "py_func", "pyfunc":
            if (function := getattr(value, wrapped, None)) is not None and callable(value):
                return [function]
        try:
            self.marks.append(pickle.dumps(value) if not isinstance(value, np.ufunc) else value.__name__)
        except Exception:
            # Such an object, as a lock or an open file, holds no data of the loss.
            self.marks.append(id(value))
        return []


class Captured:
    """What a loss could read when it was staged."""

    def __init__(self, loss: object) -> None:
        self.ids: dict[int, object] = {}
        self.generators: list[Any] = []
        self._watched: dict[tuple[int, str | None], tuple[Any, Fingerprint]] = {}
        self.watch(loss)

    def watch(self, holder: object, name: str | None = None) -> None:
        """Adds an object, or an attribute of a module that the code has reached."""
        if (id(holder), name) not in self._watched:
            found = Fingerprint(holder if name is None else getattr(holder, name, None))
            self._watched[id(holder), name] = holder, found
            self.ids |= found.objects
            self.generators += [value for value in found.objects.values() if isinstance(value, GENERATORS)]

    def is_current(self) -> bool:
        return all(
            Fingerprint(holder if name is None else getattr(holder, name, None)).marks == found.marks
            for (_, name), (holder, found) in self._watched.items()
        )

    def random_state(self) -> list[object]:
        """Where the generators stand that all calls of the loss would share."""
        _, words, *rest = np.random.get_state()
        return [random.getstate(), words.tobytes(), rest, *map(pickle.dumps, self.generators)]  # type: ignore[attr-defined]
