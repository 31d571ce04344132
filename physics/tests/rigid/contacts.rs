//! Scenes that `mujoco/contacts.py` recorded: shapes on each other, and on height fields.

use mollifier_physics::rigid::{Case, Model};
use mollifier_real::run::{self, Answers, Batch, DEFAULT_LAP_LIMIT};
use mollifier_real::{Precision, Width};
use serde_json::Value;

use crate::gradients::check;
use crate::support::{assert_near, end, folder, model, reading};

struct Scene {
    label: String,
    text: String,
    model: Model,
    case: Case,
    /// MuJoCo's at the end.
    qpos: Vec<f64>,
}

fn scenes(list: &str) -> Vec<Scene> {
    let lists: Value = serde_json::from_slice(&std::fs::read(folder().join("contacts.json")).unwrap()).unwrap();
    let read = |scene: &Value| {
        let text = scene["text"].as_str().unwrap().to_owned();
        let model = Model::parse(&text).unwrap();
        let case = Case::new(&model, scene["steps"].as_u64().unwrap() as usize);
        let qpos = serde_json::from_value(scene["qpos"].clone()).unwrap();
        Scene { label: scene["label"].to_string(), text, model, case, qpos }
    };
    lists[list].as_array().unwrap().iter().map(read).collect()
}

/// A case of some steps that starts where another ends.
fn sequel(model: &Model, case: &Case, steps: usize) -> Case {
    let mut sequel = Case::new(model, steps);
    sequel.qpos = end(model, case);
    sequel.qvel = sequel.qpos.split_off(model.nq());
    sequel
}

#[test]
fn contacts_that_are_mujocos_give_its_motion() {
    for Scene { label, model, case, qpos, .. } in scenes("following") {
        let miss = end(&model, &case).iter().zip(&qpos).map(|(got, want)| (got - want).abs()).fold(0.0, f64::max);
        assert!(miss < 1e-8, "{label} is off by {miss:e}");
    }
}

#[test]
fn what_is_put_down_rests_at_mujocos_height() {
    for Scene { label, model, case, qpos, .. } in scenes("resting") {
        let run = case.trajectory(&model).unwrap();
        for (body, (got, want)) in run.qpos(run.steps()).chunks(7).zip(qpos.chunks(7)).enumerate() {
            assert!((got[2] - want[2]).abs() < 2e-4, "{label}: body {body} is at {got:?}, not {want:?}");
        }
        let late = (run.steps() - 50..run.steps()).flat_map(|step| run.qvel(step));
        let speed = late.fold(0.0, |most: f64, speed| most.max(speed.abs()));
        assert!(speed < 0.02, "{label} still moves at {speed}");
    }
}

#[test]
fn resting_contacts_have_derivatives() {
    for Scene { label, model, case, .. } in scenes("resting") {
        let felt = check(&label, &model, sequel(&model, &case, 4));
        assert!(felt.contains(&"qpos") && felt.contains(&"sizes"), "{label}: {felt:?}");
    }
}

#[test]
fn a_nudge_moves_a_resting_cube_as_far_as_in_mujoco() {
    let model = model(
        r#"<worldbody><geom type="box" size=".5 .5 .02" pos="0 0 -.02"/>
        <body pos="0 0 .0499"><freejoint/><geom type="box" size=".05 .05 .05"/></body></worldbody>"#,
    );
    // Central differences of MuJoCo 4.2.0, with nudges of 1 mm/s.
    assert_near(reading(&model, &Case::new(&model, 200), 0).gradient(&model).unwrap().qvel[0], 8.022e-3, 1e-6);
}

/// Each sample pushes the first body its own way, so they come to have different contacts.
#[test]
fn lanes_find_the_contacts_of_one_sample_at_a_time() {
    const PUSHES: [f64; 3] = [0.0, 1.0, -6.0];
    const STEPS: usize = 40;
    for Scene { label, text, .. } in scenes("resting") {
        let motor = "<actuator><motor joint='first' gear='1 0 .3 0 0 0'/></actuator></mujoco>";
        let text = text.replacen("<freejoint/>", "<freejoint name='first'/>", 1).replace("</mujoco>", motor);
        let model = Model::parse(&text).unwrap();
        let mut case = Case::new(&model, STEPS);
        case.target[..model.nq()].copy_from_slice(model.qpos());
        case.weight[..model.nq()].fill(1.0);
        let misses = |width, precision| {
            let batch = Batch {
                points: &PUSHES.repeat(STEPS),
                stride: PUSHES.len(),
                inputs: STEPS,
                streams: &[0, 1, 2],
                gradients: false,
                mode: None,
                precision,
                width,
                lap_limit: DEFAULT_LAP_LIMIT,
                is_tentative: false,
            };
            let mut answers = Answers::default();
            run::evaluate(&case.rollout(&model).unwrap(), &batch, &mut answers).unwrap();
            answers.values
        };
        let widest = Width::available().last().unwrap();
        let alone = misses(Width::Scalar, Precision::F64);
        for (precision, tolerance) in [(Precision::F64, 1e-9), (Precision::F32, 0.05)] {
            for (got, want) in misses(widest, precision).iter().zip(&alone) {
                assert!((got / want - 1.0).abs() < tolerance, "{label} in {precision:?}: {got} should be {want}");
            }
        }
    }
}

/// MuJoCo gave the velocities after one step. In the first pose the edges' axis counts, and in the second a face's.
#[test]
fn boxes_whose_edges_cross_touch_as_in_mujoco() {
    let model = crate::support::model(
        "<worldbody><geom type='box' size='.03 .02 .025'/>
        <body><freejoint/><geom type='box' size='.035 .015 .03'/></body></worldbody>",
    );
    for (qpos, qvel) in [
        (
            [-0.044, 0.029, 0.042, 0.956, -0.055, 0.032, 0.288],
            [-0.006265961, 0.009539678, -0.008206511, 0.373462324, -0.119645185, 0.172732601],
        ),
        (
            [-0.048, 0.035, -0.001, 0.633, 0.026, 0.012, 0.774],
            [-0.009948703, 0.004334062, -0.014005359, -0.250863847, 0.11413575, -0.477329051],
        ),
    ] {
        let mut case = Case::new(&model, 1);
        case.qpos = qpos.to_vec();
        let run = case.trajectory(&model).unwrap();
        assert!(run.qvel(1).iter().zip(qvel).all(|(got, want)| (got - want).abs() < 1e-7), "{:?}", run.qvel(1));
    }
}
