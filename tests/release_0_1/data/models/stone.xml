<!-- A unit mass on a vertical slide, without gravity. Only the tip of its mesh is below the ground, by 0.1. -->
<mujoco>
  <option timestep="0.1" gravity="0 0 0"/>
  <asset><mesh name="stone" file="stone.obj"/></asset>
  <worldbody>
    <body name="stone">
      <joint name="lift" type="slide" axis="0 0 1"/>
      <geom name="stone" type="mesh" mesh="stone" mass="1"/>
    </body>
  </worldbody>
</mujoco>
