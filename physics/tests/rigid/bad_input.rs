//! Errors name their cause.

use mollifier_physics::rigid::{Case, Model, RigidError};

use crate::support::model;

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, RigidError>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "`{message}` should contain `{part}`");
}

const ARM: &str = r#"<worldbody><geom type="plane" size="1 1 1"/><geom type="plane" size="1 1 1" pos="0 0 -1"/>
    <body name="arm" pos="0 0 1"><joint type="ball"/><geom size=".1"/><body><joint name="a"/><geom size=".1"/></body></body>
    </worldbody><actuator><motor joint="a"/></actuator>"#;

#[test]
fn a_wrong_case_is_named() {
    let model = model(ARM);
    let changed = |change: fn(&mut Case)| {
        let mut case = Case::new(&model, 3);
        change(&mut case);
        assert!(case.gradient(&model).is_err());
        case.trajectory(&model)
    };
    assert_error(changed(|case| case.qpos.push(0.0)), "`qpos` must have 5 numbers, but has 6");
    assert_error(changed(|case| case.qpos[0] = 0.0), "`qpos[0..4]` is a quaternion of zero");
    assert_error(changed(|case| case.qvel[1] = f64::NAN), "`qvel` must be finite");
    assert_error(changed(|case| case.ctrl[2].clear()), "`ctrl[2]` must have 1 numbers");
    assert_error(changed(|case| case.weight.clear()), "`weight` must have 9 numbers");
    assert_error(changed(|case| case.ctrl[1][0] = 1e30), "diverged in step 1");
}

#[test]
fn a_wrong_question_is_named() {
    let mut model = model(ARM);
    assert_error(model.body("leg"), "`leg` is no body of this model; it has world, arm");
    assert_error(model.distance(model.qpos(), [0, 9]), "is number 9, but the model has only 4");
    assert_error(model.distance(model.qpos(), [0, 1]), "no distance between the plane geom 0 and the plane geom 1");
    assert_error(model.set_inertia(1, [-1.0; 10]), "at least 0");
}

#[test]
fn joints_that_move_the_same_mass_are_refused() {
    let text =
        r#"<mujoco><worldbody><body><joint name="a"/><joint name="b"/><geom size=".1"/></body></worldbody></mujoco>"#;
    assert_error(Model::parse(text), "`joint a` moves no mass");
}
