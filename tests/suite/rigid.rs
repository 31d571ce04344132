//! Rollouts as losses: on lanes, under estimators and optimizers, and from scene files.

use mollifier::estimators::{Crisp, Pathwise, Score};
use mollifier::{Optimizer, Precision, Problem, Sampler, Width};
use mollifier_emulator::assert_agree;

use crate::examples::{avoid_box, identify_box, reshape_mesh};
use crate::support::{assert_calibrated, assert_covers, assert_error, named, timeless};

/// The problem of a scene and the model beside it.
fn scene(model: &str, smoothing: &str, rigid: &str) -> Result<Problem, mollifier::SceneError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("modèle 1.xml"), model).unwrap();
    let text = format!("[smoothing]\n{smoothing}\n[rigid]\nmodel = \"modèle 1.xml\"\n{rigid}");
    std::fs::write(folder.path().join("scene.toml"), text).unwrap();
    Problem::load(folder.path().join("scene.toml"))
}

/// A ball on a vertical slide, dropped from `0.2 + 0.01·N(0, 1)`. The loss is its height after 100 steps.
pub fn dropped(impedance: f64) -> Problem {
    let model = format!(
        r#"<mujoco><default><geom condim="1" solimp="{impedance}"/></default><worldbody><geom type="plane" size="1 1 1"/>
        <body><joint type="slide"/><geom size=".1" mass="1"/></body></worldbody></mujoco>"#
    );
    let rigid = "steps = 100\ninputs = \"displacement\"\nfinal_costs = [{ of = \"qpos\", slope = 1 }]";
    scene(&model, "at = 0.2\nsigma = 0.01", rigid).unwrap()
}

/// The slopes come from quadrature in MuJoCo, to three decimals.
#[test]
fn the_jump_at_first_touch_biases_pathwise_and_diagnose_finds_it() {
    let estimate = |problem: &Problem, name: &str| {
        let smoothing = problem.smoothing().samples(512).estimator(named(name).next().unwrap());
        smoothing.estimate(&*problem.loss, &problem.point).unwrap()
    };
    let (usual, soft) = (dropped(0.9), dropped(0.0));
    assert_covers(&estimate(&usual, "pathwise"), &[0.200], 0.005);
    for name in ["score", "corrected", "auto"] {
        assert_covers(&estimate(&usual, name), &[-0.107], 0.005);
    }
    for name in ["score", "pathwise"] {
        assert_covers(&estimate(&soft, name), &[-0.110], 0.005);
    }
    let pathwise = usual.smoothing().samples(32).sampler(Sampler::Independent).estimator(Pathwise);
    assert_calibrated(&pathwise, &*usual.loss, &usual.point, &[0.200], 0.005);
    assert_calibrated(&soft.smoothing().samples(64).estimator(Score), &*soft.loss, &soft.point, &[-0.110], 0.005);
    let diagnosis = usual.smoothing().samples(3000).diagnose(&*usual.loss, &usual.point).unwrap();
    assert!(diagnosis.misleads && diagnosis.branches[0].site.file().ends_with("collision.rs"), "{diagnosis}");
}

/// A rollout whose inputs are the initial velocities.
pub fn stretch(model: &str, steps: usize) -> Problem {
    let costs = r#"running_costs = [{ of = "qvel" }]
        final_costs = [{ of = "qpos", target = 0.3 }, { of = "contact-force", body = "world", slope = 0.01 }]"#;
    scene(model, "at = 0\nsigma = 0.5", &format!("steps = {steps}\ninputs = \"qvel\"\n{costs}")).unwrap()
}

pub const MODELS: [&str; 3] = [
    include_str!("../../physics/tests/rigid/mujoco/chain.xml"),
    include_str!("../../physics/tests/rigid/mujoco/crane.xml"),
    include_str!("../../physics/tests/rigid/mujoco/heap.xml"),
];

