//! CMA-ES with restarts, which alternate between ever larger generations and small ones (BIPOP; Hansen, 2009).
//!
//! It is written here since the crate `cmaes` calls the loss itself, so it has no ask and tell, and cannot save its state.

pub(super) mod evolution;
pub(super) mod gaussian;
mod multipliers;
pub(super) mod noise;
pub(super) mod surrogate;

use evolution::{Evolution, SCALE_RANGE, moving, whole};
use gaussian::Gaussian;
use mollifier_estimators::vector::norm;

use super::bounds::Bounds;
use super::context::{StepContext, Visit};
use super::options::Options;
use crate::Result;

/// The widest noise to begin with, in units of σ, if there are no bounds to go by.
const UNBOUNDED_WIDTH: f64 = 16.0;
/// The noise that covers the bounds, as a part of their width.
const COVERING: f64 = 0.25;
/// With fewer generations than this, a run is little more than one random cloud.
const LEAST_GENERATIONS: u64 = 10;
/// Samples that would leave too few generations are cut so that there are this many.
const GENERATIONS_AFTER_CUT: u64 = 200;
/// Up to this many inputs the correlations are always learned, since little else would solve the problem.
const ALWAYS_FULL: usize = 24;
/// Learning them takes about this many evaluations, times the square of the inputs.
const EVALUATIONS_TO_LEARN: f64 = 5.0;
/// What the runs with small generations may cost, beside those with large ones.
const SMALL_SHARE: f64 = 0.2;
/// The factor on the usual population, `4 + 3·ln n`. A larger one is misled less by ripples and noise.
const POPULATION_FACTOR: f64 = 1.5;
/// A run takes about this many generations to converge, and this many more for each input.
const GENERATIONS_TO_CONVERGE: [f64; 2] = [30.0, 5.0];
/// Scales that are drawn at random span at least this factor.
const LEAST_RANGE: f64 = 30.0;

#[derive(Clone, Debug)]
pub(super) struct Restarts {
    pub start: Vec<f64>,
    /// The present run. There is none before the first step, or after it was ended from outside.
    pub run: Option<Evolution>,
    /// The size of the first run's generations.
    pub population: usize,
    /// Whether the first run begins with wide noise, since another method covers σ.
    pub begins_wide: bool,
    pub runs: u64,
    pub large_runs: u32,
    pub is_small: bool,
    /// What the large and the small runs have cost.
    pub costs: [u64; 2],
}

impl Restarts {
    pub fn new(start: &[f64], population: u64, begins_wide: bool) -> Self {
        let population = population.min(u32::MAX.into()) as usize;
        let start = start.to_vec();
        Self { start, run: None, population, begins_wide, runs: 0, large_runs: 0, is_small: false, costs: [0; 2] }
    }

    pub fn step(&mut self, context: &mut StepContext<'_>) -> Result<Visit> {
        let going = self.run.take().filter(|run| !run.has_settled(context.best, context.is_random));
        let mut run = going.unwrap_or_else(|| self.next_run(context));
        let visit = run.step(context)?;
        self.costs[usize::from(self.is_small)] += context.meter.reading().cost;
        self.run = Some(run);
        Ok(visit)
    }

    /// Begins with a Gaussian that was learned elsewhere. Its covariance is a matrix or the diagonal of one.
    pub fn inherit(&mut self, mean: Vec<f64>, covariance: Vec<f64>) {
        let n = mean.len();
        let is_full = covariance.len() > n;
        let deviations =
            if is_full { vec![1.0; n] } else { covariance.iter().map(|variance| variance.sqrt()).collect() };
        let mut gaussian = Gaussian::new(mean, deviations, is_full);
        if is_full {
            gaussian.reshape(covariance);
        }
        self.run = Some(Evolution::new(gaussian, self.population));
        self.runs = 1;
    }

    /// Where the present run believes the minimum of a noisy loss to be.
    pub fn center(&self, sigma: &[f64]) -> Option<Vec<f64>> {
        let mut x = self.start.clone();
        moving(sigma).into_iter().zip(self.run.as_ref()?.center()).for_each(|(j, &value)| x[j] = value);
        Some(x)
    }

    /// Its own work for each evaluation, without the surrogate's.
    pub fn work_per_sample(&self) -> f64 {
        self.run.as_ref().map_or(0.0, |run| Gaussian::work_per_sample(run.center().len(), run.gaussian.is_full()))
    }

