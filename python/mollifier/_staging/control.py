"""Branches and loops whose course is not known until the program runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import arithmetic, heap, merging
from . import scalars as s
from .code import INT, MASK
from .state import Excluded, Raised, Refusal, Site, TooLarge, state

# Each pass over a lap widens some types. More than these means that a shape grows without end.
_MAX_PASSES = 20
# The factorial of this still is an integer of the program.
_MAX_FACTORS = 19
# A product of more factors would be too large even for a float, so such a loop does something else.
_MAX_LAPS_OF_PRODUCTS = 1024
# The loops of NumPy's functions are written out up to this length, so that small arrays end up in registers.
MAX_WRITTEN_OUT = 16


class OneOf(s.Staged):
    """The option with the number `tag`. Modes are such, and what is `None` for some samples."""

    def __init__(self, tag: s.Scalar, options: list[Any]) -> None:
        self.tag = tag
        self.options = options
        self.born = state.clock
        self.origin = tag.origin

    def possible(self, excluded: Excluded) -> list[int]:
        """The numbers of the options that are left. Where none is, no sample comes, and any will do."""
        return [number for number in range(len(self.options)) if number not in excluded.get(self.tag.name, ())] or [0]


def _together(one: Excluded, other: Excluded) -> Excluded:
    return one | {tag: options | one.get(tag, frozenset()) for tag, options in other.items()}


def _in_common(known: list[Excluded]) -> Excluded:
    first, *others = known or [{}]
    common = {tag: options.intersection(*(other.get(tag, ()) for other in others)) for tag, options in first.items()}
    return {tag: options for tag, options in common.items() if options}


def _shown_by(values: merging.Values, outcome: bool) -> Excluded:
    """What is known where the merge of these truth values is `outcome`."""
    return _in_common(
        [
            _together(path.excluded, value.shows[outcome]) if isinstance(value, s.Scalar) else path.excluded
            for path, value in values.items()
            if isinstance(value, s.Scalar) or value == outcome
        ]
    )


def _run(body: Callable[[], Any], journal: heap.Journal, shown: Excluded) -> merging.Path:
    path = merging.Path()
    spoiled, frame, node = state.spoiled, state.frame, state.node
    excluded = state.excluded
    state.excluded = _together(excluded, shown)
    state.journals.append(journal)
    state.check_nesting()
    with state.code.inside(path.lines):
        try:
            path.value = body()
        except Raised as raised:
            path.has_failed = True
            state.frame, state.node = frame, node
            if raised.error is not None:
                state.code.fail(state.code.constant(MASK, True), raised.position.place, raised.message())
    state.journals.pop()
    for key, (container, saved) in journal.saved.items():
        path.changed[key] = container, heap.contents(container)
        heap.refill(container, saved)
    path.spoiled, state.spoiled = state.spoiled, spoiled
    path.excluded, state.excluded = state.excluded, excluded
    return path


def branch(on: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """`yes() if on else no()`, for a truth value."""
    if not isinstance(on, s.Scalar):
        return yes() if on else no()
    code = state.code
    start = state.tick()
    arms = [_run(yes, heap.Journal(start, 1), on.shows[True]), _run(no, heap.Journal(start, 1), on.shows[False])]
    merge = merging.Merge(state.site(), start, arms, on.origin)
    merge.allocate()
    yields = [merge.yields(arm) for arm in arms]
    if any(arm.lines for arm in arms):
        names = [code.name() for _ in merge.numbers]
        code.nest(names, f"if {on.name} {{", [(arm.lines, own) for arm, own in zip(arms, yields, strict=True)])
    else:
        itself = code.constant(MASK, True), code.constant(MASK, False)
        names = [
            on.name if pair == itself else code.value("select", on.name, *pair) for pair in zip(*yields, strict=True)
        ]
    if all(arm.has_failed for arm in arms):
        raise Raised(None)
    numbers = [number.scalar(name) for number, name in zip(merge.numbers, names, strict=True)]
    for number, result in zip(merge.numbers, numbers, strict=True):
        if number.kind == INT and all(map(s.is_number, number.values.values())):
            bounds = [bound for value in number.values.values() for bound in s.bounds_of(value)]
            result.bounded(min(bounds), max(bounds))
        elif number.kind == MASK:
            result.shows = _shown_by(number.values, False), _shown_by(number.values, True)
    state.excluded = _in_common([arm.excluded for arm in arms if not arm.has_failed])
    return merge.apply(numbers)


def choose(index: Any, options: list[Any], use: Callable[[Any], Any], numbers: Sequence[int] = ()) -> Any:
    """`use(options[index])`, for an index in range. If `numbers` are given, it is one of them."""
    numbers = numbers or range(len(options))
    if len(numbers) == 1:
        # What has no birth by the end of its arm would count as captured.
        return heap.adopt(use(heap.usable(options[numbers[0]])))
    low, high = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    is_low = s.less(index, high[0])
    if isinstance(is_low, s.Scalar):
        is_low.shows = {index.name: frozenset(low)}, {index.name: frozenset(high)}
    return branch(is_low, lambda: choose(index, options, use, low), lambda: choose(index, options, use, high))


def distribute(value: Any, use: Callable[[Any], Any]) -> Any:
    """`use(value)`, once for each option if there are several."""
    if not isinstance(value, OneOf):
        return use(value)
    return choose(value.tag, value.options, use, value.possible(state.excluded))


def narrowed(value: Any) -> Any:
    """The one option that is left, if the conditions that lead here have ruled out the others."""
    if isinstance(value, OneOf) and len(left := value.possible(state.excluded)) == 1:
        return value.options[left[0]]
    return value


def distribute_all(values: list[Any], use: Callable[..., Any]) -> Any:
    for index, value in enumerate(values):
        if isinstance(value, OneOf):
            before, after = values[:index], values[index + 1 :]
            return distribute(value, lambda option: distribute_all([*before, option, *after], use))  # noqa: B023
    return use(*values)


def repeat(site: Site, count: Any, lap: Callable[[s.Scalar], Any]) -> None:
    """A loop of at most `count` laps, or of any number for `None`. `lap` takes its index, and says whether to go on.

    The lap is staged again and again, each time with variables for all that the last time changed, until that is all.
    """
    code = state.code
    origin = s.NOWHERE if site is None else s.SAMPLE if site in state.decisions.sampled else frozenset([site])
    most = s.bounds_of(count)[1] if count is not None else float("inf")
    start = state.tick()
    entry = merging.Path()
    paths = [entry]
    merge = merging.Merge(site, start, paths, origin, is_loop=True)
    undo = code.size, len(code.reservations)
    for _ in range(_MAX_PASSES):
        code.size = undo[0]
        del code.reservations[undo[1] :]
        entry.lines.clear()
        merge.allocate()
        firsts = merge.yields(entry)
        index = s.Scalar(code.name(), INT, origin).bounded(0, most - 1)
        params = [number.scalar(code.name()) for number in merge.numbers]

        def body(merge: merging.Merge = merge, params: list[s.Scalar] = params, index: s.Scalar = index) -> Any:
            merge.apply(params)
            return lap(index)

        paths.append(_run(body, heap.Journal(start, int(most) if most < s.MAX_INT else None, site), {}))
        earlier, merge = merge, merging.Merge(site, start, paths, origin, is_loop=True)
        if merge.signature() == earlier.signature():
            if _MAX_FACTORS < most <= _MAX_LAPS_OF_PRODUCTS:
                _write_out_products(site, merge, paths[-1])
            merge.memories = earlier.memories
            code.lines += entry.lines
            return _close(merge, count, [index, *params], firsts, entry, paths[-1])
    raise Refusal(
        "a value has another type or shape in each lap of this loop", "make it at its full size before the loop"
    )


def _write_out_products(site: Site, merge: merging.Merge, end: merging.Path) -> None:
    """An integer that each lap multiplies, such as a factorial, soon overflows. Python's own have no limit."""
    for number in merge.numbers:
        value = number.values.get(end)
        if isinstance(value, s.Scalar) and value.may_overflow and site in value.origin:
            s.require_plain(value.origin, "an integer that may pass 2**61", "use a float")


