"""Smoothing inside a framework's own graph, written once over what PyTorch and `jax.numpy` have in common.

The result is `mean(f(y)) + mean((f(y) − b)·(r − 1))`. The likelihood ratio `r = p(y)/stop(p(y))` is exactly 1, but its
derivatives in the point and in σ are the score's, to any order (Foerster and others, 2018, "DiCE"). The first-order
part is the framework's own AD through `y = x + σz`. `score` stops that, and `pathwise` has no ratio.

`corrected` and `bundled` keep both, and mix them in the backward pass. There the cotangent has already turned the
outputs into one number for each sample, so several outputs cost no more than one.

Flat tensors have the axes (sample, *batch, input). With symmetric noise, samples `2k` and `2k + 1` are a mirrored pair.
"""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any, Self

from ._families import FAMILIES, Noise, check_family
from ._framework import Estimator, Framework, Tensor, Values
from ._mixes import LEAST_CORRECTED_SAMPLES, MIXES
from ._native import Error
from ._settings import whole
from ._structure import Tree, is_scalar
from ._tensor_point import Point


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
        check_family(self.noise)
        if self.noise != "gaussian" and self.estimator in MIXES:
            raise Error(f"`{self.estimator}` needs Gaussian noise; with `{self.noise}` noise use `score`")
        self.batch_axes = whole("batch_axes", self.batch_axes)
        self.samples = whole("samples", self.samples, 4)
        self.samples -= self.samples % self.members
        if self.estimator == "corrected":
            self.samples = max(self.samples, LEAST_CORRECTED_SAMPLES)

    @property
    def members(self) -> int:
        """The samples in one independent unit."""
        return 2 if FAMILIES[self.noise].is_symmetric else 1


@dataclass(eq=False)
class SmoothedFunction:
    """What `smooth` returns. Unlike a closure, it can be pickled."""

    _function: Any
    _sigma: Any
    _settings: Settings

    def __copy__(self) -> Self:
        # A learned σ stays shared, as the function's own parameters do. Else its owner would get no gradient.
        leaves = [leaf for _, leaf in Tree(self._sigma).leaves(self._sigma, "sigma")]
        learned = {id(leaf): leaf for leaf in leaves if getattr(leaf, "requires_grad", False)}
        return replace(self, _sigma=copy.deepcopy(self._sigma, learned))

    def _spare_integers(self, framework: Framework, leaves: list[Any], sigmas: list[Any]) -> list[Any]:
        """The σ of each leaf. One number for a whole point is meant for its floats, and not for indices beside them."""
        if not is_scalar(self._sigma):
            return sigmas
        # JAX traces a Python integer as an array of a weak type.
        is_tensor = [hasattr(leaf, "dtype") and not getattr(leaf, "weak_type", False) for leaf in leaves]
        is_spared = [
            is_typed and not framework.is_floating(framework.tensor(leaf, "the point"))
            for leaf, is_typed in zip(leaves, is_tensor, strict=True)
        ]
        if all(is_spared):
            return sigmas
        return [0 if spared else sigma for sigma, spared in zip(sigmas, is_spared, strict=True)]


