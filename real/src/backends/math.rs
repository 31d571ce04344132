//! Elementary functions that give the same bits on scalars and on lanes of any width.
//!
//! `exp`, `ln`, `sin`, `cos` and `tanh` are Taylor series after a range reduction, with no fused multiply-add, since
//! not every CPU has one. The others call the standard library sample by sample.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E, SQRT_2};

use super::packed::unpack;
use crate::backend::{Function, Packed};

#[inline(always)]
pub fn apply<P: Packed>(function: Function, x: P, y: P) -> P {
    // Each function is a real call, so that a loss with many of them still compiles quickly.
    macro_rules! call {
        ($e:expr) => {{
            #[inline(never)]
            fn outlined<P: Packed>(x: P) -> P {
                P::vectorize(
                    #[inline(always)]
                    || $e(x),
                )
            }
            outlined(x)
        }};
    }
    match function {
        Function::Exp => call!(exp),
        Function::Ln => call!(ln),
        Function::Sin => call!(sin),
        Function::Cos => call!(cos),
        Function::Tanh => call!(tanh),
        Function::Tan => by_sample(x, y, |x, _| x.tan()),
        Function::Asin => by_sample(x, y, |x, _| x.asin()),
        Function::Acos => by_sample(x, y, |x, _| x.acos()),
        Function::Atan2 => by_sample(x, y, f64::atan2),
        Function::Pow => by_sample(x, y, f64::powf),
        Function::Rem => by_sample(x, y, |x, y| x % y),
    }
}

#[inline(never)]
pub fn sin_and_cos<P: Packed>(x: P) -> (P, P) {
    P::vectorize(
        #[inline(always)]
        || sin_cos(x),
    )
}

#[inline(never)]
fn by_sample<P: Packed>(x: P, y: P, f: fn(f64, f64) -> f64) -> P {
    P::vectorize(
        #[inline(always)]
        || {
            let (mut x, y) = (unpack(x), unpack(y));
            x[..P::LEN].iter_mut().zip(y).for_each(|(x, y)| *x = f(*x, y));
            P::load(&x)
        },
    )
}

