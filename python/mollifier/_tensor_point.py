"""A point of tensors and its σ: which inputs get noise and how much, and their one flat tensor."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._framework import Framework, Tensor
from ._native import Error
from ._structure import Shape, unmasked

# Rounding to a grid of spacing h changes the smoothed slope by up to 2·exp(−2π²σ²/h²), which is 1.4% at σ = h/2.
LEAST_SIGMA_IN_SPACINGS = 0.5
# The frames from `Point._sort_inputs` up to the user's call of the smoothed function.
CALLER = 5
NOTHING_SMOOTHED = "sigma is 0 for every input, so nothing is smoothed; make at least one positive"


class Point:
    """An input is *fixed*, and gets no noise, if its σ is 0 or it is *masked*: infinite, or near the end of its type.

    Flat tensors have the axes (*batch, input), and the type of the sums. Integers whose σ is 0 are not among them.
    """

    is_faulty: Tensor | None
    """Whether the point or σ should have been refused, if that could not be read."""
    has_zeros: Any
    """Whether any σ is 0: a `bool`, or a tensor if that could not be read."""

    def __init__(
        self, framework: Framework, leaves: Sequence[Any], sigmas: Sequence[Any], batch_axes: int, needs_noise: bool
    ) -> None:
        """`needs_noise`: the estimator sees the gradient only in values that the noise changes."""
        self._framework = framework
        tensors = [framework.tensor(leaf, "the point") for leaf in leaves]
        self.batch = _batch_shape(tensors, batch_axes)
        ranges = _ranges([framework.known(sigma) for sigma in sigmas])
        self._integers: dict[int, Tensor] = {}
        self.converts_integers = False
        for place, tensor in enumerate(tensors):
            if framework.is_floating(tensor):
                continue
            if ranges[place] == (0, 0):
                self._integers[place] = tensor
            else:
                tensors[place] = framework.cast(tensor, framework.default_float(), tensor)
                self.converts_integers = True
        places = [place for place in range(len(tensors)) if place not in self._integers]
        self._leaves = [tensors[place] for place in places]
        self._ranges = [ranges[place] for place in places]
        self.dtype = self._leaves[0].dtype
        for leaf in self._leaves[1:]:
            self.dtype = framework.xp.promote_types(self.dtype, leaf.dtype)

        wide = framework.widest(self._leaves)
        self._x = self._flat([framework.cast(leaf, wide, leaf) for leaf in self._leaves])
        self._sigma = self._flat([_spread(framework, sigmas[place], tensors[place], wide) for place in places])
        self._size = abs(framework.stop(self._x))
        self._least_sigma = LEAST_SIGMA_IN_SPACINGS * self._limit("eps") * (self._size + self._limit("tiny"))
        self.is_faulty = None
        self.has_zeros = False
        # One look spares the usual call all the rest. It fails for a σ of 0, and for anything that is not finite.
        self._is_ordinary = framework.read(((self._sigma > self._least_sigma) & (self._sigma < math.inf)).all())
        if not self._is_ordinary:
            self._sort_inputs(needs_noise)

    def _sort_inputs(self, needs_noise: bool) -> None:
        """Finds the inputs that are fixed or whose σ is lost in rounding, and refuses what cannot be smoothed."""
        framework = self._framework
        xp = self._framework.xp
        x = self._x
        sigma = self._sigma
        is_zero = sigma == 0
        self._is_lost = ~is_zero & (sigma < self._least_sigma) & xp.isfinite(x) & needs_noise
        self._is_masked = (~is_zero & xp.isinf(x)) | (self._is_lost & (self._size >= self._limit("max") / 2))
        self._is_fixed = self._is_masked | is_zero
        is_faulty = (
            framework.refuse(~((sigma >= 0) & (sigma < math.inf)).all(), "sigma must be finite and not negative")
            | framework.refuse(is_zero.all(), NOTHING_SMOOTHED)
            | framework.refuse((xp.isnan(x) & ~is_zero).any(), "the point holds NaN")
            | framework.refuse(
                self._is_lost.any() & (self._is_lost | self._is_fixed).all(),
                "sigma is lost when the perturbed point is rounded to its type; raise sigma, or use a wider type",
            )
        )
        self.is_faulty = is_faulty if framework.read(is_faulty) is None else None
        if framework.read((self._is_lost & ~self._is_masked).any()):
            warnings.warn(
                "sigma would be lost in rounding for some inputs, so theirs is raised to about half the spacing of "
                "their type; use a wider type or, if they stand for a mask, make them infinite",
                RuntimeWarning,
                stacklevel=CALLER,
            )
        self.has_zeros = any(ends is not None and ends[0] == 0 for ends in self._ranges)
        if not self.has_zeros and any(ends is None for ends in self._ranges):
            has_zeros = framework.read(is_zero.any())
            self.has_zeros = is_zero.any() if has_zeros is None else has_zeros

    def pass_through(self, function: Callable[[Tensor], Tensor]) -> None:
        """Replaces the inputs and σ by what `function` makes of them."""
        self._x = function(self._x)
        self._sigma = function(self._sigma)

    def perturbed(self) -> tuple[Tensor, Tensor]:
        """The inputs and σ, with 0 in both for a fixed input."""
        if self._is_ordinary:
            return self._x, self._sigma
        where = self._framework.xp.where
        sigma = where(self._is_lost, self._least_sigma, self._sigma)
        return where(self._is_fixed, 0, self._x), where(self._is_fixed, 0, sigma)

    def unflatten(self, points: Tensor) -> list[Tensor]:
        """Samples of `perturbed` as the function takes them: with the fixed inputs, and each tensor in its own type."""
        framework = self._framework
        xp = self._framework.xp
        samples = points.shape[0]
        if not self._is_ordinary:
            stopped = xp.where(self._is_fixed, framework.stop(self._x), 0)
            with_derivatives = xp.where(self._sigma == 0, self._x, stopped)
        parts = []
        start = 0
        for leaf, ends in zip(self._leaves, self._ranges, strict=True):
            inputs = slice(start, start + self._count(leaf))
            part = points[..., inputs]
            if not self._is_ordinary:
                may_have_zeros = self.has_zeros is not False and (ends is None or ends[0] == 0)
                part = part + (with_derivatives if may_have_zeros else stopped)[..., inputs]
            parts.append(framework.cast(part.reshape(samples, *leaf.shape), leaf.dtype, part))
            start = inputs.stop
        for place, integers in self._integers.items():
            parts.insert(place, xp.tile(integers[None], (samples, *[1] * integers.ndim)))
        return parts

    def _count(self, tensor: Tensor) -> int:
        return math.prod(tensor.shape[len(self.batch) :])

    def _flat(self, tensors: list[Tensor]) -> Tensor:
        return self._framework.xp.concatenate([one.reshape(*self.batch, self._count(one)) for one in tensors], axis=-1)

    def _limit(self, name: str) -> Any:
        """This field of `finfo` for each input's own type."""
        framework = self._framework
        xp = self._framework.xp
        limits = [float(getattr(xp.finfo(leaf.dtype), name)) for leaf in self._leaves]
        if all(limit == limits[0] for limit in limits):
            return limits[0]
        tensors = [framework.cast(limit, self._x.dtype, self._x) for limit in limits]
        return self._flat([xp.broadcast_to(one, leaf.shape) for one, leaf in zip(tensors, self._leaves, strict=True)])


