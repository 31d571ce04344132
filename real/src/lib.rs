//! Numbers that run one branching program on scalars, SIMD lanes and derivatives.
//!
//! This crate is a part of `mollifier`, which re-exports what users need.

extern crate self as mollifier_real;

mod array;
mod backend;
mod backends;
mod conditions;
mod context;
mod count;
mod distributions;
mod functions;
mod fused;
mod mask;
mod maybe;
mod memory_bound;
mod objective;
mod ordered;
mod place_id;
mod pool;
mod primitives;
mod random;
mod real;
mod rotations;
#[doc(hidden)]
pub mod run;
#[doc(hidden)]
pub mod runtime;
mod select;
mod session;
mod trace;
mod vectors;

pub use array::{Cholesky, Matrix, Vector};
pub use backend::{Backend, Scalar};
pub use conditions::{Condition, Conditions};
pub use context::{Context, fail};
pub use count::Count;
pub use mask::Mask;
pub use maybe::Maybe;
pub use mollifier_ir::Place;
pub use mollifier_macros::{Select, branchy};
pub use objective::{Objective, ScalarObjective};
pub use ordered::Key;
pub use primitives::{Continuity, Entry, interpolate, lookup, sample_by_sample, steps};
pub use real::{IntoReal, Real};
pub use rotations::{Mat3, Quat};
pub use run::{Precision, Width};
pub use select::Select;
pub use vectors::{Vec2, Vec3};
