//! Calling a loss: cutting slow batches for threads, checking what comes back, and counting.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use mollifier_real::Precision;
use mollifier_real::run::{Answers, Batch, Failure, Notes, Structured, philox, vectorized};

use super::points::{Points, Wanted};
use super::threads::{WORTH_THREADS, lock};
use super::{Device, Evaluator};
use crate::accelerator::{DeviceFault, Preparation};
use crate::loss::BatchSize;
use crate::loss::cancel::cancellable;
use crate::meter::Meter;
use crate::sampler::{Purpose, streams};
use crate::settings::Settings;
use crate::{Error, Loss, Progress, Result, Warning};

/// The most inputs times outputs. Each costs about 4 kB for each thread.
const MOST_DERIVATIVES: usize = 1 << 20;
/// A slow batch is cut into pieces of about this many seconds, so that progress shows and cancelling is quick.
const PIECE_SECONDS: f64 = 0.1;
/// Looking for code outside `#[branchy]` takes one slow run, so it waits for an estimate that is this large.
const SURVEY_EVALUATIONS: u64 = 1000;

/// What all stages of an estimate share: the evaluator, the settings, and what has been counted and seen.
#[derive(Debug)]
pub struct Executor<'a> {
    pub(super) evaluator: Evaluator<'a>,
    pub(super) settings: &'a Settings,
    pub(super) outputs: usize,
    /// Whether a number that is not finite is an error.
    needs_finite: bool,
    /// Whether the next points lie beyond the samples.
    pub(super) is_tentative: AtomicBool,
    /// Counts all that the estimator asks for, even if a filter answers it at no cost to the evaluator's meter.
    meter: Meter<'static>,
    planned: AtomicU64,
    cancelled: AtomicBool,
    notes: Mutex<Notes>,
    /// The time that had gone into kernels before.
    prepared: Duration,
}

/// The sample that each point of a batch belongs to.
pub(super) type Numbering<'a> = &'a (dyn Fn(usize) -> u64 + Sync);

#[doc(hidden)]
impl<'a> Executor<'a> {
    pub fn new(loss: &'a dyn Loss, settings: &'a Settings) -> Result<Self> {
        Self::with_evaluator(Evaluator::new(Device::new(loss, settings)), settings)
    }

    pub fn with_evaluator(evaluator: Evaluator<'a>, settings: &'a Settings) -> Result<Self> {
        settings.check()?;
        let outputs = evaluator.device().outputs();
        if outputs == 0 {
            return Err(Error::invalid("the loss", "has no outputs"));
        }
        if settings.precision == Precision::F32 && !evaluator.offers().single_precision {
            return Err(Error::unsupported(
                "precision f32",
                "needs a loss over `Real<B>`, or a Python function under `branchy`; this one takes plain f64",
            ));
        }
        Ok(Self {
            evaluator,
            settings,
            outputs,
            needs_finite: true,
            is_tentative: AtomicBool::new(false),
            meter: Meter::unlimited(),
            planned: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            notes: Mutex::default(),
            prepared: preparation_of(evaluator.device()).time,
        })
    }

    /// Lets infinity and NaN through, for a caller that compares values and does not sum them.
    pub fn allow_non_finite(self) -> Self {
        Self { needs_finite: false, ..self }
    }

    pub fn evaluations(&self) -> u64 {
        self.meter.reading().evaluations
    }

    pub fn cost(&self) -> u64 {
        self.meter.reading().cost
    }

    /// Whether the loss says that it draws random numbers, or has been seen to.
    pub fn is_noisy(&self) -> bool {
        self.evaluator.offers().noise || lock(&self.notes).drew
    }

    /// What the evaluations so far have shown.
    pub fn warnings(&self, point: &[f64]) -> Vec<Warning> {
        let notes = *lock(&self.notes);
        let surveyed = self.evaluator.device().local_loss().filter(|_| self.evaluations() >= SURVEY_EVALUATIONS);
        let unannotated = surveyed.and_then(|loss| loss.unannotated(point, self.settings.lap_limit));
        let undeclared = (notes.drew && !self.evaluator.offers().noise).then_some(Warning::UndeclaredNoise);
        [
            notes.read.map(Warning::HiddenJump),
            notes.diverged.map(Warning::Diverged),
            undeclared,
            unannotated.map(Warning::NotBranchy),
        ]
        .into_iter()
        .flatten()
        .chain(preparation_of(self.evaluator.device()).warnings)
        .collect()
    }

    pub fn check_point(&self, point: &[f64]) -> Result<()> {
        let problem = match (self.evaluator.device().inputs(), point.iter().position(|x| !x.is_finite())) {
            (Some(inputs), _) if inputs != point.len() => {
                format!("has {} numbers, but the loss takes {inputs}", point.len())
            }
            _ if point.is_empty() => "has no numbers".to_owned(),
            _ if point.len().saturating_mul(self.outputs) > MOST_DERIVATIVES => format!(
                "has {} numbers and the loss {} outputs, above the limit of {MOST_DERIVATIVES} inputs times outputs",
                point.len(),
                self.outputs
            ),
            (_, Some(j)) => format!("must be finite, but input {j} is {}", point[j]),
            _ => return Ok(()),
        };
        Err(Error::invalid("the point", problem))
    }

