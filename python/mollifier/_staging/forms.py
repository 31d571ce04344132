"""The forms that a merged value can have: see `merging`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import scalars as s

if TYPE_CHECKING:
    from . import arrays
    from .merging import Values


@dataclass(eq=False)
class Same:
    value: Any
    identity: Hashable


@dataclass(eq=False)
class Number:
    values: Values
    kind: str
    origin: s.Origin
    flavor: s.Flavor

    def scalar(self, name: str, origin: s.Origin = s.NOWHERE) -> s.Scalar:
        return s.Scalar(name, self.kind, s.joined(self.origin, origin), self.flavor)


@dataclass
class Renumbered:
    """The tag of a `OneOf` among other cases, which is computed on its own path."""

    tag: Any
    # The new number for each old one that is possible.
    cases: dict[int, int]

    def computed(self) -> Any:
        if len(self.cases) == 1:
            return next(iter(self.cases.values()))
        if all(old == new for old, new in self.cases.items()):
            return self.tag
        number: Any = 0
        for old, new in self.cases.items():
            number = s.select(s.equal(self.tag, old), new, number) if new else number
        return number


@dataclass(eq=False)
class Record:
    values: Values
    parts: dict[Any, Form]


@dataclass(eq=False)
class Block:
    values: Values
    kind: str
    shape: tuple[int, ...]
    is_list: bool


@dataclass(eq=False)
class View:
    """A view of an older array, such as a row, whose place each path has computed."""

    model: arrays.Array
    offset: Number


@dataclass(eq=False)
class Cases:
    tag: Number
    cases: list[Form]


Form = Same | Number | Record | Block | View | Cases
