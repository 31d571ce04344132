"""`minimize` with its defaults beside pycma with restarts, at equal evaluations, as Markdown tables.

    python python/benches/optimizers.py [bbob] [noisy] [simulations] [tables]

It needs `pip install . cma coco-experiment`. Without arguments it runs all four. pycma takes most of the time.

bbob          COCO's 24 functions, instance 3, 1000 evaluations for each input: the share of 51 targets, from 100 to
              1e-8 above the least value, that are reached
noisy         the same with N(0, 1) added, judged by the value without noise at the point that is returned
simulations   the median loss at the result, also for Adam on `score` with a rate and a sigma that were tuned for each
tables        the median of the least loss on the built-in billiard tables
"""

import inspect
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

# Threads only slow pycma's small matrices.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import stochastic_models

import mollifier
from mollifier import _native
from mollifier._call import Call

with warnings.catch_warnings(action="ignore"):
    import cma  # type: ignore[import-not-found,import-untyped,unused-ignore]

Batched = Callable[[Any], Any]

TARGETS = 10.0 ** np.linspace(2, -8, 51)
INSTANCE = 3
# A smaller lead is a matter of one or two targets.
LEAST_LEAD = 0.05
SIMULATION_SEEDS = range(3)
TABLE_SEEDS = range(1, 6)
# With more inputs, pycma's diagonal form does better within these budgets.
MOST_FOR_FULL_COVARIANCE = 100


def pycma(
    loss: Batched, start: Any, sigma: float, budget: int, seed: int, bounds: Any, anew: Callable[[Any], Any]
) -> Any:
    """The mean of its last finished run, or of its only one. Each restart begins `anew`, with twice the population."""
    rng = np.random.default_rng(seed)
    size = 4 + int(3 * np.log(len(start)))
    result = None
    while size <= budget:
        options = {"bounds": bounds, "popsize": size, "seed": int(rng.integers(1, 2**31)), "verbose": -9}
        search = cma.CMAEvolutionStrategy(
            start, sigma, options | {"CMA_diagonal": len(start) > MOST_FOR_FULL_COVARIANCE}
        )
        while not search.stop() and size <= budget:
            points = search.ask()
            search.tell(points, list(loss(np.array(points))))
            budget -= size
        if result is None or search.stop():
            result = search.result.xfavorite
        start, size = anew(rng), 2 * size
    return result


class Recorded:
    """A batched loss that keeps its values."""

    def __init__(self, loss: Batched) -> None:
        self._loss = loss
        self.values: list[float] = []

    def __call__(self, points: Any) -> Any:
        values = np.asarray(self._loss(points))
        self.values += values.tolist()
        return values


def bbob_run(method: str, number: int, inputs: int, noise: float) -> float:
    """The share of the targets that is reached."""
    import cocoex  # type: ignore[import-not-found,import-untyped,unused-ignore]

    problem = cocoex.BareProblem("bbob", number, inputs, INSTANCE)
    exact = Recorded(lambda points: [problem(x) for x in points])
    rng = np.random.default_rng(number)

    def loss(points: Any, _seeds: Any = None) -> Any:
        return exact(points) + noise * rng.standard_normal(len(points))

    start = np.random.default_rng([number, inputs, INSTANCE]).uniform(-4, 4, inputs)
    budget, seed = 1000 * inputs, 100 * number + INSTANCE
    if method == "pycma":
        x = pycma(loss, start, 2, budget, seed, [-5, 5], lambda rng: rng.uniform(-4, 4, inputs))
    else:
        x = mollifier.minimize(
            loss, start, sigma=2, bounds=(-5, 5), budget=budget, seed=seed, batched=True, noisy=noise > 0
        ).x
    reached = problem(x) if noise else min(exact.values)
    return float(np.mean(reached - problem.best_value() <= TARGETS))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def bbob(noise: float = 0) -> None:
    print("| Inputs | `minimize` | pycma | Functions on which pycma is ahead |\n|--:|--:|--:|---|")
    for inputs in 2, 5, 10, 20:
        ours, theirs = (
            np.array([bbob_run(method, number, inputs, noise) for number in range(1, 25)])
            for method in ("mollifier", "pycma")
        )
        lost = ", ".join(f"f{number + 1}" for number in np.flatnonzero(ours < theirs - LEAST_LEAD))
        print_row(inputs, f"{ours.mean():.2f}", f"{theirs.mean():.2f}", lost or "none")


