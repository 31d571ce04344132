"""Files that release 0.1.1 saved open whole and go on. Frozen: never edit this file. See docs/stability.md."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier

from .saved import BUDGET, FITTED, LIMITED, METHODS, NOISE, START, answer, shifted, stairs
from .support import DATA, EXACT, assert_close

SEARCHES = [f"{method}-{kind}" for method in METHODS for kind in ("exact", "noisy")]


def contents(name: str) -> Any:
    return json.loads((DATA / "saved" / name).read_text())["search"]


def assert_begins_with(history: list[mollifier.Step], saved: Any) -> None:
    earlier = saved["state"]["history"]
    assert [(step.cost, step.x.tolist()) for step in history[: len(earlier)]] == [(s["cost"], s["x"]) for s in earlier]


def finish(name: str, **settings: Any) -> mollifier.Minimum:
    saved = contents(name)
    search = mollifier.Search.load(DATA / "saved" / name, START, **NOISE, **settings)
    assert search.missing == [index for index, value in enumerate(saved["values"]) if value is None]
    assert_close(np.ravel(search.ask()), saved["points"], EXACT)
    while search.minimum is None:
        answer(search, "noisy" in name, search.missing)
    assert_begins_with(search.minimum.history, saved)
    return search.minimum


def resume(name: str, folder: Path, loss: Any, options: Any) -> mollifier.Minimum:
    path = shutil.copy(DATA / "saved" / name, folder)
    minimum = mollifier.minimize(loss, START, budget=BUDGET, checkpoint=path, **NOISE, **options)
    assert_begins_with(minimum.history, contents(name))
    return minimum


@pytest.mark.parametrize("name", [*SEARCHES, "new-noisy", "choosing-noisy", "measuring-noisy", "finished-noisy"])
def test_a_search(name: str) -> None:
    assert stairs(finish(f"search-{name}.json").x) < stairs(START) / 2


def test_constraints_and_whole_numbers_are_kept(tmp_path: Path) -> None:
    searched = finish("search-limited.json", noise="logistic")
    for minimum in searched, resume("checkpoint-limited.json", tmp_path, stairs, LIMITED):
        assert minimum.feasible and len(minimum.constraints) == 1 and minimum.x[0] % 1 == 0
        assert minimum.loss < stairs(START) / 2


def test_a_checkpoint_with_a_function_of_means(tmp_path: Path) -> None:
    assert_close(resume("checkpoint-fitted.json", tmp_path, shifted, FITTED).x, [2, -1], 0.25)
