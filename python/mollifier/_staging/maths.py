"""The functions of `math`, and NumPy's on one entry. Outside a domain they give NaN, and `STRICT` raises."""

import math
import operator
from collections.abc import Callable
from typing import Any

from . import arithmetic, bitwise, calls
from . import scalars as s
from .arithmetic import absolute, is_staged, real
from .code import MASK, REAL
from .state import Refusal

Function = Callable[..., Any]


def require(holds: bool, cause: str) -> None:
    if not holds:
        raise Refusal(cause, "write it with a loop")


def _operation(name: str) -> Function:
    return lambda *args: real(name, *args)


sqrt, exp, log, tanh, atan2 = map(_operation, ("sqrt", "exp", "ln", "tanh", "atan2"))


def is_nan(x: Any) -> Any:
    return s.kind_of(x) == REAL and s.negation(s.equal(x, x))


def is_finite(x: Any) -> Any:
    return s.kind_of(x) != REAL or s.less(absolute(x), math.inf)


def minimum(a: Any, b: Any) -> Any:
    """NumPy's, which keeps a NaN."""
    return s.select(is_nan(b), b, arithmetic.least(a, b))


def maximum(a: Any, b: Any) -> Any:
    return s.select(is_nan(b), b, arithmetic.greatest(a, b))


def _signed(size: Any, x: Any) -> Any:
    """`size` with the sign of `x`, where the result is continuous."""
    return s.select(s.less(x, 0), -size, size)


def copysign(size: Any, sign: Any) -> Any:
    size = s.widened(absolute(size), REAL)
    if not is_staged(sign):
        return size * math.copysign(1, sign)
    is_negative = s.relation(operator.lt, sign, 0)
    # Only its reciprocal shows the sign of a zero.
    return s.select(s.either(is_negative, s.less(real("div", 1, sign), 0)), -size, size)


def sign(x: Any) -> Any:
    result = s.widened(s.relation(operator.gt, x, 0), s.INT) - s.widened(s.less(x, 0), s.INT)
    return s.select(is_nan(x), x, s.widened(result, REAL)) if s.kind_of(x) == REAL else result


def heaviside(x: Any, at_zero: Any) -> Any:
    return s.select(s.equal(x, 0), s.widened(at_zero, REAL), (sign(s.widened(x, REAL)) + 1) * 0.5)


def angle(y: Any, x: Any) -> Any:
    # It jumps across the negative x axis.
    s.relation(operator.lt, y, 0)
    return atan2(y, x)


def fmod(a: Any, b: Any) -> Any:
    arithmetic.floor(real("abs", real("div", a, b)))
    return real("rem", a, b)


def _numpy_fmod(a: Any, b: Any) -> Any:
    if REAL in (s.kind_of(a), s.kind_of(b)):
        return fmod(a, b)
    return _signed(absolute(a) % absolute(b), a)


def expm1(x: Any) -> Any:
    half = tanh(x * 0.5)
    is_small = s.less(absolute(x), 0.5)
    return s.select(is_small, real("div", 2 * half, s.select(is_small, 1 - half, 1.0)), exp(x) - 1)


def log1p(x: Any) -> Any:
    total = s.widened(x, REAL) + 1
    # This puts back what the sum lost to rounding.
    lost = real("detach", real("div", x - (total - 1), total))
    return log(total) + s.select(is_finite(lost), lost, 0.0)


def _logarithm(base: float) -> Function:
    def function(x: Any) -> Any:
        result = log(x) / math.log(base)
        # A power of the base must give a whole number, since its floor is often taken.
        whole = real("floor", result + 0.5)
        is_power = s.both(s.equal(real("pow", base, whole), x), is_finite(whole))
        return result + real("detach", s.select(is_power, whole - result, 0.0))

    return function


def hypot(*sides: Any) -> Any:
    return sqrt(sum((s.widened(side, REAL) * side for side in sides), 0.0))


def asinh(x: Any) -> Any:
    size = absolute(x)
    return _signed(log1p(size + x * x / (1 + sqrt(1 + x * x))), x)


