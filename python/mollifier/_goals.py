"""Constraints and functions of means, from SciPy's forms and our own to that of the native module."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._native import Error
from ._structure import Floats, Layout, Shape, as_floats

Row = dict[str, Any]


@dataclass(frozen=True)
class MeanConstraint:
    """`lb <= fun(means) <= ub`, where `means` are those of the loss's outputs over its random draws.

    `fun` is the index of an output, or a smooth function of the array of means. If that returns several numbers, give
    `lb` or `ub` for each. `MeanConstraint(1, ub=0.05)` keeps the mean of output 1 at or below 0.05.
    """

    fun: Any
    lb: Any = -math.inf
    ub: Any = math.inf


def _numbers(
    name: str, function: Callable[[Any], Any], read: Callable[[Floats], Any], count: int
) -> Callable[[bytearray], bytes]:
    """`function` from and to the buffers of the native module."""

    def call(flat: bytearray) -> bytes:
        values = as_floats(function(read(np.frombuffer(flat))), f"the value of {name}")
        if values.size != count:
            raise Error(f"{name} returned {values.size} numbers, but {count} were expected")
        return values.tobytes()

    return call


def _limits(name: str, lb: Any, ub: Any, count: int | None = None) -> Floats:
    """A row for each of `count` numbers, or for as many as the limits say."""
    low = as_floats(-math.inf if lb is None else lb, f"lb of {name}").ravel()
    high = as_floats(math.inf if ub is None else ub, f"ub of {name}").ravel()
    count = max(low.size, high.size) if count is None else count
    if not {low.size, high.size} <= {1, count}:
        raise Error(f"{name} has {count} values, but {low.size} in lb and {high.size} in ub")
    return np.stack([np.broadcast_to(low, count), np.broadcast_to(high, count)], -1)


def _row(kind: str, limits: Floats, **content: object) -> Row:
    return {"kind": kind, "limits": limits.tobytes(), "coefficients": None, "output": None, "function": None} | content


def _means(outputs: Shape) -> Callable[[Floats], Any]:
    return lambda flat: flat.reshape(outputs)[()]


def _on_means(name: str, given: MeanConstraint, outputs: Shape) -> Iterator[Row]:
    if callable(given.fun):
        limits = _limits(name, given.lb, given.ub)
        yield _row("means", limits, function=_numbers(name, given.fun, _means(outputs), len(limits)))
        return
    try:
        chosen = np.ravel(np.arange(math.prod(outputs)).reshape(outputs or 1)[given.fun])
    except IndexError:
        advice = "" if outputs else "; if it returns several numbers, say how many with outputs="
        raise Error(f"{name} is on output {given.fun!r}, but the loss's value has shape {outputs}{advice}") from None
    for output, limits in zip(chosen.tolist(), _limits(name, given.lb, given.ub, chosen.size), strict=True):
        yield _row("output", limits, output=output)


def _linear(name: str, given: Any, layout: Layout) -> Iterator[Row]:
    matrix = np.atleast_2d(as_floats(given.A.toarray() if hasattr(given.A, "toarray") else given.A, f"A of {name}"))
    if matrix.shape[1:] != (layout.size,):
        raise Error(f"A of {name} has shape {matrix.shape}, but there are {layout.size} inputs")
    for coefficients, limits in zip(matrix, _limits(name, given.lb, given.ub, len(matrix)), strict=True):
        yield _row("linear", limits, coefficients=coefficients.tobytes())


def _on_inputs(name: str, given: Any, layout: Layout, start: bytes) -> Row:
    if isinstance(given, Mapping):
        kind = str(given.get("type")).lower()
        if kind not in ("eq", "ineq") or not callable(given.get("fun")) or set(given) - {"type", "fun", "args", "jac"}:
            raise Error(
                f"{name} must have the type 'eq' or 'ineq', a function 'fun', and perhaps 'args', but is {given!r:.80}"
            )
        lb, ub = 0, 0 if kind == "eq" else math.inf

        def function(x: Any) -> Any:
            return given["fun"](x, *given.get("args", ()))

    elif all(hasattr(given, key) for key in ("fun", "lb", "ub")):
        function = given.fun
        lb = given.lb
        ub = given.ub
    else:
        forms = "a dict as in SciPy, a LinearConstraint, a NonlinearConstraint or a mollifier.MeanConstraint"
        raise Error(f"{name} must be {forms}, but is {given!r:.80}")
    count = as_floats(function(layout.unflatten(np.frombuffer(start).copy())), f"the value of {name}").size
    return _row("inputs", _limits(name, lb, ub, count), function=_numbers(name, function, layout.unflatten, count))


def goal(settings: Mapping[str, Any], layout: Layout, start: bytes, outputs: Shape) -> dict[str, Any]:
    given = settings.get("constraints")
    if given is None:
        given = []
    rows: list[Row] = []
    for number, one in enumerate([given] if isinstance(given, Mapping) or not isinstance(given, Iterable) else given):
        name = f"constraint {number}"
        if np.any(getattr(one, "keep_feasible", False)):
            raise Error(f"keep_feasible cannot be obeyed for {name}; let the loss return inf where it cannot be run")
        if isinstance(one, MeanConstraint):
            rows += _on_means(name, one, outputs)
        elif hasattr(one, "A"):
            rows += _linear(name, one, layout)
        else:
            rows.append(_on_inputs(name, one, layout, start))
    of_means = settings.get("of_means")
    if of_means is not None and not callable(of_means):
        raise Error(f"of_means must be a function of the array of means, but is {of_means!r:.80}")
    return {"constraints": rows, "of_means": of_means and _numbers("of_means", of_means, _means(outputs), 1)}
