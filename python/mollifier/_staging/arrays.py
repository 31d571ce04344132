"""NumPy's arrays, where they meet the sample: views of a buffer, and loops over their entries."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arithmetic, control, heap, lists, ragged
from . import scalars as s
from .buffers import Buffer, Memory, Table, kind_of_dtype
from .code import INT, MASK, REAL
from .state import Raised, Refusal, check_entries, natively

DTYPES = {REAL: np.dtype(float), INT: np.dtype(np.int64), MASK: np.dtype(bool)}


class Array(s.Staged):
    """The entries of `buffer` at `offset + positions`.

    `positions` is a view of consecutive integers, so that NumPy itself works out what is a view and what is a copy.
    """

    def __init__(self, buffer: Buffer, positions: NDArray[Any], offset: Any = 0) -> None:
        self.buffer = buffer
        self.positions = positions
        self.offset = offset
        self.kind = buffer.kind
        self.shape: tuple[int, ...] = positions.shape
        self.size = positions.size
        self.ndim = positions.ndim
        self.origin = s.origin_of(offset) if isinstance(buffer, Table) else s.SAMPLE

    def view(self, positions: Any) -> Array:
        return Array(self.buffer, np.asarray(positions), self.offset)

    def rearranged(self, positions: Any) -> Any:
        """What a function of NumPy's gives for this array, if it gives `positions` for its positions."""
        if isinstance(positions, list | tuple):
            return type(positions)(map(self.rearranged, positions))
        view = self.view(positions)
        is_view = view.ndim == 0 or np.may_share_memory(positions, self.positions)
        return view.unwrapped() if is_view else copy(view)

    def unwrapped(self) -> Any:
        return self if self.ndim else self.at(0)

    def is_same(self, other: Array) -> bool:
        is_at_same_offset = arithmetic.difference(self.offset, other.offset) == 0
        return self.buffer is other.buffer and is_at_same_offset and np.array_equal(self.positions, other.positions)

    def position(self, index: Any) -> Any:
        if not isinstance(index, s.Scalar):
            return self.offset + int(self.positions.flat[index])
        flat = self.positions.ravel()
        step = int(flat[1] - flat[0]) if flat.size > 1 else 0
        if (np.diff(flat) == step).all():
            return self.offset + int(flat[0]) + (index * step if step else 0)
        return self.offset + Table(flat, flat).load(index)

    def at(self, index: Any) -> Any:
        """An entry, counting along the rows."""
        return self.buffer.load(self.position(index))

    def broadcast(self, shape: tuple[int, ...]) -> Array:
        return self if shape == self.shape else self.view(natively(np.broadcast_to, self.positions, shape))


def is_array(value: object) -> bool:
    if type(value) is np.ndarray:
        return value.dtype.kind in "fb" or (value.dtype.kind == "i" and value.itemsize >= 4)
    return isinstance(value, Array)


def is_array_like(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(is_array_like, value))
    return (
        isinstance(value, Array | np.ndarray | lists.StoredList | ragged.Uneven | range) or s.kind_of(value) is not None
    )


def refuse_labelled(*operands: Any) -> None:
    """Arithmetic with a column of pandas, or the like, gives another such column. Its `std` is not an array's."""
    for kind in map(type, operands):
        if hasattr(kind, "__array_ufunc__") and not issubclass(kind, np.ndarray | s.Staged):
            raise Refusal(f"a {kind.__name__} meets the sample", "convert it with `numpy.asarray`")


def empty(shape: Sequence[int], kind: str) -> Array:
    size = math.prod(shape)
    check_entries("an array has", size)
    return Array(Memory(kind, size), np.arange(size).reshape(shape))


def as_array(value: Any) -> Array:
    """As `numpy.asarray`."""
    value = heap.usable(value)
    if isinstance(value, Array):
        return value
    if isinstance(value, ragged.Uneven):
        value.refuse()
    if isinstance(value, lists.StoredList):
        length = heap.plain(value.length, "the length of a list that becomes an array", "loop over the list")
        return value.as_rows(length).storage
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        raise Refusal(f"a {type(value).__name__} meets the sample", "convert it with `numpy.asarray`")
    if value is None:
        raise Raised(TypeError("an array is needed, and not None"))
    if heap.is_plain(value):
        entries = natively(np.asarray, value)
        check_entries("an array has", entries.size)
        return Array(Table(entries, entries), np.arange(entries.size).reshape(entries.shape))
    if isinstance(value, s.Scalar):
        return as_array([value]).view(0)
    if isinstance(value, control.OneOf):
        merged = control.distribute(value, lambda option: copy(as_array(option)))
        if isinstance(merged, control.OneOf):
            kind = s.widest(option.kind for option in merged.options)
            merged = control.distribute(merged, lambda option: copy(option, kind))
        if isinstance(merged, Array):
            return merged
    if not isinstance(value, heap.SEQUENCES + (tuple,)):
        raise Refusal("an array would hold something else than numbers, or have no one shape", "use a list")
    rows = [item if s.kind_of(item) else as_array(item) for item in value]
    shapes = {row.shape if isinstance(row, Array) else () for row in rows}
    if len(shapes) > 1:
        raise Raised(ValueError("setting an array element with a sequence: the rows have different shapes"))
    kind = s.widest(row.kind if isinstance(row, Array) else s.kind_of(row) for row in rows)
    array = empty((len(rows), *shapes.pop()), kind)
    for index, row in enumerate(rows):
        assign(array.view(array.positions[index]), row)
    return array


