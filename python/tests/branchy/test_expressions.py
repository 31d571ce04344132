"""Each expression of `expressions.txt` means what it means in CPython: alone, and under a condition in a loop."""

import ast
import bisect
import functools
import itertools
import math
import operator
import statistics
from pathlib import Path

import numpy as np
import pytest
from differential import Loss, assert_agrees, defined, in_a_loop
from scipy import special

# What the letters stand for, given the point `x`.
LETTERS = {
    "a": "float(x[0])",
    "b": "float(x[1])",
    "c": "float(x[2])",
    "p": "x[0]",
    "q": "x[1]",
    "i": "int(x[3] * 1.2)",
    "j": "int(x[4])",
    "m": "np.int64(x[3])",
    "n": "np.int64(x[4])",
    "L": "[float(x[0]), float(x[1]), float(x[2])]",
    "D": "{'a': float(x[0]), 'b': float(x[1])}",
    "v": "x[:3]",
    "w": "x[3:]",
    "K": "x[3:].astype(int)",
    "M": "np.array([x[:3], x[3:], x[1:4] * x[2:5]])",
    # Positive definite.
    "S": "np.outer(x[:3], x[:3]) + np.diag(1 + x[3:] ** 2)",
    # Long enough for loops over its entries.
    "B": "np.outer(x, [1, -2, 0.5, 3]).ravel()",
}
NAMES = {
    **{module.__name__: module for module in (bisect, functools, itertools, math, operator, statistics)},
    "np": np,
    "special": special,
    "ROWS": [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.5]],
    "TABLE": np.arange(12.0).reshape(3, 4) ** 2,
}
_LINES = Path(__file__).with_name("expressions.txt").read_text().splitlines()
EXPRESSIONS = [case for line in _LINES if line and line[0] != "#" for case in line.split(" ;; ")]
# Compiling takes most of the time, and the lowering has tests of its own.
NATIVE = set(EXPRESSIONS[::20])


def loss_of(expression: str) -> Loss:
    used = {node.id for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Name)}
    lines = [f"{letter} = {value}" for letter, value in LETTERS.items() if letter in used]
    lines += [f"result = {expression}", "return np.ravel(np.array(result)) * 1.0"]
    return defined("def loss(x):\n" + "".join(f"    {line}\n" for line in lines), expression, **NAMES)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression(expression: str) -> None:
    loss = loss_of(expression)
    assert_agrees(loss)
    assert_agrees(in_a_loop(loss), native=expression in NATIVE)
