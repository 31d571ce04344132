"""Gradients through a function's own draws, against `score` at a small σ, which needs no draws but blurs.

It prints the root of the mean squared error over seeds, in percent of the gradient's length. `score` gets the σ that is
best for it, at the same cost and in the same CPU time.
"""

import math
import time
import warnings
from typing import Any

import numpy as np

import mollifier

COST = 16_384
SEEDS = 40
# Shares of each input.
SIGMAS = (0.02, 0.05, 0.1, 0.2)


def waiting(x: Any, rng: Any) -> Any:
    tries = 0
    while rng.random() >= max(x[0], 0.01):
        tries += 1
    return tries


def race(x: Any, rng: Any) -> Any:
    return rng.exponential(abs(x[0])) < rng.exponential(abs(x[1]))


def outbreak(x: Any, rng: Any) -> Any:
    healthy, sick = 197, 3
    for _ in range(30):
        infections = rng.binomial(healthy, 1 - (1 - abs(x[0]) / 100) ** sick)
        sick += infections - rng.binomial(sick, abs(x[1]))
        healthy -= infections
    return 200 - healthy


def bookings(x: Any, rng: Any) -> Any:
    """100 guests, each of whom comes with a chance of their own, to 50 rooms."""
    guests = np.sum(rng.random(100) < x)
    return guests - 4 * max(guests - 50, 0)


def error_and_seconds(loss: Any, point: Any, truth: Any, **settings: Any) -> tuple[float, float]:
    start = time.process_time()
    runs = [mollifier.estimate(loss, point, seed=seed, threads=1, **settings) for seed in range(1, SEEDS + 1)]
    squares = np.mean([np.sum((run.gradient - truth) ** 2) for run in runs])
    return 100 * math.sqrt(squares / np.sum(truth**2)), time.process_time() - start


def row(function: Any, point: Any) -> str:
    loss = mollifier.branchy(function)
    truth = mollifier.estimate(loss, point, sigma=0, samples=64 * COST).gradient
    error, seconds = error_and_seconds(loss, point, truth, sigma=0, samples=COST)
    mollifier.estimate(loss, point, sigma=SIGMAS[0] * point, estimator="score")
    at_cost, at_time = [], []
    for share in SIGMAS:
        settings = {"sigma": share * point, "estimator": "score"}
        rival, rival_seconds = error_and_seconds(loss, point, truth, samples=COST, **settings)
        at_cost.append(rival)
        samples = int(COST * seconds / rival_seconds)
        at_time.append(error_and_seconds(loss, point, truth, samples=samples, **settings)[0])
    return f"| `{function.__name__}` | {len(point)} | {error:.2g} | {min(at_cost):.2g} | {min(at_time):.2g} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Loss | Inputs | `draws` | `score` at equal cost | at equal time |\n|---|--:|--:|--:|--:|")
    for case in [
        (waiting, [0.25]),
        (race, [1.0, 2.0]),
        (outbreak, [0.2, 0.25]),
        (bookings, np.linspace(0.2, 0.8, 100)),
    ]:
        print(row(case[0], np.array(case[1])), flush=True)
