"""Exceptions during a minimization: going on after them, or raising them with the best point so far."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ._branchy import as_branchy
from ._native import Error
from ._problem import Problem
from ._results import Best, Reader, Record
from ._settings import output_shape
from ._structure import Tree

Error.best = None


class BestKeeper:
    """Takes the best point from the native module. As a context, it puts that on any exception as `best`."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._best: Best | None = None

    def __call__(self, record: Record) -> None:
        self._best = self._reader.best(record)

    def __enter__(self) -> "BestKeeper":
        return self

    def __exit__(self, _kind: object, error: Any, _traceback: object) -> None:
        # An exception may have a `best` of its own, or take no attributes.
        if error is not None and isinstance(getattr(error, "best", None), Best | None):
            with suppress(AttributeError):
                error.best = self._best


def explaining_bounds(minimize: Callable[[], Record], bounds: bytes | None) -> Record:
    """The result of `minimize`. If the loss fails outside `bounds`, a note on the error says how to keep it inside."""
    try:
        return minimize()
    except Error as error:
        if bounds and (flat := getattr(error, "_flat_point", None)):
            low, high = np.frombuffer(bounds).reshape(-1, 2).T
            if (np.clip(np.frombuffer(flat), low, high) != np.frombuffer(flat)).any():
                error.add_note(
                    "That sample is outside the bounds. With stay_inside=True, the loss is not called there."
                )
        raise


class Catching:
    """A loss that answers NaN where it raises. The native module then treats both alike."""

    def __init__(self, loss: Callable[..., Any], settings: Mapping[str, Any]) -> None:
        self._loss = loss
        self._batched = bool(settings.get("batched"))
        self._outputs = output_shape(settings.get("outputs", ()))
        self._with_gradient = bool(settings.get("with_gradient"))
        self._goes_on = settings.get("on_failure") not in (None, "error")
        self.exception: BaseException | None = None

    @classmethod
    def wrap(cls, loss: Any, settings: Mapping[str, Any]) -> "Catching | None":
        """For a search that goes on, and for one that would lose the values of a batch from before the exception."""
        if isinstance(loss, Problem) or not callable(loss) or as_branchy(loss):
            return None
        catching = cls(loss, settings)
        is_point_by_point = not catching._batched and settings.get("executor") is None
        return catching if catching._goes_on or is_point_by_point else None

    def __call__(self, x: Any, *seed: Any) -> Any:
        if self._goes_on or self.exception is None:
            try:
                return self._loss(x, *seed)
            except BaseException as exception:
                # Ctrl-C is no failure of the loss.
                if self._goes_on and not isinstance(exception, Exception):
                    raise
                if self.exception is None:
                    self.exception = exception
        tree = Tree(x)
        leaves = [np.asarray(leaf) for _, leaf in tree.leaves(x, "the points")]
        batch = leaves[0].shape[: int(self._batched)]
        value = np.full(batch + self._outputs, math.nan)
        if not self._with_gradient:
            return value
        return value, tree.build([np.zeros(value.shape + leaf.shape[len(batch) :]) for leaf in leaves])

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"exception": None}

    def run(self, minimize: Callable[[], Record]) -> Record:
        """The result of `minimize` on this loss. It raises the loss's own exception if that ended the search."""
        try:
            record = minimize()
        except Error as error:
            if self.exception is None:
                raise
            if self._goes_on:
                raise error from self.exception
            # An exception may take no attributes.
            with suppress(AttributeError):
                for note in getattr(error, "__notes__", ()):
                    self.exception.add_note(note)
        else:
            if self.exception is None:
                return record
            if self._goes_on:
                warning = f"the loss raised, which counts as NaN; its first exception was {self.exception!r:.200}"
                return record | {
                    "warnings": [*record["warnings"], warning],
                    "_text": f"{record['_text']}\nwarning    {warning}",
                }
        # Out here, the native error about the NaN does not become its context.
        raise self.exception
