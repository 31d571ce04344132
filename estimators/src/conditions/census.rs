//! How far each instance of a condition is from flipping, from its margins in a few recorded runs.

use std::f64::consts::TAU;

use mollifier_core::internal::PlaceId;
use mollifier_core::{Condition, Conditions, Query, Result, Run};

use super::derivative_free::DerivativeFree;
use super::instance::{ByInstance, by_place};
use super::visit::REACH;
use crate::vector::distance;

/// Each unit records two runs. Sixteen give a margin's standard deviation to within a fifth.
const UNITS: u64 = 8;
/// The draws drive a margin if they move it this many times as much as the inputs do.
const DRAWS_DOMINATE: f64 = 3.0;

/// The count, mean and sum of squared deviations of some numbers, by Welford's update.
#[derive(Clone, Copy, Debug, Default)]
struct Spread {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    fn add(&mut self, number: f64) {
        let deviation = number - self.mean;
        self.count += 1.0;
        self.mean += deviation / self.count;
        self.squares += deviation * (number - self.mean);
    }

    fn deviation(self) -> f64 {
        (self.squares / (self.count - 1.0).max(1.0)).sqrt()
    }
}

/// What the runs showed of one instance.
#[derive(Clone, Debug)]
pub struct Margins {
    first: Condition,
    all: Spread,
    /// Of a loss that draws: at one point under different draws, and between two points under the same.
    across_draws: Spread,
    across_inputs: Spread,
    /// Whether it took more than one outcome.
    pub has_flipped: bool,
    /// The least distance of its margin from flipping, and the run that had it.
    closest: (f64, usize),
}

fn slack(margin: f64, [low, high]: [f64; 2]) -> f64 {
    (margin - low).abs().min((high - margin).abs())
}

impl Margins {
    pub fn new(first: Condition) -> Self {
        let (all, across_draws, across_inputs) = Default::default();
        Self { first, all, across_draws, across_inputs, has_flipped: false, closest: (f64::INFINITY, 0) }
    }

    pub fn add(&mut self, condition: Condition, run: usize) {
        self.all.add(condition.margin());
        self.has_flipped |= condition.outcome() != self.first.outcome();
        let slack = slack(condition.margin(), condition.bounds());
        if slack < self.closest.0 {
            self.closest = (slack, run);
        }
    }

    /// Whether enough runs had different margins to give a [`distance`](Self::distance).
    pub fn varies(&self) -> bool {
        self.all.count >= UNITS as f64 && self.all.deviation() > 0.0
    }

    /// How far its mean margin is from flipping, in the margin's standard deviations. One run alone cannot tell, so an
    /// instance that only one reached counts as close.
    pub fn distance(&self) -> f64 {
        if self.all.count < 2.0 { 0.0 } else { slack(self.all.mean, self.first.bounds()) / self.all.deviation() }
    }

    /// Whether its outcome is mostly up to the draws, so that moving the inputs cannot be relied on to flip it.
    pub fn is_drawn(&self) -> bool {
        self.across_draws.deviation() > DRAWS_DOMINATE * self.input_deviation() && self.input_deviation() > 0.0
    }

    fn input_deviation(&self) -> f64 {
        (self.across_inputs.deviation().powi(2) + self.across_inputs.mean.powi(2)).sqrt() / 2f64.sqrt()
    }

    /// About the chance that a mirrored pair differs in its outcome, if [`is_drawn`](Self::is_drawn).
    pub fn chance_to_straddle(&self) -> f64 {
        let reached = self.all.count / (2 * UNITS) as f64;
        let mean_change = 4.0 / TAU.sqrt() * self.input_deviation();
        reached * mean_change * density(self.distance()) / self.across_draws.deviation()
    }
}

/// The standard normal density.
pub fn density(z: f64) -> f64 {
    (-0.5 * z * z).exp() / TAU.sqrt()
}

/// The margins of every instance that depends on the inputs.
#[derive(Debug, Default)]
pub struct Census {
    pub margins: ByInstance<Margins>,
    pub derivative_free: DerivativeFree,
    /// The standard noise of each run.
    noise: Vec<Vec<f64>>,
    /// The mean square change of the outputs between the two runs of a unit.
    square_change: f64,
}

impl Census {
    pub fn take(run: &mut Run<'_>) -> Result<Self> {
        let part = run.part(2 * UNITS);
        // If the first run of every unit is at one point, only the draws tell those runs apart.
        let anchor = run.is_noisy().then(|| part.unit(UNITS).normal());
        let mut census = Self::default();
        let mut query = Query::new().conditions();
        for index in 0..UNITS {
            let mut unit = part.unit(index);
            for z in [anchor.clone().unwrap_or_else(|| unit.normal()), unit.normal()] {
                query.push(&unit, &unit.point(&z));
                census.noise.push(z);
            }
        }
        let runs = part.evaluate(&query)?;
        for first in (0..runs.len()).step_by(2) {
            census.add(first, [runs.conditions(first), runs.conditions(first + 1)], anchor.is_some());
            let change = distance(runs.values(first), runs.values(first + 1));
            census.square_change += change * change / UNITS as f64;
        }
        Ok(census)
    }

    /// Adds the two runs of a unit, from number `first` on. A margin that is not finite is left out.
    fn add(&mut self, first: usize, runs: [&Conditions; 2], is_anchored: bool) {
        let has_margin = |condition: &Condition| condition.margin().is_finite();
        let runs = runs.map(by_place);
        for (number, places) in (first..).zip(&runs) {
            for (&place, conditions) in places {
                self.derivative_free.add(place, conditions, has_margin);
                for (slot, &condition) in self.margins.at(place, conditions.len()).iter_mut().zip(conditions) {
                    if has_margin(&condition) && condition.depends_on_inputs() {
                        slot.get_or_insert_with(|| Margins::new(condition)).add(condition, number);
                    }
                }
            }
        }
        for (&place, at_anchor) in runs[0].iter().filter(|_| is_anchored) {
            let pairs = at_anchor.iter().zip(runs[1].get(&place).into_iter().flatten());
            for (slot, (at_anchor, elsewhere)) in self.margins.at(place, 0).iter_mut().zip(pairs) {
                if let Some(margins) = slot.as_mut().filter(|_| has_margin(at_anchor) && has_margin(elsewhere)) {
                    margins.across_draws.add(at_anchor.margin());
                    margins.across_inputs.add(elsewhere.margin() - at_anchor.margin());
                }
            }
        }
    }

    /// The instances within reach whose outcome is up to the draws.
    pub fn drawn(&self) -> impl Iterator<Item = (PlaceId, &Margins)> {
        let drawn = self.margins.iter().filter(|(_, margins)| margins.is_drawn() && margins.distance() < REACH);
        drawn.map(|((place, _), margins)| (place, margins))
    }

    /// About the standard deviation that the inputs' noise gives the outputs.
    pub fn value_deviation(&self) -> f64 {
        (self.square_change / 2.0).sqrt()
    }

    /// The standard noise of the run in which an instance came closest to flipping.
    pub fn closest_noise(&self, margins: &Margins) -> &[f64] {
        &self.noise[margins.closest.1]
    }
}
