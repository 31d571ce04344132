"""NumPy's functions that work on the entries or the positions of arrays directly. `prelude_arrays` has the others."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import (
    access,
    arithmetic,
    arrays,
    calls,
    control,
    heap,
    iteration,
    linear_algebra,
    lists,
    masked,
    maths,
    prelude_arrays,
    prelude_statistics,
    ragged,
)
from . import scalars as s
from .arrays import as_array
from .buffers import kind_of_dtype
from .code import REAL
from .state import Raised, natively, state

Function = Callable[..., Any]
_KEEP_A_VECTOR = "ravel", "moveaxis", "transpose", "atleast_1d"


def _kind(dtype: Any, default: str) -> str:
    return default if dtype is None else kind_of_dtype(natively(np.dtype, heap.plain(dtype, "a dtype")))


def ufunc(function: np.ufunc) -> Function | None:
    if function is np.matmul:
        return linear_algebra.matmul
    if function.__name__ not in maths.UFUNCS:
        return None

    def on_entries(*entries: Any) -> Any:
        return maths.UFUNCS[function.__name__](*entries) if arithmetic.is_staged(*entries) else function(*entries)

    def apply(*args: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
        operands = args[: function.nin]
        if len(args) not in (function.nin, function.nin + 1):
            raise Raised(TypeError(f"{function.__name__}() takes {function.nin} arguments"))
        if state.frame is not None and not state.frame.is_internal:
            arrays.refuse_labelled(*operands)
        out = args[-1] if len(args) > function.nin else out
        if dtype is not None:
            operands = tuple(_array(operand, dtype, copy=False) for operand in operands)
        result = masked.elementwise(on_entries, *operands)
        if out is None:
            maths.require(where is True, "`where=` without `out=` leaves entries without a value")
            return result
        if s.widest([ragged.kind_of(out), ragged.kind_of(result)]) != ragged.kind_of(out):
            raise Raised(TypeError("cannot cast the result to the array's dtype; make the array with floats"))
        access.set_item(out, ..., result if where is True else _where(where, result, out))
        return out

    return apply


def _along(a: Any, axis: Any, keepdims: bool, line: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    if ragged.is_uneven(a):
        return ragged.along(ragged.of(a), axis, keepdims, line)
    return arrays.along(as_array(a), axis, keepdims, line)


def _require_entries(count: Any) -> None:
    s.fail_if(s.equal(count, 0), ValueError("an array without entries has no least or greatest"))


def _reduction(function: np.ufunc, start: Any) -> Function:
    """`start` is what it gives for no entries, if anything."""

    def reduce(a: Any, axis: Any = None, *, dtype: Any = None, keepdims: bool = False, initial: Any = None) -> Any:
        first = start if initial is None else initial
        a = a if dtype is None else _array(a, dtype, copy=False)
        if isinstance(a, masked.Masked) and axis is None and not keepdims:
            if first is None:
                _require_entries(a.size)
            bound = {REAL: np.inf, s.INT: s.MAX_INT, s.MASK: True}[a.kind]
            other_bound = False if a.kind == s.MASK else -bound
            a = a.filled(start if start is not None else bound if function is np.minimum else other_bound)
        step = ufunc(function)
        assert step is not None

        def line(count: Any, entry: Callable[[Any], Any]) -> Any:
            if first is not None:
                return control.fold(count, first, lambda total, index: step(total, entry(index)))
            _require_entries(count)
            return control.fold(count - 1, entry(0), lambda total, index: step(total, entry(index + 1)))

        return _along(a, axis, keepdims, line)

    return reduce


def _ufunc_reduce(function: np.ufunc, a: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return _reduction(function, function.identity)(a, axis, keepdims=keepdims)


_sum = _reduction(np.add, 0)


def _size(a: Any) -> Any:
    return a.size if isinstance(a, ragged.Uneven) else _any_array(a).size


def _any_array(a: Any) -> Any:
    return ragged.of(a) if ragged.is_uneven(a) else as_array(a)


def _mean(a: Any, axis: Any = None, *, dtype: Any = None, keepdims: bool = False) -> Any:
    total = _sum(a, axis, dtype=dtype, keepdims=keepdims)
    count = _size(a) // arithmetic.greatest(_size(total), 1)
    return masked.elementwise(maths.UFUNCS["divide"], total, count)


def _arg_extreme(is_better: Callable[[Any, Any], Any]) -> Function:
    def find(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        def line(count: Any, entry: Callable[[Any], Any]) -> Any:
            _require_entries(count)

            def step(best: tuple[Any, Any], index: Any) -> tuple[Any, Any]:
                value = entry(index + 1)
                # The first NaN wins.
                wins = s.both(
                    s.either(s.relation(is_better, value, best[1]), maths.is_nan(value)), s.equal(best[1], best[1])
                )
                return s.select(wins, index + 1, best[0]), s.select(wins, value, best[1])

            found = control.fold(count - 1, (0, entry(0)), step)[0]
            return found.bounded(0, s.bounds_of(count)[1] - 1) if isinstance(found, s.Scalar) else found

        return _along(a, axis, keepdims, line)

    return find


def _array(a: Any, dtype: Any = None, *, copy: bool = True) -> Any:
    source = _any_array(a)
    kind = _kind(dtype, source.kind)
    if not (copy or kind != source.kind or lists.is_list(a)):
        return source
    return source.copy(kind) if isinstance(source, ragged.Ragged) else arrays.copy(source, kind)


def _astype(a: Any, dtype: Any, *, copy: bool = True) -> Any:
    result = _array(a, dtype, copy=copy)
    return result if result.ndim else result.at(0)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    shape = natively(np.broadcast_shapes, heap.plain(shape, "the shape of an array"))
    return arrays.copy(as_array(fill_value).broadcast(shape), _kind(dtype, as_array(fill_value).kind))


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    like = as_array(a)
    dtype = arrays.DTYPES[_kind(dtype, like.kind)]
    return np.full(like.shape, fill_value, dtype) if heap.is_plain(fill_value) else _full(like.shape, fill_value, dtype)


def _where(condition: Any, *sides: Any) -> Any:
    if not sides:
        return masked.nonzero(condition)
    kind = s.widest(s.kind_of(side) or ragged.kind_of(side) for side in sides)
    return masked.elementwise(lambda on, yes, no: s.widened(s.select(s.nonzero(on), yes, no), kind), condition, *sides)


def _round(a: Any, decimals: int = 0) -> Any:
    digits = heap.plain(decimals, "the number of digits")
    return masked.elementwise(
        lambda x: maths.round_to(x, digits) if arithmetic.is_staged(x) else np.round(x, digits), a
    )


def _item(a: Any) -> Any:
    natively(as_array(a).positions.item)
    return s.with_flavor(as_array(a).at(0), s.Flavor.PYTHON)


def _tolist(a: Any) -> Any:
    if isinstance(a, ragged.Uneven) and a.ndim == 1:
        return calls.prelude("python_numbers", a)
    return [_tolist(row) for row in iteration.unpacked(a)] if as_array(a).ndim else _item(a)


def _take(a: Any, indices: Any, axis: Any = None) -> Any:
    if heap.is_plain(indices):
        return _rearranging(np.take)(a, indices, axis)
    maths.require(axis in (None, 0), "`take` with such indices is compiled only for the first axis")
    return arrays.get(_rearranging(np.ravel)(a) if axis is None else as_array(a), indices)


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    array = as_array(a)
    if isinstance(shift, s.Scalar) and array.ndim == 1:
        return arrays.tabulate(array.shape, lambda index: array.at((index - lists.as_integer(shift)) % array.size))
    return _rearranging(np.roll)(a, shift, axis)


def _rearranging(function: Function) -> Function:
    """A function that only moves the entries of its first argument."""

    def apply(a: Any, *args: Any, **kwargs: Any) -> Any:
        heap.plain((args, kwargs), f"an argument of `{function.__name__}`")
        if ragged.is_uneven(a) and function.__name__ in _KEEP_A_VECTOR and _any_array(a).ndim == 1:
            return _array(a, copy=False)
        array = _array(a, copy=False) if isinstance(a, lists.StoredList) and not ragged.is_uneven(a) else as_array(a)
        positions = natively(function, array.positions, *args, **kwargs)
        result = array.rearranged(positions)
        return result if isinstance(positions, np.generic) or not s.kind_of(result) else as_array(result)

    return apply


def _assembling(function: Function, takes_sequence: bool, count: int = 1) -> Function:
    """A function that makes an array of zeros and of the entries of `count` arguments, or of a sequence of arrays."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        if function in (np.stack, np.vstack) and isinstance(args[0], lists.StoredList) and not (args[1:] or kwargs):
            rows = _array(args[0])
            if rows.ndim == 2 or function is np.stack:
                return rows
        parts = [as_array(part) for part in (iteration.unpacked(args[0]) if takes_sequence else args[:count])]
        heap.plain((args[count:], kwargs), f"an argument of `{function.__name__}`")
        maths.require(kwargs.keys() <= {"axis", "k", "mode", "pad_width"}, "this keyword is not compiled")
        mode = kwargs.get("mode", args[2] if function is np.pad and len(args) > 2 else "constant")
        maths.require(mode in ("constant", "edge", "wrap", "reflect", "symmetric"), "this mode is not compiled")
        # Position 0 holds the zero.
        pool = arrays.empty([1 + sum(part.size for part in parts)], s.widest(part.kind for part in parts))
        pool.buffer.store(0, False)
        places: list[Any] = []
        for part in parts:
            first = 1 + sum(place.size for place in places)
            places.append(np.arange(first, first + part.size).reshape(part.shape))
            arrays.assign(pool.view(places[-1]), part)
        positions = natively(function, *([places] if takes_sequence else places), *args[count:], **kwargs)
        return arrays.copy(pool.view(positions))

    return apply


