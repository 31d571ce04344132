//! The score estimator on blocks of samples that share the loss's own random numbers.
//!
//! Each sample is scored against the mean of the others in its block, so the draws cancel as they do in a mirrored pair.
//! But a block of `m` tries `m` directions where pairs try `m/2`, and it needs no symmetry. With `d` inputs, a variance
//! `V` for fixed draws and a variance `W ≤ V` of the gradient across draws, `N` samples leave about
//! `(d·V·m/(m − 1) + m·W)/N`. Blocks are independent, and give the error bar.
//!
//! Source: Kreikemeyer and Andelfinger (2023), "Smoothing Methods for Automatic Differentiation Across Conditional
//! Branches".

use mollifier_core::internal::{Concentration, Sampling};
use mollifier_core::{Moments, Result, Run, Sampler};

use crate::Estimate;
use crate::checks::tails::{self, Tails};
use crate::scored::{Beyond, conclude, gain_over_score};
use crate::vector::{add_scaled, odd_parts};

/// A block is summed with one block of each other group, so more groups would take more memory.
const GROUPS: usize = 16;
const BLOCK_SIZES: [usize; 2] = [4, 32];
/// The noise of those blocks has at most this many numbers, unless they are the smallest.
const MOST_NUMBERS: usize = 1 << 22;
/// With fewer samples than this, even the smallest blocks do not fill the groups.
pub const LEAST_SAMPLES: u64 = (GROUPS * BLOCK_SIZES[0]) as u64;

/// The size of a block. `√d` is best where the draws matter most.
pub fn block_size(run: &Run<'_>, samples: u64) -> usize {
    let fitting = (samples as usize / GROUPS).min(MOST_NUMBERS / GROUPS / run.point().len());
    1 << (2 * run.dimensions()).isqrt().min(fitting).clamp(BLOCK_SIZES[0], BLOCK_SIZES[1]).ilog2()
}

/// Its gain over mirrored pairs, where the even part of the loss has this many times the variance of the odd part.
pub fn gain_over_pairs(run: &Run<'_>, samples: u64, even_over_odd: f64) -> f64 {
    let inputs = run.dimensions() as f64;
    let size = block_size(run, samples) as f64;
    2.0 * (inputs + 1.0) / ((1.0 + even_over_odd) * (inputs * size / (size - 1.0) + size))
}

/// Each value less the mean of the others in its block. Neighbours are in different groups.
fn against_block(values: &[f64], groups: usize) -> Vec<f64> {
    let size = (values.len() / groups) as f64;
    let mut means = vec![0.0; groups];
    // Subtracting each block's first value keeps the digits that a large constant would take.
    let changes: Vec<f64> =
        values.iter().zip(values[..groups].iter().cycle()).map(|(value, first)| value - first).collect();
    changes.chunks(groups).for_each(|round| add_scaled(&mut means, size.recip(), round));
    changes.iter().zip(means.iter().cycle()).map(|(change, mean)| (change - mean) * size / (size - 1.0)).collect()
}

fn sums(run: &Run<'_>, samples: u64, size: usize) -> Result<Moments> {
    let sampling =
        Sampling { sampler: Sampler::Independent, groups: GROUPS, sharing: size, ..Sampling::pairs(samples) };
    run.own_scores(sampling, &|z, units| {
        let values = units.evaluate(z, None)?;
        units.add_values(&values);
        (run.family().score)(z);
        for (output, values) in values.chunks(units.count()).enumerate() {
            let scored = against_block(values, units.groups());
            units.note(|spreads| &mut spreads.scored, &scored);
            z.chunks(scored.len()).enumerate().for_each(|(i, score)| units.add_score(output, i, &scored, score));
        }
        Ok(())
    })
}

/// The gain over `score` that a trial of so many `samples` promises for an estimate of this `budget`.
pub fn trial(run: &mut Run<'_>, samples: u64, budget: u64) -> Result<f64> {
    let part = run.part(samples);
    if !run.family().is_symmetric {
        let moments = sums(&part, samples, BLOCK_SIZES[0])?;
        return Ok(gain_over_score(run, &moments, &moments.spreads().values, &moments.score()));
    }
    let moments = part.own_scores(Sampling { sharing: 2, ..Sampling::pairs(samples) }, &|z, units| {
        for values in units.evaluate(z, None)?.chunks(2 * units.count()) {
            let even: Vec<f64> = values.as_chunks().0.iter().map(|&[up, down]| f64::midpoint(up, down)).collect();
            units.note(|spreads| &mut spreads.own, &against_block(&even, units.groups()));
            units.note(|spreads| &mut spreads.scored, &odd_parts(values));
        }
        Ok(())
    })?;
    let rms = |spreads: &[Concentration]| spreads.iter().map(Concentration::rms).fold(0.0, f64::hypot);
    // The difference of two even parts has twice the variance of one.
    let even_over_odd = (rms(&moments.spreads().own) / rms(&moments.spreads().scored)).powi(2) / 2.0;
    Ok(if even_over_odd.is_finite() { gain_over_pairs(run, budget, even_over_odd) } else { 0.0 })
}

pub fn estimate(run: &mut Run<'_>, budget: u64) -> Result<(Estimate, Beyond)> {
    let probes = tails::cost(run, budget);
    let samples = budget - probes;
    let moments = sums(&run.part(samples), samples, block_size(run, samples))?;
    let tails = Tails::probe(run, probes, samples, None)?;
    Ok(conclude(run, &moments, Estimate::from_spread(&moments, &moments.score()), tails.as_ref(), probes))
}
