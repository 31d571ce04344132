"""Batches of rollouts, the Jacobians of a step, and a model's parts, against MuJoCo and differences."""

import copy
import os
import pickle
import signal
import threading
import time
from typing import Any

import mujoco
import numpy as np
import pytest
from robots import EXACT, INTEGRATORS, READINGS, ROBOT, controls, in_mujoco, starts

import mollifier
from mollifier import rigid


@pytest.mark.parametrize("integrator", INTEGRATORS)
def test_a_batch_and_its_readings_are_those_of_mujoco(integrator: Any) -> None:
    ctrl, start = controls(11), starts(11)
    out = rigid.rollout(rigid.Model.parse(ROBOT, integrator=integrator), ctrl, **start, read=READINGS)
    assert not out.diverged.any() and abs(out.contact_force).max() > 1
    for sample in (0, 7, 10):
        expected = in_mujoco(ctrl[sample], {name: rows[sample] for name, rows in start.items()}, integrator)
        for name, numbers in expected.items():
            np.testing.assert_allclose(getattr(out, name)[sample], numbers, rtol=1e-6, atol=1e-6, err_msg=name)


def test_each_sample_may_have_parameters_of_its_own() -> None:
    masses = EXACT.body_mass * np.linspace(0.5, 2, 5)[:, None]
    frictions = EXACT.frictions / 2
    out = rigid.rollout(EXACT, controls(), parameters={"body_mass": masses, "frictions": frictions})
    for sample in (0, 4):
        expected = in_mujoco(controls(), {}, body_mass=masses[sample], geom_friction=frictions)
        np.testing.assert_allclose(out.qpos[sample], expected["qpos"], atol=1e-8)


def test_neither_threads_nor_neighbours_change_a_bit() -> None:
    ctrl = controls(37)
    whole = rigid.rollout(EXACT, ctrl, threads=1).qvel
    assert np.array_equal(rigid.rollout(EXACT, ctrl, threads=2).qvel, whole)
    assert np.array_equal(rigid.rollout(EXACT, ctrl[20]).qvel, whole[20])
    single = rigid.rollout(EXACT, ctrl, precision="f32").qvel
    assert single.dtype == np.float64 and 0 < np.median(abs(single - whole)[:, -1]) < 1e-3


def test_a_rollout_can_be_continued() -> None:
    ctrl = controls(3)
    first = rigid.rollout(EXACT, ctrl[:, :12])
    end = {name: getattr(first, name)[:, -1] for name in ("qpos", "qvel", "act", "qacc_warmstart")}
    assert np.array_equal(rigid.rollout(EXACT, ctrl[:, 12:], **end).qpos, rigid.rollout(EXACT, ctrl).qpos[:, 12:])


def test_the_batch_axis_comes_from_any_argument() -> None:
    nq, nv, nu = EXACT.nq, EXACT.nv, EXACT.nu
    alone = rigid.rollout(EXACT, np.zeros((4, nu)), read="xmat")
    assert (alone.qpos.shape, alone.xmat.shape, alone.diverged.shape) == ((5, nq), (5, EXACT.nbody, 3, 3), ())
    assert rigid.rollout(EXACT, np.zeros((4, nu)), qvel=np.zeros((3, nv))).qpos.shape == (3, 5, nq)
    assert rigid.rollout(EXACT, np.zeros((1, 4, nu)), qvel=np.zeros((3, nv))).diverged.shape == (3,)
    assert rigid.rollout(EXACT, np.zeros((0, 4, nu))).qpos.shape == (0, 5, nq)
    still = rigid.rollout(EXACT, np.zeros((2, 0, nu)), read="xpos")
    assert np.array_equal(still.xpos[1], rigid.rollout(EXACT, controls(), read="xpos").xpos[:1])
    empty = rigid.Model.parse("<mujoco/>")
    assert rigid.rollout(empty, np.zeros((3, 2, 0))).qpos.shape == (3, 3, 0)
    assert np.array_equal(pickle.loads(pickle.dumps(alone)).xmat, copy.copy(alone).xmat)


