//! The `rollout` and `distance` commands.

mod cases;
pub mod distance;
pub mod rollout;

/// Numbers for a person to read.
fn row(numbers: &[f64]) -> String {
    numbers.iter().map(|number| format!("{number:.6}")).collect::<Vec<_>>().join(" ")
}
