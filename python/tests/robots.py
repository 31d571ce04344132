"""A robot with each kind of joint and part, and its rollouts in MuJoCo."""

from typing import Any

import mujoco
import numpy as np

from mollifier import rigid

ROBOT = """
<mujoco>
  <option timestep="0.005" tolerance="1e-14"/>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" friction=".5"/>
    <body name="target" mocap="true" pos="0 1 1"><geom size=".02" contype="0" conaffinity="0"/></body>
    <body name="torso" pos="0 0 .11">
      <freejoint name="root"/>
      <geom type="capsule" size=".1 .1" euler="0 80 0" mass="2" friction=".7"/>
      <site name="nose" pos=".2 0 0" euler="10 20 30"/>
      <body name="thigh" pos=".1 .2 0">
        <joint name="hip" type="ball" damping=".1" armature=".01" range="0 40"/>
        <geom type="capsule" fromto="0 0 0 0 .2 0" size=".03" mass=".5"/>
        <body name="shin" pos="0 .25 0">
          <joint name="knee" axis="1 0 0" pos="0 0 .01" damping=".05" armature=".01" stiffness=".3" range="-60 10"/>
          <geom pos="0 .1 -.065" size=".05" mass=".3" condim="4" friction=".9 .02"/>
          <site name="toe" pos="0 .1 -.1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <tendon><spatial name="cord" stiffness="2" range="0 2"><site site="nose"/><site site="toe"/></spatial></tendon>
  <actuator>
    <motor name="swing" joint="hip" gear="1 0 .5" ctrlrange="-1 1"/>
    <position name="bend" joint="knee" kp="2" timeconst=".03" forcerange="-9 9"/>
    <motor tendon="cord"/>
  </actuator>
  <keyframe>
    <key name="crouch" qpos="0 0 .2 2 0 0 1 1 0 0 0 -.5" ctrl=".1 .2 .3" act=".3" mpos="1 2 3"/>
    <key qpos="1 2" qvel="3"/>
  </keyframe>
</mujoco>
"""
EXACT = rigid.Model.parse(ROBOT)
INTEGRATORS = ["Euler", "RK4", "implicit", "implicitfast"]
READINGS = ["xpos", "xquat", "xmat", "site_xpos", "site_xmat", "geom_xpos", "geom_xmat", "contact_force"]


def controls(*batch: int) -> Any:
    return 0.4 * np.random.default_rng(0).standard_normal((*batch, 25, EXACT.nu))


def starts(batch: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    qpos = EXACT.qpos0 + 0.01 * rng.standard_normal((batch, EXACT.nq))
    for quaternion in (qpos[:, 3:7], qpos[:, 7:11]):
        quaternion /= np.linalg.norm(quaternion, axis=1, keepdims=True)
    return {"qpos": qpos, "qvel": rng.normal(0, 0.3, (batch, EXACT.nv)), "act": rng.normal(0, 0.1, (batch, 1))}


def in_mujoco(ctrl: Any, start: dict[str, Any], integrator: str = "Euler", **parameters: Any) -> dict[str, Any]:
    """The states and readings of one rollout."""
    model = mujoco.MjModel.from_xml_string(ROBOT.replace("<option", f'<option integrator="{integrator}"'))
    data = mujoco.MjData(model)
    for owner, fields in ((model, parameters), (data, start)):
        for name, numbers in fields.items():
            getattr(owner, name)[:] = numbers
    rows: dict[str, list[Any]] = {name: [] for name in ["qpos", "qvel", "act", *READINGS]}
    for row in [*ctrl, ctrl[-1]]:
        data.ctrl = row
        mujoco.mj_forward(model, data)
        forces, wrench = np.zeros((model.nbody, 3)), np.zeros(6)
        for index, contact in enumerate(data.contact):
            mujoco.mj_contactForce(model, data, index, wrench)
            forces[model.geom_bodyid[contact.geom]] += np.outer([-1, 1], wrench[:3] @ contact.frame.reshape(3, 3))
        for name, kept in rows.items():
            numbers = forces if name == "contact_force" else getattr(data, name).copy()
            kept.append(numbers.reshape(-1, 3, 3) if name.endswith("mat") else numbers)
        mujoco.mj_step(model, data)
    return {name: np.array(kept) for name, kept in rows.items()}
