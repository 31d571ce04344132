"""Code that `branchy` accepts. Frozen: never edit this file. See docs/stability.md."""

import bisect
import copy
import enum
import functools
import heapq
import itertools
import math
from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special


def step(x: Any) -> Any:
    if x[0] > 0:
        return 1.0
    return 0.0


def control(x: Any) -> Any:
    total = 0.0
    for i in range(9):
        if i % 3 == 0 and not x[0] < 0 or 5 < x[1] < 6:
            continue
        if total > 4 * x[1]:
            break
        total += x[0] if i & 1 else x[1]
    else:
        total -= 1
    while total < 7:
        total += 1 + abs(x[2])
    assert total > 0
    if total > 1e9:
        raise ValueError("too large")
    match int(x[1]) // 2:
        case 0:
            return total + sum(x[0] * k for k in range(int(3 * x[1])))
        case _:
            return -total


class Mode(enum.Enum):
    IDLE = 0
    BUSY = 1


class Pair(NamedTuple):
    low: Any
    high: Any


@dataclass
class Tank:
    level: Any
    mode: Mode = Mode.IDLE

    def fill(self, amount: Any) -> None:
        self.level += amount
        self.mode = Mode.BUSY

    @property
    def room(self) -> Any:
        return 9 - self.level


def containers(x: Any) -> Any:
    tank = Tank(x[0])
    same, before = tank, copy.copy(tank)
    word, last = "down", None
    queue, heap = deque([x[2]]), [x[1]]
    if x[0] > 0:
        same.fill(x[1])
        word, last = "up", 2.0
        queue.append(x[0])
        heapq.heappush(heap, x[0])
    table = {"pair": Pair(min(x), max(x))}
    low, high = table["pair"]
    items = [value * 2 for value in x]
    items[int(x[1] > 1)] = 5.0
    first, *rest = items[::-1]
    flags = (tank.mode is Mode.BUSY) + 2 * (word == "up") + 4 * (last is None)
    return tank.room + before.level + flags + len(queue) + heapq.heappop(heap) + high - low + first + rest[1]


def built_in(x: Any) -> Any:
    ranked = sum(i * a * b for i, (a, b) in enumerate(zip(sorted(x), reversed(list(x)), strict=True)))
    kept = sum(map(math.exp, filter(lambda value: value > 0, x)))
    counts = round(3 * x[0]) + divmod(x[1], 0.3)[1] + float(any(x > 1)) + bool(all(x > 0)) + math.floor(x[2])
    folded = functools.reduce(lambda a, b: a * b, itertools.accumulate(x))
    return ranked + kept + counts + folded + bisect.bisect([0, 1, 2], x[1]) + math.hypot(x[0], math.sin(x[1]))


def arrays(x: Any) -> Any:
    square = np.outer(x, x) + np.eye(3)
    square[0] *= 1.0
    joined = np.concatenate([x, np.stack([x, -x]).reshape(-1)])
    linear = np.linalg.solve(square, x) @ np.linalg.inv(square).dot(x) + np.linalg.det(np.linalg.cholesky(square))
    ordered = np.sort(x)[0] + x[np.argsort(x)[1]] + x[np.argmax(x)] + np.searchsorted([0.0, 1.0], x[0])
    shaped = np.where(x > 0, np.cumsum(x), np.clip(x, -0.1, 1)).mean() + np.interp(x[0], [0, 1], [2, 5])
    summed = np.einsum("i,ij,j", x, square, x) + np.convolve(x, x)[1] + np.gradient(x)[0] + np.cov(square)[0, 1]
    counted = np.histogram(x, bins=[-1, 0, 2])[0][0] + np.bincount((x > 0).astype(int), minlength=2)[0]
    soft = special.expit(x[0]) + special.erf(x[1]) + special.softmax(x)[0] + special.logsumexp(x)
    fitted = np.polyfit([0, 1, 2], x, 1)[0] + np.linalg.lstsq(np.eye(3), x, rcond=None)[0][1]
    soft += special.gammaln(x[1]) + special.xlogy(x[0], x[1])
    uneven = x[x > 0].sum() + joined[1 : 2 + int(x[1])].sum()
    return linear + ordered + shaped + summed + counted + soft + fitted + uneven + np.linalg.norm(joined)


def draws(x: Any, rng: Any) -> Any:
    """Each output has the mean 1."""
    deck = [0.0, 1.0, 2.0]
    rng.shuffle(deck)
    return np.array(
        [
            2 * rng.random(),
            rng.uniform(0, 2, size=2)[1],
            rng.normal(x[0], 0.5),
            1 + rng.standard_normal() / 2,
            rng.lognormal(-0.125, 0.5),
            rng.exponential(x[0]),
            rng.weibull(1),
            rng.triangular(0, 1, 2),
            rng.gamma(2, 0.5),
            2 * rng.beta(2, 2),
            rng.integers(3),
            rng.choice([0, 4], p=[0.75, 0.25]),
            rng.binomial(4, x[0] / 4),
            rng.poisson(x[0]),
            rng.geometric(0.5) / 2,
            rng.chisquare(4) / 4,
            0.9 * rng.f(9, 20),
            0.8 + rng.pareto(6),
            2 * rng.power(1),
            rng.rayleigh(math.sqrt(2 / math.pi)),
            rng.laplace(1, 0.5),
            rng.gumbel(1 - np.euler_gamma / 2, 0.5),
            rng.logistic(1, 0.5),
            1 + rng.standard_t(9),
            1 + math.atan(rng.standard_cauchy()),
            rng.multivariate_normal([0, 1], [[1, 0.5], [0.5, 1]])[1],
            2 * rng.dirichlet([3, 3])[0],
            rng.negative_binomial(4, 0.8),
            rng.multinomial(2, [0.5, 0.5])[0],
            rng.hypergeometric(5, 5, 2),
            rng.exponential(0.25, rng.poisson(4)).sum(),
            deck[0],
            rng.permutation(3)[0],
        ]
    )
