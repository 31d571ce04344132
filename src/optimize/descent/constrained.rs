//! Turning the step that the descent wants into one that meets its constraints.

use mollifier_estimators::vector::{dot, norm};

use super::projection::{Row, project};
use super::{Descent, REACH, SLOW_RATE};
use crate::optimize::context::StepContext;
use crate::optimize::goal::Slopes;
use crate::optimize::gradients::sigma_at;

/// How often a step is corrected for the curvature of constraints on the inputs.
const CORRECTIONS: usize = 3;

impl Descent {
    /// The step nearest to the `wanted` one that meets the linearized constraints. `lengths` are those of each input's
    /// usual step, and `sizes` those of its slope.
    pub(super) fn constrain(
        &mut self,
        context: &StepContext<'_>,
        center: &[f64],
        slopes: &[Slopes],
        [wanted, lengths, sizes]: [&[f64]; 3],
    ) -> Vec<f64> {
        // An input that the loss does not depend on must not be free to move without limit.
        let typical = norm(&sizes.iter().zip(context.sigma).map(|(size, sigma)| size * sigma).collect::<Vec<f64>>());
        let floor = if typical > 0.0 { SLOW_RATE * typical / (sizes.len() as f64).sqrt() } else { 1.0 };
        let mut metric = vec![0.0; sizes.len()];
        let mut wanted = wanted.to_vec();
        let mut step_bounds = vec![[0.0; 2]; sizes.len()];
        for j in (0..sizes.len()).filter(|&j| context.sigma[j] > 0.0) {
            let size = sizes[j].hypot(floor / context.sigma[j]);
            metric[j] = lengths[j] / size;
            wanted[j] *= sizes[j] / size;
            // The wanted step has the pull of the running multipliers in it, which the projection finds anew.
            wanted[j] += metric[j]
                * self.normals.iter().zip(&self.multipliers).map(|(normal, pull)| normal[j] * pull).sum::<f64>();
            let reach = REACH * lengths[j].max(sigma_at(context, j, self.tuning.width * self.tuning.flat_width));
            step_bounds[j] = context.bounds.ends[j].map(|end| (end - self.x[j]).clamp(-reach, reach));
        }
        let errors = self.tracker.errors(context.pace.closing_draws);
        // It aims inside the limits by what the means may be off, or by a trace of a step.
        let margin = |(of, normal): (&Slopes, &Vec<f64>)| {
            let of_means: f64 = of.in_means.iter().zip(&errors).map(|(slope, doubt)| (slope * doubt).abs()).sum();
            let of_step: f64 = normal.iter().zip(lengths).map(|(slope, length)| (slope * length).abs()).sum();
            of_means + context.epsilon().sqrt() * of_step
        };
        let margins: Vec<f64> = slopes.iter().zip(&self.normals).map(margin).collect();
        let mut values = context.goal.values(center, &self.tracker.means);
        let mut multipliers = self.multipliers.clone();
        let corrections = if context.bounds.integers.is_empty() && !context.goal.is_linear() { CORRECTIONS } else { 0 };
        let mut round = 0;
        loop {
            let row = |(i, [low, high]): (usize, [f64; 2])| {
                let margin = margins[i].min((high - low) / 2.0);
                let low = low + margin - values[i];
                Row { normal: &self.normals[i], limits: [low, (high - margin - values[i]).max(low)] }
            };
            let rows: Vec<Row<'_>> = context.goal.limits().enumerate().map(row).collect();
            let found = project(&wanted, &metric, &step_bounds, &rows, multipliers);
            if round == corrections || !found.is_solved {
                // Steps that make up for a violation say little about the pull that is needed once it is gone.
                if found.is_solved {
                    for ((running, found), normal) in
                        self.multipliers.iter_mut().zip(found.multipliers).zip(&self.normals)
                    {
                        let most = typical
                            / normal.iter().zip(context.sigma).fold(0.0, |sum: f64, (n, sigma)| sum.hypot(n * sigma));
                        *running += SLOW_RATE * (found - *running).max(-most).min(most);
                    }
                }
                return found.step;
            }
            let moved: Vec<f64> = center.iter().zip(&found.step).map(|(x, change)| x + change).collect();
            for (i, value) in context.goal.values(&moved, &self.tracker.means).into_iter().enumerate() {
                if slopes[i].in_means.is_empty() && value.is_finite() {
                    values[i] = value - dot(&self.normals[i], &found.step);
                }
            }
            multipliers = found.multipliers;
            round += 1;
        }
    }
}