@pytest.mark.parametrize("integrator", ["Euler", "RK4"])
@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_a_bad_sample_is_marked_and_spoils_no_other(integrator: Any, precision: Any) -> None:
    model, ctrl, qvel = rigid.Model.parse(ROBOT, integrator=integrator), controls(20), np.zeros((20, EXACT.nv))
    good = rigid.rollout(model, ctrl, precision=precision, read="contact_force")
    qvel[2], qvel[3], qvel[19, 0], ctrl[9, 5, 0] = 1e8, 1e200, np.nan, np.inf
    out = rigid.rollout(model, ctrl, qvel=qvel, precision=precision, read="contact_force", threads=1)
    assert np.flatnonzero(out.diverged).tolist() == [2, 3, 9, 19]
    assert np.array_equal(out.contact_force[~out.diverged], good.contact_force[~out.diverged])
    assert np.isnan(out.qpos[out.diverged, -1]).all() and np.isnan(out.contact_force[out.diverged, -1]).all()
    assert np.array_equal(out.qpos[9, :6], good.qpos[9, :6]) and np.isnan(out.qpos[9, 6:]).all()


def test_a_setter_reaches_the_next_rollout() -> None:
    model = copy.copy(EXACT)
    before = rigid.rollout(model, controls()[:8]).qvel
    model.set_damping(6, 5)
    after = rigid.rollout(model, controls()[:8]).qvel
    assert not np.array_equal(before, after)
    assert np.array_equal(after, rigid.rollout(EXACT, controls()[:8], parameters={"dampings": model.dampings}).qvel)


@pytest.mark.skipif(os.name == "nt", reason="it sends itself a signal")
def test_ctrl_c_stops_the_work() -> None:
    slow = rigid.Model.parse(ROBOT, tolerance=0, iterations=1000)
    # A process that was started in the background ignores the signal.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            rigid.rollout(slow, np.zeros((20_000, slow.nu)))
    finally:
        signal.signal(signal.SIGINT, earlier)
    time.sleep(0.3)
    before = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - before < 0.1


