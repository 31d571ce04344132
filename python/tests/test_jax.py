"""`mollifier.jax` against closed forms."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from known import density

import mollifier
from mollifier.jax import smooth

ESTIMATORS = ["score", "pathwise", "corrected", "bundled"]
KEYS = jax.random.split(jax.random.key(0), 2000)


def assert_mean(function: Any, truth: Any) -> None:
    """The mean over the keys, under `jit` and `vmap`, is within 5 standard errors, which must themselves be small."""
    runs = np.asarray(jax.jit(jax.vmap(function))(KEYS), float)
    mean, error = runs.mean(0), runs.std(0) / len(runs) ** 0.5
    assert np.all(abs(mean - truth) <= 5 * error + 1e-6) and np.linalg.norm(error) < 0.05 * np.linalg.norm(truth)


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
    smoothed = smooth(lambda x: jax.nn.one_hot(x.argmax(-1), 3), 0.5, samples=32, noise="gumbel", batched=True)
    truth = np.asarray(jax.jacobian(lambda x: jax.nn.softmax(x / 0.5))(scores))
    assert_mean(lambda key: jax.jacrev(smoothed)(scores, key=key), truth)
    assert_mean(lambda key: jax.jacfwd(smoothed)(scores, key=key), truth)


def test_a_traced_sigma_and_a_second_derivative() -> None:
    def value(x: float, sigma: float, key: jax.Array) -> jax.Array:
        return smooth(lambda x: x > 0, sigma, samples=64)(x, key=key)

    assert_mean(lambda key: jax.grad(value, 1)(0.5, 0.5, key), -density(1) / 0.5)
    assert_mean(lambda key: jax.hessian(value)(0.5, 0.5, key), -density(1) / 0.25)
    assert jnp.isnan(jax.jit(value)(0.5, -0.5, KEYS[0]))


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
        slopes = jax.jit(jax.vmap(jax.jacrev(smoothed), (0, None)))(jnp.array([0.0, 1]), 2.0, key=KEYS[:2])
        # The standard errors are below 0.04.
        np.testing.assert_allclose(slopes, [[2 * density(0), 0], [2 * density(1), 0]], atol=0.16)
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
