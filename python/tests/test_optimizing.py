"""`minimize`, SciPy, and ask and tell."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.optimize
from known import Refusal, bits, bumpy, bumpy_and_noisy, bumpy_with_gradient

import mollifier


def stairs(x: Any) -> Any:
    return np.floor(abs(x[..., 0] - 3)) + (x[..., 1] + 1) ** 2


def test_minimize_has_the_fields_of_scipy() -> None:
    result = mollifier.minimize(stairs, [-4, 2], sigma=0.1, batched=True, budget=5000)
    assert result.fun == result["fun"] == result.loss == stairs(result.x) < 1e-6
    assert result.success and result.status == 0 and "budget" in result.message
    assert 0 < result.nit < result.nfev <= 5000 and result.history[0].x.tolist() == [-4, 2]
    assert scipy.optimize.OptimizeResult(result).nit == result.history[-1].iteration and "loss" in repr(result)


@pytest.mark.parametrize(
    ("start", "bounds"),
    [
        ([0.5, 0.5], (0, 1)),
        ([0.5, 0.5], [(None, 1), (0, None)]),
        ([0.5, 0.5], np.array([[0, 1], [0, 1]])),
        ([0.5, 0.5], scipy.optimize.Bounds([0, 0], [1, np.inf])),
        ([0.5, 0.5], scipy.optimize.Bounds(0, 1)),
        ({0: 0.5, 1: 0.5}, {1: (0, 5), 0: (-1, 1)}),
    ],
)
def test_bounds_in_every_form(start: Any, bounds: Any) -> None:
    result = mollifier.minimize(
        lambda x: (x[0] - 3) ** 2 + (x[1] + 2) ** 2, start, sigma=0.1, bounds=bounds, budget=2000
    )
    assert [result.x[0], result.x[1]] == pytest.approx([1, 0], abs=1e-3)


def test_adam_with_schedules_and_a_callback_that_stops_it() -> None:
    steps = []

    def callback(step: mollifier.Step) -> None:
        steps.append(step)
        if step.loss < 0.01:
            raise StopIteration

    result = mollifier.minimize(
        stairs,
        [-4, 2],
        sigma=0.5,
        batched=True,
        method="adam",
        rate=0.2,
        iterations=500,
        sigma_schedule=("geometric", 1, 0.1),
        callback=callback,
    )
    assert (result.stop, result.status, result.success) == ("requested", 99, False) and result.fun < 0.01
    assert steps[-1].iteration == result.nit and steps[-1].sigma_factor < steps[1].sigma_factor


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "adam"}, "needs a rate"),
        ({"rate": 1}, "rate applies only"),
        ({"method": "BFGS"}, "is unknown"),
        ({"bounds": [(0, 1)] * 3}, "one for each of 2 inputs"),
        ({"method": "sgd", "rate": 1, "rate_schedule": "cosine"}, r"must be \(shape, start, end\)"),
    ],
)
def test_mistakes_are_named(settings: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        mollifier.minimize(stairs, [0, 0], sigma=1, **settings)


@pytest.mark.parametrize("with_gradient", [False, True])
def test_an_interrupted_search_resumes_to_the_same_bits(tmp_path: Path, with_gradient: bool) -> None:
    settings: Any = {"sigma": 0.5, "budget": 3000, "with_gradient": with_gradient}
    whole, calls = bumpy_with_gradient if with_gradient else bumpy, []

    def flaky(x: Any) -> Any:
        calls.append(x)
        if len(calls) == 1500:
            raise Refusal
        return whole(x)

    with pytest.raises(Refusal):
        mollifier.minimize(flaky, [3, 4, 5], checkpoint=tmp_path / "search.json", **settings)
    resumed = mollifier.minimize(flaky, [3, 4, 5], checkpoint=tmp_path / "search.json", **settings)
    straight = mollifier.minimize(whole, [3, 4, 5], **settings)
    assert (resumed.x.tobytes(), resumed.nfev) == (straight.x.tobytes(), straight.nfev)
    assert len(calls) < straight.nfev + 200
    with pytest.raises(mollifier.Error, match="seed"):
        mollifier.minimize(whole, [3, 4, 5], checkpoint=tmp_path / "search.json", seed=1, **settings)


def test_an_exception_in_the_callback_comes_through() -> None:
    def callback(step: mollifier.Step) -> None:
        raise Refusal

    for loss in bumpy, mollifier.Problem.built_in("triangle"):
        with pytest.raises(Refusal):
            mollifier.minimize(loss, [0, 0], sigma=1, callback=callback)


def test_scipy_descends_a_smoothed_staircase() -> None:
    smoothed = mollifier.Smoothed(lambda x, target: np.floor(abs(x - target)).sum(1), sigma=1, batched=True)
    result = scipy.optimize.minimize(smoothed, [0.0, 0.0], args=([6, -4],), jac=True, method="L-BFGS-B")
    assert result.x == pytest.approx([6, -4], abs=0.2)
    with pytest.warns(RuntimeWarning, match="try a larger sigma"):
        mollifier.Smoothed(lambda x: x > 100, sigma=1)(0)


def test_ask_and_tell_in_any_order_gives_the_same_bits() -> None:
    request = mollifier.ask([1, 2, 3], sigma=0.5, samples=64, noisy=True)
    values = [bumpy_and_noisy(x, seed) for x, seed in zip(request.points, request.seeds, strict=True)]
    request.tell(range(63, 0, -1), values[:0:-1])
    assert request.missing == [0]
    with pytest.raises(mollifier.Error, match="point 0 has no value"):
        request.estimate()
    with pytest.raises(mollifier.Error, match=r"shape \(2,\), but shape \(\)"):
        request.tell(0, [1, 2])
    request.tell(0, values[0])
    direct = mollifier.estimate(bumpy_and_noisy, [1, 2, 3], sigma=0.5, samples=64, noisy=True)
    assert bits(request.estimate()) == bits(direct)


def test_a_search_saved_at_every_round_takes_the_steps_of_minimize(tmp_path: Path) -> None:
    start, path = {"x": [3, 4]}, tmp_path / "search.json"
    search = mollifier.Search(start, sigma=0.5, budget=300)
    while points := search.ask():
        search.tell(search.missing, [bumpy(points[index]["x"]) for index in search.missing])
        if len(search.missing) > 1:
            search.tell(1, bumpy(search.ask()[1]["x"]))
        search.save(path)
        search = mollifier.Search.load(path, start, sigma=0.5)
    direct = mollifier.minimize(lambda x: bumpy(x["x"]), start, sigma=0.5, budget=300)
    assert search.minimum is not None and search.minimum.x["x"].tobytes() == direct.x["x"].tobytes()
    with pytest.raises(mollifier.Error, match="2 inputs, but the start has 3"):
        mollifier.Search.load(path, [1, 2, 3], sigma=0.5)


def test_a_value_told_again_does_not_spill_into_the_next_round() -> None:
    search = mollifier.Search([0.0], sigma=1)
    search.tell(0, 1.0)
    count = len(search.ask())
    search.tell(count - 1, 1.0)
    search.tell(range(count), np.arange(count))
    assert len(search.history) == 2 and search.missing == list(range(len(search.ask())))


def bowl(x: Any) -> Any:
    return ((x - 1) ** 2).sum(-1)


@pytest.mark.parametrize("failure", [math.nan, Refusal("no"), KeyboardInterrupt()])
def test_an_exception_has_the_best_point_so_far(failure: float | BaseException) -> None:
    values: list[float] = []

    def loss(x: Any) -> Any:
        # The last value before the failure is a record, in the middle of a batch.
        if len(values) > 100 and values[-1] == min(values):
            if isinstance(failure, BaseException):
                raise failure
            return failure
        values.append(bowl(x["a"]))
        return values[-1]

    with pytest.raises(type(failure) if isinstance(failure, BaseException) else mollifier.Error) as caught:
        mollifier.minimize(loss, {"a": [0, 0, 0]}, sigma=0.1)
    best = caught.value.best  # type: ignore[attr-defined]
    assert best.loss == bowl(best.x["a"]) == min(values) and caught.value.__context__ is None


def test_the_best_point_rides_on_a_callbacks_exception_and_replaces_no_attribute() -> None:
    def callback(step: mollifier.Step) -> None:
        if step.iteration == 5:
            raise raised

    problem, raised = mollifier.Problem.built_in("pinball-bank"), Refusal()
    with pytest.raises(Refusal) as caught:
        mollifier.minimize(problem, callback=callback)
    best = caught.value.best  # type: ignore[attr-defined]
    assert best.loss == pytest.approx(problem(best.x)) and best.loss < problem(problem.point)
    raised.best = "mine"  # type: ignore[attr-defined]
    with pytest.raises(Refusal):
        mollifier.minimize(problem, callback=callback)
    assert raised.best == "mine" and mollifier.Error("no search").best is None  # type: ignore[attr-defined]


def fragile(x: Any) -> Any:
    if np.any(x[..., 0] > 1.5):
        raise Refusal("too far")
    return bowl(x)


@pytest.mark.parametrize("on_failure", ["skip", "worst"])
@pytest.mark.parametrize("kind", ["plain", "batched", "with_gradient", "executor"])
def test_a_search_goes_on_after_exceptions_if_asked(on_failure: Any, kind: str) -> None:
    loss = (lambda x: (fragile(x), 2 * (x - 1))) if kind == "with_gradient" else fragile
    with ThreadPoolExecutor(2) as pool:
        settings: Any = {} if kind == "plain" else {kind: pool if kind == "executor" else True}
        result = mollifier.minimize(loss, [0, 0], sigma=0.3, budget=2000, on_failure=on_failure, **settings)
    assert result.x == pytest.approx([1, 1], abs=1e-3) and "evaluations failed" in result.warnings[0]
    assert "too far" in result.warnings[1] and "too far" in repr(result)


def test_going_on_hides_neither_a_loss_that_always_raises_nor_ctrl_c() -> None:
    with pytest.raises(mollifier.Error, match="no point that was tried") as caught:
        mollifier.minimize(fragile, [1e9], sigma=1, budget=100, on_failure="skip")
    assert isinstance(caught.value.__cause__, Refusal)

    def interrupted(x: Any) -> Any:
        if x[0] != 0:
            raise KeyboardInterrupt
        return 1.0

    with pytest.raises(KeyboardInterrupt):
        mollifier.minimize(interrupted, [0], sigma=1, on_failure="skip")


@pytest.mark.parametrize("settings", [{}, {"method": "sgd", "rate": 0.1}, {"noisy": True}, {"estimator": "difference"}])
def test_keep_feasible_is_obeyed(settings: Any) -> None:
    seen = []

    def loss(x: Any, *_: int) -> Any:
        seen.append(x[0])
        return x[0]

    bounds = scipy.optimize.Bounds([0, -1], [5, 1], keep_feasible=[True, False])
    mollifier.minimize(loss, [0.1, 0], sigma=0.5, bounds=bounds, budget=1000, **settings)
    search = mollifier.Search([0.1, 0], sigma=0.5, bounds=bounds, budget=1000, **settings)
    while points := search.ask():
        search.tell(search.missing, [loss(x) for x in points])
    assert min(seen) == 0
    with pytest.raises(mollifier.Error, match="keep_feasible cannot be obeyed"):
        mollifier.sweep(loss, [0.1, 0], sigma=0.5, bounds=bounds)


def test_scipy_gets_no_nan_for_an_input_that_is_left_alone() -> None:
    smoothed = mollifier.Smoothed(bowl, sigma=[0.1, 0], batched=True)
    with pytest.warns(RuntimeWarning, match="sigma of 0"):
        result = scipy.optimize.minimize(smoothed, [0.0, 3.0], jac=True)
    assert result.x == pytest.approx([1, 3], abs=0.01)


def test_a_failed_value_does_not_keep_the_others_from_a_search() -> None:
    search = mollifier.Search([0.0], sigma=1)
    search.tell(0, math.inf)
    points = search.ask()
    with pytest.raises(mollifier.Error, match="point 0 must be finite") as caught:
        search.tell(range(len(points)), [math.nan, *range(1, len(points))])
    assert caught.value.best is not None and (caught.value.best.x, caught.value.best.loss) == (points[1], 1)
    assert search.missing == [0]
    search.tell(0, math.inf)
    assert len(search.history) == 2


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda search: pickle.loads(pickle.dumps(search))])
def test_a_copy_of_a_search_goes_on_by_itself(duplicate: Any) -> None:
    def finish(search: mollifier.Search) -> bytes:
        while points := search.ask():
            search.tell(search.missing, [bowl(points[index]["a"]) for index in search.missing])
        assert search.minimum is not None and duplicate(search).minimum.loss == search.minimum.loss < 0.01
        return bytes(search.minimum.x["a"].tobytes())

    search = mollifier.Search({"a": [0, 0]}, sigma=0.5, seed=3, budget=400, on_failure="skip")
    search.tell(0, 2.0)
    search.tell([1, 2], [math.nan, math.inf])
    missing, other = search.missing, duplicate(search)
    found = finish(other)
    assert search.missing == missing and search.minimum is None and finish(search) == found
