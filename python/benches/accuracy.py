"""Print each estimator's relative error on the built-in problems, at equal cost and at equal time, as Markdown tables.

python python/benches/accuracy.py [cost] [time]
"""

import math
import sys
import time
import warnings
from typing import Any

import numpy as np

import mollifier

PROBLEMS = ["triangle-distance", "triangle", "pinball-bank", "steered-pinball", "sphere", "half-space", "staircase"]
ESTIMATORS = [
    *["crisp", "pathwise", "textbook", "score", "difference", "least-squares", "bundled", "corrected", "crossing"],
    *["subspace", "terms", "outcomes", "auto"],
]
# The others are biased on most of these problems, or far behind at equal cost already.
TIMED_ESTIMATORS = ["textbook", "score", "corrected", "crossing", "subspace", "terms", "outcomes", "auto"]
COST = 1024
SEEDS_AT_EQUAL_COST = 100
# At equal time, each estimator gets the time that `textbook` takes for this cost.
TIMED_COST = 16_384
SEEDS_AT_EQUAL_TIME = 20
# A time counts as equal within this factor. The error is then scaled by the root of what is left of the ratio.
TIME_TOLERANCE = 1.5
MOST_TRIES = 8
REFERENCE_COST = 2**20


class Bench:
    """One problem, and a long run to measure against."""

    def __init__(self, name: str) -> None:
        self.problem = mollifier.Problem.built_in(name)
        reference = mollifier.estimate(self.problem, samples=REFERENCE_COST, seed=10**6)
        self.gradient = np.asarray(reference.gradient)
        self.doubt = float(np.square(reference.std_error).sum())

    def runs(self, estimator: str, cost: int, seeds: int) -> list[mollifier.Estimate]:
        """No runs, if the estimator does not apply or the cost is too low for it."""
        settings: Any = (
            {"estimator": "score", "sampler": "mirrored"} if estimator == "textbook" else {"estimator": estimator}
        )
        each = {"pathwise": 4, "bundled": 4, "corrected": 1 + 3 / 32, "difference": 2 * len(self.gradient)}
        samples = int(cost / each.get(estimator, 1))
        try:
            return [
                mollifier.estimate(self.problem, samples=samples, seed=seed, threads=1, **settings)
                for seed in range(seeds)
            ]
        except ValueError:
            return []

    def seconds(self, estimator: str, cost: int) -> float | None:
        """The CPU time of one run."""
        start = time.process_time()
        runs = self.runs(estimator, cost, 3)
        return (time.process_time() - start) / len(runs) if runs else None

    def error(self, runs: list[mollifier.Estimate], time_ratio: float = 1.0) -> float | None:
        """The root of the mean squared error over the gradient's length, without the reference's own error."""
        if not runs:
            return None
        gradients = np.array([run.gradient for run in runs])
        variance = gradients.var(axis=0).sum()
        square_bias = np.square(gradients.mean(axis=0) - self.gradient).sum() - self.doubt
        return math.sqrt(max(square_bias + time_ratio * variance, 0) / (np.square(self.gradient).sum() - self.doubt))

    def at_equal_cost(self, estimator: str) -> float | None:
        return self.error(self.runs(estimator, COST, SEEDS_AT_EQUAL_COST))

    def at_equal_time(self, estimator: str) -> float | None:
        allowed = self.seconds("textbook", TIMED_COST) or math.nan
        cost = TIMED_COST
        for _ in range(MOST_TRIES):
            seconds = self.seconds(estimator, cost)
            if seconds is None:
                return None
            if 1 / TIME_TOLERANCE < seconds / allowed < TIME_TOLERANCE:
                return self.error(self.runs(estimator, cost, SEEDS_AT_EQUAL_TIME), seconds / allowed)
            cost = math.ceil(cost * allowed / seconds)
        return None


def percent(error: float | None) -> str:
    return "–" if error is None else f"{float(f'{100 * error:.2g}'):g}"


def main() -> None:
    warnings.simplefilter("ignore")
    benches = [Bench(name) for name in PROBLEMS]
    measures = {"cost": Bench.at_equal_cost, "time": Bench.at_equal_time}
    for table in sys.argv[1:] or measures:
        print(
            f"| Equal {table} | "
            + " | ".join(f"`{name}`" for name in PROBLEMS)
            + " |\n|---"
            + "|--:" * len(PROBLEMS)
            + "|"
        )
        for estimator in TIMED_ESTIMATORS if table == "time" else ESTIMATORS:
            print(
                f"| `{estimator}` | "
                + " | ".join(percent(measures[table](bench, estimator)) for bench in benches)
                + " |"
            )
        print()


if __name__ == "__main__":
    main()
