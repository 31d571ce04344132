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

/// The estimators that smooth, and whose method does not depend on what they find.
pub const FIXED: &str = "pathwise score difference least-squares bundled corrected";
pub const SMOOTHING: &str = "pathwise score difference least-squares bundled corrected crossing auto";

/// Each derivative must lie in its 99.99% Student interval, widened by a relative `allowance` for known bias.
///
/// One estimate says little about its error bar: [`assert_calibrated`] tests that.
#[track_caller]
pub fn assert_covers(estimate: &Estimate, truth: &[f64], allowance: f64) {
    assert_eq!(estimate.gradient.len(), truth.len());
    for (j, truth) in truth.iter().enumerate() {
        let t = StudentsT::new(0.0, 1.0, estimate.degrees_of_freedom[j]).unwrap().inverse_cdf(0.99995);
        let reach = t * estimate.std_error[j] + (allowance + 1e-12) * truth.abs();
        assert!((estimate.gradient[j] - truth).abs() <= reach, "entry {j} should be {truth}:\n{estimate}");
    }
}

/// Half of a tenth: estimates whose mean is right to within this are no longer so when they are off by a tenth.
const GRADIENT_RESOLUTION: f64 = 0.045;
/// Half of `ln(4/3)`: likewise for the logarithm of an error bar that is off by a third.
const ERROR_RESOLUTION: f64 = 0.14;
/// Each tolerance is this many standard errors, or more.
const STANDARD_ERRORS: f64 = 4.0;
/// The fewest that give a usable standard error.
const SEEDS_AT_A_TIME: u64 = 25;
/// Ten times what one input needs, so only heavy tails or too few samples reach it.
const MOST_SEEDS: u64 = 5000;

/// Over seeds, the mean along the truth is right but for the relative `bias`, and the error bars match the scatter.
///
/// It takes seeds until a gradient that is off by a tenth, or an error bar that is off by a third, would stand out.
#[track_caller]
pub fn assert_calibrated(
    smoothing: &Smoothing,
    loss: &dyn Loss,
    point: &[f64],
    truth: &[f64],
    bias: f64,
) -> Vec<Estimate> {
    let mut runs: Vec<Estimate> = Vec::new();
    for seed in 0..MOST_SEEDS {
        runs.push(smoothing.clone().threads(1).seed(seed).estimate(loss, point).unwrap());
        if (seed + 1) % SEEDS_AT_A_TIME != 0 {
            continue;
        }
        let (scale, scale_error) = mean_and_error(runs.iter().map(|run| dot(&run.gradient, truth) / dot(truth, truth)));
        let (excess, excess_error) = excess_of_error_bars(&runs);
        if STANDARD_ERRORS * scale_error > GRADIENT_RESOLUTION || STANDARD_ERRORS * excess_error > ERROR_RESOLUTION {
            continue;
        }
        let label = format!("over {} seeds, of which the first gives\n{}", runs.len(), runs[0]);
        assert!(
            (scale - 1.0).abs() <= STANDARD_ERRORS * scale_error + bias + 1e-4,
            "the gradient is {scale} ± {scale_error} times the truth {label}"
        );
        assert!(excess.abs() <= ERROR_RESOLUTION, "the error bars are {} times the scatter {label}", excess.exp());
        return runs;
    }
    panic!("{MOST_SEEDS} seeds are too few to judge estimates such as\n{}", runs[0]);
}

/// The logarithm of the reported standard errors over the real scatter, and its standard error by the delta method.
/// All entries count alike, but for those that vary only by rounding.
fn excess_of_error_bars(runs: &[Estimate]) -> (f64, f64) {
    let count = runs.len() as f64;
    let mut reported = vec![0.0; runs.len()];
    let mut seen = vec![0.0; runs.len()];
    for j in 0..runs[0].gradient.len() {
        let (mean, spread) = moments(runs.iter().map(|run| run.gradient[j]));
        if spread <= 1e-9 * mean.abs() {
            continue;
        }
        let unit = runs.iter().map(|run| run.std_error[j].powi(2)).sum::<f64>() / count;
        assert!(unit > 0.0, "entry {j} scatters by {spread}, but has no error bar:\n{}", runs[0]);
        for (index, run) in runs.iter().enumerate() {
            reported[index] += run.std_error[j].powi(2) / unit;
            seen[index] += (run.gradient[j] - mean).powi(2) / unit * count / (count - 1.0);
        }
    }
    let [reported_mean, seen_mean] = [&reported, &seen].map(|squares| squares.iter().sum::<f64>() / count);
    if seen_mean == 0.0 {
        return (0.0, 0.0);
    }
    let error = mean_and_error(reported.iter().zip(&seen).map(|(a, b)| a / reported_mean - b / seen_mean)).1;
    ((reported_mean / seen_mean).ln() / 2.0, error / 2.0)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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

/// The mean and its standard error.
pub fn mean_and_error(values: impl ExactSizeIterator<Item = f64>) -> (f64, f64) {
    let count = values.len() as f64;
    let (mean, spread) = moments(values);
    (mean, spread / count.sqrt())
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
