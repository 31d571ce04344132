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

/// The odd and the even part of the gradients at a mirrored pair of points, each with a row for each output.
struct Parts {
    odd: Vec<f64>,
    even: Vec<f64>,
}

/// The share of the square of one pair's parts that lies outside the span of the others', where 1 is what independent
/// directions would give. The even parts count by their differences, since a constant slope says nothing of where the
/// loss varies. There is none if the pair shows no variation.
fn held_out_share(pairs: &[Parts], held_out: usize, width: usize) -> Option<f64> {
    let others = || pairs.iter().enumerate().filter(|&(number, _)| number != held_out).map(|(_, parts)| parts);
    let mut mean = vec![0.0; pairs[0].even.len()];
    others().for_each(|parts| add_scaled(&mut mean, 1.0 / (pairs.len() - 1) as f64, &parts.even));
    let variation = |parts: &Parts| [&parts.odd[..], &difference(&parts.even, &mean)].concat();
    let is_rounding = |row: &[f64]| norm(row) <= LEAST_SINGULAR_VALUE * norm(&mean);
    let mut basis = Vec::new();
    for rows in others().map(variation) {
        for row in rows.chunks(width).filter(|row| !is_rounding(row)) {
            normalized(row, width).chunks(width).for_each(|row| extend(&mut basis, row, LEAST_SINGULAR_VALUE));
        }
    }
    let own = variation(&pairs[held_out]);
    let mut outside = normalized(&own, own.len());
    outside.chunks_mut(width).for_each(|row| reject(row, &basis));
    let free = 1.0 - (basis.len() / width) as f64 / width as f64;
    (!outside.is_empty() && !is_rounding(&own) && free > 0.0).then(|| inner(&outside, &outside) / free)
}

/// How much of a new gradient lies outside the span of a few others: the median over three pairs that are each held out.
///
/// `gradients` has the rows of `outputs` outputs at each point of some mirrored pairs. The two of a pair stay together,
/// since for a quadratic or a cubic in any number of directions one follows from the other.
pub fn share_outside(gradients: &[f64], width: usize, outputs: usize) -> Option<f64> {
    /// The fewest whose median ignores one odd pair.
    const HELD_OUT: usize = 3;
    /// The time grows with the square of their number.
    const MOST_PAIRS: usize = 12;
    let parts = |pair: &[f64]| {
        let (up, down) = pair.split_at(pair.len() / 2);
        let odd = up.iter().zip(down).map(|(up, down)| up.midpoint(-down)).collect();
        Parts { odd, even: up.iter().zip(down).map(|(up, down)| up.midpoint(*down)).collect() }
    };
    // The others then span at most half of the space.
    let most = (width / (4 * outputs)).clamp(HELD_OUT, MOST_PAIRS);
    let varies = |pair: &&[f64]| pair.iter().any(|&slope| slope != 0.0);
    let pairs: Vec<Parts> = gradients.chunks_exact(2 * outputs * width).filter(varies).take(most).map(parts).collect();
    let held_out = if pairs.len() >= HELD_OUT { 0..HELD_OUT } else { 0..0 };
    let mut shares: Vec<f64> = held_out.filter_map(|number| held_out_share(&pairs, number, width)).collect();
    shares.sort_by(f64::total_cmp);
    shares.get(shares.len() / 2).copied()
}
