//! The score estimator in the few directions along which the loss varies, with reflections for the rest.

use std::ops::Range;

use mollifier_core::internal::{Sampling, Table, Units, add_product};
use mollifier_core::{Error, Groups, Moments, Result, Run};
use serde::{Deserialize, Serialize};

use crate::budget::Budget;
use crate::checks::tails::{self, Tails};
use crate::checks::unless_too_large;
use crate::conditions::{Census, Flips};
use crate::corrected::Pilot;
use crate::estimator::{gradient_cost, need_gaussian, need_gradients};
use crate::scored::{Beyond, conclude};
use crate::vector::{add_scaled, difference, dot, odd_parts};
use crate::{Estimate, Estimator, directions};

/// The mean of `((f(z) + f(Rz))·Pz + (f(z) − f(Rz))·Qz)/2σ`, where `P` projects on the leading directions of a pilot's
/// gradients and boundaries' normals, `Q = I − P`, and `R = P − Q` reflects what lies outside them.
///
/// The difference is small where the loss hardly depends on `Qz`, and that holds nearly all the dimensions. `Rz` has the
/// law of `z`, so it is unbiased even where the loss jumps, and a poor basis costs only variance. The singular vectors
/// are split into blocks, and `P` ends after one block or another; some samples are not reflected at all. Each stage
/// shares out its samples by the variances of the earlier ones, and subtracts a linear model, as
/// [`Corrected`](crate::Corrected) does. The leading block has Sobol points. It gains where many inputs act through a
/// small state, as controls do. The samples bound its cost. It needs derivatives, Gaussian noise and the CPU.
///
/// Sources: Constantine, Dow and Wang (2014), "Active Subspace Methods in Theory and Practice", for the basis;
/// Hammersley and Morton (1956), "A New Monte Carlo Technique: Antithetic Variates", for the reflections.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Subspace;

/// With fewer, the pilot that gives the basis would leave too little to the estimate.
const LEAST_SAMPLES: u64 = 256;
/// Sobol points need a few large replicates.
const GROUPS: u64 = 8;
/// On the scenes, a leading block of 4 directions leaves a tenth less variance than one of 8.
const MOST_LEADING: usize = 4;
/// The blocks end at these multiples of the leading one's size.
const BLOCK_ENDS: [usize; 4] = [1, 2, 6, 18];
/// Before any is measured: the share of the score's variance that a reflection from each later block on leaves, and last
/// that of the complement alone. They are those of the scenes with kicks and controls.
const USUAL_SHARES: [f64; 5] = [0.24, 0.12, 0.04, 0.024, 0.012];
/// A share is taken to be at most this, so that a noisy one cannot give the other part nearly all the weight.
const MOST_SHARE: f64 = 0.8;
/// Rare jumps carry those variances, so the usual share counts as this many pairs.
const PRIOR_PAIRS: f64 = 16.0;

/// How many gradients and normals make the basis of an estimate of this cost. On the scenes, 36 are best at 1,024.
pub(crate) fn pilot_size(run: &Run<'_>, budget: u64) -> u64 {
    /// The gradients then take at most 256 MB.
    const MOST_NUMBERS: usize = 1 << 25;
    const MOST_GRADIENTS: usize = 192;
    let wanted = 36.0 * (budget as f64 / 1024.0).powf(0.2);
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
    /// For each block, the changes so far under the reflections from it on, in units of the score's variance.
    reflected: Vec<Squares>,
}

/// How a stage spends its samples. A unit of *level* 0 is a mirrored pair. One of level `k` is also evaluated again,
/// reflected in the blocks from `k` on. The units of level 1 come first, and those of level 0 last.
#[derive(Clone)]
struct Allocation {
    /// The units of each level.
    counts: Vec<u64>,
    /// The variance of each level's change under its reflection, where that of a pair is 1.
    shares: Vec<f64>,
}

