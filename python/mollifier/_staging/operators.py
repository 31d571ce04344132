"""Python's operators on any values."""

from __future__ import annotations

import dataclasses
import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import (
    access,
    arithmetic,
    arrays,
    bitwise,
    calls,
    control,
    heap,
    iteration,
    linear_algebra,
    lists,
    masked,
    merging,
    ragged,
)
from . import scalars as s
from .code import MASK
from .state import Raised, Refusal, natively, state

Operator = Callable[[Any, Any], Any]
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def _is_array(value: object) -> bool:
    return isinstance(value, arrays.Array | ragged.Uneven | np.ndarray)


def _is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple | lists.StoredList)


def _mismatch(function: Callable[..., Any], *operands: Any) -> BaseException:
    arrays.refuse_labelled(*operands)
    kinds = " and ".join(f"'{access.type_of(operand).__name__}'" for operand in operands)
    known = (type(None), type(...), str, list, tuple, dict, s.Staged, int, float)
    if all(isinstance(operand, known) or heap.is_instance(operand) for operand in operands):
        return Raised(TypeError(f"unsupported operand type(s) for {function.__name__.rstrip('_')}: {kinds}"))
    return Refusal(f"an operator on {kinds} meets the sample", "use floats, integers and arrays of them")


def truth(value: Any) -> Any:
    """`bool(value)`, as a `Scalar` or a `bool`."""
    if isinstance(value, s.Scalar):
        mask = s.nonzero(value)
        return mask if isinstance(mask, s.Scalar) else bool(mask)
    if isinstance(value, control.OneOf):
        return control.distribute(value, truth)
    if isinstance(value, ragged.Uneven):
        return truth(value.packed().with_length(1))
    if isinstance(value, arrays.Array):
        natively(bool, value.positions)
        return truth(value.at(0))
    if access.own_method(value, "__bool__"):
        return truth(access.call_method(value, "__bool__"))
    if isinstance(value, lists.StoredList | iteration.Indexed) or access.own_method(value, "__len__"):
        return truth(access.length(value))
    return isinstance(value, s.Staged) and not _is_array(value) or natively(bool, value)


def _overloaded(name: str, mirrored: str, a: Any, b: Any) -> Any:
    for value, method, other in (a, name, b), (b, mirrored, a):
        if access.own_method(value, f"__{method}__"):
            result = access.call_method(value, f"__{method}__", other)
            if result is not NotImplemented:
                return result
    return NotImplemented


def binary(function: Operator, a: Any, b: Any) -> Any:
    if s.kind_of(a) and s.kind_of(b):
        return bitwise.binary(function, a, b)
    if isinstance(a, control.OneOf) or isinstance(b, control.OneOf):
        return control.distribute_all([a, b], functools.partial(binary, function))
    name = function.__name__.rstrip("_")
    if (result := _overloaded(name, f"r{name}", a, b)) is not NotImplemented:
        return result
    if heap.is_plain((a, b)) or (isinstance(a, dict) and isinstance(b, dict)):
        return natively(function, a, b)
    is_numpy = any(
        _is_array(side) or s.flavor_of(side) is s.Flavor.NUMPY and s.kind_of(side) == s.REAL for side in (a, b)
    )
    if is_numpy and all(_is_array(side) or arrays.is_array_like(side) for side in (a, b)):
        if function is operator.matmul:
            return linear_algebra.matmul(a, b)
        if _is_array(a) or _is_array(b) or function is not operator.mul:
            return masked.elementwise(functools.partial(bitwise.binary, function), a, b)
    if function is operator.mod and isinstance(a, str) and state.is_in_message:
        return a
    if function is operator.add and _is_sequence(a) and _is_sequence(b):
        return (
            calls.prelude("joined", a, b)
            if isinstance(a, s.Staged) or isinstance(b, s.Staged)
            else natively(function, a, b)
        )
    if function is operator.mul and (_is_sequence(a) or _is_sequence(b)):
        items, count = (a, b) if _is_sequence(a) else (b, a)
        if isinstance(items, s.Staged) or isinstance(count, s.Scalar) and isinstance(items, list):
            return calls.prelude("repeated", items, count)
        return natively(function, items, count)
    raise _mismatch(function, a, b)


