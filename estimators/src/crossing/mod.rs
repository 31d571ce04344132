//! The pathwise gradient plus the jumps, located on the program's own conditions.

mod arcs;
mod gap;
mod lock_step;
mod walker;

use std::f64::consts::{FRAC_PI_2, TAU};

use arcs::Arcs;
use lock_step::Team;
use mollifier_core::{Error, Precision, Result, Run, Warning};
use walker::Walk;

use crate::budget::Budget;
use crate::checks::agreement::{confirm_unanimous, disagree};
use crate::checks::tails::{self, Tails};
use crate::checks::{Sought, derivatives_miss_a_change};
use crate::conditions::{FINE_BRACKET, Findings, Inspection};
use crate::doubts::{Scale, scales, unanimous};
use crate::estimator::{gradient_cost, need_gaussian};
use crate::vector::norm;
use crate::{Estimate, Estimator};

/// `E[∇f] + √(π/2)/(σL)·E[Σ (f₊ − f₋)·ν]`, where the sum is over the crossings on an arc of length `L`.
///
/// For independent standard normal `a` and `b`, every point of `z(θ) = a·cos θ + b·sin θ` is standard normal, and
/// Rice's formula turns the integral over the jumps into that sum. `ν` is the unit gradient of the margin of the
/// condition that flips, and `f₊` is the loss on the side that it points to.
///
/// Its error does not grow with the number of inputs when the boundaries are few and flat. It loses to [`Score`] with
/// one or two inputs and where boundaries are dense. Two crossings between the same probes can hide each other, which
/// leaves a small bias. The samples bound its cost on average: every arc is finished, since stopping early would favour
/// the cheap ones. It warns where the values show a jump that no condition accounts for, or one that arcs seldom reach.
///
/// [`Score`]: crate::Score
#[derive(Clone, Copy, Debug, Default)]
pub struct Crossing;

/// Fewer arcs would give the standard error too roughly, so they are shortened until the budget pays for this many.
const LEAST_ARCS: f64 = 16.0;
/// About what one crossing costs: three probes and a gradient.
const CROSSING_COST: f64 = 6.0;

/// The most cost of a survey, however large the budget: its runs are recorded one after another, on one thread.
pub(crate) const LONGEST_SURVEY: u64 = 2000;

/// The brackets around the crossings take up at most this share of an arc. The smooth change across them is counted
/// twice, which biases the gradient by less than half that share.
const BRACKETED_SHARE: f64 = 5e-3;

/// Walks more circles, until those of `total` have cost `cost_limit`.
pub(crate) fn survey(run: &mut Run<'_>, mut total: Findings, cost_limit: u64) -> Result<Findings> {
    /// A circle is expected to end within the limit if this many times the mean cost of those before is left.
    const HEADROOM: f64 = 1.25;
    while total.cost < cost_limit {
        let walk = Walk { length: TAU, bracket: FINE_BRACKET, cost_limit: cost_limit - total.cost };
        let circles = total.length / TAU;
        let will_end = walk.cost_limit as f64 * circles > HEADROOM * total.cost as f64;
        let team = if will_end { Team::new(1, total.most_conditions) } else { Team::SEQUENTIAL };
        run.part(walk.cost_limit).sequential().each_piece(
            1,
            |part, _| team.walk(part, 0..1, walk),
            |arcs| {
                for found in arcs {
                    total.add(&found);
                    total.values.extend(found.values);
                }
            },
        )?;
    }
    Ok(total)
}

/// The arcs that `budget` affords after what has been `seen`, and the expected cost of each.
fn choose_walk(run: &Run<'_>, seen: &Findings, budget: f64) -> (Walk, f64) {
    let per_radian = seen.cost as f64 / seen.length;
    let ends = 1.0 + 2.0 * gradient_cost(run);
    let affordable = (budget / LEAST_ARCS - ends).max(CROSSING_COST) / per_radian;
    // A whole circle has no ends, and its opposite crossings cancel much noise, so it is worth a little more.
    let length = if affordable > 0.8 * TAU { TAU } else { affordable };
    let density = (seen.crossings() as f64 / seen.length).max(1.0);
    let walk = Walk { length, bracket: (BRACKETED_SHARE / density).min(length / 100.0), cost_limit: u64::MAX };
    (walk, per_radian * length + if length < TAU { ends } else { 0.0 })
}

