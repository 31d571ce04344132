//! Estimating a gradient from samples of which some are infeasible, skipped or outliers.
//!
//! An estimator needs finite values, and the right stand-in for one depends on all the others. So the answers are
//! logged as the estimate is made. If any needs repair, the estimate is made again from the repaired log, at no cost in
//! evaluations unless the estimator then chooses other points.

use std::sync::{Mutex, PoisonError};

use mollifier_core::internal::{Answers, Batch, Evaluator, Failure, Filter};

use super::context::StepContext;
use super::gradients::sigma_at;
use super::outliers::{Bulk, Outliers};
use super::replay::{Log, Pass, RepairFilter, Replay, Sample};
use crate::{Error, Estimate, Result};

/// An infeasible point is worse than the worst by this part of the range. More would keep a search further from a wall.
const PENALTY_MARGIN: f64 = 0.1;
/// An outlier weighs at most this many spreads, so that the sums cannot overflow.
const MOST_WEIGHT: f64 = 1e6;

/// Makes one and the same estimate with any evaluator.
type Estimating<'a> = &'a dyn Fn(Evaluator<'_>) -> Result<Estimate>;

/// What stands in for the values of one step.
pub(super) struct Repair {
    bulk: Bulk,
    limits_outliers: bool,
    /// For an infeasible point: a little above the worst value.
    penalty: f64,
}

impl Repair {
    fn new(bulk: Bulk, limits_outliers: bool, samples: &[Sample]) -> Self {
        let repair = Self { bulk, limits_outliers, penalty: f64::INFINITY };
        let finite = || samples.iter().filter(|sample| sample.value.is_finite()).map(|sample| repair.of(sample.value));
        let least = finite().fold(f64::INFINITY, f64::min);
        let worst = finite().fold(f64::NEG_INFINITY, f64::max);
        let margin = PENALTY_MARGIN * if worst > least { worst - least } else { worst.abs().max(1.0) };
        Self { penalty: (worst + margin).min(f64::MAX), ..repair }
    }

    pub fn of(&self, value: f64) -> f64 {
        if value.is_nan() {
            self.bulk.median
        } else if value.is_infinite() {
            self.penalty
        } else if self.limits_outliers && self.bulk.is_outlier(value) {
            self.bulk.limit(value)
        } else {
            value
        }
    }

    /// Repairs the samples of one stream. A skipped one takes the mean of the others, so its pair adds no slope.
    fn apply(&self, stream: &mut [Sample]) {
        let kept = || stream.iter().filter(|sample| !sample.value.is_nan());
        let count = kept().count() as f64;
        let mean = kept().map(|sample| self.of(sample.value) / count).sum();
        for sample in stream {
            let repaired = if sample.value.is_nan() && count > 0.0 { mean } else { self.of(sample.value) };
            sample.gradient = sample.gradient.filter(|_| repaired == sample.value);
            sample.value = repaired;
        }
    }
}

/// Sets the weights of one stream's samples, and gives the variance that they add to the lean.
fn weigh(bulk: Bulk, stream: &mut [Sample]) -> f64 {
    let excess = |value: f64| if bulk.is_outlier(value) { (value - bulk.limit(value)) / bulk.spread } else { 0.0 };
    let count = stream.len() as f64;
    // What all samples of a stream share cancels in the gradient.
    let shared = if count > 1.0 { stream.iter().map(|sample| excess(sample.value) / count).sum() } else { 0.0 };
    for sample in &mut *stream {
        let weight = excess(sample.value) - shared;
        sample.weight = if weight.is_nan() { 0.0 } else { weight.clamp(-MOST_WEIGHT, MOST_WEIGHT) };
    }
    count * stream.iter().map(|sample| sample.weight * sample.weight).sum::<f64>()
}

/// Gives a skipped sample the first of two rows of outputs, and an infeasible one the second.
struct StandIns<'a> {
    inner: Evaluator<'a>,
    rows: [&'a [f64]; 2],
}

impl Filter for StandIns<'_> {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.inner.evaluate(batch, answers)?;
        for index in 0..batch.len() {
            if !answers.values[index].is_finite() {
                let row = self.rows[usize::from(answers.values[index].is_infinite())];
                answers.values[index..].iter_mut().step_by(batch.len()).zip(row).for_each(|(value, row)| *value = *row);
                answers.gradients.iter_mut().skip(index).step_by(batch.len()).for_each(|slope| *slope = 0.0);
            }
        }
        Ok(())
    }
}

