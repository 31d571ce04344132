"""Frozen: never edit this file. See docs/stability.md."""

import math
from pathlib import Path
from typing import Any

import numpy as np

import mollifier

DATA = Path(__file__).parents[3] / "tests" / "release_0_1" / "data"
# The normal density at 0.5, over 0.2: the slope of a step under a sigma of 0.2, at 0.1 from the edge.
STEP_SLOPE = math.exp(-0.125) / math.sqrt(2 * math.pi) / 0.2


def step(x: Any) -> Any:
    return 1.0 * (x > 0)


def bowl(x: Any) -> Any:
    """Its gradient at (2, 3) is (2, 8) under any noise of mean 0. It takes one point or a batch."""
    return (x[..., 0] - 1) ** 2 + (x[..., 1] + 1) ** 2


def bowl_with_gradient(x: Any) -> Any:
    return bowl(x), 2 * (x - [1, -1])


def assert_close(found: Any, expected: Any, tolerance: float = 0.05) -> None:
    """The tolerance is a share of the expected length. For an estimate it is over 5 standard errors."""
    assert np.shape(found) == np.shape(expected)
    assert np.linalg.norm(np.subtract(found, expected)) <= tolerance * np.linalg.norm(expected), (found, expected)


def assert_types(result: object, **types: Any) -> None:
    for name, expected in types.items():
        assert isinstance(getattr(result, name), expected), name


def assert_fields(estimate: mollifier.Estimate, shape: tuple[int, ...]) -> None:
    assert isinstance(estimate, mollifier.Estimate) and repr(estimate) and estimate._repr_html_()
    assert_types(estimate, estimator=str, choice=str | None, alpha=float | None, sampler=str | None)
    assert_types(estimate, samples=int, evaluations=int, cost=int, seconds=float, converged=bool | None, warnings=list)
    assert np.shape(estimate.value) == np.shape(estimate.value_std_error)
    assert np.shape(estimate.gradient) == np.shape(estimate.std_error) == shape
    assert np.shape(estimate.degrees_of_freedom) == shape and estimate.interval.shape == (*shape, 2)
    assert np.all(estimate.interval[..., 0] <= estimate.gradient)
    assert np.all(estimate.gradient <= estimate.interval[..., 1])
    assert all(isinstance(warning, str) for warning in estimate.warnings)
