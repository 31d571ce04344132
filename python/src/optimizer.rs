//! From keywords to an `Optimizer`.

use std::path::PathBuf;
use std::time::Duration;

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
    time_limit: Option<f64>,
    evaluation_time: Option<f64>,
    bounds: Option<Numbers>,
    integrality: Option<Vec<bool>>,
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

fn duration(name: &str, seconds: Option<f64>) -> PyResult<Option<Duration>> {
    let refusal = |bad: f64| raise(format!("{name} must be a positive and finite number of seconds, but is {bad}"));
    seconds.map(|seconds| Duration::try_from_secs_f64(seconds).map_err(|_| refusal(seconds))).transpose()
}

impl Options {
    pub fn optimizer(self) -> PyResult<Optimizer> {
        let mut optimizer = match (self.method.as_deref().unwrap_or("adaptive"), self.rate) {
            ("adaptive", None) => Optimizer::adaptive(),
            ("cma-es", None) => Optimizer::cma_es(),
            ("descent", None) => Optimizer::descent(),
            ("adam", Some(rate)) => Optimizer::adam(rate),
            ("sgd", Some(rate)) => Optimizer::sgd(rate),
            ("adaptive" | "cma-es" | "descent", _) => {
                return Err(raise("rate applies only to the methods adam and sgd"));
            }
            (method @ ("adam" | "sgd"), _) => return Err(raise(format!("method `{method}` needs a rate"))),
            (other, _) => {
                return Err(raise(format!("method `{other}` is unknown; use adaptive, cma-es, descent, adam or sgd")));
            }
        };
        apply!(optimizer,
            momentum: self.momentum,
            square_decay: self.square_decay,
            clip: self.clip,
            rate_schedule: self.rate_schedule.map(schedule).transpose()?,
            sigma_schedule: self.sigma_schedule.map(schedule).transpose()?,
            budget: self.budget,
            iterations: self.iterations,
            time_limit: duration("time_limit", self.time_limit)?,
            evaluation_time: duration("evaluation_time", self.evaluation_time)?,
            integrality: self.integrality.as_deref(),
            bounds: self.bounds.as_ref().map(Numbers::pairs),
            on_failure: self.on_failure.as_deref().map(str::parse).transpose().map_err(raise)?,
            checkpoint: self.checkpoint,
        );
        optimizer = if self.relative_to_sigma { optimizer.relative_to_sigma() } else { optimizer };
        Ok(if self.stay_inside { optimizer.stay_inside() } else { optimizer })
    }
}
