<!-- Limits of every kind, friction in joints, and the elliptic cone. -->
<mujoco model="crane">
  <option timestep="0.004" cone="elliptic" impratio="2"/>
  <default>
    <joint damping="0.1" armature="0.005"/>
  </default>
  <worldbody>
    <geom type="plane" size="3 3 1" friction="0.3"/>
    <body pos="0 0 0.3">
      <joint name="boom" axis="0 1 0" range="-10 8" margin="0.01" frictionloss="0.2"/>
      <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.025"/>
      <body pos="0.4 0 0">
        <joint type="ball" range="0 12" frictionloss="0.01"/>
        <geom type="capsule" fromto="0 0 0 0.1 0.04 -0.1" size="0.02"/>
        <body pos="0.1 0.04 -0.1">
          <joint name="hook" type="slide" axis="0 0 1" range="-0.1 0.01" solreflimit="0.03 0.8"/>
          <geom size="0.06" friction="0.6"/>
        </body>
      </body>
    </body>
    <body pos="-1 0 0.05">
      <joint type="slide" axis="0 0 1"/>
      <joint type="slide" axis="1 0 0" stiffness="30" springref="0.3"/>
      <geom size="0.05" friction="0.5"/>
    </body>
  </worldbody>
  <actuator>
    <motor joint="boom" gear="3"/>
    <motor joint="hook" gear="5"/>
  </actuator>
</mujoco>
