//! The gradient estimators, their list by name, and [`Smoothing`], which runs them.
//!
//! This crate is a part of `mollifier`, which re-exports what users need.

mod ask_tell;
mod auto;
mod boundaries;
mod budget;
mod bundled;
mod checks;
mod conditions;
mod corrected;
mod crisp;
mod crisp_difference;
mod crossing;
mod diagnose;
mod difference;
mod directions;
mod doubts;
mod draws;
mod estimate;
mod estimator;
mod intervals;
mod least_squares;
mod outcomes;
mod pathwise;
mod regression;
mod score;
mod scored;
mod shared_draws;
mod smoothing;
mod structure;
mod subspace;
mod terms;
mod tolerance;
#[doc(hidden)]
pub mod vector;

use std::sync::Arc;

pub use ask_tell::Request;
pub use auto::{Auto, Memory, Remembering, Unbiased};
pub use bundled::Bundled;
pub use corrected::Corrected;
pub use crisp::Crisp;
pub use crisp_difference::CrispDifference;
pub use crossing::Crossing;
pub use diagnose::{Branch, Diagnosis};
pub use difference::Difference;
pub use draws::Draws;
pub use estimate::Estimate;
pub use estimator::Estimator;
pub use least_squares::LeastSquares;
use mollifier_core::{Error, Result};
pub use outcomes::Outcomes;
pub use pathwise::Pathwise;
pub use score::Score;
pub use smoothing::{Parts, Smoothing};
pub use subspace::Subspace;
pub use terms::Terms;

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
    named()
        .find(|estimator| estimator.name() == own)
        .ok_or_else(|| Error::invalid(format!("estimator `{name}`"), format!("is unknown; use one of {}", names())))
}

/// The names that [`by_name`] knows, for a message.
#[doc(hidden)]
pub fn names() -> String {
    named().map(|estimator| estimator.name().to_owned()).collect::<Vec<_>>().join(", ")
}

fn named() -> impl Iterator<Item = Arc<dyn Estimator>> {
    with_specialized().into_iter().chain([Arc::new(Draws) as _])
}
