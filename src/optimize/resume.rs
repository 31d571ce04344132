//! Going on from a saved state, perhaps with a larger budget.

use mollifier_core::internal::{Device, Evaluator, Meter};

use super::failures::OnFailure;
use super::optimizer::Options;
use super::safeguard::Safeguard;
use super::state::{Phase, State};
use super::witnesses::{Inquiry, MOST_WITNESSES, Witness};
use crate::{Result, Smoothing, Step};

impl State {
    /// How this search began otherwise than `fresh` does, if it did.
    pub fn difference(&self, fresh: &Self, smoothing: &Smoothing, device: Device<'_>) -> Result<Option<&'static str>> {
        let saved = &self.options;
        let given = &fresh.options;
        let comparable = Options {
            budget: saved.budget,
            iterations: saved.iterations,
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
        } else if self.bounds != fresh.bounds {
            Some("other bounds")
        } else {
            self.has_other_loss(given.on_failure, smoothing, device)?.then_some("another loss")
        })
    }

    fn has_other_loss(&self, on_failure: OnFailure, smoothing: &Smoothing, device: Device<'_>) -> Result<bool> {
        if device.offers().noise && !self.is_noisy {
            return Ok(true);
        }
        let options = Options { on_failure, ..self.options.clone() };
        let meter = Meter::unlimited();
        let safeguard = Safeguard::new(Evaluator::metered(device, &meter), &self.bounds, &options);
        let witnesses = self.witnesses();
        let has_failed = self.failures.count > 0;
        let inquiry = Inquiry { smoothing, evaluator: safeguard.evaluator(), was_random: self.is_random(), has_failed };
        if inquiry.is_other_loss(&witnesses)? {
            return Ok(true);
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

    /// Takes over `options`, whose limits are no lower. A search that had ended goes on if they allow another step.
    pub fn adopt(&mut self, options: Options, smoothing: &Smoothing, device: Device<'_>) {
        let is_raised = options.budget() > self.options.budget() || options.iterations != self.options.iterations;
        self.options = options;
        if !is_raised {
            return;
        }
        let mut reopened = self.clone();
        reopened.repeats.get_or_insert_default();
        reopened.stage = match (&self.stage, reopened.paused.take()) {
            (_, Some(paused)) => *paused,
            (Phase::Closing(follower, _), None) => Phase::Following(follower.clone()),
            (Phase::Done { result, .. }, None) => reopened.first_stage(result, smoothing, device),
            (running, None) => running.clone(),
        };
        if reopened.reached_limit().is_none() {
            *self = reopened;
        }
    }
}
