//! The score estimator in the few directions along which the loss varies, with reflections for the rest.

use std::ops::Range;

use mollifier_core::internal::{Sampling, Table, Units, add_product};
use mollifier_core::{Error, Groups, Moments, Result, Run};
use serde::{Deserialize, Serialize};

use crate::checks::tails::{self, Tails};
use crate::corrected::Pilot;
use crate::estimator::{gradient_cost, need_gaussian, need_gradients};
use crate::scored::{Beyond, conclude};
use crate::smoothing::cost_bound;
use crate::vector::{add_scaled, difference, dot, odd_parts};
use crate::{Estimate, Estimator, directions};

/// The sum over orthogonal blocks, with projections `P`, of the mean of `(f(z) − f(z − 2Pz))/2 · Pz/σ`.
///
/// The blocks are the leading singular vectors of a pilot's gradients, the later ones, and all the rest. The leading
/// block takes the plain score on Sobol points. For each other, some of those points are evaluated again, reflected in
/// it, which changes little where the loss hardly depends on the block. A reflected point has the same law, so it is
/// unbiased even where the loss jumps, and a poor basis costs only variance. Each stage shares out its samples by the
/// variances of the earlier ones, and subtracts a linear model, as [`Corrected`](crate::Corrected) does. It gains where
/// many inputs act through a small state, as controls do. The samples bound its cost. It needs derivatives, Gaussian
/// noise and the CPU.
///
/// Sources: Constantine, Dow and Wang (2014), "Active Subspace Methods in Theory and Practice", for the basis;
/// Hammersley and Morton (1956), "A New Monte Carlo Technique: Antithetic Variates", for the reflections.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subspace;

const LEAST_SAMPLES: u64 = 256;
/// Sobol points need a few large replicates.
const GROUPS: u64 = 8;
/// Sobol points gain in up to about this many dimensions.
const MOST_LEADING: usize = 8;
/// The blocks end at these multiples of the leading one's size.
const BLOCK_ENDS: [usize; 4] = [1, 2, 6, 18];
/// Before any is measured: the variance of each later block's reflections, and last that of the complement's, as a share
/// of the score's. They are those of the scenes with kicks and controls.
const USUAL_SHARES: [f64; 5] = [0.25, 0.15, 0.05, 0.03, 0.02];
/// Rare jumps carry those variances, so the usual share counts as this many pairs.
const PRIOR_PAIRS: f64 = 16.0;

/// How many gradients the basis of an estimate of this cost is made from. On the scenes, 48 are best at a cost of 1,024.
pub(crate) fn pilot_size(run: &Run<'_>, budget: u64) -> u64 {
    /// The gradients then take at most 256 MB.
    const MOST_NUMBERS: usize = 1 << 25;
    const MOST_GRADIENTS: usize = 192;
    let wanted = 48.0 * (budget as f64 / 1024.0).powf(0.2);
    let affordable = budget as f64 / 5.0 / gradient_cost(run);
    let most = (MOST_NUMBERS / run.point().len()).min(MOST_GRADIENTS).min(2 * run.dimensions()) / run.outputs();
    (wanted.min(affordable) as u64).min(most as u64).max(4)
}

pub(crate) fn leading_size(run: &Run<'_>) -> usize {
    (run.dimensions() / 6).clamp(1, MOST_LEADING)
}

/// The sum of some squares, and how many there were.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Squares {
    sum: f64,
    count: f64,
}

/// A split of the noise into blocks. A vector in *block form* has its coordinates in the basis, and then its part in the
/// complement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blocks {
    dimensions: usize,
    /// Orthonormal rows.
    basis: Vec<f64>,
    /// The rows of each block in block form, from the leading one to the complement.
    rows: Vec<Range<usize>>,
    /// For each block, the changes under its reflections so far, in units of the score's variance.
    reflected: Vec<Squares>,
}

/// How many pairs a stage takes, and for each block how many of them it reflects, with the variance of that.
#[derive(Clone)]
struct Allocation {
    pairs: u64,
    reflections: Vec<u64>,
    shares: Vec<f64>,
}

impl Allocation {
    /// With more pairs for the leading block, or more reflections in another, unless it has no pairs left to reflect.
    fn with_more(&self, block: usize, count: u64) -> Option<Self> {
        let mut more = self.clone();
        *(if block == 0 { &mut more.pairs } else { &mut more.reflections[block] }) += count;
        (more.reflections[block] <= more.pairs).then_some(more)
    }

    /// A block's reflected pairs and its other pairs are weighted by their inverse variances. This is the sum of those.
    fn precision(&self, block: usize) -> f64 {
        let reflected = self.reflections[block] as f64;
        reflected / self.shares[block] + self.pairs as f64 - reflected
    }
}

