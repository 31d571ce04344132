//! The filter between a step and its loss: it keeps points within the bounds, rounds integers, and handles failures.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mollifier_core::internal::{Answers, Batch, DeviceFault, Evaluator, Failure, Filter, OverBudget};

use super::bounds::Bounds;
use super::failures::{Failures, OnFailure, go_past, is_failure};
use super::options::Options;

/// What went wrong in a step.
#[derive(Debug, Default)]
pub(super) struct Incidents {
    /// Whether any point was infeasible or ranked last.
    pub infeasible: bool,
    /// The failures that the step went on from, and whether there was one that it could not.
    pub failures: Failures,
    pub has_failed: bool,
}

/// Its first output is finite, +∞ for a point that ranks last, or NaN for one that is skipped.
pub(super) struct Safeguard<'a> {
    inner: Evaluator<'a>,
    bounds: &'a Bounds,
    options: &'a Options,
    incidents: Mutex<Incidents>,
}

impl<'a> Safeguard<'a> {
    pub fn new(inner: Evaluator<'a>, bounds: &'a Bounds, options: &'a Options) -> Self {
        Self { inner: inner.behind_a_filter(), bounds, options, incidents: Mutex::default() }
    }

    pub fn evaluator(&self) -> Evaluator<'_> {
        let mut evaluator = self.inner.through(self);
        if self.moves_points() || self.options.on_failure != OnFailure::Error {
            evaluator = evaluator.without_fusing();
        }
        // A recording runs the loss wherever the arc leads, and points that are moved inside are not those of a plan.
        if self.moves_points() { evaluator.without_conditions().without_prefetch() } else { evaluator }
    }

    fn moves_points(&self) -> bool {
        self.options.stays_inside || !self.bounds.integers.is_empty()
    }

    pub fn incidents(&self) -> MutexGuard<'_, Incidents> {
        self.incidents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle_failures(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let on_failure = self.options.on_failure;
        let (errors, valid) = match self.inner.evaluate(batch, answers) {
            Ok(()) => (Vec::new(), batch.len()),
            Err(refusal) if refusal.cause.is::<OverBudget>() || refusal.cause.is::<DeviceFault>() => {
                return Err(refusal);
            }
            Err(failure) if on_failure == OnFailure::Error => {
                let valid = failure.index;
                (vec![failure], valid)
            }
            Err(failure) => (go_past(self.inner, failure, batch, answers), batch.len()),
        };
        let mut failures: Vec<Failure> = (0..valid).filter_map(|index| self.fault(batch, answers, index)).collect();
        failures.extend(errors);
        let mut incidents = self.incidents();
        for failure in failures {
            answers.values[failure.index] = match on_failure {
                OnFailure::Error => {
                    incidents.has_failed = true;
                    return Err(failure);
                }
                OnFailure::Skip => f64::NAN,
                OnFailure::Worst => f64::INFINITY,
            };
            incidents.failures.note(batch.point(failure.index).collect(), failure.cause.to_string());
        }
        for cell in batch.len()..answers.values.len() {
            let first = cell % batch.len();
            if answers.values[cell] == f64::INFINITY && !answers.values[first].is_nan() {
                answers.values[first] = f64::INFINITY;
            }
        }
        incidents.infeasible |= answers.values[..batch.len()].contains(&f64::INFINITY);
        Ok(())
    }

    /// What is wrong with an answer. By default a derivative that is not finite is left to the executor, which names
    /// it.
    fn fault(&self, batch: &Batch<'_>, answers: &Answers, index: usize) -> Option<Failure> {
        let outputs = || answers.values.iter().copied().skip(index).step_by(batch.len());
        if let Some((output, value)) = outputs().enumerate().find(|&(_, value)| is_failure(value)) {
            let name =
                if answers.values.len() == batch.len() { "value".to_owned() } else { format!("output {output}") };
            return Some(Failure { index, cause: format!("its {name} is {value}").into() });
        }
        if self.options.on_failure == OnFailure::Error || outputs().any(|value| value == f64::INFINITY) {
            return None;
        }
        let slope = answers.gradients.iter().skip(index).step_by(batch.len()).find(|slope| !slope.is_finite())?;
        Some(Failure { index, cause: format!("its derivative is {slope}").into() })
    }
}

impl Filter for Safeguard<'_> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        if !self.moves_points() {
            return self.handle_failures(batch, answers);
        }
        let len = batch.len();
        let given = |j: usize| &batch.points[j * batch.stride..][..len];
        let mut moved = Vec::with_capacity(batch.inputs * len);
        for j in 0..batch.inputs {
            if self.bounds.is_integer(j) {
                moved.extend(given(j).iter().map(|&x| self.bounds.nearest_integer(j, x)));
            } else if self.options.stays_inside {
                moved.extend(given(j).iter().map(|&x| self.bounds.nearest_in(batch.precision, j, x)));
            } else {
                moved.extend(given(j));
            }
        }
        self.handle_failures(&Batch { points: &moved, stride: len, ..*batch }, answers)?;
        for (row, slopes) in answers.gradients.chunks_mut(len.max(1)).enumerate() {
            let j = row % batch.inputs;
            let is_integer = self.bounds.is_integer(j);
            for (slope, &x) in slopes.iter_mut().zip(given(j)) {
                if is_integer || (self.options.stays_inside && self.bounds.nearest(j, x) != x) {
                    *slope = 0.0;
                }
            }
        }
        Ok(())
    }
}
