//! The score estimator, with the outcomes of affine conditions as a control variate.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use mollifier_core::internal::{Affine, ConditionKind, Margin, Sampling, Table, Units, normal_tail, vectorized};
use mollifier_core::{Error, Groups, Moments, Result, Run};

use crate::checks::tails::{self, Tails};
use crate::conditions::density;
use crate::estimator::need_gaussian;
use crate::regression::{Fit, cross_fit};
use crate::scored::{Beyond, conclude, gain_over_score};
use crate::smoothing::cost_bound;
use crate::structure::{need_own_symmetric_noise, structure_for};
use crate::vector::{add_scaled, norm, odd_parts};
use crate::{Estimate, Estimator};

/// The score estimate of what a regression on the outcomes of affine conditions leaves, plus that model's gradient.
///
/// An outcome `u·z > t` has the chance `Φ(−t)`, whose gradient in `z` is `φ(t)·u`. Where an input reaches the loss only
/// through conditions on it alone, `zᵢ` is also replaced by its mean over the interval in which none of them flips. No
/// sample meets a model that was fitted to it, so it is unbiased even where the loss jumps. The conditions come from the
/// form of the loss, which must be under `#[branchy]` or Python's `branchy`. A sample costs 1. It needs Gaussian noise
/// without correlation, and the CPU.
///
/// Sources: Lavenberg and Welch (1981), "A Perspective on the Use of Control Variables to Increase the Efficiency of
/// Monte Carlo Simulations"; Fu and Hu (1997), "Conditional Monte Carlo".
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcomes;

/// No sample lies further out than this, in σ.
const REACH: f64 = 9.0;
/// A floor with more steps than this within reach is nearly a line, and its outcomes explain little.
const MOST_STEPS: f64 = 32.0;
/// Rounding may move a boundary by this share of σ, at most, for its input to be averaged over intervals.
const MOST_ROUNDING: f64 = 1e-3;
/// An outcome is fitted if about this many samples have it.
const LEAST_SAMPLES_OF_AN_OUTCOME: f64 = 3.0;
/// An interval with fewer samples shows its own noise too roughly.
const ENOUGH_IN_AN_INTERVAL: f64 = 10.0;
/// With this many samples for each feature, the fit's own noise adds 6% to the variance. The rest only apply it.
const SAMPLES_PER_FEATURE: usize = 16;
const LEAST_FITTED_SAMPLES: usize = 1024;
/// The features of the fitted samples then take at most 32 MB.
const MOST_FEATURES: usize = 2048;
const MOST_FITTED_NUMBERS: usize = 1 << 22;
const FOLDS: usize = 8;

/// The outcome `normal·z > distance`, for a distance that is not negative. Without one, it is the number `normal·z`.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
struct Feature {
    distance: Option<f64>,
    /// A unit vector, by its coordinates that are not 0.
    normal: Vec<(usize, f64)>,
}

impl Feature {
    /// Its mean and its standard deviation.
    fn moments(&self) -> [f64; 2] {
        self.distance.map(normal_tail).map_or([0.0, 1.0], |chance| [chance, (chance * (1.0 - chance)).sqrt()])
    }

    /// It for each sample of the pairs with the noise `z`, standardized.
    fn write(&self, z: &[f64], out: &mut [f64]) {
        let [mean, deviation] = self.moments();
        let scale = deviation.recip();
        let mut along = vec![0.0; out.len() / 2];
        self.normal.iter().for_each(|&(i, u)| add_scaled(&mut along, u, &z[i * out.len() / 2..]));
        for (pair, along) in out.as_chunks_mut().0.iter_mut().zip(along) {
            *pair = [along, -along].map(|y| self.distance.map_or(y, |t| (f64::from(y > t) - mean) * scale));
        }
    }

