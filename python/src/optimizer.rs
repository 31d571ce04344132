//! From keywords to an `Optimizer`.

use std::path::PathBuf;

use mollifier::{Optimizer, Schedule};
use pyo3::prelude::*;

use crate::convert::{Numbers, raise};
use crate::smoothing::apply;

/// A shape, and the factors at the start and at the end.
type Course = (String, f64, f64);

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    method: Option<String>,
    rate: Option<f64>,
    momentum: Option<f64>,
    square_decay: Option<f64>,
    clip: Option<f64>,
    rate_schedule: Option<Course>,
    sigma_schedule: Option<Course>,
    budget: Option<u64>,
    iterations: Option<u64>,
    bounds: Option<Numbers>,
    stay_inside: bool,
    relative_to_sigma: bool,
    on_failure: Option<String>,
    checkpoint: Option<PathBuf>,
}

fn schedule((shape, from, to): Course) -> PyResult<Schedule> {
    match shape.as_str() {
        "linear" => Ok(Schedule::linear(from, to)),
        "geometric" => Ok(Schedule::geometric(from, to)),
        "cosine" => Ok(Schedule::cosine(from, to)),
        other => Err(raise(format!("schedule `{other}` is unknown; use linear, geometric or cosine"))),
    }
}

impl Options {
    pub fn optimizer(self) -> PyResult<Optimizer> {
        let mut optimizer = match (self.method.as_deref().unwrap_or("adaptive"), self.rate) {
            ("adaptive", None) => Optimizer::adaptive(),
            ("adam", Some(rate)) => Optimizer::adam(rate),
            ("sgd", Some(rate)) => Optimizer::sgd(rate),
            ("adaptive", _) => return Err(raise("rate applies only to the methods adam and sgd")),
            (method @ ("adam" | "sgd"), _) => return Err(raise(format!("method `{method}` needs a rate"))),
            (other, _) => return Err(raise(format!("method `{other}` is unknown; use adaptive, adam or sgd"))),
        };
        apply!(optimizer,
            momentum: self.momentum,
            square_decay: self.square_decay,
            clip: self.clip,
            rate_schedule: self.rate_schedule.map(schedule).transpose()?,
            sigma_schedule: self.sigma_schedule.map(schedule).transpose()?,
            budget: self.budget,
            iterations: self.iterations,
            bounds: self.bounds.as_ref().map(Numbers::pairs),
            on_failure: self.on_failure.as_deref().map(str::parse).transpose().map_err(raise)?,
            checkpoint: self.checkpoint,
        );
        optimizer = if self.relative_to_sigma { optimizer.relative_to_sigma() } else { optimizer };
        Ok(if self.stay_inside { optimizer.stay_inside() } else { optimizer })
    }
}
