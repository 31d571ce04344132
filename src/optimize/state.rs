//! Everything that a minimization knows between two steps.

use std::time::Instant;

use mollifier_core::internal::{Device, Evaluator, Executor, Meter, Reading};
use serde::{Deserialize, Serialize};

use super::adaptive::{self, Adaptive};
use super::bounds::Bounds;
use super::candidate::Candidate;
use super::draws::Draws;
use super::failures::{Failures, OnFailure};
use super::gradient::{self, Follower};
use super::optimizer::{Method, Options};
use super::probe::{Probe, Visit, evaluate};
use super::repeats::Repeats;
use super::safeguard::Safeguard;
use super::witnesses::{MOST_WITNESSES, Witness};
use super::{Optimizer, Step, Stop, infinity};
use crate::estimators::{Auto, Crossing, Estimator, Run};
use crate::{Error, Result, Smoothing, Warning};

const MOST_HISTORY: usize = 1024;
/// With thousands of inputs, fewer steps are kept.
const MOST_HISTORY_NUMBERS: usize = 1 << 21;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Phase {
    Start(Vec<f64>),
    /// The default search. It also finds a first feasible point for the other methods.
    Adaptive(Box<Adaptive>),
    Following(Follower),
    /// The last point is still to be evaluated.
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
    pub options: Options,
    pub bounds: Bounds,
    sigma: Vec<f64>,
    pub is_noisy: bool,
    draws: Draws,
    pub stage: Phase,
    pub best: Candidate,
    pub cost: u64,
    pub evaluations: u64,
    pub seconds: f64,
    /// The least and the most that a step along a gradient has cost.
    step_costs: Option<[u64; 2]>,
    /// Every `stride`th step, and then the last one.
    #[serde(with = "infinity::in_steps")]
    pub history: Vec<Step>,
    stride: u64,
    /// A file without this must go on with the round that it was saved in, so it keeps to the plan that it began with:
    /// no repeats, no fresh draws at the start, and a depth of 1.
    #[serde(default)]
    pub repeats: Option<Repeats>,
    #[serde(default)]
    pub failures: Failures,
    /// Draws of a noisy loss with their streams: the first, some that followed, and the last.
    #[serde(default)]
    pub witnesses: Vec<Witness>,
    /// The stage that was halted, for a larger budget to go on from.
    #[serde(default)]
    pub paused: Option<Box<Phase>>,
    /// Warnings about the settings.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The best point of a step that failed. It is not saved, since that step will be taken again.
    #[serde(skip)]
    pub salvaged: Option<Candidate>,
}

/// What a piece of work gave.
enum Outcome {
    Step(Visit),
    /// The values at the last point, and then those at the start.
    Closing(Vec<f64>, Vec<f64>),
}

impl State {
    pub fn new(optimizer: &Optimizer, smoothing: &Smoothing, device: Device<'_>, start: &[f64]) -> Result<Self> {
        let (noise, settings, estimator, _) = smoothing.parts();
        let executor = Executor::with_evaluator(Evaluator::new(device), settings)?;
        let sigma = Run::new(&executor, noise, start, 0)?.sigma().to_vec();
        let options = optimizer.options.clone();
        need_one_output(device.outputs())?;
        optimizer.check(start)?;
        if options.stays_inside && device.offers().on_gpu {
            let reason = "cannot be done on a GPU; clamp in the loss, or use the CPU";
            return Err(Error::unsupported("staying inside the bounds", reason));
        }
        if options.stays_inside && estimator.name() == Crossing.name() {
            let reason = "cannot be done with `crossing`, whose arcs lead anywhere; use another estimator";
            return Err(Error::unsupported("staying inside the bounds", reason));
        }
        if options.on_failure != OnFailure::Error && device.offers().on_gpu {
            let reason = "cannot be done on a GPU; return a finite penalty from the loss, or use the CPU";
            return Err(Error::unsupported("going on after a failure", reason));
        }
        Ok(Self {
            options,
            bounds: Bounds::new(optimizer.bounds.as_deref(), start)?,
            sigma,
            is_noisy: device.offers().noise,
            draws: Draws::new(settings.seed),
            stage: Phase::Start(start.to_vec()),
            best: Candidate { loss: f64::INFINITY, x: start.to_vec() },
            cost: 0,
            evaluations: 0,
            seconds: 0.0,
            step_costs: None,
            history: Vec::new(),
            stride: 1,
            repeats: Some(Repeats::default()),
            failures: Failures::default(),
            witnesses: Vec::new(),
            paused: None,
            warnings: Vec::new(),
            salvaged: None,
        })
    }

