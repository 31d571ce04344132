//! Comparisons, which give a `Mask` if either side differs from sample to sample, and else a `bool`.

use mollifier_macros::inlined;

use crate::count::Integer;
use crate::{Backend, Count, Mask, Real};

/// The two sides of a comparison.
#[derive(Debug)]
pub struct Pair<'a, L: ?Sized, R: ?Sized>(pub &'a L, pub &'a R);

/// A value that differs from sample to sample.
pub trait Varying {
    type Backend: Backend;
    /// What it can be compared with.
    type Kind;

    fn number(&self) -> Real<Self::Backend>;
}

/// A value that can be compared with one of the given kind.
#[diagnostic::on_unimplemented(message = "a `{Kind}` cannot be compared with `{Self}`")]
pub trait Comparable<B, Kind> {
    fn operand(&self) -> Real<B>;
}

macro_rules! varying {
    ($($Kind:ident),*) => {$(
        #[inlined]
        impl<B: Backend> Varying for $Kind<B> {
            type Backend = B;
            type Kind = Self;

            fn number(&self) -> Real<B> {
                (*self).into()
            }
        }

        #[inlined]
        impl<B: Backend> Comparable<B, Self> for $Kind<B> {
            fn operand(&self) -> Real<B> {
                self.number()
            }
        }
    )*};
}

varying!(Real, Count, Mask);

#[inlined]
impl<T: Varying> Varying for &T {
    type Backend = T::Backend;
    type Kind = T::Kind;

    fn number(&self) -> Real<T::Backend> {
        T::number(self)
    }
}

#[inlined]
impl<B: Backend, Kind, T: Comparable<B, Kind>> Comparable<B, Kind> for &T {
    fn operand(&self) -> Real<B> {
        T::operand(self)
    }
}

#[inlined]
impl<B: Backend> Comparable<B, Real<B>> for f64 {
    fn operand(&self) -> Real<B> {
        (*self).into()
    }
}

#[inlined]
impl<B: Backend> Comparable<B, Mask<B>> for bool {
    fn operand(&self) -> Real<B> {
        f64::from(*self).into()
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        #[inlined]
        impl<B: Backend> Comparable<B, Count<B>> for $int {
            fn operand(&self) -> Real<B> {
                self.to_f64().into()
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

macro_rules! comparisons {
    ($($name:ident $op:tt $Trait:ident |$a:ident, $b:ident| $mask:expr;)*) => {
        #[inlined]
        impl<L: Varying, R> Pair<'_, L, R> {
            $(
                #[track_caller]
                pub fn $name(self) -> Mask<L::Backend>
                where
                    R: Comparable<L::Backend, L::Kind>,
                {
                    let ($a, $b) = (self.0.number(), self.1.operand());
                    $mask
                }
            )*
        }

        /// The second choice: only the right side varies.
        pub trait VaryingRight<'a, L: 'a, R: Varying + 'a>: Into<Pair<'a, L, R>> {
            $(
                #[track_caller]
                #[inline(always)]
                fn $name(self) -> Mask<R::Backend>
                where
                    L: Comparable<R::Backend, R::Kind>,
                {
                    let Pair(left, right) = self.into();
                    let ($a, $b) = (left.operand(), right.number());
                    $mask
                }
            )*
        }

        /// The third choice: Rust's own comparison.
        pub trait PlainPair<'a, L: ?Sized + 'a, R: ?Sized + 'a>: std::ops::Deref<Target = Pair<'a, L, R>> + Sized {
            $(
                #[inline(always)]
                fn $name(self) -> bool
                where
                    L: $Trait<R>,
                {
                    *self.0 $op *self.1
                }
            )*
        }
    };
}

comparisons! {
    less < PartialOrd |a, b| a.lt_mask(b);
    less_eq <= PartialOrd |a, b| a.le_mask(b);
    greater > PartialOrd |a, b| b.lt_mask(a);
    greater_eq >= PartialOrd |a, b| b.le_mask(a);
    equal == PartialEq |a, b| a.eq_mask(b);
    unequal != PartialEq |a, b| !a.eq_mask(b);
}

impl<'a, L, R: Varying> VaryingRight<'a, L, R> for Pair<'a, L, R> {}
impl<'a, L: ?Sized, R: ?Sized> PlainPair<'a, L, R> for &Pair<'a, L, R> {}
