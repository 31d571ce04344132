"""Products of arrays."""

import operator
from typing import Any

import numpy as np

from . import arithmetic, arrays, control, operators
from .code import MASK
from .state import Raised, Refusal, natively


def matmul(a: Any, b: Any) -> Any:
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

        if count == 0:
            return np.zeros((), arrays.DTYPES[left.kind if right.kind == MASK else right.kind])[()]
        return control.fold(count - 1, term(0), lambda total, step: total + term(step + 1))

    return arrays.tabulate(shape, entry)


def dot(a: Any, b: Any) -> Any:
    left, right = arrays.as_array(a), arrays.as_array(b)
    if not (left.ndim and right.ndim):
        return operators.binary(operator.mul, left, right)
    if left.ndim > 1 and right.ndim > 2:
        raise Refusal("`dot` of such stacks of matrices is not compiled", "use `@`")
    return matmul(left, right)
