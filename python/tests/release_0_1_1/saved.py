"""How release 0.1.1 saved the files in `data/saved`. Frozen: never edit this file. See docs/stability.md."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scipy.optimize import LinearConstraint

import mollifier

START = [-2.0, 1.5]
NOISE: dict[str, Any] = {"sigma": 0.5, "seed": 7}
BUDGET = 1500
METHODS: dict[str, dict[str, Any]] = {
    "adaptive": {"evaluation_time": 0.01},
    "cma-es": {"method": "cma-es"},
    "descent": {"method": "descent"},
    "adam": {"method": "adam", "rate": 0.5, "on_failure": "worst"},
    "sgd": {"method": "sgd", "rate": 0.1, "rate_schedule": ("cosine", 1, 0.1), "sigma_schedule": ("geometric", 1, 0.5)},
}
LIMITED: dict[str, Any] = {
    "constraints": LinearConstraint([1, 1], ub=1),
    "integrality": [True, False],
    "bounds": (-9, 9),
    "on_failure": "skip",
}
FITTED: dict[str, Any] = {
    "noisy": True,
    "outputs": 2,
    "of_means": lambda means: (means[0] - 3) ** 2 + (means[1] + 1) ** 2,
    "constraints": mollifier.MeanConstraint(0, ub=2),
}


def stairs(x: Any) -> float:
    """11.25 at the start, and 0 at its minimum."""
    return float(math.floor(abs(x[0] - 3)) + (x[1] + 1) * (x[1] + 1))


def noise(seed: int) -> float:
    return (seed % 7 - 3) / 8


def shifted(x: Any, seed: int) -> list[float]:
    return [x[0] + noise(seed), x[1] - noise(seed)]


def answer(search: mollifier.Search, noisy: bool, indices: list[int]) -> None:
    points = search.ask()
    seeds = search.seeds.tolist()
    search.tell(indices, [stairs(points[i]) + noisy * noise(seeds[i]) for i in indices])


def stop_at(iteration: int) -> Callable[[mollifier.Step], None]:
    def callback(step: mollifier.Step) -> None:
        if step.iteration == iteration:
            raise StopIteration

    return callback


def save_unfinished(search: mollifier.Search, noisy: bool, path: Path) -> None:
    while len(search.history) < 8:
        answer(search, noisy, search.missing)
    answer(search, noisy, search.missing[1::2])
    search.save(path)


def save_all(folder: Path) -> None:
    for method, options in METHODS.items():
        for kind, noisy in ("exact", False), ("noisy", True):
            search = mollifier.Search(START, budget=BUDGET, noisy=noisy, **NOISE, **options)
            save_unfinished(search, noisy, folder / f"search-{method}-{kind}.json")
    # A noisy search ends with two rounds of fresh draws.
    search = mollifier.Search(START, budget=BUDGET, noisy=True, **NOISE)
    search.save(folder / "search-new-noisy.json")
    while len(search.history) < 8:
        answer(search, True, search.missing)
    search.stop()
    for stage in "choosing", "measuring", "finished":
        search.save(folder / f"search-{stage}-noisy.json")
        answer(search, True, search.missing)
    search = mollifier.Search(START, budget=BUDGET, noise="logistic", **NOISE, **LIMITED)
    save_unfinished(search, False, folder / "search-limited.json")

    for name, loss, options in ("limited", stairs, LIMITED), ("fitted", shifted, FITTED):
        path = folder / f"checkpoint-{name}.json"
        mollifier.minimize(loss, START, budget=BUDGET, checkpoint=path, callback=stop_at(3), **NOISE, **options)
    path = folder / "checkpoint-pinball.json"
    mollifier.minimize(mollifier.Problem.built_in("pinball-bank"), budget=900, checkpoint=path, callback=stop_at(12))
