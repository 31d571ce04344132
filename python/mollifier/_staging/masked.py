"""`array[mask]`, for a mask that depends on the sample. It has no one length, so few things can be done with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import arrays, calls
from . import scalars as s
from .code import MASK
from .state import Raised, Refusal, state

_ADVICE = "use `numpy.where(mask, a, b)`, which keeps the shape"


def is_mask(key: Any) -> bool:
    return isinstance(key, arrays.Array) and key.kind == MASK


class Masked(s.Staged):
    """The `entries` where `mask` holds. Both are copies."""

    def __init__(self, entries: arrays.Array, key: arrays.Array, mask: arrays.Array | None = None) -> None:
        if key.shape != entries.shape:
            if key.shape != entries.shape[: key.ndim]:
                raise Raised(IndexError("boolean index did not match indexed array"))
            raise Refusal("a mask that depends on the sample picks rows", _ADVICE)
        self.entries = arrays.copy(entries)
        self.mask = arrays.copy(key) if mask is None else mask
        self.born = state.clock

    def length(self) -> Any:
        return s.with_flavor(calls.prelude("count_true", self.mask), s.Flavor.PYTHON)

    def filled(self, filler: Any) -> arrays.Array:
        return arrays.elementwise(s.select, self.mask, self.entries, filler)  # type: ignore[no-any-return]

    def require_mask(self, mask: arrays.Array) -> None:
        """Entries line up only where two masks are equal."""
        if mask.shape != self.mask.shape:
            raise Refusal("parts of arrays under different masks meet", _ADVICE)
        if mask is not self.mask:
            differs = calls.prelude("count_true", arrays.elementwise(s.differ, mask, self.mask))
            s.fail_if(s.less(0, differs), ValueError(f"branchy needs one mask on both sides; {_ADVICE}"))


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """`arrays.elementwise`, for operands that may be masked."""
    parts = [operand for operand in operands if isinstance(operand, Masked)]
    if not parts:
        return arrays.elementwise(function, *operands)
    if not all(isinstance(operand, Masked) or s.kind_of(operand) for operand in operands):
        raise Refusal("a part of an array under a mask meets a whole array", _ADVICE)
    for part in parts[1:]:
        part.require_mask(parts[0].mask)
    # The entries that are left out get a value at which no function fails.
    whole = [operand.filled(True) if isinstance(operand, Masked) else operand for operand in operands]
    return Masked(arrays.elementwise(function, *whole), parts[0].mask, parts[0].mask)


def put(array: arrays.Array, mask: arrays.Array, value: Any) -> None:
    """`array[mask] = value`."""
    if isinstance(value, Masked):
        value.require_mask(mask)
        value = value.entries
    elif s.kind_of(value) is None:
        raise Refusal("an array is assigned under a mask that depends on the sample", _ADVICE)
    if mask.shape != array.shape[: mask.ndim]:
        raise Raised(IndexError("boolean index did not match indexed array"))
    rows = mask.view(mask.positions.reshape(mask.shape + (1,) * (array.ndim - mask.ndim)))
    arrays.write(array, arrays.elementwise(s.select, rows, value, array))
