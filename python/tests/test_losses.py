"""The ways to bring a Python loss, and what happens when it is wrong."""

import math
import pickle
import threading
from typing import Any

import numpy as np
import pytest
from known import Refusal, assert_calibrated, assert_near, bits, density, edge, edge_gradient
from scipy import stats

import mollifier


def test_the_batch_contract() -> None:
    point, reused, counts = np.array([1.0, 2.0]), np.empty(4096), [0, 0, 0]

    def per_point(x: Any) -> Any:
        counts[0] += 1
        value = 3 * x[0] - x[1]
        x[:] = math.nan
        return value

    def batched(x: Any) -> Any:
        counts[1] += len(x)
        return 3 * x[:, 0] - x[:, 1]

    def into_one_array(x: Any) -> Any:
        counts[2] += len(x)
        return np.subtract(3 * x[:, 0], x[:, 1], out=reused[: len(x)])

    for settings in {}, {"estimator": "difference"}, {"batch_size": 100}:
        counts[:] = 0, 0, 0
        shared: Any = {"sigma": 0.5, "samples": 4096, **settings}
        first = mollifier.estimate(per_point, point, **shared)
        assert_near(first, [3, -1])
        assert bits(mollifier.estimate(batched, point, batched=True, **shared)) == bits(first)
        assert bits(mollifier.estimate(into_one_array, point, batched=True, **shared)) == bits(first)
        assert counts == [first.evaluations] * 3
        assert point.tolist() == [1, 2]

    assert_calibrated(lambda seed: mollifier.estimate(batched, point, sigma=0.5, batched=True, seed=seed), [3, -1])
    with pytest.raises(mollifier.Error, match=r"returned shape \(63,\) .* shape \(64,\) was expected"):
        mollifier.estimate(lambda x: batched(x)[1:], point, sigma=0.5, samples=64, batched=True)


@pytest.mark.parametrize("estimator", ["auto", "score", "least-squares", "difference"])
def test_estimators_of_values_see_a_jump(estimator: str) -> None:
    estimate = mollifier.estimate(edge, [0.1, 0], sigma=0.3, samples=8192, estimator=estimator, batched=True)
    truth = edge_gradient([0.1, 0], 0.3)
    assert_near(estimate, truth)
    assert abs(estimate.value - (1 + math.erf(0.1 / (0.3 * math.sqrt(10)))) / 2) < 5 * estimate.value_std_error + 1e-3
    settings: Any = {"sigma": 0.3, "estimator": estimator, "batched": True}
    # The step of a difference biases it by a fifth of a percent here.
    assert_calibrated(lambda seed: mollifier.estimate(edge, [0.1, 0], seed=seed, **settings), truth, bias=0.005)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("estimator", ["auto", "pathwise", "bundled", "corrected"])
def test_a_loss_with_its_own_gradient_and_several_outputs(estimator: str, batched: bool) -> None:
    weights = np.array([[1.0, 2, 3], [-4, 5, 0]])

    def loss(x: Any) -> Any:
        return np.sin(x) @ weights.T, weights * np.cos(x)[..., None, :]

    point = np.array([0.1, 0.5, -1])
    truth = weights * np.cos(point) * math.exp(-0.08)
    settings: Any = {"sigma": 0.4, "estimator": estimator, "batched": batched, "with_gradient": True, "outputs": 2}
    estimate = mollifier.estimate(loss, point, samples=4096, **settings)
    assert_near(estimate, truth)
    assert_calibrated(lambda seed: mollifier.estimate(loss, point, samples=256, seed=seed, **settings), truth)
    assert estimate.value.shape == (2,) and estimate.interval.shape == (2, 3, 2)


