"""A function under `branchy` as a layer of PyTorch and of JAX."""

import pickle
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from compiled_losses import AT, GRADIENT, LOTTERY_SLOPE, SIGMA, SLOPE, Line, decorated, ledge, line_of, lottery, root
from runs import assert_mean

import mollifier
import mollifier.jax
import mollifier.torch
from mollifier import branchy


def torch_gradients(function: Any, x: Any, *arguments: Any, sigma: float = SIGMA, **settings: Any) -> list[Any]:
    """The gradients of the summed result, in `x` and in the first argument if that is a float."""
    smoothed = mollifier.torch.smooth(function, sigma, **settings)
    tensors = [torch.tensor(x, dtype=torch.float32), *map(torch.as_tensor, arguments)]
    wanted = [tensor.requires_grad_() for tensor in tensors[:2] if tensor.is_floating_point()]
    result = smoothed(*tensors, generator=torch.Generator().manual_seed(0))
    return [gradient.numpy() for gradient in torch.autograd.grad(result.sum(), wanted)]


def jax_gradients(function: Any, x: Any, *arguments: Any, sigma: float = SIGMA, **settings: Any) -> list[Any]:
    smoothed = mollifier.jax.smooth(function, sigma, **settings)
    arrays = [jnp.array(x, float), *map(jnp.asarray, arguments)]
    wanted = [index for index, array in enumerate(arrays[:2]) if array.dtype == jnp.float32]
    gradients = jax.jit(jax.grad(lambda *arrays: smoothed(*arrays, key=jax.random.key(0)).sum(), wanted))(*arrays)
    return [np.asarray(gradient) for gradient in gradients]


Gradients = Callable[..., list[Any]]
both = pytest.mark.parametrize("gradients", [torch_gradients, jax_gradients])
EXAMPLES = np.tile(AT, (200, 1))


@both
@pytest.mark.parametrize("estimator", ["score", "corrected", "pathwise"])
def test_an_estimator_meets_the_closed_form(gradients: Gradients, estimator: str) -> None:
    (runs,) = gradients(branchy(ledge), EXAMPLES, estimator=estimator, batch_axes=1)
    assert_mean(runs, SLOPE if estimator == "pathwise" else GRADIENT)


@both
def test_a_function_that_draws_meets_the_closed_form(gradients: Gradients) -> None:
    (runs,) = gradients(branchy(lottery), EXAMPLES, batch_axes=1)
    assert_mean(runs, [LOTTERY_SLOPE, 0])


@both
def test_the_two_sides_of_a_pair_share_their_draws(gradients: Gradients) -> None:
    assert abs(gradients(branchy(lambda x, rng: rng.normal(0, 1)), AT)[0]).max() < 1e-5


@branchy
def picked(x: Any, weights: Any, index: Any, power: int = 1) -> Any:
    return np.array([weights[index % 2] * x[0] ** power, x[1]])


@both
def test_further_tensors_get_gradients_and_integers_stay_exact(gradients: Gradients) -> None:
    # Single precision would make this index even.
    in_x, in_weights = gradients(picked, [3.0, 0.0], [5.0, 7.0], 2**24 + 1, estimator="pathwise")
    assert in_x == pytest.approx([7, 1], abs=1e-4) and in_weights == pytest.approx([0, 3], abs=1e-4)


def test_a_structure_and_plain_arguments_come_through() -> None:
    @branchy
    def loss(p: Any, mode: str) -> Any:
        return p["a"][1] * p["b"] if mode == "product" else p["b"]

    point = {"b": torch.tensor(2.0, requires_grad=True), "a": torch.tensor([0.0, 5.0])}
    layer = mollifier.torch.smooth(loss, {"a": 0, "b": 1}, estimator="pathwise")
    for mode, slope in ("product", 5), ("plain", 1):
        assert torch.autograd.grad(layer(point, mode), point["b"])[0] == pytest.approx(slope, abs=1e-4)
    smoothed = mollifier.jax.smooth(loss, {"a": 0, "b": 1}, estimator="pathwise")
    found = jax.grad(smoothed)({"b": 2.0, "a": jnp.array([0.0, 5.0])}, "product", key=jax.random.key(0))
    assert found["b"] == pytest.approx(5, abs=1e-4) and found["a"].tolist() == pytest.approx([0, 2], abs=1e-4)


def test_it_works_under_vmap_and_in_forward_mode() -> None:
    layer = pickle.loads(pickle.dumps(mollifier.torch.smooth(decorated, 1, estimator="pathwise", samples=8)))
    slopes = torch.vmap(torch.func.grad(layer), randomness="different")(torch.zeros(4, 1))
    assert slopes.flatten().tolist() == pytest.approx([3] * 4)
    assert torch.func.jvp(layer, (torch.zeros(1),), (torch.ones(1),))[1] == pytest.approx(3)
    smoothed = mollifier.jax.smooth(decorated, 1, estimator="pathwise", samples=8)
    keys = jax.random.split(jax.random.key(0), 4)
    found = jax.vmap(jax.jacfwd(lambda x, key: smoothed(x, key=key)))(jnp.zeros((4, 1)), keys)
    assert found.ravel().tolist() == pytest.approx([3] * 4)


def test_changed_data_reach_a_graph_that_jax_has_compiled() -> None:
    line = Line(2)
    smoothed = mollifier.jax.smooth(line.method, 1, estimator="pathwise", samples=8)
    gradient = jax.jit(jax.grad(smoothed))
    layer = mollifier.torch.smooth(line.method, 1, samples=8)
    for line.slope in 2, 5:
        assert gradient(jnp.ones(1), key=jax.random.key(0))[0] == pytest.approx(line.slope)
        assert layer(torch.ones(1)) == pytest.approx(line.slope, abs=1e-5)


def test_only_score_has_second_derivatives() -> None:
    square = branchy(lambda x: x[0] * x[0])
    key = jax.random.key(0)
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        torch.autograd.functional.hessian(mollifier.torch.smooth(square, 1, estimator="pathwise"), torch.zeros(1))
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        jax.hessian(mollifier.jax.smooth(square, 1, estimator="pathwise"))(jnp.zeros(1), key=key)
    smoothed = mollifier.jax.smooth(square, 1, samples=2**14)
    assert_mean([jax.hessian(smoothed)(jnp.zeros(1), key=one)[0, 0] for one in jax.random.split(key, 40)], 2)


def test_a_failure_names_the_line_and_the_point() -> None:
    message = rf"(?s)at the point \[-.*compiled_losses.py:{line_of(root, '# the failure')}"
    with pytest.raises(mollifier.Error, match=message):
        mollifier.torch.smooth(branchy(root), 1)(torch.zeros(2))
    with pytest.raises(mollifier.Error, match=message):
        mollifier.jax.smooth(branchy(root), 1)(jnp.zeros(2), key=jax.random.key(0))
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax_gradients(branchy(root), AT)


def test_settings_that_make_no_sense_are_refused() -> None:
    with pytest.raises(mollifier.Error, match="batched does not apply"):
        mollifier.torch.smooth(decorated, 1, batched=True)
    with pytest.raises(mollifier.Error, match="traced and outputs do not apply"):
        mollifier.jax.smooth(decorated, 1, traced=False)
