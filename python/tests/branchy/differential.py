"""Holds a staged program to what CPython gives for the same function."""

import linecache
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from outcomes import outcomes

from mollifier import _native
from mollifier._staging import stage
from mollifier._structure import Layout

Loss = Callable[[Any], Any]

INPUTS = 6
_rng = np.random.default_rng(15)
# Halves are exact, and so give ties, zeros and whole numbers. No derivative is taken there.
TIES = np.vstack([_rng.integers(-6, 7, (20, INPUTS)) / 2, np.zeros(INPUTS), np.full(INPUTS, 1.5)])
GENERIC = _rng.uniform(-3, 3, (18, INPUTS))
POINTS = np.vstack([GENERIC, TIES])
# Derivatives are compared at this many of the first points.
_DIFFERENCED = 5
_STEP = 1e-6


def defined(source: str, name: str, **names: Any) -> Loss:
    """The function `loss` of some source, which can be read as that of a notebook's cell can."""
    file = f"<{name}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names["__name__"] = "generated"
    exec(compile(source, file, "exec"), names)
    return names["loss"]  # type: ignore[no-any-return]


def in_a_loop(case: Loss) -> Loss:
    """A loss that calls `case` under a condition, in a loop that stays one and that some samples leave."""

    def loss(x: Any) -> Any:
        total = 0.0
        for lap in range(INPUTS):
            if x[lap] > -1:
                outputs = np.ravel(case(x + (lap % 3 - 1) / 2))
                total = total / 2 + np.sum(outputs * np.arange(1, len(outputs) + 1))
            if x[lap] > 2:
                break
        return total

    return loss


def text_of(loss: Loss, point: Any = POINTS[0]) -> str:
    return stage(loss, Layout.of(point)[0]).text


def in_python(loss: Loss, point: Any) -> Any:
    """The outputs, or the exception."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        try:
            return np.asarray(loss(point.copy()), float).ravel()
        except Exception as error:
            return error


def _differences(loss: Loss, point: Any, value: Any) -> Any:
    """Central differences, with the axes (output, input). They are NaN where the two sides disagree."""
    columns = []
    for step in np.diag(_STEP * np.maximum(np.abs(point), 1)):
        sides = [in_python(loss, point + sign * step) for sign in (1, -1)]
        above, below = (np.full_like(value, np.nan) if isinstance(side, Exception) else side for side in sides)
        with np.errstate(all="ignore"):
            right, left = (above - value) / step.sum(), (value - below) / step.sum()
            is_smooth = np.isfinite(right) & np.isclose(left, right, 1e-3, 1e-4) & (np.abs(value) < 1e5)
            columns.append(np.where(is_smooth, (left + right) / 2, np.nan))
    return np.transpose(columns)


def assert_agrees(loss: Loss, points: Any = POINTS, *, native: bool = False, tolerance: float = 1e-9) -> None:
    """The values, the points that raise, and both derivatives. Native code must have the interpreter's bits."""
    program = _native.Program(text_of(loss, points[0]))
    found = outcomes(program, points, native=False, precision="f64")
    expected = [in_python(loss, point) for point in points]
    assert not all(isinstance(value, Exception) for value in expected), f"it always raises {expected[0]!r}"
    for index, (point, value) in enumerate(zip(points, expected, strict=True)):
        failure = found.failures.get(index)
        where = f"at {point.tolist()} CPython gives {value!r}, and the program {failure or found.values[index]}"
        assert isinstance(value, Exception) == (failure is not None), where
        assert failure or np.allclose(found.values[index], value, tolerance, tolerance, equal_nan=True), where

    smooth = [index for index in range(len(points)) if index not in found.failures][:_DIFFERENCED]
    smooth = [index for index in smooth if index < len(GENERIC) and np.isfinite(expected[index]).all()]
    differences = np.array([_differences(loss, points[index], expected[index]) for index in smooth])
    known = ~np.isnan(differences)
    for mode in ("forward", "reverse") if smooth else ():
        slopes = outcomes(program, points[smooth], gradients=mode, native=False, precision="f64").gradients
        np.testing.assert_allclose(slopes[known], differences[known], 1e-3, 1e-4, err_msg=mode)
        if native:
            compiled = outcomes(program, points[smooth], gradients=mode, native=True, precision="f64").gradients
            np.testing.assert_array_equal(compiled, slopes, err_msg=f"native {mode}")
    if native:
        compiled = outcomes(program, points, native=True, precision="f64")
        np.testing.assert_array_equal(compiled.values, found.values, err_msg="native")
        assert compiled.failures == found.failures
