//! The interpreter against compiled Rust, on the traces of two built-in problems and on one thread.

use std::hint::black_box;

use mollifier::estimators::by_name;
use mollifier::internal::Interpreted;
use mollifier::{Loss, Problem, Result, Smoothing};

const SAMPLES: u64 = 1024;
/// Each time is the least of this many, which leaves out the passes and whatever else the machine does.
const REPEATS: usize = 20;

fn nanoseconds_per_sample(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64]) -> Result<f64> {
    let mut least = f64::INFINITY;
    for _ in 0..REPEATS {
        least = least.min(black_box(smoothing.estimate(loss, point)?).seconds);
    }
    Ok(1e9 * least / SAMPLES as f64)
}

fn main() -> Result<()> {
    for name in ["pinball-bank", "steered-pinball"] {
        let problem = Problem::built_in(name)?;
        let traced = problem
            .loss
            .trace(problem.point.len(), mollifier::internal::Wanted::Derivatives)
            .expect("billiards can be traced");
        let interpreted = Interpreted::new(traced.program);
        for estimator in ["score", "pathwise"] {
            let smoothing = problem.smoothing().threads(1).samples(SAMPLES).estimator(by_name(estimator)?);
            let compiled = nanoseconds_per_sample(&smoothing, &*problem.loss, &problem.point)?;
            let own = nanoseconds_per_sample(&smoothing, &interpreted, &problem.point)?;
            println!("{name:>15} {estimator:>8}: {own:7.0} ns, {:4.1} times compiled Rust", own / compiled);
        }
    }
    Ok(())
}
