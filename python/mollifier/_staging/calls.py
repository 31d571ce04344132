"""Calls. Python runs those on plain data; the others are staged from the library's table, or from their source."""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from .._wrapper import Wrapper
from . import access, control, frames, heap, iteration, library, sources, statements
from . import prelude as prelude_module
from . import scalars as s
from .captured import GENERATORS, Fingerprint, is_library
from .code import Place
from .state import Position, Raised, Refusal, natively, state

DRAW_ADVICE = "give the loss a parameter `rng`, and draw from that"
_INLINE_CODE = {"<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"}


class _Reach:
    """What the loss has made, of all that a call can reach from its receiver and its arguments."""

    def __init__(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> None:
        found: dict[int, Any] = {}
        heap.reachable((getattr(function, "__self__", None), *args, *kwargs.values()), found)
        self.staged = [part for part in found.values() if isinstance(part, s.Staged)]
        self.mutable = [part for part in found.values() if not isinstance(part, tuple | s.Staged)]
        # Those that other samples or laps can see.
        self.shared = [part for part in self.mutable if not heap.is_local(part)]


def prelude(name: str, *args: Any) -> Any:
    return _interpret(getattr(prelude_module, name), list(args), {})


def is_generated(function: Any) -> bool:
    """Whether a dataclass has made this method."""
    return isinstance(function, types.FunctionType) and function.__code__.co_filename == "<string>"


def call_loss(function: Any, point: Any, kwargs: dict[str, Any]) -> Any:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    code = code or getattr(type(function).__call__, "__code__", None)
    if code is not None:
        state.last_position = Position(Place(code.co_filename, code.co_firstlineno, 1), ())
    return call(function, [point], kwargs)


def call(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, control.OneOf):
        return control.distribute(function, lambda option: call(option, args, kwargs))
    if isinstance(function, frames.Closure):
        return _interpret(function, args, kwargs)
    if isinstance(function, access.Method):
        return _from_table(function.function, [function.receiver, *args], kwargs)
    if isinstance(function, types.MethodType) and is_generated(function.__func__) and function.__name__ == "__init__":
        raise Refusal("the `__init__` of a dataclass is called by name", "set its fields one by one")
    if isinstance(function, types.MethodType) and not is_library(function.__func__):
        return call(function.__func__, [function.__self__, *args], kwargs)
    if isinstance(function, functools.partial):
        return call(function.func, [*function.args, *args], function.keywords | kwargs)
    if isinstance(function, types.FunctionType) and function.__module__.startswith(__package__):
        return _from_table(function, args, kwargs)
    if isinstance(function, Wrapper):
        return call(function.__wrapped__, args, kwargs)
    if handler := library.look_up(library.ALWAYS, function):
        return _from_table(handler, args, kwargs)
    if isinstance(function, s.Staged) or not callable(function):
        raise Raised(TypeError(f"'{access.type_of(function).__name__}' object is not callable"))
    if access.own_method(function, "__call__"):
        return call(function.__call__, args, kwargs)

    receiver = getattr(function, "__self__", None)
    if type(receiver) in heap.SEQUENCES and function.__name__ == "append":
        # Looking through a list at each `append` would take the square of its length.
        heap.touch(heap.usable(receiver))
        return natively(function, *args, **kwargs)
    reach = _Reach(function, args, kwargs)
    is_plain = not reach.staged
    if isinstance(function, types.FunctionType) and not is_library(function):
        if is_plain and not reach.shared and not _defines_functions(function):
            return _run_checked(function, args, kwargs, reach)
        return _interpret(function, args, kwargs)
    method = library.method_for(receiver, getattr(function, "__name__", ""), args, is_plain)
    if method is not None:
        return _from_table(method, [receiver, *args], kwargs)
    if is_plain and not (isinstance(function, type) and heap.is_own_class(function) and reach.shared):
        return _run_checked(function, args, kwargs, reach)
    return _call_staged(function, args, kwargs)


def _defines_functions(function: types.FunctionType) -> bool:
    """Only the closures that the stager makes can have their variables written."""
    inner = [constant for constant in function.__code__.co_consts if isinstance(constant, types.CodeType)]
    return any(code.co_freevars and code.co_name not in _INLINE_CODE and code.co_name != "<lambda>" for code in inner)


def _call_staged(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if handler := library.function_for(function):
        return _from_table(handler, args, kwargs)
    if isinstance(function, type) and (issubclass(function, BaseException) or hasattr(function, "_fields")):
        return natively(function, *args, **kwargs)
    if isinstance(function, type) and heap.is_own_class(function):
        return _construct(function, args, kwargs)
    for name in "py_func", "__wrapped__":
        wrapped = getattr(function, name, None)
        if callable(wrapped) and not is_library(wrapped):
            return call(wrapped, args, kwargs)
    if any(isinstance(arg, control.OneOf) for arg in args):
        return control.distribute_all(args, lambda *options: call(function, list(options), kwargs))

    # A library takes the loss's own functions and iterators, as long as they give plain values.
    args = [_as_native(arg) for arg in args]
    reach = _Reach(function, args, kwargs)
    parts = [part for part in reach.staged if not isinstance(part, frames.Closure)]
    if parts:
        advice = "write that step out with loops, operators, `math` and NumPy's common functions"
        if isinstance(getattr(function, "__self__", None), GENERATORS):
            advice = DRAW_ADVICE
        what = f"`{_public_name(function)}` is not compiled, and its argument"
        s.require_plain(s.joined(*(part.origin for part in parts)), what, advice)
    return _run_checked(function, args, kwargs, reach)


def _public_name(function: Any) -> str:
    """A library's function, without the private modules that define it."""
    packages = (getattr(function, "__module__", None) or "").removeprefix("builtins").lstrip("_").partition("._")[0]
    return f"{packages}.{getattr(function, '__name__', type(function).__name__)}".lstrip(".")


def _as_native(value: Any) -> Any:
    if not isinstance(value, iteration.Lazy):
        return value
    items = iteration.as_list(value)
    return heap.adopt(iter(items)) if heap.is_plain(items) else items


def _is_captured(value: Any) -> bool:
    return id(heap.owner(getattr(value, "__self__", value))) in state.captured.ids


def natively_checked(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Lets Python make a call, which must change nothing that other samples or laps can see."""
    return _run_checked(function, args, kwargs, _Reach(function, args, kwargs))


def _run_checked(function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], reach: _Reach) -> Any:
    shared = reach.shared
    is_simple = (
        isinstance(function, np.ufunc | type) and is_library(function) or getattr(function, "__module__", "") == "math"
    )
    random_state = None if is_simple else state.captured.random_state()
    before = Fingerprint(*shared).marks
    # Outside branches and loops, all samples would make the same change.
    outside = [part for part in (function, *args, *kwargs.values()) if state.journals and _is_captured(part)]
    outside_before = Fingerprint(*outside).marks
    if not is_library(function) and not isinstance(function, types.BuiltinFunctionType | np.ufunc):
        state.unseen_call = state.position()
    result = natively(function, *args, **kwargs)
    if random_state is not None and state.captured.random_state() != random_state:
        raise Refusal("it draws from a generator that all samples share", DRAW_ADVICE)
    if Fingerprint(*outside).marks != outside_before:
        raise heap.refuse_captured()
    if Fingerprint(*shared).marks != before or any(isinstance(part, types.GeneratorType) for part in shared):
        is_random = any(isinstance(part, GENERATORS) for part in shared)
        raise Refusal(
            "a library's function changes its argument under a condition or in a loop",
            DRAW_ADVICE if is_random else "make a new object there, or change it with `=` and `append`",
        )
    for part in reach.mutable:
        heap.adopt_contents(part)
    return result


def _from_table(handler: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if getattr(handler, "__module__", "").startswith(prelude_module.__name__):
        return _interpret(handler, args, kwargs)
    if not getattr(handler, "takes_options", False) and any(isinstance(arg, control.OneOf) for arg in args):
        return control.distribute_all(args, lambda *options: _from_table(handler, list(options), kwargs))
    try:
        _signature(handler).bind(*args, **kwargs)
    except TypeError as error:
        raise _uncommon_form(error) from None
    return handler(*args, **kwargs)


def _uncommon_form(error: TypeError) -> Refusal:
    return Refusal(f"this form of the call is not compiled: {error}", "use the common arguments only")


@functools.lru_cache(maxsize=1024)
def _signature(handler: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(handler)


def _interpret(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, frames.Closure):
        source, scope, outermost = function.source, function.scope, function.scope.function
        binder = source.binder(function.defaults, function.keywords)
    else:
        source, scope, outermost = sources.source_of(function), None, function
        binder = source.binder(function.__defaults__ or (), function.__kwdefaults__ or {})
    try:
        arguments = binder(*args, **kwargs)
    except TypeError as error:
        if source.is_internal:
            raise _uncommon_form(error) from None
        raise Raised(error) from None
    if source.node.args.kwarg:
        heap.register(arguments[source.node.args.kwarg.arg])
    frame = frames.Frame(source, source.names, outermost, scope, (state.site(), id(source)))
    frames.check_depth(frame)
    if isinstance(source.node, ast.Lambda):
        # It has no statement that would count.
        state.step()
    frame.update(arguments)
    if source.is_generator:
        items = iteration.Lazy(lambda body, stop: statements.run_function(frame, (body, stop)))
        items.may_be_endless = any(isinstance(node, ast.While) for node in ast.walk(source.node))
        return items
    return statements.run_function(frame)


def _construct(kind: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if kind is types.SimpleNamespace:
        return natively(kind, *args, **kwargs)
    if kind.__new__ is not object.__new__ or issubclass(kind, enum.Enum):
        raise Refusal(f"a {kind.__name__} is made from what depends on the sample", "use a plain class or a dataclass")
    instance = natively(object.__new__, kind)
    if not is_generated(kind.__init__):
        call(heap.adopt(instance).__init__, args, kwargs)
        return instance
    given = natively(inspect.signature(kind).bind, *args, **kwargs).arguments
    for field in dataclasses.fields(kind):
        if field.name in given:
            object.__setattr__(instance, field.name, given.pop(field.name))
        elif field.default_factory is not dataclasses.MISSING:
            object.__setattr__(instance, field.name, call(field.default_factory, [], {}))
        elif field.default is not dataclasses.MISSING:
            object.__setattr__(instance, field.name, field.default)
    if hasattr(heap.adopt(instance), "__post_init__"):
        call(instance.__post_init__, list(given.values()), {})
    return instance
