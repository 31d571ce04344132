//! Everything that a minimization knows between two steps.

use std::time::Instant;

use mollifier_core::internal::{Job, Noise};
use serde::{Deserialize, Serialize};

use super::adaptive::Adaptive;
use super::bounds::Bounds;
use super::draws::Draws;
use super::gradient::Follower;
use super::optimizer::{Method, Options};
use super::probe::{Probe, Visit};
use super::watched::{Candidate, Watched};
use super::{Minimum, Optimizer, Step, Stop};
use crate::estimators::{Auto, Estimator, Run};
use crate::{Error, Loss, Result, Smoothing, Warning};

const MOST_HISTORY: usize = 1024;
/// With thousands of inputs, fewer steps are kept.
const MOST_HISTORY_NUMBERS: usize = 1 << 21;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Stage {
    Start(Vec<f64>),
    Adaptive(Box<Adaptive>),
    Following(Follower),
    /// The last point of a descent is still to be evaluated.
    Closing(Follower, Stop),
    Done {
        result: Candidate,
        std_error: f64,
        stop: Stop,
        warnings: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    options: Options,
    bounds: Bounds,
    sigma: Vec<f64>,
    pub is_noisy: bool,
    draws: Draws,
    stage: Stage,
    best: Candidate,
    cost: u64,
    evaluations: u64,
    seconds: f64,
    /// The least and the most that a step along a gradient has cost.
    step_costs: Option<[u64; 2]>,
    /// Every `stride`th step, and then the last one.
    history: Vec<Step>,
    stride: u64,
}

impl State {
    pub fn new(optimizer: &Optimizer, smoothing: &Smoothing, loss: &dyn Loss, start: &[f64]) -> Result<Self> {
        let (noise, settings, ..) = smoothing.parts();
        let sigma = Run::new(&Job::new(loss, settings)?, noise, start, 0)?.sigma().to_vec();
        need_one_output(loss)?;
        optimizer.check(start)?;
        if loss.offers().on_gpu && optimizer.options.stays_inside {
            return Err(Error::unsupported(
                "staying inside the bounds",
                "cannot be done on a GPU; clamp in the loss, or use the CPU",
            ));
        }
        Ok(Self {
            options: optimizer.options.clone(),
            bounds: Bounds::new(optimizer.bounds.as_deref(), start)?,
            sigma,
            is_noisy: loss.offers().noise,
            draws: Draws::new(settings.seed),
            stage: Stage::Start(start.to_vec()),
            best: Candidate { loss: f64::MAX, x: start.to_vec() },
            cost: 0,
            evaluations: 0,
            seconds: 0.0,
            step_costs: None,
            history: Vec::new(),
            stride: 1,
        })
    }

    fn iterations(&self) -> u64 {
        self.history.last().map_or(0, |step| step.iteration)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done { .. })
    }

    /// How this search began otherwise than `fresh` does, if it did.
    pub fn difference(&self, fresh: &Self) -> Option<&'static str> {
        match () {
            () if self.history.first().map_or(&self.best.x, |step| &step.x) != &fresh.best.x => Some("another start"),
            () if self.options != fresh.options => Some("another budget or other settings of the optimizer"),
            () if self.bounds != fresh.bounds => Some("other bounds"),
            () if fresh.is_noisy && !self.is_noisy => Some("another loss"),
            () => None,
        }
    }

    pub fn history(&self) -> &[Step] {
        &self.history
    }

    /// How often the last point of a descent is evaluated.
    fn closing_cost(&self) -> u64 {
        match self.options.budget() {
            _ if !self.is_noisy => 1,
            u64::MAX => (self.cost / 20).clamp(32, 4096),
            budget => (budget / 20).clamp(8, 4096),
        }
    }

    /// What the next step may cost.
    fn allowance(&self) -> u64 {
        match self.stage {
            Stage::Following(_) => self.options.budget().saturating_sub(self.cost + self.closing_cost()),
            Stage::Closing(..) => self.closing_cost(),
            _ => self.options.budget().saturating_sub(self.cost),
        }
    }

    /// Does the next piece of work, and gives the step if it was one. For a loss without derivatives, the points that it
    /// evaluates do not depend on each other's values.
    pub fn advance(&mut self, smoothing: &Smoothing, loss: &dyn Loss) -> Result<Option<&Step>> {
        let (clock, allowance, closing_cost) = (Instant::now(), self.allowance(), self.closing_cost());
        let (progress, is_on_gpu) = (self.options.progress(self.cost, self.iterations()), loss.offers().on_gpu);
        let Self { bounds, sigma, draws, options, .. } = self;
        let loss = Watched::new(loss, bounds, options.stays_inside, allowance);
        let mut probe = Probe { smoothing, loss, bounds, sigma, draws, allowance, cost: 0, evaluations: 0 };
        let mut closing = Vec::new();
        let visit = match &mut self.stage {
            Stage::Start(x) => probe.candidate(x.clone()).map(|candidate| Some(Visit { candidate, sigma_factor: 0.0 })),
            Stage::Adaptive(adaptive) => adaptive.step(&mut probe, &self.best).map(Some),
            Stage::Following(follower) => follower.step(&mut probe, options, progress).map(Some),
            Stage::Closing(follower, _) => probe.values(&follower.x.repeat(closing_cost as usize)).map(|values| {
                closing = values;
                None
            }),
            Stage::Done { .. } => return Ok(None),
        };
        let (cost, evaluations, seen) = (probe.cost, probe.evaluations, std::mem::take(&mut *probe.loss.seen()));
        // A GPU and recordings are not metered as they run, so only their cost shows that a first step was too large.
        if seen.is_refused || (cost > allowance && self.iterations() == 0) {
            return self.run_out(allowance).map(|()| None);
        }
        let visit = visit?;
        (self.cost, self.evaluations) = (self.cost + cost, self.evaluations + evaluations);
        if seen.drew && !self.is_noisy && !self.history.is_empty() {
            return Err(Error::invalid("the search cannot go on, since", Warning::UndeclaredNoise));
        }
        self.is_noisy |= seen.drew;
        if let Some(best) = seen.best.filter(|best| best.loss < self.best.loss) {
            self.best = best;
        }
        let is_step = visit.map(|visit| self.record(visit)).is_some();
        self.move_on(smoothing, is_on_gpu, cost, &closing);
        self.seconds += clock.elapsed().as_secs_f64();
        Ok(self.history.last().filter(|_| is_step))
    }

    /// Gives up a step that turned out to cost more than was left.
    fn run_out(&mut self, allowance: u64) -> Result<()> {
        if self.iterations() == 0 {
            let problem =
                format!("of {} does not pay for one step; raise it, or take fewer samples", self.options.budget());
            return Err(Error::invalid("the budget", problem));
        }
        self.cost += allowance;
        self.halt(Stop::Budget);
        Ok(())
    }

    fn record(&mut self, Visit { candidate: Candidate { loss, x }, sigma_factor }: Visit) {
        let iteration = self.history.last().map_or(0, |step| step.iteration + 1);
        if self.history.len() > (MOST_HISTORY_NUMBERS / x.len()).clamp(8, MOST_HISTORY) {
            self.stride *= 2;
            self.history.retain(|step| step.iteration % self.stride == 0);
        }
        self.history.pop_if(|step| step.iteration % self.stride != 0);
        let best = (!self.is_noisy).then_some(self.best.loss);
        self.history.push(Step { iteration, cost: self.cost, x, loss, best, sigma_factor });
    }

    /// Chooses the next stage, after one that had this `cost`.
    fn move_on(&mut self, smoothing: &Smoothing, is_on_gpu: bool, cost: u64, closing: &[f64]) {
        match &self.stage {
            Stage::Start(x) => {
                let (noise, _, estimator, samples) = smoothing.parts();
                let is_free = matches!(self.options.method, Method::Adaptive) && estimator.name() == Auto.name();
                // An evolution chooses its own points, which a GPU cannot take.
                self.stage = if is_free && !self.is_noisy && !is_on_gpu && !matches!(noise, Noise::Gumbel(_)) {
                    Stage::Adaptive(Box::new(Adaptive::new(&self.best, &self.sigma, &self.bounds, samples)))
                } else {
                    Stage::Following(Follower::new(x))
                };
            }
            Stage::Following(_) => {
                let [least, most] = self.step_costs.unwrap_or([cost; 2]);
                self.step_costs = Some([least.min(cost), most.max(cost)]);
            }
            Stage::Closing(follower, stop) => {
                let (loss, std_error) = mean_and_error(closing);
                let result = if self.is_noisy { Candidate { loss, x: follower.x.clone() } } else { self.best.clone() };
                let mut warnings = follower.warnings.clone();
                if is_on_gpu && self.is_noisy {
                    warnings.push(format!("the {} fresh draws at the last point ran on the CPU", closing.len()));
                }
                self.stage = Stage::Done { result, std_error, stop: *stop, warnings };
            }
            Stage::Adaptive(_) | Stage::Done { .. } => {}
        }
        // An estimator whose cost varies gets a margin as wide as the variation.
        let needed = self.step_costs.map_or(1, |[least, most]| 2 * most - least);
        if self.options.iterations.is_some_and(|most| self.iterations() >= most) {
            self.halt(Stop::Iterations);
        } else if self.allowance() < needed {
            self.halt(Stop::Budget);
        }
    }

    /// Takes no more steps.
    pub fn halt(&mut self, stop: Stop) {
        self.stage = match &self.stage {
            Stage::Start(x) => Stage::Closing(Follower::new(x), stop),
            Stage::Following(follower) => Stage::Closing(follower.clone(), stop),
            Stage::Adaptive(_) => Stage::Done { result: self.best.clone(), std_error: 0.0, stop, warnings: Vec::new() },
            Stage::Closing(..) | Stage::Done { .. } => return,
        };
    }

    /// The result, once there is one.
    pub fn minimum(&self) -> Option<Minimum> {
        let Stage::Done { result, std_error, stop, warnings } = &self.stage else { return None };
        let is_stuck = self.iterations() > 0 && self.history[0].best.is_some_and(|start| start <= result.loss);
        let stuck = is_stuck.then(|| {
            "no point was better than the start; unless it is the minimum, try a larger sigma or budget".to_owned()
        });
        Some(Minimum {
            x: result.x.clone(),
            loss: result.loss,
            std_error: *std_error,
            iterations: self.iterations(),
            evaluations: self.evaluations,
            cost: self.cost,
            seconds: self.seconds,
            stop: *stop,
            history: self.history.clone(),
            warnings: warnings.iter().cloned().chain(stuck).collect(),
        })
    }
}

pub(crate) fn need_one_output(loss: &dyn Loss) -> Result<()> {
    match loss.outputs() {
        1 => Ok(()),
        count => {
            Err(Error::invalid("the loss", format!("has {count} outputs, but only one can be minimized; combine them")))
        }
    }
}

/// The mean and its standard error, which is 0 for one value.
fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value / count).sum::<f64>();
    let scatter = values.iter().fold(0.0, |length: f64, value| length.hypot(value - mean));
    (mean, scatter / (count * (count - 1.0)).sqrt().max(1.0))
}
