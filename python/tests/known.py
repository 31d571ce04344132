"""Closed forms, and losses that workers can import."""

import math
import os
import time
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
    """Within 2.5 times the 95% interval: 5 standard errors, or up to 8 if those rest on few replicates."""
    assert np.shape(estimate.gradient) == np.shape(truth)
    assert np.all(np.abs(estimate.gradient - truth) <= 2.5 * (estimate.interval[..., 1] - estimate.gradient) + 1e-12)
    assert np.linalg.norm(estimate.std_error) < 0.1 * np.linalg.norm(truth)


def bits(estimate: mollifier.Estimate) -> tuple[Any, ...]:
    fields = estimate.value, estimate.gradient, estimate.std_error, estimate.interval
    return *(np.asarray(field).tobytes() for field in fields), estimate.evaluations, estimate.cost
