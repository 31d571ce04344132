"""Lists of tuples, modes, small arrays and objects that grow in a loop or under a condition: each field is a column.

What is read from such a list is a copy of what was put there. That is right for as long as neither is written, so both
are *sealed*: at a write, staging starts again with the list on the heap.
"""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import arrays, control, heap, lists, ragged
from . import scalars as s
from .buffers import Memory
from .state import Restart, Site, state

# An item with more fields, such as a long row, is better left on the heap. It also ends the walk of a cycle.
_MAX_FIELDS = 32


@dataclass(frozen=True)
class Numbers:
    """A number, or an array if it has a shape."""

    kind: str
    flavor: s.Flavor
    shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Modes:
    options: tuple[Any, ...]


@dataclass(frozen=True)
class Fields:
    type: Any
    parts: dict[Any, Schema]


Schema = Numbers | Modes | Fields


def _parts(item: Any) -> dict[Any, Any]:
    return dict(enumerate(item)) if isinstance(item, tuple) else heap.contents(item)


def _schema(item: Any, most_parts: int) -> Schema | None:
    if isinstance(item, control.OneOf):
        return _common([_schema(item.options[number], most_parts) for number in item.possible(state.excluded)])
    if s.is_number(item):
        return Numbers(s.widest([s.kind_of(item)]), s.flavor_of(item), None)
    if isinstance(item, str | enum.Enum | None):
        return Modes((item,))
    if arrays.is_array(item):
        return Numbers(arrays.as_array(item).kind, s.Flavor.NUMPY, item.shape)
    kind: Any = type(item)
    is_simple = not isinstance(item, s.Staged) and heap.is_instance(item) and kind.__new__ is object.__new__
    if not (isinstance(item, tuple) or kind in (list, dict) or is_simple) or len(_parts(item)) > most_parts:
        return None
    parts: dict[Any, Any] = {key: _schema(part, most_parts // 4) for key, part in _parts(item).items()}
    return None if None in parts.values() else Fields(kind, parts)


def _common(schemas: list[Any]) -> Schema | None:
    """The schema that holds what each of these does."""
    first = schemas[0]
    if first is None or any(type(other) is not type(first) for other in schemas):
        return None
    if isinstance(first, Modes):
        return Modes(tuple(dict.fromkeys(option for other in schemas for option in other.options)))
    if isinstance(first, Numbers):
        kinds = {other.kind for other in schemas}
        flavors = {other.flavor for other in schemas}
        if any(other.shape != first.shape for other in schemas) or (first.shape is not None and len(kinds) > 1):
            return None
        return Numbers(s.widest(kinds), flavors.pop() if len(flavors) == 1 else s.Flavor.EITHER, first.shape)
    if any((other.type, list(other.parts)) != (first.type, list(first.parts)) for other in schemas):
        return None
    parts: dict[Any, Any] = {key: _common([other.parts[key] for other in schemas]) for key in first.parts}
    return None if None in parts.values() else Fields(first.type, parts)


def schema_of(items: list[Any], known: Schema | None = None) -> Schema | None:
    """One that holds all of `items`, and all that `known` does."""
    return _common([known] * (known is not None) + [_schema(item, _MAX_FIELDS) for item in items])


class Records(lists.StoredList):
    """Its own buffer has no entries, and only stands for it."""

    def __init__(self, items: Any, site: Site) -> None:
        super().__init__(Memory(s.MASK, 0, site), 0)
        self._site = site
        self._schema = state.decisions.records[site]
        self._seal = heap.Seal(site)
        # For the keys that lead to a field, its memory and how many entries an item has there.
        self._columns: dict[tuple[Any, ...], tuple[Memory, int]] = {}
        self._add_columns(self._schema, ())
        for item in items:
            self.append(item)

    def _add_columns(self, schema: Schema, keys: tuple[Any, ...]) -> None:
        if isinstance(schema, Fields):
            for key, part in schema.parts.items():
                self._add_columns(part, (*keys, key))
        else:
            width = math.prod(schema.shape or ()) if isinstance(schema, Numbers) else 1
            self._columns[keys] = Memory(schema.kind if isinstance(schema, Numbers) else s.INT, width), width

    def _reserve(self, count: int) -> None:
        super()._reserve(count)
        for memory, width in self._columns.values():
            memory.reserve(count * width)

    def _entries(self, keys: tuple[Any, ...], shape: tuple[int, ...], index: Any) -> arrays.Array:
        memory, width = self._columns[keys]
        return arrays.Array(memory, np.arange(width).reshape(shape), index * width)

    def load(self, index: Any) -> Any:
        return self._load(self._schema, (), index)

    def _load(self, schema: Schema, keys: tuple[Any, ...], index: Any) -> Any:
        if isinstance(schema, Modes):
            options = list(schema.options)
            return control.OneOf(self._columns[keys][0].load(index), options) if options[1:] else options[0]
        if isinstance(schema, Numbers) and schema.shape is None:
            return s.with_flavor(self._columns[keys][0].load(index), schema.flavor)
        if isinstance(schema, Numbers):
            return self._seal.put_on(arrays.copy(self._entries(keys, schema.shape or (), index)))
        parts = {key: self._load(part, (*keys, key), index) for key, part in schema.parts.items()}
        if issubclass(schema.type, tuple):
            return tuple.__new__(schema.type, parts.values())
        item = schema.type.__new__(schema.type)
        heap.refill(item, parts)
        return self._seal.put_on(heap.register(item))

    def store(self, index: Any, value: Any) -> None:
        schema = schema_of([value], self._schema)
        if schema is None:
            lists.never_store(self._site)
        if schema != self._schema:
            state.decisions.records[self._site] = schema
            raise Restart
        self._store(schema, (), index, value)

    def _store(self, schema: Schema, keys: tuple[Any, ...], index: Any, value: Any) -> None:
        if isinstance(heap.usable(value), control.OneOf):
            control.distribute(value, lambda option: self._store(schema, keys, index, option))
        elif isinstance(schema, Modes):
            self._columns[keys][0].store(index, schema.options.index(value))
        elif isinstance(schema, Numbers):
            arrays.assign(self._entries(keys, schema.shape or (), index), value)
        else:
            for key, part in _parts(value).items():
                self._store(schema.parts[key], (*keys, key), index, part)
        if arrays.is_array(value) or (isinstance(schema, Fields) and not isinstance(value, tuple | control.OneOf)):
            self._seal.put_on(value)

    def as_rows(self, most: int) -> ragged.Ragged:
        """As `numpy.array`, given a bound on its length."""
        model = arrays.as_array(self.load(0))
        rows = ragged.Ragged(arrays.empty((most, *model.shape), model.kind), self.length)
        control.each(rows.count, lambda index: rows.set_row(index, self.load(index)))
        return rows
