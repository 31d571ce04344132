"""Rollouts against MuJoCo and closed forms."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import pytest
from known import assert_near

import mollifier
from mollifier.rigid import Case, Model

BALL = """
<mujoco>
  <option timestep="0.01"/>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <body name="ball" pos="0 0 0.12">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <geom name="ball" size="0.1" mass="2"/>
    </body>
  </worldbody>
  <actuator><motor joint="x"/><motor joint="z"/></actuator>
</mujoco>
"""
CTRL = np.random.default_rng(0).normal(size=(20, 2))


def in_mujoco(case: Case, integrator: str = "Euler") -> Any:
    model = mujoco.MjModel.from_xml_string(BALL.replace("<option", f'<option integrator="{integrator}" tolerance="0"'))
    data, states = mujoco.MjData(model), []
    data.qvel = case.qvel
    for row in case.ctrl:
        data.ctrl = row
        mujoco.mj_step(model, data)
        states.append(np.concatenate([data.qpos, data.qvel]))
    return np.array(states)


@pytest.mark.parametrize("integrator", ["Euler", "RK4"])
def test_a_trajectory_through_contact_is_that_of_mujoco(integrator: Any) -> None:
    case = Case(Model.parse(BALL, integrator=integrator, tolerance=1e-14), CTRL, qvel=[1, 0], weight=[2, 0, 0, 0])
    trajectory, expected = case.trajectory(), in_mujoco(case, integrator)
    np.testing.assert_allclose(np.hstack([trajectory.qpos, trajectory.qvel])[1:], expected, atol=1e-8)
    assert trajectory.iterations[1] > 0 and np.array_equal(trajectory.ctrl, CTRL)
    assert trajectory.loss == pytest.approx(expected[-1, 0] ** 2)


def test_a_gradient_through_contact_is_that_of_differences_in_mujoco() -> None:
    case = Case(
        Model.parse(BALL, tolerance=1e-14), CTRL, qvel=np.array([1, 0]), target=[1, 1, 1, 1], weight=[1, 2, 3, 4]
    )
    gradient, direction = case.gradient(), np.random.default_rng(1).normal(size=(21, 2))

    def loss(step: float) -> Any:
        moved = replace(case, ctrl=CTRL + step * direction[1:], qvel=case.qvel + step * direction[0])
        return (in_mujoco(moved)[-1] - 1) ** 2 @ case.weight / 2

    slope = np.sum(np.vstack([gradient.qvel, gradient.ctrl]) * direction)
    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-5)
    assert gradient.inertias.shape == (2, 10) and gradient.sizes.shape == (2, 3) and gradient.vertices == {}


def test_free_flight_has_its_closed_form_in_the_controls_and_the_mass() -> None:
    model = Model.parse(BALL)
    case = Case(model, np.ones((10, 2)), qpos=[0, 5], target=[1, 0, 0, 0], weight=[1, 0, 0, 0])
    reach = 0.01**2 * np.arange(10, 0, -1) / 2
    miss, problem = reach.sum() - 1, case.rollout()
    expected = np.column_stack([miss * reach, np.zeros(10)])
    assert_near(mollifier.estimate(problem, sigma=0.5, estimator="pathwise", samples=64), expected)
    assert problem([case.ctrl, 0 * case.ctrl], threads=2) == pytest.approx([miss**2 / 2, 0.5])
    assert mollifier.minimize(problem, sigma=1, budget=500).fun < 1e-6

    ball = model.body("ball")
    assert case.gradient().inertias[ball, 0] == pytest.approx(-miss * reach.sum() / 2)
    model.set_inertia(ball, 2 * model.inertias[ball])
    assert case.trajectory().qpos[-1, model.joint("x")[0]] == pytest.approx(reach.sum() / 2)
    assert problem(case.ctrl) == pytest.approx(miss**2 / 2)


def test_the_distance_of_a_ball_to_the_floor(tmp_path: Path) -> None:
    (tmp_path / "bäll.xml").write_text(BALL)
    model = Model.load(tmp_path / "bäll.xml")
    found = model.distance([3, 1], (model.geom("floor"), model.geom("ball")))
    assert found.distance == pytest.approx(1.02) and found.gradient.tolist() == [0, 1]


def test_the_ground_penalty_has_a_gradient_in_the_vertices() -> None:
    text = """<mujoco><asset><mesh name="tip" vertex="0 0 -.1  1 0 1  0 1 1  -1 -1 1"/></asset><worldbody>
    <body><joint type="slide" axis="0 0 1"/><geom type="mesh" mesh="tip" mass="1"/></body></worldbody></mujoco>"""
    gradient = Case(Model.parse(text, ground=(1000, 0)), np.zeros((1, 0)), weight=[0, 1]).gradient()
    speed = 0.002 * (1000 * 0.1 - 9.81)
    assert gradient.vertices["tip"][:, 2] == pytest.approx([-speed * 0.002 * 1000, 0, 0, 0], rel=1e-5)


def test_a_rigid_scene_gives_its_trajectory() -> None:
    push = mollifier.Problem.built_in("push")
    assert push.trajectory().loss == pytest.approx(push(push.point)) and push.trajectory().qpos.shape == (121, 5)
    with pytest.raises(mollifier.Error, match="no rigid bodies"):
        mollifier.Problem.built_in("step").trajectory()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda model: Model.parse("<mujoco><worldbody><bdy/></worldbody></mujoco>"), "bdy"),
        (lambda model: Model.parse(BALL, integrator="discrete"), "use Euler, RK4"),  # type: ignore[arg-type]
        (lambda model: Case(model, np.zeros((5, 3))).trajectory(), r"shape \(5, 3\).* \(steps, 2\)"),
        (lambda model: Case(model, CTRL, qpos=[0]).trajectory(), r"qpos has shape \(1,\).* \(2,\)"),
        (lambda model: Case(model, CTRL * np.nan).trajectory(), "ctrl"),
        (lambda model: Case(model, CTRL).gradient(), "has no loss"),
        (lambda model: mollifier.estimate(Case(model, CTRL, weight=[1] * 4).rollout()), "sigma is missing"),
        (lambda model: model.body("bell"), "bell"),
    ],
)
def test_mistakes_are_named(attempt: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        attempt(Model.parse(BALL))


ARM = """
<mujoco>
  <option integrator="implicitfast" tolerance="1e-14"/>
  <worldbody>
    <body name="hand" mocap="true" pos="0 0 1"><site name="hook"/></body>
    <body>
      <joint name="a" axis="0 1 0" damping=".2" stiffness="1" armature=".1" frictionloss=".1" range="-1 1"/>
      <geom size=".1" pos=".3 0 0"/><site name="tip" pos=".3 0 0"/>
    </body>
  </worldbody>
  <tendon><spatial name="rope" stiffness="9" damping="1"><site site="hook"/><site site="tip"/></spatial></tendon>
  <actuator><position name="servo" joint="a" kp="5" kv="1" timeconst=".02"/></actuator>
