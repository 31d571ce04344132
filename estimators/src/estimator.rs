//! The trait that estimators implement, and the built-in ones by name.

use std::sync::Arc;

use mollifier_core::internal::cost_of;
use mollifier_core::{Error, Result, Run};

use crate::{
    Auto, Bundled, Corrected, Crisp, CrispDifference, Crossing, Difference, Draws, Estimate, LeastSquares, Outcomes,
    Pathwise, Score, Subspace, Terms,
};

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

/// The built-in estimators that serve every loss over `Real<B>`, with their default settings. Those that ask more of
/// it, such as [`Terms`] and [`Draws`], are found by their types or with [`by_name`].
pub fn all() -> Vec<Arc<dyn Estimator>> {
    vec![
        Arc::new(Crisp),
        Arc::new(CrispDifference::default()),
        Arc::new(Pathwise),
        Arc::new(Score),
        Arc::new(Difference::default()),
        Arc::new(LeastSquares),
        Arc::new(Bundled::default()),
        Arc::new(Corrected),
        Arc::new(Crossing),
        Arc::new(Auto),
    ]
}

/// [`all`], with those that ask more of the loss before `auto`, which is the last. [`Draws`] needs a σ of 0, and is left out.
#[doc(hidden)]
pub fn with_specialized() -> Vec<Arc<dyn Estimator>> {
    let specialized: [Arc<dyn Estimator>; 3] = [Arc::new(Subspace), Arc::new(Terms), Arc::new(Outcomes)];
    let mut estimators = all();
    let last = estimators.len() - 1;
    estimators.splice(last..last, specialized);
    estimators
}

/// The built-in estimator with this name. `bundled-first` is `pathwise`, and `bundled-zero` is `least-squares`.
pub fn by_name(name: &str) -> Result<Arc<dyn Estimator>> {
    let own = match name {
        "bundled-first" => "pathwise",
        "bundled-zero" => "least-squares",
        own => own,
    };
    let named = || with_specialized().into_iter().chain([Arc::new(Draws) as _]);
    named().find(|estimator| estimator.name() == own).ok_or_else(|| {
        let names: Vec<_> = named().map(|estimator| estimator.name().to_owned()).collect();
        Error::invalid(format!("estimator `{name}`"), format!("is unknown; use one of {}", names.join(", ")))
    })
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
