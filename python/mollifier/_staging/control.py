"""Branches and loops whose course is not known until the program runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import arithmetic, heap, merging
from . import scalars as s
from .code import INT, MASK
from .state import Raised, Refusal, Site, TooLarge, state

# Each pass over a lap widens some types. More than these means that a shape grows without end.
_MAX_PASSES = 10
# The loops of NumPy's functions are written out up to this length, so that small arrays end up in registers.
MAX_WRITTEN_OUT = 16


class OneOf(s.Staged):
    """The option with the number `tag`. Modes are such, and what is `None` for some samples."""

    def __init__(self, tag: s.Scalar, options: list[Any]) -> None:
        self.tag = tag
        self.options = options
        self.born = state.clock
        self.origin = tag.origin


def _run(body: Callable[[], Any], start: int, laps: int | None) -> merging.Path:
    path = merging.Path()
    journal = heap.Journal(start, laps)
    spoiled, frame, node = state.spoiled, state.frame, state.node
    state.journals.append(journal)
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
    return path


def branch(on: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    """`yes() if on else no()`, for a truth value."""
    if not isinstance(on, s.Scalar):
        return yes() if on else no()
    code = state.code
    start = state.tick()
    arms = [_run(yes, start, 1), _run(no, start, 1)]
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
    return merge.apply(numbers)


def choose(index: Any, options: list[Any], use: Callable[[Any], Any], first: int = 0) -> Any:
    """`use(options[index - first])`, for an index in range."""
    if len(options) == 1:
        return use(heap.usable(options[0]))
    half = len(options) // 2
    return branch(
        s.less(index, first + half),
        lambda: choose(index, options[:half], use, first),
        lambda: choose(index, options[half:], use, first + half),
    )


def distribute(value: Any, use: Callable[[Any], Any]) -> Any:
    """`use(value)`, once for each option if there are several."""
    return choose(value.tag, value.options, use) if isinstance(value, OneOf) else use(value)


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
    origin = s.NOWHERE if site is None else frozenset([site])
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

        paths.append(_run(body, start, int(most) if most < s.MAX_INT else None))
        earlier, merge = merge, merging.Merge(site, start, paths, origin, is_loop=True)
        if merge.signature() == earlier.signature():
            merge.memories = earlier.memories
            code.lines += entry.lines
            return _close(merge, count, [index, *params], firsts, entry, paths[-1])
    raise Refusal(
        "a value has another type or shape in each lap of this loop", "make it at its full size before the loop"
    )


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
    merge.apply(results)


def fold(count: int, first: Any, step: Callable[[Any, Any], Any]) -> Any:
    """`step(…step(step(first, 0), 1)…, count - 1)`."""
    if count <= MAX_WRITTEN_OUT:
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


def each(count: int, lap: Callable[[Any], object]) -> None:
    """Calls `lap` with each index below `count`. It may write to memory, but not to the heap."""
    if count <= MAX_WRITTEN_OUT:
        for position in range(count):
            lap(position)
        return
    code = state.code
    index = s.Scalar(code.name(), INT, s.NOWHERE).bounded(0, count - 1)
    lines: list[str] = []
    with code.inside(lines):
        lap(index)
    go = code.constant(MASK, True)
    code.nest([code.name()], f"loop {code.constant(INT, count)} {go} {{ {index.name} {code.name()}", [(lines, [go])])
