//! A point that a search has tried.

use serde::{Deserialize, Serialize};

use super::infinity;
use crate::Best;

/// A point and its loss, which is infinite if the point is infeasible or failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    #[serde(with = "infinity")]
    pub loss: f64,
    pub x: Vec<f64>,
}

impl Candidate {
    /// From a value of the [`Safeguard`](super::safeguard::Safeguard).
    pub fn new(value: f64, x: Vec<f64>) -> Self {
        Self { loss: if value.is_nan() { f64::INFINITY } else { value }, x }
    }
}

impl From<Best> for Candidate {
    fn from(best: Best) -> Self {
        Self { loss: best.loss, x: best.x }
    }
}
