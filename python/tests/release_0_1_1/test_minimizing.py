"""Minimizing, as written for release 0.1.1. Frozen: never edit this file. See docs/stability.md."""

import math
from typing import Any

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import mollifier

from .support import assert_close

START = [2.0, 3.0]


def bowl(x: Any) -> Any:
    return (x[0] - 1) ** 2 + (x[1] + 1) ** 2


@pytest.mark.parametrize("method", ["cma-es", "descent"])
def test_a_method_alone(method: Any) -> None:
    minimum = mollifier.minimize(bowl, START, sigma=0.5, method=method, budget=2000, evaluation_time=1e-5)
    assert_close(minimum.x, [1, -1])
    assert minimum.found_by == method and minimum.feasible and not minimum.constraints and minimum.maxcv == 0
    assert (minimum.means, minimum.mean_std_errors) == (minimum.loss, 0)


def test_a_time_limit() -> None:
    assert mollifier.minimize(bowl, START, sigma=0.5, time_limit=0.05, iterations=10**9).stop == "time"


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([1, 1], lb=2),
        [NonlinearConstraint(lambda x: x[0] + x[1], 2, math.inf)],
        {"type": "ineq", "fun": lambda x, least: x[0] + x[1] - least, "args": (2,)},
        {"type": "eq", "fun": lambda x: x[0] + x[1] - 2},
    ],
)
def test_constraints_in_the_forms_of_scipy(constraints: Any) -> None:
    minimum = mollifier.minimize(bowl, START, sigma=0.5, budget=2000, constraints=constraints)
    assert_close(minimum.x, [2, 0])
    assert minimum.feasible and minimum["maxcv"] < 1e-5


def test_a_constraint_that_cannot_be_met() -> None:
    beyond = LinearConstraint([1, 0], lb=5)
    minimum = mollifier.minimize(bowl, START, sigma=0.5, budget=1000, bounds=(-3, 3), constraints=beyond)
    (found,) = minimum.constraints
    assert isinstance(found, mollifier.ConstraintValue) and (found.std_error, found.limits) == (0, (5, math.inf))
    assert_close([found.value, found.violation, minimum.maxcv], [3, 2, 2])
    assert (found.met, minimum.feasible, minimum.success, minimum.status) == (False, False, False, 2)


@pytest.mark.parametrize(
    "limit", [mollifier.MeanConstraint(1, 0.5, 9), mollifier.MeanConstraint(fun=lambda means: -means[1], ub=-0.5)]
)
def test_a_function_of_means_and_a_constraint_on_them(limit: mollifier.MeanConstraint) -> None:
    def shifted(x: Any, seed: int) -> Any:
        return x + (seed % 7 - 3) / 30

    assert limit.fun is not None and limit.lb < limit.ub
    minimum = mollifier.minimize(
        shifted, START, sigma=0.5, budget=4000, noisy=True, outputs=2, of_means=bowl, constraints=limit
    )
    assert_close(minimum.x, [1, 0.5], 0.2)
    assert_close(minimum.means, [1, 0.5], 0.2)
    assert minimum.mean_std_errors.shape == (2,) and minimum.constraints[0].std_error > 0


def test_whole_numbers() -> None:
    minimum = mollifier.minimize(lambda x: bowl(x - 0.25), START, sigma=1, budget=2000, integrality=[True, False])
    assert minimum.x[0] == 1
    assert_close(minimum.x, [1, -0.75])


def test_failures() -> None:
    def fragile(x: Any) -> Any:
        if x[0] < 1.5:
            raise ZeroDivisionError
        return bowl(x)

    with pytest.raises(ZeroDivisionError) as caught:
        mollifier.minimize(fragile, [9.0, 3.0], sigma=0.5, on_failure="error")
    best = vars(caught.value)["best"]
    assert isinstance(best, mollifier.Best) and best.loss == bowl(best.x) <= 80
    assert mollifier.minimize(fragile, START, sigma=0.5, budget=2000, on_failure="skip").loss < bowl(START)
    assert_close(mollifier.minimize(fragile, START, sigma=0.5, budget=2000, on_failure="worst").x, [1.5, -1], 0.1)


def test_a_search_takes_the_options() -> None:
    search = mollifier.Search(
        START,
        sigma=1,
        budget=1000,
        method="cma-es",
        evaluation_time=1e-5,
        integrality=True,
        constraints=LinearConstraint([1, 1], lb=2),
        on_failure="worst",
    )
    while search.minimum is None:
        search.tell(np.arange(len(search.ask())), [bowl(x) if x[1] < 4 else math.nan for x in search.ask()])
    assert search.minimum.x.tolist() == [2, 0]
