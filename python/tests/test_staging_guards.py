"""What `branchy` must notice: captured data that has changed, losses that are not pure, and code past its limits."""

import functools
import importlib
import inspect
import math
import random
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.interpolate import interp1d

import mollifier

Loss = Callable[..., Any]


def value(loss: Loss, x: float = 1.0) -> float:
    return float(mollifier.estimate(loss, [x], sigma=1, estimator="crisp").value)


def line_of(function: Loss, mark: str = "# here") -> str:
    lines, first = inspect.getsourcelines(function)
    return f"test_staging_guards.py:{first + next(k for k, line in enumerate(lines) if mark in line)}"


def refusal(function: Loss) -> str:
    with pytest.raises(mollifier.Error) as caught:
        mollifier.estimate(mollifier.branchy(function), [1.0], sigma=1, estimator="score", samples=64)
    return str(caught.value)


RATE = 2.0
TABLE = np.arange(30.0)
NESTED = {"rows": [[1.0, 2.0], [3.0]]}
CURVE = interp1d([0, 1], [0.0, 4.0])
SETTINGS: Any = types.ModuleType("settings")
SETTINGS.gain = 3.0


@dataclass(slots=True)
class Plant:
    gain: float

    def respond(self, x: Any) -> Any:
        return self.gain * x


class Limits:
    top = 5.0


PLANT = Plant(2.0)


def plain_helper() -> float:
    return RATE


def scaled(x: Any, by: float = 2.0) -> Any:
    return by * x


def gain_of(module: Any) -> Any:
    return module.gain


def test_changed_data_and_code_are_never_used_stale(monkeypatch: pytest.MonkeyPatch) -> None:
    module = sys.modules[__name__]
    cell = 1.0
    view = TABLE[10:]

    def change_cell() -> None:
        nonlocal cell
        cell = -0.5

    cases: list[tuple[Loss, Callable[[], object]]] = [
        (lambda x: x[0] * RATE, lambda: monkeypatch.setattr(module, "RATE", 3.0)),
        (lambda x: x[0] * plain_helper(), lambda: monkeypatch.setattr(module, "RATE", 4.0)),
        (lambda x: x[0] * cell, change_cell),
        (lambda x: view[int(x[0])], lambda: TABLE.__iadd__(1)),
        (lambda x: x[0] * sum(NESTED["rows"][1]), lambda: NESTED["rows"][1].append(1.0)),
        (lambda x: x[0] * CURVE(0.5), lambda: monkeypatch.setattr(module, "CURVE", interp1d([0, 1], [0.0, 6.0]))),
        (lambda x: x[0] * SETTINGS.gain, lambda: monkeypatch.setattr(SETTINGS, "gain", 4.0)),
        (lambda x: x[0] * gain_of(SETTINGS), lambda: monkeypatch.setattr(SETTINGS, "gain", 5.0)),
        (lambda x: x[0] * Limits.top, lambda: monkeypatch.setattr(Limits, "top", 6.0)),
        (lambda x: PLANT.respond(x[0]), lambda: monkeypatch.setattr(PLANT, "gain", 7.0)),
        (lambda x: PLANT.respond(x[0]), lambda: monkeypatch.setattr(Plant, "respond", lambda self, x: -x)),
        (lambda x: scaled(x[0]), lambda: monkeypatch.setattr(scaled, "__defaults__", (8.0,))),
        (lambda x: scaled(x[0]), lambda: monkeypatch.setattr(module, "scaled", functools.partial(scaled, by=9.0))),
    ]
    for function, change in cases:
        loss = mollifier.branchy(function)
        before = value(loss)
        assert before == function(np.ones(1))
        change()
        assert value(loss) == function(np.ones(1)) != before


def test_a_cache_or_a_counter_on_plain_data_does_no_harm() -> None:
    calls: dict[int, float] = {}

    def remembered(n: int) -> float:
        return calls.setdefault(n, math.sqrt(n))

    assert value(mollifier.branchy(lambda x: x[0] * remembered(4))) == 2


SHARED = np.random.default_rng(0)
HISTORY: list[float] = []
SCRATCH = np.zeros(3)
COUNTS = [0]


def unseeded_noise() -> float:
    return float(np.random.default_rng().normal())


def counted() -> int:
    COUNTS[0] += 1
    return COUNTS[0]


def draws_globally(x: Any) -> Any:
    return x[0] + (np.random.rand() < 1e-9)  # here


def draws_from_random(x: Any) -> Any:
    return x[0] + random.gauss(0, 1)  # here


