//! The meter of cost, budget and best point.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mollifier_real::run::{Answers, Batch};

use crate::Best;

/// The price of one gradient, in evaluations. A sweep of reverse mode takes about three times as long as the value.
const GRADIENT_COST: u64 = 3;

/// What so many evaluations and gradients cost. Each output and each margin has a gradient of its own.
pub const fn cost_of(evaluations: u64, gradients: u64) -> u64 {
    evaluations.saturating_add(gradients.saturating_mul(GRADIENT_COST))
}

/// Why a [`Meter`] refused work.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the budget is spent")]
pub struct OverBudget;

/// What a [`Meter`] has counted and seen.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Reading {
    pub cost: u64,
    pub evaluations: u64,
    /// Whether work was refused. All later work then is too.
    pub is_refused: bool,
    /// The point within the bounds whose first output was least, of those where it was finite.
    pub best: Option<Best>,
    /// Whether the loss drew random numbers.
    pub drew: bool,
    /// Whether a recorded run was made, and whether one gave +∞.
    pub recorded: bool,
    pub recorded_infeasible: bool,
}

/// Counts work against a budget, and keeps the best point that it is shown. Each estimate has one, and so has each step
/// of a minimization, whatever estimates that makes.
#[derive(Debug)]
#[doc(hidden)]
pub struct Meter<'a> {
    budget: u64,
    /// The least and the greatest value of each input of the best point.
    bounds: &'a [[f64; 2]],
    reading: Mutex<Reading>,
}

#[doc(hidden)]
impl<'a> Meter<'a> {
    pub fn new(budget: u64, bounds: &'a [[f64; 2]]) -> Self {
        Self { budget, bounds, reading: Mutex::default() }
    }

    pub fn unlimited() -> Self {
        Self::new(u64::MAX, &[])
    }

    pub fn reading(&self) -> MutexGuard<'_, Reading> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts work if the budget pays for all of it, and gives the cost so far.
    pub(crate) fn charge(&self, evaluations: u64, gradients: u64) -> Result<u64, OverBudget> {
        let mut reading = self.reading();
        let total = reading.cost.saturating_add(cost_of(evaluations, gradients));
        reading.is_refused |= total > self.budget;
        if reading.is_refused {
            return Err(OverBudget);
        }
        reading.cost = total;
        reading.evaluations += evaluations;
        Ok(total)
    }

    /// Sees the answers to a batch, of which the first `valid` hold.
    pub(crate) fn observe(&self, batch: &Batch<'_>, answers: &Answers, valid: usize) {
        let mut reading = self.reading();
        reading.drew |= answers.notes.drew;
        for (index, &loss) in answers.values.iter().enumerate().take(valid) {
            self.offer(&mut reading, loss, || batch.point(index));
        }
    }

    /// The same for a recorded batch.
    pub(crate) fn observe_recorded(&self, batch: &Batch<'_>, answers: &Answers, valid: usize) {
        self.observe(batch, answers, valid);
        let mut reading = self.reading();
        reading.recorded = true;
        reading.recorded_infeasible |= answers.values[..valid].contains(&f64::INFINITY);
    }

    /// Keeps a point if it is the best. Ties are ordered by the point, so that no thread's timing decides them.
    fn offer<P: Iterator<Item = f64>>(&self, reading: &mut Reading, loss: f64, point: impl Fn() -> P) {
        let is_better = |best: &Best| loss < best.loss || (loss == best.loss && point().lt(best.x.iter().copied()));
        let is_inside = || point().zip(self.bounds).all(|(x, &[low, high])| (low..=high).contains(&x));
        if loss.is_finite() && reading.best.as_ref().is_none_or(is_better) && is_inside() {
            reading.best = Some(Best { x: point().collect(), loss });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_paid_in_full_or_refused_for_good() {
        let meter = Meter::new(10, &[]);
        assert_eq!(meter.charge(2, 2).ok(), Some(8));
        assert!(meter.charge(3, 0).is_err());
        assert!(meter.charge(1, 0).is_err());
        let reading = meter.reading();
        assert_eq!((reading.cost, reading.evaluations), (8, 2));
    }

    #[test]
    fn the_best_point_is_finite_and_inside_and_wins_ties_by_its_place() {
        let meter = Meter::new(10, &[[0.0, 1.0]]);
        for (x, loss) in [(0.9, 2.0), (1.5, 1.0), (0.1, f64::NEG_INFINITY), (0.2, f64::NAN), (0.4, 2.0), (0.6, 2.0)] {
            meter.offer(&mut meter.reading(), loss, || [x].into_iter());
        }
        assert_eq!(meter.reading().best, Some(Best { x: vec![0.4], loss: 2.0 }));
    }
}
