"""Batches of rigid-body rollouts, for NumPy, PyTorch and JAX alike."""

import math
from collections.abc import Callable, Iterable, Mapping
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypedDict, TypeVar, Unpack

import numpy as np

from . import _native
from ._copying import Independent
from ._native import Error
from ._parts import suggestion
from ._settings import check_keywords, whole
from ._structure import Floats, Shape, as_floats

if TYPE_CHECKING:
    from .rigid import Model

_Array = TypeVar("_Array")
Precision: TypeAlias = Literal["f32", "f64"]

FIRST_ORDER_ONLY = "a rollout has only first derivatives, in reverse mode; `rigid.transition` gives a step's Jacobians"
STATE = ("qpos", "qvel", "act", "qacc_warmstart")
# Each name that `parameters` takes is an attribute of the model. `body_mass` is a column of `inertias`.
_PARAMETERS = (
    "body_mass",
    "inertias",
    "frictions",
    "sizes",
    "pair_frictions",
    "dampings",
    "stiffnesses",
    "armatures",
    "friction_losses",
    "gains",
    "biases",
    "gears",
    "tendon_stiffnesses",
    "tendon_dampings",
    "mocap_poses",
)


class StartOptions(TypedDict, total=False):
    act: Any
    qacc_warmstart: Any
    parameters: Mapping[str, Any] | None


class RolloutOptions(StartOptions, total=False):
    read: str | Iterable[str]


class Rollout(Independent, Generic[_Array]):
    """Trajectories. Each array has the axes (batch, steps + 1, ...), or lacks the first if no argument had it.

    Entry `t` is the state after `t` steps, or is read at that state. `diverged` has one flag for each sample, whose
    numbers are NaN from then on. The arrays from `xpos` on are there if `read` named them.
    """

    qpos: _Array
    qvel: _Array
    act: _Array
    qacc_warmstart: _Array
    diverged: Any
    xpos: _Array
    xquat: _Array
    xmat: _Array
    site_xpos: _Array
    site_xmat: _Array
    geom_xpos: _Array
    geom_xmat: _Array
    contact_force: _Array

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        """Not for users: see `rollout`."""
        vars(self).update(arrays)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in Rollout.__annotations__:
                raise AttributeError(f"`{name}` was not read; pass read=[{name!r}] to `rollout`")
            raise AttributeError(f"a rollout has no `{name}`; it has {', '.join(vars(self))}")

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}: {tuple(getattr(array, 'shape', ()))}" for name, array in vars(self).items())
        return f"<mollifier.rigid.Rollout of {shapes}>"


def is_model(value: object) -> bool:
    """Whether it is a `rigid.Model`, whose module imports this one."""
    return isinstance(getattr_static(value, "_inner", None), _native.Model)


def check_model(model: object) -> None:
    if not is_model(model):
        raise Error(f"model must be a `mollifier.rigid.Model`, as `Model.load` gives, but is {model!r:.80}")


# The list that holds each of these arrays of MuJoCo's, where the nearest spelling would be another.
_MUJOCO_PARAMETERS = {
    **dict.fromkeys(["body_inertia", "body_ipos"], "inertias"),
    **dict.fromkeys(["mocap_pos", "mocap_quat"], "mocap_poses"),
    "geom_friction": "frictions",
    "geom_size": "sizes",
    "dof_damping": "dampings",
    "dof_armature": "armatures",
    "dof_frictionloss": "friction_losses",
    "jnt_stiffness": "stiffnesses",
    "actuator_gainprm": "gains",
    "actuator_biasprm": "biases",
    "actuator_gear": "gears",
}


def parameter_places(model: "Model", parameters: Mapping[str, Any]) -> list[tuple[str, list[int]]]:
    for name in parameters:
        if name not in _PARAMETERS:
            nearest = suggestion(_MUJOCO_PARAMETERS.get(name, name), _PARAMETERS)
            raise Error(f"`{name}` is no parameter; use {', '.join(_PARAMETERS)}{nearest}")
    if "body_mass" in parameters and "inertias" in parameters:
        raise Error("body_mass is the first column of inertias, so give only one of them")
    inertias = model.inertias if "body_mass" in parameters else np.zeros((0, 1))
    masses = "inertias", list(range(0, inertias.size, inertias.shape[1]))
    return [masses if name == "body_mass" else (name, list(range(getattr(model, name).size))) for name in parameters]