def vectorized(function: Any, *operands: Any) -> Any:
    parts = [as_array(operand) for operand in operands]
    shape = natively(np.broadcast_shapes, *(part.shape for part in parts))
    columns = [part.view(part.broadcast(shape).positions.ravel()) for part in parts]
    results = as_array(iteration.as_list(calls.prelude("mapped", function, *columns)))
    return results.view(results.positions.reshape(shape))


_VIEWS = "reshape ravel transpose squeeze expand_dims moveaxis swapaxes flip flipud fliplr diagonal broadcast_to"
_COPIES = "atleast_1d atleast_2d tile repeat split array_split delete rot90"
_COMPOSED = """sort argsort cumsum cumprod outer inner vdot cross kron trace diff gradient trapezoid convolve clip
    select isclose allclose array_equal isin nan_to_num polyval linspace searchsorted digitize interp flatnonzero
    unravel_index take_along_axis meshgrid fill_diagonal copyto sinc"""
_STATISTICS = """var std average ptp count_nonzero quantile percentile median cov corrcoef bincount histogram
    nansum nanmean nanmin nanmax polyfit"""
_LINEAR_ALGEBRA = "norm solve lstsq inv det cholesky matrix_power"
_DIRECT: dict[str, Function] = {
    "sum": _sum,
    "mean": _mean,
    "min": _reduction(np.minimum, None),
    "max": _reduction(np.maximum, None),
    "prod": _reduction(np.multiply, 1),
    "any": _reduction(np.logical_or, False),
    "all": _reduction(np.logical_and, True),
    "argmin": _arg_extreme(operator.lt),
    "argmax": _arg_extreme(operator.gt),
    "round": _round,
    "take": _take,
    "dot": linear_algebra.dot,
    "copy": lambda a: _array(a),
}


