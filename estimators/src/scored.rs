//! The score estimate as `auto` and `corrected` finish with it: with a control, importance sampling, and its tails
//! checked.

use mollifier_core::internal::Concentration;
use mollifier_core::{Plan, Result, Run, Warning};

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
        let plan = if let Some(control) = self.control { plan.control(control) } else { plan };
        let moments = run.part(samples).sums(&plan)?;
        let mut estimate = Estimate::from_spread(&moments, &moments.score());
        let scales = scales_of(&moments, &estimate);
        // A rare draw shows in a pair's mean long before it falls between the pair's two samples.
        if run.is_noisy() && has_rare_values(&moments, &moments.terms().values, &scales) {
            estimate.warn(Warning::RareEvents);
        }

        let tails = Tails::probe(run, probes, samples, self.control)?;
        let is_exact = |entry: &usize| {
            let output = entry / run.point().len();
            scales[output].spread > 0.0 && tails.as_ref().is_some_and(|tails| tails.fits(output))
        };
        let (exact, unconfirmed): (Vec<_>, Vec<_>) =
            unanimous(&estimate, run.sigma(), &scales).into_iter().partition(is_exact);
        estimate.widen(&exact, run.sigma(), |k| scales[k].rounding);
        estimate.allow_for_unseen(&unconfirmed, run.sigma(), &scales);

        let Some(tails) = tails else {
            return Ok((estimate, if probes > 0 { Beyond::Undefined } else { Beyond::Usual }));
        };
        let terms = moments.terms();
        let near = |k: usize| terms.unweighted.get(k).or(terms.scored.get(k)).map_or(0.0, Concentration::largest);
        let is_surprised = tails.allow_for(&mut estimate, run.sigma(), near);
        estimate.samples += probes;
        Ok((estimate, if is_surprised { Beyond::Surprising } else { Beyond::Usual }))
    }
}
