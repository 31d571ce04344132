"""The text of a program of the IR, as it is written."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import Callee

REAL = "real"
INT = "int"
MASK = "mask"
# A number takes over 100 bytes on its way to text, so a large table is written in pieces.
_NUMBERS_AT_ONCE = 4096


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", " ")
    return f'"{escaped}"'.encode(errors="replace").decode()


class Place(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{_quoted(self.file)}:{self.line}:{self.column}"


class Code:
    """Constants and arrays are declared at the start, so that every region can read them."""

    def __init__(self, before_instruction: Callable[[], None]) -> None:
        self.lines: list[str] = []
        self.size = 0
        self.failures = 0
        # The name, the type and some entries of an array. An array has as many as all its reservations.
        self.reservations: list[tuple[str, str, int]] = []
        # What the program calls, with the number of each.
        self.callees: dict[Callee, int] = {}
        self._before_instruction = before_instruction
        self._names = 0
        self._constants: dict[str, str] = {}
        self._data_sizes = {REAL: 0, INT: 0}
        self._tables: dict[tuple[str, bytes], int] = {}
        self._reasons: dict[str, int] = {}

    def name(self) -> str:
        self._names += 1
        return f"%{self._names}"

    def statement(self, line: str) -> None:
        self._before_instruction()
        self.size += 1
        self.lines.append(line)

    def value(self, operation: str, *args: str) -> str:
        name = self.name()
        self.statement(f"{name} = {operation} {' '.join(args)}")
        return name

    def constant(self, kind: str, value: Any) -> str:
        text = f"{kind} {float(value)!r}" if kind == REAL else f"{kind} {int(value) if kind == INT else bool(value)}"
        text = text.lower()
        if text not in self._constants:
            self._constants[text] = self.name()
        return self._constants[text]

    def table(self, kind: str, entries: NDArray[Any]) -> int:
        """Where `entries`, of 64 bits each, start in the data of their kind."""
        key = kind, entries.tobytes()
        if key not in self._tables:
            self._tables[key] = self._data_sizes[kind]
            self._data_sizes[kind] += entries.size
        return self._tables[key]

    def fail(self, mask: str, place: Place, message: str | None) -> None:
        """Without a message, a loop has passed the lap limit."""
        reason = f"reason {place} {'lap_limit' if message is None else _quoted(message)}"
        self.failures += message is not None
        self.statement(f"fail {mask} {self.constant(INT, self._reasons.setdefault(reason, len(self._reasons)))}")

    def call(self, callee: Callee, target: str, source: str, place: Place) -> None:
        """A call may fail the sample."""
        self.failures += 1
        self.statement(f"call {self.callees.setdefault(callee, len(self.callees))} value {target} {source} @ {place}")

    @contextmanager
    def inside(self, lines: list[str]) -> Iterator[None]:
        outer = self.lines
        self.lines = lines
        try:
            yield
        finally:
            self.lines = outer

    def nest(self, results: Sequence[str], head: str, regions: Sequence[tuple[list[str], Sequence[str]]]) -> None:
        """Adds an `if` or a `loop`. `head` ends with the first brace and its parameters."""
        self.statement(f"{' '.join(results)} = {head}" if results else head)
        for index, (lines, yields) in enumerate(regions):
            self.lines += lines
            self.lines += f"yield {' '.join(yields)}", "} {" if index + 1 < len(regions) else "}"

    def _data(self, kind: str, dtype: type[Any]) -> Iterator[str]:
        for entries in (np.frombuffer(table, dtype) for its_kind, table in self._tables if its_kind == kind):
            for start in range(0, entries.size, _NUMBERS_AT_ONCE):
                yield " ".join(map(repr, entries[start : start + _NUMBERS_AT_ONCE].tolist()))

    def text(self, inputs: int, outputs: Sequence[str]) -> str:
        sizes: dict[tuple[str, str], int] = {}
        for name, kind, count in self.reservations:
            sizes[name, kind] = sizes.get((name, kind), 0) + count
        return "\n".join(
            [
                f"inputs {inputs}",
                " ".join(["integers", *self._data(INT, np.int64)]),
                " ".join(["reals", *self._data(REAL, np.float64)]),
                *self._reasons,
                *(f"{name} = {text}" for text, name in self._constants.items()),
                *(f"{name} = array {kind} {max(size, 1)}" for (name, kind), size in sizes.items()),
                *self.lines,
                f"yield {' '.join(outputs)}\n",
            ]
        )
