//! The score estimator, with each input credited only with the terms that it can reach.

use mollifier_core::internal::{Sampling, Structured, Term, Units, vectorized};
use mollifier_core::{Error, Moments, Result, Run, Sampler};

use crate::boundaries::intervals_of;
use crate::budget::Budget;
use crate::checks::tails::{self, Tails};
use crate::doubts::{few_carry, scales_of};
use crate::intervals::Intervals;
use crate::scored::{Beyond, conclude, gain_over_score};
use crate::structure::{need_own_symmetric_noise, structure_for};
use crate::vector::{norm, odd_parts};
use crate::{Estimate, Estimator};

/// For a loss `Σ fₖ`, the mean of `zᵢ/σ` times the sum of only those `fₖ(x + σz)` that input `i` can reach.
///
/// The terms, and a superset of the inputs of each, come from the form of the loss, which must be under `#[branchy]` or
/// Python's `branchy`. The other terms are independent of `zᵢ`, so it is unbiased even where the loss jumps. Its error
/// grows with the inputs of a term, and not with those of the loss. Over time steps, it is the reward-to-go. Where
/// terms have few inputs it takes Sobol points. It also takes the means over intervals of
/// [`Outcomes`](crate::Outcomes). A sample costs 1. It needs symmetric noise without correlation, and the CPU.
///
/// Source: Schulman, Heess, Weber and Abbeel (2015), "Gradient Estimation Using Stochastic Computation Graphs".
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Terms;

/// Sobol points gain where a term has at most this many inputs on average, from this many samples on.
const MOST_INPUTS_FOR_SOBOL: f64 = 8.0;
const LEAST_SAMPLES_FOR_SOBOL: u64 = 512;

/// How many inputs can reach a term, on average.
pub(crate) fn mean_inputs(structure: &Structured) -> f64 {
    structure.terms.iter().map(|term| term.inputs.len()).sum::<usize>() as f64 / structure.terms.len().max(1) as f64
}

pub(crate) fn takes_sobol_points(run: &Run<'_>, structure: &Structured, samples: u64) -> bool {
    run.dimensions() > 2 && samples >= LEAST_SAMPLES_FOR_SOBOL && mean_inputs(structure) <= MOST_INPUTS_FOR_SOBOL
}

/// Adds the scores of one output, from the odd parts of its terms.
///
/// A term adds to a running sum where a range of its inputs starts, and leaves it where that ends. So the time does not
/// grow with the length of the ranges.
fn credit<'t>(
    run: &Run<'_>,
    output: usize,
    terms: impl Iterator<Item = (&'t Term, &'t [f64])>,
    score: &[f64],
    units: &mut Units<'_>,
) {
    let count = units.count();
    let mut changes: Vec<(usize, f64, &[f64])> = Vec::new();
    for (term, odd) in terms {
        changes.extend(term.inputs.ranges().flat_map(|range| [(range.start, 1.0, odd), (range.end, -1.0, odd)]));
    }
    // Terms leave before others enter, so that the sum can start afresh.
    changes.sort_by_key(|&(input, sign, _)| (input, sign > 0.0));
    let mut changes = changes.into_iter().peekable();
    let mut sum = vec![0.0; count];
    let mut open = 0.0;
    for (dimension, &input) in run.perturbed_inputs().iter().enumerate() {
        while let Some((_, sign, odd)) = changes.next_if(|&(from, ..)| from <= input) {
            open += sign;
            if open == 0.0 {
                sum.fill(0.0);
            } else {
                vectorized(
                    #[inline(always)]
                    || sum.iter_mut().zip(odd).for_each(|(sum, odd)| *sum += sign * odd),
                );
            }
        }
        units.add_score(output, dimension, &sum, &score[dimension * count..][..count]);
        units.note(|spreads| &mut spreads.own, &sum);
    }
}

/// For each coordinate that matters to a pair only by its interval.
fn pair_intervals(run: &Run<'_>, structure: &Structured) -> Vec<Option<Intervals>> {
    if !run.is_gaussian() {
        return vec![None; run.dimensions()];
    }
    let intervals = intervals_of(run, &structure.affine);
    intervals.iter().map(|intervals| intervals.as_ref().map(Intervals::mirrored)).collect()
}

