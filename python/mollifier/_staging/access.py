"""Items, attributes, lengths and types of any value."""

from __future__ import annotations

import collections
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .._wrapper import Wrapper
from . import (
    arithmetic,
    arrays,
    calls,
    control,
    draws,
    frames,
    heap,
    iteration,
    library,
    lists,
    masked,
    operators,
    ragged,
)
from . import scalars as s
from .captured import is_library
from .code import INT, MASK, REAL
from .state import Raised, Refusal, natively, state

_SCALAR_TYPES: dict[str, tuple[type, type]] = {REAL: (float, np.float64), INT: (int, np.int64), MASK: (bool, np.bool_)}


class Method(s.Staged):
    """A method of an array, a number or a stored list."""

    def __init__(self, function: Callable[..., Any], receiver: Any) -> None:
        self.function = function
        self.receiver = receiver
        self.born = state.clock

    def parts(self) -> tuple[Any, ...]:
        return self.function, self.receiver


def type_of(value: Any) -> type:
    """The type that the value has in Python."""
    if isinstance(value, s.Scalar):
        return _SCALAR_TYPES[value.kind][value.flavor is s.Flavor.NUMPY]
    if isinstance(value, lists.StoredList):
        return list
    kinds = {
        arrays.Array: np.ndarray,
        masked.Masked: np.ndarray,
        ragged.Ragged: np.ndarray,
        iteration.Indexed: range,
        iteration.Lazy: types.GeneratorType,
        frames.Closure: types.FunctionType,
        Method: types.MethodType,
    }
    return kinds.get(type(value), type(value))


def own_method(value: Any, name: str) -> Any:
    """The method that the user's class defines, if there is one."""
    method = None if isinstance(value, s.Staged) else inspect.getattr_static(type(value), name, None)
    method = method.__wrapped__ if isinstance(method, Wrapper) else method
    return method if isinstance(method, types.FunctionType) and not is_library(method) else None


def call_method(value: Any, name: str, *args: Any) -> Any:
    return calls.call(get_attribute(value, name), list(args), {})


def length(value: Any) -> Any:
    if isinstance(value, control.OneOf):
        return control.distribute(value, length)
    if isinstance(value, arrays.Array):
        return natively(len, value.positions)
    if isinstance(value, lists.StoredList):
        return value.length
    if isinstance(value, iteration.Indexed | ragged.Uneven):
        return value.length()
    return call_method(value, "__len__") if own_method(value, "__len__") else natively(len, value)


def _is_plain_key(key: Any) -> bool:
    parts = key if isinstance(key, tuple) else [key]
    return all(heap.is_plain((p.start, p.stop, p.step) if isinstance(p, slice) else p) for p in parts)


def with_key(mapping: Any, key: Any, found: Callable[[Any], Any], missing: Callable[[], Any]) -> Any:
    """`found(plain key)` if the key is in a dict or a set, and else `missing()`."""
    if isinstance(key, control.OneOf):
        return control.distribute(key, lambda option: with_key(mapping, option, found, missing))
    parts = heap.staged_parts(key)
    if not parts:
        return found(key) if natively(operator.contains, mapping, key) else missing()
    origin = s.joined(*(part.origin for part in parts))
    if origin is not s.SAMPLE:
        s.require_plain(origin, "the key of a dict", "use a list")
    keys = list(mapping)
    index: Any = len(keys)
    for position, candidate in enumerate(keys):
        index = s.select(operators.truth(operators.compare(operator.eq, key, candidate)), position, index)
    actions = [*(functools.partial(found, candidate) for candidate in keys), missing]
    return control.choose(index, actions, lambda action: action())


def _missing(mapping: Any, key: Any) -> Any:
    if not hasattr(mapping, "__missing__"):
        raise Raised(KeyError(key))
    if isinstance(mapping, collections.defaultdict):
        heap.touch(mapping)
        return mapping.setdefault(heap.plain(key, "a new key of a dict"), calls.call(mapping.default_factory, [], {}))
    return natively(mapping.__missing__, key)


