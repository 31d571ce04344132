"""A rigid-body model that is stepped from Python.

Under `branchy` this file is staged as a user's is, so it keeps to what that compiles.
"""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ._dynamics import Dynamics
from ._native import Error
from ._structure import Floats

if TYPE_CHECKING:
    from .rigid import Model


class Simulation:
    """A state of a model, which `step` advances. It works in plain Python, and inside a loss under `branchy`.

    It starts from `qpos`, `qvel` and `act`, by default at rest in the reference pose. `parameters` has arrays to use in
    the place of the model's own, by name, such as `body_mass` or `frictions`. It keeps the model as it is now.

    `qpos`, `qvel`, `act`, `ctrl`, `time` and the arrays in `parameters` can be written and replaced between steps. A
    step makes new arrays, so one that was read before keeps its numbers. `xpos` and the other readings are computed
    from the present state each time that they are asked for.
    """

    __slots__ = ("_dynamics", "act", "ctrl", "parameters", "qacc_warmstart", "qpos", "qvel", "time")

    def __init__(
        self,
        model: "Model",
        qpos: Any = None,
        qvel: Any = None,
        *,
        act: Any = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> None:
        given = {} if parameters is None else parameters
        if not isinstance(given, Mapping):
            raise Error("parameters must be a dict of arrays by name")
        self._dynamics = dynamics = Dynamics(model, list(given))
        self.qpos: Floats = dynamics.own("qpos", model.qpos0 if qpos is None else qpos)
        self.qvel: Floats = dynamics.own("qvel", np.zeros(model.nv) if qvel is None else qvel)
        self.act: Floats = dynamics.own("act", np.zeros(model.na) if act is None else act)
        self.qacc_warmstart: Floats = np.zeros(model.nv)
        self.ctrl: Floats = np.zeros(model.nu)
        self.parameters: dict[str, Floats] = {name: dynamics.own(name, given[name]) for name in list(given)}
        self.time: float = 0.0

    def _inputs(self) -> dict[str, Any]:
        return {
            "qpos": self.qpos,
            "qvel": self.qvel,
            "act": self.act,
            "qacc_warmstart": self.qacc_warmstart,
            "ctrl": self.ctrl,
        }

    def step(self, ctrl: Any = None, repeat: int = 1) -> None:
        """Takes `repeat` time steps under `ctrl`, or under the last controls if there are none.

        If the simulation diverges or meets a number that is not finite, that is an `Error`, and the state stays.
        """
        if ctrl is not None:
            self.ctrl = self._dynamics.own("ctrl", ctrl)
        state = self._dynamics.step(self._inputs(), self.parameters, repeat)
        self.qpos, self.qvel, self.act, self.qacc_warmstart = state
        self.time = self.time + repeat * self._dynamics.timestep

    def _read(self, quantity: str) -> Floats:
        return self._dynamics.read(self._inputs(), self.parameters, quantity)

    @property
    def xpos(self) -> Floats:
        """Where each body's frame is in the world."""
        return self._read("xpos")

    @property
    def xquat(self) -> Floats:
        """How each body's frame is turned, as a quaternion w, x, y, z."""
        return self._read("xquat")

    @property
    def xmat(self) -> Floats:
        """The same as a rotation matrix, whose columns are the body's axes."""
        return self._read("xmat")

    @property
    def site_xpos(self) -> Floats:
        """Where each site is."""
        return self._read("site_xpos")

    @property
    def site_xmat(self) -> Floats:
        """Each site's rotation matrix."""
        return self._read("site_xmat")

    @property
    def geom_xpos(self) -> Floats:
        """Where each geom is."""
        return self._read("geom_xpos")

    @property
    def geom_xmat(self) -> Floats:
        """Each geom's rotation matrix."""
        return self._read("geom_xmat")

    @property
    def contact_force(self) -> Floats:
        """The sum of the contacts' forces on each body under `ctrl`, in the world's axes. It costs a step."""
        return self._read("contact_force")

    def copy(self) -> Self:
        """A simulation that goes on from here by itself."""
        return copy.deepcopy(self)

    def __copy__(self) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        return f"<mollifier.rigid.Simulation at time {self.time:g}, with qpos {self.qpos} and qvel {self.qvel}>"
