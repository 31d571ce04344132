"""Judging independent runs of an estimator that gives no error bar of its own."""

from typing import Any

import numpy as np


def assert_mean(runs: Any, truth: Any) -> None:
    """Their mean is within 4 standard errors of the truth.

    Each standard error must be below an eightieth of its truth, so a mean that is off by a tenth is 8 of them away.
    """
    numbers, truth = np.asarray(runs, float), np.asarray(truth, float)
    mean, error = numbers.mean(0), numbers.std(0, ddof=1) / len(numbers) ** 0.5
    assert np.all(abs(mean - truth) <= 4 * error + 1e-5 * abs(truth).max()), f"{mean} ± {error} misses {truth}"
    assert np.all((error < abs(truth) / 80) | (truth == 0)), f"{mean} ± {error} is too rough to judge"
