"""Records runs of MuJoCo, which the test `parity` repeats.

`python record.py` rewrites `runs.json`. `python record.py --output FILE --seed K [MODEL.xml ...]` records other runs,
of more models too; the test reads them if `MOLLIFIER_MUJOCO_RUNS` names that file.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

FOLDER = Path(__file__).parent
STEPS = 12
INTEGRATORS = {"Euler": mujoco.mjtIntegrator.mjINT_EULER, "RK4": mujoco.mjtIntegrator.mjINT_RK4}


def record(path: Path, integrator: str, rng: np.random.Generator) -> list[dict[str, Any]]:
    """Consecutive stretches of one run under random controls."""
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.integrator, model.opt.solver = INTEGRATORS[integrator], mujoco.mjtSolver.mjSOL_NEWTON
    model.opt.tolerance, model.opt.iterations = 0.0, 30
    data = mujoco.MjData(model)
    data.qvel = rng.normal(0, 0.2, model.nv)
    mujoco.mj_integratePos(model, data.qpos, data.qvel, 0.01)
    runs = []
    for _ in range(4):
        controls = rng.uniform(-1, 1, (STEPS, model.nu)).round(2)
        run = {"model": path.name if path.parent == FOLDER else str(path.resolve()), "integrator": integrator}
        start, rows = {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "ctrl": controls.tolist()}, 0
        for control in controls:
            data.ctrl = control
            mujoco.mj_step(model, data)
            rows += data.nefc
        runs.append(run | start | {"end": [*data.qpos, *data.qvel], "rows": rows})
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--output", type=Path, default=FOLDER / "runs.json")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, paths = np.random.default_rng(arguments.seed), [*sorted(FOLDER.glob("*.xml")), *arguments.models]
    runs = [run for path in paths for integrator in INTEGRATORS for run in record(path, integrator, rng)]
    arguments.output.write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")


if __name__ == "__main__":
    main()
