"""Gradients through a function's own draws, with a σ of 0, against closed forms."""

import inspect
import json
import math
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from known import assert_calibrated, bits, density
from scipy import special, stats

import mollifier

Function = Callable[..., Any]
BLIND = "blind to jumps"
CERTAIN = "outcome is certain"


def estimate(function: Function, point: Any, sigma: Any = 0, **settings: Any) -> mollifier.Estimate:
    loss = mollifier.branchy(function) if inspect.isfunction(function) else function
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return mollifier.estimate(loss, point, sigma=sigma, **settings)


def slope(mean: Callable[[Any], Any], point: Any) -> Any:
    """The Jacobian of a closed form, by central differences."""
    x = np.array(point, float)
    return np.stack([(np.asarray(mean(x + step)) - mean(x - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))], -1)


def assert_right(found: mollifier.Estimate, truth: Any) -> None:
    """Within 4.5 standard errors, which are small enough to show a fault of a tenth."""
    assert np.all(np.abs(found.gradient - truth) <= 4.5 * found.std_error + 1e-6), f"{truth}\n{found}"
    assert np.linalg.norm(found.std_error) < 0.02 * np.linalg.norm(truth), found


def waiting(x: Any, rng: Any) -> Any:
    tries = 0
    while rng.random() >= x[0]:
        tries += 1
    return tries


def waiting_with_a_carried_uniform(x: Any, rng: Any) -> Any:
    tries, u = 0, rng.random()
    while u >= x[0]:
        tries += 1
        u = rng.random()
    return tries


def ladder(x: Any, rng: Any) -> Any:
    u = rng.random()
    return 1.0 if u < x[0] else 5.0 if u < x[0] + x[1] else -2.0


def ladder_in_a_loop(x: Any, rng: Any) -> Any:
    u, bound = rng.random(), 0.0
    for index, chance in enumerate(special.softmax(x)):
        bound += chance
        if u < bound:
            return index**2
    return 0


def gillespie(x: Any, rng: Any) -> Any:
    total = x[0] + x[1]
    wait = rng.exponential(1 / total)
    return wait + (3.0 if rng.random() * total < x[0] else 0.0)


def stored(x: Any, rng: Any) -> Any:
    u = rng.random(12)
    return np.sum(u[:10] < x[0]) ** 2 + np.sum((x[0] < u[:10]) & (u[:10] < x[1])) + x[1] * u[11]


def branching(x: Any, rng: Any) -> Any:
    alive = 2
    for _ in range(5):
        alive = rng.binomial(rng.poisson(x[0] * alive), x[1])
    return alive


def hierarchical(x: Any, rng: Any) -> Any:
    return rng.poisson(rng.lognormal(x[0], x[1]))


def thinned(x: Any, rng: Any) -> Any:
    u = rng.random()
    return 1.0 if u < 0.5 and rng.random() < x[0] * u else 0.0


def sum_of_two(x: Any, rng: Any) -> Any:
    return rng.choice(3, 2, replace=False, p=x / x.sum()).sum()


def mean_sum_of_two(x: Any) -> Any:
    p = x / x.sum()
    return sum((i + j) * p[i] * p[j] / (1 - p[i]) for i in range(3) for j in range(3) if i != j)


