//! What arcs show of a loss and its conditions.

use std::collections::{BTreeMap, BTreeSet};

use mollifier_core::internal::{PlaceId, Site};

use super::Instance;
use crate::vector::add_scaled;

/// What happened at one place in the source.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub crossings: u64,
    /// Those at which the loss jumped.
    pub jumps: u64,
    /// `Σ (f₊ − f₋)·ν` over the crossings, in `z`, output after output. It is empty without any.
    pub sum: Vec<f64>,
}

/// What one arc, or several, showed.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The angle that was walked.
    pub length: f64,
    pub cost: u64,
    /// The outputs at each evenly spaced probe.
    pub values: Vec<Vec<f64>>,
    /// The standard noise of each of those.
    pub noise: Vec<Vec<f64>>,
    /// The mean gradient at two of those.
    pub gradient: Vec<f64>,
    /// Every condition that depends on the inputs, whether or not it flipped.
    pub places: BTreeMap<PlaceId, Tally>,
    /// The instances that flipped, if the arcs were those of a pilot.
    pub crossed: BTreeSet<Instance>,
    /// `Σ (f₊ − f₋)²`.
    pub energy: f64,
    pub unresolved: u64,
    pub hidden_jump: Option<Site>,
    /// The most conditions that one run had.
    pub most_conditions: usize,
}

impl Findings {
    pub fn crossings(&self) -> u64 {
        self.places.values().map(|tally| tally.crossings).sum()
    }

    pub fn jumps(&self) -> u64 {
        self.places.values().map(|tally| tally.jumps).sum()
    }

    pub fn has_jumps(&self) -> bool {
        self.jumps() > 0
    }

    /// The places that flipped, but never with a jump.
    pub fn kinks(&self) -> BTreeSet<PlaceId> {
        self.places
            .iter()
            .filter(|(_, tally)| tally.crossings > 0 && tally.jumps == 0)
            .map(|(place, _)| *place)
            .collect()
    }

    /// Adds everything but the probes and the gradient.
    pub fn add(&mut self, other: &Self) {
        self.crossed.extend(&other.crossed);
        self.length += other.length;
        self.cost += other.cost;
        self.energy += other.energy;
        self.unresolved += other.unresolved;
        self.most_conditions = self.most_conditions.max(other.most_conditions);
        self.hidden_jump = self.hidden_jump.or(other.hidden_jump);
        for (place, tally) in &other.places {
            let total = self.places.entry(*place).or_default();
            total.crossings += tally.crossings;
            total.jumps += tally.jumps;
            total.sum.resize(total.sum.len().max(tally.sum.len()), 0.0);
            add_scaled(&mut total.sum, 1.0, &tally.sum);
        }
    }
}