    pub fn iterations(&self) -> u64 {
        self.history.last().map_or(0, |step| step.iteration)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Phase::Done { .. })
    }

    /// Whether it takes no more steps.
    pub fn has_ended(&self) -> bool {
        matches!(self.stage, Phase::Closing(..) | Phase::Done { .. })
    }

    pub fn start(&self) -> &[f64] {
        self.history.first().map_or(&self.best.x, |step| &step.x)
    }

    /// Whether the loss draws, or was found to have noise that was not declared.
    pub fn is_random(&self) -> bool {
        self.is_noisy || self.repeats.as_ref().is_some_and(|repeats| repeats.warning.is_some())
    }

    pub fn left(&self) -> u64 {
        self.options.budget().saturating_sub(self.cost)
    }

    /// What the next piece of work may cost.
    fn allowance(&self) -> u64 {
        match self.stage {
            Phase::Closing(..) => self.closing_draws().iter().sum(),
            Phase::Start(_) => self.left(),
            Phase::Adaptive(_) if !self.is_random() => self.left(),
            _ => self.left().saturating_sub(self.planned_draws().iter().sum()),
        }
    }

    /// Does the next piece of work, and gives the step if it was one. For a loss without derivatives, the points that it
    /// evaluates do not depend on each other's values. After an error, the same work is still to be done.
    pub fn advance(&mut self, smoothing: &Smoothing, device: Device<'_>) -> Result<Option<&Step>> {
        if self.is_done() {
            return Ok(None);
        }
        let clock = Instant::now();
        let allowance = self.allowance();
        let mut stage = self.stage.clone();
        let mut draws = self.draws.clone();
        // A step that records may be cut short by the budget. What it saw by then must not depend on the threads.
        let may_be_cut = device.offers().conditions
            && matches!(stage, Phase::Following(_))
            && self.step_costs.is_some_and(|[least, most]| least < most && allowance / 2 < most);
        let one_thread = may_be_cut.then(|| smoothing.clone().threads(1));
        let is_due = self.repeats.as_ref().is_some_and(|repeats| repeats.is_due(self.iterations()));
        let has_spare = self.step_costs.is_none_or(|[_, most]| allowance > most);
        let meter = Meter::new(allowance, self.bounds.as_slice());
        let safeguard = Safeguard::new(Evaluator::metered(device, &meter), &self.bounds, &self.options);
        let mut probe = Probe {
            smoothing: one_thread.as_ref().unwrap_or(smoothing),
            meter: &meter,
            safeguard: &safeguard,
            bounds: &self.bounds,
            sigma: &self.sigma,
            draws: &mut draws,
            allowance,
            best: &self.best,
            is_random: self.is_random(),
            wants_repeat: is_due && has_spare && !self.is_noisy && self.best.loss.is_finite(),
            repeated: None,
            stream: 0,
        };
        let outcome = self.work(&mut stage, &mut probe);
        let reading = std::mem::take(&mut *meter.reading());
        let failures = std::mem::take(&mut safeguard.incidents().failures);
        let Probe { repeated, stream, .. } = probe;
        if reading.is_refused && self.step_costs.is_some() {
            // The step turned out to cost more than was left.
            if may_be_cut {
                self.absorb(reading);
                self.failures.extend(failures);
            } else {
                self.cost += allowance;
            }
            self.halt(Stop::Budget);
            return Ok(None);
        }
        let outcome =
            self.check(outcome, &reading).inspect_err(|_| self.salvaged = reading.best.clone().map(Candidate::from))?;

        self.stage = stage;
        self.draws = draws;
        let cost = reading.cost;
        if let Some(again) = repeated {
            self.note_repeat(again, &reading);
        }
        self.absorb(reading);
        self.failures.extend(failures);
        let is_step = matches!(outcome, Outcome::Step(_));
        match outcome {
            Outcome::Step(visit) => {
                self.record(visit, stream);
                self.move_on(smoothing, device, cost);
            }
            Outcome::Closing(at_last, at_start) => self.close(&at_last, &at_start, device.offers().on_gpu),
        }
        self.seconds += clock.elapsed().as_secs_f64();
        Ok(self.history.last().filter(|_| is_step))
    }

    fn work(&self, stage: &mut Phase, probe: &mut Probe<'_>) -> Result<Outcome> {
        let visit = match stage {
            Phase::Start(x) => Visit { candidate: probe.candidate(x.clone())?, sigma_factor: 0.0 },
            Phase::Adaptive(adaptive) => adaptive.step(probe)?,
            Phase::Following(follower) => {
                let depth = if self.repeats.is_some() { gradient::depth(&self.options) } else { 1.0 };
                // The schedules end where the steps do, before the draws at the start.
                let share = self.options.budget() as f64 / (self.options.budget() - self.planned_draws()[1]) as f64;
                let progress = self.options.progress((share * self.cost as f64) as u64, self.iterations());
                follower.step(probe, &self.options, progress, depth)?
            }
            Phase::Closing(follower, _) => {
                let [at_last, at_start] = self.closing_draws().map(|count| count as usize);
                let points = [follower.last_point().repeat(at_last), self.start().repeat(at_start)].concat();
                let mut streams = probe.fresh_streams(at_last);
                streams.extend_from_within(..at_start);
                let mut values = evaluate(probe.smoothing, probe.evaluator(), &points, &streams)?;
                let at_start = values.split_off(at_last);
                return Ok(Outcome::Closing(values, at_start));
            }
            Phase::Done { .. } => return Ok(Outcome::Closing(Vec::new(), Vec::new())),
        };
        Ok(Outcome::Step(visit))
    }

    /// The `outcome`, unless the `reading` rules it out.
    fn check(&self, outcome: Result<Outcome>, reading: &Reading) -> Result<Outcome> {
        if reading.is_refused {
            let problem =
                format!("of {} does not pay for one step; raise it, or take fewer samples", self.options.budget());
            return Err(Error::invalid("the budget", problem));
        }
        if outcome.is_ok() && reading.drew && !self.is_noisy && !self.history.is_empty() {
            return Err(Error::invalid("the search cannot go on, since", Warning::UndeclaredNoise));
        }
        outcome
    }

    /// Counts what a meter read, and keeps its best point.
    pub fn absorb(&mut self, reading: Reading) {
        self.cost += reading.cost;
        self.evaluations += reading.evaluations;
        self.is_noisy |= reading.drew;
        if let Some(best) = reading.best.filter(|best| best.loss < self.best.loss) {
            self.best = best.into();
        }
    }

    /// Takes the value that the best point gave `again`. If it differs, the earlier one was a lucky draw.
    fn note_repeat(&mut self, again: f64, reading: &Reading) {
        let iterations = self.iterations();
        let start = self.history[0].loss;
        let least = reading.best.as_ref().map_or(self.best.loss, |best| best.loss.min(self.best.loss));
        if self.repeats.as_mut().is_some_and(|repeats| repeats.note(iterations, &self.best, again, start, least)) {
            self.best.loss = again;
        }
    }

    fn record(&mut self, Visit { candidate: Candidate { loss, x }, sigma_factor }: Visit, stream: u64) {
        let iteration = self.history.last().map_or(0, |step| step.iteration + 1);
        if self.history.len() > (MOST_HISTORY_NUMBERS / x.len()).clamp(8, MOST_HISTORY) {
            self.stride *= 2;
            self.history.retain(|step| step.iteration % self.stride == 0);
        }
        self.history.pop_if(|step| step.iteration % self.stride != 0);
        if self.is_noisy && loss.is_finite() && !matches!(self.stage, Phase::Adaptive(_)) {
            if self.witnesses.len() == MOST_WITNESSES {
                self.witnesses.remove(if iteration.is_power_of_two() { 1 } else { MOST_WITNESSES - 1 });
            }
            self.witnesses.push(Witness { x: x.clone(), loss, stream: Some(stream) });
        }
        let best = (!self.is_noisy).then_some(self.best.loss);
        self.history.push(Step { iteration, cost: self.cost, x, loss, best, sigma_factor });
    }

    /// Whether the method is to follow a gradient. An evolution chooses its own points, which a GPU cannot take.
    fn follows(&self, smoothing: &Smoothing, device: Device<'_>) -> bool {
        let (noise, _, estimator, _) = smoothing.parts();
        let is_free = self.options.method == Method::Adaptive && estimator.name() == Auto.name();
        !is_free || self.is_noisy || device.offers().on_gpu || !noise.family().is_gaussian()
    }

    /// The stage that begins to step `from` a point.
    pub fn first_stage(&mut self, from: &Candidate, smoothing: &Smoothing, device: Device<'_>) -> Phase {
        let follows = self.follows(smoothing, device);
        let samples = smoothing.parts().3;
        let population = adaptive::population(&self.sigma, samples, &self.options);
        if let Some(samples) =
            samples.filter(|&samples| samples > population && self.options.method == Method::Adaptive)
        {
            let cut = if follows { String::new() } else { format!(", so they had {population}") };
            self.warnings.push(format!(
                "the budget pays for too few steps of {samples} samples{cut}; raise the budget, or take fewer samples"
            ));
        }
        if follows && from.loss.is_finite() {
            return Phase::Following(Follower::new(&from.x));
        }
        // The samples of a gradient are not those of the search for a feasible point.
        let population = if follows { adaptive::population(&self.sigma, None, &self.options) } else { population };
        Phase::Adaptive(Box::new(Adaptive::new(from, &self.sigma, &self.bounds, population)))
    }

    /// Chooses the next stage, after a step that had this `cost`.
    fn move_on(&mut self, smoothing: &Smoothing, device: Device<'_>, cost: u64) {
        match &self.stage {
            Phase::Start(_) => self.stage = self.first_stage(&self.best.clone(), smoothing, device),
            Phase::Adaptive(_) if self.best.loss.is_finite() && self.follows(smoothing, device) => {
                self.stage = Phase::Following(Follower::after_scouting(&self.best.x));
            }
            Phase::Following(_) => {
                let [least, most] = self.step_costs.unwrap_or([cost; 2]);
                self.step_costs = Some([least.min(cost), most.max(cost)]);
            }
            _ => {}
        }
        if let Some(stop) = self.reached_limit() {
            self.halt(stop);
        }
    }

    /// Why there can be no further step, if so.
    pub fn reached_limit(&self) -> Option<Stop> {
        // An estimator whose cost varies gets a margin as wide as the variation.
        let needed = self.step_costs.map_or(1, |[least, most]| 2 * most - least);
        if self.options.iterations.is_some_and(|most| self.iterations() >= most) {
            return Some(Stop::Iterations);
        }
        (self.allowance() < needed).then_some(Stop::Budget)
    }
}

pub(crate) fn need_one_output(outputs: usize) -> Result<()> {
    match outputs {
        1 => Ok(()),
        count => {
            Err(Error::invalid("the loss", format!("has {count} outputs, but only one can be minimized; combine them")))
        }
    }
}
