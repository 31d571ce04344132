//! What fresh draws of a random loss say about a point, and about which of several is best.

use super::constraint::ConstraintValue;
use super::goal::{Goal, total_violation};
use super::outliers::Bulk;

/// A mean difference of this many standard errors is taken as real. Outliers that are rare among the draws give less.
const SIGNIFICANT: f64 = 3.0;
/// Outliers whose signs are this many standard errors from even have to do with the point.
const ONE_SIDED: f64 = 2.5;
/// A point that passes a limit by this many standard errors gives way to one that does not, unless that is the start.
const DOUBTFUL: f64 = 0.5;
/// The jackknife leaves out each of this many groups of draws in turn.
const GROUPS: usize = 64;

/// The outputs of draws at one point. The first of a draw is not finite if that was infeasible or skipped.
#[derive(Clone, Debug)]
pub(super) struct Draws {
    values: Vec<f64>,
    outputs: usize,
}

/// What is known of a point, each number with its standard error.
#[derive(Clone, Debug)]
pub(super) struct Measurement {
    pub loss: [f64; 2],
    pub means: Vec<[f64; 2]>,
    pub constraints: Vec<[f64; 2]>,
}

impl Draws {
    pub fn new(values: Vec<f64>, outputs: usize) -> Self {
        Self { values, outputs }
    }

    fn finite(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.outputs).filter(|draw| draw[0].is_finite())
    }

    fn firsts(&self) -> Vec<f64> {
        self.values.iter().step_by(self.outputs).copied().collect()
    }

    /// How many are finite.
    pub fn len(&self) -> usize {
        self.finite().count()
    }

    fn moments(&self) -> impl Iterator<Item = (f64, f64)> {
        (0..self.outputs).map(|k| mean_and_deviation(&self.finite().map(|draw| draw[k]).collect::<Vec<f64>>()))
    }

    /// Those of the finite draws. Without any, they are +∞ if some were infeasible, and otherwise NaN.
    pub fn means(&self) -> Vec<f64> {
        if self.len() == 0 {
            return vec![if self.values.contains(&f64::INFINITY) { f64::INFINITY } else { f64::NAN }; self.outputs];
        }
        self.moments().map(|(mean, _)| mean).collect()
    }

    pub fn deviations(&self) -> Vec<f64> {
        self.moments().map(|(_, deviation)| deviation).collect()
    }

    pub fn warning(&self) -> Option<String> {
        let firsts = self.firsts();
        let infeasible = firsts.iter().filter(|first| first.is_infinite()).count();
        let count = firsts.len();
        (infeasible > 0).then(|| {
            format!(
                "{infeasible} of {count} fresh draws at the result were infeasible or failed; its loss leaves them out"
            )
        })
    }

    /// A function of the means gets the jackknife's error, with the jackknife's bias in it: at a perfect fit the slopes
    /// vanish, and a sum of squares is then all bias.
    pub fn measure(&self, goal: &Goal, x: &[f64]) -> Measurement {
        let count = self.len();
        if count == 0 {
            let unknown = |count: usize| vec![[f64::NAN, 0.0]; count];
            return Measurement {
                loss: [f64::INFINITY, 0.0],
                means: unknown(self.outputs),
                constraints: unknown(goal.limits().count()),
            };
        }
        let with_errors: Vec<[f64; 2]> =
            self.moments().map(|(mean, deviation)| [mean, deviation / (count as f64).sqrt()]).collect();
        let means = self.means();
        let functions = |means: &[f64]| [vec![goal.loss(means)], goal.values(x, means)].concat();
        let groups = if goal.uses_means() && count > 1 { count.min(GROUPS) } else { 0 };
        let without = |group: usize| {
            let left_out: Vec<&[f64]> = self.finite().skip(group).step_by(groups).collect();
            let rest = (count - left_out.len()) as f64;
            let mean =
                |(k, mean): (usize, &f64)| mean + left_out.iter().map(|draw| (mean - draw[k]) / rest).sum::<f64>();
            functions(&means.iter().enumerate().map(mean).collect::<Vec<f64>>())
        };
        let replicates: Vec<Vec<f64>> = (0..groups).map(without).collect();
        let with_error = |(i, value): (usize, f64)| {
            let changes: Vec<f64> =
                replicates.iter().map(|row| row[i] - value).filter(|change| change.is_finite()).collect();
            let (change, deviation) = mean_and_deviation(&changes);
            let groups = groups.max(1) as f64;
            [value, (groups - 1.0) * (deviation / groups.sqrt()).hypot(change)]
        };
        let mut all: Vec<[f64; 2]> = functions(&means).into_iter().enumerate().map(with_error).collect();
        let loss = all.remove(0);
        Measurement {
            loss: if goal.of_means.is_some() { loss } else { with_errors[0] },
            means: with_errors,
            constraints: all,
        }
    }
}

impl Measurement {
    pub fn constraint_values(&self, goal: &Goal) -> Vec<ConstraintValue> {
        let with_limits = self.constraints.iter().zip(goal.limits());
        with_limits.map(|(&[value, error], limits)| ConstraintValue::new(value, error, limits)).collect()
    }

