//! One independent unit of an estimator that chooses its own points.

use std::cell::Cell;

use mollifier_real::run::{
    self, Answers, Decision, MemoryBound, Notes, Record, Site, philox, to_normal, unit_interval,
};

use super::Executor;
use crate::meter::cost_of;
use crate::noise::Perturbation;
use crate::sampler::{Purpose, streams};
use crate::{Error, Result};

/// A link takes 72 bytes on the widest lanes, and a node 64, so this is about 250 MB for each thread.
const GRADIENT_BOUND: MemoryBound = MemoryBound { links: 1 << 21, conditions: usize::MAX };
/// A link takes 16 bytes here. A condition takes 40, and a walk along an arc holds those of some dozens of runs.
const RECORDING_BOUND: MemoryBound = MemoryBound { links: 1 << 23, conditions: 1 << 17 };

/// The cause of an [`Error::Loss`] for a run that was cut short by [`Run::bound_memory`](crate::Run::bound_memory).
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("differentiating or recording it would take too much memory")]
pub struct TooLarge;

/// A source of noise and evaluations that is independent of all other units: see [`Run::units`](crate::Run::units).
///
/// All its evaluations get the same inner random numbers.
#[derive(Debug)]
pub struct Unit<'a> {
    executor: &'a Executor<'a>,
    perturbation: &'a Perturbation,
    key: u64,
    index: u64,
    stream: u64,
    draws: u64,
    cost: Cell<u64>,
    bounds_memory: bool,
    drew_normal: bool,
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
            cost: Cell::new(0),
            bounds_memory,
            drew_normal: false,
        }
    }

    /// Refuses work that took the noise for Gaussian when it is not.
    pub(super) fn check_noise(&self) -> Result<()> {
        if self.drew_normal && self.perturbation.is_gumbel {
            let reason = "draws with `Unit::normal`, so it needs Gaussian noise; with Gumbel noise use `score`";
            return Err(Error::unsupported("this estimator", reason));
        }
        Ok(())
    }

    fn within<T>(&self, bound: MemoryBound, point: &[f64], evaluate: impl FnOnce() -> Result<T>) -> Result<T> {
        let bound = if self.bounds_memory { bound } else { MemoryBound::NONE };
        let too_large = || Err(Error::failed_at(self.index, point.to_vec(), TooLarge.into()));
        bound.apply(evaluate).unwrap_or_else(too_large)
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

    /// A fresh standard normal vector `z`, with a coordinate for each perturbed input. Under Gumbel noise, the
    /// estimate is then an error: make that noise from [`uniform`](Self::uniform).
    pub fn normal(&mut self) -> Vec<f64> {
        self.drew_normal = true;
        let dimensions = self.perturbation.dimensions();
        let (mut u, mut v): (Vec<f64>, Vec<f64>) = (0..dimensions.div_ceil(2)).map(|_| self.words()).unzip();
        to_normal(&mut u, &mut v);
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

    /// What its recorded runs and their gradients have cost so far.
    #[doc(hidden)]
    pub fn cost(&self) -> u64 {
        self.cost.get()
    }

    fn spend(&self, evaluations: u64, gradients: u64) -> Result<()> {
        self.cost.update(|cost| cost + cost_of(evaluations, gradients));
        self.executor.spend(evaluations, gradients)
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
        let (mut answers, index) = (Answers::default(), self.index);
        self.within(GRADIENT_BOUND, point, || {
            self.executor.evaluate(&self.executor.batch(point, &[self.stream], true), &mut answers, &|_| index)
        })?;
        Ok((answers.values, answers.gradients))
    }

    /// Evaluates a point with its conditions recorded, and lends the record to `inspect`.
    #[doc(hidden)]
    pub fn record<T>(&self, point: &[f64], inspect: impl FnOnce(&Recording<'_>) -> Result<T>) -> Result<T> {
        self.executor.check_point(point)?;
        let (mut inspect, mut result) = (Some(inspect), None);
        let (outputs, lap_limit) = (self.executor.outputs, self.executor.settings.lap_limit);
        self.executor.evaluator.recordable(&mut |body| {
            let Some(inspect) = inspect.take() else { return };
            let lend = |record: &Record| {
                self.executor.note(Notes { read: record.read, ..Notes::default() });
                let recording = Recording { unit: self, point, record };
                self.executor.evaluator.observe_recording(point, &record.values);
                recording.check("its value", &record.values)?;
                self.spend(1, 0).and_then(|()| inspect(&recording))
            };
            result = Some(self.within(RECORDING_BOUND, point, || {
                run::record(body, outputs, point, self.stream, lap_limit, lend)
                    .unwrap_or_else(|cause| Err(self.failure(point, cause)))
            }));
        });
        let reason = "needs a loss over `Real<B>`, whose conditions it can record; use `score`";
        result.unwrap_or_else(|| Err(Error::unsupported("this estimator", reason)))
    }

    fn failure(&self, point: &[f64], cause: String) -> Error {
        Error::Loss { sample: self.index, point: point.to_vec(), cause: cause.into(), best: None }
    }
}

/// One decision that a run took.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Condition(Decision);

impl Condition {
    /// Where it is in the source.
    pub fn site(&self) -> Site {
        self.0.site
    }

    /// The left side less the right for a comparison, and the argument for a `floor`.
    pub fn margin(&self) -> f64 {
        self.0.margin
    }

    /// 0 or 1 for a comparison, and the result for a `floor`.
    pub fn outcome(&self) -> f64 {
        self.0.outcome
    }

    /// The margins between which the outcome stays the same. One of them is infinite for a comparison.
    pub fn bounds(&self) -> [f64; 2] {
        match self.0 {
            Decision { is_floor: true, outcome, .. } => [outcome, outcome + 1.0],
            Decision { margin: ..0.0, .. } => [f64::NEG_INFINITY, 0.0],
            _ => [0.0, f64::INFINITY],
        }
    }

    /// Whether it is a comparison with 0.
    pub fn compares_with_zero(&self) -> bool {
        self.0.has_zero_side
    }

    /// Whether the margin depends on the inputs here.
    pub fn depends_on_inputs(&self) -> bool {
        self.0.depends_on_inputs()
    }
}

/// One evaluation with its conditions: see [`Unit::record`].
#[derive(Debug)]
#[doc(hidden)]
pub struct Recording<'a> {
    unit: &'a Unit<'a>,
    point: &'a [f64],
    record: &'a Record,
}

impl Recording<'_> {
    fn check(&self, what: &str, numbers: &[f64]) -> Result<()> {
        let bad = numbers.iter().find(|number| !number.is_finite());
        bad.map_or(Ok(()), |bad| Err(self.unit.failure(self.point, format!("{what} is {bad}"))))
    }

    /// The outputs.
    pub fn values(&self) -> &[f64] {
        &self.record.values
    }

    /// The decisions, in the order that they were taken.
    pub fn conditions(&self) -> impl ExactSizeIterator<Item = Condition> {
        self.record.decisions.iter().copied().map(Condition)
    }

    /// The first place where a number was read as a plain one, which may hide a jump.
    pub fn hidden_jump(&self) -> Option<Site> {
        self.record.read
    }

    /// The gradients of the outputs, one after another. That of an output which is constant here costs nothing.
    pub fn gradient(&self) -> Result<Vec<f64>> {
        let outputs = 0..self.values().len();
        self.unit.spend(0, outputs.clone().filter(|&k| self.record.depends_on_inputs(k)).count() as u64)?;
        let gradient: Vec<f64> = outputs.flat_map(|k| self.record.output_gradient(k)).collect();
        self.check("its derivative", &gradient).map(|()| gradient)
    }

    /// The gradient of the margin of condition number `index`, if there is one.
    pub fn margin_gradient(&self, index: usize) -> Result<Vec<f64>> {
        let decision = self
            .record
            .decisions
            .get(index)
            .ok_or_else(|| Error::invalid(format!("condition {index}"), "does not exist"))?;
        self.unit.spend(0, 1).map(|()| self.record.margin_gradient(decision))
    }
}
