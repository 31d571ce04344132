"""What `mollifier.torch` and `mollifier.jax` must do alike, against closed forms."""

import copy
import math
import pickle
import warnings
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from known import density
from runs import assert_mean
from scipy import stats

import mollifier
import mollifier.jax
import mollifier.torch

ESTIMATORS = ["score", "pathwise", "corrected", "bundled"]
ROWS = 2000


class Torch:
    xp: Any = torch
    smooth: Any = staticmethod(mollifier.torch.smooth)

    def array(self, numbers: Any, dtype: str = "float32") -> Any:
        return torch.tensor(np.array(numbers)).to(getattr(torch, dtype))

    def call(self, smoothed: Any, x: Any) -> Any:
        return smoothed(x, generator=torch.Generator().manual_seed(0))

    def gradient(self, function: Any, x: Any) -> Any:
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x).sum(), x)[0]

    def compiled(self, function: Any) -> Any:
        return function

    def numpy(self, tensor: Any) -> Any:
        return tensor.detach().double().numpy()


class Jax:
    xp: Any = jnp
    smooth: Any = staticmethod(mollifier.jax.smooth)

    def array(self, numbers: Any, dtype: str = "float32") -> Any:
        return jnp.array(np.array(numbers), dtype)

    def call(self, smoothed: Any, x: Any) -> Any:
        return smoothed(x, key=jax.random.key(0))

    def gradient(self, function: Any, x: Any) -> Any:
        return jax.grad(lambda x: function(x).sum())(x)

    def compiled(self, function: Any) -> Any:
        return jax.jit(function)

    def numpy(self, array: Any) -> Any:
        return np.asarray(array, float)


Layer = Torch | Jax


@pytest.fixture(params=[Torch, Jax])
def layer(request: pytest.FixtureRequest) -> Any:
    return request.param()


def run(
    layer: Layer, function: Any, point: Any, sigma: Any, dtype: str = "float32", eager: bool = False, **settings: Any
) -> Any:
    """The values and the gradients of independent runs, a row for each."""

    def both(x: Any) -> Any:
        return layer.call(smoothed, x), layer.gradient(lambda x: layer.call(smoothed, x), x)

    smoothed = layer.smooth(function, sigma, **{"samples": 64, "batched": True, "batch_axes": 1, **settings})
    x = layer.array([point] * ROWS, dtype)
    values, slopes = both(x) if eager else layer.compiled(both)(x)
    assert values.dtype == slopes.dtype == x.dtype
    return layer.numpy(values), layer.numpy(slopes)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_masked_logit_changes_nothing(layer: Layer, estimator: str) -> None:
    def total(x: Any) -> Any:
        return layer.xp.exp(x).sum(-1)

    for mask in -math.inf, np.finfo(np.float32).min:
        values, slopes = run(layer, total, [0, mask], 0.5, estimator=estimator)
        assert_mean(values, math.exp(0.125))
        assert_mean(slopes, [math.exp(0.125), 0])
        assert not slopes[:, 1].any()


def test_a_masked_logit_in_a_gumbel_argmax(layer: Layer) -> None:
    values, slopes = run(layer, lambda x: x.argmax(-1) == 0, [0, -math.inf, 0], 0.5, noise="gumbel")
    assert_mean(values, 0.5)
    assert_mean(slopes, [0.5, 0, -0.5])


@pytest.mark.parametrize(("noise", "distribution"), [("logistic", stats.logistic), ("laplace", stats.laplace)])
def test_symmetric_noise_gives_its_distribution_function(layer: Layer, noise: str, distribution: Any) -> None:
    values, slopes = run(layer, lambda x: x[..., 0] > 0, [0.2, -math.inf], 0.5, noise=noise)
    assert_mean(values, distribution.cdf(0.4))
    assert_mean(slopes, [distribution.pdf(0.4) / 0.5, 0])
    slopes = run(layer, lambda x: x * (x > 0), 0.2, 0.5, noise=noise, estimator="pathwise")[1]
    assert_mean(slopes, distribution.cdf(0.4))
    with pytest.raises(mollifier.Error, match=f"needs Gaussian noise; with `{noise}`"):
        layer.smooth(abs, 0.5, noise=noise, estimator="corrected")


