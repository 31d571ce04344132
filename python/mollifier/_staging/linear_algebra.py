"""Products of arrays."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, arrays, calls, control, operators, prelude_arrays, ragged
from . import scalars as s
from .state import Raised, Refusal, natively


def matmul(a: Any, b: Any) -> Any:
    if ragged.is_uneven(a) or ragged.is_uneven(b):
        return calls.call(prelude_arrays.uneven_product, [a, b], {})
    left, right = arrays.as_array(a), arrays.as_array(b)
    if not (left.ndim and right.ndim) or left.shape[-1] != right.shape[-2 if right.ndim > 1 else 0]:
        raise Raised(ValueError(f"matmul: the shapes {left.shape} and {right.shape} do not fit"))
    # Both get the result's axes, and then the one that is summed over.
    rows = left.positions if left.ndim == 1 or right.ndim == 1 else left.positions[..., None, :]
    columns = right.positions if right.ndim == 1 else right.positions.swapaxes(-1, -2)
    if left.ndim > 1 and right.ndim > 1:
        columns = columns[..., None, :, :]
    *shape, count = natively(np.broadcast_shapes, rows.shape, columns.shape)
    factors = [side.view(positions).broadcast((*shape, count)) for side, positions in ((left, rows), (right, columns))]

    def entry(index: Any) -> Any:
        def term(step: Any) -> Any:
            return arithmetic.binary(operator.mul, *(factor.at(index * count + step) for factor in factors))

        return _sum_of(count, term, factors)

    return arrays.tabulate(shape, entry)


def dot(a: Any, b: Any) -> Any:
    if ragged.is_uneven(a) or ragged.is_uneven(b):
        return matmul(a, b)
    left, right = arrays.as_array(a), arrays.as_array(b)
    if not (left.ndim and right.ndim):
        return operators.binary(operator.mul, left, right)
    if left.ndim > 1 and right.ndim > 2:
        raise Refusal("`dot` of such stacks of matrices is not compiled", "use `@`")
    return matmul(left, right)


def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    """One sum of products for each entry of the result, whatever `optimize` says."""
    if not isinstance(subscripts, str) or "." in subscripts:
        raise Refusal("this form of `einsum` is not compiled", "give each axis a letter")
    factors = [arrays.as_array(operand) for operand in operands]
    shape = natively(np.einsum, subscripts, *(np.zeros(factor.shape) for factor in factors)).shape
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    letters = sorted(set(given) - {","})
    kept = kept if arrow else "".join(letter for letter in letters if given.count(letter) == 1)
    axes = kept + "".join(letter for letter in letters if letter not in kept)

    def aligned(factor: arrays.Array, own: str) -> arrays.Array:
        positions = np.einsum(f"{own}->{''.join(axis for axis in axes if axis in own)}", factor.positions)
        return factor.view(np.expand_dims(positions, [place for place, axis in enumerate(axes) if axis not in own]))

    factors = list(map(aligned, factors, given.split(",")))
    whole = np.broadcast_shapes(*(factor.shape for factor in factors))
    count = math.prod(whole[len(kept) :])

    def term(index: Any) -> Any:
        return functools.reduce(operator.mul, (factor.broadcast(whole).at(index) for factor in factors))

    return arrays.tabulate(shape, lambda index: _sum_of(count, lambda step: term(index * count + step), factors))


def _sum_of(count: int, term: Callable[[Any], Any], factors: list[arrays.Array]) -> Any:
    if count == 0:
        return np.zeros((), arrays.DTYPES[s.widest(factor.kind for factor in factors)])[()]
    return control.fold(count - 1, term(0), lambda total, step: total + term(step + 1))