/// About the squared error in `z` that `budget` would leave.
pub(crate) fn predicted_variance(run: &Run<'_>, survey: &Findings, gradient_variance: f64, budget: f64) -> f64 {
    /// Many crossings come as if independently. Where a whole circle has only this many, the opposite ones cancel half
    /// of the variance: that fits `half-space`, `sphere` and `steered-pinball`, which have 2, 3 and 15.
    const FEW_CROSSINGS: f64 = 6.0;
    let (walk, cost) = choose_walk(run, survey, budget);
    let on_a_circle = (survey.crossings() as f64 / survey.length * TAU).max(2.0);
    let left = if walk.length < TAU { 1.0 } else { on_a_circle / (on_a_circle + FEW_CROSSINGS) };
    (left * FRAC_PI_2 * survey.energy / survey.length / walk.length + gradient_variance) * cost / budget
}

/// What the arcs are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Gradient,
    /// Also telling small jumps from none, which needs closer brackets.
    Diagnosis,
}

/// About how many independent samples pass a boundary a few σ out as often as the arcs of `budget` do.
pub(crate) fn like_samples(budget: f64) -> f64 {
    budget / 6.0
}

/// Spends `budget` on arcs.
fn walk_arcs(run: &mut Run<'_>, survey: &Findings, budget: u64, aim: Aim) -> Result<Arcs> {
    let start = run.cost();
    let mut arcs = Arcs::new(run, survey);
    // Each stage corrects the guess at the cost. Their weights are fixed beforehand, so that this adds no bias.
    for (share, spent_after) in [(0.15, 0.15), (0.35, 0.5), (0.5, 0.98)] {
        let mut seen = arcs.found.clone();
        seen.add(survey);
        let (mut walk, cost) = choose_walk(run, &seen, budget as f64);
        if aim == Aim::Diagnosis {
            walk.bracket = FINE_BRACKET;
        }
        let left = spent_after * budget as f64 - (run.cost() - start) as f64;
        let count = ((left / cost).round() as u64).max((LEAST_ARCS * share).round() as u64);
        let part = run.part(left as u64);
        let team = if part.is_accelerated() { Team::for_a_gpu } else { Team::new }(count, seen.most_conditions);
        arcs.add(&part, (walk, team), count, (64.0 * share) as u64, share)?;
    }
    Ok(arcs)
}

/// An estimate from derivatives if they agree with the values of the same samples, and else one from those values.
pub(crate) struct Checked {
    pub estimate: Estimate,
    pub agrees: bool,
}

/// The arcs' estimate with an honest interval on each entry, and whether the probes' values agree with it.
fn conclude(run: &mut Run<'_>, arcs: &Arcs) -> Result<(Estimate, Vec<Scale>, bool)> {
    let mut estimate = arcs.estimate();
    // The largest of some hundred normal deviations is about three times their root mean square.
    let scales = scales(&estimate, run.sigma(), run.epsilon(), |k| arcs.excursions[k] / 3.0);
    let bias = if arcs.found.crossings() > 0 { BRACKETED_SHARE / 2.0 } else { 0.0 };
    // An arc's score is skewed, so when a few dozen are all low, so is their spread. Half the values' own spread is
    // added to make up for that.
    let by_values = arcs.by_values();
    let least_error = 0.5 / (by_values.iter().len() as f64).sqrt();
    let loosened = |scale: &Scale| Scale { rounding: scale.rounding + (bias + least_error) * scale.spread, ..*scale };
    let slack: Vec<Scale> = scales.iter().map(loosened).collect();
    let agrees = !disagree(&arcs.by_derivatives(), &by_values, run.sigma(), &slack);
    let mut entries = unanimous(&estimate, run.sigma(), &scales);
    // Arcs that all cross one flat boundary agree too, and the estimate already allows for those that might not.
    entries.retain(|&entry| !arcs.has_jumps_in(entry));
    if estimate.warnings.contains(&Warning::Flat) {
        estimate.allow_for_unseen(&entries, run.sigma(), &scales);
    } else {
        confirm_unanimous(run, &mut estimate, &entries, &scales)?;
    }
    for ([low, high], derivative) in estimate.interval.iter_mut().zip(&estimate.gradient) {
        *low -= bias * derivative.abs();
        *high += bias * derivative.abs();
    }
    Ok((estimate, scales, agrees))
}

