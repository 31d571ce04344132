"""Rigid-body rollouts as a layer of PyTorch."""

from functools import reduce
from typing import Any, Unpack

import numpy as np
import torch

from ._native import Error
from ._rollout import FIRST_ORDER_ONLY, Plan, Precision, Rollout, RolloutOptions
from ._structure import as_floats
from ._torch_host import OnHost
from .rigid import Model


class _OfPlan(OnHost):
    """A function of a `Plan` and of doubles on the CPU."""

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None: ...

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        raise Error(FIRST_ORDER_ONLY)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise Error(FIRST_ORDER_ONLY)


class _Records(_OfPlan):
    @staticmethod
    def forward(plan: Plan, start: torch.Tensor, ctrl: torch.Tensor, parameters: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(plan.run(*(tensor.numpy(force=True) for tensor in (start, ctrl, parameters))))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.plan = inputs[0]
        ctx.save_for_backward(*inputs[2:], output)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> Any:
        return None, *_Adjoints.apply(ctx.plan, *ctx.saved_tensors, cotangents[0])


class _Adjoints(_OfPlan):
    @staticmethod
    def forward(plan: Plan, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        adjoints = plan.pull_back(*(tensor.numpy(force=True) for tensor in tensors))
        return tuple(torch.tensor(adjoint) for adjoint in adjoints)


def _double(value: Any, name: str) -> torch.Tensor:
    if isinstance(value, list | tuple) and any(
        torch.is_tensor(item) or isinstance(item, list | tuple) for item in value
    ):
        parts = [_double(item, name) for item in value]
        if len({part.shape for part in parts}) > 1:
            raise Error(f"{name} must be an array of numbers, but its rows differ in shape")
        return torch.stack(parts)
    if not torch.is_tensor(value):
        return torch.from_numpy(np.array(as_floats(value, name)))
    if value.is_complex():
        raise Error(f"{name} must be real numbers, but holds {value.dtype}")
    return value.cpu().double()


@torch.compiler.disable  # type: ignore[untyped-decorator]
def rollout(
    model: Model,
    ctrl: Any,
    qpos: Any = None,
    qvel: Any = None,
    threads: int | None = None,
    precision: Precision = "f64",
    **options: Unpack[RolloutOptions],
) -> Rollout[torch.Tensor]:
    """`mollifier.rigid.rollout` on tensors, with gradients for the controls, the start and the `parameters`.

    It runs on the CPU. The results are on the device of the first tensor given, in the widest type among those given.
    They have first derivatives in reverse mode. A loss that masks a sample that `diverged` gets zeros from it.
    """
    plan = Plan(model, ctrl, qpos, qvel, threads, precision, options)
    given: list[torch.Tensor] = []

    def convert(value: Any, name: str) -> torch.Tensor:
        given.extend([value] if torch.is_tensor(value) else [])
        return _double(value, name)

    records = _Records.apply(plan, *plan.inputs(torch, convert))
    dtypes = [tensor.dtype for tensor in given if tensor.is_floating_point()]
    dtype = reduce(torch.promote_types, dtypes) if dtypes else torch.float64
    device = given[0].device if given else records.device
    # Copies, so that a write to a result cannot reach the checkpoints.
    result = plan.result(torch, records, lambda part: part.to(device, dtype, copy=True).contiguous())
    result.diverged = result.diverged.to(device)
    return result
