//! Runs that are too large to record or to differentiate.

use mollifier::estimators::Crossing;
use mollifier::{Real, Scalar, Smoothing, Warning, scalar_program};

use crate::support::assert_covers;

/// The sum of the inputs, behind 140,000 conditions.
fn many_conditions<B: Scalar>(x: &[Real<B>]) -> Real<B> {
    let passed = (0..140_000).filter(|&i| x[0] < 100.0 + f64::from(i)).count();
    x.iter().sum::<Real<B>>() * (passed as f64 / 140_000.0)
}

/// The same behind 2.2 million operations.
fn many_operations<B: Scalar>(x: &[Real<B>]) -> Real<B> {
    (0..2_200_000).fold(x.iter().sum::<Real<B>>(), |sum, _| -sum)
}

#[test]
fn auto_does_without_what_would_take_too_much_memory_and_says_so() {
    let smoothing = Smoothing::gaussian(1.0).samples(512);
    let unrecorded = smoothing.estimate(&scalar_program!(many_conditions), &[0.0; 5]).unwrap();
    assert_eq!(unrecorded.choice.as_deref(), Some("corrected, because recording the loss would take too much memory"));
    assert_covers(&unrecorded, &[1.0; 5], 0.0);
    let plain = smoothing.estimate(&scalar_program!(many_operations), &[0.0; 5]).unwrap();
    assert_eq!(plain.choice.as_deref(), Some("score, because differentiating the loss would take too much memory"));
    assert_covers(&plain, &[1.0; 5], 0.0);

    let diagnosis = smoothing.diagnose(&scalar_program!(many_conditions), &[0.0; 5]).unwrap();
    assert_eq!(diagnosis.warnings, [Warning::TooLargeToRecord]);
}

#[test]
fn the_bound_is_not_on_an_estimator_that_was_asked_for() {
    let crossing = Smoothing::gaussian(1.0).samples(256).estimator(Crossing);
    assert_covers(&crossing.estimate(&scalar_program!(many_conditions), &[0.0; 5]).unwrap(), &[1.0; 5], 0.0);
}