    pub(super) fn check_gradients(&self) -> Result<()> {
        if self.evaluator.offers().gradients {
            return Ok(());
        }
        let reason = "needs derivatives, which this loss does not have; use `score`, `difference` or `least-squares`";
        Err(Error::unsupported("this estimator", reason))
    }

    pub(super) fn plan_for(&self, cost: u64) {
        self.planned.fetch_max(self.cost().saturating_add(cost), Relaxed);
    }

    /// The time that went into compiling kernels.
    pub fn preparation(&self) -> Duration {
        preparation_of(self.evaluator.device()).time.saturating_sub(self.prepared)
    }

    pub(super) fn note(&self, notes: Notes) {
        if notes != Notes::default() {
            lock(&self.notes).merge(notes);
        }
    }

    /// Counts work that was done in a recording or on a GPU, which the evaluator's meter has not seen.
    pub(super) fn spend(&self, evaluations: u64, gradients: u64) -> Result<()> {
        let charged = self.charge(evaluations, gradients);
        self.count(evaluations, gradients).and(charged)
    }

    /// Shows the evaluator's meter such work, and cancels if that is over its budget.
    pub(super) fn charge(&self, evaluations: u64, gradients: u64) -> Result<()> {
        self.evaluator.charge(evaluations, gradients).map_err(|_| {
            self.cancelled.store(true, Relaxed);
            Error::Cancelled
        })
    }

