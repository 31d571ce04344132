//! What one step may ask of the loss.

use mollifier_core::internal::{Evaluator, Executor, Family, Meter, Noise, evaluate_points};

use super::bounds::Bounds;
use super::candidate::Candidate;
use super::draws::Draws;
use super::safeguard::Safeguard;
use crate::estimators::Crisp;
use crate::{Error, Result, Smoothing};

pub(super) struct Probe<'a> {
    pub smoothing: &'a Smoothing,
    pub meter: &'a Meter<'a>,
    pub safeguard: &'a Safeguard<'a>,
    pub bounds: &'a Bounds,
    /// The σ that was given for each input.
    pub sigma: &'a [f64],
    pub draws: &'a mut Draws,
    /// The most that this step may cost.
    pub allowance: u64,
    /// The best point before this step.
    pub best: &'a Candidate,
    /// Whether the loss is known to be random, declared or not.
    pub is_random: bool,
    /// Whether the step should evaluate the best point again, and the value if it did.
    pub wants_repeat: bool,
    pub repeated: Option<f64>,
    /// The random stream of the last [`value`](Self::value).
    pub stream: u64,
}

/// The point that a step reports, and the factor on σ that it used.
pub(super) struct Visit {
    pub candidate: Candidate,
    pub sigma_factor: f64,
}

/// Whether a `change` is lost beside the loss itself or, for a loss near 0, beside a change that was seen `earlier`.
pub(super) fn is_negligible(change: f64, loss: f64, earlier: f64) -> bool {
    change <= (1e-12 * loss.abs()).max(1e-18 * earlier)
}

/// The unsmoothed loss at points that lie one after another, each with its stream of random numbers.
pub(super) fn evaluate(
    smoothing: &Smoothing,
    evaluator: Evaluator<'_>,
    points: &[f64],
    streams: &[u64],
) -> Result<Vec<f64>> {
    evaluate_points(&Executor::with_evaluator(evaluator, smoothing.parts().1)?.allow_non_finite(), points, streams)
}

impl<'a> Probe<'a> {
    pub fn evaluator(&self) -> Evaluator<'a> {
        self.safeguard.evaluator()
    }

    pub fn fresh_streams(&mut self, count: usize) -> Vec<u64> {
        (self.draws.seed() >> 1..).take(count).collect()
    }

    /// The values of the [`Safeguard`] at points that lie one after another, each with fresh random numbers.
    pub fn values(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        let streams = self.fresh_streams(points.len() / self.sigma.len());
        evaluate(self.smoothing, self.evaluator(), points, &streams)
    }

    /// The value of the [`Safeguard`] at one point.
    pub fn value(&mut self, x: &[f64]) -> Result<f64> {
        self.stream = self.fresh_streams(1)[0];
        Ok(evaluate(self.smoothing, self.evaluator(), x, &[self.stream])?[0])
    }

    pub fn candidate(&mut self, x: Vec<f64>) -> Result<Candidate> {
        Ok(Candidate::new(self.value(&x)?, x))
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

    /// `smoothing` with fresh noise that is `factor` times as wide.
    pub fn widened(&mut self, smoothing: Smoothing, factor: f64) -> Smoothing {
        let noise = smoothing.parts().0.scaled(factor);
        smoothing.with_noise(noise).without_tail_probes().seed(self.draws.seed())
    }
}
