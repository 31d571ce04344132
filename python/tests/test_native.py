"""Problems that run without the GIL, and the command."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from known import assert_calibrated, assert_near, bits, density

import mollifier
from mollifier import Problem

COMMAND = Path(sys.executable).with_name("mollifier")


def python(code: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-c", f"import mollifier as m, os\n{code}"], stdout=subprocess.PIPE, text=True
    )


def test_a_built_in_problem_has_its_closed_form() -> None:
    step = Problem.built_in("step")
    assert (step([-1]), step([1])) == (0, 1) and "step" in Problem.catalogue()
    assert_near(mollifier.estimate(step, 0.1, sigma=0.2, estimator="crossing", samples=4096), density(0.5) / 0.2)
    assert_near(mollifier.estimate(step, 0.1, sigma=0.2, precision="f32"), density(0.5) / 0.2)
    assert_calibrated(
        lambda seed: mollifier.estimate(step, estimator="score", precision="f32", seed=seed), density(0.5) / 0.2
    )
    (branch,) = mollifier.diagnose(step).branches
    assert ".rs:" in branch.site and branch.share == pytest.approx(1)


def test_the_command_and_any_thread_count_give_the_same_bits() -> None:
    problem = Problem.built_in("pinball-bank")
    one, three = (mollifier.estimate(problem, samples=2048, seed=3, threads=threads) for threads in (1, 3))
    printed = subprocess.check_output([COMMAND, "estimate", "pinball-bank", "--samples=2048", "--seed=3", "--json"])
    assert bits(one) == bits(three) and json.loads(printed)["gradient"] == one.gradient.tolist()
    misuse = subprocess.run([COMMAND, "estimate", "no-such"], capture_output=True, text=True)
    assert misuse.returncode == 2 and "is not built in" in misuse.stderr


def test_a_scene_file_is_the_problem_that_it_describes(repository: Path, tmp_path: Path) -> None:
    loaded, built_in = Problem.load(repository / "scenes/pinball-bank.toml"), Problem.built_in("pinball-bank")
    assert bits(mollifier.estimate(loaded, samples=64)) == bits(mollifier.estimate(built_in, samples=64))
    assert mollifier.minimize(loaded, budget=500).fun < loaded(loaded.point)
    with pytest.raises(mollifier.Error, match="missing.toml"):
        Problem.load(tmp_path / "missing.toml")


def test_mistakes_are_named() -> None:
    with pytest.raises(mollifier.Error, match="batched applies to Python losses"):
        mollifier.estimate(Problem.built_in("step"), batched=True)
    with pytest.raises(mollifier.Error, match="threads must be from 1"):
        mollifier.estimate(Problem.built_in("step"), threads=0)
    with pytest.raises(mollifier.Error, match="has 3 numbers, but the loss takes 2"):
        mollifier.estimate(Problem.built_in("triangle"), [1, 2, 3])


def test_a_gpu_is_used_or_its_absence_is_an_error() -> None:
    try:
        problem = Problem.built_in("step", device="cuda")
    except mollifier.Error as error:
        assert "the GPU cannot be used" in str(error)
    else:
        assert_near(mollifier.estimate(problem, 0.1, sigma=0.2), density(0.5) / 0.2)


def test_python_runs_while_a_problem_does() -> None:
    with ThreadPoolExecutor(1) as pool:
        running, ticks = pool.submit(mollifier.estimate, Problem.built_in("crowded-table"), samples=2**17, threads=1), 0
        while not running.done():
            ticks += 1
            time.sleep(0.001)
    # With the GIL held, this thread would get a turn before the run and one after.
    assert ticks > 10 and running.result().evaluations == 2**17


@pytest.mark.parametrize(
    "call",
    [
        "estimate(p, samples=10**12)",
        "minimize(p, budget=10**12)",
        "sweep(p, runs=10**9)",
        "report(p, runs=10**9)",
        "rigid.Case(hopper, [[0] * hopper.nu] * 10**4).trajectory()",
    ],
)
def test_ctrl_c_stops_a_native_run_within_a_second(call: str, repository: Path) -> None:
    code = f"""
p = m.Problem.built_in('crowded-table')
hopper = m.rigid.Model.load({str(repository / "scenes/hop.xml")!r}, tolerance=0, iterations=1000)
try:
    print('running', flush=True)
    m.{call}
except KeyboardInterrupt:
    print('stopped', flush=True)
print(m.estimate(p, samples=64).evaluations)
"""
    with python(f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){code}") as child:
        try:
            assert child.stdout and child.stdout.readline() == "running\n"
            time.sleep(0.3)
            start = time.monotonic()
            child.send_signal(signal.SIGINT)
            assert child.stdout.readline() == "stopped\n" and time.monotonic() - start < 1
            assert child.stdout.readline() == "64\n"
        finally:
            child.kill()


def test_a_forked_child_gets_threads_of_its_own() -> None:
    code = """
import signal
run = lambda: m.estimate(m.Problem.built_in('triangle'), samples=2**18, threads=2).value
first = run()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int(run() != first))
print(os.wait()[1])
"""
    assert python(code).communicate(timeout=90)[0] == "0\n"


def test_importing_needs_no_framework() -> None:
    code = "import sys; print({'torch', 'jax', 'distributed', 'scipy'} & set(sys.modules))"
    assert python(code).communicate(timeout=60)[0] == "set()\n"
