"""Seeded random programs mean what they mean in CPython. `BRANCHY_SEEDS=100:2000` tries other seeds."""

import os

import numpy as np
import pytest
from differential import POINTS, assert_agrees, defined, in_python, text_of
from outcomes import outcomes
from random_programs import loss_of, mistyped_source_of, source_of

import mollifier
from mollifier import _native
from mollifier._staging import iteration

SEEDS = range(*map(int, os.environ.get("BRANCHY_SEEDS", "20:50").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(seed: int) -> None:
    print(source_of(seed))
    assert_agrees(loss_of(seed), native=seed % 10 == 0)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_a_random_program_after_many_loops(seed: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(iteration, "_MANY_LOOPS", 0)
    assert_agrees(loss_of(seed))


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(2 * SEEDS.start, 2 * SEEDS.stop))
def test_a_mistyped_program_is_refused_with_its_line_or_does_as_python(seed: int) -> None:
    source = mistyped_source_of(seed)
    print(source)
    loss = defined(source, f"mistyped {seed}", np=np)
    always_raises = all(isinstance(in_python(loss, point), Exception) for point in POINTS)
    try:
        text = text_of(loss)
    except mollifier.Error as error:
        assert f"<mistyped {seed}>:" in str(error)
        assert error.__cause__ is None or always_raises, "the stager has failed"
        assert always_raises or "cannot compile" in str(error)
        return
    if always_raises:
        assert len(outcomes(_native.Program(text), POINTS, native=False, precision="f64").failures) == len(POINTS)
    else:
        assert_agrees(loss)