    /// Adds the gradient of `coefficient` times the mean of the standardized feature.
    fn add_gradient(&self, coefficient: f64, slope: &mut [f64]) {
        let length = coefficient * self.distance.map_or(1.0, density) / self.moments()[1];
        self.normal.iter().for_each(|&(i, u)| slope[i] += length * u);
    }
}

/// The affine conditions, in the standard noise.
pub(crate) struct Boundaries {
    /// From the closest on.
    features: Vec<Feature>,
    /// For each coordinate that matters only by its interval: where those end, in order.
    cuts: Vec<Option<Vec<f64>>>,
}

/// The unit normal of a margin in the noise, and how far along it each boundary within reach lies, unless they are dense.
fn boundaries_of(run: &Run<'_>, margin: &Margin) -> (Vec<(usize, f64)>, Option<Vec<f64>>) {
    let center = margin.offset + margin.coefficients.iter().map(|&(j, a)| a * run.point()[j]).sum::<f64>();
    let in_noise = |&(j, a): &(usize, f64)| Some((run.perturbed_inputs().binary_search(&j).ok()?, a * run.sigma()[j]));
    let mut normal: Vec<(usize, f64)> = margin.coefficients.iter().filter_map(in_noise).collect();
    let length = normal.iter().fold(0.0, |length: f64, (_, a)| length.hypot(*a));
    let length = length.copysign(normal.first().map_or(1.0, |&(_, a)| a));
    normal.iter_mut().for_each(|(_, a)| *a /= length);
    let reach = REACH * length.abs();
    let levels = match margin.condition {
        _ if !(length.is_normal() && center.is_finite()) => None,
        ConditionKind::Comparison => Some(vec![0.0]),
        ConditionKind::Floor if 2.0 * reach > MOST_STEPS => None,
        ConditionKind::Floor => {
            Some((0..=MOST_STEPS as u32).map(|step| (center - reach).ceil() + f64::from(step)).collect())
        }
    };
    let within_reach = |levels: Vec<f64>| {
        levels.into_iter().map(|level| (level - center) / length).filter(|distance| distance.abs() < REACH).collect()
    };
    (normal, levels.map(within_reach))
}

impl Boundaries {
    pub fn new(run: &Run<'_>, affine: &Affine) -> Self {
        let has_cuts = |&j: &usize| {
            let rounding = run.epsilon() * (affine.largest_offsets[j] + run.point()[j].abs());
            (!affine.is_direct[j] && rounding <= MOST_ROUNDING * run.sigma()[j]).then(Vec::new)
        };
        let mut cuts: Vec<Option<Vec<f64>>> = run.perturbed_inputs().iter().map(has_cuts).collect();
        let mut features = Vec::new();
        for margin in &affine.margins {
            let (normal, distances) = boundaries_of(run, margin);
            if let [(i, _)] = normal[..] {
                cuts[i] = cuts[i].take().zip(distances.as_deref()).map(|(earlier, own)| [&earlier[..], own].concat());
            }
            for distance in distances.into_iter().flatten() {
                let outwards = normal.iter().map(|&(i, u)| (i, u * distance.signum())).collect();
                features.push(Feature { distance: Some(distance.abs()), normal: outwards });
            }
        }
        features.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        features.dedup();
        for cuts in cuts.iter_mut().flatten() {
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
        }
        Self { features, cuts }
    }

    /// Whether this many samples can make use of any.
    pub fn are_within_reach(&self, samples: u64) -> bool {
        self.fitted(samples).next().is_some()
    }

    /// The features that this many samples can fit.
    fn fitted(&self, samples: u64) -> impl Iterator<Item = &Feature> {
        let is_met = move |feature: &&Feature| samples as f64 * feature.moments()[0] >= LEAST_SAMPLES_OF_AN_OUTCOME;
        self.features.iter().take_while(is_met).take(MOST_FEATURES)
    }
}

