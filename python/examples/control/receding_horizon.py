"""Receding-horizon control: plan a spline of controls, apply its first, and plan again from where the robot is.

The state is a part of the point, with a σ of 0. So it stays fixed, and the loss is compiled only once.
"""

from typing import Any

import numpy as np
from robot_setup import Robot, arguments
from scipy.interpolate import CubicSpline

import mollifier
from mollifier import rigid

path, small = arguments("half_cheetah.xml")
robot = Robot(rigid.Model.load(path))
model, goal = robot.model, robot.start + (0.5 if robot.walks else 0.1) * robot.heading

horizon, knots = 8, 4
times = np.linspace(0, horizon - 1, knots)
spline = CubicSpline(times, np.eye(knots))
basis, shift = spline(range(horizon)), spline(np.minimum(times + 1, horizon - 1))


@mollifier.branchy
def cost(plan: dict[str, Any]) -> Any:
    qpos, qvel, act = np.split(plan["state"], [model.nq, model.nq + model.nv])
    sim, total = rigid.Simulation(model, qpos, qvel, act=act), 0.0
    for weights in basis:
        action = weights @ plan["knots"]
        sim.step(robot.rest + robot.reach * action, repeat=robot.hold)
        total += np.sum((sim.xpos[robot.body] - goal) ** 2) + 1e-4 * action @ action
    return total


sim, plan = rigid.Simulation(model, robot.qpos), np.zeros((knots, model.nu))
for period in range(6 if small else 30):
    point = {"knots": plan, "state": np.concatenate([sim.qpos, sim.qvel, sim.act])}
    sigma = {"knots": 0.1, "state": 0}
    plan = mollifier.minimize(cost, point, sigma=sigma, budget=100 if small else 400, seed=period).x["knots"]
    sim.step(robot.rest + robot.reach * plan[0], repeat=robot.hold)
    plan = shift @ plan

before, after = (np.linalg.norm(position - goal) for position in (robot.start, sim.xpos[robot.body]))
print(f"in {sim.time:.2f} s, the distance to the goal went from {before:.3f} m to {after:.3f} m")
assert after < (0.95 if small else 0.5) * before
