"""NumPy's functions that are made of others, in the Python that the stager takes: see `prelude`."""

import operator
from typing import Any

import numpy as np

from . import maths, prelude
from . import scalars as s


def _is_before(a: Any, b: Any) -> Any:
    """NumPy sorts NaN last."""
    return s.either(s.less(a, b), maths.is_nan(b))


def _lines(array: Any, axis: Any) -> Any:
    """A copy with the lines along `axis` as rows, and the shape that has that axis last."""
    moved = np.ravel(array) if axis is None else np.moveaxis(np.asarray(array), axis, -1)
    return moved.copy().reshape(-1, moved.shape[-1]), moved.shape


def _restored(lines: Any, shape: Any, axis: Any) -> Any:
    return np.moveaxis(lines.reshape(shape), -1, -1 if axis is None else axis)


def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    lines, shape = _lines(a, axis)
    for line in lines:
        prelude.sort_numbers(line, _is_before)
    return _restored(lines, shape, axis)


def sort_in_place(a: Any, axis: Any = -1, kind: Any = None) -> None:
    a[...] = sort(a, axis)


def fill(a: Any, value: Any) -> None:
    a[...] = value


def argsort(a: Any, axis: Any = -1, kind: Any = None, stable: Any = None) -> Any:
    lines, shape = _lines(a, axis)
    orders = np.zeros(lines.shape, int)
    for index in range(len(lines)):
        orders[index] = prelude.order_of(lines[index], operator.lt)
    return _restored(orders, shape, axis)


def accumulate(ufunc: Any, a: Any, axis: Any = 0) -> Any:
    lines, shape = _lines(a, axis)
    if lines.dtype == bool and (ufunc is np.add or ufunc is np.multiply):
        lines = lines.astype(int)
    for line in lines:
        for index in range(1, len(line)):
            line[index] = ufunc(line[index - 1], line[index])
    return _restored(lines, shape, axis)


def cumsum(a: Any, axis: Any = None) -> Any:
    return accumulate(np.add, a, axis)


def cumprod(a: Any, axis: Any = None) -> Any:
    return accumulate(np.multiply, a, axis)


def ufunc_outer(ufunc: Any, a: Any, b: Any) -> Any:
    return ufunc(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), b)


def ufunc_at(ufunc: Any, a: Any, indices: Any, b: Any) -> None:
    for index, operand in zip(indices, np.broadcast_to(b, np.shape(indices) + a.shape[1:]), strict=True):
        a[index] = ufunc(a[index], operand)


def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


def inner(a: Any, b: Any) -> Any:
    return np.dot(a, np.transpose(b))


def vdot(a: Any, b: Any) -> Any:
    return np.ravel(a) @ np.ravel(b)


def cross(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def trace(a: Any) -> Any:
    return np.diagonal(a).sum(-1)


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    deviations = np.asarray(a) - np.mean(a, axis, keepdims=True)
    squares = np.sum(deviations * deviations, axis, keepdims=keepdims)
    return squares / (deviations.size // np.size(squares) - ddof)


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def average(a: Any, *, weights: Any = None) -> Any:
    return np.mean(a) if weights is None else np.sum(np.multiply(a, weights)) / np.sum(weights)


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.asarray(a).astype(bool), axis)


def quantile(a: Any, q: Any) -> Any:
    return interp(np.multiply(q, np.size(a) - 1), np.arange(np.size(a)), sort(a, None))


def percentile(a: Any, q: Any) -> Any:
    return quantile(a, np.divide(q, 100))


def median(a: Any) -> Any:
    return quantile(a, 0.5)


def diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    a = np.moveaxis(np.asarray(a), axis, 0)
    for _ in range(n):
        a = a[1:] != a[:-1] if a.dtype == bool else a[1:] - a[:-1]
    return np.moveaxis(a, 0, axis)


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2, -1)


def clip(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    a = np.asarray(a) if min is None else np.maximum(a, min)
    a = a if max is None else np.minimum(a, max)
    if out is None:
        return a
    out[...] = a
    return out


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (np.abs(np.subtract(a, b)) <= atol + rtol * np.abs(b)) & np.isfinite(b) | np.equal(a, b)


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(isclose(a, b, rtol, atol)))


