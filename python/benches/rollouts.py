"""Times rollouts against MuJoCo's, and their gradients, by CPU time on one thread. It prints a Markdown table.

    python python/benches/rollouts.py [MODEL.xml ...]

It needs `pip install . gymnasium mujoco==4.2.0 torch`. It runs four of Gymnasium's models, and then the given files.
"""

import sys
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
SAMPLES, STEPS, LONG_STEPS = 128, 50, 400
# The noise on the controls. Gymnasium's are torques from -1 to 1, and those of most robots are angles in radians.
GYMNASIUM_SIGMA, ROBOT_SIGMA = 0.3, 0.05


def seconds(run: Callable[[], object]) -> float:
    """The least of a few runs."""

    def once() -> float:
        began = time.process_time()
        run()
        return time.process_time() - began

    return min(once() for _ in range(5))


def row(name: str, path: Path, sigma: float) -> str:
    theirs, model = mujoco.MjModel.from_xml_path(str(path)), rigid.Model.load(path, tolerance=1e-8, iterations=100)
    theirs.opt.solver, theirs.opt.tolerance, theirs.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 1e-8, 100
    theirs.opt.noslip_iterations = 0
    theirs.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    data = mujoco.MjData(theirs)
    if theirs.nkey:
        mujoco.mj_resetDataKeyframe(theirs, data, 0)
    mujoco.mj_step(theirs, data, 60)  # so that it has landed
    how: dict[str, Any] = {"qpos": data.qpos.copy(), "qvel": data.qvel.copy(), "act": data.act.copy(), "threads": 1}
    state = np.r_[0, data.qpos, data.qvel, data.act]
    rng = np.random.default_rng(0)
    batch = data.ctrl + rng.normal(0, sigma, (SAMPLES, STEPS, model.nu))
    long = data.ctrl + rng.normal(0, sigma, (LONG_STEPS, model.nu))

    assert not rigid.rollout(model, batch, **how).diverged.any()

    def in_mujoco(ctrl: Any) -> float:
        return seconds(partial(rollout.rollout, theirs, data, state, ctrl))

    def ours(ctrl: Any, precision: Any = "f64") -> float:
        return seconds(partial(rigid.rollout, model, ctrl, precision=precision, **how))

    def gradient(ctrl: Any) -> None:
        mollifier.torch.rollout(model, torch.tensor(ctrl, requires_grad=True), **how).qpos.sum().backward()

    reference, double, alone = in_mujoco(batch), ours(batch), ours(long)
    ratios = [in_mujoco(long) / alone, reference / double, reference / ours(batch, "f32")]
    ratios += [seconds(partial(gradient, long)) / alone, seconds(partial(gradient, batch)) / double]
    return f"| {name} | " + " | ".join(f"{ratio:.1f}" for ratio in ratios) + " |"


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Model | One rollout | Batch, `f64` | Batch, `f32` | Gradient of one | Gradient of the batch |")
    print("|---" + "|--:" * 5 + "|")
    for name in ("hopper", "half_cheetah", "ant", "humanoid"):
        print(row(name, MODELS / f"{name}.xml", GYMNASIUM_SIGMA), flush=True)
    for path in map(Path, sys.argv[1:]):
        print(row(f"{path.resolve().parent.name}/{path.stem}", path, ROBOT_SIGMA), flush=True)
