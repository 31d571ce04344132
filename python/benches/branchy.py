"""Losses under `branchy`, against the same functions in CPython and in Numba, as a Markdown table.

Each time is that of one whole estimate with `score` and mirrored samples on one thread, and the least of several. The
turns alternate, so that a busy machine slows all alike.
"""

import inspect
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

import mollifier

SAMPLES = 2**15
CPYTHON_SAMPLES = 256
FIRST_SAMPLES = 1024
TURNS = 15

DISCS = ((-0.25, -0.08, 0.16), (0.08, 0.22, 0.17), (0.38, -0.16, 0.15))


def pinball(launch: Any) -> Any:
    """The scene `pinball-bank`: reals, and branches that are seldom taken."""
    x, y, vx, vy = -0.86, -0.36, launch[0], launch[1]
    for _ in range(96):
        x, y = x + 0.018 * vx, y + 0.018 * vy
        if abs(x) > 0.96:
            x, vx = math.copysign(0.96, x), -0.92 * vx
        if abs(y) > 0.54:
            y, vy = math.copysign(0.54, y), -0.92 * vy
        for cx, cy, radius in DISCS:
            square = (x - cx) * (x - cx) + (y - cy) * (y - cy)
            if square < radius * radius:
                distance = math.sqrt(square)
                nx, ny = (x - cx) / distance, (y - cy) / distance
                push = 1.92 * min(vx * nx + vy * ny, 0.0)
                x, y, vx, vy = cx + radius * nx, cy + radius * ny, vx - push * nx, vy - push * ny
        vx, vy = 0.996 * vx, 0.996 * vy
    return (x - 0.78) ** 2 + (y - 0.3) ** 2 + 0.0025 * (launch[0] ** 2 + launch[1] ** 2)


CROSSINGS = 100
ROADS = 4 * CROSSINGS
ONWARD = np.random.default_rng(0).permutation(ROADS)


def traffic(offsets: Any) -> int:
    """Cars that wait at signals: lists of integers, and a table of where each road leads."""
    queues = [1 if road % 5 == 0 else 0 for road in range(ROADS)]
    moves = 0
    for tick in range(10):
        before = queues.copy()
        for road in range(ROADS):
            if before[road] > 0 and (tick % 4 < offsets[road // 4]) == (road % 2 == 0):
                queues[road] -= 1
                queues[ONWARD[road]] += 1
                moves += 1
    return -moves


def shop(levels: Any, rng: Any) -> float:
    """A stock under random demand: draws, and a loop that each sample ends at its own time."""
    stock, clock, profit = levels[1], 0.0, 0.0
    while clock < 50:
        clock += rng.exponential(1.0)
        sold = min(stock, rng.uniform(0, 4))
        stock -= sold
        profit += sold - 0.05 * stock
        if stock < levels[0]:
            stock = levels[1]
            profit -= 5
    return -profit


CASES: list[tuple[Callable[..., float], Any, float]] = [
    (pinball, np.array([1.65, 0.12]), 0.02),
    (traffic, np.random.default_rng(1).uniform(1, 3, CROSSINGS), 0.2),
    (shop, np.array([3.0, 20.0]), 1.0),
]


def in_numba(loss: Callable[..., float]) -> Any:
    one: Any = numba.njit(loss)

    def batch(points: Any) -> Any:
        values = np.empty(len(points))
        for i in range(len(points)):
            values[i] = one(points[i])
        return values

    return numba.njit(batch)


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def row(loss: Callable[..., float], point: Any, sigma: float) -> str:
    draws = "rng" in inspect.signature(loss).parameters
    estimate: Any = partial(mollifier.estimate, point=point, sigma=sigma, estimator="score", sampler="mirrored")
    plain = (lambda x, seed: loss(x, np.random.default_rng(seed))) if draws else loss
    runs = {
        "branchy": partial(estimate, mollifier.branchy(loss), samples=SAMPLES, threads=1),
        "CPython": partial(estimate, plain, noisy=draws, samples=CPYTHON_SAMPLES),
    }
    # A batched loss gets a seed for each point, from which Numba cannot make a generator.
    if not draws:
        runs["Numba"] = partial(estimate, in_numba(loss), samples=SAMPLES, batched=True, batch_size=SAMPLES)
    first = {name: seconds_of(partial(runs[name], samples=FIRST_SAMPLES)) for name in runs if name != "CPython"}
    least = np.min([[seconds_of(run) for run in runs.values()] for _ in range(TURNS)], axis=0)
    each = {name: seconds / run.keywords["samples"] for (name, run), seconds in zip(runs.items(), least, strict=True)}
    cells = [f"`{loss.__name__}`", f"{1e6 * each['branchy']:.2g} µs", f"{each['CPython'] / each['branchy']:,.0f}"]
    cells.append("–" if draws else f"{each['Numba'] / each['branchy']:.1f}")
    cells += [f"{first[name]:.2f} s" if name in first else "–" for name in ("branchy", "Numba")]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| Loss | Time of a sample | CPython | Numba | First result | Numba's first result |")
    print("|---" + "|--:" * 5 + "|")
    for case in CASES:
        print(row(*case), flush=True)
