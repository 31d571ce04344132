//! Minimizing a loss that is infeasible in places, or that fails.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mollifier::estimators::{self, Score};
use mollifier::{
    Batched, Error, Noisy, OnFailure, Optimizer, Points, Real, Scalar, Smoothing, Stream, WithGradient, minimize,
    scalar_program,
};

use crate::optimize::timeless;
use crate::support::assert_error;

fn bowl(x: &[f64]) -> f64 {
    x.iter().map(|x| (x - 1.0).powi(2)).sum()
}

fn methods() -> [Optimizer; 3] {
    [Optimizer::adaptive(), Optimizer::adam(0.05), Optimizer::sgd(0.02)]
}

#[test]
fn a_fit_whose_loss_overflows_far_away_is_solved() {
    let residual = |x: &[f64], t: f64| x[0] * (-x[1] * t).exp() - 2.0 * (-0.5 * t).exp();
    let overflows = AtomicU64::new(0);
    let loss = |x: &[f64]| {
        let sum: f64 = (0..10).map(|t| residual(x, t.into()).powi(2)).sum();
        overflows.fetch_add(sum.is_infinite().into(), Relaxed);
        sum
    };
    let minimum = minimize(&Smoothing::gaussian(0.1), &loss, &[1.0, 1.0]).unwrap();
    assert!((minimum.x[0] - 2.0).abs() + (minimum.x[1] - 0.5).abs() < 1e-6 && minimum.warnings.is_empty(), "{minimum}");
    assert!(overflows.into_inner() > 0);
}

#[test]
fn every_method_finds_a_feasible_region_and_its_minimum() {
    // A disc about the minimum. The second start is 10σ outside it.
    let fenced = |x: &[f64]| if bowl(x) > 1.0 { f64::INFINITY } else { bowl(x) };
    let noisy = Noisy::new(|x: &[f64], stream: &mut Stream| fenced(x) + stream.normal() / 100.0);
    for (optimizer, start) in methods().into_iter().flat_map(|one| [(one.clone(), [0.1, 1.0]), (one, [-2.0, 1.0])]) {
        for loss in [&fenced as &dyn mollifier::Loss, &noisy] {
            let minimum = optimizer.minimize(&Smoothing::gaussian(0.2), loss, &start).unwrap();
            assert!(
                bowl(&minimum.x) < 1e-3 && minimum.loss < 0.01 && minimum.cost <= 20_000,
                "{optimizer:?}: {minimum}"
            );
            assert!(minimum.warnings.is_empty(), "{optimizer:?}: {minimum}");
        }
    }
}

#[test]
fn every_estimator_ends_at_a_wall_with_the_same_bits_on_any_threads() {
    /// The least is 0.25, at (0.5, 1, 1).
    fn walled<B: Scalar>(x: &[Real<B>]) -> Real<B> {
        let bowl = (x[0] - 1.0).powi(2) + (x[1] - 1.0).powi(2) + (x[2] - 1.0).powi(2);
        if x[0] > 0.5 { f64::INFINITY.into() } else { bowl }
    }
    for estimator in estimators::all() {
        let smoothing = Smoothing::gaussian(0.1).estimator(estimator.clone()).budget(600);
        for optimizer in [Optimizer::adaptive(), Optimizer::adam(0.05)] {
            let optimizer = optimizer.budget(40_000);
            let run = |threads| {
                optimizer.minimize(&smoothing.clone().threads(threads), &scalar_program!(walled), &[0.0, 1.0, 0.8])
            };
            let minimum = timeless(run(1).unwrap());
            assert!((0.25..0.28).contains(&minimum.loss) && minimum.cost <= 40_000, "{estimator:?}: {minimum}");
            let changed = minimum.warnings.iter().any(|warning| warning.contains("`score` took over"));
            assert_eq!(changed, estimator.name() == "crossing");
            assert_eq!(minimum, timeless(run(3).unwrap()), "{estimator:?}");
        }
    }
}

#[test]
fn a_loss_that_is_never_finite_is_an_error() {
    for optimizer in methods() {
        let optimizer = optimizer.budget(500).on_failure(OnFailure::Skip);
        let smoothing = Smoothing::gaussian(1.0);
        assert_error(optimizer.minimize(&smoothing, &|_: &[f64]| f64::INFINITY, &[0.0]), &["inf", "no point"]);
        assert_error(optimizer.minimize(&smoothing, &|_: &[f64]| Err::<f64, _>("no licence"), &[0.0]), &["no licence"]);
    }
}

