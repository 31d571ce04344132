"""The parameter `rng`: a sample's stream of random numbers, with the methods of NumPy's `Generator`."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, arrays, calls, control, heap, lists, prelude_derived_draws, prelude_draws, ragged
from . import scalars as s
from .code import INT, REAL
from .state import natively, state

# How far probabilities may be from summing to 1. It is wider than NumPy's, so that single precision passes.
SUM_TOLERANCE = 1e-5


class Generator(s.Staged):
    def __init__(self) -> None:
        self.fields = heap.register(heap.Variables(position=0))


def draw(rng: Generator, distribution: str) -> s.Scalar:
    position = rng.fields["position"]
    heap.touch(rng.fields)
    rng.fields["position"] = position + 1
    return s.Scalar(state.code.value(distribution, s.name_of(position, INT)), REAL, s.SAMPLE)


def is_unit_interval(low: Any, high: Any) -> bool:
    return not arithmetic.is_staged(low, high) and bool(low == 0 and high == 1)


def below(uniform: s.Scalar, count: Any) -> Any:
    """A whole number below `count`. Only where that depends on the sample can the inputs make it jump."""
    scaled = uniform * count
    whole = arithmetic.floor(scaled) if arithmetic.is_staged(count) else arithmetic.real("floor", scaled)
    index = s.Scalar(state.code.value("to_int", whole.name), INT, s.SAMPLE).bounded(0, math.inf)
    # The product may round up to `count`.
    return arithmetic.least(index, count - 1)


def as_population(items: Any) -> Any:
    """What `choice` picks from: NumPy makes an array of it."""
    return arrays.as_array(items) if arrays.is_array_like(items) else list(items)


def shape_of(size: Any) -> tuple[int, ...]:
    return natively(np.broadcast_shapes, heap.plain(size, "the size of a draw", "draw once in each lap of a loop"))  # type: ignore[no-any-return]


def _most_of(count: s.Scalar) -> int:
    """How many draws to make room for, where their number is not plain."""
    s.fail_if(s.less(count, 0), ValueError("negative dimensions are not allowed"))
    if count.high <= lists.MAX_GROWN:
        return max(int(count.high), 1)
    message = f"the size of a draw passed {lists.MAX_GROWN:,} items; draw once in each lap of a loop"
    s.fail_if(s.less(lists.MAX_GROWN, count), MemoryError(message))
    return lists.MAX_GROWN


def _sample(function: Any, rng: Generator, parameters: list[Any], size: Any, kind: str, flavor: s.Flavor) -> Any:
    parameters = [item if s.kind_of(item) else arrays.as_array(item) for item in parameters]
    shapes = [item.shape for item in parameters if isinstance(item, arrays.Array)]
    if size is None and not any(shapes):
        numbers = [arrays.reader(item, ())(0) for item in parameters]
        return s.with_flavor(s.widened(calls.call(function, [rng, *numbers], {}), kind), flavor)
    # A count that the sample decides gives an uneven array. One that only a loop's counter decides is written out.
    is_uneven = isinstance(size, s.Scalar) and size.kind == INT and size.origin is s.SAMPLE and not any(shapes)
    if is_uneven:
        shape: tuple[int, ...] = (_most_of(size),)
    else:
        shape = natively(np.broadcast_shapes, *shapes) if size is None else shape_of(size)
    readers = [arrays.reader(item, shape) for item in parameters]
    array = arrays.empty(shape, kind)

    def lap(_: None, index: Any) -> None:
        array.buffer.store(index, calls.call(function, [rng, *(read(index) for read in readers)], {}))

    control.fold(size if is_uneven else array.size, None, lap)
    return ragged.Ragged(array, size) if is_uneven else array


def _method(function: Callable[..., Any], kind: str) -> Callable[..., Any]:
    own = inspect.signature(function)
    size = inspect.Parameter("size", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)
    signature = own.replace(parameters=[*own.parameters.values(), size])

    def method(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs)
        given.apply_defaults()
        rng, *parameters, size = given.args
        return _sample(function, rng, parameters, size, kind, s.Flavor.PYTHON)

    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


def _integers(rng: Generator, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False) -> Any:
    bounds = [0, low] if high is None else [low, high]
    bounds = [arrays.elementwise(lambda bound: arithmetic.cast(bound, INT), bound) for bound in bounds]
    if endpoint:
        bounds[1] = arrays.elementwise(lambda bound: bound + 1, bounds[1])
    return _sample(prelude_draws.integers, rng, bounds, size, INT, s.Flavor.NUMPY)


def methods() -> dict[str, Callable[..., Any]]:
    reals = (
        "random uniform normal standard_normal lognormal exponential standard_exponential weibull triangular gamma beta"
    )
    derived = "standard_gamma chisquare f standard_t standard_cauchy pareto power rayleigh laplace gumbel logistic"
    counts = "negative_binomial", "hypergeometric"
    vectors = "dirichlet", "multinomial", "multivariate_normal"
    return {
        **{name: _method(getattr(prelude_draws, name), REAL) for name in reals.split()},
        **{name: _method(getattr(prelude_draws, name), INT) for name in ("poisson", "binomial", "geometric")},
        **{name: getattr(prelude_draws, name) for name in ("choice", "shuffle", "permutation")},
        **{name: _method(getattr(prelude_derived_draws, name), REAL) for name in derived.split()},
        **{name: _method(getattr(prelude_derived_draws, name), INT) for name in counts},
        **{name: getattr(prelude_derived_draws, name) for name in vectors},
        "integers": _integers,
    }
