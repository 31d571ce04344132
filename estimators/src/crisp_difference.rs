//! Plain central differences.

use mollifier_core::{Error, Precision, Result, Run};

use crate::crisp::at_the_point;
use crate::{Estimate, Estimator};

/// `(f(x + h·eⱼ) − f(x − h·eⱼ))/2h`, with no smoothing. It sees a jump only if one lies within the step.
///
/// Costs `2d + 1`. By default `h = ∛ε·max(|xⱼ|, σⱼ)`, for the precision's `ε`. For a noisy loss it is the mean over the
/// samples' random streams.
#[derive(Clone, Copy, Debug, Default)]
pub struct CrispDifference {
    step: Option<f64>,
}

impl CrispDifference {
    /// Differences with this step for every input.
    pub fn with_step(step: f64) -> Self {
        Self { step: Some(step) }
    }
}

impl Estimator for CrispDifference {
    fn name(&self) -> &str {
        "crisp-difference"
    }

    fn parameters(&self) -> Vec<f64> {
        self.step.into_iter().collect()
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        if let Some(step) = self.step.filter(|step| !(step.is_finite() && *step > 0.0)) {
            return Err(Error::invalid("the difference step", format!("must be positive and finite, but is {step}")));
        }
        let epsilon = if run.precision() == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let point = run.point().to_vec();
        let outputs = run.outputs();
        let scales = point.iter().zip(run.sigma()).map(|(x, &sigma)| x.abs().max(sigma));
        let steps: Vec<f64> =
            scales.map(|scale| self.step.unwrap_or(epsilon.cbrt() * if scale > 0.0 { scale } else { 1.0 })).collect();
        steps.iter().enumerate().try_for_each(|(j, &step)| run.check_step(j, step))?;
        let inputs = point.len();
        at_the_point(run, |unit| {
            let mut term = unit.values(&point)?;
            term.resize(outputs * (1 + inputs), 0.0);
            // Many inputs go in several batches, so that memory does not grow as their square.
            for first in (0..inputs).step_by(256) {
                let moved = first..inputs.min(first + 256);
                let mut points = point.repeat(2 * moved.len());
                for (j, pair) in moved.clone().zip(points.chunks_mut(2 * inputs)) {
                    (pair[j], pair[inputs + j]) = (point[j] + steps[j], point[j] - steps[j]);
                }
                for (j, pair) in moved.zip(unit.values(&points)?.chunks(2 * outputs)) {
                    (0..outputs).for_each(|k| {
                        term[outputs + k * inputs + j] = (pair[k] - pair[outputs + k]) / (2.0 * steps[j])
                    });
                }
            }
            Ok(term)
        })
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        (2 * run.point().len() + 1) as f64
    }
}
