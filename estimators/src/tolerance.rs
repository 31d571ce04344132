//! Sampling until the error is small enough.

use mollifier_core::{Error, Result, Run, Warning};

use crate::checks::tails;
use crate::{Estimate, Estimator};

/// With one or two inputs. With more, the first stage must be large enough to look into the tails.
const FIRST_SAMPLES: u64 = 256;
/// An error bar that rare events put in doubt must be this many times below the tolerance to end the sampling.
const DOUBT: f64 = 10.0;
/// A relative error below this is rounding, and not noise.
const EXACT: f64 = 1e-9;

/// Runs `stage` with growing costs, within a total of [`Run::samples`], and returns the last estimate.
///
/// Stages are not pooled: evenly spread points and `auto` both do much better in one large stage than in several.
pub fn reach(
    run: &mut Run<'_>,
    tolerance: f64,
    estimator: &dyn Estimator,
    stage: impl Fn(&mut Run<'_>, u64) -> Result<Estimate>,
) -> Result<Estimate> {
    if !(tolerance.is_finite() && tolerance > 0.0) {
        return Err(Error::invalid("tolerance", format!("must be positive and finite, but is {tolerance}")));
    }
    let budget = run.samples();
    let first = if run.dimensions() <= 2 { FIRST_SAMPLES } else { tails::FULL_BUDGET };
    let mut cost = (first.max(4 * run.dimensions() as u64) as f64 * estimator.cost_per_sample(run)) as u64;
    let mut is_first = true;
    loop {
        // A stage that would leave too little for a better one takes it all.
        let left = budget - run.cost();
        cost = if cost.saturating_mul(3) > left { left } else { cost };
        let mut estimate = stage(run, cost)?;
        let error = estimate.relative_error();
        // An estimator that takes a single sample gains nothing from more.
        let is_final = budget.saturating_sub(run.cost()) <= cost || estimate.samples == 1;
        let is_doubtful = estimate.warnings.iter().any(|w| matches!(w, Warning::RareEvents | Warning::RareBranch(_)));
        let goal = if is_doubtful && !is_final { tolerance / DOUBT } else { tolerance };
        estimate.converged = Some(error <= tolerance);
        // An exact answer meets any tolerance at once, though the look into the tails misses a cliff in a few runs of
        // 100.
        let needs_second_look =
            is_first && !is_final && error < EXACT && tails::cost(run, cost) > 0 && estimate.choice.is_some();
        is_first = false;
        if error <= goal && !needs_second_look {
            return Ok(estimate);
        }
        if is_final {
            return Ok(estimate.with_warning(Warning::ToleranceNotMet(error)));
        }
        cost = (cost as f64 * (1.2 * (error / goal).powi(2)).clamp(2.0, 16.0)) as u64;
    }
}
