//! One independent unit of an estimator that chooses its own points.

use mollifier_real::run::{philox, unit_interval};

use super::Executor;
use super::points::{Points, Wanted};
use crate::noise::{Family, Perturbation};
use crate::sampler::{Purpose, streams};
use crate::{Error, Result};

/// A source of noise and evaluations that is independent of all other units: see [`Run::unit`](crate::Run::unit).
///
/// All its evaluations get the same inner random numbers.
#[derive(Debug)]
pub struct Unit<'a> {
    executor: &'a Executor<'a>,
    perturbation: &'a Perturbation,
    key: u64,
    pub(super) index: u64,
    pub(super) stream: u64,
    draws: u64,
    bounds_memory: bool,
    pub(super) drew_normal: bool,
}

impl<'a> Unit<'a> {
    pub(super) fn new(
        executor: &'a Executor<'a>,
        perturbation: &'a Perturbation,
        key: u64,
        index: u64,
        bounds_memory: bool,
    ) -> Self {
        Self {
            executor,
            perturbation,
            key,
            index,
            stream: streams(key, index).next().unwrap_or_default(),
            draws: 0,
            bounds_memory,
            drew_normal: false,
        }
    }

    /// Refuses work that took the noise for Gaussian when it is not.
    pub(super) fn check_gaussian(drew_normal: bool, perturbation: &Perturbation) -> Result<()> {
        if drew_normal {
            perturbation.family.need_gaussian("this estimator draws with `Unit::normal`, so it")?;
        }
        Ok(())
    }

    fn words(&mut self) -> (f64, f64) {
        self.draws += 1;
        let (u, v) = philox(self.key, self.index, Purpose::Uniform.at(self.draws));
        (unit_interval(u), unit_interval(v))
    }

    /// A fresh uniform number in `(0, 1)`.
    pub fn uniform(&mut self) -> f64 {
        self.words().0
    }

    /// A fresh standard normal vector `z`, with a coordinate for each perturbed input. Under any other noise, the
    /// estimate is then an error: [`noise`](Self::noise) serves them all.
    pub fn normal(&mut self) -> Vec<f64> {
        self.drew_normal = true;
        self.draw(Family::GAUSSIAN)
    }

    /// A fresh vector `z` of the run's standard noise, with a coordinate for each perturbed input.
    pub fn noise(&mut self) -> Vec<f64> {
        self.draw(self.perturbation.family)
    }

    /// The score `−∇ln p(z)` of the run's standard noise, which for Gaussian noise is `z`. The mean of `f` times the
    /// score is the gradient in `z`.
    pub fn score(&self, z: &[f64]) -> Vec<f64> {
        let mut score = z.to_vec();
        (self.perturbation.family.score)(&mut score);
        score
    }

    fn draw(&mut self, family: &Family) -> Vec<f64> {
        let dimensions = self.perturbation.dimensions();
        let (mut u, mut v): (Vec<f64>, Vec<f64>) = (0..dimensions.div_ceil(2)).map(|_| self.words()).unzip();
        (family.sample)(&mut u, &mut v);
        u.extend(&v[..dimensions / 2]);
        u
    }

    /// The point `x + σz`.
    pub fn point(&self, z: &[f64]) -> Vec<f64> {
        self.perturbation.point(z)
    }

    /// See [`Run::to_noise`](crate::Run::to_noise).
    pub fn to_noise(&self, gradient: &[f64]) -> Vec<f64> {
        self.perturbation.to_noise(gradient)
    }

    /// See [`Run::to_inputs`](crate::Run::to_inputs).
    pub fn to_inputs(&self, slope: &[f64], gradient: &mut [f64]) {
        self.perturbation.to_inputs(slope, gradient);
    }

    fn count(&self, points: &[f64]) -> Result<usize> {
        let inputs = self.perturbation.inputs();
        if points.is_empty() || !points.len().is_multiple_of(inputs) {
            return Err(Error::invalid(
                "the points",
                format!("have {} numbers, but each needs {inputs}", points.len()),
            ));
        }
        Ok(points.len() / inputs)
    }

    /// The outputs at one or more points, which lie one after another.
    pub fn values(&self, points: &[f64]) -> Result<Vec<f64>> {
        let index = self.index;
        self.executor.values(points, &vec![self.stream; self.count(points)?], &|_| index)
    }

    /// The outputs at a point, and their gradients one after another.
    pub fn gradient(&self, point: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        self.executor.check_gradients()?;
        self.executor.check_point(point)?;
        let points = Points { inputs: point, streams: &[self.stream], numbering: &|_| self.index };
        let found = self.executor.answer(self.executor.evaluator, points, Wanted::Gradients, self.bounds_memory)?;
        Ok((found.values, found.gradients))
    }
}
