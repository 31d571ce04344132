//! Gradients of programs that branch.

extern crate self as mollifier;

mod file;
mod macros;
#[cfg(doctest)]
mod manual;
mod optimize;
mod problems;
mod scene;
#[cfg(feature = "argmin")]
mod smoothed;
mod study;

pub use mollifier_core::{
    Batched, Command, Error, Loss, Noisy, Offers, OnGpu, Outputs, Points, Precision, Program, Progress, Result,
    Sampler, ScalarProgram, Sigma, Stream, Warning, Width, WithGradient,
};
pub use mollifier_estimators::{Branch, Diagnosis, Estimate, Request, Smoothing};
pub use mollifier_physics::rigid;
pub use mollifier_real::{
    Backend, Cholesky, Context, Continuity, Count, Entry, IntoReal, Key, Mask, Mat3, Matrix, Maybe, Objective, Quat,
    Real, Scalar, ScalarObjective, Select, Vec2, Vec3, Vector, branchy, fail, interpolate, lookup, sample_by_sample,
    steps,
};
pub use optimize::{Minimum, Optimizer, Schedule, Search, Step, Stop, minimize};
pub use problems::{Picture, Problem, Shape, Trail};
pub use scene::{SceneError, Shot, ShotInputs};
#[cfg(feature = "argmin")]
pub use smoothed::Smoothed;
pub use study::{Compared, Comparison, Skipped, Sweep, SweepRow, Swept, compare, sweep};

/// The built-in estimators, and what one of your own needs.
pub mod estimators {
    pub use mollifier_core::{Groups, Moments, Plan, Run, Unit};
    pub use mollifier_estimators::{
        Auto, Bundled, Corrected, Crisp, CrispDifference, Crossing, Difference, Estimator, LeastSquares, Pathwise,
        Score, all, by_name,
    };

    pub use crate::study::Textbook;
}

/// Geometry and physics over [`Real`], to build losses from.
pub mod physics {
    pub use mollifier_physics::{Ball, Bumper, Contact, InvalidModel, Motion, Stepper, Table, Triangle};
}

#[doc(hidden)]
pub use file::{read_within, write_whole};
#[doc(hidden)]
pub use mollifier_core::internal;
#[doc(hidden)]
pub use mollifier_real::runtime;
#[doc(hidden)]
pub use problems::Landmarks;
#[doc(hidden)]
pub use study::perturbed_values;
