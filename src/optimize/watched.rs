//! A loss that notes the best point that passes through it, and can keep points within bounds.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mollifier_core::internal::{Accelerator, Answers, Batch, Failure, Grain, Sealed, Site, Stage};
use mollifier_real::run::{Body, Source};
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use crate::{Loss, Offers};

/// A point and its loss. Ties are ordered by the point, so that no thread's timing decides them.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub loss: f64,
    pub x: Vec<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Seen {
    pub best: Option<Candidate>,
    pub drew: bool,
    /// Whether a batch was refused, since it would have cost more than the allowance.
    pub is_refused: bool,
    cost: u64,
}

pub(super) struct Watched<'a> {
    loss: &'a dyn Loss,
    bounds: &'a Bounds,
    stays_inside: bool,
    allowance: u64,
    seen: Mutex<Seen>,
}

/// The cost of an evaluation with its gradient.
pub(super) const WITH_GRADIENT: u64 = 4;

impl<'a> Watched<'a> {
    pub fn new(loss: &'a dyn Loss, bounds: &'a Bounds, stays_inside: bool, allowance: u64) -> Self {
        Self { loss, bounds, stays_inside, allowance, seen: Mutex::default() }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pay(&self, batch: &Batch<'_>) -> Result<(), Failure> {
        let mut seen = self.seen();
        seen.cost += batch.len() as u64 * if batch.gradients { WITH_GRADIENT } else { 1 };
        seen.is_refused |= seen.cost > self.allowance;
        if seen.is_refused { Err(Failure { index: 0, cause: "the budget is spent".into() }) } else { Ok(()) }
    }

    fn observe(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.loss.evaluate(batch, answers)?;
        let mut seen = self.seen();
        seen.drew |= answers.notes.drew;
        for (i, &loss) in answers.values.iter().enumerate().filter(|(_, loss)| loss.is_finite()) {
            let is_better =
                |best: &Candidate| loss < best.loss || (loss == best.loss && batch.point(i).lt(best.x.iter().copied()));
            if seen.best.as_ref().is_none_or(is_better) && self.bounds.contains(batch.point(i)) {
                seen.best = Some(Candidate { loss, x: batch.point(i).collect() });
            }
        }
        Ok(())
    }
}

impl Sealed for Watched<'_> {}

impl Loss for Watched<'_> {
    fn inputs(&self) -> Option<usize> {
        self.loss.inputs()
    }

    fn outputs(&self) -> usize {
        1
    }

    fn offers(&self) -> Offers {
        let mut offers = self.loss.offers();
        // A recording runs the loss itself, wherever the arc leads.
        offers.conditions &= !self.stays_inside;
        offers
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.pay(batch)?;
        if !self.stays_inside {
            return self.observe(batch, answers);
        }
        let len = batch.len();
        let given = |cell: usize| batch.points[cell / len * batch.stride + cell % len];
        let inside: Vec<f64> =
            (0..batch.inputs * len).map(|cell| self.bounds.nearest(cell / len, given(cell))).collect();
        self.observe(&Batch { points: &inside, stride: len, ..*batch }, answers)?;
        let moved = answers.gradients.iter_mut().enumerate().filter(|(cell, _)| inside[*cell] != given(*cell));
        moved.for_each(|(_, slope)| *slope = 0.0);
        Ok(())
    }

    fn grain(&self) -> Grain {
        self.loss.grain()
    }

    fn foresee(&self, stage: Option<&dyn Fn() -> Stage>) {
        // Points that are moved inside are no longer those of the stage.
        if !self.stays_inside {
            self.loss.foresee(stage);
        }
    }

    fn recordable(&self, borrower: &mut dyn FnMut(Body<'_>)) {
        self.loss.recordable(borrower);
    }

    fn unannotated(&self, point: &[f64], lap_limit: u64) -> Option<Site> {
        self.loss.unannotated(point, lap_limit)
    }

    fn trace(&self, inputs: usize, gradients: bool) -> Result<Source, String> {
        self.loss.trace(inputs, gradients)
    }

    fn accelerator(&self) -> Option<&Accelerator> {
        self.loss.accelerator()
    }
}
