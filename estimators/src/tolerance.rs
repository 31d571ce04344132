//! Sampling until the error is small enough.

use mollifier_core::{Error, Result, Run, Warning};

use crate::{Estimate, Estimator};

const FIRST_SAMPLES: f64 = 256.0;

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
    let mut cost = (FIRST_SAMPLES.max(4.0 * run.dimensions() as f64) * estimator.cost_per_sample(run)) as u64;
    loop {
        // A stage that would leave too little for a better one takes it all.
        let left = budget - run.cost();
        cost = if cost.saturating_mul(3) > left { left } else { cost };
        let mut estimate = stage(run, cost)?;
        let error = estimate.relative_error();
        // An estimator that takes a single sample gains nothing from more.
        let is_final = budget.saturating_sub(run.cost()) <= cost || estimate.samples == 1;
        estimate.converged = Some(error <= tolerance);
        if error <= tolerance {
            return Ok(estimate);
        }
        if is_final {
            return Ok(estimate.with_warning(Warning::ToleranceNotMet(error)));
        }
        cost = (cost as f64 * (1.2 * (error / tolerance).powi(2)).clamp(2.0, 16.0)) as u64;
    }
}
