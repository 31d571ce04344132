//! The pathwise gradient plus the jumps, located on the program's own conditions.

mod arc;

use std::f64::consts::{FRAC_PI_2, TAU};

pub(crate) use arc::Findings;
use arc::Walk;
use mollifier_core::{Error, Groups, Precision, Result, Run, Unit, Warning};

use crate::estimator::{gradient_cost, need_gaussian};
use crate::smoothing::cost_bound;
use crate::vector::{add_scaled, distance, norm};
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
/// the cheap ones.
///
/// [`Score`]: crate::Score
#[derive(Clone, Copy, Debug, Default)]
pub struct Crossing;

const LEAST_ARCS: f64 = 16.0;
/// About what one crossing costs: three probes and a gradient.
const CROSSING_COST: f64 = 6.0;

/// Across so narrow a bracket, even a small jump stands out from the slope.
const FINE_BRACKET: f64 = 1e-6;

/// Walks circles until `cost_limit` is spent.
pub(crate) fn survey(run: &mut Run<'_>, cost_limit: u64) -> Result<Findings> {
    let mut total = Findings::default();
    while total.cost < cost_limit {
        let walk = Walk { length: TAU, bracket: FINE_BRACKET, cost_limit: cost_limit - total.cost };
        run.part(walk.cost_limit).each_unit(
            1,
            |unit| walk.run(unit),
            |found| {
                total.add(&found);
                total.values.extend(found.values);
            },
        )?;
    }
    Ok(total)
}

/// The arcs that `budget` affords after what has been `seen`, and the expected cost of each.
fn choose_walk(run: &Run<'_>, seen: &Findings, budget: f64) -> (Walk, f64) {
    let (per_radian, ends) = (seen.cost as f64 / seen.length, 1.0 + 2.0 * gradient_cost(run));
    let affordable = (budget / LEAST_ARCS - ends).max(CROSSING_COST) / per_radian;
    // A whole circle has no ends, and its opposite crossings cancel much noise, so it is worth a little more.
    let length = if affordable > 0.8 * TAU { TAU } else { affordable };
    let density = (seen.crossings() as f64 / seen.length).max(1.0);
    let walk = Walk { length, bracket: (5e-3 / density).min(length / 100.0), cost_limit: u64::MAX };
    (walk, per_radian * length + if length < TAU { ends } else { 0.0 })
}

/// The squared error in `z` that `budget` would leave, if crossings came independently.
pub(crate) fn predicted_variance(run: &Run<'_>, survey: &Findings, gradient_variance: f64, budget: f64) -> f64 {
    let (walk, cost) = choose_walk(run, survey, budget);
    (FRAC_PI_2 * survey.energy / survey.length / walk.length + gradient_variance) * cost / budget
}

/// What the arcs are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Gradient,
    /// Also telling small jumps from none, which needs closer brackets.
    Diagnosis,
}

/// One arc's estimate: the values and then the gradient. Also the jumps' part of that gradient.
fn arc_term(unit: &Unit<'_>, found: &Findings, outputs: usize, dimensions: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut values, mut slopes) = (vec![0.0; outputs], vec![0.0; outputs * dimensions]);
    found.values.iter().for_each(|probe| add_scaled(&mut values, 1.0 / found.values.len() as f64, probe));
    found.sites.values().for_each(|tally| add_scaled(&mut slopes, FRAC_PI_2.sqrt() / found.length, &tally.sum));
    let mut jumps = vec![0.0; found.gradient.len()];
    let rows = jumps.chunks_mut(found.gradient.len() / outputs);
    rows.zip(slopes.chunks(dimensions)).for_each(|(row, slope)| unit.to_inputs(slope, row));
    values.extend(jumps.iter().zip(&found.gradient).map(|(jump, smooth)| jump + smooth));
    (values, jumps)
}

