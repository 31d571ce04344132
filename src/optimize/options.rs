//! The settings of a minimization that are plain data.

use super::{OnFailure, Schedule};
use crate::{Error, Result};

pub(super) const DEFAULT_BUDGET: u64 = 20_000;
const LEAST_BUDGET: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Method {
    #[default]
    Adaptive,
    CmaEs,
    Descent,
    Adam {
        rate: f64,
    },
    Sgd {
        rate: f64,
    },
}

impl Method {
    pub fn rate(self) -> Option<f64> {
        if let Self::Adam { rate } | Self::Sgd { rate } = self { Some(rate) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Options {
    pub method: Method,
    pub momentum: Option<f64>,
    pub square_decay: Option<f64>,
    pub clip: Option<f64>,
    pub rate_schedule: Option<Schedule>,
    pub sigma_schedule: Option<Schedule>,
    pub budget: Option<u64>,
    pub iterations: Option<u64>,
    /// In seconds, as is the next.
    pub time_limit: Option<f64>,
    pub evaluation_time: Option<f64>,
    pub stays_inside: bool,
    pub is_relative: bool,
    pub on_failure: OnFailure,
}

impl Options {
    pub fn budget(&self) -> u64 {
        let has_other_limit = self.iterations.is_some() || self.time_limit.is_some();
        self.budget.unwrap_or(if has_other_limit { u64::MAX } else { DEFAULT_BUDGET })
    }

    pub fn progress(&self, cost: u64, iterations: u64) -> f64 {
        let of_iterations = self.iterations.map_or(0.0, |most| iterations as f64 / most as f64);
        of_iterations.max(cost as f64 / self.budget() as f64).min(1.0)
    }

    pub fn check(&self) -> Result<()> {
        let Self { method, momentum, square_decay, clip, rate_schedule, sigma_schedule, .. } = *self;
        let positive = [
            ("the rate", method.rate()),
            ("clip", clip),
            ("the time limit", self.time_limit),
            ("the time of an evaluation", self.evaluation_time),
        ];
        for (name, number) in positive {
            if let Some(bad) = number.filter(|number| !(number.is_finite() && *number > 0.0)) {
                return Err(Error::invalid(name, format!("must be positive and finite, but is {bad}")));
            }
        }
        for (name, number) in [("momentum", momentum), ("square_decay", square_decay)] {
            if let Some(bad) = number.filter(|number| !(0.0..1.0).contains(number)) {
                return Err(Error::invalid(name, format!("must be at least 0 and below 1, but is {bad}")));
            }
        }
        rate_schedule.map_or(Ok(()), |schedule| schedule.check("the rate's schedule"))?;
        sigma_schedule.map_or(Ok(()), |schedule| schedule.check("sigma's schedule"))?;
        if square_decay.is_some() && !matches!(method, Method::Adam { .. }) {
            return Err(Error::invalid("square_decay", "applies only to Adam"));
        }
        let is_tuned = momentum.or(clip).is_some() || self.is_relative || rate_schedule.or(sigma_schedule).is_some();
        if is_tuned && method.rate().is_none() {
            let problem = "apply only to Adam and SGD; the other methods tune themselves";
            return Err(Error::invalid("rates, momentum, clipping and schedules", problem));
        }
        if self.iterations == Some(0) {
            return Err(Error::invalid("iterations", "must be at least 1"));
        }
        if let budget @ ..LEAST_BUDGET = self.budget() {
            return Err(Error::invalid("the budget", format!("must be at least {LEAST_BUDGET}, but is {budget}")));
        }
        Ok(())
    }
}
