//! What the spread of the samples cannot tell: rare events, events that none of them met, and rounding.

use mollifier_core::internal::Concentration;
use mollifier_core::{Groups, Moments, Sampler, Warning, student_t};

use crate::Estimate;

/// A loss is taken to carry this many rounding errors of its own size, as after some thousands of operations.
pub const ROUNDINGS: f64 = 100.0;
/// Noise of fewer steps between floats than this sees their grid, and the errors that a long computation adds to it.
const LEAST_INPUT_STEPS: f64 = 1024.0;
/// An event that `n` samples all missed has a chance below `3/n`, at 95% confidence.
pub const RULE_OF_THREE: f64 = 3.0;
/// A Student interval undercovers once fewer terms than this carry the sum. A cubic's 512 pairs have about 90.
const LEAST_CARRY_SUM: f64 = 16.0;
/// The same for derivatives. They are taken about their mean, which makes `k` outliers count as `4k`.
const LEAST_CARRY_SLOPES: f64 = 48.0;
/// The same for the variance, which shows an outlier even on a wide background. That cubic has about 20.
const LEAST_CARRY_VARIANCE: f64 = 3.0;
/// The lattices for one or two inputs go far into the tails with small weights, so an easy loss has no outliers there,
/// and only a few replicates to show one.
const LEAST_CARRY_VARIANCE_ON_LATTICE: f64 = 6.0;
/// A rare event earns a warning if it could add this share of the gradient's length.
pub const NOTABLE: f64 = 0.01;

/// The size of one output near the point.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    /// About the standard deviation of its values.
    pub spread: f64,
    /// How far rounding may move a value.
    pub rounding: f64,
}

/// The scale of each output, where its values have the root mean square `deviation(output)` beyond their slope.
pub fn scales(estimate: &Estimate, sigma: &[f64], epsilon: f64, deviation: impl Fn(usize) -> f64) -> Vec<Scale> {
    let scale = |(k, (gradient, value)): (usize, (&[f64], &f64))| {
        let slope = gradient.iter().zip(sigma).map(|(derivative, sigma)| derivative * sigma);
        // The squares of a huge loss would overflow.
        let spread = slope.filter(|slope| !slope.is_nan()).fold(deviation(k), f64::hypot);
        Scale { spread, rounding: ROUNDINGS * epsilon * (value.abs() + spread) }
    };
    estimate.gradient.chunks(sigma.len()).zip(&estimate.values).enumerate().map(scale).collect()
}

/// [`scales`] from the terms of `moments`.
pub fn scales_of(moments: &Moments, estimate: &Estimate) -> Vec<Scale> {
    let (_, sigma, epsilon) = moments.setting();
    let rms = |terms: &[Concentration], k: usize| terms.get(k).map_or(0.0, Concentration::rms);
    scales(estimate, sigma, epsilon, |k| rms(&moments.spreads().values, k).hypot(rms(&moments.spreads().scored, k)))
}

/// Whether fewer than `least` terms carry the sum, and are more than `rounding`. With few terms in all, that is no sign
/// of anything.
fn few_carry_the_sum(terms: &Concentration, least: f64, rounding: f64) -> bool {
    terms.largest() > rounding && terms.carry_the_sum() < least.min(terms.count() / 8.0)
}

/// Whether so few of these values carry their sum that a Student interval undercovers.
pub fn few_carry(values: &Concentration, rounding: f64) -> bool {
    few_carry_the_sum(values, LEAST_CARRY_SUM, rounding)
}

/// Whether a few values carry these terms of `moments`, for some output.
pub fn has_rare_values(moments: &Moments, terms: &[Concentration], scales: &[Scale]) -> bool {
    let dimensions = moments.setting().1.iter().filter(|&&sigma| sigma > 0.0).count();
    let is_lattice = moments.sampler() == Sampler::Qmc && dimensions <= 2;
    let least = if is_lattice { LEAST_CARRY_VARIANCE_ON_LATTICE } else { LEAST_CARRY_VARIANCE };
    terms.iter().zip(scales).any(|(terms, scale)| {
        let is_outlier = terms.carry_the_variance() < least.min(terms.count() / 32.0);
        few_carry(terms, scale.rounding) || is_outlier && terms.largest() > scale.rounding
    })
}

/// Lowers the degrees of freedom for the kurtosis of the samples, which a few groups show too roughly.
///
/// A variance from `G` groups of `n` terms with excess kurtosis `κ` has the relative variance `2/(G − 1) + κ/n`. The
/// terms are the values times the noise, whose kurtosis is taken to be twice that of the values.
pub fn allow_for_kurtosis(estimate: &mut Estimate, groups: usize, values: &[Concentration], scales: &[Scale]) {
    let inputs = estimate.gradient.len() / scales.len();
    for (k, (terms, scale)) in values.iter().zip(scales).enumerate() {
        let excess = (terms.carry_the_variance().recip() - 3.0 / terms.count()).max(0.0);
        let degrees = (1.0 / (groups as f64 - 1.0) + excess).recip().round().max(1.0);
        for entry in (k * inputs..(k + 1) * inputs).filter(|_| terms.largest() > scale.rounding) {
            if degrees < estimate.degrees_of_freedom[entry] {
                let reach = student_t(degrees) * estimate.std_error[entry];
                estimate.degrees_of_freedom[entry] = degrees;
                estimate.interval[entry] = [estimate.gradient[entry] - reach, estimate.gradient[entry] + reach];
            }
        }
    }
}

