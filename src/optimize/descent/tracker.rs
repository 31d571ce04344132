//! The unsmoothed means of the loss's outputs along a descent.
//!
//! A function of means needs a better estimate of them than one step's draws give (Wang, Fang and Liu, 2017). So the
//! last estimate is carried along each step by the Jacobian, and then corrected by part of what the new draws show.

use mollifier_estimators::vector::dot;

use crate::optimize::verdict::Draws;

/// What new draws differ by beyond this many standard errors is taken in full: the step was not linear.
const SURPRISE: f64 = 4.0;
/// The weight of one step in the running means of the spreads and of the misses.
const RATE: f64 = 0.2;

#[derive(Clone, Debug, Default)]
pub struct Tracker {
    /// Where the last draws were taken, and the means there.
    pub x: Vec<f64>,
    pub means: Vec<f64>,
    /// A row for each output, from the last estimate.
    pub jacobian: Vec<f64>,
    /// The standard deviation of one draw of each output.
    pub deviations: Vec<f64>,
    /// By how much each mean has differed from what was expected.
    pub misses: Vec<f64>,
}

impl Tracker {
    /// Takes `draws` at `x`. They correct this `share` of a difference that noise could explain.
    pub fn update(&mut self, x: &[f64], draws: &Draws, share: f64) {
        let measured = draws.means();
        let deviations = draws.deviations();
        if self.means.is_empty() {
            *self = Self {
                x: x.to_vec(),
                misses: vec![0.0; measured.len()],
                means: measured,
                deviations,
                jacobian: Vec::new(),
            };
            return;
        }
        let step: Vec<f64> = x.iter().zip(&self.x).map(|(now, before)| now - before).collect();
        for k in 0..measured.len() {
            let expected = self.means[k] + self.jacobian.chunks(x.len()).nth(k).map_or(0.0, |row| dot(row, &step));
            let miss = measured[k] - expected;
            self.deviations[k] = ((1.0 - RATE).sqrt() * self.deviations[k]).hypot(RATE.sqrt() * deviations[k]);
            let error = self.deviations[k].max(deviations[k]) / (draws.len() as f64).sqrt();
            let explained = miss.max(-SURPRISE * error).min(SURPRISE * error);
            self.means[k] = measured[k] - (1.0 - share) * explained;
            self.misses[k] += RATE * (miss.abs() - self.misses[k]);
        }
        self.x = x.to_vec();
    }

    /// How far off each mean may be at the end, when it is judged by so many fresh `draws`.
    pub fn errors(&self, draws: u64) -> Vec<f64> {
        let error =
            |(&deviation, &miss): (&f64, &f64)| if deviation > 0.0 { deviation / (draws as f64).sqrt() } else { miss };
        self.deviations.iter().zip(&self.misses).map(error).collect()
    }
}
