<!-- Elliptic cones of each dimension, on the ground and between trees and branches.
     Geoms that meet differ in friction, since the larger counts and a tie has no derivative. -->
<mujoco>
  <option timestep="0.004" cone="elliptic" impratio="4"/>
  <default><geom friction=".7 .05 .02"/></default>
  <worldbody>
    <geom type="plane" size="5 5 1" euler="8 -5 0" condim="1" friction=".6 .04 .015"/>
    <body pos="0 0 .2">
      <joint name="lift" type="slide" axis="0 0 1" damping="20"/>
      <geom size=".03" pos="0 0 .1"/>
      <body pos="-.11 0 .05"><joint name="left" axis="0 1 0" stiffness="1" springref="-30"/><geom type="capsule" size=".02" fromto="0 0 0 .02 0 -.15"/></body>
      <body pos=".11 0 .05"><joint name="right" axis="0 1 0" stiffness="1" springref="30"/><geom type="capsule" size=".02" fromto="0 0 0 -.02 .01 -.15"/></body>
    </body>
    <body pos="0 0 .075"><freejoint/><geom size=".075" condim="6" friction=".8 .06 .025"/></body>
    <body pos="1 0 .17"><freejoint/><geom size=".08" condim="4"/></body>
    <body pos="1.02 .01 .3"><freejoint/><geom size=".05" condim="6" friction=".2 .01 .001"/></body>
    <body pos="-1 0 -.04" euler="8 85 0"><freejoint/><geom type="capsule" size=".05 .1"/></body>
  </worldbody>
  <actuator><motor joint="left" gear=".5"/><motor joint="right" gear=".5"/></actuator>
</mujoco>
