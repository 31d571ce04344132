//! Gradients of programs that branch.
//!
//! Write a [`Loss`], as a closure or under [`#[branchy]`](branchy). [`Smoothing`] estimates the gradient of its mean under
//! noise, with an error bar, and [`Optimizer`] minimizes it.
//!
//! | Feature | Adds |
//! |---|---|
//! | `physics`, on by default | `physics`, `rigid`, and the [`Problem`]s that are scenes |
//! | `argmin` | `Smoothed`, a problem for the solvers of the crate `argmin` |

extern crate self as mollifier;

#[doc(hidden)]
pub mod animation;
mod file;
mod macros;
#[cfg(doctest)]
mod manual;
mod optimize;
mod problems;
#[cfg(feature = "physics")]
mod scene;
#[cfg(feature = "argmin")]
mod smoothed;
mod study;

pub use mollifier_core::{
    Batched, Best, Command, Error, Loss, Noisy, Offers, OnGpu, Outputs, Place, Points, Precision, Program, Progress,
    Result, Sampler, ScalarProgram, Sigma, Stream, Warning, Width, WithGradient,
};
pub use mollifier_estimators::{Branch, Diagnosis, Estimate, Request, Smoothing};
#[cfg(feature = "physics")]
pub use mollifier_physics::rigid;
pub use mollifier_real::{
    Backend, Cholesky, Context, Continuity, Count, Entry, IntoReal, Key, Mask, Mat3, Matrix, Maybe, Objective, Quat,
    Real, Scalar, ScalarObjective, Select, Vec2, Vec3, Vector, branchy, fail, interpolate, lookup, sample_by_sample,
    steps,
};
pub use optimize::{
    Constraint, ConstraintValue, Minimum, OnFailure, Optimizer, Schedule, Search, Step, Stop, minimize,
};
pub use problems::{Picture, Problem, SceneError, Shape, Trail};
#[cfg(feature = "physics")]
pub use scene::{Shot, ShotInputs};
#[cfg(feature = "argmin")]
pub use smoothed::Smoothed;
pub use study::{Compared, Comparison, Skipped, Sweep, SweepRow, Swept, compare, sweep};

/// The built-in estimators, and what one of your own needs.
pub mod estimators {
    pub use mollifier_core::{Condition, Conditions, Evaluations, Groups, Moments, Plan, Query, Run, Unit};
    pub use mollifier_estimators::{
        Auto, Bundled, Corrected, Crisp, CrispDifference, Crossing, Difference, Draws, Estimator, LeastSquares,
        Outcomes, Pathwise, Score, Subspace, Terms, all, by_name,
    };

    pub use crate::study::Textbook;
}

/// Geometry and physics over [`Real`], to build losses from.
#[cfg(feature = "physics")]
pub mod physics {
    pub use mollifier_physics::{Ball, Bumper, Contact, InvalidModel, Motion, Stepper, Table};

    pub use crate::problems::triangle::Triangle;
}

#[doc(hidden)]
pub use file::write_whole;
#[doc(hidden)]
pub use mollifier_core::internal;
#[doc(hidden)]
pub use mollifier_estimators::names as estimator_names;
#[doc(hidden)]
pub use mollifier_real::runtime;
#[doc(hidden)]
pub use problems::Landmarks;
#[doc(hidden)]
pub use study::{perturbed_values, sweep_estimator, table};
