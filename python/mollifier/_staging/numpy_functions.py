"""NumPy's functions that work on the entries or the positions of arrays directly. `prelude_arrays` has the others."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from . import arithmetic, arrays, calls, control, heap, iteration, linear_algebra, lists, masked, maths, prelude_arrays
from . import scalars as s
from .arrays import as_array
from .buffers import kind_of_dtype
from .code import REAL
from .state import Raised, Refusal, natively

Function = Callable[..., Any]


def _kind(dtype: Any, default: str) -> str:
    return default if dtype is None else kind_of_dtype(natively(np.dtype, heap.plain(dtype, "a dtype")))


def ufunc(function: np.ufunc) -> Function | None:
    if function is np.matmul:
        return linear_algebra.matmul
    if function.__name__ not in maths.UFUNCS:
        return None

    def on_entries(*entries: Any) -> Any:
        return maths.UFUNCS[function.__name__](*entries) if arithmetic.is_staged(*entries) else function(*entries)

    def apply(*operands: Any, out: Any = None) -> Any:
        if len(operands) != function.nin:
            raise Refusal(f"`{function.__name__}` has {len(operands)} arguments", "name the result with `out=`")
        result = masked.elementwise(on_entries, *operands)
        if out is None:
            return result
        arrays.write(as_array(out), result)
        return out

    return apply


def _reduction(function: np.ufunc, start: Any) -> Function:
    """`start` is what it gives for no entries, if anything."""

    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None) -> Any:
        first = start if initial is None else initial
        if isinstance(a, masked.Masked):
            if first is None:
                s.fail_if(s.equal(a.length(), 0), ValueError("zero-size array to reduction operation"))
            bound = np.inf if a.entries.kind == REAL else s.MAX_INT
            a = a.filled(start if start is not None else bound if function is np.minimum else -bound)
        step = ufunc(function)
        assert step is not None

        def line(count: int, entry: Callable[[Any], Any]) -> Any:
            if first is not None:
                return control.fold(count, first, lambda total, index: step(total, entry(index)))
            if count == 0:
                raise Raised(ValueError("zero-size array to reduction operation"))
            return control.fold(count - 1, entry(0), lambda total, index: step(total, entry(index + 1)))

        return arrays.along(as_array(a), axis, keepdims, line)

    return reduce


def _ufunc_reduce(function: np.ufunc, a: Any, axis: Any = 0, *, keepdims: bool = False) -> Any:
    return _reduction(function, function.identity)(a, axis, keepdims=keepdims)


def _list_total(name: str, function: Function) -> Function:
    """A list whose length depends on the sample is no array, but has a sum, a mean and extremes."""

    @functools.wraps(function)
    def reduce(a: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(a, lists.StoredList) and arithmetic.is_staged(a.length) and not (args or kwargs):
            return s.with_flavor(calls.prelude(name, a), s.Flavor.NUMPY)
        return function(a, *args, **kwargs)

    return reduce


_sum = _reduction(np.add, 0)


def _mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = _sum(a, axis, keepdims=keepdims)
    count = a.length() if isinstance(a, masked.Masked) else as_array(a).size // max(as_array(total).size, 1)
    return arrays.elementwise(maths.UFUNCS["divide"], total, count)


def _arg_extreme(is_better: Callable[[Any, Any], Any]) -> Function:
    def find(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        def line(count: int, entry: Callable[[Any], Any]) -> Any:
            if count == 0:
                raise Raised(ValueError("attempt to get the extreme of an empty sequence"))

            def step(best: tuple[Any, Any], index: Any) -> tuple[Any, Any]:
                value = entry(index + 1)
                # The first NaN wins.
                wins = s.both(
                    s.either(s.relation(is_better, value, best[1]), maths.is_nan(value)), s.equal(best[1], best[1])
                )
                return s.select(wins, index + 1, best[0]), s.select(wins, value, best[1])

            found = control.fold(count - 1, (0, entry(0)), step)[0]
            return found.bounded(0, count - 1) if isinstance(found, s.Scalar) else found

        return arrays.along(as_array(a), axis, keepdims, line)

    return find


def _array(a: Any, dtype: Any = None, *, copy: bool = True) -> Any:
    source = as_array(a)
    kind = _kind(dtype, source.kind)
    return arrays.copy(source, kind) if copy or kind != source.kind else source


def _astype(a: Any, dtype: Any, *, copy: bool = True) -> Any:
    return _array(a, dtype, copy=copy).unwrapped()


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    shape = natively(np.broadcast_shapes, heap.plain(shape, "the shape of an array"))
    return arrays.copy(as_array(fill_value).broadcast(shape), _kind(dtype, as_array(fill_value).kind))


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    like = as_array(a)
    dtype = arrays.DTYPES[_kind(dtype, like.kind)]
    return np.full(like.shape, fill_value, dtype) if heap.is_plain(fill_value) else _full(like.shape, fill_value, dtype)


def _where(condition: Any, x: Any, y: Any) -> Any:
    kind = s.widest(s.kind_of(side) or as_array(side).kind for side in (x, y))
    return arrays.elementwise(lambda on, yes, no: s.widened(s.select(s.nonzero(on), yes, no), kind), condition, x, y)


def _round(a: Any, decimals: int = 0) -> Any:
    digits = heap.plain(decimals, "the number of digits")
    return masked.elementwise(
        lambda x: maths.round_to(x, digits) if arithmetic.is_staged(x) else np.round(x, digits), a
    )


def _item(a: Any) -> Any:
    natively(as_array(a).positions.item)
    return s.with_flavor(as_array(a).at(0), s.Flavor.PYTHON)


def _tolist(a: Any) -> Any:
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
        array = as_array(a)
        positions = natively(function, array.positions, *args, **kwargs)
        result = array.rearranged(positions)
        return result if isinstance(positions, np.generic) or not s.kind_of(result) else as_array(result)

    return apply


def _assembling(function: Function, takes_sequence: bool, count: int = 1) -> Function:
    """A function that makes an array of zeros and of the entries of `count` arguments, or of a sequence of arrays."""

    def apply(*args: Any, **kwargs: Any) -> Any:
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
_COMPOSED = """sort argsort cumsum cumprod outer inner vdot cross trace var std average ptp count_nonzero quantile
    percentile median diff trapezoid clip select isclose allclose array_equal polyval linspace searchsorted digitize
    interp"""
_DIRECT: dict[str, Function] = {
    "sum": _list_total("sum_", _sum),
    "mean": _list_total("mean", _mean),
    "min": _list_total("min_", _reduction(np.minimum, None)),
    "max": _list_total("max_", _reduction(np.maximum, None)),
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
        **{
            name: _assembling(getattr(np, name), True)
            for name in ["concatenate", "stack", "vstack", "hstack", "column_stack"]
        },
        **{name: _assembling(getattr(np, name), False) for name in ("pad", "diag", "triu", "tril")},
        **{name: _DIRECT[same] for name, same in (("amin", "min"), ("amax", "max"), ("around", "round"))},
        "append": _assembling(np.append, False, 2),
        "trapz": prelude_arrays.trapezoid,
        "array": _array,
        "asarray": lambda a, dtype=None: _array(a, dtype, copy=False),
        "fromiter": lambda items, dtype: _array(iteration.as_list(items), dtype),
        "full": _full,
        "full_like": _full_like,
        "zeros_like": lambda a, dtype=None: _full_like(a, 0, dtype),
        "empty_like": lambda a, dtype=None: _full_like(a, 0, dtype),
        "ones_like": lambda a, dtype=None: _full_like(a, 1, dtype),
        "where": _where,
        "roll": _roll,
        "shape": lambda a: as_array(a).shape,
        "ndim": lambda a: as_array(a).ndim,
        "size": lambda a: as_array(a).size,
        "isscalar": lambda a: isinstance(a, s.Scalar),
        **{name: functools.partial(_astype, dtype=getattr(np, name)) for name in ("float64", "int64", "bool_")},
    }
    # NumPy has renamed some between its versions.
    table = {vars(np)[name]: function for name, function in named.items() if name in vars(np)}
    return table | {getattr(np.linalg, name): getattr(prelude_arrays, name) for name in ("norm", "solve", "inv", "det")}


def methods() -> dict[str, Function]:
    shared = "argsort cumsum cumprod trace var std clip searchsorted"
    moving = "reshape ravel flatten transpose squeeze swapaxes diagonal repeat"
    return {
        **_DIRECT,
        **{name: getattr(prelude_arrays, name) for name in shared.split()},
        **{name: _rearranging(getattr(np.ndarray, name)) for name in moving.split()},
        "copy": lambda a: a if isinstance(a, s.Scalar) else _array(a),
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
