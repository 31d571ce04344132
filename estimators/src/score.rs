//! The score-function estimator.

use mollifier_core::{Plan, Result, Run};

use crate::{Estimate, Estimator};

/// The mean of `(f(x + σz) − b)·z/σ`, where the baseline `b` uses no sample of the same pair or replicate.
///
/// Unbiased even where `f` jumps. A sample costs 1, and needs no derivative. The error grows with the number of inputs.
/// Other noise has its own score in place of the factor `z`: `1 − e⁻ᶻ` for Gumbel noise, `tanh(z/2)` for logistic
/// noise, and the sign of `z` for Laplace noise.
///
/// Source: Nesterov and Spokoiny (2017), "Random Gradient-Free Minimization of Convex Functions".
#[derive(Clone, Copy, Debug, Default)]
pub struct Score;

impl Estimator for Score {
    fn name(&self) -> &str {
        "score"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let moments = run.sums(&Plan::new(run.samples()).score())?;
        Ok(Estimate::from_moments(&moments, &moments.score()))
    }
}
