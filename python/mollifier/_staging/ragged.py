"""Arrays whose length depends on the sample or the lap: slices with such bounds, and lists that have grown."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import arithmetic, arrays, control, heap, lists
from . import scalars as s
from .state import Raised, natively

if TYPE_CHECKING:
    from .buffers import Buffer

ADVICE = "keep one shape with `numpy.where(mask, a, b)`, or loop over the entries"


class Uneven(s.Staged):
    """An array whose first axis has no one length."""

    kind: str
    row_shape: tuple[int, ...]

    def length(self) -> Any:
        raise NotImplementedError

    def packed(self) -> Ragged:
        raise NotImplementedError

    def buffer(self) -> Buffer:
        raise NotImplementedError

    def refuse(self) -> NoReturn:
        s.require_plain(self.origin, "the length of this array", ADVICE)

    @property
    def ndim(self) -> int:
        return 1 + len(self.row_shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.length(), *self.row_shape

    @property
    def size(self) -> Any:
        return self.length() * math.prod(self.row_shape)


class Ragged(Uneven):
    """The first `count` rows of `storage`. The others may lie outside its buffer."""

    def __init__(self, storage: arrays.Array, count: Any) -> None:
        self.storage = storage
        self.count = arithmetic.least(s.with_flavor(count, s.Flavor.PYTHON), storage.shape[0])
        self.kind = storage.kind
        self.row_shape = storage.shape[1:]
        self.origin = s.origin_of(count)

    def parts(self) -> tuple[Any, ...]:
        return self.storage, self.count

    def length(self) -> Any:
        return self.count

    def packed(self) -> Ragged:
        return self

    def buffer(self) -> Buffer:
        return self.storage.buffer

    def row(self, index: Any) -> Any:
        """For an index from 0, and in range."""
        moved = _moved(self.storage, index)
        return moved.view(natively(moved.positions.__getitem__, 0)).unwrapped()

    def set_row(self, index: Any, row: Any) -> None:
        moved = _moved(self.storage, index)
        arrays.assign(moved.view(moved.positions[0]), row)

    def copy(self, kind: str | None = None) -> Ragged:
        twin = Ragged(arrays.empty(self.storage.shape, kind or self.kind), self.count)
        control.each(self.size, lambda index: twin.storage.buffer.store(index, self.storage.at(index)))
        return twin

    def with_length(self, length: int) -> arrays.Array:
        """The sample fails unless it has this length."""
        _require_equal(self.count, length)
        return self.storage.view(self.storage.positions[:length])


def _require_equal(length: Any, other: Any) -> None:
    if arithmetic.difference(length, other) != 0:
        s.fail_if(s.negation(s.equal(length, other)), ValueError("the lengths of two arrays differ"))


def _moved(array: arrays.Array, rows: Any) -> arrays.Array:
    stride = array.positions.strides[0] // array.positions.itemsize
    return arrays.Array(array.buffer, array.positions, array.offset + rows * stride)


def is_uneven(value: Any) -> bool:
    return isinstance(value, Uneven) or (isinstance(value, lists.StoredList) and arithmetic.is_staged(value.length))


def of(value: Any) -> Ragged:
    """For a value that `is_uneven`."""
    if isinstance(heap.usable(value), Uneven):
        return value.packed()  # type: ignore[no-any-return]
    most = value.length.high
    if most == math.inf:
        most = lists.MAX_GROWN
        message = f"a list of over {most:,} items becomes an array in the loop in which it grows; loop over it"
        s.fail_if(s.less(most, value.length), MemoryError(message))
    return value.as_rows(int(most))  # type: ignore[no-any-return]


def kind_of(value: Any) -> str:
    if isinstance(value, Uneven):
        return value.kind
    return of(value).kind if is_uneven(value) else arrays.as_array(value).kind


def _bound(bound: Any, default: Any, length: Any) -> Any:
    if bound is None:
        return default
    bound = lists.as_integer(bound)
    bound = s.select(s.less(bound, 0), bound + length, bound)
    return arithmetic.least(arithmetic.greatest(bound, 0), length)


def sliced(storage: arrays.Array, length: Any, key: slice) -> Any:
    """A view of some of the first `length` rows."""
    step = heap.plain(key.step, "the step of a slice")
    if step == -1 and key.start is None and key.stop is None:
        last = _moved(storage, length - storage.shape[0])
        return Ragged(last.view(last.positions[::-1]), length)
    if step is not None and step < 1:
        s.require_plain(s.origin_of(key.start, key.stop, length), "the length of a slice that runs backwards", ADVICE)
    start, stop = _bound(key.start, 0, length), _bound(key.stop, length, length)
    count = arithmetic.greatest(stop - start, 0)
    first = _moved(storage, start)
    rows = first.view(first.positions[::step])
    count = count if step is None else (count + step - 1) // step
    return Ragged(rows, count) if arithmetic.is_staged(count) else rows.view(rows.positions[:count])


def get(array: Ragged, key: Any) -> Any:
    first, *rest = key if isinstance(key, tuple) and key else [key]
    if first is Ellipsis and len(rest) < array.ndim:
        first = slice(None)
        rest = [Ellipsis, *rest]
    elif first is Ellipsis:
        first, *rest = rest
    if s.kind_of(first) == s.INT:
        row = array.row(lists.checked(first, array.count))
        return arrays.get(arrays.as_array(row), tuple(rest)) if rest else row
    if is_uneven(first) and not rest:
        picks = of(first)
        return _picked(array, picks) if picks.kind == s.MASK else taken(array, picks)
    if not isinstance(first, slice) or not all(map(is_basic, rest)):
        array.refuse()
    return sliced(arrays.get(array.storage, (slice(None), *rest)) if rest else array.storage, array.count, first)


def is_basic(part: Any) -> bool:
    """Whether it is an index that gives a view."""
    if isinstance(part, slice):
        return heap.is_plain((part.start, part.stop, part.step))
    return part is None or part is Ellipsis or s.kind_of(part) == s.INT


def whole(array: arrays.Array) -> Ragged:
    return Ragged(array, natively(len, array.positions))


def taken(array: Ragged, picks: Ragged) -> Ragged:
    """`array[picks]`, for integers."""
    if picks.kind != s.INT or picks.row_shape:
        picks.refuse()
    found = Ragged(arrays.empty((picks.storage.shape[0], *array.row_shape), array.kind), picks.count)
    control.each(picks.count, lambda k: found.set_row(k, array.row(lists.checked(picks.row(k), array.count))))
    return found


def _picked(array: Ragged, mask: Ragged) -> Ragged:
    _require_equal(array.count, mask.count)
    if mask.row_shape:
        mask.refuse()
    return compacted(array, mask.row)


def compacted(array: Ragged, is_kept: Callable[[Any], Any]) -> Ragged:
    """A copy of the rows for whose number `is_kept` holds."""
    found = whole(arrays.empty(array.storage.shape, array.kind))

    def step(count: Any, index: Any) -> Any:
        # A row that is not kept is overwritten by the next.
        found.set_row(count, array.row(index))
        return count + s.widened(is_kept(index), s.INT)

    return Ragged(found.storage, arithmetic.greatest(control.fold(array.count, 0, step), 0))


def _aligned(operands: list[Any]) -> tuple[list[Any], Any]:
    """The storages of the operands, cut to one size, and their length. It is `None` if a whole array gives them one."""
    operands = [
        of(item) if is_uneven(item) else item if s.kind_of(item) else arrays.as_array(item) for item in operands
    ]
    parts = [item for item in operands if isinstance(item, Ragged)]
    wholes = [item for item in operands if isinstance(item, arrays.Array)]
    ndim = max(item.ndim for item in operands if isinstance(item, Ragged | arrays.Array))
    for part in parts:
        if part.ndim < ndim:
            part.refuse()
    for other in wholes:
        if other.ndim == ndim and (length := other.shape[0]) != 1:
            return [item.with_length(length) if isinstance(item, Ragged) else item for item in operands], None
    for part in parts[1:]:
        _require_equal(part.count, parts[0].count)
    most = min(part.storage.shape[0] for part in parts)
    storages = [
        item.storage.view(item.storage.positions[:most]) if isinstance(item, Ragged) else item for item in operands
    ]
    return storages, parts[0].count


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """`arrays.elementwise`, for operands of which some are uneven."""
    storages, count = _aligned(list(operands))
    result = arrays.elementwise(function, *storages, rows=count)
    return result if count is None else Ragged(result, count)


def write(target: Ragged, source: Any) -> None:
    """The user's `target[...] = source`."""
    if isinstance(source, Ragged) and source.storage.is_same(target.storage) and source.count is target.count:
        return
    values = elementwise(lambda _, value: value, target, source)
    storage = values.storage if isinstance(values, Ragged) else values
    if storage.shape[1:] != target.row_shape:
        raise Raised(ValueError("could not broadcast an array into a slice"))
    if not storage.size:
        return
    control.each(
        target.size, lambda index: target.storage.buffer.store(target.storage.position(index), storage.at(index))
    )
    heap.spoil_twins(target.storage.buffer)


