"""What can be done with a loss."""

import warnings
from collections.abc import Callable
from functools import partial
from os import PathLike
from typing import Any, Unpack

import numpy as np

from . import _native
from ._branchy import as_branchy
from ._call import Call, HoldsLoss, Loss
from ._failures import BestKeeper, Catching, explaining_bounds
from ._goals import goal
from ._results import Comparison, Diagnosis, Estimate, Minimum, Reader, Record, Step
from ._settings import EstimateSettings, MinimizeSettings, StudySettings, check_keywords, optimizer
from ._structure import Layout


def estimate(loss: Loss, point: object = None, **settings: Unpack[EstimateSettings]) -> Estimate:
    """Estimates the value and the gradient at `point` of `loss` smoothed by noise.

    `point` is a number, an array, or nested lists, tuples and dicts of arrays. The loss gets the same structure, in
    doubles. A `Problem` brings its own point and σ.

    The noise:
        sigma: its scale: one number, or numbers in the structure of the point. 0 leaves an input alone,
            and under `branchy` gives its gradient through the draws that it sets.
        noise: "gaussian" (the default), whose scale is its standard deviation, "gumbel", "logistic" or "laplace".
        covariance: a matrix over the flattened inputs, in place of `sigma`.
        sampler: "independent", "mirrored" or "qmc"; by default the best for the number of inputs.
        seed: fixes every bit of the result; 0 by default.

    The effort:
        estimator: its name; "auto" by default.
        samples: how many points to sample; 1024 by default.
        tolerance: sample until the relative error is below this. `samples` then bounds the cost.

    A Python loss:
        batched: it takes many points along a leading axis, and returns its values along one.
        noisy: it draws random numbers, and is called as `loss(x, seed)`, with an array of seeds if it is batched.
        with_gradient: it returns `(value, gradient)`.
        outputs: the shape of its value, if that is not one number.
        executor: a `concurrent.futures` executor or a Dask client to evaluate it on.
        batch_size: the points in one task, and so in one call of a batched loss.

    A `Problem`, or a loss under `branchy`:
        threads: the most threads to use; by default one for each core.
        precision: "f32" or "f64" (the default).
        lap_limit: how often a loop that the sample ends may go round before it is an error; a million by default.

    A loss under `branchy` also takes `executor` and `batch_size`, or:
        device: "cpu" (the default), "cuda", or "cuda:N" for the GPU with that number.

    An exception from the loss comes through unchanged. Anything else that goes wrong raises `Error`.
    """
    check_keywords("estimate", settings, EstimateSettings)
    with Call(loss, point, settings) as call:
        return Reader(call.layout, call.outputs).estimate(_native.estimate(*call.arguments))


def compare(
    loss: Loss, point: object = None, *, samples: int | None = None, **settings: Unpack[StudySettings]
) -> Comparison:
    """Runs every estimator that applies at a cost of `samples`, 4096 by default, and measures each against a long run.

    The other arguments are those of `estimate`.
    """
    check_keywords("compare", settings, StudySettings)
    with Call(loss, point, {**settings, "samples": samples}) as call:
        return Reader(call.layout, call.outputs).comparison(_native.compare(*call.arguments, call.name))


def diagnose(
    loss: Loss, point: object = None, *, samples: int | None = None, **settings: Unpack[StudySettings]
) -> Diagnosis:
    """Finds out whether the plain gradient misleads at `point` and, for a native loss, which conditions are to blame.

    `samples`, 16,384 by default, bounds the cost of each of three stages. The other arguments are those of `estimate`.
    """
    check_keywords("diagnose", settings, StudySettings)
    with Call(loss, point, {**settings, "samples": samples}) as call:
        return Reader(call.layout, call.outputs).diagnosis(_native.diagnose(*call.arguments))


