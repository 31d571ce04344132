//! What an estimate whose samples bound its cost may spend.

use mollifier_core::Run;
use mollifier_core::internal::Work;

use crate::checks::tails;
use crate::estimator::gradient_cost;

/// Each part of the pilot takes about this share of the time, but never less cost than in an estimate of
/// [`tails::FULL_BUDGET`].
const SHARE_OF_TIME: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub total: u64,
    /// The run's cost before this estimate.
    start: u64,
    /// The gain of evenly spread points. Each sample that is taken from those costs that many times more.
    pub sampler_gain: f64,
}

/// Evenly spread points gain about this much over mirrored pairs: see `benches/samplers.rs`.
pub fn sampler_gain(run: &Run<'_>, samples: f64) -> f64 {
    (12.0 / run.dimensions() as f64 * (samples / 1024.0).powf(0.4)).max(1.0)
}

impl Budget {
    /// That of an estimate which starts now, and whose samples bound its cost.
    pub fn of(run: &Run<'_>) -> Self {
        Self::new(run, cost_bound(run))
    }

    /// `total`, from now on.
    pub fn new(run: &Run<'_>, total: u64) -> Self {
        Self { total, start: run.cost(), sampler_gain: sampler_gain(run, total as f64) }
    }

    /// What is left. The estimate itself gets at least a third.
    pub fn left(self, run: &Run<'_>) -> u64 {
        self.total.saturating_sub(run.cost() - self.start).max(self.total / 3)
    }

    /// One in `divisor` of it, or less if that would take long at this `time` for a unit of cost.
    pub fn share(self, divisor: u64, time: f64, work: &Work) -> u64 {
        let affordable = (SHARE_OF_TIME * self.total as f64 * work.sample() / time / self.sampler_gain) as u64;
        (self.total / divisor).min(affordable.max(tails::FULL_BUDGET / divisor))
    }
}

/// The samples that give the derivatives in unperturbed inputs.
pub fn filler_samples(run: &Run<'_>) -> u64 {
    (run.samples() / 16).max(4)
}

/// Their cost, if they come through the loss's draws. Neither half then has more than √2 times its least error.
pub fn draws_budget(run: &Run<'_>) -> u64 {
    run.samples() / 2
}

/// The part of [`Run::samples`] that is left for an estimator which takes it as a bound on the cost.
fn cost_bound(run: &Run<'_>) -> u64 {
    if run.may_reach_draws() {
        return run.samples() - draws_budget(run);
    }
    let fills = run.dimensions() < run.point().len() && run.offers().gradients;
    let reserve = if fills { filler_samples(run) * gradient_cost(run) as u64 } else { 0 };
    run.samples() - reserve.min(run.samples() / 2)
}
