"""`mollifier.jax` against closed forms."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import runs
from known import density

import mollifier
from mollifier.jax import smooth

ESTIMATORS = ["score", "pathwise", "corrected", "bundled"]
KEYS = jax.random.split(jax.random.key(0), 8000)


def assert_mean(function: Any, truth: Any) -> None:
    """Over the keys, under `jit` and `vmap`."""
    runs.assert_mean(jax.jit(jax.vmap(function))(KEYS), truth)


def cliff(x: jax.Array) -> Any:
    return jax.lax.cond(x[0] > 0, lambda: 3 * x.sum() + 1, lambda: 3 * x.sum())


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_estimator_inside_a_model_with_a_batch_axis(estimator: Any) -> None:
    smoothed = smooth(cliff, 0.5, samples=64, estimator=estimator, batch_axes=1)
    rows = jnp.array([[0.2, 1.0], [-0.5, 0.0]])

    def model(shift: jax.Array, key: jax.Array) -> jax.Array:
        return smoothed(rows + 2 * shift, key=key) @ jnp.array([1.0, 3.0])

    jumps = 0 if estimator == "pathwise" else (density(0.4) + 3 * density(1)) / 0.5
    assert_mean(lambda key: jax.grad(model)(jnp.zeros(2), key), [2 * (12 + jumps), 24])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_pytrees_captured_parameters_and_an_input_that_is_not_perturbed(estimator: Any) -> None:
    def model(numbers: jax.Array, key: jax.Array) -> jax.Array:
        x = {"b": numbers[2], "a": (numbers[:2],)}
        smoothed = smooth(
            lambda x, extra: x["a"][0].sum() * x["b"] ** 2 * numbers[3] + extra,
            {"a": 0.5, "b": 0},
            samples=64,
            estimator=estimator,
        )
        return smoothed(x, numbers[4], key=key)

    assert_mean(lambda key: jax.grad(model)(jnp.array([1.0, 1, 2, 1, 0]), key), [4, 4, 8, 8, 1])


def test_gumbel_noise_gives_the_jacobian_of_the_softmax_in_both_modes() -> None:
    scores = jnp.array([0.5, 0, -0.3])
    smoothed = smooth(lambda x: jax.nn.one_hot(x.argmax(-1), 3), 0.5, samples=256, noise="gumbel", batched=True)
    truth = np.asarray(jax.jacobian(lambda x: jax.nn.softmax(x / 0.5))(scores))
    assert_mean(lambda key: jax.jacrev(smoothed)(scores, key=key), truth)
    assert_mean(lambda key: jax.jacfwd(smoothed)(scores, key=key), truth)


def test_logistic_noise_has_second_derivatives_and_laplace_noise_refuses_them() -> None:
    logistic = smooth(lambda x: x > 0, 0.5, samples=256, noise="logistic")
    laplace = smooth(lambda x: x > 0, 0.5, samples=256, noise="laplace")
    truth = jax.hessian(lambda x: jax.nn.sigmoid(x / 0.5))(0.5)
    assert_mean(lambda key: jax.hessian(logistic)(0.5, key=key), truth)
    assert_mean(lambda key: jax.jacfwd(laplace)(0.5, key=key), np.exp(-1))
    for twice in jax.hessian(laplace), jax.grad(jax.grad(laplace)), jax.hessian(jax.jit(laplace)):
        with pytest.raises(mollifier.Error, match="only first derivatives with `laplace`"):
            twice(0.5, key=KEYS[0])


def test_a_traced_sigma_and_a_second_derivative() -> None:
    def value(x: float, sigma: float, key: jax.Array) -> jax.Array:
        return smooth(lambda x: x > 0, sigma, samples=64)(x, key=key)

    assert_mean(lambda key: jax.grad(value, 1)(0.5, 0.5, key), -density(1) / 0.5)
    assert_mean(lambda key: jax.hessian(value)(0.5, 0.5, key), -density(1) / 0.25)
    assert jnp.isnan(jax.jit(value)(0.5, -0.5, KEYS[0]))


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("is_traced", [False, True])
def test_sigma_as_an_array_with_a_zero_under_jit(estimator: Any, is_traced: bool) -> None:
    sigma = jnp.array([0.5, 0])

    def slopes(key: jax.Array) -> Any:
        smoothed = smooth(cliff, sigma * 1 if is_traced else sigma, samples=64, estimator=estimator)
        return jax.grad(smoothed)(jnp.zeros(2), key=key)

    assert_mean(slopes, [3 if estimator == "pathwise" else 3 + density(0) / 0.5, 3])


def steps_to_ten(x: jax.Array) -> Any:
    """Reverse mode cannot pass through it. Near 9 it is 1 or 2."""
    return jax.lax.while_loop(lambda state: state[0] < 10, lambda state: state + 1, jnp.array([x.sum(), 0]))[1]


@pytest.mark.parametrize(
    ("function", "settings"),
    [(steps_to_ten, {}), (lambda x: x.sum(-1) < 9, {"traced": False, "batched": True})],
    ids=["while_loop", "host"],
)
def test_a_function_without_derivatives_beside_a_sigma_of_zero(function: Any, settings: Any) -> None:
    smoothed, point = smooth(function, [0.2, 0], **settings), jnp.array([9.0, 0])
    with pytest.warns(RuntimeWarning, match="left at 0"):
        slopes = jax.jit(jax.vmap(lambda key: jax.grad(smoothed)(point, key=key)))(KEYS[:50])
    runs.assert_mean(slopes, [-density(0) / 0.2, 0])

    @jax.jit
    def traced(sigma: jax.Array) -> Any:
        return jax.grad(smooth(function, sigma, **settings))(point, key=KEYS[0])

    assert jnp.isfinite(traced(jnp.array([0.2, 0.2]))).all() and jnp.isnan(traced(jnp.array([0.2, 0]))[0])


def test_a_host_function_may_reuse_its_result_but_not_mask_it() -> None:
    buffer = np.zeros((), np.float32)
    smoothed = smooth(lambda x: np.multiply(x, 3, out=buffer), 0.5, samples=256, traced=False, batch_axes=1)
    runs.assert_mean(jax.jit(jax.grad(lambda x: smoothed(x, key=KEYS[0]).sum()))(jnp.ones(100)), 3)
    with pytest.raises(jax.errors.JaxRuntimeError, match="masked entries"):
        jax.jit(smooth(np.ma.log, 1, samples=8, traced=False, batched=True))(0.0, key=KEYS[0]).block_until_ready()


def test_an_eager_call_can_be_differentiated_in_any_mode() -> None:
    cube = partial(smooth(lambda x: x**3, 0.5, samples=8, estimator="pathwise"), key=KEYS[0])
    pull_back = jax.vjp(cube, 1.0)[1]
    slopes = [jax.jacfwd(cube)(1.0), jax.jacrev(cube)(1.0), jax.jit(pull_back)(1.0)[0]]
    np.testing.assert_allclose(slopes, jax.jit(jax.grad(cube))(1.0), rtol=1e-5)
    assert jax.grad(jax.grad(cube))(1.0) == pytest.approx(6)


def test_what_cannot_be_refused_under_jit_is_nan() -> None:
    lost = jax.jit(jax.value_and_grad(smooth(lambda x: 3 * x, 1e-3, samples=8)))
    assert jnp.isnan(jnp.array(lost(jnp.bfloat16(1), key=KEYS[0]))).all()
    assert jnp.isfinite(jnp.array(lost(jnp.bfloat16(0), key=KEYS[0]))).all()


def test_a_mix_refuses_a_second_derivative() -> None:
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        jax.grad(jax.grad(smooth(jnp.sin, 1, estimator="corrected")))(0.5, key=KEYS[0])


def test_a_python_if_on_the_host_under_jit_and_vmap() -> None:
    def step(x: Any, height: Any) -> Any:
        return [height if x > 0 else 0, 1]

    def steps(x: Any, height: Any) -> Any:
        return [step(one, height) for one in x]

    for function, batched in (step, False), (steps, True):
        smoothed = smooth(function, 1, traced=False, outputs=2, batched=batched)
        points = jnp.tile(jnp.array([0.0, 0.5]), 20)
        slopes = jax.jit(jax.vmap(jax.jacrev(smoothed), (0, None)))(points, 2.0, key=KEYS[:40])
        runs.assert_mean(slopes.reshape(20, 2, 2), [[2 * density(0), 0], [2 * density(0.5), 0]])
    with pytest.raises(jax.errors.TracerBoolConversionError, match="traced=False"):
        smooth(step, 1)(0.0, 2.0, key=KEYS[0])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_nothing_leaves_the_device(estimator: Any) -> None:
    program = jax.make_jaxpr(jax.grad(smooth(cliff, 0.5, estimator=estimator)))(jnp.zeros(2), key=KEYS[0])
    assert "random_bits" in str(program) and "callback" not in str(program)
    assert all(np.size(constant) < 10 for constant in program.consts)


@pytest.mark.parametrize(
    ("function", "x", "settings", "message"),
    [
        (lambda x: x[1:], jnp.zeros(2), {"batched": True}, r"shape \(7, 2\).* \(8,\)"),
        (lambda x: (x, x), jnp.zeros(2), {}, "must return one array"),
        (cliff, {"a": jnp.zeros(2)}, {"sigma": {"b": 1}}, "structure of the point"),
        (cliff, jnp.zeros(2), {"sigma": jnp.array([1, -1])}, "not negative"),
    ],
)
def test_mistakes_are_named(function: Any, x: Any, settings: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        smooth(function, **{"sigma": 1, "samples": 8, **settings})(x, key=KEYS[0])
