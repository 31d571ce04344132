"""Joining the values that several paths leave: the arms of a branch, or a loop's entry and the end of its lap.

Numbers become results of the `if` or the `loop`. Unlike values become a `OneOf`. Mutable objects of one shape become
a copy, which is a *twin* of those that it was made from: once one of them is written, reading another starts staging
again with the objects kept apart.
"""

from __future__ import annotations

import collections
import copy
import itertools
import operator
import types
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from . import arrays, control, heap, lists
from . import scalars as s
from .buffers import Memory, Table
from .code import INT
from .forms import Block, Cases, Form, Number, Record, Renumbered, Same, View
from .state import Excluded, Refusal, Restart, Site, Unstorable, state

# Deeper objects are most likely cyclic.
_MAX_DEPTH = 16
# More options of one shape than this, after a lap, are taken to grow without end.
_MAX_ALIKE_OPTIONS = 2
_GROWTH_ADVICE = (
    "add only items of one shape that are never changed later, "
    "or make it at its full length first, with a flag for the items in use"
)


class _Sentinel:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


# The value of a variable that has none, and one that nobody will read.
UNBOUND = _Sentinel("unbound")
UNREAD = _Sentinel("unread")


@dataclass(frozen=True)
class Unusable:
    """What could not be merged. Most such values are never read."""

    cause: str
    advice: str
    site: Site

    @classmethod
    def alias(cls, site: Site) -> Unusable:
        cause = "whether two names stand for one object depends on the sample, and that object is written"
        return cls(cause, "copy it where it gets its second name", site)

    def refuse(self) -> NoReturn:
        refusal = Refusal(self.cause, self.advice)
        decisions = state.decisions
        if self.site not in decisions.exact:
            decisions.exact.add(self.site)
        elif self.site in decisions.rolled and self.site not in decisions.unrolled:
            decisions.unrolled[self.site] = refusal
        else:
            raise refusal
        raise Restart


@dataclass(eq=False)
class Path:
    """What an arm or a lap did. Its writes have been undone."""

    lines: list[str] = field(default_factory=list)
    changed: dict[int, tuple[Any, dict[Any, Any]]] = field(default_factory=dict)
    spoiled: dict[int, Unusable] = field(default_factory=lambda: state.spoiled)
    excluded: Excluded = field(default_factory=lambda: state.excluded)
    value: Any = UNREAD
    has_failed: bool = False

    def contents(self, container: Any) -> dict[Any, Any]:
        return self.changed[id(container)][1] if id(container) in self.changed else heap.contents(container)


Values = dict[Path, Any]