def draws_from_a_shared_generator(x: Any) -> Any:
    return x[0] + SHARED.normal()  # here


def makes_a_generator(x: Any) -> Any:
    return x[0] + np.random.default_rng().normal()  # here


def hides_a_generator(x: Any) -> Any:
    return x[0] + unseeded_noise()  # here


def hides_a_counter(x: Any) -> Any:
    return x[0] + counted()  # here


def keeps_a_history(x: Any) -> Any:
    HISTORY.append(x[0])  # here
    return x[0]


def writes_a_shared_array(x: Any) -> Any:
    SCRATCH[1:][0] = x[0]  # here
    return SCRATCH.sum()


def fills_a_shared_array(x: Any) -> Any:
    if x[0] > 0:
        np.copyto(SCRATCH, 1.0)  # here
    return SCRATCH.sum()


def sets_a_global(x: Any) -> Any:
    global RATE
    RATE = x[0]  # here
    return RATE


def reads_the_clock(x: Any) -> Any:
    return x[0] * time.time()  # here


def prints(x: Any) -> Any:
    print(x)  # here
    return x[0]


def integrates(x: Any) -> Any:
    return quad(lambda t: t * x[0], 0, 1)[0]  # here


def catches(x: Any) -> Any:
    try:  # here
        return math.log(x[0])
    except ValueError:
        return 0.0


def recurses(x: Any) -> Any:
    return x[0] if x[0] < 1e-3 else recurses(x / 2)  # here


def never_ends(x: Any) -> Any:
    while True:  # here
        if x[0] > 100:
            return 0
        x = x * 1.0


def unrolls(x: Any) -> Any:
    names = {}
    for step in range(10**7):
        names[f"step {step}"] = x[0] * step  # here
    return sum(names.values())


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (draws_globally, "parameter `rng`"),
        (draws_from_random, "parameter `rng`"),
        (draws_from_a_shared_generator, "parameter `rng`"),
        (makes_a_generator, "parameter `rng`"),
        (hides_a_generator, "something else each time"),
        (hides_a_counter, "something else each time"),
        (keeps_a_history, "data from outside the loss"),
        (writes_a_shared_array, "data from outside the loss"),
        (fills_a_shared_array, "data from outside the loss"),
        (sets_a_global, "data from outside the loss"),
        (reads_the_clock, "before the loss runs"),
        (prints, "remove it"),
        (integrates, "passed to a library"),
        (catches, "with `if`"),
        (recurses, "limit of 50"),
        (never_ends, "lap limit"),
        (unrolls, "limit of 200,000 instructions"),
    ],
)
def test_a_refusal_names_its_line_and_its_remedy(function: Loss, words: str) -> None:
    message = refusal(function)
    assert line_of(function) in message
    assert words in message
    assert not HISTORY


def test_a_plain_loop_without_end_meets_a_limit() -> None:
    def spins(x: Any) -> Any:
        while True:
            pass

    assert "never ends" in refusal(spins)


@pytest.mark.parametrize("callee", [integrates, lambda x: math.sqrt(x[0] - 9)])
def test_a_message_from_a_callee_names_the_calling_line_and_shows_the_text(callee: Loss) -> None:
    def loss(x: Any) -> Any:
        return 2 * callee(x)  # here

    message = refusal(loss)
    assert f"called from {Path(__file__).parent}/{line_of(loss)}" in message
    assert "lambda" in message


def test_lambdas_that_share_a_line_are_told_apart() -> None:
    losses: list[Any] = [lambda x: x[0] + 1, lambda x: x[0] * 5, (lambda by: lambda x: x[0] - by)(7), lambda x: 3.0]
    assert [value(mollifier.branchy(loss)) for loss in losses] == [2, 5, -6, 3]


def test_a_source_that_is_missing_or_edited_is_refused(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert "cannot be read" in refusal(eval("lambda x: x[0]"))
    file = tmp_path / "edited.py"
    # As some editors save it.
    file.write_bytes("\ufeffimport math\r\ndef loss(x):\r\n\treturn x[0] + math.sqrt(4)  # µ\r\n".encode())
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited")
    monkeypatch.delitem(sys.modules, "edited")
    file.write_text("import math\ndef loss(x):\n\treturn x[0] - math.sqrt(4)\n")
    assert "has changed since it was loaded" in refusal(module.loss)
    file.write_bytes("\ufeffimport math\r\ndef loss(x):\r\n\treturn x[0] + math.sqrt(4)  # µ\r\n".encode())
    assert value(mollifier.branchy(module.loss)) == 3
