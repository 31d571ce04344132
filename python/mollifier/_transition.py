"""The Jacobians of one rigid-body step."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from ._copying import Independent
from ._native import Error
from ._rollout import Plan, StartOptions
from ._settings import check_keywords, whole
from ._structure import Floats, as_floats
from ._verbs import estimate

if TYPE_CHECKING:
    from .rigid import Model

# A sample's Jacobian costs about as much as this many of its values, so fewer are taken.
_VALUES_PER_JACOBIAN = 8
_LEAST_JACOBIANS = 32


@dataclass(frozen=True, kw_only=True, eq=False)
class Transition(Independent):
    """The next state changes by `A @ dx + B @ du`, where `dx` has `nv` displacements, then `qvel`, then `act`.

    The standard errors are zeros for plain Jacobians. Where the step itself has `diverged`, all are NaN.
    """

    A: Floats
    B: Floats
    A_std_error: Floats
    B_std_error: Floats
    diverged: Any


def _tangents(model: "Model", state: Floats) -> Floats:
    """For each state, how `qpos`, `qvel` and `act` change with `dx`. A quaternion turns in its body's frame."""
    nq = model.nq
    nv = model.nv
    na = model.na
    matrix = np.zeros((*state.shape[:-1], nq + nv + na, 2 * nv + na))
    quaternions = model._quaternions()
    rows = np.setdiff1d(np.arange(nq + nv + na), [first + i for first, _ in quaternions for i in range(4)])
    columns = np.setdiff1d(np.arange(2 * nv + na), [dof + i for _, dof in quaternions for i in range(3)])
    matrix[..., rows, columns] = 1
    for first, dof in quaternions:
        w, x, y, z = np.moveaxis(state[..., first : first + 4], -1, 0)
        block = np.array([[-x, -y, -z], [w, -z, y], [z, w, -x], [-y, x, w]]) / 2
        matrix[..., first : first + 4, dof : dof + 3] = np.moveaxis(block, (0, 1), (-2, -1))
    return matrix


def _sigmas(model: "Model", sigma: Any) -> Floats:
    sizes = {"qpos": model.nv, "qvel": model.nv, "act": model.na, "ctrl": model.nu}
    given = sigma if isinstance(sigma, Mapping) else dict.fromkeys(sizes, sigma)
    for name in given:
        if name not in sizes:
            raise Error(f"sigma has the key {name!r}, but only {', '.join(sizes)} can be perturbed")
    parts = []
    for name, size in sizes.items():
        part = as_floats(given.get(name, 0), "sigma")
        if part.ndim and given is not sigma:
            raise Error(f"sigma must be one number, or a dict with any of the keys {', '.join(sizes)}")
        if part.shape not in ((), (size,)):
            raise Error(f"sigma of {name} has shape {part.shape}, but one number or shape ({size},) was expected")
        if not (np.isfinite(part) & (part >= 0)).all():
            raise Error(f"sigma of {name} must be finite and at least 0, but is {part}")
        parts.append(np.broadcast_to(part, size))
    return np.concatenate(parts)