def assign(target: Array, source: Any) -> None:
    """Copies a number, or an array that is apart from `target` and broadcasts to it."""
    entry = reader(source, target.shape)
    control.each(target.size, lambda index: target.buffer.store(target.position(index), entry(index)))


def write(target: Array, source: Any) -> None:
    """The user's `target[...] = source`."""
    if ragged.is_uneven(source) and ragged.of(source).ndim == target.ndim:
        source = ragged.of(source).with_length(target.shape[0])
    if s.kind_of(source) is None:
        source = as_array(source)
        if target.is_same(source):
            return
        while source.ndim > target.ndim and source.shape[0] == 1:
            source = source.view(source.positions[0])
        if source.buffer is target.buffer:
            source = copy(source)
    if target.size and not target.positions.flags.writeable:
        raise Raised(ValueError("assignment destination is read-only"))
    assign(target, source)
    heap.spoil_twins(target.buffer)


def copy(array: Array, kind: str | None = None) -> Array:
    twin = empty(array.shape, kind or array.kind)
    assign(twin, array)
    return twin


def stored(plain: NDArray[Any]) -> Array:
    """The entries of an array that owns them, in the order of its memory."""
    entries = plain.ravel("K")
    array = empty(entries.shape, kind_of_dtype(entries.dtype))
    assign(array, entries[0] if entries.size and (entries == entries[0]).all() else as_array(entries))
    return array


