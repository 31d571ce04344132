<mujoco><worldbody><body name="bêta"><joint name="é" type="slide"/><geom name="café" size="0.1"/></body></worldbody></mujoco>