#[test]
fn an_error_carries_the_best_point_so_far() {
    let failures: [fn() -> Result<f64, &'static str>; 3] =
        [|| Ok(f64::NAN), || Ok(f64::NEG_INFINITY), || Err("broken")];
    for (optimizer, failure) in methods().into_iter().flat_map(|one| failures.map(|failure| (one.clone(), failure))) {
        let seen = Mutex::new(Vec::new());
        let loss = |x: &[f64]| {
            let mut seen = seen.lock().unwrap();
            if seen.len() == 500 {
                return failure();
            }
            seen.push(bowl(x));
            Ok(bowl(x))
        };
        let error = optimizer.minimize(&Smoothing::gaussian(0.1).threads(1), &loss, &[0.0; 3]).unwrap_err();
        let least = seen.into_inner().unwrap().into_iter().fold(f64::INFINITY, f64::min);
        let best = error.best().unwrap();
        assert!(matches!(error, Error::Loss { .. }) && error.to_string().contains("the best point so far"), "{error}");
        assert_eq!((best.loss, bowl(&best.x)), (least, least));
    }
    let diverged = Optimizer::sgd(1e308).minimize(&Smoothing::gaussian(1.0), &bowl, &[-9.0]).unwrap_err();
    assert!(matches!(diverged, Error::Invalid { .. }) && diverged.best().unwrap().loss < 100.0, "{diverged}");
    assert!(minimize(&Smoothing::gaussian(1.0), &|_: &[f64]| f64::NAN, &[0.0]).unwrap_err().best().is_none());
}

#[test]
fn failures_that_come_at_random_are_skipped_and_counted() {
    for optimizer in methods() {
        let calls = AtomicU64::new(0);
        let flaky = |x: &[f64]| match calls.fetch_add(1, Relaxed) % 21 {
            0 => Ok(f64::NAN),
            7 => Ok(f64::NEG_INFINITY),
            14 => Err("lost"),
            _ => Ok(bowl(x)),
        };
        let smoothing = Smoothing::gaussian(0.2).threads(1);
        let minimum = optimizer.on_failure(OnFailure::Skip).minimize(&smoothing, &flaky, &[0.0; 5]).unwrap();
        let calls = calls.into_inner();
        assert!(minimum.loss < 1e-4 && minimum.loss == bowl(&minimum.x) && minimum.evaluations == calls, "{minimum}");
        let counted = format!("{} of {calls} evaluations failed and were skipped", calls.div_ceil(7));
        assert!(minimum.warnings.len() == 1 && minimum.warnings[0].starts_with(&counted), "{minimum}");
    }
}

#[test]
fn a_failure_that_ranks_last_is_as_good_as_infeasible_whoever_reports_it() {
    let is_outside = |x: &[f64]| x[0] > 0.5;
    let infeasible = |x: &[f64]| if is_outside(x) { f64::INFINITY } else { bowl(x) };
    let erring = |x: &[f64]| if is_outside(x) { Err("outside") } else { Ok(bowl(x)) };
    // It cannot say which point is to blame.
    let batched = Batched::new(1, |points: &Points, values: &mut [f64]| {
        points.iter().zip(values).try_for_each(|(x, value)| erring(x).map(|found| *value = found))?;
        Ok(())
    });
    for optimizer in methods() {
        let optimizer = optimizer.budget(4000).on_failure(OnFailure::Worst);
        let run = |loss: &dyn mollifier::Loss| optimizer.minimize(&Smoothing::gaussian(0.2), loss, &[0.0; 2]).unwrap();
        let expected = run(&infeasible);
        assert!((0.25..0.3).contains(&expected.loss), "{expected}");
        for minimum in [run(&erring), run(&batched)] {
            assert_eq!(minimum.history, expected.history);
            assert!(
                minimum.warnings[0].contains("ranked last") && minimum.warnings[0].ends_with("outside"),
                "{minimum}"
            );
        }
    }
}

#[test]
fn a_derivative_that_is_not_finite_is_a_failure_too() {
    let loss = WithGradient::new(|x: &[f64], gradient: &mut [f64]| {
        gradient[0] = if x[0] < 0.0 { f64::NAN } else { 2.0 * (x[0] - 1.0) };
        bowl(x)
    });
    let smoothing = Smoothing::gaussian(0.2).estimator(estimators::Pathwise);
    let optimizer = Optimizer::adam(0.05);
    assert_error(optimizer.minimize(&smoothing, &loss, &[0.1]), &["derivative", "NaN", "the best point so far"]);
    let skipping = optimizer.on_failure(OnFailure::Skip);
    assert!(skipping.minimize(&smoothing, &loss, &[0.1]).unwrap().loss < 1e-4);
    assert!(skipping.minimize(&smoothing.estimator(Score), &loss, &[0.1]).unwrap().warnings.is_empty());
}
