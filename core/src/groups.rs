//! Independent estimates of one vector, and the error bar that their spread gives.

use std::sync::OnceLock;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Units are dealt round into at most this many groups, so that memory does not grow with their number.
pub const GROUPS: usize = 64;

/// Independent, unbiased estimates of one vector, each with a weight that is inverse to its variance.
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    width: usize,
    weights: Vec<f64>,
    /// Group after group.
    values: Vec<f64>,
}

/// The half-width of a 95% interval in standard errors, for these degrees of freedom, rounded down.
#[doc(hidden)]
pub fn student_t(degrees_of_freedom: f64) -> f64 {
    static QUANTILES: [OnceLock<f64>; 2 * GROUPS] = [const { OnceLock::new() }; 2 * GROUPS];
    let degrees = (degrees_of_freedom as usize).clamp(1, QUANTILES.len());
    *QUANTILES[degrees - 1]
        .get_or_init(|| StudentsT::new(0.0, 1.0, degrees as f64).map_or(f64::INFINITY, |t| t.inverse_cdf(0.975)))
}

/// The chance that Student's t with these degrees of freedom lies further from 0 than `t`.
pub fn student_tails(t: f64, degrees_of_freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees_of_freedom).map_or(1.0, |student| 2.0 * student.sf(t.abs()))
}

/// The chance that a standard normal number is above `z`.
pub fn normal_tail(z: f64) -> f64 {
    Normal::standard().sf(z)
}

impl Groups {
    /// No estimates yet, of a vector of `width` numbers.
    pub fn new(width: usize) -> Self {
        Self {
            width,
            weights: Vec::with_capacity(GROUPS),
            values: Vec::with_capacity(width * GROUPS.min(4096 / width.max(1))),
        }
    }

    /// A vector that is known exactly.
    pub fn exact(values: &[f64]) -> Self {
        Self { width: values.len(), weights: vec![1.0], values: values.to_vec() }
    }

    /// Adds an estimate, which `fill` writes.
    pub fn push(&mut self, weight: f64, fill: impl FnOnce(&mut [f64])) {
        let start = self.values.len();
        self.weights.push(weight);
        self.values.resize(start + self.width, 0.0);
        fill(&mut self.values[start..]);
    }

    /// The length of the vector.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The weight and the estimate of each group.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (f64, &[f64])> {
        self.weights.iter().enumerate().map(|(g, &weight)| (weight, &self.values[g * self.width..][..self.width]))
    }

    /// Applies a linear map, or a shift, to each estimate. `f` gets the group's index, its estimate and the result.
    pub fn map(&self, width: usize, mut f: impl FnMut(usize, &[f64], &mut [f64])) -> Self {
        let mut mapped = Self::new(width);
        self.iter().enumerate().for_each(|(g, (weight, values))| mapped.push(weight, |out| f(g, values, out)));
        mapped
    }

    /// The weighted mean of stages with the same groups, group by group. The weights must not depend on the estimates.
    #[doc(hidden)]
    pub fn pooled(weights: &[f64], stages: &[Self]) -> Self {
        let total: f64 = weights.iter().sum();
        let first = &stages[0];
        let mut pooled = first.clone();
        for (weight, stage) in weights.iter().zip(stages).skip(1) {
            assert_eq!(stage.values.len(), first.values.len(), "the stages' groups differ");
            let changes = stage.values.iter().zip(&first.values).map(|(value, first)| value - first);
            pooled.values.iter_mut().zip(changes).for_each(|(sum, change)| *sum += weight / total * change);
        }
        pooled
    }

    /// A part of the vector.
    pub fn slice(&self, range: std::ops::Range<usize>) -> Self {
        self.map(range.len(), |_, values, part| part.copy_from_slice(&values[range.clone()]))
    }

    /// The weighted mean.
    pub fn mean(&self) -> Vec<f64> {
        // Summing differences from the first group keeps a constant exact.
        let total = self.weights.iter().sum::<f64>();
        let mut mean = vec![0.0; self.width];
        let Some((_, first)) = self.iter().next() else { return vec![f64::NAN; self.width] };
        for (weight, values) in self.iter() {
            mean.iter_mut().zip(values).zip(first).for_each(|((sum, value), first)| *sum += weight * (value - first));
        }
        mean.iter_mut().zip(first).for_each(|(sum, first)| *sum = first + *sum / total);
        mean
    }

    /// The standard error of each entry of the mean. It is 0 for a single group, which counts as exact.
    pub fn std_error(&self) -> Vec<f64> {
        self.spread().into_iter().map(|(error, _)| error).collect()
    }

    /// Each entry's standard error, and the degrees of freedom of that.
    ///
    /// When a few groups carry the variance, it is less certain than their number says. So the degrees of freedom are
    /// those of a χ² variable with the same relative spread: `2G/(κ − 1)`, for `G` groups of kurtosis `κ`.
    #[doc(hidden)]
    pub fn spread(&self) -> Vec<(f64, f64)> {
        let count = self.weights.len() as f64;
        let total = self.weights.iter().sum::<f64>();
        let mean = self.mean();
        let most = (count - 1.0).max(1.0);
        let entry = |(i, mean): (usize, &f64)| {
            let deviations = || self.iter().map(move |(weight, values)| (weight, values[i] - mean));
            // Scaling keeps the powers from overflowing.
            let scale = deviations().fold(0.0, |largest: f64, (_, deviation)| largest.max(deviation.abs()));
            if scale < f64::MIN_POSITIVE {
                return (if mean.is_nan() { f64::NAN } else { 0.0 }, most);
            }
            let inverse = scale.recip();
            let squares = deviations().map(|(weight, deviation)| weight * (deviation * inverse).powi(2));
            let (second, fourth) =
                squares.fold((0.0, 0.0), |(sum, sum_of_squares), s| (sum + s, sum_of_squares + s * s));
            let kurtosis = count * fourth / (second * second);
            (
                scale * (second / (most * total)).sqrt(),
                (2.0 * count / (kurtosis - 1.0).max(1.0)).clamp(1.0, most).floor(),
            )
        };
        mean.iter().enumerate().map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(values: impl IntoIterator<Item = f64>) -> Groups {
        let mut groups = Groups::new(1);
        values.into_iter().for_each(|value| groups.push(1.0, |out| out[0] = value));
        groups
    }

    #[test]
    fn the_error_is_that_of_a_sample_mean_at_any_scale() {
        for scale in [1.0, 1e200, 1e-200] {
            let sample = groups([1.0, 2.0, 3.0, 6.0].map(|value| value * scale));
            assert!((sample.mean()[0] / scale - 3.0).abs() < 1e-14);
            assert!((sample.std_error()[0] / scale - (14.0f64 / 3.0 / 4.0).sqrt()).abs() < 1e-14);
        }
    }

    #[test]
    fn one_outlier_leaves_few_degrees_of_freedom() {
        assert_eq!(groups((0..64).map(|g| f64::from(g == 5))).spread()[0].1, 2.0);
        assert_eq!(groups([0.1; 64]).spread()[0], (0.0, 63.0));
    }

    #[test]
    fn quantiles_match_the_printed_table() {
        assert!((student_t(3.0) - 3.182).abs() < 1e-3 && (student_t(60.0) - 2.000).abs() < 1e-3);
    }
}
