"""A loss at each limit of size and nesting is staged, and one past it is refused. Work is counted, and not timed."""

import sys
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from differential import POINTS, Loss, assert_agrees, defined, text_of

import mollifier
from mollifier._staging.state import MAX_ENTRIES, MAX_NESTED_LOOPS, MAX_NESTING

STATE: Any = sys.modules["mollifier._staging.state"]


def loss_of(*lines: str, **names: Any) -> Loss:
    body = textwrap.indent("\n".join(["total = 0.0", *lines, "return total"]), "    ")
    return defined(f"def loss(x):\n{body}\n", f"limits {hash(lines)}", np=np, **names)


def assert_refused(loss: Loss, cause: str) -> None:
    with pytest.raises(mollifier.Error, match=rf"cannot compile <limits .*>:\d+.*{cause}"):
        text_of(loss)


@pytest.mark.parametrize(
    "chain",
    [
        lambda count: ["if x[0] < -2: pass", *(f"elif x[0] < {k / 99}: total = {k} * x[1]" for k in range(count - 1))],
        lambda count: [f"if x[0] < {k / 99}: return {k} * x[1]" for k in range(count)],
        lambda count: ["total = float(" + " and ".join(f"x[{k % 6}] > {-k}" for k in range(count + 1)) + ")"],
    ],
)
def test_a_chain_of_conditions_has_a_limit(chain: Callable[[int], list[str]]) -> None:
    assert_agrees(loss_of(*chain(MAX_NESTING)), POINTS[:2])
    assert_refused(loss_of(*chain(MAX_NESTING + 1)), f"limit of {MAX_NESTING}, where each `elif`")


def test_nested_loops_have_a_limit() -> None:
    heads = [f"{' ' * depth}for _ in range(5):" for depth in range(MAX_NESTED_LOOPS + 1)]
    assert_refused(loss_of(*heads, " " * len(heads) + "total += x[0]"), f"limit of {MAX_NESTED_LOOPS};")


def test_entries_have_a_limit() -> None:
    data = np.broadcast_to(1.0, MAX_ENTRIES + 1)
    assert_refused(loss_of(f"total = (np.zeros({MAX_ENTRIES + 1}) * x[0]).sum()"), "16,777,217 entries")
    assert_refused(loss_of("total = DATA[int(x[0])]", DATA=data), "16,777,217 entries")
    grown = "kept = []", "for _ in range(10**8):", " if x[0] > 0: kept.append(x[1])", "total = sum(kept)"
    assert_refused(loss_of(*grown), "100,000,000 entries")


def test_a_recursion_of_lambdas_meets_the_limit_of_steps(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(STATE, "MAX_STEPS", 500)
    assert_refused(loss_of("f = lambda n: f(n - 1) + f(n - 1) if n else 1", "total = f(40)"), "limit of 500 statements")


def test_captured_data_may_be_nested_to_any_depth() -> None:
    last = chain = [2.0]
    for _ in range(30_000):
        chain = [chain]  # type: ignore[list-item]
    loss = mollifier.branchy(loss_of("total = x[0] * len(CHAIN) * LAST[0]", CHAIN=chain, LAST=last))
    for factor in 2.0, 3.0:
        last[0] = factor
        assert mollifier.estimate(loss, [1.0], sigma=1, estimator="crisp").value == factor


def test_a_long_table_keeps_its_order() -> None:
    data = {"REALS": np.arange(10_000) / 7, "WHOLE": np.arange(10_000) % 97}
    assert_agrees(loss_of("k = int(1600 * x[0]) + 5000", "total = REALS[k] + WHOLE[k] + REALS[::-1][k]", **data))


def calls_to_stage(loss: Loss) -> int:
    count = 0

    def note(*_: object) -> None:
        nonlocal count
        count += 1

    text_of(loss)
    earlier = sys.gettrace()
    sys.settrace(note)
    try:
        text_of(loss)
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize(
    "lines",
    [
        lambda count: [f"v{k} = x[{k % 6}]\nif v{k} > {k}: total += v{k}" for k in range(count)],
        lambda count: ["for k in range(9): total += x[0]"] * count,
        lambda count: [f"items = [(k, 'a') for k in range({count})]"],
        lambda count: [f"d = dict.fromkeys(range({count}), 0)", "for k in d:\n if k > x[0]: d[k] += 1"],
    ],
)
def test_work_grows_as_the_program_does(lines: Callable[[int], list[str]]) -> None:
    small, large = (calls_to_stage(loss_of(*lines(count))) for count in (20, 80))
    assert large < 5 * small
