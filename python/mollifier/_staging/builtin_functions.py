"""Python's built-in functions and the methods of its containers, where the stager does their work directly."""

import collections
import copy
import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import access, arithmetic, arrays, calls, control, draws, heap, iteration, lists, maths, operators, ragged
from . import scalars as s
from .code import REAL
from .state import Raised, Refusal, natively, state

Function = Callable[..., Any]


def takes_options(function: Function) -> Function:
    """Marks a function that only moves its arguments, and so takes a `OneOf` as it is."""
    function.takes_options = True  # type: ignore[attr-defined]
    return function


def number(value: Any) -> Any:
    """The argument of a function of `math`, or of `float` or `int`."""
    if isinstance(value, arrays.Array) and value.size == 1:
        value = value.at(0)
    if access.own_method(value, "__float__"):
        value = access.call_method(value, "__float__")
    if s.kind_of(value) is None:
        raise Raised(TypeError(f"must be a real number, not {access.type_of(value).__name__}"))
    return s.with_flavor(value, s.Flavor.PYTHON)


def on_numbers(function: Function) -> Function:
    def apply(*args: Any) -> Any:
        result = function(*map(number, args))
        return s.with_flavor(result, s.Flavor.PYTHON) if s.kind_of(result) else result

    return apply


def converter(kind: str) -> Function:
    return lambda value: arithmetic.cast(number(value), kind)


def bool_(value: Any) -> Any:
    return s.with_flavor(operators.truth(value), s.Flavor.PYTHON)


def round_(value: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return arithmetic.to_integer(arithmetic.nearest(number(value)))
    flavor = s.flavor_of(value)
    rounded = maths.round_to(s.with_flavor(number(value), flavor), heap.plain(ndigits, "the number of digits"))
    return s.with_flavor(rounded, flavor)


def extreme(of_any: Function, of_numbers: Function) -> Function:
    def apply(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 1 and not kwargs and all(map(s.is_number, args)):
            return functools.reduce(of_numbers, args)
        return calls.call(of_any, list(args), kwargs)

    return apply


def is_instance(value: Any, kinds: Any) -> bool:
    if not isinstance(value, s.Staged):
        return natively(isinstance, value, kinds)  # type: ignore[no-any-return]
    answer = natively(issubclass, access.type_of(value), kinds)
    if isinstance(value, s.Scalar) and value.flavor is s.Flavor.EITHER:
        _require_one(answer, issubclass(access.type_of(s.with_flavor(value, s.Flavor.NUMPY)), kinds))
    if isinstance(value, s.Scalar) and value.kind == REAL and issubclass(int, kinds):
        # A float may stand for an integer that has been merged with one.
        _require_one(answer, True)
    return answer  # type: ignore[no-any-return]


def _require_one(answer: bool, other: bool) -> None:
    if answer != other:
        raise Refusal(
            "the type of this number may depend on the sample", "test for `numbers.Real`, or convert it first"
        )


def get_attribute(value: Any, name: Any, *default: Any) -> Any:
    return default[0] if default and not has_attribute(value, name) else access.get_attribute(value, name)


def has_attribute(value: Any, name: str) -> bool:
    if isinstance(value, s.Staged):
        return hasattr(access.type_of(value), name)
    member = getattr(value, "__dict__", {}).get(name)
    if isinstance(member, control.OneOf):
        heap.plain(member, "whether this attribute exists", "give it a value from the start")
    return hasattr(type(value), name) or hasattr(value, name)


def next_(iterator: Any, *default: Any) -> Any:
    if isinstance(iterator, iteration.Lazy):
        return calls.prelude("first", iterator, *default)
    return calls.natively_checked(next, [iterator, *default], {})


def iter_(items: Any) -> Any:
    return natively(iter, iteration.unpacked(items) if isinstance(items, s.Staged) else items)


def finite(function: Function) -> Function:
    """A function of `itertools` that only arranges items. Its result is listed, so that a loop over it can stay one."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        given = [iteration.unpacked(arg) if isinstance(arg, s.Staged) and not s.kind_of(arg) else arg for arg in args]
        items = []
        for item in natively(function, *given, **kwargs):
            state.step()
            items.append(item)
        return iteration.Lazy(items=iteration.as_indexed(tuple(items)))

    return apply


def shallow_copy(value: Any) -> Any:
    if isinstance(value, lists.StoredList):
        return access.get_item(value, slice(None))
    if isinstance(value, arrays.Array):
        return arrays.copy(value)
    if isinstance(value, ragged.Uneven):
        return value.packed().copy()
    if access.own_method(value, "__copy__"):
        return access.call_method(value, "__copy__")
    return value if isinstance(value, s.Staged) else natively(copy.copy, value)


def deep_copy(value: Any) -> Any:
    found: dict[int, Any] = {}
    heap.reachable(value, found)
    if any(isinstance(part, control.OneOf) and not all(map(_is_immutable, part.options)) for part in found.values()):
        raise Refusal("which object is copied depends on the sample", "copy it under the condition that chooses it")
    memo = {key: shallow_copy(part) for key, part in found.items() if isinstance(part, s.Staged)}
    return natively(copy.deepcopy, value, memo)


def _is_immutable(value: Any) -> bool:
    return isinstance(value, (*heap.ATOMS, s.Scalar))


def replace(instance: Any, /, **changes: Any) -> Any:
    fields = natively(dataclasses.fields, instance)
    return calls.call(
        type(instance), [], {field.name: getattr(instance, field.name) for field in fields if field.init} | changes
    )


def text(*_: Any, **__: Any) -> str:
    if not state.is_in_message:
        raise Refusal("a string depends on the sample", "keep the number itself")
    return "…"


def refusal(cause: str, advice: str) -> Function:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Refusal(cause, advice)

    return refuse


def seeded(make: Function) -> Function:
    def apply(*args: Any, **kwargs: Any) -> Any:
        if make is np.random.default_rng and len(args) == 1 and isinstance(args[0], draws.Generator):
            return args[0]
        seeds = heap.plain([*args, *kwargs.values()], "the seed of a generator", "draw from the parameter `rng`")
        if all(seed is None for seed in seeds):
            raise Refusal("a generator without a seed is made", calls.DRAW_ADVICE)
        return natively(make, *args, **kwargs)

    return apply


def moving(name: str, writes: bool) -> Function:
    """A method of a container that does not look at the items."""

    @takes_options
    def apply(container: Any, /, *args: Any, **kwargs: Any) -> Any:
        if writes:
            heap.touch(container)
        return natively(getattr(container, name), *args, **kwargs)

    return apply


def dict_get(mapping: Any, key: Any, default: Any = None) -> Any:
    return access.with_key(mapping, key, mapping.__getitem__, lambda: default)


def deque(iterable: Any = (), maxlen: Any = None) -> Any:
    return natively(collections.deque, iteration.unpacked(iterable), maxlen)


def operator_functions() -> dict[Any, Function]:
    binary = "add sub mul truediv floordiv mod pow matmul and_ or_ xor"
    groups = (
        (operators.binary, binary),
        (operators.compare, "lt le gt ge eq ne"),
        (operators.unary, "neg pos invert abs"),
    )
    table: dict[Any, Function] = {}
    for apply, names in groups:
        for function in (getattr(operator, name) for name in names.split()):
            table[function] = lambda *args, apply=apply, function=function: apply(function, *args)
    return table | {operator.getitem: access.get_item}
