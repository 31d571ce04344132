"""Python's losses as kernels. Each test runs on the emulator if the build has it, and on a GPU if there is one."""

import subprocess
import sys
from typing import Any

import numpy as np
import pytest
from compiled_losses import AT, GRADIENT, SIGMA, Line, assert_covers, ledge, line_of, lottery, root

import mollifier
from mollifier import branchy, rigid

LEDGE = branchy(ledge)
# It lands within a few steps, and slides.
PUCK = rigid.Model.parse("""
<mujoco><option timestep="0.01"/><worldbody><geom type="plane" size="5 5 1"/>
  <body pos="0 0 0.12"><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><geom size="0.1"/></body>
</worldbody></mujoco>""")


def available(name: str) -> str:
    try:
        mollifier.Problem.built_in("step", device=name)
    except mollifier.Error as error:
        if "`emulator` is unknown" not in str(error) and not str(error).startswith("the GPU cannot be used: "):
            raise
        pytest.skip(str(error))
    return name


@pytest.fixture(params=["emulator", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    return available(request.param)


def assert_agrees(loss: Any, point: Any, device: str, tolerance: float, **settings: Any) -> None:
    there = mollifier.estimate(loss, point, device=device, **settings)
    here = mollifier.estimate(loss, point, **settings)
    assert np.any(here.gradient) and there.cost == here.cost
    assert there.gradient == pytest.approx(here.gradient, rel=tolerance, abs=tolerance * np.abs(here.gradient).max())


def test_an_estimate_covers_the_truth(device: str) -> None:
    assert_covers(mollifier.estimate(LEDGE, AT, sigma=SIGMA, samples=2**14, device=device), GRADIENT)


@pytest.mark.parametrize(("loss", "estimator"), [(ledge, "score"), (ledge, "pathwise"), (lottery, "score")])
def test_the_kernel_agrees_with_the_cpu(device: str, loss: Any, estimator: str) -> None:
    assert_agrees(branchy(loss), AT, device, 1e-9, sigma=SIGMA, estimator=estimator)


@pytest.mark.parametrize(
    "estimator", ["difference", "least-squares", "bundled", "corrected", "crossing", "subspace", "auto", "crisp"]
)
def test_every_estimator_agrees(device: str, estimator: str) -> None:
    assert_agrees(LEDGE, AT, device, 1e-6, sigma=SIGMA, estimator=estimator, samples=4096)


def test_the_kernel_names_a_failure_and_follows_the_data(device: str) -> None:
    line = Line(2)
    for line.slope in 2, 5:
        estimate = mollifier.estimate(line.method, AT, sigma=SIGMA, estimator="pathwise", device=device)
        assert estimate.gradient == pytest.approx([line.slope, 0])
    with pytest.raises(mollifier.Error, match=f"compiled_losses.py:{line_of(root, '# the failure')}"):
        mollifier.estimate(branchy(root), AT, sigma=SIGMA, device=device)


@branchy
def slide(x: Any) -> Any:
    simulation = rigid.Simulation(PUCK, qvel=x[:2], parameters={"dampings": np.array([x[2], 0.1])})
    push = 0.0
    for _ in range(8):
        simulation.step(repeat=2)
        push += simulation.contact_force[1, 2]
    return simulation.xpos[1, 0] + 0.001 * push + (1.0 if simulation.qvel[1] > 0 else 0.0)


@pytest.mark.parametrize("estimator", ["score", "pathwise", "crossing"])
def test_a_simulation_agrees(device: str, estimator: str) -> None:
    assert_agrees(slide, [1, -0.3, 2], device, 1e-6, sigma=0.2, estimator=estimator, samples=2048)


def test_a_simulation_refuses_what_it_does_on_the_cpu(device: str) -> None:
    with pytest.raises(mollifier.Error, match=r"dampings\[0\].* must be zero or positive"):
        mollifier.estimate(slide, [1, -0.3, 0.5], sigma=0.2, estimator="score", device=device)


def test_a_search_follows_the_cpu(device: str) -> None:
    how: dict[str, Any] = {"method": "adam", "rate": 0.05, "iterations": 3, "estimator": "score", "samples": 1024}
    how |= {"sigma": SIGMA, "bounds": [(-2, 2)] * 2}
    for stay_inside in False, True:
        there = mollifier.minimize(LEDGE, AT, device=device, stay_inside=stay_inside, **how)
        here = mollifier.minimize(LEDGE, AT, stay_inside=stay_inside, **how)
        assert np.array([step.x for step in there.history]) == pytest.approx(
            np.array([step.x for step in here.history])
        )


def test_pytorch_notices_nothing() -> None:
    available("cuda")
    torch = pytest.importorskip("torch")
    numbers = torch.arange(1000.0, device="cuda")
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        assert_covers(mollifier.estimate(branchy(ledge), AT, sigma=SIGMA, samples=2**14, device="cuda"), GRADIENT)
        assert torch.cuda.current_stream() == stream
    assert numbers.sum().item() == 999 * 1000 / 2


INTERRUPTED = """
import os, signal, threading, mollifier
problem = mollifier.Problem.built_in("pinball-bank", device="cuda")
mollifier.estimate(problem, estimator="score")
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    mollifier.estimate(problem, estimator="score", samples=2**40)
except KeyboardInterrupt:
    print(mollifier.estimate(problem, estimator="score").samples)
"""


def test_ctrl_c_ends_an_estimate_that_would_take_minutes() -> None:
    available("cuda")
    done = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, check=True, timeout=60)
    assert done.stdout == "1024\n"
