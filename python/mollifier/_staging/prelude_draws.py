"""One draw from each distribution, in the Python that the stager takes: see `prelude`.

They have NumPy's distributions, but not its numbers. Each tells `scores` how it depends on its parameters.
"""

import math
from typing import Any

import numpy as np

from . import arrays, draws, maths, scores
from . import scalars as s

# A count is drawn in pieces whose chance of 0 is at least e⁻⁴⁵, which single precision holds.
_POISSON_PIECE = 30.0
_BINOMIAL_PIECE = 64
# A search ends at a term below this share of the sum, which rounding might keep from ever reaching the draw.
_NEGLIGIBLE = 1e-18


def require(holds: Any, message: str) -> None:
    if not holds:
        raise ValueError(message)


def random(rng: Any) -> Any:
    return draws.draw(rng, "uniform")


def uniform(rng: Any, low: Any = 0.0, high: Any = 1.0) -> Any:
    scores.reparameterized(low, high)
    return random(rng) if draws.is_unit_interval(low, high) else low + (high - low) * random(rng)


def standard_normal(rng: Any) -> Any:
    return draws.draw(rng, "normal")


def normal(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    require(not s.less(scale, 0), "scale < 0")
    loc, scale = scores.held(loc), scores.held(scale)
    standard = standard_normal(rng)
    scores.normal(loc, scale, standard)
    return loc + scale * standard


def lognormal(rng: Any, mean: Any = 0.0, sigma: Any = 1.0) -> Any:
    return np.exp(normal(rng, mean, sigma))


def standard_exponential(rng: Any) -> Any:
    return -np.log(random(rng))


def exponential(rng: Any, scale: Any = 1.0) -> Any:
    require(not s.less(scale, 0), "scale < 0")
    scale = scores.held(scale)
    standard = standard_exponential(rng)
    scores.exponential(scale, standard)
    return scale * standard


def weibull(rng: Any, a: Any) -> Any:
    require(s.less(0, a), "a <= 0")
    a = scores.held(a)
    standard = standard_exponential(rng)
    scores.weibull(a, standard)
    return standard ** (1 / a)


def triangular(rng: Any, left: Any, mode: Any, right: Any) -> Any:
    require(s.less_eq(left, mode) and s.less_eq(mode, right) and s.less(left, right), "not left <= mode <= right")
    scores.reparameterized(left, mode, right)
    width, u = right - left, random(rng)
    if s.less(u * width, mode - left):
        return left + np.sqrt(u * width * (mode - left))
    return right - np.sqrt((1 - u) * width * (right - mode))


def gamma(rng: Any, shape: Any, scale: Any = 1.0) -> Any:
    """The method of Marsaglia and Tsang (2000) for `shape + 1`, and a power of a uniform number down to `shape`."""
    require(s.less(0, shape) and not s.less(scale, 0), "shape <= 0 or scale < 0")
    shape, scale = scores.held(shape), scores.held(scale)
    d = shape + 2 / 3
    while True:
        z = standard_normal(rng)
        cube = (1 + z / math.sqrt(9 * d)) ** 3
        if cube > 0 and np.log(random(rng)) < 0.5 * z * z + d * (1 - cube + np.log(cube)):
            break
    shrinking = random(rng)
    scores.gamma(shape, scale, d * cube, shrinking)
    return scale * d * cube * shrinking ** (1 / shape)


def beta(rng: Any, a: Any, b: Any) -> Any:
    first = gamma(rng, a)
    return first / (first + gamma(rng, b))


def integers(rng: Any, low: Any, high: Any) -> Any:
    require(low < high, "low >= high")
    return low + draws.below(random(rng), high - low)


def geometric(rng: Any, p: Any) -> Any:
    require(s.less(0, p) and s.less_eq(p, 1), "p <= 0, p > 1 or p is NaN")
    p = scores.held(p)
    trials = 1 + math.floor(np.log(random(rng)) / np.log1p(-p))
    scores.geometric(p, trials)
    return trials


def _inverted(rng: Any, chance: Any, ratio: Any) -> Any:
    """A count whose chance of 0 is `chance`, and whose chance of `k + 1` is `ratio(k)` times that of `k`."""
    u, total, count = random(rng), chance, 0
    while u > total and s.less(_NEGLIGIBLE * total, chance * ratio(count)):
        chance *= ratio(count)
        total += chance
        count += 1
    return count


def poisson(rng: Any, lam: Any = 1.0) -> Any:
    require(s.less_eq(0, lam), "lam < 0 or lam is NaN")
    lam = scores.held(lam)
    pieces = math.floor(lam / _POISSON_PIECE) + 1
    mean = lam / pieces
    events = sum(_inverted(rng, np.exp(-mean), lambda count: mean / (count + 1)) for _ in range(pieces))
    scores.poisson(lam, events)
    return events


def binomial(rng: Any, n: Any, p: Any) -> Any:
    require(s.less_eq(0, p) and s.less_eq(p, 1) and n >= 0, "n < 0, p < 0, p > 1 or p is NaN")
    n = int(n)
    p = scores.held(p)
    is_mirrored = p > 0.5
    rare = 1 - p if is_mirrored else p
    successes = 0
    for first in range(0, n, _BINOMIAL_PIECE):
        trials = min(n - first, _BINOMIAL_PIECE)
        chance = np.exp(trials * np.log1p(-rare))
        successes += _inverted(rng, chance, lambda count: (trials - count) / (count + 1) * rare / (1 - rare))  # noqa: B023
    successes = n - successes if is_mirrored else successes
    scores.binomial(n, p, successes)
    return successes


def weighted(rng: Any, p: Any) -> Any:
    """An index with the chances `p`, which need not add up to 1."""
    may_move = scores.may_move(p)
    weights = np.asarray(p) if may_move else p
    bounds = np.cumsum(arrays.elementwise(scores.held, weights) if may_move else p)
    index = min(np.sum(bounds <= random(rng) * bounds[-1]), len(p) - 1)
    if may_move:
        mean = len(p) - np.sum(bounds) / bounds[-1]
        for position in range(len(p)):
            scores.category(weights[position], index == position, bounds[-1], position - mean)
    return index


def _indices(rng: Any, n: Any, count: Any, replace: Any, p: Any) -> Any:
    require(replace or count <= n, "cannot take a larger sample than the population when replace is False")
    if p is None:
        return np.array([integers(rng, 0, n) for _ in range(count)]) if replace else permutation(rng, n)[:count]
    left = np.array(p, float)
    indices = np.zeros(count, int)
    for position in range(count):
        indices[position] = weighted(rng, left)
        if not replace:
            left[indices[position]] = 0.0
    return indices


def choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    n = a if s.is_number(a) else len(a)
    if p is not None:
        require(len(p) == n, "a and p must have the same size")
        is_distribution = s.less(abs(np.sum(p) - 1), draws.SUM_TOLERANCE) and s.less_eq(0, np.min(p))
        require(is_distribution, "the probabilities must not be negative, and must sum to 1")
    if size is None:
        index = integers(rng, 0, n) if p is None else weighted(rng, p)
        return index if s.is_number(a) else draws.as_population(a)[index]
    indices = _indices(rng, n, int(np.prod(size)), replace, p).reshape(size)
    return indices if s.is_number(a) else np.asarray(a)[indices]


def shuffle(rng: Any, x: Any) -> None:
    maths.require(not isinstance(x, np.ndarray) or x.ndim == 1, "only a list or a vector is shuffled")
    for last in range(1, len(x)):
        other = integers(rng, 0, last + 1)
        x[last], x[other] = x[other], x[last]


def permutation(rng: Any, x: Any) -> Any:
    order = np.arange(x if s.is_number(x) else len(x))
    shuffle(rng, order)
    return order if s.is_number(x) else np.asarray(x)[order]
