"""Estimates and searches whose points are evaluated elsewhere."""

import math
from os import PathLike
from typing import Any, Unpack

import numpy as np

from . import _native
from ._failures import BestKeeper
from ._function import Seeds, read_points
from ._goals import goal
from ._native import Error
from ._results import Estimate, Minimum, Reader, Step
from ._settings import AskSettings, SearchSettings, check_keywords, optimizer, output_shape, smoothing
from ._structure import Layout, Shape, as_floats


class _Round:
    """Points that wait for their values."""

    _inner: _native.Request | _native.Search
    _reader: Reader

    def _points(self) -> list[Any]:
        layout = self._reader.layout
        return [layout.unflatten(row) for row in read_points(self._inner.points(), layout.size)[0]]

    @property
    def seeds(self) -> Seeds:
        """A seed below 2³¹ for each point, for a loss that draws. The two sides of a pair share theirs."""
        return np.frombuffer(self._inner.points()[1], np.int64)

    @property
    def missing(self) -> list[int]:
        """The numbers of the points that have no value yet."""
        return self._inner.missing()

    def _told(self, index: Any, values: object) -> list[tuple[int, list[float]]]:
        indices = np.asarray(index)
        numbers = as_floats(values, "the values")
        if indices.size and (indices.dtype.kind not in "iu" or indices.min() < 0):
            raise Error(f"the index must be the number of a point, or several, but is {index!r:.80}")
        if numbers.shape != (expected := indices.shape + self._reader.outputs):
            raise Error(f"the values have shape {numbers.shape}, but shape {expected} was expected")
        rows = numbers.reshape(indices.size, math.prod(self._reader.outputs))
        return list(zip(indices.ravel().tolist(), rows.tolist(), strict=True))


class Request(_Round):
    """The points of one estimate, to be evaluated anywhere and in any order. `ask` makes one."""

    _inner: _native.Request

    def __init__(self, arguments: tuple[bytes, dict[str, Any], int, bool], reader: Reader) -> None:
        self._inner = _native.Request(*arguments)
        self._arguments = arguments
        self._reader = reader
        self._values: dict[int, list[float]] = {}
        self.points = self._points()

    def __reduce__(self) -> tuple[Any, ...]:
        # The same arguments give the same points.
        return Request, (self._arguments, self._reader), self._values

    def __setstate__(self, values: dict[int, list[float]]) -> None:
        for number, row in values.items():
            self._inner.tell(number, row)
        self._values = dict(values)

    def tell(self, index: Any, values: object) -> None:
        """Takes the outputs of point number `index`, or of several points. Telling again replaces them."""
        for number, row in self._told(index, values):
            self._inner.tell(number, row)
            self._values[number] = row

    def estimate(self) -> Estimate:
        """The estimate, once every point has its values. It has the same bits as `mollifier.estimate` gives."""
        return self._reader.estimate(self._inner.estimate())

    def __repr__(self) -> str:
        return f"<mollifier.Request with {len(self.missing)} of {len(self.points)} values missing>"


def ask(point: object, *, outputs: int | Shape = (), noisy: bool = False, **settings: Unpack[AskSettings]) -> Request:
    """The points that an estimate at `point` needs. The arguments are those of `estimate`."""
    check_keywords("ask", settings, AskSettings)
    (layout, flat), shape = Layout.of(point), output_shape(outputs)
    return Request((flat, smoothing(settings, layout), math.prod(shape), bool(noisy)), Reader(layout, shape))


class Search(_Round):
    """A minimization by ask and tell, a round of points at a time. It takes the same steps as `minimize`.

    The arguments are those of `minimize`. `noisy` is for a loss that draws from `seeds`, or is measured with noise.
    Its `constraints` must be linear. It can be pickled and copied, and a copy goes on by itself.
    """

    _inner: _native.Search

    def __init__(self, start: object, *, noisy: bool = False, **settings: Unpack[SearchSettings]) -> None:
        check_keywords("Search", settings, SearchSettings)
        layout, flat = Layout.of(start)
        self._smoothing = smoothing(settings, layout)
        plan = optimizer(settings, layout), goal(settings, layout, flat, ())
        self._inner = _native.Search(flat, self._smoothing, plan, bool(noisy))
        self._reader = Reader(layout)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_inner": self._inner.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _inner=_native.Search.from_json(state["_inner"], state["_smoothing"]))

    def ask(self) -> list[Any]:
        """The points of this round. There are none once the search has ended."""
        return self._points()

    def tell(self, index: Any, values: object) -> None:
        """Takes the loss at point number `index`, or at several. The round's last value starts the next round.

        `inf` means that the point is infeasible. Unless `on_failure` says otherwise, NaN raises an `Error` that has the
        `best` point so far. The other values are taken all the same, and that point stays missing.
        """
        told = {number: value for number, (value,) in self._told(index, values)}
        missing = set(self.missing)

        # A value that came after the last missing one would land in the next round. A refused one ends the loop.
        def turn(number: int) -> tuple[bool, bool]:
            return number in missing, not told[number] > -math.inf

        with BestKeeper(self._reader) as keep:
            for number in sorted(told, key=turn):
                self._inner.tell(number, told[number], keep)

    def stop(self) -> None:
        """Ends the search without the rest of this round. The values that were told still count for the best point.

        A method that follows a gradient then asks for its last point, and a noisy search for two rounds of fresh draws.
        """
        self._inner.stop()

    @property
    def history(self) -> list[Step]:
        """The steps so far."""
        return [self._reader.step(step) for step in self._inner.history()]

    @property
    def minimum(self) -> Minimum | None:
        """The result, once the search has ended."""
        record = self._inner.minimum()
        return None if record is None else self._reader.minimum(record)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the search to a file, with the values told so far. If that fails, an earlier file stays whole."""
        self._inner.save(path)

    @staticmethod
    def load(path: str | PathLike[str], start: object, **settings: Unpack[AskSettings]) -> "Search":
        """Goes on with a saved search. It needs the start, the noise and the effort that it began with."""
        check_keywords("Search.load", settings, AskSettings)
        search = Search.__new__(Search)
        layout = Layout.of(start)[0]
        search._smoothing = smoothing(settings, layout)
        search._inner = _native.Search.load(path, search._smoothing)
        search._reader = Reader(layout)
        record, (coordinates, seeds) = search._inner.minimum(), search._inner.points()
        inputs = len(record["x"]) // 8 if record else len(coordinates) // len(seeds)
        if inputs != layout.size:
            raise Error(f"{path} is a search over {inputs} inputs, but the start has {layout.size}")
        return search

    def __repr__(self) -> str:
        return f"<mollifier.Search with {len(self.missing)} of this round's {len(self.seeds)} values missing>"
