//! What one step may ask of the loss.

use mollifier_core::internal::{Evaluator, Executor, Family, Meter, Noise, evaluate_points};

use super::bounds::Bounds;
use super::candidate::{Candidate, Finder};
use super::draws::Draws;
use super::failures::OnFailure;
use super::goal::Goal;
use super::options::Options;
use super::safeguard::Safeguard;
use super::witnesses::Witness;
use crate::estimators::Crisp;
use crate::{Error, Precision, Result, Smoothing};

/// Draws at one point are taken in batches of at most this many coordinates.
const MOST_COORDINATES: usize = 1 << 22;

pub(super) struct StepContext<'a> {
    pub smoothing: &'a Smoothing,
    pub meter: &'a Meter<'a>,
    pub safeguard: &'a Safeguard<'a>,
    pub options: &'a Options,
    pub goal: &'a Goal,
    pub bounds: &'a Bounds,
    /// The σ that was given for each input.
    pub sigma: &'a [f64],
    pub draws: &'a mut Draws,
    pub pace: Pace,
    /// The work of one evaluation.
    pub work: f64,
    /// Who takes this step.
    pub finder: Finder,
    /// The best point before this step.
    pub best: &'a Candidate,
    /// Whether the loss is known to be random, declared or not.
    pub is_random: bool,
    /// Whether the step should evaluate the best point again.
    pub wants_repeat: bool,
    pub seen: Seen,
}

/// How much of a search is left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pace {
    /// The most that this step may cost.
    pub allowance: u64,
    /// What all steps together are expected to cost.
    pub horizon: u64,
    /// The share of the budget, the iterations or the time that is used up.
    pub progress: f64,
    /// How many fresh draws the result will get.
    pub closing_draws: u64,
}

impl Pace {
    /// What the steps from this one on are expected to cost.
    pub fn left(&self) -> f64 {
        self.horizon as f64 * (1.0 - self.progress)
    }
}

/// What a step saw, besides what its meter did.
#[derive(Debug, Default)]
pub(super) struct Seen {
    /// The outputs that the best point gave again.
    pub repeated: Option<Vec<f64>>,
    /// The best point that was judged by a goal which is not plain. The meter knows only the first output.
    pub best: Option<Candidate>,
    /// One draw with its stream.
    pub witness: Option<Witness>,
}

/// The point that a step reports, and the factor on σ that it used.
pub(super) struct Visit {
    pub candidate: Candidate,
    pub sigma_factor: f64,
}

/// Whether a `change` is lost beside the loss itself or, for a loss near 0, beside a change that was seen `earlier`.
pub(super) fn is_negligible(change: f64, loss: f64, earlier: f64) -> bool {
    change <= (1e-13 * loss.abs()).max(1e-20 * earlier)
}

/// The unsmoothed outputs at points that lie one after another, each with its stream of random numbers.
pub(super) fn evaluate(
    smoothing: &Smoothing,
    evaluator: Evaluator<'_>,
    points: &[f64],
    streams: &[u64],
) -> Result<Vec<f64>> {
    evaluate_points(
        &Executor::with_evaluator(evaluator, smoothing.parts().settings)?.allow_non_finite(),
        points,
        streams,
    )
}