@pytest.mark.parametrize(("noise", "distribution"), [("logistic", stats.logistic), ("laplace", stats.laplace)])
def test_the_gradient_in_the_scale_of_symmetric_noise(layer: Layer, noise: str, distribution: Any) -> None:
    def value(sigma: Any) -> Any:
        smoothed = layer.smooth(lambda x: x > 0, sigma, samples=256, noise=noise, batched=True, batch_axes=1)
        return layer.call(smoothed, layer.array([0.5] * ROWS))

    assert_mean(layer.numpy(layer.gradient(value, layer.array([0.5] * ROWS))), -distribution.pdf(1) / 0.5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_output_may_be_masked_too(layer: Layer, estimator: str) -> None:
    smoothed = layer.smooth(lambda x: 3 * x, 0.5, samples=64, estimator=estimator, batched=True, batch_axes=1)
    x = layer.array([[1, -math.inf]] * ROWS)
    values = layer.compiled(partial(layer.call, smoothed))(x)
    np.testing.assert_allclose(layer.numpy(values), [[3, -math.inf]] * ROWS, rtol=1e-5)
    slopes = layer.compiled(partial(layer.gradient, lambda x: layer.call(smoothed, x)[:, 0]))(x)
    assert_mean(layer.numpy(slopes), [3, 0])


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(("dtype", "height"), [("float16", 4000), ("bfloat16", 4000), ("float32", 1e25)])
def test_sums_do_not_overflow(layer: Layer, estimator: str, dtype: str, height: float) -> None:
    values, slopes = run(layer, lambda x: height * layer.xp.where(x > 0, x + 0.5, x), 0, 1, dtype, estimator=estimator)
    np.testing.assert_allclose(values / height, 0.25, rtol=0.01)
    assert_mean(slopes / height, 1 if estimator == "pathwise" else 1 + 0.5 * density(0))


@pytest.mark.parametrize(
    ("dtype", "at", "sigma"), [("bfloat16", 1, 1e-3), ("float16", 0, 1e-9), ("float32", 1e4, 1e-4)]
)
def test_a_sigma_that_is_lost_in_rounding_is_refused(layer: Layer, dtype: str, at: float, sigma: float) -> None:
    with pytest.raises(mollifier.Error, match="sigma is lost"):
        run(layer, lambda x: 3 * x, at, sigma, dtype, eager=True)
    assert_mean(run(layer, lambda x: 3 * x, at, sigma, dtype, estimator="pathwise")[1], 3)


def test_a_sigma_that_is_lost_for_some_inputs_is_raised_with_a_warning(layer: Layer) -> None:
    with pytest.warns(RuntimeWarning, match="lost in rounding"):
        slopes = run(layer, lambda x: x[..., 0] + (x[..., 1] - 3e7) / 4, [0, 3e7, 0], 0.25, eager=True)[1]
    assert_mean(slopes, [1, 0.25, 0])
    with pytest.warns(RuntimeWarning, match="make them infinite"):
        slopes = run(layer, lambda x: x.argmax(-1) == 0, [0, -1e9, 0], 0.5, eager=True, noise="gumbel")[1]
    assert_mean(slopes, [0.5, 0, -0.5])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_integers_whose_sigma_is_zero_stay_as_they_are(layer: Layer, estimator: str) -> None:
    def pick(p: Any) -> Any:
        assert (p["index"].dtype, p["flag"].dtype) == (index.dtype, flag.dtype)
        # A float32 cannot hold this number.
        return layer.xp.where(p["flag"] & (p["index"] == 2**24 + 1), 3 * p["x"], 0)

    index, flag = layer.array([2**24 + 1] * ROWS, "int32"), layer.array([True] * ROWS, "bool")
    settings: Any = {"samples": 64, "estimator": estimator, "batched": True, "batch_axes": 1}
    smoothed = layer.smooth(pick, {"flag": 0, "x": 0.5, "index": 0}, **settings)
    of_x = partial(layer.gradient, lambda x: layer.call(smoothed, {"flag": flag, "x": x, "index": index}))
    slopes = layer.compiled(of_x)(layer.array([0] * ROWS))
    assert_mean(layer.numpy(slopes), 3)


def test_each_tensor_is_rounded_to_its_own_type(layer: Layer) -> None:
    def total(p: Any) -> Any:
        assert [part.dtype for part in p] == [coarse.dtype, fine.dtype]
        return p[1] + p[0]

    coarse, fine = layer.array(1, "bfloat16"), layer.array(1)
    with warnings.catch_warnings(action="error"):
        layer.call(layer.smooth(total, [0.1, 1e-3], samples=8, batched=True), [coarse, fine])
    with pytest.warns(RuntimeWarning, match="lost in rounding") as caught:
        layer.call(layer.smooth(total, [1e-3, 0.1], samples=8, batched=True), [coarse, fine])
    assert caught[0].filename == __file__


def test_one_sigma_for_all_leaves_an_index_beside_floats_alone(layer: Layer) -> None:
    exact = layer.smooth(lambda p: p[0][p[1]], 1, samples=8)
    assert layer.numpy(layer.call(exact, (layer.array([3, 5]), layer.array(1, "int32")))) == pytest.approx(5)


def test_other_integers_are_perturbed(layer: Layer) -> None:
    smoothed = layer.smooth(lambda x: x > 0, 1, samples=64, batched=True, batch_axes=1)
    assert_mean(layer.numpy(layer.call(smoothed, layer.array([1] * ROWS, "int32"))), 0.841345)
    with pytest.raises((IndexError, TypeError), match="a sigma of 0 leaves them alone"):
        layer.call(layer.smooth(lambda p: p[0][p[1]], (1, 1)), (layer.array([1, 2]), layer.array(1, "int32")))


def test_nan_from_the_arm_that_where_does_not_take(layer: Layer) -> None:
    def root(x: Any) -> Any:
        return layer.xp.where(x > 0, layer.xp.sqrt(x) ** 4, 0)

    with pytest.raises(mollifier.Error, match="derivative is NaN"):
        run(layer, root, 0, 1, eager=True, estimator="pathwise")
    with pytest.raises(mollifier.Error, match="derivative is NaN"):
        run(layer, lambda x: x[..., 0] + root(x[..., 1]), [0, -1, 0], [1, 0, 1], eager=True)
    for estimator in "score", "corrected", "bundled":
        assert_mean(run(layer, root, 0, 1, estimator=estimator)[1], 2 * density(0))


def test_a_cotangent_that_is_not_finite_is_passed_on(layer: Layer) -> None:
    """Loss scaling looks for it."""
    smoothed = layer.smooth(lambda x: x * x, 1, samples=8, batched=True)
    assert np.isnan(layer.numpy(layer.gradient(lambda x: math.inf * layer.call(smoothed, x), layer.array(0))))


@pytest.mark.parametrize(
    ("function", "x", "sigma", "message"),
    [
        (lambda x: x**0.5, [0.0], 1, "NaN or infinite at some samples"),
        (lambda x: 1 / (x > 0), [0.0], 1, "NaN or infinite at some samples"),
        (lambda x: x > 0, [math.nan], 1, "the point holds NaN"),
        (lambda x: x, np.ma.log([1.0, -1]), 1, "the point has masked entries"),
        (lambda x: x, [0.0, 0], np.ma.sqrt([1.0, -1]), "sigma has masked entries"),
        (lambda x: np.ma.log(np.arange(8.0)), [0.0], 1, "value has masked entries"),
    ],
)
def test_what_is_no_number_is_refused(layer: Layer, function: Any, x: Any, sigma: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        layer.call(layer.smooth(function, sigma, samples=8, batched=True), layer.array(x) if type(x) is list else x)


@pytest.mark.parametrize("samples", [4, 1024, 16384])
def test_corrected_follows_its_formula_on_the_points_that_it_used(layer: Layer, samples: int) -> None:
    def loss(x: Any) -> Any:
        return 3 * x[..., 0] + x[..., 1] ** 2 - (x[..., 0] > 0.3) * 1.0

    def noted(x: Any) -> Any:
        seen.append(x)
        return loss(x)

    seen: list[Any] = []
    center, sigma = np.array([0.25, 1]), np.array([0.5, 0.25])
    smoothed = layer.smooth(noted, sigma, samples=samples, estimator="corrected", batched=True)
    points = layer.numpy(layer.compiled(lambda x: (layer.call(smoothed, x), seen[0])[1])(layer.array(center)))
    z, values = (points - center) / sigma, loss(points)
    pilot = 2 * np.clip(samples // 64, 2, 128)
    slope = np.array([3, 2 * points[:pilot, 1].mean()])
    model, odd = (z * sigma @ slope)[::2], (values[::2] - values[1::2]) / 2
    beta = np.clip(odd[: pilot // 2] @ model[: pilot // 2] / (model[: pilot // 2] ** 2).sum(), 0, 1)
    expected = beta * slope + ((odd - beta * model)[:, None] * z[::2] / sigma)[pilot // 2 :].mean(0)
    found = layer.compiled(partial(layer.gradient, partial(layer.call, smoothed)))(layer.array(center))
    np.testing.assert_allclose(layer.numpy(found), expected, rtol=1e-4)


def test_corrected_scatters_as_the_native_one_does(layer: Layer) -> None:
    def cliff(x: Any) -> Any:
        return 3 * x.sum(-1) + (x[..., 0] > 0)

    settings: Any = {"sigma": 0.5, "samples": 512, "estimator": "corrected", "sampler": "mirrored", "batched": True}
    native = [
        mollifier.estimate(lambda x: (cliff(x), 0 * x + 3), np.zeros(4), with_gradient=True, seed=seed, **settings)
        for seed in range(ROWS)
    ]
    errors = [estimate.gradient - [3 + density(0) / 0.5, 3, 3, 3] for estimate in native]
    ours = run(layer, cliff, [0] * 4, 0.5, samples=512, estimator="corrected")[1] - [3 + density(0) / 0.5, 3, 3, 3]
    # The ratio's standard error is 1.3%.
    assert np.sqrt(np.mean(np.square(ours)) / np.mean(np.square(errors))) == pytest.approx(1, abs=0.05)


def step(x: Any) -> Any:
    return x.sum(-1) > 0


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))])
def test_a_copy_of_a_smoothed_function_is_independent(layer: Layer, duplicate: Any) -> None:
    sigma, x = np.array([0.5, 0.25]), layer.array([0.5, 0])
    original = layer.smooth(step, sigma, samples=64, batched=True)
    twin, before = duplicate(original), layer.call(original, x)
    sigma *= 10
    assert layer.call(twin, x) == before != layer.call(original, x)


def test_ordinary_use_gives_no_warning(layer: Layer) -> None:
    with warnings.catch_warnings(action="error"):
        run(layer, lambda x: (x > 0).sum(-1), [3, -math.inf, 1e9], [0.1, 0.1, 0], eager=True)
