"""`rigid.Simulation`, against MuJoCo and closed forms, in plain Python and under `branchy`."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium
import mujoco
import numpy as np
import pytest
from outcomes import Outcomes, outcomes
from scipy import stats

import mollifier
from mollifier import _compiled, _jit, _native, rigid
from mollifier._staging import stage
from mollifier._structure import Layout

PATH = str(Path(gymnasium.__file__).parent / "envs/mujoco/assets/half_cheetah.xml")
CHEETAH = rigid.Model.load(PATH, tolerance=1e-14)
# A mass of 2 on a rail, with no contact.
CART = rigid.Model.parse("""
<mujoco><option timestep="0.1" gravity="0 0 0"/><worldbody>
  <body><joint name="x" type="slide" axis="1 0 0"/><geom size="0.1" mass="2"/><site pos="0 1 0"/></body>
</worldbody><actuator><motor joint="x"/></actuator></mujoco>""")
# Its force jumps when it touches the floor, at a height of 0.
BALL = rigid.Model.parse("""
<mujoco><option timestep="0.01"/><worldbody><geom type="plane" size="1 1 1"/>
  <body pos="0 0 0.1"><joint type="slide" axis="0 0 1"/><geom size="0.1" mass="1"/></body>
</worldbody></mujoco>""")


def in_mujoco() -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = mujoco.MjModel.from_xml_path(PATH)
    model.opt.tolerance = 1e-14
    return model, mujoco.MjData(model)


def compiled(loss: Any, points: Any, **options: Any) -> Outcomes:
    """What the program gives. Machine code and the interpreter must agree to the bit."""
    staged = stage(loss, Layout.of(points[0])[0])
    with mock.patch.object(_jit, "machine_code", wraps=_jit.machine_code) as compiler:
        program = _native.Program(staged.text, staged.callees)
    native = interpreted = outcomes(program, points, native=False, **options)
    # A large program is compiled only after it has been interpreted for a while.
    while not (compiler.called or _jit.why_unavailable()):
        native = outcomes(program, points, **options)
    assert native.failures == interpreted.failures
    np.testing.assert_array_equal(native.values, interpreted.values)
    np.testing.assert_array_equal(native.gradients, interpreted.gradients)
    return native


def differences(loss: Any, point: Any, step: float = 1e-6) -> Any:
    ways = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.array([(loss(point + way) - loss(point - way)) / (2 * step) for way in ways]).T


def test_it_follows_mujoco_and_reads_what_mj_forward_gives() -> None:
    model, data = in_mujoco()
    sim = rigid.Simulation(CHEETAH)
    for ctrl in 0.3 * np.random.default_rng(0).standard_normal((12, model.nu)):
        data.ctrl[:] = ctrl
        mujoco.mj_step(model, data, 3)
        sim.step(ctrl, repeat=2)
        sim.step()
    mujoco.mj_forward(model, data)
    mujoco.mj_rnePostConstraint(model, data)
    assert data.ncon > 0
    for name in "qpos", "qvel", "ctrl", "time", "xpos", "xquat", "xmat", "geom_xpos", "geom_xmat":
        np.testing.assert_allclose(np.ravel(getattr(sim, name)), np.ravel(getattr(data, name)), atol=1e-8, err_msg=name)
    np.testing.assert_allclose(sim.contact_force[1:], data.cfrc_ext[1:, 3:], atol=1e-5)


def test_it_gives_the_bits_of_a_rollout() -> None:
    ctrl = np.random.default_rng(1).uniform(-1, 1, (30, CHEETAH.nu))
    masses = {"body_mass": 1.5 * CHEETAH.body_mass}
    sim = rigid.Simulation(CHEETAH, parameters=masses)
    seen = []
    for row in ctrl:
        sim.step(row)
        seen.append(sim.qpos)
    np.testing.assert_array_equal(seen, rigid.rollout(CHEETAH, ctrl, parameters=masses).qpos[1:])


def running(weights: Any) -> Any:
    sim, reward = rigid.Simulation(CHEETAH), 0.0
    for _ in range(10):
        action = np.clip(weights @ np.concatenate([sim.qpos[1:], sim.qvel]), -1, 1)
        sim.step(action, repeat=2)
        reward += sim.qvel[0] - 0.1 * action @ action
        if abs(sim.qpos[2]) > 0.05:
            break
    return -reward


def running_in_mujoco(weights: Any) -> Any:
    (model, data), reward = in_mujoco(), 0.0
    for _ in range(10):
        data.ctrl[:] = action = np.clip(weights @ np.concatenate([data.qpos[1:], data.qvel]), -1, 1)
        mujoco.mj_step(model, data, 2)
        reward += data.qvel[0] - 0.1 * action @ action
        if abs(data.qpos[2]) > 0.05:
            break
    return -reward


def test_a_policy_with_an_early_end_has_mujocos_values_and_slopes() -> None:
    rng = np.random.default_rng(2)
    points = 0.1 * rng.standard_normal((19, CHEETAH.nu, 17))
    ways = rng.standard_normal(points.shape)
    found = compiled(running, points, gradients="reverse")
    np.testing.assert_allclose(found.values[:, 0], list(map(running_in_mujoco, points)), atol=1e-7)
    slopes = [
        (running_in_mujoco(x + 1e-7 * way) - running_in_mujoco(x - 1e-7 * way)) / 2e-7
        for x, way in zip(points, ways, strict=True)
    ]
    np.testing.assert_allclose((found.gradients[:, 0] * ways.reshape(19, -1)).sum(1), slopes, rtol=1e-3, atol=1e-4)
    assert np.median(abs(compiled(running, points, precision="f32").values - found.values)) < 1e-3


def coasting(x: Any) -> Any:
    sim = rigid.Simulation(CART, parameters={"body_mass": [0, x[1]]})
    sim.qvel[0] = x[2]
    sim.step(x[0], repeat=4)
    return np.array([sim.qpos[0], sim.qvel[0], sim.time, sim.site_xpos[0, 1]])


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_force_a_mass_and_a_speed_have_their_closed_forms(mode: str) -> None:
    force, mass, speed = point = np.array([3.0, 1.5, -1.0])
    found = compiled(coasting, [point], gradients=mode)
    # Semi-implicit Euler moves by h²·n(n + 1)/2 times the acceleration.
    np.testing.assert_allclose(found.values[0], [0.4 * speed + 0.1 * force / mass, speed + 0.4 * force / mass, 0.4, 1])
    rates = np.array([1 / mass, -force / mass**2])
    jacobian = np.array([[*0.1 * rates, 0.4], [*0.4 * rates, 1], [0] * 3, [0] * 3])
    np.testing.assert_allclose(found.gradients[0], jacobian)


def kicked(x: Any) -> Any:
    sim = rigid.Simulation(CART)
    for lap in range(30):
        if sim.qpos[0] > x[0]:
            sim.qvel[0] -= x[1]
        sim.ctrl[0] = x[2] + 0.1 * lap
        sim.step()
    return sim.qpos[0]


def reset(x: Any) -> Any:
    sim, total = rigid.Simulation(CART), 0.0
    for _ in range(20):
        sim.step([x[0]])
        total += sim.qpos[0]
        if sim.qpos[0] > 0.2 * x[1]:
            sim = rigid.Simulation(CART, qvel=[x[2]])
    return total


def looking_ahead(x: Any) -> Any:
    sim = rigid.Simulation(CART, [x[0]])
    for _ in range(6):
        left, right = sim.copy(), copy.copy(sim)
        left.step(-x[1], repeat=3)
        right.qvel[0] += 0.1
        right.step(x[2], repeat=3)
        sim.step(left.ctrl if abs(left.qpos[0]) < abs(right.qpos[0]) else right.ctrl)
    return sim.qpos[0]


def own_count(x: Any) -> Any:
    sim = rigid.Simulation(CART)
    sim.step([x[0]], repeat=int(4 * x[1]))
    while sim.time < x[2]:
        sim.step()
    sim.step(repeat=0)
    return sim.qpos[0] + sim.time


def remembering(x: Any) -> Any:
    sim, seen = rigid.Simulation(CART), []
    for force in x:
        before = sim.qpos
        sim.step([force], repeat=2)
        seen.append(sim.qpos - before)
    return np.array(seen).ravel()


def losing_mass(x: Any) -> Any:
    sim = rigid.Simulation(CART, parameters={"body_mass": CART.body_mass, "gears": CART.gears})
    for _ in range(8):
        sim.parameters["body_mass"][1] *= 0.5 + 0.2 * x[0]
        sim.parameters["gears"][0, 0] = x[1]
        sim.step(x[2:])
    return sim.xpos[1, 0]


SETTLED = rigid.Simulation(BALL)
SETTLED.step(repeat=50)


def two_models(x: Any) -> Any:
    cart, ball = rigid.Simulation(CART), SETTLED.copy()
    ball.step(repeat=5)
    ball.qvel = -0.1 * x[:1]
    for _ in range(6):
        ball.step()
        cart.step(x[1] * ball.contact_force[1, 2:])
    return cart.qpos[0] * x[2]


def long(x: Any) -> Any:
    """Its tape is long enough for checkpoints."""
    sim = rigid.Simulation(CART, x[:1])
    for _ in range(6000):
        sim.step(-0.01 * x[1] * sim.qpos - 0.001 * x[2] * sim.qvel)
    return sim.qpos[0]


@pytest.mark.parametrize("loss", [kicked, reset, looking_ahead, own_count, remembering, losing_mass, two_models])
def test_it_means_what_the_plain_function_means(loss: Any) -> None:
    points = np.random.default_rng(3).uniform(0.1, 1.5, (21, 3))
    found = compiled(loss, points, gradients="reverse")
    np.testing.assert_allclose(found.values, np.reshape([loss(x) for x in points], (21, -1)), atol=1e-10)
    for x, gradient in zip(points[:4], found.gradients, strict=False):
        np.testing.assert_allclose(gradient, np.reshape(differences(loss, x), (-1, 3)), rtol=1e-4, atol=1e-6)


def test_a_long_loop_has_its_gradient() -> None:
    def linear(x: Any) -> Any:
        speed = np.array([-0.0005 * x[1], 1 - 0.00005 * x[2]])
        return np.linalg.matrix_power([[1, 0] + 0.1 * speed, speed], 6000)[0, 0] * x[0]

    point = np.array([1.0, 0.7, 1.2])
    np.testing.assert_allclose(
        compiled(long, [point], gradients="reverse").gradients[0, 0], differences(linear, point), rtol=1e-6
    )


@mollifier.branchy
def landing(height: Any) -> Any:
    sim = rigid.Simulation(BALL, height[:1], [-1.0])
    sim.step(repeat=2)
    return sim.qvel[0] + 0.1 * height[1] + (height[2] > 0.01)


def landing_slope(point: float, sigma: float) -> float:
    """By quadrature of the plain function."""
    z = np.linspace(-6, 6, 6001)
    values = [landing(np.array([point + sigma * one, 0, 0])) for one in z]
    return float(np.sum(values * z * stats.norm.pdf(z)) * (z[1] - z[0]) / sigma)


@pytest.fixture(scope="module")
def true_slopes() -> Any:
    return np.array([landing_slope(0.008, 0.005), 0.1, stats.norm.pdf(2) / 0.005])


@pytest.mark.parametrize("estimator", ["auto", "crossing", "corrected", "score", "subspace", "terms"])
def test_an_estimator_sees_the_jump_at_first_touch(estimator: str, true_slopes: Any) -> None:
    found = mollifier.estimate(landing, [0.008, 0, 0], sigma=0.005, estimator=estimator, samples=8192)
    assert (abs(found.gradient - true_slopes) <= 4.5 * found.std_error + 0.002 * abs(true_slopes)).all()
    assert found.std_error[0] < 0.05 * abs(true_slopes[0])


def test_diagnose_blames_the_line_of_the_step(true_slopes: Any) -> None:
    diagnosis = mollifier.diagnose(landing, [0.008, 0, 0], sigma=0.005, samples=4096)
    first = landing.__wrapped__.__code__.co_firstlineno
    assert diagnosis.misleads and not diagnosis.warnings
    assert [(branch.file, branch.line - first) for branch in diagnosis.branches] == [(__file__, 3), (__file__, 4)]
    smooth = mollifier.estimate(landing, [0.008, 0, 0], sigma=0.005, estimator="pathwise").gradient[0]
    assert diagnosis.branches[0].gradient[0] == pytest.approx(true_slopes[0] - smooth, rel=0.15)


def test_a_solve_that_stops_short_is_a_hidden_jump() -> None:
    with pytest.warns(RuntimeWarning, match="iterations"):
        model = rigid.Model.load(PATH, iterations=1)

    @mollifier.branchy
    def distance(ctrl: Any) -> Any:
        sim = rigid.Simulation(model, model.qpos0 - 0.15 * np.eye(model.nq)[1])
        sim.step(ctrl, repeat=3)
        return sim.qpos[0]

    assert mollifier.diagnose(distance, np.zeros(model.nu), sigma=0.3, samples=512).hidden_jump


def test_a_random_mass_gives_the_gradient_of_the_mean() -> None:
    @mollifier.branchy
    def speed(x: Any, rng: Any) -> Any:
        sim = rigid.Simulation(CART, parameters={"body_mass": CART.body_mass * rng.uniform(1, 2)})
        sim.step(x, repeat=10)
        return sim.qvel[0]

    found = mollifier.estimate(speed, [1.0], sigma=0.1, samples=4096)
    assert abs(found.gradient[0] - math.log(2) / 2) < 4.5 * found.std_error[0] < 0.02


def test_a_draw_that_meets_a_contact_is_not_differentiated_through_it(true_slopes: Any) -> None:
    @mollifier.branchy
    def dropped(mean: Any, rng: Any) -> Any:
        return landing([rng.normal(mean[0], 0.005), 0, 0])

    found = mollifier.estimate(dropped, [0.008], sigma=0, samples=16384)
    assert abs(found.gradient[0] - true_slopes[0]) < 4.5 * found.std_error[0] < 0.2 * abs(true_slopes[0])


def test_a_sample_that_fails_names_its_line_and_spoils_no_other() -> None:
    def loss(x: Any) -> Any:
        sim = rigid.Simulation(CART, parameters={"body_mass": [0, x[1]]})
        sim.step(np.log(x[:1]) * x[2])
        return sim.qvel[0]

    points = np.array([[math.e, 1, 1], [math.e, 1, 1e15], [-1, 1, 1], [math.e, -1, 1], [math.e, 2, 1]] * 5)
    found = compiled(loss, points, gradients="reverse")
    np.testing.assert_allclose(found.values[[0, 4, 20, 24], 0], [0.1, 0.05] * 2)
    assert len(found.failures) == 15
    for index, cause in enumerate(["diverged", "ctrl[0] is NaN", "must be zero or positive"], 1):
        assert cause in found.failures[index]
        assert f"{__file__}:{loss.__code__.co_firstlineno + 2}:" in found.failures[index]
        with pytest.raises(mollifier.Error) as plain, np.errstate(invalid="ignore"):
            loss(points[index])
        assert found.failures[index].startswith(str(plain.value))


MISTAKES = {
    r"ctrl has shape \(2,\), but shape \(1,\)": lambda x: rigid.Simulation(CART).step(x),
    r"qpos has shape \(2,\), but shape \(1,\)": lambda x: rigid.Simulation(CART, x),
    "repeat must be from 0": lambda x: rigid.Simulation(CART).step(x[0], repeat=-1),
    "repeat must be an integer": lambda x: rigid.Simulation(CART).step(x[0], repeat=1.5),  # type: ignore[arg-type]
    "Did you mean `body_mass`": lambda x: rigid.Simulation(CART, parameters={"body_mas": x}),
    "parameters must be a dict": lambda x: rigid.Simulation(CART, parameters=x),
    "model must be a": lambda x: rigid.Simulation(PATH, x),  # type: ignore[arg-type]
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_the_same_error_in_both(message: str) -> None:
    with pytest.raises(mollifier.Error, match=message):
        MISTAKES[message](np.ones(2))
    with pytest.raises(mollifier.Error, match=message):
        mollifier.estimate(mollifier.branchy(MISTAKES[message]), np.ones(2), sigma=1)


def test_what_all_samples_share_cannot_be_changed() -> None:
    with pytest.raises(mollifier.Error, match="changes data from outside"):
        mollifier.estimate(mollifier.branchy(lambda x: SETTLED.step(repeat=int(x[0]))), [1.0], sigma=1)
    with pytest.raises(mollifier.Error, match="its own `parameters`"):
        mollifier.estimate(mollifier.branchy(lambda x: CART.set_damping(0, x[0])), [1.0], sigma=1)


def test_an_edit_of_the_model_reaches_a_loss_but_not_a_simulation_that_exists() -> None:
    model = copy.copy(CART)
    earlier = rigid.Simulation(model)

    @mollifier.branchy
    def speed(x: Any) -> Any:
        sim = rigid.Simulation(model)
        sim.step(x)
        return sim.qvel[0]

    def slope() -> Any:
        return mollifier.estimate(speed, [1.0], sigma=0.1, estimator="crisp").gradient[0]

    assert slope() == pytest.approx(0.05)
    misses = _compiled.program.cache_info().misses
    assert slope() == pytest.approx(0.05) and _compiled.program.cache_info().misses == misses
    model.set_gear(0, [3, 0, 0, 0, 0, 0])
    assert slope() == pytest.approx(0.15)
    earlier.step([1])
    assert earlier.qvel[0] == pytest.approx(0.05)


def test_workers_and_threads_change_no_bit() -> None:
    loss, start = mollifier.branchy(running), np.zeros((CHEETAH.nu, 17))
    how: dict[str, Any] = {"sigma": 0.05, "estimator": "score", "samples": 64}
    right = mollifier.estimate(loss, start, threads=1, **how).gradient
    np.testing.assert_array_equal(mollifier.estimate(loss, start, threads=2, **how).gradient, right)
    with ThreadPoolExecutor(2) as executor:
        np.testing.assert_array_equal(mollifier.estimate(loss, start, executor=executor, **how).gradient, right)


def test_a_pickle_goes_on_as_the_original() -> None:
    sim = rigid.Simulation(CHEETAH, parameters={"frictions": 0.5 * CHEETAH.frictions})
    sim.step(np.ones(CHEETAH.nu), repeat=20)
    twin = pickle.loads(pickle.dumps(sim))
    for each in sim, twin:
        each.step(repeat=20)
    np.testing.assert_array_equal(twin.qvel, sim.qvel)
