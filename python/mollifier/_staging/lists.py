"""Lists and tuples at an index that is not plain, and the lists of numbers that live in memory for that."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from . import arithmetic, arrays, control, heap, merging, ragged
from . import scalars as s
from .buffers import Buffer, Memory, Table
from .code import INT, MASK, REAL
from .state import Raised, Refusal, Restart, Site, state

# Among this many numbers, a chain of selects picks one faster than a load from memory.
_MAX_SELECTED = 8
# A loop over this many modes is better written out, since each then is plain.
_MAX_PLAIN_MODES = 64
# The capacity of a list that grows in a loop without a bound. Every sample pays for clearing it.
MAX_GROWN = 4096


class StoredList(s.Staged):
    """A list of numbers, from `offset` on in a buffer. Its length may depend on the sample."""

    def __init__(self, buffer: Buffer, length: Any, offset: Any = 0) -> None:
        self.buffer = buffer
        self.offset = offset
        self.fields = heap.register(heap.Variables(length=length))

    @property
    def length(self) -> Any:
        length = self.fields["length"]
        if not isinstance(length, s.Scalar) or length.high < math.inf:
            return length
        # A loop that has changed it may append more further down, for which there is no room yet.
        is_settled = all(
            journal.laps == 1 or not self.buffer.born < journal.start <= length.born for journal in state.journals
        )
        most = self.buffer.reserved() if is_settled and isinstance(self.buffer, Memory) else math.inf
        return s.with_flavor(length, length.flavor).bounded(0, most)

    @property
    def site(self) -> Site:
        return getattr(self.buffer, "site", None)

    def sample(self) -> s.Scalar:
        """A stand-in with the type of its entries."""
        flavor = state.decisions.flavors.get(self.site, s.Flavor.PYTHON)
        return s.Scalar("", self.buffer.kind, s.SAMPLE, flavor)

    def load(self, index: Any) -> Any:
        return s.with_flavor(self.buffer.load(self.offset + index), self.sample().flavor)

    def store(self, index: Any, value: Any) -> None:
        if not isinstance(self.buffer, Memory):
            raise heap.refuse_captured()
        if not s.is_number(value):
            never_store(self.site)
        kind = s.widest([self.buffer.kind, s.kind_of(value)])
        if kind != self.buffer.kind:
            state.decisions.stored[self.buffer.site] = kind
            raise Restart
        note_flavor(self.buffer.site, [value])
        self.buffer.store(index, value)
        heap.spoil_twins(self.buffer)

    def resize(self, length: Any) -> None:
        if not isinstance(self.buffer, Memory):
            raise heap.refuse_captured()
        heap.touch(self.fields)
        heap.spoil_twins(self.buffer)
        self.fields["length"] = length

    def append(self, value: Any) -> None:
        laps = [journal.laps for journal in state.journals if journal.start > self.buffer.born]
        if None in laps:
            message = f"a list passed {MAX_GROWN:,} items in a loop without a bound; loop over a `range` and `break`"
            s.fail_if(s.less_eq(MAX_GROWN, self.length), MemoryError(message))
        self.store(self.length, value)
        self._reserve(MAX_GROWN if None in laps else math.prod(count or 0 for count in laps))
        self.resize(self.length + 1)

    def _reserve(self, count: int) -> None:
        assert isinstance(self.buffer, Memory)
        self.buffer.reserve(count)

    def as_rows(self, most: int) -> ragged.Ragged:
        """As `numpy.asarray`, given a bound on its length. It shares the list's memory."""
        return ragged.Ragged(arrays.Array(self.buffer, np.arange(most), self.offset), self.length)

    def part(self, key: slice) -> StoredList:
        """A slice with plain bounds, of a list with a plain length."""
        entries = arrays.as_array(self)
        site = state.site()
        note_flavor(site, [self.sample()])
        return _from_array(entries.view(entries.positions[key]), site)


def is_list(value: object) -> bool:
    return type(value) is list or isinstance(value, StoredList)


def can_be_stored(value: Any) -> bool:
    return type(value) is list or (type(value) is collections.deque and value.maxlen is None)


def has_numbers(items: Any) -> bool:
    return type(items) is StoredList if isinstance(items, StoredList) else all(map(s.is_number, items))


def is_last(index: Any) -> bool:
    return not isinstance(index, s.Scalar) and index == -1


def drop_last(items: Any) -> None:
    if isinstance(items, StoredList):
        items.resize(items.length - 1)
    else:
        heap.touch(items)
        items.pop()


def require_length(items: Any, length: int) -> None:
    if arithmetic.difference(items.length if isinstance(items, StoredList) else len(items), length) != 0:
        raise Refusal("an assignment to a slice changes the length of a list", "build a new list")


def length_on(value: Any, path: merging.Path) -> Any:
    return path.contents(value.fields)["length"] if isinstance(value, StoredList) else len(path.contents(value))


def note_flavor(site: Site, values: Sequence[Any]) -> None:
    """What has been loaded from a list must have had the flavor of all that is ever stored in it."""
    flavors = state.decisions.flavors
    if values and flavors.setdefault(site, s.common_flavor(values)) not in (s.common_flavor(values), s.Flavor.EITHER):
        flavors[site] = s.Flavor.EITHER
        raise Restart


def _from_array(entries: arrays.Array, site: Site) -> StoredList:
    kinds = [state.decisions.stored.get(site, MASK), entries.kind if entries.size else MASK]
    memory = Memory(s.widest(kinds), entries.size, site)
    arrays.assign(arrays.Array(memory, np.arange(entries.size)), entries)
    return StoredList(memory, entries.size)


