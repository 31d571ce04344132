"""Finding a mass and a friction from a trajectory: that of the ground for a walker, and of the joints for an arm.

Each stretch starts from the state that was seen. That keeps errors from growing, and the loss nearly smooth.
"""

from typing import Any

import numpy as np
from robot_setup import Robot, arguments

import mollifier
from mollifier import rigid

path, small = arguments("half_cheetah.xml")
robot = Robot(rigid.Model.load(path))
model, friction = robot.model, "frictions" if robot.walks else "friction_losses"
if not robot.walks:
    for dof in range(model.nv):
        model.set_friction_loss(dof, 0.5)


def parameters(factors: Any) -> dict[str, Any]:
    """The model's own, with a factor on the mass of the robot's body and one on all frictions."""
    masses = model.body_mass.copy()
    masses[robot.body] *= factors[0]
    return {"body_mass": masses, friction: factors[1] * getattr(model, friction)}


truth = np.array([1.4, 0.7])
actions = 0.2 * np.random.default_rng(0).standard_normal((10 if small else 50, model.nu))
ctrl = np.repeat(robot.rest + robot.reach * actions, robot.hold, axis=0)
seen = rigid.rollout(model, ctrl, robot.qpos, parameters=parameters(truth))
qpos, qvel, act = seen.qpos, seen.qvel, seen.act


@mollifier.branchy
def mismatch(factors: Any) -> Any:
    sim, total = rigid.Simulation(model, parameters=parameters(factors)), 0.0
    for step in range(0, len(ctrl), robot.hold):
        sim.qpos, sim.qvel, sim.act = qpos[step], qvel[step], act[step]
        sim.step(ctrl[step], repeat=robot.hold)
        total += np.sum((sim.qvel - qvel[step + robot.hold]) ** 2)
    return total


found = mollifier.minimize(mismatch, [1, 1], sigma=0.1, bounds=(0.2, 3), stay_inside=True, budget=400).x
print(f"the factors on the mass and on the friction are {truth}, and {found} were found")
assert np.allclose(found, truth, rtol=0.02)
