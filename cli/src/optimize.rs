//! The `optimize` command.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use mollifier::{Error, Minimum, OnFailure, Optimizer, Problem, Schedule, Smoothing, estimators};

use crate::arguments::{Common, Limits, List, count};
use crate::formula::{Formula, Relation};
use crate::progress::Bar;
use crate::values::seconds;
use crate::{Failure, commands, json};

#[derive(Debug, Args)]
#[command(mut_arg("samples", |samples| samples.help("The samples of one step [default: chosen from the budget and the inputs]")))]
pub struct Flags {
    #[command(flatten)]
    common: Common,
    /// Follow only this estimator's gradient; with auto, the adaptive method is free to choose
    #[arg(long, default_value = "auto")]
    estimator: String,
    /// The most that it may cost: evaluations, plus 3 for each gradient [default: 20000, unless --iterations or --time-limit is given]
    #[arg(long, value_name = "COST", value_parser = count, allow_negative_numbers = true)]
    budget: Option<u64>,
    /// The most steps to take
    #[arg(long, value_name = "N", value_parser = count, allow_negative_numbers = true)]
    iterations: Option<u64>,
    /// The most time to take; a seed then no longer fixes the result
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    time_limit: Option<Duration>,
    /// About how long one evaluation takes; a slow loss gets more of the search's own work, and needs fewer evaluations
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    evaluation_time: Option<Duration>,
    #[command(flatten)]
    limits: Limits,
    /// Which inputs are whole numbers: 1 or 0 for all inputs, or for each
    #[arg(long, value_name = "1,0")]
    integrality: Option<List<u8>>,
    /// A condition on the inputs x0, x1, ... or on the means of the outputs y0, y1, ..., such as 'y1 <= 0.05'; it may be repeated
    #[arg(long, value_name = "'A <= B'", allow_hyphen_values = true)]
    constraint: Vec<Relation>,
    /// Minimize this formula of the means of the outputs, such as '(y0 - 3)^2 + (y1 - 1)^2' [default: y0]
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    of_means: Option<Formula>,
    /// Never call the loss outside the bounds
    #[arg(long)]
    stay_inside: bool,
    /// When the loss fails or gives NaN: end with an error, skip the value, or rank it as the worst
    #[arg(long, value_name = "error|skip|worst", default_value = "error")]
    on_failure: OnFailure,
    /// Save to this file as the work goes on, and go on from it if it exists
    #[arg(long, value_name = "FILE", conflicts_with = "repeat")]
    checkpoint: Option<PathBuf>,
    /// Add the steps to the JSON
    #[arg(long, requires = "json")]
    history: bool,
    /// How to step: adaptive tunes itself, cma-es (values only) and descent (gradients) are parts of it, and adam and sgd need --rate
    #[arg(long, value_enum, default_value_t = Method::Adaptive)]
    method: Method,
    #[command(flatten)]
    tuning: Tuning,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Adam and SGD", allow_negative_numbers = true)]
struct Tuning {
    /// The learning rate
    #[arg(long, required_if_eq_any = [("method", "adam"), ("method", "sgd")])]
    rate: Option<f64>,
    /// Multiply the rate by each input's sigma
    #[arg(long)]
    relative_to_sigma: bool,
    /// SGD's momentum, or Adam's first decay [default: 0.9]
    #[arg(long)]
    momentum: Option<f64>,
    /// Adam's second decay [default: 0.99]
    #[arg(long)]
    square_decay: Option<f64>,
    /// Shorten any gradient that is longer than this
    #[arg(long, value_name = "LENGTH")]
    clip: Option<f64>,
    /// A factor on the rate, whose shape is linear, geometric or cosine
    #[arg(long, value_name = "SHAPE:FROM,TO", value_parser = schedule)]
    rate_schedule: Option<Schedule>,
    /// A factor on sigma
    #[arg(long, value_name = "SHAPE:FROM,TO", value_parser = schedule)]
    sigma_schedule: Option<Schedule>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Method {
    Adaptive,
    CmaEs,
    Descent,
    Adam,
    Sgd,
}

fn schedule(text: &str) -> Result<Schedule, String> {
    let (shape, ends) = text.split_once(':').unwrap_or_default();
    match (shape, ends.parse::<List<f64>>().as_ref().map(|ends| &ends.0[..])) {
        ("linear", Ok(&[from, to])) => Ok(Schedule::linear(from, to)),
        ("geometric", Ok(&[from, to])) => Ok(Schedule::geometric(from, to)),
        ("cosine", Ok(&[from, to])) => Ok(Schedule::cosine(from, to)),
        _ => Err("must be linear, geometric or cosine and two factors, as in geometric:10,0.02".to_owned()),
    }
}

/// The best point of a run that failed, as JSON. The error's own message shows only its first few inputs.
pub fn best_so_far(error: &Failure) -> Option<String> {
    let best = error.downcast_ref::<mollifier::Error>()?.best()?;
    Some(serde_json::json!({ "best": { "x": best.x, "loss": best.loss } }).to_string())
}

/// Applies a builder's method if its flag was given.
pub fn given<B, T>(builder: B, flag: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    if let Some(value) = flag { set(builder, value) } else { builder }
}

impl Flags {
    fn optimizer(&self) -> Result<Optimizer, Failure> {
        let tuning = &self.tuning;
        let mut optimizer = match (self.method, tuning.rate) {
            (Method::Adam, Some(rate)) => Optimizer::adam(rate),
            (Method::Sgd, Some(rate)) => Optimizer::sgd(rate),
            (_, Some(_)) => return Err("--rate needs --method adam or --method sgd".into()),
            (Method::CmaEs, None) => Optimizer::cma_es(),
            (Method::Descent, None) => Optimizer::descent(),
            (_, None) => Optimizer::adaptive(),
        };
        optimizer = optimizer.on_failure(self.on_failure);
        optimizer = given(optimizer, self.budget, Optimizer::budget);
        optimizer = given(optimizer, self.checkpoint.as_ref(), Optimizer::checkpoint);
        optimizer = given(optimizer, self.iterations, Optimizer::iterations);
        optimizer = given(optimizer, self.time_limit, Optimizer::time_limit);
        optimizer = given(optimizer, self.evaluation_time, Optimizer::evaluation_time);
        optimizer = self.constraint.iter().map(Relation::constraint).fold(optimizer, Optimizer::constraint);
        if let Some(formula) = &self.of_means {
            if formula.outputs == 0 {
                return Err("--of-means must be a formula of the outputs y0, y1, …".into());
            }
            optimizer = optimizer.of_means(formula.function());
        }
        if let Some(List(flags)) = &self.integrality {
            if flags.iter().any(|&flag| flag > 1) {
                return Err("--integrality must be 1 for a whole number, or 0".into());
            }
            optimizer = optimizer.integrality(&flags.iter().map(|&flag| flag == 1).collect::<Vec<bool>>());
        }
        optimizer = given(optimizer, tuning.momentum, Optimizer::momentum);
        optimizer = given(optimizer, tuning.square_decay, Optimizer::square_decay);
        optimizer = given(optimizer, tuning.clip, Optimizer::clip);
        optimizer = given(optimizer, tuning.rate_schedule, Optimizer::rate_schedule);
        optimizer = given(optimizer, tuning.sigma_schedule, Optimizer::sigma_schedule);
        optimizer = if tuning.relative_to_sigma { optimizer.relative_to_sigma() } else { optimizer };
        Ok(if self.stay_inside { optimizer.stay_inside() } else { optimizer })
    }

