"""Numbers that are not known until the program runs, and their conversions and comparisons."""

import enum
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from . import arithmetic
from .code import INT, MASK, REAL
from .state import Excluded, Raised, Refusal, Restart, Site, state

__all__ = ["INT", "MASK", "REAL"]

# What keeps a value from being plain: the sample, or else the rolled loops whose laps it depends on.
Origin = frozenset[Site]
SAMPLE: Origin = frozenset(["sample"])
NOWHERE: Origin = frozenset()
# Integers stay within this, so that adding two cannot wrap around unseen.
MAX_INT = 2**61
# From the narrowest.
_KINDS = MASK, INT, REAL


class Flavor(enum.Enum):
    """Python's numbers raise where NumPy's give NaN, and NumPy's truth values add up to a truth value."""

    PYTHON = enum.auto()
    NUMPY = enum.auto()
    EITHER = enum.auto()


def _operator(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return lambda a, b: arithmetic.binary(function, a, b), lambda a, b: arithmetic.binary(function, b, a)


class Staged:
    """A value of the stager's own. Python's code may move it around, but whatever looks at it is refused."""

    __array_ufunc__ = None
    born = 0
    origin = SAMPLE

    def parts(self) -> tuple[Any, ...]:
        """If it has any, then another with the same parts is the same."""
        return ()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        advice = "use operators, `math` and NumPy's common functions, and keep it out of sets and the keys of dicts"
        require_plain(self.origin, "a value that Python itself must read", advice)

    __bool__ = __index__ = __float__ = __hash__ = __iter__ = __array__ = __deepcopy__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __repr__(self) -> str:
        return "…"


class Scalar(Staged):
    """A value of the program. Its arithmetic operators serve the stager's own code."""

    def __init__(self, name: str, kind: str, origin: Origin, flavor: Flavor = Flavor.PYTHON) -> None:
        self.name = name
        self.kind = kind
        self.origin = origin
        self.flavor = flavor
        self.born = state.clock
        # The bounds of an integer spare most checks of indices.
        self.low: float = 0 if kind == MASK else -math.inf
        self.high: float = 1 if kind == MASK else math.inf
        # An integer is `scale·base + shift`, for the base of this name.
        self.linear = name, 1, 0
        # Whether it is a product of integers that may pass `MAX_INT`.
        self.may_overflow = False
        # What a truth value shows where it is false, and where it is true.
        self.shows: tuple[Excluded, Excluded] = {}, {}

    def bounded(self, low: float, high: float) -> "Scalar":
        self.low = low
        self.high = high
        return self

    __add__, __radd__ = _operator(operator.add)
    __sub__, __rsub__ = _operator(operator.sub)
    __mul__, __rmul__ = _operator(operator.mul)
    __truediv__, __rtruediv__ = _operator(operator.truediv)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv)
    __mod__, __rmod__ = _operator(operator.mod)

    def __neg__(self) -> Any:
        return arithmetic.negative(self)


def require_plain(origin: Origin, what: str, advice: str) -> NoReturn:
    """Writes out the loops that keep a value from being plain. If it is the sample that does, refuses."""
    if origin is SAMPLE or not origin or origin <= state.decisions.unrolled.keys():
        raise Refusal(f"{what} depends on the sample", advice)
    state.decisions.unrolled.update(dict.fromkeys(origin, Refusal(f"{what} changes from lap to lap", advice)))
    raise Restart


def kind_of(value: object) -> str | None:
    if isinstance(value, Scalar):
        return value.kind
    if isinstance(value, bool | np.bool_):
        return MASK
    if isinstance(value, float | np.floating):
        return REAL
    return INT if isinstance(value, int | np.integer) else None


def is_number(value: object) -> bool:
    """A member of an `IntEnum` computes as a number, but is kept as a mode."""
    return kind_of(value) is not None and not isinstance(value, enum.Enum)


def widest(kinds: Iterable[str | None]) -> str:
    return _KINDS[max((_KINDS.index(kind or REAL) for kind in kinds), default=0)]


def joined(*origins: Origin) -> Origin:
    return SAMPLE if SAMPLE in origins else NOWHERE.union(*origins)


def origin_of(*values: object) -> Origin:
    return joined(*(value.origin for value in values if isinstance(value, Scalar)))


def flavor_of(value: object) -> Flavor:
    if isinstance(value, Scalar):
        return value.flavor
    return Flavor.NUMPY if isinstance(value, np.generic) else Flavor.PYTHON


def common_flavor(values: Iterable[object]) -> Flavor:
    """That of a value which is one of `values`."""
    flavors = {flavor_of(value) for value in values}
    return flavors.pop() if len(flavors) == 1 else Flavor.EITHER


def result_flavor(*values: object) -> Flavor:
    """That of an operation on `values`."""
    return Flavor.NUMPY if Flavor.NUMPY in map(flavor_of, values) else common_flavor(values)


def with_flavor(value: Any, flavor: Flavor) -> Any:
    if not isinstance(value, Scalar):
        if flavor is Flavor.NUMPY:
            return np.asarray(value)[()]
        return value.item() if isinstance(value, np.generic) else value
    twin = Scalar(value.name, value.kind, value.origin, flavor).bounded(value.low, value.high)
    twin.linear = value.linear
    twin.shows = value.shows
    twin.born = value.born
    return twin


