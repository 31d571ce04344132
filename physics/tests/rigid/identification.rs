//! Parameters: their derivatives where they are zero, their setters, and costs that read them.

use mollifier_physics::rigid::{Case, Model, Parameters, RigidError, Rollout, State, Task, View};
use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT, Mode};
use mollifier_real::{Backend, Precision, Real, Width, branchy};

use crate::support::{assert_near, end, model, reading};

const SLIDER: &str = r#"<option timestep=".01"/><worldbody>
    <body><joint name="x" type="slide" axis="1 0 0" {}/><geom size=".1" mass="2"/></body></worldbody>"#;

/// A mass of 2 that coasts at the speed 1 for 100 steps of 0.01. With a range, its constraints are solved for.
#[test]
fn forces_of_no_strength_have_their_derivatives() {
    for attributes in ["", r#"range="-9 9""#] {
        let model = model(&SLIDER.replace("{}", attributes));
        let mut case = Case::new(&model, 100);
        case.qvel[0] = 1.0;
        let gradient = reading(&model, &case, 1).gradient(&model).unwrap();
        // Each step divides the speed by 1 + h·d/m, and takes off h·f/m and h·k·x/m.
        assert_near(gradient.dampings[0], -0.5, 1e-12);
        assert_near(gradient.friction_losses[0], -0.5, 1e-12);
        assert_near(gradient.stiffnesses[0], -0.01 * 0.01 * 4950.0 / 2.0, 1e-12);
    }
}

/// From rest under a constant force `f`, one step gives `h·f/(m + h·d)`. An explicit damper would not be felt.
#[test]
fn a_damper_of_no_strength_is_implicit_too() {
    for attributes in ["", r#"range="-9 9""#] {
        let model = model(&(SLIDER.replace("{}", attributes) + r#"<actuator><motor joint="x"/></actuator>"#));
        let mut case = Case::new(&model, 1);
        case.ctrl[0][0] = 8.0;
        let gradient = reading(&model, &case, 1).gradient(&model).unwrap();
        assert_near(gradient.dampings[0], -0.01 * 0.01 * 8.0 / 4.0, 1e-15);
        assert_near(gradient.armatures[0], -0.01 * 8.0 / 4.0, 1e-15);
    }
}

#[test]
fn setters_give_the_model_of_an_edited_file() {
    let edited =
        model(&SLIDER.replace("{}", r#"damping="3" stiffness="4" frictionloss=".5" armature="1" pos="0 0 1""#));
    let mut set = model(&SLIDER.replace("{}", r#"pos="0 0 1""#));
    set.set_damping(0, 3.0).unwrap();
    set.set_stiffness(0, 4.0).unwrap();
    set.set_friction_loss(0, 0.5).unwrap();
    set.set_armature(0, 1.0).unwrap();
    let mut case = Case::new(&set, 50);
    case.qvel[0] = 0.1;
    assert_ne!(end(&set, &case), end(&edited, &case), "a setter changed how soft the friction is");
    set.recompute_weights().unwrap();
    assert_eq!(end(&set, &case), end(&edited, &case));
}

#[test]
fn setters_name_what_is_wrong() {
    let mut model = model(&SLIDER.replace("{}", ""));
    let message = |result: Result<(), RigidError>| result.unwrap_err().to_string();
    assert_eq!(message(model.set_damping(0, -1.0)), "`damping` must be zero or positive, but is -1");
    assert_eq!(message(model.set_friction(0, [f64::NAN; 3])), "`friction` must be finite, but is NaN");
    assert!(message(model.set_gear(0, [1.0; 6])).starts_with("`actuator` is number 0, but the model has only 0"));
    assert_eq!(model.parameters().dampings[0].to_f64(), 0.0);
}

/// Its inputs are the mass and the dry friction of a ball on the ground. It costs the contact force times the mass.
struct Scales;

#[branchy]
impl Task for Scales {
    fn inputs(&self) -> Option<usize> {
        Some(2)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], _: &Model, _: &mut State<B>, parameters: &mut Parameters<B>) {
        parameters.inertias[1][0] = x[0];
        parameters.friction_losses[0] += x[1];
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        view.contact_force(1).z * view.parameters().inertias[1][0]
    }
}

const BALL: &str = r#"<worldbody><geom type="plane" size="1 1 1"/>
    <body pos="0 0 .1"><joint type="slide"/><geom size=".1" mass="2"/></body></worldbody>"#;

/// At rest the force is `m·g`, so the cost is `m²·g`.
#[test]
fn a_cost_can_use_contact_forces_and_masses_together() {
    let model = model(BALL);
    let batch = Batch {
        points: &[3.0, 0.0],
        stride: 1,
        inputs: 2,
        streams: &[0],
        gradients: true,
        mode: Some(Mode::Reverse),
        precision: Precision::F64,
        width: Width::Scalar,
        lap_limit: DEFAULT_LAP_LIMIT,
        is_tentative: false,
    };
    let mut answers = Answers::default();
    run::differentiate(&Rollout::new(&model, 400, Scales), &batch, &mut answers).unwrap();
    assert_near(answers.values[0], 9.0 * 9.81, 1e-5);
    assert_near(answers.gradients[0], 6.0 * 9.81, 1e-5);
}

#[test]
fn a_task_cannot_add_friction_that_the_model_lacks() {
    let mut model = model(BALL);
    let error = Rollout::new(&model, 1, Scales).trajectory(&[2.0, 0.5]).unwrap_err();
    assert!(error.to_string().contains("`Model::set_friction_loss`"), "{error}");
    model.set_friction_loss(0, 0.1).unwrap();
    Rollout::new(&model, 1, Scales).trajectory(&[2.0, 0.5]).unwrap();
}
