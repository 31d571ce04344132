//! What one step may ask of the loss, and what it has cost.

use mollifier_core::internal::{Job, Noise, evaluate_points};

use super::bounds::Bounds;
use super::draws::Draws;
use super::watched::{Candidate, WITH_GRADIENT, Watched};
use crate::estimators::Crisp;
use crate::{Error, Estimate, Result, Smoothing};

pub(super) struct Probe<'a> {
    pub smoothing: &'a Smoothing,
    pub loss: Watched<'a>,
    pub bounds: &'a Bounds,
    /// The σ that was given for each input.
    pub sigma: &'a [f64],
    pub draws: &'a mut Draws,
    /// The most that this step may cost.
    pub allowance: u64,
    pub cost: u64,
    pub evaluations: u64,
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

impl Probe<'_> {
    /// The unsmoothed loss at points that lie one after another, each with fresh random numbers.
    pub fn values(&mut self, points: &[f64]) -> Result<Vec<f64>> {
        let (job, first) = (Job::new(&self.loss, self.smoothing.parts().1)?, self.draws.seed() >> 1);
        let streams: Vec<u64> = (first..).take(points.len() / self.sigma.len()).collect();
        let values = evaluate_points(&job, points, &streams)?;
        (self.cost, self.evaluations) = (self.cost + job.cost(), self.evaluations + job.evaluations());
        Ok(values)
    }

    pub fn candidate(&mut self, x: Vec<f64>) -> Result<Candidate> {
        Ok(Candidate { loss: self.values(&x)?[0], x })
    }

    /// The plain gradient at a point whose value is known to be fine, unless it is not finite there.
    pub fn derivative(&mut self, x: &[f64]) -> Result<Option<Vec<f64>>> {
        // `Crisp` takes no noise, but the noise is checked against the point all the same.
        let noise = Noise::Gaussian(x.iter().fold(1.0, |most: f64, x| most.max(x.abs())).into());
        let plain = self.smoothing.clone().with_noise(noise).without_tolerance().samples(2).estimator(Crisp);
        (self.cost, self.evaluations) = (self.cost + WITH_GRADIENT, self.evaluations + 1);
        match plain.estimate(&self.loss, x) {
            Ok(estimate) => Ok(Some(estimate.gradient)),
            Err(Error::Loss { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// An estimate with fresh noise, `factor` times as wide as that of `smoothing`.
    pub fn estimate(&mut self, smoothing: Smoothing, x: &[f64], factor: f64) -> Result<Estimate> {
        let times = |numbers: &[f64], factor: f64| numbers.iter().map(|number| number * factor).collect::<Vec<_>>();
        let noise = match smoothing.parts().0 {
            Noise::Gaussian(sigma) => Noise::Gaussian(times(sigma.as_slice(), factor).into()),
            Noise::Gumbel(scale) => Noise::Gumbel(times(scale.as_slice(), factor).into()),
            Noise::Correlated(covariance) => Noise::Correlated(times(covariance, factor * factor)),
        };
        let estimate = smoothing.with_noise(noise).seed(self.draws.seed()).estimate(&self.loss, x)?;
        (self.cost, self.evaluations) = (self.cost + estimate.cost, self.evaluations + estimate.evaluations);
        Ok(estimate)
    }
}
