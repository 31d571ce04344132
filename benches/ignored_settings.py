"""How much the settings that loading warns of change a run in MuJoCo itself.

Each row is the largest difference in `qpos` over half a second of small random controls, between MuJoCo with that
setting and MuJoCo with Newton's method run to convergence, which is what `mollifier` follows. It needs `mujoco` and
`gymnasium`. More models can be named on the command line.
"""

import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

SECONDS = 0.5
SLOPE = """<mujoco><option gravity="3.36 0 -9.22"/><worldbody><geom type="plane" size="1 1 1"/>
<body pos="0 0 .05"><freejoint/><geom type="box" size=".05 .05 .05"/></body></worldbody></mujoco>"""
CONVERGED = {"solver": mujoco.mjtSolver.mjSOL_NEWTON, "iterations": 100, "ls_iterations": 50, "noslip_iterations": 0}
SETTINGS = {
    "`iterations` 1": {"iterations": 1},
    "`iterations` 4": {"iterations": 4},
    "`ls_iterations` 4": {"ls_iterations": 4},
    "`solver` PGS": {"solver": mujoco.mjtSolver.mjSOL_PGS},
    "`solver` CG": {"solver": mujoco.mjtSolver.mjSOL_CG},
    "`noslip_iterations` 5": {"noslip_iterations": 5},
}


def poses(model: mujoco.MjModel, settings: dict[str, int]) -> np.ndarray:
    for name, value in (CONVERGED | settings).items():
        setattr(model.opt, name, value)
    data, found = mujoco.MjData(model), []
    for control in np.random.default_rng(0).normal(0, 0.05, (round(SECONDS / model.opt.timestep), model.nu)):
        data.ctrl = control
        mujoco.mj_step(model, data)
        found.append(data.qpos.copy())
    return np.array(found)


def main() -> None:
    folder = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
    paths = [folder / f"{name}.xml" for name in ("hopper", "ant", "humanoid")] + [*map(Path, sys.argv[1:])]
    models = {"a cube on a slope of 20°": mujoco.MjModel.from_xml_string(SLOPE)}
    models |= {path.stem: mujoco.MjModel.from_xml_path(str(path)) for path in paths}
    print(f"| Setting | {' | '.join(models)} |\n|---|{'--:|' * len(models)}")
    for label, settings in SETTINGS.items():
        errors = [abs(poses(model, settings) - poses(model, {})).max() for model in models.values()]
        print(f"| {label} | {' | '.join(f'{error:.0e}' for error in errors)} |")


if __name__ == "__main__":
    main()
