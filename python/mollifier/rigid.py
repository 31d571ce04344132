"""Rigid bodies with MuJoCo's contact physics: rollouts of MJCF models, and their exact gradients."""

import warnings
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from . import _native
from ._copying import Independent
from ._native import Error
from ._parts import Keyframe, Parts, frozen
from ._player import Player, play
from ._problem import Problem
from ._results import Trajectory, read_trajectory
from ._rollout import Rollout, rollout
from ._settings import Device, check_keywords, whole
from ._simulation import Simulation
from ._structure import Floats, Shape, as_floats
from ._transition import Transition, transition

__all__ = [
    "Case",
    "Distance",
    "Gradient",
    "Keyframe",
    "Model",
    "Player",
    "Rollout",
    "Simulation",
    "Trajectory",
    "Transition",
    "play",
    "rollout",
    "transition",
]


class _Options(TypedDict, total=False):
    integrator: Literal["Euler", "RK4", "implicit", "implicitfast"]
    timestep: float
    tolerance: float
    iterations: int
    ground: tuple[float, float]


def _array(name: str, value: object, shape: Shape) -> Floats:
    array = as_floats(value, name)
    if array.shape != shape:
        raise Error(f"{name} has shape {array.shape}, but shape {shape} was expected")
    return array


def _table(numbers: list[float], width: int) -> Floats:
    array = np.array(numbers, float)
    return array if width == 1 else array.reshape(-1, width)


def _empty() -> Floats:
    return np.zeros(0)


