//! A function of means: fit a simulated shop to two moments of its data, by the method of simulated moments.

use mollifier::{Minimum, Noisy, Optimizer, Smoothing, Stream};

/// The share of visitors who bought, and the mean revenue from a visitor.
pub const DATA: [f64; 2] = [0.3, 6.0];

/// One visitor buys if their taste is above a threshold, and then spends a random amount.
fn visit(x: &[f64], stream: &mut Stream) -> [f64; 2] {
    let [threshold, log_spending] = [x[0], x[1]];
    let spending = (log_spending + 0.5 * stream.normal()).exp();
    if stream.normal() > threshold { [1.0, spending] } else { [0.0, 0.0] }
}

/// Squaring the error of each visit would reward a shop in which nobody buys. Only that of the means fits the data.
pub fn solve(seed: u64) -> mollifier::Result<Minimum> {
    let misfit = |means: &[f64]| means.iter().zip(DATA).map(|(mean, data)| (mean / data - 1.0).powi(2)).sum();
    let optimizer = Optimizer::adaptive().of_means(misfit).budget(100_000);
    optimizer.minimize(&Smoothing::gaussian(0.2).seed(seed), &Noisy::new(visit), &[-1.0, 1.0])
}

/// Prints the fitted inputs, and the simulated moments there.
pub fn main() -> mollifier::Result<()> {
    println!("{}", solve(0)?);
    Ok(())
}
