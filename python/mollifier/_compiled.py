"""A loss under `branchy` during one call, in this process or on workers."""

import functools
import pickle
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _jit, _native
from ._branchy import Branchy
from ._function import Seeds
from ._native import Error
from ._settings import executor_settings, native_settings, output_shape
from ._structure import Floats, Layout
from ._tasks import Tasks

# The programs whose machine code and kernels are kept. A worker meets the same few in task after task.
MOST_PROGRAMS = 16

_NOT_FOR_BRANCHY = {
    "batched": "write it for one point, and it runs on many at once",
    "noisy": "give it a parameter `rng` to draw from, in the place of a seed",
    "with_gradient": "return only its value, and it is differentiated for you",
}


@functools.lru_cache(MOST_PROGRAMS)
def program(text: str, callees: tuple[_native.Callee, ...]) -> _native.Program:
    _warn_once_if_interpreted()
    return _native.Program(text, callees)


@functools.lru_cache(MOST_PROGRAMS)
def _unpickled(callees: bytes) -> tuple[_native.Callee, ...]:
    """Each unpickling makes other models, and so would make another program."""
    return tuple(pickle.loads(callees))


@functools.cache
def _warn_once_if_interpreted() -> None:
    if reason := _jit.why_unavailable():
        message = f"{reason}, so losses under `branchy` run on an interpreter, with the same results but more slowly"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


@dataclass
class Shipped:
    """A program as a worker gets it. It needs neither the function's source nor its modules."""

    text: str
    callees: bytes
    inputs: int
    precision: str | None
    lap_limit: int | None

    def table(self, points: Floats, streams: Seeds, gradients: bool) -> Floats:
        """As `Function.table`. From a failure on the rows are NaN, and the caller finds the cause by itself."""
        rows, _ = program(self.text, _unpickled(self.callees)).evaluate(
            points.tobytes(),
            streams.tobytes(),
            gradients="cheaper" if gradients else None,
            precision=self.precision,
            lap_limit=self.lap_limit,
        )
        return np.frombuffer(rows).reshape(len(points), -1)


class Compiled:
    """A loss under `branchy`, as the native module takes it."""

    def __init__(self, loss: Branchy[..., Any], layout: Layout, settings: Mapping[str, Any]) -> None:
        executor, batch_size = executor_settings(settings)
        native = native_settings(settings)
        device = native["device"] or "cpu"
        for key, advice in _NOT_FOR_BRANCHY.items():
            if settings.get(key):
                raise Error(f"{key} does not apply to a loss under `branchy`: {advice}")
        if executor is None and batch_size is not None:
            raise Error("batch_size applies to a loss under `branchy` only with an executor, whose tasks it sizes")
        if executor is not None and native["threads"] not in (None, 1):
            raise Error("threads and executor exclude each other: each task runs on one thread of a worker")
        if executor is not None and device != "cpu":
            raise Error(f"device {device!r} and executor exclude each other: workers evaluate on their CPUs")

        self._loss = loss
        self._layout = layout
        self._staged = loss._staged(layout)
        self.shape = self._staged.outputs
        if "outputs" in settings and output_shape(settings["outputs"]) != self.shape:
            raise Error(f"outputs is {settings['outputs']!r}, but the loss returns shape {self.shape}; leave it out")
        self.slot = _native.Slot(program(self._staged.text, self._staged.callees), device)
        self._shipped = Shipped("", b"", layout.size, native["precision"], native["lap_limit"])
        self.tasks = None
        if executor is not None:
            self._ship()
            self.tasks = Tasks(self._shipped, executor, batch_size)

    def _ship(self) -> None:
        self._shipped.text = self._staged.text
        self._shipped.callees = pickle.dumps(self._staged.callees)

    def refresh(self) -> None:
        """Stages the loss again if its data have changed."""
        staged = self._loss._staged(self._layout)
        if staged is not self._staged:
            self.slot.replace(program(staged.text, staged.callees))
            self._staged = staged
            if self.tasks is not None:
                self._ship()
