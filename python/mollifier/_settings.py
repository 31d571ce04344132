"""The keywords that the functions share, and their form for the native module."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Literal, Protocol, TypedDict

import numpy as np

from ._families import Noise, check_family
from ._native import Error
from ._structure import Floats, Layout, Shape, as_floats, is_scalar

# "cpu", "cuda", or "cuda:N" for the GPU with that number.
Device = str


class Executor(Protocol):
    """What `concurrent.futures.Executor` and Dask's `Client` have in common."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


class NoiseSettings(TypedDict, total=False):
    sigma: Any
    covariance: Any
    noise: Noise
    sampler: Literal["independent", "mirrored", "qmc"] | None
    seed: int


class EffortSettings(TypedDict, total=False):
    estimator: str
    samples: int | None


class LossSettings(TypedDict, total=False):
    batched: bool
    noisy: bool
    with_gradient: bool
    outputs: int | Shape
    executor: Executor | None
    batch_size: int | None


class NativeSettings(TypedDict, total=False):
    threads: int | None
    precision: Literal["f32", "f64"]
    lap_limit: int | None


class BranchySettings(NativeSettings, total=False):
    device: Device | None


class OptimizerSettings(TypedDict, total=False):
    method: Literal["adaptive", "cma-es", "descent", "adam", "sgd"]
    rate: float | None
    momentum: float | None
    square_decay: float | None
    clip: float | None
    rate_schedule: tuple[str, float, float] | None
    sigma_schedule: tuple[str, float, float] | None
    budget: int | None
    iterations: int | None
    evaluation_time: float | None
    bounds: Any
    integrality: Any
    constraints: Any
    stay_inside: bool
    relative_to_sigma: bool
    on_failure: Literal["error", "skip", "worst"]


class StudySettings(NoiseSettings, LossSettings, BranchySettings, total=False): ...


class EstimateSettings(StudySettings, EffortSettings, total=False):
    tolerance: float | None


class MinimizeSettings(EstimateSettings, OptimizerSettings, total=False):
    of_means: Callable[[Any], Any] | None
    time_limit: float | None


class SweepSettings(StudySettings, total=False):
    estimators: Iterable[str] | None
    samples: Iterable[int] | None
    runs: int | None
    optimized_runs: int | None
    bounds: Any


class AskSettings(NoiseSettings, EffortSettings, total=False): ...


class SearchSettings(AskSettings, OptimizerSettings, total=False): ...


def check_keywords(function: str, given: Mapping[str, object], allowed: Any) -> None:
    known = allowed.__optional_keys__
    for key in given:
        if key not in known:
            hint = "".join(f"; did you mean {match!r}?" for match in get_close_matches(key, sorted(known), 1))
            raise TypeError(f"{function}() got an unexpected keyword argument {key!r}{hint}")


def whole(name: str, value: Any, least: int = 0) -> int:
    """`value` as a count. A float that is whole, such as `1e6`, will do."""
    number: Any = float(value) if isinstance(value, np.floating) else value
    if isinstance(number, int | float) and number >= 1 << 64:
        raise Error(f"{name} is too large: it must be from {least} to 2⁶⁴ − 1")
    try:
        count = int(number) if isinstance(number, float) and number.is_integer() else operator.index(number)
    except TypeError:
        raise Error(f"{name} must be a whole number, but is {value!r}") from None
    if not least <= count < 1 << 64:
        raise Error(f"{name} must be from {least} to 2⁶⁴ − 1, but is {count}")
    return count


def output_shape(outputs: Any) -> Shape:
    shape = tuple([whole("outputs", size, 1) for size in (outputs if isinstance(outputs, tuple | list) else [outputs])])
    whole("the number of outputs", math.prod(shape), 1)
    return shape


def _real(name: str, value: object) -> float:
    number = as_floats(value, name)
    if number.ndim:
        raise Error(f"{name} must be one number, but has shape {number.shape}")
    return float(number)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise Error(f"{name} must be a name, but is {value!r}")
    return value


def _schedule(name: str, value: Any) -> tuple[str, float, float]:
    if not (isinstance(value, tuple | list) and len(value) == 3):
        raise Error(f"{name} must be (shape, start, end), such as ('cosine', 1, 0.1), but is {value!r}")
    return _text(f"the shape of {name}", value[0]), _real(name, value[1]), _real(name, value[2])


_NATIVE = {"threads": whole, "lap_limit": whole, "precision": _text, "device": _text}
_SMOOTHING = (
    _NATIVE
    | {"samples": whole, "seed": whole, "tolerance": _real}
    | dict.fromkeys(["noise", "estimator", "sampler"], _text)
)
_OPTIMIZER = (
    {"method": _text, "on_failure": _text, "budget": whole, "iterations": whole}
    | dict.fromkeys(["rate", "momentum", "square_decay", "clip", "time_limit", "evaluation_time"], _real)
    | dict.fromkeys(["rate_schedule", "sigma_schedule"], _schedule)
)