# A function, a point, and the function's expectation.
RIGHT: dict[str, tuple[Function, list[float], Callable[[Any], Any]]] = {
    "coin": (lambda x, rng: x[1] ** 2 * (x[0] > rng.uniform()), [0.3, 2], lambda x: x[0] * x[1] ** 2),
    "waiting": (waiting, [0.25], lambda x: 1 / x[0] - 1),
    "carried": (waiting_with_a_carried_uniform, [0.25], lambda x: 1 / x[0] - 1),
    "ladder": (ladder, [0.3, 0.4], lambda x: 3 * x[0] + 7 * x[1] - 2),
    "ladder in a loop": (ladder_in_a_loop, [0.1, 0.5, -0.2, 0, 0.3], lambda x: special.softmax(x) @ np.arange(5) ** 2),
    "gillespie": (gillespie, [1, 2], lambda x: (1 + 3 * x[0]) / x.sum()),
    "stored": (stored, [0.3, 0.6], lambda x: 90 * x[0] ** 2 + 10.5 * x[1]),
    "thinned": (thinned, [0.8], lambda x: x[0] / 8),
    "two uniforms": (lambda x, rng: rng.random() < x[0] * rng.random(), [0.8], lambda x: x[0] / 2),
    "beyond 1": (lambda x, rng: x[0] * (rng.random() < x[0]), [3.0], lambda x: x[0]),
    "moving bounds": (lambda x, rng: rng.uniform(x[0], x[1]) > 1, [0.2, 3], lambda x: (x[1] - 1) / (x[1] - x[0])),
    "smooth in moving bounds": (lambda x, rng: rng.uniform(0, x[0]) ** 2, [3], lambda x: x[0] ** 2 / 3),
    "choice": (
        lambda x, rng: rng.choice([1.0, 7.0, 2.0], p=[x[0], x[1], 1 - x[0] - x[1]]),
        [0.2, 0.5],
        lambda x: 2 - x[0] + 5 * x[1],
    ),
    "choice with a fixed chance": (
        lambda x, rng: rng.choice(3, p=[x[0], 0.3, 0.7 - x[0]]),
        [0.2],
        lambda x: 1.7 - 2 * x[0],
    ),
    "choice without replacement": (sum_of_two, [1, 2, 4], mean_sum_of_two),
    "poisson": (lambda x, rng: rng.poisson(x[0]) ** 2, [3], lambda x: x[0] + x[0] ** 2),
    "large poisson": (lambda x, rng: rng.poisson(x[0]) > 100, [95], lambda x: stats.poisson.sf(100, x[0])),
    "binomial": (lambda x, rng: rng.binomial(100, x[0]) > 70, [0.7], lambda x: stats.binom.sf(70, 100, x[0])),
    "geometric": (lambda x, rng: rng.geometric(x[0]) > 2, [0.3], lambda x: (1 - x[0]) ** 2),
    "branching": (branching, [1.5, 0.7], lambda x: 2 * (x[0] * x[1]) ** 5),
    "normal": (lambda x, rng: rng.normal(x[0], x[1]) > 1, [0.5, 0.7], lambda x: stats.norm.sf(1, *x)),
    "lognormal": (lambda x, rng: rng.lognormal(x[0], x[1]) > 2, [0.2, 0.7], lambda x: stats.norm.sf(math.log(2), *x)),
    "hierarchical": (hierarchical, [1, 0.4], lambda x: math.exp(x[0] + x[1] ** 2 / 2)),
    "exponential": (lambda x, rng: math.floor(rng.exponential(x[0])), [2], lambda x: 1 / math.expm1(1 / x[0])),
    "weibull": (lambda x, rng: rng.weibull(x[0]) > 0.4, [1.5], lambda x: math.exp(-(0.4 ** x[0]))),
    "gamma": (lambda x, rng: rng.gamma(x[0], x[1]) > 2, [1.7, 0.9], lambda x: stats.gamma.sf(2, x[0], scale=x[1])),
    "smooth in gamma": (lambda x, rng: rng.gamma(x[0], x[1]), [0.6, 2], lambda x: x[0] * x[1]),
    "beta": (lambda x, rng: rng.beta(x[0], x[1]), [2, 3], lambda x: x[0] / x.sum()),
    "negative binomial": (
        lambda x, rng: rng.negative_binomial(x[0], x[1]) > 3,
        [2, 0.4],
        lambda x: stats.nbinom.sf(3, *x),
    ),
    "multinomial": (
        lambda x, rng: rng.multinomial(6, [x[0], x[1], 1 - x[0] - x[1]])[1:].prod(),
        [0.2, 0.5],
        lambda x: 30 * x[1] * (1 - x.sum()),
    ),
    "multivariate normal": (
        lambda x, rng: rng.multivariate_normal([x[0], 0], [[1, x[1]], [x[1], 2]]).sum() > 2,
        [0.3, -0.5],
        lambda x: stats.norm.sf(2, x[0], math.sqrt(3 + 2 * x[1])),
    ),
    "smooth in a multivariate normal": (
        lambda x, rng: rng.multivariate_normal([x[0], 1], [[1, x[1]], [x[1], 2]]).prod(),
        [0.3, -0.5],
        np.sum,
    ),
    "student": (lambda x, rng: abs(rng.standard_t(x[0])) > 3, [1.5], lambda x: 2 * stats.t.sf(3, x[0])),
    "pareto": (lambda x, rng: rng.pareto(x[0]) > 1, [1.5], lambda x: 2 ** -x[0]),
    "laplace": (lambda x, rng: rng.laplace(0, x[0]) > 1, [1.5], lambda x: stats.laplace.sf(1, 0, x[0])),
    "a drawn size": (lambda x, rng: rng.exponential(x[1], rng.poisson(x[0])).sum(), [3, 2], np.prod),
    "an array of draws": (lambda x, rng: rng.poisson(x).prod(), [4, 5, 3, 5, 4], np.prod),
    "several outputs": (
        lambda x, rng: [rng.poisson(x[0]) ** 2, x[0] * (rng.random() < x[1])],
        [3, 0.4],
        lambda x: [x[0] + x[0] ** 2, x[0] * x[1]],
    ),
}
# `x[1]` sets no draw there.
WITH_A_PLAIN_INPUT = {"coin"}


