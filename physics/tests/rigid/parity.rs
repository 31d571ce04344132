//! Runs that `mujoco/record.py` recorded.

use mollifier_physics::rigid::Model;

use crate::support::{end, folder, recorded};

fn error(got: &[f64], want: &[f64]) -> f64 {
    assert_eq!(got.len(), want.len());
    got.iter().zip(want).map(|(got, want)| (got - want).abs() / (1.0 + want.abs())).fold(0.0, f64::max)
}

#[test]
fn states_are_mujocos() {
    let runs = recorded(&std::env::var_os("MOLLIFIER_MUJOCO_RUNS").map_or(folder().join("runs.json"), Into::into));
    assert!(runs.iter().filter(|run| run.has_rows).count() >= 16);
    for mut run in runs {
        let model = Model::new(run.description.clone()).unwrap();
        let fixed = run.case.trajectory(&model).unwrap();
        let missed = error(&[fixed.qpos(fixed.steps()), fixed.qvel(fixed.steps())].concat(), &run.end);
        assert!(missed < 1e-9, "{} is off by {missed:e}", run.label);
        assert!(!run.has_rows || fixed.iterations == [30, 30], "{}: {:?}", run.label, fixed.iterations);

        run.description.options.tolerance = 1e-12;
        let model = Model::new(run.description).unwrap();
        let missed = error(&end(&model, &run.case), &run.end);
        assert!(missed < 1e-5, "{} with a tolerance is off by {missed:e}", run.label);
        assert!(run.case.trajectory(&model).unwrap().iterations[1] < 30, "{} never stops early", run.label);
    }
}