def _options(function: str, given: Any) -> dict[str, Any]:
    check_keywords(function, given, _Options)
    kinds: dict[str, Any] = {
        "integrator": str,
        "timestep": lambda value: float(_array("timestep", value, ())),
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

    Those in parameters have the names and shapes of the model's own. `sizes` has three for each geom. With the ground
    penalty, `vertices` has three for each vertex, by the mesh's name.
    """

    loss: float
    qpos: Floats
    qvel: Floats
    ctrl: Floats
    inertias: Floats
    frictions: Floats
    sizes: Floats
    vertices: dict[str, Floats]
    act: Floats = field(default_factory=_empty)
    pair_frictions: Floats = field(default_factory=_empty)
    dampings: Floats = field(default_factory=_empty)
    stiffnesses: Floats = field(default_factory=_empty)
    armatures: Floats = field(default_factory=_empty)
    friction_losses: Floats = field(default_factory=_empty)
    gains: Floats = field(default_factory=_empty)
    biases: Floats = field(default_factory=_empty)
    gears: Floats = field(default_factory=_empty)
    tendon_stiffnesses: Floats = field(default_factory=_empty)
    tendon_dampings: Floats = field(default_factory=_empty)
    mocap_poses: Floats = field(default_factory=_empty)


class Model(Parts):
    """A compiled MJCF model. Its parts are numbered as in MuJoCo, and printing it lists them.

    Each list of parameters is a copy, and has a setter for one entry. As in a gradient, how soft the constraints are
    does not change with a setter, until `recompute_weights`.
    """

    def __init__(self, native: _native.Model) -> None:
        """Not for users: see `load` and `parse`."""
        super().__init__(native.describe())
        self._inner = native

    def _warned(self) -> "Model":
        if self.warnings:
            warnings.warn("\n".join(self.warnings), RuntimeWarning, stacklevel=3)
        return self

    @staticmethod
    def load(path: str | PathLike[str], **options: Unpack[_Options]) -> "Model":
        """Reads an MJCF file.

        `integrator`, `timestep`, `tolerance` and `iterations` replace the file's options. `ground=(stiffness,
        dissipation)` turns on the penalty for each mesh vertex below the ground. One warning lists all that differs
        from MuJoCo.
        """
        return Model(_native.Model.load(path, _options("Model.load", options)))._warned()

    @staticmethod
    def parse(text: str, **options: Unpack[_Options]) -> "Model":
        """Reads MJCF text. The options are those of `load`."""
        return Model(_native.Model.parse(text, _options("Model.parse", options)))._warned()

    def _get(self, name: str) -> Floats:
        return _table(*self._inner.parameter(name))

    def _set(self, name: str, index: int, numbers: Floats) -> None:
        self._inner.set(name, index, numbers.ravel().tolist())

    @property
    def inertias(self) -> Floats:
        """Each body's mass, centre, and tensor as xx, yy, zz, xy, xz, yz."""
        return self._get("inertias")

    @property
    def body_mass(self) -> Floats:
        """Each body's mass, which is the first column of `inertias`."""
        return frozen(self.inertias[:, 0])

    @property
    def sizes(self) -> Floats:
        """Each geom's `size`, or a mesh's scale. It has no setter, but a rollout can take others."""
        return frozen(self._get("sizes"))

    def set_inertia(self, body: int, numbers: object) -> None:
        """Replaces a row of `inertias`."""
        self._set("inertias", whole("body", body), _array("numbers", numbers, (10,)))

    @property
    def frictions(self) -> Floats:
        """Each geom's sliding, spinning and rolling friction."""
        return self._get("frictions")

    def set_friction(self, geom: int, numbers: object) -> None:
        """Replaces a row of `frictions`."""
        self._set("frictions", whole("geom", geom), _array("numbers", numbers, (3,)))

    @property
    def pair_frictions(self) -> Floats:
        """Each contact pair's five coefficients of friction."""
        return self._get("pair_frictions")

    def set_pair_friction(self, pair: int, numbers: object) -> None:
        """Replaces a row of `pair_frictions`."""
        self._set("pair_frictions", whole("pair", pair), _array("numbers", numbers, (5,)))

    @property
    def dampings(self) -> Floats:
        """The damping of each degree of freedom."""
        return self._get("dampings")

    def set_damping(self, dof: int, value: float) -> None:
        """Replaces an entry of `dampings`."""
        self._set("dampings", whole("dof", dof), _array("value", value, ()))

    @property
    def stiffnesses(self) -> Floats:
        """The stiffness of each degree of freedom."""
        return self._get("stiffnesses")

    def set_stiffness(self, dof: int, value: float) -> None:
        """Replaces an entry of `stiffnesses`."""
        self._set("stiffnesses", whole("dof", dof), _array("value", value, ()))

    @property
    def armatures(self) -> Floats:
        """The armature of each degree of freedom."""
        return self._get("armatures")

    def set_armature(self, dof: int, value: float) -> None:
        """Replaces an entry of `armatures`."""
        self._set("armatures", whole("dof", dof), _array("value", value, ()))

    @property
    def friction_losses(self) -> Floats:
        """The dry friction of each degree of freedom."""
        return self._get("friction_losses")

    def set_friction_loss(self, dof: int, value: float) -> None:
        """Replaces an entry of `friction_losses`."""
        self._set("friction_losses", whole("dof", dof), _array("value", value, ()))

    @property
    def gains(self) -> Floats:
        """Each actuator's `gainprm`."""
        return self._get("gains")

    def set_gain(self, actuator: int, numbers: object) -> None:
        """Replaces a row of `gains`."""
        self._set("gains", whole("actuator", actuator), _array("numbers", numbers, (3,)))

    @property
    def biases(self) -> Floats:
        """Each actuator's `biasprm`. A position servo has `[0, -kp, -kv]`, and `kp` in its gain too."""
        return self._get("biases")

    def set_bias(self, actuator: int, numbers: object) -> None:
        """Replaces a row of `biases`."""
        self._set("biases", whole("actuator", actuator), _array("numbers", numbers, (3,)))

    @property
    def gears(self) -> Floats:
        """Each actuator's `gear`."""
        return self._get("gears")

    def set_gear(self, actuator: int, numbers: object) -> None:
        """Replaces a row of `gears`."""
        self._set("gears", whole("actuator", actuator), _array("numbers", numbers, (6,)))

    @property
    def tendon_stiffnesses(self) -> Floats:
        """Each tendon's stiffness."""
        return self._get("tendon_stiffnesses")

    def set_tendon_stiffness(self, tendon: int, value: float) -> None:
        """Replaces an entry of `tendon_stiffnesses`."""
        self._set("tendon_stiffnesses", whole("tendon", tendon), _array("value", value, ()))

    @property
    def tendon_dampings(self) -> Floats:
        """Each tendon's damping."""
        return self._get("tendon_dampings")

    def set_tendon_damping(self, tendon: int, value: float) -> None:
        """Replaces an entry of `tendon_dampings`."""
        self._set("tendon_dampings", whole("tendon", tendon), _array("value", value, ()))

    @property
    def mocap_poses(self) -> Floats:
        """Each mocap body's position and quaternion, in the order of the bodies."""
        return self._get("mocap_poses")

    def set_mocap_pose(self, mocap: int, numbers: object) -> None:
        """Replaces a row of `mocap_poses`."""
        self._set("mocap_poses", whole("mocap", mocap), _array("numbers", numbers, (7,)))

    def recompute_weights(self) -> None:
        """Makes the constraints as soft as they would be in a file with the present inertias and armatures."""
        self._inner.recompute_weights()

    def distance(self, qpos: object, geoms: tuple[int, int]) -> Distance:
        """How two geoms lie against each other in a pose, however far apart they are."""
        numbers = [whole("a geom", geom) for geom in _array("geoms", geoms, (2,)).tolist()]
        record = self._inner.distance(_array("qpos", qpos, (self.nq,)).tolist(), numbers)
        return Distance(distance=record.pop("distance"), **{key: np.array(value) for key, value in record.items()})


@dataclass(eq=False)
class Case(Independent):
    """A rollout under `ctrl`, which has a row of `nu` controls for each step, even if `nu` is 0.

    It starts from `qpos`, `qvel` and the activations `act`, by default at rest in the reference pose. Its loss is
    `½ Σ weight·(x − target)²`, where `x` is the final `qpos` and then `qvel`. The target is 0 by default.
    """

    model: Model
    ctrl: Any
    _: KW_ONLY
    qpos: Any = None
    qvel: Any = None
    act: Any = None
    target: Any = None
    weight: Any = None

    def _record(self, needs_loss: bool) -> dict[str, Any]:
        model = self.model
        ctrl = as_floats(self.ctrl, "ctrl")
        if ctrl.ndim != 2 or ctrl.shape[1] != model.nu:
            raise Error(f"ctrl has shape {ctrl.shape}, but shape (steps, {model.nu}) was expected")
        if self.weight is None and (needs_loss or self.target is not None):
            raise Error("the case has no loss: give it a weight for each number of qpos and qvel")
        state = np.zeros(model.nq + model.nv)
        record: dict[str, Any] = {"steps": len(ctrl), "ctrl": ctrl.tobytes()}
        start = {"qpos": model.qpos, "qvel": np.zeros(model.nv), "act": np.zeros(model.na)}
        for name, default in {**start, "target": state, "weight": state}.items():
            given = getattr(self, name)
            record[name] = (default if given is None else _array(name, given, default.shape)).tolist()
        return record

    def trajectory(self) -> Trajectory:
        """Runs it once."""
        return read_trajectory(self.model._inner.trajectory(self._record(False)))

    def gradient(self) -> Gradient:
        """The plain gradient of the loss in everything, from one backward pass."""
        record = self.model._inner.gradient(self._record(True))
        loss = record.pop("loss")
        vertices = {name: np.array(rows) for name, rows in record.pop("vertices")}
        record |= {name: _table(*table) for name, table in record.pop("parameters")}
        return Gradient(loss=loss, vertices=vertices, **{key: np.array(value) for key, value in record.items()})

    def rollout(self, *, device: Device = "cpu") -> Problem:
        """The loss as a function of the controls, for `estimate`, `minimize` and the rest. They need a `sigma`."""
        problem = Problem(self.model._inner.rollout(self._record(True), device))
        problem.point = problem.point.reshape(np.shape(self.ctrl))
        problem.sigma = None
        return problem
