"""Python's operators and rounding on numbers, of which at least one is a `Scalar`."""

import math
import operator
from collections.abc import Callable
from typing import Any

from . import scalars as s
from .code import INT, MASK, REAL
from .state import Raised, Refusal, natively, state

# An integer that grows by no more than this at a time takes 2⁴² steps from `MAX_INT` to an overflow.
_SMALL_STEP = 2**20
# Higher powers are calls of `pow`, whose rounding error does not grow with the exponent.
_MAX_MULTIPLIED_POWER = 8
# Up to here, every integer is a float.
_MAX_WHOLE = 2.0**53
_OVERFLOW = "an integer that depends on the sample passed 2**61; use a float"
_INT_OPERATIONS = {operator.add: "int_add", operator.sub: "int_sub", operator.mul: "int_mul"}
_REAL_OPERATIONS = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}


def is_staged(*values: object) -> bool:
    return any(isinstance(value, s.Scalar) for value in values)


def real(operation: str, *args: Any) -> Any:
    return s.emit(operation, REAL, REAL, *args)


def binary(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """All but the operators on the bits of integers, which `bitwise.binary` adds."""
    if not is_staged(a, b):
        return natively(function, a, b)
    kind = s.widest([s.kind_of(a), s.kind_of(b)])
    if kind == MASK and (logical := _on_masks(function, a, b)) is not None:
        return s.with_flavor(logical, s.result_flavor(a, b))
    if function is operator.pow:
        return _power(a, b)
    if function in (operator.truediv, operator.floordiv, operator.mod):
        if s.result_flavor(a, b) is s.Flavor.PYTHON:
            s.fail_if(s.equal(b, 0), ZeroDivisionError("division by zero"))
        if function is operator.truediv:
            return real("div", a, b)
        return _divide_reals(function, a, b) if kind == REAL else _divide_integers(function, a, b)
    if function in _REAL_OPERATIONS:
        return real(_REAL_OPERATIONS[function], a, b) if kind == REAL else _on_integers(function, a, b)
    raise Raised(TypeError(f"`{function.__name__.rstrip('_')}` does not take these numbers"))


def _refuse_either(*masks: Any) -> None:
    flavors = set(map(s.flavor_of, masks))
    if s.Flavor.EITHER in flavors and s.Flavor.PYTHON not in flavors:
        raise Refusal(
            "a truth value is Python's for some samples and NumPy's for others, and they differ here",
            "wrap it in `int` or `bool`",
        )


def _on_masks(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    logical = {operator.and_: s.both, operator.or_: s.either, operator.xor: s.differ}
    if function in logical:
        return logical[function](a, b)
    if function in (operator.add, operator.sub) and s.result_flavor(a, b) is s.Flavor.EITHER:
        _refuse_either(*[mask for mask in (a, b) if s.flavor_of(mask) is s.Flavor.EITHER])
    if s.result_flavor(a, b) is not s.Flavor.NUMPY:
        return None
    if function is operator.sub:
        raise Raised(TypeError("numpy boolean subtract, the `-` operator, is not supported"))
    return s.either(a, b) if function is operator.add else s.both(a, b) if function is operator.mul else None


def _linear(value: Any) -> tuple[str, int, int]:
    return value.linear if isinstance(value, s.Scalar) else ("", 0, int(value))


def difference(a: Any, b: Any) -> int | None:
    """`a - b`, if that is the same for all samples and laps."""
    (a_base, a_scale, a_shift), (b_base, b_scale, b_shift) = _linear(a), _linear(b)
    return a_shift - b_shift if (a_base, a_scale) == (b_base, b_scale) else None


def _on_integers(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    a, b = s.widened(a, INT), s.widened(b, INT)
    if function is not operator.sub and not is_staged(a):
        a, b = b, a
    if not is_staged(b) and b == (function is operator.mul):
        return s.with_flavor(a, s.result_flavor(a, b))
    result = s.emit(_INT_OPERATIONS[function], INT, INT, a, b)
    corners = [function(x, y) for x in s.bounds_of(a) for y in s.bounds_of(b)]
    # Infinite bounds give NaN at corners that are never the extreme ones, unless they all do.
    corners = [corner for corner in corners if corner == corner] or [-math.inf, math.inf]
    low, high = min(corners), max(corners)
    result.bounded(low if low >= -s.MAX_INT else -math.inf, high if high <= s.MAX_INT else math.inf)
    if not is_staged(b):
        base, scale, shift = a.linear
        result.linear = base, scale * int(b) if function is operator.mul else scale, function(shift, int(b))

    sizes = [max(map(abs, s.bounds_of(side))) for side in (a, b)]
    if max(-low, high) > s.MAX_INT and min(sizes) > (1 if function is operator.mul else _SMALL_STEP):
        size = real("abs", real("mul", a, b) if function is operator.mul else result)
        s.fail_if(s.less(float(s.MAX_INT), size), OverflowError(_OVERFLOW))
        result.may_overflow = function is operator.mul
    return result


def _divide_integers(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    result = s.emit("int_div" if function is operator.floordiv else "int_mod", INT, INT, a, b)
    (low, high), (least, most) = s.bounds_of(a), s.bounds_of(b)
    if least <= 0:
        return result
    if function is operator.mod:
        return result.bounded(0, most - 1)
    if least < most:
        return result.bounded(min(low, 0), max(high, 0))
    return result.bounded(*(bound // least if math.isfinite(bound) else bound for bound in (low, high)))


def _divide_reals(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """The exact remainder decides, as in Python, where `1 // 0.1` is 9."""
    floor(real("div", a, b))
    remainder = real("rem", a, b)
    has_wrong_sign = s.both(s.negation(s.equal(remainder, 0)), s.differ(s.less(remainder, 0), s.less(b, 0)))
    if function is operator.mod:
        return s.select(has_wrong_sign, remainder + b, remainder)
    quotient = real("floor", real("div", a - remainder, b) + 0.5)
    return s.select(s.equal(b, 0), real("floor", real("div", a, b)), s.select(has_wrong_sign, quotient - 1, quotient))


def _power(base: Any, exponent: Any) -> Any:
    is_python = s.result_flavor(base, exponent) is s.Flavor.PYTHON
    is_integer = s.widest([s.kind_of(base), s.kind_of(exponent)]) != REAL
    if not is_staged(exponent) and exponent >= 0 and (is_integer or exponent in range(_MAX_MULTIPLIED_POWER + 1)):
        result = None
        square = s.widened(base, INT if is_integer else REAL)
        for bit in range(int(exponent).bit_length()):
            square = square * square if bit else square
            if int(exponent) >> bit & 1:
                result = square if result is None else result * square
        return s.with_flavor((1 if is_integer else 1.0) if result is None else result, s.result_flavor(base, exponent))
    if is_python:
        s.fail_if(s.both(s.less(exponent, 0), s.equal(base, 0)), ZeroDivisionError("0 to a negative power"))
        if s.kind_of(exponent) == REAL:
            whole = real("floor", exponent) if is_staged(exponent) else exponent // 1
            is_complex = s.both(s.less(whole, exponent), s.less(base, 0))
            s.fail_if(is_complex, ValueError("a negative number to a fractional power is complex"))
    elif is_integer and s.result_flavor(base, exponent) is s.Flavor.NUMPY:
        s.fail_if(s.less(exponent, 0), ValueError("integers to negative integer powers are not allowed"))
    result = real("pow", base, exponent)
    return _whole_power(result, base, exponent) if is_integer else result


def _whole_power(power: Any, base: Any, exponent: Any) -> Any:
    """The power of two integers, given as a float. It stays one if a negative exponent may make it a fraction."""
    size, (least, most) = max(map(abs, s.bounds_of(base))), s.bounds_of(exponent)
    if power.origin is not s.SAMPLE and size > 1 and math.log2(_MAX_WHOLE) < most * math.log2(size) < math.inf:
        s.require_plain(power.origin, "a power of integers beyond 2**53", "use a float")
    s.fail_if(s.less(_MAX_WHOLE, real("abs", power)), OverflowError("a power of integers passed 2**53; use a float"))
    if least < 0 and power.flavor is not s.Flavor.NUMPY:
        return power
    return to_integer(nearest(power, is_condition=False))


def negative(value: Any) -> Any:
    if s.kind_of(value) == MASK and s.flavor_of(value) is s.Flavor.NUMPY:
        raise Raised(TypeError("the numpy boolean negative, the `-` operator, is not supported"))
    return real("neg", value) if s.kind_of(value) == REAL else 0 - value


def invert(value: Any) -> Any:
    if s.kind_of(value) == REAL:
        raise Raised(TypeError("bad operand type for unary ~: 'float'"))
    if s.kind_of(value) == MASK:
        _refuse_either(value)
        if s.flavor_of(value) is s.Flavor.NUMPY:
            return s.negation(value)
    return -1 - s.widened(value, INT)


def absolute(value: Any) -> Any:
    if not is_staged(value):
        return abs(value)
    if value.kind == REAL:
        return real("abs", value)
    return (
        value if value.low >= 0 else s.select(s.less(value, 0), -value, value).bounded(0, max(-value.low, value.high))
    )


def _extreme(takes_second: Any, a: Any, b: Any, bound: Callable[..., float]) -> Any:
    result = s.select(takes_second, b, a)
    if is_staged(takes_second) and result.kind == INT:
        result.bounded(*map(bound, s.bounds_of(a), s.bounds_of(b)))
    return result


def least(a: Any, b: Any) -> Any:
    """Python's `min`: the first, unless the second is less. It is continuous, and so no condition."""
    return _extreme(s.less(b, a), a, b, min)


def greatest(a: Any, b: Any) -> Any:
    return _extreme(s.less(a, b), a, b, max)


def floor(value: Any) -> Any:
    """The floor as a number of the same kind."""
    if s.kind_of(value) != REAL:
        return value
    if not is_staged(value):
        return value // 1
    if value.origin is s.SAMPLE:
        s.mark("floor", value.name)
    return real("floor", value)


def ceil(value: Any) -> Any:
    return -floor(-value) if s.kind_of(value) == REAL else value


def trunc(value: Any) -> Any:
    if s.kind_of(value) != REAL:
        return value
    size = floor(absolute(value))
    return s.select(s.less(value, 0), -size, size)


def nearest(value: Any, lost: Any = 0.0, is_condition: bool = True) -> Any:
    """Rounds a tie to the even side, unless it is one only because `lost` has been rounded away."""
    if s.kind_of(value) != REAL:
        return value
    # The sum may round, so it only gives the condition, and the fraction gives the value.
    if is_condition:
        floor(value + 0.5)
    whole = real("floor", value)
    fraction = value - whole
    is_odd = s.less(2 * real("floor", whole * 0.5), whole)
    tie_goes_up = s.either(s.less(0, lost), s.both(s.equal(lost, 0), is_odd))
    return s.select(s.either(s.less(0.5, fraction), s.both(s.equal(fraction, 0.5), tie_goes_up)), whole + 1, whole)


def to_integer(whole: Any) -> Any:
    """A whole number as an integer."""
    if not is_staged(whole):
        return natively(int, whole)
    if whole.kind != REAL:
        return s.widened(whole, INT)
    fits = s.less(real("abs", whole), float(s.MAX_INT))
    s.fail_if(s.negation(fits), ValueError("cannot convert NaN, infinity or a float beyond 2**61 to an integer"))
    return s.Scalar(state.code.value("to_int", whole.name), INT, whole.origin, whole.flavor)


def cast(value: Any, kind: str) -> Any:
    """What NumPy stores in an array of `kind`."""
    if kind == MASK:
        return s.nonzero(value)
    return to_integer(trunc(value) if is_staged(value) else value) if kind == INT else s.widened(value, REAL)
