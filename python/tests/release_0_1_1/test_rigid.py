"""Rigid bodies, as written for release 0.1.1. Frozen: never edit this file. See docs/stability.md."""

import copy
import json
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier
from mollifier import rigid

from .support import DATA, EXACT, MOVING, assert_close

# For each parameter: its setter, its first entry, and the derivative in that of the cart's force.
PARAMETERS: dict[str, tuple[str, Any, Any]] = {
    "frictions": ("set_friction", [1, 0.005, 0.0001], [0, 0, 0]),
    "pair_frictions": ("set_pair_friction", [1, 1, 0.005, 0.0001, 0.0001], [0, 0, 0, 0, 0]),
    "dampings": ("set_damping", 0.5, -2),
    "stiffnesses": ("set_stiffness", 2, -1),
    "armatures": ("set_armature", 1, 1),
    "friction_losses": ("set_friction_loss", 0, -1),
    "gains": ("set_gain", [3, 0, 0], [2, 4, 8]),
    "biases": ("set_bias", [0.5, 0, 0], [2, 4, 8]),
    "gears": ("set_gear", [2, 0, 0, 0, 0, 0], [3.5, 0, 0, 0, 0, 0]),
    "tendon_stiffnesses": ("set_tendon_stiffness", 4, -1),
    "tendon_dampings": ("set_tendon_damping", 1, -2),
    "mocap_poses": ("set_mocap_pose", [9, 0, 0, 1, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0]),
}
# The last entry of each reading after one step.
READINGS: dict[str, Any] = {
    "xpos": [9, 0, 0],
    "xquat": [1, 0, 0, 0],
    "xmat": np.eye(3),
    "site_xpos": [1.19, 0, 1],
    "site_xmat": np.eye(3),
    "geom_xpos": [9, 0, 0],
    "geom_xmat": np.eye(3),
    "contact_force": [0, 0, 0],
}


def cart(**options: Any) -> rigid.Model:
    return rigid.Model.load(DATA / "cart.xml", **options)


def test_what_a_model_holds() -> None:
    model = pickle.loads(pickle.dumps(copy.copy(cart())))
    counts = model.na, model.nbody, model.njnt, model.ngeom, model.nsite, model.ntendon, model.nkey
    assert counts == (1, 3, 1, 2, 1, 1, 1) and (model.timestep, model.integrator, model.warnings) == (0.1, "Euler", [])
    assert (model.site("flag"), model.joint_id("rail"), model.actuator("drive"), model.tendon("band")) == (0, 0, 0, 0)
    kinds = "body", "joint", "geom", "site", "actuator", "tendon", "keyframe"
    assert [model.names[kind][-1] for kind in kinds] == ["post", "rail", "post", "flag", "drive", "band", "moving"]
    arrays: dict[str, Any] = {
        "qpos0": [0],
        "body_parentid": [0, 0, 0],
        "jnt_bodyid": [1],
        "geom_bodyid": [1, 2],
        "site_bodyid": [1],
        "jnt_type": [2],
        "jnt_qposadr": [0],
        "jnt_dofadr": [0],
        "jnt_range": [[-5, 5]],
        "tendon_range": [[-6, 6]],
        "actuator_ctrlrange": [[-7, 7]],
        "actuator_forcerange": [[-80, 80]],
    }
    assert {name: getattr(model, name).tolist() for name in arrays} == arrays
    assert_close([model.body_mass[1], *model.sizes[:, 0]], [1, 0.1, 0.2], EXACT)
    for key in model.keyframe("moving"), model.keyframe(key=0):
        assert isinstance(key, rigid.Keyframe) and key.name == "moving"
        assert np.hstack([key.qpos, key.qvel, key.act, key.ctrl, *key.mocap_poses]).tolist() == [
            *[1, 2, 1, 3],
            *[8, 0, 0, 0, 1, 0, 0],
        ]


def test_a_case_with_activations() -> None:
    case = rigid.Case(cart(), [[3]], weight=[0, 1], **MOVING)
    assert_close(case.trajectory().act, [[1], [1.2]], EXACT)
    assert_close(case.gradient().act, [0.095 * 6], EXACT)


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_parameter(name: str) -> None:
    setter, entry, slope = PARAMETERS[name]
    model = cart()
    assert_close(getattr(model, name)[0], entry, EXACT)
    # The loss v²/2 gains 1.9·0.1/2 for each unit of force.
    gradient = rigid.Case(model, [[3]], weight=[0, 1], **MOVING).gradient()
    assert_close(getattr(gradient, name)[0], np.multiply(slope, 0.095), EXACT)
    given = {name: getattr(model, name) + 0.25}
    speed = (
        rigid.rollout(model, [[3]], parameters=given, **MOVING).qvel if name != "friction_losses" else [[2], [1.8875]]
    )
    getattr(model, setter)(0, given[name][0])
    assert_close(getattr(model, name)[0], np.add(entry, 0.25), EXACT)
    assert_close(rigid.rollout(model, [[3]], **MOVING).qvel, speed, EXACT)


