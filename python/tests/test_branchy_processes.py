"""`branchy` in scripts, notebooks, workers and the command."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import pytest
from compiled_losses import AT, GRADIENT, SIGMA, endless, ledge, line_of, lottery, plain_slope, root
from distributed import Client
from known import bits
from test_clusters import Post

import mollifier
from mollifier import branchy

LOSSES = Path(__file__).with_name("compiled_losses.py")
START = f"import sys; sys.path.insert(0, {str(LOSSES.parent)!r})\nimport mollifier\nfrom compiled_losses import *\n"


def script(folder: Path, code: str) -> list[Any]:
    (folder / "script.py").write_text(START + code, encoding="utf-8")
    return [sys.executable, folder / "script.py"]


def run(command: list[Any], status: int = 0) -> subprocess.CompletedProcess[str]:
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert ended.returncode == status, ended.stderr
    return ended


CASES: list[tuple[Any, dict[str, Any]]] = [
    (ledge, {}),
    (ledge, {"estimator": "pathwise", "precision": "f32"}),
    (ledge, {"estimator": "corrected"}),
    (ledge, {"estimator": "crossing"}),
    (lottery, {"samples": 3000}),
    (lottery, {"estimator": "difference"}),
]


@pytest.mark.parametrize(("function", "settings"), CASES)
def test_workers_give_the_bits_of_a_local_run(function: Any, settings: dict[str, Any], client: Client) -> None:
    estimate = partial(mollifier.estimate, branchy(function), AT, sigma=SIGMA, **settings)
    post = Post()
    assert bits(estimate(executor=client)) == bits(estimate(executor=post, batch_size=100)) == bits(estimate())
    assert post.sizes or settings["estimator"] == "crossing"


def test_a_failure_on_a_worker_is_that_of_a_local_run(client: Client) -> None:
    messages = []
    for executor in None, client:
        with pytest.raises(mollifier.Error, match=f"compiled_losses.py:{line_of(root, '# the failure')}") as caught:
            mollifier.estimate(branchy(root), [2.0, 0.0], sigma=1, executor=executor)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]
    search = partial(mollifier.minimize, branchy(root), [1.0, 1.0], sigma=0.5, budget=600, on_failure="worst")
    local, remote = search(), search(executor=Post())
    assert (remote.x.tolist(), remote.warnings) == (local.x.tolist(), local.warnings) and local.warnings


def test_a_future_of_the_loss_is_not_run_as_plain_python(client: Client) -> None:
    future: Any = client.submit(branchy, ledge)
    with pytest.raises(mollifier.Error, match="a future cannot stand for"):
        mollifier.estimate(future, AT, sigma=SIGMA, executor=client)


def test_diagnose_on_workers_names_the_line(client: Client) -> None:
    diagnosis = mollifier.diagnose(branchy(ledge), AT, sigma=SIGMA, samples=1024, executor=client)
    assert diagnosis.branches[0].line == line_of(ledge, "# the jump")


NOTEBOOK = r"""
import cloudpickle
from distributed import Client, LocalCluster
from IPython.core.interactiveshell import InteractiveShell
from conftest import LOOPBACK

if __name__ == "__main__":
    with LocalCluster(n_workers=1, **LOOPBACK) as cluster, Client(cluster) as client:
        shell = InteractiveShell.instance(ipython_dir=sys.argv[1])
        cells = [
            "import mollifier\ndef helper(v):\n    return 3 * v",
            "@mollifier.branchy\ndef loss(x):\n    return helper(x[0])",
        ]
        for cell in cells:
            shell.run_cell(cell, store_history=True).raise_error()
        print(plain_slope(shell.user_ns["loss"], executor=client))
        shell.run_cell("def helper(v):\n    return 4 * v", store_history=True).raise_error()
        print(plain_slope(shell.user_ns["loss"], executor=client))
        with open(sys.argv[1] + "/loss.pickle", "wb") as file:
            cloudpickle.dump(shell.user_ns["loss"], file)
