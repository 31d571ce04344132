//! Sums over chunks of samples whose scores the estimator forms itself, on whole rows at a time.

use mollifier_real::run::{Answers, Structured, vectorized};

use super::summation::{chunk_units, combine, scatter_add, scatter_add_products, spread_of};
use super::{Evaluator, Executor, Run};
use crate::concentration::Concentration;
use crate::moments::{Layout, Spreads, Sums};
use crate::noise::Perturbation;
use crate::sampler::chunk::{Chunk, place};
use crate::sampler::{Design, Pattern};
use crate::{Error, Moments, Plan, Result, Sampler};

/// The samples of [`Run::own_scores`].
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// It is rounded down to whole units and groups.
    pub samples: u64,
    /// It must give no weights, so [`Sampler::Qmc`] needs three dimensions or more.
    pub sampler: Sampler,
    /// A power of two, and at most 64. There are fewer where the units or the sampler allow no more.
    pub groups: usize,
    /// How many units of one group share their random stream: a power of two.
    pub sharing: usize,
    /// Sums beyond those of the score: see [`Moments::extra`].
    pub extra: usize,
    /// As [`Plan::widened`].
    pub widening: Option<[f64; 2]>,
}

impl Sampling {
    /// Mirrored pairs, in so few groups that rounding to whole ones loses at most 3% from a thousand samples on.
    pub fn pairs(samples: u64) -> Self {
        let groups = 1 << (samples / 64).clamp(16, 64).ilog2();
        Self { samples, sampler: Sampler::Mirrored, groups, sharing: 1, extra: 0, widening: None }
    }
}

/// Consecutive units, and their sums. A table has a row for each coordinate or output. Noise has a column for each unit,
/// and values one for each sample, where the two of a pair are neighbours.
#[derive(Debug)]
pub struct Units<'a> {
    executor: &'a Executor<'a>,
    evaluator: Evaluator<'a>,
    perturbation: &'a Perturbation,
    design: Design,
    layout: Layout,
    is_sharing: bool,
    /// Whether a batch may be spread over threads.
    spreads: bool,
    first: u64,
    weights: &'a [f64],
    points: &'a mut Vec<f64>,
    streams: &'a mut Vec<u64>,
    shifts: &'a mut Vec<f64>,
    sums: Sums,
}

