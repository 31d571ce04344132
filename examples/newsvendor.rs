//! Integer inputs: how many crates of three goods to stock for a day of random demand.

use mollifier::{Minimum, Noisy, Optimizer, Smoothing, Stream};

/// The mean demand for each good, in crates.
pub const DEMAND: [f64; 3] = [1.6, 5.3, 9.8];
/// What a crate costs.
pub const COST: f64 = 1.0;
/// What a crate sells for.
pub const PRICE: f64 = 3.0;

/// The loss of one day. Customers come at random, and each takes a crate if one is left.
fn day(crates: &[f64], stream: &mut Stream) -> f64 {
    let mut loss = 0.0;
    for (&stock, demand) in crates.iter().zip(DEMAND) {
        let mut customers = 0;
        let mut now = -stream.uniform().ln() / demand;
        while now < 1.0 {
            customers += 1;
            now -= stream.uniform().ln() / demand;
        }
        loss += COST * stock - PRICE * f64::from(customers.min(stock as u32));
    }
    loss
}

/// The loss gets only whole numbers within the bounds.
pub fn solve(seed: u64) -> mollifier::Result<Minimum> {
    let optimizer = Optimizer::adaptive().integrality(&[true]).bounds(&[[0.0, 30.0]]).budget(40_000);
    optimizer.minimize(&Smoothing::gaussian(1.0).seed(seed), &Noisy::new(day), &[15.0; 3])
}

/// Prints the crates, and the mean loss with its error bar.
pub fn main() -> mollifier::Result<()> {
    println!("{}", solve(0)?);
    Ok(())
}
