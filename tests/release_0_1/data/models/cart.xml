<!-- A unit mass on a level slide with a motor, one step of which takes half a second, and a ball beside it. -->
<mujoco>
  <option timestep="0.5"/>
  <worldbody>
    <geom name="post" size="0.2" pos="9 0 0"/>
    <body name="cart">
      <joint name="rail" type="slide" axis="1 0 0"/>
      <geom name="cart" size="0.1" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor joint="rail"/></actuator>
</mujoco>
