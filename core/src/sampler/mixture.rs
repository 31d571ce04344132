//! Importance sampling around given points of the standard noise, which makes a rare event there a common one.
//!
//! A unit is moved by `±μₖ` with a fixed chance, and every unit is weighted by the normal density over the mixture's
//! (Owen and Zhou, 2000, "Safe and Effective Importance Sampling"). That is unbiased for any `μₖ`, and no weight passes
//! 4/3. The mixture is symmetric, so the two samples of a mirrored pair share their weight.

use mollifier_real::run::{philox, unit_interval};

use super::{Design, Purpose};

/// The share of the units that are moved. Those that stay lose a quarter of their precision, which bounds the harm.
pub const MOVED_SHARE: f64 = 0.25;
/// Its multiples spread evenly over the unit interval, so each group moves nearly its exact share.
const GOLDEN_SECTION: f64 = 0.618_033_988_749_895;

/// Moves some of the units from `first` on towards `centers`, and weights them all. `z` has a row for each dimension.
pub(crate) fn mix(design: &Design, centers: &[Vec<f64>], first: u64, z: &mut [f64], weights: &mut [f64]) {
    let units = weights.len();
    let groups = design.groups as u64;
    let components = 2 * centers.len();
    for (column, unit) in (first..).take(units).enumerate() {
        let offset = unit_interval(philox(design.key, unit % groups, Purpose::Mixture.at(0)).0);
        let position = (offset + (unit / groups) as f64 * GOLDEN_SECTION).fract();
        let component = (position / MOVED_SHARE * components as f64) as usize;
        if component < components {
            let sign = if component.is_multiple_of(2) { 1.0 } else { -1.0 };
            for (row, shift) in z.chunks_mut(units).zip(&centers[component / 2]) {
                row[column] += sign * shift;
            }
        }
    }
    weights.fill(1.0 - MOVED_SHARE);
    for center in centers {
        let mut projections = vec![0.0; units];
        for (row, shift) in z.chunks(units).zip(center) {
            projections.iter_mut().zip(row).for_each(|(sum, z)| *sum += shift * z);
        }
        let scale = (-0.5 * center.iter().map(|shift| shift * shift).sum::<f64>()).exp();
        for (ratio, projection) in weights.iter_mut().zip(projections) {
            *ratio += MOVED_SHARE / centers.len() as f64 * scale * projection.cosh();
        }
    }
    weights.iter_mut().for_each(|ratio| *ratio = ratio.recip());
}