#[test]
fn a_sample_does_not_depend_on_its_neighbours_in_the_lanes() {
    for problem in MODELS.map(|model| stretch(model, 12)) {
        let run = |smoothing: &mollifier::Smoothing, width| {
            timeless(smoothing.clone().samples(24).width(width).estimate(&*problem.loss, &problem.point).unwrap())
        };
        let (score, pathwise) = (problem.smoothing().estimator(Score), problem.smoothing().estimator(Pathwise));
        let double = run(&score, Width::Scalar);
        assert_eq!(run(&score, Width::best()), double);
        assert_agree(&run(&pathwise, Width::best()), &run(&pathwise, Width::Scalar), 1e-9);
        let single = run(&score.precision(Precision::F32), Width::best());
        assert!((single.values[0] / double.values[0] - 1.0).abs() < 1e-3, "{single}\n{double}");
    }
}

#[test]
fn smoothing_pushes_the_puck_where_plain_derivatives_never_move() {
    let push = Problem::built_in("push").unwrap();
    let optimizer = Optimizer::adaptive().bounds(&[[-1.0, 1.0]]).budget(1500);
    let puck = |smoothing| {
        let found = optimizer.minimize(&smoothing, &*push.loss, &push.point).unwrap();
        push.trajectory(&found.x).unwrap().unwrap().qpos(120)[2..4].to_vec()
    };
    assert_eq!(puck(push.smoothing().estimator(Crisp)), [0.0, 0.0]);
    let pushed = puck(push.smoothing());
    assert!((pushed[0] - 0.2).hypot(pushed[1] - 0.25) < 0.03, "{pushed:?}");
}

#[test]
fn a_diverging_sample_is_named_with_its_step() {
    let model = r#"<mujoco><worldbody><body><joint name="a"/><geom size=".01"/></body></worldbody>
        <actuator><motor joint="a"/></actuator></mujoco>"#;
    let problem =
        scene(model, "at = [0, 0, 1e12]\nsigma = [1, 1, 1e9]", "steps = 3\nfinal_costs = [{ of = \"qvel\" }]").unwrap();
    assert_error(problem.smoothing().estimate(&*problem.loss, &problem.point), &["at sample 0", "diverged in step 2"]);
}

#[test]
fn a_wrong_scene_names_the_key_and_its_line() {
    let cost = "final_costs = [{ of = \"qvel\" }]";
    for (rigid, parts) in [
        ("steps = 2".to_owned(), &["`rigid.final_costs`"][..]),
        (format!("steps = 2.5\n{cost}"), &[":6:", "`rigid.steps` must be a whole number"]),
        (format!("steps = 2\nqpos = [1]\n{cost}"), &[":7:", "`rigid.qpos` must have 8 numbers"]),
        (format!("steps = 2\nholds = 2\n{cost}"), &[":7:", "unknown field `holds`"]),
        ("steps = 2\nfinal_costs = [{ of = \"position\", body = \"cat\" }]".to_owned(), &[":7:", "`cat` is no body"]),
        ("steps = 2\nfinal_costs = [{ of = \"control\", weight = [1] }]".to_owned(), &["has 1 numbers, but needs 2"]),
    ] {
        assert_error(scene(MODELS[1], "at = 0\nsigma = 1", &rigid), parts);
    }
    let refused = scene(
        "<mujoco>\n<deformable><flex/></deformable></mujoco>",
        "at = 0\nsigma = 1",
        &format!("steps = 2\n{cost}"),
    );
    assert_error(refused, &["`rigid.model`", "1.xml:2:", "flex"]);
}

#[test]
fn the_examples_reach_their_goals() {
    for ((found, truth), tolerance) in
        identify_box::identify().unwrap().into_iter().zip(identify_box::TRUTH).zip([0.03, 1e-3, 1e-3, 1e-3])
    {
        assert!((found - truth).abs() < tolerance, "{found} should be {truth}");
    }
    assert!(reshape_mesh::reshape().unwrap().loss < 1e-4);
    let distances = avoid_box::steer().unwrap();
    assert!(distances[0] < -0.05 && distances[distances.len() - 1] >= avoid_box::CLEARANCE, "{distances:?}");
}
