//! The contact solve at its edges: few iterations, single precision, and neighbours in the lanes.

use mollifier_physics::rigid::{Case, Description, Model};
use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT, Mode};
use mollifier_real::{Precision, Width};

use crate::support::{assert_near, end, folder, model};

/// The losses of a case under several lists of controls, of which input `j` of sample `i` is at `j·samples + i`.
fn losses(model: &Model, case: &Case, points: &[f64], precision: Precision, width: Width) -> Vec<f64> {
    let inputs = case.ctrl.len() * model.nu();
    let samples = points.len() / inputs;
    let batch = Batch {
        points,
        stride: samples,
        inputs,
        streams: &vec![0; samples],
        gradients: false,
        mode: Some(Mode::Reverse),
        precision,
        width,
        lap_limit: DEFAULT_LAP_LIMIT,
        is_tentative: false,
    };
    let mut answers = Answers::default();
    run::evaluate(&case.rollout(model).unwrap(), &batch, &mut answers).unwrap();
    answers.values
}

/// MuJoCo gave the number, with an exact line search and without islands. Its converged solves give 12.918.
#[test]
fn one_iteration_starts_where_mujocos_does() {
    let mut description = Description::load(folder().join("heap.xml")).unwrap();
    description.options.iterations = 1;
    let model = Model::new(description).unwrap();
    let speeds: f64 = end(&model, &Case::new(&model, 40))[model.nq()..].iter().map(|speed| speed.abs()).sum();
    assert_near(speeds, 15.095000720680535, 1e-8);
    assert!(model.warnings().iter().any(|warning| warning.contains("`iterations` is 1")));
}

/// The damper stops the two kilograms within a step from 1,000 on.
#[test]
fn a_damper_that_single_precision_cannot_follow_gets_a_warning() {
    let warnings = |damping: f64, range: &str| {
        let joint = format!("<joint name='rail' type='slide' damping='{damping}' {range}/>");
        let text = format!("<mujoco><worldbody><body>{joint}<geom size='0.1' mass='2'/></body></worldbody></mujoco>");
        Model::parse(&text).unwrap().warnings()
    };
    assert!(warnings(1e8, "range='-1 1'")[0].starts_with("the damping of joint `rail` is 1e5 times"));
    assert!(warnings(1e6, "range='-1 1'").is_empty());
    // Without constraints, the damper's force is never taken back.
    assert!(warnings(1e8, "").is_empty());
}

#[test]
fn a_box_slides_as_far_in_single_precision_however_low_its_friction() {
    for options in ["", "impratio='100'", "cone='elliptic'"] {
        for friction in [0.0, 1e-3, 0.03] {
            let model = model(&format!(
                "<option {options}/><default><geom friction='{friction}'/></default><worldbody>
                <geom type='plane' size='1 1 1' euler='4 -7 0'/><body pos='0 0 .06' euler='1 2 30'>
                <joint name='a' type='free'/><geom type='box' size='.1 .07 .05'/></body></worldbody>
                <actuator><motor joint='a'/></actuator>"
            ));
            let mut case = Case::new(&model, 150);
            case.target = end(&model, &case);
            case.weight[..3].fill(2.0);
            assert!(case.target[0] < -0.03, "it has not slid: {:?}", case.target);
            let miss = losses(&model, &case, &[0.0; 150], Precision::F32, Width::Scalar)[0].sqrt();
            assert!(miss < 1e-4, "with the friction {friction} and `{options}`, it ends {miss} m away");
        }
    }
}

/// In some samples a finger lets go of the marble, so the lanes' matrix has entries that theirs alone would not.
#[test]
fn contacts_of_other_lanes_change_no_bit() {
    let model = Model::load(folder().join("marbles.xml")).unwrap();
    let mut case = Case::new(&model, 20);
    case.weight.fill(1.0);
    let samples = 8;
    let points: Vec<f64> =
        (0..40 * samples).map(|k| 6.0 * ((k % samples * 5 + k / samples % 2 * 3) as f64).sin()).collect();
    let alone = losses(&model, &case, &points, Precision::F64, Width::Scalar);
    assert_eq!(losses(&model, &case, &points, Precision::F64, Width::best()), alone);
    assert_ne!(alone[0], alone[1]);
}
