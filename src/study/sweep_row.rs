//! The statistics of many estimates against a reference.

use mollifier_estimators::vector::{add_scaled, cosine, distance};

use crate::Estimate;

/// One estimator at one sample count, over several seeds.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct SweepRow {
    /// The estimator's name.
    pub estimator: String,
    /// The cost that each estimate was given.
    pub samples: u64,
    /// The mean cost that they took.
    pub cost: f64,
    /// The distance from their mean to the reference.
    pub bias: f64,
    /// The `bias` that an unbiased estimator would show, from the scatter of the runs and the reference's error.
    pub bias_noise: f64,
    /// The root of the mean squared distance to the reference.
    pub error: f64,
    /// The length of the reference's own standard error, which is a floor under `error`.
    pub reference_error: f64,
    /// The median cosine to the reference. A gradient of 0 counts as a cosine of 0.
    pub cosine: f64,
    /// The cosine that 9 runs of 10 reach.
    pub low_cosine: f64,
    /// The share of runs with a cosine of at least 0.95.
    pub aligned: f64,
    /// The share of 95% intervals that cover the reference, allowing for its own.
    pub coverage: f64,
    /// The median time of one estimate.
    pub seconds: f64,
    /// The median loss after optimizing with this estimator and these samples at each step. For Adam and SGD it is the
    /// loss at the last step, since the best of their samples would credit the estimator with luck.
    pub optimized_loss: Option<f64>,
}

/// The value that this share of the values lies below.
pub(super) fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64) as usize]
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

impl SweepRow {
    pub(super) fn new(samples: u64, estimates: &[Estimate], reference: &Estimate) -> Self {
        let truth = &reference.gradient;
        let runs = estimates.len() as f64;
        let mut center = vec![0.0; truth.len()];
        estimates.iter().for_each(|estimate| add_scaled(&mut center, runs.recip(), &estimate.gradient));
        let squares_from = |point: &[f64]| mean(estimates.iter().map(|one| distance(&one.gradient, point).powi(2)));
        let doubt = distance(&reference.std_error, &vec![0.0; truth.len()]);
        let cosines: Vec<f64> = estimates.iter().map(|one| cosine(&one.gradient, truth).unwrap_or(0.0)).collect();
        let reach = |estimate: &Estimate, j: usize| (estimate.interval[j][1] - estimate.interval[j][0]) / 2.0;
        let covers = |one: &Estimate, j: usize| {
            (one.gradient[j] - truth[j]).abs() <= reach(one, j).hypot(reach(reference, j)) + 1e-12 * truth[j].abs()
        };
        let present = || (0..truth.len()).filter(|&j| !truth[j].is_nan());
        Self {
            estimator: estimates[0].estimator.clone(),
            samples,
            cost: mean(estimates.iter().map(|estimate| estimate.cost as f64)),
            bias: distance(&center, truth),
            bias_noise: (squares_from(&center) / (runs - 1.0)).sqrt().hypot(doubt),
            error: squares_from(truth).sqrt(),
            reference_error: doubt,
            cosine: quantile(cosines.clone(), 0.5),
            aligned: mean(cosines.iter().map(|&cosine| f64::from(cosine >= 0.95))),
            low_cosine: quantile(cosines, 0.1),
            coverage: mean(estimates.iter().flat_map(|one| present().map(|j| f64::from(covers(one, j))))),
            seconds: quantile(estimates.iter().map(|estimate| estimate.seconds).collect(), 0.5),
            optimized_loss: None,
        }
    }
}