impl Blocks {
    /// From gradients in the noise. There are none if those are all 0.
    pub fn new(run: &Run<'_>, gradients: &[f64]) -> Option<Self> {
        let dimensions = run.dimensions();
        let basis = directions::principal(gradients, dimensions);
        let rank = basis.len() / dimensions;
        let ends = BLOCK_ENDS.iter().map(|multiple| multiple * leading_size(run)).filter(|end| 5 * end <= 4 * rank);
        let ends: Vec<usize> = [0].into_iter().chain(ends).chain([rank]).collect();
        let mut rows: Vec<Range<usize>> = ends.windows(2).map(|ends| ends[0]..ends[1]).collect();
        rows.extend((rank < dimensions).then_some(rank..rank + dimensions));
        let reflected = vec![Squares::default(); rows.len()];
        (rank > 0).then_some(Self { dimensions, basis, rows, reflected })
    }

    /// Whether it can serve this run, as one that was saved and read again may not.
    pub fn fits(&self, run: &Run<'_>) -> bool {
        let width = self.basis.len().checked_div(self.dimensions).unwrap_or(0);
        let mut end = 0;
        let are_in_order =
            self.rows.iter().all(|rows| rows.start < rows.end && std::mem::replace(&mut end, rows.end) == rows.start);
        let has_complement = end == width + self.dimensions && self.rows.last().is_some_and(|rows| rows.start == width);
        self.dimensions == run.dimensions()
            && width > 0
            && self.basis.len() == width * self.dimensions
            && are_in_order
            && (has_complement || end == width && width == self.dimensions)
            && (1..=USUAL_SHARES.len() + 1).contains(&self.rows.len())
            && self.reflected.len() == self.rows.len()
    }

    fn rank(&self) -> usize {
        self.basis.len() / self.dimensions
    }

    /// The length of a vector in block form.
    fn width(&self) -> usize {
        self.rank() + self.dimensions
    }

    fn is_complement(&self, block: usize) -> bool {
        self.rows[block].start == self.rank()
    }

