"""A linear feedback policy that makes a robot run. An episode ends when the robot tips over."""

from typing import Any

import numpy as np
from robot_setup import Robot, arguments

import mollifier
from mollifier import rigid

path, small = arguments("half_cheetah.xml")
robot = Robot(rigid.Model.load(path))
model, periods = robot.model, 10 if small else 50


@mollifier.branchy
def shortfall(weights: Any) -> Any:
    """Minus the metres that the robot makes."""
    sim = rigid.Simulation(model, robot.qpos)
    for _ in range(periods):
        seen = np.concatenate([[1.0], (sim.qpos - robot.qpos)[1:], 0.1 * sim.qvel])
        sim.step(robot.rest + robot.reach * np.clip(weights @ seen, -1, 1), repeat=robot.hold)
        if robot.walks and sim.xmat[robot.body, 2, 2] < 0.5:
            break
    return (robot.start - sim.xpos[robot.body]) @ robot.heading


start = np.zeros((model.nu, model.nq + model.nv))
minimum = mollifier.minimize(shortfall, start, sigma=0.1, budget=400 if small else 10_000)
print(minimum.message)
print(f"the policy makes {-shortfall(minimum.x):.2f} m in at most {periods * robot.hold * model.timestep:.1f} s")
assert minimum.loss < shortfall(start) - (0.05 if small else 0.15)
