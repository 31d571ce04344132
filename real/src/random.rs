//! Counter-based random numbers: a pure function of a key and a position, so they vectorize and match everywhere.
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). One call gives two uniform numbers of 52 bits,
//! and the Box–Muller map turns those into two normal ones.

use crate::backend::{Draw, MAX_LANES, Packed};
use crate::backends::math::{ln_normal, sin_cos_of_turns};
use crate::run::{Kernel, Width};

/// Two 64-bit words for the position `(first, second)` under `key`.
#[inline(always)]
pub fn philox(key: u64, first: u64, second: u64) -> (u64, u64) {
    // Each 32-bit word sits in a `u64`, so that the products vectorize without shuffles.
    const LOW: u64 = 0xFFFF_FFFF;
    let mut k0 = key & LOW;
    let mut k1 = key >> 32;
    let mut c0 = first;
    let mut c1 = first >> 32;
    let mut c2 = second;
    let mut c3 = second >> 32;
    for _ in 0..10 {
        let p0 = (c0 & LOW) * 0xD251_1F53;
        let p1 = (c2 & LOW) * 0xCD9E_8D57;
        (c0, c1, c2, c3) = ((p1 >> 32) ^ c1 ^ k0, p1, (p0 >> 32) ^ c3 ^ k1, p0);
        (k0, k1) = (k0 + 0x9E37_79B9, k1 + 0xBB67_AE85);
    }
    ((c0 & LOW) | (c1 << 32), (c2 & LOW) | (c3 << 32))
}

/// The middle of one of 2⁵² equal cells of `(0, 1)`, so never 0 or 1.
#[inline(always)]
pub fn unit_interval(word: u64) -> f64 {
    f64::from_bits(word >> 12 | 1.0f64.to_bits()) - (1.0 - f64::EPSILON / 2.0)
}

/// Reads `(u, v)` as a radius `√(−2 ln u)` and an angle `2πv`, and replaces them by the point's coordinates.
#[inline(always)]
fn box_muller<P: Packed>(u: &mut [f64], v: &mut [f64]) {
    #[inline(always)]
    fn one<P: Packed>(u: &mut [f64], v: &mut [f64]) {
        let radius = ln_normal(P::load(u), P::splat(0.0)).mul(P::splat(-2.0)).sqrt();
        let (sin, cos) = sin_cos_of_turns(P::load(v));
        radius.mul(cos).store(u);
        radius.mul(sin).store(v);
    }
    let whole = u.len() - u.len() % P::LEN;
    for start in (0..whole).step_by(P::LEN) {
        one::<P>(&mut u[start..], &mut v[start..]);
    }
    for start in whole..u.len() {
        one::<f64>(&mut u[start..], &mut v[start..]);
    }
}

/// Number `counters[i]` of the stream `keys[i]`, for each `i`, as `P` will round it.
#[inline(always)]
pub(crate) fn draws<P: Packed>(kind: Draw, keys: &[u64], counters: &[u64], out: &mut [f64]) {
    let angles = &mut [0.0; MAX_LANES][..out.len()];
    // A loop that could panic would leave its last register to scalar code.
    let positions = keys[..out.len()].iter().zip(&counters[..out.len()]);
    for ((out, angle), (&key, &counter)) in out.iter_mut().zip(&mut *angles).zip(positions) {
        let (u, v) = philox(key, counter, 0);
        (*out, *angle) = (unit_interval(u), unit_interval(v));
    }
    if kind == Draw::Normal {
        box_muller::<P::Double>(out, angles);
    } else if P::SINGLE {
        // Rounding to `f32` must not reach 1.
        out.iter_mut().for_each(|u| *u = u.min(1.0 - f64::from(f32::EPSILON) / 2.0));
    }
}

/// Writes the two uniform numbers of the positions `(start + i, second)` to `u[i]` and `v[i]`.
pub fn fill_uniform(key: u64, start: u64, second: u64, u: &mut [f64], v: &mut [f64]) {
    vectorized(
        #[inline(always)]
        move || {
            for (i, (u, v)) in u.iter_mut().zip(v).enumerate() {
                let words = philox(key, start.wrapping_add(i as u64), second);
                (*u, *v) = (unit_interval(words.0), unit_interval(words.1));
            }
        },
    );
}

/// Turns pairs of uniform numbers in `(0, 1]` into pairs of standard normal ones.
pub fn to_normal(u: &mut [f64], v: &mut [f64]) {
    struct Pairs<'a>(&'a mut [f64], &'a mut [f64]);
    impl Kernel for Pairs<'_> {
        type Output = ();
        fn run<P: Packed>(self) {
            P::vectorize(
                #[inline(always)]
                move || box_muller::<P>(self.0, self.1),
            );
        }
    }
    Width::best().dispatch(Pairs(u, v));
}

/// Runs `f` with the widest instructions that the CPU has, so that its loops vectorize.
#[inline(always)]
pub fn vectorized<T>(f: impl FnOnce() -> T) -> T {
    struct Call<F>(F);
    impl<T, F: FnOnce() -> T> Kernel for Call<F> {
        type Output = T;
        #[inline(always)]
        fn run<P: Packed>(self) -> T {
            P::vectorize(self.0)
        }
    }
    Width::best().dispatch(Call(f))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers that come with the Random123 library.
    #[test]
    fn philox_gives_the_published_answers() {
        assert_eq!(philox(0, 0, 0), (0xe169c58d_6627e8d5, 0x9b00dbd8_bc57ac4c));
        assert_eq!(philox(u64::MAX, u64::MAX, u64::MAX), (0x41c83b0e_408f276d, 0x6d5451fd_a20bc7c6));
    }

    #[test]
    fn extreme_words_give_finite_normals() {
        let (mut u, mut v) = ([0, 0, u64::MAX].map(unit_interval), [0, u64::MAX, 0].map(unit_interval));
        assert!(u.iter().all(|&u| 0.0 < u && u < 1.0));
        to_normal(&mut u, &mut v);
        assert!(u.iter().chain(&v).all(|z| z.abs() < 8.6));
    }

    #[test]
    fn lanes_follow_the_box_muller_formula() {
        let (mut u, mut v) = ([0.0; 101], [0.0; 101]);
        fill_uniform(7, 3, 1, &mut u, &mut v);
        let (mut x, mut y) = (u, v);
        to_normal(&mut x, &mut y);
        for i in 0..u.len() {
            let radius = (-2.0 * u[i].ln()).sqrt();
            let angle = std::f64::consts::TAU * v[i];
            assert!((x[i] - radius * angle.cos()).abs() < 1e-14 && (y[i] - radius * angle.sin()).abs() < 1e-14);
        }
    }
}
