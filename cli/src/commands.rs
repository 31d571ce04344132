//! What each command does.

use std::io::Write;
use std::time::{Duration, Instant};

use mollifier::{Problem, Smoothing, estimators};
use mollifier_report::tables;
use serde_json::{Value, json};

use crate::arguments::{Common, Verb};
use crate::optimize::given;
use crate::progress::Bar;
use crate::{Failure, devices, json};

pub fn run(verb: &Verb, out: &mut dyn Write) -> Result<(), Failure> {
    match verb {
        Verb::Estimate { common, estimator, tolerance } => {
            let estimator = estimators::by_name(estimator)?;
            let work = |problem: &Problem, smoothing: Smoothing, bar: &Bar| {
                let smoothing = given(smoothing, *tolerance, Smoothing::tolerance);
                bar.watch(smoothing).estimator(estimator.clone()).estimate(&*problem.loss, &problem.point)
            };
            repeat(common, out, work, json::estimate, |_, estimate| estimate.to_string())
        }
        Verb::Compare(common) => {
            let work = |problem: &Problem, smoothing, bar: &Bar| {
                mollifier::compare(&bar.watch(smoothing), &*problem.loss, &problem.point)
            };
            repeat(common, out, work, json::comparison, |problem, comparison| {
                tables::comparison(&problem.name, comparison)
            })
        }
        Verb::Diagnose(common) => {
            let work =
                |problem: &Problem, smoothing, bar: &Bar| bar.watch(smoothing).diagnose(&*problem.loss, &problem.point);
            repeat(common, out, work, json::diagnosis, |_, diagnosis| diagnosis.to_string())
        }
        Verb::Optimize(flags) => flags.run(out),
        Verb::Sweep(flags) => flags.run(out),
        Verb::Report(flags) => flags.run(out),
        Verb::Rollout(flags) => flags.run(out),
        Verb::Distance(flags) => flags.run(out),
        Verb::Problems { json } => problems(*json, out),
        Verb::Devices { json } => devices::run(*json, out),
    }
}

/// Runs `work` once for each seed, and prints each result.
pub fn repeat<T>(
    common: &Common,
    out: &mut dyn Write,
    work: impl Fn(&Problem, Smoothing, &Bar) -> mollifier::Result<T>,
    to_json: impl Fn(&T) -> Value,
    to_text: impl Fn(&Problem, &T) -> String,
) -> Result<(), Failure> {
    common.subject.with_problem(common.execution.device, |problem| {
        let mut flushed = Instant::now();
        for run in 0..common.repeat {
            let bar = Bar::new();
            let seed = common.execution.seed.wrapping_add(run);
            let smoothing = common.execution.smoothing(problem).seed(seed);
            let result = work(problem, given(smoothing, common.samples, Smoothing::samples), &bar);
            drop(bar);
            let text = match (common.json, result?) {
                (true, result) => {
                    let mut object = to_json(&result);
                    object["seed"] = seed.into();
                    object.to_string()
                }
                (false, result) if common.repeat > 1 => format!("seed {seed}\n{}\n", to_text(problem, &result)),
                (false, result) => to_text(problem, &result),
            };
            writeln!(out, "{text}")?;
            if flushed.elapsed() > Duration::from_millis(20) {
                out.flush()?;
                flushed = Instant::now();
            }
        }
        Ok(())
    })
}

fn problems(as_json: bool, out: &mut dyn Write) -> Result<(), Failure> {
    let built_in = |(name, description)| Problem::built_in(name).map(|problem| (problem, description));
    let problems = Problem::catalogue().map(built_in).collect::<Result<Vec<_>, _>>()?;
    if !as_json {
        return Ok(writeln!(out, "{}", tables::problems(&problems))?);
    }
    for (Problem { name, point, sigma, .. }, description) in &problems {
        let object = json!({ "name": name, "inputs": point.len(), "at": point, "sigma": sigma.as_slice(), "description": description });
        writeln!(out, "{object}")?;
    }
    Ok(())
}
