"""What the examples in this folder share: each takes the path of any MJCF robot, and `--small` for a quick run."""

import argparse
from pathlib import Path

import gymnasium
import numpy as np

from mollifier import rigid

CONTROL_PERIOD = 0.04
_FREE, _SLIDE = 0, 2


def arguments(default: str) -> tuple[Path, bool]:
    """The model's path, which is by default that of one of Gymnasium's, and whether to do little work."""
    parser = argparse.ArgumentParser()
    parser.add_argument("model", nargs="?", default=Path(gymnasium.__file__).parent / "envs/mujoco/assets" / default)
    parser.add_argument("--small", action="store_true")
    given = parser.parse_args()
    return Path(given.model).absolute(), given.small


class Robot:
    """A model, and what tasks need to know. It walks if its first joint is free or slides, or else is an arm."""

    def __init__(self, model: rigid.Model) -> None:
        self.model = model
        self.walks = model.jnt_type[0] in (_FREE, _SLIDE)
        # Tasks are about a walker's trunk, which is to go forwards, or about an arm's tip, which is to go sideways.
        depths = [0]
        for parent in model.body_parentid[1:]:
            depths.append(depths[parent] + 1)
        self.body = int(model.jnt_bodyid[0] if self.walks else np.argmax(depths))
        self.heading = np.array([1.0, 0, 0] if self.walks else [0, 1.0, 0])
        # The steps that one control lasts.
        self.hold = max(1, round(CONTROL_PERIOD / model.timestep))

        # An action of 0 keeps the first keyframe. One of 1 is a motor's full force, or turns a servo by up to a radian.
        key = model.keyframe(0) if model.nkey else None
        self.rest = key.ctrl if key else np.zeros(model.nu)
        self.reach = np.minimum(np.ptp(model.actuator_ctrlrange, axis=1) / 2, 1)
        settling = rigid.Simulation(model, key.qpos if key else None)
        settling.step(self.rest, repeat=round(1 / model.timestep))
        self.qpos = settling.qpos
        self.start = settling.xpos[self.body]
