//! What recording conditions costs on `pinball-bank`, on one thread, as ratios to a plain evaluation in the same run.
//!
//! `cargo bench --bench recording -- PATH` also times `crossing` in the `mollifier` command at that path, such as that
//! of an earlier release.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use mollifier::estimators::{Crossing, Estimator, Query, Run, Score};
use mollifier::{Estimate, Problem, Result};

const PROBLEM: &str = "pinball-bank";
/// The points of one query. Their conditions fit in a core's second-level cache.
const POINTS: u64 = 64;
/// Each time is the least of this many, which leaves out whatever else the machine does.
const QUERY_REPEATS: usize = 2000;
const ESTIMATE_REPEATS: usize = 20;

fn least(repeats: usize, mut seconds: impl FnMut() -> f64) -> f64 {
    (0..repeats).map(|_| seconds()).fold(f64::INFINITY, f64::min)
}

fn seconds<T>(work: impl FnOnce() -> Result<T>) -> f64 {
    let start = Instant::now();
    drop(black_box(work().unwrap()));
    start.elapsed().as_secs_f64()
}

/// Times the batched call from inside an estimate, where there is a `Run`.
struct TimedQueries;

impl Estimator for TimedQueries {
    fn name(&self) -> &str {
        "timed queries"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let [plain, recorded] = [Query::new(), Query::new().conditions()].map(|mut query| {
            for index in 0..POINTS {
                let mut unit = run.unit(index);
                let z = unit.normal();
                query.push(&unit, &unit.point(&z));
            }
            query
        });
        let found = run.evaluate(&recorded)?;
        let middles: Vec<usize> = (0..found.len()).map(|index| found.conditions(index).len() / 2).collect();
        let per_point = |call: &dyn Fn() -> Result<_>| 1e9 * least(QUERY_REPEATS, || seconds(call)) / POINTS as f64;
        let times = [
            ("values", per_point(&|| run.evaluate(&plain))),
            ("values and conditions", per_point(&|| run.evaluate(&recorded))),
            ("the gradient of a margin", per_point(&|| run.margin_gradients(&recorded, &middles))),
        ];
        println!("{} conditions in a run", found.conditions(0).len());
        for (name, time) in times {
            println!("{name:>26}: {time:6.0} ns, {:4.1} times the values", time / times[0].1);
        }
        Score.estimate(run)
    }
}

/// The seconds that another build's command reports for `crossing`.
fn seconds_of(command: &str, samples: u64) -> f64 {
    let arguments = format!("estimate {PROBLEM} --estimator crossing --samples {samples} --threads 1 --json");
    let output = Command::new(command).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["seconds"].as_f64().unwrap()
}

fn main() -> Result<()> {
    let other = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let problem = Problem::built_in(PROBLEM)?;
    let smoothing = problem.smoothing().threads(1);
    smoothing.clone().estimator(TimedQueries).estimate(&*problem.loss, &problem.point)?;
    for samples in [1024, 4096, 16384, 65536] {
        let crossing = smoothing.clone().estimator(Crossing).samples(samples);
        let own = least(ESTIMATE_REPEATS, || seconds(|| crossing.estimate(&*problem.loss, &problem.point)));
        print!("crossing at a cost of {samples:>5}: {:7.2} ms", 1e3 * own);
        if let Some(command) = &other {
            let others = least(ESTIMATE_REPEATS, || seconds_of(command, samples));
            print!(", against {:7.2} ms: {:.1} times as fast", 1e3 * others, others / own);
        }
        println!();
    }
    Ok(())
}
