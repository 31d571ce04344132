"""NumPy's functions that are made of others, in the Python that the stager takes: see `prelude`."""

from typing import Any

import numpy as np

from . import heap, maths, prelude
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


def _is_less(a: Any, b: Any) -> Any:
    """`_is_before` as a condition, and without a swap of two NaN."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    if np.ndim(a) == 1:
        line = np.array(a)
        prelude.sort_numbers(line, _is_before)
        return line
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
        orders[index] = prelude.order_of(lines[index], _is_less)
    return _restored(orders, shape, axis)


def _accumulate_line(ufunc: Any, line: Any) -> Any:
    for index in range(1, len(line)):
        line[index] = ufunc(line[index - 1], line[index])
    return line


def accumulate(ufunc: Any, a: Any, axis: Any = 0) -> Any:
    a = np.asarray(a)
    if a.dtype == bool and (ufunc is np.add or ufunc is np.multiply):
        a = a.astype(int)
    if a.ndim == 1:
        return _accumulate_line(ufunc, a.copy())
    lines, shape = _lines(a, axis)
    for line in lines:
        _accumulate_line(ufunc, line)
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


def uneven_product(a: Any, b: Any) -> Any:
    """`a @ b`, where the first axis of one has no one length."""
    a, b = np.asarray(a), np.asarray(b)
    maths.require(a.ndim == 1 or b.ndim == 1, "the length of a matrix in a product of two depends on the sample")
    if b.ndim == 2:
        return np.sum(a[:, None] * b, 0)
    if a.shape[-1] != len(b):
        raise ValueError("matmul: the shapes do not fit")
    return np.sum(a * b, -1)


def kron(a: Any, b: Any) -> Any:
    rows, columns = np.atleast_2d(a), np.atleast_2d(b)
    maths.require(rows.ndim == columns.ndim == 2, "`kron` is compiled only for vectors and matrices")
    blocks = rows[:, None, :, None] * columns[:, None, :]
    return blocks.reshape(len(rows) * len(columns), -1) if max(np.ndim(a), np.ndim(b)) == 2 else blocks.ravel()


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    long, short = (np.asarray(a), np.asarray(v)) if len(a) >= len(v) else (np.asarray(v), np.asarray(a))
    padded = np.pad(long, len(short) - 1)
    full = np.array([padded[k : k + len(short)] @ short[::-1] for k in range(len(long) + len(short) - 1)])
    first = {"full": 0, "same": (len(short) - 1) // 2, "valid": len(short) - 1}[mode]
    return full if mode == "full" else full[first : first + len(long) if mode == "same" else len(long)]


def gradient(f: Any, spacing: Any = 1.0) -> Any:
    maths.require(np.ndim(f) == 1, "`gradient` is compiled only for a vector")
    widths = np.diff(spacing) if np.ndim(spacing) else np.full(len(f) - 1, spacing)
    slopes = np.diff(f) / widths
    inner = (slopes[:-1] * widths[1:] + slopes[1:] * widths[:-1]) / (widths[1:] + widths[:-1])
    return np.concatenate([slopes[:1], inner, slopes[-1:]])


def _slab(a: Any, end: Any, axis: Any) -> Any:
    """What `diff` puts at one end of `a`."""
    if end is None:
        return np.take(a, np.arange(0), axis)
    return np.asarray(end) if np.ndim(end) else np.full((*a.shape[:axis], 1, *a.shape[axis + 1 :]), end)


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    """It moves no axis, so that the first may be uneven."""
    a = np.asarray(a)
    if not -a.ndim <= axis < a.ndim:
        raise ValueError("the axis is out of bounds")
    axis %= a.ndim
    if prepend is not None or append is not None:
        a = np.concatenate([_slab(a, prepend, axis), a, _slab(a, append, axis)], axis)
    before = (slice(None),) * axis
    for _ in range(n):
        later = a[(*before, slice(1, None))]
        earlier = a[(*before, slice(-1))]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2, -1)


def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = np.positive(a) if low is None else np.maximum(a, low)
    a = a if high is None else np.minimum(a, high)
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


def isin(element: Any, test_elements: Any) -> Any:
    return np.any(np.expand_dims(element, -1) == np.ravel(test_elements), -1)


def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if np.asarray(x).dtype != float:
        return np.array(x)[()]
    largest = np.finfo(float).max
    x = np.where(np.equal(x, np.inf), largest if posinf is None else posinf, x)
    x = np.where(np.equal(x, -np.inf), -largest if neginf is None else neginf, x)
    return np.where(np.isnan(x), nan, x)


def sinc(x: Any) -> Any:
    angle = np.pi * np.where(np.equal(x, 0), 1e-20, x)
    return np.sin(angle) / angle


def flatnonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


def unravel_index(indices: Any, shape: Any) -> Any:
    if np.any((indices < 0) | (indices >= np.prod(shape))):
        raise ValueError("an index is out of bounds")
    return tuple([indices // int(np.prod(shape[axis + 1 :])) % shape[axis] for axis in range(len(shape))])


def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return arr[tuple(key)]


def meshgrid(x: Any, y: Any, *, indexing: Any = "xy") -> Any:
    first, second = np.broadcast_to(x, (len(y), len(x))), np.broadcast_to(y, (len(x), len(y))).T
    return (first.copy(), second.copy()) if indexing == "xy" else (first.T.copy(), second.T.copy())


def fill_diagonal(a: Any, val: Any) -> None:
    a[(np.arange(min(a.shape)),) * a.ndim] = val


def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    np.positive(src, out=dst, where=where)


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
    for bit in reversed(range(int(s.bounds_of(len(xp))[1] - 2).bit_length())):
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
    if x.ndim == 2 and axis is None and not keepdims and ord in (1, np.inf):
        return np.abs(x).sum(0 if ord == 1 else 1).max()
    maths.require(x.ndim == 1 or isinstance(axis, int), "this norm of a matrix is not compiled")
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


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    """The solution is linear in `b`, so NumPy solves for each of its entries once."""
    heap.plain((a, rcond), "the matrix of `lstsq`", "solve the normal equations")
    inverse, squares, rank, singular_values = np.linalg.lstsq(a, np.eye(len(a)), rcond)
    x = inverse @ np.asarray(b)
    if len(squares):
        squares = np.atleast_1d(np.sum((np.asarray(b) - np.asarray(a) @ x) ** 2, 0))
    return x, squares, rank, singular_values


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a)))


def det(a: Any) -> Any:
    a = _square(a)
    return _eliminate(a) * np.prod(np.diagonal(a))


def cholesky(a: Any) -> Any:
    lower = np.tril(_square(a))
    for column in range(len(lower)):
        if not s.less(0, lower[column, column]):
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        lower[:, column] /= np.sqrt(lower[column, column])
        for later in range(column + 1, len(lower)):
            for row in range(later, len(lower)):
                lower[row, later] -= lower[row, column] * lower[later, column]
    return lower


def matrix_power(a: Any, n: Any) -> Any:
    factor = inv(a) if n < 0 else np.asarray(a)
    power = np.eye(len(factor), dtype=factor.dtype)
    for _ in range(abs(n)):
        power = power @ factor
    return power