def in_place(function: Operator, a: Any, b: Any) -> Any:
    if isinstance(a, control.OneOf) or isinstance(b, control.OneOf):
        return control.distribute_all([a, b], functools.partial(in_place, function))
    name = f"__i{function.__name__.rstrip('_')}__"
    if s.kind_of(a) or not hasattr(access.type_of(a), name):
        return binary(function, a, b)
    if access.own_method(a, name):
        return access.call_method(a, name, b)
    if lists.is_list(a) and function is operator.add and s.kind_of(b):
        # One of NumPy's numbers makes an array of the list.
        return binary(function, a, b)
    if lists.is_list(a) and function is operator.add and not _is_array(b):
        access.call_method(a, "extend", b)
    elif lists.is_list(a) and function is operator.mul and s.kind_of(b):
        calls.prelude("repeat_in_place", a, b)
    elif _is_array(a) and not (heap.is_plain((a, b)) and heap.is_local(a)):
        result = binary(function, a, b)
        kinds = [ragged.kind_of(side) for side in (a, result)]
        if s.widest(kinds) != kinds[0]:
            raise Raised(TypeError("cannot cast the result to the array's dtype; make the array with floats"))
        if isinstance(a, masked.Masked):
            return a.overwritten(result)
        access.set_item(a, ..., result)
    else:
        return calls.call(getattr(operator, name), [a, b], {})
    return a


def unary(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, control.OneOf):
        return control.distribute(value, functools.partial(unary, function))
    if access.own_method(value, f"__{function.__name__}__"):
        return access.call_method(value, f"__{function.__name__}__")
    if not isinstance(value, s.Staged):
        return natively(function, value)
    on_scalar: Any = {
        operator.neg: arithmetic.negative,
        operator.pos: lambda number: number + 0 if number.kind == MASK else number,
        operator.invert: arithmetic.invert,
        operator.abs: arithmetic.absolute,
    }[function]
    if _is_array(value):
        return masked.elementwise(lambda entry: unary(function, entry), value)
    if not isinstance(value, s.Scalar):
        raise _mismatch(function, value)
    return on_scalar(value)


def compare(function: Operator, a: Any, b: Any) -> Any:
    if s.kind_of(a) and s.kind_of(b):
        return s.relation(function, a, b) if arithmetic.is_staged(a, b) else function(a, b)
    if isinstance(a, control.OneOf) or isinstance(b, control.OneOf):
        return control.distribute_all([a, b], functools.partial(compare, function))
    if heap.is_plain((a, b)):
        return natively(function, a, b)
    name = function.__name__
    if type(a) is type(b) and dataclasses.is_dataclass(a) and calls.is_generated(getattr(type(a), f"__{name}__")):
        names = [field.name for field in dataclasses.fields(a) if field.compare]
        return compare(function, *(tuple(getattr(side, name) for name in names) for side in (a, b)))
    if (result := _overloaded(name, _MIRRORED[name], a, b)) is not NotImplemented:
        return result
    if (_is_array(a) or _is_array(b)) and all(_is_array(side) or arrays.is_array_like(side) for side in (a, b)):
        return masked.elementwise(functools.partial(compare, function), a, b)
    arrays.refuse_labelled(a, b)
    if function is operator.ne:
        return s.negation(truth(compare(operator.eq, a, b)))
    if _is_sequence(a) and _is_sequence(b) and isinstance(a, tuple) == isinstance(b, tuple):
        return calls.prelude("compare_sequences", function, a, b)
    if function is not operator.eq:
        raise _mismatch(function, a, b)
    # NumPy would answer for each entry.
    has_entries = any(isinstance(side, arrays.Array) and side.size != 1 for side in (a, b))
    if not has_entries and any(isinstance(side, str | enum.Enum | None) or heap.is_instance(side) for side in (a, b)):
        return identical(a, b)
    raise Refusal("these values cannot be compared", "compare their numbers one by one")


def identical(a: Any, b: Any) -> Any:
    if isinstance(a, control.OneOf) or isinstance(b, control.OneOf):
        return control.distribute_all([a, b], identical)
    if isinstance(b, s.Scalar):
        a, b = b, a
    if isinstance(a, s.Scalar) and s.kind_of(b):
        if not (a.kind == MASK and isinstance(b, bool) and a.flavor is not s.Flavor.EITHER):
            raise Refusal("`is` compares numbers", "use `==`")
        return a.flavor is s.Flavor.PYTHON and (a if b else s.negation(a))
    if a is not b and access.type_of(a) is access.type_of(b):
        heap.require_unsealed(a)
        heap.require_unsealed(b)
    twins = [{id(heap.owner(side)): None} | state.twins.get(id(heap.owner(side)), {}) for side in (a, b)]
    for one, other in twins, twins[::-1]:
        if a is not b and (twin := other.get(next(iter(one)))):
            merging.Unusable.alias(twin[1]).refuse()
    return a is b


def contains(container: Any, item: Any) -> Any:
    if isinstance(container, control.OneOf) or isinstance(item, control.OneOf):
        return control.distribute_all([container, item], contains)
    if access.own_method(container, "__contains__"):
        return truth(access.call_method(container, "__contains__", item))
    if isinstance(container, dict | set | frozenset):
        return access.with_key(container, item, lambda _: True, lambda: False)
    if heap.is_plain((container, item)):
        return calls.natively_checked(operator.contains, [container, item], {})
    return calls.prelude("has", access.call_method(container, "ravel") if _is_array(container) else container, item)
