//! CMA-ES on a loss that draws.
//!
//! A generation shares one random stream, and a few of its samples get a second one. Where their order then changes, the
//! noise drowns the loss: generations grow, the Gaussian stops shrinking, and its means are averaged. The idea of
//! measuring by repeats is that of Hansen, Niederberger, Guzzella and Koumoutsakos (2009).

use crate::optimize::verdict::mean_and_deviation;

/// Above this share of noise in the variance of a generation, the loss counts as drowned.
const DROWNED: f64 = 0.3;
/// The share of noise at which the Gaussian is held.
const HELD: f64 = 0.6;
/// The weight of one generation in the running share.
const RATE: f64 = 0.25;
/// While the noise is slight, it is measured in one generation of this many.
const SELDOM: u32 = 4;
/// One sample in this many is repeated, which is a small part of the cost, and enough of them to show a variance.
const REPEATED_PARTS: usize = 12;
const LEAST_REPEATS: usize = 3;
/// The average is over about the last part in this many of the cost since the loss was drowned.
const AVERAGED_PARTS: f64 = 3.0;

#[derive(Clone, Debug, Default)]
pub struct NoiseLevel {
    /// The share of a generation's variance that is noise.
    pub share: f64,
    /// The average of the Gaussian's means since the loss was drowned, with more weight on the later ones.
    pub average: Vec<f64>,
    pub averaged_cost: f64,
}

impl NoiseLevel {
    /// How many samples of this generation get a second stream.
    pub fn repeats(&self, generation: u32, population: usize) -> usize {
        let is_due = self.share > DROWNED / 10.0 || generation.is_multiple_of(SELDOM);
        if is_due { (population / REPEATED_PARTS).max(LEAST_REPEATS).min(population) } else { 0 }
    }

    pub fn is_drowned(&self) -> bool {
        self.share > DROWNED
    }

    /// Takes a generation's values, and those that the first few gave `again`.
    pub fn measure(&mut self, values: &[f64], again: &[f64]) {
        let finite = |numbers: Vec<f64>| numbers.into_iter().filter(|number| number.is_finite()).collect::<Vec<f64>>();
        let changes = finite(values.iter().zip(again).map(|(first, second)| second - first).collect());
        let total = mean_and_deviation(&finite(values.to_vec())).1;
        if changes.len() > 1 && total > 0.0 {
            let share = (mean_and_deviation(&changes).1 / total).powi(2) / 2.0;
            self.share += RATE * (share.min(2.0) - self.share);
        }
    }

    /// The factor on the Gaussian's width that works against its shrinking into the noise.
    pub fn widening(&self, inputs: usize) -> f64 {
        ((self.share.min(1.0) - HELD).max(0.0) / (inputs as f64).sqrt()).exp()
    }

    /// Takes the `mean` after a generation of this `cost`.
    pub fn follow(&mut self, mean: &[f64], cost: f64) {
        self.averaged_cost = cost + self.averaged_cost * if self.is_drowned() { 1.0 } else { 0.5 };
        let weight = (AVERAGED_PARTS * cost / self.averaged_cost).min(1.0);
        self.average.resize(mean.len(), 0.0);
        self.average
            .iter_mut()
            .zip(mean)
            .for_each(|(average, mean)| *average = (1.0 - weight) * *average + weight * mean);
    }
}
