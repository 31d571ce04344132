//! How a search ends, and what it then reports.

use super::gradient::Follower;
use super::state::{Phase, State};
use super::verdict::{self, NO_BETTER, Verdict};
use super::{Minimum, Stop};
use crate::{Best, Error, Result};

const NOTHING_FINITE: &str = "no point that was tried had a finite loss; start from one that has";

impl State {
    /// How often the last point and the start should be evaluated at the end.
    pub fn planned_draws(&self) -> [u64; 2] {
        let draws = match self.options.budget() {
            _ if !self.is_random() => return [1, 0],
            u64::MAX => (self.cost / 20).clamp(32, 4096),
            budget => (budget / 20).clamp(8, 4096),
        };
        [draws, if self.repeats.is_some() && self.iterations() > 0 { draws } else { 0 }]
    }

    /// As many of those as the budget pays for. It may be short if noise was noticed late.
    pub fn closing_draws(&self) -> [u64; 2] {
        let [last, start] = self.planned_draws();
        let last = if self.is_noisy { last } else { last.min(self.left()).max(1) };
        [last, start.min(self.left().saturating_sub(last))]
    }

    /// Takes no more steps.
    pub fn halt(&mut self, stop: Stop) {
        let can_close = self.is_noisy || self.left() > u64::from(self.is_random());
        let needs_draws = self.is_random() && self.best.loss.is_finite() && stop != Stop::Requested;
        let next = match &self.stage {
            Phase::Start(x) => Phase::Closing(Follower::new(x), stop),
            Phase::Following(follower) if can_close => Phase::Closing(follower.clone(), stop),
            Phase::Adaptive(_) if can_close && needs_draws => Phase::Closing(Follower::new(&self.best.x), stop),
            Phase::Following(Follower { warnings, .. }) => {
                Phase::Done { result: self.best.clone(), std_error: 0.0, stop, warnings: warnings.clone() }
            }
            Phase::Adaptive(_) => Phase::Done { result: self.best.clone(), std_error: 0.0, stop, warnings: Vec::new() },
            Phase::Closing(..) | Phase::Done { .. } => return,
        };
        self.paused = Some(Box::new(std::mem::replace(&mut self.stage, next)));
    }

    /// Ends with the values at the last point and at the start.
    pub fn close(&mut self, at_last: &[f64], at_start: &[f64], is_on_gpu: bool) {
        let Phase::Closing(follower, stop) = &self.stage else { return };
        let Verdict { result, std_error, mut warnings } = if self.is_random() {
            verdict::choose((follower.last_point(), at_last), (self.start(), at_start))
        } else {
            Verdict { result: self.best.clone(), std_error: 0.0, warnings: Vec::new() }
        };
        warnings.splice(..0, follower.warnings.iter().cloned().chain(follower.outliers.warning()));
        if is_on_gpu && self.is_noisy {
            warnings.push(format!("the {} fresh draws at the last point ran on the CPU", at_last.len()));
        }
        self.stage = Phase::Done { result, std_error, stop: *stop, warnings };
    }

    /// What an error carries.
    pub fn best_so_far(&self) -> Option<Best> {
        if self.is_noisy {
            let last = self.history.iter().rfind(|step| step.loss.is_finite())?;
            return Some(Best::new(last.x.clone(), last.loss));
        }
        let best = self.salvaged.as_ref().filter(|salvaged| salvaged.loss < self.best.loss).unwrap_or(&self.best);
        best.loss.is_finite().then(|| Best::new(best.x.clone(), best.loss))
    }

    /// The result, once there is one.
    pub fn minimum(&self) -> Option<Minimum> {
        let Phase::Done { result, std_error, stop, warnings } = &self.stage else { return None };
        let mut warnings = [&self.warnings[..], warnings].concat();
        warnings.extend(self.repeats.as_ref().and_then(|repeats| repeats.warning.clone()));
        warnings.extend(self.failures.warning(self.options.on_failure, self.evaluations));
        if !self.best.loss.is_finite() {
            warnings.push(NOTHING_FINITE.to_owned());
        } else if !self.is_random() && self.iterations() > 0 && self.history[0].loss <= result.loss {
            warnings.push(NO_BETTER.to_owned());
        }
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
            warnings,
        })
    }

    /// The `minimum`, unless the search ran to its end without one finite value.
    pub fn need_finite(&self, minimum: Minimum) -> Result<Minimum> {
        if self.best.loss.is_finite() || minimum.stop == Stop::Requested {
            return Ok(minimum);
        }
        let (point, cause) =
            self.failures.example.clone().unwrap_or_else(|| (minimum.x, "its value is inf".to_owned()));
        Err(Error::failed_at(0, point, format!("{cause}; {NOTHING_FINITE}").into()))
    }
}
