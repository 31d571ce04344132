//! Frozen: never edit this file. See docs/stability.md.

use std::path::PathBuf;

/// The normal density at 0.5, over 0.2: the slope of [`step`] at 0.1 under a σ of 0.2.
pub const STEP_SLOPE: f64 = 1.760326;
/// The tolerance of what is exact but for rounding.
pub const EXACT: f64 = 1e-9;
/// The tolerance of an estimate. The samples are so many that it is over 5 standard errors.
pub const SAMPLED: f64 = 0.05;

pub fn data(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/release_0_1/data", name].iter().collect()
}

pub fn step(x: &[f64]) -> f64 {
    f64::from(x[0] > 0.0)
}

/// Its gradient at (2, 3) is (2, 8) under any noise of mean 0.
pub fn bowl(x: &[f64]) -> f64 {
    (x[0] - 1.0).powi(2) + (x[1] + 1.0).powi(2)
}

pub fn bowl_with_gradient(x: &[f64], gradient: &mut [f64]) -> f64 {
    gradient.copy_from_slice(&[2.0 * (x[0] - 1.0), 2.0 * (x[1] + 1.0)]);
    bowl(x)
}

/// The tolerance is a share of the expected length.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let distance = found.iter().zip(expected).fold(0.0, |length: f64, (a, b)| length.hypot(a - b));
    let length = expected.iter().fold(0.0, |length: f64, b| length.hypot(*b));
    assert!(found.len() == expected.len() && distance <= tolerance * length, "{found:?} should be {expected:?}");
}

/// Compiles only if the value has these fields, of these types.
macro_rules! has_fields {
    ($value:expr, { $($field:ident: $type:ty),* $(,)? }) => {
        $(let _: *const $type = &raw const $value.$field;)*
    };
}