class Merge:
    """The form of all that the paths changed, and of their values."""

    def __init__(self, site: Site, start: int, paths: list[Path], origin: s.Origin, is_loop: bool = False) -> None:
        self.numbers: list[Number] = []
        self.blocks: list[Block] = []
        self.memories: list[Memory] = []
        self._site = site
        self._start = start
        self._origin = origin
        self._is_loop = is_loop
        crowded = (journal.start for journal in state.journals if journal.site in state.decisions.crowded)
        self._crowded_from = min(crowded, default=start)
        self._copies: dict[Hashable, Record | Block] = {}
        self._paths = [path for path in paths if not path.has_failed]
        containers = {key: container for path in self._paths for key, (container, _) in path.changed.items()}
        self._changes = [(container, self._contents(container)) for container in containers.values()]
        self._value = self._form({path: UNREAD if is_loop else path.value for path in self._paths}, 0)
        self.spoiled = {key: why for path in self._paths for key, why in path.spoiled.items()}

    def _contents(self, container: Any) -> dict[Any, Form]:
        """For a branch, what no arm has changed is left out."""
        found = {path: path.contents(container) for path in self._paths}
        keys = list(dict.fromkeys(itertools.chain(*found.values())))
        if any(len(items) != len(keys) for items in found.values()):
            if lists.can_be_stored(container):
                lists.need_stored(container, [item for items in found.values() for item in items.values()], True)
            if not (isinstance(container, heap.Variables) or heap.is_instance(container)):
                raise Unstorable(
                    f"the length of a {type(container).__name__} changes here under a condition or in a loop",
                    "give it all its keys first" if isinstance(container, dict) else _GROWTH_ADVICE,
                )
        is_plain_dict = isinstance(container, dict) and not isinstance(container, heap.Variables)
        if is_plain_dict and any(list(items) != keys for items in found.values()):
            raise Refusal("the order of a dict's keys changes under a condition or in a loop", "assign to the key")
        if not self._is_loop:
            keys = list(filter(_changed_keys(heap.contents(container), found.values()).__contains__, keys))
        columns = {key: {path: items.get(key, UNBOUND) for path, items in found.items()} for key in keys}
        everything = [value for column in columns.values() for value in column.values()]
        if len(self._paths) > 3 and isinstance(container, heap.SEQUENCES) and all(map(s.is_number, everything)):
            # In a delay line, a wider type would take a lap for each place.
            return {key: self._number(column, everything) for key, column in columns.items()}
        return {key: self._form(column, 0) for key, column in columns.items()}

    def _identity(self, value: Any) -> Any:
        """Equal for values that are the same, and `None` for one that does not outlast its path."""
        if isinstance(value, float | np.floating):
            return type(value), float(value).hex()
        if (isinstance(value, heap.ATOMS) and not isinstance(value, slice)) or (type(value) is tuple and not value):
            return type(value), value
        if isinstance(value, Unusable):
            return value
        if isinstance(value, types.MethodType):
            return self._identity((value.__func__, value.__self__))
        if items := (value if isinstance(value, tuple) else isinstance(value, s.Staged) and value.parts()):
            parts = tuple(map(self._identity, items))
            return None if None in parts else (type(value), parts)
        if heap.born(value) >= self._start:
            return None
        if isinstance(value, arrays.Array):
            offset = self._identity(value.offset)
            return offset and (id(value.buffer), offset, value.shape, value.positions.tobytes())
        if isinstance(value, np.ndarray):
            return value.ctypes.data, value.shape, value.strides, value.dtype
        return value.name if isinstance(value, s.Scalar) else id(value)

    def _view_family(self, value: Any) -> Any:
        """That of a `View`, or `None` if the value is to be none. A copy is faster, so it is tried first."""
        if not (self._site in state.decisions.exact and isinstance(value, arrays.Array)):
            return None
        if heap.born(value) >= self._start or self._identity(value) is not None:
            return None
        if isinstance(value.buffer, Table):
            value.buffer.move_to_memory()
            return None
        return "view", id(value.buffer), value.shape, value.positions.tobytes()

    def _family(self, value: Any, path: Path, keeps_apart: bool) -> Any:
        """Values of one family have one form."""
        if s.is_number(value):
            return "number"
        if isinstance(value, tuple):
            return type(value), len(value)
        if view := self._view_family(value):
            return view
        identity = self._identity(value)
        if identity is None or not keeps_apart:
            if arrays.is_array(value):
                return np.ndarray, value.shape, arrays.as_array(value).kind
            if type(value) is lists.StoredList:
                length = path.contents(value.fields)["length"]
                if isinstance(length, int):
                    return list, length
            elif heap.is_container(value):
                keys = path.contents(value).keys()
                return type(value), len(keys) if isinstance(value, heap.SEQUENCES) else tuple(keys)
        return "same", identity or id(value)

    def _form(self, values: Values, depth: int) -> Form:
        values = {path: value for path, value in values.items() if value is not UNREAD}
        if not values:
            return Same(UNREAD, UNREAD)
        identities = {self._identity(value) for value in values.values()}
        if len(identities) == 1 and None not in identities:
            return Same(next(iter(values.values())), identities.pop())

        is_exact = self._site in state.decisions.exact
        groups: dict[tuple[Any, int], Values] = {}
        options = {path: _options(value, path) for path, value in values.items()}
        # NumPy's truth values do not compute as 0 and 1 do.
        has_truths = any(_is_numpy_truth(option) for own in options.values() for option in own.values())
        keys: dict[Path, dict[int, tuple[Any, int]]] = {}
        for path, own in options.items():
            seen: collections.Counter[Hashable] = collections.Counter()
            for number, option in own.items():
                # A choice among objects that all exist already needs no copy. Arrays are faster with one.
                are_all_old = None not in identities or len(own) > 1
                keeps_apart = is_exact or (are_all_old and not arrays.is_array(option) and not lists.is_list(option))
                keeps_apart = keeps_apart and heap.born(option) < self._crowded_from
                is_truth = has_truths and s.kind_of(option) == s.MASK
                family = "truth" if is_truth else self._family(option, path, keeps_apart)
                seen[family] += 1
                key = family, 1 if isinstance(family, tuple) and family[0] == "same" else seen[family]
                groups.setdefault(key, {})[path] = option
                keys.setdefault(path, {})[number] = key
        if self._is_loop and any(count > _MAX_ALIKE_OPTIONS for _, count in groups):
            self._make_crowded()
        cases = [self._alike(group, depth) for group in groups.values()]
        if len(cases) == 1:
            return cases[0]
        numbers = {key: number for number, key in enumerate(groups)}
        tags = {path: value.tag if isinstance(value, control.OneOf) else 0 for path, value in values.items()}
        renumbered = {
            path: Renumbered(tag, {old: numbers[key] for old, key in keys[path].items()}) for path, tag in tags.items()
        }
        tag = Number(renumbered, INT, s.joined(self._origin, s.origin_of(*tags.values())), s.Flavor.PYTHON)
        self.numbers.append(tag)
        return Cases(tag, cases)

    def _make_crowded(self) -> None:
        if self._site is not None and self._site not in state.decisions.crowded:
            state.decisions.crowded.add(self._site)
            raise Restart

    def _number(self, values: Values, typical: list[Any]) -> Number:
        origin = s.joined(self._origin, s.origin_of(*typical))
        self.numbers.append(Number(values, s.widest(map(s.kind_of, typical)), origin, s.common_flavor(typical)))
        return self.numbers[-1]

    def _alike(self, values: Values, depth: int) -> Form:
        first = next(iter(values.values()))
        identities = {self._identity(value) for value in values.values()}
        if len(identities) == 1 and None not in identities:
            return Same(first, identities.pop())
        if s.is_number(first):
            return self._number(values, list(values.values()))
        if self._view_family(first):
            offsets = {path: value.offset for path, value in values.items()}
            return View(first, self._number(offsets, list(offsets.values())))
        unusable = [path.spoiled.get(id(heap.owner(value))) for path, value in values.items()]
        is_copyable = isinstance(first, tuple) or arrays.is_array(first) or heap.is_container(first)
        if type(first) is lists.StoredList:
            is_copyable = all(isinstance(lists.length_on(value, path), int) for path, value in values.items())
        if not is_copyable or depth > _MAX_DEPTH:
            if not self._is_loop and len(values) == 1 and heap.is_plain(first):
                return Same(first, id(first))
            cause = "this value was made under a condition or in a loop, and cannot leave it"
            advice = "make it before, or give it one length and a flag for the items in use"
            unusable.append(Unusable(cause, advice, self._site))
        for why in filter(None, unusable):
            return Same(why, why)
        key = tuple((id(path), id(value)) for path, value in values.items())
        if key not in self._copies:
            self._copies[key] = self._copy(values, depth)
        return self._copies[key]

    def _copy(self, values: Values, depth: int) -> Record | Block:
        first = next(iter(values.values()))
        if arrays.is_array(first):
            self.blocks.append(Block(values, arrays.as_array(first).kind, first.shape, False))
            return self.blocks[-1]
        if lists.is_list(first) and (block := self._stored_list(values)):
            self.blocks.append(block)
            return block
        found = {
            path: dict(enumerate(value)) if isinstance(value, tuple) else path.contents(value)
            for path, value in values.items()
        }
        keys = next(iter(found.values()))
        return Record(values, {key: self._form({path: found[path][key] for path in found}, depth + 1) for key in keys})

    def _stored_list(self, values: Values) -> Block | None:
        stored = [value for value in values.values() if isinstance(value, lists.StoredList)]
        items = [
            item for path, value in values.items() if type(value) is list for item in path.contents(value).values()
        ]
        decided = state.decisions.stored.get(self._site)
        if not all(map(s.is_number, items)):
            for value in stored:
                lists.never_store(value.site)
        elif stored or decided:
            kind = s.widest([decided or s.MASK, *(value.buffer.kind for value in stored), *map(s.kind_of, items)])
            lists.note_flavor(self._site, [*items, *(value.sample() for value in stored)])
            path, first = next(iter(values.items()))
            return Block(values, kind, (lists.length_on(first, path),), True)
        return None

    def signature(self) -> Hashable:
        """Equal for two merges whose numbers and blocks stand for the same."""
        seen: dict[int, int] = {}

        def describe(form: Form) -> Any:
            if id(form) in seen:
                return seen[id(form)]
            seen[id(form)] = len(seen)
            if isinstance(form, Same):
                return form.identity
            if isinstance(form, Number):
                return form.kind, form.origin, form.flavor
            if isinstance(form, Cases):
                return describe(form.tag), tuple(map(describe, form.cases))
            if isinstance(form, View):
                return self._view_family(form.model), describe(form.offset)
            if isinstance(form, Block):
                return form.kind, form.shape, form.is_list
            return type(next(iter(form.values.values()))), tuple((k, describe(part)) for k, part in form.parts.items())

        changes = [
            (id(container), key, describe(form)) for container, forms in self._changes for key, form in forms.items()
        ]
        # It takes a lap for each name through which an object is handed on.
        twins = [(frozenset(map(_lasting_name, sources.values())), siblings) for sources, siblings in self._kin()]
        return tuple(changes), tuple(twins), frozenset(key for key in self.spoiled if self._is_old(key))

    def _is_old(self, key: int) -> bool:
        return any(heap.born(twins[key][0]) < self._start for twins in state.twins.values() if key in twins)

    def allocate(self) -> None:
        self.memories = [Memory(block.kind, int(np.prod(block.shape)), self._site) for block in self.blocks]

    def yields(self, path: Path) -> list[str]:
        """What a path yields for each number. It also copies the blocks, at its end."""
        with state.code.inside(path.lines):
            sources = [
                (
                    arrays.Array(memory, np.arange(memory.size).reshape(block.shape)),
                    self._source(block.values[path], path),
                )
                for block, memory in zip(self.blocks, self.memories, strict=True)
                if path in block.values
            ]
            sources = [(target, source) for target, source in sources if not target.is_same(source)]
            # One block may be the source of another.
            sources = [(to, arrays.copy(old) if old.buffer in self.memories else old) for to, old in sources]
            for target, source in sources:
                arrays.assign(target, source)
            values = [(number.values.get(path, 0), number.kind) for number in self.numbers]
            return [s.name_of(v.computed() if isinstance(v, Renumbered) else v, kind) for v, kind in values]

    def _source(self, value: Any, path: Path) -> arrays.Array:
        if isinstance(value, lists.StoredList):
            return arrays.Array(value.buffer, np.arange(lists.length_on(value, path)), value.offset)
        return arrays.as_array(list(path.contents(value).values()) if type(value) is list else value)

    def apply(self, numbers: list[Any], last: Path | None = None) -> Any:
        """Writes the merged values, given those of the numbers, and returns the merge of the paths' own.

        After a loop that is sure to have run, `last` is the end of its lap.
        """
        built: dict[int, Any] = {id(form): number for form, number in zip(self.numbers, numbers, strict=True)}
        for block, memory in zip(self.blocks, self.memories, strict=True):
            array = arrays.Array(memory, np.arange(memory.size).reshape(block.shape))
            built[id(block)] = lists.StoredList(memory, memory.size) if block.is_list else array

        def build(form: Form) -> Any:
            if id(form) in built:
                return built[id(form)]
            if isinstance(form, Same):
                return form.value
            if isinstance(form, Cases):
                return one_of(form)
            if isinstance(form, View):
                return arrays.Array(form.model.buffer, form.model.positions, built[id(form.offset)])
            assert isinstance(form, Record)
            built[id(form)] = self._rebuilt(form, {key: build(part) for key, part in form.parts.items()})
            return built[id(form)]

        def one_of(form: Cases) -> Any:
            is_known = last is not None and last in form.tag.values
            left = sorted(set(form.tag.values[last].cases.values())) if last and is_known else range(len(form.cases))
            options = [build(case) for case in form.cases]
            if len(left) == 1:
                return options[left[0]]
            tag = Renumbered(built[id(form.tag)], {old: new for new, old in enumerate(left)}).computed()
            return control.OneOf(tag, [options[case] for case in left])

        changes = [(container, {key: build(form) for key, form in forms.items()}) for container, forms in self._changes]
        value = build(self._value)
        state.spoiled = self.spoiled
        for container, items in changes:
            heap.touch(container)
            merged = self._paths[0].contents(container) | items
            for key in [key for key, item in items.items() if item is UNBOUND]:
                del merged[key]
            heap.refill(container, merged)
        # Writing the merged contents back is no write of the loss's own.
        state.spoiled = self.spoiled
        self._note_twins([heap.owner(built[id(form)]) for form in self._copies.values()])
        return value

    def _rebuilt(self, form: Record, items: dict[Any, Any]) -> Any:
        model = next(iter(form.values.values()))
        if isinstance(model, tuple):
            return heap.like(model, list(items.values()))
        kind: Any = type(model)
        twin = object.__new__(kind) if kind.__new__ is object.__new__ else copy.copy(model)
        heap.refill(twin, items)
        return heap.register(twin, self._site)

    def _kin(self) -> list[tuple[dict[int, Any], frozenset[int]]]:
        """For each copy, the older objects that it may be, by their ids, and the earlier copies, by their numbers."""
        kin = []
        copies = [form.values for form in self._copies.values()]
        for index, values in enumerate(copies):
            sources: dict[int, Any] = {}
            siblings = set()
            for path, value in values.items() if not _is_immutable(next(iter(values.values()))) else ():
                twins = heap.twins_of(value)
                # What a path made is gone, except as a copy.
                sources |= {key: twin for key, twin in twins.items() if heap.born(twin) < self._start}
                siblings |= {
                    other
                    for other, its in enumerate(copies[:index])
                    if path in its and id(heap.owner(its[path])) in twins
                }
            kin.append((sources, frozenset(siblings)))
        return kin

    def _note_twins(self, copies: list[Any]) -> None:
        for twin, form, (sources, siblings) in zip(copies, self._copies.values(), self._kin(), strict=True):
            site = self._blamed(form.values)
            for other in [*sources.values(), *(copies[number] for number in siblings)]:
                heap.pair(twin, other, site)

    def _blamed(self, values: Values) -> Site:
        """Where to keep objects apart, if a copy of `values` goes wrong: here, or else where they became copies."""
        sites = [site for value in values.values() for _, site in state.twins.get(id(heap.owner(value)), {}).values()]
        return next((site for site in [self._site, *sites] if site not in state.decisions.exact), self._site)


def _changed_keys(before: dict[Any, Any], afterwards: Iterable[dict[Any, Any]]) -> set[Any]:
    """It runs for all variables at each branch, so no loop over them is Python's."""
    changed: set[Any] = set()
    for items in afterwards:
        differs = map(operator.is_not, items.values(), map(before.get, items, itertools.repeat(UNBOUND)))
        changed.update(itertools.compress(items, differs), before.keys() - items.keys())
    return changed


def _lasting_name(twin: object) -> Hashable:
    """Each pass over a lap makes its lists anew, and so their seals."""
    return twin.site if isinstance(twin, heap.Seal) else id(twin)


def _options(value: Any, path: Path) -> dict[int, Any]:
    if not isinstance(value, control.OneOf):
        return {0: value}
    return {number: value.options[number] for number in value.possible(path.excluded)}


def _is_numpy_truth(value: object) -> bool:
    return s.kind_of(value) == s.MASK and s.flavor_of(value) is not s.Flavor.PYTHON


def _is_immutable(value: object) -> bool:
    return isinstance(value, tuple) or getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
