"""Python's operators on the bits of integers. The IR has none, so they are arithmetic, or a loop of the prelude."""

import operator
from collections.abc import Callable
from typing import Any

from . import arithmetic, calls
from . import scalars as s
from .arithmetic import is_staged
from .code import INT, REAL

Operator = Callable[[Any, Any], Any]
_SHIFTS = operator.lshift, operator.rshift
_CONNECTIVES = operator.and_, operator.or_, operator.xor


def binary(function: Operator, a: Any, b: Any) -> Any:
    """`arithmetic.binary`, with these operators too."""
    kind = s.widest([s.kind_of(a), s.kind_of(b)])
    if is_staged(a, b) and function in _SHIFTS and kind != REAL:
        return _shift(function, a, b)
    if is_staged(a, b) and function in _CONNECTIVES and kind == INT:
        return _connect(function, a, b)
    return arithmetic.binary(function, a, b)


def _shift(function: Operator, a: Any, b: Any) -> Any:
    s.fail_if(s.less(b, 0), ValueError("negative shift count"))
    factor = arithmetic.binary(operator.pow, 2, arithmetic.greatest(b, 0))
    return a * factor if function is operator.lshift else a // factor


def _connect(function: Operator, a: Any, b: Any) -> Any:
    if not is_staged(a):
        a, b = b, a
    if function is operator.and_ and not is_staged(b) and b >= 0 and b & (b + 1) == 0:
        return a % (b + 1)
    if all(low >= 0 and high <= 1 for low, high in map(s.bounds_of, (a, b))):
        result = s.widened(arithmetic.binary(function, s.nonzero(a), s.nonzero(b)), INT)
    else:
        result = calls.prelude("bitwise", function, s.widened(a, INT), s.widened(b, INT))
    return s.with_flavor(result, s.result_flavor(a, b))
