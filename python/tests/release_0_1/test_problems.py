"""Native losses, as written for release 0.1.0. Frozen: never edit this file. See docs/stability.md."""

import numpy as np
import pytest

import mollifier
from mollifier import Problem
from mollifier.rigid import Case, Distance, Gradient, Model, Trajectory

from .support import DATA, STEP_SLOPE, assert_close


def test_a_built_in_problem() -> None:
    problem = Problem.built_in(name="step", device="cpu")
    assert isinstance(Problem.catalogue()["step"], str) and repr(problem)
    assert (problem.name, problem.point.tolist(), problem.sigma, problem.bounds) == ("step", [0.1], 0.2, None)
    assert problem(points=[[-1], [1]], seed=1, threads=1, precision="f32").tolist() == [0, 1] and problem(1) == 1
    assert_close(mollifier.estimate(problem, samples=65536, threads=2, precision="f32").gradient, [STEP_SLOPE])
    assert_close(mollifier.estimate(problem, samples=65536, estimator="crossing").gradient, [STEP_SLOPE])


def test_a_gpu_is_used_or_its_absence_is_an_error() -> None:
    try:
        problem = Problem.built_in("step", device="cuda")
    except mollifier.Error as error:
        assert "`cuda` is unknown" not in str(error)
    else:
        assert_close(mollifier.estimate(problem, samples=65536).gradient, [STEP_SLOPE])


def test_a_scene_file() -> None:
    problem = Problem.load(path=DATA / "scenes/cart-controls.toml", device="cpu")
    assert problem.bounds == [(-9, 9)] and problem(problem.point) == pytest.approx(26.2)
    assert problem.trajectory().qpos[-1] == pytest.approx([2.5])
    assert problem.trajectory(point=[0]).qpos[-1] == pytest.approx([1])


def test_a_model() -> None:
    model = Model.load(path=DATA / "models/cart.xml", integrator="Euler", tolerance=1e-9, iterations=20)
    assert (model.nq, model.nv, model.nu, model.qpos.tolist()) == (1, 1, 1, [0]) and repr(model)
    assert (model.body(name="cart"), model.geom(name="cart"), model.joint(name="rail")) == (1, 1, (0, 0))
    assert model.inertias[1] == pytest.approx([1, 0, 0, 0, 0.004, 0.004, 0.004, 0, 0, 0])
    model.set_inertia(body=1, numbers=2 * model.inertias[1])
    assert Case(model, [[2]]).trajectory().qvel[-1] == pytest.approx([0.5])

    distance = model.distance(qpos=[1], geoms=(1, 0))
    assert isinstance(distance, Distance) and distance.distance == pytest.approx(7.7)
    assert_close(distance.gradient, [-1], 1e-9)
    assert_close(distance.normal, [1, 0, 0], 1e-9)
    assert_close(distance.witnesses, [[1.1, 0, 0], [8.8, 0, 0]], 1e-9)


def test_a_case() -> None:
    model = Model.parse(text=(DATA / "models/cart.xml").read_text())
    case = Case(model=model, ctrl=[[2], [0]], qpos=[0], qvel=[1], target=[0, 0], weight=[1, 0])
    trajectory = case.trajectory()
    assert (
        isinstance(trajectory, Trajectory) and trajectory.loss == pytest.approx(2) and trajectory.iterations == (0, 0)
    )
    assert_close(np.hstack([trajectory.qpos, trajectory.qvel]), [[0, 1], [1, 2], [2, 2]], 1e-9)
    assert trajectory.ctrl.tolist() == [[2], [0]]

    gradient = case.gradient()
    assert isinstance(gradient, Gradient) and gradient.loss == pytest.approx(2)
    assert_close([*gradient.qpos, *gradient.qvel, gradient.inertias[1, 0]], [2, 2, -2], 1e-9)
    assert_close(gradient.ctrl, [[1], [0.5]], 1e-9)
    assert gradient.frictions.shape == gradient.sizes.shape == (2, 3)
    assert_close(mollifier.estimate(case.rollout(device="cpu"), sigma=0.1, samples=65536).gradient, [[1], [0.5]])

    case.model = Model.parse((DATA / "models/cart.xml").read_text(), integrator="RK4")
    assert case.trajectory().qpos[-1] == pytest.approx([1.75])


def test_the_ground_penalty() -> None:
    # A depth of 0.1 gives a force of 10, so the speed is 1 after a step, and falls by 10 for each unit of height.
    gradient = Case(
        Model.load(DATA / "models/stone.xml", ground=(100, 0.5)), np.zeros((1, 0)), weight=[0, 1]
    ).gradient()
    assert gradient.loss == pytest.approx(0.5) and gradient.vertices["stone"][0] == pytest.approx([0, 0, -10])
