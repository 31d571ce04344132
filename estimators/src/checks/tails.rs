//! Looking just beyond the samples, for a cliff or a penalty that all of them missed.
//!
//! A thousand samples go about 3σ in any one direction, and a large jump at 3.3σ can outweigh all that they saw. A few
//! mirrored pairs at twice the σ pass that point in nearly every direction. They have next to no importance weight, so
//! they do not enter the estimate: they only widen its interval.

use mollifier_core::{Result, Run};

use super::median;
use crate::Estimate;
use crate::doubts::{ROUNDINGS, reach_of};
use crate::vector::dot;

/// Below this cost, too few pairs could be spared to find anything.
pub const LEAST_BUDGET: u64 = 256;
/// From this cost on there are 32 pairs, which find a flat cliff at 3.3σ in 96 runs of 100.
pub const FULL_BUDGET: u64 = 1024;
/// No input is moved further than this beyond the samples' own reach, to stay where the loss is likely to be defined.
const BEYOND: f64 = 0.5;
/// The far values of a cubic are `scale³` times the near ones. They must pass that by this factor to count.
const SURPRISE: f64 = 1.5;

/// The evaluations to set aside from `budget`. With one or two inputs, the samplers themselves go far into the tails.
pub fn cost(run: &Run<'_>, budget: u64) -> u64 {
    let applies = run.dimensions() > 2 && run.is_gaussian() && !run.offers().on_gpu && budget >= LEAST_BUDGET;
    // Sobol points come in eight replicates of pairs, and multiples of 16 keep those whole.
    if applies && run.probes_tails() { (budget / 16).clamp(16, 64.max(budget / 64).min(128)) / 16 * 16 } else { 0 }
}

/// How much wider than the noise to draw, to look beyond what `samples` reach: 2 at a thousand samples.
fn scale(samples: u64) -> f64 {
    2.0 * reach_of(samples) / reach_of(FULL_BUDGET)
}

/// A value of the standard noise `z`, spread so as to look beyond what `samples` reach.
pub fn widened(z: &[f64], samples: u64) -> Vec<f64> {
    let samples = samples.max(FULL_BUDGET);
    let limit = reach_of(samples) + BEYOND;
    z.iter().map(|z| (scale(samples) * z).clamp(-limit, limit)).collect()
}

/// The odd part of the loss across far pairs, less a linear model.
pub struct Tails {
    /// For each output, its absolute value at each pair.
    residuals: Vec<Vec<f64>>,
    /// For each output, how far rounding may have moved those.
    rounding: Vec<f64>,
    samples: u64,
}

impl Tails {
    /// Spends `cost` beyond the reach of `samples`. `control` is the model's gradient. It is nothing if the loss fails,
    /// or there is nothing to spend.
    pub fn probe(run: &mut Run<'_>, cost: u64, samples: u64, control: Option<&[f64]>) -> Result<Option<Self>> {
        if cost == 0 {
            return Ok(None);
        }
        let part = run.part(cost);
        let pair = |index: u64| {
            let z = widened(&part.unit(index).normal(), samples);
            [z.iter().map(|z| -z).collect(), z]
        };
        let noise: Vec<Vec<f64>> = (0..cost / 2).flat_map(pair).collect();
        let Some(values) = part.tentatively(|| part.values_at(&noise, 2))? else { return Ok(None) };

        let inputs = run.point().len();
        let mut tails = Self { residuals: Vec::new(), rounding: Vec::new(), samples };
        for k in 0..run.outputs() {
            let slope = control.map_or(Vec::new(), |control| run.to_noise(&control[k * inputs..][..inputs]));
            let residual =
                |(z, f): (&[Vec<f64>], &[Vec<f64>])| (f[1][k] / 2.0 - f[0][k] / 2.0 - dot(&slope, &z[1])).abs();
            tails.residuals.push(noise.chunks(2).zip(values.chunks(2)).map(residual).collect());
            let size = values.iter().fold(0.0, |size: f64, outputs| size.max(outputs[k].abs()));
            tails.rounding.push(ROUNDINGS * run.epsilon() * size);
        }
        Ok(Some(tails))
    }

    fn largest(&self, output: usize) -> f64 {
        self.residuals[output].iter().copied().fold(0.0, f64::max)
    }

    /// Whether the model gives the odd part of this output, far out too.
    pub fn fits(&self, output: usize) -> bool {
        self.largest(output) <= self.rounding[output]
    }

    /// Widens `estimate` if a far pair is out of all proportion to the samples, whose largest residual is
    /// `near(output)`. Returns whether one was.
    pub fn allow_for(&self, estimate: &mut Estimate, sigma: &[f64], near: impl Fn(usize) -> f64) -> bool {
        let growth = SURPRISE * scale(self.samples.max(FULL_BUDGET)).powi(3);
        let error = |k: usize| {
            // With many inputs, all far pairs lie outside the shell that holds the noise. What most of them meet is
            // the outside of that shell, which has no chance at all, and not a cliff.
            let usual = near(k).max(median(self.residuals[k].iter().copied()));
            // It is what two such pairs among the samples would have added.
            let missed = 4.0 * self.largest(k) / self.samples as f64 * reach_of(self.samples);
            if self.largest(k) > growth * usual + self.rounding[k] { missed } else { 0.0 }
        };
        let errors: Vec<f64> = (0..self.residuals.len()).map(error).collect();
        let is_surprised = errors.iter().any(|&error| error > 0.0);
        if is_surprised {
            estimate.widen(&(0..estimate.gradient.len()).collect::<Vec<_>>(), sigma, |k| errors[k]);
            estimate.warn_if_notable(sigma, &errors);
        }
        is_surprised
    }
}