class _NanWatch:
    """Raises when a backward pass turns a finite cotangent of the result into NaN in the point or in σ."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._came_finite = False

    def result(self, cotangent: Tensor) -> None:
        self._came_finite = bool(self._framework.read(self._framework.xp.isfinite(cotangent).all()))

    def source(self, cotangent: Tensor) -> None:
        if self._came_finite:
            self._framework.refuse(
                self._framework.xp.isnan(cotangent).any(),
                "the function's derivative is NaN at some samples. `where` does that if the arm that it does not take "
                "has no finite derivative: give that arm a safe argument, or use `score` with a positive sigma",
            )


def smoothed(framework: Framework, settings: Settings, leaves: list[Any], sigmas: list[Any]) -> Tensor:
    """The smoothed function at the point whose tensors are `leaves`."""
    xp = framework.xp
    samples = settings.samples
    point = Point(framework, leaves, sigmas, settings.batch_axes, needs_noise=settings.estimator != "pathwise")
    is_faulty = point.is_faulty
    watch = _NanWatch(framework)
    if is_faulty is None:
        point.pass_through(lambda tensor: framework.watch(tensor, watch.source))
    else:
        point.pass_through(lambda tensor: _spoiled(framework, tensor, is_faulty))

    x, sigma = point.perturbed()
    z = framework.draw(settings.noise, (samples // settings.members, *x.shape), x)
    if settings.members == 2:
        z = xp.stack([z, -z], axis=1).reshape(samples, *x.shape)
    points = x + sigma * z
    ratio = None if settings.estimator == "pathwise" else _ratio(framework, settings.noise, x, sigma, z)
    if settings.estimator in MIXES:
        points, ratio = framework.mix(settings.estimator, points, ratio, z, framework.stop(sigma))

    values = _evaluate(framework, settings, point, points)
    result = _mean(framework, values.tensor, ratio, settings.members)
    result = framework.watch(result, watch.result) if is_faulty is None else _spoiled(framework, result, is_faulty)
    dtype = point.dtype if values.dtype is None else values.dtype
    return framework.cast(result, dtype if ratio is None else xp.promote_types(dtype, point.dtype), result)


def _spoiled(framework: Framework, tensor: Tensor, is_faulty: Tensor) -> Tensor:
    """NaN in the tensor and in its derivative, in the place of an error that cannot be raised."""
    return tensor * framework.cast(framework.xp.where(is_faulty, math.nan, 1), tensor.dtype, tensor)


def _evaluate(framework: Framework, settings: Settings, point: Point, points: Tensor) -> Values:
    leading = (settings.samples, *point.batch)
    axes = 0 if settings.batched else len(leading)
    has_zeros = point.has_zeros
    is_score = settings.estimator == "score"
    leaves = point.unflatten(framework.stop(points) if is_score else points)
    try:
        if is_score and has_zeros is not False:
            values = framework.evaluate_with_fixed_inputs(leaves, axes, None if has_zeros is True else has_zeros)
        else:
            values = framework.evaluate(leaves, axes)
    except Exception as error:
        if point.converts_integers:
            error.add_note("mollifier: integers in the point were perturbed as floats; a sigma of 0 leaves them alone")
        raise
    shape = tuple(values.tensor.shape)
    if shape[: len(leading)] != leading:
        raise Error(f"the function returned shape {shape}, but one that starts with {leading} was expected")
    return values


def _mean(framework: Framework, values: Tensor, ratio: Tensor | None, members: int) -> Tensor:
    """The mean over the samples, with the score's derivatives if there is a ratio."""
    xp = framework.xp
    first = framework.stop(values[0])
    changes = values - first
    if not framework.read(xp.isfinite(changes).all()):
        # An output may be the same infinity for all samples, as the logarithm of a masked probability is.
        changes = xp.where(xp.isinf(first) & (values == first).all(0), 0, changes)
        framework.refuse(
            ~xp.isfinite(changes).all(),
            "the function is NaN or infinite at some samples, so their mean has no gradient; keep it finite within a "
            "few sigma of the point",
        )
    if ratio is not None:
        weights = (ratio - 1).reshape(*ratio.shape, *[1] * (values.ndim - ratio.ndim))
        changes = changes + _centered(changes, members) * weights
    return first + changes.mean(0)


def _ratio(framework: Framework, noise: Noise, x: Tensor, sigma: Tensor, z: Tensor) -> Tensor:
    xp = framework.xp
    stop = framework.stop
    scale = xp.where(sigma == 0, 1, sigma)
    # The noise that would have given the same point. Forming the point first would lose digits.
    moved = z * (stop(scale) / scale) - (x - stop(x)) / scale
    density = FAMILIES[noise].log_density(framework, moved)
    density = xp.where(sigma == 0, 0, density - xp.log(scale))
    return xp.exp((density - stop(density)).sum(-1))


def _centered(values: Tensor, members: int) -> Tensor:
    """Each value less the mean of the other units."""
    units = values.reshape(values.shape[0] // members, members, *values.shape[1:])
    means = units.mean(1)[:, None]
    return (units - (means.sum(0) - means) / (units.shape[0] - 1)).reshape(values.shape)
