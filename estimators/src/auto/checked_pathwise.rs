//! The pathwise estimate, held against the values of its own samples.

use mollifier_core::internal::Concentration;
use mollifier_core::{Plan, Result, Run, Warning};

use crate::Estimate;
use crate::checks::agreement::{CONFIRMATION_COST, confirm_unanimous, disagree};
use crate::checks::tails::{self, Tails};
use crate::crossing::Checked;
use crate::doubts::{has_rare_values, rare_slopes, scales_of, unanimous};
use crate::estimator::gradient_cost;

/// The same samples also give the score estimate with this `control`. It takes the place of the whole gradient if the
/// two disagree, and of each entry that a few large derivatives carry.
pub fn estimate(run: &mut Run<'_>, budget: u64, control: &[f64]) -> Result<Checked> {
    let probes = tails::cost(run, budget);
    let samples = budget.saturating_sub(probes + CONFIRMATION_COST) / gradient_cost(run) as u64;
    let moments = run.part(samples).sums(&Plan::new(samples).score().gradients().control(control))?;
    let mut by_derivatives = moments.pathwise();
    let mut by_values = moments.score();
    let inputs = run.point().len();
    // An unperturbed input has no score, and is filled in later.
    by_derivatives = by_derivatives.map(by_derivatives.width(), |_, derivatives, out| {
        for (entry, out) in out.iter_mut().enumerate() {
            *out = if run.sigma()[entry % inputs] > 0.0 { derivatives[entry] } else { f64::NAN };
        }
    });
    let scales = scales_of(&moments, &Estimate::from_groups(&moments.value(), &by_derivatives));
    let agrees = !disagree(&by_derivatives, &by_values, run.sigma(), &scales);
    let rare = rare_slopes(&moments, &scales);
    if agrees {
        let derivatives: Vec<&[f64]> = by_derivatives.iter().map(|(_, derivatives)| derivatives).collect();
        by_values = by_values.map(by_values.width(), |group, score, out| {
            out.copy_from_slice(derivatives[group]);
            rare.iter().for_each(|&entry| out[entry] = score[entry]);
        });
    }
    let mut estimate = Estimate {
        sampler: Some(moments.sampler()),
        samples: moments.samples(),
        ..Estimate::from_groups(&moments.value(), &by_values)
    };
    if moments.is_flat() {
        estimate.warn(Warning::Flat);
    } else if has_rare_values(&moments, &moments.spreads().scored, &scales) && !(agrees && rare.is_empty()) {
        estimate.warn(Warning::RareEvents);
    }
    let entries = unanimous(&estimate, run.sigma(), &scales);
    confirm_unanimous(run, &mut estimate, &entries, &scales)?;
    if let Some(tails) = Tails::probe(run, probes, samples, Some(control))? {
        let near = |k: usize| moments.spreads().scored.get(k).map_or(0.0, Concentration::largest);
        tails.allow_for(&mut estimate, run.sigma(), near);
    }
    Ok(Checked { estimate, agrees })
}
