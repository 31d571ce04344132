"""How release 0.1.0 saved the files in `data/saved`. Frozen: never edit this file. See docs/stability.md."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mollifier

START = [-2.0, 1.5]
NOISE: dict[str, Any] = {"sigma": 0.5, "seed": 7}
METHODS: dict[str, dict[str, Any]] = {
    "adaptive": {"budget": 2000},
    "adam": {
        "method": "adam",
        "rate": 0.6,
        "relative_to_sigma": True,
        "momentum": 0.5,
        "square_decay": 0.9,
        "rate_schedule": ("cosine", 1, 0.1),
        "sigma_schedule": ("geometric", 1, 0.5),
        "budget": 2000,
    },
    "sgd": {
        "method": "sgd",
        "rate": 0.1,
        "clip": 5,
        "momentum": 0.5,
        "rate_schedule": ("linear", 1, 0.1),
        "iterations": 50,
        "bounds": (-4, math.inf),
        "stay_inside": True,
    },
}
EFFORT: dict[str, dict[str, Any]] = {
    "adaptive": {},
    "adam": {"samples": 32},
    "sgd": {"estimator": "score", "samples": 32},
}
# Searches by the default method, with their start and their noise.
OTHERS: dict[str, tuple[list[float], dict[str, Any]]] = {
    "correlated": (START, {"covariance": [[0.25, 0.1], [0.1, 0.25]]}),
    "gumbel": (START, {"sigma": 0.25, "noise": "gumbel"}),
    "least-squares": (START, {"sigma": [0.5, 0.25], "estimator": "least-squares", "sampler": "mirrored"}),
    "many-inputs": (START + [0.0] * 48, {"sigma": 0.5}),
}


def stairs(x: Any) -> float:
    """11.25 at the start, and 0 at its minimum."""
    return float(math.floor(abs(x[0] - 3)) + (x[1] + 1) * (x[1] + 1))


def noisy_stairs(x: Any, seed: int) -> float:
    return stairs(x) + (seed % 7 - 3) / 8


def answer(search: mollifier.Search, noisy: bool, indices: list[int]) -> None:
    points = search.ask()
    seeds = search.seeds.tolist()
    search.tell(indices, [noisy_stairs(points[i], seeds[i]) if noisy else stairs(points[i]) for i in indices])


def stop_at(iteration: int) -> Callable[[mollifier.Step], None]:
    def callback(step: mollifier.Step) -> None:
        if step.iteration == iteration:
            raise StopIteration

    return callback


def save_unfinished(search: mollifier.Search, noisy: bool, path: Path) -> None:
    while len(search.history) < 3:
        answer(search, noisy, search.missing)
    answer(search, noisy, search.missing[1::2])
    search.save(path)


def save_all(folder: Path) -> None:
    for method in METHODS:
        for noisy in False, True:
            name = f"{method}-{'noisy' if noisy else 'exact'}"
            settings: Any = NOISE | EFFORT[method] | METHODS[method] | {"noisy": noisy}
            search = mollifier.Search(START, **settings)
            search.save(folder / f"search-{name}-new.json")
            save_unfinished(search, noisy, folder / f"search-{name}-unfinished.json")
            while search.minimum is None:
                answer(search, noisy, search.missing)
            search.save(folder / f"search-{name}-finished.json")
            for stage, callback in ("unfinished", stop_at(3)), ("finished", None):
                path = folder / f"checkpoint-{name}-{stage}.json"
                mollifier.minimize(
                    noisy_stairs if noisy else stairs, START, checkpoint=path, callback=callback, **settings
                )
    for name, (start, settings) in OTHERS.items():
        save_unfinished(mollifier.Search(start, budget=2000, **settings), False, folder / f"search-{name}.json")
    for stage, callback in ("unfinished", stop_at(12)), ("finished", None):
        path = folder / f"checkpoint-pinball-{stage}.json"
        mollifier.minimize(mollifier.Problem.built_in("pinball-bank"), budget=900, checkpoint=path, callback=callback)
