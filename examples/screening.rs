//! Screening parts from a production line: the gradient of the expected cost in two probabilities and a mean, with σ = 0.

use mollifier::{Backend, Context, Loss, Real, Smoothing, branchy, program};

const PARTS: f64 = 20.0;
const LEAST_STRENGTH: f64 = 8.0;
const STRENGTH_SPREAD: f64 = 1.5;
const STRENGTH_PRICE: f64 = 0.3;
const TEST_PRICE: f64 = 1.0;
const FAILURE_PRICE: f64 = 12.0;

/// The inputs are the share of parts that are tested, the mean strength, and the chance that a test finds a weak part.
#[branchy]
fn cost<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
    let mut cost = 0.0;
    let mut left = cx.poisson(PARTS);
    while left > 0 {
        left -= 1;
        let is_weak = cx.gaussian(x[1], STRENGTH_SPREAD) < LEAST_STRENGTH;
        let is_tested = cx.bernoulli(x[0]);
        cost += STRENGTH_PRICE * x[1] + TEST_PRICE * f64::from(is_tested);
        if is_weak && !(is_tested && cx.uniform() < x[2]) {
            cost += FAILURE_PRICE;
        }
    }
    cost
}

/// The cost of a day's parts, of their tests, and of the weak ones that reach a customer.
pub fn loss() -> impl Loss {
    program!(cost)
}

/// Half of the parts are tested.
pub fn point() -> Vec<f64> {
    vec![0.5, 9.0, 0.8]
}

/// Prints the expected cost and its gradient.
pub fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(0.0).samples(65_536).estimate(&loss(), &point())?);
    Ok(())
}
