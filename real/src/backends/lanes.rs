//! One sample per SIMD lane, in `K` registers.

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};

use fearless_simd::prelude::*;
use mollifier_macros::inlined;

use super::packed::{shared_arithmetic, shared_machine};
use crate::backend::{Arithmetic, MAX_LANES, Machine, Packed};
use crate::session;

/// Lanes of `E` for the instruction set `S`.
///
/// The type must stay unnameable outside this crate, and be used only once the CPU is known to have `S`: see `token`.
pub(crate) struct Lanes<S: Simd, E: Element, const K: usize>([E::Register<S>; K]);

/// One truth value per lane.
pub(crate) struct LaneBits<S: Simd, E: Element, const K: usize>([E::Truths<S>; K], PhantomData<E>);

/// The precision of a lane.
pub(crate) trait Element: 'static {
    type Register<S: Simd>: Copy + 'static;
    type Truths<S: Simd>: Copy + 'static;
}

macro_rules! plain_data {
    ($($name:ident),*) => {$(
        impl<S: Simd, E: Element, const K: usize> Copy for $name<S, E, K> {}
        impl<S: Simd, E: Element, const K: usize> Clone for $name<S, E, K> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<S: Simd, E: Element, const K: usize> UnwindSafe for $name<S, E, K> {}
        impl<S: Simd, E: Element, const K: usize> RefUnwindSafe for $name<S, E, K> {}
    )*};
}
plain_data!(Lanes, LaneBits);

/// A constant has no operand to take a token from, so it makes one.
#[inline(always)]
#[expect(unsafe_code, reason = "a token in every signature would put the instruction set in every user's loss")]
fn token<S: Simd>() -> S {
    const { assert!(size_of::<S>() == 0) };
    // SAFETY: a token is a zero-sized proof that the CPU has some features. Only the module `run` chooses a `Lanes`
    // type, after it has detected those features.
    unsafe { std::mem::zeroed() }
}

/// Builds the `K` registers with no loop and no call. `[x; K]` is a loop, and one in each operation makes a loss much
/// slower to compile.
macro_rules! each {
    ($i:ident => $e:expr) => {{
        let $i: usize = 0;
        let first = $e;
        let last = if const { K == 2 } {
            let $i: usize = K - 1;
            $e
        } else {
            first
        };
        leading::<_, K>([first, last])
    }};
}

/// The first `K` of a pair.
#[inline(always)]
#[expect(unsafe_code, reason = "`first_chunk` would put a call and a branch in each operation")]
fn leading<T: Copy, const K: usize>(pair: [T; 2]) -> [T; K] {
    const { assert!(K == 1 || K == 2) };
    // SAFETY: the pair starts with `K` values of `T`, which is `Copy`.
    unsafe { *(&raw const pair as *const [T; K]) }
}