/// The mean of a standard normal number between `low` and `high`.
fn mean_between(low: f64, high: f64) -> f64 {
    /// In a shorter interval, the differences below would lose their digits.
    const SHORT: f64 = 1e-5;
    match high - low {
        length if length < SHORT => low.midpoint(high),
        _ if high < 0.0 => -mean_between(-high, -low),
        _ => (density(low) - density(high)) / (normal_tail(low) - normal_tail(high)),
    }
}

/// The features of one estimate.
struct Model<'a> {
    features: Vec<Feature>,
    cuts: &'a [Option<Vec<f64>>],
    /// For each coordinate with cuts, its mean in each interval.
    means: Vec<Vec<f64>>,
}

impl<'a> Model<'a> {
    /// `control` is the gradient of a linear model, which becomes one more feature for each output.
    fn new(run: &Run<'_>, boundaries: &'a Boundaries, control: Option<&[f64]>, samples: u64) -> Self {
        let cuts = &boundaries.cuts[..];
        let mut features: Vec<Feature> = boundaries.fitted(samples).cloned().collect();
        for gradient in control.unwrap_or_default().chunks(run.point().len()) {
            let mut slope = run.to_noise(gradient);
            // The model too must depend on such a coordinate only by its interval.
            slope.iter_mut().zip(cuts).filter(|(_, cuts)| cuts.is_some()).for_each(|(slope, _)| *slope = 0.0);
            let length = norm(&slope);
            let normal = slope.iter().map(|slope| slope / length).enumerate().filter(|&(_, u)| u != 0.0);
            features.extend(length.is_normal().then(|| Feature { distance: None, normal: normal.collect() }));
        }
        let means_of = |cuts: &Vec<f64>| {
            let ends = [&[f64::NEG_INFINITY], &cuts[..], &[f64::INFINITY]].concat();
            ends.windows(2).map(|ends| mean_between(ends[0], ends[1])).collect()
        };
        Self {
            features,
            cuts,
            means: cuts.iter().map(|cuts| cuts.as_ref().map(means_of).unwrap_or_default()).collect(),
        }
    }

    /// A row for each feature.
    fn features_at(&self, z: &[f64], samples: usize) -> Vec<f64> {
        let mut table = vec![0.0; self.features.len() * samples];
        self.features.iter().zip(table.chunks_mut(samples)).for_each(|(feature, row)| feature.write(z, row));
        table
    }

    /// Half the mean of `sign·z` over its interval, for each unit.
    fn half_means(&self, dimension: usize, cuts: &[f64], z: &[f64], sign: f64) -> Vec<f64> {
        let means = &self.means[dimension];
        let mut halves = vec![means[0] / 2.0; z.len()];
        vectorized(
            #[inline(always)]
            || {
                for (&cut, mean) in cuts.iter().zip(&means[1..]) {
                    halves
                        .iter_mut()
                        .zip(z)
                        .for_each(|(half, z)| *half = if sign * z > cut { mean / 2.0 } else { *half });
                }
            },
        );
        halves
    }

    /// Adds the scores of what `fits` leave of `values`. For each output, unit `u` takes fit `u mod` their number.
    fn score(&self, fits: &[Vec<Fit>], z: &[f64], values: &[f64], units: &mut Units<'_>) {
        let count = units.count();
        let features = self.features_at(z, 2 * count);
        units.add_values(values);
        for (output, (values, fits)) in values.chunks(2 * count).zip(fits).enumerate() {
            let coefficients: Vec<f64> = fits.iter().flat_map(|fit| &fit.coefficients).copied().collect();
            let mut predicted = Table::new(&coefficients, self.features.len()).times(Table::new(&features, 2 * count));
            predicted.resize(fits.len() * 2 * count, 0.0);
            let residual = |sample: usize| {
                let fold = sample / 2 % fits.len();
                values[sample] - fits[fold].mean - predicted[fold * 2 * count + sample]
            };
            let residuals: Vec<f64> = (0..2 * count).map(residual).collect();
            let sides = [0, 1].map(|side| residuals.iter().copied().skip(side).step_by(2).collect::<Vec<_>>());
            let odd = odd_parts(&residuals);
            for (dimension, (z, cuts)) in z.chunks(count).zip(self.cuts).enumerate() {
                let Some(cuts) = cuts else {
                    units.add_score(output, dimension, &odd, z);
                    continue;
                };
                for (side, sign) in sides.iter().zip([1.0, -1.0]) {
                    units.add_score(output, dimension, side, &self.half_means(dimension, cuts, z, sign));
                }
            }
            units.note(
                |spreads| &mut spreads.scored,
                if self.cuts.iter().any(Option::is_some) { &residuals } else { &odd },
            );
            units.note(|spreads| &mut spreads.own, &odd_parts(values));
        }
    }