def get_item(container: Any, key: Any) -> Any:
    if isinstance(container, control.OneOf) or isinstance(key, control.OneOf):
        return control.distribute_all([container, key], get_item)
    # Computing the key may have written its twin.
    heap.usable(container)
    if own_method(container, "__getitem__"):
        return call_method(container, "__getitem__", key)
    if isinstance(container, dict):
        return with_key(container, key, container.__getitem__, lambda: _missing(container, key))
    if not isinstance(container, s.Staged) and _is_plain_key(key):
        return natively(operator.getitem, container, key)
    if isinstance(container, arrays.Array | np.ndarray):
        array = arrays.as_array(container)
        return masked.get(array, key) if masked.has_mask(key) else arrays.get(array, key)
    if isinstance(container, ragged.Uneven):
        return ragged.get(container.packed(), key)
    if (container is np.r_ or container is np.c_) and isinstance(key, tuple):
        return calls.call(np.hstack if container is np.r_ else np.column_stack, [key], {})
    items = iteration.indexed(container) if not isinstance(container, iteration.Lazy) else None
    if items is None:
        if isinstance(container, (s.Scalar, iteration.Lazy, *heap.ATOMS)):
            raise Raised(TypeError(f"'{type_of(container).__name__}' object is not subscriptable"))
        raise Refusal(f"a {type_of(container).__name__} is indexed by the sample", "use a list, a dict or an array")
    if isinstance(key, slice):
        return _get_slice(container, items, key)
    return items.item(lists.checked(key, items.length()))


def _get_slice(container: Any, items: iteration.Indexed, key: slice) -> Any:
    if type(container) is lists.StoredList and _is_plain_key((key, container.length)):
        return container.part(key)
    start, count = lists.window(key, items.length())
    if count is None:
        part = calls.prelude("sliced", container, key.start, key.stop, heap.plain(key.step, "the step of a slice"))
    else:
        part = iteration.as_list(iteration.Indexed(lambda: count, lambda index: items.item(start + index)))
    return tuple(iteration.unpacked(part)) if isinstance(container, tuple) else part


def set_item(container: Any, key: Any, value: Any) -> None:
    if isinstance(container, control.OneOf) or isinstance(key, control.OneOf):
        control.distribute_all([container, key], lambda container, key: set_item(container, key, value))
    elif own_method(container, "__setitem__"):
        call_method(container, "__setitem__", key, value)
    elif isinstance(container, dict):

        def store(key: Any) -> None:
            heap.touch(container)
            natively(operator.setitem, container, key, value)

        with_key(container, key, store, lambda: store(heap.plain(key, "a new key of a dict", "make all keys first")))
    elif isinstance(container, arrays.Array | np.ndarray):
        _set_entries(container, key, value)
    elif isinstance(container, ragged.Ragged):
        control.distribute(value, lambda option: ragged.put(container, key, option))
    elif isinstance(container, masked.Masked):
        raise Refusal("what a mask has picked is written at an index", "make a copy of it first, with `.copy()`")
    elif isinstance(container, (*heap.SEQUENCES, lists.StoredList)):
        _set_in_list(container, key, value)
    else:
        calls.call(operator.setitem, [container, key, value], {})


def _set_entries(array: Any, key: Any, value: Any) -> None:
    if isinstance(value, control.OneOf):
        control.distribute(value, lambda option: _set_entries(array, key, option))
    elif isinstance(array, np.ndarray) and heap.is_local(array) and _is_plain_key(key) and heap.is_plain(value):
        natively(operator.setitem, array, key, value)
    elif masked.has_mask(key):
        masked.put(arrays.as_array(array), key, value)
    else:
        arrays.put(arrays.as_array(array), key, value)