def _close(
    merge: merging.Merge,
    count: Any,
    params: list[s.Scalar],
    firsts: list[str],
    entry: merging.Path,
    end: merging.Path,
) -> None:
    code = state.code
    place = state.position().place
    go = False if end.has_failed else end.value
    if count is None and go is True:
        raise TooLarge("this loop never ends", "give it a `break`")
    limit = code.value("lap_limit") if count is None or s.bounds_of(count)[1] >= s.MAX_INT else None
    laps = limit if count is None else s.name_of(count, INT)
    if count is not None and limit is not None:
        laps = code.value("int_min", s.name_of(count, INT), limit)
    goes_on, *names = [code.name() for _ in params]
    # The lap does not read whether it goes on.
    param_names = [params[0].name, code.name(), *(param.name for param in params[1:])]
    head = f"loop {laps} {code.constant(MASK, True)} {' '.join(firsts)} @ {place} {{ {' '.join(param_names)}"
    yields = [s.name_of(go, MASK), *merge.yields(end)]
    code.nest([goes_on, *names], head, [(end.lines, yields)])
    if limit is not None:
        has_more = code.constant(MASK, True) if count is None else code.value("less", limit, s.name_of(count, INT))
        code.fail(code.value("and", goes_on, has_more), place, None)

    results: list[Any] = [
        number.scalar(name, s.origin_of(count, go)) for number, name in zip(merge.numbers, names, strict=True)
    ]
    if go is True and isinstance(count, int):
        # A counter, such as the length of a list, is as plain after the loop as before.
        for slot, (number, param) in enumerate(zip(merge.numbers, params[1:], strict=True)):
            first: Any = number.values.get(entry)
            last = number.values.get(end)
            if number.kind == s.kind_of(first) == s.kind_of(last) == INT:
                step = arithmetic.difference(last, param)
                results[slot] = results[slot] if step is None else first + step * count
    merge.apply(results, end if count is None or s.bounds_of(count)[0] > 0 else None)


def fold(count: Any, first: Any, step: Callable[[Any, Any], Any]) -> Any:
    """`step(…step(step(first, 0), 1)…, count - 1)`."""
    if not isinstance(count, s.Scalar) and count <= MAX_WRITTEN_OUT:
        for index in range(count):
            first = step(first, index)
        return first
    carried = heap.register(heap.Variables(value=first))

    def lap(index: s.Scalar) -> bool:
        heap.touch(carried)
        carried["value"] = step(carried["value"], index)
        return True

    repeat(None, count, lap)
    return carried["value"]


def each(count: Any, lap: Callable[[Any], object]) -> None:
    """Calls `lap` with each index below `count`. It may write to memory, but not to the heap."""
    if not isinstance(count, s.Scalar) and count <= MAX_WRITTEN_OUT:
        for position in range(count):
            lap(position)
        return
    code = state.code
    index = s.Scalar(code.name(), INT, s.origin_of(count)).bounded(0, s.bounds_of(count)[1] - 1)
    lines: list[str] = []
    with code.inside(lines):
        lap(index)
    go = code.constant(MASK, True)
    code.nest([code.name()], f"loop {s.name_of(count, INT)} {go} {{ {index.name} {code.name()}", [(lines, [go])])
