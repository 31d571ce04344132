"""Estimates and studies, as written for release 0.1.0. Frozen: never edit this file. See docs/stability.md."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier

from .support import STEP_SLOPE, assert_close, assert_fields, assert_types, bowl, bowl_with_gradient, step

ESTIMATORS = ["crisp", "crisp-difference", "pathwise", "score", "difference", "least-squares", "bundled", "corrected"]


def test_the_package() -> None:
    assert isinstance(mollifier.__version__, str) and issubclass(mollifier.Error, ValueError)
    with pytest.raises(mollifier.Error):
        mollifier.estimate(step, 0.1, sigma=-1)
    with pytest.raises(ZeroDivisionError):
        mollifier.estimate(lambda x: 1 // 0, 0.1, sigma=1)


def test_the_default_estimate() -> None:
    estimate = mollifier.estimate(loss=step, point=0.1, sigma=0.2, samples=65536)
    assert_fields(estimate, ())
    assert_types(estimate, value=float, value_std_error=float, gradient=float)
    assert_close(estimate.gradient, STEP_SLOPE)
    assert_close(estimate.value, 0.691462)
    assert estimate.estimator == "auto"


@pytest.mark.parametrize("name", [*ESTIMATORS, "auto", "bundled-first", "bundled-zero"])
def test_each_estimator(name: str) -> None:
    estimate = mollifier.estimate(
        bowl_with_gradient, [2, 3], sigma=0.1, estimator=name, samples=65536, with_gradient=True, batched=True
    )
    assert_fields(estimate, (2,))
    assert_close(estimate.gradient, [2, 8])


@pytest.mark.parametrize(
    "settings",
    [
        {"sigma": [0.1, 0.2], "noise": "gaussian", "seed": 3},
        {"covariance": [[0.02, 0.01], [0.01, 0.02]]},
        {"sigma": 0.1, "sampler": "independent"},
        {"sigma": 0.1, "sampler": "mirrored"},
        {"sigma": 0.1, "sampler": "qmc"},
        {"sigma": 0.1, "sampler": None, "executor": None, "batch_size": 5000, "threads": None, "precision": "f64"},
    ],
)
def test_the_noise(settings: Any) -> None:
    assert_close(mollifier.estimate(bowl, np.array([2, 3]), samples=65536, batched=True, **settings).gradient, [2, 8])


def test_gumbel_noise_and_several_outputs() -> None:
    estimate = mollifier.estimate(
        lambda x: np.eye(2)[x.argmax(1)], [0, 0], sigma=1, noise="gumbel", samples=2**17, batched=True, outputs=2
    )
    assert_fields(estimate, (2, 2))
    assert_close(estimate.value, [0.5, 0.5])
    assert_close(estimate.gradient, [[0.25, -0.25], [-0.25, 0.25]])
    assert_fields(mollifier.estimate(lambda x: np.outer(x, [1, 2, 3]), [0, 0], sigma=1, outputs=(2, 3)), (2, 3, 2))


def test_a_tolerance() -> None:
    estimate = mollifier.estimate(step, 0.1, sigma=0.2, tolerance=0.005, batched=True)
    assert estimate.converged is True
    assert_close(estimate.gradient, STEP_SLOPE)


def test_a_noisy_loss_on_an_executor() -> None:
    with ThreadPoolExecutor(2) as executor:
        estimate = mollifier.estimate(
            lambda x, seed: 3 * x + seed % 5, 1.0, sigma=1, samples=65536, noisy=True, executor=executor
        )
    assert_close(estimate.gradient, 3)


def test_a_nested_point() -> None:
    point = {"a": 1.0, "b": (np.zeros(2), np.zeros((1, 2)))}
    gradient = mollifier.estimate(
        lambda x: x["a"] + 2 * x["b"][0][1] - x["b"][1].sum(), point, sigma={"a": 1, "b": 0.5}, estimator="difference"
    ).gradient
    assert_close([gradient["a"], *gradient["b"][0], *gradient["b"][1][0]], [1, 0, 2, -1, -1], 1e-6)


def test_ask_and_tell() -> None:
    request = mollifier.ask(point=[2, 3], sigma=0.1, samples=4096, estimator="score", sampler="qmc", seed=1)
    assert isinstance(request, mollifier.Request) and request.missing == list(range(len(request.points)))
    request.tell(index=0, values=bowl(request.points[0]))
    request.tell(request.missing, [bowl(x) for x in request.points[1:]])
    assert_close(request.estimate().gradient, [2, 8])

    request = mollifier.ask([0, 0], covariance=np.eye(2), noise="gaussian", samples=64, outputs=2, noisy=True)
    assert len(request.seeds) == len(request.points) and 0 <= request.seeds.min() <= request.seeds.max() < 2**31
    request.tell(range(len(request.points)), request.points)
    assert_fields(request.estimate(), (2, 2))


def test_smoothed() -> None:
    smoothed = mollifier.Smoothed(loss=lambda x, scale: scale * bowl(x), sigma=0.1, samples=65536, batched=True)
    value, gradient = smoothed(np.array([2.0, 3.0]), 2)
    assert_close(value, 34.04, 0.01)
    assert_close(gradient, [4, 16])
    assert mollifier.Smoothed(step, sigma=0.2)(point=0.1)[1] > 0


def test_compare() -> None:
    comparison = mollifier.compare(loss=step, point=0.1, samples=1024, sigma=0.2, batched=True, seed=1)
    assert isinstance(comparison, mollifier.Comparison) and repr(comparison) and comparison._repr_html_()
    assert_close(comparison.reference.gradient, STEP_SLOPE, 0.1)
    assert isinstance(comparison.skipped["pathwise"], str)
    (row,) = (row for row in comparison.rows if row.estimate.estimator == "score")
    assert isinstance(row, mollifier.Compared) and row.cosine == pytest.approx(1)
    assert row.distance == pytest.approx(abs(row.estimate.gradient - comparison.reference.gradient))


def test_diagnose() -> None:
    assert mollifier.diagnose(loss=step, point=0.1, samples=1024, sigma=0.2, batched=True).misleads
    diagnosis = mollifier.diagnose(mollifier.Problem.built_in("step"))
    assert isinstance(diagnosis, mollifier.Diagnosis) and repr(diagnosis) and diagnosis._repr_html_()
    assert diagnosis.misleads and not diagnosis.reaches_no_branch and not diagnosis.is_secretly_noisy
    assert_types(diagnosis, relative_distance=float, cosine=float | None, hidden_jump=str | None)
    assert_types(diagnosis, samples_for_direction=int | None, cost=int)
    assert diagnosis.plain.gradient[0] == 0
    assert_close(diagnosis.smoothed.gradient, [STEP_SLOPE], 0.1)
    branch = diagnosis.branches[0]
    assert isinstance(branch, mollifier.Branch) and branch.gradient[0] > 0
    assert_types(branch, site=str, crossings=int, jumps=int, share=float)


def test_sweep() -> None:
    swept = mollifier.sweep(
        loss=bowl,
        point=[2, 3],
        sigma=0.1,
        batched=True,
        estimators=["score", "textbook", "crisp"],
        samples=[64, 1024],
        runs=4,
        optimized_runs=1,
        bounds=(-5, 5),
    )
    assert isinstance(swept, mollifier.Swept) and repr(swept) and swept._repr_html_()
    assert_close(swept.reference.gradient, [2, 8], 0.1)
    assert isinstance(swept.skipped["crisp", 64], str) and swept.stable_from(estimator="score") in (64, 1024)
    row = swept.rows[0]
    assert isinstance(row, mollifier.SweepRow) and (row.estimator, row.samples) == ("score", 64)
    columns = "cost bias bias_noise error reference_error cosine low_cosine aligned coverage seconds optimized_loss"
    assert_types(row, **dict.fromkeys(columns.split(), float))
    assert {"estimator", "samples", *columns.split()} <= set(swept.to_csv().splitlines()[0].split(","))


def test_report(tmp_path: Path) -> None:
    small: Any = {"sigma": 0.2, "batched": True, "estimators": ["score"], "samples": [16], "runs": 2}
    page = mollifier.report(loss=step, point=0.1, name="first", budget=512, optimized_runs=0, bounds=(-1, 1), **small)
    page.add(loss=step, point=-0.1, name="second", **small)
    page.save(path=tmp_path / "page.html")
    assert isinstance(page, mollifier.Report) and page._repr_html_()
    for text in page.html(), (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert "first" in text and "second" in text and "<svg" in text
