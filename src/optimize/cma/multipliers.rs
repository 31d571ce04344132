//! Ranking a generation under constraints, by an augmented Lagrangian (Atamna, Auger and Hansen, 2016).
//!
//! The penalty is set anew for each generation, so that it varies over the samples about as much as the Lagrangian does.
//! So the units of the loss and of the constraints do not matter.

use mollifier_estimators::vector::dot;

use crate::optimize::candidate::Candidate;
use crate::optimize::constraint::excess;
use crate::optimize::verdict::mean_and_deviation;

/// The penalty's curvature, in the deviations of the Lagrangian and of the constrained number.
const STIFFNESS: f64 = 1.0;
/// The part of its correction that a multiplier takes in one generation, times the root of the inputs.
const RATE: f64 = 0.5;
/// A multiplier grows for as long as its constraint is not met, but must stay finite.
const GREATEST: f64 = 1e100;

/// The augmented Lagrangian of each sample, or NaN for a skipped one. It moves the `multipliers` towards those at which
/// the samples' mean just meets the constraints.
pub fn merits(samples: &[Option<Candidate>], limits: &[[f64; 2]], multipliers: &mut Vec<f64>) -> Vec<f64> {
    multipliers.resize(limits.len(), 0.0);
    let mut merits: Vec<f64> = samples.iter().map(|one| one.as_ref().map_or(f64::NAN, |one| one.loss)).collect();
    let finite: Vec<(usize, &Candidate)> = samples
        .iter()
        .enumerate()
        .filter_map(|(i, one)| Some((i, one.as_ref().filter(|one| one.loss.is_finite())?)))
        .collect();
    let Some(&(_, first)) = finite.first().filter(|_| !limits.is_empty()) else { return merits };
    let lagrangian: Vec<f64> = finite.iter().map(|(_, one)| one.loss + dot(multipliers, &one.constraints)).collect();
    let spread = mean_and_deviation(&lagrangian).1;
    // A flat loss gives no scale, so any will do that is not lost beside it.
    let spread = if spread > 0.0 { spread } else { (1e-6 * first.loss.abs()).max(1e-100) };
    let rate = RATE / (first.x.len() as f64).sqrt();
    for (i, (multiplier, &limits)) in multipliers.iter_mut().zip(limits).enumerate() {
        let values: Vec<f64> = finite.iter().map(|(_, one)| one.constraints[i]).collect();
        let (mean, deviation) = mean_and_deviation(&values);
        let stiffness = STIFFNESS * spread / deviation / deviation;
        if !stiffness.is_normal() {
            continue;
        }
        let pull = |value: f64| stiffness * excess(value + *multiplier / stiffness, limits);
        for (&(index, _), &value) in finite.iter().zip(&values) {
            // Less its value at the mean, which could be so large that the loss is lost beside it.
            merits[index] +=
                ((pull(value) - pull(mean)) * (pull(value) + pull(mean)) / (2.0 * stiffness)).min(f64::MAX);
        }
        let most = stiffness * deviation;
        *multiplier = (*multiplier + rate * (pull(mean) - *multiplier).clamp(-most, most)).clamp(-GREATEST, GREATEST);
    }
    merits
}
