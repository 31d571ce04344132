//! The mean of the gradients.

use mollifier_core::{Plan, Result, Run, Warning};

use crate::estimator::{gradient_cost, need_gradients};
use crate::{Estimate, Estimator};

/// The mean of `∇f(x + σz)`: the first-order bundled gradient.
///
/// Unbiased where `f` is continuous, and then usually the most precise. It is blind to jumps. A sample costs 4.
///
/// Source: Suh, Pang and Tedrake (2022), "Bundled Gradients through Contact via Randomized Smoothing".
#[derive(Clone, Copy, Debug, Default)]
pub struct Pathwise;

impl Estimator for Pathwise {
    fn name(&self) -> &str {
        "pathwise"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gradients(self, run)?;
        let moments = run.sums(&Plan::new(run.samples()).gradients())?;
        Ok(Estimate::from_moments(&moments, &moments.pathwise()).with_warning(Warning::BlindToJumps))
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        gradient_cost(run)
    }
}
