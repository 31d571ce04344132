"""Files that release 0.1.0 saved open whole and go on. Frozen: never edit this file. See docs/stability.md."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier

from .saved import EFFORT, METHODS, NOISE, OTHERS, START, answer, noisy_stairs, stairs
from .support import DATA


def contents(name: str) -> Any:
    return json.loads((DATA / "saved" / name).read_text())["search"]


def assert_begins_with(history: list[mollifier.Step], saved: Any) -> None:
    for step, earlier in zip(history[: len(saved["state"]["history"])], saved["state"]["history"], strict=True):
        assert {key: getattr(step, key) for key in earlier} | {"x": step.x.tolist()} == earlier


def assert_went_on(minimum: mollifier.Minimum, saved: Any) -> None:
    assert_begins_with(minimum.history, saved)
    state = saved["state"]
    if "Done" in state["stage"]:
        result = state["stage"]["Done"]["result"]
        assert (minimum.x.tolist(), minimum.loss) == (result["x"], result["loss"])
    else:
        assert len(minimum.history) > len(state["history"]) and minimum.cost > state["cost"]


def finish(name: str, noisy: bool, start: list[float], settings: Any) -> mollifier.Minimum:
    saved = contents(name)
    search = mollifier.Search.load(DATA / "saved" / name, start, **settings)
    assert_begins_with(search.history, saved)
    assert search.missing == [index for index, value in enumerate(saved["values"]) if value is None]
    np.testing.assert_allclose(np.ravel(search.ask()), saved["points"], atol=1e-8)
    while search.minimum is None:
        answer(search, noisy, search.missing)
    assert_went_on(search.minimum, saved)
    return search.minimum


@pytest.mark.parametrize("stage", ["new", "unfinished", "finished"])
@pytest.mark.parametrize("kind", ["exact", "noisy"])
@pytest.mark.parametrize("method", METHODS)
def test_a_search(method: str, kind: str, stage: str) -> None:
    minimum = finish(f"search-{method}-{kind}-{stage}.json", kind == "noisy", START, NOISE | EFFORT[method])
    assert stairs(minimum.x) < stairs(START) / 2


@pytest.mark.parametrize("name", OTHERS)
def test_a_search_with_other_settings(name: str) -> None:
    assert stairs(finish(f"search-{name}.json", False, *OTHERS[name]).x) < stairs(START) / 2


@pytest.mark.parametrize("stage", ["unfinished", "finished"])
@pytest.mark.parametrize("kind", ["exact", "noisy"])
@pytest.mark.parametrize("method", METHODS)
def test_a_checkpoint(method: str, kind: str, stage: str, tmp_path: Path) -> None:
    name = f"checkpoint-{method}-{kind}-{stage}.json"
    path = shutil.copy(DATA / "saved" / name, tmp_path)
    settings: Any = NOISE | EFFORT[method] | METHODS[method] | {"noisy": kind == "noisy"}
    minimum = mollifier.minimize(noisy_stairs if kind == "noisy" else stairs, START, checkpoint=path, **settings)
    assert_went_on(minimum, contents(name))
    assert stairs(minimum.x) < stairs(START) / 2


@pytest.mark.parametrize("stage", ["unfinished", "finished"])
def test_a_checkpoint_of_a_loss_with_derivatives(stage: str, tmp_path: Path) -> None:
    name = f"checkpoint-pinball-{stage}.json"
    problem = mollifier.Problem.built_in("pinball-bank")
    minimum = mollifier.minimize(problem, budget=900, checkpoint=shutil.copy(DATA / "saved" / name, tmp_path))
    assert_went_on(minimum, contents(name))
    assert minimum.loss <= contents(name)["state"]["best"]["loss"]