@pytest.mark.parametrize("name", RIGHT)
def test_the_gradient_is_that_of_the_expectation(name: str) -> None:
    function, point, mean = RIGHT[name]
    found = estimate(function, point, samples=2**18)
    assert_right(found, slope(mean, point))
    assert np.all(np.abs(found.value - mean(np.array(point, float))) <= 4.5 * found.value_std_error + 1e-12)
    assert [BLIND in warning for warning in found.warnings] == [True] * (name in WITH_A_PLAIN_INPUT), found
    assert str(found.choice).startswith("draws")
    assert 0.85 * 2**18 < found.cost <= 2**18


@pytest.mark.parametrize("name", ["waiting", "normal", "branching"])
def test_the_error_bars_are_calibrated(name: str) -> None:
    function, point, mean = RIGHT[name]
    loss = mollifier.branchy(function)
    assert_calibrated(lambda seed: estimate(loss, point, seed=seed, threads=1), slope(mean, point))


def test_a_draw_that_reaches_no_condition_stays_reparameterized() -> None:
    """Held fixed, a draw of this scale would have an error of about 100."""
    found = estimate(lambda x, rng: rng.normal(x[0], 1e-4) ** 2 + (rng.normal(x[1], 1) > 0), [3.0, 0.0])
    assert abs(found.gradient[0] - 6) < 1e-4
    assert not found.warnings


def used_afterwards(x: Any, rng: Any) -> Any:
    u = rng.random()
    return u if u < x[1] else 0.0


def used_before(x: Any, rng: Any) -> Any:
    u = rng.random()
    size = math.sin(u)
    return size if u < x[1] else 0.0


def used_in_an_array(x: Any, rng: Any) -> Any:
    u = rng.random(10)
    return np.sum(u < x[1]) * np.sum(u)


def used_as_a_parameter(x: Any, rng: Any) -> Any:
    u = rng.random()
    return rng.poisson(u) if u < x[1] else 0


def outlives_the_ring(x: Any, rng: Any) -> Any:
    kept, u = rng.random(), 0.0
    if rng.random() < 0.5:
        kept = rng.random()
    total = 1.0 * (kept < x[1])
    for _ in range(50):
        total += u < x[1]
        u = rng.random()
    return total * kept


def seldom_compared(x: Any, rng: Any) -> Any:
    count = rng.poisson(x[1])
    return count + (rng.random() < 1e-9 and rng.normal() < x[1])


