//! The rows of one contact with friction, which act together.
//!
//! The first row is the normal. The *sides* follow: two tangents, then perhaps spinning and two of rolling. Each side is
//! scaled by its friction, so that the cone's opening is the same along all.

use std::ops::Range;

use mollifier_real::{Backend, Mask, Real, branchy};

use super::numbers::{TINY, below};

pub const MOST_ROWS: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Cone<B: Backend> {
    /// The first of its rows, and how many there are.
    pub row: usize,
    pub size: usize,
    /// That of a round cone's normal, or of each of a pyramid's edges `z₀ ± zᵢ`, which push by themselves.
    pub weight: Real<B>,
    pub is_round: bool,
    /// `μ²/impratio`.
    pub ratio: Real<B>,
}

/// How fast a cone's forces fall as its violations grow: with `d` the sides' directions and `s` their own stiffnesses,
/// the matrix `[normal, cross·dᵀ; cross·d, diag(s) + bend·d·dᵀ]`.
#[derive(Clone, Copy, Debug)]
pub struct Stiffness<B: Backend> {
    pub normal: Real<B>,
    cross: Real<B>,
    bend: Real<B>,
    /// `s` and `d`.
    sides: [(Real<B>, Real<B>); MOST_ROWS - 1],
}

/// What a round cone does at one violation.
struct Grip<B: Backend> {
    /// The normal force. That of a side is `−drag` times its violation.
    push: Real<B>,
    drag: Real<B>,
    /// The stiffness along the normal, and the same again only where it slips.
    normal: Real<B>,
    sliding: Real<B>,
    /// One over the length of the sides' violations where it slips, and 0 elsewhere.
    inverse: Real<B>,
}

impl<B: Backend> Cone<B> {
    #[inline(always)]
    pub fn rows(&self) -> Range<usize> {
        self.row..self.row + self.size
    }
}

#[branchy]
impl<B: Backend> Cone<B> {
    /// The law of a round cone, given the normal's violation and the sum of the squares of the others.
    #[inline(never)]
    fn grip(&self, normal: &Real<B>, square: &Real<B>) -> Grip<B> {
        let is_still = below(*square, TINY);
        let length = is_still.select(1.0, square).sqrt();
        let drift = is_still.select(0.0, length);
        let excess = normal - drift;
        let pushes = below(excess, 0.0) & !below(self.weight, TINY);
        let slips = pushes & below(-(self.ratio * normal + drift), 0.0);
        let sticks = pushes & !slips;
        let share = pushes.select(self.weight, 0.0) / slips.select(1.0 + self.ratio, self.ratio);
        let sliding = slips.select(share, 0.0);
        let stiffness = sticks.select(self.weight, sliding);
        let push = -(stiffness * slips.select(excess, normal));
        let inverse = slips.select(length.recip(), 0.0);
        Grip { push, drag: slips.select(push * inverse, share), normal: stiffness, sliding, inverse }
    }

    /// Which of a pyramid's two edges along one side push.
    fn edges(&self, normal: Real<B>, side: Real<B>) -> (Mask<B>, Mask<B>) {
        (below(normal, -side), below(normal, side))
    }

    /// Writes the forces at the violations `z`.
    #[inline(never)]
    pub fn forces(&self, z: &[Real<B>], forces: &mut [Real<B>]) {
        if self.is_round {
            let grip = self.grip(&z[0], &square(&z[1..]));
            forces[0] = grip.push;
            let pull = -grip.drag;
            for (force, side) in forces[1..].iter_mut().zip(&z[1..]) {
                *force = pull * side;
            }
        } else {
            let pull = -self.weight;
            let mut sum = Real::<B>::default();
            for (force, &side) in forces[1..].iter_mut().zip(&z[1..]) {
                let (plus, minus) = self.edges(z[0], side);
                let (plus, minus) = (plus.select(z[0] + side, 0.0), minus.select(z[0] - side, 0.0));
                sum += plus + minus;
                *force = pull * (plus - minus);
            }
            forces[0] = pull * sum;
        }
    }

