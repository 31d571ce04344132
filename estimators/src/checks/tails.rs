//! Looking just beyond the samples, for a cliff or a penalty that all of them missed.
//!
//! A thousand samples go about 3σ in any one direction, and a large jump at 3.3σ can outweigh all that they saw. A few
//! mirrored pairs at twice the σ pass that point in nearly every direction. They have next to no importance weight, so
//! they do not enter the estimate: they only widen its interval.

use mollifier_core::internal::{Concentration, Sampling, Spreads};
use mollifier_core::{Moments, Plan, Result, Run, Sampler};

use crate::Estimate;
use crate::budget::sampler_gain;
use crate::doubts::{Scale, reach_of, scales_of};

/// Below this cost, too few pairs could be spared to find anything.
pub const LEAST_BUDGET: u64 = 256;
/// From this cost on there are 32 pairs, which find a flat cliff at 3.3σ in 96 runs of 100.
pub const FULL_BUDGET: u64 = 1024;
/// No input is moved further than this beyond the samples' own reach, to stay where the loss is likely to be defined.
const BEYOND: f64 = 0.5;
/// The far values of a cubic are `scale³` times the near ones. They must pass that by this factor to count.
const SURPRISE: f64 = 1.5;
/// With many inputs, all far pairs lie outside the shell that holds the noise. If more than this share of them are
/// large, they have met the outside of that shell, which has no chance at all, and not a cliff.
const MOST_AT_A_CLIFF: f64 = 0.4;

/// The evaluations to set aside from `budget`. With one or two inputs, the samplers themselves go far into the tails.
pub fn cost(run: &Run<'_>, budget: u64) -> u64 {
    let applies = run.dimensions() > 2 && run.is_gaussian() && budget >= LEAST_BUDGET;
    // Where evenly spread points gain much, so does each that is left to them.
    let most = ((budget as f64 / 64.0 / sampler_gain(run, budget as f64)) as u64).clamp(64, 128);
    // Sobol points come in eight replicates of pairs, and multiples of 16 keep those whole.
    if applies && run.probes_tails() { (budget / 16).clamp(16, most) / 16 * 16 } else { 0 }
}

/// How much wider than the noise to draw, to look beyond what `samples` reach, and the limit in each coordinate. At a
/// thousand samples they are 2 and 4.2.
pub fn widening(samples: u64) -> [f64; 2] {
    let reach = reach_of(samples.max(FULL_BUDGET));
    [2.0 * reach / reach_of(FULL_BUDGET), reach + BEYOND]
}

/// What two more pairs with this odd part, at the edge of the samples, would add to a gradient in the noise.
pub fn two_more(odd: f64, samples: u64) -> f64 {
    4.0 * odd / samples as f64 * reach_of(samples)
}

/// Takes the sums of some far pairs.
type FarSums<'a> = &'a dyn Fn(&mut Run<'_>, Sampling) -> Result<Moments>;

/// For each output, the odd part of the loss across far pairs, less a linear model.
pub struct Tails {
    residuals: Vec<Concentration>,
    own: Vec<Concentration>,
    scales: Vec<Scale>,
    samples: u64,
}

impl Tails {
    /// Spends `cost` beyond the reach of `samples`. `control` is the model's gradient. It is nothing if the loss fails,
    /// or there is nothing to spend.
    pub fn probe(run: &mut Run<'_>, cost: u64, samples: u64, control: Option<&[f64]>) -> Result<Option<Self>> {
        Self::probe_with(run, cost, samples, &|part, _| {
            let [scale, limit] = widening(samples);
            let plan = Plan::new(cost).score().prefer(Sampler::Mirrored).widened(scale, limit);
            part.sums(&if let Some(control) = control { plan.control(control) } else { plan })
        })
    }

    /// The same with the residuals that `sums` finds on the far pairs.
    pub fn probe_with(run: &mut Run<'_>, cost: u64, samples: u64, sums: FarSums<'_>) -> Result<Option<Self>> {
        if cost == 0 {
            return Ok(None);
        }
        let sampling = Sampling { widening: Some(widening(samples)), groups: 8, ..Sampling::pairs(cost) };
        let mut part = run.part(cost);
        let Some(moments) = run.tentatively(|| sums(&mut part, sampling))? else { return Ok(None) };
        let scales = scales_of(&moments, &Estimate::from_groups(&moments.value(), &moments.score()));
        let Spreads { scored, own, .. } = moments.spreads().clone();
        Ok(Some(Self { residuals: scored, own, scales, samples }))
    }

    /// Whether the model gives the odd part of this output, far out too.
    pub fn fits(&self, output: usize) -> bool {
        self.residuals[output].largest() <= self.scales[output].rounding
    }

    /// What a cliff among the `far` residuals could add in the noise, where the samples' largest was `near`.
    fn error(&self, far: Concentration, near: f64, rounding: f64) -> f64 {
        let growth = SURPRISE * widening(self.samples)[0].powi(3);
        let is_cliff = far.largest() > growth * near + rounding && far.carry_the_sum() <= MOST_AT_A_CLIFF * far.count();
        if is_cliff { two_more(far.largest(), self.samples) } else { 0.0 }
    }

    /// The same for one of the estimator's own lists of residuals.
    pub fn error_of_own(&self, number: usize, near: f64, rounding: f64) -> f64 {
        self.error(self.own[number], near, rounding)
    }

    /// Widens `estimate` if a far pair is out of all proportion to the samples, whose largest residual is
    /// `near(output)`. Returns whether one was.
    pub fn allow_for(&self, estimate: &mut Estimate, sigma: &[f64], near: impl Fn(usize) -> f64) -> bool {
        let error = |k: usize| self.error(self.residuals[k], near(k), self.scales[k].rounding);
        let errors: Vec<f64> = (0..self.residuals.len()).map(error).collect();
        let is_surprised = errors.iter().any(|&error| error > 0.0);
        if is_surprised {
            estimate.widen(&(0..estimate.gradient.len()).collect::<Vec<_>>(), sigma, |k| errors[k]);
            estimate.warn_if_notable(sigma, &errors);
        }
        is_surprised
    }
}
