//! Smoothed central differences.

use mollifier_core::{Plan, Result, Run};

use crate::{Estimate, Estimator};

/// The mean of `(f(y + h·eⱼ) − f(y − h·eⱼ))/2h` over `y = x + σz`, with the same inner noise on both sides.
///
/// It sees jumps, with a bias of order `h²`; by default `h = σ/4`. A sample costs `2d`, and needs no derivative.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    step: f64,
}

impl Difference {
    /// Differences with a step of this many times σ.
    pub fn with_relative_step(step: f64) -> Self {
        Self { step }
    }
}

impl Default for Difference {
    fn default() -> Self {
        Self::with_relative_step(0.25)
    }
}

impl Estimator for Difference {
    fn name(&self) -> &str {
        "difference"
    }

    fn parameters(&self) -> Vec<f64> {
        vec![self.step]
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let moments = run.sums(&Plan::new(run.samples()).differences(self.step))?;
        Ok(Estimate::from_moments(&moments, &moments.difference()))
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        2.0 * run.dimensions() as f64
    }
}