def put(array: Ragged, key: Any, value: Any) -> None:
    first, *rest = key if isinstance(key, tuple) and key else [key]
    if is_uneven(first):
        picks = of(first)
        if rest or picks.kind != s.INT:
            picks.refuse()
        values = taken(array, picks)
        write(values, value)
        control.each(picks.count, lambda k: array.set_row(lists.checked(picks.row(k), array.count), values.row(k)))
        heap.spoil_twins(array.storage.buffer)
    elif s.kind_of(first) == s.INT:
        arrays.put(_moved(array.storage, lists.checked(first, array.count)), (0, *rest), value)
    elif isinstance(target := get(array, key), Ragged):
        write(target, value)
    elif isinstance(target, arrays.Array):
        arrays.write(target, value)
    else:
        array.refuse()


def along(array: Ragged, axis: Any, keepdims: bool, reduce: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """`arrays.along`."""
    storage = array.storage
    if isinstance(heap.plain(axis, "the axis"), tuple):
        array.refuse()
    shape = natively(np.sum, storage.positions, axis, keepdims=keepdims).shape
    if axis is None:
        return arrays.tabulate(shape, lambda _: reduce(array.size, storage.at))
    if axis % array.ndim:
        return Ragged(arrays.along(storage, axis, keepdims, reduce, rows=array.count), array.count)
    width = math.prod(array.row_shape)
    return arrays.tabulate(shape, lambda line: reduce(array.count, lambda index: storage.at(index * width + line)))
