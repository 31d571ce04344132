//! Quantities that physics keeps.

use mollifier_physics::rigid::{Case, Description, Model, Parameters, Rollout, State, Task, View};
use mollifier_real::{Backend, Mat3, Real, Vec3, Vector, branchy};

use crate::support::{assert_near, model};

/// The inputs are the velocities at the start. The cost is the energy, or one of the six momenta.
struct Total<'a>(&'a Description, usize);

#[branchy]
impl Task for Total<'_> {
    fn inputs(&self) -> Option<usize> {
        Some(self.0.bodies.len() * 6)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, _: &mut Parameters<B>) {
        state.qvel = Vector::from_slice(&x[..model.nv()]);
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        let (mut energy, mut linear, mut angular) = (Real::<B>::default(), Vec3::<B>::zero(), Vec3::<B>::zero());
        for (index, body) in self.0.bodies.iter().enumerate().skip(1) {
            let (inertia, turn, spin) = (body.inertia.unwrap(), view.orientation(index), view.angular_velocity(index));
            let arm = turn.rotate(inertia.centre);
            let (centre, velocity) = (view.position(index) + arm, view.velocity(index) + spin.cross(arm));
            let own = turn.rotate(Mat3::diagonal(inertia.moments) * turn.conjugate().rotate(spin));
            energy += 0.5 * (spin.dot(own) + inertia.mass * velocity.norm_squared());
            energy -= inertia.mass * centre.dot(self.0.options.gravity);
            linear += velocity * inertia.mass;
            angular += own + centre.cross(velocity) * inertia.mass;
        }
        [energy, linear.x, linear.y, linear.z, angular.x, angular.y, angular.z][self.1]
    }
}

fn change(model: &Model, steps: usize, qvel: &[f64], quantity: usize) -> f64 {
    let mut x = qvel.to_vec();
    x.resize(model.description().bodies.len() * 6, 0.0);
    let after = |steps| Rollout::new(model, steps, Total(model.description(), quantity)).trajectory(&x).unwrap().loss;
    after(steps) - after(0)
}

const INERTIAL: &str = r#"<inertial pos=".1 .02 -.03" mass="1.5" diaginertia=".02 .03 .04"/>"#;

#[test]
fn a_tumbling_chain_keeps_its_energy_and_momenta() {
    let chain = |gravity: f64| {
        model(&format!(
            r#"<option integrator="RK4" gravity="0 0 {gravity}"/><worldbody><body><freejoint/>{INERTIAL}
            <body pos=".3 0 0"><joint type="ball"/>{INERTIAL}
            <body pos=".3 0 .1"><joint axis="1 1 0"/><joint type="slide"/>{INERTIAL}</body></body></body></worldbody>"#
        ))
    };
    let qvel = [0.3, -0.2, 0.5, 1.0, -2.0, 1.5, 2.0, 0.5, -1.0, 3.0, 0.2];
    (0..7).for_each(|quantity| assert_near(change(&chain(0.0), 60, &qvel, quantity), 0.0, 1e-8));
    assert_near(change(&chain(-9.81), 60, &qvel, 0), 0.0, 1e-8);
    assert_near(change(&chain(-9.81), 60, &qvel, 3), -9.81 * 4.5 * 0.12, 1e-8);
}

#[test]
fn a_collision_keeps_momentum_and_loses_energy() {
    for shape in [r#"size=".1""#, r#"type="box" size=".1 .08 .06""#, r#"type="ellipsoid" size=".1 .08 .06""#] {
        let model = model(&format!(
            r#"<option integrator="RK4" gravity="0 0 0"/><worldbody>
            <body><freejoint/>{INERTIAL}<geom type="capsule" size=".05 .1"/></body>
            <body pos=".18 .03 .05" euler="10 20 30"><freejoint/>{INERTIAL}<geom {shape}/></body></worldbody>"#
        ));
        let qvel = [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, -0.5];
        (1..7).for_each(|quantity| assert_near(change(&model, 40, &qvel, quantity), 0.0, 1e-4));
        assert!(change(&model, 40, &qvel, 0) < -0.1, "{shape} was missed");
    }
}

#[test]
fn every_shape_comes_to_rest_on_every_other() {
    let mesh = r#"<asset><mesh name="wedge" vertex="-.1 -.1 -.05 .1 -.1 -.05 -.1 .1 -.05 .1 .1 -.05 0 0 .05"/>
        <hfield name="flat" nrow="2" ncol="3" size="1 1 .1 .1" elevation="0 0 1 0 0 1"/></asset>"#;
    let (plane, slab) = (r#"type="plane" size="1 1 1""#, r#"type="box" size="1 1 .5" pos="0 0 -.5""#);
    for (ground, shape) in [
        (plane, r#"type="mesh" mesh="wedge""#),
        (plane, r#"type="ellipsoid" size=".1 .08 .05""#),
        (slab, r#"type="ellipsoid" size=".1 .08 .05""#),
        (r#"type="cylinder" size="1 .5" pos="0 0 -.5""#, r#"size=".05""#),
        (r#"type="hfield" hfield="flat""#, r#"size=".05""#),
    ] {
        let model = model(&format!(
            r#"{mesh}<worldbody><geom {ground}/><body pos="-.4 .1 .06"><freejoint/><geom {shape}/></body></worldbody>"#
        ));
        let run = Case::new(&model, 150).trajectory(&model).unwrap();
        assert!((0.049..0.05).contains(&run.qpos(150)[2]), "{shape} on {ground}: {:?}", run.qpos(150));
    }
}
