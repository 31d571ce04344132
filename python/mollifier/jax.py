"""Functions of arrays that branch, and rigid-body rollouts, made differentiable for JAX."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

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
from ._jax_rollout import rollout
from ._mixes import MIXES
from ._native import Error
from ._settings import output_shape
from ._structure import Shape, as_floats, unmasked
from ._surrogate import Settings, SmoothedFunction, smoothed
from ._tensor_program import TensorProgram, check_unbatched

__all__ = ["rollout", "smooth"]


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

    sigma: one number, or numbers or arrays in the structure of `x`. It may be traced and differentiated. An input
        whose σ is 0 is left alone, and so keeps an integer type. One number leaves integer arrays beside floats
        alone too.
    estimator: "score", which needs only values, or "pathwise", "corrected" or "bundled", which use JAX's AD.
    batch_axes: how many leading axes of `x` hold independent examples. The result starts with the same axes.
    batched: `function` takes all points at once, with the axes (sample, *batch) in front. Otherwise it takes one point
        of one example, and is mapped with `jax.vmap`.
    traced: if not, `function` is called on the host with NumPy arrays, so it may use Python's `if` or any simulator.
        That needs `score`, and `outputs` must give the shape of its value at one point.

    A function under `mollifier.branchy` is written for one point in Python and NumPy, and runs natively on the host.
    """
    if as_branchy(function):
        check_unbatched(batched)
        if not traced or outputs != ():
            raise Error("traced and outputs do not apply under `branchy`, which runs on the host and finds the shape")
    settings = Settings(samples, estimator, noise, batched, batch_axes)
    if not traced and estimator != "score":
        raise Error(f"`{estimator}` needs derivatives, which a function that is not traced lacks; use `score`")
    return _Smoothed(function, sigma, settings, None if traced else output_shape(outputs))


@dataclass(eq=False)
class _Smoothed(SmoothedFunction):
    _host_outputs: Shape | None
    """The shape of one value, if the function is called on the host."""

    def __call__(self, x: Any, *arguments: Any, key: jax.Array) -> jax.Array:
        function = self._function
        settings = self._settings
        if self._host_outputs is not None:
            function = partial(
                _on_host, function, 1 + settings.batch_axes if settings.batched else 0, self._host_outputs
            )
        tree: Any
        leaves, tree = jax.tree.flatten(x)
        framework = _Jax(lambda parts: function(tree.unflatten(parts), *arguments), key, self._host_outputs is None)
        if compiled := as_branchy(function):
            function = partial(_natively, compiled, framework, settings)
            settings = replace(settings, batched=True)
        sigmas = self._spare_integers(framework, leaves, _each(self._sigma, x))
        result: jax.Array = smoothed(framework, settings, leaves, sigmas)
        return result


def _on_host(function: Callable[..., Any], axes: int, outputs: Shape, x: Any, *arguments: Any) -> Any:
    leaves = jax.tree.leaves(x)
    result = jax.ShapeDtypeStruct(leaves[0].shape[:axes] + outputs, jnp.result_type(jnp.float32, *leaves))

    def call(*arrays: Any) -> Any:
        value = function(*jax.tree.map(np.array, arrays))
        # NumPy does not count bfloat16 among the numbers.
        value = value.astype(np.float32) if getattr(value, "dtype", None) == jnp.bfloat16 else value
        # It is a copy, so the function may reuse its arrays.
        return np.array(as_floats(value, "the function's value"), result.dtype)

    return jax.pure_callback(call, result, x, *arguments, vmap_method="sequential")


def _natively(loss: Branchy[..., Any], framework: "_Jax", settings: Settings, x: Any, *arguments: Any) -> Any:
    program = TensorProgram(
        loss, framework, x, 1 + settings.batch_axes, arguments, lambda leaf: isinstance(leaf, jax.Array)
    )
    units = (settings.samples // settings.members, *program.leading[1:], 2)
    keys = jax.random.bits(jax.random.fold_in(framework.key, 1), units, jnp.uint32).astype(int)
    return _values(program, program.points, program.integers(jnp.repeat(keys, settings.members, 0)))


def _called_back(function: Callable[[Any, Any], Any], shape: Shape, points: jax.Array, integers: jax.Array) -> Any:
    """`function` gives this `shape` for each point."""
    result = jax.ShapeDtypeStruct(points.shape[:-1] + shape, points.dtype)

    def call(points: Any, integers: Any) -> Any:
        return np.asarray(function(points, integers), result.dtype)

    if not any(isinstance(array, jax.core.Tracer) for array in (points, integers)):
        # An error then keeps its type.
        return jnp.asarray(call(points, integers))
    return jax.pure_callback(call, result, points, integers, vmap_method="broadcast_all")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _values(program: TensorProgram, points: jax.Array, integers: jax.Array) -> Any:
    return _called_back(program.values, program.outputs, points, integers)


@_values.defjvp
def _values_tangent(program: TensorProgram, primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]) -> Any:
    points, integers = primals
    (last,) = _last(_tensor_program.FIRST_ORDER_ONLY, [points])
    jacobians = _called_back(program.jacobians, (*program.outputs, points.shape[-1]), last, integers)
    return _values(program, points, integers), program.pushed(jacobians, tangents[0])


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


# The identity, whose transpose shows the cotangent to `inspect`. A `custom_vjp` would rule out forward mode.
_watch = Primitive("mollifier_watch")
_watch.def_impl(lambda array, inspect: array)
_watch.def_abstract_eval(lambda array, inspect: array)
ad.deflinear2(_watch, lambda cotangent, _, inspect: inspect(cotangent) or [cotangent])
batching.defvectorized(_watch)
mlir.register_lowering(_watch, lambda _, array, inspect: [array])


