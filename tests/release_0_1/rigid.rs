//! The module `rigid`, and MJCF files. Frozen: never edit this file. See docs/stability.md.

use std::path::PathBuf;
use std::sync::Arc;

use mollifier::estimators::Crisp;
use mollifier::rigid::{
    Actuator, Body, Case, Cone, Description, Distance, Flags, Geom, Gradient, Ground, HeightField, Inertia, Integrator,
    Joint, JointKind, Mesh, Model, Options, Parameters, Placement, ReadError, RigidError, Rollout, Shape, Softness,
    State, Task, Trajectory, View,
};
use mollifier::{Backend, Program, Real, Smoothing, branchy};

use crate::support::*;

fn cart() -> Model {
    Model::load(data("models/cart.xml")).unwrap()
}

#[test]
fn a_model() {
    let mut model = Model::parse(&std::fs::read_to_string(data("models/cart.xml")).unwrap()).unwrap();
    assert_eq!((model.nq(), model.nv(), model.nu(), model.qpos()), (1, 1, 1, &[0.0][..]));
    assert_eq!(
        (model.body("cart").unwrap(), model.geom("cart").unwrap(), model.joint("rail").unwrap()),
        (1, 1, (0, 0))
    );
    let ball = Inertia::new(1.0, [0.0; 3], [0.004; 3]);
    has_fields!(ball, { mass: f64, centre: [f64; 3], moments: [f64; 3], orientation: [f64; 4] });
    assert_close(&model.inertias()[1], &ball.numbers(), EXACT);
    model.set_inertia(1, ball.numbers().map(|number| 2.0 * number)).unwrap();
    model.recompute_weights().unwrap();
    assert_close(&model.inertias()[1][..1], &[2.0], EXACT);

    let Placement { position, rotation, .. } = model.placements(&[1.0]).unwrap()[1];
    assert_close(&[position, rotation[2]].concat(), &[1.0, 0.0, 0.0, 0.0, 0.0, 1.0], EXACT);
    let Distance { distance, gradient, normal, witnesses, .. } = model.distance(&[1.0], [1, 0]).unwrap();
    assert_close(
        &[distance, gradient[0], normal[0], witnesses[0][0], witnesses[1][0]],
        &[7.7, -1.0, 1.0, 1.1, 8.8],
        EXACT,
    );
}

#[test]
fn a_model_in_each_encoding() {
    for encoding in ["utf-8", "utf-8-bom", "utf-16-le", "utf-16-be", "latin-1"] {
        let model = Model::load(data(&format!("models/{encoding}.xml"))).unwrap();
        assert_eq!((model.body("bêta").unwrap(), model.geom("café").unwrap()), (1, 0), "{encoding}");
    }
}

/// The cart starts at the speed 1 and gains 1 in the first half second. The loss is half the square of its end.
#[test]
fn a_case() {
    let model = cart();
    let mut case = Case::new(&model, 2);
    case.qpos = vec![0.0];
    case.qvel = vec![1.0];
    case.ctrl[0] = vec![2.0];
    case.target = vec![0.0, 0.0];
    case.weight = vec![1.0, 0.0];
    let trajectory: Trajectory = case.trajectory(&model).unwrap();
    assert_close(
        &[trajectory.loss, trajectory.qpos(1)[0], trajectory.qvel(1)[0], trajectory.control(0)[0]],
        &[2.0, 1.0, 2.0, 2.0],
        EXACT,
    );
    assert_eq!((trajectory.steps(), trajectory.iterations, trajectory.to_csv().lines().count()), (2, [0, 0], 4));
    assert_close(&[case.rollout(&model).unwrap().trajectory(&[0.0, 0.0]).unwrap().loss], &[0.5], EXACT);

    let gradient: Gradient = case.gradient(&model).unwrap();
    has_fields!(gradient, { frictions: Vec<[f64; 3]>, sizes: Vec<[f64; 3]>, vertices: Vec<Vec<[f64; 3]>> });
    assert_close(
        &[gradient.loss, gradient.qpos[0], gradient.qvel[0], gradient.inertias[1][0]],
        &[2.0, 2.0, 2.0, -2.0],
        EXACT,
    );
    assert_close(&gradient.ctrl.concat(), &[1.0, 0.5], EXACT);

    case.ctrl[1] = vec![1e20];
    assert!(matches!(case.trajectory(&model), Err(RigidError::Failed(reason)) if !reason.is_empty()));
}

