//! Scrambled Sobol points, for three inputs or more, or for noise that is not Gaussian.
//!
//! The direction numbers cover 256 dimensions and 2¹⁶ points. Further dimensions reuse them in a shuffled order, and
//! further points start an independent scramble (Burley, 2020, "Practical Hash-based Owen Scrambling"). All words here
//! have their bits reversed, so that a multiplication carries from the leading digit of a fraction to the later ones.
//!
//! With a bounded score, nearly all the error at a step in one input comes from the stratum that holds the step. If the
//! step lies near that stratum's edge, most runs have no replicate with a point beyond it, and their error bar is far
//! too small. So each replicate then moves its strata by a uniform shift, modulo 1 (Cranley and Patterson, 1976).

use std::sync::LazyLock;

use mollifier_real::run::{philox, vectorized};
use sobol_burley::parts::sobol_rev;

use super::{Design, Purpose};

pub(crate) const DIMENSIONS: usize = 256;
pub(crate) const DEPTH: usize = 16;

pub(crate) static DIRECTIONS: LazyLock<Vec<[u32; DEPTH]>> = LazyLock::new(|| {
    let direction = |dimension: u32, bit: usize| sobol_rev((1u32 << bit).reverse_bits(), dimension);
    (0..DIMENSIONS as u32).map(|dimension| std::array::from_fn(|bit| direction(dimension, bit))).collect()
});

/// A permutation in which each bit depends only on the lower ones. The last step alone makes the result uniform.
#[inline(always)]
fn scramble(mut word: u32, (first, second): (u64, u64)) -> u32 {
    word = word.wrapping_add(first as u32).wrapping_mul((first >> 32) as u32 | 1);
    word ^= word.wrapping_mul(0x6C50_B47C);
    word = word.wrapping_add(second as u32);
    word ^= word.wrapping_mul(0xB82F_1E52);
    word ^ (second >> 32) as u32
}

/// Writes one coordinate of the units from `first` on, which lie within one scramble.
pub(super) fn fill(design: &Design, dimension: usize, first: u64, out: &mut [f64]) {
    let groups = design.groups;
    let directions = &DIRECTIONS[dimension % DIMENSIONS];
    let index = first / groups as u64;
    let seed = |group: usize, purpose: Purpose, of: usize| {
        philox(design.key, (index >> DEPTH) << 8 | group as u64, purpose.at(of as u64))
    };
    vectorized(
        #[inline(always)]
        || {
            for group in 0..groups {
                let digits = seed(group, Purpose::Shift, 2 * dimension);
                let order = seed(group, Purpose::Shift, 2 * (dimension / DIMENSIONS) + 1);
                let rotation = if design.family.has_bounded_score {
                    seed(group, Purpose::Rotation, dimension).0 as u32
                } else {
                    0
                };
                for (i, out) in (index as u32..).zip(out.iter_mut().skip(group).step_by(groups)) {
                    let i = if dimension < DIMENSIONS {
                        i
                    } else {
                        scramble((i << 16).reverse_bits(), order).reverse_bits() >> 16
                    };
                    let word = (0..DEPTH).fold(0, |word, bit| word ^ (directions[bit] * (i >> bit & 1)));
                    let fraction = scramble(word, digits).reverse_bits().wrapping_add(rotation);
                    *out = (f64::from(fraction) + 0.5) / 4_294_967_296.0;
                }
            }
        },
    );
}