def _set_in_list(items: Any, key: Any, value: Any) -> None:
    is_stored = isinstance(items, lists.StoredList)
    if not is_stored and _is_plain_key(key):
        heap.touch(items)
        natively(operator.setitem, items, key, iteration.unpacked(value) if isinstance(key, slice) else value)
    elif isinstance(key, slice):
        bounds = heap.plain((key.start, key.stop, key.step, length(items)), "a slice that is assigned to", "use a loop")
        calls.prelude("assign_slice", items, range(bounds[3])[key], iteration.as_list(value))
    elif is_stored:
        items.store(lists.checked(key, items.length), value)
    else:
        lists.place(items, lists.checked(key, len(items)), value)


def delete_item(container: Any, key: Any) -> None:
    if isinstance(container, lists.StoredList) and not isinstance(key, slice):
        call_method(container, "pop", key)
    elif heap.is_container(container) and _is_plain_key(key):
        heap.touch(container)
        natively(operator.delitem, container, key)
    else:
        raise Refusal("what is deleted depends on the sample", "use `pop`, or build a new list")


def get_attribute(value: Any, name: str) -> Any:
    if isinstance(value, control.OneOf):
        return control.distribute(value, lambda option: get_attribute(option, name))
    if isinstance(value, s.Staged):
        return _staged_attribute(value, name)
    if isinstance(value, types.ModuleType):
        if not is_library(value):
            state.captured.watch(value, name)
        return natively(getattr, value, name)
    member = inspect.getattr_static(type(value), name, None)
    getter = member.fget if isinstance(member, property) else None
    if isinstance(member, functools.cached_property) and name not in vars(value):
        getter = member.func
    if getter is not None and not is_library(getter):
        return calls.call(getter, [value], {})
    return frames.bound(natively(getattr, value, name), AttributeError(f"the object has no attribute '{name}'"))


def _staged_attribute(value: Any, name: str) -> Any:
    if isinstance(value, arrays.Array | s.Scalar):
        array = value if isinstance(value, arrays.Array) else np.empty(())
        if name in ("shape", "ndim", "size"):
            return getattr(array, name)
        if name in ("real", "dtype"):
            return value if name == "real" else arrays.DTYPES[value.kind]
        if name in ("T", "flat"):
            positions = arrays.as_array(value).positions
            return arrays.as_array(value).view(positions.T if name == "T" else positions.ravel())
    if isinstance(value, ragged.Uneven) and name in ("shape", "ndim", "size", "dtype"):
        return arrays.DTYPES[value.kind] if name == "dtype" else getattr(value, name)
    methods = library.LIST_METHODS if isinstance(value, lists.StoredList) else library.ARRAY_METHODS
    if isinstance(value, draws.Generator):
        methods = library.GENERATOR_METHODS
    if name in methods:
        return Method(methods[name], value)
    kind = np.random.Generator if isinstance(value, draws.Generator) else type_of(value)
    if not hasattr(kind, name):
        raise Raised(AttributeError(f"'{kind.__name__}' object has no attribute '{name}'"))
    known = ", ".join(f"`{name}`" for name in sorted(methods))
    raise Refusal(f"`{kind.__name__}.{name}` is not compiled", f"write it with {known}, or with a loop")


def set_attribute(target: Any, name: str, value: Any) -> None:
    if isinstance(target, control.OneOf):
        control.distribute(target, lambda option: set_attribute(option, name, value))
        return
    member = inspect.getattr_static(type(target), name, None)
    if isinstance(member, property) and member.fset is not None and not is_library(member.fset):
        calls.call(member.fset, [target, value], {})
    elif own_method(target, "__setattr__") and not hasattr(target, "__dataclass_fields__"):
        call_method(target, "__setattr__", name, value)
    elif heap.is_instance(target):
        heap.touch(target)
        natively(setattr, target, name, value)
    elif isinstance(target, type | types.ModuleType | types.FunctionType):
        raise heap.refuse_captured()
    elif arithmetic.is_staged(target) or not heap.is_plain((target, value)):
        raise Refusal(f"an attribute of a {type_of(target).__name__} is set", "keep the value in a variable")
    else:
        calls.natively_checked(setattr, [target, name, value], {})