def view_like(array: Array, owner: NDArray[Any], view: NDArray[Any]) -> Array:
    """The view that is to `array`, which is `stored(owner)`, what `view` is to `owner`."""
    first = (view.ctypes.data - owner.ctypes.data) // view.itemsize
    strides = [stride // view.itemsize * array.positions.itemsize for stride in view.strides]
    return array.view(np.lib.stride_tricks.as_strided(array.positions[first:], view.shape, strides))


def reader(operand: Any, shape: tuple[int, ...]) -> Callable[[Any], Any]:
    """The entries of a number or an array, once it is broadcast."""
    if s.kind_of(operand) is not None:
        return lambda _: operand
    return as_array(operand).broadcast(shape).at


def tabulate(shape: Sequence[int], entry: Callable[[Any], Any], rows: Any = None) -> Any:
    """The array of `entry(index)`, which is a number if it has no axes. With `rows`, only so many are filled."""
    if not shape:
        return s.with_flavor(entry(0), s.Flavor.NUMPY)
    size = math.prod(shape) if rows is None or 0 in shape else rows * math.prod(shape[1:])
    if not isinstance(size, s.Scalar) and size <= control.MAX_WRITTEN_OUT:
        entries = [entry(index) for index in range(size)]
        array = empty(shape, s.widest(map(s.kind_of, entries)) if entries else REAL)
        for index, value in enumerate(entries):
            array.buffer.store(index, value)
        return array
    made: list[Array] = []

    def lap(index: s.Scalar) -> None:
        value = entry(index)
        made.append(empty(shape, s.kind_of(value) or REAL))
        made[0].buffer.store(index, value)

    control.each(size, lap)
    return made[0]


def elementwise(function: Callable[..., Any], *operands: Any, rows: Any = None) -> Any:
    operands = tuple(s.with_flavor(item, s.Flavor.NUMPY) if s.kind_of(item) else as_array(item) for item in operands)
    shape = natively(np.broadcast_shapes, *(item.shape for item in operands if isinstance(item, Array)))
    readers = [reader(operand, shape) for operand in operands]
    return tabulate(shape, lambda index: function(*(read(index) for read in readers)), rows)


def along(
    array: Array, axis: Any, keepdims: bool, reduce: Callable[[Any, Callable[[Any], Any]], Any], rows: Any = None
) -> Any:
    """The array of `reduce(count, entry)`, for each line along the axes."""
    axes = range(array.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    heap.plain(axis, "the axis")
    lines = array.view(natively(np.moveaxis, array.positions, axes, range(-len(axes), 0)))
    shape = lines.shape[: array.ndim - len(axes)]
    count = math.prod(lines.shape[len(shape) :])
    if keepdims:
        shape = np.sum(array.positions, axis, keepdims=True).shape
    return tabulate(shape, lambda line: reduce(count, lambda index: lines.at(line * count + index)), rows)


def _parts(key: Any) -> list[Any]:
    parts = list(key) if isinstance(key, tuple) else [key]
    return [
        as_array(part) if lists.is_list(part) and not (heap.is_plain(part) or ragged.is_uneven(part)) else part
        for part in parts
    ]


def _axes_used(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return (
        np.ndim(part) if not isinstance(part, slice) and heap.is_plain(part) and np.asarray(part).dtype == bool else 1
    )


def _narrowed(array: Array, parts: list[Any]) -> tuple[Array, list[Any]]:
    """Moves the indices and the starts of slices that are not plain into the offset."""
    offset = array.offset
    axis = 0
    plain = []
    for part in parts:
        if ragged.is_uneven(part):
            ragged.of(part).refuse()
        is_staged_slice = isinstance(part, slice) and arithmetic.is_staged(part.start, part.stop, part.step)
        if isinstance(part, s.Scalar) or is_staged_slice:
            if axis >= array.ndim:
                raise Raised(IndexError("too many indices for array"))
            if is_staged_slice:
                start, count = lists.window(part, array.shape[axis])
                if count is None:
                    advice = "use a slice of fixed length that is sure to fit, or a loop"
                    s.require_plain(s.origin_of(part.start, part.stop, part.step), "the length of a slice", advice)
                part = slice(count)
            elif part.kind == MASK:
                raise Refusal("a truth value indexes an array", "wrap it in `int`")
            else:
                start, part = lists.checked(part, array.shape[axis]), 0
            offset = offset + start * (array.positions.strides[axis] // array.positions.itemsize)
        axis += array.ndim - sum(map(_axes_used, parts)) if part is Ellipsis else _axes_used(part)
        plain.append(part)
    return Array(array.buffer, array.positions, offset), plain


def _rows(array: Array, parts: list[Any]) -> tuple[tuple[int, ...], Callable[[Any], Any]]:
    """The shape and the positions of what arrays of indices pick along the first axes."""
    if any(isinstance(part, slice) or part is None or part is Ellipsis for part in parts) or len(parts) > array.ndim:
        raise Refusal("an array of indices that depend on the sample stands beside a slice", "index in two steps")
    indices = [as_array(part) for part in parts]
    if any(index.kind != INT for index in indices):
        advice = "use `numpy.where(mask, a, b)`"
        raise Refusal("an array that depends on the sample, and holds no integers, is an index", advice)
    shape = natively(np.broadcast_shapes, *(index.shape for index in indices))
    row = array.view(natively(array.positions.__getitem__, (0,) * len(parts)))

    def position(index: Any) -> Any:
        found = row.position(index % row.size if row.size > 1 else 0)
        for picks, length, stride in zip(indices, array.shape, array.positions.strides, strict=False):
            pick = lists.checked(picks.broadcast(shape).at(index // row.size if row.size > 1 else index), length)
            found = found + pick * (stride // array.positions.itemsize)
        return found

    return shape + row.shape, position


def _is_uneven(array: Array, parts: list[Any]) -> bool:
    """Whether the first of the indices picks a number of rows that is not plain."""
    if not (parts and array.ndim and isinstance(first := parts[0], slice)):
        return any(map(ragged.is_uneven, parts[:1]))
    return arithmetic.is_staged(first.start, first.stop) and lists.window(first, array.shape[0])[1] is None


def _is_whole_axis(part: Any) -> bool:
    return isinstance(part, slice) and part.start is None and part.stop is None and part.step is None


def _row_first(array: Array, parts: list[Any]) -> tuple[Array, list[Any]]:
    """Takes the integers at the start, if that brings a slice whose bounds are not plain to the first axis."""
    is_staged = any(isinstance(part, slice) and arithmetic.is_staged(part.start, part.stop) for part in parts)
    while is_staged and array.ndim > 1 and s.kind_of(parts[0]) == INT:
        array, parts = get(array, parts[0]), parts[1:]
    return array, parts


def get(array: Array, key: Any) -> Any:
    array, parts = _row_first(array, _parts(key))
    if _is_uneven(array, parts):
        return ragged.get(ragged.whole(array), tuple(parts))
    if len(parts) == array.ndim == 2 and _is_whole_axis(parts[0]) and isinstance(parts[1], Array):
        columns = get(array.view(array.positions.T), parts[1])
        return columns.view(np.moveaxis(columns.positions, -1, 0))
    if any(isinstance(part, Array) for part in parts):
        shape, position = _rows(array, parts)
        return tabulate(shape, lambda index: array.buffer.load(position(index)))
    array, parts = _narrowed(array, parts)
    return array.rearranged(natively(array.positions.__getitem__, tuple(parts)))


def put(array: Array, key: Any, value: Any) -> None:
    array, parts = _row_first(array, _parts(key))
    if _is_uneven(array, parts):
        ragged.put(ragged.whole(array), tuple(parts), value)
        return
    if any(isinstance(part, Array) for part in parts):
        shape, position = _rows(array, parts)
        entry = reader(value if s.kind_of(value) else copy(as_array(value)), shape)
        control.each(math.prod(shape), lambda index: array.buffer.store(position(index), entry(index)))
        heap.spoil_twins(array.buffer)
        return
    array, parts = _narrowed(array, parts)
    write(array.view(natively(array.positions.__getitem__, tuple(parts))), value)
