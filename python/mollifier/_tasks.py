"""Cutting the evaluations into tasks, for an executor or for this thread.

The native executor announces each stage of an estimate before it asks for its points, a batch after another. A task
names a range of the stage's points, and makes them itself. Only values come back, and they are summed as in any run.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._function import Seeds, Tabulates, read_points
from ._structure import Floats

# Several tasks for each worker even out losses whose time varies.
TASKS_PER_WORKER = 4
# A cluster that is still starting has no workers to count, and some executors do not tell.
EXPECTED_WORKERS = 8
MOST_NUMBERS_IN_TASK = 1 << 20

Task = Callable[[Tabulates], Floats]


def is_dask(executor: object) -> bool:
    """Whether it is a Dask client, or the executor of one."""
    return hasattr(getattr(executor, "_client", executor), "nthreads")


def evaluate_range(stage: dict[str, Any], start: int, stop: int, function: Tabulates) -> Floats:
    points, seeds = read_points(_native.stage_points(stage, start, stop), function.inputs)
    return function.table(points, seeds, stage["gradients"])


def evaluate_points(points: Floats, seeds: Seeds, gradients: bool, function: Tabulates) -> Floats:
    return function.table(points, seeds, gradients)


class _Deferred:
    """A future that does its work when the result is wanted."""

    def __init__(self, task: Callable[[], Floats]) -> None:
        self.result = task

    def cancel(self) -> None:
        pass


class Tasks:
    def __init__(self, function: Tabulates, executor: Any, batch_size: int | None) -> None:
        self._function = function
        self._executor = executor
        self._batch_size = batch_size
        self._cluster = None
        if is_dask(executor):
            from ._dask import Cluster

            self._cluster = Cluster(executor, function)
        self._in_stage = False
        self._window = 1
        self._unsent: Iterator[Task] = iter(())
        self._sent: deque[Any] = deque()
        self._unread: Floats = np.empty((0, 0))

    def prefetch(self, stage: dict[str, Any] | None) -> None:
        """Starts on a stage, or ends it."""
        self.cancel()
        if stage is not None:
            self._in_stage = True
            self._start(stage["evaluations"], lambda a, b: partial(evaluate_range, stage, a, b))

    def evaluate(self, buffers: tuple[bytearray, bytearray], gradients: bool) -> bytes:
        """As `Function.evaluate`."""
        return self.table(*read_points(buffers, self._function.inputs), gradients).T.tobytes()

    def table(self, points: Floats, seeds: Any, gradients: bool) -> Floats:
        """As `Function.table`. Points that belong to no stage, such as an optimizer's own, are sent as they are."""
        if not self._in_stage:
            self._start(len(points), lambda a, b: partial(evaluate_points, points[a:b], seeds[a:b], gradients))
        parts = []
        missing = len(points)
        while missing:
            if not len(self._unread):
                self._unread = self._sent[0].result()
                self._sent.popleft()
                self._send()
            parts.append(self._unread[:missing])
            self._unread, missing = self._unread[missing:], missing - len(parts[-1])
        return np.concatenate(parts)

    def cancel(self) -> None:
        """Drops the tasks whose results were not read."""
        self._in_stage = False
        self._unsent = iter(())
        self._unread = np.empty((0, 0))
        while self._sent:
            self._sent.pop().cancel()

    def loss_may_have_changed(self) -> None:
        """Has the next task pickle the loss again."""
        if self._cluster:
            self._cluster.may_have_changed = True

    def _workers(self) -> int:
        if self._cluster:
            return self._cluster.threads() or EXPECTED_WORKERS
        # The standard pools and loky have the first, and mpi4py the second.
        stated = getattr(self._executor, "_max_workers", None) or getattr(self._executor, "num_workers", None)
        return int(stated or max(os.cpu_count() or 1, EXPECTED_WORKERS))

    def _start(self, count: int, task_for: Callable[[int, int], Task]) -> None:
        tasks = 1 if self._executor is None else TASKS_PER_WORKER * self._workers()
        size = self._batch_size or max(1, min(count // tasks, MOST_NUMBERS_IN_TASK // self._function.inputs))
        # Results wait in memory until it is their turn, so only so many tasks are sent ahead.
        self._window = 4 * tasks
        self._unsent = (task_for(start, min(start + size, count)) for start in range(0, count, size))
        self._send()

    def _send(self) -> None:
        while len(self._sent) < self._window and (task := next(self._unsent, None)):
            if self._cluster:
                self._sent.append(self._cluster.submit(task))
            elif self._executor is None:
                self._sent.append(_Deferred(partial(task, self._function)))
            else:
                self._sent.append(self._executor.submit(partial(task, self._function)))
