"""Pickles hold all that they need, and copies are independent."""

import copy
import dataclasses
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from known import bits, bumpy

import mollifier
from mollifier import Problem
from mollifier.rigid import Case, Model

FILES = {
    "model.xml": """<mujoco><include file="parts/assets.xml"/><worldbody>
      <geom name="hills" type="hfield" hfield="hills" pos="5 0 0" contype="2" conaffinity="2"/>
      <geom type="plane" size="1 1 1"/>
      <body name="bäll" pos="5 0 .25"><joint name="z" type="slide" axis="0 0 1"/>
        <geom name="ball" size=".1" contype="2" conaffinity="2"/></body>
      <body pos="0 0 .09"><joint type="slide" axis="0 0 1"/><geom type="mesh" mesh="tip" mass="1"/></body>
      <body pos="-5 0 .08"><joint type="slide" axis="0 0 1"/><geom type="mesh" mesh="tip" mass="2"/></body>
    </worldbody><actuator><motor joint="z"/></actuator></mujoco>""",
    "parts/assets.xml": """<mujoco><asset><mesh name="tip" file="parts/tip.obj" scale=".3 .3 1"/>
      <hfield name="hills" nrow="2" ncol="3" size="1 1 .3 1" elevation="0 .7 1  .1 .4 .3"/></asset></mujoco>""",
    "parts/tip.obj": "v 0 0 -.1\nv 1 0 1\nv 0 1 1\nv -1 -1 1\nv 0 0 .5\n",
    "scene.toml": """[smoothing]\nat = 0.5\nsigma = 0.1\nbounds = [-1, 1]
      [rigid]\nmodel = "model.xml"\nsteps = 5\nground = {stiffness = 100}\nfinal_costs = [{of = "qvel"}]""",
}


def pickled(thing: Any) -> Any:
    return pickle.loads(pickle.dumps(thing))


@pytest.fixture(params=[copy.copy, copy.deepcopy, pickled])
def duplicate(request: pytest.FixtureRequest) -> Any:
    return request.param


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """The working folder, with a model that has every kind of asset."""
    folder = tmp_path / "files"
    (folder / "parts").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def case(folder: Path) -> Case:
    model = Model.load("model.xml", integrator="RK4", iterations=7, ground=(1000, 0.5))
    model.set_inertia(model.body("bäll"), 3 * model.inertias[1])
    return Case(model, np.ones((5, 1)), qvel=np.array([-1.0, 0, 0]), weight=[1, 2, 3, 4, 5, 6])


