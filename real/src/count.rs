//! Whole numbers that may differ from sample to sample.

use std::fmt;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};

use mollifier_macros::inlined;

use crate::{Backend, Real};

/// One whole number per sample: what a counter becomes when a sample-dependent branch changes it.
///
/// It is held as a float, so it is exact up to 2⁵³, or 2²⁴ in single precision, and it never wraps. Under
/// [`#[branchy]`](crate::branchy), `count as f64` gives a [`Real`], and `real as usize` gives a `Count`.
#[derive(Clone, Copy)]
pub struct Count<B>(pub(crate) Real<B>);

/// The primitive whole numbers.
pub trait Integer: Copy {
    const RANGE: (f64, f64);

    fn to_f64(self) -> f64;
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl Integer for $int {
            const RANGE: (f64, f64) = (<$int>::MIN as f64, <$int>::MAX as f64);

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        }
        integers!(@left $int: Add add, Sub sub, Mul mul, Div div, Rem rem);
    )*};
    (@left $int:ty: $($Op:ident $op:ident),*) => {$(
        #[inlined]
        impl<B: Backend> $Op<Count<B>> for $int {
            type Output = Count<B>;

            fn $op(self, other: Count<B>) -> Count<B> {
                Count::from(self).$op(other)
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

#[inlined]
impl<B: Backend> Count<B> {
    /// The smaller number.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self(self.0.min(other.into().0))
    }

    /// The larger number.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self(self.0.max(other.into().0))
    }
}

#[inlined]
impl<B: Backend, T: Integer> From<T> for Count<B> {
    fn from(value: T) -> Self {
        Self(value.to_f64().into())
    }
}

#[inlined]
impl<B: Backend> From<Count<B>> for Real<B> {
    fn from(count: Count<B>) -> Self {
        count.0
    }
}

#[inlined]
impl<B: Backend> Default for Count<B> {
    fn default() -> Self {
        0.into()
    }
}

#[inlined]
impl<B: Backend> Neg for Count<B> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(0.0 - self.0)
    }
}

macro_rules! operators {
    ($($Op:ident $op:ident $Assign:ident $assign:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        #[inlined]
        impl<B: Backend, T: Into<Self>> $Op<T> for Count<B> {
            type Output = Self;

            fn $op(self, other: T) -> Self {
                let ($a, $b) = (self.0, other.into().0);
                Self($result)
            }
        }

        #[inlined]
        impl<B: Backend, T: Into<Self>> $Assign<T> for Count<B> {
            fn $assign(&mut self, other: T) {
                *self = (*self).$op(other);
            }
        }
    )*};
}

// Adding 0 turns −0 into 0.
operators! {
    Add add AddAssign add_assign |a, b| a + b;
    Sub sub SubAssign sub_assign |a, b| a - b;
    Mul mul MulAssign mul_assign |a, b| a * b + 0.0;
    Div div DivAssign div_assign |a, b| (a / b).trunc() + 0.0;
    Rem rem RemAssign rem_assign |a, b| a - (a / b).trunc() * b;
}

impl<B: Backend> fmt::Display for Count<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<B: Backend> fmt::Debug for Count<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Count({self})")
    }
}