impl<'a> StepContext<'a> {
    pub fn evaluator(&self) -> Evaluator<'a> {
        self.safeguard.evaluator()
    }

    pub fn outputs(&self) -> usize {
        self.evaluator().device().outputs()
    }

    /// The samples of one step, if the user gave them.
    pub fn samples(&self) -> Option<u64> {
        self.smoothing.parts().samples
    }

    /// The relative rounding error of the loss.
    pub fn epsilon(&self) -> f64 {
        if self.smoothing.parts().settings.precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    pub fn fresh_streams(&mut self, count: usize) -> Vec<u64> {
        (self.draws.seed() >> 1..).take(count).collect()
    }

    /// The outputs of the [`Safeguard`] at points that lie one after another.
    pub fn outputs_at(&mut self, points: &[f64], streams: &[u64]) -> Result<Vec<f64>> {
        let outputs = evaluate(self.smoothing, self.evaluator(), points, streams)?;
        if self.seen.witness.is_none() && outputs.first().is_some_and(|first| first.is_finite()) {
            let x = points[..self.sigma.len()].to_vec();
            self.seen.witness = Some(Witness { x, loss: outputs[0], stream: Some(streams[0]) });
        }
        Ok(outputs)
    }

    /// The outputs at each of `points`, for each of `streams`.
    pub fn draws_at(&mut self, points: &[&[f64]], streams: &[u64]) -> Result<Vec<Vec<f64>>> {
        let all: Vec<(&[f64], u64)> = points.iter().flat_map(|&x| streams.iter().map(move |&key| (x, key))).collect();
        let mut outputs = Vec::new();
        for batch in all.chunks((MOST_COORDINATES / self.sigma.len()).max(1)) {
            let (points, streams): (Vec<&[f64]>, Vec<u64>) = batch.iter().copied().unzip();
            outputs.extend(self.outputs_at(&points.concat(), &streams)?);
        }
        Ok(outputs.chunks(streams.len() * self.outputs()).map(<[f64]>::to_vec).collect())
    }

    /// A point with the means that it gave, unless it is to be skipped.
    pub fn judge(&mut self, x: &[f64], means: &[f64]) -> Result<Option<Candidate>> {
        let candidate = match self.goal.judge(x.to_vec(), means, self.finder) {
            Ok(candidate) => (!means[0].is_nan()).then_some(candidate),
            Err(cause) if self.options.on_failure == OnFailure::Error => {
                return Err(Error::failed_at(0, x.to_vec(), cause.into()));
            }
            Err(cause) => {
                self.safeguard.incidents().failures.note(x.to_vec(), cause);
                (self.options.on_failure == OnFailure::Worst).then(|| Candidate::untried(x, self.finder))
            }
        };
        if let Some(candidate) = candidate.as_ref().filter(|_| !self.goal.is_plain())
            && self.bounds.contains(x.iter().copied())
            && candidate.is_better_than(self.seen.best.as_ref().unwrap_or(self.best))
        {
            self.seen.best = Some(candidate.clone());
        }
        Ok(candidate)
    }

    /// Evaluates and judges points that lie one after another. The best point so far goes along if it is due and the
    /// allowance has room.
    pub fn assess_with(&mut self, points: &[f64], streams: &[u64]) -> Result<Vec<Option<Candidate>>> {
        let spent = self.meter.reading().cost;
        let repeats = self.wants_repeat && spent + (streams.len() as u64) < self.pace.allowance;
        self.wants_repeat = false;
        let outputs = if repeats {
            self.outputs_at(&[points, &self.best.x].concat(), &[streams, &streams[..1]].concat())?
        } else {
            self.outputs_at(points, streams)?
        };
        let mut rows = outputs.chunks(self.outputs());
        let judged = points.chunks(self.sigma.len()).zip(&mut rows).map(|(x, means)| self.judge(x, means)).collect();
        if let Some(again) = rows.next() {
            self.seen.repeated = Some(again.to_vec());
        }
        judged
    }

    /// [`assess_with`](Self::assess_with) fresh random numbers for each point.
    pub fn assess(&mut self, points: &[f64]) -> Result<Vec<Option<Candidate>>> {
        let streams = self.fresh_streams(points.len() / self.sigma.len());
        self.assess_with(points, &streams)
    }

    pub fn candidate(&mut self, x: &[f64]) -> Result<Candidate> {
        Ok(self.assess(x)?.pop().flatten().unwrap_or_else(|| Candidate::untried(x, self.finder)))
    }

    /// The plain gradient at a point whose value is known to be fine, unless it is not finite there.
    pub fn derivative(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        // `Crisp` takes no noise, but the noise is checked against the point all the same.
        let sigma = x.iter().fold(1.0, |most: f64, x| most.max(x.abs()));
        let noise = Noise::Independent(Family::GAUSSIAN, sigma.into());
        let plain = self.smoothing.clone().with_noise(noise).without_tolerance().samples(2).estimator(Crisp);
        match plain.estimate_with(self.evaluator(), x) {
            Ok(estimate) => Ok(Some(estimate.gradient)),
            // A loss over `Real<B>` gave its value here before, so it is only the derivative that can have failed.
            Err(Error::Loss { .. })
                if self.evaluator().offers().single_precision || !self.safeguard.incidents().has_failed =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