# Each is blind in input 1.
BLIND_CASES: dict[str, Function] = {
    "used afterwards": used_afterwards,
    "used before": used_before,
    "used in an array": used_in_an_array,
    "used as a parameter": used_as_a_parameter,
    "outlives the ring": outlives_the_ring,
    "seldom compared": seldom_compared,
    "the greater of two": lambda x, rng: max(rng.random(), rng.random()) < x[1],
    "squared": lambda x, rng: rng.random() ** 2 < x[1],
    "also a threshold": lambda x, rng: rng.poisson(x[1]) + (rng.normal() < x[1]),
    "compared with its draw": lambda x, rng: rng.normal(x[1], 1) > 2 * x[1],
    "jittered": lambda x, rng: x[1] + rng.normal() + 1e-6 * rng.random() > 1,
    "integers": lambda x, rng: rng.integers(int(9 * x[1])),
    "trials": lambda x, rng: rng.binomial(int(9 * x[1]), 0.5),
    "floor of moving bounds": lambda x, rng: math.floor(rng.uniform(0, 9 * x[1])),
    "triangular": lambda x, rng: rng.triangular(0, x[1], 1) > 0.5,
    "a hidden jump": lambda x, rng: np.tanh(1e9 * (x[1] + rng.normal())),
    "a hidden jump behind a draw": lambda x, rng: (v := rng.normal(x[1], 1)) / abs(v),
}


def beside_a_coin(function: Function) -> Function:
    return lambda x, rng: function(x, rng) + 3.0 * (rng.random() < x[0])


@pytest.mark.parametrize("name", BLIND_CASES)
def test_an_input_that_reaches_a_condition_in_another_way_is_named(name: str) -> None:
    found = estimate(beside_a_coin(BLIND_CASES[name]), [0.4, 0.6], samples=2**16)
    assert any(warning.startswith("inputs [1] ") and BLIND in warning for warning in found.warnings), found
    assert abs(found.gradient[0] - 3) <= 4.5 * found.std_error[0] + 1e-9, found
    assert found.cost < 1.05 * 2**16


@pytest.mark.parametrize(
    ("function", "edge"),
    [
        (lambda x, rng: rng.random() < x[1], 0),
        (lambda x, rng: rng.random() < x[1], 1),
        (lambda x, rng: (rng.random(8) < x[1]).sum(), 0),
        (lambda x, rng: rng.binomial(5, x[1]), 0),
        (lambda x, rng: rng.binomial(5, x[1]), 1),
        (lambda x, rng: rng.poisson(x[1]), 0),
        (lambda x, rng: rng.geometric(x[1]), 1),
        (lambda x, rng: rng.choice(2, p=[1 - x[1], x[1]]), 0),
        (lambda x, rng: rng.normal(0, x[1]) > 0, 0),
        (lambda x, rng: rng.exponential(x[1]) > 1, 0),
    ],
)
def test_a_draw_whose_outcome_is_certain_is_named(function: Function, edge: float) -> None:
    found = estimate(beside_a_coin(function), [0.4, edge])
    assert any(warning.startswith("inputs [1] ") and CERTAIN in warning for warning in found.warnings), found
    assert found.gradient[0] == pytest.approx(3)


def test_a_probability_of_0_that_no_input_moves_is_no_edge() -> None:
    found = estimate(lambda x, rng: rng.random() < x[0] * rng.integers(2), [0.4], samples=2**17)
    assert_right(found, [0.5])
    assert not found.warnings


def catastrophe(x: Any, rng: Any) -> Any:
    count = rng.poisson(x[0])
    return count + (1000 if rng.random() < 1e-4 * x[0] else 0)


def empty_rung(x: Any, rng: Any) -> Any:
    return ladder([x[0], x[1] - 0.5], rng)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, rng: (rng.random(2) < x * [1, 1e-4]) @ [1, 1000],
        lambda x, rng: rng.poisson(x[0]) + 1000 * rng.poisson(1e-4 * x[1]),
        empty_rung,
    ],
)
def test_an_outcome_that_no_sample_drew_is_noticed(function: Function) -> None:
    assert any("rare events" in warning for warning in estimate(function, [0.5, 0.5]).warnings)


