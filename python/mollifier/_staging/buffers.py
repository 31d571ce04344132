"""Where the entries of arrays and stored lists are: in the program's memory, its data or its inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import arithmetic, heap
from . import scalars as s
from .code import INT, MASK, REAL
from .state import Refusal, Restart, Site, state


def kind_of_dtype(dtype: np.dtype[Any]) -> str:
    """Narrow and unsigned integers wrap around, which the program's do not."""
    if dtype.kind in "fb" or (dtype.kind == "i" and dtype.itemsize >= 4):
        return {"f": REAL, "b": MASK, "i": INT}[dtype.kind]
    raise Refusal(f"an array of {dtype} meets the sample", "convert it with `.astype(float)` or `.astype(int)`")


class Buffer:
    """Entries of one kind. Indices must be in range."""

    kind: str
    size: int
    born: int

    def load(self, index: Any) -> Any:
        raise NotImplementedError

    def store(self, index: Any, value: Any) -> None:
        raise NotImplementedError


class Memory(Buffer):
    """An array of the program. It holds anything until it is written."""

    def __init__(self, kind: str, size: int, site: Site = None) -> None:
        self.kind = kind
        self.size = size
        self.site = site
        self.born = state.clock
        self.name = state.code.name()
        self.reserve(size)

    def reserve(self, count: int) -> None:
        state.code.reservations.append((self.name, self.kind, count))

    def reserved(self) -> int:
        return sum(count for name, _, count in state.code.reservations if name == self.name)

    def load(self, index: Any) -> Any:
        return s.Scalar(state.code.value("load", self.name, s.name_of(index, INT)), self.kind, s.SAMPLE, s.Flavor.NUMPY)

    def store(self, index: Any, value: Any) -> None:
        value = arithmetic.cast(value, self.kind)
        state.code.statement(f"store {self.name} {s.name_of(index, INT)} {s.name_of(value, self.kind)}")


class Inputs(Buffer):
    SITE = "inputs"

    def __init__(self, size: int) -> None:
        self.kind = REAL
        self.size = size
        self.born = state.clock

    def load(self, index: Any) -> Any:
        return s.Scalar(state.code.value("input", s.name_of(index, INT)), REAL, s.SAMPLE, s.Flavor.NUMPY)

    def store(self, index: Any, value: Any) -> None:
        state.decisions.stored[self.SITE] = REAL
        raise Restart


class Table(Buffer):
    """The entries of plain data. `source` is the object that a write would change."""

    def __init__(self, entries: NDArray[Any], source: object) -> None:
        self.kind = kind_of_dtype(entries.dtype)
        self.size = entries.size
        self.source = heap.owner(source)
        self.born = heap.born(source)
        # They are not copied, since Python may yet change them under a view.
        self._entries = entries

    def load(self, index: Any) -> Any:
        if not isinstance(index, s.Scalar):
            return self._entries.flat[index]
        if self.kind == REAL:
            position = index + state.code.table(REAL, self._entries.astype(float).ravel())
            return s.Scalar(state.code.value("real_data", position.name), REAL, index.origin, s.Flavor.NUMPY)
        low, high = int(self._entries.min()), int(self._entries.max())
        if max(-low, high) >= 2**31:
            s.require_plain(index.origin, "an index into integers beyond 2**31", "keep them as floats")
        position = index + state.code.table(INT, self._entries.astype(np.int64).ravel())
        entry = s.Scalar(state.code.value("int_data", position.name), INT, index.origin, s.Flavor.NUMPY)
        return entry.bounded(low, high) if self.kind == INT else s.less(0, entry.bounded(0, 1))

    def store(self, index: Any, value: Any) -> None:
        self.move_to_memory()
        if id(self.source) not in state.births:
            raise heap.refuse_captured()
        raise Refusal("this array cannot be written here", "make a copy of it first")

    def move_to_memory(self) -> None:
        """Starts again with its source in the program's memory, if the loss has made that."""
        birth = state.births.get(id(self.source))
        if birth is not None and birth.site not in state.decisions.stored:
            state.decisions.stored[birth.site] = self.kind
            raise Restart