/// The entries whose mean derivative or difference a few samples carry. One outlier is no sign here: among a thousand
/// entries of an easy loss, some have one.
pub fn rare_slopes(moments: &Moments, scales: &[Scale]) -> Vec<usize> {
    let sigma = moments.setting().1;
    let is_rare = |&entry: &usize| {
        let rounding = scales[entry / sigma.len()].rounding / sigma[entry % sigma.len()];
        few_carry_the_sum(&moments.spreads().slopes[entry], LEAST_CARRY_SLOPES, rounding)
    };
    (0..moments.spreads().slopes.len()).filter(is_rare).collect()
}

/// Whether a few of the groups carry the variance of most entries, or nearly all the spread of one.
pub fn has_rare_groups(estimate: &Estimate, groups: &Groups) -> bool {
    let count = groups.iter().len() as f64;
    let uncertain = estimate.degrees_of_freedom.iter().filter(|&&degrees| degrees < count / 8.0).count();
    // Normal groups give 0.64 of their number here, and `k` equal outliers give `4k`.
    let is_sparse = |entry: usize| {
        let mean = estimate.gradient[entry];
        let error = estimate.std_error[entry];
        let deviations = || groups.iter().map(|(_, values)| ((values[entry] - mean) / error).abs());
        let carry_the_sum = deviations().sum::<f64>().powi(2) / deviations().map(|d| d * d).sum::<f64>();
        error > ROUNDINGS * f64::EPSILON * mean.abs() && carry_the_sum < count / 5.0
    };
    count > 1.0 && (2 * uncertain > groups.width() || (0..groups.width()).any(is_sparse))
}

/// Whether the noise moves some input, or some output, by little more than its rounding.
pub fn is_lost_in_rounding(moments: &Moments, scales: &[Scale]) -> bool {
    let (point, sigma, epsilon) = moments.setting();
    let is_coarse = |(x, &sigma): (&f64, &f64)| sigma > 0.0 && sigma < LEAST_INPUT_STEPS * epsilon * x.abs();
    point.iter().zip(sigma).any(is_coarse)
        || scales.iter().any(|scale| 0.0 < scale.spread && scale.spread < scale.rounding)
}

/// The entries on which all samples agree, up to rounding. Their standard error says nothing.
pub fn unanimous(estimate: &Estimate, sigma: &[f64], scales: &[Scale]) -> Vec<usize> {
    let agrees = |&entry: &usize| {
        let sigma = sigma[entry % sigma.len()];
        let rounding = scales[entry / (estimate.gradient.len() / scales.len())].rounding;
        sigma > 0.0 && estimate.std_error[entry] * sigma * (estimate.samples as f64).sqrt() <= rounding
    };
    (0..estimate.gradient.len()).filter(agrees).collect()
}

impl Estimate {
    /// Widens the intervals of `entries` by an error of `reach(output)` in the standard noise.
    pub(crate) fn widen(&mut self, entries: &[usize], sigma: &[f64], reach: impl Fn(usize) -> f64) {
        for &entry in entries.iter().filter(|&entry| sigma[entry % sigma.len()] > 0.0) {
            let [low, high] = self.interval[entry];
            let added = reach(entry / sigma.len()) / sigma[entry % sigma.len()];
            let half_width = ((high - low) / 2.0).hypot(added).min(f64::MAX);
            self.interval[entry] = [self.gradient[entry] - half_width, self.gradient[entry] + half_width];
        }
    }

    /// Widens `entries` by a jump that no sample met, of the size of the values' spread. A flat output has none, so its
    /// jump is taken to be its value, and at least the 1 of an indicator.
    pub(crate) fn allow_for_unseen(&mut self, entries: &[usize], sigma: &[f64], scales: &[Scale]) {
        let chance = RULE_OF_THREE / self.samples.max(1) as f64;
        let jump =
            |(scale, value): (&Scale, &f64)| if scale.spread > 0.0 { scale.spread } else { value.abs().max(1.0) };
        let jumps: Vec<f64> = scales.iter().zip(&self.values).map(jump).collect();
        let reach = reach_of(self.samples);
        self.widen(entries, sigma, |k| chance * reach * jumps[k]);
    }

    /// For an estimator that is blind to jumps. A derivative that is 0 at every sample may only mean that none passed a
    /// kink, so it is widened by one of the size of the gradient. Any other constant is taken to be exact.
    pub(crate) fn allow_for_unseen_kink(&mut self, entries: &[usize], sigma: &[f64], sizes: &[Scale]) {
        let chance = RULE_OF_THREE / self.samples.max(1) as f64;
        let slopes = scales(self, sigma, 0.0, |_| 0.0);
        let zeros: Vec<usize> = entries.iter().copied().filter(|&entry| self.gradient[entry] == 0.0).collect();
        self.widen(entries, sigma, |k| sizes[k].rounding);
        self.widen(&zeros, sigma, |k| chance * slopes[k].spread);
    }

    /// Warns of rare events if they could add these errors to the outputs' gradients in `z`, and that matters.
    pub(crate) fn warn_if_notable(&mut self, sigma: &[f64], errors: &[f64]) {
        let slopes = scales(self, sigma, 0.0, |_| 0.0);
        if errors.iter().zip(slopes).any(|(error, slope)| *error > NOTABLE * slope.spread) {
            self.warn(Warning::RareEvents);
        }
    }
}

/// About how many standard deviations out the furthest of this many normal samples lies.
pub fn reach_of(samples: u64) -> f64 {
    (2.0 * (samples.max(2) as f64).ln()).sqrt()
}
