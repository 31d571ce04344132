//! Built-in problems and rigid bodies.

use mollifier::{Problem, Warning};

use super::{SEEDS, Tally};
use crate::support::{density, over_seeds};

#[test]
fn one_flat_boundary_in_many_inputs_is_covered_without_a_warning() {
    let problem = Problem::built_in("half-space").unwrap();
    let estimates = over_seeds(&problem.smoothing(), &*problem.loss, &problem.point, SEEDS);
    Tally { estimates, truth: 0.01 + density(0.1f64.sqrt()) / 1000f64.sqrt() }.assert_covered("half-space");
}

#[test]
fn low_scores_by_chance_do_not_overrule_crossing() {
    let problem = Problem::built_in("half-space").unwrap();
    // At these seeds the arcs' scores are low, and so is their spread.
    for seed in [235, 1563] {
        let estimate = problem.smoothing().seed(seed).estimate(&*problem.loss, &problem.point).unwrap();
        assert!(estimate.relative_error() < 0.1, "{estimate}");
    }
}

#[test]
fn the_turn_of_the_friction_pyramid_is_a_recorded_jump() {
    // A ball slides on a globe, pressed 1 mm into it, where the normal is (0.3, 0.5, 0.81).
    let model = r#"<mujoco><worldbody><geom size="1"/>
        <body pos="0.3297 0.5495 0.8928"><freejoint/><geom size=".1" mass="1"/></body></worldbody></mujoco>"#;
    let scene = "[smoothing]\nat = 0\nsigma = 1e-4\n[rigid]\nmodel = \"globe.xml\"\nsteps = 1\ninputs = \"displacement\"\n\
        qvel = [1, -0.6, 0, 0, 0, 0]\nfinal_costs = [{ of = \"qvel\", slope = 1 }]";
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("globe.xml"), model).unwrap();
    std::fs::write(folder.path().join("scene.toml"), scene).unwrap();
    let problem = Problem::load(folder.path().join("scene.toml")).unwrap();
    let diagnosis = problem.smoothing().samples(2000).diagnose(&*problem.loss, &problem.point).unwrap();
    let first = &diagnosis.branches[0];
    assert!(
        first.site.file().ends_with("contacts.rs") && first.jumps > 0 && diagnosis.warnings.is_empty(),
        "{diagnosis}"
    );
}

#[test]
fn diagnose_finds_no_unrecorded_jump_where_all_are_recorded() {
    for name in ["step", "ball-wall", "triangle", "triangle-distance", "pinball-bank", "sphere", "half-space"] {
        let problem = Problem::built_in(name).unwrap();
        for seed in 0..4 {
            let smoothing = problem.smoothing().samples(2048).seed(seed);
            let diagnosis = smoothing.diagnose(&*problem.loss, &problem.point).unwrap();
            assert!(!diagnosis.warnings.contains(&Warning::UnrecordedJump), "{name}: {diagnosis}");
        }
    }
}
