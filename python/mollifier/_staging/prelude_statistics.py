"""The statistics of NumPy and SciPy, in the Python that the stager takes: see `prelude`."""

from typing import Any

import numpy as np

from . import heap, maths


def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    deviations = a - np.mean(a, axis, keepdims=True)
    squares = np.sum(deviations * deviations, axis, keepdims=keepdims)
    return squares / np.float64(max(a.size // max(np.size(squares), 1) - ddof, 0))


def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    if np.ndim(weights) != np.ndim(a):
        a, axis = np.moveaxis(np.asarray(a), axis, -1), -1
    total = np.sum(weights, axis)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(np.multiply(a, weights), axis) / total


def ptp(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


def count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.asarray(a).astype(bool), axis)


def _ordered(a: Any, axis: Any) -> Any:
    """Sorted along the first axis, to which `axis` has been moved. A NaN is last."""
    return np.sort(np.ravel(a) if axis is None else np.moveaxis(np.asarray(a), axis, 0), 0) * 1.0


def _unless_nan(ordered: Any, value: Any) -> Any:
    return np.where(np.isnan(ordered[-1]), np.nan, value)


def _quantile(ordered: Any, q: Any) -> Any:
    if not 0 <= q <= 1:
        raise ValueError("Quantiles must be in the range [0, 1]")
    place = q * (len(ordered) - 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return _unless_nan(ordered, below + (above - below) * (place - int(place)))


def quantile(a: Any, q: Any, axis: Any = None) -> Any:
    ordered = _ordered(a, axis)
    return np.array([_quantile(ordered, one) for one in q]) if np.ndim(q) else _quantile(ordered, q)


def percentile(a: Any, q: Any, axis: Any = None) -> Any:
    return quantile(a, np.divide(q, 100), axis)


def median(a: Any, axis: Any = None) -> Any:
    ordered = _ordered(a, axis)
    if len(ordered) == 0:
        return np.sum(ordered, 0) * np.nan
    return _unless_nan(ordered, (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2)


def cov(m: Any, y: Any = None) -> Any:
    rows = np.atleast_2d(m) if y is None else np.vstack([m, y])
    deviations = rows - rows.mean(1, keepdims=True)
    return np.squeeze(deviations @ deviations.T / (rows.shape[1] - 1))


def corrcoef(x: Any, y: Any = None) -> Any:
    covariance = cov(x, y)
    spreads = np.sqrt(np.diagonal(covariance))
    return covariance / spreads[:, None] / spreads


def polyfit(x: Any, y: Any, deg: Any, *, w: Any = None) -> Any:
    """The coefficients are linear in `y`, so NumPy fits each of its entries once."""
    heap.plain((x, deg, w), "an argument of `polyfit` other than `y`", "solve the normal equations")
    return np.polyfit(x, np.eye(len(x)), deg, w=w) @ np.asarray(y)


def bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    maths.require(minlength > 0, "without `minlength`, the length of `bincount` depends on the sample")
    counts = np.zeros(minlength, int if weights is None else float)
    for position, number in enumerate(x):
        if not 0 <= number < minlength:
            raise ValueError("under branchy, `bincount` takes only numbers from 0 and below `minlength`")
        counts[int(number)] += 1 if weights is None else weights[position]
    return counts


def histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    values = np.ravel(a)
    if np.ndim(bins) == 0:
        maths.require(range is not None, "without `range`, the bins of `histogram` depend on the sample")
        bins = np.linspace(range[0], range[1], bins + 1)
    edges = np.array(bins)
    below = np.sum(values[:, None] < edges, 0)
    below[-1] = np.sum(values <= edges[-1])
    return np.diff(below), edges


def nansum(a: Any, axis: Any = None) -> Any:
    return np.sum(np.where(np.isnan(a), 0, a), axis)


def nanmean(a: Any, axis: Any = None) -> Any:
    return nansum(a, axis) / np.sum(~np.isnan(a), axis)


def nanmin(a: Any, axis: Any = None) -> Any:
    return np.fmin.reduce(a, axis)


def nanmax(a: Any, axis: Any = None) -> Any:
    return np.fmax.reduce(a, axis)


def _shift(a: Any, axis: Any) -> Any:
    """What keeps the exponentials from overflowing."""
    largest = np.max(a, axis, keepdims=True)
    return np.where(np.isfinite(largest), largest, 0)


def logsumexp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    shift = _shift(a, axis)
    result = shift + np.log(np.sum(np.exp(a - shift), axis, keepdims=True))
    return result if keepdims else np.squeeze(result, axis)[()]


def log_softmax(x: Any, axis: Any = None) -> Any:
    return x - logsumexp(x, axis, keepdims=True)


def softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(x - _shift(x, axis))
    return weights / np.sum(weights, axis, keepdims=True)
