//! A filter that logs the answers in a first pass of an estimate, and gives the repaired log in a second.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

use mollifier_core::internal::{Answers, Batch, Evaluator, Failure, Filter};

use super::repair::Repair;

/// The log of one step holds at most this many numbers of 8 bytes.
const MOST_LOGGED: usize = 1 << 25;
/// The lean is summed in whole multiples of this, so that the order of the threads changes no bit.
const LEAN_UNIT: f64 = 1e-9;

/// One logged answer.
pub(super) struct Sample {
    /// Samples that share their random numbers, such as a mirrored pair, have one stream.
    pub stream: u64,
    pub key: u64,
    pub value: f64,
    /// Where its gradient begins in [`Log::gradients`], if it has one that still holds.
    pub gradient: Option<usize>,
    /// For an outlier and those of its stream, the part of the value that limiting takes away, in spreads.
    pub weight: f64,
}

#[derive(Default)]
pub(super) struct Log {
    pub samples: Vec<Sample>,
    pub gradients: Vec<f64>,
    pub is_full: bool,
    pub has_non_finite: bool,
}

/// The second pass: the repaired log, and the lean of its outliers.
pub(super) struct Replay<'a> {
    pub repair: Repair,
    pub samples: HashMap<u64, Sample>,
    pub gradients: Vec<f64>,
    /// The mean and the standard deviation of the noise in each input.
    pub moments: &'a [[f64; 2]],
    pub lean: Mutex<Vec<i128>>,
}

#[derive(Clone, Copy)]
pub(super) enum Pass<'a> {
    Logging(&'a Mutex<Log>),
    Replaying(&'a Replay<'a>),
}

/// Gives the estimator finite values only.
pub(super) struct RepairFilter<'a> {
    pub inner: Evaluator<'a>,
    /// What the first pass answers in place of a value that is not finite.
    pub placeholder: f64,
    pub pass: Pass<'a>,
}

impl Replay<'_> {
    /// The sum of each outlier's weight times its standardized noise.
    pub fn lean(&self) -> Vec<f64> {
        lock(&self.lean).iter().map(|&sum| sum as f64 * LEAN_UNIT).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key(batch: &Batch<'_>, index: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(batch.streams[index] ^ u64::from(batch.gradients));
    batch.point(index).for_each(|x| hasher.write_u64(x.to_bits()));
    hasher.finish()
}

fn slopes(answers: &mut Answers, index: usize) -> impl Iterator<Item = &mut f64> {
    answers.gradients.iter_mut().skip(index).step_by(answers.values.len())
}

impl RepairFilter<'_> {
    pub fn evaluator(&self) -> Evaluator<'_> {
        let evaluator = self.inner.through(self);
        if let Pass::Replaying(_) = self.pass { evaluator.without_prefetch() } else { evaluator }
    }

    fn log(&self, log: &Mutex<Log>, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.inner.evaluate(batch, answers)?;
        let keys: Vec<u64> = (0..batch.len()).map(|index| key(batch, index)).collect();
        let log = &mut *lock(log);
        let numbers = (log.samples.len() + batch.len()) * size_of::<Sample>() / size_of::<f64>();
        log.is_full |= numbers + log.gradients.len() + answers.gradients.len() > MOST_LOGGED;
        for (index, key) in keys.into_iter().enumerate() {
            let value = answers.values[index];
            if !log.is_full {
                let gradient = batch.gradients.then_some(log.gradients.len());
                log.samples.push(Sample { stream: batch.streams[index], key, value, gradient, weight: 0.0 });
                log.gradients.extend(slopes(answers, index).map(|slope| *slope));
            }
            if !value.is_finite() {
                log.has_non_finite = true;
                answers.values[index] = self.placeholder;
                slopes(answers, index).for_each(|slope| *slope = 0.0);
            }
        }
        Ok(())
    }

    fn replay(&self, replay: &Replay<'_>, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        answers.resize(batch, 1);
        answers.gradients.fill(0.0);
        let mut unknown = Vec::new();
        for index in 0..batch.len() {
            let Some(sample) = replay.samples.get(&key(batch, index)) else {
                unknown.push(index);
                continue;
            };
            answers.values[index] = sample.value;
            if let Some(start) = sample.gradient {
                slopes(answers, index).zip(&replay.gradients[start..]).for_each(|(slope, logged)| *slope = *logged);
            }
            if sample.weight != 0.0 {
                let moving = batch.point(index).zip(replay.moments).filter(|(_, [_, deviation])| *deviation > 0.0);
                for (sum, (x, [mean, deviation])) in lock(&replay.lean).iter_mut().zip(moving) {
                    *sum = sum.saturating_add((sample.weight * (x - mean) / deviation / LEAN_UNIT) as i128);
                }
            }
        }
        if unknown.is_empty() { Ok(()) } else { self.evaluate_unknown(&replay.repair, &unknown, batch, answers) }
    }

    /// Evaluates the points of the second pass that the first did not have.
    fn evaluate_unknown(
        &self,
        repair: &Repair,
        unknown: &[usize],
        batch: &Batch<'_>,
        answers: &mut Answers,
    ) -> Result<(), Failure> {
        let row = |j: usize| unknown.iter().map(move |index| batch.points[j * batch.stride + index]);
        let points: Vec<f64> = (0..batch.inputs).flat_map(row).collect();
        let streams: Vec<u64> = unknown.iter().map(|&index| batch.streams[index]).collect();
        let mut fresh = Answers::default();
        let part = Batch { points: &points, stride: unknown.len(), streams: &streams, ..*batch };
        self.inner
            .evaluate(&part, &mut fresh)
            .map_err(|failure| Failure { index: unknown[failure.index], ..failure })?;
        answers.notes.merge(fresh.notes);
        for (place, &index) in unknown.iter().enumerate() {
            answers.values[index] = repair.of(fresh.values[place]);
            if answers.values[index] == fresh.values[place] {
                slopes(answers, index).zip(slopes(&mut fresh, place)).for_each(|(slope, fresh)| *slope = *fresh);
            }
        }
        Ok(())
    }
}

impl Filter for RepairFilter<'_> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        match self.pass {
            Pass::Logging(log) => self.log(log, batch, answers),
            Pass::Replaying(replay) => self.replay(replay, batch, answers),
        }
    }
}
