"""Rigid-body rollouts as a layer of JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import jax
import jax.numpy as jnp
import numpy as np

from ._native import Error
from ._rollout import FIRST_ORDER_ONLY, Plan, Precision, Rollout, RolloutOptions
from ._structure import Shape, as_floats
from .rigid import Model

jax.tree_util.register_pytree_node(
    Rollout,
    lambda result: (tuple(vars(result).values()), tuple(vars(result))),
    lambda names, arrays: Rollout(dict(zip(names, arrays, strict=True))),
)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _on_host(function: Callable[..., Any], shapes: tuple[Shape, ...], *arrays: jax.Array) -> Any:
    """`function` takes any leading axes, and gives arrays of these shapes."""
    dtype = arrays[0].dtype

    def call(*arrays: Any) -> Any:
        return tuple(np.asarray(result, dtype) for result in function(*map(np.asarray, arrays)))

    if not any(isinstance(array, jax.core.Tracer) for array in arrays):
        # An error then keeps its type.
        return tuple(map(jnp.asarray, call(*arrays)))
    results = tuple(jax.ShapeDtypeStruct(shape, dtype) for shape in shapes)
    return jax.pure_callback(call, results, *arrays, vmap_method="broadcast_all")


@_on_host.defjvp
def _refuse(*_: object) -> Any:
    raise Error(FIRST_ORDER_ONLY)


def _run(plan: Plan, start: jax.Array, ctrl: jax.Array, parameters: jax.Array) -> Any:
    return _on_host(lambda *arrays: [plan.run(*arrays)], (plan.records_shape(ctrl),), start, ctrl, parameters)[0]


def _forward(plan: Plan, start: jax.Array, ctrl: jax.Array, parameters: jax.Array) -> Any:
    records = _run(plan, start, ctrl, parameters)
    return records, (ctrl, parameters, records)


def _backward(plan: Plan, saved: tuple[jax.Array, ...], seeds: jax.Array) -> Any:
    ctrl, parameters, _ = saved
    return _on_host(plan.pull_back, ((*ctrl.shape[:-2], plan.state_len), ctrl.shape, parameters.shape), *saved, seeds)


_records = jax.custom_vjp(_run, nondiff_argnums=(0,))
_records.defvjp(_forward, _backward)


def _widest(value: Any, name: str) -> jax.Array:
    is_jax = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
    array = jnp.asarray(value if is_jax else as_floats(value, name))
    if jnp.iscomplexobj(array):
        raise Error(f"{name} must be real numbers, but holds {array.dtype}")
    return array.astype(float)


def rollout(
    model: Model,
    ctrl: Any,
    qpos: Any = None,
    qvel: Any = None,
    threads: int | None = None,
    precision: Precision = "f64",
    **options: Unpack[RolloutOptions],
) -> Rollout[jax.Array]:
    """`mollifier.rigid.rollout` on arrays of JAX, with gradients for the controls, the start and the `parameters`.

    It runs on the host, and works under `jit`, `vmap` and `grad`. A function under `jit` keeps the model as it was
    when it was traced. The result is a pytree, in `float32` unless `jax_enable_x64` is set. It has first derivatives
    in reverse mode. A loss that masks a sample that `diverged` gets zeros from it.
    """
    plan = Plan(model, ctrl, qpos, qvel, threads, precision, options)
    return plan.result(jnp, _records(plan, *plan.inputs(jnp, _widest)))
