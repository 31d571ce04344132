//! Choosing an estimator.

use std::f64::consts::TAU;

use mollifier_core::{Result, Run, Warning};

use crate::corrected::Pilot;
use crate::crossing::{self, Aim, Findings};
use crate::estimator::gradient_cost;
use crate::smoothing::cost_bound;
use crate::vector::{difference, dot};
use crate::{Estimate, Estimator, Pathwise, Score};

/// The estimator that promises the least variance for this loss at this cost. The samples bound the cost.
///
/// With one or two inputs, without derivatives, on a GPU, or below a cost of 512, it takes [`Score`] at once. Otherwise a pilot
/// of at most a sixth of the cost compares `score`, `corrected`, `crossing` and `pathwise`, and its samples are not used
/// again. `pathwise` is a candidate only if every condition that depends on the inputs was seen to flip without a jump.
/// After a hidden jump, neither it nor `crossing` is.
#[derive(Clone, Copy, Debug, Default)]
pub struct Auto;

const LEAST_FOR_PILOT: u64 = 512;
/// A pilot is small and noisy, so a rival must seem this much better than `score`.
const MARGIN: f64 = 1.5;

#[derive(Clone, Copy)]
enum Choice {
    Score,
    Corrected,
    Crossing,
    Pathwise,
}

fn chosen(name: &str, reason: &str, estimate: Estimate) -> Estimate {
    Estimate { choice: Some(format!("{name}, because {reason}")), ..estimate }
}

/// Why there is no point in a pilot.
fn plain_reason(run: &Run<'_>, budget: u64) -> Option<&'static str> {
    match () {
        () if !run.is_gaussian() => Some("the noise is not Gaussian"),
        () if !run.offers().gradients => Some("the loss gives only values"),
        () if run.offers().on_gpu => Some("a pilot cannot run on a GPU"),
        () if run.dimensions() <= 2 => Some("it is hard to beat with one or two inputs"),
        () if budget < LEAST_FOR_PILOT.max(128 * gradient_cost(run) as u64) => {
            Some("there are too few samples for a pilot")
        }
        () => None,
    }
}

/// The variance of the values along the survey's circles.
fn value_variance(survey: &Findings) -> f64 {
    // Probes a quarter turn apart are independent.
    let changes = survey.values.windows(4).map(|window| difference(&window[0], &window[3]));
    changes.map(|change| dot(&change, &change)).sum::<f64>() / (2.0 * survey.values.len() as f64)
}

/// The candidates, with the squared error in `z` that each would leave.
fn candidates(run: &Run<'_>, pilot: &Pilot, survey: Option<&Findings>, budget: f64) -> Vec<(Choice, f64)> {
    // Evenly spread points gain about this much over mirrored pairs, at a thousand samples.
    let dimensions = run.dimensions() as f64;
    let per_variance = 2.0 * (dimensions + 1.0) / (12.0 / dimensions).max(1.0) / budget;
    // A few pairs can all miss a jump that the circles found.
    let jumps = survey.filter(|survey| survey.sites.values().any(|tally| tally.jumps > 0));
    let floor = jumps.map_or(0.0, |survey| value_variance(survey).min(survey.energy / survey.length) / 4.0);
    let mut candidates = vec![
        (Choice::Score, per_variance * pilot.odd_variance.max(floor) / MARGIN),
        (Choice::Corrected, per_variance * pilot.residual_variance.max(floor)),
    ];
    let Some(survey) = survey.filter(|survey| survey.hidden_jump.is_none() && survey.unresolved == 0) else {
        return candidates;
    };
    if survey.length >= TAU && survey.sites.values().all(|tally| tally.crossings > 0 && tally.jumps == 0) {
        candidates.insert(0, (Choice::Pathwise, pilot.gradient_variance * gradient_cost(run) / budget));
    } else if !is_dense(survey.cost as f64 / survey.length, budget) {
        // On a tie, as when the pilot saw nothing at all, the first wins: circles find a rare boundary sooner.
        candidates
            .insert(0, (Choice::Crossing, crossing::predicted_variance(run, survey, pilot.gradient_variance, budget)));
    }
    candidates
}

/// Whether the budget would pay for only a few circles. A pilot then says too little about their cost and variance.
fn is_dense(cost_per_radian: f64, budget: f64) -> bool {
    cost_per_radian * TAU > budget / 8.0
}

impl Estimator for Auto {
    fn name(&self) -> &str {
        "auto"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let (budget, start) = (cost_bound(run), run.cost());
        if let Some(reason) = plain_reason(run, budget) {
            return Ok(chosen("score", reason, Score.estimate(&mut run.part(budget))?));
        }
        let pilot = Pilot::run(run, (budget / (42 * gradient_cost(run) as u64)).clamp(3, 64))?;
        let survey = run.offers().conditions.then(|| crossing::survey(run, (budget / 12).min(2000))).transpose()?;
        let left = budget - (run.cost() - start).min(budget / 2);
        let candidates = candidates(run, &pilot, survey.as_ref(), left as f64);
        let best = candidates.iter().copied().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Choice::Score, |best| best.0);
        let is_hidden = survey.as_ref().is_some_and(|survey| survey.hidden_jump.is_some());
        Ok(match (best, survey) {
            (Choice::Crossing, Some(survey)) => {
                chosen("crossing", "the boundaries are few", crossing::finish(run, &survey, left, Aim::Gradient)?.0)
            }
            (Choice::Pathwise, _) => {
                let mut estimate = Pathwise.estimate(&mut run.part(left / gradient_cost(run) as u64))?;
                estimate.warnings.retain(|warning| *warning != Warning::BlindToJumps);
                chosen("pathwise", "the recorded conditions show no jump", estimate)
            }
            (Choice::Corrected, _) => {
                chosen("corrected", "derivatives explain much of the loss", pilot.finish(run, left)?)
            }
            _ => {
                let reason =
                    if is_hidden { "the loss hides a jump" } else { "nothing did clearly better in the pilot" };
                chosen("score", reason, Score.estimate(&mut run.part(left))?)
            }
        })
    }
}