def functions() -> dict[Any, Function]:
    named: dict[str, Function] = {
        **_DIRECT,
        **{name: _rearranging(getattr(np, name)) for name in f"{_VIEWS} {_COPIES}".split()},
        **{name: getattr(prelude_arrays, name) for name in _COMPOSED.split()},
        **{name: getattr(prelude_statistics, name) for name in _STATISTICS.split()},
        **{
            name: _assembling(getattr(np, name), True)
            for name in ["concatenate", "stack", "vstack", "hstack", "column_stack", "dstack"]
        },
        **{name: _assembling(getattr(np, name), False) for name in ("pad", "diag", "triu", "tril")},
        **{name: _DIRECT[same] for name, same in (("amin", "min"), ("amax", "max"), ("around", "round"))},
        "append": _assembling(np.append, False, 2),
        "trapz": prelude_arrays.trapezoid,
        "array": _array,
        "asarray": lambda a, dtype=None: _array(a, dtype, copy=False),
        "fromiter": lambda items, dtype, count=-1: _array(calls.prelude("first_items", items, count), dtype),
        "real": lambda val: val,
        "fix": lambda x: masked.elementwise(arithmetic.trunc, x),
        "nonzero": masked.nonzero,
        "einsum": linear_algebra.einsum,
        "full": _full,
        "full_like": _full_like,
        "zeros_like": lambda a, dtype=None: _full_like(a, 0, dtype),
        "empty_like": lambda a, dtype=None: _full_like(a, 0, dtype),
        "ones_like": lambda a, dtype=None: _full_like(a, 1, dtype),
        "where": _where,
        "roll": _roll,
        "shape": lambda a: _any_array(a).shape,
        "ndim": lambda a: _any_array(a).ndim,
        "size": _size,
        "isscalar": lambda a: isinstance(a, s.Scalar),
        **{name: functools.partial(_astype, dtype=getattr(np, name)) for name in ("float64", "int64", "bool_")},
    }
    # NumPy has renamed some between its versions.
    table = {vars(np)[name]: function for name, function in named.items() if name in vars(np)}
    return table | {getattr(np.linalg, name): getattr(prelude_arrays, name) for name in _LINEAR_ALGEBRA.split()}


def methods() -> dict[str, Function]:
    shared = "argsort cumsum cumprod trace clip searchsorted"
    moving = "reshape ravel flatten transpose squeeze swapaxes diagonal repeat"
    return {
        **_DIRECT,
        **{name: getattr(prelude_arrays, name) for name in shared.split()},
        **{name: _rearranging(getattr(np.ndarray, name)) for name in moving.split()},
        "copy": lambda a: a if isinstance(a, s.Scalar) else _array(a),
        "var": prelude_statistics.var,
        "std": prelude_statistics.std,
        "nonzero": masked.nonzero,
        "sort": prelude_arrays.sort_in_place,
        "fill": prelude_arrays.fill,
        "astype": _astype,
        "item": _item,
        "tolist": _tolist,
        "is_integer": lambda x: s.relation(operator.eq, x, arithmetic.floor(x)),
    }


UFUNC_METHODS: dict[str, Function] = {
    "reduce": _ufunc_reduce,
    "accumulate": prelude_arrays.accumulate,
    "outer": prelude_arrays.ufunc_outer,
    "at": prelude_arrays.ufunc_at,
}