impl Allocation {
    fn units(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The pairs that it evaluates.
    fn pairs(&self) -> u64 {
        2 * self.units() - self.counts[0]
    }

    /// The level of each of `count` units, from number `first` on.
    fn levels(&self, first: u64, count: usize) -> Vec<usize> {
        let mut levels = vec![0; count];
        let mut start: u64 = 0;
        for (level, units) in self.counts.iter().enumerate().skip(1) {
            let [from, to] = [start, start + units].map(|end| end.saturating_sub(first).min(count as u64) as usize);
            levels[from..to].fill(level);
            start += units;
        }
        levels
    }

    /// The inverse variance of what a unit of this level says about a block.
    fn worth(&self, level: usize, block: usize) -> f64 {
        match level {
            0 => 1.0,
            _ if level <= block => self.shares[level].recip(),
            _ => (1.0 - self.shares[level]).recip(),
        }
    }

    /// The same for all the units together.
    fn precision(&self, block: usize) -> f64 {
        self.counts.iter().enumerate().map(|(level, &count)| count as f64 * self.worth(level, block)).sum()
    }
}

impl Blocks {
    /// How many of a pilot's vectors may be normals. On the scenes, half of them double the gain.
    pub fn most_normals(run: &Run<'_>, budget: u64) -> usize {
        pilot_size(run, budget) as usize / 2
    }

    /// From `pilot`, the normals of `flips`, other `normals` in the noise, and as many more gradients as this
    /// `budget` affords. If those are the larger pilot, they take its place.
    pub fn complete(
        run: &mut Run<'_>,
        pilot: &mut Pilot,
        flips: &Flips,
        normals: &[f64],
        budget: u64,
    ) -> Result<Option<Self>> {
        let mut vectors = std::mem::take(&mut pilot.gradients);
        let taken = (vectors.len() / run.dimensions() / run.outputs()) as u64;
        let pairs = pilot_size(run, budget).saturating_sub(taken + flips.count() as u64) / 2;
        // A loss that is flat between its jumps has nothing to show in more gradients.
        let is_flat = vectors.iter().all(|&slope| slope == 0.0);
        if pairs >= 2
            && !is_flat
            && let Some(more) = unless_too_large(Pilot::run(run, pairs))?
        {
            vectors.extend(&more.gradients);
            if 2 * pairs > taken {
                *pilot = more;
            }
        }
        vectors.extend(unless_too_large(flips.normals(run))?.unwrap_or_default());
        vectors.extend(normals);
        Ok(Self::new(run, &vectors))
    }

    /// From vectors in the noise. There are none if those are all 0.
    fn new(run: &Run<'_>, gradients: &[f64]) -> Option<Self> {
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
        /// Near its optimum the variance is flat, so finer portions would only take longer.
        const PORTIONS: u64 = 32;
        let share = |(block, seen): (usize, &Squares)| {
            let usual = USUAL_SHARES[if self.is_complement(block) { USUAL_SHARES.len() } else { block.max(1) } - 1];
            ((seen.sum + PRIOR_PAIRS * usual) / (seen.count + PRIOR_PAIRS)).min(MOST_SHARE)
        };
        let portion = 2 * GROUPS * (total / (2 * GROUPS) / PORTIONS).max(1);
        let shares = self.reflected.iter().enumerate().map(share).collect();
        let mut allocation = Allocation { counts: vec![0; self.rows.len()], shares };
        let size = |block: usize| self.rows[block].len() - if self.is_complement(block) { self.rank() } else { 0 };
        let variance = |allocation: &Allocation| {
            (0..self.rows.len()).map(|b| size(b) as f64 / allocation.precision(b)).sum::<f64>()
        };
        for _ in 0..total / portion {
            let with_more = |level: usize| {
                let mut more = allocation.clone();
                more.counts[level] += if level == 0 { portion } else { portion / 2 };
                more
            };
            let best = (0..self.rows.len()).map(with_more).min_by(|a, b| variance(a).total_cmp(&variance(b)));
            allocation = best.unwrap_or(allocation);
        }
        allocation.counts[0] += (total - allocation.pairs()) / GROUPS * GROUPS;
        allocation
    }

