//! A small ReLU network that drives a cart to a goal over patches of different friction. The weights are the inputs.

use mollifier::{Backend, Loss, Real, Smoothing, branchy, lookup, program};

/// The standard deviation of the perturbation of each input.
pub const SIGMA: f64 = 0.1;

const HIDDEN: usize = 6;
const STEPS: usize = 20;
const DT: f64 = 0.25;
const GOAL: f64 = 5.0;
/// The friction on each metre of the track.
const FRICTION: [f64; 8] = [0.2, 0.2, 1.0, 0.05, 0.6, 0.3, 0.3, 1.5];

#[branchy]
fn relu<B: Backend>(x: Real<B>) -> Real<B> {
    if x > 0.0 { x } else { 0.0 }
}

/// Each hidden unit has two input weights, a bias and an output weight. The last weight is the output's bias.
#[branchy]
fn throttle<B: Backend>(weights: &[Real<B>], distance: Real<B>, speed: Real<B>) -> Real<B> {
    let (units, bias) = weights.split_at(4 * HIDDEN);
    let sum: Real<B> = units.chunks(4).map(|w| w[3] * relu(w[0] * distance + w[1] * speed + w[2])).sum();
    (sum + bias[0]).clamp(-2.0, 2.0)
}

#[branchy]
fn cost<B: Backend>(weights: &[Real<B>]) -> Real<B> {
    let (mut position, mut speed, mut effort) = (0.0, 0.0, 0.0);
    for _ in 0..STEPS {
        let force = throttle(weights, GOAL - position, speed);
        speed += DT * (force - lookup(&FRICTION, position) * speed);
        position += DT * speed;
        effort += DT * force * force;
    }
    (position - GOAL).powi(2) + speed * speed + 0.1 * effort
}

/// How far the cart ends from resting at the goal, plus the effort spent.
pub fn loss() -> impl Loss {
    program!(cost)
}

/// The 25 weights of an untrained network.
pub fn point() -> Vec<f64> {
    (0..=4 * HIDDEN).map(|i| 0.1 + 0.3 * (1.7 * i as f64).sin()).collect()
}

/// Prints the smoothed cost and its gradient.
pub fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(SIGMA).samples(4096).estimate(&loss(), &point())?);
    Ok(())
}
