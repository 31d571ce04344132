"""The derivatives of each distribution's log-likelihood, for gradients through the draws.

A sampler takes its parameters through `held`, and afterwards gives them to its function here. The IR's `score` says
what the three numbers for each parameter mean.
"""

from typing import Any

import numpy as np

from . import arithmetic, heap
from . import scalars as s
from .code import REAL
from .state import state

# The asymptotic series of the digamma function is right to 1e-10 from here on.
_DIGAMMA_SHIFT = 9


def _may_move(parameter: Any) -> bool:
    return isinstance(parameter, s.Scalar) and parameter.kind == REAL and parameter.origin is s.SAMPLE


def may_move(parameters: Any) -> bool:
    """Whether the inputs may reach one of some parameters."""
    return not heap.is_plain(parameters)


def held(parameter: Any) -> Any:
    if not _may_move(parameter):
        return parameter
    return s.Scalar(state.code.value("hold", parameter.name), REAL, s.SAMPLE, parameter.flavor)


def _reals(*numbers: Any) -> list[Any]:
    """Numbers whose arithmetic cannot fail."""
    return [s.Scalar(s.name_of(number, REAL), REAL, s.SAMPLE, s.Flavor.NUMPY) for number in numbers]


def _score(parameter: Any, partial: Any, innovation: Any, slope: Any) -> None:
    names = " ".join(s.name_of(number, REAL) for number in (parameter, partial, innovation, slope))
    state.code.statement(f"score {names} @ {state.position().place}")


def reparameterized(*parameters: Any) -> None:
    """A draw whose support moves cannot be held. Where it reaches a condition, its parameters do."""
    for parameter in filter(_may_move, parameters):
        _score(parameter, 0.0, 0.0, 0.0)


def normal(loc: Any, scale: Any, standard: Any) -> None:
    if _may_move(loc):
        z, deviation = _reals(standard, scale)
        _score(loc, z / deviation, z * deviation, 1.0)
    if _may_move(scale):
        z, deviation = _reals(standard, scale)
        _score(scale, (z * z - 1) / deviation, 0.0, 0.0)


def exponential(scale: Any, standard: Any) -> None:
    if _may_move(scale):
        e, mean = _reals(standard, scale)
        _score(scale, (e - 1) / mean, (e - 1) * mean, 1.0)


def weibull(a: Any, standard: Any) -> None:
    if _may_move(a):
        e, shape = _reals(standard, a)
        _score(a, (1 + (1 - e) * arithmetic.real("ln", e)) / shape, e - 1, (np.euler_gamma - 1) / shape)


def _digamma(x: Any) -> Any:
    shifted = x + _DIGAMMA_SHIFT
    square = 1 / (shifted * shifted)
    result = arithmetic.real("ln", shifted) - 0.5 / shifted - square * (1 / 12 - square * (1 / 120 - square / 252))
    for step in range(_DIGAMMA_SHIFT):
        result = result - 1 / (x + step)
    return result


def gamma(shape: Any, scale: Any, unscaled: Any, shrinking: Any) -> None:
    """The draw is `scale · unscaled · shrinking ** (1 / shape)`. That power may round to 0, unlike its logarithm."""
    if not (_may_move(shape) or _may_move(scale)):
        return
    g, u, k, size = _reals(unscaled, shrinking, shape, scale)
    logarithm = arithmetic.real("ln", g) + arithmetic.real("ln", u) / k
    excess = arithmetic.real("exp", logarithm) - k
    if _may_move(shape):
        _score(shape, logarithm - _digamma(k), excess * size, size)
    if _may_move(scale):
        _score(scale, excess / size, 0.0 if _may_move(shape) else excess * size, k)


def geometric(p: Any, trials: Any) -> None:
    if _may_move(p):
        chance, count = _reals(p, trials)
        excess = count - 1 / chance
        _score(p, excess / (chance - 1), excess, -1 / (chance * chance))


def poisson(lam: Any, events: Any) -> None:
    if _may_move(lam):
        mean, count = _reals(lam, events)
        _score(lam, (count - mean) / mean, count - mean, 1.0)


def binomial(n: Any, p: Any, successes: Any) -> None:
    if _may_move(p):
        trials, chance, count = _reals(n, p, successes)
        excess = count - trials * chance
        _score(p, s.select(s.equal(trials, 0), 0.0, excess / (chance * (1 - chance))), excess, trials)


def category(weight: Any, is_chosen: Any, total: Any, offset: Any) -> None:
    """One weight of a choice that is always held. Its index lies `offset` above the mean one."""
    if _may_move(weight):
        own, chosen, whole, excess = _reals(weight, is_chosen, total, offset)
        _score(weight, chosen / own - 1 / whole, chosen * excess, excess / whole)
