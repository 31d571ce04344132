//! Checks on what an estimate takes for granted. Each spends a few evaluations, or none, to look for what the samples
//! would miss in silence.

pub mod agreement;
mod steepness;
pub mod tails;

use mollifier_core::internal::{TooLarge, gpu};
use mollifier_core::{Error, Result, Run};
pub use steepness::Sought;

/// Whether the values show a change that the derivatives do not: they are wrong, or the loss has a jump that is
/// `sought`.
pub fn derivatives_miss_a_change(run: &mut Run<'_>, budget: u64, sought: Sought<'_>) -> Result<bool> {
    Ok(agreement::derivatives_are_wrong(run)? || steepness::is_steep(run, budget, sought)?)
}

/// Nothing, if a run was cut short because differentiating or recording it takes too much memory, or if a GPU
/// refuses the kernel for that.
pub fn unless_too_large<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Loss { cause, .. }) if cause.is::<TooLarge>() => Ok(None),
        Err(error) if gpu::refuses_kernel(&error) => Ok(None),
        other => other.map(Some),
    }
}