    /// The groups' scores, plus the gradient of the fit that each took.
    fn gradient(&self, run: &Run<'_>, moments: &Moments, fits: &[Vec<Fit>]) -> Groups {
        let inputs = run.point().len();
        let known = |fit: &Fit| {
            let mut slope = vec![0.0; run.dimensions()];
            self.features.iter().zip(&fit.coefficients).for_each(|(feature, &c)| feature.add_gradient(c, &mut slope));
            let mut gradient = vec![0.0; inputs];
            run.to_inputs(&slope, &mut gradient);
            gradient
        };
        let known: Vec<Vec<Vec<f64>>> = fits.iter().map(|fits| fits.iter().map(known).collect()).collect();
        moments.score().map(run.outputs() * inputs, |group, score, out| {
            out.copy_from_slice(score);
            out.chunks_mut(inputs)
                .zip(&known)
                .for_each(|(row, known)| add_scaled(row, 1.0, &known[group % known.len()]));
        })
    }

    /// Samples that each take a fit to the other folds. They are gone through twice, but evaluated once.
    fn cross_fitted(&self, run: &Run<'_>, samples: u64) -> Result<(Moments, Vec<Vec<Fit>>)> {
        let chunks = Mutex::new(BTreeMap::new());
        let seen = run.own_scores(Sampling::pairs(samples), &|z, units| {
            let values = units.evaluate(z, None)?;
            let features = self.features_at(z, 2 * units.count());
            chunks.lock().unwrap_or_else(PoisonError::into_inner).insert(units.first(), (features, values));
            Ok(())
        })?;
        let chunks = chunks.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut by_sample = Vec::new();
        let mut by_output = vec![Vec::new(); run.outputs()];
        for (features, values) in chunks.values() {
            let len = values.len() / run.outputs();
            by_sample.extend((0..len).flat_map(|sample| features.iter().skip(sample).step_by(len)));
            by_output.iter_mut().zip(values.chunks(len)).for_each(|(all, values)| all.extend(values));
        }
        let folds = FOLDS.min(seen.extra().iter().len());
        let fits: Vec<Vec<Fit>> =
            by_output.iter().map(|values| cross_fit(&by_sample, values, folds, |sample| sample / 2 % folds)).collect();
        let moments = run.own_scores(Sampling::pairs(samples), &|z, units| {
            self.score(&fits, z, &chunks[&units.first()].1, units);
            Ok(())
        })?;
        Ok((moments, fits))
    }

    /// Fresh samples, which all take the one fit of each output.
    fn applied(&self, run: &Run<'_>, fits: &[Vec<Fit>], sampling: Sampling) -> Result<Moments> {
        run.own_scores(sampling, &|z, units| {
            let values = units.evaluate(z, None)?;
            self.score(fits, z, &values, units);
            Ok(())
        })
    }

    /// The spread of a coordinate's terms leaves out the intervals that few samples fell in. This is what those add to
    /// its standard error, for residuals of size 1.
    fn unseen_error(&self, dimension: usize, samples: u64) -> f64 {
        let of_cut = |&cut: &f64| {
            let beyond = samples as f64 * normal_tail(cut.abs());
            if beyond < ENOUGH_IN_AN_INTERVAL { density(cut) / beyond.max(1.0).sqrt() } else { 0.0 }
        };
        self.cuts[dimension].iter().flatten().map(of_cut).fold(0.0, f64::hypot)
    }
}

