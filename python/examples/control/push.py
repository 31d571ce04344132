"""A push that needs smoothing. The robot does not touch the puck, so the plain gradient is 0, but noise finds it."""

import contextlib
from typing import Any

import numpy as np
from robot_setup import Robot, arguments

import mollifier
from mollifier import rigid

path, small = arguments("half_cheetah.xml")
robot = Robot(rigid.Model.load(path))
with contextlib.chdir(path.parent):
    model = rigid.Model.parse(f"""
    <mujoco><include file="{path.name}"/><worldbody><body name="puck" pos="{" ".join(map(str, robot.start))}">
      <joint type="slide" axis="{" ".join(map(str, robot.heading))}" limited="false" damping="2" stiffness="0"/>
      <geom type="sphere" size="0.08" mass="0.5" contype="1" conaffinity="1"/>
    </body></worldbody></mujoco>""")

# The puck's joint is the last. It slides out of the robot, and then a little further.
sim = rigid.Simulation(model, [*robot.qpos, 0])
while sim.contact_force[model.body("puck")].any():
    sim.qpos[-1] += 0.005
start = sim.qpos + 0.02 * np.eye(model.nq)[-1]
distance = 0.1


@mollifier.branchy
def miss(actions: Any) -> Any:
    sim = rigid.Simulation(model, start)
    for action in actions:
        sim.step(robot.rest + robot.reach * action, repeat=4 * robot.hold)
    return (sim.qpos[-1] - start[-1] - distance) ** 2


still = np.zeros((2, model.nu))
diagnosis = mollifier.diagnose(miss, still, sigma=0.3, samples=256 if small else 2048)
print(f"the plain gradient has the length {np.linalg.norm(diagnosis.plain.gradient):g}")
print(f"the smoothed one has the length {np.linalg.norm(diagnosis.smoothed.gradient):g}")
assert not diagnosis.plain.gradient.any() and diagnosis.smoothed.gradient.any()

minimum = mollifier.minimize(miss, still, sigma=0.3, bounds=(-1, 1), budget=200 if small else 2000)
print(f"the puck ends {np.sqrt(minimum.loss):.4f} m from its goal, which was {distance} m away")
assert np.sqrt(minimum.loss) < 0.2 * distance
