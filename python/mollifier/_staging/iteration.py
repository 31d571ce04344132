"""Loops over what can be iterated, and the choice between keeping a loop and writing it out.

A loop runs lap by lap for as long as it is plain. At its first instruction, staging starts again with it as a loop of
the program. If that is refused, staging starts again with it written out.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from . import access, arithmetic, arrays, calls, control, heap, lists, merging, ragged
from . import scalars as s
from .state import MAX_INSTRUCTIONS, Raised, Refusal, Restart, Site, TooLarge, natively, state

# A loop of so few laps is always written out, which keeps its items plain.
_FEW_LAPS = 4
# A plain loop of more laps than this is left to the program, which is faster at it than the stager.
_MAX_PLAIN_LAPS = 2000
# After this many laps, a loop that is written out shows whether it will pass the limit.
_TELLING_LAPS = 64
# Starting again for each loop takes the square of their number. After this many, one that is likely to stay is not
# tried lap by lap first.
_MANY_LOOPS = 16

Body = Callable[[Any], object]
Stop = Callable[[], Any]


class Indexed(s.Staged):
    """Items that can be had by their number."""

    def __init__(self, length: Callable[[], Any], item: Callable[[Any], Any]) -> None:
        self.length = length
        self.item = item
        self.born = state.clock


class DictView(Indexed):
    """`values` or `items`, which show what the dict holds when they are read."""

    def __init__(self, name: str, mapping: Any) -> None:
        def item(index: Any) -> Any:
            return as_indexed(tuple(getattr(heap.usable(mapping), name)())).item(index)

        super().__init__(mapping.__len__, item)
        self._parts = name, mapping

    def parts(self) -> tuple[Any, ...]:
        return self._parts


class Lazy(s.Staged):
    """An iterator, such as a generator expression. `run` hands its items to a body until it is told to stop."""

    def __init__(self, run: Callable[[Body, Stop], None] | None = None, items: Indexed | None = None) -> None:
        self.run = run
        self.items = items
        self.born = state.clock
        self._is_used = False
        self.may_be_endless = False

    def use(self) -> None:
        if self._is_used or any(journal.start > self.born and journal.laps != 1 for journal in state.journals):
            raise Refusal("an iterator is used more than once", "make a list of it first")
        self._is_used = True


def staged_range(*args: Any) -> Any:
    if not any(isinstance(arg, s.Staged) for arg in args):
        return natively(range, *args)
    bounds = [control.distribute(arg, lists.as_integer) for arg in args]
    start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
    s.fail_if(s.equal(step, 0), ValueError("range() arg 3 must not be zero"))
    span = arithmetic.difference(stop, start)
    span = stop - start if span is None else span
    count = arithmetic.greatest(span if s.bounds_of(step) == (1, 1) else -(-span // step), 0)

    def item(index: Any) -> Any:
        value = s.with_flavor(start + index * step, s.Flavor.PYTHON)
        if isinstance(value, s.Scalar) and s.bounds_of(step)[0] > 0:
            value.bounded(value.low, min(value.high, s.bounds_of(stop)[1] - 1))
        return value

    return Indexed(lambda: count, item)


def indexed(value: Any) -> Indexed | None:
    items = _indexed(heap.usable(value))
    if items is None or isinstance(value, Indexed | Lazy | range | str):
        return items

    def item(index: Any) -> Any:
        # An earlier lap may have written its twin.
        heap.usable(value)
        return items.item(index)

    return Indexed(items.length, item)


def _indexed(value: Any) -> Indexed | None:
    if isinstance(value, Indexed):
        return value
    if isinstance(value, control.OneOf):
        count = control.distribute(value, lambda option: as_indexed(option).length())
        return Indexed(
            lambda: count,
            lambda index: control.distribute(value, lambda option: as_indexed(option).item(index)),
        )
    if isinstance(value, Lazy) and value.items is not None:
        value.use()
        return value.items
    if isinstance(value, range):
        return Indexed(lambda: natively(len, value), lambda index: value.start + index * value.step)
    if isinstance(value, lists.StoredList):
        return Indexed(lambda: value.length, value.load)
    if isinstance(value, ragged.Uneven):
        rows = value.packed()
        return Indexed(rows.length, rows.row)
    if isinstance(value, arrays.Array | np.ndarray):
        return Indexed(lambda: access.length(value), lambda index: access.get_item(value, index))
    if isinstance(value, (*heap.SEQUENCES, tuple, str)):
        return Indexed(
            value.__len__, lambda index: lists.pick(value, index) if arithmetic.is_staged(index) else value[index]
        )
    return None


def as_indexed(value: Any) -> Indexed:
    items = indexed(value)
    return as_indexed(as_list(value)) if items is None else items


def as_list(value: Any) -> Any:
    """`list(value)`, which may be stored."""
    if isinstance(value, (*heap.SEQUENCES, tuple)):
        return heap.adopt(list(heap.usable(value)))
    return calls.prelude("collect", value)


def unpacked(value: Any) -> list[Any]:
    """The items one by one, so their number must be plain."""
    if isinstance(value, control.OneOf):
        return _unpacked_options(value)
    items = as_indexed(value)
    count = heap.plain(items.length(), "the number of items", "loop over them")
    return [items.item(index) for index in range(count)]


def _unpacked_options(value: control.OneOf) -> list[Any]:
    merged = control.distribute(value, lambda option: tuple(unpacked(option)))
    if not isinstance(merged, tuple):
        raise Refusal("the number of items depends on the sample", "loop over them")
    return list(merged)


def _is_iterator(value: object) -> bool:
    """Whether it is one of Python's own."""
    return hasattr(value, "__next__")


