//! Ridge regression on standardized features, fitted once without each fold of the samples.

use mollifier_core::internal::Table;

use crate::vector::{add_scaled, dot};

/// Standardized features are nearly orthogonal, so conjugate gradients have converged well enough after this many steps.
const STEPS: usize = 8;
/// The share of the variance that the features are taken to explain lies in this range. It sets the ridge: strong where
/// they seem useless, and never so weak that a few samples are fitted exactly.
const EXPLAINED: [f64; 2] = [0.02, 0.9];

/// `mean + coefficients·features`.
#[derive(Clone, Debug)]
pub struct Fit {
    pub mean: f64,
    pub coefficients: Vec<f64>,
}

impl Fit {
    /// The mean of some fits.
    pub fn average(fits: &[Self]) -> Self {
        let share = (fits.len() as f64).recip();
        let mut coefficients = vec![0.0; fits[0].coefficients.len()];
        fits.iter().for_each(|fit| add_scaled(&mut coefficients, share, &fit.coefficients));
        Self { mean: fits.iter().map(|fit| share * fit.mean).sum(), coefficients }
    }
}

/// For each of `folds`, the fit of `values` to the samples of the others. `features` has a row for each sample, and each
/// feature has the mean 0 and the variance 1. The time is linear in both.
pub fn cross_fit(features: &[f64], values: &[f64], folds: usize, fold_of: impl Fn(usize) -> usize) -> Vec<Fit> {
    let samples = values.len();
    let width = features.len() / samples;
    let is_used: Vec<f64> = (0..folds * samples).map(|at| f64::from(fold_of(at % samples) != at / samples)).collect();
    let mut fits = Vec::new();
    let mut centered = Vec::new();
    for is_used in is_used.chunks(samples) {
        let mean = dot(is_used, values) / dot(is_used, is_used);
        centered.extend(values.iter().zip(is_used).map(|(value, is_used)| is_used * (value - mean)));
        fits.push(Fit { mean, coefficients: vec![0.0; width] });
    }
    // Squares of a huge loss would overflow.
    let size = centered.iter().fold(0.0, |size: f64, value| size.max(value.abs()));
    if width == 0 || !size.is_normal() {
        return fits;
    }
    centered.iter_mut().for_each(|value| *value /= size);

    let features = Table::new(features, width);
    let mut residuals = Table::new(&centered, samples).times(features);
    let ridge = |fold: usize| {
        let [is_used, centered] = [&is_used, &centered].map(|table| &table[fold * samples..][..samples]);
        let moments = &residuals[fold * width..][..width];
        let explained = (dot(moments, moments) / dot(centered, centered) - width as f64) / dot(is_used, is_used);
        let explained = if explained.is_nan() { EXPLAINED[0] } else { explained.clamp(EXPLAINED[0], EXPLAINED[1]) };
        width as f64 * (1.0 - explained) / explained
    };
    let ridges: Vec<f64> = (0..folds).map(ridge).collect();
    let mut directions = residuals.clone();
    for _ in 0..STEPS.min(width) {
        let mut predicted = Table::new(&directions, width).times(features.transposed());
        predicted.iter_mut().zip(&is_used).for_each(|(predicted, is_used)| *predicted *= is_used);
        let mut images = Table::new(&predicted, samples).times(features);
        let rows = directions.chunks_mut(width).zip(residuals.chunks_mut(width)).zip(images.chunks_mut(width));
        for ((((direction, residual), image), fit), &ridge) in rows.zip(&mut fits).zip(&ridges) {
            add_scaled(image, ridge, direction);
            let before = dot(residual, residual);
            let step = before / dot(direction, image);
            if step.is_normal() {
                add_scaled(&mut fit.coefficients, size * step, direction);
                add_scaled(residual, -step, image);
                let kept = dot(residual, residual) / before;
                direction
                    .iter_mut()
                    .zip(residual)
                    .for_each(|(direction, residual)| *direction = *residual + kept * *direction);
            }
        }
    }
    fits
}
