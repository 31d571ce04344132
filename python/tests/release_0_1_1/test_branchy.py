"""`branchy` and estimates, as written for release 0.1.1. Frozen: never edit this file. See docs/stability.md."""

import functools
import json
import math
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Any

import numpy as np
import pytest

import mollifier

from . import losses
from .support import EXACT, STEP_SLOPE, assert_close

step = mollifier.branchy(losses.step)
STEP: dict[str, Any] = {"sigma": 0.2, "samples": 65536}


@pytest.mark.parametrize("plain", [losses.control, losses.containers, losses.built_in, losses.arrays])
def test_a_compiled_function_means_what_the_plain_one_does(plain: Any) -> None:
    loss = mollifier.branchy(plain)
    for x in np.array([[0.7, 1.4, -0.3], [-0.6, 0.8, 0.2], [0.4, 2.6, 1.1]]):
        assert loss(x) == plain(x)
        assert_close(mollifier.estimate(loss, x, sigma=0.1, estimator="crisp").value, plain(x), EXACT)


def test_each_kind_of_callable() -> None:
    class Wall:
        @mollifier.branchy
        def __call__(self, x: Any, height: float = 1) -> Any:
            return height * losses.step(x)

    wall: Any = Wall()
    inline = mollifier.branchy(lambda x: x[0] > 0)
    for loss in wall, wall.__call__, functools.partial(wall, height=1), inline, pickle.loads(pickle.dumps(step)):
        assert_close(mollifier.estimate(loss, [0.1], threads=2, precision="f32", **STEP).gradient, [STEP_SLOPE])
    with ThreadPoolExecutor(1) as pool:
        assert_close(mollifier.estimate(step, [0.1], executor=pool, batch_size=8192, **STEP).gradient, [STEP_SLOPE])


def test_draws_and_the_gradient_through_them() -> None:
    loss = mollifier.branchy(losses.draws)
    assert loss([1.0], np.random.default_rng(0)).shape == (33,)
    assert np.abs(mollifier.estimate(loss, [1.0], sigma=0.01, estimator="score", samples=32768).value - 1).max() < 0.1

    # The second moment of a Poisson count is x + x².
    moment = mollifier.branchy(lambda x, rng: rng.poisson(x) ** 2)
    for name in "auto", "draws":
        assert_close(mollifier.estimate(moment, 2.0, sigma=0, estimator=name, samples=65536).gradient, 5)


@pytest.mark.parametrize("name", ["subspace", "terms", "outcomes"])
def test_the_estimators_for_many_inputs(name: str) -> None:
    steps = mollifier.branchy(lambda x: sum(float(one > 0) + one for one in x))
    estimate = mollifier.estimate(steps, np.full(4, 0.1), estimator=name, **STEP)
    assert estimate.estimator == name
    assert_close(estimate.gradient, np.full(4, STEP_SLOPE + 1))


@pytest.mark.parametrize(
    ("noise", "slope"), [("logistic", 1.25 / math.cosh(0.25) ** 2), ("laplace", 2.5 / math.e**0.5)]
)
def test_a_family_of_noise(noise: Any, slope: float) -> None:
    assert_close(mollifier.estimate(step, [0.1], noise=noise, **STEP).gradient, [slope])


def test_a_diagnosis_names_the_line() -> None:
    diagnosis = mollifier.diagnose(step, [0.1], sigma=0.2)
    (branch,) = diagnosis.branches
    assert (branch.file, branch.line) == (losses.__file__, losses.step.__code__.co_firstlineno + 1)
    assert branch.site == f"{branch.file}:{branch.line}:{branch.column}" and isinstance(diagnosis.warnings, list)


def test_a_failure_names_the_line_and_a_loop_has_a_limit() -> None:
    with pytest.raises(mollifier.Error, match=r"losses\.py:\d+"):
        mollifier.estimate(mollifier.branchy(losses.control), [0.1, 0.1, 0], sigma=0.01, lap_limit=2)
    assert mollifier.Problem.built_in("step")([0.1], lap_limit=9) == 1


@pytest.mark.parametrize("device", ["cpu", "cuda", "cuda:0"])
def test_a_device_if_there_is_one(device: str) -> None:
    try:
        problem = mollifier.Problem.built_in("step", device=device)
    except mollifier.Error as error:
        with pytest.raises(mollifier.Error) as again:
            mollifier.estimate(step, [0.1], device=device, **STEP)
        assert device != "cpu" and str(again.value) == str(error) and "unknown" not in str(error)
    else:
        assert_close(mollifier.estimate(problem, samples=65536).gradient, [STEP_SLOPE])
        assert_close(mollifier.estimate(step, [0.1], device=device, **STEP).gradient, [STEP_SLOPE])


def test_the_extra_for_a_gpu() -> None:
    assert "cuda" in metadata.metadata("mollifier").get_all("Provides-Extra", [])


def test_the_command_takes_a_function() -> None:
    script = "import importlib.metadata as m; exit(m.entry_points(group='console_scripts')['mollifier'].load()())"
    words = ["estimate", f"{losses.__file__}:step", "--at=0.1", "--sigma=0.2", "--samples=65536", "--json"]
    printed = subprocess.check_output([sys.executable, "-c", script, *words])
    assert_close(json.loads(printed)["gradient"], [STEP_SLOPE])