def store(items: list[Any], site: Site) -> StoredList:
    note_flavor(site, items)
    return _from_array(arrays.as_array(list(items)), site)


def store_records(items: Any, site: Site) -> StoredList:
    # Its class derives from that above, so it cannot be loaded first.
    from . import records

    return records.Records(items, site)


def need_stored(container: Any, items: Sequence[Any], grows: bool = False) -> None:
    """Starts again with a list in memory, if that can hold `items`. Only a list that `grows` is worth records."""
    from . import records

    birth = state.births.get(id(container))
    decisions = state.decisions
    if birth is None or birth.site in (None, *decisions.never_stored, *decisions.stored, *decisions.records):
        return
    if all(map(s.is_number, items)):
        decisions.stored[birth.site] = s.widest(map(s.kind_of, items))
        raise Restart
    if grows and decisions.keeps_records and (schema := records.schema_of(list(items))):
        decisions.records[birth.site] = schema
        raise Restart


def never_store(site: Site) -> NoReturn:
    """Starts again with the list that is made there on the heap."""
    if site in state.decisions.never_stored:
        raise Refusal("a list of numbers gets an item that is none", "keep such items in another list")
    state.decisions.never_stored.add(site)
    state.decisions.stored.pop(site, None)
    state.decisions.records.pop(site, None)
    raise Restart


def as_integer(index: Any) -> Any:
    if s.kind_of(index) == REAL:
        if not isinstance(index, s.Scalar):
            raise Raised(TypeError("'float' object cannot be interpreted as an integer"))
        raise Refusal("a number that may be a float is used as an integer", "wrap it in `int`")
    if s.kind_of(index) is None:
        raise Raised(TypeError(f"an integer is needed, and not {index!r:.40}"))
    return s.widened(index, INT) if isinstance(index, s.Scalar) else int(index)


def checked(index: Any, length: Any) -> Any:
    """An index from 0. The sample fails if it is out of range."""
    index = as_integer(index)
    index = s.select(s.less(index, 0), index + length, index) if s.bounds_of(index)[0] < 0 else index
    s.fail_if(s.either(s.less(index, 0), s.less_eq(length, index)), IndexError("index out of range"))
    if not isinstance(index, s.Scalar):
        return index
    if s.bounds_of(length)[1] <= 0:
        raise Raised(IndexError("index out of range"))
    return s.with_flavor(index, index.flavor).bounded(max(index.low, 0), min(index.high, s.bounds_of(length)[1] - 1))


def window(key: slice, length: Any) -> tuple[Any, int | None]:
    """The start of a slice, and its length if that is sure to be the same for all samples and laps."""
    start = 0 if key.start is None else as_integer(key.start)
    stop = length if key.stop is None else as_integer(key.stop)
    count = arithmetic.difference(stop, start)
    fits = s.bounds_of(start)[0] >= 0 and s.bounds_of(stop)[1] <= s.bounds_of(length)[0]
    return start, count if key.step is None and fits and count is not None and count >= 0 else None


def pick(items: Sequence[Any], index: s.Scalar) -> Any:
    """`items[index]`, for an index in range."""
    if not items:
        raise Raised(IndexError("index out of range"))
    if all(map(s.is_number, items)):
        return _pick_number(items, index)
    first = items[0]
    if all(type(item) is type(first) for item in items) and isinstance(first, tuple | list | np.ndarray):
        shapes = {item.shape if isinstance(item, np.ndarray) else (len(item),) for item in items}
        if len(shapes) == 1 and isinstance(first, tuple):
            return heap.like(first, [pick(column, index) for column in zip(*items, strict=True)])
        # Rows from outside the loss are never written, so they can be one table.
        if len(shapes) == 1 and all(heap.born(item) < 0 for item in items):
            if arrays.is_array(first):
                return arrays.get(arrays.as_array(items), index)
            if isinstance(first, list) and all(s.is_number(number) for row in items for number in row):
                return StoredList(Table(np.array(items), items), len(first), index * len(first))
    is_mode = all(isinstance(item, heap.ATOMS) for item in items)
    if index.origin is not s.SAMPLE and not (is_mode and len(items) > _MAX_PLAIN_MODES):
        s.require_plain(index.origin, "the object that is taken from a list", "keep the data in arrays")
    return control.choose(index, list(items), lambda item: item)


def _pick_number(items: Sequence[Any], index: s.Scalar) -> Any:
    flavor = s.common_flavor(items)
    if not arithmetic.is_staged(*items):
        return s.with_flavor(Table(np.array(items), None).load(index), flavor)
    if len(items) <= _MAX_SELECTED:
        found = items[0]
        for position, item in enumerate(items[1:], 1):
            found = s.select(s.equal(index, position), item, found)
        return found
    if type(items) is list:
        need_stored(items, items)
    return s.with_flavor(arrays.as_array(items).at(index), flavor)


def place(items: Any, index: s.Scalar, value: Any) -> None:
    """`items[index] = value` for a list on the heap, and an index in range."""
    heap.touch(items)
    are_numbers = all(map(s.is_number, [*items, value]))
    if len(items) > _MAX_SELECTED and type(items) is list:
        need_stored(items, [*items, value])
    if not are_numbers and index.origin is not s.SAMPLE:
        s.require_plain(index.origin, "the place of an object in a list", "keep the data in arrays")
    for position, old in enumerate(list(items)):
        is_here = s.equal(index, position)
        items[position] = control.branch(is_here, lambda: value, lambda old=old: old)  # type: ignore[misc]
