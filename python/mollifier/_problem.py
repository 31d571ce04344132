"""Losses that run natively."""

import math
import warnings
from os import PathLike
from typing import Any, Unpack

import numpy as np

from . import _native
from ._copying import Independent
from ._native import Error
from ._player import Player
from ._results import Trajectory, read_trajectory
from ._settings import Device, NativeSettings, check_keywords, smoothing
from ._structure import Layout, as_floats


class Problem(Independent):
    """A native loss, a point to look at it from, and a σ that suits it. It runs on all cores, without the GIL.

    With `device="cuda"` its estimates run on the GPU, and it keeps its compiled kernels.
    """

    name: str
    point: Any
    sigma: Any
    bounds: list[tuple[float, float]] | None

    def __init__(self, native: _native.Problem) -> None:
        """Not for users: see `built_in` and `load`."""
        facts = native.describe()
        self._native = native
        self.name, self.bounds, sigma = facts["name"], facts["bounds"], np.frombuffer(facts["sigma"])
        self.point, self.sigma = np.frombuffer(facts["point"]), float(sigma[0]) if sigma.size == 1 else sigma
        self._outputs = () if facts["outputs"] == 1 else (facts["outputs"],)

    @staticmethod
    def catalogue() -> dict[str, str]:
        """The name of each built-in problem, and a line about it."""
        return dict(_native.catalogue())

    @staticmethod
    def built_in(name: str, *, device: Device = "cpu") -> "Problem":
        """The built-in problem with this name."""
        return Problem(_native.Problem.built_in(name, device))

    @staticmethod
    def load(path: str | PathLike[str], *, device: Device = "cpu") -> "Problem":
        """The problem that a scene file describes."""
        native = _native.Problem.load(path, device)
        if differences := native.describe()["warnings"]:
            warnings.warn("\n".join(differences), RuntimeWarning, stacklevel=2)
        return Problem(native)

    def __call__(self, points: object, *, seed: int = 0, **settings: Unpack[NativeSettings]) -> Any:
        """The unsmoothed loss, on the CPU, at a point or at many along leading axes."""
        check_keywords("Problem", settings, NativeSettings)
        array = as_floats(points, "the point")
        shape = np.shape(self.point)
        array = array.reshape(shape) if array.ndim == 0 and shape == (1,) else array
        if array.shape[-len(shape) :] != shape:
            raise Error(f"the point has shape {array.shape}, but one that ends in {shape} was expected")
        native = smoothing({**settings, "seed": seed}, Layout.of(0.0)[0], 1.0)
        values = _native.evaluate(self._native, array.tobytes(), native, math.prod(array.shape[: -len(shape)]))
        return np.frombuffer(values).reshape(array.shape[: -len(shape)] + self._outputs)[()]

    def trajectory(self, point: object = None) -> Trajectory:
        """Every state of a rigid-body scene's rollout, at `point` or at its own."""
        return read_trajectory(self._native.trajectory(Layout.of(self.point if point is None else point)[1]))

    def play(self, point: object = None) -> Player:
        """A page that plays the rollout of its rigid bodies, at `point` or at its own."""
        flat = Layout.of(self.point if point is None else point)[1]
        return Player(self.name, _native.play_problem(self._native, flat, self.name))

    def __repr__(self) -> str:
        return f"<mollifier.Problem {self.name!r} with {Layout.of(self.point)[0].size} inputs>"
