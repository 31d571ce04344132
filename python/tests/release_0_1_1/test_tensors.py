"""PyTorch and JAX, as written for release 0.1.1. Frozen: never edit this file. See docs/stability.md."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import pytest
import torch

import mollifier.jax
import mollifier.torch
from mollifier import rigid

from . import losses
from .support import DATA, MOVING, assert_close

# The derivatives of the cart's speed after one step, in its activation and in its damping.
SLOPES = [0.3, -0.1]
OPTIONS: dict[str, Any] = {"threads": 1, "precision": "f64", "qacc_warmstart": [0.0], "read": "site_xpos"}


def test_a_rollout_in_pytorch() -> None:
    x = torch.tensor([1.0, 0.5], requires_grad=True)
    start = MOVING | {"act": x[:1], "parameters": {"dampings": x[1:]}}
    out = mollifier.torch.rollout(rigid.Model.load(DATA / "cart.xml"), ctrl=[[3.0]], **start, **OPTIONS)
    assert isinstance(out, rigid.Rollout) and not out.diverged
    assert_close(out.site_xpos[1, 0].tolist(), [1.19, 0, 1], 1e-6)
    assert_close(torch.autograd.grad(out.qvel[1, 0], x)[0].tolist(), SLOPES, 1e-6)


def test_a_rollout_in_jax() -> None:
    model = rigid.Model.load(DATA / "cart.xml")

    def speed(x: jax.Array) -> jax.Array:
        out = mollifier.jax.rollout(model, [[3.0]], [1.0], [2.0], act=x[:1], parameters={"dampings": x[1:]}, **OPTIONS)
        return out.qvel[1, 0]

    assert_close(jax.jit(jax.vmap(jax.grad(speed)))(jnp.array([[1.0, 0.5]])), [SLOPES], 1e-6)


@pytest.mark.parametrize(
    ("noise", "slope"), [("logistic", 1.25 / math.cosh(0.25) ** 2), ("laplace", 2.5 / math.e**0.5)]
)
def test_a_compiled_function_under_a_family_of_noise(noise: Any, slope: float) -> None:
    step = mollifier.branchy(losses.step)
    x = torch.tensor([0.1], requires_grad=True)
    value = mollifier.torch.smooth(step, 0.2, samples=2**16, noise=noise)(x, generator=torch.Generator().manual_seed(0))
    assert_close(torch.autograd.grad(value, x)[0].tolist(), [slope])
    smoothed = mollifier.jax.smooth(step, 0.2, samples=2**16, noise=noise)
    assert_close(jax.grad(smoothed)(jnp.array([0.1]), key=jax.random.key(0)), [slope])