def test_options_and_warnings() -> None:
    # The step is implicit in the damping of 1.5.
    for name in "implicit", "implicitfast":
        model = cart(integrator=name, timestep=0.2)
        assert_close(rigid.rollout(model, [[3]], **MOVING).qvel[1], [2 - 0.4 / 2.3], EXACT)
    with pytest.warns(RuntimeWarning):
        assert rigid.Model.parse("<mujoco><option noslip_iterations='1'/></mujoco>", timestep=1).warnings


def test_the_new_mjcf_moves_as_in_mujoco() -> None:
    out = rigid.rollout(rigid.Model.load(DATA / "rig.xml"), json.loads((DATA / "rig-case.json").read_text())["ctrl"])
    for name, expected in json.loads((DATA / "rig-end.json").read_text()).items():
        assert_close(getattr(out, name)[-1], expected, 1e-5)


def test_a_batch_of_rollouts() -> None:
    out = rigid.rollout(cart(), [[3]], [1], [[2], [np.nan]], 1, "f64", act=[1], qacc_warmstart=[0], read=READINGS)
    assert isinstance(out, rigid.Rollout) and out.diverged.tolist() == [False, True]
    assert_close([out.qpos[0, 1, 0], out.qvel[0, 1, 0], out.act[0, 1, 0]], [1.19, 1.9, 1.2], EXACT)
    assert out.qpos.shape == out.qacc_warmstart.shape == (2, 2, 1)
    for name, expected in READINGS.items():
        assert_close(getattr(out, name)[0, 1, -1], expected, EXACT)
    model = cart()
    heavy = {"body_mass": [0, 3, 1], "sizes": model.sizes}
    out = rigid.rollout(model=model, ctrl=[[3]], threads=2, precision="f32", parameters=heavy, **MOVING)
    assert_close(out.qvel, [[2], [1.95]], 1e-6)
    assert_close(
        rigid.rollout(model, [[3]], parameters={"inertias": 3 * model.inertias}, **MOVING).qvel, out.qvel, 1e-6
    )


def test_a_simulation() -> None:
    sim = rigid.Simulation(cart(), [1], [2], act=[1], parameters={"dampings": [0.5]})
    other = sim.copy()
    sim.step([3])
    assert_close(np.hstack([sim.qpos, sim.qvel, sim.act, sim.ctrl, sim.time]), [1.19, 1.9, 1.2, 3, 0.1], EXACT)
    assert sim.qacc_warmstart.shape == (1,)
    for name, expected in READINGS.items():
        assert_close(getattr(sim, name)[-1], expected, EXACT)
    other.parameters["dampings"][0] = 1.5
    other.qvel = np.array([1.2])
    other.step(ctrl=[3], repeat=1)
    assert_close(other.qvel, [1.1], EXACT)


def test_a_simulation_in_a_compiled_loss() -> None:
    model = cart()

    @mollifier.branchy
    def speed(x: Any) -> Any:
        sim = rigid.Simulation(model=model, qpos=[1], qvel=[2], act=[1])
        sim.step(x, repeat=2)
        return sim.qvel[0]

    # The first step moves the activation by 0.1·u, and the second the speed by 0.3 times that.
    assert_close(mollifier.estimate(speed, [3.0], sigma=0.1, estimator="crisp").gradient, [0.03], EXACT)


def test_a_transition() -> None:
    jacobian = [[0.97, 0.0925, 0.03, 0], [-0.3, 0.925, 0.3, 0], [0, 0, 0.9, 0.1]]
    plain = rigid.transition(cart(), [3], [1], [2], act=[1], qacc_warmstart=[0], parameters={"dampings": [0.5]})
    smoothed = rigid.transition(cart(), ctrl=[3], sigma={"qpos": 0.1}, samples=256, seed=1, threads=1, **MOVING)
    for found in plain, smoothed, rigid.transition(model=cart(), ctrl=[3], sigma=0.1):
        assert isinstance(found, rigid.Transition) and not found.diverged
        assert_close(np.hstack([found.A, found.B]), jacobian)
        assert (found.A_std_error.shape, found.B_std_error.shape) == ((3, 3), (3, 1))


def test_a_player(tmp_path: Path) -> None:
    model = cart()
    player = rigid.play(model, trajectory=rigid.rollout(model, [[3]]), name="my cart", timestep=0.5)
    player.save(path=tmp_path / "cart.html")
    assert isinstance(player, rigid.Player) and "my cart" in player.html() and player._repr_html_()
    assert (tmp_path / "cart.html").read_text(encoding="utf-8") == player.html()
    push = mollifier.Problem.built_in("push")
    assert rigid.play(model, [[0], [1]]).html() and push.play().html() == push.play(point=push.point).html()
