"""Rigid bodies with MuJoCo's contact physics: rollouts of MJCF models, and their exact gradients."""

from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from . import _native
from ._copying import Independent
from ._native import Error
from ._problem import Problem
from ._results import Trajectory, read_trajectory
from ._settings import Device, check_keywords, whole
from ._structure import Floats, Shape, as_floats

__all__ = ["Case", "Distance", "Gradient", "Model", "Trajectory"]


class _Options(TypedDict, total=False):
    integrator: Literal["Euler", "RK4"]
    tolerance: float
    iterations: int
    ground: tuple[float, float]


def _array(name: str, value: object, shape: Shape) -> Floats:
    array = as_floats(value, name)
    if array.shape != shape:
        raise Error(f"{name} has shape {array.shape}, but shape {shape} was expected")
    return array


def _options(function: str, given: Any) -> dict[str, Any]:
    check_keywords(function, given, _Options)
    kinds: dict[str, Any] = {
        "integrator": str,
        "tolerance": lambda value: float(_array("tolerance", value, ())),
        "iterations": lambda value: whole("iterations", value),
        "ground": lambda value: tuple(_array("ground", value, (2,))),
    }
    return {key: None if given.get(key) is None else kind(given[key]) for key, kind in kinds.items()}


@dataclass(frozen=True, kw_only=True, eq=False)
class Distance(Independent):
    """The signed distance of two geoms, its gradient in the degrees of freedom, the direction, and a point on each."""

    distance: float
    gradient: Floats
    normal: Floats
    witnesses: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class Gradient(Independent):
    """A case's loss and its derivatives. `qpos` has one for each degree of freedom: quaternions use their tangent.

    `inertias` has ten for each body, and `frictions` and `sizes` three for each geom. With the ground penalty,
    `vertices` has three for each vertex, by the mesh's name.
    """

    loss: float
    qpos: Floats
    qvel: Floats
    ctrl: Floats
    inertias: Floats
    frictions: Floats
    sizes: Floats
    vertices: dict[str, Floats]


class Model(Independent):
    """A compiled MJCF model. `qpos` is its reference pose. Bodies, joints and geoms are numbered as in MuJoCo."""

    def __init__(self, native: _native.Model) -> None:
        """Not for users: see `load` and `parse`."""
        facts, self._inner = native.describe(), native
        self.qpos: Floats = np.array(facts["qpos"], float)
        self.nq: int = len(self.qpos)
        self.nv: int = facts["nv"]
        self.nu: int = facts["nu"]

    @staticmethod
    def load(path: str | PathLike[str], **options: Unpack[_Options]) -> "Model":
        """Reads an MJCF file.

        `integrator`, `tolerance` and `iterations` replace the file's options. `ground=(stiffness, dissipation)` turns
        on the penalty for each mesh vertex below the ground.
        """
        return Model(_native.Model.load(path, _options("Model.load", options)))

    @staticmethod
    def parse(text: str, **options: Unpack[_Options]) -> "Model":
        """Reads MJCF text. The options are those of `load`."""
        return Model(_native.Model.parse(text, _options("Model.parse", options)))

    def body(self, name: str) -> int:
        """The number of the body with this name."""
        return self._inner.body(name)

    def geom(self, name: str) -> int:
        """The number of the geom with this name."""
        return self._inner.geom(name)

    def joint(self, name: str) -> tuple[int, int]:
        """Where the joint with this name starts in `qpos`, and in `qvel`."""
        return self._inner.joint(name)

    @property
    def inertias(self) -> Floats:
        """A copy of each body's mass, centre, and tensor as xx, yy, zz, xy, xz, yz."""
        return np.array(self._inner.describe()["inertias"])

    def set_inertia(self, body: int, numbers: object) -> None:
        """Replaces a body's ten numbers. As in a gradient, how soft the constraints are does not change with them."""
        self._inner.set_inertia(whole("body", body), _array("numbers", numbers, (10,)).tolist())

    def distance(self, qpos: object, geoms: tuple[int, int]) -> Distance:
        """How two geoms lie against each other in a pose, however far apart they are."""
        numbers = [whole("a geom", geom) for geom in _array("geoms", geoms, (2,)).tolist()]
        record = self._inner.distance(_array("qpos", qpos, (self.nq,)).tolist(), numbers)
        return Distance(distance=record.pop("distance"), **{key: np.array(value) for key, value in record.items()})

    def __repr__(self) -> str:
        return f"<mollifier.rigid.Model with nq={self.nq}, nv={self.nv}, nu={self.nu}>"


@dataclass(eq=False)
class Case(Independent):
    """A rollout under `ctrl`, which has a row of `nu` controls for each step, even if `nu` is 0.

    It starts from `qpos` and `qvel`, by default at rest in the reference pose. Its loss is
    `½ Σ weight·(x − target)²`, where `x` is the final `qpos` and then `qvel`. The target is 0 by default.
    """

    model: Model
    ctrl: Any
    _: KW_ONLY
    qpos: Any = None
    qvel: Any = None
    target: Any = None
    weight: Any = None

    def _record(self, needs_loss: bool) -> dict[str, Any]:
        model, ctrl = self.model, as_floats(self.ctrl, "ctrl")
        if ctrl.ndim != 2 or ctrl.shape[1] != model.nu:
            raise Error(f"ctrl has shape {ctrl.shape}, but shape (steps, {model.nu}) was expected")
        if self.weight is None and (needs_loss or self.target is not None):
            raise Error("the case has no loss: give it a weight for each number of qpos and qvel")
        state = np.zeros(model.nq + model.nv)
        record: dict[str, Any] = {"steps": len(ctrl), "ctrl": ctrl.tobytes()}
        for name, default in ("qpos", model.qpos), ("qvel", np.zeros(model.nv)), ("target", state), ("weight", state):
            given = getattr(self, name)
            record[name] = (default if given is None else _array(name, given, default.shape)).tolist()
        return record

    def trajectory(self) -> Trajectory:
        """Runs it once."""
        return read_trajectory(self.model._inner.trajectory(self._record(False)))

    def gradient(self) -> Gradient:
        """The plain gradient of the loss in everything, from one backward pass."""
        record = self.model._inner.gradient(self._record(True))
        loss, vertices = record.pop("loss"), {name: np.array(rows) for name, rows in record.pop("vertices")}
        return Gradient(loss=loss, vertices=vertices, **{key: np.array(value) for key, value in record.items()})

    def rollout(self, *, device: Device = "cpu") -> Problem:
        """The loss as a function of the controls, for `estimate`, `minimize` and the rest. They need a `sigma`."""
        problem = Problem(self.model._inner.rollout(self._record(True), device))
        problem.point, problem.sigma = problem.point.reshape(np.shape(self.ctrl)), None
        return problem