/// The estimate for a goal that uses means. A rare value may be just what is constrained, so none is an outlier.
pub(super) fn estimate_with_stand_ins(
    run: Estimating<'_>,
    inner: Evaluator<'_>,
    rows: [&[f64]; 2],
) -> Result<Estimate> {
    run(inner.through(&StandIns { inner, rows }))
}

/// The estimate at `x`, whose noise is `factor` times as wide as σ, unless no sample had a finite value.
pub(super) fn estimate(
    context: &StepContext<'_>,
    run: Estimating<'_>,
    inner: Evaluator<'_>,
    x: &[f64],
    factor: f64,
    outliers: &mut Outliers,
) -> Result<Option<Estimate>> {
    let placeholder = if context.best.loss.is_finite() { context.best.loss } else { 0.0 };
    let run = |pass: Pass<'_>| run(RepairFilter { inner, placeholder, pass }.evaluator());
    let log = Mutex::new(Log::default());
    let first = run(Pass::Logging(&log))?;
    let mut log = log.into_inner().unwrap_or_else(PoisonError::into_inner);
    if log.is_full && log.has_non_finite {
        let reason = "has too many samples to make up for infeasible or failed ones; take fewer";
        return Err(Error::unsupported("a step", reason));
    }
    if log.is_full || !(log.has_non_finite || context.is_random) {
        return Ok(Some(first));
    }
    let values = || log.samples.iter().map(|sample| sample.value);
    let Some(bulk) = Bulk::of(values()) else { return Ok((!log.has_non_finite).then_some(first)) };
    let has_outliers = context.is_random && values().any(|value| bulk.is_outlier(value));
    if !(has_outliers || log.has_non_finite) {
        return Ok(Some(first));
    }

    log.samples.sort_unstable_by_key(|sample| (sample.stream, sample.key));
    if has_outliers {
        for stream in log.samples.chunk_by(|a, b| a.stream == b.stream) {
            outliers.count_shared(bulk, stream.iter().map(|sample| sample.value));
        }
    }
    let repair = Repair::new(bulk, has_outliers && !outliers.are_signal(), &log.samples);
    let mut variance = 0.0;
    let mut limited = 0;
    for stream in log.samples.chunk_by_mut(|a, b| a.stream == b.stream) {
        let added = if has_outliers { weigh(bulk, stream) } else { 0.0 };
        variance += added;
        limited += u64::from(added > 0.0 && repair.limits_outliers);
        repair.apply(stream);
    }
    let family = context.smoothing.parts().noise.family();
    let moments = |(x, sigma): (&f64, f64)| [x + family.mean * sigma, family.standard_deviation * sigma];
    let moments: Vec<[f64; 2]> =
        x.iter().zip((0..x.len()).map(|j| sigma_at(context, j, factor))).map(moments).collect();
    let replay = Replay {
        repair,
        samples: log.samples.into_iter().map(|sample| (sample.key, sample)).collect(),
        gradients: log.gradients,
        moments: &moments,
        lean: Mutex::new(vec![0; context.sigma.iter().filter(|&&sigma| sigma > 0.0).count()]),
    };
    let second = run(Pass::Replaying(&replay))?;
    if variance > 0.0 {
        outliers.add(&replay.lean(), variance, limited);
    }
    Ok(Some(second))
}
