//! A point that a search has tried.

use crate::Best;

/// The part of a search that proposed a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Finder {
    Start,
    CmaEs,
    Descent,
    Polish,
    Adam,
    Sgd,
}

impl Finder {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::CmaEs => "cma-es",
            Self::Descent => "descent",
            Self::Polish => "polish",
            Self::Adam => "adam",
            Self::Sgd => "sgd",
        }
    }
}

/// A point and its loss, which is infinite if the point is infeasible or failed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Candidate {
    pub loss: f64,
    /// How far it is from meeting the constraints, or 0.
    pub violation: f64,
    pub x: Vec<f64>,
    /// The loss's outputs and the constrained numbers. Both are empty if the goal is plain or the loss is not finite.
    pub means: Vec<f64>,
    pub constraints: Vec<f64>,
    pub finder: Finder,
}

impl Candidate {
    /// From a value of the [`Safeguard`](super::safeguard::Safeguard).
    pub fn new(value: f64, x: Vec<f64>, finder: Finder) -> Self {
        let loss = if value.is_nan() { f64::INFINITY } else { value };
        Self { loss, violation: 0.0, x, means: Vec::new(), constraints: Vec::new(), finder }
    }

    /// A point that has no value yet.
    pub fn untried(x: &[f64], finder: Finder) -> Self {
        Self::new(f64::INFINITY, x.to_vec(), finder)
    }

    pub fn from_best(best: Best, finder: Finder) -> Self {
        Self::new(best.loss, best.x, finder)
    }

    /// Lower is better: a finite loss comes first, then meeting the constraints, and then the loss.
    pub fn rank(&self) -> [f64; 2] {
        [if self.loss.is_finite() { self.violation } else { f64::INFINITY }, self.loss]
    }

    pub fn is_better_than(&self, other: &Self) -> bool {
        self.rank() < other.rank()
    }

    /// The first of the best.
    pub fn best_of(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.reduce(|best, other| if other.is_better_than(&best) { other } else { best })
    }
}
