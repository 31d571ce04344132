//! A thermostat with hysteresis: how its two thresholds and the heater's power change the cost of an hour.

use mollifier::{Backend, Context, Loss, Real, Smoothing, branchy, program};

/// The standard deviation of the perturbation of each input.
pub const SIGMA: f64 = 0.2;

const MINUTES: usize = 60;
const TARGET: f64 = 20.0;
const ENERGY_PRICE: f64 = 0.2;
const START_COST: f64 = 2.0;

#[branchy]
fn cost<B: Backend>(x: &[Real<B>], cx: &Context<B>) -> Real<B> {
    let (on_below, off_above, power) = (x[0], x[1], x[2]);
    let mut temperature = TARGET;
    let mut is_on = false;
    let mut cost = 0.0;
    for _ in 0..MINUTES {
        let demand = (0.4 + 0.1 * cx.normal()).max(0.0);
        if !is_on && temperature < on_below {
            is_on = true;
            cost += START_COST;
        } else if is_on && temperature > off_above {
            is_on = false;
        }
        let heat = if is_on { power } else { 0.0 };
        temperature += heat - demand;
        cost += ENERGY_PRICE * heat + (temperature - TARGET).powi(2);
    }
    cost
}

/// Discomfort, plus the price of the energy and of each start.
pub fn loss() -> impl Loss {
    program!(cost)
}

/// The temperatures at which the heater turns on and off, and its power in degrees a minute.
pub fn point() -> Vec<f64> {
    vec![18.5, 21.0, 1.2]
}

/// Prints the smoothed cost and its gradient.
pub fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(SIGMA).samples(4096).estimate(&loss(), &point())?);
    Ok(())
}
