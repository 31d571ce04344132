//! The conditions that hold at an optimum, linearised: for Newton's method, and for derivatives.
//!
//! With witnesses `a` and `b`, the normal `n` and its two tangents `T`, they are `Tᵀ(b − a) = 0`, and `n·e = 0` for
//! each direction `e` in which a witness can slide. The unknowns are the turn of `n` along `T`, and the slides.

use super::{Optimum, Pair};
use crate::geometry::{Directions, Vector};

/// Two turns, and up to two slides on each side.
const UNKNOWNS: usize = 6;

/// The sign with which each witness enters `b − a`.
pub(super) const SIGNS: [f64; 2] = [-1.0, 1.0];

/// A smaller pivot means that the witnesses are not unique. Its unknown stays as it is.
const MIN_PIVOT: f64 = 1e-11;

/// From a guess on the right features, Newton's method takes a few steps. One that needs more is on the wrong ones.
const MAX_NEWTON_STEPS: usize = 16;
/// The error after a step is of the order of its square, so a step below this leaves only rounding.
const CONVERGED: f64 = 1e-9;
/// A step this long, in radians and in the pair's scale, has left the features behind.
const DIVERGED: f64 = 2.0;

struct Conditions {
    tangents: [Vector; 2],
    /// The side and the direction in the world of each slide.
    slides: [(usize, Vector); UNKNOWNS - 2],
    count: usize,
    /// Lengths are in this unit, so that the entries are of order 1.
    unit: f64,
    matrix: [[f64; UNKNOWNS]; UNKNOWNS],
}

impl Conditions {
    /// `link` is `b − a`.
    fn new(pair: &Pair<'_>, optimum: &Optimum, link: Vector) -> Self {
        let normal = optimum.normal;
        let distance = optimum.normal.dot(&link);
        let tangents = normal.tangents();
        let unit = pair.scale + distance.abs();
        let mut slides = [(0, Vector::zeros()); UNKNOWNS - 2];
        let mut count = 0;
        let mut matrix = [[0.0; UNKNOWNS]; UNKNOWNS];
        for (i, tangent) in tangents.into_iter().enumerate() {
            let moved = pair.cores.iter().fold(tangent * distance, |sum, core| sum + core.roll(normal, tangent));
            matrix[0][i] = -tangents[0].dot(&moved) / unit;
            matrix[1][i] = -tangents[1].dot(&moved) / unit;
        }
        for (side, (core, feature)) in pair.cores.iter().zip(&optimum.features).enumerate() {
            if feature.circles {
                let inward = -core.turn(feature.point.across(Vector::z()));
                matrix[2 + count][2 + count] = normal.dot(&inward) / inward.norm_squared() * unit;
            }
            for &slide in feature.slides() {
                let slide = core.turn(slide);
                for (i, tangent) in tangents.into_iter().enumerate() {
                    matrix[2 + count][i] = tangent.dot(&slide);
                    matrix[i][2 + count] = SIGNS[side] * tangent.dot(&slide);
                }
                slides[count] = (side, slide);
                count += 1;
            }
        }
        Self { tangents, slides, count, unit, matrix }
    }

    fn slides(&self) -> &[(usize, Vector)] {
        &self.slides[..self.count]
    }

    /// The changes that undo each column of `errors`, by Gauss-Jordan elimination with full pivoting.
    fn undo<const N: usize>(&self, mut errors: [[f64; N]; UNKNOWNS]) -> [[f64; N]; UNKNOWNS] {
        let mut matrix = self.matrix;
        let size = 2 + self.count;
        let mut solves = [None; UNKNOWNS];
        for _ in 0..size {
            let mut row = 0;
            let mut column = 0;
            let mut largest = 0.0;
            for i in (0..size).filter(|&i| solves[i].is_none()) {
                for (j, entry) in matrix[i][..size].iter().enumerate() {
                    if entry.abs() > largest {
                        row = i;
                        column = j;
                        largest = entry.abs();
                    }
                }
            }
            if largest < MIN_PIVOT {
                break;
            }
            let pivots = matrix[row];
            let known = errors[row];
            let inverse = matrix[row][column].recip();
            solves[row] = Some((column, inverse));
            for i in (0..size).filter(|&i| i != row) {
                let factor = matrix[i][column] * inverse;
                (0..UNKNOWNS).for_each(|j| matrix[i][j] -= factor * pivots[j]);
                (0..N).for_each(|j| errors[i][j] -= factor * known[j]);
                matrix[i][column] = 0.0;
            }
        }
        let mut changes = [[0.0; N]; UNKNOWNS];
        for (row, solved) in solves.into_iter().enumerate() {
            if let Some((column, inverse)) = solved {
                (0..N).for_each(|j| changes[column][j] = -errors[row][j] * inverse);
            }
        }
        changes
    }
}