def minimize(
    loss: Loss,
    start: object = None,
    *,
    callback: Callable[[Step], object] | None = None,
    checkpoint: str | PathLike[str] | None = None,
    **settings: Unpack[MinimizeSettings],
) -> Minimum:
    """Minimizes `loss` from `start`.

    It takes the arguments of `estimate`, where `samples` are those of one step, and these:
        method: "adaptive" (the default), which tunes itself; "cma-es" or "descent", each a part of it; "adam" or "sgd".
        budget: the most that it may cost; 20,000 unless `iterations` or `time_limit` is given.
        iterations: the most steps.
        time_limit: the most seconds. A seed then no longer fixes the result.
        evaluation_time: about how many seconds one evaluation takes. A slow loss gets more models fitted to it.
        constraints: one or several of SciPy's dicts, `LinearConstraint` and `NonlinearConstraint`, which are on the
            inputs, and of `MeanConstraint`, which is on the means of the loss's outputs.
        of_means: a smooth function of the means of the outputs, to minimize in place of the first.
        integrality: which inputs are whole numbers: one flag, or flags in the structure of the point.
        bounds: a pair `(low, high)` or one for each input, in the structure of the point, or SciPy's `Bounds`.
        stay_inside: never call the loss outside the bounds. `keep_feasible` in SciPy's `Bounds` says so too.
        on_failure: when the loss gives NaN or raises: "error" (the default), "skip" the value, or rank it "worst".
        rate, relative_to_sigma, momentum, square_decay, clip: for Adam and SGD.
        rate_schedule, sigma_schedule: a factor as ("linear", "geometric" or "cosine", start, end), for Adam and SGD.
        callback: gets each `Step`, and may end the search by raising `StopIteration`.
        checkpoint: a file that the search is saved to as it goes. If it exists, the search resumes from it.

    A loss of `inf` means that the point is infeasible. Any exception, the loss's own too, has the best point so far as
    its attribute `best`: a `Best`, or `None` if no point had a finite loss.
    """
    check_keywords("minimize", settings, MinimizeSettings)
    catching = Catching.wrap(loss, settings)
    with (
        Call(catching or loss, start, settings) as call,
        BestKeeper(reader := Reader(call.layout, call.outputs)) as keep,
    ):

        def watch(record: Record) -> bool:
            assert callback is not None
            goes_on = True
            try:
                callback(reader.step(record))
            except StopIteration:
                goes_on = False
            call.loss_may_have_changed()
            return goes_on

        options = optimizer({"bounds": call.bounds, **settings}, call.layout, checkpoint)
        plan = options, goal(settings, call.layout, call.point, call.outputs)
        run = partial(_native.minimize, *call.arguments, plan, None if callback is None else watch, keep)
        run = partial(explaining_bounds, run, options["bounds"])
        return reader.minimum(catching.run(run) if catching else run())


class Smoothed(HoldsLoss):
    """A smoothed loss as a function from a point to `(value, gradient)`, for `scipy.optimize.minimize(jac=True)`.

    It takes the settings of `estimate`. Every call uses the same noise, so a line search sees one function. Further
    arguments of a call go to the loss, after the point and the seed. The derivative in an input whose σ is 0 is 0, with
    a warning, unless the loss gives its own.
    """

    def __init__(self, loss: Loss, **settings: Unpack[EstimateSettings]) -> None:
        check_keywords("Smoothed", settings, EstimateSettings)
        self._loss, self._settings = loss, settings

    def __call__(self, point: object, *arguments: object) -> tuple[Any, Any]:
        result = estimate(_bound(self._loss, arguments) if arguments else self._loss, point, **self._settings)
        layout, flat = Layout.of(result.gradient)
        gradient = np.frombuffer(flat)
        # An optimizer would take such a gradient for a minimum.
        if not gradient.any() or np.isnan(gradient).any():
            for warning in result.warnings:
                warnings.warn(warning, RuntimeWarning, stacklevel=2)
        return result.value, layout.unflatten(np.nan_to_num(gradient))


def _bound(loss: Loss, arguments: tuple[object, ...]) -> Loss:
    if compiled := as_branchy(loss):
        names = compiled._further_parameters(len(arguments))
        return compiled._with_arguments((), dict(zip(names, arguments, strict=True)))
    return _Bound(loss, arguments)


class _Bound:
    """A loss with its last arguments filled in. Unlike a closure, it can be pickled."""

    def __init__(self, loss: Loss, arguments: tuple[object, ...]) -> None:
        self._loss, self._arguments = loss, arguments

    def __call__(self, *first: object) -> Any:
        return self._loss(*first, *self._arguments)