/// Spends `budget` on arcs and on a look at the tails, for `auto`.
pub(crate) fn checked(run: &mut Run<'_>, survey: &Findings, budget: u64) -> Result<Checked> {
    let probes = tails::cost(run, budget);
    let arcs = walk_arcs(run, survey, budget - probes, Aim::Gradient)?;
    let (mut estimate, scales, agrees) = conclude(run, &arcs)?;
    if !agrees {
        estimate = arcs.score();
        estimate.allow_for_unseen(&unanimous(&estimate, run.sigma(), &scales), run.sigma(), &scales);
    }
    if let Some(tails) = Tails::probe(run, probes, like_samples(budget as f64) as u64, None)? {
        tails.allow_for(&mut estimate, run.sigma(), |k| arcs.excursions[k]);
    }
    Ok(Checked { estimate, agrees })
}

/// The estimate from `budget`, pilot included. Also what its arcs found, with each place's sum scaled to its part of the
/// gradient.
pub(crate) fn locate(run: &mut Run<'_>, budget: Budget, aim: Aim) -> Result<(Estimate, Findings)> {
    /// This pays for a survey and [`LEAST_ARCS`] arcs with one crossing each.
    const LEAST_BUDGET: u64 = 256;
    /// The survey and the visits each take one part in this many of the cost, which leaves most to the arcs.
    const SURVEY_PARTS: u64 = 10;
    const VISIT_PARTS: u64 = 32;
    need_gaussian(&Crossing, run)?;
    if !run.offers().conditions {
        let reason = match run.precision() {
            Precision::F64 => {
                "needs a loss over `Real<B>` or under Python's `branchy`, on the CPU, whose conditions it can record; \
                 use `score`"
            }
            _ => "records conditions in f64 only; use that precision, or `score`",
        };
        return Err(Error::unsupported("`crossing`", reason));
    }
    if run.samples() < LEAST_BUDGET {
        return Err(Error::invalid(
            "samples",
            format!("must be at least {LEAST_BUDGET} for `crossing`, but is {}", run.samples()),
        ));
    }
    let survey = survey(run, Findings::default(), (budget.total / SURVEY_PARTS).min(LONGEST_SURVEY))?;
    let inspection = Inspection::run(run, &survey, (budget.total / VISIT_PARTS).min(LONGEST_SURVEY))?;
    let hides_a_jump = derivatives_miss_a_change(run, budget.total, Sought::Unrecorded(&survey.kinks()))?;
    let left = budget.left(run);
    let arcs = walk_arcs(run, &survey, left, aim)?;
    let (mut estimate, _, agrees) = conclude(run, &arcs)?;
    // Crossings that are rare or left out would account for a disagreement, and have their own warnings.
    if hides_a_jump || !agrees && estimate.warnings.iter().all(|warning| *warning == Warning::Flat) {
        estimate.warn(Warning::UnrecordedJump);
    }
    let samples = like_samples(left as f64);
    let errors = run.to_noise(&estimate.std_error);
    let std_error = norm(&errors) / (errors.len() as f64).sqrt();
    let missed = inspection.missed_by(samples, std_error).map(|event| event.place);
    for place in missed.chain(inspection.uncounted(samples)) {
        estimate.warn(Warning::rare_branch(place));
    }

    let mut found = arcs.found;
    let scale = FRAC_PI_2.sqrt() / found.length;
    found.places.values_mut().flat_map(|tally| &mut tally.sum).for_each(|sum| *sum *= scale);
    Ok((estimate, found))
}

impl Estimator for Crossing {
    fn name(&self) -> &str {
        "crossing"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        locate(run, Budget::of(run), Aim::Gradient).map(|(estimate, _)| estimate)
    }
}
