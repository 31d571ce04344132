"""Closed forms, and losses that workers can import."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mollifier


def density(z: Any) -> Any:
    return np.exp(-np.square(z) / 2) / math.sqrt(2 * math.pi)


def edge(x: Any) -> Any:
    """1 beyond a line. It serves one point or a batch."""
    return x[..., 0] + 2 * x[..., 1] > 0


def edge_gradient(x: Any, sigma: float) -> Any:
    width = math.sqrt(5) * sigma
    return np.array([1, 2]) * density((x[0] + 2 * x[1]) / width) / width


def bumpy(x: Any) -> float:
    return float(np.sum(np.floor(x) + 0.1 * x * x))


def bumpy_with_gradient(x: Any) -> tuple[float, Any]:
    return bumpy(x), 0.2 * x


def bumpy_and_noisy(x: Any, seed: int) -> float:
    return bumpy(x) + seed / 2**31


class Refusal(Exception):
    pass


def refuse(x: Any) -> float:
    raise Refusal("no", 7)


def bumpy_and_deadly(folder: Path, x: Any) -> float:
    """Kills its process at the hundredth call, counted over all processes."""
    with open(folder / "calls", "a") as calls:
        calls.write(".")
        calls.flush()
        is_due = calls.tell() >= 100
    if is_due and not (folder / "victim").exists():
        (folder / "victim").write_text(str(os.getpid()))
        os._exit(1)
    time.sleep(0.002)
    return bumpy(x)


def assert_near(estimate: mollifier.Estimate, truth: Any) -> None:
    """Within 2.5 times the 95% interval: 5 standard errors, or up to 8 if those rest on few replicates.

    One estimate says little about its error bar: `assert_calibrated` tests that.
    """
    assert np.shape(estimate.gradient) == np.shape(truth)
    assert np.all(np.abs(estimate.gradient - truth) <= 2.5 * (estimate.interval[..., 1] - estimate.gradient) + 1e-12)
    assert np.linalg.norm(estimate.std_error) < 0.1 * np.linalg.norm(truth)


def assert_calibrated(estimate: Callable[[int], mollifier.Estimate], truth: Any, bias: float = 0) -> None:
    """Over seeds, the mean along the truth is right but for the relative `bias`, and the error bars match the scatter.

    It takes seeds until each tolerance is 4 standard errors, and under half of what a fault would add: a tenth of the
    gradient, or ln(4/3) to the logarithm of the error bar.
    """
    gradient_resolution = 0.045
    error_resolution = 0.14
    truth = np.ravel(truth)
    runs: list[mollifier.Estimate] = []
    while len(runs) < 5000:
        runs += [estimate(seed) for seed in range(len(runs), len(runs) + 25)]
        gradients = np.array([np.ravel(run.gradient) for run in runs])
        scales = gradients @ truth / (truth @ truth)
        # All entries count alike, but for those that vary only by rounding.
        varies = gradients.std(0) > 1e-9 * np.linalg.norm(truth)
        variances = np.array([np.ravel(run.std_error) for run in runs])[:, varies] ** 2
        squares = (gradients - gradients.mean(0))[:, varies] ** 2 * len(runs) / (len(runs) - 1)
        reported, seen = ((terms / variances.mean(0)).sum(1) for terms in (variances, squares))
        scale_error = scales.std(ddof=1) / math.sqrt(len(runs))
        excess_error = (reported / reported.mean() - seen / seen.mean()).std(ddof=1) / math.sqrt(len(runs)) / 2
        if 4 * scale_error <= gradient_resolution and 4 * excess_error <= error_resolution:
            assert abs(scales.mean() - 1) <= 4 * scale_error + bias + 1e-4, f"{scales.mean()} times the truth"
            ratio = math.sqrt(reported.mean() / seen.mean())
            assert abs(math.log(ratio)) <= error_resolution, f"the error bars are {ratio} times the scatter"
            return
    raise AssertionError(f"{len(runs)} seeds are too few to judge estimates such as\n{runs[0]}")


def bits(estimate: mollifier.Estimate) -> tuple[Any, ...]:
    fields = estimate.value, estimate.gradient, estimate.std_error, estimate.interval
    return *(np.asarray(field).tobytes() for field in fields), estimate.evaluations, estimate.cost
