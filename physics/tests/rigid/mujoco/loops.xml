<!-- Each kind of equality on bodies and joints: within a branch, between branches, between trees and to the world. -->
<mujoco>
  <option timestep="0.004"><flag contact="disable"/></option>
  <default><geom type="capsule" size=".03"/><joint damping=".05"/></default>
  <worldbody>
    <site name="hook" pos="2.02 0 1.3" euler="10 0 20"/>
    <body name="base" pos="0 0 1">
      <freejoint/>
      <geom fromto="-.2 0 0 .2 0 0"/>
      <body name="crank" pos="-.2 0 0">
        <joint name="crank" axis="0 1 0"/>
        <geom fromto="0 0 0 0 0 .2"/>
        <body name="coupler" pos="0 0 .2"><joint type="ball"/><geom fromto="0 0 0 .4 .02 .1"/></body>
      </body>
      <body name="rocker" pos=".2 0 0" euler="0 0 10">
        <joint name="rocker" axis="0 1 0" ref="15"/>
        <joint name="reach" type="slide" axis="0 0 1" ref=".1"/>
        <geom fromto="0 0 0 0 0 .3"/>
      </body>
    </body>
    <body name="load" pos=".1 .3 1" euler="20 30 40"><freejoint/><geom type="box" size=".05 .08 .1" pos=".02 0 0"/></body>
    <body pos="2 0 1">
      <joint name="swing" axis="1 0 0"/>
      <geom fromto="0 0 0 0 .1 .2"/>
      <body name="wrist" pos="0 .1 .2">
        <joint type="ball" pos="0 .02 0"/>
        <geom fromto="0 0 0 .1 0 .1"/>
        <site name="grip" pos=".03 -.09 .1" euler="0 5 15"/>
      </body>
    </body>
    <body name="cart" pos="3 0 1"><joint name="cart" type="slide" axis="1 0 1"/><geom size=".03 .1"/></body>
    <body pos="4 0 1"><joint name="latch" axis="0 1 0"/><geom fromto="0 0 0 .2 0 0"/></body>
  </worldbody>
  <equality>
    <connect body1="coupler" body2="rocker" anchor=".4 .02 .1" solimp=".8 .95 .01"/>
    <weld body1="load" body2="coupler" anchor=".1 .1 0" torquescale=".3" solref=".03 .8" solimp=".7 .95 .05 .4 3"/>
    <weld site1="grip" site2="hook" solref="-2000 -60"/>
    <weld body1="cart" relpose=".01 0 0 1 .02 0 0" anchor="3 0 1" solimp=".5 .9 .1"/>
    <joint joint1="reach" joint2="rocker" polycoef=".01 .2 -.3 .5 .8" solimp=".6 .9 .02"/>
    <joint joint1="cart" joint2="swing" polycoef="0 .1 0 0 0"/>
    <joint joint1="latch" polycoef=".1 0 0 0 0"/>
    <connect body1="base" anchor="0 0 0" active="false"/>
  </equality>
  <actuator><motor joint="crank" gear="4"/><motor joint="swing" gear="3"/></actuator>
</mujoco>