/// `1/n!`.
const INVERSE_FACTORIALS: [f64; 20] = {
    let mut table = [1.0; 20];
    let mut factorial = 1.0;
    let mut n = 1;
    while n < table.len() {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// `Σ coefficient(i)·xⁱ` over `terms` terms, given for `f32` and for `f64`.
#[inline(always)]
fn series<P: Packed>(x: P, terms: [usize; 2], coefficient: impl Fn(usize) -> f64) -> P {
    let mut i = terms[usize::from(!P::SINGLE)] - 1;
    let mut sum = P::splat(coefficient(i));
    while i > 0 {
        i -= 1;
        sum = sum.mul(x).add(P::splat(coefficient(i)));
    }
    sum
}

/// The nearest whole number, for arguments far below the precision's limit.
#[inline(always)]
fn nearest<P: Packed>(x: P) -> P {
    let shift = P::splat(if P::SINGLE { 1.5 * (1u64 << 23) as f64 } else { 1.5 * (1u64 << 52) as f64 });
    x.add(shift).sub(shift)
}

/// The leading `bits` bits of `x`, so that its product with a small whole number is exact.
const fn leading(x: f64, bits: u32) -> f64 {
    f64::from_bits(x.to_bits() & (u64::MAX << (53 - bits)))
}

/// `ln 2` as the sum of a short number and the rest.
#[inline(always)]
fn ln_2<P: Packed>() -> (P, P) {
    const ROUNDING: f64 = 2.319_046_813_846_299_6e-17;
    let short = leading(LN_2, if P::SINGLE { 12 } else { 32 });
    (P::splat(short), P::splat(LN_2 - short + ROUNDING))
}

/// `k` and `e^r − 1`, where `x = k ln 2 + r`.
#[inline(always)]
fn reduce_exp<P: Packed>(x: P) -> (P, P) {
    let (k, (short, rest)) = (nearest(x.mul(P::splat(LOG2_E))), ln_2::<P>());
    let r = x.sub(k.mul(short)).sub(k.mul(rest));
    (k, r.add(r.mul(r).mul(series(r, [6, 12], |i| INVERSE_FACTORIALS[i + 2]))))
}

#[inline(always)]
fn exp<P: Packed>(x: P) -> P {
    let limit = P::splat(if P::SINGLE { 110.0 } else { 750.0 });
    let x = P::select(limit.less(x), limit, P::select(x.less(limit.neg()), limit.neg(), x));
    let (k, excess) = reduce_exp(x);
    // Two factors, so that overflow and subnormal results come out right.
    let half = nearest(k.mul(P::splat(0.5)));
    excess.add(P::splat(1.0)).mul(half.power_of_two()).mul(k.sub(half).power_of_two())
}

#[inline(always)]
fn tanh<P: Packed>(x: P) -> P {
    let zero = P::splat(0.0);
    let limit = P::splat(20.0);
    let size = P::select(limit.less(x.abs()), limit, x.abs());
    let (k, excess) = reduce_exp(size.add(size));
    let scale = k.power_of_two();
    let grown = scale.mul(excess).add(scale.sub(P::splat(1.0)));
    let y = grown.div(grown.add(P::splat(2.0)));
    P::select(x.less(zero), y.neg(), P::select(zero.less(x), y, x))
}

/// The logarithm of a positive, normal number, plus `shift·ln 2`.
#[inline(always)]
pub fn ln_normal<P: Packed>(x: P, shift: P) -> P {
    let (one, (significand, exponent), (short, rest)) = (P::splat(1.0), x.decompose(), ln_2::<P>());
    let high = P::splat(SQRT_2).less(significand);
    let f = P::select(high, significand.mul(P::splat(0.5)), significand).sub(one);
    let k = P::select(high, exponent.add(one), exponent).add(shift);
    // ln(1 + f) = 2 atanh(s), and 2s = f − s·f, which keeps the rounding of s out of the leading term.
    let s = f.div(f.add(P::splat(2.0)));
    let tail = s.mul(s).mul(series(s.mul(s), [4, 10], |i| 2.0 / (2 * i + 3) as f64));
    k.mul(short).add(f.sub(s.mul(f.sub(tail))).add(k.mul(rest)))
}

#[inline(always)]
fn ln<P: Packed>(x: P) -> P {
    let zero = P::splat(0.0);
    let tiny = x.less(P::splat(if P::SINGLE { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }));
    let y = ln_normal(P::select(tiny, x.mul(P::splat((1u64 << 54) as f64)), x), P::select(tiny, P::splat(-54.0), zero));
    let y = P::select(x.less(P::splat(f64::INFINITY)), y, x);
    P::select(zero.less(x), y, P::select(x.equal(zero), P::splat(f64::NEG_INFINITY), P::splat(f64::NAN)))
}

/// The sine and cosine of `r + k·π/2`, for `|r| ≤ π/4` and a whole `k`.
#[inline(always)]
fn rotate<P: Packed>(r: P, k: P) -> (P, P) {
    let square = r.mul(r).neg();
    let sin = r.add(r.mul(square).mul(series(square, [4, 8], |i| INVERSE_FACTORIALS[2 * i + 3])));
    let cos = series(square, [6, 9], |i| INVERSE_FACTORIALS[2 * i]);
    // `k` modulo 4, in −2..=2.
    let quarter = k.sub(nearest(k.mul(P::splat(0.25))).mul(P::splat(4.0)));
    let odd = quarter.abs().equal(P::splat(1.0));
    let (sin, cos) = (P::select(odd, cos, sin), P::select(odd, sin.neg(), cos));
    let opposite = P::or(quarter.less(P::splat(0.0)), quarter.equal(P::splat(2.0)));
    (P::select(opposite, sin.neg(), sin), P::select(opposite, cos.neg(), cos))
}

/// The sine and cosine of `2π·turns`.
#[inline(always)]
pub fn sin_cos_of_turns<P: Packed>(turns: P) -> (P, P) {
    let quarters = turns.mul(P::splat(4.0));
    let k = nearest(quarters);
    rotate(quarters.sub(k).mul(P::splat(FRAC_PI_2)), k)
}

#[inline(always)]
fn sin_cos<P: Packed>(x: P) -> (P, P) {
    const ROUNDING: f64 = 6.123_233_995_736_766e-17;
    let (bits, limit) = if P::SINGLE { (12, 4e3) } else { (30, 1e6) };
    let first = leading(FRAC_PI_2, bits);
    let second = leading(FRAC_PI_2 - first, bits);
    let third = FRAC_PI_2 - first - second + ROUNDING;
    let k = nearest(x.mul(P::splat(FRAC_2_PI)));
    let (sin, cos) = rotate(x.sub(k.mul(P::splat(first))).sub(k.mul(P::splat(second))).sub(k.mul(P::splat(third))), k);
    let far = P::splat(limit).less(x.abs());
    if P::bitmask(far) == 0 {
        return (sin, cos);
    }
    (P::select(far, by_sample(x, x, |x, _| x.sin()), sin), P::select(far, by_sample(x, x, |x, _| x.cos()), cos))
}

#[inline(always)]
fn sin<P: Packed>(x: P) -> P {
    sin_cos(x).0
}

#[inline(always)]
fn cos<P: Packed>(x: P) -> P {
    sin_cos(x).1
}

#[cfg(test)]
mod tests {
    use super::*;

    type Case = (Function, fn(f64) -> f64);
    const CASES: [Case; 5] = [
        (Function::Exp, f64::exp),
        (Function::Ln, f64::ln),
        (Function::Sin, f64::sin),
        (Function::Cos, f64::cos),
        (Function::Tanh, f64::tanh),
    ];

    fn arguments() -> impl Iterator<Item = f64> {
        let special = [0.0, f64::INFINITY, f64::NAN, 5e-324, 1e-310, 1e-42, 1e300, 88.7, 709.7, 740.0, 800.0];
        let spread = (-40_000..20_000).map(|i| (f64::from(i) * 7.3e-4).exp());
        special.into_iter().chain(spread).flat_map(|x| [x, -x])
    }

    /// The standard library is the reference. Near a zero of `sin` or `cos` the error is absolute.
    fn check(function: Function, x: f64, got: f64, want: f64, epsilon: f64, least: f64) {
        let floor = if matches!(function, Function::Sin | Function::Cos) { x.abs().min(1e3) * 1e-3 } else { least };
        let close = (got - want).abs() <= 3.0 * epsilon * want.abs().max(floor);
        assert!(close || got == want || (got.is_nan() && want.is_nan()), "{function:?}({x:e}) = {got:e}, not {want:e}");
    }

    #[test]
    fn series_are_within_three_epsilons_of_the_standard_library() {
        for (function, reference) in CASES {
            for x in arguments() {
                check(function, x, apply(function, x, 0.0), reference(x), f64::EPSILON, f64::MIN_POSITIVE);
                let got = apply(function, x as f32, 0.0);
                let want = reference((x as f32).into()) as f32;
                check(function, x, got.into(), want.into(), f32::EPSILON.into(), f32::MIN_POSITIVE.into());
            }
        }
    }
}