/// The inputs are the cart's start, its mass, and a force.
struct Push;

#[branchy]
impl Task for Push {
    fn inputs(&self) -> Option<usize> {
        Some(3)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, parameters: &mut Parameters<B>) {
        state.displace(model, &x[..1]);
        state.qvel[0] = state.qpos[0] * 0.0;
        parameters.inertias[1][0] = x[1];
        assert!(parameters.frictions.len() == 2 && parameters.sizes.len() == 2 && parameters.vertices.is_empty());
    }

    fn control<B: Backend>(&self, x: &[Real<B>], _: usize, _: &State<B>, control: &mut [Real<B>]) {
        control[0] = x[2];
    }

    fn running_cost<B: Backend>(&self, _: usize, view: &View<'_, B>) -> Real<B> {
        view.control()[0]
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        let still = view.orientation(1).v + view.angular_velocity(1) + view.contact_force(1);
        view.qpos()[0] + view.position(1).x + view.qvel()[0] + view.velocity(1).x + view.distance(0, 1) + still.x
    }
}

#[test]
fn a_task() {
    let model = cart();
    let rollout = Rollout::new(&model, 2, Push);
    // With `a = force/mass`, the cart ends at `start + 0.75·a` with the speed `a`: the loss is
    // `2·force + start + 2.75·a + 8.7`.
    assert_close(&[rollout.trajectory(&[1.0, 2.0, 4.0]).unwrap().loss], &[23.2], EXACT);
    let estimate =
        Smoothing::gaussian(0.1).estimator(Crisp).estimate(&Program::new(rollout), &[1.0, 2.0, 4.0]).unwrap();
    assert_close(&estimate.gradient, &[1.0, -2.75, 3.375], EXACT);
}

#[test]
fn a_description_of_ones_own() {
    let mut body = Body::new(0);
    body.inertia = Some(Inertia::new(2.0, [0.0; 3], [1.0; 3]));
    body.joints.push(Joint::new(JointKind::Slide));
    body.geoms.push(Geom::new(Shape::Sphere { radius: 0.1 }));
    has_fields!(body, { name: String, parent: usize, position: [f64; 3], orientation: [f64; 4] });
    has_fields!(body.joints[0], {
        name: String, kind: JointKind, position: [f64; 3], axis: [f64; 3], range: Option<[f64; 2]>, margin: f64,
        limit_softness: Softness, reference: f64, spring_reference: f64, stiffness: f64, damping: f64, armature: f64,
        friction_loss: f64, friction_softness: Softness,
    });
    has_fields!(body.geoms[0], {
        name: String, shape: Shape, position: [f64; 3], orientation: [f64; 4], mass: Option<f64>, density: f64,
        contype: u32, conaffinity: u32, condim: usize, priority: i32, margin: f64, friction: [f64; 3], softness: Softness,
    });
    let Softness { solref, solimp, .. } = Softness::default();
    assert_eq!((solref, solimp), ([0.02, 1.0], [0.9, 0.95, 0.001, 0.5, 2.0]));

    let mut description = Description::default();
    description.bodies.push(body);
    description.actuators = vec![Actuator::motor(0), Actuator::position(0, 2.0, 0.0), Actuator::velocity(0, 3.0)];
    description.options = Options::default();
    description.options.timestep = 0.5;
    description.options.gravity = [0.0, 0.0, -1.0];
    description.options.flags = Flags::default();
    has_fields!(description, { excluded: Vec<[usize; 2]>, total_mass: Option<f64> });
    has_fields!(description.actuators[0], {
        name: String, joint: usize, gear: f64, gain: f64, stiffness: f64, damping: f64, control_range: Option<[f64; 2]>,
        force_range: Option<[f64; 2]>,
    });
    has_fields!(description.options, { impratio: f64, tolerance: f64, iterations: usize, density: f64, viscosity: f64 });
    has_fields!(description.options.flags, {
        gravity: bool, contact: bool, limit: bool, frictionloss: bool, filterparent: bool, refsafe: bool, eulerdamp: bool,
        spring: bool, damper: bool, actuation: bool, clampctrl: bool,
    });
    let model = Model::new(description).unwrap();
    let options = &model.description().options;
    assert_eq!((options.integrator, options.cone), (Integrator::Euler, Cone::Pyramidal));
    let mut case = Case::new(&model, 1);
    case.ctrl[0].fill(1.0);
    // The forces are 1, 2 and 3, and the weight is 2.
    assert_close(case.trajectory(&model).unwrap().qvel(1), &[1.0], EXACT);
}

