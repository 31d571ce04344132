"""Times rigid-body rollouts against MuJoCo's, on Gymnasium's models, and prints a table.

It needs `pip install mujoco==4.2.0 gymnasium` and `cargo build --release`.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import mujoco
import numpy as np
from mujoco import rollout

MODELS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
STEPS, LONG_STEPS, SIGMA = 50, 400, 0.3


def ours(binary: str, path: Path, case: dict[str, Any], *flags: object) -> float:
    """The seconds of the fastest run."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "case.json"
        file.write_text(json.dumps(case, default=np.ndarray.tolist))
        command = [binary, "rollout", str(path), "--case", str(file), "--json", *map(str, flags)]
        return float(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["seconds"])


def theirs(model: mujoco.MjModel, threads: int, start: np.ndarray, controls: np.ndarray, repeats: int) -> float:
    pool, times = [mujoco.MjData(model) for _ in range(threads)], []
    for _ in range(repeats):
        began = time.perf_counter()
        rollout.rollout(model, pool, start, controls)
        times.append(time.perf_counter() - began)
    return min(times)


def row(binary: str, name: str, samples: int, threads: int) -> str:
    path, rng = MODELS / f"{name}.xml", np.random.default_rng(0)
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.solver, model.opt.tolerance, model.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 1e-8, 100
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 60)  # so that it has landed
    state, controls = np.r_[data.qpos, data.qvel], rng.uniform(-0.4, 0.4, (LONG_STEPS, model.nu))
    options, loss = {"tolerance": 1e-8, "iterations": 100}, {"target": state, "weight": np.ones(state.size)}
    long = {"qpos": data.qpos, "qvel": data.qvel, "ctrl": controls, "options": options, "loss": loss}
    short, start = long | {"ctrl": controls[:STEPS]}, np.r_[0, state]

    single = ours(binary, path, short, "--repeat", 50)
    ratios = [theirs(model, 1, start, controls[:STEPS], 50) / single]
    batch = theirs(model, threads, start, controls[:STEPS] + rng.normal(0, SIGMA, (samples, STEPS, model.nu)), 2)
    flags = "--samples", samples, "--sigma", SIGMA, "--threads", threads, "--repeat", 2, "--precision"
    ratios += [batch / ours(binary, path, short, *flags, precision) for precision in ("f64", "f32")]
    ratios.append(ours(binary, path, short, "--repeat", 50, "--gradient") / single)
    ratios.append(ours(binary, path, long, "--repeat", 9, "--gradient") / ours(binary, path, long, "--repeat", 9))
    return f"| {name} | " + " | ".join(f"{ratio:.1f}" for ratio in ratios) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["hopper", "half_cheetah", "ant", "humanoid"])
    parser.add_argument("--binary", default="target/release/mollifier")
    parser.add_argument("--samples", type=int, default=1024)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    print(f"| Model | One rollout | Batch, `f64` | Batch, `f32` | Gradient, {STEPS} steps | {LONG_STEPS} steps |")
    print("|---|---|---|---|---|---|")
    for name in arguments.models:
        print(row(arguments.binary, name, arguments.samples, arguments.threads), flush=True)


if __name__ == "__main__":
    main()
