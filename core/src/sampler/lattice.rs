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

/// Each replicate has one point in each of its equal cells of probability. The cells are shifted together, and each
/// point is placed by itself: with one shift for all, the errors at two jumps could cancel in nearly every replicate.
pub(super) fn fill_line(design: &Design, first: u64, z: &mut [f64], weights: &mut [f64]) {
    let shifts = shifts(design).0;
    let len = design.replicate_len() as f64;
    let groups = design.groups as u64;
    fill_uniform(design.key, first, Purpose::Noise.at(0), &mut z[..weights.len()], weights);
    for ((unit, z), weight) in (first..).zip(z).zip(weights) {
        let position = ((unit / groups) as f64 + *z + shifts[(unit % groups) as usize]) / len;
        let below = position.fract().max(f64::EPSILON);
        *z = LINE_SCALE * (below / (1.0 - below)).ln();
        *weight = (-0.5 * *z * *z).exp() / TAU.sqrt() * LINE_SCALE / (below * (1.0 - below));
    }
}

/// A rank-1 lattice of `len` points in the unit square, read as an angle and a quantile of the radius.
///
/// Point `i` of a replicate is `((i + s)·along + t·across)/len` modulo 1, for that replicate's uniform `s` and `t`. The
/// two vectors are a basis of the lattice, and short. So samples that share a register are neighbours and tend to take
/// the same branches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lattice {
    pub along: [i64; 2],
    pub across: [i64; 2],
}

impl Lattice {
    pub fn new(len: u64) -> Self {
        thread_local!(static LAST: Cell<(u64, Lattice)> = Cell::default());
        if LAST.get().0 != len {
            LAST.set((len, Self::reduce(len as i64, generator(len) as i64)));
        }
        LAST.get().1
    }

    /// Of the bases that Euclid's algorithm passes through, the one with the shortest vector that reaches every point.
    fn reduce(len: i64, generator: i64) -> Self {
        let is_coprime = |mut a: i64| {
            let mut b = len;
            while b != 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let first = Self { along: [1, generator], across: [0, -len] };
        let bases = std::iter::successors(Some(first), |&Self { along, across }| {
            let times = across[1].checked_div(along[1])?.abs();
            Some(Self { along: [across[0] + times * along[0], across[1] + times * along[1]], across: along })
        });
        // The way round the circle is about twice as long as the way out.
        let length = |basis: &Self| 2 * basis.along[0] + basis.along[1].abs();
        bases.filter(|basis| is_coprime(basis.along[0])).min_by_key(length).unwrap_or(first)
    }
}

pub(super) fn fill_disc(design: &Design, lattice: Lattice, first: u64, z: &mut [f64], weights: &mut [f64]) {
    let ((s, t), len, per_replicate) = (shifts(design), design.replicate_len(), design.groups.ilog2());
    let ((radii, angles), cell) = (z.split_at_mut(weights.len()), 1.0 / len as f64);
    vectorized(
        #[inline(always)]
        || {
            for (axis, positions) in [&mut *angles, &mut *radii].into_iter().enumerate() {
                let along = lattice.along[axis] as f64;
                let across = lattice.across[axis] as f64;
                let start =
                    (i128::from(first >> per_replicate) * i128::from(lattice.along[axis]) % i128::from(len)) as f64;
                let mut row = [0.0; GROUPS];
                for (column, position) in row.iter_mut().enumerate() {
                    *position =
                        start + (f64::from(column as i32 >> per_replicate) + s[column]) * along + t[column] * across;
                }
                for (positions, rows_before) in positions.chunks_mut(GROUPS).zip(0..) {
                    let moved = f64::from(rows_before * (GROUPS as i32 >> per_replicate)) * along;
                    for (position, first) in positions.iter_mut().zip(&row) {
                        let turns = (first + moved) * cell;
                        *position = turns - turns.floor();
                    }
                }
            }
            radii.iter_mut().for_each(|quantile| *quantile = (1.0 - *quantile).max(f64::EPSILON));
            weights
                .iter_mut()
                .zip(&*radii)
                .for_each(|(weight, tail)| *weight = DISC_VARIANCE * (tail * tail.sqrt()).sqrt());
        },
    );
    to_normal(radii, angles);
    vectorized(
        #[inline(always)]
        || z.iter_mut().for_each(|z| *z *= DISC_VARIANCE.sqrt()),
    );
}

/// A generator `g` for which the continued fraction of `g/len` has small terms, which spreads the points evenly. A
/// lattice ties with its transpose; the one nearer the golden section is the finer along the long way, round the circle.
fn generator(len: u64) -> u64 {
    let unevenness = |&generator: &u64| {
        let mut a = len;
        let mut b = generator;
        let mut largest = 0;
        let mut squares = 0u64;
        while b != 0 {
            // The fraction can also be written with a 1 split off either end.
            let term = (a / b).saturating_sub(u64::from(a == len || a.is_multiple_of(b)));
            (largest, squares, a, b) = (term.max(largest), squares.saturating_add(term.saturating_pow(2)), b, a % b);
        }
        (a != 1, largest, squares)
    };
    let golden = (len as f64 * 0.381_966_011_250_105) as u64;
    let candidates = golden.saturating_sub(64).max(1)..=(golden + 64).min(len / 2);
    candidates.min_by_key(|g| (unevenness(g), g.abs_diff(golden))).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::{Lattice, generator};

    #[test]
    fn a_fibonacci_length_gets_the_fibonacci_lattice() {
        assert_eq!(generator(233), 89);
    }

    /// Only then is a shift within one cell the same as a uniform shift.
    #[test]
    fn the_vectors_are_a_basis_and_the_first_reaches_every_point() {
        for len in (1..300).chain([16384, 250_000]) {
            let Lattice { along, across } = Lattice::new(len as u64);
            assert_eq!((along[0] * across[1] - along[1] * across[0]).abs(), len);
            assert_eq!((1..=len).find(|i| i * along[0] % len == 0), Some(len));
        }
    }
}
