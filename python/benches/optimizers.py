"""The default optimizer against CMA-ES: the median of the least loss over 9 seeds, at two budgets.

It needs `pip install . cma`. Both start at the problem's point, with its sigma and its bounds. CMA-ES also gets a wider
start, since it cannot know the loss's scale, and runs with its own population and restarts, or with 128 samples.
"""

import statistics
import warnings
from typing import Any

import mollifier

with warnings.catch_warnings(action="ignore"):
    import cma  # type: ignore[import-not-found,import-untyped,unused-ignore]

PROBLEMS = ["pinball-bank", "crowded-table", "steered-pinball"]
BUDGETS = [1920, 19200]
SEEDS = range(1, 10)


def cma_es(problem: mollifier.Problem, seed: int, width: float, population: int | None) -> list[float]:
    """The least loss within each budget. A run that stops starts again with twice the population."""
    losses: list[float] = []
    while len(losses) < BUDGETS[-1]:
        options: dict[str, Any] = {"seed": seed + 100 * len(losses), "verbose": -9}
        options |= {"popsize": population} if population else {}
        options |= {"bounds": list(problem.bounds[0])} if problem.bounds else {}
        search = cma.CMAEvolutionStrategy(problem.point.copy(), width * float(problem.sigma.max()), options)
        while not search.stop() and len(losses) < BUDGETS[-1]:
            points = search.ask()
            losses += [float(problem(point)) for point in points]
            search.tell(points, losses[-len(points) :])
        population = 2 * search.popsize
    return [min(losses[:budget]) for budget in BUDGETS]


def ours(problem: mollifier.Problem, seed: int) -> list[float]:
    return [mollifier.minimize(problem, budget=budget, seed=seed).loss for budget in BUDGETS]


def show(name: str, method: str, runs: list[list[float]]) -> None:
    medians = (f"{statistics.median(losses):10.2g}" for losses in zip(*runs, strict=True))
    print(f"{name:16}{method:32}", *medians, flush=True)


def main() -> None:
    print(f"{'':48}", *(f"{budget:10}" for budget in BUDGETS))
    for name in PROBLEMS:
        problem = mollifier.Problem.built_in(name)
        show(name, "mollifier", [ours(problem, seed) for seed in SEEDS])
        for width, population in [(1, 128), (10, None)]:
            method = f"CMA-ES, {width} sigma, {population or 'own'} samples"
            show(name, method, [cma_es(problem, seed, width, population) for seed in SEEDS])


if __name__ == "__main__":
    main()
