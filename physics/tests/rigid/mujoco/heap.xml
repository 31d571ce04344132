<!-- Every pair with a closed form, and every condim, under the pyramidal cone. -->
<mujoco model="heap">
  <option timestep="0.005" impratio="1.5"/>
  <worldbody>
    <geom type="plane" size="3 3 1" euler="-2 3 10" friction="0.4"/>
    <body pos="0 0 0.08" euler="3 5 20">
      <freejoint/>
      <geom type="box" size="0.2 0.15 0.06" friction="0.7"/>
    </body>
    <body pos="0.04 0.01 0.22">
      <freejoint/>
      <geom size="0.07" condim="4" friction="0.8 0.02 0.001" margin="0.002"/>
    </body>
    <body pos="0.06 -0.01 0.345">
      <freejoint/>
      <geom size="0.05" condim="1" priority="2" solref="-3000 -50"/>
    </body>
    <body pos="0.8 0 0.02" euler="85 0 0">
      <freejoint/>
      <geom type="capsule" size="0.04 0.25" solimp="0 0.9 0.02 0.4 3" friction="0.9"/>
    </body>
    <body pos="0.8 0.1 0.11" euler="0 80 5">
      <freejoint/>
      <geom type="capsule" size="0.04 0.15" friction="0.5"/>
    </body>
    <body pos="0.79 -0.15 0.11">
      <freejoint/>
      <geom size="0.05" condim="6" friction="0.6 0.01 0.004"/>
    </body>
    <body pos="-0.9 0 0.15" euler="20 10 0">
      <freejoint/>
      <geom type="cylinder" size="0.1 0.05" friction="0.55"/>
    </body>
  </worldbody>
</mujoco>
