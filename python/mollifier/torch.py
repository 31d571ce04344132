"""Functions of tensors that branch, and rigid-body rollouts, made differentiable for PyTorch."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import torch

from . import _tensor_program
from ._branchy import Branchy, as_branchy
from ._families import FAMILIES, Noise
from ._framework import (
    FIRST_ORDER_ONLY,
    LAPLACE_FIRST_ORDER_ONLY,
    NO_PLAIN_DERIVATIVE,
    Estimator,
    Framework,
    Values,
)
from ._mixes import MIXES
from ._native import Error
from ._structure import Tree, as_floats, is_scalar, unmasked
from ._surrogate import Settings, SmoothedFunction, smoothed
from ._tensor_program import TensorProgram, check_unbatched
from ._torch_host import OnHost
from ._torch_rollout import rollout

__all__ = ["rollout", "smooth"]

# How autograd refuses `.numpy()`, `out=` and writes in place. Its errors have no class of their own.
_AUTOGRAD_REFUSALS = ("requires grad", "inplace")
# The frames from `evaluate_with_fixed_inputs` up to the user's call of the smoothed function.
_CALLER = 5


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

    sigma: one number, or numbers or tensors in the structure of `x`. It may require a gradient. An input whose σ is
        0 is left alone, and so keeps an integer type. One number leaves integer tensors beside floats alone too.
    estimator: "score", which needs only values, or "pathwise", "corrected" or "bundled", which use autograd.
    batch_axes: how many leading axes of `x` hold independent examples. The result starts with the same axes.
    batched: `function` takes all points at once, with the axes (sample, *batch) in front. Otherwise it is called for
        each point of each example, and may use Python's `if`.

    A function under `mollifier.branchy` is written for one point in Python and NumPy, and runs natively on the CPU.
    """
    if as_branchy(function):
        check_unbatched(batched)
    return _Smoothed(function, sigma, Settings(samples, estimator, noise, batched, batch_axes))


class _Smoothed(SmoothedFunction):
    def __call__(self, x: Any, *arguments: Any, generator: torch.Generator | None = None) -> torch.Tensor:
        tree = Tree(x)
        leaves = [leaf for _, leaf in tree.leaves(x, "x")]
        sigmas = [leaf for _, leaf in tree.leaves(self._sigma, "sigma", is_scalar)]
        function = self._function
        settings = self._settings
        framework = _Torch(lambda parts: function(tree.build(parts), *arguments), generator, settings.estimator)
        if compiled := as_branchy(function):
            function = torch.compiler.disable(partial(_natively, compiled, framework, settings))
            settings = replace(settings, batched=True)
        sigmas = self._spare_integers(framework, leaves, sigmas)
        result: torch.Tensor = smoothed(framework, settings, leaves, sigmas)
        return result


