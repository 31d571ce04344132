<!-- Nested copies, with the tendons, actuators, equalities and pairs that name their parts. -->
<mujoco>
  <option timestep="0.004"/>
  <default><default class="bob"><geom size=".06" friction=".7"/><joint damping=".01"/></default></default>
  <worldbody>
    <geom name="floor" type="plane" size="5 5 1" euler="2 -3 0" friction=".5"/>
    <site name="hook" pos="0 0 1"/>
    <replicate count="2" offset=".8 0 .01" euler="0 3 50">
      <replicate count="2" sep="-" offset="0 .3 0" euler="2 4 10" childclass="bob">
        <body name="bob" pos=".1 0 .3">
          <joint name="swing" axis="0 1 0"/><joint name="drop" type="slide"/>
          <geom name="bob" pos=".05 0 -.24"/><site name="eye" pos=".1 0 0"/>
        </body>
      </replicate>
    </replicate>
    <body pos="-1 0 .5"><joint name="lever" axis="1 0 0"/><geom size=".1" pos="0 .2 0" contype="0" conaffinity="0"/></body>
  </worldbody>
  <tendon><spatial name="cord" stiffness="20"><site site="hook"/><site site="eye"/></spatial></tendon>
  <equality><joint joint1="swing" joint2="drop" solref=".2 1"/></equality>
  <contact><pair geom1="floor" geom2="bob-00" friction=".3 .4" margin=".01"/></contact>
  <actuator><motor tendon="cord" gear="2"/><motor joint="lever"/><motor joint="drop" gear="3"/></actuator>
</mujoco>