/// Given the noise of some units, it evaluates the loss and adds to their sums.
pub type Scorer<'a> = &'a (dyn Fn(&mut [f64], &mut Units<'_>) -> Result<()> + Sync);

impl Units<'_> {
    /// The number of the first. Unit `u` is in group `u mod groups`, and the first is in group 0.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// How many groups all the units are dealt into.
    pub fn groups(&self) -> usize {
        self.design.groups
    }

    /// Other noise for these units, in a few `dimensions`, which Sobol points spread evenly within each group.
    pub fn even_noise(&self, dimensions: usize) -> Vec<f64> {
        let mut z = vec![0.0; dimensions.next_multiple_of(2) * self.count()];
        let design = Design { pattern: Pattern::Sobol, dimensions, ..self.design };
        design.fill(self.first, &mut z, &mut vec![0.0; self.count()]);
        z.truncate(dimensions * self.count());
        z
    }

    /// The outputs at the noise `z`, which may be for just the first few units. With `structure`, its terms follow them.
    pub fn evaluate(&mut self, z: &[f64], structure: Option<&Structured>) -> Result<Vec<f64>> {
        let units = z.len() / self.design.dimensions;
        place(self.points, self.streams, z, self.first..self.first + units as u64, &self.design, self.perturbation);
        if self.is_sharing {
            let period = self.design.groups * self.design.members;
            (period..self.streams.len()).for_each(|sample| self.streams[sample] = self.streams[sample - period]);
        }
        let executor = self.executor;
        let evaluator = self.evaluator;
        let batch = executor.batch(self.points, self.streams, false);
        let first_sample = self.first * self.design.members as u64;
        let evaluate = |range: std::ops::Range<usize>, answers: &mut Answers| {
            let numbering = |index: usize| first_sample + (range.start + index) as u64;
            match structure {
                Some(structure) => {
                    executor.evaluate_terms(evaluator, structure, &batch.part(range.clone()), answers, &numbering)
                }
                None => executor.evaluate(evaluator, &batch.part(range.clone()), answers, &numbering),
            }
        };
        let mut answers = Answers::default();
        if self.spreads {
            executor.spread(evaluator, batch.len(), &mut answers, &evaluate)?;
        } else {
            evaluate(0..batch.len(), &mut answers)?;
        }
        Ok(answers.values)
    }

    /// Adds the outputs of all the samples to the smoothed value. Later rows are left out.
    pub fn add_values(&mut self, values: &[f64]) {
        let rows = || values.chunks(self.weights.len() * self.design.members).take(self.layout.outputs);
        if self.shifts.is_empty() {
            self.shifts.extend(rows().map(|row| row[0]));
        }
        let mut even = vec![0.0; self.weights.len()];
        for (k, (values, &shift)) in rows().zip(&*self.shifts).enumerate() {
            self.sums.varied |= values.iter().any(|&value| value != shift);
            combine(&mut even, self.weights, values, shift, 1.0);
            scatter_add(&mut self.sums.rows[1 + k], &even);
            self.sums.spreads.values.push(spread_of(&mut even, self.weights, self.design.members));
        }
    }

    /// Adds `a·b` for each unit to one entry of the gradient in the noise, which is the mean of those.
    pub fn add_score(&mut self, output: usize, dimension: usize, a: &[f64], b: &[f64]) {
        self.add_products(self.layout.score + output * self.design.dimensions + dimension, a, b);
    }

    /// The same for one of the [extra](Sampling::extra) means.
    pub fn add_extra(&mut self, index: usize, a: &[f64], b: &[f64]) {
        self.add_products(self.layout.slopes + index, a, b);
    }

    fn add_products(&mut self, row: usize, a: &[f64], b: &[f64]) {
        vectorized(
            #[inline(always)]
            || scatter_add_products(&mut self.sums.rows[row], a, b),
        );
    }

    /// Notes how some numbers are spread, in the list that `list` picks.
    pub fn note(&mut self, list: fn(&mut Spreads) -> &mut Vec<Concentration>, numbers: &[f64]) {
        let spread = vectorized(
            #[inline(always)]
            || Concentration::of(numbers, 1.0),
        );
        list(&mut self.sums.spreads).push(spread);
    }
}

impl Run<'_> {
    /// [`sums`](Self::sums) of a score that `scorer` forms. Calling it again takes the same noise.
    #[doc(hidden)]
    pub fn own_scores(&self, sampling: Sampling, scorer: Scorer<'_>) -> Result<Moments> {
        let Sampling { samples, sampler, sharing, .. } = sampling;
        let executor = self.executor;
        let evaluator = self.evaluator();
        let mut design = Design::new(sampler, samples, &self.perturbation, true, self.key)?;
        let blocks = design.units / sharing as u64;
        if blocks < 2 {
            return Err(Error::invalid("samples", "are too few: an error bar needs at least 2 independent blocks"));
        }
        design.groups = 1 << blocks.min(design.groups.min(sampling.groups) as u64).ilog2();
        design.units -= design.units % (design.groups * sharing) as u64;

        let plan = Plan { widening: sampling.widening, ..Plan::new(samples).score() };
        let mut layout = Layout::new(&plan, &self.perturbation, self.outputs());
        layout.width += sampling.extra;
        let chunk_units = if sharing > 1 {
            (design.groups * sharing) as u64
        } else {
            chunk_units(evaluator, &self.perturbation, layout)
        };
        executor.plan_for(design.samples());
        let sum_chunk = |chunk: &mut Chunk, index: u64, shifts: &mut Vec<f64>, spreads: bool| {
            chunk.draw(&plan, &design, chunk_units, index);
            let Chunk { first, z, weights, points, streams } = chunk;
            let mut units = Units {
                executor,
                evaluator,
                perturbation: &self.perturbation,
                design,
                layout,
                is_sharing: sharing > 1,
                spreads,
                first: *first,
                weights,
                points,
                streams,
                shifts,
                sums: Sums::zeros(layout),
            };
            scorer(&mut z[..design.dimensions * weights.len()], &mut units)?;
            scatter_add(&mut units.sums.rows[0], weights);
            Ok(units.sums)
        };
        let (mut sums, mut shifts) = executor.sum_chunks(design.units.div_ceil(chunk_units), true, &sum_chunk)?;
        // Only the values were summed over samples, and the rest over units.
        let (counts, rest) = sums.rows.split_at_mut(1);
        let by_unit = counts.iter_mut().chain(&mut rest[layout.outputs..]);
        by_unit.flatten().for_each(|sum| *sum *= design.members as f64);
        shifts.resize(layout.outputs, 0.0);
        let perturbation = self.perturbation.clone();
        Ok(Moments { plan, design, layout, perturbation, sums, shifts, epsilon: self.epsilon() }.gather())
    }
}
