"""The methods of `rng` under `branchy`, against SciPy's distributions."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from outcomes import outcomes
from scipy import stats

from mollifier import _native
from mollifier._staging import stage
from mollifier._structure import Layout

SAMPLES = 20_000
# The chance of 4 standard errors. The streams are fixed.
LEAST_P = 6e-5
Draw = Callable[[Any, Any], Any]


def run(draw: Draw, x: float, precision: str = "f64") -> Any:
    program = _native.Program(stage(draw, Layout.of(x)[0]).text)
    return outcomes(program, np.full(SAMPLES, x), precision=precision, native=False)


def values(draw: Draw, x: float, precision: str = "f64") -> Any:
    found = run(draw, x, precision)
    assert not found.failures
    return found.values


COVARIANCE = np.array([[2, 1, 0.5], [1, 2, -0.5], [0.5, -0.5, 1]])
SINGULAR = np.array([[0.09, 0.9, 0], [0.9, 9, 0], [0, 0, 2]])
CONTINUOUS: list[tuple[Draw, Any]] = [
    (lambda x, rng: rng.random(), stats.uniform()),
    (lambda x, rng: rng.uniform(-1, x), stats.uniform(-1, 3.5)),
    (lambda x, rng: rng.normal(x, scale=2), stats.norm(2.5, 2)),
    (lambda x, rng: rng.standard_normal(40).sum(), stats.norm(0, 40**0.5)),
    (lambda x, rng: rng.normal([0, x], [1, 3], size=(2, 2))[:, 1].sum(), stats.norm(5, 18**0.5)),
    (lambda x, rng: rng.exponential(x), stats.expon(scale=2.5)),
    (lambda x, rng: rng.lognormal(0.5, x), stats.lognorm(2.5, scale=np.exp(0.5))),
    (lambda x, rng: rng.weibull(x), stats.weibull_min(2.5)),
    (lambda x, rng: rng.triangular(1, x, 7), stats.triang(0.25, 1, 6)),
    (lambda x, rng: rng.gamma(x, 2), stats.gamma(2.5, scale=2)),
    (lambda x, rng: rng.gamma(x / 10), stats.gamma(0.25)),
    (lambda x, rng: rng.beta(x, 0.7), stats.beta(2.5, 0.7)),
    (lambda x, rng: rng.standard_gamma(x), stats.gamma(2.5)),
    (lambda x, rng: rng.chisquare(x), stats.chi2(2.5)),
    (lambda x, rng: rng.f(x, 7), stats.f(2.5, 7)),
    (lambda x, rng: rng.standard_t(x), stats.t(2.5)),
    (lambda x, rng: rng.standard_cauchy(), stats.cauchy()),
    (lambda x, rng: rng.pareto(x), stats.lomax(2.5)),
    (lambda x, rng: rng.power(x), stats.powerlaw(2.5)),
    (lambda x, rng: rng.rayleigh(x), stats.rayleigh(scale=2.5)),
    (lambda x, rng: rng.laplace(1, x), stats.laplace(1, 2.5)),
    (lambda x, rng: rng.gumbel(1, x), stats.gumbel_r(1, 2.5)),
    (lambda x, rng: rng.logistic(1, x), stats.logistic(1, 2.5)),
    (lambda x, rng: rng.dirichlet([1, x, 0.5], size=2)[1, 1], stats.beta(2.5, 1.5)),
    (lambda x, rng: rng.multivariate_normal([x, 0, 1], COVARIANCE) @ [1, -2, 1], stats.norm(3.5, 10**0.5)),
    (lambda x, rng: rng.multivariate_normal([0, 0, 0], SINGULAR * x, (2, 2))[..., 1:].sum(), stats.norm(0, 110**0.5)),
    (lambda x, rng: np.random.default_rng(rng).normal(x), stats.norm(2.5)),
    (lambda x, rng: rng.exponential(x, rng.geometric(0.25)).sum(), stats.expon(scale=10)),
]
DISCRETE: list[tuple[Draw, Any]] = [
    (lambda x, rng: rng.integers(7), stats.randint(0, 7)),
    (lambda x, rng: rng.integers(-2, int(x), endpoint=True), stats.randint(-2, 3)),
    (lambda x, rng: rng.integers(2, size=30).sum(), stats.binom(30, 0.5)),
    (lambda x, rng: rng.poisson(x), stats.poisson(2.5)),
    (lambda x, rng: rng.poisson(100 * x), stats.poisson(250)),
    (lambda x, rng: rng.poisson([1, x, 0]).sum(), stats.poisson(3.5)),
    (lambda x, rng: rng.binomial(10, x / 10), stats.binom(10, 0.25)),
    (lambda x, rng: rng.binomial(1000, 1 - x / 10), stats.binom(1000, 0.75)),
    (lambda x, rng: rng.binomial(rng.poisson(8), x / 10), stats.poisson(2)),
    (lambda x, rng: rng.binomial(5, [0, 1, 0.3]).sum(), stats.binom(5, 0.3, loc=5)),
    (lambda x, rng: rng.geometric(x / 10), stats.geom(0.25)),
    (lambda x, rng: rng.choice(5), stats.randint(0, 5)),
    (lambda x, rng: rng.choice([3, 4], p=[1 - x / 10, x / 10]), stats.bernoulli(0.25, loc=3)),
    (lambda x, rng: rng.choice(["dry", "wet"], p=[0.9, 0.1]) == "wet", stats.bernoulli(0.1)),
    (lambda x, rng: rng.choice([0, 1], 20, p=[0.7, 0.3]).sum(), stats.binom(20, 0.3)),
    (lambda x, rng: (rng.choice(20, 6, replace=False) < 8).sum(), stats.hypergeom(20, 8, 6)),
    (lambda x, rng: (rng.choice(10, 4, False, [0.1] * 10) < 3).sum(), stats.hypergeom(10, 3, 4)),
    (lambda x, rng: rng.negative_binomial(x, 0.3), stats.nbinom(2.5, 0.3)),
    (lambda x, rng: rng.hypergeometric(8, 12, int(x) * 3), stats.hypergeom(20, 8, 6)),
    (lambda x, rng: rng.multinomial(20, [0.1, 0, x / 10, 0.65])[2], stats.binom(20, 0.25)),
    (lambda x, rng: rng.multinomial(10, [0.5, x / 10, 0], size=3)[:, 2].sum(), stats.binom(30, 0.25)),
    (lambda x, rng: rng.multinomial(9, [0.3, 0.7, 0, 0])[1:].sum(), stats.binom(9, 0.7)),
    (lambda x, rng: (rng.random(rng.poisson(8)) < x / 10).sum(), stats.poisson(2)),
]


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize(("draw", "distribution"), CONTINUOUS)
def test_continuous(draw: Draw, distribution: Any, precision: str) -> None:
    assert stats.kstest(values(draw, 2.5, precision)[:, 0], distribution.cdf).pvalue > LEAST_P


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize(("draw", "distribution"), DISCRETE)
def test_discrete(draw: Draw, distribution: Any, precision: str) -> None:
    drawn = values(draw, 2.5, precision)[:, 0]
    assert (distribution.pmf(drawn) > 0).all()
    edges = np.unique(distribution.ppf(np.linspace(0.01, 0.99, 20)))
    edges = edges[distribution.cdf(edges) < 1]
    counts = np.bincount(np.searchsorted(edges, drawn), minlength=len(edges) + 1)
    assert stats.chisquare(counts, SAMPLES * np.diff([0, *distribution.cdf(edges), 1])).pvalue > LEAST_P


def shuffled(x: Any, rng: Any) -> Any:
    items = [0, 1, 2, 3]
    rng.shuffle(items)
    return items


@pytest.mark.parametrize("draw", [shuffled, lambda x, rng: rng.permutation(4)])
def test_all_orders_are_as_likely(draw: Draw) -> None:
    orders, counts = np.unique(values(draw, 0.0), axis=0, return_counts=True)
    assert orders.tolist() == [list(order) for order in itertools.permutations(range(4))]
    assert stats.chisquare(counts).pvalue > LEAST_P


def test_draws_under_conditions_and_in_loops_are_independent() -> None:
    def walk(x: Any, rng: Any) -> Any:
        first = rng.normal()
        if first > 0:
            for _ in range(7):
                rng.normal()
        last = 0.0
        while rng.random() < 0.5:
            last = rng.normal()
        return first, last, rng.normal()

    correlations = np.corrcoef(values(walk, 0.0).T)[np.triu_indices(3, 1)]
    assert abs(correlations).max() < 4 / SAMPLES**0.5


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.normal(0, x),
        lambda x, rng: rng.exponential(x),
        lambda x, rng: rng.poisson(x),
        lambda x, rng: rng.binomial(3, x),
        lambda x, rng: rng.integers(int(x)),
        lambda x, rng: rng.choice(2, p=[x, 1 - x]),
        lambda x, rng: rng.negative_binomial(3, x),
        lambda x, rng: rng.hypergeometric(3, 3, int(-7 * x)),
        lambda x, rng: rng.multinomial(3, [x, 1 - x]),
        lambda x, rng: rng.dirichlet([x, 1]),
        lambda x, rng: rng.standard_t(x),
        lambda x, rng: rng.pareto(x),
        lambda x, rng: rng.laplace(0, x),
        lambda x, rng: rng.random(int(x)).sum(),
    ],
)
def test_a_parameter_that_numpy_refuses_fails_the_sample(draw: Draw) -> None:
    with pytest.raises(ValueError):
        draw(-1.0, np.random.default_rng(0))
    failures = run(draw, -1.0).failures
    assert len(failures) == SAMPLES
    assert "ValueError" in failures[0]
    assert "test_staging_draws.py" in failures[0]


@pytest.mark.parametrize("cov", [[[1, 2], [2, 1]], [[0, 1], [1, 1]], [[1, 0], [0.5, 1]], [[-1, 0], [0, 1]]])
def test_a_matrix_that_is_no_covariance_fails_the_sample(cov: Any) -> None:
    found = run(lambda x, rng: rng.multivariate_normal([0, 0], x * np.array(cov)), 1.0)
    assert "ValueError: covariance is not" in found.failures[0]


def test_more_draws_than_there_is_room_for_fail_the_sample() -> None:
    assert "passed 4,096 items" in run(lambda x, rng: rng.random(int(x)).sum(), 4097.0).failures[0]