def array_equal(a: Any, b: Any) -> Any:
    return np.shape(a) == np.shape(b) and bool(np.all(np.equal(a, b)))


def polyval(p: Any, x: Any) -> Any:
    total = np.multiply(x, 0)
    for coefficient in p:
        total = total * x + coefficient
    return total


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    return start + np.multiply.outer(np.linspace(0, 1, num, endpoint), np.subtract(stop, start))


def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    return np.sum((np.less if side == "left" else np.less_equal)(a, np.expand_dims(v, -1)), -1)


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    if bins[0] > bins[-1]:
        return len(bins) - searchsorted(np.flip(bins), x, "left" if right else "right")
    return searchsorted(bins, x, "left" if right else "right")


def _interpolated(x: Any, xp: Any, fp: Any) -> Any:
    """It is continuous, so that its search has no conditions."""
    if len(xp) == 1:
        return fp[0] + 0.0
    x = np.minimum(np.maximum(x, xp[0]), xp[-1])
    cell = 0
    for bit in reversed(range((len(xp) - 2).bit_length())):
        probe = min(cell + 2**bit, len(xp) - 2)
        cell = s.select(s.less_eq(xp[probe], x), probe, cell)
    width = xp[cell + 1] - xp[cell]
    share = s.select(s.less(0, width), x - xp[cell], 1.0) / s.select(s.less(0, width), width, 1.0)
    return fp[cell] + share * (fp[cell + 1] - fp[cell])


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xp, fp = np.asarray(xp), np.asarray(fp)
    if len(xp) != len(fp):
        raise ValueError("fp and xp are not of the same length")
    y = np.array([_interpolated(point, xp, fp) for point in np.ravel(x)]).reshape(np.shape(x))
    y = y if left is None else np.where(np.less(x, xp[0]), left, y)
    return (y if right is None else np.where(np.greater(x, xp[-1]), right, y))[()]


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.asarray(x)
    if ord is None or ord == "fro":
        return np.sqrt(np.sum(x * 1.0 * x, axis, keepdims=keepdims))
    maths.require(x.ndim == 1 or isinstance(axis, int), "of the norms of a matrix, only Frobenius's is compiled")
    if ord == 0:
        return np.sum(x != 0, axis, keepdims=keepdims) * 1.0
    if abs(ord) == np.inf:
        return (np.max if ord > 0 else np.min)(np.abs(x), axis, keepdims=keepdims)
    return np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _eliminate(rows: Any) -> Any:
    """Gaussian elimination with partial pivoting, in place. It returns the sign of the permutation.

    The solution does not depend on the pivots, so their choice is no condition.
    """
    sign = 1.0
    for column in range(len(rows)):
        for below in range(column + 1, len(rows)):
            swaps = s.less(abs(rows[column, column]), abs(rows[below, column]))
            pivots, others = np.where(swaps, rows[below], rows[column]), np.where(swaps, rows[column], rows[below])
            rows[column], rows[below] = pivots, others
            sign = s.select(swaps, -sign, sign)
        pivot = rows[column, column]
        for below in range(column + 1, len(rows)):
            rows[below] -= rows[below, column] / s.select(s.equal(pivot, 0), 1.0, pivot) * rows[column]
    return sign


def _square(a: Any) -> Any:
    a = np.array(a, float)
    maths.require(a.ndim <= 2, "a stack of matrices is not compiled")
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("the matrix must be square")
    return a


def solve(a: Any, b: Any) -> Any:
    a = _square(a)
    n = len(a)
    rows = np.column_stack([a, b])
    _eliminate(rows)
    for row in range(n - 1, -1, -1):
        if s.equal(rows[row, row], 0):
            raise np.linalg.LinAlgError("Singular matrix")
        rows[row, n:] /= rows[row, row]
        for above in range(row):
            rows[above, n:] -= rows[above, row] * rows[row, n:]
    return rows[:, n:].reshape(np.shape(b)).copy()


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def det(a: Any) -> Any:
    a = _square(a)
    return _eliminate(a) * np.prod(np.diagonal(a))
