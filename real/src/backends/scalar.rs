//! One sample in one float.

use mollifier_macros::inlined;

use super::packed::{shared_arithmetic, shared_machine};
use crate::backend::{Arithmetic, Machine, Packed};

macro_rules! scalar {
    ($float:ident, $bits:ty) => {
        #[inlined]
        impl Arithmetic for $float {
            const IS_PRECOMPILED: bool = true;

            shared_arithmetic!();

            fn add(self, other: Self) -> Self {
                self + other
            }
            fn sub(self, other: Self) -> Self {
                self - other
            }
            fn mul(self, other: Self) -> Self {
                self * other
            }
            fn div(self, other: Self) -> Self {
                self / other
            }
            fn neg(self) -> Self {
                -self
            }
            fn abs(self) -> Self {
                self.abs()
            }
            fn sqrt(self) -> Self {
                self.sqrt()
            }
            fn select(on: bool, yes: Self, no: Self) -> Self {
                if on { yes } else { no }
            }
        }

        #[inlined]
        impl Machine for $float {
            type Bits = bool;

            shared_machine!();

            fn splat(value: f64) -> Self {
                value as $float
            }
            fn floor(self) -> Self {
                self.floor()
            }
            fn less(self, other: Self) -> bool {
                self < other
            }
            fn less_eq(self, other: Self) -> bool {
                self <= other
            }
            fn equal(self, other: Self) -> bool {
                self == other
            }
            fn truth(value: bool) -> bool {
                value
            }
            fn and(a: bool, b: bool) -> bool {
                a & b
            }
            fn or(a: bool, b: bool) -> bool {
                a | b
            }
            fn not(a: bool) -> bool {
                !a
            }
            fn all(on: bool) -> bool {
                on
            }
            fn enter(on: bool) -> Option<u64> {
                on.then_some(1)
            }
            fn leave(_: u64) {}
        }

        #[inlined]
        impl Packed for $float {
            const LEN: usize = 1;
            const SINGLE: bool = size_of::<Self>() == 4;
            type Double = f64;

            fn load(values: &[f64]) -> Self {
                values[0] as $float
            }
            fn store(self, values: &mut [f64]) {
                values[0] = self.into();
            }
            fn bitmask(on: bool) -> u64 {
                on.into()
            }
            fn live() -> u64 {
                1
            }
            fn power_of_two(self) -> Self {
                Self::from_bits(((self as i32 + Self::MAX_EXP - 1) as $bits) << (Self::MANTISSA_DIGITS - 1))
            }
            fn decompose(self) -> (Self, Self) {
                let shift = Self::MANTISSA_DIGITS - 1;
                let significand = Self::from_bits(self.to_bits() & ((1 << shift) - 1) | Self::to_bits(1.0));
                (significand, ((self.to_bits() >> shift) as i32 - Self::MAX_EXP + 1) as $float)
            }
        }
    };
}

scalar!(f32, u32);
scalar!(f64, u64);
