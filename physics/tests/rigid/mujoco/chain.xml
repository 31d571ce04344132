<!-- Every kind of joint and actuator in a fluid, with nothing that can touch. -->
<mujoco model="chain">
  <option timestep="0.008" density="30" viscosity="0.05"/>
  <default>
    <geom contype="0"/>
  </default>
  <worldbody>
    <body pos="0.1 0 1" euler="10 -20 5">
      <freejoint/>
      <geom type="box" size="0.2 0.1 0.05" pos="0.02 0 0.01"/>
      <body pos="0.2 0 0" euler="0 30 0">
        <joint name="elbow" axis="0 1 1" pos="0.01 0 0.02" damping="0.05" armature="0.002" stiffness="1" springref="15"/>
        <joint name="reach" type="slide" axis="1 0 0.2" stiffness="20" damping="1"/>
        <geom type="capsule" fromto="0 0 0 0.25 0.05 0" size="0.03"/>
        <body pos="0.25 0.05 0">
          <joint type="ball" pos="0 0.01 0" stiffness="0.5" damping="0.01"/>
          <geom type="ellipsoid" size="0.1 0.04 0.03" pos="0.08 0 0"/>
          <body pos="0.2 0 0">
            <geom size="0.03"/>
          </body>
        </body>
      </body>
      <body pos="-0.2 0 0">
        <joint name="tail" axis="0 0 1" ref="20"/>
        <geom type="box" size="0.1 0.01 0.04" pos="-0.1 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="elbow" gear="0.5" ctrlrange="-0.8 0.8"/>
    <position joint="reach" kp="10" kv="0.5" gear="0.5" forcerange="-6 6"/>
    <velocity joint="tail" kv="0.05"/>
  </actuator>
</mujoco>
