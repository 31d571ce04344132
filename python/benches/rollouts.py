"""Times batches of rollouts and their gradients on Gymnasium's models, by CPU time on one thread."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np
import torch
from mujoco import rollout

import mollifier.torch
from mollifier import rigid

MODELS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
SAMPLES, STEPS, LONG_STEPS, SIGMA = 128, 50, 400, 0.3


def seconds(run: Callable[[], object]) -> float:
    """The least of a few runs."""

    def once() -> float:
        began = time.process_time()
        run()
        return time.process_time() - began

    return min(once() for _ in range(5))


def row(name: str) -> str:
    path, rng = str(MODELS / f"{name}.xml"), np.random.default_rng(0)
    theirs, model = mujoco.MjModel.from_xml_path(path), rigid.Model.load(path, tolerance=1e-8, iterations=100)
    theirs.opt.solver, theirs.opt.tolerance, theirs.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 1e-8, 100
    data = mujoco.MjData(theirs)
    mujoco.mj_step(theirs, data, 60)  # so that it has landed
    how: dict[str, Any] = {"qpos": data.qpos.copy(), "qvel": data.qvel.copy(), "threads": 1}
    state = np.r_[0, data.qpos, data.qvel]
    batch, long = rng.normal(0, SIGMA, (SAMPLES, STEPS, model.nu)), rng.normal(0, SIGMA, (LONG_STEPS, model.nu))

    def ours(ctrl: Any, precision: Any = "f64") -> float:
        return seconds(partial(rigid.rollout, model, ctrl, precision=precision, **how))

    def gradient(ctrl: Any) -> None:
        mollifier.torch.rollout(model, torch.tensor(ctrl, requires_grad=True), **how).qpos.sum().backward()

    reference, double = seconds(partial(rollout.rollout, theirs, data, state, batch)), ours(batch)
    ratios = [reference / double, reference / ours(batch, "f32")]
    ratios += [seconds(partial(gradient, batch)) / double, seconds(partial(gradient, long)) / ours(long)]
    return f"| {name} | " + " | ".join(f"{ratio:.1f}" for ratio in ratios) + " |"


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(
        "| Model | Batch, `f64` | Batch, `f32` | Gradient of the batch | Of one long rollout |\n|---|--:|--:|--:|--:|"
    )
    for name in ("hopper", "half_cheetah", "ant", "humanoid"):
        print(row(name), flush=True)