    /// As the [rank](super::candidate::Candidate::rank) of a candidate.
    fn rank(&self, goal: &Goal) -> [f64; 2] {
        let loss = self.loss[0];
        if loss.is_finite() {
            [total_violation(self.constraint_values(goal).into_iter()), loss]
        } else {
            [f64::INFINITY; 2]
        }
    }
}

/// The number of the best of some points, from draws that share their random numbers one by one. A tie goes to the
/// earlier one. The last is the one to fall back on.
pub(super) fn choose(goal: &Goal, points: &[&[f64]], draws: &[Draws]) -> usize {
    let measurements: Vec<Measurement> = points.iter().zip(draws).map(|(x, draws)| draws.measure(goal, x)).collect();
    let is_safe = |one: &Measurement| {
        let is_clear = |found: &ConstraintValue| {
            let is_equality = found.limits[0] == found.limits[1];
            found.met && (is_equality || found.std_error == 0.0 || found.violation <= DOUBTFUL * found.std_error)
        };
        one.loss[0].is_finite() && one.constraint_values(goal).iter().all(is_clear)
    };
    let has_safe = measurements[..points.len() - 1].iter().any(is_safe);
    let rank = |one: &Measurement| {
        let [violation, loss] = one.rank(goal);
        [if has_safe && !is_safe(one) { violation.max(f64::MIN_POSITIVE) } else { violation }, loss]
    };
    let ranks: Vec<[f64; 2]> = measurements.iter().map(rank).collect();
    let is_beaten = |a: usize, b: usize| match goal.of_means {
        None if ranks[a][0] == ranks[b][0] || !(ranks[a][1] + ranks[b][1]).is_finite() => {
            is_worse(&draws[a], &draws[b])
        }
        _ => ranks[a] > ranks[b],
    };
    (1..points.len()).fold(0, |best, other| if is_beaten(best, other) { other } else { best })
}

/// By how many standard errors the first output is higher in `a` than in `b`.
pub(super) fn lead(a: &Draws, b: &Draws) -> f64 {
    let changes: Vec<f64> =
        a.firsts().iter().zip(b.firsts()).map(|(a, b)| a - b).filter(|change| change.is_finite()).collect();
    let (mean, deviation) = mean_and_deviation(&changes);
    if mean == 0.0 { 0.0 } else { mean / deviation * (changes.len() as f64).sqrt() }
}

/// Whether the first output is worse in `a` than in `b`: by the share of infeasible draws or by the mean, if either
/// differs beyond chance, and else by a mean that outliers do not sway, unless they have to do with the points.
fn is_worse(a: &Draws, b: &Draws) -> bool {
    if a.len() == 0 || b.len() == 0 {
        return b.len() > 0;
    }
    let [a, b] = [a, b].map(Draws::firsts);
    let pairs = || a.iter().zip(&b);
    let infeasible: Vec<f64> = pairs().map(|(a, b)| f64::from(a.is_infinite()) - f64::from(b.is_infinite())).collect();
    let changes: Vec<f64> = pairs().map(|(a, b)| a - b).filter(|change| change.is_finite()).collect();
    for changes in [&infeasible, &changes] {
        let (mean, deviation) = mean_and_deviation(changes);
        if mean.abs() * (changes.len() as f64).sqrt() > SIGNIFICANT * deviation {
            return mean > 0.0;
        }
    }
    let Some(bulk) = Bulk::of(changes.iter().copied()) else { return false };
    let limited: f64 = changes.iter().map(|&change| bulk.limit(change)).sum();
    let outlying: Vec<(f64, f64)> =
        pairs().map(|(&a, &b)| (a, b)).filter(|(a, b)| (a - b).is_finite() && bulk.limit(a - b) != a - b).collect();
    let lean: f64 = outlying.iter().map(|(a, b)| (a - b - bulk.median).signum()).sum();
    let is_one_sided = lean.abs() > ONE_SIDED * (outlying.len() as f64).sqrt();
    // Random numbers that are extreme for both points are part of the loss, and no accident of one run.
    let [own_a, own_b] = [&a, &b].map(|values| Bulk::of(values.iter().copied()).unwrap_or(bulk));
    let shared = outlying.iter().filter(|&&(a, b)| own_a.limit(a) != a && own_b.limit(b) != b).count();
    let trusts_mean = limited == 0.0 || is_one_sided || 2 * shared > outlying.len();
    if trusts_mean { mean_and_deviation(&changes).0 > 0.0 } else { limited > 0.0 }
}

/// The mean and the standard deviation, which is 0 for equal values. Neither overflows before the values do.
pub(super) fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let Some(&first) = values.first() else { return (0.0, 0.0) };
    let count = values.len() as f64;
    let mean = first + values.iter().map(|value| value / count - first / count).sum::<f64>();
    let scatter = values.iter().fold(0.0, |length: f64, value| length.hypot(value - mean));
    (mean, scatter / (count - 1.0).max(1.0).sqrt())
}
