//! Randomly shifted lattices, for one and two inputs.
//!
//! The score gives most weight to the tails, so the points are spread wider than the noise and weighted back.

use std::cell::Cell;
use std::f64::consts::TAU;

use mollifier_real::run::{fill_uniform, to_normal, vectorized};

use super::{Design, Purpose};
use crate::groups::GROUPS;

/// The scale of the logistic distribution that places the points on a line.
pub(crate) const LINE_SCALE: f64 = 0.7;
/// The variance of the normal distribution that places the points in the plane. At 7/4 a weight is two square roots.
pub(crate) const DISC_VARIANCE: f64 = 1.75;

/// Two uniform numbers for each column. The columns of one replicate share theirs.
fn shifts(design: &Design) -> ([f64; GROUPS], [f64; GROUPS]) {
    let (mut u, mut v) = ([0.0; GROUPS], [0.0; GROUPS]);
    fill_uniform(design.key, 0, Purpose::Shift.at(0), &mut u[..design.groups], &mut v[..design.groups]);
    for column in design.groups..GROUPS {
        (u[column], v[column]) = (u[column - design.groups], v[column - design.groups]);
    }
    (u, v)
}

pub(super) fn fill_line(design: &Design, first: u64, z: &mut [f64], weights: &mut [f64]) {
    let (shifts, len, groups) = (shifts(design).0, design.replicate_len(), design.groups as u64);
    for ((unit, z), weight) in (first..).zip(z).zip(weights) {
        let (index, shift) = (unit / groups, shifts[(unit % groups) as usize]);
        // Each is computed from its own end, so that neither rounds to 0.
        let (below, above) = (index as f64 + shift, (len - index - 1) as f64 + (1.0 - shift));
        *z = LINE_SCALE * (below / above).ln();
        *weight = (-0.5 * *z * *z).exp() / TAU.sqrt() * LINE_SCALE * (len as f64 / below) * (len as f64 / above);
    }
}

/// Point `i` of `n` has the angle `i/n` and the radius of quantile `i·generator/n`. Neighbours then lie along one ray
/// and tend to take the same branches, which suits lanes.
pub(super) fn fill_disc(design: &Design, generator: u64, first: u64, z: &mut [f64], weights: &mut [f64]) {
    let ((radial, angular), len) = (shifts(design), design.replicate_len());
    let (radii, angles) = z.split_at_mut(weights.len());
    let (cell, per_replicate) = (1.0 / len as f64, design.groups.ilog2());
    vectorized(
        #[inline(always)]
        || {
            let rows = radii.chunks_mut(GROUPS).zip(angles.chunks_mut(GROUPS)).zip(weights.chunks_mut(GROUPS));
            for (start, ((radii, angles), weights)) in (first..).step_by(GROUPS).zip(rows) {
                let index = start >> per_replicate;
                let (turn, level) =
                    (index as f64, (u128::from(index) * u128::from(generator) % u128::from(len)) as f64);
                for column in 0..weights.len().min(radii.len()).min(angles.len()).min(GROUPS) {
                    let offset = f64::from(column as i32 >> per_replicate);
                    let position = (level + offset * generator as f64) * cell + radial[column];
                    let tail = 1.0 - (position - position.floor());
                    (radii[column], angles[column]) = (tail, (turn + offset + angular[column]) * cell);
                    weights[column] = DISC_VARIANCE * (tail * tail.sqrt()).sqrt();
                }
            }
        },
    );
    to_normal(radii, angles);
    z.iter_mut().for_each(|z| *z *= DISC_VARIANCE.sqrt());
}

/// A generator `g` for which the continued fraction of `g/len` has small terms, which spreads the points evenly.
pub(super) fn generator(len: u64) -> u64 {
    thread_local!(static LAST: Cell<(u64, u64)> = const { Cell::new((1, 1)) });
    let unevenness = |&generator: &u64| {
        let (mut a, mut b, mut squares) = (len, generator, 0u64);
        while b != 0 {
            (squares, a, b) = (squares.saturating_add((a / b).saturating_pow(2)), b, a % b);
        }
        if a == 1 { squares } else { u64::MAX }
    };
    if LAST.get().0 != len {
        let golden = (len as f64 * 0.381_966_011_250_105) as u64;
        let candidates = golden.saturating_sub(64).max(1)..=(golden + 64).min(len);
        LAST.set((len, candidates.min_by_key(unevenness).unwrap_or(1)));
    }
    LAST.get().1
}

#[cfg(test)]
mod tests {
    use super::generator;

    #[test]
    fn a_fibonacci_length_gets_the_fibonacci_lattice() {
        assert!([89, 144].contains(&generator(233)));
    }
}