"""


def test_a_loss_from_a_notebook_runs_on_workers_and_survives_a_pickle(tmp_path: Path) -> None:
    assert run([*script(tmp_path, NOTEBOOK), tmp_path]).stdout.split() == ["[3.]", "[4.]"]
    assert plain_slope(cloudpickle.loads((tmp_path / "loss.pickle").read_bytes())) == [4]


POOL = """
import multiprocessing, pickle
from concurrent.futures import ProcessPoolExecutor

@mollifier.branchy
def loss(x):
    return 3 * x[0]

if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(plain_slope(loss, executor=pool), pool.submit(plain_slope, loss).result())
"""


def test_a_loss_from_a_script_runs_in_a_process_pool(tmp_path: Path) -> None:
    assert run(script(tmp_path, POOL)).stdout.split() == ["[3.]", "[3.]"]


def test_other_threads_run_meanwhile() -> None:
    """The loss ends only at the lap limit, and the other thread notes the time again and again."""
    loss = branchy(endless)
    times: list[float] = []
    is_over = threading.Event()

    def tick() -> None:
        while not is_over.wait(0.001):
            times.append(time.monotonic())

    thread = threading.Thread(target=tick)
    thread.start()
    mollifier.estimate(loss, [9.0], sigma=1, estimator="score")
    start = time.monotonic()
    with pytest.raises(mollifier.Error, match="lap limit"):
        mollifier.estimate(loss, [-9.0], sigma=1, estimator="score", samples=16, lap_limit=2 * 10**7)
    quarter = (time.monotonic() - start) / 4
    is_over.set()
    thread.join()
    assert any(start + quarter < moment < start + 3 * quarter for moment in times)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "call",
    [
        "estimate(loss, AT, sigma=1, samples=2**40)",
        "minimize(loss, AT, sigma=1, method='sgd', rate=0.1, iterations=2**30)",
        "estimate(loss, AT, sigma=1, samples=2**32, estimator='crossing', executor=ThreadPoolExecutor())",
        "estimate(mollifier.branchy(endless), [-9], sigma=1, lap_limit=2**60)",
    ],
)
def test_ctrl_c_stops_it(call: str, tmp_path: Path) -> None:
    code = f"""
import signal
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)
loss = mollifier.branchy(ledge)
plain_slope(loss, AT)
try:
    print("running", flush=True)
    mollifier.{call}
except KeyboardInterrupt:
    print("stopped", plain_slope(loss, AT)[1])
"""
    with subprocess.Popen(script(tmp_path, code), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout and child.stdout.readline() == "running\n"
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=20)[0] == "stopped 2.0\n" and child.returncode == 0
        finally:
            child.kill()


def test_without_llvmlite_the_bits_are_the_same_and_the_user_is_told_once(tmp_path: Path) -> None:
    code = """
import warnings
warnings.simplefilter("always")
if sys.argv[1:]:
    sys.modules["llvmlite"] = None
for function in ledge, lottery:
    print(mollifier.estimate(mollifier.branchy(function), AT, sigma=SIGMA, estimator="corrected").gradient.tobytes())
"""
    compiled, interpreted = run(script(tmp_path, code)), run([*script(tmp_path, code), "without"])
    assert compiled.stdout == interpreted.stdout and compiled.stderr == ""
    assert interpreted.stderr.count("RuntimeWarning: llvmlite cannot be imported") == 1


def test_a_slow_plain_loss_gets_one_hint(tmp_path: Path) -> None:
    code = """
import time, warnings
warnings.simplefilter("error")
mollifier._hint.SECONDS = 0.2

def busy(x):
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    return x

def waiting(x):
    time.sleep(0.01)
    return x

for loss in waiting, busy, busy:
    mollifier.estimate(loss, 0.0, sigma=1, samples=32)
    print(loss.__name__, file=sys.stderr)
