//! Estimators over sample counts and seeds.

use std::ops::ControlFlow;
use std::sync::Arc;

use mollifier::estimators::Textbook;
use mollifier::{Error, Loss, Problem, Real, Scalar, Smoothing, Sweep, compare, scalar_program};

use crate::support::{assert_covers, assert_error, density, named};

#[test]
fn the_error_of_the_textbook_estimator_is_that_of_its_closed_form() {
    let sweep = Sweep::default().estimators([Arc::new(Textbook) as _]).samples(&[256, 16]).runs(1600).optimized_runs(0);
    let swept = sweep.run(&Smoothing::gaussian(0.5), &|x: &[f64]| 3.0 * x[0] + 4.0 * x[1], &[0.0; 2]).unwrap();
    for (row, samples) in swept.rows.iter().zip([16.0, 256.0]) {
        // A pair gives (g·z)z, whose variance is (d + 1)|g|² in all. Over 1600 runs, 4 standard errors are under 8%.
        let error = (3.0 * 25.0 / (samples / 2.0f64)).sqrt();
        assert!(row.cost == samples && (row.error / error - 1.0).abs() < 0.08, "{row:?}");
        assert!(
            row.bias < 4.0 * row.bias_noise && row.optimized_loss.is_none() && row.low_cosine < row.cosine,
            "{row:?}"
        );
    }
    assert!((swept.rows[1].coverage - 0.95).abs() < 4.0 * (0.95 * 0.05 / 1600f64).sqrt());
    assert!((swept.reference.gradient[1] / 4.0 - 1.0).abs() < 0.01, "{}", swept.reference);
    assert_eq!((swept.stable_from("textbook"), swept.stable_from("score")), (Some(256), None));
}

#[test]
fn a_blind_estimator_shows_its_bias_and_gets_nowhere() {
    let problem = Problem::built_in("triangle").unwrap();
    let sweep = Sweep::default().estimators(named("pathwise score crossing")).samples(&[64]);
    let swept = sweep.run(&problem.smoothing(), &*problem.loss, &problem.point).unwrap();
    let [blind, score] = &swept.rows[..] else { panic!("{swept:?}") };
    assert!((blind.bias - 0.2996f64.hypot(5.5621)).abs() < 4.0 * blind.reference_error, "{blind:?}");
    assert_eq!(
        (blind.cosine, blind.coverage, blind.optimized_loss, score.optimized_loss),
        (0.0, 0.0, Some(1.0), Some(0.0))
    );
    assert_eq!((&swept.skipped[0].estimator[..], swept.skipped[0].samples), ("crossing", 64));
    let csv = swept.to_csv();
    let lines: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = lines[0].iter().position(|&name| name == "error").unwrap();
    assert_eq!((lines.len(), lines[2][0], lines[2][column].parse()), (3, "score", Ok(score.error)));
}

#[test]
fn a_sweep_refuses_bad_settings_and_can_be_cancelled() {
    let (smoothing, line) = (Smoothing::gaussian(1.0), |x: &[f64]| x[0]);
    let run = |sweep: Sweep| sweep.run(&smoothing, &line, &[0.0]);
    assert_error(run(Sweep::default().runs(1)), &["must be at least 2"]);
    assert_error(run(Sweep::default().samples(&[])), &["sample counts that are positive"]);
    assert_error(run(Sweep::default().bounds(&[[1.0, 2.0]])), &["outside its bounds"]);
    assert_error(run(Sweep::default().estimators(named("pathwise"))), &["needs derivatives"]);
    assert!(matches!(
        Sweep::default().run_with(&smoothing, &line, &[0.0], |_| ControlFlow::Break(())),
        Err(Error::Cancelled)
    ));
}

#[test]
fn the_reference_is_unbiased_where_derivatives_mislead() {
    fn stiff<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        0.5 * (1e4 * x[0]).tanh() + x[1..].iter().map(|x| x.sin()).sum::<Real<B>>()
    }
    fn smooth<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        x.iter().map(|x| x.sin()).sum()
    }
    let smoothing = Smoothing::gaussian(1.0).samples(1024);
    let mut truth = [(-0.5f64).exp(); 40];
    for (loss, first) in [(&scalar_program!(smooth) as &dyn Loss, truth[0]), (&scalar_program!(stiff), density(0.0))] {
        truth[0] = first;
        let reference = compare(&smoothing, loss, &[0.0; 40]).unwrap().reference;
        assert!(["score", "corrected", "subspace"].contains(&reference.estimator.as_str()), "{reference}");
        assert!(reference.relative_error() < 0.025, "{reference}");
        assert_covers(&reference, &truth, 0.0);
    }
}