/// Its gain over `score` on a few mirrored pairs. More samples can fit more outcomes, so they gain at least as much.
pub(crate) fn trial(run: &mut Run<'_>, boundaries: &Boundaries, control: Option<&[f64]>, samples: u64) -> Result<f64> {
    let model = Model::new(run, boundaries, control, samples);
    let (moments, fits) = model.cross_fitted(&run.part(samples), samples)?;
    let gain = gain_over_score(run, &moments, &moments.spreads().own, &model.gradient(run, &moments, &fits));
    // What so few samples all missed may still hold this share of the variance.
    Ok(gain.min(samples as f64))
}

pub(crate) fn estimate(
    run: &mut Run<'_>,
    boundaries: &Boundaries,
    control: Option<&[f64]>,
    budget: u64,
) -> Result<(Estimate, Beyond)> {
    /// Both stages need whole rounds of this many samples, to have the same groups.
    const ROUND: u64 = 128;
    let probes = tails::cost(run, budget);
    let samples = budget - probes;
    let wanted = (SAMPLES_PER_FEATURE * boundaries.fitted(samples).count()).max(LEAST_FITTED_SAMPLES);
    let wanted = wanted.min(MOST_FITTED_NUMBERS / boundaries.fitted(samples).count().max(1)) as u64 / ROUND * ROUND;
    let fitted = if samples < wanted + ROUND { samples } else { wanted };
    let model = Model::new(run, boundaries, control, fitted);
    let (mut moments, fits) = model.cross_fitted(&run.part(fitted), fitted)?;
    let mut counts = vec![moments.samples() as f64];
    let mut values = vec![moments.value()];
    let mut gradients = vec![model.gradient(run, &moments, &fits)];
    let fits: Vec<Vec<Fit>> = fits.iter().map(|fits| vec![Fit::average(fits)]).collect();
    if fitted < samples {
        moments = model.applied(&run.part(samples - fitted), &fits, Sampling::pairs(samples - fitted))?;
        counts.push(moments.samples() as f64);
        values.push(moments.value());
        gradients.push(model.gradient(run, &moments, &fits));
    }
    let mut estimate =
        Estimate::from_stages(&moments, &Groups::pooled(&counts, &values), &Groups::pooled(&counts, &gradients));
    estimate.samples = counts.iter().sum::<f64>() as u64;
    let tails = Tails::probe_with(run, probes, samples, &|part, sampling| model.applied(part, &fits, sampling))?;
    let (mut estimate, beyond) = conclude(run, &moments, estimate, tails.as_ref(), probes);
    for (dimension, input) in run.perturbed_inputs().iter().enumerate() {
        let entries: Vec<usize> = (0..run.outputs()).map(|output| output * run.point().len() + input).collect();
        let reach = 2.0 * model.unseen_error(dimension, samples);
        estimate.widen(&entries, run.sigma(), |output| reach * moments.spreads().scored[output].rms());
    }
    Ok((estimate, beyond))
}

impl Estimator for Outcomes {
    fn name(&self) -> &str {
        "outcomes"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let start = run.cost();
        need_gaussian(self, run).and_then(|()| need_own_symmetric_noise(self, run))?;
        let boundaries = Boundaries::new(run, &structure_for(self, run)?.affine);
        if boundaries.features.is_empty() {
            let reason =
                "finds no condition within reach of the noise whose margin is affine in the inputs; use `score`";
            return Err(Error::unsupported("`outcomes`", reason));
        }
        let budget = cost_bound(run).saturating_sub(run.cost() - start);
        Ok(estimate(run, &boundaries, None, budget)?.0)
    }
}
