"""Rollouts as layers of PyTorch and JAX, against differences of MuJoCo and of plain rollouts."""

import copy
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from robots import EXACT, INTEGRATORS, READINGS, ROBOT, controls, in_mujoco, starts

import mollifier
import mollifier.jax
import mollifier.torch
from mollifier import rigid

STEP = 1e-7


@pytest.fixture
def doubles() -> Iterator[None]:
    before = jax.config.jax_enable_x64  # type: ignore[attr-defined]
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)


def loss(arrays: dict[str, Any], xp: Any = np) -> Any:
    """It weighs every number of every step."""
    scales = {name: 0.01 if name == "contact_force" else 1 for name in arrays if name in ("qpos", "qvel", *READINGS)}
    return sum(xp.sin(scale * arrays[name] + 1).sum() for name, scale in scales.items())


def leaves(arrays: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(np.array(array), requires_grad=True) for name, array in arrays.items()}


@pytest.mark.parametrize("integrator", INTEGRATORS)
@pytest.mark.parametrize("batch", [1, 5])
def test_gradients_are_those_of_differences_in_mujoco(integrator: Any, batch: int) -> None:
    own = {"body_mass": EXACT.body_mass, "frictions": EXACT.frictions, "dampings": EXACT.dampings}
    given = {"ctrl": controls(batch), **starts(batch), **{name: np.stack([own[name]] * batch) for name in own}}
    tensors: dict[str, Any] = leaves(given)
    arguments = {name: tensor for name, tensor in tensors.items() if name not in own}
    model = rigid.Model.parse(ROBOT, integrator=integrator)
    out = mollifier.torch.rollout(model, **arguments, parameters={name: tensors[name] for name in own}, read=READINGS)
    loss(vars(out), torch).backward()

    def theirs(name: str, change: Any) -> Any:
        at = {key: array[-1] + (change if key == name else 0) for key, array in given.items()}
        fields = {"body_mass": at.pop("body_mass"), "geom_friction": at.pop("frictions")}
        fields["dof_damping"] = at.pop("dampings")
        return loss(in_mujoco(at.pop("ctrl"), at, integrator, **fields))

    for name, array in given.items():
        way = np.random.default_rng(2).standard_normal(array.shape[1:]) * (array[-1] if name in own else 1)
        expected = (theirs(name, STEP * way) - theirs(name, -STEP * way)) / (2 * STEP)
        assert (tensors[name].grad[-1].numpy() * way).sum() == pytest.approx(expected, rel=1e-4, abs=1e-4), name


@pytest.mark.parametrize("options", [{}, {"iterations": 2}, {"tolerance": 0, "iterations": 12}])
@pytest.mark.filterwarnings("ignore:`iterations` is 2")
def test_every_parameter_has_the_gradient_of_differences(options: Any) -> None:
    model = rigid.Model.parse(ROBOT, **options)
    names = ["inertias", "sizes", "stiffnesses", "armatures", "gains", "biases", "gears", "tendon_stiffnesses"]
    given = {name: getattr(model, name) for name in [*names, "mocap_poses"]}
    tensors = leaves(given)
    loss(vars(mollifier.torch.rollout(model, controls(3), parameters=tensors, read=READINGS)), torch).backward()
    for name, array in given.items():
        way = np.random.default_rng(3).standard_normal(array.shape) * (
            array + 0.01 * (name == "inertias") * array.any()
        )
        way *= 1 if name != "inertias" else array[:, :1] > 0.1
        runs = [
            rigid.rollout(model, controls(3), parameters={name: array + side * STEP * way}, read=READINGS)
            for side in (1, -1)
        ]
        expected = (loss(vars(runs[0])) - loss(vars(runs[1]))) / (2 * STEP)
        gradient: Any = tensors[name].grad
        assert (gradient.numpy() * way).sum() == pytest.approx(expected, rel=1e-4, abs=1e-4), name


def gradient_in_torch(ctrl: Any, **options: Any) -> Any:
    tensor = torch.tensor(ctrl, requires_grad=True)
    return torch.autograd.grad(mollifier.torch.rollout(EXACT, tensor, **options).qpos.sin().sum(), tensor)[0].numpy()


def test_threads_change_no_bit_of_a_gradient_and_single_precision_little() -> None:
    expected = gradient_in_torch(controls(19), threads=1)
    assert np.array_equal(gradient_in_torch(controls(19), threads=2), expected)
    errors = np.linalg.norm(gradient_in_torch(controls(19), precision="f32") - expected, axis=(1, 2))
    assert np.median(errors / np.linalg.norm(expected, axis=(1, 2))) < 1e-2


def test_a_masked_sample_that_diverged_spoils_no_shared_gradient() -> None:
    qvel = np.zeros((4, EXACT.nv))
    qvel[2] = 1e8
    gradients: list[torch.Tensor] = []
    for start in (qvel, qvel[[0, 1, 3]]):
        ctrl = torch.tensor(controls(), requires_grad=True)
        out = mollifier.torch.rollout(EXACT, ctrl, qvel=start)
        gradients += torch.autograd.grad(out.qpos.square().sum((1, 2))[~out.diverged].sum(), ctrl)
    assert gradients[1].any() and torch.allclose(gradients[0], gradients[1])


