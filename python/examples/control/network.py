"""A neural network that is trained through the physics. It takes the robot to whatever goal it is shown."""

import torch
from robot_setup import Robot, arguments

import mollifier.torch
from mollifier import rigid

path, small = arguments("reacher.xml")
robot = Robot(rigid.Model.load(path))
model, batch = robot.model, 8 if small else 32
rest, reach, home, heading = map(torch.tensor, (robot.rest, robot.reach, robot.qpos, robot.heading))

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
last = torch.nn.Linear(32, model.nu)
policy = torch.nn.Sequential(torch.nn.Linear(1 + model.nq + model.nv, 32), torch.nn.Tanh(), last, torch.nn.Tanh())
for parameter in last.parameters():
    torch.nn.init.zeros_(parameter)


def cost(goals: torch.Tensor) -> torch.Tensor:
    """The mean square distance from the goals, which are up to 5 cm along the robot's heading or against it."""
    qpos, qvel, act = home.expand(batch, -1), torch.zeros(batch, model.nv), torch.zeros(batch, model.na)
    for _ in range(5):
        action = policy(torch.cat([goals, qpos - home, 0.1 * qvel], 1))
        ctrl = (rest + 0.5 * reach * action)[:, None].expand(-1, robot.hold, -1)
        out = mollifier.torch.rollout(model, ctrl, qpos, qvel, act=act, read="xpos")
        qpos, qvel, act = out.qpos[:, -1], out.qvel[:, -1], out.act[:, -1]
    travelled = (out.xpos[:, -1, robot.body] - torch.tensor(robot.start)) @ heading
    return torch.mean((travelled - 0.05 * goals[:, 0]) ** 2)


tests = torch.linspace(-1, 1, batch)[:, None]
before = cost(tests).item()
optimizer = torch.optim.Adam(policy.parameters(), lr=0.005)
for _ in range(20 if small else 150):
    optimizer.zero_grad()
    cost(2 * torch.rand(batch, 1) - 1).backward()
    optimizer.step()
after = cost(tests).item()
print(f"the robot missed its goals by {before**0.5:.4f} m, and now does by {after**0.5:.4f} m")
assert after < 0.5 * before
