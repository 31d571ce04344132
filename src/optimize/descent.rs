//! A quasi-Newton descent on plain derivatives, which ends as soon as they stop lowering the real loss.
//!
//! It is L-BFGS (Nocedal, 1980) with steps projected onto the bounds, in units of each input's σ.

use mollifier_core::internal::cost_of;
use mollifier_estimators::vector::{add_scaled, difference, dot, norm};
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::probe::{Probe, Visit, is_negligible};
use crate::Result;

const MEMORY: usize = 10;
/// A descent is given up if this many steps at its pace would not reach the record.
const STEPS_TO_CATCH_UP: f64 = 20.0;
const TRIALS: u64 = 6;
/// The most that one step costs.
pub(super) const STEP_COST: u64 = cost_of(1, 1) + TRIALS;
/// The longest step in units of σ, so that a loss without a minimum does not overflow.
const LONGEST: f64 = 1e9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Descent {
    at: Candidate,
    /// The last step, and the gradient before it.
    last: Option<(Vec<f64>, Vec<f64>)>,
    /// Recent steps, and the change of the gradient over each.
    pairs: Vec<(Vec<f64>, Vec<f64>)>,
    /// The length of a step while no curvature is known.
    length: f64,
    /// A running mean of what a step gains, and the sum of it.
    pace: f64,
    gained: f64,
    steps: u32,
    is_stuck: bool,
}

impl Descent {
    pub fn new(at: Candidate) -> Self {
        let is_stuck = !at.loss.is_finite();
        Self { at, last: None, pairs: Vec::new(), length: 1.0, pace: 0.0, gained: 0.0, steps: 0, is_stuck }
    }

    pub fn step(&mut self, probe: &mut Probe<'_>) -> Result<Visit> {
        let before = self.at.loss;
        match self.gradient(probe)? {
            Some(gradient) => self.search_line(probe, gradient)?,
            None => self.is_stuck = true,
        }
        let gain = (before - self.at.loss).min(f64::MAX);
        self.pace = if self.steps == 0 { gain } else { self.pace.midpoint(gain) };
        self.gained = (self.gained + gain).min(f64::MAX);
        self.steps = self.steps.saturating_add(1);
        Ok(Visit { candidate: self.at.clone(), sigma_factor: 0.0 })
    }

    /// Whether going on is unlikely to beat `record`, the least loss that anything has found.
    pub fn has_settled(&self, record: f64) -> bool {
        let is_behind = self.at.loss - STEPS_TO_CATCH_UP * self.pace > record;
        self.is_stuck || (self.steps >= 2 && (is_behind || is_negligible(self.pace, self.at.loss, self.gained)))
    }

    /// The gradient in units of σ, without the inputs that a bound holds, unless that leaves nothing to follow.
    fn gradient(&self, probe: &mut Probe<'_>) -> Result<Option<Vec<f64>>> {
        let Some(mut gradient) = probe.derivative(&self.at.x)? else { return Ok(None) };
        for (j, slope) in gradient.iter_mut().enumerate() {
            *slope *= if probe.bounds.blocks(j, self.at.x[j], *slope) { 0.0 } else { probe.sigma[j] };
        }
        Ok(Some(gradient).filter(|gradient| norm(gradient).is_normal()))
    }

    fn direction(&mut self, gradient: &[f64]) -> Vec<f64> {
        if let Some((step, before)) = self.last.take() {
            let change = difference(gradient, &before);
            if dot(&step, &change) > 1e-8 * norm(&step) * norm(&change) {
                self.pairs.insert(0, (step, change));
                self.pairs.truncate(MEMORY);
            } else {
                self.pairs.clear();
            }
        }
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::new();
        for (step, change) in &self.pairs {
            shares.push(dot(step, &direction) / dot(step, change));
            add_scaled(&mut direction, -shares[shares.len() - 1], change);
        }
        let newest = self.pairs.first().map(|(step, change)| dot(step, change) / dot(change, change));
        let scale = newest.unwrap_or(self.length / norm(gradient));
        direction.iter_mut().for_each(|entry| *entry *= scale);
        for ((step, change), share) in self.pairs.iter().zip(shares).rev() {
            let back = dot(change, &direction) / dot(step, change);
            add_scaled(&mut direction, share - back, step);
        }
        direction
    }

    /// Takes the first of a few ever shorter steps that lowers the loss.
    fn search_line(&mut self, probe: &mut Probe<'_>, gradient: Vec<f64>) -> Result<()> {
        let direction = self.direction(&gradient);
        let mut share = (LONGEST / norm(&direction)).min(1.0);
        for _ in 0..if direction.iter().all(|entry| entry.is_finite()) { TRIALS } else { 0 } {
            let moved = |j: usize| probe.bounds.nearest(j, self.at.x[j] + share * probe.sigma[j] * direction[j]);
            let trial = (0..direction.len()).map(moved).collect();
            let trial = probe.candidate(trial)?;
            if trial.loss < self.at.loss {
                let in_sigmas = |(change, &sigma): (f64, &f64)| if sigma > 0.0 { change / sigma } else { 0.0 };
                let step: Vec<f64> =
                    difference(&trial.x, &self.at.x).into_iter().zip(probe.sigma).map(in_sigmas).collect();
                (self.length, self.at, self.last) = (3.0 * norm(&step), trial, Some((step, gradient)));
                return Ok(());
            }
            share /= 4.0;
        }
        self.is_stuck = true;
        Ok(())
    }
}
