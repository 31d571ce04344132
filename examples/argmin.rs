//! L-BFGS from `argmin` walks down a staircase, whose own gradient is 0 everywhere.
//!
//! Run it with `cargo run --release --features argmin --example argmin`.

use argmin::core::{Error, Executor, State};
use argmin::solver::linesearch::BacktrackingLineSearch;
use argmin::solver::linesearch::condition::ArmijoCondition;
use argmin::solver::quasinewton::LBFGS;
use mollifier::{Smoothed, Smoothing};

fn main() -> Result<(), Error> {
    let stairs = |x: &[f64]| (x[0] - 3.0).round().powi(2) + 4.0 * (x[1] + 1.0).round().powi(2);
    let problem = Smoothed::new(Smoothing::gaussian(0.7).samples(4096), &stairs)?;
    let solver = LBFGS::new(BacktrackingLineSearch::new(ArmijoCondition::new(1e-4)?), 5).with_tolerance_grad(0.1)?;
    let result = Executor::new(problem, solver).configure(|state| state.param(vec![-4.0, 2.0]).max_iters(20)).run()?;

    let x = result.state().get_best_param().ok_or_else(|| Error::msg("the solver took no step"))?;
    println!("x = {x:.3?}, where the loss is {}, after {} steps", stairs(x), result.state().get_iter());
    assert_eq!(stairs(x), 0.0);
    Ok(())
}
