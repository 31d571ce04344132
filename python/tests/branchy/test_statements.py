"""Each function of `programs` means what it means in CPython: alone, and under a condition in a loop."""

import inspect

import programs
import pytest
from differential import assert_agrees, in_a_loop

CASES = {
    name: function
    for name, function in inspect.getmembers(programs, inspect.isfunction)
    if function.__module__ == programs.__name__ and not name.startswith("_")
}
NATIVE = set(list(CASES)[::8])


@pytest.mark.parametrize("name", CASES)
def test_a_program(name: str) -> None:
    assert_agrees(CASES[name], native=name in NATIVE)
    assert_agrees(in_a_loop(CASES[name]))
