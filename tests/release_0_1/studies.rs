//! `compare`, `diagnose` and `sweep`. Frozen: never edit this file. See docs/stability.md.

use std::ops::ControlFlow;
use std::panic::Location;

use mollifier::{
    Branch, Compared, Comparison, Diagnosis, Error, Estimate, Optimizer, Problem, Skipped, Smoothing, Sweep, SweepRow,
    Swept, compare, estimators, sweep,
};

use crate::support::*;

#[test]
fn a_comparison() {
    let comparison: Comparison = compare(&Smoothing::gaussian(0.2).samples(1024), &step, &[0.1]).unwrap();
    has_fields!(comparison, { reference: Estimate, rows: Vec<Compared>, skipped: Vec<(String, Error)> });
    assert_close(&comparison.reference.gradient, &[STEP_SLOPE], 2.0 * SAMPLED);
    assert!(comparison.skipped.iter().any(|(name, _)| name == "pathwise"));
    let score = comparison.rows.iter().find(|row| row.estimate.estimator == "score").unwrap();
    assert_close(&[score.cosine.unwrap()], &[1.0], EXACT);
    assert_close(&[score.distance], &[(score.estimate.gradient[0] - comparison.reference.gradient[0]).abs()], EXACT);
}

#[test]
fn a_diagnosis() {
    let problem = Problem::built_in("step").unwrap();
    let diagnosis: Diagnosis = problem.smoothing().diagnose(&*problem.loss, &problem.point).unwrap();
    has_fields!(diagnosis, {
        misleads: bool, plain: Estimate, smoothed: Estimate, relative_distance: Option<f64>, cosine: Option<f64>,
        branches: Vec<Branch>, reaches_no_branch: bool, hidden_jump: Option<&Location<'_>>, is_secretly_noisy: bool,
        samples_for_direction: Option<u64>, cost: u64,
    });
    has_fields!(diagnosis.branches[0], { site: &Location<'_>, crossings: u64, jumps: u64, gradient: Vec<f64>, share: f64 });
    assert!(diagnosis.misleads && diagnosis.plain.gradient == [0.0] && diagnosis.branches[0].jumps > 0, "{diagnosis}");
    assert_close(&diagnosis.smoothed.gradient, &[STEP_SLOPE], 2.0 * SAMPLED);
}

#[test]
fn a_sweep() {
    let smoothing = Smoothing::gaussian(0.1);
    let plan = Sweep::default()
        .estimators(["score", "crisp"].map(|name| estimators::by_name(name).unwrap()))
        .samples(&[64, 1024])
        .runs(4)
        .optimized_runs(1)
        .optimizer(Optimizer::sgd(0.25).momentum(0.0).iterations(20))
        .bounds(&[[-5.0, 5.0]]);
    let swept: Swept = plan.run(&smoothing, &bowl, &[2.0, 3.0]).unwrap();
    has_fields!(swept, { reference: Estimate, rows: Vec<SweepRow>, skipped: Vec<Skipped> });
    has_fields!(swept.skipped[0], { estimator: String, samples: u64, reason: Error });
    let row = swept.rows_of("score").next_back().unwrap();
    has_fields!(row, {
        estimator: String, samples: u64, cost: f64, bias: f64, bias_noise: f64, error: f64, reference_error: f64,
        cosine: f64, low_cosine: f64, aligned: f64, coverage: f64, seconds: f64, optimized_loss: Option<f64>,
    });
    assert_close(&swept.reference.gradient, &[2.0, 8.0], 2.0 * SAMPLED);
    assert!(row.samples == 1024 && row.cosine > 0.95 && row.optimized_loss.unwrap() < 0.1, "{row:?}");
    assert!(swept.estimators().eq(["score"]) && swept.stable_from("score").is_some());
    assert_eq!(swept.to_csv().lines().count(), 3);
    let cancelled = plan.run_with(&smoothing, &bowl, &[2.0, 3.0], |_share: f64| ControlFlow::Break(()));
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    assert!(sweep(&smoothing, &step, &[0.1]).unwrap().estimators().any(|name| name == "textbook"));
}