    /// The noise of the first units, each reflected by its level. `coordinates` are those of `z` in the basis.
    fn reflect(&self, levels: &[usize], z: &[f64], coordinates: &[f64]) -> Vec<f64> {
        let units = z.len() / self.dimensions;
        let most_kept = levels.iter().map(|&level| self.rows[level].start).max().unwrap_or(0);
        let mut kept = Vec::with_capacity(most_kept * levels.len());
        for (row, along) in coordinates.chunks(units).take(most_kept).enumerate() {
            kept.extend(
                levels.iter().zip(along).map(|(&level, &a)| if row < self.rows[level].start { a } else { 0.0 }),
            );
        }
        let mut reflected = Vec::with_capacity(self.dimensions * levels.len());
        z.chunks(units).for_each(|row| reflected.extend(row[..levels.len()].iter().map(|z| -z)));
        add_product(&mut reflected, 2.0, self.directions(0..most_kept).transposed(), Table::new(&kept, levels.len()));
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
        let levels = allocation.levels(units.first(), count);
        let reflected = levels.partition_point(|&level| level > 0);
        let odd_beyond = match reflected {
            0 => Vec::new(),
            _ => odd_parts(&units.evaluate(&self.reflect(&levels[..reflected], z, &coordinates), None)?),
        };

        let noise_of = |block: usize| {
            let rows = &self.rows[block];
            let noise =
                if self.is_complement(block) { &*z } else { &coordinates[rows.start * count..rows.end * count] };
            noise.chunks(count)
        };
        for (output, (odd, slope)) in odd.chunks(count).zip(control.chunks(self.width())).enumerate() {
            // The parts of the residual that the reflection negates and keeps. Level 0 negates everything.
            let mut negated = odd.to_vec();
            let mut kept = vec![0.0; count];
            for (unit, beyond) in odd_beyond[output * reflected..][..reflected].iter().enumerate() {
                negated[unit] = (odd[unit] - beyond) / 2.0;
                kept[unit] = odd[unit].midpoint(*beyond);
            }
            for (block, rows) in self.rows.iter().enumerate() {
                let mut linear = vec![0.0; count];
                slope[rows.clone()]
                    .iter()
                    .zip(noise_of(block))
                    .for_each(|(&slope, z)| add_scaled(&mut linear, slope, z));
                for (unit, linear) in linear.into_iter().enumerate() {
                    *(if levels[unit] <= block { &mut negated[unit] } else { &mut kept[unit] }) -= linear;
                }
            }
            let residuals: Vec<f64> = negated.iter().zip(&kept).map(|(negated, kept)| negated + kept).collect();
            units.note(|spreads| &mut spreads.scored, &residuals);

            for (block, rows) in self.rows.iter().enumerate() {
                let of_level = negated.iter().zip(&levels).filter(|&(_, &level)| level == block);
                units.note(|spreads| &mut spreads.own, &of_level.map(|(change, _)| *change).collect::<Vec<_>>());
                let scale = allocation.units() as f64 / allocation.precision(block);
                let weights: Vec<f64> =
                    (0..self.rows.len()).map(|level| scale * allocation.worth(level, block)).collect();
                let part = |unit: usize| if levels[unit] <= block { negated[unit] } else { kept[unit] };
                let weighted: Vec<f64> = (0..count).map(|unit| weights[levels[unit]] * part(unit)).collect();
                for (i, z) in noise_of(block).enumerate() {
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
        let sampling = Sampling {
            groups: GROUPS as usize,
            extra: outputs * self.rank(),
            ..Sampling::pairs(2 * allocation.units())
        };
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
        for (number, changes) in spreads.own.iter().enumerate().filter(|_| deviation.is_normal()) {
            let seen = &mut self.reflected[number % self.rows.len()];
            seen.sum += changes.count() * (changes.rms() / deviation).powi(2);
            seen.count += changes.count() / outputs as f64;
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
        let budget = Budget::of(run);
        let census = run.offers().conditions.then(|| Census::take(run)).transpose()?;
        let flips =
            census.map(|census| Flips::of(&census, Blocks::most_normals(run, budget.total))).unwrap_or_default();
        let mut pilot = Pilot::run(run, (pilot_size(run, budget.total) - flips.count() as u64).max(4) / 2)?;
        let reason = "takes its basis from the derivatives of the loss and of its conditions, which were 0 at every \
                      sample of its pilot; use `score`";
        let blocks = Blocks::complete(run, &mut pilot, &flips, &[], budget.total)?;
        let mut blocks = blocks.ok_or_else(|| Error::unsupported("`subspace`", reason))?;
        let left = budget.left(run);
        Ok(blocks.estimate(run, Some(&pilot.control), left)?.0)
    }
}
