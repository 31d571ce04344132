//! Everything that a minimization knows between two steps.

use std::time::Instant;

use mollifier_core::internal::{Device, Evaluator, Executor, Meter, Reading};

use super::bounds::Bounds;
use super::candidate::{Candidate, Finder};
use super::context::{Seen, StepContext, Visit};
use super::draws::Draws;
use super::ending::{Ending, Outcome};
use super::failures::Failures;
use super::follower::Follower;
use super::goal::Goal;
use super::options::{Method, Options};
use super::portfolio::{Portfolio, Turn};
use super::repeats::Repeats;
use super::resume::Handover;
use super::safeguard::Safeguard;
use super::witnesses::{MOST_WITNESSES, Witness};
use super::{Optimizer, Step, Stop, work};
use crate::estimators::Run;
use crate::{Error, Result, Smoothing, Warning};

/// Enough steps for a chart, and few enough to write into each checkpoint.
const MOST_HISTORY: usize = 1024;
/// With thousands of inputs, fewer steps are kept.
const MOST_HISTORY_NUMBERS: usize = 1 << 21;

#[derive(Clone, Debug)]
pub(super) enum Phase {
    Start,
    /// Only a file has this. It is replaced as soon as that is opened.
    Handover(Handover),
    /// CMA-ES alone, until a point has a finite loss.
    Scouting(Box<Portfolio>),
    Tuned(Box<Portfolio>),
    Following(Box<Follower>),
    /// The last points are still to be evaluated.
    Closing(Ending),
    Done(Outcome),
}

#[derive(Clone, Debug)]
pub(super) struct State {
    pub options: Options,
    pub goal: Goal,
    pub bounds: Bounds,
    pub sigma: Vec<f64>,
    /// The work of one evaluation.
    pub work: f64,
    pub is_noisy: bool,
    pub draws: Draws,
    pub stage: Phase,
    pub best: Candidate,
    pub cost: u64,
    pub evaluations: u64,
    pub seconds: f64,
    /// The least and the most that a step along a gradient has cost.
    pub step_costs: Option<[u64; 2]>,
    /// Every `stride`th step, and then the last one.
    pub history: Vec<Step>,
    pub stride: u64,
    /// The first files have none. Their search must go on with the round that it was saved in, so it keeps to the plan
    /// that it began with: no repeats, and no fresh draws at the start.
    pub repeats: Option<Repeats>,
    pub failures: Failures,
    /// Draws of a noisy loss with their streams: the first, some that followed, and the last.
    pub witnesses: Vec<Witness>,
    /// The stage that was halted, for a larger budget to go on from.
    pub paused: Option<Box<Phase>>,
    /// Warnings about the settings.
    pub warnings: Vec<String>,
    /// The points of a round that another version handed out. They are the next step, and count for the best point.
    pub inherited: Vec<f64>,
    /// The best point of a step that failed. It is not saved, since that step will be taken again.
    pub salvaged: Option<Candidate>,
}

impl State {
    pub fn new(optimizer: &Optimizer, smoothing: &Smoothing, device: Device<'_>, start: &[f64]) -> Result<Self> {
        let noise = smoothing.parts().noise;
        let settings = smoothing.parts().settings;
        let executor = Executor::with_evaluator(Evaluator::new(device), settings)?;
        let sigma = Run::new(&executor, noise, start, 0)?.sigma().to_vec();
        optimizer.goal.check(start.len(), device.outputs())?;
        optimizer.check(start)?;
        let bounds = optimizer.box_around(start)?;
        let start = bounds.admissible(start);
        let (work, runs) = work::of_evaluation(&optimizer.options, smoothing, device, &start);
        let state = Self {
            options: optimizer.options.clone(),
            goal: optimizer.goal.clone(),
            bounds,
            sigma,
            work,
            is_noisy: device.offers().noise,
            draws: Draws::new(settings.seed),
            stage: Phase::Start,
            best: Candidate::untried(&start, Finder::Start),
            cost: runs,
            evaluations: runs,
            seconds: 0.0,
            step_costs: None,
            history: Vec::new(),
            stride: 1,
            repeats: Some(Repeats::default()),
            failures: Failures::default(),
            witnesses: Vec::new(),
            paused: None,
            warnings: Vec::new(),
            inherited: Vec::new(),
            salvaged: None,
        };
        state.check_plan(smoothing, device)?;
        Ok(state)
    }

