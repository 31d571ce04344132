"""The mistakes of a first calibration or controller get a message that says what to write, and that then works."""

import functools
import math
from typing import Any

import numpy as np
import pytest
from scipy import stats

import mollifier
from mollifier import rigid

START = {"rate": 0.5, "shift": 1.0}


def root(p: Any) -> Any:
    return (math.sqrt(p["rate"]) - 1) ** 2 + p["shift"] ** 2


@pytest.mark.parametrize("loss", [root, mollifier.branchy(root)])
def test_a_failure_outside_the_bounds_points_to_stay_inside(loss: Any) -> None:
    run = functools.partial(mollifier.minimize, loss, START, sigma=2, method="adam", rate=0.05, iterations=5)
    with pytest.raises(ValueError) as outside:
        run(bounds={"rate": (0.1, 5), "shift": (None, None)})
    assert "stay_inside=True" in outside.value.__notes__[0]
    assert run(bounds={"rate": (0.1, 5), "shift": (None, None)}, stay_inside=True).loss < root(START)
    with pytest.raises(ValueError) as inside:
        run(bounds=(-100, 100))
    assert not hasattr(inside.value, "__notes__")


@pytest.mark.parametrize("bounds", [{"rate": (0, 1)}, [(0, 1), (0, 1)], (START, START)])
def test_bounds_of_another_structure_are_told_their_form(bounds: Any) -> None:
    with pytest.raises(mollifier.Error, match=r"keys \['rate', 'shift'\].*a pair \(low, high\) in each place"):
        mollifier.minimize(root, START, sigma=0.1, bounds=bounds)


def test_printed_results_name_the_inputs_of_a_dict() -> None:
    point = {"rate": 0.5, "net": {"w": np.ones((2, 3))}, "shift": 1.0}
    for result in (
        mollifier.estimate(root, point, sigma=0.01),
        mollifier.minimize(root, point, sigma=0.01, iterations=1),
    ):
        assert str(result).startswith("inputs     rate, net.w (6), shift\n")
    assert str(mollifier.estimate(sum, [1, 2], sigma=1)).startswith("value")


def test_a_generator_needs_branchy_and_the_name_rng() -> None:
    with pytest.raises(TypeError, match="only a loss under `mollifier.branchy`"):
        mollifier.estimate(lambda x, rng: rng.normal(x), 0, sigma=1)
    with pytest.raises(mollifier.Error, match="`gen` gets no value.*name it `rng`"):
        mollifier.estimate(mollifier.branchy(lambda x, gen: gen.normal(x)), 0, sigma=1)
    with pytest.raises(mollifier.Error, match="give the loss a parameter `rng`"):
        mollifier.estimate(mollifier.branchy(lambda x: np.random.default_rng(3).poisson(x)), 5, sigma=1)
    assert mollifier.estimate(lambda x, rng=None: 2.0, 0, sigma=1).value == 2
    assert mollifier.estimate(lambda x, rng: 2.0, 0, sigma=1, noisy=True).value == 2


def test_a_library_is_named_without_its_private_modules() -> None:
    with pytest.raises(mollifier.Error, match=r"`scipy\.stats\.logpmf` is not compiled"):
        mollifier.estimate(mollifier.branchy(lambda x: stats.poisson.logpmf(3, x)), 2, sigma=0.1)


@pytest.mark.parametrize(("theirs", "ours"), [("dof_damping", "dampings"), ("actuator_gainprm", "gains")])
def test_a_parameter_under_mujocos_name_is_told_its_own(theirs: str, ours: str) -> None:
    model = rigid.Model.parse("<mujoco><worldbody><body><joint/><geom size='1'/></body></worldbody></mujoco>")
    with pytest.raises(mollifier.Error, match=f"Did you mean `{ours}`"):
        rigid.Simulation(model, parameters={theirs: [1.0]})
