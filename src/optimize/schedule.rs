//! A factor that changes as a run goes on.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A factor on the rate or on σ, which goes from one value to another as the budget or the iterations are used up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    pub(super) shape: Shape,
    pub(super) from: f64,
    pub(super) to: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    Linear,
    Geometric,
    Cosine,
}

impl Schedule {
    /// Changes by equal amounts.
    pub fn linear(from: f64, to: f64) -> Self {
        Self { shape: Shape::Linear, from, to }
    }

    /// Changes by equal ratios.
    pub fn geometric(from: f64, to: f64) -> Self {
        Self { shape: Shape::Geometric, from, to }
    }

    /// Follows half a cosine, so it lingers at both ends.
    pub fn cosine(from: f64, to: f64) -> Self {
        Self { shape: Shape::Cosine, from, to }
    }

    /// The factor at `progress`, which runs from 0 to 1.
    pub fn at(self, progress: f64) -> f64 {
        let (Self { from, to, .. }, progress) = (self, progress.clamp(0.0, 1.0));
        match self.shape {
            Shape::Linear => from + (to - from) * progress,
            Shape::Geometric => from * (to / from).powf(progress),
            Shape::Cosine => to + (from - to) * (1.0 + (PI * progress).cos()) / 2.0,
        }
    }

    pub(super) fn check(self, name: &str) -> Result<()> {
        let Self { from, to, shape } = self;
        let may_end_at_zero = shape != Shape::Geometric;
        if (from + to).is_finite() && from > 0.0 && (to > 0.0 || (to == 0.0 && may_end_at_zero)) {
            return Ok(());
        }
        Err(Error::invalid(name, format!("must have positive and finite factors, but goes from {from} to {to}")))
    }
}