def _converted(settings: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    return {key: None if (value := settings.get(key)) is None else kind(key, value) for key, kind in kinds.items()}


def native_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return _converted(settings, _NATIVE)


def executor_settings(settings: Mapping[str, Any]) -> tuple[Executor | None, int | None]:
    """The executor, and the points in one of its tasks."""
    executor = settings.get("executor")
    batch_size = settings.get("batch_size")
    if executor is not None and not hasattr(executor, "submit"):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, but is {executor!r:.80}")
    return executor, None if batch_size is None else whole("batch_size", batch_size, 1)


def smoothing(settings: Mapping[str, Any], layout: Layout, default_sigma: object = None) -> dict[str, Any]:
    native = _converted(settings, _SMOOTHING)
    noise = native["noise"] or "gaussian"
    sigma = settings.get("sigma")
    covariance = settings.get("covariance")
    check_family(noise)
    if covariance is not None:
        if sigma is not None or noise != "gaussian":
            raise Error("covariance describes Gaussian noise in full, so it excludes sigma and other noise")
        return native | {"noise": "correlated", "scale": as_floats(covariance, "covariance").tobytes()}
    if (sigma := default_sigma if sigma is None else sigma) is None:
        raise Error("sigma is missing: give the standard deviation of the noise, such as sigma=0.1")
    scale = as_floats(sigma, "sigma") if is_scalar(sigma) else layout.spread(sigma, "sigma")
    return native | {"noise": noise, "scale": scale.tobytes()}


def _is_pair(node: object) -> bool:
    return (
        isinstance(node, tuple | list | np.ndarray)
        and len(node) == 2
        and all(end is None or is_scalar(end) for end in node)
    )


def _pairs(name: str, node: Any, count: int) -> Floats:
    pairs = [node] if _is_pair(node) else list(node) if isinstance(node, Iterable) else []
    if len(pairs) not in (1, count) or not all(map(_is_pair, pairs)):
        raise Error(f"{name} must be one pair (low, high), or one for each of {count} inputs, but is {node!r:.80}")
    ends = [(-math.inf if low is None else low, math.inf if high is None else high) for low, high in pairs]
    return np.broadcast_to(as_floats(ends, name), (count, 2))


def _keeps_feasible(given: Any) -> bool:
    return bool(np.any(getattr(given, "keep_feasible", False)))


def bounds(given: Any, layout: Layout) -> bytes | None:
    """The bounds of a study, which also estimates, and so cannot stay inside them."""
    if _keeps_feasible(given):
        raise Error("keep_feasible cannot be obeyed here, since an estimate's samples fall anywhere; clamp in the loss")
    return _bounds(given, layout)


def _bounds(given: Any, layout: Layout) -> bytes | None:
    if given is None:
        return None
    if hasattr(given, "lb") and hasattr(given, "ub"):
        pairs = _pairs("bounds", np.stack(np.broadcast_arrays(given.lb, given.ub), -1).reshape(-1, 2), layout.size)
    else:
        try:
            leaves = zip(layout.tree.leaves(given, "bounds", _is_pair), layout.shapes, strict=True)
        except Error as error:
            raise Error(f"{error}; put a pair (low, high) in each place, with None for no bound") from None
        pairs = np.concatenate([_pairs(name, leaf, math.prod(shape)) for (name, leaf), shape in leaves])
    return (pairs[:1] if (pairs == pairs[:1]).all() else pairs).tobytes()


def _integrality(given: Any, layout: Layout) -> list[bool] | None:
    if given is None:
        return None
    flags = layout.spread(given, "integrality")
    if not np.isin(flags, (0, 1)).all():
        raise Error(f"integrality must be True or 1 for a whole number, and else False or 0, but is {given!r:.80}")
    return [bool(flag) for flag in flags]


def optimizer(settings: Mapping[str, Any], layout: Layout, checkpoint: Any = None) -> dict[str, Any]:
    flags = {key: bool(settings.get(key)) for key in ("stay_inside", "relative_to_sigma")}
    flags["stay_inside"] |= _keeps_feasible(settings.get("bounds"))
    rest = {"bounds": _bounds(settings.get("bounds"), layout), "checkpoint": checkpoint and os.fspath(checkpoint)}
    integers = {"integrality": _integrality(settings.get("integrality"), layout)}
    return _converted(settings, _OPTIMIZER) | flags | rest | integers
