<!-- The cart's inertia is 2. At q = 1, v = 2 and an activation w = 1, its force is
     2·(3·w + 0.5) − (2 + 4)·q − (0.5 + 1)·v = −2, so one step gives v = 1.9 and q = 1.19. -->
<mujoco>
  <option timestep="0.1" gravity="0 0 0"><flag eulerdamp="disable"/></option>
  <worldbody>
    <body name="cart">
      <joint name="rail" type="slide" axis="1 0 0" range="-5 5" stiffness="2" damping="0.5" armature="1"/>
      <geom name="cart" size="0.1" mass="1"/>
      <site name="flag" pos="0 0 1"/>
    </body>
    <body name="post" pos="9 0 0" mocap="true"><geom name="post" size="0.2"/></body>
  </worldbody>
  <contact><pair geom1="cart" geom2="post"/></contact>
  <tendon>
    <fixed name="band" range="-6 6" stiffness="4" damping="1"><joint joint="rail" coef="1"/></fixed>
  </tendon>
  <actuator>
    <general name="drive" joint="rail" gear="2" ctrlrange="-7 7" forcerange="-80 80" dyntype="filter" dynprm="1"
             gainprm="3" biastype="affine" biasprm="0.5 0 0"/>
  </actuator>
  <keyframe><key name="moving" qpos="1" qvel="2" act="1" ctrl="3" mpos="8 0 0" mquat="0 1 0 0"/></keyframe>
</mujoco>
