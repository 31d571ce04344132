"""PyTorch and JAX, as written for release 0.1.0. Frozen: never edit this file. See docs/stability.md."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import mollifier.jax
import mollifier.torch

from .support import STEP_SLOPE, assert_close, step

ESTIMATORS = ["score", "pathwise", "corrected", "bundled"]
SAMPLES = 2**16


def plain(tensor: Any) -> Any:
    return tensor.tolist()


def scaled_square(x: Any, scale: Any) -> Any:
    return scale * x["a"] ** 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_torch_with_each_estimator(estimator: Any) -> None:
    smoothed = mollifier.torch.smooth(
        function=scaled_square,
        sigma={"a": 0.1},
        samples=SAMPLES,
        estimator=estimator,
        noise="gaussian",
        batched=True,
        batch_axes=1,
    )
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    scale = torch.tensor(3.0, requires_grad=True)
    smoothed({"a": x}, scale, generator=torch.Generator().manual_seed(0)).sum().backward()
    assert_close(plain(x.grad), [6, 12])
    assert_close(plain(scale.grad), 5.02)


def test_torch_with_a_branch_and_with_gumbel_noise() -> None:
    generator = torch.Generator().manual_seed(0)
    x = torch.tensor(0.1, requires_grad=True)
    mollifier.torch.smooth(lambda x: 1.0 if x > 0 else 0.0, 0.2, samples=2**15)(x, generator=generator).backward()
    assert_close(plain(x.grad), STEP_SLOPE)
    wins = mollifier.torch.smooth(lambda x: step(x[:, 0] - x[:, 1]), 1, samples=SAMPLES, noise="gumbel", batched=True)
    assert_close(plain(wins(torch.tensor([1, 0]), generator=generator)), 1 / (1 + np.exp(-1)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_jax_with_each_estimator(estimator: Any) -> None:
    smoothed = mollifier.jax.smooth(
        function=scaled_square,
        sigma={"a": 0.1},
        samples=SAMPLES,
        estimator=estimator,
        noise="gaussian",
        batched=False,
        batch_axes=1,
    )
    slopes = jax.jit(jax.grad(lambda x, scale: smoothed({"a": x}, scale, key=jax.random.key(0)).sum(), (0, 1)))
    by_x, by_scale = slopes(jnp.array([1.0, 2.0]), 3.0)
    assert_close(plain(by_x), [6, 12])
    assert_close(plain(by_scale), 5.02)


def test_jax_on_the_host_and_with_gumbel_noise() -> None:
    key = jax.random.key(0)
    hosted = mollifier.jax.smooth(
        lambda x: step(x)[:, None], 0.2, samples=SAMPLES, batched=True, traced=False, outputs=1
    )
    assert_close(plain(jax.grad(lambda x: hosted(x, key=key)[0])(0.1)), STEP_SLOPE)
    wins = mollifier.jax.smooth(lambda x: step(x[0] - x[1]), 1, samples=SAMPLES, noise="gumbel")
    assert_close(plain(wins(jnp.array([1, 0]), key=key)), 1 / (1 + np.exp(-1)))
