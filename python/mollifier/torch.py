"""Functions of tensors that branch, made differentiable for PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._native import Error
from ._structure import Tree, is_scalar
from ._surrogate import FIRST_ORDER_ONLY, MIXES, Estimator, Framework, Noise, Settings, smoothed

__all__ = ["smooth"]


def smooth(
    function: Callable[..., Any],
    sigma: Any,
    *,
    samples: int = 1024,
    estimator: Estimator = "score",
    noise: Noise = "gaussian",
    batched: bool = False,
    batch_axes: int = 0,
) -> Callable[..., torch.Tensor]:
    """`function` smoothed by noise on its first argument, as `smoothed(x, *arguments, generator=None)`.

    `x` is a tensor, or nested lists, tuples and dicts of tensors. The result is one tensor. Each call draws fresh noise
    on the device of `x`. Gradients reach further arguments and captured parameters by plain AD.

    sigma: one number, or numbers or tensors in the structure of `x`. It may require a gradient.
    estimator: "score", which needs only values, or "pathwise", "corrected" or "bundled", which use autograd.
    batch_axes: how many leading axes of `x` hold independent examples. The result starts with the same axes.
    batched: `function` takes all points at once, with the axes (sample, *batch) in front. Otherwise it is called for
        each point of each example, and may use Python's `if`.
    """
    settings = Settings(samples, estimator, noise, batched, batch_axes)

    def smoothed_function(x: Any, *arguments: Any, generator: torch.Generator | None = None) -> torch.Tensor:
        tree = Tree(x)
        leaves = [_floating(torch.as_tensor(leaf), torch.get_default_dtype()) for _, leaf in tree.leaves(x, "x")]
        sigmas = [leaf for _, leaf in tree.leaves(sigma, "sigma", is_scalar)]
        framework = _Torch(lambda parts: function(tree.build(parts), *arguments), generator, estimator)
        result: torch.Tensor = smoothed(framework, settings, leaves, sigmas)
        return result

    return smoothed_function


def _floating(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if tensor.is_complex():
        raise Error(f"only real numbers can be smoothed, but a tensor holds {tensor.dtype}")
    return tensor if tensor.is_floating_point() else tensor.to(dtype)


class _Mix(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(estimator: str, points: torch.Tensor, ratio: torch.Tensor, z: torch.Tensor, sigma: torch.Tensor) -> Any:
        return points.clone(), ratio.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.estimator = inputs[0]
        ctx.save_for_backward(*inputs[3:])

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        mixed = MIXES[ctx.estimator](torch, *cotangents, *ctx.saved_tensors)
        return None, *map(_Last.apply, mixed), None, None


class _Last(torch.autograd.Function):
    """Passes on a tensor that must not be differentiated."""

    generate_vmap_rule = True

    @staticmethod
    def forward(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        raise Error(FIRST_ORDER_ONLY)


@dataclass
class _Torch(Framework):
    function: Callable[[list[torch.Tensor]], Any]
    generator: torch.Generator | None
    estimator: Estimator
    xp = torch

    def stop(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach()

    def cast(self, value: object, like: torch.Tensor) -> torch.Tensor:
        if isinstance(value, int | float):
            return torch.full((), value, dtype=like.dtype, device=like.device)
        return torch.as_tensor(value, dtype=like.dtype, device=like.device)

    def known(self, sigma: object) -> Any:
        if not isinstance(sigma, torch.Tensor):
            return sigma
        try:
            return sigma.numpy()
        except (RuntimeError, TypeError):
            return None

    def draw(self, noise: Noise, shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
        if noise == "gaussian":
            return torch.randn(shape, generator=self.generator, dtype=like.dtype, device=like.device)
        # Half precision has too few uniform numbers for the tails.
        dtype = torch.promote_types(like.dtype, torch.float32)
        uniform = torch.rand(shape, generator=self.generator, dtype=dtype, device=like.device)
        return -torch.log(-torch.log(uniform.clamp(min=torch.finfo(dtype).eps / 4))).to(like.dtype)

    def evaluate(self, leaves: list[torch.Tensor], axes: int) -> torch.Tensor:
        values = self._each(leaves, axes)
        if self.estimator == "pathwise" and any(leaf.requires_grad for leaf in leaves) and not values.requires_grad:
            raise Error("`pathwise` needs derivatives, which this function does not have; use `score`")
        return values

    def _each(self, leaves: list[torch.Tensor], axes: int) -> torch.Tensor:
        if axes == 0:
            value, like = self.function(leaves), leaves[0]
            if isinstance(value, torch.Tensor):
                return _floating(value, like.dtype)
            if value is None or isinstance(value, dict | tuple | list):
                raise Error(f"the function must return one tensor or number, but returned {value!r:.80}")
            return self.cast(value, like)
        rows = zip(*(leaf.unbind() for leaf in leaves), strict=True)
        values = [self._each(list(row), axes - 1) for row in rows]
        if len(shapes := {tuple(value.shape) for value in values}) > 1:
            raise Error(f"the function must return one shape for all points, but returned {sorted(shapes)}")
        return torch.stack(values)

    def mix(self, estimator: Estimator, *tensors: torch.Tensor) -> Sequence[torch.Tensor]:
        mixed: Sequence[torch.Tensor] = _Mix.apply(estimator, *tensors)
        return mixed