    fn next_run(&mut self, context: &mut StepContext<'_>) -> Evolution {
        let inputs = moving(context.sigma);
        let n = inputs.len();
        let wide = widest(context, &self.start, self.runs);
        let mut center = if self.runs == 0 || context.is_random { self.start.clone() } else { context.best.x.clone() };
        self.is_small = self.large_runs > 0 && (self.costs[1] as f64) < SMALL_SHARE * self.costs[0] as f64;
        let mut growth = 1.0;
        let scale = if self.runs == 0 {
            if self.begins_wide { (wide / 2.0).max(1.0) } else { 1.0 }
        } else if self.is_small {
            growth = (2f64.powi(self.large_runs as i32 - 1)).powf(context.draws.uniform().powi(2));
            random_scale(context, wide)
        } else {
            self.large_runs = (self.large_runs + 1).min(u32::BITS);
            growth = 2f64.powi(self.large_runs as i32);
            scatter(context, &mut center);
            wide
        };
        self.runs += 1;
        // A run should have the generations that it takes to converge.
        let affordable = context.pace.left() / (GENERATIONS_TO_CONVERGE[0] + GENERATIONS_TO_CONVERGE[1] * n as f64);
        let grown = (growth * self.population as f64).min(affordable) as usize;
        let population = if context.samples().is_some() { self.population } else { grown.max(self.population) };
        let can_learn = context.pace.left() >= EVALUATIONS_TO_LEARN * (n * n) as f64;
        let is_full = n > 1 && (n <= ALWAYS_FULL || (can_learn && Gaussian::work_per_sample(n, true) <= context.work));
        let mean = inputs.iter().map(|&j| center[j]).collect();
        let deviations = inputs.iter().map(|&j| scale * context.sigma[j]).collect();
        let mut run = Evolution::new(Gaussian::new(mean, deviations, is_full), population);
        run.confine(context, &inputs);
        run
    }
}

/// Draws each moving input that has both bounds from the middle four fifths between them.
fn scatter(context: &mut StepContext<'_>, x: &mut [f64]) {
    for j in moving(context.sigma) {
        if let Some([low, high]) = context.bounds.closed(j) {
            x[j] = low + (high - low) * (0.1 + 0.8 * context.draws.uniform());
        }
    }
}

/// The scale of noise that covers the bounds, in units of σ. Without any, it is the distance from the `start` to the best
/// point, or a size that grows with the `count` of tries.
pub(super) fn widest(context: &StepContext<'_>, start: &[f64], count: u64) -> f64 {
    let moves: Vec<f64> =
        moving(context.sigma).iter().map(|&j| (context.best.x[j] - start[j]) / context.sigma[j]).collect();
    let unbounded = (norm(&moves) / (moves.len() as f64).sqrt()).max(UNBOUNDED_WIDTH * count.max(1) as f64);
    covering(context.bounds, context.sigma).unwrap_or(unbounded).min(SCALE_RANGE)
}

fn covering(bounds: &Bounds, sigma: &[f64]) -> Option<f64> {
    bounds.widths(sigma).map(|[narrowest, _]| COVERING * narrowest)
}

/// Nobody knows the scale at which the loss has other valleys, so it is drawn at random, favouring wide ones.
pub(super) fn random_scale(context: &mut StepContext<'_>, widest: f64) -> f64 {
    widest * widest.max(LEAST_RANGE).powf(-context.draws.uniform().powi(2))
}

/// `count` points about the best one, one after another, with noise that is `scale` times as wide as σ.
pub(super) fn cloud(context: &mut StepContext<'_>, scale: f64, count: usize) -> Vec<f64> {
    let inputs = moving(context.sigma);
    let noise = context.draws.normals(count * inputs.len());
    let point = |z: &[f64]| {
        let moved: Vec<f64> =
            inputs.iter().zip(z).map(|(&j, z)| context.best.x[j] + scale * context.sigma[j] * z).collect();
        context.bounds.admissible(&whole(context, &inputs, &moved))
    };
    noise.chunks(inputs.len()).flat_map(point).collect()
}

/// The size of a generation: the `samples` that were given, unless the budget would pay for too few such generations.
pub(super) fn population(sigma: &[f64], samples: Option<u64>, options: &Options) -> u64 {
    let usual = (POPULATION_FACTOR * (4.0 + (3.0 * (moving(sigma).len() as f64).ln()).floor())) as u64;
    let generations = options.iterations.unwrap_or(u64::MAX).min(LEAST_GENERATIONS);
    match samples {
        Some(samples) if samples <= usual.max(options.budget() / generations) => samples,
        Some(_) => usual.max(options.budget() / GENERATIONS_AFTER_CUT),
        None => usual,
    }
}