def test_pairs_of_a_noisy_loss_share_their_seed() -> None:
    def loss(x: Any, seed: int) -> Any:
        return 2 * x[0] + 1000 * np.random.default_rng(seed).normal()

    def batched(x: Any, seeds: Any) -> Any:
        return [loss(*pair) for pair in zip(x, seeds, strict=True)]

    estimate = mollifier.estimate(loss, [0, 0], sigma=0.1, noisy=True)
    assert_near(estimate, [2, 0])
    assert_calibrated(
        lambda seed: mollifier.estimate(loss, [0, 0], sigma=0.1, noisy=True, samples=64, seed=seed), [2, 0]
    )
    assert estimate.value_std_error > 10
    assert bits(mollifier.estimate(batched, [0, 0], sigma=0.1, noisy=True, batched=True)) == bits(estimate)


@pytest.mark.parametrize(("noise", "distribution"), [("logistic", stats.logistic), ("laplace", stats.laplace)])
def test_a_step_is_smoothed_into_the_distribution_function(noise: Any, distribution: Any) -> None:
    def estimate(**settings: Any) -> mollifier.Estimate:
        return mollifier.estimate(lambda x: x[:, 0] > 0, [0.2, 0], sigma=0.5, noise=noise, batched=True, **settings)

    assert_calibrated(lambda seed: estimate(seed=seed), [distribution.pdf(0.2, scale=0.5), 0])
    with pytest.raises(mollifier.Error, match=f"needs Gaussian noise; with `{noise}`"):
        estimate(estimator="least-squares")


def test_gumbel_noise_turns_an_argmax_into_a_softmax() -> None:
    scores = np.array([0.5, 0, -0.3])
    soft = np.exp(scores / 0.5) / np.exp(scores / 0.5).sum()
    jacobian = (np.diag(soft) - np.outer(soft, soft)) / 0.5
    settings: Any = {"sigma": 0.5, "noise": "gumbel", "batched": True, "outputs": 3}

    def one_hot(x: Any) -> Any:
        return np.eye(3)[x.argmax(1)]

    assert_near(mollifier.estimate(one_hot, scores, samples=2**15, **settings), jacobian)
    assert_calibrated(lambda seed: mollifier.estimate(one_hot, scores, seed=seed, **settings), jacobian)


def test_a_covariance_and_a_tolerance() -> None:
    truth = np.array([1, 2]) * density(0) / math.sqrt(11)
    settings: Any = {"covariance": [[1, 0.5], [0.5, 2]], "batched": True}
    estimate = mollifier.estimate(edge, [0, 0], tolerance=0.005, **settings)
    assert estimate.converged
    assert_near(estimate, truth)
    assert_calibrated(lambda seed: mollifier.estimate(edge, [0, 0], seed=seed, **settings), truth)


def test_batch_size_sets_the_points_of_a_call() -> None:
    sizes = []

    def loss(x: Any) -> Any:
        sizes.append(len(x))
        return edge(x)

    large = mollifier.estimate(loss, [0, 0], sigma=1, samples=8192, batched=True, batch_size=5000)
    assert sizes == [5000, 3192]
    assert bits(large) == bits(mollifier.estimate(edge, [0, 0], sigma=1, samples=8192, batched=True))


VERBS: list[Any] = [mollifier.estimate, mollifier.compare, mollifier.diagnose, mollifier.sweep]


