//! The `sweep` command.

use std::io::Write;

use clap::Args;
use mollifier::{Sweep, Swept, sweep_estimator};
use mollifier_report::tables;
use serde_json::{Value, json};

use crate::arguments::{Execution, Limits, List, Subject, count};
use crate::optimize::given;
use crate::progress::Bar;
use crate::values::whole;
use crate::{Failure, json, remark};

#[derive(Debug, Args)]
pub struct Flags {
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    extent: Extent,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    execution: Execution,
    /// Print one JSON object in place of CSV
    #[arg(long)]
    json: bool,
}

/// What a sweep measures.
#[derive(Debug, Args)]
pub struct Extent {
    /// The estimators, of which textbook is score on independent pairs [default: all but subspace, terms, outcomes and draws]
    #[arg(long, value_name = "NAME,NAME")]
    estimator: Option<List<String>>,
    /// The cost of one estimate [default: 16,64,256,1024]
    #[arg(long, value_name = "N,N", value_parser = count, value_delimiter = ',', allow_hyphen_values = true)]
    samples: Option<Vec<u64>>,
    /// Each row rests on the estimates of seeds K to K + R - 1 [default: 20]
    #[arg(long, value_name = "R", value_parser = count, allow_negative_numbers = true)]
    repeat: Option<u64>,
    /// Each row's loss after optimizing is the median of this many runs; 0 leaves it out [default: 3]
    #[arg(long, value_name = "R", value_parser = whole::<u64>, allow_negative_numbers = true)]
    optimized_runs: Option<u64>,
}

impl Extent {
    pub fn applied_to(&self, sweep: Sweep) -> mollifier::Result<Sweep> {
        let named = |name: &String| sweep_estimator(name);
        let chosen = self.estimator.as_ref().map(|names| names.0.iter().map(named).collect::<Result<Vec<_>, _>>());
        let sweep = given(sweep, chosen.transpose()?, Sweep::estimators);
        let sweep = given(sweep, self.samples.as_deref(), Sweep::samples);
        Ok(given(given(sweep, self.repeat, Sweep::runs), self.optimized_runs, Sweep::optimized_runs))
    }
}

impl Flags {
    pub fn run(&self, out: &mut dyn Write) -> Result<(), Failure> {
        let sweep = self.extent.applied_to(Sweep::default())?;
        let swept = self.subject.with_problem(self.execution.device, |problem| {
            let sweep = given(sweep.clone(), self.limits.of(problem), Sweep::bounds);
            let bar = Bar::new();
            Ok(sweep.run_with(&self.execution.smoothing(problem), &*problem.loss, &problem.point, |share| {
                bar.show(share)
            })?)
        })?;
        if self.json {
            let mut object = to_json(&swept);
            object["seed"] = self.execution.seed.into();
            return Ok(writeln!(out, "{object}")?);
        }
        tables::sweep_notes(&swept).for_each(remark);
        Ok(write!(out, "{}", swept.to_csv())?)
    }
}

fn to_json(swept: &Swept) -> Value {
    let skipped = swept
        .skipped
        .iter()
        .map(|one| json!({ "estimator": one.estimator, "samples": one.samples, "reason": one.reason.to_string() }));
    json!({
        "reference": json::estimate(&swept.reference),
        "rows": swept.rows,
        "stable_from": swept.estimators().map(|name| (name, swept.stable_from(name))).collect::<Value>(),
        "skipped": skipped.collect::<Value>(),
    })
}