def test_equal_inputs_that_share_a_uniform_are_noticed() -> None:
    found = estimate(lambda x, rng: (rng.random() < x) @ [1, 2], [0.5, 0.5])
    assert any("rare events" in warning for warning in found.warnings)
    assert np.all((found.interval[:, 0] < [1, 2]) & (found.interval[:, 1] > [1, 2])), found


def test_a_rare_draw_is_named_by_its_line() -> None:
    line = inspect.getsourcelines(catastrophe)[1] + 2
    assert any(f"test_draws.py:{line}:" in warning for warning in estimate(catastrophe, [3.0]).warnings)


def mixed(x: Any, rng: Any) -> Any:
    return rng.poisson(x[0]) * (x[1] > 0) + (rng.random() < x[0] * special.expit(x[1]) / 4)


@pytest.mark.parametrize("estimator", ["auto", "draws", "score", "crossing"])
def test_other_inputs_may_be_perturbed(estimator: str) -> None:
    found = estimate(mixed, [2.0, 0.0], [0, 0.5], estimator=estimator, samples=2**17)
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    chance = special.expit(0.5 * z)
    logistic = weights @ (chance * (1 - chance)) / weights.sum()
    assert_right(found, [0.5 + 0.5 / 4, 2 * density(0) / 0.5 + logistic / 2])
    assert not any(BLIND in warning for warning in found.warnings)
    assert estimator == "score" or found.cost < 1.05 * 2**17


def test_threads_change_no_bit_and_a_tolerance_is_met() -> None:
    loss = mollifier.branchy(branching)
    assert len({bits(estimate(loss, [1.5, 0.7], samples=2**15, threads=threads)) for threads in (1, 3)}) == 1
    assert estimate(loss, [1.5, 0.7], tolerance=0.03).converged
    assert_right(estimate(loss, [1.5, 0.7], samples=2**18, precision="f32"), slope(RIGHT["branching"][2], [1.5, 0.7]))


def test_the_command(tmp_path: Path) -> None:
    (tmp_path / "model.py").write_text("def customers(x, rng):\n    return rng.poisson(x[0]) ** 2\n")
    main = "import sys; from mollifier._command import main; sys.exit(main())"
    flags = ["estimate", f"{tmp_path / 'model.py'}:customers", "--at=3", "--sigma=0", "--samples=65536", "--json"]
    found = json.loads(subprocess.run([sys.executable, "-c", main, *flags], capture_output=True, check=True).stdout)
    assert abs(found["gradient"][0] - 7) < 4.5 * found["std_error"][0] < 0.35
    assert found["choice"].startswith("draws")


def test_what_cannot_be_differentiated_through_draws_is_refused_with_its_cause() -> None:
    loss = mollifier.branchy(waiting)
    with pytest.raises(mollifier.Error, match="estimate with `auto` or `draws`"):
        mollifier.estimate(loss, [0.5], sigma=0, estimator="score")
    with pytest.raises(mollifier.Error, match="an input with a sigma of 0"):
        mollifier.estimate(loss, [0.5], sigma=0.01, estimator="draws")
    with pytest.raises(mollifier.Error, match="under Python's `branchy`"):
        mollifier.estimate(lambda x, seed: seed % 2, [0.5], sigma=0, noisy=True)
    with pytest.raises(mollifier.Error, match="nothing is smoothed"):
        mollifier.estimate(mollifier.branchy(lambda x: x[0]), [0.5], sigma=0)


def test_a_loss_on_a_gpu_has_its_draws_scored_on_the_cpu() -> None:
    try:
        placed = estimate(waiting, [0.5], device="emulator")
    except mollifier.Error as error:
        if "`emulator` is unknown" in str(error):
            pytest.skip("this build lacks the feature `emulator`")
        raise
    assert placed.gradient == pytest.approx(estimate(waiting, [0.5]).gradient, rel=1e-9)
