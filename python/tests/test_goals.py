"""Constraints, functions of means and integer inputs, in SciPy's spelling and against SciPy's answers."""

import math
import pickle
from typing import Any

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from known import Refusal
from scipy.optimize import LinearConstraint, NonlinearConstraint

import mollifier
from mollifier import MeanConstraint


def bowl(x: Any) -> Any:
    return (x[..., 0] - 1) ** 2 + (x[..., 1] - 2.5) ** 2


MATRIX = np.array([[1.0, -2.0], [-1.0, -2.0]])


@pytest.mark.parametrize(
    "constraints",
    [
        {"type": "ineq", "fun": lambda x: x[0] - 2 * x[1] + 2},
        [
            {"type": "eq", "fun": lambda x, total: x.sum() - total, "args": (2,)},
            {"type": "ineq", "fun": lambda x: x - 0.5},
        ],
        LinearConstraint(MATRIX, [-2, -6], np.inf),
        (LinearConstraint(scipy.sparse.csr_array(MATRIX), -2, 9), NonlinearConstraint(lambda x: x @ x, 0.5, 1)),
    ],
)
def test_the_constraints_of_scipy_give_its_answer(constraints: Any) -> None:
    right = scipy.optimize.minimize(bowl, [0.0, 0.8], constraints=constraints, method="SLSQP", tol=1e-12)
    found = mollifier.minimize(bowl, [2, 0], sigma=0.5, batched=True, constraints=constraints, budget=3000)
    assert found.x == pytest.approx(right.x, abs=1e-3) and found.success and found["maxcv"] <= 1e-6
    assert all(one.met and one.std_error == 0 for one in found.constraints) and found.found_by in ("cma-es", "descent")
    assert pickle.loads(pickle.dumps(found)).constraints == found.constraints


def test_integrality_gives_the_answer_of_milp() -> None:
    cost = np.array([-3.0, -2.0, -1.5])
    shared: Any = {
        "integrality": [1, 1, 0],
        "constraints": LinearConstraint([[2.2, 1.3, 1.2], [1, 3, 0]], ub=[10, 7.5]),
    }
    right = scipy.optimize.milp(cost, bounds=scipy.optimize.Bounds(0, 9), **shared)
    found = mollifier.minimize(lambda x: x @ cost, [0, 0, 0], sigma=1, batched=True, bounds=(0, 9), **shared)
    assert found.x[:2].tolist() == right.x[:2].round().tolist() and found.fun == pytest.approx(right.fun, abs=1e-3)


def test_a_point_with_structure_reaches_the_constraint_and_the_flags() -> None:
    found = mollifier.minimize(
        lambda p: (p["count"] - 7.4) ** 2 + (p["size"] - 2) @ (p["size"] - 2),
        {"count": 0, "size": [0, 0]},
        sigma=1,
        integrality={"count": True, "size": False},
        constraints={"type": "ineq", "fun": lambda p: 1 - p["size"][0]},
        budget=3000,
    )
    assert found.x["count"] == 7 and found.x["size"] == pytest.approx([1, 2], abs=1e-2)


def draw(x: Any, rng: Any) -> Any:
    value = x[0] + x[1] * rng.normal()
    return [value, value * value]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_moments_are_fitted_and_constrained(is_compiled: bool) -> None:
    def batched(x: Any, seeds: Any) -> Any:
        value = x[:, 0] + x[:, 1] * scipy.special.ndtri((seeds + 0.5) / 2**31)
        return np.stack([value, value * value], 1)

    loss: Any = mollifier.branchy(draw) if is_compiled else batched
    settings: Any = {"sigma": 0.3, "budget": 50_000} | (
        {} if is_compiled else {"batched": True, "noisy": True, "outputs": 2}
    )
    fit = mollifier.minimize(loss, [0, 1], of_means=lambda m: (m[0] - 1) ** 2 + (m[1] - 5) ** 2 / 9, **settings)
    assert fit.x == pytest.approx([1, 2], abs=0.12) and (abs(fit.means - [1, 5]) < 6 * fit.mean_std_errors).all()

    # With a variance of at least 1 and a second moment of at most 5, the least mean is −2.
    constraints = [MeanConstraint(1, ub=5), MeanConstraint(lambda m: m[1] - m[0] ** 2, lb=1)]
    found = mollifier.minimize(loss, [0, 2], constraints=constraints, **settings)
    assert found.x == pytest.approx([-2, 1], abs=0.15) and found.feasible
    assert all(0.01 < one.std_error < 0.15 for one in found.constraints)