def test_a_loss_on_the_steps_before_a_divergence_has_its_gradient() -> None:
    ctrl = torch.tensor(controls())
    ctrl[10] = torch.nan
    out = mollifier.torch.rollout(EXACT, ctrl.requires_grad_())
    (gradient,) = torch.autograd.grad(out.qpos[:11].sin().sum(), ctrl)
    assert out.diverged and not gradient[10:].any()
    np.testing.assert_allclose(gradient[:10], gradient_in_torch(controls()[:10]), atol=1e-12)


def test_torch_keeps_types_and_the_model_of_the_forward_pass() -> None:
    model, ctrl = copy.copy(EXACT), torch.tensor(controls(), dtype=torch.float32, requires_grad=True)
    out = mollifier.torch.rollout(model, ctrl)
    model.set_damping(6, 50)
    out.qvel.zero_()
    (gradient,) = torch.autograd.grad(out.qpos.sin().sum(), ctrl)
    assert out.qpos.dtype == gradient.dtype == torch.float32 and out.diverged.dtype == torch.bool
    np.testing.assert_allclose(gradient, gradient_in_torch(controls()), atol=1e-5)


def test_the_transforms_of_torch() -> None:
    ctrl = torch.tensor(controls(3))
    gradient = torch.func.grad(lambda ctrl: mollifier.torch.rollout(EXACT, ctrl).qpos.sin().sum())
    np.testing.assert_allclose(torch.vmap(gradient)(ctrl), gradient_in_torch(controls(3)), atol=1e-10)
    jacobian = torch.func.jacrev(lambda row: mollifier.torch.rollout(EXACT, row[None]).qvel[1])(ctrl[0, 0])
    np.testing.assert_allclose(jacobian, rigid.transition(EXACT, ctrl[0, 0]).B[EXACT.nv : 2 * EXACT.nv], atol=1e-10)
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        torch.func.jacrev(gradient)(ctrl[0, :2])
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        torch.func.jacfwd(lambda ctrl: mollifier.torch.rollout(EXACT, ctrl).qpos)(ctrl[0, :2])


@pytest.mark.usefixtures("doubles")
def test_jax_agrees_with_torch_under_jit_vmap_and_grad() -> None:
    def total(layer: Any, xp: Any, ctrl: Any, qvel: Any, body_mass: Any) -> Any:
        out = layer(EXACT, ctrl, qvel=qvel, parameters={"body_mass": body_mass}, read=READINGS)
        return loss(vars(out), xp)

    given = {"ctrl": controls(3), "qvel": starts(1)["qvel"][0], "body_mass": EXACT.body_mass}
    tensors = leaves(given)
    total(mollifier.torch.rollout, torch, **tensors).backward()

    def one(*arrays: Any) -> Any:
        return total(mollifier.jax.rollout, jnp, *arrays)

    def mapped(*arrays: Any) -> Any:
        return jax.vmap(one, (0, None, None))(*arrays).sum()

    for gradient in (jax.grad(one, (0, 1, 2)), jax.jit(jax.grad(mapped, (0, 1, 2)))):
        for found, tensor in zip(gradient(*given.values()), tensors.values(), strict=True):
            np.testing.assert_allclose(found, np.asarray(tensor.grad), rtol=1e-8, atol=1e-8)


def test_jax_in_single_precision_and_inside_a_scan() -> None:
    ctrl = jnp.asarray(controls(2), jnp.float32)
    out = jax.jit(lambda ctrl: mollifier.jax.rollout(EXACT, ctrl))(ctrl)
    assert isinstance(out, rigid.Rollout) and out.diverged.tolist() == [False, False]
    np.testing.assert_allclose(out.qpos, rigid.rollout(EXACT, controls(2)).qpos, atol=1e-4)

    def stepped(ctrl: jax.Array) -> Any:
        def step(state: Any, row: jax.Array) -> Any:
            out = mollifier.jax.rollout(EXACT, row[None], **state)
            return {name: getattr(out, name)[1] for name in state}, jnp.sin(out.qpos[1]).sum()

        start = {"qpos": jnp.asarray(EXACT.qpos0), "qvel": jnp.zeros(EXACT.nv), "act": jnp.zeros(EXACT.na)}
        return jax.lax.scan(step, start, ctrl)[1].sum()

    np.testing.assert_allclose(jax.grad(stepped)(ctrl[0]), gradient_in_torch(controls(2)[0]), atol=1e-3)


def test_jax_names_mistakes() -> None:
    with pytest.raises(mollifier.Error, match=r"ctrl has shape \(5, 2\)"):
        jax.jit(lambda ctrl: mollifier.jax.rollout(EXACT, ctrl))(jnp.zeros((5, 2)))
    with pytest.raises(mollifier.Error, match="quaternion of zero"):
        mollifier.jax.rollout(EXACT, jnp.zeros((5, 3)), jnp.zeros(EXACT.nq))
    with pytest.raises(mollifier.Error, match="only first derivatives"):
        jax.hessian(lambda ctrl: mollifier.jax.rollout(EXACT, ctrl).qpos.sum())(jnp.zeros((2, 3)))