/// Spends `budget` on arcs. Also returns what they found, with each site's sum scaled to its part of the gradient.
pub(crate) fn finish(run: &mut Run<'_>, survey: &Findings, budget: u64, aim: Aim) -> Result<(Estimate, Findings)> {
    let (outputs, dimensions, start) = (run.outputs(), run.dimensions(), run.cost());
    let width = outputs * (1 + run.point().len());
    let (mut terms, mut total, mut jumps, mut probes) = (Groups::new(width), Findings::default(), Jumps::default(), 0);
    // Each stage corrects the guess at the cost. Their weights are fixed beforehand, so that this adds no bias.
    for (share, spent_after) in [(0.15, 0.15), (0.35, 0.5), (0.5, 0.98)] {
        let mut seen = total.clone();
        seen.add(survey);
        let (mut walk, cost) = choose_walk(run, &seen, budget as f64);
        if aim == Aim::Diagnosis {
            walk.bracket = FINE_BRACKET;
        }
        let left = spent_after * budget as f64 - (run.cost() - start) as f64;
        let count = ((left / cost).round() as u64).max((LEAST_ARCS * share).round() as u64);
        let (groups, mut next) = (count.min((64.0 * share) as u64) as usize, 0);
        let mut sums = vec![(0.0, vec![0.0; width]); groups];
        let arc =
            |unit: &mut Unit<'_>| walk.run(unit).map(|found| (arc_term(unit, &found, outputs, dimensions), found));
        run.part(left as u64).each_unit(count, arc, |((term, jump), found)| {
            sums[next].0 += 1.0;
            add_scaled(&mut sums[next].1, 1.0, &term);
            (next, probes) = ((next + 1) % groups, probes + found.values.len() as u64);
            jumps.add(jump);
            total.add(&found);
        })?;
        for (arcs, sum) in &sums {
            terms.push(share * arcs / count as f64, |out| add_scaled(out, 1.0 / arcs, sum));
        }
    }
    let scale = FRAC_PI_2.sqrt() / total.length;
    total.sites.values_mut().flat_map(|tally| &mut tally.sum).for_each(|sum| *sum *= scale);

    let mut estimate =
        Estimate { samples: probes, ..Estimate::new(&terms.slice(0..outputs), &terms.slice(outputs..width)) };
    if total.crossings() == 0 && norm(&estimate.gradient) == 0.0 {
        estimate = estimate.with_warning(Warning::Flat);
    }
    if total.unresolved > 0 {
        estimate = estimate.with_warning(Warning::Unresolved(total.unresolved));
    }
    Ok((jumps.widen(estimate), total))
}

/// Finds out whether nearly all arcs gave the same jump term, by a majority vote that needs no memory of them.
#[derive(Default)]
struct Jumps {
    arcs: f64,
    common: Vec<f64>,
    /// The arcs that gave the common term, less those that did not.
    lead: f64,
}

impl Jumps {
    fn add(&mut self, term: Vec<f64>) {
        self.arcs += 1.0;
        if self.lead == 0.0 {
            (self.common, self.lead) = (term, 1.0);
        } else {
            self.lead += if distance(&term, &self.common) <= 0.05 * norm(&self.common) { 1.0 } else { -1.0 };
        }
    }

    /// If fewer than five of `n` arcs differed, up to `3/n` more might have, unseen.
    fn widen(&self, mut estimate: Estimate) -> Estimate {
        if self.arcs - self.lead >= 10.0 || 2.0 * self.lead < self.arcs || norm(&self.common) == 0.0 {
            return estimate;
        }
        for ([low, high], term) in estimate.interval.iter_mut().zip(&self.common) {
            let (middle, reach) = (low.midpoint(*high), ((*high - *low) / 2.0).hypot(3.0 * term / self.arcs));
            (*low, *high) = (middle - reach, middle + reach);
        }
        estimate.with_warning(Warning::RareEvents)
    }
}

/// The estimate from `budget`, pilot included, and what its arcs found.
pub(crate) fn locate(run: &mut Run<'_>, budget: u64, aim: Aim) -> Result<(Estimate, Findings)> {
    const LEAST_BUDGET: u64 = 256;
    need_gaussian(&Crossing, run)?;
    if !run.offers().conditions {
        let reason = match run.precision() {
            Precision::F64 => "needs a loss over `Real<B>` on the CPU, whose conditions it can record; use `score`",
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
    let survey = survey(run, (budget / 10).min(2000))?;
    finish(run, &survey, budget.saturating_sub(survey.cost), aim)
}

impl Estimator for Crossing {
    fn name(&self) -> &str {
        "crossing"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        locate(run, cost_bound(run), Aim::Gradient).map(|(estimate, _)| estimate)
    }
}
