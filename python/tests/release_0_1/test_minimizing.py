"""Minimizing, as written for release 0.1.0. Frozen: never edit this file. See docs/stability.md."""

from pathlib import Path
from typing import Any

import pytest

import mollifier

from .saved import EFFORT, METHODS, NOISE, START, answer, stairs, stop_at
from .support import assert_types, bowl, bowl_with_gradient


def test_the_result() -> None:
    steps: list[mollifier.Step] = []
    minimum = mollifier.minimize(loss=bowl, start=[2, 3], sigma=0.5, budget=2000, callback=steps.append)
    assert isinstance(minimum, mollifier.Minimum) and repr(minimum) and minimum._repr_html_()
    assert minimum.loss < 0.01 and minimum.loss == pytest.approx(bowl(minimum.x)) and minimum.cost <= 2000
    assert_types(minimum, std_error=float, iterations=int, evaluations=int, cost=int, seconds=float, stop=str)
    assert_types(minimum, warnings=list, history=list, success=bool, status=int, message=str)
    assert (minimum.fun, minimum.nit, minimum.nfev) == (minimum.loss, minimum.iterations, minimum.evaluations)
    assert {"x", "fun", "nit", "nfev", "success", "status", "message"} <= set(minimum) and minimum["fun"] == minimum.fun
    assert minimum.history[0].x.tolist() == [2, 3] and minimum.history[0].loss == 17
    assert isinstance(steps[-1], mollifier.Step)
    assert_types(steps[-1], iteration=int, cost=int, loss=float, best=float, sigma_factor=float)


def test_the_reasons_to_stop() -> None:
    settings: Any = {"sigma": 0.1, "method": "sgd", "rate": 0.01, "samples": 32}
    assert mollifier.minimize(bowl, [2, 3], iterations=3, **settings).stop == "iterations"
    assert mollifier.minimize(bowl, [2, 3], budget=200, **settings).stop == "budget"
    stopped = mollifier.minimize(bowl, [2, 3], callback=stop_at(2), **settings)
    assert (stopped.stop, stopped.status, stopped.iterations) == ("requested", 99, 2)


@pytest.mark.parametrize("bounds", [(0, None), [(0, 5), (0, 5)]])
def test_bounds(bounds: Any) -> None:
    def loss(x: Any) -> Any:
        assert x.min() >= 0
        return bowl_with_gradient(x)

    minimum = mollifier.minimize(
        loss, [2, 3], sigma=0.5, method="adaptive", with_gradient=True, bounds=bounds, stay_inside=True, budget=2000
    )
    assert minimum.x == pytest.approx([1, 0], abs=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_with_a_checkpoint(method: str, tmp_path: Path) -> None:
    settings = NOISE | EFFORT[method] | METHODS[method]
    first = mollifier.minimize(stairs, START, checkpoint=tmp_path / "run.json", **settings)
    again = mollifier.minimize(stairs, START, checkpoint=str(tmp_path / "run.json"), **settings)
    assert again.loss == first.loss < stairs(START) / 2


def test_a_search_is_saved_and_stopped(tmp_path: Path) -> None:
    search = mollifier.Search(start=START, noisy=False, sigma=0.5, budget=1000)
    while len(search.history) < 3:
        answer(search, False, search.missing)
    search.save(path=tmp_path / "search.json")
    search = mollifier.Search.load(path=tmp_path / "search.json", start=START, sigma=0.5)
    assert repr(search) and len(search.history) == 3
    search.stop()
    while points := search.ask():
        search.tell(index=range(len(points)), values=[stairs(x) for x in points])
    assert search.minimum is not None and search.minimum.stop == "requested"