def _native_items(value: Any) -> Iterator[Any]:
    if isinstance(value, s.Staged):
        raise Raised(TypeError(f"'{access.type_of(value).__name__}' object is not iterable"))
    if _is_iterator(value) and not heap.is_local(value):
        raise Refusal("an iterator is used under another condition than it was made in", "make a list of it first")
    iterator = natively(iter, value)
    while (item := natively(next, iterator, merging.UNBOUND)) is not merging.UNBOUND:
        yield heap.adopt(item)


def _must_stay(site: Site) -> bool:
    decisions = state.decisions
    if site in decisions.unrolled:
        return False
    return site in decisions.rolled or (len(decisions.rolled) >= _MANY_LOOPS and _reads_the_sample())


def _reads_the_sample() -> bool:
    """Whether the laps of the loop statement that is starting name a variable that is not plain."""
    loop = state.node
    if state.frame is None or not isinstance(loop, ast.For | ast.While):
        return False
    nodes = (node for statement in loop.body for node in ast.walk(statement))
    values = (state.frame.variables.get(node.id) for node in nodes if isinstance(node, ast.Name))
    return any(isinstance(value, s.Scalar | arrays.Array) and value.origin is s.SAMPLE for value in values)


def _keep(site: Site, count: Any, lap: Callable[[s.Scalar], Any]) -> None:
    state.decisions.rolled.add(site)
    try:
        control.repeat(site, count, lap)
    except TooLarge:
        raise
    except Refusal as refusal:
        state.decisions.unrolled[site] = refusal
        raise Restart from None


def _cannot_write_out(site: Site) -> NoReturn:
    if site in state.decisions.sampled:
        raise state.decisions.unrolled[site]
    state.decisions.sampled.add(site)
    del state.decisions.unrolled[site]
    raise Restart


@contextmanager
def _written_out(site: Site, can_stay: bool) -> Iterator[Iterator[int]]:
    """Counts the laps of a loop that is staged lap by lap."""
    why = state.decisions.unrolled.get(site)
    is_probe = can_stay and why is None

    def laps() -> Iterator[int]:
        for lap in itertools.count():
            state.step()
            if is_probe and lap > _MAX_PLAIN_LAPS:
                state.decisions.rolled.add(site)
                raise Restart
            yield lap

    outer = state.probing, state.unrolling
    state.probing = state.probing + [site] * is_probe
    state.unrolling = state.unrolling + ([why] if why else [])
    try:
        yield laps()
    finally:
        state.probing, state.unrolling = outer


def _unless(stop: Any, lap: Callable[[], object]) -> None:
    control.branch(stop, lambda: None, lambda: (lap(), None)[1])


