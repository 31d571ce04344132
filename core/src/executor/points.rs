//! Evaluating points that a caller chose, as batches within a bound on memory.

use std::ops::Range;

use mollifier_real::run::{Answers, Batch, MemoryBound, Mode, Scoring, Taint};

use super::evaluation::{Numbering, failure_in};
use super::{Evaluations, Evaluator, Executor};
use crate::{Error, Result};

/// A link takes 72 bytes on the widest lanes, and a node 64, so this is about 250 MB for each thread.
const GRADIENT_BOUND: MemoryBound = MemoryBound { links: 1 << 21, conditions: usize::MAX };
/// A link takes 16 bytes in a run of this size, which is differentiated without lanes. A walk along an arc holds the
/// conditions of some dozens of runs.
const RECORDING_BOUND: MemoryBound = MemoryBound { links: 1 << 23, conditions: 1 << 17 };
/// A batch has at most this many points and inputs in all, so that turning it into columns stays in the cache.
const MOST_POINTS: usize = 1 << 14;
const MOST_NUMBERS: usize = 1 << 20;
/// A GPU takes batches of this many times that size, which fill it.
const ON_A_GPU: usize = 16;

/// The cause of an [`Error::Loss`] for a run that was cut short by [`Run::bound_memory`](crate::Run::bound_memory).
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("differentiating or recording it would take too much memory")]
pub struct TooLarge;

/// Points whose inputs lie one point after another.
#[derive(Clone, Copy)]
pub(super) struct Points<'a> {
    pub inputs: &'a [f64],
    pub streams: &'a [u64],
    pub numbering: Numbering<'a>,
}

/// What is wanted at each point.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Values,
    Gradients,
    Conditions {
        gradients: bool,
    },
    /// The margin of the condition with this number, and its gradient.
    Margins(&'a [usize]),
    Scored(&'a Scoring<'a>),
}

impl Executor<'_> {
    /// If `bounds_memory`, a run that takes much fails with [`TooLarge`].
    pub(super) fn answer(
        &self,
        evaluator: Evaluator<'_>,
        points: Points<'_>,
        wanted: Wanted<'_>,
        bounds_memory: bool,
    ) -> Result<Evaluations> {
        let len = points.streams.len();
        let inputs = points.inputs.len() / len.max(1);
        let size = (MOST_NUMBERS / inputs.max(1)).clamp(1, MOST_POINTS)
            * if evaluator.is_accelerated() { ON_A_GPU } else { 1 };
        let mut all = Evaluations { len, ..Evaluations::default() };
        for first in (0..len).step_by(size) {
            let streams = &points.streams[first..len.min(first + size)];
            let mut columns = Vec::new();
            append_transposed(&mut columns, &points.inputs[first * inputs..][..streams.len() * inputs], inputs);
            let batch = self.batch(&columns, streams, matches!(wanted, Wanted::Gradients));
            let evaluate = |range: Range<usize>, answers: &mut Answers| {
                let start = first + range.start;
                let numbering = |index: usize| (points.numbering)(start + index);
                let piece =
                    Piece { executor: self, evaluator, batch: batch.part(range), numbering: &numbering, bounds_memory };
                piece.answer(wanted, start, answers)
            };
            let mut answers = Answers::default();
            self.spread(evaluator, streams.len(), &mut answers, &evaluate)?;
            append_transposed(&mut all.values, &answers.values, streams.len());
            append_transposed(&mut all.gradients, &answers.gradients, streams.len());
            all.conditions.append(&mut answers.conditions);
            all.hidden_jump = all.hidden_jump.or(answers.notes.read);
        }
        Ok(all)
    }
}

/// Appends the columns of a table whose rows are `width` long, one after another.
fn append_transposed(out: &mut Vec<f64>, table: &[f64], width: usize) {
    out.reserve(table.len());
    for column in 0..width.min(table.len()) {
        out.extend(table[column..].iter().step_by(width));
    }
}

/// The points that one thread evaluates in one go.
struct Piece<'a> {
    executor: &'a Executor<'a>,
    evaluator: Evaluator<'a>,
    batch: Batch<'a>,
    numbering: Numbering<'a>,
    bounds_memory: bool,
}

impl Piece<'_> {
    /// Its first point is number `start` of all that are `wanted`.
    fn answer(&self, wanted: Wanted<'_>, start: usize, answers: &mut Answers) -> Result<()> {
        let Self { executor, batch, numbering, .. } = self;
        match wanted {
            Wanted::Values => executor.evaluate(self.evaluator, batch, answers, numbering),
            Wanted::Gradients => {
                self.within(GRADIENT_BOUND, || executor.evaluate(self.evaluator, batch, answers, numbering))
            }
            Wanted::Conditions { gradients } => {
                executor.spend(batch.len() as u64, 0)?;
                self.within(RECORDING_BOUND, || {
                    executor.call(batch, answers, numbering, |answers| self.evaluator.record(batch, answers))
                })?;
                if gradients { self.add_gradients(answers) } else { Ok(()) }
            }
            Wanted::Margins(indices) => {
                executor.spend(0, batch.len() as u64)?;
                self.within(RECORDING_BOUND, || {
                    let outcome = self.evaluator.margin_gradients(batch, &indices[start..][..batch.len()], answers);
                    outcome.map_err(|failure| failure_in(batch, failure, numbering))
                })
            }
            Wanted::Scored(scoring) => {
                executor.spend(batch.len() as u64, (batch.len() * scoring.surrogates.len()) as u64)?;
                // A taint is a NaN that is no error.
                let mut tainted = Vec::new();
                let score = |answers: &mut Answers| {
                    let outcome = executor.evaluator.score(batch, scoring, answers);
                    if scoring.taint != Taint::Nothing {
                        tainted = std::mem::take(&mut answers.gradients);
                    }
                    outcome
                };
                self.within(RECORDING_BOUND, || executor.call(batch, answers, numbering, score))?;
                answers.gradients.append(&mut tainted);
                Ok(())
            }
        }
    }

    /// Differentiates the outputs of recorded runs. The runs are paid for, so this costs only the gradients.
    fn add_gradients(&self, answers: &mut Answers) -> Result<()> {
        let Self { executor, numbering, .. } = self;
        let batch = Batch { gradients: true, ..self.batch };
        let varying: usize = answers.conditions.iter().map(|own| executor.outputs - own.constant_outputs).sum();
        if varying == 0 {
            answers.resize(&batch, executor.outputs);
            return Ok(());
        }
        executor.spend(0, varying as u64)?;
        let differentiate = |answers: &mut Answers| {
            self.evaluator.retry(&batch, answers)?;
            if answers.gradients.iter().all(|slope| slope.is_finite()) {
                return Ok(());
            }
            // Reverse mode lets no NaN through from a number that an output does not depend on.
            self.evaluator.retry(&Batch { mode: Some(Mode::Reverse), ..batch }, answers)
        };
        self.within(GRADIENT_BOUND, || executor.call(&batch, answers, numbering, differentiate))
    }

    fn within(&self, bound: MemoryBound, evaluate: impl FnOnce() -> Result<()>) -> Result<()> {
        let bound = if self.bounds_memory { bound } else { MemoryBound::NONE };
        let too_large = || Err(Error::failed_at((self.numbering)(0), self.batch.point(0).collect(), TooLarge.into()));
        bound.apply(evaluate).unwrap_or_else(too_large)
    }
}
