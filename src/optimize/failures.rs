//! What becomes of an evaluation that fails.

use std::str::FromStr;

use mollifier_core::internal::{Answers, Batch, BatchSize, Evaluator, Failure, listed};

use crate::{Error, Result};

/// After a failure a batch goes on in parts of this size, which fill the SIMD lanes and bound the copying.
const RESUMED_POINTS: usize = 64;

/// What a minimization does when the loss gives NaN or −∞, or returns an error. +∞ is no failure: it means infeasible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// Ends with an error, which carries the [best point so far](Error::best).
    #[default]
    Error,
    /// Leaves the value out. This suits failures that have nothing to do with the point, such as a lost job.
    Skip,
    /// Ranks the point last, as if it were infeasible, so that the search keeps away from it.
    Worst,
}

impl FromStr for OnFailure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "skip" => Ok(Self::Skip),
            "worst" => Ok(Self::Worst),
            _ => Err(Error::invalid(format!("on_failure `{name}`"), "is unknown; use error, skip or worst")),
        }
    }
}

pub(super) fn is_failure(value: f64) -> bool {
    value.is_nan() || value == f64::NEG_INFINITY
}

/// Answers the rest of a batch after its `first` error, and gives the errors. Their points get the value +∞.
///
/// A loss that takes many points at once cannot say which of them is to blame, so it gets those without an answer
/// again, one at a time. They are not paid for again, since the size of a batch depends on the threads.
pub(super) fn go_past(
    evaluator: Evaluator<'_>,
    first: Failure,
    batch: &Batch<'_>,
    answers: &mut Answers,
) -> Vec<Failure> {
    let blames_exactly = evaluator.device().batch_size() == BatchSize::Points(1) || evaluator.offers().conditions;
    let mut errors = Vec::new();
    let mut range = 0..batch.len();
    let mut failure = Some(first);
    answers.resize(batch, evaluator.device().outputs());
    loop {
        let mut next = range.end;
        if let Some(Failure { index, cause }) = failure {
            next = range.start + index;
            if blames_exactly || range.len() == 1 {
                errors.push(Failure { index: next, cause });
                answers.values[next] = f64::INFINITY;
                next += 1;
            }
        }
        if next == batch.len() {
            return errors;
        }
        range = next..batch.len().min(next + if blames_exactly { RESUMED_POINTS } else { 1 });
        let mut part = Answers::default();
        failure = evaluator.retry(&batch.part(range.clone()), &mut part).err();
        answers.notes.merge(part.notes);
        for (whole, part) in [(&mut answers.values, part.values), (&mut answers.gradients, part.gradients)] {
            for (row, part) in whole.chunks_mut(batch.len()).zip(part.chunks(range.len())) {
                row[range.clone()].copy_from_slice(part);
            }
        }
    }
}

/// The failures that a search went on from.
#[derive(Clone, Debug, Default)]
pub(super) struct Failures {
    pub count: u64,
    /// The point and the cause of one of them.
    pub example: Option<(Vec<f64>, String)>,
}

impl Failures {
    /// Counts one. The example is the least point, so that no thread's timing decides it.
    pub fn note(&mut self, point: Vec<f64>, cause: String) {
        self.count += 1;
        if self.example.as_ref().is_none_or(|(least, _)| point < *least) {
            self.example = Some((point, cause));
        }
    }

    /// Adds those of a later step.
    pub fn extend(&mut self, later: Self) {
        self.count += later.count;
        self.example = self.example.take().or(later.example);
    }

    pub fn warning(&self, on_failure: OnFailure, evaluations: u64) -> Option<String> {
        let (point, cause) = self.example.as_ref()?;
        let fate = if on_failure == OnFailure::Skip { "skipped" } else { "ranked last" };
        let point = listed(point);
        Some(format!("{} of {evaluations} evaluations failed and were {fate}, such as at {point}: {cause}", self.count))
    }
}
