//! The slope of a fitted plane.

use mollifier_core::{Plan, Result, Run, Sampler};

use crate::doubts::{scales_of, unanimous};
use crate::estimator::need_gaussian;
use crate::{Estimate, Estimator};

/// The slope of the plane fitted to the samples `(σz, f(x + σz))`: the zero-order bundled gradient.
///
/// It sees jumps, with a bias of order `d/N`, and is exact for a linear loss. A sample costs 1, and needs no
/// derivative. It needs more than `d + 1` samples, or as many mirrored pairs, and `N·d²` operations.
///
/// Source: Suh, Pang and Tedrake (2022), "Bundled Gradients through Contact via Randomized Smoothing".
#[derive(Clone, Copy, Debug, Default)]
pub struct LeastSquares;

impl Estimator for LeastSquares {
    fn name(&self) -> &str {
        "least-squares"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gaussian(self, run)?;
        let plan = Plan::new(run.samples()).fit();
        // The two samples of a pair span only one direction.
        let is_scarce = run.samples() < 8 * run.dimensions() as u64;
        let moments = run.sums(&if is_scarce { plan.prefer(Sampler::Independent) } else { plan })?;
        let fit = run.fit(&moments)?;
        if moments.is_flat() {
            return Ok(Estimate::from_moments(&moments, &fit));
        }
        // A plane that meets every sample is taken to be the loss.
        let mut estimate = Estimate::from_spread(&moments, &fit);
        let scales = scales_of(&moments, &estimate);
        estimate.widen(&unanimous(&estimate, run.sigma(), &scales), run.sigma(), |k| scales[k].rounding);
        Ok(estimate)
    }
}
