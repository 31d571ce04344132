//! The result for a random loss, from fresh draws at the last point and at the start.

use super::candidate::Candidate;
use super::outliers::Bulk;

/// A mean difference of this many standard errors is taken as real. Outliers that are rare among the draws give less.
const SIGNIFICANT: f64 = 3.0;

pub(super) const NO_BETTER: &str =
    "no point was better than the start; unless it is the minimum, try a larger sigma or budget";

pub(super) struct Verdict {
    pub result: Candidate,
    pub std_error: f64,
    pub warnings: Vec<String>,
}

/// Chooses between two points with their draws, which share their random numbers one by one.
pub(super) fn choose(last: (&[f64], &[f64]), start: (&[f64], &[f64])) -> Verdict {
    let is_worse = is_worse(last.1, start.1);
    let (x, draws) = if is_worse { start } else { last };
    let finite: Vec<f64> = draws.iter().copied().filter(|draw| draw.is_finite()).collect();
    let (loss, std_error) = if finite.is_empty() { (f64::INFINITY, 0.0) } else { mean_and_error(&finite) };
    let mut warnings = Vec::from_iter(is_worse.then(|| NO_BETTER.to_owned()));
    if let infeasible @ 1.. = draws.iter().filter(|draw| draw.is_infinite()).count() {
        let count = draws.len();
        warnings.push(format!(
            "{infeasible} of {count} fresh draws at the result were infeasible or failed; its loss leaves them out"
        ));
    }
    Verdict { result: Candidate { loss, x: x.to_vec() }, std_error, warnings }
}

/// Whether the `last` point is worse than the `start`: by the share of infeasible draws or by the mean, if either
/// differs beyond chance, and else by a mean that outliers do not sway.
fn is_worse(last: &[f64], start: &[f64]) -> bool {
    let has_finite = |draws: &[f64]| draws.iter().any(|draw| draw.is_finite());
    if !has_finite(last) {
        return has_finite(start);
    }
    let pairs = || last.iter().zip(start);
    let infeasible: Vec<f64> = pairs().map(|(a, b)| f64::from(a.is_infinite()) - f64::from(b.is_infinite())).collect();
    let changes: Vec<f64> = pairs().map(|(a, b)| a - b).filter(|change| change.is_finite()).collect();
    for changes in [&infeasible, &changes] {
        let (mean, error) = mean_and_error(changes);
        if mean.abs() > SIGNIFICANT * error {
            return mean > 0.0;
        }
    }
    let Some(bulk) = Bulk::of(changes.iter().copied()) else { return false };
    let limited: f64 = changes.iter().map(|&change| bulk.limit(change)).sum();
    if limited == 0.0 { mean_and_error(&changes).0 > 0.0 } else { limited > 0.0 }
}

/// The mean and its standard error, which is 0 for one value.
fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|value| value / count).sum::<f64>();
    let scatter = values.iter().fold(0.0, |length: f64, value| length.hypot(value - mean));
    (mean, scatter / (count * (count - 1.0)).sqrt().max(1.0))
}