def for_each(site: Site, iterable: Any, body: Body, stop: Stop) -> None:
    """Calls `body` with each item, until `stop` holds."""
    if isinstance(iterable, control.OneOf):
        control.distribute(iterable, lambda option: for_each(site, option, body, stop))
        return
    if isinstance(iterable, Lazy) and iterable.run is not None:
        iterable.use()
        return iterable.run(body, stop)
    if heap.is_instance(iterable) and not heap.is_plain(iterable):
        return for_each(site, access.call_method(iterable, "__iter__"), body, stop)
    items = indexed(iterable)
    if items is None:
        return _for_each_native(site, iterable, body, stop)
    count = items.length()
    if isinstance(count, s.Scalar) and site in state.decisions.unrolled:
        if count.origin is s.SAMPLE:
            _cannot_write_out(site)
        s.require_plain(count.origin, "the length of a loop that must be written out", "keep the data in arrays")
    if isinstance(count, s.Scalar) or (count > _FEW_LAPS and _must_stay(site)):

        def lap(index: s.Scalar) -> Any:
            body(items.item(index))
            if arithmetic.difference(items.length(), count) != 0:
                raise Refusal("a list changes its length in a loop over it", "loop over a copy")
            return s.negation(stop())

        return _keep(site, count, lap)
    size = state.code.size
    with _written_out(site, count > _FEW_LAPS) as laps:
        for index in laps:
            count = heap.plain(items.length(), "the length of a list in a loop over it", "loop over a copy")
            if index >= count or stop() is True:
                break
            if index == _TELLING_LAPS and (state.code.size - size) * count > 2 * _TELLING_LAPS * MAX_INSTRUCTIONS:
                state.refuse_size(f"its {count:,} laps pass the limit of {MAX_INSTRUCTIONS:,} instructions")
            _unless(stop(), lambda: body(items.item(index)))  # noqa: B023


def _for_each_native(site: Site, iterable: Any, body: Body, stop: Stop) -> None:
    with _written_out(site, False) as laps:
        for _, item in zip(laps, _native_items(iterable), strict=False):
            _unless(stop(), lambda: body(item))  # noqa: B023
            if stop() is True:
                break
    if isinstance(stop(), s.Scalar) and _is_iterator(iterable):
        cause = "how far this iterator has got depends on the sample"
        state.spoiled = state.spoiled | {id(iterable): merging.Unusable(cause, "index a list", site)}


def while_loop(site: Site, lap: Callable[[], Any]) -> None:
    """Calls `lap` for as long as it returns true."""
    if _must_stay(site):
        return _keep(site, None, lambda _: lap())
    with _written_out(site, True) as laps:
        for _ in laps:
            go = lap()
            if isinstance(go, s.Scalar) and site in state.decisions.unrolled:
                _cannot_write_out(site)
            if isinstance(go, s.Scalar):
                state.decisions.rolled.add(site)
                raise Restart
            if not go:
                return


def _is_generator(value: object) -> bool:
    return isinstance(value, Lazy) and value.items is None


def _first_items(iterator: Any, most: int) -> Indexed:
    if not _is_generator(iterator):
        return as_indexed(list(itertools.islice(_native_items(iterator), most)))
    return as_indexed(calls.prelude("first_items", iterator, most) if iterator.may_be_endless else iterator)


def staged_zip(*iterables: Any, strict: bool = False) -> Lazy:
    iterators = [id(value) for value in iterables if _is_iterator(value)]
    if len(set(iterators)) < len(iterators):
        return calls.natively_checked(zip, list(iterables), {"strict": strict})  # type: ignore[no-any-return]
    # An endless iterator, such as `itertools.cycle`, gives as many items as the others have.
    known = [None if _is_iterator(value) or _is_generator(value) else as_indexed(value) for value in iterables]
    most = min((s.bounds_of(items.length())[1] for items in known if items is not None), default=s.MAX_INT)
    columns = [
        _first_items(value, int(min(most + strict, s.MAX_INT))) if items is None else items
        for items, value in zip(known, iterables, strict=True)
    ]
    count = columns[0].length() if columns else 0
    for column in columns[1:]:
        if strict:
            s.fail_if(s.negation(s.equal(column.length(), count)), ValueError("zip() arguments differ in length"))
        count = arithmetic.least(count, column.length())
    return Lazy(items=Indexed(lambda: count, lambda index: tuple(column.item(index) for column in columns)))


def staged_enumerate(iterable: Any, start: Any = 0) -> Lazy:
    if _is_generator(iterable) or _is_iterator(iterable):
        return calls.prelude("numbered", iterable, start)  # type: ignore[no-any-return]
    items = as_indexed(iterable)
    return Lazy(items=Indexed(items.length, lambda index: (start + index, items.item(index))))


def staged_reversed(sequence: Any) -> Lazy:
    items = as_indexed(sequence)
    count = items.length()
    return Lazy(items=Indexed(lambda: count, lambda index: items.item(count - 1 - index)))
