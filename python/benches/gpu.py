"""Times a batch of rollouts on a GPU beside MJX, and prints a table. It needs `mujoco-mjx` and JAX for CUDA.

    python python/benches/gpu.py FOLDER/hopper.xml FOLDER/ant.xml

Both make a whole `score` estimate in f32, from the noise in the controls to the gradient on the host. Both take at most
four iterations of Newton's method, as MJX's users do. The mean losses show that they simulate the same thing.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

import mollifier
from mollifier import rigid

STEPS = 100
SIGMA = 0.3
ITERATIONS = 4
LINE_SEARCH_ITERATIONS = 8
SAMPLES = (4096, 65536)

# From a seed to the mean loss.
Estimator = Callable[[int], float]


def ours(path: str) -> Callable[[int], Estimator]:
    model = rigid.Model.load(path, iterations=ITERATIONS)
    weight = np.r_[np.ones(model.nq), np.zeros(model.nv)]
    problem = rigid.Case(model, np.zeros((STEPS, model.nu)), weight=weight).rollout(device="cuda")

    def estimate(samples: int, seed: int) -> float:
        how: dict[str, Any] = {"estimator": "score", "sampler": "independent", "precision": "f32"}
        return float(mollifier.estimate(problem, sigma=SIGMA, samples=samples, seed=seed, **how).value)

    return lambda samples: lambda seed: estimate(samples, seed)


def theirs(path: str, samples: int) -> Estimator:
    original = mujoco.MjModel.from_xml_path(path)
    original.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    original.opt.iterations = ITERATIONS
    original.opt.ls_iterations = LINE_SEARCH_ITERATIONS
    model = mjx.put_model(original, impl="jax")
    start = mjx.make_data(original, impl="jax")

    def loss(controls: Any) -> Any:
        end = jax.lax.scan(lambda data, ctrl: (mjx.step(model, data.replace(ctrl=ctrl)), None), start, controls)[0]
        return 0.5 * jnp.sum(end.qpos**2)

    @jax.jit
    def estimate(seed: int) -> Any:
        noise = jax.random.normal(jax.random.key(seed), (samples, STEPS, original.nu))
        losses = jax.vmap(loss)(SIGMA * noise)
        return losses.mean(), jnp.tensordot(losses - losses.mean(), noise, 1) / (samples * SIGMA)

    return lambda seed: float(jax.device_get(estimate(seed))[0])


def timed(estimator: Estimator, seed: int) -> tuple[float, float]:
    began = time.perf_counter()
    value = estimator(seed)
    return time.perf_counter() - began, value


def measure(estimator: Estimator) -> tuple[float, float, float]:
    """The seconds of the first call, the median of the next, and the mean loss."""
    first, value = timed(estimator, 0)
    return first, statistics.median(timed(estimator, seed)[0] for seed in (1, 2, 3)), value


if __name__ == "__main__":
    os.environ["MOLLIFIER_CACHE"] = ""
    print("| Model | Rollouts | Steps a second | MJX's time over ours | First call | MJX's | Mean loss | MJX's |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for path in sys.argv[1:]:
        with_samples = ours(path)
        for samples in SAMPLES:
            first, seconds, value = measure(with_samples(samples))
            peer_first, peer_seconds, peer_value = measure(theirs(path, samples))
            print(
                f"| {Path(path).stem} | {samples:,} | {samples * STEPS / seconds / 1e6:.0f} million "
                f"| {peer_seconds / seconds:.1f} | {first:.1f} s | {peer_first:.0f} s "
                f"| {value:.4f} | {peer_value:.4f} |",
                flush=True,
            )
