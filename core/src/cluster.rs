//! Evaluating in other processes, each of which makes its own range of a plan's points.

use std::ops::Range;

use mollifier_real::run::{Answers, Batch, Failure};
use nalgebra::DMatrix;

use crate::noise::{Family, Perturbation};
use crate::sampler::Design;
use crate::sampler::chunk::{Chunk, difference_offsets};
use crate::{Plan, Points, Result, Sampler};

/// Workers that have the loss. It gets its batches whole and in order, from one thread.
pub trait Cluster: Send + Sync {
    /// Says that the next batches are the points of `layout`, so that the workers can start on them all. `None` ends
    /// that, and drops the work that was not asked for.
    fn prefetch(&self, layout: Option<&SampleLayout>);

    /// As [`Evaluate::evaluate`](crate::loss::Evaluate::evaluate).
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure>;
}

/// What decides the points of one plan. They are numbered in the order in which one thread evaluates them.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct SampleLayout {
    pub center: Vec<f64>,
    pub sigma: Vec<f64>,
    /// The Cholesky factor of correlated noise, column after column.
    pub factor: Option<Vec<f64>>,
    pub family: &'static Family,
    pub is_noisy: bool,
    pub sampler: Sampler,
    pub samples: u64,
    pub key: u64,
    pub step: Option<f64>,
    pub widening: Option<[f64; 2]>,
    pub chunk_units: u64,
    /// Whether gradients are wanted too.
    pub gradients: bool,
}

impl SampleLayout {
    pub(crate) fn new(plan: &Plan, design: Design, noise: &Perturbation, is_noisy: bool, chunk_units: u64) -> Self {
        Self {
            center: noise.center.clone(),
            sigma: noise.sigma.clone(),
            factor: noise.factor.as_ref().map(|factor| factor.as_slice().to_vec()),
            family: noise.family,
            is_noisy,
            sampler: design.sampler,
            samples: design.samples(),
            key: design.key,
            step: plan.step,
            widening: plan.widening,
            chunk_units,
            gradients: plan.gradients,
        }
    }

    fn active(&self) -> impl Iterator<Item = usize> {
        (0..self.sigma.len()).filter(|&j| self.sigma[j] > 0.0)
    }

    /// How many points there are.
    pub fn evaluations(&self) -> u64 {
        self.samples.saturating_mul(self.step.map_or(1, |_| 2 * self.active().count() as u64))
    }

    /// The points with these numbers. Only the chunks that hold them are made.
    pub fn points(&self, wanted: Range<u64>) -> Result<Points> {
        let active: Vec<usize> = self.active().collect();
        let factor = self.factor.as_ref().map(|factor| DMatrix::from_column_slice(active.len(), active.len(), factor));
        let noise = Perturbation {
            center: self.center.clone(),
            sigma: self.sigma.clone(),
            active,
            factor,
            family: self.family,
        };
        let plan = Plan { step: self.step, widening: self.widening, ..Plan::new(self.samples) };
        let design = Design::new(self.sampler, self.samples, &noise, self.is_noisy, self.key)?;

        // Each pass evaluates a whole chunk, with at most one input moved.
        let passes: Vec<Option<(usize, f64)>> = match self.step {
            None => vec![None],
            Some(step) => difference_offsets(&noise, step)
                .flat_map(|(input, offsets)| offsets.map(|offset| Some((input, offset))))
                .collect(),
        };
        let per_chunk = self.chunk_units * (design.members * passes.len()) as u64;
        let mut chunk = Chunk::default();
        let mut points = Points::default();
        for index in wanted.start / per_chunk..wanted.end.min(self.evaluations()).div_ceil(per_chunk) {
            chunk.draw(&plan, &design, self.chunk_units, index);
            chunk.place(&design, &noise);
            let first = index * per_chunk;
            let samples = chunk.streams.len();
            let within = |number: u64| number.saturating_sub(first).min((samples * passes.len()) as u64) as usize;
            for place in within(wanted.start)..within(wanted.end) {
                let sample = place % samples;
                let moved = |(j, x): (usize, f64)| match passes[place / samples] {
                    Some((input, offset)) if input == j => x + offset,
                    _ => x,
                };
                points.push(chunk.point(sample).enumerate().map(moved), chunk.streams[sample]);
            }
        }
        Ok(points)
    }
}
