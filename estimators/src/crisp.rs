//! Plain automatic differentiation.

use mollifier_core::{Groups, Result, Run, Unit, Warning};

use crate::estimator::{gradient_cost, need_gradients};
use crate::{Estimate, Estimator};

/// `∇f(x)`, with no smoothing: what plain automatic differentiation gives. It is blind to jumps.
///
/// Costs 4. For a noisy loss it is the mean over the samples' random streams, at 4 each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crisp;

impl Estimator for Crisp {
    fn name(&self) -> &str {
        "crisp"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gradients(self, run)?;
        let point = run.point().to_vec();
        at_the_point(run, |unit| unit.gradient(&point).map(|(values, gradient)| [values, gradient].concat()))
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        gradient_cost(run)
    }
}

/// The estimate from a `term` of values and then derivatives: exact for a loss without noise, and else a mean.
pub(crate) fn at_the_point(run: &mut Run<'_>, term: impl Fn(&Unit<'_>) -> Result<Vec<f64>> + Sync) -> Result<Estimate> {
    let outputs = run.outputs();
    let width = run.outputs() * (1 + run.point().len());
    let mut terms = Groups::new(width);
    if !run.is_noisy() {
        run.each_unit(1, |unit| term(unit), |term| terms = Groups::exact(&term))?;
    }
    // The evaluation may have shown that the loss draws after all.
    let samples = if run.is_noisy() { run.samples() } else { 1 };
    if run.is_noisy() {
        terms = run.units(samples, width, |unit, out| term(unit).map(|term| out.copy_from_slice(&term)))?;
    }
    let estimate = Estimate { samples, ..Estimate::new(&terms.slice(0..outputs), &terms.slice(outputs..width)) };
    Ok(estimate.with_warning(Warning::BlindToJumps))
}