    fn directions(&self, rows: Range<usize>) -> Table<'_> {
        Table::new(&self.basis[rows.start * self.dimensions..rows.end * self.dimensions], self.dimensions)
    }

    /// A vector of the noise in block form.
    fn split(&self, vector: &[f64]) -> Vec<f64> {
        let basis = self.directions(0..self.rank());
        let coordinates = basis.times(Table::new(vector, 1));
        let mut outside = vector.to_vec();
        add_product(&mut outside, -1.0, Table::new(&coordinates, self.rank()), basis);
        [coordinates, outside].concat()
    }

    /// The gradients in the inputs, of those in block form.
    fn to_inputs(&self, run: &Run<'_>, slopes: &[f64], gradients: &mut [f64]) {
        for (slope, gradient) in slopes.chunks(self.width()).zip(gradients.chunks_mut(run.point().len())) {
            let (coordinates, outside) = slope.split_at(self.rank());
            let mut whole = outside.to_vec();
            add_product(&mut whole, 1.0, Table::new(coordinates, self.rank()), self.directions(0..self.rank()));
            run.to_inputs(&whole, gradient);
        }
    }

    /// Shares out `total` pairs, a few at a time, to where they lower the variance most.
    fn allocate(&self, total: u64) -> Allocation {
        const PORTIONS: u64 = 48;
        let share = |(block, seen): (usize, &Squares)| {
            let usual = USUAL_SHARES[if self.is_complement(block) { USUAL_SHARES.len() } else { block.max(1) } - 1];
            (seen.sum + PRIOR_PAIRS * usual) / (seen.count + PRIOR_PAIRS)
        };
        let portion = GROUPS * (total / GROUPS / PORTIONS).max(1);
        let shares = self.reflected.iter().enumerate().map(share).collect();
        let mut allocation = Allocation { pairs: portion, reflections: vec![0; self.rows.len()], shares };
        let size = |block: usize| self.rows[block].len() - if self.is_complement(block) { self.rank() } else { 0 };
        let variance = |allocation: &Allocation| {
            (0..self.rows.len()).map(|b| size(b) as f64 / allocation.precision(b)).sum::<f64>()
        };
        for _ in 1..total / portion {
            let options = (0..self.rows.len()).filter_map(|block| allocation.with_more(block, portion));
            let best = options.min_by(|a, b| variance(a).total_cmp(&variance(b)));
            allocation = best.unwrap_or(allocation);
        }
        allocation.pairs += total % portion / GROUPS * GROUPS;
        allocation
    }

    /// The noise of the first `count` units, reflected in a block. `coordinates` are those of `z` in the basis.
    fn reflect(&self, block: usize, z: &[f64], coordinates: &[f64], count: usize) -> Vec<f64> {
        let units = z.len() / self.dimensions;
        // Reflecting in the complement is reflecting in the basis, and then in everything.
        let (rows, sign) =
            if self.is_complement(block) { (0..self.rank(), -1.0) } else { (self.rows[block].clone(), 1.0) };
        let mut reflected = Vec::with_capacity(self.dimensions * count);
        z.chunks(units).for_each(|row| reflected.extend(row[..count].iter().map(|z| sign * z)));
        let along = Table::new(&coordinates[rows.start * units..rows.end * units], units).left(count);
        add_product(&mut reflected, -2.0 * sign, self.directions(rows).transposed(), along);
        reflected
    }

    /// Adds the scores of some units, less the linear models `control`, which are in block form.
    fn score(&self, allocation: &Allocation, control: &[f64], z: &mut [f64], units: &mut Units<'_>) -> Result<()> {
        let count = units.count();
        let mut coordinates = self.directions(0..self.rank()).times(Table::new(z, count));
        let even = units.even_noise(self.rows[0].len());
        let change = difference(&even, &coordinates);
        add_product(z, 1.0, self.directions(self.rows[0].clone()).transposed(), Table::new(&change, count));
        coordinates[..even.len()].copy_from_slice(&even);
        let values = units.evaluate(z, None)?;
        units.add_values(&values);
        let odd = odd_parts(&values);

        let noise_of = |block: usize| {
            let rows = &self.rows[block];
            if self.is_complement(block) { &*z } else { &coordinates[rows.start * count..rows.end * count] }
        };
        let linear_of = |block: usize| {
            let mut linear = vec![0.0; odd.len()];
            for (linear, slope) in linear.chunks_mut(count).zip(control.chunks(self.width())) {
                let terms = slope[self.rows[block].clone()].iter().zip(noise_of(block).chunks(count));
                terms.for_each(|(&slope, z)| add_scaled(linear, slope, z));
            }
            linear
        };
        let linear: Vec<Vec<f64>> = (0..self.rows.len()).map(linear_of).collect();
        let residuals = linear.iter().fold(odd.clone(), |residuals, linear| difference(&residuals, linear));
        residuals.chunks(count).for_each(|residuals| units.note(|spreads| &mut spreads.scored, residuals));

        for (block, rows) in self.rows.iter().enumerate() {
            let reflected = allocation.reflections[block].saturating_sub(units.first()).min(count as u64) as usize;
            let odd_beyond = match reflected {
                0 => Vec::new(),
                _ => odd_parts(&units.evaluate(&self.reflect(block, z, &coordinates, reflected), None)?),
            };
            let weight = allocation.pairs as f64 / allocation.precision(block);
            for (output, residuals) in residuals.chunks(count).enumerate() {
                let change = |unit: usize| {
                    let at = output * count + unit;
                    (odd[at] - odd_beyond[output * reflected + unit]) / 2.0 - linear[block][at]
                };
                let changes: Vec<f64> = (0..reflected).map(change).collect();
                units.note(|spreads| &mut spreads.own, &changes);
                let weighted = changes.iter().map(|change| change * weight / allocation.shares[block]);
                let weighted: Vec<f64> =
                    weighted.chain(residuals[reflected..].iter().map(|odd| odd * weight)).collect();
                for (i, z) in noise_of(block).chunks(count).enumerate() {
                    if self.is_complement(block) {
                        units.add_score(output, i, &weighted, z);
                    } else {
                        units.add_extra(output * self.rank() + rows.start + i, &weighted, z);
                    }
                }
            }
        }
        Ok(())
    }

    /// One stage of `total` pairs, and its gradients in block form. It notes the variances that it meets.
    fn stage(&mut self, run: &mut Run<'_>, total: u64, control: &[f64]) -> Result<(Moments, Groups)> {
        let allocation = self.allocate(total);
        let outputs = run.outputs();
        let sampling =
            Sampling { groups: GROUPS as usize, extra: outputs * self.rank(), ..Sampling::pairs(2 * allocation.pairs) };
        let moments =
            run.part(2 * total).own_scores(sampling, &|z, units| self.score(&allocation, control, z, units))?;

        let extra = moments.extra();
        let coordinates: Vec<&[f64]> = extra.iter().map(|(_, coordinates)| coordinates).collect();
        let slopes = moments.score().map(control.len(), |group, scores, slopes| {
            let rows = scores.chunks(run.point().len()).zip(coordinates[group].chunks(self.rank()));
            for (slope, (score, coordinates)) in slopes.chunks_mut(self.width()).zip(rows) {
                slope.copy_from_slice(&self.split(&run.to_noise(score)));
                slope[..self.rank()].copy_from_slice(coordinates);
            }
            add_scaled(slopes, 1.0, control);
        });
        let spreads = moments.spreads();
        let deviation = spreads.scored.iter().fold(0.0, |all: f64, spread| all.hypot(spread.rms()));
        for (seen, changes) in
            self.reflected.iter_mut().zip(spreads.own.chunks(outputs)).filter(|_| deviation.is_normal())
        {
            seen.sum +=
                changes.iter().map(|changes| changes.count() * (changes.rms() / deviation).powi(2)).sum::<f64>();
            seen.count += changes[0].count();
        }
        Ok((moments, slopes))
    }

    /// Moves each block of `control` towards its estimate, as far as that stands out from its noise.
    fn improve(&self, control: &mut [f64], slopes: &Groups) {
        let change = difference(&slopes.mean(), control);
        let errors = slopes.std_error();
        for first in (0..control.len()).step_by(self.width()) {
            for rows in self.rows.iter().map(|rows| first + rows.start..first + rows.end) {
                let [change, errors] = [&change, &errors].map(|vector| &vector[rows.clone()]);
                let signal = 1.0 - dot(errors, errors) / dot(change, change);
                add_scaled(&mut control[rows], signal.max(0.0), change);
            }
        }
    }

    /// `control` is the gradient of a linear model to start from.
    pub fn estimate(&mut self, run: &mut Run<'_>, control: Option<&[f64]>, budget: u64) -> Result<(Estimate, Beyond)> {
        /// The first stage has neither a fitted model nor measured variances, so its samples count this much.
        const FIRST_WORTH: f64 = 0.7;
        let probes = tails::cost(run, budget);
        let total = (budget - probes) / 2;
        let shares: &[f64] = match total {
            ..128 => &[1.0],
            128..2048 => &[0.3, 0.7],
            _ => &[0.06, 0.19, 0.75],
        };
        let rows = control.unwrap_or_default().chunks(run.point().len());
        let mut control: Vec<f64> = rows.flat_map(|row| self.split(&run.to_noise(row))).collect();
        control.resize(run.outputs() * self.width(), 0.0);
        let mut weights = Vec::new();
        let mut values = Vec::new();
        let mut slopes = Vec::new();
        let mut spent = 0;
        let moments = loop {
            let is_last = weights.len() + 1 == shares.len();
            let pairs = if is_last { total - spent } else { (shares[weights.len()] * total as f64) as u64 };
            let pairs = (pairs / GROUPS).max(1) * GROUPS;
            let (moments, own) = self.stage(run, pairs, &control)?;
            spent += pairs;
            weights.push(pairs as f64 * if weights.is_empty() { FIRST_WORTH } else { 1.0 });
            values.push(moments.value());
            slopes.push(own);
            if is_last {
                break moments;
            }
            self.improve(&mut control, &Groups::pooled(&weights, &slopes));
        };
        let entries = run.outputs() * run.point().len();
        let gradient =
            Groups::pooled(&weights, &slopes).map(entries, |_, slopes, out| self.to_inputs(run, slopes, out));
        let mut estimate = Estimate::from_stages(&moments, &Groups::pooled(&weights, &values), &gradient);
        estimate.samples = 2 * spent;
        estimate.sampler = None;
        let mut linear = vec![0.0; entries];
        self.to_inputs(run, &control, &mut linear);
        linear.iter_mut().filter(|slope| slope.is_nan()).for_each(|slope| *slope = 0.0);
        let tails = Tails::probe(run, probes, moments.samples(), Some(&linear))?;
        Ok(conclude(run, &moments, estimate, tails.as_ref(), probes))
    }
}

impl Estimator for Subspace {
    fn name(&self) -> &str {
        "subspace"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gradients(self, run).and_then(|()| need_gaussian(self, run))?;
        if run.samples() < LEAST_SAMPLES {
            let problem = format!("must be at least {LEAST_SAMPLES} for `subspace`, but is {}", run.samples());
            return Err(Error::invalid("samples", problem));
        }
        let start = run.cost();
        let budget = cost_bound(run);
        let pilot = Pilot::run(run, pilot_size(run, budget) / 2)?;
        let reason =
            "takes its basis from derivatives, which were 0 at every sample of its pilot; use `crossing` or `score`";
        let mut blocks = Blocks::new(run, &pilot.gradients).ok_or_else(|| Error::unsupported("`subspace`", reason))?;
        let left = budget.saturating_sub(run.cost() - start).max(budget / 3);
        Ok(blocks.estimate(run, Some(&pilot.control), left)?.0)
    }
}
