//! The step nearest to a wanted one that meets linear limits and stays in a box.
//!
//! It is Hildreth's method (1957): each multiplier in turn is set so that its own row holds.

use mollifier_estimators::vector::dot;

use crate::optimize::constraint::excess;

/// Rows that the box cannot meet never converge, so the sweeps need an end.
const MOST_SWEEPS: usize = 200;
/// A sweep that moves no row by more than this part of what the box allows is the last.
const TOLERANCE: f64 = 1e-12;

/// The change of one constrained number is `normal·step`, and must lie within the `limits`.
pub struct Row<'a> {
    pub normal: &'a [f64],
    pub limits: [f64; 2],
}

pub struct Projection {
    pub step: Vec<f64>,
    /// The step is the wanted one less `metric∘Σ multiplier·normal`, cut to the box.
    pub multipliers: Vec<f64>,
    /// Whether all rows hold. If the box is too small for that, the step goes as far towards them as it allows.
    pub is_solved: bool,
}

/// Distances are measured as `Σ change²/metric`. The search begins at the given `multipliers`.
pub fn project(
    wanted: &[f64],
    metric: &[f64],
    step_bounds: &[[f64; 2]],
    rows: &[Row<'_>],
    mut multipliers: Vec<f64>,
) -> Projection {
    let mut free = wanted.to_vec();
    let push = |free: &mut [f64], row: &Row<'_>, amount: f64| {
        free.iter_mut()
            .zip(metric.iter().zip(row.normal))
            .for_each(|(free, (metric, slope))| *free -= amount * metric * slope);
    };
    let cut = |free: &[f64]| {
        free.iter().zip(step_bounds).map(|(free, &[low, high])| free.clamp(low, high)).collect::<Vec<f64>>()
    };
    rows.iter().zip(&multipliers).for_each(|(row, &multiplier)| push(&mut free, row, multiplier));
    let sum = |row: &Row<'_>, term: &dyn Fn(usize, f64) -> f64| {
        row.normal.iter().enumerate().map(|(j, &slope)| term(j, slope)).sum()
    };
    let responses: Vec<f64> = rows.iter().map(|row| sum(row, &|j, slope| metric[j] * slope * slope)).collect();
    let reaches: Vec<f64> =
        rows.iter().map(|row| sum(row, &|j, slope| (step_bounds[j][1] - step_bounds[j][0]) * slope.abs())).collect();
    let mut step = cut(&free);
    let mut worst = 0.0;
    for _ in 0..MOST_SWEEPS {
        worst = 0.0;
        for (i, row) in rows.iter().enumerate().filter(|&(i, _)| responses[i].is_normal()) {
            let unpushed = dot(row.normal, &step) + multipliers[i] * responses[i];
            let change = excess(unpushed, row.limits) / responses[i] - multipliers[i];
            if change != 0.0 && change.is_finite() {
                multipliers[i] += change;
                push(&mut free, row, change);
                step = cut(&free);
                worst = (change.abs() * responses[i] / reaches[i]).max(worst);
            }
        }
        if worst <= TOLERANCE {
            break;
        }
    }
    Projection { step, multipliers, is_solved: worst <= TOLERANCE.powf(0.25) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_is_projected_onto_the_simplex() {
        // The nearest point is max(x − 0.35, 0).
        let rows = [Row { normal: &[1.0; 3], limits: [1.0; 2] }];
        let found = project(&[1.0, 0.7, 0.1], &[1.0; 3], &[[0.0, 1.0]; 3], &rows, vec![0.0]);
        assert!(found.step.iter().zip([0.65, 0.35, 0.0]).all(|(found, right)| (found - right).abs() < 1e-9));
        assert!(found.is_solved && (found.multipliers[0] - 0.35).abs() < 1e-9);
        assert!(!project(&[0.0; 3], &[1.0; 3], &[[0.0, 0.1]; 3], &rows, vec![0.0]).is_solved);
    }
}
