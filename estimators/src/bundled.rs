//! A mix of the first-order and the zero-order gradient.

use mollifier_core::{Error, Plan, Result, Run, Sampler, Warning, student_t};

use crate::estimator::{gradient_cost, need_gradients};
use crate::vector::{difference, dot, norm};
use crate::{Estimate, Estimator};

/// `α·g₁ + (1 − α)·g₀`, from the pathwise gradient `g₁` and the score gradient `g₀` of the same samples.
///
/// With their variances `v₁` and `v₀`, the 95% radius `ε` of `g₀` and a bias allowance `γ`, `α` is 0 if `ε > γ`, and
/// else `min(v₀/(v₀ + v₁), (γ − ε)/‖g₁ − g₀‖)`. So it sees jumps to within `γ`, by default `‖g₀‖/10`. A sample costs 4.
///
/// Source: Suh, Simchowitz, Zhang and Tedrake (2022), "Do Differentiable Simulators Give Better Policy Gradients?".
#[derive(Clone, Copy, Debug, Default)]
pub struct Bundled {
    allowance: Option<f64>,
}

impl Bundled {
    /// The mix whose bias is at most `allowance`, in the units of the gradient.
    pub fn with_allowance(allowance: f64) -> Self {
        Self { allowance: Some(allowance) }
    }
}

impl Estimator for Bundled {
    fn name(&self) -> &str {
        "bundled"
    }

    fn parameters(&self) -> Vec<f64> {
        self.allowance.into_iter().collect()
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gradients(self, run)?;
        if let Some(allowance) = self.allowance.filter(|allowance| allowance.is_nan() || *allowance < 0.0) {
            return Err(Error::invalid("the bias allowance", format!("must not be negative, but is {allowance}")));
        }
        // The mix rests on two variances, which a few replicates would give too roughly.
        let sampler = if run.family().is_symmetric { Sampler::Mirrored } else { Sampler::Independent };
        let moments = run.sums(&Plan::new(run.samples()).score().gradients().prefer(sampler))?;
        let zero = moments.score();
        let first = moments.pathwise();
        let gap = difference(&first.mean(), &zero.mean());
        let errors = [zero.std_error(), first.std_error()];
        let ([v0, v1], degrees) = (errors.map(|errors| dot(&errors, &errors)), zero.iter().len() as f64 - 1.0);
        let radius = student_t(degrees) * v0.sqrt();
        let allowance = self.allowance.unwrap_or(norm(&zero.mean()) / 10.0);
        let best = v0 / (v0 + v1);
        let safe = (allowance - radius) / norm(&gap);
        let alpha = if radius > allowance || v0 + v1 == 0.0 { 0.0 } else { best.min(safe) };

        let firsts: Vec<&[f64]> = first.iter().map(|(_, slopes)| slopes).collect();
        let mixed = zero.map(zero.width(), |g, zero, out| {
            for ((out, zero), first) in out.iter_mut().zip(zero).zip(firsts[g]) {
                *out = if zero.is_nan() { *first } else { zero + alpha * (first - zero) };
            }
        });
        let mut estimate = Estimate { alpha: Some(alpha), ..Estimate::from_moments(&moments, &mixed) };
        if alpha > 0.0 && safe < best {
            // The estimate is then moved by `γ − ε` towards `g₁`, and `ε` is itself uncertain.
            let shift_error = radius / (2.0 * degrees).sqrt() / norm(&gap);
            for (entry, gap) in gap.iter().enumerate().filter(|(_, gap)| !gap.is_nan()) {
                let error = (estimate.std_error[entry] / (1.0 - alpha).max(0.5)).hypot(shift_error * gap);
                let reach = error * student_t(estimate.degrees_of_freedom[entry]);
                estimate.std_error[entry] = error;
                estimate.interval[entry] = [estimate.gradient[entry] - reach, estimate.gradient[entry] + reach];
            }
        }
        let unperturbed: Vec<usize> = (0..run.point().len()).filter(|&j| run.sigma()[j] == 0.0).collect();
        Ok(if unperturbed.is_empty() { estimate } else { estimate.with_warning(Warning::Unperturbed(unperturbed)) })
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        gradient_cost(run)
    }
}