def quantity_shapes(model: "Model") -> dict[str, Shape]:
    quantities = _native.Simulator.quantities(model._inner)
    return {name: (count, 3, 3) if width == 9 else (count, width) for name, count, width in quantities}


def _reading_shapes(model: "Model", read: str | Iterable[str]) -> dict[str, Shape]:
    known = quantity_shapes(model)
    names = [read] if isinstance(read, str) or not isinstance(read, Iterable) else list(read)
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise Error(f"`{name}` cannot be read; use {', '.join(known)}{suggestion(name, known)}")
    return {name: known[name] for name in names}


def _batch(arrays: Mapping[str, Any], shapes: Mapping[str, tuple[int | str, ...]]) -> Shape:
    """The batch axis of some arrays, if any has it. A name in a shape stands for any size."""
    sizes = {}
    for name, shape in shapes.items():
        given = tuple(arrays[name].shape)
        own = given[len(given) - len(shape) :] if len(given) - len(shape) in (0, 1) else None
        if own is None or any(isinstance(size, int) and size != found for size, found in zip(shape, own, strict=True)):
            inner = ", ".join(map(str, shape))
            expected = f"({inner}{',' * (len(shape) == 1)}) or (batch, {inner})"
            raise Error(f"{name} has shape {given}, but shape {expected} was expected")
        if len(given) > len(shape):
            sizes[name] = given[0]
    if len(unlike := set(sizes.values()) - {1}) > 1:
        raise Error(f"the batch axes differ: {', '.join(f'{name} has {size}' for name, size in sizes.items())}")
    return (unlike.pop() if unlike else 1,) if sizes else ()