@dataclass
class _Step:
    """A step as a function of changes to the state and the controls. It gives the next state along `dx`."""

    plan: Plan
    inputs: Floats
    """The start, and then the controls."""
    parameters: Floats
    into: Floats
    """From the changes to those of `inputs`."""
    out_of: Floats
    """From the next `qpos`, `qvel` and `act` to `dx`."""

    def _run(self, changes: Floats) -> tuple[Floats, Floats, Floats]:
        start, ctrl = np.split(self.inputs + changes @ self.into.T, [self.plan.state_len], -1)
        parameters = np.broadcast_to(self.parameters, (len(changes), len(self.parameters)))
        records = self.plan.run(start, ctrl[:, None], parameters)
        if not np.isfinite(records).all():
            raise Error("the step diverges under the noise; use a smaller sigma")
        return ctrl[:, None], parameters, records

    def _next(self, records: Floats) -> Floats:
        return records[:, 1, : self.out_of.shape[1]] @ self.out_of.T

    def _with_jacobians(self, changes: Floats) -> tuple[Floats, Floats]:
        run = self._run(changes)
        return self._next(run[2]), self.out_of @ self.plan.jacobians(*run) @ self.into

    def smoothed(self, sigmas: Floats, samples: int, seed: int) -> tuple[Floats, Floats]:
        """The Jacobian and its standard errors."""
        is_noisy = sigmas > 0
        how: dict[str, Any] = {"batched": True, "outputs": len(self.out_of), "seed": seed}
        spread = np.eye(len(sigmas))[is_noisy]
        fit = estimate(
            lambda changes: self._next(self._run(changes @ spread)[2]),
            np.zeros(len(spread)),
            sigma=sigmas[is_noisy],
            estimator="least-squares",
            samples=samples,
            **how,
        )
        jacobian = fit.gradient @ spread
        std_error = fit.std_error @ spread
        if not is_noisy.all():
            mean = estimate(
                self._with_jacobians,
                np.zeros(len(sigmas)),
                sigma=sigmas,
                estimator="pathwise",
                with_gradient=True,
                samples=max(samples // _VALUES_PER_JACOBIAN, _LEAST_JACOBIANS),
                **how,
            )
            jacobian, std_error = np.where(is_noisy, [jacobian, std_error], [mean.gradient, mean.std_error])
        return jacobian, std_error


def transition(
    model: "Model",
    ctrl: Any,
    qpos: Any = None,
    qvel: Any = None,
    *,
    sigma: Any = 0,
    samples: int = 1024,
    seed: int = 0,
    threads: int | None = None,
    **options: Unpack[StartOptions],
) -> Transition:
    """The Jacobians of one step, laid out as by MuJoCo's `mjd_transitionFD`.

    `ctrl` is one row of controls. The other arguments are those of `rollout`, and each array may have a batch axis.

    sigma: 0 gives the exact derivatives, which know nothing of a contact that is not yet made. Otherwise they are
        those of the step's mean under Gaussian noise, from `samples` steps for each state. It is one number, or a dict
        with any of `qpos`, `qvel`, `act` and `ctrl`, each with one number or one for each of its entries in `dx`.
        An entry without noise gets the mean of its plain derivative.
    """
    check_keywords("transition", options, StartOptions)
    row = as_floats(ctrl, "ctrl")
    plan = Plan(model, row[..., None, :] if row.ndim else row, qpos, qvel, threads, "f64", {**options, "read": ()})
    if row.ndim not in (1, 2) or row.shape[-1] != model.nu:
        raise Error(f"ctrl has shape {row.shape}, but shape ({model.nu},) or (batch, {model.nu}) was expected")
    sigmas = _sigmas(model, sigma)
    samples = whole("samples", samples, 1)
    seed = whole("seed", seed)
    start, ctrl, parameters = plan.inputs(np, as_floats)
    records = plan.run(start, ctrl, parameters)
    diverged = plan.result(np, records).diverged

    size = 2 * model.nv + model.na
    into = np.zeros((*start.shape[:-1], plan.state_len + model.nu, size + model.nu))
    into[..., : plan.state_len - model.nv, :size] = _tangents(model, start)
    into[..., plan.state_len :, size:] = np.eye(model.nu)
    # The columns are orthogonal, so this is their pseudoinverse.
    after = _tangents(model, records[..., 1, :])
    out_of = np.swapaxes(after / (after**2).sum(-2, keepdims=True), -1, -2)

    jacobian, std_error = np.zeros((2, *start.shape[:-1], size, size + model.nu))
    if size and sigmas.any():
        inputs = np.concatenate([start, ctrl[..., 0, :]], -1)
        for at in np.ndindex(start.shape[:-1]):
            if not diverged[at]:
                step = _Step(plan, inputs[at], parameters[at], into[at], out_of[at])
                jacobian[at], std_error[at] = step.smoothed(sigmas, samples, seed)
    else:
        jacobian = out_of @ plan.jacobians(ctrl, parameters, records) @ into
    jacobian[diverged] = std_error[diverged] = np.nan
    return Transition(
        A=jacobian[..., :size],
        B=jacobian[..., size:],
        A_std_error=std_error[..., :size],
        B_std_error=std_error[..., size:],
        diverged=diverged,
    )