</mujoco>
"""
# The list, its setter, the entry and column, and MuJoCo's field.
PARAMETERS = [
    ("dampings", "set_damping", (0,), "dof_damping"),
    ("stiffnesses", "set_stiffness", (0,), "jnt_stiffness"),
    ("armatures", "set_armature", (0,), "dof_armature"),
    ("friction_losses", "set_friction_loss", (0,), "dof_frictionloss"),
    ("tendon_stiffnesses", "set_tendon_stiffness", (0,), "tendon_stiffness"),
    ("tendon_dampings", "set_tendon_damping", (0,), "tendon_damping"),
    ("gains", "set_gain", (0, 0), "actuator_gainprm"),
    ("biases", "set_bias", (0, 2), "actuator_biasprm"),
    ("gears", "set_gear", (0, 0), "actuator_gear"),
    ("mocap_poses", "set_mocap_pose", (0, 0), "mocap_pos"),
]


@pytest.mark.parametrize(("name", "setter", "place", "field"), PARAMETERS)
def test_a_parameter_is_that_of_mujoco(name: str, setter: str, place: tuple[int, ...], field: str) -> None:
    def loss(change: float) -> Any:
        theirs = mujoco.MjModel.from_xml_string(ARM)
        data = mujoco.MjData(theirs)
        getattr(data if field == "mocap_pos" else theirs, field)[place] += change
        data.ctrl, data.act = 1, 0.5
        mujoco.mj_step(theirs, data, 40)
        return (data.qpos[0] ** 2 + data.qvel[0] ** 2) / 2

    model = Model.parse(ARM)
    case = Case(model, np.ones((40, 1)), act=[0.5], weight=[1, 1])
    assert getattr(case.gradient(), name)[place] == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-4)
    numbers = getattr(model, name)
    numbers[place] += 0.25
    getattr(model, setter)(0, numbers[0])
    assert case.trajectory().loss == pytest.approx(loss(0.25), rel=1e-7)
    assert case.trajectory().act.shape == (41, model.na)


def test_a_pickle_keeps_the_parameters_and_the_weights() -> None:
    model = Model.parse(ARM)
    model.set_armature(0, 3)
    before = Case(model, np.ones((40, 1))).trajectory().qvel
    model.recompute_weights()
    assert not np.array_equal(Case(model, np.ones((40, 1))).trajectory().qvel, before)
    model.set_armature(0, 1)
    model.set_tendon_damping(model.tendon("rope"), 2)
    runs = [Case(each, np.ones((40, 1))).trajectory().qvel for each in (model, pickle.loads(pickle.dumps(model)))]
    assert np.array_equal(runs[0], runs[1])


def test_loading_warns_once_of_all_that_differs() -> None:
    text = BALL.replace("<option", '<option iterations="1" noslip_iterations="2"')
    with pytest.warns(RuntimeWarning, match="(?s)line 3: .*noslip_iterations.*`iterations` is 1") as caught:
        Model.parse(text)
    assert len(caught) == 1 and caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match="noslip_iterations"):
        assert len(Model.parse(text, iterations=100).warnings) == 1
