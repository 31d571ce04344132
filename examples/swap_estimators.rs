//! Estimators are values, so they can be chosen at run time.

use mollifier::estimators::{self, Difference};
use mollifier::{Problem, Sampler};

fn main() -> mollifier::Result<()> {
    let problem = Problem::built_in("ball-wall")?;
    let smoothing = problem.smoothing().budget(4096);
    for estimator in estimators::all() {
        let estimate = smoothing.clone().estimator(estimator).estimate(&*problem.loss, &problem.point)?;
        println!("{:<17}{:>9.3} ± {:.3}", estimate.estimator, estimate.gradient[0], estimate.std_error[0]);
    }
    let tuned = smoothing.estimator(Difference::with_relative_step(0.5)).sampler(Sampler::Mirrored);
    println!("\n{}", tuned.estimate(&*problem.loss, &problem.point)?);
    Ok(())
}
