"""The lists, dicts and objects that the loss makes. They are Python's own, and may hold `Scalar`s.

Each arm of a branch and each lap of a loop has a journal, by which its writes are undone when it ends.
"""

from __future__ import annotations

import collections
import enum
import functools
import types
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._dynamics import Dynamics
from . import arrays, buffers, lists, merging, ragged, scalars
from .captured import is_library
from .state import Refusal, Site, state

SEQUENCES = list, collections.deque
ATOMS = (
    *(int, float, complex, str, bytes, range, slice, frozenset, type(None), type(...), enum.Enum, np.generic, np.dtype),
    *(type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, np.ufunc, Dynamics),
)


class Variables(dict[str, Any]):
    """A dict in which a key may be bound for some samples only."""


@dataclass(slots=True)
class Birth:
    # This keeps the object's id its own.
    value: object
    time: int
    site: Site


@dataclass
class Journal:
    start: int
    # The most laps of a loop, or 1 for an arm. It is `None` if samples end the loop.
    laps: int | None
    # That of a loop.
    site: Site = None
    saved: dict[int, tuple[Any, dict[Any, Any]]] = field(default_factory=dict)


@functools.lru_cache(maxsize=1024)
def is_own_class(kind: type) -> bool:
    """Whether it is the user's own class, whose objects have fields that can be followed."""
    is_own = kind is types.SimpleNamespace or not is_library(kind)
    return is_own and not issubclass(kind, (*ATOMS, *SEQUENCES, tuple, dict, set, np.ndarray, BaseException))


def is_instance(value: object) -> bool:
    kind: Any = type(value)
    return is_own_class(kind)


def is_container(value: object) -> bool:
    return isinstance(value, (*SEQUENCES, dict)) or is_instance(value)


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> dict[str, Any]:
    members = ((name, member) for base in kind.__mro__[:-1] for name, member in vars(base).items())
    return {name: slot for name, slot in members if isinstance(slot, types.MemberDescriptorType) and name != "__dict__"}


def contents(container: Any) -> dict[Any, Any]:
    if isinstance(container, SEQUENCES):
        return dict(enumerate(container))
    if isinstance(container, dict):
        return dict(container)
    fields = dict(getattr(container, "__dict__", ()))
    kind: Any = type(container)
    return fields | {name: getattr(container, name) for name in _slots(kind) if hasattr(container, name)}


def refill(container: Any, items: dict[Any, Any]) -> None:
    if isinstance(container, SEQUENCES):
        container.clear()
        container.extend(items.values())
    elif type(container) in (dict, Variables):
        container.clear()
        container.update(items)
    elif isinstance(container, dict):
        container.clear()
        for key, item in items.items():
            container[key] = item
    else:
        for name in contents(container).keys() - items.keys():
            object.__delattr__(container, name)
        for name, item in items.items():
            object.__setattr__(container, name, item)


def owner(value: Any) -> Any:
    """What a write to `value` changes: views share it."""
    if isinstance(value, arrays.Array | lists.StoredList | ragged.Uneven):
        buffer = value.buffer() if isinstance(value, ragged.Uneven) else value.buffer
        return buffer.source if isinstance(buffer, buffers.Table) else buffer
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    return value


def born(value: object) -> int:
    """Captured objects are older than all."""
    value = owner(value)
    if isinstance(value, scalars.Staged | buffers.Buffer):
        return value.born
    birth = state.births.get(id(value))
    return birth.time if birth else -1


def is_local(value: object) -> bool:
    """Whether Python may change it in place: it was made in this very arm or lap, and has no twin."""
    start = state.journals[-1].start if state.journals else 0
    return born(value) >= start and id(owner(value)) not in state.twins


def register(value: Any, site: Site = None) -> Any:
    state.births[id(value)] = Birth(value, state.clock, site)
    return value


def adopt(value: Any) -> Any:
    """Notes the birth of the new objects in `value`, and stores those that an earlier attempt needed in memory."""
    return value if isinstance(value, (*ATOMS, scalars.Staged)) else _Adoption().visit(value)


def adopt_contents(container: Any) -> None:
    """Adopts what Python's own code may have put into a container."""
    _Adoption().visit_contents(container)