def test_constraints_that_nothing_meets_are_no_success() -> None:
    constraints = [LinearConstraint([1, 0], lb=3), LinearConstraint([1, 0], ub=1)]
    found = mollifier.minimize(bowl, [0, 0], sigma=1, batched=True, constraints=constraints, budget=2000)
    assert (found.success, found.feasible, found.status) == (False, False, 2) and found.maxcv >= 1
    assert "does not meet constraint" in found.message


@pytest.mark.parametrize("on_failure", ["error", "skip"])
def test_an_exception_in_a_constraint_comes_through(on_failure: Any) -> None:
    def constraint(x: Any) -> Any:
        if x[0] > 0.5:
            raise Refusal
        return 1.0

    for loss in bowl, mollifier.Problem.built_in("triangle"):
        with pytest.raises(Refusal):
            mollifier.minimize(
                loss, [0, 0], sigma=1, constraints={"type": "ineq", "fun": constraint}, on_failure=on_failure
            )


def test_a_loss_with_several_outputs_may_raise() -> None:
    def loss(x: Any) -> Any:
        if x[0] > 3:
            raise Refusal
        return [bowl(x), x[1]]

    settings: Any = {"sigma": 2, "outputs": 2, "constraints": MeanConstraint(1, ub=2), "budget": 2000}
    with pytest.raises(Refusal):
        mollifier.minimize(loss, [0, 0], **settings)
    assert mollifier.minimize(loss, [0, 0], on_failure="worst", **settings).x == pytest.approx([1, 2], abs=1e-3)


def test_a_search_takes_integers_and_linear_constraints() -> None:
    search = mollifier.Search([0, 0], sigma=1, integrality=True, constraints=LinearConstraint([1, 1], ub=2), budget=300)
    while points := search.ask():
        search.tell(search.missing, bowl(np.array(points)))
        search = pickle.loads(pickle.dumps(search))
    assert search.minimum is not None and search.minimum.fun == 1.25
    with pytest.raises(mollifier.Error, match="must be linear"):
        mollifier.Search([0, 0], sigma=1, constraints={"type": "ineq", "fun": bowl})


def test_the_methods_and_the_time_limit() -> None:
    for method in "cma-es", "descent":
        settings: Any = {"method": method, "evaluation_time": 1e-6, "time_limit": 0.1}
        found = mollifier.minimize(bowl, [0, 0], sigma=1, batched=True, **settings)
        assert (found.found_by, found.stop) == (method, "time") and "time limit" in found.message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constraints": {"type": "le", "fun": bowl}}, "'eq' or 'ineq'"),
        ({"constraints": [bowl]}, "constraint 0 must be a dict as in SciPy"),
        ({"constraints": LinearConstraint([1, 1, 1], ub=1)}, "there are 2 inputs"),
        ({"constraints": LinearConstraint([1, 1], ub=1, keep_feasible=True)}, "keep_feasible cannot be obeyed"),
        ({"constraints": NonlinearConstraint(bowl, [0, 0], 1)}, "has 1 values, but 2 in lb"),
        ({"constraints": MeanConstraint(1, ub=0)}, "say how many with outputs="),
        ({"constraints": MeanConstraint(lambda m: [m, m], ub=0)}, "returned 2 numbers, but 1"),
        ({"constraints": MeanConstraint(0)}, "has no limit"),
        ({"of_means": 3}, "must be a function"),
        ({"integrality": [0, 2]}, "True or 1"),
        ({"time_limit": -1}, "positive and finite"),
        ({"time_limit": math.nan}, "positive and finite"),
    ],
)
def test_mistakes_are_named(settings: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        mollifier.minimize(bowl, [0, 0], sigma=1, **settings)