macro_rules! lanes {
    ($float:ident, $bits:ty, $register:ident, $truths:ident, $words:ident) => {
        impl Element for $float {
            type Register<S: Simd> = S::$register;
            type Truths<S: Simd> = S::$truths;
        }

        #[inlined]
        impl<S: Simd, const K: usize> Arithmetic for Lanes<S, $float, K> {
            const IS_PRECOMPILED: bool = K == 2;

            shared_arithmetic!();

            fn add(self, other: Self) -> Self {
                Self(each!(i => self.0[i] + other.0[i]))
            }
            fn sub(self, other: Self) -> Self {
                Self(each!(i => self.0[i] - other.0[i]))
            }
            fn mul(self, other: Self) -> Self {
                Self(each!(i => self.0[i] * other.0[i]))
            }
            fn div(self, other: Self) -> Self {
                Self(each!(i => self.0[i] / other.0[i]))
            }
            fn neg(self) -> Self {
                Self(each!(i => -self.0[i]))
            }
            fn abs(self) -> Self {
                Self(each!(i => self.0[i].abs()))
            }
            fn sqrt(self) -> Self {
                Self(each!(i => self.0[i].sqrt()))
            }
            fn select(on: LaneBits<S, $float, K>, yes: Self, no: Self) -> Self {
                Self(each!(i => on.0[i].select(yes.0[i], no.0[i])))
            }
        }

        #[inlined]
        impl<S: Simd, const K: usize> Machine for Lanes<S, $float, K> {
            type Bits = LaneBits<S, $float, K>;

            const HAS_LANES: bool = true;

            shared_machine!();

            fn splat(value: f64) -> Self {
                let register = S::$register::splat(token(), value as $float);
                Self(leading([register, register]))
            }
            fn floor(self) -> Self {
                Self(each!(i => self.0[i].floor()))
            }
            fn less(self, other: Self) -> Self::Bits {
                LaneBits(each!(i => self.0[i].simd_lt(other.0[i])), PhantomData)
            }
            fn less_eq(self, other: Self) -> Self::Bits {
                LaneBits(each!(i => self.0[i].simd_le(other.0[i])), PhantomData)
            }
            fn equal(self, other: Self) -> Self::Bits {
                LaneBits(each!(i => self.0[i].simd_eq(other.0[i])), PhantomData)
            }
            fn truth(value: bool) -> Self::Bits {
                let register = S::$truths::splat(token(), value);
                LaneBits(leading([register, register]), PhantomData)
            }
            fn and(a: Self::Bits, b: Self::Bits) -> Self::Bits {
                LaneBits(each!(i => a.0[i] & b.0[i]), PhantomData)
            }
            fn or(a: Self::Bits, b: Self::Bits) -> Self::Bits {
                LaneBits(each!(i => a.0[i] | b.0[i]), PhantomData)
            }
            fn not(a: Self::Bits) -> Self::Bits {
                LaneBits(each!(i => !a.0[i]), PhantomData)
            }
            fn all(on: Self::Bits) -> bool {
                Self::bitmask(on) == u64::MAX >> (64 - Self::LEN)
            }
            fn enter(on: Self::Bits) -> Option<u64> {
                let any = on.0[0] | on.0[K - 1];
                if any.any_true() { session::narrow(Self::bitmask(on)) } else { None }
            }
            fn leave(scope: u64) {
                session::widen(scope);
            }
            fn vectorize<T>(f: impl FnOnce() -> T) -> T {
                token::<S>().vectorize(f)
            }
        }

        #[inlined]
        impl<S: Simd, const K: usize> Packed for Lanes<S, $float, K> {
            const LEN: usize = {
                assert!(K * S::$register::LEN <= MAX_LANES);
                K * S::$register::LEN
            };
            const SINGLE: bool = size_of::<$float>() == 4;
            type Double = Lanes<S, f64, 1>;

            fn load(values: &[f64]) -> Self {
                let values = &values[..Self::LEN];
                let width = S::$register::LEN;
                Self(each!(i => <$float>::read::<S>(&values[i * width..][..width])))
            }
            fn store(self, values: &mut [f64]) {
                let values = &mut values[..Self::LEN];
                let width = S::$register::LEN;
                let mut i = 0;
                while i < K {
                    <$float>::write::<S>(self.0[i], &mut values[i * width..][..width]);
                    i += 1;
                }
            }
            fn bitmask(on: Self::Bits) -> u64 {
                let bits = each!(i => on.0[i].to_bitmask() << (i * S::$register::LEN));
                bits[0] | bits[K - 1]
            }
            fn register_bitmasks(on: Self::Bits) -> [u8; 2] {
                [on.0[0].to_bitmask() as u8, if K > 1 { on.0[K - 1].to_bitmask() as u8 } else { 0 }]
            }
            fn live() -> u64 {
                session::live()
            }
            fn power_of_two(self) -> Self {
                // Adding 2^SHIFT leaves the biased exponent in the lowest bits.
                const SHIFT: u32 = $float::MANTISSA_DIGITS - 1;
                let offset = ((1 << SHIFT) + $float::MAX_EXP as $bits - 1) as $float;
                Self(each!(i => ((self.0[i] + offset).bitcast::<S::$words>() << SHIFT).bitcast::<S::$register>()))
            }
            fn decompose(self) -> (Self, Self) {
                const SHIFT: u32 = $float::MANTISSA_DIGITS - 1;
                const WHOLE: $float = ((1 as $bits) << SHIFT) as $float;
                let bias = WHOLE + ($float::MAX_EXP - 1) as $float;
                let bits = each!(i => self.0[i].bitcast::<S::$words>());
                let fraction: $bits = (1 << SHIFT) - 1;
                (
                    Self(each!(i => (bits[i] & fraction | $float::to_bits(1.0)).bitcast::<S::$register>())),
                    Self(each!(i => (bits[i] >> SHIFT | WHOLE.to_bits()).bitcast::<S::$register>() - bias)),
                )
            }
        }
    };
}
lanes!(f32, u32, f32s, mask32s, u32s);
lanes!(f64, u64, f64s, mask64s, u64s);

/// Moves one register to and from `f64`s in memory.
trait Transfer: Element {
    fn read<S: Simd>(values: &[f64]) -> Self::Register<S>;
    fn write<S: Simd>(register: Self::Register<S>, values: &mut [f64]);
}

#[inlined]
impl Transfer for f64 {
    fn read<S: Simd>(values: &[f64]) -> S::f64s {
        S::f64s::from_slice(token(), values)
    }
    fn write<S: Simd>(register: S::f64s, values: &mut [f64]) {
        register.store_slice(values);
    }
}

#[inlined]
impl Transfer for f32 {
    fn read<S: Simd>(values: &[f64]) -> S::f32s {
        let (low, high) = values.split_at(S::f64s::LEN);
        f64::read::<S>(low).narrow(f64::read::<S>(high))
    }
    fn write<S: Simd>(register: S::f32s, values: &mut [f64]) {
        let ((low, high), (first, second)) = (register.widen(), values.split_at_mut(S::f64s::LEN));
        low.store_slice(first);
        high.store_slice(second);
    }
}