@jax.custom_jvp
def _warn_if_differentiated(array: jax.Array) -> jax.Array:
    return array


@_warn_if_differentiated.defjvp
def _warn(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    warnings.warn(NO_PLAIN_DERIVATIVE, RuntimeWarning, stacklevel=1)
    return primals[0], tangents[0]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _last(refusal: str, arrays: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """Passes on arrays that must not be differentiated."""
    return arrays


@_last.defjvp
def _refuse(refusal: str, primals: object, tangents: object) -> Any:
    raise Error(refusal)


@jax.custom_jvp
def _abs(array: jax.Array) -> jax.Array:
    return jnp.abs(array)


@_abs.defjvp
def _abs_tangent(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[jax.Array, jax.Array]:
    (array,) = _last(LAPLACE_FIRST_ORDER_ONLY, primals)
    return jnp.abs(array), jnp.sign(array) * tangents[0]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _mix(estimator: str, points: jax.Array, ratio: jax.Array, z: jax.Array, sigma: jax.Array) -> Sequence[jax.Array]:
    return points, ratio


_mix.defvjp(
    lambda _, points, ratio, z, sigma: ((points, ratio), (z, sigma)),
    lambda estimator, saved, cotangents: (
        *_last(FIRST_ORDER_ONLY, MIXES[estimator](jnp, *cotangents, *saved)),
        None,
        None,
    ),
)


@dataclass
class _Jax(Framework):
    function: Callable[[list[jax.Array]], Any]
    key: jax.Array
    is_traced: bool
    xp = jnp

    def tensor(self, value: object, what: str) -> jax.Array:
        array = jnp.asarray(unmasked(value, what))
        if jnp.iscomplexobj(array):
            raise Error(f"only real numbers can be smoothed, but {what} holds {array.dtype}")
        return array

    def is_floating(self, tensor: jax.Array) -> bool:
        return jnp.issubdtype(tensor.dtype, jnp.floating)

    def default_float(self) -> Any:
        return float

    def cast(self, value: Any, dtype: Any, like: jax.Array) -> jax.Array:
        return jnp.asarray(unmasked(value, "sigma"), dtype)

    def stop(self, tensor: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(tensor)

    def known(self, sigma: object) -> Any:
        return None if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(sigma)) else sigma

    def read(self, flag: jax.Array) -> bool | None:
        try:
            return bool(flag)
        except jax.errors.ConcretizationTypeError:
            return None

    def watch(self, tensor: jax.Array, inspect: Callable[[jax.Array], None]) -> Any:
        return _watch.bind(tensor, inspect=inspect) if isinstance(tensor, jax.core.Tracer) else tensor

    def draw(self, noise: Noise, shape: tuple[int, ...], like: jax.Array) -> jax.Array:
        drawn: jax.Array = getattr(jax.random, FAMILIES[noise].name_in_jax)(self.key, shape, like.dtype)
        return drawn

    def abs_to_first_order(self, tensor: jax.Array) -> jax.Array:
        return _abs(tensor)

    def _mapped(self, leaves: list[jax.Array], axes: int) -> jax.Array:
        def function(leaves: list[jax.Array]) -> jax.Array:
            value = self.function(leaves)
            if not jax.tree_util.all_leaves([value]):
                raise Error(f"the function must return one array, but returned {jax.tree.structure(value)}")
            return self.tensor(value, "the function's value")

        mapped: Callable[[list[jax.Array]], jax.Array] = function
        for _ in range(axes):
            mapped = jax.vmap(mapped)
        try:
            return mapped(leaves)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            error.add_note("mollifier: branch with `jax.lax.cond` or `jnp.where`, or give `smooth` traced=False")
            raise

    def _values(self, array: jax.Array, leaves: list[jax.Array]) -> Values:
        has_own_type = self.is_traced and self.is_floating(array) and not jax.typeof(array).weak_type
        return Values(array.astype(self.widest([*leaves, array])), array.dtype if has_own_type else None)

    def evaluate(self, leaves: list[jax.Array], axes: int) -> Values:
        return self._values(self._mapped(leaves, axes), leaves)

    def _has_derivatives(self, leaves: list[jax.Array], axes: int) -> bool:
        """Whether reverse mode can pass through the function. Else it would fail only in the backward pass."""
        gradient = jax.grad(lambda leaves: self.evaluate(leaves, axes).tensor.sum(), allow_int=True)
        try:
            jax.eval_shape(gradient, leaves)
        except (ValueError, NotImplementedError, jax.errors.TracerArrayConversionError):
            return False
        except (TypeError, IndexError):
            # It needs concrete numbers, which it gets outside of `jit`.
            pass
        return True

    def evaluate_with_fixed_inputs(self, leaves: list[jax.Array], axes: int, flag: jax.Array | None) -> Values:
        has_derivatives = self._has_derivatives(leaves, axes)
        if flag is None:
            if not has_derivatives:
                leaves = [self.stop(_warn_if_differentiated(leaf)) for leaf in leaves]
            return self.evaluate(leaves, axes)
        stopped = [self.stop(leaf) for leaf in leaves]
        if has_derivatives:
            array = jax.lax.cond(flag, lambda: self._mapped(leaves, axes), lambda: self._mapped(stopped, axes))
            return self._values(array, leaves)
        values = self.evaluate(stopped, axes)
        return Values(values.tensor * jnp.where(flag, jnp.nan, 1), values.dtype)

    def mix(self, estimator: Estimator, *tensors: jax.Array) -> Sequence[jax.Array]:
        return _mix(estimator, *tensors)