    /// Counts work that was done, and lets the user see it and cancel.
    pub(super) fn count(&self, evaluations: u64, gradients: u64) -> Result<()> {
        let cost = self.meter.charge(evaluations, gradients).map_err(|_| Error::Cancelled)?;
        if let Some(watch) = &self.settings.progress
            && watch(Progress { cost, planned: self.planned.load(Relaxed).max(cost) }).is_break()
        {
            self.cancelled.store(true, Relaxed);
        }
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub(super) fn batch<'b>(&self, points: &'b [f64], streams: &'b [u64], gradients: bool) -> Batch<'b> {
        let Settings { precision, width, lap_limit, .. } = *self.settings;
        Batch {
            points,
            stride: streams.len(),
            inputs: points.len() / streams.len(),
            streams,
            gradients,
            mode: None,
            precision,
            width,
            lap_limit,
            is_tentative: self.is_tentative.load(Relaxed),
        }
    }

    /// Evaluates a batch on the calling thread. Here and below, `evaluator` is its own, perhaps accelerated.
    pub(super) fn evaluate(
        &self,
        evaluator: Evaluator<'_>,
        batch: &Batch<'_>,
        answers: &mut Answers,
        numbering: Numbering<'_>,
    ) -> Result<()> {
        self.call(batch, answers, numbering, |answers| evaluator.evaluate(batch, answers))?;
        self.count(batch.len() as u64, if batch.gradients { (batch.len() * self.outputs) as u64 } else { 0 })
    }

    /// The same with the terms of `structure` after the outputs.
    pub(super) fn evaluate_terms(
        &self,
        evaluator: Evaluator<'_>,
        structure: &Structured,
        batch: &Batch<'_>,
        answers: &mut Answers,
        numbering: Numbering<'_>,
    ) -> Result<()> {
        self.spend(batch.len() as u64, 0)?;
        let outcome =
            self.call(batch, answers, numbering, |answers| evaluator.evaluate_terms(structure, batch, answers));
        // The loss itself knows better what is wrong.
        outcome.or_else(|error| {
            self.call(batch, answers, numbering, |answers| self.evaluator.retry(batch, answers)).and(Err(error))
        })
    }

    /// Has `loss` answer a batch, keeps its notes, and checks its numbers.
    pub(super) fn call(
        &self,
        batch: &Batch<'_>,
        answers: &mut Answers,
        numbering: Numbering<'_>,
        loss: impl FnOnce(&mut Answers) -> Result<(), Failure>,
    ) -> Result<()> {
        let failure = cancellable(&|| self.count(0, 0).is_err(), || loss(answers)).err();
        if failure.is_some() && self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        self.note(answers.notes);
        let valid = failure.as_ref().map_or(batch.len(), |failure| failure.index);
        let not_finite = if self.needs_finite { first_not_finite(batch, answers, valid) } else { None };
        not_finite.or(failure).map_or(Ok(()), |failure| Err(failure_in(batch, failure, numbering)))
    }

    /// Evaluates a batch, on several threads if its first points show that to be worthwhile.
    pub(super) fn evaluate_spread(
        &self,
        evaluator: Evaluator<'_>,
        batch: &Batch<'_>,
        answers: &mut Answers,
        numbering: Numbering<'_>,
    ) -> Result<()> {
        self.spread(evaluator, batch.len(), answers, &|range, answers| {
            self.evaluate(evaluator, &batch.part(range.clone()), answers, &|i| numbering(range.start + i))
        })
    }

    /// Has `evaluate` answer `len` points, whole or in pieces on several threads.
    pub(super) fn spread(
        &self,
        evaluator: Evaluator<'_>,
        len: usize,
        answers: &mut Answers,
        evaluate: &(dyn Fn(Range<usize>, &mut Answers) -> Result<()> + Sync),
    ) -> Result<()> {
        let threads = self.settings.threads.count();
        let batch_size = if evaluator.is_accelerated() { BatchSize::WHOLE } else { evaluator.device().batch_size() };
        if len <= if let BatchSize::Points(points) = batch_size { points } else { 1 } {
            return evaluate(0..len, answers);
        }
        let piece = |range: Range<usize>| {
            let mut part = Answers::default();
            evaluate(range.clone(), &mut part).map(|()| (range, part))
        };
        let mut paste = |(range, part): (Range<usize>, Answers)| {
            for (whole, part) in [(&mut answers.values, part.values), (&mut answers.gradients, part.gradients)] {
                whole.resize(part.len() / range.len() * len, 0.0);
                whole
                    .chunks_mut(len)
                    .zip(part.chunks(range.len()))
                    .for_each(|(row, part)| row[range.clone()].copy_from_slice(part));
            }
            answers.conditions.extend(part.conditions);
            answers.notes.merge(part.notes);
        };
        let (done, size) = match batch_size {
            BatchSize::Thread => (0, len.div_ceil(threads)),
            BatchSize::Points(batch_size) => {
                let start = Instant::now();
                let left = len - batch_size;
                paste(piece(0..batch_size)?);
                let seconds = start.elapsed().as_secs_f64() * left as f64 / batch_size as f64;
                let pieces = if seconds < WORTH_THREADS.as_secs_f64() {
                    1
                } else {
                    (2 * threads).max((seconds / PIECE_SECONDS) as usize)
                };
                (batch_size, left.div_ceil(pieces).next_multiple_of(batch_size))
            }
        };
        let work =
            |_: &mut (), index: u64| piece(done + index as usize * size..len.min(done + (index as usize + 1) * size));
        self.in_order(0..(len - done).div_ceil(size) as u64, threads, &work, &mut paste)
    }

    /// The values of `points`, which lie one after another, in the same layout.
    pub(super) fn values(&self, points: &[f64], streams: &[u64], numbering: Numbering<'_>) -> Result<Vec<f64>> {
        Ok(self.answer(self.evaluator, Points { inputs: points, streams, numbering }, Wanted::Values, false)?.values)
    }
}

pub(super) fn failure_in(batch: &Batch<'_>, Failure { index, cause }: Failure, numbering: Numbering<'_>) -> Error {
    match cause.downcast::<DeviceFault>() {
        Ok(fault) => fault.0,
        Err(cause) => Error::failed_at(numbering(index), batch.point(index).collect(), cause),
    }
}

fn preparation_of(device: Device<'_>) -> Preparation {
    device.accelerator().map(|accelerator| accelerator.preparation()).unwrap_or_default()
}

/// The unsmoothed values of `points`, which lie one after another. Point `i` draws from stream number `streams[i]`.
pub fn evaluate_points(executor: &Executor<'_>, points: &[f64], stream_numbers: &[u64]) -> Result<Vec<f64>> {
    let key = philox(executor.settings.seed, 0, Purpose::Part.at(2)).0;
    let keys: Vec<u64> = stream_numbers.iter().filter_map(|&number| streams(key, number).next()).collect();
    executor.values(points, &keys, &|i| i as u64)
}

/// The first of the `valid` points with a value or a derivative that is not finite.
fn first_not_finite(batch: &Batch<'_>, answers: &Answers, valid: usize) -> Option<Failure> {
    let all_finite = |table: &[f64]| {
        vectorized(
            #[inline(always)]
            || table.iter().fold(true, |all, number| all & (number.abs() < f64::INFINITY)),
        )
    };
    if all_finite(&answers.values) && all_finite(&answers.gradients) {
        return None;
    }
    let outputs = answers.values.len() / batch.len();
    (0..valid).find_map(|index| {
        let find = |table: &[f64]| {
            table.iter().copied().skip(index).step_by(batch.len()).enumerate().find(|(_, x)| !x.is_finite())
        };
        let name = |output: usize| if outputs == 1 { "its value".to_owned() } else { format!("output {output}") };
        let value = find(&answers.values).map(|(output, bad)| format!("{} is {bad}", name(output)));
        let cause = value.or_else(|| {
            let (row, bad) = find(&answers.gradients)?;
            Some(format!("the derivative of {} in input {} is {bad}", name(row / batch.inputs), row % batch.inputs))
        })?;
        Some(Failure { index, cause: cause.into() })
    })
}
