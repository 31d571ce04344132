//! Activations, parameters and the new MJCF. Frozen: never edit this file. See docs/stability.md.

use mollifier::rigid::{
    Case, Description, Integrator, Keyframe, Model, Parameters, RigidError, Rollout, State, Task, View,
};
use mollifier::{Backend, Real, branchy};
use serde_json::{Value, from_value};

use crate::DATA;
use crate::support::*;

/// Its file works out one step.
fn cart() -> Model {
    Model::load(format!("{DATA}/cart.xml")).unwrap()
}

/// That step. The loss is half the square of the speed.
fn one_step(model: &Model) -> Case {
    let Keyframe { qpos, qvel, act, ctrl, .. } = model.description().keyframes[0].clone();
    let mut case = Case::new(model, 1);
    case.qpos = qpos;
    case.qvel = qvel;
    case.act = act;
    case.ctrl = vec![ctrl];
    case.weight = vec![0.0, 1.0];
    case
}

fn speed(model: &Model) -> Vec<f64> {
    one_step(model).trajectory(model).unwrap().qvel(1).to_vec()
}

#[test]
fn what_a_model_holds() {
    let model = cart();
    assert_eq!((model.na(), model.actuator("drive").unwrap(), model.tendon("band").unwrap()), (1, 0, 0));
    let Keyframe { name, mpos, mquat, .. } = &model.description().keyframes[0];
    assert_eq!((&name[..], &mpos[..], &mquat[..]), ("moving", &[8.0, 0.0, 0.0][..], &[0.0, 1.0, 0.0, 0.0][..]));
    assert!(model.warnings().is_empty() && Keyframe::default().qpos.is_empty());
    let warnings: Vec<String> = Model::parse("<mujoco><option noslip_iterations='1'/></mujoco>").unwrap().warnings();
    assert!(!warnings.is_empty());
}

#[test]
fn a_case_and_its_gradient() {
    let model = cart();
    let trajectory = one_step(&model).trajectory(&model).unwrap();
    assert_close(&[trajectory.qvel(1), trajectory.act(0), trajectory.act(1)].concat(), &[1.9, 1.0, 1.2], EXACT);

    let gradient = one_step(&model).gradient(&model).unwrap();
    // The loss gains 1.9·0.1/2 for each unit of force.
    let check = |found: &[f64], of_force: &[f64]| {
        assert_close(found, &of_force.iter().map(|slope| 0.095 * slope).collect::<Vec<_>>(), EXACT);
    };
    check(&gradient.act, &[6.0]);
    check(&gradient.dampings, &[-2.0]);
    check(&gradient.stiffnesses, &[-1.0]);
    check(&gradient.armatures, &[1.0]);
    check(&gradient.friction_losses, &[-1.0]);
    check(&gradient.gains[0], &[2.0, 4.0, 8.0]);
    check(&gradient.biases[0], &[2.0, 4.0, 8.0]);
    check(&gradient.gears[0], &[3.5, 0.0, 0.0, 0.0, 0.0, 0.0]);
    check(&gradient.tendon_stiffnesses, &[-1.0]);
    check(&gradient.tendon_dampings, &[-2.0]);
    check(&gradient.pair_frictions[0], &[0.0; 5]);
    check(&gradient.mocap_poses[0], &[0.0; 7]);
}

#[test]
fn setters() {
    let changes: [(fn(&mut Model) -> Result<(), RigidError>, f64); 9] = [
        (|model| model.set_damping(0, 1.5), 1.8),
        (|model| model.set_stiffness(0, 4.0), 1.8),
        (|model| model.set_armature(0, 3.0), 1.95),
        (|model| model.set_friction_loss(0, 1.0), 1.85),
        (|model| model.set_gain(0, [4.0, 0.0, 0.0]), 2.0),
        (|model| model.set_bias(0, [1.5, 0.0, 0.0]), 2.0),
        (|model| model.set_gear(0, [4.0, 0.0, 0.0, 0.0, 0.0, 0.0]), 2.25),
        (|model| model.set_tendon_stiffness(0, 6.0), 1.8),
        (|model| model.set_tendon_damping(0, 2.0), 1.8),
    ];
    for (change, expected) in changes {
        let mut model = cart();
        change(&mut model).unwrap();
        assert_close(&speed(&model), &[expected], 1e-6);
    }
    let mut model = cart();
    model.set_friction(0, [0.5; 3]).unwrap();
    model.set_pair_friction(0, [0.25; 5]).unwrap();
    model.set_mocap_pose(0, [7.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]).unwrap();
    let parameters: Parameters<f64> = model.parameters();
    let found = [parameters.frictions[0][2], parameters.pair_frictions[0][4], parameters.mocap_poses[0][0]];
    assert_eq!(found.map(Real::to_f64), [0.5, 0.25, 7.0]);
}

/// The inputs are the activation and the damping. The loss is the sum of the speed, the activation and the damping.
struct Identify;

#[branchy]
impl Task for Identify {
    fn inputs(&self) -> Option<usize> {
        Some(2)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], _: &Model, state: &mut State<B>, parameters: &mut Parameters<B>) {
        state.act[0] = x[0];
        parameters.dampings[0] = x[1];
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        view.qvel()[0] + view.act()[0] + view.parameters().dampings[0]
    }
}

#[test]
fn a_task() {
    let model = cart();
    // From rest, the force is 7, and the activation loses a tenth.
    assert_close(&[Rollout::new(&model, 1, Identify).trajectory(&[1.0, 5.0]).unwrap().loss], &[6.25], EXACT);
    let parameters = model.parameters();
    has_fields!(parameters, {
        dampings: Vec<Real<f64>>, stiffnesses: Vec<Real<f64>>, armatures: Vec<Real<f64>>,
        friction_losses: Vec<Real<f64>>, gains: Vec<[Real<f64>; 3]>, biases: Vec<[Real<f64>; 3]>,
        gears: Vec<[Real<f64>; 6]>, tendon_stiffnesses: Vec<Real<f64>>, tendon_dampings: Vec<Real<f64>>,
        pair_frictions: Vec<[Real<f64>; 5]>, mocap_poses: Vec<[Real<f64>; 7]>,
    });
}

/// The step is implicit in the damping of 1.5.
#[test]
fn options() {
    for integrator in [Integrator::Implicit, Integrator::ImplicitFast] {
        let mut description = cart().description().clone();
        description.options.integrator = integrator;
        assert_close(&speed(&Model::new(description).unwrap()), &[2.0 - 0.2 / 2.15], EXACT);
    }
    let options = Description::load(format!("{DATA}/rig.xml")).unwrap().options;
    assert_eq!((options.wind, options.flags.equality), ([1.0, 0.5, 0.0], true));
}

#[test]
fn the_new_mjcf_moves_as_in_mujoco() {
    let read = |name| serde_json::from_slice::<Value>(&std::fs::read(format!("{DATA}/{name}")).unwrap()).unwrap();
    let model = Model::load(format!("{DATA}/rig.xml")).unwrap();
    let mut case = Case::new(&model, 20);
    case.ctrl = from_value(read("rig-case.json")["ctrl"].take()).unwrap();
    let trajectory = case.trajectory(&model).unwrap();
    for (name, found) in [("qpos", trajectory.qpos(20)), ("qvel", trajectory.qvel(20)), ("act", trajectory.act(20))] {
        assert_close(found, &from_value::<Vec<f64>>(read("rig-end.json")[name].take()).unwrap(), 1e-5);
    }
}
