//! The representations of a number.

pub mod checkpoint;
pub mod diff;
pub mod forward;
pub mod kernels;
pub mod lanes;
pub mod log;
pub mod math;
pub mod operations;
pub mod packed;
pub mod recorder;
pub mod reverse;
pub mod rules;
pub mod scalar;
pub mod scoring;
pub mod survey;
pub mod tape;
pub mod watch;