    /// Refuses a formula with an input or an output that the problem lacks.
    fn check_formulas(&self, problem: &Problem, smoothing: &Smoothing) -> mollifier::Result<()> {
        for formula in self.constraint.iter().map(|relation| &relation.formula).chain(&self.of_means) {
            if formula.outputs > problem.loss.outputs() {
                // An outside program's outputs are counted from its first answer.
                smoothing.evaluate(&*problem.loss, &problem.point)?;
            }
            for (name, needed, count) in
                [('x', formula.inputs, problem.point.len()), ('y', formula.outputs, problem.loss.outputs())]
            {
                if needed > count {
                    let problem =
                        format!("is in a formula, but the problem's last is {name}{}", count.saturating_sub(1));
                    return Err(Error::invalid(format!("{name}{}", needed - 1), problem));
                }
            }
        }
        Ok(())
    }

    pub fn run(&self, out: &mut dyn Write) -> Result<(), Failure> {
        let optimizer = self.optimizer()?;
        let estimator = estimators::by_name(&self.estimator)?;
        let work = |problem: &Problem, smoothing: Smoothing, bar: &Bar| {
            let optimizer = given(optimizer.clone(), self.limits.of(problem), Optimizer::bounds);
            self.check_formulas(problem, &smoothing)?;
            let smoothing = smoothing.estimator(estimator.clone());
            let clock = Instant::now();
            let of_time = || self.time_limit.map_or(0.0, |limit| clock.elapsed().div_duration_f64(limit).min(1.0));
            optimizer.minimize_with(&smoothing, &*problem.loss, &problem.point, |step| {
                bar.show(optimizer.progress(step).max(of_time()))
            })
        };
        let to_json = |minimum: &Minimum| {
            let mut object = json::minimum(minimum);
            if self.history {
                object["history"] = minimum.history.iter().map(json::step).collect();
            }
            object
        };
        commands::repeat(&self.common, out, work, to_json, |_, minimum| minimum.to_string())
    }
}
