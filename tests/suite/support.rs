use std::sync::Arc;

use mollifier::estimators::{self, Estimator};
use mollifier::{Estimate, Loss, Smoothing};
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

pub fn density(z: f64) -> f64 {
    Normal::standard().pdf(z)
}

pub fn named(names: &str) -> impl Iterator<Item = Arc<dyn Estimator>> {
    names.split(' ').map(|name| estimators::by_name(name).unwrap())
}

pub const SMOOTHING: &str = "pathwise score difference least-squares bundled corrected crossing auto";

/// Each derivative must lie in its 99.99% Student interval, widened by a relative `allowance` for known bias.
#[track_caller]
pub fn assert_covers(estimate: &Estimate, truth: &[f64], allowance: f64) {
    assert_eq!(estimate.gradient.len(), truth.len());
    for (j, truth) in truth.iter().enumerate() {
        let t = StudentsT::new(0.0, 1.0, estimate.degrees_of_freedom[j]).unwrap().inverse_cdf(0.99995);
        let reach = t * estimate.std_error[j] + (allowance + 1e-12) * truth.abs();
        assert!((estimate.gradient[j] - truth).abs() <= reach, "entry {j} should be {truth}:\n{estimate}");
    }
}

/// The estimates of seeds `0..count`.
pub fn over_seeds(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64], count: u64) -> Vec<Estimate> {
    (0..count).map(|seed| smoothing.clone().seed(seed).estimate(loss, point).unwrap()).collect()
}

/// The mean and the standard deviation.
pub fn moments(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let values: Vec<f64> = values.collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt())
}

#[track_caller]
pub fn assert_error<T: std::fmt::Debug>(result: Result<T, impl std::fmt::Display>, parts: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` should contain {parts:?}");
}

/// The result without its time, which is all that may differ between runs.
pub fn timeless(mut estimate: Estimate) -> Estimate {
    estimate.seconds = 0.0;
    estimate
}

/// The number of the line of `source` that ends in `marker`.
pub fn line_of(source: &str, marker: &str) -> u32 {
    1 + source.lines().position(|line| line.ends_with(marker)).unwrap() as u32
}
