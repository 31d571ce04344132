//! A queue with three servers on a `BinaryHeap`, without the macro: how their rates change the cost of waiting.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use mollifier::{Context, Loss, Real, Scalar, Smoothing, scalar_program};

/// The standard deviation of the perturbation of each input.
pub const SIGMA: f64 = 0.1;

const CUSTOMERS: usize = 30;
const ARRIVAL_RATE: f64 = 2.5;
const DEADLINE: f64 = 2.0;
const LATE_PENALTY: f64 = 5.0;
const RATE_PRICE: f64 = 10.0;

fn cost<B: Scalar>(rates: &[Real<B>], cx: &Context<B>) -> Real<B> {
    let mut now = Real::from(0.0);
    // The time at which each server is next free, earliest first.
    let mut servers: BinaryHeap<_> = (0..rates.len()).map(|server| Reverse((now.key(), server))).collect();
    let mut cost = RATE_PRICE * rates.iter().sum::<Real<B>>();
    for _ in 0..CUSTOMERS {
        now += cx.exponential(ARRIVAL_RATE);
        let Reverse((free_at, server)) = servers.pop().expect("every server goes back on the heap");
        let start = now.max(free_at.value());
        let done = start + cx.exponential(rates[server].max(0.05));
        servers.push(Reverse((done.key(), server)));
        cost += start - now;
        if done - now > DEADLINE {
            cost += LATE_PENALTY;
        }
    }
    cost
}

/// The time spent waiting, plus a penalty for each late customer and the price of the servers.
pub fn loss() -> impl Loss {
    scalar_program!(cost)
}

/// The service rate of each server.
pub fn point() -> Vec<f64> {
    vec![0.8, 1.0, 1.2]
}

/// Prints the smoothed cost and its gradient.
pub fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(SIGMA).samples(4096).estimate(&loss(), &point())?);
    Ok(())
}
