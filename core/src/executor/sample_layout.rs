//! The evaluations of a plan as data, so that another process can make any range of the points by itself.

use std::ops::Range;
use std::sync::Mutex;

use mollifier_real::run::{Answers, Batch, Failure};
use nalgebra::DMatrix;

use super::Executor;
use super::chunk::Summation;
use super::threads::lock;
use crate::loss::Sealed;
use crate::moments::Layout;
use crate::noise::Perturbation;
use crate::sampler::Design;
use crate::settings::Settings;
use crate::{Loss, Plan, Points, Result, Sampler};

/// What decides the points of one plan. They are numbered in the order in which one thread evaluates them.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct SampleLayout {
    pub center: Vec<f64>,
    pub sigma: Vec<f64>,
    /// The Cholesky factor of correlated noise, column after column.
    pub factor: Option<Vec<f64>>,
    pub is_gumbel: bool,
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

/// Stands in for the loss, and keeps the wanted points.
struct Collector {
    wanted: Range<u64>,
    /// The number of the next point, and those that were kept.
    state: Mutex<(u64, Points)>,
}

impl Sealed for Collector {}

impl Loss for Collector {
    fn outputs(&self) -> usize {
        1
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let (next, points) = &mut *lock(&self.state);
        let place = |number: u64| number.saturating_sub(*next).min(batch.len() as u64) as usize;
        points.extend(&batch.part(place(self.wanted.start)..place(self.wanted.end)));
        *next += batch.len() as u64;
        answers.resize(batch, 1);
        Ok(())
    }
}

impl SampleLayout {
    pub(super) fn new(
        executor: &Executor<'_>,
        plan: &Plan,
        design: Design,
        noise: &Perturbation,
        chunk_units: u64,
    ) -> Self {
        Self {
            center: noise.center.clone(),
            sigma: noise.sigma.clone(),
            factor: noise.factor.as_ref().map(|factor| factor.as_slice().to_vec()),
            is_gumbel: noise.is_gumbel,
            is_noisy: executor.loss.offers().noise,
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
        let (center, sigma, active) = (self.center.clone(), self.sigma.clone(), self.active().collect::<Vec<_>>());
        let factor = self.factor.as_ref().map(|factor| DMatrix::from_column_slice(active.len(), active.len(), factor));
        let noise = Perturbation { center, sigma, active, factor, is_gumbel: self.is_gumbel };
        let plan = Plan { step: self.step, widening: self.widening, ..Plan::new(self.samples) };
        let design = Design::new(self.sampler, self.samples, &noise, self.is_noisy, self.key)?;

        let per_chunk = self.chunk_units * (self.evaluations() / design.units);
        let chunks = wanted.start / per_chunk..wanted.end.min(self.evaluations()).div_ceil(per_chunk);
        let collector = Collector { wanted, state: Mutex::new((chunks.start * per_chunk, Points::default())) };
        let settings = Settings::default();
        let executor = Executor::new(&collector, &settings)?;
        let mut work = Summation::new(&executor, &plan, design, Layout::new(&plan, &noise, 1), &noise, true);
        work.chunk_units = self.chunk_units;
        for chunk in chunks {
            work.chunk(&mut Default::default(), chunk, &mut Vec::new(), false)?;
        }
        Ok(std::mem::take(&mut lock(&collector.state).1))
    }
}
