"""What a rigid-body model holds: its sizes, names, ranges and keyframes."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ._copying import Independent
from ._native import Error
from ._settings import whole
from ._structure import Floats

_Array = TypeVar("_Array", bound=NDArray[Any])
Indices = NDArray[np.intp]

# The name of each of MuJoCo's `mjtJoint`, and how many numbers it has in `qpos` and in `qvel`.
_JOINT_TYPES = (("free", 7, 6), ("ball", 4, 3), ("slide", 1, 1), ("hinge", 1, 1))
_FREE = 0
_BALL = 1
_KINDS = ("body", "joint", "geom", "site", "actuator", "tendon")
_PLURALS = {"body": "bodies"}
# A message lists no more names of one kind than this.
_MOST_NAMES = 40


def frozen(array: _Array) -> _Array:
    """A write to it would not reach the model, so it is refused."""
    array.flags.writeable = False
    return array


def listed(names: Iterable[str]) -> str:
    known = [name for name in names if name]
    rest = f" and {len(known) - _MOST_NAMES} more" if len(known) > _MOST_NAMES else ""
    return ", ".join(known[:_MOST_NAMES]) + rest


def suggestion(name: object, names: Iterable[str]) -> str:
    """A question that names the nearest, for the end of a message."""
    return "".join(f". Did you mean `{match}`?" for match in get_close_matches(str(name), list(names), 1))


def _ranges(rows: list[Any]) -> Floats:
    return frozen(np.array([row[2] or (-np.inf, np.inf) for row in rows], float).reshape(-1, 2))


def _indices(numbers: Iterable[int]) -> Indices:
    return frozen(np.array(list(numbers), np.intp))


@dataclass(frozen=True, kw_only=True, eq=False)
class Keyframe(Independent):
    """A state and controls that a model keeps under a name. `mocap_poses` are laid out as the model's."""

    name: str
    qpos: Floats
    qvel: Floats
    act: Floats
    ctrl: Floats
    mocap_poses: Floats


