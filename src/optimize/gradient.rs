//! Steps along an estimator's gradient: Adam, SGD, and Adam that tunes itself.

use mollifier_core::internal::listed;
use mollifier_estimators::vector::norm;
use serde::{Deserialize, Serialize};

use super::Schedule;
use super::optimizer::{Method, Options};
use super::probe::{Probe, Visit};
use crate::{Error, Estimate, Result, Warning};

/// Unless the samples are given, the budget is cut into about this many steps.
const STEPS: u64 = 150;
/// The cost of a step when there are iterations, but no budget and no samples.
const STEP_COST: u64 = 128;
const MOST_STEP_COST: u64 = 1 << 24;
const MOST_GAIN: f64 = 1e6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Follower {
    pub x: Vec<f64>,
    velocity: Vec<f64>,
    /// The root of the mean square, since the square itself overflows for a huge loss.
    size: Vec<f64>,
    steps: u64,
    /// The self-tuned rate of each input, in units of its σ.
    gain: Vec<f64>,
    /// The self-tuned factor that widens σ while all samples are the same.
    width: f64,
    pub warnings: Vec<String>,
}

impl Follower {
    pub fn new(x: &[f64]) -> Self {
        let zeros = vec![0.0; x.len()];
        let (velocity, size, gain) = (zeros.clone(), zeros, vec![1.0; x.len()]);
        Self { x: x.to_vec(), velocity, size, steps: 0, gain, width: 1.0, warnings: Vec::new() }
    }

    pub fn step(&mut self, probe: &mut Probe<'_>, options: &Options, progress: f64) -> Result<Visit> {
        let factor = |schedule: Option<Schedule>| schedule.map_or(1.0, |schedule| schedule.at(progress));
        let (rate_factor, sigma_factor) = match options.method {
            Method::Adaptive => {
                (Schedule::cosine(1.0, 0.01).at(progress), self.width * Schedule::geometric(2.0, 0.25).at(progress))
            }
            _ => (factor(options.rate_schedule), factor(options.sigma_schedule)),
        };
        let candidate = probe.candidate(self.x.clone())?;
        let estimate = estimate(probe, options, &self.x, sigma_factor)?;
        self.keep(&estimate.warnings);

        let length = norm(&estimate.gradient);
        let shrink = options.clip.map_or(1.0, |clip| (clip / length).min(1.0));
        let widest =
            probe.bounds.widths(probe.sigma).map_or(MOST_GAIN, |[narrowest, _]| narrowest / 4.0).min(MOST_GAIN);
        let widening = if estimate.warnings.contains(&Warning::Flat) { 2.0 } else { 0.8 };
        self.width = (widening * self.width).min(widest).max(1.0);
        self.steps += 1;
        let momentum = options.momentum.unwrap_or(if let Method::Adaptive = options.method { 0.7 } else { 0.9 });
        for (j, slope) in estimate.gradient.iter().enumerate() {
            // An input that is not perturbed has no derivative unless the loss gives one.
            let slope = if slope.is_nan() { 0.0 } else { shrink * slope };
            let unit = if options.is_relative { probe.sigma[j] } else { 1.0 };
            let change = match options.method {
                Method::Sgd { rate } => {
                    self.velocity[j] = momentum * self.velocity[j] + slope;
                    rate * unit * self.velocity[j]
                }
                Method::Adam { rate } => {
                    rate * unit * self.adam(j, slope, momentum, options.square_decay.unwrap_or(0.99))
                }
                Method::Adaptive => {
                    // A slope that keeps its sign asks for longer steps. Pure noise lowers the gain.
                    let change = if slope * self.velocity[j] > 0.0 { 1.25 } else { 0.5 };
                    self.gain[j] = (self.gain[j] * change).clamp(1.0, MOST_GAIN);
                    self.gain[j].max(self.width) * probe.sigma[j] * self.adam(j, slope, momentum, 0.9)
                }
            };
            let moved = self.x[j] - rate_factor * change;
            if !moved.is_finite() {
                let problem =
                    format!("diverged from {}; lower the rate, or set a clip or bounds", listed(&candidate.x));
                return Err(Error::invalid("the descent", problem));
            }
            self.x[j] = probe.bounds.nearest(j, moved);
        }
        Ok(Visit { candidate, sigma_factor })
    }

    /// Adam's step for a rate of 1 (Kingma and Ba, 2015). It has no ε, so the loss's unit does not matter.
    fn adam(&mut self, j: usize, slope: f64, momentum: f64, decay: f64) -> f64 {
        self.velocity[j] = momentum * self.velocity[j] + (1.0 - momentum) * slope;
        self.size[j] = (decay.sqrt() * self.size[j]).hypot((1.0 - decay).sqrt() * slope);
        let filled = |decay: f64| 1.0 - decay.powf(self.steps as f64);
        let size = self.size[j] / filled(decay).sqrt();
        if size > 0.0 { self.velocity[j] / filled(momentum) / size } else { 0.0 }
    }

    /// Keeps the warnings that are about the loss or the estimator, and not about one estimate's error bar.
    fn keep(&mut self, warnings: &[Warning]) {
        let lasts = |warning: &&Warning| {
            !matches!(
                warning,
                Warning::Flat | Warning::RareEvents | Warning::Unresolved(_) | Warning::ToleranceNotMet(_)
            )
        };
        for warning in warnings.iter().filter(lasts).map(ToString::to_string) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

/// One step's estimate. Unless the user gave the samples, they are doubled until the estimator has enough.
fn estimate(probe: &mut Probe<'_>, options: &Options, x: &[f64], sigma_factor: f64) -> Result<Estimate> {
    if probe.smoothing.parts().3.is_some() {
        return probe.estimate(probe.smoothing.clone(), x, sigma_factor);
    }
    let mut cost = step_cost(options, x.len() as u64);
    loop {
        match probe.estimate(probe.smoothing.clone().budget(cost), x, sigma_factor) {
            Err(Error::Invalid { name, .. }) if name == "samples" && cost < MOST_STEP_COST => cost *= 2,
            result => return result,
        }
    }
}

/// The cost of one estimate, when the user gave no samples.
fn step_cost(options: &Options, inputs: u64) -> u64 {
    let share = match options.budget() {
        u64::MAX => STEP_COST,
        budget => (budget / options.iterations.unwrap_or(STEPS)).saturating_sub(1),
    };
    share.max(16).max(inputs.min(8) * 8)
}
