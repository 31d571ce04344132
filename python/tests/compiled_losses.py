"""Losses for `branchy` whose smoothed gradients have closed forms."""

import inspect
import math
from statistics import NormalDist
from typing import Any

import numpy as np

import mollifier

AT = np.array([0.2, -0.4])
SIGMA = 0.5
JUMP = 3.0


def ledge(x: Any) -> Any:
    total = x[0] * x[0] + 2 * x[1]
    if x[0] > 0.5:  # the jump
        total += JUMP
    return total


# The smoothed gradient of `ledge` at `AT`, and the part of it that derivatives see.
SLOPE = np.array([2 * AT[0], 2.0])
GRADIENT = SLOPE + [JUMP * NormalDist(AT[0], SIGMA).pdf(0.5), 0]


def lottery(x: Any, rng: Any) -> Any:
    """Its mean is the normal distribution function of `x[0]`."""
    return 1.0 if rng.normal(0, 1) < x[0] else 0.0


LOTTERY_SLOPE = NormalDist(0, math.hypot(1, SIGMA)).pdf(AT[0])


def root(x: Any) -> Any:
    return math.sqrt(x[0]) + x[1] * x[1]  # the failure


def endless(x: Any) -> Any:
    total = 1.0
    while total > x[0]:  # the loop
        total += 1.0
    return total


@mollifier.branchy
def decorated(x: Any) -> Any:
    """A line."""
    return 3 * x[0]


class Line:
    def __init__(self, slope: float) -> None:
        self.slope = slope

    def __call__(self, x: Any) -> Any:
        return self.slope * x[0]

    @mollifier.branchy
    def method(self, x: Any) -> Any:
        return self.slope * x[0]


def line_of(function: Any, comment: str) -> int:
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if line.rstrip().endswith(comment))


def plain_slope(loss: Any, point: Any = (1.0,), **settings: Any) -> Any:
    """The loss's own gradient. Only a compiled loss has one."""
    return mollifier.estimate(loss, point, sigma=1, estimator="crisp", **settings).gradient


def assert_covers(estimate: mollifier.Estimate, truth: Any) -> None:
    """Within 4 standard errors, which are small enough to tell a gradient with its jump from one without."""
    assert np.all(abs(estimate.gradient - truth) <= 4 * estimate.std_error + 1e-5), f"{estimate}\nmisses {truth}"
    assert np.all(estimate.std_error < 0.1), estimate