def bounds_of(value: Any) -> tuple[float, float]:
    return (value.low, value.high) if isinstance(value, Scalar) else (int(value), int(value))


def name_of(value: Any, kind: str) -> str:
    """The value of the program that holds a number as `kind`, which is at least as wide as its own."""
    code = state.code
    if not isinstance(value, Scalar):
        if kind_of(value) is None:
            raise Raised(TypeError(f"a number is needed, and not {value!r:.40}"))
        if isinstance(value, int) and abs(value) > (MAX_INT if kind == INT else 10**308):
            raise Refusal(
                f"an integer of {value.bit_length()} bits meets the sample", "use a float, or stay below 2**61"
            )
        return code.constant(kind, value)
    if value.kind == kind:
        return value.name
    if value.kind == MASK:
        return code.value("select", value.name, code.constant(kind, 1), code.constant(kind, 0))
    return code.value("to_real", value.name)


def emit(operation: str, takes: str, gives: str, *args: Any) -> Scalar:
    name = state.code.value(operation, *[name_of(arg, takes) for arg in args])
    return Scalar(name, gives, origin_of(*args), result_flavor(*args))


def widened(value: Any, kind: str) -> Any:
    if kind_of(value) == kind:
        return value
    if not isinstance(value, Scalar):
        return with_flavor(float(value) if kind == REAL else int(value), flavor_of(value))
    wide = Scalar(name_of(value, kind), kind, value.origin, value.flavor)
    return wide.bounded(0, 1) if kind == INT else wide


def fail_if(condition: Any, error: Exception) -> None:
    if isinstance(condition, Scalar):
        raised = Raised(error)
        state.code.fail(condition.name, raised.position.place, raised.message())
    elif condition:
        raise Raised(error)


def mark(condition: str, *names: str) -> None:
    """Makes a place where the loss may jump known to the estimators."""
    state.code.statement(f"mark {condition} {' '.join(names)} @ {state.position().place}")


def _decided_by_bounds(operation: str, a: Any, b: Any) -> bool | None:
    (a_low, a_high), (b_low, b_high) = bounds_of(a), bounds_of(b)
    if a_low > b_high or (a_low == b_high and operation == "less"):
        return False
    if a_high < b_low or (a_high == b_low and operation == "less_eq"):
        return operation != "equal"
    return None


def compare(operation: str, a: Any, b: Any, is_condition: bool = False) -> Any:
    """`operation` is `less`, `less_eq` or `equal`.

    An integer changes only where another condition does, so its comparison is none.
    """
    if not (isinstance(a, Scalar) or isinstance(b, Scalar)):
        return {"less": operator.lt, "less_eq": operator.le, "equal": operator.eq}[operation](a, b)
    kind = widest([kind_of(a), kind_of(b), INT])
    if kind == INT and (decided := _decided_by_bounds(operation, a, b)) is not None:
        return np.bool_(decided) if result_flavor(a, b) is Flavor.NUMPY else decided
    sides = name_of(a, kind), name_of(b, kind)
    result = Scalar(state.code.value(operation, *sides), MASK, origin_of(a, b), result_flavor(a, b))
    if is_condition and kind == REAL and result.origin is SAMPLE:
        mark("comparison", *sides, result.name)
    return result


def less(a: Any, b: Any) -> Any:
    return compare("less", a, b)


def less_eq(a: Any, b: Any) -> Any:
    return compare("less_eq", a, b)


def equal(a: Any, b: Any) -> Any:
    return compare("equal", a, b)


def relation(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """One of the user's comparisons."""
    if function in (operator.gt, operator.ge):
        a, b = b, a
    if function in (operator.eq, operator.ne):
        is_equal = compare("equal", a, b, is_condition=True)
        return is_equal if function is operator.eq else negation(is_equal)
    return compare("less" if function in (operator.lt, operator.gt) else "less_eq", a, b, is_condition=True)


def nonzero(value: Any) -> Any:
    return value if kind_of(value) == MASK else relation(operator.ne, value, 0)


def negation(mask: Any) -> Any:
    if not isinstance(mask, Scalar):
        return with_flavor(not mask, flavor_of(mask))
    opposite = emit("not", MASK, MASK, mask)
    opposite.shows = mask.shows[::-1]
    return opposite


def _connect(operation: str, absorbing: bool, a: Any, b: Any) -> Any:
    for one, other in (a, b), (b, a):
        if not isinstance(one, Scalar):
            return one if bool(one) == absorbing else other
    return emit(operation, MASK, MASK, a, b)


def both(a: Any, b: Any) -> Any:
    return _connect("and", False, a, b)


def either(a: Any, b: Any) -> Any:
    return _connect("or", True, a, b)


def differ(a: Any, b: Any) -> Any:
    return both(either(a, b), negation(both(a, b)))


def select(on: Any, yes: Any, no: Any) -> Any:
    """One of two numbers, both of which have been computed."""
    if not isinstance(on, Scalar):
        return yes if on else no
    kind = widest([kind_of(yes), kind_of(no)])
    name = state.code.value("select", on.name, name_of(yes, kind), name_of(no, kind))
    result = Scalar(name, kind, origin_of(on, yes, no), common_flavor([yes, no]))
    if kind == INT:
        bounds = *bounds_of(yes), *bounds_of(no)
        result.bounded(min(bounds), max(bounds))
    return result
