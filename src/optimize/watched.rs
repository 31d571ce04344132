//! The loss as one step sees it: metered, kept within the bounds, with its failures handled and its best point noted.

use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mollifier_core::internal::{Accelerator, Answers, Batch, BatchSize, Failure, SampleLayout, Sealed, Site};
use mollifier_real::run::{Body, Source};
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::failures::{Failures, OnFailure, go_past, is_failure};
use super::infinity;
use super::optimizer::Options;
use crate::{Loss, Offers};

/// A point and its loss, which is infinite if the point is infeasible or failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    #[serde(with = "infinity")]
    pub loss: f64,
    pub x: Vec<f64>,
}

impl Candidate {
    /// From a value of [`Watched`].
    pub fn new(value: f64, x: Vec<f64>) -> Self {
        Self { loss: if value.is_nan() { f64::INFINITY } else { value }, x }
    }
}

#[derive(Debug, Default)]
pub(super) struct Seen {
    pub best: Option<Candidate>,
    pub drew: bool,
    /// Whether any point was infeasible or ranked last.
    pub infeasible: bool,
    /// Whether work was refused, since it would have cost more than the allowance.
    pub is_refused: bool,
    pub cost: u64,
    pub evaluations: u64,
    /// The failures that the step went on from, and whether there was one that it could not.
    pub failures: Failures,
    pub has_failed: bool,
    /// Whether a recorded run was begun, and whether one was infeasible.
    pub recorded: bool,
    pub recorded_infeasible: bool,
}

/// Its values are finite, +∞ for a point that ranks last, or NaN for one that is skipped.
pub(super) struct Watched<'a> {
    loss: &'a dyn Loss,
    bounds: &'a Bounds,
    options: &'a Options,
    allowance: u64,
    seen: Mutex<Seen>,
}

/// The cost of an evaluation with its gradient.
pub(super) const WITH_GRADIENT: u64 = 4;

impl<'a> Watched<'a> {
    pub fn new(loss: &'a dyn Loss, bounds: &'a Bounds, options: &'a Options, allowance: u64) -> Self {
        Self { loss, bounds, options, allowance, seen: Mutex::default() }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps a point if it is the best. Ties are ordered by the point, so that no thread's timing decides them.
    fn offer<P: Iterator<Item = f64>>(&self, seen: &mut Seen, loss: f64, point: impl Fn() -> P) {
        let is_better =
            |best: &Candidate| loss < best.loss || (loss == best.loss && point().lt(best.x.iter().copied()));
        if loss.is_finite() && seen.best.as_ref().is_none_or(is_better) && self.bounds.contains(point()) {
            seen.best = Some(Candidate { loss, x: point().collect() });
        }
    }

    fn observe(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let on_failure = self.options.on_failure;
        let (errors, valid) = match self.loss.evaluate(batch, answers) {
            Ok(()) => (Vec::new(), batch.len()),
            Err(failure) if on_failure == OnFailure::Error => {
                let valid = failure.index;
                (vec![failure], valid)
            }
            Err(failure) => (go_past(self.loss, failure, batch, answers), batch.len()),
        };
        let mut seen = self.seen();
        seen.drew |= answers.notes.drew;
        for (index, &loss) in answers.values.iter().enumerate().take(valid) {
            self.offer(&mut seen, loss, || batch.point(index));
        }
        let mut failures: Vec<Failure> = (0..valid).filter_map(|index| self.fault(batch, answers, index)).collect();
        failures.extend(errors);
        for failure in failures {
            let stand_in = match on_failure {
                OnFailure::Error => {
                    seen.has_failed = true;
                    return Err(failure);
                }
                OnFailure::Skip => f64::NAN,
                OnFailure::Worst => f64::INFINITY,
            };
            answers.values[failure.index] = stand_in;
            seen.failures.note(batch.point(failure.index).collect(), failure.cause.to_string());
        }
        seen.infeasible |= answers.values.contains(&f64::INFINITY);
        Ok(())
    }

    /// What is wrong with an answer. By default a derivative that is not finite is left to the executor, which names
    /// it.
    fn fault(&self, batch: &Batch<'_>, answers: &Answers, index: usize) -> Option<Failure> {
        let value = answers.values[index];
        if is_failure(value) {
            return Some(Failure { index, cause: format!("its value is {value}").into() });
        }
        if self.options.on_failure == OnFailure::Error || value == f64::INFINITY {
            return None;
        }
        let slope = answers.gradients.iter().skip(index).step_by(batch.len()).find(|slope| !slope.is_finite())?;
        Some(Failure { index, cause: format!("its derivative is {slope}").into() })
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
        offers.conditions &= !self.options.stays_inside;
        offers
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let len = batch.len();
        if self.charge(len as u64, len as u64 * if batch.gradients { WITH_GRADIENT } else { 1 }).is_break() {
            return Err(Failure { index: 0, cause: "the budget is spent".into() });
        }
        if !self.options.stays_inside {
            return self.observe(batch, answers);
        }
        let given = |cell: usize| batch.points[cell / len * batch.stride + cell % len];
        let nearest = |cell: usize| self.bounds.nearest_in(batch.precision, cell / len, given(cell));
        let inside: Vec<f64> = (0..batch.inputs * len).map(nearest).collect();
        self.observe(&Batch { points: &inside, stride: len, ..*batch }, answers)?;
        let is_moved = |cell: usize| self.bounds.nearest(cell / len, given(cell)) != given(cell);
        answers
            .gradients
            .iter_mut()
            .enumerate()
            .filter(|(cell, _)| is_moved(*cell))
            .for_each(|(_, slope)| *slope = 0.0);
        Ok(())
    }

    fn charge(&self, evaluations: u64, cost: u64) -> ControlFlow<()> {
        let mut seen = self.seen();
        seen.is_refused |= seen.cost.saturating_add(cost) > self.allowance;
        if seen.is_refused {
            return ControlFlow::Break(());
        }
        seen.cost += cost;
        seen.evaluations += evaluations;
        ControlFlow::Continue(())
    }

    fn batch_size(&self) -> BatchSize {
        self.loss.batch_size()
    }

    fn prefetch(&self, stage: Option<&dyn Fn() -> SampleLayout>) {
        // Points that are moved inside are no longer those of the stage.
        if !self.options.stays_inside {
            self.loss.prefetch(stage);
        }
    }

    fn recordable(&self, borrower: &mut dyn FnMut(Body<'_>)) {
        let mut seen = self.seen();
        seen.recorded = true;
        // A recorded run is charged when it is over, so one that cannot be paid for must not begin.
        seen.is_refused |= seen.cost >= self.allowance;
        let may_run = !seen.is_refused;
        drop(seen);
        if may_run {
            self.loss.recordable(borrower);
        }
    }

    fn note_recording(&self, point: &[f64], values: &[f64]) {
        let mut seen = self.seen();
        seen.recorded_infeasible |= values[0] == f64::INFINITY;
        self.offer(&mut seen, values[0], || point.iter().copied());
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
