//! How well one of the default method's two strands has done of late.

use serde::{Deserialize, Serialize};

/// A gain fades with this power of the strand's cost, so that about the last part in this many counts.
const FORGETTING: i32 = 4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct TrackRecord {
    #[serde(with = "super::infinity")]
    least_loss: f64,
    recent_gain: f64,
    cost: u64,
}

impl TrackRecord {
    pub fn new(loss: f64) -> Self {
        Self { least_loss: loss, recent_gain: 0.0, cost: 0 }
    }

    /// Notes a step that had this cost and reached this loss.
    pub fn note(&mut self, loss: f64, cost: u64) {
        let fading = (self.cost as f64 / (self.cost + cost).max(1) as f64).powi(FORGETTING);
        // The first feasible point is no gain that could be made again.
        let gain = if self.least_loss.is_finite() { (self.least_loss - loss).max(0.0) } else { 0.0 };
        self.recent_gain = (fading * self.recent_gain + gain).min(f64::MAX);
        (self.least_loss, self.cost) = (self.least_loss.min(loss), self.cost + cost);
    }

    /// Takes over a loss that the other strand found, without the credit for it.
    pub fn inherit(&mut self, loss: f64) {
        self.least_loss = self.least_loss.min(loss);
    }

    /// The loss that it would reach by gaining as much again.
    pub fn outlook(&self) -> f64 {
        self.least_loss - self.recent_gain
    }
}