class Parts(Independent):
    """The facts about a model that no setter changes, under MuJoCo's names.

    `qpos0`, or `qpos`, is the reference pose. `names` has those of each kind of part, in order, with "" for a part
    that has none. A range that is not limited runs from -inf to inf. `warnings` says where the model is simulated
    otherwise than in MuJoCo.
    """

    def __init__(self, facts: dict[str, Any]) -> None:
        self.qpos: Floats = np.array(facts["qpos"], float)
        self.qpos0: Floats = frozen(self.qpos.copy())
        self.warnings: list[str] = facts["warnings"]
        self.names: dict[str, tuple[str, ...]] = {kind: tuple(row[0] for row in facts[kind]) for kind in _KINDS}
        self.names["keyframe"] = tuple(name for name, _ in facts["keyframes"])

        self.nq: int = len(self.qpos)
        self.nv: int = facts["nv"]
        self.nu: int = len(facts["actuator"])
        self.na: int = facts["na"]
        self.nbody: int = len(facts["body"])
        self.njnt: int = len(facts["joint"])
        self.ngeom: int = len(facts["geom"])
        self.nsite: int = len(facts["site"])
        self.ntendon: int = len(facts["tendon"])
        self.nkey: int = len(facts["keyframes"])

        self.body_parentid = _indices(row[1] for row in facts["body"])
        self.jnt_bodyid = _indices(row[1] for row in facts["joint"])
        self.geom_bodyid = _indices(row[1] for row in facts["geom"])
        self.site_bodyid = _indices(row[1] for row in facts["site"])
        self.jnt_type = _indices(facts["joint_types"])
        self.jnt_qposadr = _indices(np.cumsum([0, *(_JOINT_TYPES[kind][1] for kind in self.jnt_type)])[:-1])
        self.jnt_dofadr = _indices(np.cumsum([0, *(_JOINT_TYPES[kind][2] for kind in self.jnt_type)])[:-1])

        self.jnt_range = _ranges(facts["joint"])
        self.actuator_ctrlrange = _ranges(facts["actuator"])
        self.actuator_forcerange = _ranges(facts["forces"])
        self.tendon_range = _ranges(facts["tendon"])

        self._timestep: float = facts["timestep"]
        self._integrator: str = facts["integrator"]
        self._keyframes: list[list[list[float]]] = [lists for _, lists in facts["keyframes"]]
        self._mocap_poses: Floats = np.array(facts["mocap_poses"], float).reshape(-1, 7)

    @property
    def timestep(self) -> float:
        """The seconds of one step."""
        return self._timestep

    @property
    def integrator(self) -> str:
        """Its name in MJCF."""
        return self._integrator

    def _find(self, kind: str, name: str) -> int:
        names = self.names[kind]
        if not isinstance(name, str) or not name or name not in names:
            known = f"it has {listed(names)}" if any(names) else "none has a name" if names else "it has none"
            raise Error(f"`{name}` is no {kind} of this model; {known}{suggestion(name, filter(None, names))}")
        return names.index(name)

    def body(self, name: str) -> int:
        """The number of the body with this name."""
        return self._find("body", name)

    def geom(self, name: str) -> int:
        """The number of the geom with this name."""
        return self._find("geom", name)

    def site(self, name: str) -> int:
        """The number of the site with this name."""
        return self._find("site", name)

    def joint(self, name: str) -> tuple[int, int]:
        """Where the joint with this name starts in `qpos`, and in `qvel`."""
        number = self.joint_id(name)
        return int(self.jnt_qposadr[number]), int(self.jnt_dofadr[number])

    def joint_id(self, name: str) -> int:
        """The number of the joint with this name, for `jnt_range` and its like."""
        return self._find("joint", name)

    def actuator(self, name: str) -> int:
        """The number of the actuator with this name, which is that of its control."""
        return self._find("actuator", name)

    def tendon(self, name: str) -> int:
        """The number of the tendon with this name."""
        return self._find("tendon", name)

    def _quaternions(self) -> list[tuple[int, int]]:
        """Where each quaternion starts in `qpos`, and its angular velocity in `qvel`."""
        joints = zip(self.jnt_type.tolist(), self.jnt_qposadr.tolist(), self.jnt_dofadr.tolist(), strict=True)
        return [(qpos + 3 * (kind == _FREE), dof + 3 * (kind == _FREE)) for kind, qpos, dof in joints if kind <= _BALL]

    def keyframe(self, key: str | int) -> Keyframe:
        """The keyframe with this name or number. What its file leaves out is as at rest in the reference pose."""
        number = self._find("keyframe", key) if isinstance(key, str) else whole("key", key)
        if number >= self.nkey:
            raise Error(f"there is no keyframe number {number}: the model has {self.nkey}, numbered from 0")
        lists = {"qpos": self.qpos0.copy(), "qvel": np.zeros(self.nv), "act": np.zeros(self.na)}
        lists |= {"ctrl": np.zeros(self.nu)}
        lists |= {"mpos": self._mocap_poses[:, :3].flatten(), "mquat": self._mocap_poses[:, 3:].flatten()}
        for (name, numbers), given in zip(lists.items(), self._keyframes[number], strict=True):
            if len(given) > len(numbers):
                raise Error(f"keyframe {key!r} has {len(given)} numbers in {name}, but the model has {len(numbers)}")
            numbers[: len(given)] = given
        positions = lists.pop("mpos").reshape(-1, 3)
        turns = lists.pop("mquat").reshape(-1, 4)
        for quaternion in [*(lists["qpos"][first : first + 4] for first, _ in self._quaternions()), *turns]:
            length = np.linalg.norm(quaternion)
            quaternion[:] = quaternion / length if length else (1, 0, 0, 0)
        return Keyframe(name=self.names["keyframe"][number], mocap_poses=np.hstack([positions, turns]), **lists)

    def __repr__(self) -> str:
        sizes = f"nq={self.nq}, nv={self.nv}, nu={self.nu}, na={self.na}"
        lines = [f"<mollifier.rigid.Model with {sizes}; {self.integrator} steps of {self.timestep:g} s"]
        for kind, names in self.names.items():
            if names:
                parts = [listed(names), f"{names.count('')} without a name" if "" in names else ""]
                title = f"{len(names)} {kind if len(names) == 1 else _PLURALS.get(kind, kind + 's')}"
                line = f"{title}: {'; '.join(filter(None, parts))}" if any(names) else title
                lines.append(
                    textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
                )
        return "\n".join(lines) + ">"
