"""Seeded random programs mean what they mean in CPython. `BRANCHY_SEEDS=100:2000` tries other seeds."""

import os

import pytest
from differential import assert_agrees
from random_programs import loss_of, source_of

SEEDS = range(*map(int, os.environ.get("BRANCHY_SEEDS", "20:50").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(seed: int) -> None:
    print(source_of(seed))
    assert_agrees(loss_of(seed), native=seed % 10 == 0)
