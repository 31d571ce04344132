"""The command that pip installs, and the size of numbers and thread counts."""

import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import mollifier

# The tests may run with signals ignored, which the command would keep so.
MAIN = """
import signal, sys
from mollifier._command import main
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals and a shell")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_ends_an_outside_program_and_its_descendants(name: str, tmp_path: Path) -> None:
    os.mkfifo(tmp_path / "pipe")
    program = "sh -c 'exec 9> pipe; (echo up >&9; sleep 30; echo survived >&9) & wait'"
    flags = ["estimate", "--command", program, "--at=0", "--sigma=1", "--threads=1"]
    with subprocess.Popen([sys.executable, "-c", MAIN, *flags], cwd=tmp_path) as command:
        # The pipe ends once every process that holds it has.
        with (tmp_path / "pipe").open() as pipe:
            assert pipe.readline() == "up\n"
            command.send_signal(signal.Signals[name])
            assert pipe.read() == ""
        assert command.wait() == -signal.Signals[name]


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_native_problem_starts_no_more_threads_than_cores() -> None:
    problem = mollifier.Problem.built_in("pinball-bank")
    alone = mollifier.estimate(problem, threads=1)
    before = len(os.listdir("/proc/self/task"))
    many = mollifier.estimate(problem, threads=1024)
    # Besides the pool, there is the thread that does the work while the caller watches for Ctrl-C.
    assert len(os.listdir("/proc/self/task")) - before <= max(os.cpu_count() or 1, 2) + 1
    assert many.gradient.tobytes() == alone.gradient.tobytes()


TOO_LARGE: list[dict[str, Any]] = [
    {"samples": 1e30},
    {"samples": math.inf},
    {"samples": np.float32(1e30)},
    {"seed": 10**5000},
    {"outputs": (2**40, 2**40)},
    {"sigma": 10**400},
]


@pytest.mark.parametrize("settings", TOO_LARGE)
def test_a_number_that_is_too_large_is_called_so(settings: dict[str, Any]) -> None:
    keywords: dict[str, Any] = {"sigma": 1} | settings
    with pytest.raises(mollifier.Error, match=f"{next(iter(settings))} .*too large"):
        mollifier.estimate(lambda x: x[0], [0.0], **keywords)


def test_an_integer_of_more_than_64_bits_is_a_number() -> None:
    estimate = mollifier.estimate(lambda x: 3 * x[0], [10**30], sigma=10**29, estimator="least-squares")
    assert estimate.gradient[0] == pytest.approx(3)
