"""Functions of arrays that branch, made differentiable for JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ._native import Error
from ._settings import output_shape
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
    traced: bool = True,
    outputs: int | tuple[int, ...] = (),
) -> Callable[..., jax.Array]:
    """`function` smoothed by noise on its first argument, as `smoothed(x, *arguments, key=key)`.

    `x` is any pytree, and the result is one array. It works under `jit`, `vmap` and `grad`. Gradients reach further
    arguments and captured parameters by plain AD.

    sigma: one number, or numbers or arrays in the structure of `x`. It may be traced and differentiated.
    estimator: "score", which needs only values, or "pathwise", "corrected" or "bundled", which use JAX's AD.
    batch_axes: how many leading axes of `x` hold independent examples. The result starts with the same axes.
    batched: `function` takes all points at once, with the axes (sample, *batch) in front. Otherwise it takes one point
        of one example, and is mapped with `jax.vmap`.
    traced: if not, `function` is called on the host with NumPy arrays, so it may use Python's `if` or any simulator.
        That needs `score`, and `outputs` must give the shape of its value at one point.
    """
    settings = Settings(samples, estimator, noise, batched, batch_axes)
    if not traced:
        if estimator != "score":
            raise Error(f"`{estimator}` needs derivatives, which a function that is not traced lacks; use `score`")
        function = partial(_on_host, function, 1 + settings.batch_axes if batched else 0, output_shape(outputs))

    def smoothed_function(x: Any, *arguments: Any, key: jax.Array) -> jax.Array:
        tree: Any
        leaves, tree = jax.tree.flatten(x)
        framework = _Jax(lambda parts: function(tree.unflatten(parts), *arguments), key)
        result: jax.Array = smoothed(framework, settings, [_floating(leaf, float) for leaf in leaves], _each(sigma, x))
        return result

    return smoothed_function


def _on_host(function: Callable[..., Any], axes: int, outputs: tuple[int, ...], *arguments: Any) -> Any:
    first = jax.tree.leaves(arguments)[0]
    result = jax.ShapeDtypeStruct(first.shape[:axes] + outputs, first.dtype)

    def call(*arrays: Any) -> Any:
        return np.asarray(function(*jax.tree.map(np.array, arrays)), result.dtype)

    return jax.pure_callback(call, result, *arguments, vmap_method="sequential")


def _each(sigma: Any, x: Any) -> list[Any]:
    """The σ of each array of `x`."""
    if jax.tree_util.all_leaves([x]):
        return [sigma]
    try:
        shared = jax.tree.map(lambda one, part: jax.tree.map(lambda _: one, part), sigma, x)
    except ValueError:
        tree: Any = jax.tree.structure(x)
        try:
            return list(tree.flatten_up_to(sigma))
        except ValueError as error:
            raise Error(f"sigma does not have the structure of the point: {error}") from None
    return jax.tree.leaves(shared)


def _floating(value: Any, dtype: Any) -> jax.Array:
    array = jnp.asarray(value)
    if jnp.iscomplexobj(array):
        raise Error(f"only real numbers can be smoothed, but an array holds {array.dtype}")
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(dtype)


@jax.custom_jvp
def _last(arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """Passes on arrays that must not be differentiated."""
    return arrays


@_last.defjvp
def _refuse(primals: object, tangents: object) -> Any:
    raise Error(FIRST_ORDER_ONLY)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _mix(estimator: str, points: jax.Array, ratio: jax.Array, z: jax.Array, sigma: jax.Array) -> Sequence[jax.Array]:
    return points, ratio


_mix.defvjp(
    lambda _, points, ratio, z, sigma: ((points, ratio), (z, sigma)),
    lambda estimator, saved, cotangents: (*_last(MIXES[estimator](jnp, *cotangents, *saved)), None, None),
)


@dataclass
class _Jax(Framework):
    function: Callable[[list[jax.Array]], Any]
    key: jax.Array
    xp = jnp

    def stop(self, tensor: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(tensor)

    def cast(self, value: Any, like: jax.Array) -> jax.Array:
        return jnp.asarray(value, like.dtype)

    def known(self, sigma: object) -> Any:
        return None if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(sigma)) else sigma

    def draw(self, noise: Noise, shape: tuple[int, ...], like: jax.Array) -> jax.Array:
        sample = jax.random.normal if noise == "gaussian" else jax.random.gumbel
        # Half precision has too few uniform numbers for the tails.
        return sample(self.key, shape, jnp.promote_types(like.dtype, jnp.float32)).astype(like.dtype)

    def evaluate(self, leaves: list[jax.Array], axes: int) -> jax.Array:
        function = self.function
        for _ in range(axes):
            function = jax.vmap(function)
        try:
            values = function(leaves)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            error.add_note("mollifier: branch with `jax.lax.cond` or `jnp.where`, or give `smooth` traced=False")
            raise
        if not jax.tree_util.all_leaves([values]):
            raise Error(f"the function must return one array, but returned {jax.tree.structure(values)}")
        return _floating(values, leaves[0].dtype)

    def mix(self, estimator: Estimator, *tensors: jax.Array) -> Sequence[jax.Array]:
        return _mix(estimator, *tensors)
