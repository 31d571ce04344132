//! A constraint on a mean: the cheapest rate of service at which at most 5% of calls wait too long.

use mollifier::{Constraint, Minimum, Noisy, Optimizer, Smoothing, Stream};

/// Calls in a minute.
pub const ARRIVAL_RATE: f64 = 1.0;
/// A call that waits longer than this many minutes is late.
pub const PATIENCE: f64 = 1.0;
/// The first calls find the line empty, so they are not counted.
const WARM_UP: usize = 20;
const CALLS: usize = 30;

/// One shift: what the service costs, and the share of late calls.
fn shift(x: &[f64], stream: &mut Stream) -> [f64; 2] {
    let service_rate = x[0];
    let mut wait = 0.0;
    let mut late = 0;
    for call in 0..WARM_UP + CALLS {
        let service = -stream.uniform().ln() / service_rate;
        let gap = -stream.uniform().ln() / ARRIVAL_RATE;
        wait = f64::max(wait + service - gap, 0.0);
        late += usize::from(call >= WARM_UP && wait > PATIENCE);
    }
    [10.0 * service_rate, late as f64 / CALLS as f64]
}

/// Starts from a rate at which most calls are late.
pub fn solve(seed: u64) -> mollifier::Result<Minimum> {
    let few_are_late = Constraint::on_output(1).at_most(0.05);
    let optimizer = Optimizer::adaptive().constraint(few_are_late).bounds(&[[1.0, 10.0]]).stay_inside();
    optimizer.minimize(&Smoothing::gaussian(0.2).seed(seed), &Noisy::new(shift), &[1.2])
}

/// Prints the rate, and the share of late calls there with its error bar.
pub fn main() -> mollifier::Result<()> {
    println!("{}", solve(0)?);
    Ok(())
}
