"""The backward passes of `corrected` and `bundled` for tensors.

A mix gets each sample's gradient and centered value, both over the sample count, and returns what takes their place.
The axes are (sample, *batch, input), and samples `2k` and `2k + 1` are a mirrored pair.
"""

from collections.abc import Callable
from typing import Any

from ._framework import Tensor
from ._native import student_t

# A table, since `torch.compile` cannot trace a native call.
STUDENT_T = tuple(student_t(degrees) for degrees in range(64))
# The pilot of `Corrected` in Rust: one sample in 32, from 2 to 128 pairs, which leaves at least 4 samples.
SAMPLES_PER_PILOT_PAIR = 64
LEAST_PILOT_PAIRS = 2
MOST_PILOT_PAIRS = 128
LEAST_CORRECTED_SAMPLES = 2 * LEAST_PILOT_PAIRS + 4


def _corrected(xp: Any, slopes: Tensor, values: Tensor, z: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """The score estimate of `f − β·c·σz`, plus `β·c`.

    `c` is the mean gradient of a pilot, and `β` its regression of `f` on `c·σz`. The pilot's samples get no weight.
    """
    samples = z.shape[0]
    pilot = 2 * min(max(samples // SAMPLES_PER_PILOT_PAIR, LEAST_PILOT_PAIRS), MOST_PILOT_PAIRS)
    slope = _usable(xp, slopes[:pilot], sigma).mean(0)
    model = (slope * sigma * z).sum(-1)
    scale = _scale(xp, model[:pilot], 0)
    odd = (values[0:pilot:2] - values[1:pilot:2]) / 2 / scale
    fitted = model[0:pilot:2] / scale
    beta = _fraction(xp, (odd * fitted).sum(0), (fitted**2).sum(0))

    weight = samples / (samples - pilot)
    control = xp.broadcast_to(weight * beta[..., None] * slope, slopes[pilot:].shape)
    residuals = weight * (values[pilot:] - beta * model[pilot:])
    return (
        xp.concatenate([xp.zeros_like(slopes[:pilot]), control]),
        xp.concatenate([xp.zeros_like(values[:pilot]), residuals]),
    )


def _bundled(xp: Any, slopes: Tensor, values: Tensor, z: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """Weighs the two gradients by their variances, with a bias of at most a tenth of the score's length."""
    slopes = _usable(xp, slopes, sigma)
    scores = xp.where(sigma == 0, 0, values[..., None] * z / xp.where(sigma == 0, 1, sigma))
    scale = _scale(xp, scores, (0, -1))[..., None]
    zero, zero_variance = _total(scores / scale)
    first, first_variance = _total(slopes / scale)
    radius = STUDENT_T[min(z.shape[0] // 2 - 1, len(STUDENT_T) - 1)] * xp.sqrt(zero_variance)
    allowance = xp.sqrt((zero**2).sum(-1)) / 10
    best = _fraction(xp, zero_variance, zero_variance + first_variance)
    alpha = xp.minimum(best, _fraction(xp, allowance - radius, xp.sqrt(((first - zero) ** 2).sum(-1))))
    return alpha[..., None] * slopes, (1 - alpha) * values


def _usable(xp: Any, slopes: Tensor, sigma: Tensor) -> Tensor:
    """0 for inputs without noise, and for derivatives that are not finite: the values make up for any wrong one."""
    return xp.where(xp.isfinite(slopes) & (sigma != 0), slopes, 0)


def _scale(xp: Any, terms: Tensor, axes: int | tuple[int, ...]) -> Tensor:
    """What to divide by, so that squares neither overflow nor vanish."""
    largest = xp.amax(abs(terms), axes)
    return xp.where(largest > 0, largest, 1)


def _total(terms: Tensor) -> tuple[Tensor, Tensor]:
    """The sum over the samples, and its variance over all inputs."""
    pairs = terms[0::2] + terms[1::2]
    return pairs.sum(0), ((pairs - pairs.mean(0)) ** 2).sum(-1).sum(0) * (pairs.shape[0] / (pairs.shape[0] - 1))


def _fraction(xp: Any, part: Tensor, total: Tensor) -> Tensor:
    """`part/total` within 0 and 1, and 0 for `0/0`."""
    return xp.where(part > 0, part / xp.maximum(total, xp.where(part > 0, part, 1)), 0)


MIXES: dict[str, Callable[..., tuple[Tensor, Tensor]]] = {"corrected": _corrected, "bundled": _bundled}
