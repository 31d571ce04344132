"""`mollifier.torch` against closed forms."""

import copy
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import runs
import torch
from known import density

import mollifier
from mollifier.torch import smooth

ESTIMATORS = ["score", "pathwise", "corrected", "bundled"]


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def gradient(function: Callable[..., torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    x = x.clone().requires_grad_()
    function(x).sum().backward()
    assert x.grad is not None
    return x.grad


def assert_mean(rows: torch.Tensor, truth: Any) -> None:
    runs.assert_mean(rows.detach().numpy(), truth)


def cliff(x: torch.Tensor) -> torch.Tensor:
    return 3 * x.sum(-1) + (x[..., 0] > 0)


class Gate(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.height = torch.nn.Parameter(torch.tensor(1.0))
        self.sigma = torch.nn.Parameter(torch.tensor(0.5))
        self.smoothed = smooth(self.step, self.sigma, samples=8, batched=True)

    def step(self, x: torch.Tensor) -> torch.Tensor:
        return self.height * (x > 0)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_estimator_has_its_known_mean(estimator: Any) -> None:
    smoothed = smooth(cliff, 0.5, samples=64, estimator=estimator, batched=True, batch_axes=1)
    jump = 0 if estimator == "pathwise" else density(0.4) / 0.5
    assert_mean(gradient(smoothed, torch.tensor([0.2, 1.0]).repeat(2000, 1)), [3 + jump, 3])


def test_derivatives_lower_the_variance() -> None:
    def scatter(estimator: Any, function: Any, inputs: int, samples: int) -> float:
        smoothed = smooth(function, 0.5, samples=samples, estimator=estimator, batched=True, batch_axes=1)
        return float(gradient(smoothed, torch.zeros(500, inputs)).var(0).sum())

    assert scatter("corrected", cliff, 20, 512) < scatter("score", cliff, 20, 512) / 100
    assert scatter("bundled", torch.sin, 1, 4096) < scatter("score", torch.sin, 1, 4096) / 2


def test_bundled_keeps_to_its_bias_allowance() -> None:
    smoothed = smooth(cliff, 0.5, samples=8192, estimator="bundled", batched=True, batch_axes=1)
    truth = 3 + density(0) / 0.5
    # It moves a tenth of the way to 0, less its 95% radius of 4%. The standard error is 0.3%.
    assert 0.92 * truth < gradient(smoothed, torch.zeros(50, 1)).mean() < 0.96 * truth


def test_a_python_if_inside_a_model_with_a_batch_axis() -> None:
    layer, height = torch.nn.Linear(1, 1), torch.tensor(2.0, requires_grad=True)
    torch.nn.init.ones_(layer.weight), torch.nn.init.zeros_(layer.bias)
    smoothed = smooth(lambda x, low: height if x[0] > 0 else low, 1.0, samples=1000, batch_axes=1)
    rows = []
    for _ in range(40):
        loss = (smoothed(layer(torch.tensor([[0.0], [1.0]])), 0) * torch.tensor([1.0, 3.0])).sum()
        rows.append([float(slope) for slope in torch.autograd.grad(loss, [layer.weight, layer.bias, height])])
    runs.assert_mean(rows, [6 * density(1), 2 * density(0) + 6 * density(1), 0.5 + 3 * 0.841345])


def test_gumbel_noise_gives_the_softmax_and_its_jacobian() -> None:
    def one_hot(x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.one_hot(x.argmax(-1), 3)

    scores, smoothed = (
        torch.tensor([0.5, 0, -0.3]),
        smooth(one_hot, 0.5, samples=16, noise="gumbel", batched=True, batch_axes=1),
    )
    soft, rows = torch.softmax(scores / 0.5, 0).numpy(), scores.repeat(40000, 1)
    assert_mean(smoothed(rows), soft)
    assert_mean(gradient(lambda x: smoothed(x)[:, 0], rows), soft[0] * (np.eye(3)[0] - soft) / 0.5)


def test_logistic_noise_has_second_derivatives_and_laplace_noise_refuses_them() -> None:
    def second_derivative(noise: Any) -> torch.Tensor:
        x = torch.full((8000,), 0.5, requires_grad=True)
        values = smooth(lambda x: x > 0, 0.5, samples=256, noise=noise, batched=True, batch_axes=1)(x)
        (slopes,) = torch.autograd.grad(values.sum(), x, create_graph=True)
        return torch.autograd.grad(slopes.sum(), x)[0]

    soft = 1 / (1 + np.exp(-1))
    assert_mean(second_derivative("logistic"), soft * (1 - soft) * (1 - 2 * soft) / 0.25)
    with pytest.raises(mollifier.Error, match="only first derivatives with `laplace`"):
        second_derivative("laplace")


def test_a_learned_sigma_and_a_second_derivative() -> None:
    x, sigma = torch.full((8000,), 0.5, requires_grad=True), torch.full((8000,), 0.5, requires_grad=True)
    values = smooth(lambda x: x > 0, sigma, samples=64, batched=True, batch_axes=1)(x)
    slope, in_sigma = torch.autograd.grad(values.sum(), [x, sigma], create_graph=True)
    assert_mean(in_sigma, -density(1) / 0.5)
    assert_mean(torch.autograd.grad(slope.sum(), x)[0], -density(1) / 0.25)


def test_a_mix_refuses_a_second_derivative() -> None:
    x = torch.tensor(0.5, requires_grad=True)
    (slope,) = torch.autograd.grad(smooth(torch.sin, 1, estimator="corrected", batched=True)(x), x, create_graph=True)
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        slope.backward()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("zero", [0, torch.zeros(())])
def test_a_structure_with_an_input_that_is_not_perturbed(estimator: Any, zero: Any) -> None:
    x = {"a": torch.ones(500, 2, requires_grad=True), "b": torch.full((500,), 2.0, requires_grad=True)}
    settings: Any = {"samples": 1024, "estimator": estimator, "batched": True, "batch_axes": 1}
    smooth(lambda x: x["a"].sum(-1) * x["b"] ** 2, {"a": [0.3, 1], "b": zero}, **settings)(x).sum().backward()
    assert_mean(torch.column_stack([x["a"].grad, x["b"].grad]), [4, 4, 8])  # type: ignore[list-item]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_under_vmap_and_compile(estimator: Any) -> None:
    smoothed = smooth(lambda x: (x**2).sum(-1), 0.5, samples=2048, estimator=estimator, batched=True)
    point = torch.tensor([1.0, -2.0])
    assert_mean(torch.vmap(torch.func.grad(smoothed), randomness="different")(point.repeat(500, 1)), [2, -4])
    torch.compiler.reset()
    compiled = torch.compile(smoothed, backend="aot_eager", fullgraph=True)
    assert_mean(torch.stack([gradient(compiled, point) for _ in range(100)]), [2, -4])


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_nothing_leaves_the_device(estimator: Any) -> None:
    # Tensors on this device have no data, so reading one or mixing it with one on the CPU raises.
    smoothed = smooth(cliff, [0.1, 0.0], estimator=estimator, batched=True, batch_axes=1)
    slopes = gradient(smoothed, torch.zeros(3, 2, device="meta", dtype=torch.float16))
    assert (slopes.device.type, slopes.dtype, slopes.shape) == ("meta", torch.float16, (3, 2))


def test_pathwise_is_zero_where_every_sample_takes_a_constant_arm() -> None:
    def hinge(x: torch.Tensor) -> Any:
        return x**2 if x > 0 else 0.0

    def capped(x: torch.Tensor) -> Any:
        return x**2 if x > 0 else cap

    cap = torch.tensor(2.0, requires_grad=True)
    for function in hinge, capped, lambda x: torch.zeros(()):
        assert gradient(smooth(function, 0.1, samples=8, estimator="pathwise"), torch.tensor(-9.0)) == 0
    slopes = gradient(smooth(hinge, 0.1, samples=8, estimator="pathwise", batch_axes=1), torch.tensor([-9.0, 9.0]))
    assert slopes.tolist() == pytest.approx([0, 18])


@pytest.mark.parametrize("buffer", [np.zeros(1), torch.zeros(1, dtype=torch.float64)], ids=["numpy", "torch"])
def test_the_function_may_reuse_its_result(buffer: Any) -> None:
    def triple(x: torch.Tensor) -> Any:
        buffer[0] = 3 * float(x)
        return buffer

    assert_mean(gradient(smooth(triple, 0.5, samples=256, batch_axes=1), torch.ones(200, dtype=torch.float64)), 3)


@pytest.mark.parametrize(
    "step", [lambda x: x.numpy().sum(-1) > 0, lambda x: np.asarray(x).sum(-1) > 0], ids=["numpy", "asarray"]
)
def test_numpy_may_be_used_beside_a_sigma_of_zero(step: Any) -> None:
    with pytest.warns(RuntimeWarning, match="left at 0") as caught:
        slopes = gradient(smooth(step, [0.5, 0], samples=64, batched=True, batch_axes=1), torch.zeros(500, 2))
    assert_mean(slopes, [density(0) / 0.5, 0])
    assert caught[0].filename == __file__


def test_a_module_that_holds_a_smoothed_method_is_copied_whole() -> None:
    original = Gate()
    for twin in copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        twin.smoothed(torch.zeros(4)).sum().backward()
        assert twin.height.grad == 2 and twin.sigma.grad is not None
    assert original.height.grad is None and original.sigma.grad is None
    copy.copy(original.smoothed)(torch.zeros(4)).sum().backward()
    assert original.sigma.grad is not None


def test_a_generator_fixes_the_noise_and_numpy_may_be_used() -> None:
    smoothed = smooth(lambda x: np.floor(x.numpy()).sum(-1), 1, batched=True)
    first, again, other = (
        gradient(lambda x, seed=seed: smoothed(x, generator=torch.Generator().manual_seed(seed)), torch.zeros(2))
        for seed in (1, 1, 2)
    )
    assert first.equal(again) and not first.equal(other)


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda x: x[1:], {"batched": True}, r"shape \(7, 2\).* \(8,\)"),
        (lambda x: x > 0, {"estimator": "pathwise"}, "needs derivatives"),
        (lambda x: x.detach().sum(), {"estimator": "pathwise"}, "needs derivatives"),
        (lambda x: np.ma.log(x.numpy()), {}, "masked entries"),
        (lambda x: x.numpy() * 1j, {}, "real numbers"),
        (cliff, {"sigma": torch.tensor(-1.0, requires_grad=True)}, "not negative"),
        (lambda x: x[x > 0], {}, "one shape for all points"),
        (lambda x: None, {}, "must return one tensor"),
        (cliff, {"estimator": "crossing"}, "not one for tensors"),
        (cliff, {"sigma": -1}, "not negative"),
        (cliff, {"sigma": 0}, "nothing is smoothed"),
        (cliff, {"sigma": torch.ones(3)}, "does not fit"),
        (cliff, {"batch_axes": 2}, "must share that many axes"),
    ],
)
def test_mistakes_are_named(function: Any, settings: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        gradient(smooth(function, **{"sigma": 1, "samples": 8, **settings}), torch.zeros(2))
