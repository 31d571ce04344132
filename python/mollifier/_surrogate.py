"""Smoothing inside a framework's own graph, written once over what PyTorch and `jax.numpy` have in common.

The result is `mean(f(y)) + mean((f(y) − b)·(r − 1))`. The likelihood ratio `r = p(y)/stop(p(y))` is exactly 1, but its
derivatives in the point and in σ are the score's, to any order (Foerster and others, 2018, "DiCE"). The first-order
part is the framework's own AD through `y = x + σz`. `score` stops that, and `pathwise` has no ratio.

`corrected` and `bundled` keep both, and mix them in the backward pass. There the cotangent has already turned the
outputs into one number for each sample, so several outputs cost no more than one.

Flat tensors have the axes (sample, *batch, input). With Gaussian noise, samples `2k` and `2k + 1` are a mirrored pair.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._native import Error, student_t
from ._settings import whole

Tensor = Any
Estimator = Literal["score", "pathwise", "corrected", "bundled"]
Noise = Literal["gaussian", "gumbel"]
FIRST_ORDER_ONLY = "`corrected` and `bundled` give only first derivatives; use `score` or `pathwise`"
# A table, since `torch.compile` cannot trace a native call.
STUDENT_T = tuple(student_t(degrees) for degrees in range(64))


@dataclass
class Settings:
    samples: int
    estimator: Estimator
    noise: Noise
    batched: bool
    batch_axes: int

    def __post_init__(self) -> None:
        if self.estimator not in ("score", "pathwise", *MIXES):
            raise Error(
                f"estimator `{self.estimator}` is not one for tensors; use score, pathwise, corrected or bundled"
            )
        if self.noise not in ("gaussian", "gumbel"):
            raise Error(f"noise `{self.noise}` is unknown; use gaussian or gumbel")
        if self.noise == "gumbel" and self.estimator in MIXES:
            raise Error(f"`{self.estimator}` needs Gaussian noise; with Gumbel noise use `score`")
        self.batch_axes, self.samples = whole("batch_axes", self.batch_axes), whole("samples", self.samples, 4)
        self.samples -= self.samples % self.members

    @property
    def members(self) -> int:
        """The samples in one independent unit."""
        return 2 if self.noise == "gaussian" else 1


class Framework(ABC):
    """What differs between the frameworks, during one call."""

    xp: Any

    @abstractmethod
    def stop(self, tensor: Tensor) -> Tensor:
        """The same numbers without derivatives."""

    @abstractmethod
    def cast(self, value: object, like: Tensor) -> Tensor:
        """`value` with the type of `like`, on its device."""

    @abstractmethod
    def known(self, sigma: object) -> Any:
        """σ for NumPy, unless it is traced, learned or on another device."""

    @abstractmethod
    def draw(self, noise: Noise, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """Standard noise."""

    @abstractmethod
    def evaluate(self, leaves: list[Tensor], axes: int) -> Tensor:
        """The function at each point along `axes` leading axes, or in one call if that is 0."""

    @abstractmethod
    def mix(self, estimator: Estimator, points: Tensor, ratio: Tensor, z: Tensor, sigma: Tensor) -> Sequence[Tensor]:
        """`points` and `ratio` as they are, but with cotangents that go through `MIXES[estimator]`."""


def smoothed(framework: Framework, settings: Settings, leaves: list[Tensor], sigmas: list[Any]) -> Tensor:
    """The smoothed function at the point whose tensors are `leaves`."""
    xp, samples, batch = framework.xp, settings.samples, _batch_shape(leaves, settings.batch_axes)
    has_zeros = _check_sigmas([framework.known(sigma) for sigma in sigmas])
    spread = [_spread(framework, sigma, leaf) for sigma, leaf in zip(sigmas, leaves, strict=True)]
    sizes = [math.prod(leaf.shape[len(batch) :]) for leaf in leaves]
    x, sigma = (
        xp.concatenate([part.reshape(*batch, size) for part, size in zip(parts, sizes, strict=True)], axis=-1)
        for parts in (leaves, spread)
    )
    z = framework.draw(settings.noise, (samples // settings.members, *x.shape), x)
    if settings.members == 2:
        z = xp.stack([z, -z], axis=1).reshape(samples, *x.shape)

    points = x + sigma * z
    ratio = None if settings.estimator == "pathwise" else _ratio(framework, settings.noise, x, sigma, z)
    if settings.estimator == "score":
        points = framework.stop(points)
    elif settings.estimator in MIXES:
        points, ratio = framework.mix(settings.estimator, points, ratio, z, framework.stop(sigma))
    if has_zeros:
        points = xp.where(sigma == 0, x, points)

    parts, start = [], 0
    for leaf, size in zip(leaves, sizes, strict=True):
        parts.append(framework.cast(points[..., start : start + size].reshape(samples, *leaf.shape), leaf))
        start += size
    values, leading = framework.evaluate(parts, 0 if settings.batched else 1 + len(batch)), (samples, *batch)
    if tuple(values.shape[: len(leading)]) != leading:
        raise Error(
            f"the function returned shape {tuple(values.shape)}, but one that starts with {leading} was expected"
        )
    if ratio is None:
        return values.mean(0)
    weights = (ratio - 1).reshape(*leading, *[1] * (values.ndim - len(leading)))
    return values.mean(0) + (_centered(values, settings.members) * weights).mean(0)


def _batch_shape(leaves: list[Tensor], axes: int) -> tuple[int, ...]:
    shapes = [tuple(leaf.shape) for leaf in leaves]
    if all(0 in shape for shape in shapes):
        raise Error("the point has no numbers")
    if any(len(shape) < axes or shape[:axes] != shapes[0][:axes] for shape in shapes):
        raise Error(f"with batch_axes={axes}, the point's tensors must share that many axes, but have shapes {shapes}")
    return shapes[0][:axes]


def _check_sigmas(sigmas: list[Any]) -> bool:
    """Whether an input is known to be unperturbed."""
    # Plain numbers stay clear of NumPy, whose results `torch.compile` would not know while it traces.
    ends = [
        float(end)
        for sigma in sigmas
        if sigma is not None
        for end in ([sigma] if isinstance(sigma, int | float) else [np.min(sigma), np.max(sigma)])
    ]
    for end in ends:
        if not 0 <= end < math.inf:
            raise Error(f"sigma must be finite and not negative, but is {end}")
    if all(sigma is not None for sigma in sigmas) and max(ends) == 0:
        raise Error("sigma is 0 for every input, so nothing is smoothed; make at least one positive")
    return any(end == 0 for end in ends)


def _spread(framework: Framework, sigma: object, leaf: Tensor) -> Tensor:
    tensor, shape = framework.cast(sigma, leaf), tuple(leaf.shape)
    if tensor.ndim > len(shape) or any(n not in (1, m) for n, m in zip(tensor.shape[::-1], shape[::-1], strict=False)):
        raise Error(f"sigma has shape {tuple(tensor.shape)}, which does not fit the point's shape {shape}")
    # A σ that could not be checked must not give a wrong gradient in silence.
    if framework.known(sigma) is None:
        tensor = framework.xp.where(tensor > 0, tensor, math.nan)
    return framework.xp.broadcast_to(tensor, shape)


def _ratio(framework: Framework, noise: Noise, x: Tensor, sigma: Tensor, z: Tensor) -> Tensor:
    xp, stop = framework.xp, framework.stop
    scale = xp.where(sigma == 0, 1, sigma)
    # The noise that would have given the same point. Forming the point first would lose digits.
    moved = z * (stop(scale) / scale) - (x - stop(x)) / scale
    density = -moved * moved / 2 if noise == "gaussian" else -moved - xp.exp(-moved)
    density = xp.where(sigma == 0, 0, density - xp.log(scale))
    return xp.exp((density - stop(density)).sum(-1))


def _centered(values: Tensor, members: int) -> Tensor:
    """Each value less the mean of the other units."""
    units = (values - values[:1]).reshape(values.shape[0] // members, members, *values.shape[1:])
    means = units.mean(1)[:, None]
    return (units - (means.sum(0) - means) / (units.shape[0] - 1)).reshape(values.shape)


# A mix gets each sample's gradient and centered value, both over the sample count, and returns what takes their place.
def _corrected(xp: Any, slopes: Tensor, values: Tensor, z: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """Subtracts a linear model from the values and adds its slope. Each half of the pairs takes it from the other."""
    middle = z.shape[0] // 4 * 2
    halves, new_slopes, new_values = (slice(middle), slice(middle, None)), [], []
    for own, other in halves, halves[::-1]:
        slope = slopes[other].mean(0)
        model = (slope * sigma * z).sum(-1)
        # The model is odd in the noise, so the even part of the values and their baseline drop out of this fit.
        share = _fraction(xp, (values[other] * model[other]).sum(0), (model[other] ** 2).sum(0))
        new_slopes.append(xp.broadcast_to(share[..., None] * slope, slopes[own].shape))
        new_values.append(values[own] - share * model[own])
    return xp.concatenate(new_slopes), xp.concatenate(new_values)


def _bundled(xp: Any, slopes: Tensor, values: Tensor, z: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """Weighs the two gradients by their variances, with a bias of at most a tenth of the score's length."""
    scores = xp.where(sigma == 0, 0, values[..., None] * z / xp.where(sigma == 0, 1, sigma))
    (zero, zero_variance), (first, first_variance) = _total(scores), _total(slopes)
    allowance = xp.sqrt((zero**2).sum(-1)) / 10 - STUDENT_T[min(z.shape[0] // 2 - 1, len(STUDENT_T) - 1)] * xp.sqrt(
        zero_variance
    )
    best = _fraction(xp, zero_variance, zero_variance + first_variance)
    alpha = xp.minimum(best, _fraction(xp, allowance, xp.sqrt(((first - zero) ** 2).sum(-1))))
    return alpha[..., None] * slopes, (1 - alpha) * values


def _total(terms: Tensor) -> tuple[Tensor, Tensor]:
    """The sum over the samples, and its variance over all inputs."""
    pairs = terms[0::2] + terms[1::2]
    return pairs.sum(0), ((pairs - pairs.mean(0)) ** 2).sum(-1).sum(0) * (pairs.shape[0] / (pairs.shape[0] - 1))


def _fraction(xp: Any, part: Tensor, total: Tensor) -> Tensor:
    """`part/total` within 0 and 1, and 0 for `0/0`."""
    return xp.where(part > 0, part / xp.maximum(total, xp.where(part > 0, part, 1)), 0)


MIXES: dict[str, Callable[..., tuple[Tensor, Tensor]]] = {"corrected": _corrected, "bundled": _bundled}