def noisy() -> None:
    bbob(1)


def compiled(loss: Any, start: Any) -> Batched:
    """The loss for pycma, as fast as for us. Each call has other random numbers."""
    subject, _, settings = Call(loss, start, {"sigma": 1}).arguments
    seeds = iter(range(1 << 32, 1 << 33))
    return lambda points: np.frombuffer(
        _native.evaluate(subject, points.tobytes(), settings | {"seed": next(seeds)}, points.size // len(start))
    )


def simulation(name: str, function: Any, start: Any, sigma: float, budget: int, tuned: dict[str, Any]) -> None:
    loss = mollifier.branchy(function)
    draws = 20_000 if "rng" in inspect.signature(function).parameters else 1

    def value(x: Any) -> float:
        return float(compiled(loss, start)(np.tile(x, (draws, 1))).mean())

    def ours(seed: int, **settings: Any) -> Any:
        settings.setdefault("sigma", sigma)
        return mollifier.minimize(loss, start, budget=budget, seed=seed, **settings).x

    def theirs(seed: int) -> float:
        recorded = Recorded(compiled(loss, start))
        x = pycma(recorded, start, sigma, budget, seed, [None, None], lambda _: start)
        return value(x) if draws > 1 else min(recorded.values)

    adam = {"method": "adam", "estimator": "score", "samples": 128, "rate_schedule": ("cosine", 1, 0.01)} | tuned
    runs = [(value(ours(seed)), value(ours(seed, **adam)), theirs(seed)) for seed in SIMULATION_SEEDS]
    print_row(f"`{name}`", len(start), f"{budget:,}", *(f"{loss:.4g}" for loss in (value(start), *np.median(runs, 0))))


def all_simulations() -> None:
    print("| Simulation | Inputs | Budget | Start | `minimize` | Tuned Adam | pycma |\n|---" + "|--:" * 6 + "|")
    rng = np.random.default_rng(0)
    simulation("traffic", stochastic_models.city(20), rng.uniform(0, 2, 400), 0.2, 20_000, {"sigma": 0.4, "rate": 0.2})
    orders = stochastic_models.SEASON + rng.normal(0, 1, 300)
    simulation("stores", stochastic_models.stores, orders, 0.4, 20_000, {"sigma": 0.2, "rate": 0.1})
    simulation("cooling", stochastic_models.cooling, rng.normal(0, 0.1, 50), 0.1, 200_000, {"rate": 0.05})
    simulation("hotel", stochastic_models.hotel, rng.uniform(4, 12, 20), 1.0, 50_000, {"rate": 0.5})


def table(name: str, budgets: tuple[int, ...]) -> None:
    problem = mollifier.Problem.built_in(name)

    def theirs(seed: int, width: float) -> list[float]:
        recorded = Recorded(problem)
        bounds = list(problem.bounds[0]) if problem.bounds else [None, None]
        pycma(
            recorded,
            problem.point.copy(),
            width * float(problem.sigma.max()),
            budgets[-1],
            seed,
            bounds,
            lambda _: problem.point.copy(),
        )
        return [min(recorded.values[:budget]) for budget in budgets]

    ours = [[mollifier.minimize(problem, budget=budget, seed=seed).loss for budget in budgets] for seed in TABLE_SEEDS]
    medians = [
        np.median(runs, 0) for runs in (ours, *([theirs(seed, width) for seed in TABLE_SEEDS] for width in (1, 10)))
    ]
    for budget, losses in zip(budgets, np.transpose(medians), strict=True):
        print_row(f"`{name}`", f"{budget:,}", *(f"{loss:.2g}" for loss in losses))


def tables() -> None:
    print("| Problem | Budget | `minimize` | pycma from σ | pycma from 10σ |\n|---" + "|--:" * 4 + "|")
    for name in "pinball-bank", "crowded-table", "steered-pinball":
        table(name, (1920, 19_200))


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "bbob": bbob,
        "noisy": noisy,
        "simulations": all_simulations,
        "tables": tables,
    }
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or parts:
        print(f"\n{name}\n")
        parts[name]()


if __name__ == "__main__":
    main()