fn sums(run: &Run<'_>, structure: &Structured, intervals: &[Option<Intervals>], sampling: Sampling) -> Result<Moments> {
    run.own_scores(sampling, &|z, units| {
        let values = units.evaluate(z, Some(structure))?;
        units.add_values(&values);
        for (z, intervals) in z.chunks_mut(units.count()).zip(intervals) {
            match intervals {
                Some(intervals) => z.copy_from_slice(&intervals.means_at(z, 1.0)),
                None => (run.family().score)(z),
            }
        }
        let odd = odd_parts(&values);
        let (of_outputs, of_terms) = odd.split_at(run.outputs() * units.count());
        for (output, whole) in of_outputs.chunks(units.count()).enumerate() {
            units.note(|spreads| &mut spreads.scored, whole);
            let terms = structure.terms.iter().zip(of_terms.chunks(units.count()));
            credit(run, output, terms.filter(|(term, _)| term.output == output), z, units);
        }
        Ok(())
    })
}

/// Its gain over `score` on a few mirrored pairs.
pub(crate) fn trial(run: &mut Run<'_>, structure: &Structured, samples: u64) -> Result<f64> {
    let intervals = pair_intervals(run, structure);
    let moments = sums(&run.part(samples), structure, &intervals, Sampling::pairs(samples))?;
    Ok(gain_over_score(run, &moments, &moments.spreads().scored, &moments.score()))
}

pub(crate) fn estimate(run: &mut Run<'_>, structure: &Structured, budget: u64) -> Result<(Estimate, Beyond)> {
    let probes = tails::cost(run, budget);
    let samples = budget - probes;
    let sampler = if takes_sobol_points(run, structure, samples) { Sampler::Qmc } else { Sampler::Mirrored };
    let intervals = pair_intervals(run, structure);
    let sums = |part: &mut Run<'_>, sampling| sums(part, structure, &intervals, sampling);
    let moments = sums(&mut run.part(samples), Sampling { sampler, ..Sampling::pairs(samples) })?;
    let tails = Tails::probe_with(run, probes, samples, &sums)?;
    let estimate = Estimate::from_spread(&moments, &moments.score());
    let (mut estimate, beyond) = conclude(run, &moments, estimate, tails.as_ref(), probes);

    // Each entry has terms of its own, so an event may be rare for it though the loss as a whole shows none.
    let scales = scales_of(&moments, &estimate);
    let inputs = run.point().len();
    let mut errors = vec![0.0; run.outputs()];
    for (number, near) in moments.spreads().own.iter().enumerate() {
        let output = number / run.dimensions();
        let dimension = number % run.dimensions();
        let rounding = scales[output].rounding;
        let rare = if few_carry(near, rounding) { tails::two_more(near.largest(), samples) } else { 0.0 };
        let cliff = tails.as_ref().map_or(0.0, |tails| tails.error_of_own(number, near.largest(), rounding));
        let unseen = intervals[dimension].as_ref().map_or(0.0, |own| own.unseen_error(samples) * near.rms());
        let entry = output * inputs + run.perturbed_inputs()[dimension];
        estimate.widen(&[entry], run.sigma(), |_| rare.max(cliff).max(unseen));
        errors[output] = f64::hypot(errors[output], rare.max(cliff));
    }
    // Among hundreds of entries, some always have a rare event. That is news only if it outweighs the standard errors.
    for (error, std_errors) in errors.iter_mut().zip(estimate.std_error.chunks(inputs)) {
        if *error <= norm(&run.to_noise(std_errors)) {
            *error = 0.0;
        }
    }
    estimate.warn_if_notable(run.sigma(), &errors);
    Ok((estimate, beyond))
}

impl Estimator for Terms {
    fn name(&self) -> &str {
        "terms"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let budget = Budget::of(run);
        need_own_symmetric_noise(self, run)?;
        let structure = structure_for(self, run)?;
        if mean_inputs(&structure) == run.point().len() as f64 {
            let reason = "finds no term of the loss that only some of the inputs can reach; use `score`";
            return Err(Error::unsupported("`terms`", reason));
        }
        let budget = budget.left(run);
        Ok(estimate(run, &structure, budget)?.0)
    }
}
