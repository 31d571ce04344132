//! The trait that estimators implement, and the checks that several of them share.

use std::sync::Arc;

use mollifier_core::internal::cost_of;
use mollifier_core::{Error, Result, Run};

use crate::Estimate;

/// A way to estimate the gradient of a smoothed loss. It says which points it needs and how their results combine;
/// the [`Run`] makes the noise, evaluates, spreads the work over threads and counts the cost.
pub trait Estimator: Send + Sync {
    /// Its name in results.
    fn name(&self) -> &str;

    /// Estimates the value and the gradient from about [`Run::samples`] samples.
    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate>;

    /// The cost of one sample, so that estimators can be compared at equal cost.
    fn cost_per_sample(&self, _run: &Run<'_>) -> f64 {
        1.0
    }

    /// The numbers that it was set up with. A saved search records them, and is refused if they differ.
    fn parameters(&self) -> Vec<f64> {
        Vec::new()
    }
}

impl<E: Estimator + ?Sized> Estimator for Arc<E> {
    fn name(&self) -> &str {
        E::name(self)
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        E::estimate(self, run)
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        E::cost_per_sample(self, run)
    }

    fn parameters(&self) -> Vec<f64> {
        E::parameters(self)
    }
}

impl std::fmt::Debug for dyn Estimator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// The cost of one evaluation with its gradients.
pub(crate) fn gradient_cost(run: &Run<'_>) -> f64 {
    cost_of(1, run.outputs() as u64) as f64
}

/// Refuses a loss without derivatives, in the estimator's name.
pub(crate) fn need_gradients(estimator: &dyn Estimator, run: &Run<'_>) -> Result<()> {
    if run.offers().gradients {
        return Ok(());
    }
    let reason = "needs derivatives, which this loss does not have; use `score`, `difference` or `least-squares`";
    Err(Error::unsupported(format!("`{}`", estimator.name()), reason))
}

/// Refuses noise that is not Gaussian, in the estimator's name.
pub(crate) fn need_gaussian(estimator: &dyn Estimator, run: &Run<'_>) -> Result<()> {
    run.family().need_gaussian(format_args!("`{}`", estimator.name()))
}