def contents(thing: Any) -> Any:
    """All that a result holds, as plain data."""
    if dataclasses.is_dataclass(thing):
        return contents(vars(thing))
    if isinstance(thing, dict):
        return {key: contents(item) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        return [contents(item) for item in thing]
    return (thing.shape, thing.tobytes()) if isinstance(thing, np.ndarray) else repr(thing)


def wipe(thing: Any) -> None:
    """Changes all that can be changed in a result."""
    if isinstance(thing, np.ndarray):
        thing.fill(-7)
    elif dataclasses.is_dataclass(thing):
        wipe(list(vars(thing).values()))
    elif isinstance(thing, list | dict):
        for item in thing.values() if isinstance(thing, dict) else thing:
            wipe(item)
        thing.clear()


def test_pickles_need_no_file_and_no_working_folder(case: Case, folder: Path, tmp_path: Path) -> None:
    scene = Problem.load("scene.toml")
    parsed = Case(Model.parse(FILES["model.xml"]), case.ctrl, weight=case.weight)
    shutil.rmtree(folder)
    script = """if True:
        import pickle, sys
        case, parsed, rollout, scene = pickle.load(sys.stdin.buffer)
        found = case.gradient(), parsed.gradient(), rollout(rollout.point), scene.trajectory(), case.model.body("bäll")
        pickle.dump(found, sys.stdout.buffer)"""
    letter = pickle.dumps((case, parsed, case.rollout(), scene))
    done = subprocess.run([sys.executable, "-c", script], input=letter, cwd=tmp_path, check=True, capture_output=True)
    expected = case.gradient(), parsed.gradient(), case.rollout()(case.ctrl), scene.trajectory(), 1
    assert contents(pickle.loads(done.stdout)) == contents(expected)
    assert expected[0].vertices["tip"].any() and expected[0].sizes[case.model.geom("ball")].any()


def test_a_copy_of_a_model_or_a_case_is_independent(case: Case, duplicate: Any) -> None:
    before = contents(case.gradient())
    model, twin = duplicate(case.model), duplicate(case)
    assert contents(twin.gradient()) == contents(dataclasses.replace(case, model=model).gradient()) == before
    for edited in model, twin.model:
        edited.set_inertia(1, 2 * edited.inertias[1])
        edited.qpos += 1
    twin.ctrl += 1
    twin.qvel += 1
    assert contents(case.gradient()) == before != contents(twin.gradient())


def test_a_rollout_keeps_the_model_as_it_was(case: Case, duplicate: Any) -> None:
    rollout, loss = case.rollout(), case.trajectory().loss
    case.model.set_inertia(1, 2 * case.model.inertias[1])
    assert duplicate(rollout)(case.ctrl) == pytest.approx(loss, rel=1e-12) != case.trajectory().loss


@pytest.mark.parametrize("name", ["step", "pinball-bank", "push", "scene.toml", "two-balls.toml", "rollout"])
def test_a_copy_of_an_edited_problem(name: str, duplicate: Any, case: Case, repository: Path) -> None:
    shutil.copy(repository / "scenes/two-balls.toml", ".")
    load = Problem.load if name.endswith(".toml") else Problem.built_in
    problem = case.rollout() if name == "rollout" else load(name)
    problem.name, problem.point, problem.bounds = "edited", problem.point + 0.01, [(-9.0, 9.0)]
    problem.sigma = np.full(problem.point.shape, 0.03)
    before = bits(mollifier.estimate(problem, samples=8, estimator="score"))
    twin = duplicate(problem)
    assert bits(mollifier.estimate(twin, samples=8, estimator="score")) == before
    assert (twin.name, twin.bounds) == ("edited", [(-9, 9)])
    twin.point += 1
    twin.sigma += 1
    twin.bounds.clear()
    assert bits(mollifier.estimate(problem, samples=8, estimator="score")) == before and problem.bounds


def test_a_pickle_of_another_version_is_refused() -> None:
    version = mollifier.__version__.encode()
    with pytest.raises(mollifier.Error, match="install the same"):
        pickle.loads(pickle.dumps(Problem.built_in("step")).replace(version, b"9" * len(version)))


def test_a_copy_of_any_result_is_independent(case: Case, duplicate: Any) -> None:
    problem = Problem.built_in("ball-wall")
    comparison, diagnosis = mollifier.compare(problem, samples=64), mollifier.diagnose(problem, samples=1024)
    minimum = mollifier.minimize(bumpy, [1, 1], sigma=1, iterations=2)
    swept = mollifier.sweep(problem, estimators="score", samples=[16], runs=2, optimized_runs=0)
    results: list[Any] = [comparison, comparison.rows[0], comparison.reference, diagnosis, diagnosis.branches[0]]
    results += [minimum, minimum.history[0], swept, swept.rows[0], case.trajectory(), case.gradient()]
    for result in *results, case.model.distance(case.model.qpos, (0, 2)):
        before, twin = contents(result), duplicate(result)
        assert type(twin) is type(result) and contents(twin) == before
        wipe(twin)
        assert contents(result) == before


def test_a_copy_of_a_report_can_go_on(duplicate: Any) -> None:
    settings: Any = {"sigma": 1, "estimators": "score", "samples": 16, "runs": 2, "optimized_runs": 0}
    report = mollifier.report(bumpy, [1], name="first <one>", budget=256, **settings)
    before, twin = report.html(), duplicate(report)
    assert twin.html() == before
    twin.add(bumpy, [2], name="second", **settings)
    assert report.html() == before and "second" not in repr(report)
    assert twin.html().count("<section") == 2 and '<a href="#section-2">second</a>' in twin.html()


def test_a_copy_of_a_request_keeps_what_was_told(duplicate: Any) -> None:
    request = mollifier.ask([1, 2], sigma=0.5, samples=16)
    request.tell(range(5), [bumpy(x) for x in request.points[:5]])
    twin = duplicate(duplicate(request))
    twin.tell(twin.missing, [bumpy(twin.points[index]) for index in twin.missing])
    assert bits(twin.estimate()) == bits(mollifier.estimate(bumpy, [1, 2], sigma=0.5, samples=16))
    assert len(request.missing) == 11


def test_a_copy_of_smoothed_is_independent(duplicate: Any) -> None:
    sigma, problem = np.array([0.5, 1]), Problem.built_in("triangle")
    originals = mollifier.Smoothed(bumpy, sigma=sigma), mollifier.Smoothed(problem)
    twins, before = [duplicate(one) for one in originals], [contents(one([0.1, 0.2])) for one in originals]
    sigma *= 2
    problem.sigma = 3
    for original, twin, expected in zip(originals, twins, before, strict=True):
        assert contents(twin([0.1, 0.2])) == expected != contents(original([0.1, 0.2]))


def test_an_executor_is_shared_by_copies_and_left_out_of_pickles() -> None:
    with ThreadPoolExecutor(1) as pool:
        smoothed = mollifier.Smoothed(bumpy, sigma=1, samples=16, executor=pool)
        expected, twins = contents(smoothed([1])), [copy.copy(smoothed), copy.deepcopy(smoothed)]
        with pytest.warns(RuntimeWarning, match="executor cannot be pickled"):
            local = pickled(smoothed)
    assert contents(local([1])) == expected
    for twin in twins:
        with pytest.raises(RuntimeError, match="after shutdown"):
            twin([1])