@pytest.mark.parametrize("integrator", ["Euler", "implicit", "implicitfast"])
def test_the_jacobians_of_a_step_are_those_of_mujoco(integrator: Any) -> None:
    model, ctrl = rigid.Model.parse(ROBOT, integrator=integrator), controls()
    run = rigid.rollout(model, ctrl, **{name: rows[0] for name, rows in starts(1).items()})
    found = rigid.transition(model, ctrl, run.qpos[:-1], run.qvel[:-1], act=run.act[:-1])
    theirs = mujoco.MjModel.from_xml_string(ROBOT.replace("<option", f'<option integrator="{integrator}"'))
    data = mujoco.MjData(theirs)
    for step in (0, 9, 24):
        data.qpos, data.qvel, data.act, data.ctrl = run.qpos[step], run.qvel[step], run.act[step], ctrl[step]
        a, b = np.zeros(found.A.shape[1:]), np.zeros(found.B.shape[1:])
        mujoco.mjd_transitionFD(theirs, data, 1e-7, True, a, b, None, None)
        np.testing.assert_allclose(found.A[step], a, rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(found.B[step], b, rtol=1e-4, atol=1e-5)
    alone = rigid.transition(model, ctrl[9], run.qpos[9], run.qvel[9], act=run.act[9])
    np.testing.assert_allclose(alone.A, found.A[9], atol=1e-9)
    assert not found.A_std_error.any() and not alone.diverged


BALL = """<mujoco><option timestep="0.01"/><worldbody><geom type="plane" size="1 1 1"/>
<body pos="0 0 0.1"><joint type="slide" axis="0 0 1"/><geom size="0.1" mass="1" condim="1"/></body>
</worldbody><actuator><motor joint="lift"/></actuator></mujoco>""".replace("<joint", '<joint name="lift"')


def test_smoothed_jacobians_see_a_contact_that_is_not_yet_made() -> None:
    theirs, sigma, height = mujoco.MjModel.from_xml_string(BALL), 0.01, 0.005
    data = mujoco.MjData(theirs)

    def speed(qpos: float, qvel: float) -> Any:
        data.qpos, data.qvel = qpos, qvel
        mujoco.mj_step(theirs, data)
        return data.qvel[0]

    # The midpoint rule, with the jump at first touch on a cell's edge.
    z = np.arange(-6, 6, 0.005) + 0.0025
    weights = np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum()
    below, above = (np.array([speed(height + sigma * each, -1 + side) for each in z]) for side in (-1e-6, 1e-6))
    expected = [weights @ (above * z) / sigma, weights @ (above - below) / 2e-6]

    model = rigid.Model.parse(BALL)
    assert rigid.transition(model, [0], [height], [-1]).A[1].tolist() == [0, 1]
    found = rigid.transition(model, [0], [height], [-1], sigma={"qpos": sigma}, samples=8192)
    assert (abs(found.A[1] - expected) <= 4 * found.A_std_error[1] + 1e-3 * np.abs(expected)).all()
    assert (found.A_std_error[1] < 0.025 * np.abs(expected)).all()


def test_smoothing_a_smooth_step_a_little_changes_little() -> None:
    qpos = starts(2)["qpos"]
    qpos[:, 2] += 1
    plain = rigid.transition(EXACT, np.zeros(EXACT.nu), qpos, qvel=[[0.1] * EXACT.nv, [np.nan] * EXACT.nv])
    for sigma in (1e-5, {"qpos": 1e-5, "ctrl": [0, 1e-5, 0]}):
        found = rigid.transition(EXACT, np.zeros(EXACT.nu), qpos[0], [0.1] * EXACT.nv, sigma=sigma, samples=256)
        np.testing.assert_allclose(np.hstack([found.A, found.B]), np.hstack([plain.A[0], plain.B[0]]), atol=1e-5)
    assert plain.diverged.tolist() == [False, True] and np.isnan(plain.A[1]).all()


def test_the_parts_of_a_model_are_those_of_mujoco() -> None:
    theirs = mujoco.MjModel.from_xml_string(ROBOT)
    sizes = ["nq", "nv", "nu", "na", "nbody", "njnt", "ngeom", "nsite", "ntendon", "nkey", "qpos0", "body_mass"]
    numbers = ["body_parentid", "jnt_bodyid", "geom_bodyid", "site_bodyid", "jnt_type", "jnt_qposadr", "jnt_dofadr"]
    for name in sizes + numbers:
        np.testing.assert_allclose(getattr(EXACT, name), getattr(theirs, name), err_msg=name)
    for prefix in ("jnt_", "actuator_ctrl", "actuator_force", "tendon_"):
        is_limited = getattr(theirs, prefix + "limited")[:, None]
        expected = np.where(is_limited, getattr(theirs, prefix + "range"), [-np.inf, np.inf])
        np.testing.assert_allclose(getattr(EXACT, prefix + "range"), expected, err_msg=prefix)
    for kind, names in EXACT.names.items():
        assert list(names) == [getattr(theirs, kind.removesuffix("frame"))(i).name for i in range(len(names))]
    assert (EXACT.site("toe"), EXACT.joint_id("knee")) == (theirs.site("toe").id, theirs.joint("knee").id)
    assert EXACT.joint("knee") == (theirs.joint("knee").qposadr, theirs.joint("knee").dofadr)
    assert (EXACT.timestep, rigid.Model.parse(ROBOT, timestep=0.001).timestep) == (theirs.opt.timestep, 0.001)
    with pytest.raises(ValueError, match="read-only"):
        EXACT.jnt_range[0] = 0


def test_keyframes_are_those_of_mujoco() -> None:
    theirs, model = mujoco.MjModel.from_xml_string(ROBOT), pickle.loads(pickle.dumps(EXACT))
    for number, key in enumerate([model.keyframe("crouch"), model.keyframe(1)]):
        for name in ("qpos", "qvel", "act", "ctrl"):
            np.testing.assert_allclose(getattr(key, name), getattr(theirs, f"key_{name}")[number])
        np.testing.assert_allclose(key.mocap_poses[0], [*theirs.key_mpos[number], *theirs.key_mquat[number]])


def test_a_model_says_what_it_holds() -> None:
    text = repr(EXACT)
    assert "nq=12, nv=10, nu=3, na=1; Euler steps of 0.005 s" in text and "3 joints: root, hip, knee" in text
    assert "2 keyframes: crouch; 1 without a name" in text


ZEROS = np.zeros((5, 3))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rigid.rollout(EXACT, np.zeros(3)), r"ctrl has shape \(3,\).* \(steps, 3\) or \(batch, steps, 3\)"),
        (lambda: rigid.rollout(EXACT, ZEROS, np.zeros(10)), r"qpos has shape \(10,\).* \(12,\) or \(batch, 12\)"),
        (lambda: rigid.rollout(EXACT, [ZEROS] * 2, qvel=np.zeros((3, 10))), "ctrl has 2, qvel has 3"),
        (lambda: rigid.rollout(EXACT, ZEROS, [EXACT.qpos, np.zeros(12)]), "quaternion of zero, in sample 1"),
        (lambda: rigid.rollout(EXACT, ZEROS, read=["site_pos"]), "use xpos, .*Did you mean `site_xpos`"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"friction": 1}), "use body_mass.*Did you mean `frictions`"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"frictions": [1]}), r"frictions has shape \(1,\).* \(5, 3\)"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"dampings": -EXACT.dampings}), r"dampings\[6\].* positive"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"friction_losses": np.ones(10)}), "set_friction_loss"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"body_mass": 1, "inertias": 1}), "only one"),
        (lambda: rigid.rollout(EXACT, ZEROS, parameters={"mocap_poses": np.zeros((1, 7))}), "quaternion of zero"),
        (lambda: rigid.rollout(EXACT, ZEROS, threads=0), "threads"),
        (lambda: rigid.rollout(EXACT, ZEROS, precision="f16"), "f32"),  # type: ignore[arg-type]
        (lambda: rigid.rollout("robot.xml", ZEROS), "Model.load"),  # type: ignore[arg-type]
        (lambda: rigid.transition(EXACT, np.zeros(2)), r"ctrl has shape \(2,\).* \(3,\) or \(batch, 3\)"),
        (lambda: rigid.transition(EXACT, ZEROS, sigma={"qpos": np.ones(12)}), r"shape \(12,\).* \(10,\)"),
        (lambda: rigid.transition(EXACT, ZEROS, sigma={"q": 1}), "only qpos, qvel, act, ctrl"),
        (lambda: rigid.transition(EXACT, ZEROS, sigma=-1), "at least 0"),
        (lambda: EXACT.site("tow"), "no site of this model; it has nose, toe. Did you mean `toe`"),
        (lambda: EXACT.keyframe("home"), "it has crouch"),
        (lambda: EXACT.keyframe(2), "has 2, numbered from 0"),
        (lambda: rigid.Model.parse(ROBOT.replace('act=".3"', 'act="1 2"')).keyframe(0), "2 numbers in act.* has 1"),
    ],
)
def test_mistakes_are_named(attempt: Any, message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        attempt()


def test_what_was_not_read_says_how_to_get_it() -> None:
    with pytest.raises(AttributeError, match=r"read=\['xpos'\]"):
        _ = rigid.rollout(EXACT, ZEROS).xpos
    with pytest.raises(TypeError, match="did you mean 'parameters'"):
        rigid.rollout(EXACT, ZEROS, parameter={})  # type: ignore[call-arg]


def test_the_rollout_of_a_model_without_actuators_takes_a_batch() -> None:
    model = rigid.Model.parse(
        "<mujoco><worldbody><body><joint type='slide'/><geom size='1'/></body></worldbody></mujoco>"
    )
    case = rigid.Case(model, np.zeros((5, 0)), weight=np.ones(2))
    assert case.rollout()(np.zeros((40, 5, 0))).tolist() == [case.trajectory().loss] * 40
    assert case.rollout()(np.zeros((5, 0))) == case.trajectory().loss
