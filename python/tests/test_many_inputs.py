"""`subspace`, `terms` and `outcomes` on losses in Python, against closed forms."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pytest
from known import bits
from test_clusters import Post

import mollifier
from mollifier import branchy

INPUTS = 120
POINT = np.linspace(-1, 1, INPUTS)
WEIGHTS = np.linspace(1, 2, INPUTS)
DENSITIES = np.array([NormalDist().pdf(x) for x in POINT])
DIRECTION = WEIGHTS / np.linalg.norm(WEIGHTS)


def by_loop(x: Any) -> Any:
    total = 0
    for weight, own in zip(WEIGHTS, x, strict=True):
        if own > 0:
            total += weight
    return total


def by_product(x: Any) -> Any:
    return WEIGHTS @ (x > 0)


def by_mean(x: Any) -> Any:
    return INPUTS * np.mean(np.where(x > 0, WEIGHTS, 0))


def by_list(x: Any) -> Any:
    losses = [0.0 if x[i] > 0 else WEIGHTS[i] for i in range(INPUTS)]
    return -sum(losses)


def by_rows(x: Any) -> Any:
    totals = np.zeros(10)
    for row, weights in zip(x.reshape(-1, 10), WEIGHTS.reshape(-1, 10), strict=True):
        totals = totals + weights * (row > 0)
    return totals.sum()


def squared(x: Any) -> Any:
    return by_loop(x) ** 2


def ridge(x: Any) -> Any:
    along = DIRECTION @ (x - POINT)
    return np.sin(2 * along) + 0.02 * np.floor(50 * np.sin(along))


def assert_right(estimate: mollifier.Estimate, truth: Any, least_gain: float, textbook: mollifier.Estimate) -> None:
    # The squared error has a standard error of 13% of its mean here, so this allows 4 of those.
    variance = np.square(estimate.std_error).sum()
    assert np.square(estimate.gradient - truth).sum() < 1.6 * variance
    assert least_gain * variance < np.square(textbook.std_error).sum()


def estimate(function: Any, **settings: Any) -> mollifier.Estimate:
    return mollifier.estimate(branchy(function), POINT, sigma=1, samples=4096, **settings)


@pytest.mark.parametrize("function", [by_loop, by_product, by_mean, by_list, by_rows])
def test_a_sum_splits_however_it_is_written(function: Any) -> None:
    chosen = estimate(function)
    assert chosen.choice is not None and chosen.choice.startswith("terms, because") and chosen.cost <= 4096
    assert_right(chosen, WEIGHTS * DENSITIES, 100, estimate(function, estimator="score"))


def test_what_is_no_sum_still_has_outcomes() -> None:
    with pytest.raises(mollifier.Error, match="`terms` finds no term"):
        estimate(squared, estimator="terms")
    chances = np.array([NormalDist().cdf(x) for x in POINT])
    truth = DENSITIES * WEIGHTS * (WEIGHTS + 2 * (WEIGHTS @ chances - WEIGHTS * chances))
    assert_right(estimate(squared, estimator="outcomes"), truth, 50, estimate(squared, estimator="score"))


def test_a_loss_of_one_direction_gets_subspace() -> None:
    chosen = estimate(ridge)
    assert chosen.choice is not None and chosen.choice.startswith("subspace, because")
    # The floor rises by 0.02 each time that the sine passes a fiftieth.
    along = np.linspace(-8, 8, 2_000_001)
    values = np.sin(2 * along) + 0.02 * np.floor(50 * np.sin(along))
    slope = np.sum(values * along * np.exp(-(along**2) / 2)) * (along[1] - along[0]) / np.sqrt(2 * np.pi)
    error = np.linalg.norm(chosen.std_error)
    assert np.linalg.norm(chosen.gradient - slope * DIRECTION) < 4 * error < 0.1 * slope


@pytest.mark.parametrize(("function", "estimator"), [(by_loop, "auto"), (squared, "outcomes"), (ridge, "subspace")])
def test_workers_give_the_bits_of_a_local_run(function: Any, estimator: str) -> None:
    assert bits(estimate(function, estimator=estimator, executor=Post())) == bits(
        estimate(function, estimator=estimator)
    )


@pytest.mark.parametrize("estimator", ["terms", "outcomes"])
def test_a_plain_function_is_told_what_it_lacks(estimator: str) -> None:
    with pytest.raises(mollifier.Error, match="Python's `branchy`"):
        mollifier.estimate(by_loop, POINT, sigma=1, estimator=estimator)
