//! Geometry and physics, written once under `#[branchy]` against the public API of `mollifier-real`.
//!
//! This crate is a part of `mollifier`, which re-exports it as `mollifier::physics`.

mod billiards;

mod description;
mod error;

mod geometry;
mod mjcf;
pub mod rigid;
mod source;

pub use billiards::{Ball, Bumper, Contact, Motion, Stepper, Table};
pub use error::InvalidModel;