    #[inline(always)]
    pub fn stiffness(&self, z: &[Real<B>]) -> Stiffness<B> {
        let zero = Real::<B>::default();
        let mut sides = [(zero, zero); MOST_ROWS - 1];
        if self.is_round {
            let grip = self.grip(&z[0], &square(&z[1..]));
            for (entry, side) in sides.iter_mut().zip(&z[1..]) {
                *entry = (grip.drag, side * grip.inverse);
            }
            Stiffness { normal: grip.normal, cross: -grip.sliding, bend: grip.sliding - grip.drag, sides }
        } else {
            let mut normal = zero;
            for (entry, &side) in sides.iter_mut().zip(&z[1..]) {
                let (plus, minus) = self.edges(z[0], side);
                let (plus, minus) = (Real::<B>::from(plus), Real::<B>::from(minus));
                *entry = (self.weight * (plus + minus), plus - minus);
                normal += entry.0;
            }
            Stiffness { normal, cross: self.weight, bend: zero, sides }
        }
    }

    /// The slope and the curvature of its cost along `rates`, at `z + length·rates`.
    #[inline(always)]
    pub fn probe(&self, z: &[Real<B>], rates: &[Real<B>], length: Real<B>) -> (Real<B>, Real<B>) {
        let normal = z[0] + length * rates[0];
        let rate = rates[0];
        let zero = Real::<B>::default();
        if self.is_round {
            let [mut square, mut along, mut speed] = [zero; 3];
            for (side, rate) in z[1..].iter().zip(&rates[1..]) {
                let side = side + length * rate;
                square += side * side;
                along += side * rate;
                speed += rate * rate;
            }
            let grip = self.grip(&normal, &square);
            let outward = along * grip.inverse;
            let around = (speed - outward * outward).max(0.0);
            (grip.drag * along - grip.push * rate, grip.normal * (rate - outward).powi(2) + grip.drag * around)
        } else {
            let [mut slope, mut curvature] = [zero; 2];
            for (side, side_rate) in z[1..].iter().zip(&rates[1..]) {
                let side = side + length * side_rate;
                let (plus, minus) = self.edges(normal, side);
                let (plus, minus) = (plus.select(rate + side_rate, 0.0), minus.select(rate - side_rate, 0.0));
                slope += plus * (normal + side) + minus * (normal - side);
                curvature += plus * plus + minus * minus;
            }
            (self.weight * slope, self.weight * curvature)
        }
    }

    /// Whether its cost is other than one quadratic from `z` to `z + rates`.
    #[inline(always)]
    pub fn leaves_quadratic(&self, z: &[Real<B>], rates: &[Real<B>]) -> Mask<B> {
        let end = z[0] + rates[0];
        if self.is_round {
            let mut far = Real::<B>::default();
            for (side, rate) in z[1..].iter().zip(&rates[1..]) {
                far += (side + rate).powi(2);
            }
            // Only within the cone that sticks, or the one that lets go, is the cost quadratic. Squares need no root.
            let near = square(&z[1..]);
            let stays_apart = is_within(z[0], near) & is_within(end, far);
            let stays_stuck = is_within(-(self.ratio * z[0]), near) & is_within(-(self.ratio * end), far);
            !(stays_apart | stays_stuck | below(self.weight, TINY))
        } else {
            let mut leaves = Mask::<B>::default();
            for (&side, rate) in z[1..].iter().zip(&rates[1..]) {
                let (before, after) = (self.edges(z[0], side), self.edges(end, side + rate));
                leaves |= (before.0 ^ after.0) | (before.1 ^ after.1);
            }
            leaves & !below(self.weight, TINY)
        }
    }
}

/// Whether a length with this square is at most `reach`.
#[branchy]
fn is_within<B: Backend>(reach: Real<B>, square: Real<B>) -> Mask<B> {
    !(below(reach, 0.0) | below(reach * reach, square))
}

#[branchy]
#[inline(always)]
fn square<B: Backend>(numbers: &[Real<B>]) -> Real<B> {
    let mut sum = Real::<B>::default();
    for number in numbers {
        sum = number.mul_add(number, sum);
    }
    sum
}

#[branchy]
impl<B: Backend> Stiffness<B> {
    /// Multiplies `x` by the matrix.
    #[inline(always)]
    pub fn apply(&self, x: &mut [Real<B>]) {
        let mut along = Real::<B>::default();
        for ((_, direction), x) in self.sides.iter().zip(&x[1..]) {
            along += direction * x;
        }
        let shared = self.cross * x[0] + self.bend * along;
        x[0] = self.normal * x[0] + self.cross * along;
        for ((own, direction), x) in self.sides.iter().zip(&mut x[1..]) {
            *x = own * *x + direction * shared;
        }
    }
}
