"""`array[mask]`, for a mask that depends on the sample.

Its entries stay in their places for as long as they can, since all samples then work on the same ones.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import arrays, calls, heap, ragged
from . import scalars as s
from .buffers import Buffer
from .code import MASK
from .state import Raised, Refusal, state


def is_mask(key: Any) -> bool:
    return isinstance(key, arrays.Array) and key.kind == MASK


def has_mask(key: Any) -> bool:
    """Whether an index is a mask, or starts with one."""
    return is_mask(key[0] if isinstance(key, tuple) and key else key)


def _split(array: arrays.Array, key: Any) -> tuple[arrays.Array, arrays.Array]:
    """The view that the other indices give, and the mask."""
    mask, *rest = key if isinstance(key, tuple) else [key]
    if mask.shape != array.shape[: mask.ndim]:
        raise Raised(IndexError("boolean index did not match indexed array"))
    if not all(map(ragged.is_basic, rest)):
        raise Refusal("a mask that depends on the sample stands beside another array of indices", ragged.ADVICE)
    return arrays.get(array, (*[slice(None)] * mask.ndim, *rest)) if rest else array, mask


def _spread(mask: arrays.Array, ndim: int) -> arrays.Array:
    return mask.view(mask.positions.reshape(mask.shape + (1,) * (ndim - mask.ndim)))


class Masked(ragged.Uneven):
    """The `entries` where `mask` holds, along their first axes. Both are copies."""

    def __init__(self, entries: arrays.Array, mask: arrays.Array) -> None:
        self.entries = entries
        self.mask = mask
        self.kind = entries.kind
        self.row_shape = entries.shape[mask.ndim :]

    def buffer(self) -> Buffer:
        return self.entries.buffer

    def length(self) -> Any:
        return s.with_flavor(calls.prelude("count_true", self.mask), s.Flavor.PYTHON)

    def packed(self) -> ragged.Ragged:
        rows = self.entries.view(self.entries.positions.reshape(self.mask.size, *self.row_shape))
        packed = ragged.compacted(ragged.whole(rows), self.mask.at)
        # In Python the two are one array.
        for twin in heap.twins_of(self).values():
            heap.pair(heap.owner(packed), twin, state.site())
        return packed

    def filled(self, filler: Any) -> arrays.Array:
        on = _spread(self.mask, self.entries.ndim)
        return arrays.elementwise(s.select, on, self.entries, filler)  # type: ignore[no-any-return]

    def overwritten(self, other: Any) -> Masked:
        """Itself, after an operator in place."""
        put(self.entries, self.mask, other)
        return self


def get(array: arrays.Array, key: Any) -> Masked:
    array, mask = _split(array, key)
    return Masked(arrays.copy(array), arrays.copy(mask))


def _require_same(mask: arrays.Array, other: arrays.Array) -> None:
    """Entries line up only where two masks are equal."""
    if mask is not other:
        differs = calls.prelude("count_true", arrays.elementwise(s.differ, mask, other))
        s.fail_if(s.less(0, differs), ValueError(f"branchy needs one mask on both sides; {ragged.ADVICE}"))


def _lines_up(value: Any, mask: arrays.Array, row_ndim: int) -> bool:
    """Whether it meets the rows under a mask without being packed."""
    if isinstance(value, Masked):
        return value.mask.shape == mask.shape and len(value.row_shape) == row_ndim
    return s.kind_of(value) is not None or (not ragged.is_uneven(value) and arrays.as_array(value).ndim <= row_ndim)


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """`arrays.elementwise`, for operands that may be uneven."""
    if not any(map(ragged.is_uneven, operands)):
        return arrays.elementwise(function, *operands)
    parts = [operand for operand in operands if isinstance(operand, Masked)]
    if not parts or not all(_lines_up(operand, parts[0].mask, len(parts[0].row_shape)) for operand in operands):
        return ragged.elementwise(function, *operands)
    for part in parts[1:]:
        _require_same(part.mask, parts[0].mask)
    # The entries that are left out get a value at which no function fails.
    whole = [operand.filled(True) if isinstance(operand, Masked) else operand for operand in operands]
    return Masked(arrays.elementwise(function, *whole), parts[0].mask)


def put(array: arrays.Array, key: Any, value: Any) -> None:
    """`array[key] = value`, for a key that `has_mask`."""
    array, mask = _split(array, key)
    if not _lines_up(value, mask, array.ndim - mask.ndim):
        if mask.ndim > 1:
            raise Refusal("an array is assigned under a mask that depends on the sample", ragged.ADVICE)
        ragged.put(ragged.whole(array), nonzero(mask)[0], value)
        return
    if isinstance(value, Masked):
        _require_same(value.mask, mask)
        value = value.filled(False)
    arrays.write(array, arrays.elementwise(s.select, _spread(mask, array.ndim), value, array))


def nonzero(a: Any) -> tuple[ragged.Ragged, ...]:
    mask = arrays.copy(arrays.as_array(a), MASK)
    return tuple(Masked(arrays.as_array(axis), mask).packed() for axis in np.indices(mask.shape))
