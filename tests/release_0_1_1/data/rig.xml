<!-- Each element and attribute of MJCF that release 0.1.1 added. rig-end.json has where MuJoCo 4.2.0 takes it under the
     controls of rig-case.json. -->
<mujoco>
  <compiler angle="radian" inertiagrouprange="0 3" boundmass="0.05" boundinertia="1e-5" balanceinertia="true"
            fitaabb="true" strippath="true"/>
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" tolerance="1e-12" density="5" viscosity="0.1"
          wind="1 0.5 0" actuatorgroupdisable="3">
    <flag equality="enable"/>
  </option>
  <default>
    <geom size="0.05" contype="0" conaffinity="0"/>
    <site quat="1 0 0 0"/>
    <tendon damping="0.1"/>
    <general ctrlrange="-inf inf"/>
    <equality solref="0.03 1"/>
    <pair condim="6" friction="0.8 0.7 0.01 0.001 0.002"/>
  </default>
  <asset>
    <mesh name="wedge" vertex="0 0 0 1 0 0 0 1 0 0 0 1" face="0 2 1 0 1 3 0 3 2 1 2 3" scale="0.1 0.2 0.3"
          refpos="0.5 0 0" refquat="1 0 0 1" inertia="exact"/>
    <mesh name="tip" file="elsewhere/tip.msh" content_type="model/vnd.mujoco.msh" inertia="shell"/>
    <hfield name="slope" file="slope.png" content_type="image/png" size="0.5 0.5 0.1 0.1"/>
  </asset>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1"/>
    <geom type="hfield" hfield="slope" pos="5 0 0" contype="2"/>
    <geom name="drum" type="cylinder" size="0.1 0.2" pos="0.2 0 1.25" euler="1.5707963 0 0"/>
    <site name="hook" pos="0 0 1.3"/>
    <site name="over" pos="0.2 0 1.6"/>
    <body name="hand" mocap="true" pos="2 0 1"><site name="grip" pos="0 0 0.05"/></body>
    <frame pos="0 0 1" euler="0 0 0.1">
      <body name="arm" gravcomp="0.5">
        <joint name="shoulder" axis="0 1 0" range="-1 1" springdamper="0.5 1" actuatorfrcrange="-0.5 0.5"
               actuatorfrclimited="true" actuatorgravcomp="true"/>
        <geom type="capsule" fromto="0 0 0 0.4 0 0" shellinertia="true" density="10"/>
        <geom size="0.2" group="4"/>
        <site name="elbow" type="capsule" size="0.01" fromto="0.38 0 0 0.42 0 0"/>
        <body name="wrist" pos="0.4 0 0">
          <joint name="wrist" type="ball" damping="0.05"/>
          <geom type="mesh" mesh="wedge"/>
          <geom type="box" mesh="wedge" fitscale="0.5"/>
          <site name="tool" pos="0.1 0 0" euler="0.2 0 0"/>
        </body>
      </body>
    </frame>
    <replicate count="2" offset="0 0.3 0" euler="0 0 0.2" sep="-">
      <body name="piston" pos="1 0 1" simple="false">
        <joint name="piston" type="slide" axis="1 0 0" damping="1"/>
        <geom mass="1"/>
      </body>
    </replicate>
    <body name="follower" pos="1 2 1"><joint name="follower" type="slide"/><geom mass="0.01"/></body>
    <body name="twin" pos="1 3 1"><joint name="twin" type="slide"/><geom mass="1"/></body>
    <body name="held" pos="2 0 0.9"><freejoint/><geom type="mesh" mesh="tip" mass="1"/><site name="handle" pos="0 0 0.14"/></body>
    <body name="hung" pos="3 0 1"><joint type="free" stiffness="5"/><geom mass="1"/></body>
    <body name="ball" pos="4 0 0.049"><freejoint/><geom name="ball" mass="1"/><site name="fan"/></body>
    <body name="pebble" pos="5.1 0.2 0.109">
      <joint type="slide"/><geom mass="1" conaffinity="2" margin="0.002" gap="-0.001" solref="0.1 1" priority="1"/>
    </body>
  </worldbody>
  <contact>
    <pair geom1="floor" geom2="ball" margin="0.001" gap="0" solref="0.03 1" solreffriction="0.04 1" solimp="0.8 0.9"/>
  </contact>
  <tendon>
    <spatial name="rope" stiffness="2" springlength="0 0.3" actuatorfrcrange="-0.2 0.2" actuatorfrclimited="true">
      <site site="hook"/><geom geom="drum" sidesite="over"/><site site="elbow"/>
      <pulley divisor="2"/><site site="over"/><site site="tool"/>
    </spatial>
    <fixed name="sum" range="-0.001 0.002" limited="true" margin="0.0005" frictionloss="0.1" solreflimit="0.05 1"
           solimplimit="0.8 0.9" solreffriction="0.05 1" solimpfriction="0.8 0.9">
      <joint joint="piston-0" coef="1"/><joint joint="piston-1" coef="0.5"/>
    </fixed>
    <fixed name="twin"><joint joint="twin" coef="1"/></fixed>
  </tendon>
  <equality>
    <connect body1="hung" anchor="0.1 0 0.1"/>
    <connect site1="grip" site2="fan" active="false"/>
    <weld site1="grip" site2="handle" torquescale="0.5"/>
    <weld body1="hand" body2="held" anchor="0 0 0.02" relpose="0 0 -0.05 1 0 0 0.1" solimp="0.5 0.6"/>
    <joint joint1="follower" joint2="shoulder" polycoef="0 0.5 0.1 0 0"/>
    <tendon tendon1="twin" tendon2="sum" polycoef="0 2 0 0 0"/>
  </equality>
  <actuator>
    <position joint="shoulder" kp="3" dampratio="0.5" timeconst="0.05" inheritrange="0.2" armature="0.01" damping="0.1"/>
    <motor jointinparent="wrist" gear="0.1 0.2 0.3"/>
    <motor tendon="rope"/>
    <motor site="fan" gear="1 2 0 0 0 0.05"/>
    <position site="tool" refsite="hook" kp="2" gear="0 0 1 0 0 0"/>
    <motor joint="twin" gear="100" group="3"/>
    <general joint="twin" dyntype="filterexact" dynprm="0.1" gaintype="affine" gainprm="2 1 -1" biastype="affine"
             biasprm="1 -2 -1" actlimited="true" actrange="-0.1 0.1" actearly="true"/>
    <intvelocity joint="piston-0" kp="5" kv="1" actrange="-1 1"/>
    <damper joint="piston-1" kv="2" ctrlrange="0 1"/>
    <cylinder joint="piston-1" diameter="2" timeconst="0.1" bias="1 0 0"/>
  </actuator>
</mujoco>