def _natively(loss: Branchy[..., Any], framework: "_Torch", settings: Settings, x: Any, *arguments: Any) -> Any:
    program = TensorProgram(loss, framework, x, 1 + settings.batch_axes, arguments, torch.is_tensor)
    units = (settings.samples // settings.members, *program.leading[1:], 2)
    device = program.points.device
    if program.draws:
        keys = torch.randint(1 << 32, units, generator=framework.generator, device=device)
    else:
        keys = torch.zeros(units, dtype=torch.int64, device=device)
    return _Values.apply(program, program.points, program.integers(keys.repeat_interleave(settings.members, 0)))


def _on_host(function: Callable[[Any, Any], Any], points: torch.Tensor, integers: torch.Tensor) -> torch.Tensor:
    result = function(points.numpy(force=True), integers.numpy(force=True))
    return torch.as_tensor(result, dtype=points.dtype, device=points.device)


class _Native(OnHost):
    """A function of a `TensorProgram`, its points and their integers."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.program = inputs[0]
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])


class _Values(_Native):
    @staticmethod
    def forward(program: TensorProgram, points: torch.Tensor, integers: torch.Tensor) -> torch.Tensor:
        return _on_host(program.values, points, integers)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        points, integers = ctx.saved_tensors
        terms = cotangents[0][..., None] * _Jacobians.apply(ctx.program, points, integers)
        return None, terms.reshape(*points.shape[:-1], -1, points.shape[-1]).sum(-2), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        points, integers = ctx.saved_tensors
        return ctx.program.pushed(_Jacobians.apply(ctx.program, points, integers), tangents[1])


class _Jacobians(_Native):
    @staticmethod
    def forward(program: TensorProgram, points: torch.Tensor, integers: torch.Tensor) -> torch.Tensor:
        return _on_host(program.jacobians, points, integers)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        raise Error(_tensor_program.FIRST_ORDER_ONLY)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise Error(_tensor_program.FIRST_ORDER_ONLY)


def _truth(flag: torch.Tensor) -> bool | None:
    """The flag, from any device, unless it is traced or has no data."""
    if torch.compiler.is_compiling():
        return None
    try:
        return bool(flag)
    except RuntimeError:
        return None


def _in_graph(values: torch.Tensor, leaves: list[torch.Tensor]) -> torch.Tensor:
    """`values` as a function of `leaves`, also if every sample took a constant arm, whose derivative is 0."""
    if leaves and not values.requires_grad and not (values.ndim and _truth((values == values[:1]).all())):
        raise Error("`pathwise` needs derivatives, but the function's values change without any; use `score`")
    return values + sum(leaf[:0].sum() for leaf in leaves)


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
        return None, *[_Last.apply(FIRST_ORDER_ONLY, tensor) for tensor in mixed], None, None


class _Abs(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.abs()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        return _Last.apply(LAPLACE_FIRST_ORDER_ONLY, ctx.saved_tensors[0].sign()) * cotangents[0]


class _Last(torch.autograd.Function):
    """Passes on a tensor that must not be differentiated."""

    generate_vmap_rule = True

    @staticmethod
    def forward(refusal: str, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.refusal = inputs[0]

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        raise Error(ctx.refusal)


@dataclass
class _Torch(Framework):
    function: Callable[[list[torch.Tensor]], Any]
    generator: torch.Generator | None
    estimator: Estimator
    xp = torch

    def tensor(self, value: object, what: str) -> torch.Tensor:
        if isinstance(value, torch.masked.MaskedTensor):
            raise Error(f"{what} is a MaskedTensor; fill it with `to_tensor`")
        tensor = value if isinstance(value, torch.Tensor) else torch.as_tensor(unmasked(value, what))
        if tensor.is_complex():
            raise Error(f"only real numbers can be smoothed, but {what} holds {tensor.dtype}")
        return tensor

    def is_floating(self, tensor: torch.Tensor) -> bool:
        return tensor.is_floating_point()

    def default_float(self) -> torch.dtype:
        return torch.get_default_dtype()

    def cast(self, value: object, dtype: torch.dtype, like: torch.Tensor) -> torch.Tensor:
        if isinstance(value, int | float):
            return torch.full((), value, dtype=dtype, device=like.device)
        return torch.as_tensor(value, dtype=dtype, device=like.device)

    def stop(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach()

    def known(self, sigma: object) -> Any:
        if not isinstance(sigma, torch.Tensor):
            return sigma
        if sigma.requires_grad:
            return None
        try:
            return self.tensor(sigma, "sigma").numpy()
        except (RuntimeError, TypeError):
            return None

    def read(self, flag: torch.Tensor) -> bool | None:
        return _truth(flag) if flag.device.type == "cpu" else None

    def watch(self, tensor: torch.Tensor, inspect: Callable[[torch.Tensor], None]) -> torch.Tensor:
        if not tensor.requires_grad:
            return tensor
        # The hook goes on a tensor that the user neither gave nor gets.
        hooked = tensor.clone()
        hooked.register_hook(lambda cotangent: None if cotangent is None else inspect(cotangent))
        return hooked.clone()

    def draw(self, noise: Noise, shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
        quantile = FAMILIES[noise].quantile
        if quantile is None:
            return torch.randn(shape, generator=self.generator, dtype=like.dtype, device=like.device)
        uniform = torch.rand(shape, generator=self.generator, dtype=like.dtype, device=like.device)
        drawn: torch.Tensor = quantile(torch, uniform.clamp(min=torch.finfo(like.dtype).eps / 4))
        return drawn

    def abs_to_first_order(self, tensor: torch.Tensor) -> torch.Tensor:
        absolute: torch.Tensor = _Abs.apply(tensor)
        return absolute

    def evaluate(self, leaves: list[torch.Tensor], axes: int) -> Values:
        wide = self.widest(leaves)
        points = zip(*(leaf.flatten(0, axes - 1).unbind() for leaf in leaves), strict=True) if axes else [leaves]
        answers = [self._answer(self.function(list(point)), wide, leaves[0]) for point in points]
        if len(shapes := {tuple(answer.tensor.shape) for answer in answers}) > 1:
            raise Error(f"the function must return one shape for all points, but returned {sorted(shapes)}")
        values = torch.stack([answer.tensor for answer in answers])
        values = values.reshape((*leaves[0].shape[:axes], *values.shape[1:])).to(self.widest([*leaves, values]))
        if self.estimator == "pathwise":
            values = _in_graph(values, [leaf for leaf in leaves if leaf.requires_grad])
        dtypes = [answer.dtype for answer in answers if answer.dtype is not None]
        return Values(values, reduce(torch.promote_types, dict.fromkeys(dtypes)) if dtypes else None)

    def _answer(self, value: object, wide: torch.dtype, like: torch.Tensor) -> Values:
        """A copy of what the function returned, so that it may reuse its arrays."""
        if value is None or isinstance(value, dict | tuple | list):
            raise Error(f"the function must return one tensor or number, but returned {value!r:.80}")
        if isinstance(value, int | float):
            return Values(self.cast(value, wide, like), None)
        if not isinstance(value, torch.Tensor):
            return Values(self.cast(np.array(as_floats(value, "the function's value")), wide, like), None)
        tensor = self.tensor(value, "the function's value")
        return Values(tensor.clone(), tensor.dtype) if tensor.is_floating_point() else Values(tensor.to(wide), None)

    def evaluate_with_fixed_inputs(self, leaves: list[torch.Tensor], axes: int, flag: torch.Tensor | None) -> Values:
        detached = [leaf.detach() for leaf in leaves]
        if flag is not None:
            # Taking derivatives just in case would fail for a function that has none, and slow down any other.
            values = self.evaluate(detached, axes)
            return Values(values.tensor * torch.where(flag, math.nan, 1), values.dtype)
        try:
            return self.evaluate(leaves, axes)
        except RuntimeError as error:
            if not any(words in str(error) for words in _AUTOGRAD_REFUSALS):
                raise
        values = self.evaluate(detached, axes)
        warnings.warn(NO_PLAIN_DERIVATIVE, RuntimeWarning, stacklevel=_CALLER)
        return values

    def mix(self, estimator: Estimator, *tensors: torch.Tensor) -> Sequence[torch.Tensor]:
        mixed: Sequence[torch.Tensor] = _Mix.apply(estimator, *tensors)
        return mixed
