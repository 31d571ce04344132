//! Error bars on losses that are built to fool them. Each truth is a closed form, at the point 0 with σ = 1.

mod closures;
mod limits;
mod programs;
mod scenes;

use mollifier::{Estimate, Loss, Smoothing, Warning};

use crate::support::{moments, over_seeds};

const SEEDS: u64 = 200;

/// The estimates of the first derivative over many seeds.
struct Tally {
    estimates: Vec<Estimate>,
    truth: f64,
}

impl Tally {
    fn new(smoothing: &Smoothing, loss: &dyn Loss, inputs: usize, truth: f64) -> Self {
        Self { estimates: over_seeds(smoothing, loss, &vec![0.0; inputs], SEEDS), truth }
    }

    fn of_default(loss: &dyn Loss, inputs: usize, truth: f64) -> Self {
        Self::new(&Smoothing::gaussian(1.0), loss, inputs, truth)
    }

    fn share(&self, holds: impl Fn(&Estimate) -> bool) -> f64 {
        self.estimates.iter().filter(|estimate| holds(estimate)).count() as f64 / SEEDS as f64
    }

    fn covers(&self, estimate: &Estimate) -> bool {
        (estimate.interval[0][0]..=estimate.interval[0][1]).contains(&self.truth)
    }

    fn share_with(&self, warning: Warning) -> f64 {
        self.share(|estimate| estimate.warnings.contains(&warning))
    }

    fn share_of_choice(&self, words: &str) -> f64 {
        self.share(|estimate| estimate.choice.as_ref().is_some_and(|choice| choice.contains(words)))
    }

    /// A miss without a warning has a chance of 5%, with a standard error of 1.5%. This allows 4.5 of those.
    #[track_caller]
    fn assert_never_confidently_wrong(&self, label: &str) {
        let silent = self.share(|estimate| !self.covers(estimate) && estimate.warnings.is_empty());
        assert!(silent <= 0.12, "{label}: {silent} are silent misses");
        assert_eq!(self.share(|estimate| estimate.interval.iter().any(|[low, high]| low == high)), 0.0, "{label}");
    }

    /// Also unbiased to 4 standard errors, seldom warned of, and with intervals that are not much wider than they must
    /// be.
    #[track_caller]
    fn assert_covered(&self, label: &str) {
        let covered = self.share(|estimate| self.covers(estimate));
        let warned = self.share(|estimate| !estimate.warnings.is_empty());
        assert!(covered >= 0.88 && warned <= 0.1, "{label}: {covered} cover, and {warned} warn");
        let (mean, deviation) = moments(self.estimates.iter().map(|estimate| estimate.gradient[0]));
        let deviation = deviation.max(1e-6 * self.truth.abs());
        assert!((mean - self.truth).abs() <= 4.0 * deviation / (SEEDS as f64).sqrt(), "{label}: the mean is {mean}");
        let width = moments(self.estimates.iter().map(|estimate| estimate.interval[0][1] - estimate.interval[0][0])).0;
        assert!(width <= 8.0 * deviation, "{label}: the interval is {} deviations wide", width / deviation);
    }
}
