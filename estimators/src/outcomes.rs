//! The score estimator, with the outcomes of affine conditions as a control variate.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use mollifier_core::internal::{Sampling, Table, Units};
use mollifier_core::{Error, Groups, Moments, Result, Run};

use crate::boundaries::{Boundaries, Feature};
use crate::budget::Budget;
use crate::checks::tails::{self, Tails};
use crate::estimator::need_gaussian;
use crate::intervals::Intervals;
use crate::regression::{Fit, cross_fit};
use crate::scored::{Beyond, conclude, gain_over_score};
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
#[non_exhaustive]
pub struct Outcomes;

/// With this many samples for each feature, the fit's own noise adds 6% to the variance. The rest only apply it.
const SAMPLES_PER_FEATURE: usize = 16;
const LEAST_FITTED_SAMPLES: usize = 1024;
/// The features of the fitted samples then take at most 32 MB.
const MOST_FITTED_NUMBERS: usize = 1 << 22;
const FOLDS: usize = 8;

/// The features of one estimate.
struct Model<'a> {
    features: Vec<Feature>,
    intervals: &'a [Option<Intervals>],
}

impl<'a> Model<'a> {
    /// `control` is the gradient of a linear model, which becomes one more feature for each output.
    fn new(run: &Run<'_>, boundaries: &'a Boundaries, control: Option<&[f64]>, samples: u64) -> Self {
        let intervals = &boundaries.intervals[..];
        let mut features: Vec<Feature> = boundaries.fitted(samples).cloned().collect();
        for gradient in control.unwrap_or_default().chunks(run.point().len()) {
            let mut slope = run.to_noise(gradient);
            // The model too must depend on such a coordinate only by its interval.
            slope.iter_mut().zip(intervals).filter(|(_, own)| own.is_some()).for_each(|(slope, _)| *slope = 0.0);
            let length = norm(&slope);
            let normal = slope.iter().map(|slope| slope / length).enumerate().filter(|&(_, u)| u != 0.0);
            features.extend(length.is_normal().then(|| Feature { distance: None, normal: normal.collect() }));
        }
        Self { features, intervals }
    }

    /// A row for each feature.
    fn features_at(&self, z: &[f64], samples: usize) -> Vec<f64> {
        let mut table = vec![0.0; self.features.len() * samples];
        self.features.iter().zip(table.chunks_mut(samples)).for_each(|(feature, row)| feature.write(z, row));
        table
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
            let halves = [0, 1].map(|side| residuals.iter().skip(side).step_by(2).map(|r| r / 2.0).collect::<Vec<_>>());
            let odd = odd_parts(&residuals);
            for (dimension, (z, intervals)) in z.chunks(count).zip(self.intervals).enumerate() {
                let Some(intervals) = intervals else {
                    units.add_score(output, dimension, &odd, z);
                    continue;
                };
                for (half, sign) in halves.iter().zip([1.0, -1.0]) {
                    units.add_score(output, dimension, half, &intervals.means_at(z, sign));
                }
            }
            units.note(
                |spreads| &mut spreads.scored,
                if self.intervals.iter().any(Option::is_some) { &residuals } else { &odd },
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
    /// A second stage has at least this many samples, which fill the most groups that the first may have.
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
        moments = model.applied(
            &run.part(samples - fitted),
            &fits,
            Sampling { samples: samples - fitted, ..Sampling::pairs(fitted) },
        )?;
        counts.push(moments.samples() as f64);
        values.push(moments.value());
        gradients.push(model.gradient(run, &moments, &fits));
    }
    let mut estimate =
        Estimate::from_stages(&moments, &Groups::pooled(&counts, &values), &Groups::pooled(&counts, &gradients));
    estimate.samples = counts.iter().sum::<f64>() as u64;
    let tails = Tails::probe_with(run, probes, samples, &|part, sampling| model.applied(part, &fits, sampling))?;
    let (mut estimate, beyond) = conclude(run, &moments, estimate, tails.as_ref(), probes);
    for (input, intervals) in run.perturbed_inputs().iter().zip(&boundaries.intervals) {
        let entries: Vec<usize> = (0..run.outputs()).map(|output| output * run.point().len() + input).collect();
        let reach = intervals.as_ref().map_or(0.0, |intervals| intervals.unseen_error(samples));
        // Nothing was fitted to such an interval, so its jump may be as large as the values' own spread.
        let jump = |output: usize| moments.spreads().own[output].rms().hypot(moments.spreads().values[output].rms());
        estimate.widen(&entries, run.sigma(), |output| reach * jump(output));
    }
    Ok((estimate, beyond))
}

impl Estimator for Outcomes {
    fn name(&self) -> &str {
        "outcomes"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let budget = Budget::of(run);
        need_gaussian(self, run).and_then(|()| need_own_symmetric_noise(self, run))?;
        let boundaries = Boundaries::new(run, &structure_for(self, run)?.affine);
        if boundaries.features.is_empty() {
            let reason =
                "finds no condition within reach of the noise whose margin is affine in the inputs; use `score`";
            return Err(Error::unsupported("`outcomes`", reason));
        }
        let budget = budget.left(run);
        Ok(estimate(run, &boundaries, None, budget)?.0)
    }
}