class _Adoption:
    def __init__(self) -> None:
        self._count = 0
        self._stored: dict[int, Any] = {}

    def visit(self, value: Any) -> Any:
        if isinstance(value, (*ATOMS, scalars.Staged)):
            return value
        if isinstance(value, tuple):
            items = [self.visit(item) for item in value]
            return value if all(new is old for new, old in zip(items, value, strict=True)) else like(value, items)
        whole = owner(value)
        if id(whole) not in state.births and id(whole) not in state.captured.ids:
            self._count += 1
            site = state.site(), self._count
            register(whole, site)
            if site in state.decisions.records and lists.can_be_stored(whole):
                self.visit_contents(whole)
                self._stored[id(whole)] = lists.store_records(whole, site)
            elif site in state.decisions.stored:
                self._stored[id(whole)] = self._store(whole, site)
            self.visit_contents(whole)
        stored = self._stored.get(id(whole))
        if stored is None:
            return value
        return arrays.view_like(stored, whole, value) if isinstance(value, np.ndarray) else stored

    def _store(self, value: Any, site: Site) -> Any:
        if isinstance(value, np.ndarray):
            return arrays.stored(value)
        return lists.store(value, site) if lists.can_be_stored(value) and lists.has_numbers(value) else None

    def visit_contents(self, container: Any) -> None:
        if is_container(container):
            old = contents(container)
            new = {key: self.visit(item) for key, item in old.items()}
            if any(new[key] is not old[key] for key in old):
                refill(container, new)


def like(model: tuple[Any, ...], items: list[Any]) -> Any:
    return tuple.__new__(type(model), items)


def refuse_captured() -> Refusal:
    return Refusal(
        "it changes data from outside the loss, which all samples share",
        "make that data inside the loss, or copy it there first",
    )


def touch(container: Any) -> None:
    """Must come before each write to a container."""
    time = born(container)
    if time < 0:
        raise refuse_captured()
    if state.journals and time < state.journals[-1].start and id(container) not in state.journals[-1].saved:
        state.journals[-1].saved[id(container)] = container, contents(container)
    spoil_twins(container)


def twins_of(value: Any) -> dict[int, Any]:
    """All that `value` may be, by their ids."""
    whole = owner(value)
    return {key: twin for key, (twin, _) in state.twins.get(id(whole), {}).items()} | {id(whole): whole}


def pair(one: object, other: object, site: Site) -> None:
    state.twins.setdefault(id(one), {})[id(other)] = other, site
    state.twins.setdefault(id(other), {})[id(one)] = one, site


class Seal:
    """A twin of all the items of the list that is made at `site`: see `records`."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def put_on(self, item: Any) -> Any:
        for twin in twins_of(item).values():
            if not isinstance(twin, Seal):
                pair(self, twin, self.site)
        return item


def require_unsealed(value: object) -> None:
    for twin, _ in state.twins.get(id(owner(value)), {}).values():
        if isinstance(twin, Seal):
            lists.never_store(twin.site)


def spoil_twins(written: object) -> None:
    require_unsealed(written)
    twins = state.twins.get(id(written), {})
    if not twins.keys() <= state.spoiled.keys():
        state.spoiled = {key: merging.Unusable.alias(site) for key, (_, site) in twins.items()} | state.spoiled


def usable(value: Any) -> Any:
    """`value`, unless reading it would give something else than in Python."""
    if isinstance(value, merging.Unusable):
        value.refuse()
    if state.spoiled and (spoiled := state.spoiled.get(id(owner(value)))):
        spoiled.refuse()
    return value


def reachable(value: Any, found: dict[int, Any]) -> None:
    """Adds all that the loss has made and that can be reached from `value`."""
    if isinstance(value, types.BuiltinMethodType | types.MethodWrapperType):
        value = value.__self__
    if isinstance(value, ATOMS) or id(value) in found or id(value) in state.captured.ids:
        return
    found[id(value)] = usable(value)
    if isinstance(value, tuple):
        items = list(value)
    elif isinstance(value, types.MethodType):
        items = [value.__self__]
    elif isinstance(value, functools.partial):
        items = [value.func, *value.args, *value.keywords.values()]
    elif isinstance(value, scalars.Staged) or not is_container(value):
        return
    else:
        items = list(contents(value).values())
    for item in items:
        reachable(item, found)


def staged_parts(value: Any) -> list[Any]:
    found: dict[int, Any] = {}
    reachable(value, found)
    return [part for part in found.values() if isinstance(part, scalars.Staged)]


def is_plain(value: Any) -> bool:
    return isinstance(value, ATOMS) or not staged_parts(value)


def plain(value: Any, what: str, advice: str = "make it the same for all samples") -> Any:
    """`value`, which must be plain."""
    if parts := staged_parts(value):
        scalars.require_plain(scalars.joined(*(part.origin for part in parts)), what, advice)
    return value
