<!-- A finger and a puck on a table, seen from above. The puck's joints carry the table's drag. -->
<mujoco model="push">
  <option timestep="0.01" gravity="0 0 0"/>
  <default>
    <geom condim="3" friction="0.5"/>
  </default>
  <worldbody>
    <body name="finger" pos="-0.2 -0.1 0">
      <joint name="finger x" type="slide" axis="1 0 0"/>
      <joint name="finger y" type="slide" axis="0 1 0"/>
      <geom name="finger" size="0.03" mass="0.2"/>
    </body>
    <body name="puck">
      <joint name="puck x" type="slide" axis="1 0 0" damping="1"/>
      <joint name="puck y" type="slide" axis="0 1 0" damping="1"/>
      <joint name="puck turn" axis="0 0 1" damping="0.002"/>
      <geom name="puck" size="0.06" mass="0.1"/>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="finger x" kv="10" ctrlrange="-1 1"/>
    <velocity joint="finger y" kv="10" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
