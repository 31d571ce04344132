"""Times rigid-body rollouts against MuJoCo's, on Gymnasium's models or on MJCF files, and prints a table.

It needs `pip install mujoco==4.2.0 gymnasium` and `cargo build --release`. All times are CPU times.
"""

import argparse
import json
import resource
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
STEPS, LONG_STEPS = 50, 400
# About how long each figure is measured for, in seconds.
DURATION = 0.15


def ours(binary: str, path: Path, case: dict[str, Any], *flags: object) -> float:
    """The seconds of one run, without those of loading."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "case.json"
        file.write_text(json.dumps(case, default=np.ndarray.tolist))
        command = [binary, "rollout", str(path), "--case", str(file), "--json", *map(str, flags), "--repeat"]

        def run(repeats: int) -> tuple[float, float]:
            """The time of the process, and the one that it reports for a run."""
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            reply = subprocess.run([*command, str(repeats)], capture_output=True, check=True).stdout
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, json.loads(reply)["seconds"]

        once, guess = run(1)
        repeats = int(3 * max(DURATION, once) / guess) + 1
        return (run(repeats + 1)[0] - once) / repeats


def theirs(model: mujoco.MjModel, start: np.ndarray, controls: np.ndarray) -> float:
    data, runs, began = mujoco.MjData(model), 0, time.process_time()
    while time.process_time() - began < DURATION:
        rollout.rollout(model, data, start, controls)
        runs += 1
    return (time.process_time() - began) / runs


def row(binary: str, name: str, samples: int, sigma: float) -> str:
    path, rng = Path(name) if name.endswith(".xml") else MODELS / f"{name}.xml", np.random.default_rng(0)
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.solver, model.opt.tolerance, model.opt.iterations = mujoco.mjtSolver.mjSOL_NEWTON, 1e-8, 100
    model.opt.noslip_iterations = 0
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 60)  # so that it has landed
    state, controls = np.r_[data.qpos, data.qvel], data.ctrl + rng.uniform(-sigma, sigma, (LONG_STEPS, model.nu))
    options, loss = {"tolerance": 1e-8, "iterations": 100}, {"target": state, "weight": np.ones(state.size)}
    long = {"qpos": data.qpos, "qvel": data.qvel, "act": data.act, "ctrl": controls, "options": options, "loss": loss}
    short, start = long | {"ctrl": controls[:STEPS]}, np.r_[0, state, data.act]

    single = ours(binary, path, short)
    ratios = [theirs(model, start, controls[:STEPS]) / single]
    batch = theirs(model, start, controls[:STEPS] + rng.normal(0, sigma, (samples, STEPS, model.nu)))
    flags = "--samples", samples, "--sigma", sigma, "--threads", 1, "--precision"
    ratios += [batch / ours(binary, path, short, *flags, precision) for precision in ("f64", "f32")]
    ratios.append(ours(binary, path, short, "--gradient") / single)
    ratios.append(ours(binary, path, long, "--gradient") / ours(binary, path, long))
    return f"| {name} | " + " | ".join(f"{ratio:.1f}" for ratio in ratios) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["hopper", "half_cheetah", "ant", "humanoid"])
    parser.add_argument("--binary", default="target/release/mollifier")
    parser.add_argument("--samples", type=int, default=128)
    parser.add_argument("--sigma", type=float, default=0.3, help="the noise on the controls")
    arguments = parser.parse_args()
    print(f"| Model | One rollout | Batch, `f64` | Batch, `f32` | Gradient, {STEPS} steps | {LONG_STEPS} steps |")
    print("|---|---|---|---|---|---|")
    for name in arguments.models:
        print(row(arguments.binary, name, arguments.samples, arguments.sigma), flush=True)


if __name__ == "__main__":
    main()