def _spread(framework: Framework, sigma: object, leaf: Tensor, dtype: Any) -> Tensor:
    tensor = framework.cast(sigma, dtype, leaf)
    shape = tuple(leaf.shape)
    if tensor.ndim > len(shape) or any(n not in (1, m) for n, m in zip(tensor.shape[::-1], shape[::-1], strict=False)):
        raise Error(f"sigma has shape {tuple(tensor.shape)}, which does not fit the point's shape {shape}")
    return framework.xp.broadcast_to(tensor, shape)


def _batch_shape(tensors: list[Tensor], axes: int) -> Shape:
    shapes = [tuple(tensor.shape) for tensor in tensors]
    if all(0 in shape for shape in shapes):
        raise Error("the point has no numbers")
    if any(len(shape) < axes or shape[:axes] != shapes[0][:axes] for shape in shapes):
        raise Error(f"with batch_axes={axes}, the point's tensors must share that many axes, but have shapes {shapes}")
    return shapes[0][:axes]


def _range(sigma: Any) -> tuple[float, float]:
    # Plain numbers stay clear of NumPy, whose results `torch.compile` would not know while it traces.
    numbers = [sigma] if isinstance(sigma, int | float) else sigma
    if not (isinstance(numbers, list | tuple) and all(isinstance(number, int | float) for number in numbers)):
        array = np.asarray(unmasked(sigma, "sigma"), float)
        numbers = [float(array.min()), float(array.max())] if array.size else []
    for number in numbers:
        if not 0 <= number < math.inf:
            raise Error(f"sigma must be finite and not negative, but is {float(number)}")
    return (min(numbers), max(numbers)) if numbers else (0, 0)


def _ranges(sigmas: list[Any]) -> list[tuple[float, float] | None]:
    """The least and the greatest of each σ that is known."""
    ranges = [None if sigma is None else _range(sigma) for sigma in sigmas]
    if all(ends == (0, 0) for ends in ranges):
        raise Error(NOTHING_SMOOTHED)
    return ranges