"""
    first, hint, *rest = run(script(tmp_path, code)).stderr.splitlines()
    assert first == "waiting" and "@mollifier.branchy" in hint and rest == ["busy", "busy"]


COMMAND = [sys.executable, "-c", "import sys; from mollifier._command import main; sys.exit(main())"]
FLAGS = ["--at", ",".join(map(str, AT)), f"--sigma={SIGMA}"]


def test_the_command_takes_a_function(tmp_path: Path) -> None:
    def printed(verb: str, *flags: str) -> Any:
        return json.loads(run([*COMMAND, verb, f"{LOSSES}:ledge", *FLAGS, "--json", *flags]).stdout)

    estimate = printed("estimate", "--estimator=crossing", "--threads=2")
    assert estimate["gradient"] == pytest.approx(GRADIENT, abs=4 * max(estimate["std_error"]))
    (branch,) = printed("diagnose")["branches"]
    assert (branch["file"], branch["line"]) == (str(LOSSES), line_of(ledge, "# the jump"))
    assert printed("optimize", "--bounds=-1,1")["loss"] == pytest.approx(-2, abs=1e-3)
    small = ["--budget=256", "--estimator=score", "--repeat=2", "--optimized-runs=0"]
    run([*COMMAND, "report", f"{LOSSES}:ledge", *FLAGS, *small, "--output", tmp_path / "page.html"])
    assert f"{LOSSES}:{branch['line']}:" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_the_file_is_imported_as_a_module(tmp_path: Path) -> None:
    (tmp_path / "neighbour.py").write_text("SLOPE = 3")
    code = "from neighbour import SLOPE\nprint('hello')\nloss = mollifier.branchy(lambda x: SLOPE * x[0])\n"
    _, file = script(tmp_path, code + "if __name__ == '__main__':\n    raise SystemExit(9)")
    ended = run([*COMMAND, "estimate", f"{file}:loss", "--at=1", "--sigma=1", "--estimator=crisp", "--json"])
    assert json.loads(ended.stdout)["gradient"] == [3] and ended.stderr == "hello\n"


@pytest.mark.parametrize(("name", "encoding"), [("random.py", "utf-8-sig"), ("my loss (2).PY", "latin-1")])
def test_the_file_may_have_any_name_and_any_encoding_of_pythons(name: str, encoding: str, tmp_path: Path) -> None:
    declaration = "# coding: latin-1\n" * (encoding == "latin-1")
    (tmp_path / name).write_text(f"{declaration}def loss(x):\n\treturn x[0] * len('größe')", encoding, newline="\r\n")
    ended = run([*COMMAND, "estimate", f"{tmp_path / name}:loss", "--at=1", "--sigma=1", "--estimator=crisp", "--json"])
    assert json.loads(ended.stdout)["gradient"] == [5]


MISUSES: list[tuple[list[str], int, str]] = [
    ([f"{LOSSES}:root", *FLAGS], 1, f"compiled_losses.py:{line_of(root, '# the failure')}"),
    ([f"{LOSSES}:endless", "--at=-9", "--sigma=1", "--lap-limit=99"], 1, "lap limit of 99"),
    ([f"{LOSSES}:ledge", "--at=1", "--sigma=1"], 2, "compiled_losses.py:"),
    ([f"{LOSSES}:ledge", "--at=1,2"], 2, "needs --at, with a number for each input, and --sigma"),
    ([f"{LOSSES}:missing", *FLAGS], 2, "has no function `missing`"),
    ([f"{LOSSES}:SIGMA", *FLAGS], 2, "must be a function"),
    ([str(LOSSES), *FLAGS], 2, "name the function too"),
    (["missing.py:loss", *FLAGS], 2, "no such file"),
]


@pytest.mark.parametrize(("arguments", "status", "message"), MISUSES)
def test_the_command_says_what_is_wrong(arguments: list[str], status: int, message: str) -> None:
    errors = run([*COMMAND, "estimate", *arguments], status).stderr
    assert message in errors and "Traceback" not in errors


def test_the_command_shows_where_an_import_failed(tmp_path: Path) -> None:
    _, file = script(tmp_path, "1 / 0")
    errors = run([*COMMAND, "estimate", f"{file}:loss", *FLAGS], 2).stderr
    assert 'script.py", line 4' in errors and "ZeroDivisionError" in errors and "importlib" not in errors
