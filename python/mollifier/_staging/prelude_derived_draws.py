"""One draw from each distribution that is made of those in `prelude_draws`, in the Python that the stager takes.

Where it can, a parameter goes into the other draws and not into arithmetic on them. It then gets their scores.
"""

from typing import Any

import numpy as np

from . import draws, maths
from . import scalars as s
from .prelude_draws import binomial, exponential, gamma, normal, poisson, random, require, standard_exponential

# NumPy's default `tol`: how far a covariance may be from semidefinite. Here it is a share of each variance.
_COVARIANCE_TOLERANCE = 1e-8
# Single precision leaves a larger rest in the factors of a singular covariance, which must not fail a sample.
_COVARIANCE_REST = 1e-3


def standard_gamma(rng: Any, shape: Any) -> Any:
    return gamma(rng, shape)


def chisquare(rng: Any, df: Any) -> Any:
    require(s.less(0, df), "df <= 0")
    return gamma(rng, df / 2, 2.0)


def f(rng: Any, dfnum: Any, dfden: Any) -> Any:
    require(s.less(0, dfnum) and s.less(0, dfden), "dfnum <= 0 or dfden <= 0")
    return gamma(rng, dfnum / 2, 2 / dfnum) / gamma(rng, dfden / 2, 2 / dfden)


def standard_t(rng: Any, df: Any) -> Any:
    require(s.less(0, df), "df <= 0")
    return normal(rng) / np.sqrt(gamma(rng, df / 2, 2 / df))


def standard_cauchy(rng: Any) -> Any:
    return np.tan(np.pi * (random(rng) - 0.5))


def pareto(rng: Any, a: Any) -> Any:
    require(s.less(0, a), "a <= 0")
    return np.expm1(exponential(rng, 1 / a))


def power(rng: Any, a: Any) -> Any:
    require(s.less(0, a), "a <= 0")
    return np.exp(-exponential(rng, 1 / a))


def rayleigh(rng: Any, scale: Any = 1.0) -> Any:
    require(not s.less(scale, 0), "scale < 0")
    return np.sqrt(exponential(rng, 2 * scale * scale))


def laplace(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    return loc + (exponential(rng, scale) - exponential(rng, scale))


def gumbel(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    require(not s.less(scale, 0), "scale < 0")
    return loc - scale * np.log(standard_exponential(rng))


def logistic(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    require(not s.less(scale, 0), "scale < 0")
    u = random(rng)
    return loc + scale * np.log(u / (1 - u))


def negative_binomial(rng: Any, n: Any, p: Any) -> Any:
    require(s.less(0, n) and s.less(0, p) and s.less_eq(p, 1), "n <= 0, p <= 0, p > 1 or p is NaN")
    return poisson(rng, gamma(rng, n, (1 - p) / p))


def hypergeometric(rng: Any, ngood: Any, nbad: Any, nsample: Any) -> Any:
    is_possible = ngood >= 0 and nbad >= 0 and 0 <= nsample <= ngood + nbad
    require(is_possible, "a count is negative, or ngood + nbad < nsample")
    taken = 0
    for drawn in range(int(nsample)):
        if random(rng) * (ngood + nbad - drawn) < ngood - taken:
            taken += 1
    return taken


def _vector(numbers: Any, name: str) -> Any:
    vector = np.array(numbers, float)
    maths.require(vector.ndim == 1, f"`{name}` is compiled only as a vector")
    return vector


def _stacked(one: Any, size: Any) -> Any:
    """`size` vectors, each from a call of `one`."""
    if size is None:
        return one()
    shape = draws.shape_of(size)
    return np.array([one() for _ in range(int(np.prod(shape)))]).reshape(*shape, -1)


def dirichlet(rng: Any, alpha: Any, size: Any = None) -> Any:
    shapes = _vector(alpha, "alpha")

    def one() -> Any:
        parts = np.array([gamma(rng, shape) for shape in shapes])
        return parts / parts.sum()

    return _stacked(one, size)


def multinomial(rng: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    """A binomial draw for each class, from the trials that are left. As in NumPy, the last class takes the rest."""
    chances = _vector(pvals, "pvals")
    maths.require(np.ndim(n) == 0, "`n` is compiled only as a number")
    is_distribution = s.less_eq(0, chances.min()) and s.less_eq(chances[:-1].sum(), 1 + draws.SUM_TOLERANCE)
    require(n >= 0 and is_distribution, "n < 0, pvals < 0, pvals contains NaN or sum(pvals[:-1]) > 1")

    def one() -> Any:
        counts = np.zeros(len(chances), int)
        trials = int(n)
        rest = 1.0
        for index in range(len(chances) - 1):
            whole = max(rest, chances[index])
            counts[index] = binomial(rng, trials, chances[index] / s.select(s.less(0, whole), whole, 1.0))
            trials -= int(counts[index])
            rest -= chances[index]
        counts[-1] = trials
        return counts

    return _stacked(one, size)


def _semidefinite_root(cov: Any) -> Any:
    """Cholesky's factor, with a column of zeros for each entry that the earlier ones decide."""
    rest = cov.copy()
    lower = np.zeros(cov.shape)
    for column in range(len(cov)):
        pivot = rest[column, column]
        is_free = s.less(_COVARIANCE_TOLERANCE * abs(cov[column, column]), pivot)
        lower[:, column] = np.where(is_free, rest[:, column], 0.0) / np.sqrt(s.select(is_free, pivot, 1.0))
        rest -= np.outer(lower[:, column], lower[:, column])
    variances = np.abs(np.diagonal(cov))
    excess = rest * rest - _COVARIANCE_REST**2 * np.outer(variances, variances)
    require(s.less_eq(excess.max(), 0), "covariance is not symmetric positive-semidefinite")
    return np.tril(lower)


def multivariate_normal(rng: Any, mean: Any, cov: Any, size: Any = None) -> Any:
    """Each entry is a normal draw given the earlier ones."""
    means = _vector(mean, "mean")
    require(np.shape(cov) == (len(means), len(means)), "cov must be square, and as long as mean")
    lower = _semidefinite_root(np.array(cov, float))

    def one() -> Any:
        values = np.zeros(len(means))
        standard = np.zeros(len(means))
        for index in range(len(means)):
            loc = means[index] + lower[index] @ standard
            scale = lower[index, index]
            values[index] = normal(rng, loc, scale)
            standard[index] = (values[index] - loc) / s.select(s.less(0, scale), scale, 1.0)
        return values

    return _stacked(one, size)