#[test]
fn a_description_from_mjcf() {
    let text = r#"<mujoco><option integrator="RK4" cone="elliptic"/><worldbody>
        <body><freejoint/><geom size="1"/><body><joint type="ball"/><geom size="1"/><body><joint/><geom size="1"/></body></body></body>
        </worldbody></mujoco>"#;
    let description = Description::parse(text).unwrap();
    assert_eq!((description.options.integrator, description.options.cone), (Integrator::Rk4, Cone::Elliptic));
    assert!(description.bodies[1..].iter().map(|body| body.joints[0].kind).eq([
        JointKind::Free,
        JointKind::Ball,
        JointKind::Hinge
    ]));

    let mut stone = Description::load(data("models/stone.xml")).unwrap();
    let ground = Ground::new(100.0, 0.5);
    has_fields!(ground, { stiffness: f64, dissipation: f64 });
    stone.options.ground = Some(ground);
    let model = Model::new(stone).unwrap();
    assert_eq!(model.meshes()[0].name(), "stone");
    // A depth of 0.1 gives a force of 10, for a tenth of a second.
    assert_close(Case::new(&model, 1).trajectory(&model).unwrap().qvel(1), &[1.0], EXACT);

    let error: ReadError = Description::parse("<mujoco>\n<nonsense/></mujoco>").unwrap_err();
    has_fields!(error, { file: Option<PathBuf>, problem: String });
    assert!(error.line == Some(2) && matches!(RigidError::from(error), RigidError::Read(_)));
    assert!(matches!(model.body("nobody"), Err(RigidError::Invalid(_))));
}

/// The top of each shape is at the height 1.
#[test]
fn each_shape() {
    let loaded = Mesh::load("stone", data("models/stone.obj"), [1.0, 1.0, 1.0]).unwrap();
    let mesh = Mesh::new("copy", loaded.vertices().to_vec()).unwrap();
    let field = HeightField::new(2, 3, [9.0, 9.0, 1.0, 1.0], &[0.0, 1.0, 0.0, 0.0, 1.0, 0.0]).unwrap();
    for (shape, height) in [
        (Shape::Plane, 1.0),
        (Shape::HeightField(Arc::new(field)), 0.0),
        (Shape::Sphere { radius: 1.0 }, 0.0),
        (Shape::Capsule { radius: 0.25, half_length: 0.75 }, 0.0),
        (Shape::Ellipsoid { radii: [3.0, 2.0, 1.0] }, 0.0),
        (Shape::Cylinder { radius: 2.0, half_length: 1.0 }, 0.0),
        (Shape::Box { half_sizes: [3.0, 2.0, 1.0] }, 0.0),
        (Shape::Mesh(Arc::new(mesh)), 0.0),
    ] {
        let mut description = Description::default();
        description.bodies[0].geoms = vec![Geom::new(shape), Geom::new(Shape::Sphere { radius: 0.5 })];
        description.bodies[0].geoms[0].position[2] = height;
        description.bodies[0].geoms[1].position[2] = 3.0;
        assert_close(&[Model::new(description).unwrap().distance(&[], [0, 1]).unwrap().distance], &[1.5], 1e-5);
    }
}
