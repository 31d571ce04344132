"""One call of a function such as `estimate`: its loss, point and settings, as the native module takes them."""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, Self

import numpy as np

from ._branchy import as_branchy, name_of
from ._compiled import Compiled
from ._function import Function
from ._native import Error
from ._problem import Problem
from ._settings import LossSettings, executor_settings, output_shape, smoothing
from ._structure import Layout
from ._tasks import Tasks, is_dask

Loss = Callable[..., Any] | Problem

Error.point = None


def _needs_rng(loss: object) -> bool:
    """Whether it is a plain function that cannot be called without `rng`. `inspect` would slow each estimate."""
    if not isinstance(loss, FunctionType):
        return False
    required = loss.__code__.co_argcount - len(loss.__defaults__ or ())
    return "rng" in loss.__code__.co_varnames[1:required]


class Callback:
    """A Python loss, as the native module calls it."""

    def __init__(self, loss: Callable[..., Any], layout: Layout, settings: Mapping[str, Any]) -> None:
        is_future = is_dask(settings.get("executor")) and hasattr(loss, "key") and hasattr(loss, "result")
        if not (callable(loss) or is_future):
            raise TypeError(f"the loss must be a function or a mollifier.Problem, but is {loss!r:.80}")
        if settings.get("threads") not in (None, 1):
            raise Error("threads applies to native problems; give a Python loss an executor, or put it under `branchy`")
        for key, default in ("device", "cpu"), ("lap_limit", None):
            if settings.get(key) not in (None, default):
                raise Error(f"{key} applies to native losses; put a Python loss under `mollifier.branchy`")
        executor, batch_size = executor_settings(settings)
        self.shape = output_shape(settings.get("outputs", ()))
        self.outputs = math.prod(self.shape)
        self.noisy, self.with_gradient = bool(settings.get("noisy")), bool(settings.get("with_gradient"))
        if not self.noisy and _needs_rng(loss):
            raise TypeError(f"{name_of(loss)}() takes `rng`, which only a loss under `mollifier.branchy` is given")
        function = Function(loss, layout, self.shape, bool(settings.get("batched")), self.noisy, self.with_gradient)
        self.tasks = None if executor is None and batch_size is None else Tasks(function, executor, batch_size)
        self.evaluate = function.evaluate


class Call:
    """As a context, it cancels the tasks that an exception leaves behind, and gives a failure its point."""

    def __init__(self, loss: Loss, point: object, settings: Mapping[str, Any]) -> None:
        self.subject: Any
        self._tasks, self.bounds = None, loss.bounds if isinstance(loss, Problem) else None
        if isinstance(loss, Problem):
            for key in sorted(LossSettings.__optional_keys__):
                if settings.get(key):
                    raise Error(f"{key} applies to Python losses, but {loss.name!r} runs natively")
            if settings.get("device") is not None:
                raise Error("a Problem gets its device when it is made: give it to `built_in`, `load` or `rollout`")
            self.layout, self.point = Layout.of(loss.point if point is None else point)
            self.subject = loss._native
            self.outputs = loss._outputs
            self.name = loss.name
            sigma = loss.sigma
        else:
            if point is None and callable(loss):
                raise TypeError("the point is missing; only a mollifier.Problem brings its own")
            self.layout, self.point = Layout.of(0.0 if point is None else point)
            if compiled := as_branchy(loss):
                self.subject = Compiled(compiled, self.layout, settings)
            else:
                self.subject = Callback(loss, self.layout, settings)
            self.outputs = self.subject.shape
            self._tasks = self.subject.tasks
            sigma = None
            self.name = name_of(compiled or loss)
        self.arguments = self.subject, self.point, smoothing(settings, self.layout, sigma)

    def loss_may_have_changed(self) -> None:
        """Says that the user's code has run, so that the loss is used as it is from here on."""
        if isinstance(self.subject, Compiled):
            self.subject.refresh()
        if self._tasks:
            self._tasks.loss_may_have_changed()

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        if isinstance(error, Error) and (flat := vars(error).pop("_flat_point", None)):
            error.point = self.layout.unflatten(np.frombuffer(flat))
        if self._tasks:
            self._tasks.cancel()


class HoldsLoss:
    """How a loss that is kept with its settings is copied and pickled. An executor can be neither."""

    _loss: Loss
    _settings: Mapping[str, Any]

    def __copy__(self) -> Self:
        # A Python loss is the user's own object.
        return self.__deepcopy__({} if isinstance(self._loss, Problem) else {id(self._loss): self._loss})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        executor = self._settings.get("executor")
        memo[id(executor)] = executor
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if self._settings.get("executor") is None:
            return vars(self)
        message = "an executor cannot be pickled, so the copy evaluates its loss in its own process"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return vars(self) | {"_settings": {**self._settings, "executor": None}}
