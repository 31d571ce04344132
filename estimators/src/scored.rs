//! The score estimate with a control and importance sampling, and how it and its relatives are finished: with their tails
//! checked.

use mollifier_core::internal::Concentration;
use mollifier_core::{Groups, Moments, Plan, Result, Run, Sampler, Warning};

use crate::Estimate;
use crate::checks::tails::{self, Tails};
use crate::doubts::{has_rare_values, scales_of, unanimous};

/// What a pilot has found that lowers the variance. It is unbiased whatever they are.
#[derive(Clone, Debug, Default)]
pub struct Scored<'a> {
    /// The gradient of a linear model to subtract.
    pub control: Option<&'a [f64]>,
    /// Points of the standard noise to sample around.
    pub centers: Vec<Vec<f64>>,
    /// Whether it takes mirrored pairs even where evenly spread points are the default.
    pub prefers_pairs: bool,
}

/// What the pairs beyond the samples showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beyond {
    /// Nothing, or there were none.
    Usual,
    Surprising,
    /// The loss failed there.
    Undefined,
}

impl Scored<'_> {
    pub fn estimate(self, run: &mut Run<'_>, budget: u64) -> Result<(Estimate, Beyond)> {
        let probes = tails::cost(run, budget);
        let samples = budget - probes;
        let plan = Plan::new(samples).score().importance(self.centers);
        let plan = if self.prefers_pairs { plan.prefer(Sampler::Mirrored) } else { plan };
        let plan = if let Some(control) = self.control { plan.control(control) } else { plan };
        let moments = run.part(samples).sums(&plan)?;
        let tails = Tails::probe(run, probes, samples, self.control)?;
        Ok(conclude(run, &moments, Estimate::from_spread(&moments, &moments.score()), tails.as_ref(), probes))
    }
}

/// How many times less variance `gradient` has than the plain score of the same samples, which would have multiplied the
/// numbers `scored`. It is 1 where neither has any.
pub fn gain_over_score(run: &Run<'_>, moments: &Moments, scored: &[Concentration], gradient: &Groups) -> f64 {
    let deviation = scored.iter().map(Concentration::rms).fold(0.0, f64::hypot);
    let errors = gradient.std_error();
    let in_noise = errors.iter().zip(run.sigma().iter().cycle()).map(|(error, sigma)| error * sigma / deviation);
    let variance: f64 = in_noise.filter(|error| !error.is_nan()).map(|error| error * error).sum();
    let units = moments.samples() as f64 / moments.members() as f64;
    if deviation.is_normal() { (run.dimensions() as f64 + 1.0) / units / variance } else { 1.0 }
}

/// Allows for what the samples of `moments` may have missed, after `probes` were spent on the `tails`.
pub fn conclude(
    run: &Run<'_>,
    moments: &Moments,
    mut estimate: Estimate,
    tails: Option<&Tails>,
    probes: u64,
) -> (Estimate, Beyond) {
    let scales = scales_of(moments, &estimate);
    // A rare draw shows in a pair's mean long before it falls between the pair's two samples.
    if run.is_noisy() && has_rare_values(moments, &moments.spreads().values, &scales) {
        estimate.warn(Warning::RareEvents);
    }

    let is_exact = |entry: &usize| {
        let output = entry / run.point().len();
        scales[output].spread > 0.0 && tails.is_some_and(|tails| tails.fits(output))
    };
    let (exact, unconfirmed): (Vec<_>, Vec<_>) =
        unanimous(&estimate, run.sigma(), &scales).into_iter().partition(is_exact);
    estimate.widen(&exact, run.sigma(), |k| scales[k].rounding);
    estimate.allow_for_unseen(&unconfirmed, run.sigma(), &scales);

    let Some(tails) = tails else {
        return (estimate, if probes > 0 { Beyond::Undefined } else { Beyond::Usual });
    };
    let spreads = moments.spreads();
    let near = |k: usize| spreads.unweighted.get(k).or(spreads.scored.get(k)).map_or(0.0, Concentration::largest);
    let is_surprised = tails.allow_for(&mut estimate, run.sigma(), near);
    estimate.samples += probes;
    (estimate, if is_surprised { Beyond::Surprising } else { Beyond::Usual })
}
