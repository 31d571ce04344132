//! How soft a constraint is.

use mollifier_real::{Backend, Mask, Real, branchy};

use super::numbers::below;
use crate::description::{Options, Softness};

/// MuJoCo's floor under numbers that it divides by.
pub const LEAST: f64 = 1e-15;

/// `solref` and `solimp`, clamped and solved for a stiffness and a damping.
#[derive(Clone, Copy, Debug)]
pub struct Impedance {
    /// The impedance at first touch, and at `width` or deeper.
    ends: [f64; 2],
    width: f64,
    middle: f64,
    power: f64,
    pub stiffness: f64,
    pub damping: f64,
}

impl Impedance {
    pub fn new(softness: Softness, options: &Options) -> Self {
        let [first, last, width, middle, power] = softness.solimp;
        let [first, last, middle] = [first, last, middle].map(|number| number.clamp(1e-4, 0.9999));
        // Both are positive or neither is: a model is checked for that, and mixing two geoms keeps it.
        let [time, ratio] = softness.solref;
        let (stiffness, damping) = if time > 0.0 {
            let time = time.max(2.0 * options.timestep * f64::from(options.flags.refsafe));
            ((last * time * ratio).powi(2).max(LEAST).recip(), 2.0 / (last * time).max(LEAST))
        } else {
            (-time / (last * last), -ratio / last)
        };
        let ends = if width > LEAST { [first, last] } else { [0.5 * (first + last); 2] };
        Self { ends, width, middle, power: power.max(1.0), stiffness, damping }
    }

    /// The weight `1/R` of a row that has no depth, as friction has none.
    pub fn weight_at_touch(&self, inverse_weight: f64) -> f64 {
        (inverse_weight * (1.0 - self.ends[0]) / self.ends[0]).max(LEAST).recip()
    }
}

#[branchy]
fn raised<B: Backend>(x: Real<B>, power: f64) -> Real<B> {
    if power == 2.0 {
        x * x
    } else if power == 1.0 {
        x
    } else {
        x.powf(power)
    }
}

/// The impedance at a depth.
#[branchy]
#[inline(never)]
pub fn impedance_at<B: Backend>(law: &Impedance, depth: Real<B>) -> Real<B> {
    let mut impedance: Real<B> = law.ends[0];
    if law.ends[0] != law.ends[1] {
        let x = (depth / law.width).clamp(0.0, 1.0);
        let is_deep = !below(x, law.middle);
        let share = is_deep.select(1.0 - law.middle, law.middle);
        let bend = raised(is_deep.select(1.0 - x, x) / share, law.power) * share;
        impedance += is_deep.select(1.0 - bend, bend) * (law.ends[1] - law.ends[0]);
    }
    impedance
}

/// A row's weight `1/R`.
#[branchy]
#[inline(never)]
pub fn weigh<B: Backend>(impedance: Real<B>, inverse_weight: Real<B>) -> Real<B> {
    impedance / (inverse_weight * (1.0 - impedance)).max(LEAST * impedance)
}

/// The weight of a row that `acts` at this `depth`, and the acceleration that its spring asks for.
#[branchy]
#[inline(never)]
pub fn soften<B: Backend>(
    law: &Impedance,
    acts: Mask<B>,
    depth: Real<B>,
    inverse_weight: Real<B>,
) -> (Real<B>, Real<B>) {
    let depth = acts.select(depth, 0.0);
    let impedance = impedance_at(law, depth);
    (acts.select(weigh(impedance, inverse_weight), 0.0), impedance * depth * law.stiffness)
}