class Plan:
    """One call: a function from the start, the controls and the parameters to the records, and its adjoint.

    A record is a state and then its readings. The functions take any leading axes, which all arguments must share.
    They keep the model as it was, whatever is set later.
    """

    def __init__(
        self, model: "Model", ctrl: Any, qpos: Any, qvel: Any, threads: Any, precision: str, options: RolloutOptions
    ) -> None:
        check_keywords("rollout", options, RolloutOptions)
        check_model(model)
        parameters = {} if options.get("parameters") is None else options["parameters"]
        if not isinstance(parameters, Mapping):
            raise Error(f"parameters must be a dict of arrays by name, but is {parameters!r:.80}")
        places = parameter_places(model, parameters)
        readings = _reading_shapes(model, options.get("read", ()))
        self._simulator = _native.Simulator(model._inner, places, list(readings), str(precision))
        self._threads = None if threads is None else whole("threads", threads, 1)
        self._nu = model.nu
        rest = dict(zip(STATE, (model.qpos0, np.zeros(model.nv), np.zeros(model.na), np.zeros(model.nv)), strict=True))
        given = {"qpos": qpos, "qvel": qvel, **options}
        start = {name: default if given.get(name) is None else given[name] for name, default in rest.items()}
        self._arguments: dict[str, Any] = {"ctrl": ctrl, **start, **parameters}
        self._state = {name: default.shape for name, default in rest.items()}
        self._parameters: dict[str, Shape] = {name: getattr(model, name).shape for name in parameters}
        self._record = self._state | readings
        self.state_len = sum(size for (size,) in self._state.values())
        self.record_len = sum(math.prod(shape) for shape in self._record.values())

    def inputs(self, xp: Any, convert: Callable[[Any, str], Any]) -> tuple[Any, Any, Any]:
        """The start, the controls and the parameters, as arrays of `xp` that `convert` makes. It can be called once."""
        arrays = {name: convert(value, name) for name, value in self._arguments.items()}
        # A framework may keep the plan, which must not keep its tracers.
        del self._arguments
        batch = _batch(arrays, {"ctrl": ("steps", self._nu), **self._state, **self._parameters})

        def joined(shapes: Mapping[str, Shape]) -> Any:
            parts = [
                xp.broadcast_to(arrays[name], batch + shape).reshape(*batch, math.prod(shape))
                for name, shape in shapes.items()
            ]
            return xp.concatenate(parts, -1) if parts else convert(np.zeros((*batch, 0)), "parameters")

        ctrl = xp.broadcast_to(arrays["ctrl"], batch + tuple(arrays["ctrl"].shape[-2:]))
        return joined(self._state), ctrl, joined(self._parameters)

    def result(self, xp: Any, records: Any, finish: Callable[[Any], Any] = lambda array: array) -> Rollout[Any]:
        arrays = {}
        first = 0
        for name, shape in self._record.items():
            end = first + math.prod(shape)
            arrays[name] = finish(records[..., first:end].reshape(*records.shape[:-1], *shape))
            first = end
        return Rollout({**arrays, "diverged": ~xp.isfinite(records[..., -1, : self.state_len]).all(-1)})

    def _native_batch(self, ctrl: Any, parameters: Any) -> dict[str, Any]:
        samples = math.prod(ctrl.shape[:-2])
        steps = ctrl.shape[-2]
        # Without a step, the start is read under controls of zero.
        controls = _bytes(ctrl if steps else np.zeros((samples, self._nu)))
        sizes = {"samples": samples, "steps": steps, "threads": self._threads}
        return {**sizes, "ctrl": controls, "parameters": _bytes(parameters)}

    def records_shape(self, ctrl: Any) -> Shape:
        return (*ctrl.shape[:-2], ctrl.shape[-2] + 1, self.record_len)

    def run(self, start: Any, ctrl: Any, parameters: Any) -> Floats:
        records = self._simulator.run(self._native_batch(ctrl, parameters), _bytes(start))
        return np.frombuffer(records).reshape(self.records_shape(ctrl))

    def pull_back(self, ctrl: Any, parameters: Any, records: Any, seeds: Any) -> tuple[Floats, Floats, Floats]:
        """The gradient of `sum(seeds * records)` in the arguments of `run`."""
        flat = self._simulator.pull_back(self._native_batch(ctrl, parameters), _bytes(records), _bytes(seeds))
        *leading, steps, nu = ctrl.shape
        end = self.state_len + max(steps, 1) * nu
        table = np.frombuffer(flat).reshape(*leading, end + parameters.shape[-1])
        controls = table[..., self.state_len : self.state_len + steps * nu].reshape(ctrl.shape)
        return table[..., : self.state_len], controls, table[..., end:]

    def jacobians(self, ctrl: Any, parameters: Any, records: Any) -> Floats:
        """Those of the first step's `qpos`, `qvel` and `act`, in the start and then the controls."""
        flat = self._simulator.jacobians(self._native_batch(ctrl, parameters), _bytes(records))
        rows = self.state_len - self._state["qacc_warmstart"][0]
        return np.frombuffer(flat).reshape(*ctrl.shape[:-2], rows, self.state_len + self._nu)


def _bytes(array: Any) -> bytes:
    return np.asarray(array, np.float64).tobytes()


def rollout(
    model: "Model",
    ctrl: Any,
    qpos: Any = None,
    qvel: Any = None,
    threads: int | None = None,
    precision: Precision = "f64",
    **options: Unpack[RolloutOptions],
) -> Rollout[Floats]:
    """Simulates a batch of trajectories, on SIMD lanes and threads, without the GIL.

    `ctrl` has a row of `nu` controls for each step. The start is `qpos`, `qvel` and `act`, by default at rest in the
    reference pose. Each array may have a leading batch axis or not. If none has it, no result has it.

    threads: the most threads to use; by default one for each core.
    precision: "f64", or "f32", which is faster. Results are doubles either way.
    qacc_warmstart: where the first solve starts. With an earlier rollout's, this one continues it bit for bit.
    parameters: arrays to use in the place of the model's own, by name, such as `body_mass` or `frictions`.
    read: what to give beside the states: `xpos`, `xquat` and `xmat` of the bodies, `site_xpos`, `site_xmat`,
        `geom_xpos`, `geom_xmat`, and `contact_force`, which is the sum of the contacts' forces on each body.

    A sample that diverges, or has an input that is not finite, is marked in `diverged`, and spoils no other.
    """
    plan = Plan(model, ctrl, qpos, qvel, threads, precision, options)
    return plan.result(np, plan.run(*plan.inputs(np, as_floats)))
