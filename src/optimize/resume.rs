//! Going on from a saved state, perhaps with a larger budget.

use std::sync::Arc;

use mollifier_core::internal::{Device, Evaluator, Meter};

use super::candidate::Candidate;
use super::context::evaluate;
use super::options::Options;
use super::safeguard::Safeguard;
use super::saved::look_alike;
use super::state::{Phase, State};
use super::witnesses::{Inquiry, MOST_WITNESSES, ROUNDING, Witness};
use crate::{Result, Smoothing, Step};

/// Where the default method of another version was.
#[derive(Clone, Debug)]
pub(super) struct Handover {
    pub from: Candidate,
    /// Its Gaussian over the inputs that move, if it had one. The covariance is a matrix or its diagonal.
    pub mean: Vec<f64>,
    pub covariance: Vec<f64>,
}

impl State {
    /// How this search began otherwise than `fresh` does, if it did.
    pub fn difference(&self, fresh: &Self, smoothing: &Smoothing, device: Device<'_>) -> Result<Option<&'static str>> {
        let saved = &self.options;
        let given = &fresh.options;
        let comparable = Options {
            budget: saved.budget,
            iterations: saved.iterations,
            time_limit: saved.time_limit,
            // Until an evaluation has failed, every policy takes the same steps.
            on_failure: if self.failures.count == 0 { saved.on_failure } else { given.on_failure },
            // The first files did not record SciPy's `keep_feasible`.
            stays_inside: given.stays_inside && (saved.stays_inside || self.repeats.is_some()),
            ..given.clone()
        };
        let most_steps = |options: &Options| options.iterations.unwrap_or(u64::MAX);
        Ok(if self.start() != fresh.start() {
            Some("another start")
        } else if comparable != *saved {
            Some("other settings of the optimizer")
        } else if given.budget() < saved.budget() || most_steps(given) < most_steps(saved) {
            Some("another budget or other iterations, which may only be raised")
        } else if self.bounds.integers != fresh.bounds.integers {
            Some("other integer inputs")
        } else if self.bounds != fresh.bounds {
            Some("other bounds")
        } else if !look_alike(&self.goal, &fresh.goal) || self.has_other_functions(fresh, device.outputs()) {
            Some("other constraints or another function of the means")
        } else {
            self.has_other_loss(fresh, smoothing, device)?.then_some("another loss")
        })
    }

    /// Whether the functions of the `fresh` goal give other numbers at the best point.
    fn has_other_functions(&self, fresh: &Self, outputs: usize) -> bool {
        let Candidate { x, means, constraints, loss, .. } = &self.best;
        // With another number of outputs it is another loss, and the functions could not take them.
        means.len() == outputs
            && (differ(&[fresh.goal.loss(means)], &[*loss]) || differ(&fresh.goal.values(x, means), constraints))
    }

    fn has_other_loss(&self, fresh: &Self, smoothing: &Smoothing, device: Device<'_>) -> Result<bool> {
        if (device.offers().noise && !self.is_noisy) || ![0, device.outputs()].contains(&self.best.means.len()) {
            return Ok(true);
        }
        let options = Options { on_failure: fresh.options.on_failure, ..self.options.clone() };
        let meter = Meter::unlimited();
        let safeguard = Safeguard::new(Evaluator::metered(device, &meter), &self.bounds, &options);
        let witnesses = self.witnesses();
        let has_failed = self.failures.count > 0;
        let inquiry = Inquiry {
            smoothing,
            evaluator: safeguard.evaluator(),
            goal: &fresh.goal,
            was_random: self.is_random(),
            has_failed,
        };
        if inquiry.is_other_loss(&witnesses)? {
            return Ok(true);
        }
        if self.best.means.len() > 1 && !self.is_random() && !has_failed {
            return Ok(differ(&evaluate(smoothing, safeguard.evaluator(), &self.best.x, &[0])?, &self.best.means));
        }
        Ok(self.is_noisy && !witnesses.is_empty() && !device.offers().noise && !meter.reading().drew)
    }

    /// Those that were kept with their streams, or else the best point and steps from all over the history.
    fn witnesses(&self) -> Vec<Witness> {
        if !self.witnesses.is_empty() {
            return self.witnesses.clone();
        }
        let steps: Vec<&Step> = self.history.iter().filter(|step| step.loss.is_finite()).collect();
        let spread = steps.iter().step_by(steps.len().div_ceil(MOST_WITNESSES - 1).max(1));
        let best = (!self.is_random() && self.best.loss.is_finite()).then_some((&self.best.x, self.best.loss));
        let points = spread.map(|step| (&step.x, step.loss)).chain(best);
        points.map(|(x, loss)| Witness { x: x.clone(), loss, stream: None }).collect()
    }

    /// Sets up the methods that take over from those of another version, if the file was of one.
    pub fn take_over(&mut self, smoothing: &Smoothing, device: Device<'_>) {
        let Phase::Handover(Handover { from, mean, covariance }) = self.stage.clone() else { return };
        self.stage = self.first_stage(&from, smoothing, device);
        if let Phase::Tuned(portfolio) | Phase::Scouting(portfolio) = &mut self.stage
            && let Some(evolution) = portfolio.evolution.as_mut().filter(|_| !mean.is_empty())
        {
            Arc::make_mut(evolution).inherit(mean, covariance);
        }
    }

    /// Takes over what a file cannot hold, and limits that are no lower. A search that had ended goes on if they allow
    /// another step.
    pub fn adopt(&mut self, fresh: Self, smoothing: &Smoothing, device: Device<'_>) {
        let Self { options, goal, work, .. } = fresh;
        let is_raised = options.budget() > self.options.budget()
            || options.iterations != self.options.iterations
            || options.time_limit != self.options.time_limit;
        self.options = options;
        self.goal = goal;
        self.work = work;
        self.take_over(smoothing, device);
        if !is_raised {
            return;
        }
        let mut reopened = self.clone();
        reopened.repeats.get_or_insert_default();
        let from = |x: &[f64]| Candidate { x: x.to_vec(), ..self.best.clone() };
        reopened.stage = match (&self.stage, reopened.paused.take()) {
            (_, Some(paused)) => *paused,
            (Phase::Closing(ending), None) => reopened.first_stage(&from(&ending.finalists[0].x), smoothing, device),
            (Phase::Done(outcome), None) => reopened.first_stage(&from(&outcome.x), smoothing, device),
            (running, None) => running.clone(),
        };
        reopened.take_over(smoothing, device);
        if reopened.reached_limit(smoothing, device).is_none() {
            *self = reopened;
        }
    }
}

/// Whether any two numbers differ by more than another platform's rounding.
fn differ(found: &[f64], saved: &[f64]) -> bool {
    let is_same =
        |(found, saved): (&f64, &f64)| found == saved || (found - saved).abs() <= ROUNDING * saved.abs().max(ROUNDING);
    !found.iter().zip(saved).all(is_same)
}