/// Newton's method from a nearby guess, on the same features. `None` if it does not settle.
pub(super) fn refine(pair: &Pair<'_>, mut optimum: Optimum) -> Option<Optimum> {
    let mut last_step = f64::INFINITY;
    for _ in 0..MAX_NEWTON_STEPS {
        for (side, core) in pair.cores.iter().enumerate() {
            if let super::Form::Ellipsoid = core.form {
                optimum.features[side].point = core.support(optimum.normal * -SIGNS[side]);
            }
        }
        if last_step < CONVERGED {
            return Some(optimum);
        }
        let [a, b] = optimum.witnesses(pair);
        let conditions = Conditions::new(pair, &optimum, b - a);
        let tangents = conditions.tangents;
        let mut errors = [[0.0]; UNKNOWNS];
        (0..2).for_each(|i| errors[i] = [tangents[i].dot(&(b - a)) / conditions.unit]);
        for ((_, slide), error) in conditions.slides().iter().zip(&mut errors[2..]) {
            *error = [slide.dot(&optimum.normal)];
        }
        let changes = conditions.undo(errors).map(|[change]| change);
        last_step = changes.iter().map(|change| change.abs()).sum();
        if last_step > DIVERGED {
            return None;
        }
        optimum.normal = (optimum.normal + tangents[0] * changes[0] + tangents[1] * changes[1]).direction()?;
        let firsts = [2, 2 + optimum.features[0].slides().len()];
        for ((feature, core), first) in optimum.features.iter_mut().zip(&pair.cores).zip(firsts) {
            *feature = feature.slid(core, [changes[first] * conditions.unit, changes[first + 1] * conditions.unit]);
        }
    }
    None
}

/// The derivatives of the distance, the normal and the midpoint, by the implicit function theorem.
pub(super) fn jacobian(pair: &Pair<'_>, optimum: &Optimum) -> [[f64; 18]; 7] {
    let [a, b] = optimum.witnesses(pair);
    let normal = optimum.normal;
    let conditions = Conditions::new(pair, optimum, b - a);
    let mut carried = [Vector::zeros(); 18];
    let mut errors = [[0.0; 18]; UNKNOWNS];
    let mut rows = [[0.0; 18]; 7];
    for (side, (core, feature)) in pair.cores.iter().zip(&optimum.features).enumerate() {
        let [rates, tilts] = core.motions(feature.point, normal);
        for (index, (rate, tilt)) in rates.into_iter().zip(tilts).enumerate() {
            let column = 9 * side + index;
            rows[0][column] = SIGNS[side] * normal.dot(&rate);
            carried[column] = rate - core.roll(normal, tilt) * SIGNS[side];
            let shift = carried[column] * (SIGNS[side] / conditions.unit);
            errors[0][column] = conditions.tangents[0].dot(&shift);
            errors[1][column] = conditions.tangents[1].dot(&shift);
            for (slide, &(owner, direction)) in conditions.slides().iter().enumerate() {
                errors[2 + slide][column] = if owner == side { tilt.dot(&direction) } else { 0.0 };
            }
        }
        if core.rounding > 0.0 {
            rows[0][9 * side + 6] = -1.0;
            carried[9 * side + 6] = normal * -SIGNS[side];
        }
    }
    let changes = conditions.undo(errors);
    // How `a + b` moves with each turn of the normal.
    let [first, second] = &pair.cores;
    let swings = conditions.tangents.map(|tangent| {
        first.roll(normal, tangent) - second.roll(normal, tangent) + tangent * (first.rounding - second.rounding)
    });
    for (column, carried) in carried.into_iter().enumerate() {
        let turn = conditions.tangents[0] * changes[0][column] + conditions.tangents[1] * changes[1][column];
        let mut sum = carried + swings[0] * changes[0][column] + swings[1] * changes[1][column];
        for (slide, &(_, direction)) in conditions.slides().iter().enumerate() {
            sum += direction * (changes[2 + slide][column] * conditions.unit);
        }
        for axis in 0..3 {
            rows[1 + axis][column] = turn[axis];
            rows[4 + axis][column] = sum[axis] / 2.0;
        }
    }
    rows
}
