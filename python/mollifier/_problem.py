"""Losses that run natively."""

from os import PathLike
from typing import Any, Literal

import numpy as np

from . import _native
from ._settings import smoothing
from ._structure import Layout

Device = Literal["cpu", "cuda"]


class Problem:
    """A native loss, a point to look at it from, and a σ that suits it. It runs on all cores, without the GIL.

    With `device="cuda"` its estimates run on the GPU, and it keeps its compiled kernels.
    """

    name: str
    point: Any
    sigma: Any
    bounds: list[tuple[float, float]] | None

    def __init__(self, native: _native.Problem) -> None:
        """Not for users: see `built_in` and `load`."""
        facts, self._native = native.describe(), native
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
        return Problem(_native.Problem.load(path, device))

    def __call__(self, point: object, *, seed: int = 0) -> Any:
        """The unsmoothed loss at `point`."""
        layout, flat = Layout.of(point)
        values = _native.evaluate(self._native, flat, smoothing({"seed": seed}, layout, 1.0))
        return np.frombuffer(values).reshape(self._outputs)[()]

    def __repr__(self) -> str:
        return f"<mollifier.Problem {self.name!r} with {Layout.of(self.point)[0].size} inputs>"