def logaddexp(a: Any, b: Any) -> Any:
    larger = maximum(a, b)
    return s.select(is_finite(larger), larger + log1p(exp(minimum(a, b) - larger)), larger)


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits that add up to `x`."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _lost_in_product(a: Any, b: Any) -> Any:
    """What `a * b` rounds away. Source: Dekker (1971), "A floating-point technique for extending the precision"."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def round_to(x: Any, digits: int) -> Any:
    """Python rounds the number itself, and NumPy its rounded product with a power of ten."""
    if s.kind_of(x) != REAL:
        return x if digits >= 0 else arithmetic.to_integer(round_to(s.widened(x, REAL), digits))
    scale = 10.0 ** abs(digits)
    if digits < 0:
        return arithmetic.nearest(x / scale) * scale
    lost = 0.0 if s.flavor_of(x) is s.Flavor.NUMPY else _lost_in_product(x, scale)
    return arithmetic.nearest(x * scale, lost) / scale


def _special(name: str) -> Function:
    return lambda *args: calls.prelude(name, *(s.with_flavor(arg, s.Flavor.NUMPY) for arg in args))


# By their names in `math`.
SHARED: dict[str, Function] = {
    **{name: _operation(name) for name in ("sqrt", "exp", "sin", "cos", "tan", "asin", "acos", "tanh")},
    **{name: _special(name) for name in ("erf", "erfc")},
    "log": log,
    "log2": _logarithm(2.0),
    "log10": _logarithm(10.0),
    "log1p": log1p,
    "expm1": expm1,
    "exp2": lambda x: real("pow", 2.0, x),
    "cbrt": lambda x: _signed(real("pow", absolute(x), 1 / 3), x),
    "fabs": lambda x: real("abs", x),
    "atan": lambda x: atan2(x, 1.0),
    "atan2": angle,
    "sinh": lambda x: (expm1(x) - expm1(-x)) * 0.5,
    "cosh": lambda x: (exp(x) + exp(-x)) * 0.5,
    "asinh": asinh,
    "acosh": lambda x: log(x + sqrt(x - 1) * sqrt(x + 1)),
    "atanh": lambda x: (log1p(x) - log1p(-x)) * 0.5,
    "hypot": hypot,
    "copysign": copysign,
    "fmod": fmod,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "isnan": is_nan,
    "isfinite": is_finite,
    "isinf": lambda x: s.kind_of(x) == REAL and s.equal(absolute(x), math.inf),
}
# The logarithm of the largest float.
_MAX_EXPONENT = 709.782712893384


def _is_not_positive(x: Any) -> Any:
    return s.less_eq(x, 0)


def _is_infinite(x: Any) -> Any:
    return s.equal(absolute(x), math.inf)


# Where the functions of `math` raise.
_DOMAINS: dict[str, Function] = {
    "sqrt": lambda x: s.less(x, 0),
    **dict.fromkeys(["log", "log2", "log10"], _is_not_positive),
    "log1p": lambda x: s.less_eq(x, -1),
    **dict.fromkeys(["asin", "acos"], lambda x: s.less(1, absolute(x))),
    **dict.fromkeys(["sin", "cos", "tan"], _is_infinite),
    "acosh": lambda x: s.less(x, 1),
    "atanh": lambda x: s.less_eq(1, absolute(x)),
    "fmod": lambda _, b: s.equal(b, 0),
}
_RANGES: dict[str, Function] = {
    **dict.fromkeys(["exp", "expm1"], lambda x: s.less(_MAX_EXPONENT, x)),
    **dict.fromkeys(["sinh", "cosh"], lambda x: s.less(_MAX_EXPONENT, absolute(x))),
    "exp2": lambda x: s.less_eq(1024, x),
}


def _strict(name: str) -> Function:
    def function(*args: Any) -> Any:
        if not is_staged(*args):
            return calls.natively_checked(getattr(math, name), list(args), {})
        if name in _DOMAINS:
            s.fail_if(_DOMAINS[name](*args), ValueError("math domain error"))
        if name in _RANGES:
            s.fail_if(_RANGES[name](*args), OverflowError("math range error"))
        return SHARED[name](*(s.widened(arg, REAL) for arg in args))

    return function


def _log_to_base(x: Any, base: Any = None) -> Any:
    return _strict("log")(x) if base is None else _strict("log")(x) / _strict("log")(base)


def _modf(x: Any) -> tuple[Any, Any]:
    whole = arithmetic.trunc(s.widened(x, REAL))
    return x - whole, whole


STRICT: dict[str, Function] = {
    **{name: _strict(name) for name in SHARED},
    "log": _log_to_base,
    "floor": lambda x: arithmetic.to_integer(arithmetic.floor(x)),
    "ceil": lambda x: arithmetic.to_integer(arithmetic.ceil(x)),
    "trunc": lambda x: arithmetic.to_integer(arithmetic.trunc(x)),
    "pow": lambda a, b: arithmetic.binary(operator.pow, s.widened(a, REAL), s.widened(b, REAL)),
    "modf": _modf,
    "remainder": lambda a, b: a - b * arithmetic.nearest(a / b),
    "ldexp": lambda x, exponent: x * real("pow", 2.0, exponent),
}


def _binary(function: Callable[[Any, Any], Any]) -> Function:
    return lambda a, b: bitwise.binary(function, a, b)


def _relation(function: Callable[[Any, Any], Any]) -> Function:
    return lambda a, b: s.relation(function, a, b)


def _logical(function: Function) -> Function:
    return lambda *args: function(*map(s.nonzero, args))


def _on_reals(function: Function) -> Function:
    return lambda *args: function(*(s.widened(arg, REAL) for arg in args))


def _xlogy(x: Any, y: Any) -> Any:
    """`x·ln y`, which is 0 where `x` is, unless `y` is NaN."""
    has_no_logarithm = s.either(s.less_eq(y, 0), s.equal(y, math.inf))
    return x * real("ln", s.select(s.both(s.equal(x, 0), has_no_logarithm), 1.0, y))


_BINARY_UFUNCS = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv},
    **{"floor_divide": operator.floordiv, "remainder": operator.mod, "power": operator.pow},
    **{"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor},
}
_RELATIONS = {
    **{"less": operator.lt, "less_equal": operator.le, "greater": operator.gt, "greater_equal": operator.ge},
    **{"equal": operator.eq, "not_equal": operator.ne},
}
# By the names of NumPy's and SciPy's ufuncs.
UFUNCS: dict[str, Function] = {
    **{name: _on_reals(function) for name, function in SHARED.items()},
    **{
        f"arc{name[1:]}": _on_reals(SHARED[name])
        for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")
    },
    **{name: _binary(function) for name, function in _BINARY_UFUNCS.items()},
    **{name: _relation(function) for name, function in _RELATIONS.items()},
    "rad2deg": SHARED["degrees"],
    "deg2rad": SHARED["radians"],
    "negative": arithmetic.negative,
    **dict.fromkeys(["positive", "conjugate"], lambda x: x),
    "absolute": absolute,
    "invert": lambda x: s.negation(x) if s.kind_of(x) == MASK else -1 - x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: arithmetic.cast(1 / x, s.kind_of(x) or REAL),
    "float_power": _on_reals(_binary(operator.pow)),
    "fmod": _numpy_fmod,
    "minimum": minimum,
    "maximum": maximum,
    "fmin": lambda a, b: s.select(is_nan(a), b, arithmetic.least(a, b)),
    "fmax": lambda a, b: s.select(is_nan(a), b, arithmetic.greatest(a, b)),
    "floor": arithmetic.floor,
    "ceil": arithmetic.ceil,
    "trunc": arithmetic.trunc,
    "rint": _on_reals(arithmetic.nearest),
    "sign": sign,
    "heaviside": heaviside,
    "logaddexp": _on_reals(logaddexp),
    "logical_and": _logical(s.both),
    "logical_or": _logical(s.either),
    "logical_xor": _logical(s.differ),
    "logical_not": _logical(s.negation),
    "expit": lambda x: 1 / (1 + exp(-x)),
    "logit": lambda x: log(x / (1 - x)),
    "ndtr": lambda x: 0.5 * SHARED["erfc"](-x / math.sqrt(2)),
    "xlogy": _on_reals(_xlogy),
    "gammaln": _special("lgamma"),
}
