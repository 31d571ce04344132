//! The gradient estimators, and [`Smoothing`], which runs them.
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
pub use estimator::{Estimator, all, by_name, with_specialized};
pub use least_squares::LeastSquares;
pub use outcomes::Outcomes;
pub use pathwise::Pathwise;
pub use score::Score;
pub use smoothing::Smoothing;
pub use subspace::Subspace;
pub use terms::Terms;