    pub fn iterations(&self) -> u64 {
        self.history.last().map_or(0, |step| step.iteration)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.stage, Phase::Done(_))
    }

    /// Whether it takes no more steps.
    pub fn has_ended(&self) -> bool {
        matches!(self.stage, Phase::Closing(_) | Phase::Done(_))
    }

    pub fn start(&self) -> &[f64] {
        self.history.first().map_or(&self.best.x, |step| &step.x)
    }

    /// Whether the loss draws, or was found to have noise that was not declared.
    pub fn is_random(&self) -> bool {
        self.is_noisy || self.repeats.as_ref().is_some_and(|repeats| repeats.warning.is_some())
    }

    /// Whose turn it is, if the methods that tune themselves are running.
    fn turn(&self, smoothing: &Smoothing, device: Device<'_>) -> Option<Turn> {
        let (Phase::Scouting(portfolio) | Phase::Tuned(portfolio)) = &self.stage else { return None };
        Some(portfolio.turn(self.means(smoothing, device), &self.best))
    }

    /// Who takes the next step.
    pub fn finder(&self, smoothing: &Smoothing, device: Device<'_>) -> Finder {
        match (self.turn(smoothing, device), self.options.method) {
            (Some(turn), _) => turn.finder(),
            _ if self.history.is_empty() => Finder::Start,
            (_, Method::Adam { .. }) => Finder::Adam,
            (_, Method::Sgd { .. }) => Finder::Sgd,
            _ => Finder::Descent,
        }
    }

    /// Does the next piece of work, and gives the step if it was one. For a loss without derivatives, the points that it
    /// evaluates do not depend on each other's values. After an error, the same work is still to be done.
    pub fn advance(&mut self, smoothing: &Smoothing, device: Device<'_>) -> Result<Option<&Step>> {
        if self.is_done() {
            return Ok(None);
        }
        let clock = Instant::now();
        let pace = self.pace();
        let turn = self.turn(smoothing, device);
        let finder = self.finder(smoothing, device);
        let mut stage = self.stage.clone();
        let mut draws = self.draws.clone();
        let estimates = turn == Some(Turn::Descent) || matches!(stage, Phase::Following(_));
        // A step that records may be cut short by the budget. What it saw by then must not depend on the threads.
        let is_last = |[least, most]: [u64; 2]| least < most && pace.allowance / 2 < most;
        let may_be_cut = device.offers().conditions && estimates && self.step_costs.is_some_and(is_last);
        let one_thread = may_be_cut.then(|| smoothing.clone().threads(1));
        let is_due = self.repeats.as_ref().is_some_and(|repeats| repeats.is_due(self.iterations(), self.cost));
        let has_spare = self.step_costs.is_none_or(|[_, most]| pace.allowance > most);
        let meter = Meter::new(pace.allowance, &self.bounds.ends);
        let safeguard = Safeguard::new(Evaluator::metered(device, &meter), &self.bounds, &self.options);
        let mut context = StepContext {
            smoothing: one_thread.as_ref().unwrap_or(smoothing),
            meter: &meter,
            safeguard: &safeguard,
            options: &self.options,
            goal: &self.goal,
            bounds: &self.bounds,
            sigma: &self.sigma,
            draws: &mut draws,
            pace,
            work: self.work,
            finder,
            best: &self.best,
            is_random: self.is_random(),
            wants_repeat: is_due
                && has_spare
                && !self.is_random()
                && self.best.loss.is_finite()
                && self.inherited.is_empty(),
            seen: Seen::default(),
        };
        let visit = self.work(&mut stage, turn, &mut context);
        let mut seen = context.seen;
        let mut reading = std::mem::take(&mut *meter.reading());
        let failures = std::mem::take(&mut safeguard.incidents().failures);
        if self.goal.is_plain() {
            seen.best = reading.best.take().map(|best| Candidate::from_best(best, finder));
        }
        if reading.is_refused && self.iterations() > 0 {
            // The step turned out to cost more than was left.
            if may_be_cut {
                self.absorb(&reading, seen.best);
                self.failures.extend(failures);
            } else {
                self.cost += pace.allowance;
            }
            self.halt(Stop::Budget);
            return Ok(None);
        }
        let visit = self.check(visit, &reading).inspect_err(|_| self.salvaged = seen.best.clone())?;

        self.stage = stage;
        self.draws = draws;
        if let Some(again) = &seen.repeated {
            self.note_repeat(again, seen.best.as_ref());
        }
        self.absorb(&reading, seen.best);
        self.failures.extend(failures);
        self.seconds += clock.elapsed().as_secs_f64();
        let Some(visit) = visit else {
            self.conclude(device);
            return Ok(None);
        };
        if estimates && self.inherited.is_empty() {
            let [least, most] = self.step_costs.unwrap_or([reading.cost; 2]);
            self.step_costs = Some([least.min(reading.cost), most.max(reading.cost)]);
        }
        self.inherited.clear();
        self.record(visit, seen.witness);
        self.move_on(smoothing, device);
        Ok(self.history.last())
    }

    fn work(&self, stage: &mut Phase, turn: Option<Turn>, context: &mut StepContext<'_>) -> Result<Option<Visit>> {
        if !self.inherited.is_empty() {
            let judged = context.assess(&self.inherited)?.into_iter().flatten();
            let inside = judged.filter(|one| self.bounds.contains(one.x.iter().copied()));
            let candidate = Candidate::best_of(inside).unwrap_or_else(|| self.best.clone());
            return Ok(Some(Visit { candidate, sigma_factor: 0.0 }));
        }
        Ok(match (&mut *stage, turn) {
            (Phase::Scouting(portfolio) | Phase::Tuned(portfolio), Some(turn)) => Some(portfolio.step(context, turn)?),
            (Phase::Following(follower), _) => Some(follower.step(context)?),
            (Phase::Closing(ending), _) => {
                if let Some(outcome) = ending.step(context)? {
                    *stage = Phase::Done(outcome);
                }
                None
            }
            _ => Some(Visit { candidate: context.candidate(&self.best.x)?, sigma_factor: 0.0 }),
        })
    }

    /// The `visit`, unless the `reading` rules it out.
    fn check(&self, visit: Result<Option<Visit>>, reading: &Reading) -> Result<Option<Visit>> {
        if reading.is_refused {
            let problem =
                format!("of {} does not pay for one step; raise it, or take fewer samples", self.options.budget());
            return Err(Error::invalid("the budget", problem));
        }
        if visit.is_ok() && reading.drew && !self.is_noisy && !self.history.is_empty() {
            return Err(Error::invalid("the search cannot go on, since", Warning::UndeclaredNoise));
        }
        visit
    }

    /// Counts what a meter read, and keeps the `best` point of that work if it is the best of all.
    pub fn absorb(&mut self, reading: &Reading, best: Option<Candidate>) {
        self.cost += reading.cost;
        self.evaluations += reading.evaluations;
        self.is_noisy |= reading.drew;
        if let Some(best) = best.filter(|best| best.is_better_than(&self.best)) {
            self.best = best;
        }
    }

    /// Takes the outputs that the best point gave `again`. If they differ, the earlier ones were a lucky draw.
    fn note_repeat(&mut self, again: &[f64], found: Option<&Candidate>) {
        let iterations = self.iterations();
        let start = self.history[0].loss;
        let least = found.map_or(self.best.loss, |found| found.loss.min(self.best.loss));
        let Some(repeats) = &mut self.repeats else { return };
        if self.options.method.rate().is_none() {
            repeats.wait(self.cost);
        }
        if repeats.note(iterations, &self.best, again, start, least)
            && let Ok(best) = self.goal.judge(self.best.x.clone(), again, self.best.finder)
        {
            self.best = best;
        }
    }

    fn record(
        &mut self,
        Visit { candidate: Candidate { loss, x, .. }, sigma_factor }: Visit,
        witness: Option<Witness>,
    ) {
        let iteration = self.history.last().map_or(0, |step| step.iteration + 1);
        if self.history.len() > (MOST_HISTORY_NUMBERS / x.len()).clamp(8, MOST_HISTORY) {
            self.stride *= 2;
            self.history.retain(|step| step.iteration % self.stride == 0);
        }
        self.history.pop_if(|step| step.iteration % self.stride != 0);
        if let Some(witness) = witness.filter(|_| self.is_noisy) {
            if self.witnesses.len() == MOST_WITNESSES {
                self.witnesses.remove(if iteration.is_power_of_two() { 1 } else { MOST_WITNESSES - 1 });
            }
            self.witnesses.push(witness);
        }
        let best = (!self.is_noisy).then_some(self.best.loss);
        self.history.push(Step { iteration, cost: self.cost, x, loss, best, sigma_factor });
    }
}