@pytest.mark.parametrize("verb", [*VERBS, mollifier.minimize, mollifier.report])
@pytest.mark.parametrize("raised", [Refusal("no"), KeyboardInterrupt(), StopIteration()])
@pytest.mark.parametrize("good_calls", [0, 5000])
def test_an_exception_comes_through_unchanged(verb: Any, raised: BaseException, good_calls: int) -> None:
    threads = []

    def loss(x: Any) -> Any:
        threads.append(threading.get_ident())
        if len(threads) > good_calls:
            raise raised
        return x[0] ** 2

    with pytest.raises(type(raised)) as caught:
        verb(loss, [1, 2], sigma=0.1, **({"samples": 8192} if verb is mollifier.estimate else {}))
    assert caught.value is raised and caught.traceback[-1].name == "loss"
    assert threads == [threading.get_ident()] * (good_calls + 1)


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        (lambda x: None, {}, "must be real numbers, but is None"),
        (lambda x: 1j, {}, "must be real numbers"),
        (lambda x: math.nan, {}, "sample 0.* is NaN"),
        (lambda x: x, {}, r"shape \(2,\) for one point.* pass outputs=\(2,\)"),
        (lambda x: x[:, :1], {"batched": True}, r"shape \(64, 1\).* shape \(64,\)"),
        (lambda x: x.sum(), {"batched": True}, r"shape \(\).* shape \(64,\)"),
        (lambda x: x.T, {"batched": True, "outputs": 2}, r"shape \(2, 64\).* shape \(64, 2\)"),
        (lambda x: 1.0, {"with_gradient": True}, r"must return \(value, gradient\)"),
        (lambda x: (1, [1]), {"with_gradient": True, "estimator": "pathwise"}, r"shape \(1,\).* shape \(2,\)"),
        (edge, {"estimator": "pathwise"}, "needs derivatives"),
        (edge, {"estimator": "scor"}, "is unknown; use one of"),
        (edge, {"sampler": "sobol"}, "is unknown"),
        (edge, {"noise": "cauchy"}, "is unknown"),
        (edge, {"sigma": None}, "sigma is missing"),
        (edge, {"sigma": -1}, "not negative"),
        (edge, {"sigma": [1, 2, 3]}, r"sigma has shape \(3,\).* shape \(2,\)"),
        (edge, {"covariance": np.eye(2)}, "excludes sigma"),
        (edge, {"samples": -1}, "samples must be from 0"),
        (edge, {"samples": 1.5}, "samples must be a whole number"),
        (edge, {"outputs": 0}, "outputs must be from 1"),
        (edge, {"threads": 4}, "give a Python loss an executor"),
        (edge, {"precision": "f32"}, "precision f32 needs"),
    ],
)
def test_mistakes_are_named(loss: Any, settings: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        mollifier.estimate(loss, [1, 2], **{"sigma": 0.1, "samples": 64, **settings})


@pytest.mark.parametrize("verb", [*VERBS, mollifier.minimize, mollifier.report])
def test_a_misspelt_keyword_is_refused(verb: Any) -> None:
    with pytest.raises(TypeError, match="'sead'; did you mean 'seed'"):
        verb(edge, [1, 2], sigma=1, sead=3)


def test_results_and_errors_can_be_pickled() -> None:
    estimate = mollifier.estimate(edge, [0, 0], sigma=1, samples=1e2)  # type: ignore[arg-type]
    assert bits(pickle.loads(pickle.dumps(estimate))) == bits(estimate)
    assert type(pickle.loads(pickle.dumps(mollifier.Error("why")))) is mollifier.Error


def test_a_loss_may_itself_estimate() -> None:
    def slope(x: float) -> Any:
        return mollifier.estimate(lambda y: y**3, x, sigma=0.1, samples=256, batched=True).gradient

    estimate = mollifier.estimate(slope, 1.0, sigma=0.1, samples=64, estimator="least-squares")
    assert estimate.gradient == pytest.approx(6, rel=0.045)


def test_a_loss_may_raise_beyond_the_samples_but_ctrl_c_still_stops() -> None:
    def inside(x: Any, error: type[BaseException] = ValueError) -> float:
        # The noise of 100 inputs lies within a radius of 13, and the pairs that look into the tails near 19.
        if x @ x > 200:
            raise error
        return float(x[0])

    estimate = mollifier.estimate(inside, np.zeros(100), sigma=1)
    assert "tails were not checked" in str(estimate.choice)
    with pytest.raises(KeyboardInterrupt):
        mollifier.estimate(lambda x: inside(x, KeyboardInterrupt), np.zeros(100), sigma=1)
