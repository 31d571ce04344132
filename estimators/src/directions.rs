//! The directions that sampled gradients span. Time and memory are linear in the number of inputs.

use mollifier_core::internal::{Table, symmetric_eigen};

use crate::vector::{add_scaled, difference, norm};

/// A direction with less than this share of the largest singular value is lost in the rounding of its square.
const LEAST_SINGULAR_VALUE: f64 = 1e-6;

/// The finite rows that are not 0, with the length 1.
fn normalized(rows: &[f64], width: usize) -> Vec<f64> {
    let mut all = Vec::with_capacity(rows.len());
    for row in rows.chunks(width) {
        // The squares of a huge gradient would overflow.
        let largest = row.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
        let scaled: Vec<f64> = row.iter().map(|entry| entry / largest).collect();
        let length = norm(&scaled);
        all.extend(scaled.iter().map(|entry| entry / length).take(if largest.is_normal() { width } else { 0 }));
    }
    all
}

/// Takes the part in the span of an orthonormal `basis` out of `row`.
fn reject(row: &mut [f64], basis: &[f64]) {
    for direction in basis.chunks(row.len()) {
        let along = inner(direction, row);
        add_scaled(row, -along, direction);
    }
}

/// The dot product, in interleaved parts so that it vectorizes.
fn inner(a: &[f64], b: &[f64]) -> f64 {
    let mut parts = [0.0; 8];
    for (a, b) in a.chunks(parts.len()).zip(b.chunks(parts.len())) {
        parts.iter_mut().zip(a).zip(b).for_each(|((part, a), b)| *part += a * b);
    }
    parts.iter().sum()
}

/// Appends what is new in a unit vector to an orthonormal `basis`, if that is at least `least` long.
fn extend(basis: &mut Vec<f64>, row: &[f64], least: f64) {
    let mut row = row.to_vec();
    reject(&mut row, basis);
    let length = norm(&row);
    if length >= least {
        basis.extend(row.iter().map(|entry| entry / length));
    }
}

/// The right singular vectors of the normalized `gradients`, from the leading one on. They are orthonormal.
pub fn principal(gradients: &[f64], width: usize) -> Vec<f64> {
    let rows = normalized(gradients, width);
    let count = rows.len() / width;
    let rows = Table::new(&rows, width);
    let eigen = symmetric_eigen(&rows.times(rows.transposed()), count);
    let least = eigen.first().map_or(0.0, |(largest, _)| largest * LEAST_SINGULAR_VALUE.powi(2));
    let kept = eigen.iter().take(width).take_while(|(square, _)| *square > least);
    let weights: Vec<f64> = kept.flat_map(|(square, left)| left.iter().map(|weight| weight / square.sqrt())).collect();
    let mut basis = Vec::new();
    // The least directions are not quite orthogonal yet, and a reflection needs them to be.
    Table::new(&weights, count).times(rows).chunks(width).for_each(|row| extend(&mut basis, row, 0.5));
    basis
}

/// How much of a new gradient lies outside the span of a few others, where 1 is what independent directions would give.
/// It is the median share of the square, over the later half of the rows. Only their differences count, since a constant
/// slope says nothing of where the loss varies. There is none if they do not differ.
pub fn share_outside(gradients: &[f64], width: usize) -> Option<f64> {
    let rows: Vec<&[f64]> = gradients.chunks(width).collect();
    let mut basis = Vec::new();
    let mut shares = Vec::new();
    for (number, pair) in rows.windows(2).enumerate() {
        let change = difference(pair[1], pair[0]);
        let mut outside = normalized(&change, width);
        let free = 1.0 - (basis.len() / width) as f64 / width as f64;
        if outside.is_empty() || norm(&change) < LEAST_SINGULAR_VALUE * norm(pair[0]) || 2.0 * free < 1.0 {
            continue;
        }
        reject(&mut outside, &basis);
        if 2 * (number + 1) >= rows.len().min(width / 2) {
            shares.push(inner(&outside, &outside) / free);
        }
        extend(&mut basis, &outside, LEAST_SINGULAR_VALUE);
    }
    shares.sort_by(f64::total_cmp);
    shares.get(shares.len() / 2).copied()
}
