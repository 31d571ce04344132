//! Truth values that may differ from sample to sample.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not};
use std::panic::Location;

use mollifier_macros::inlined;

use crate::backend::{Bits, Machine};
use crate::{Backend, IntoReal, Real, Scalar};

/// One truth value per sample: what comparing [`Real`]s gives under [`#[branchy]`](crate::branchy).
///
/// Use it as the condition of an `if` or a `while`, and as the type of a flag in a struct or a signature.
#[derive(Clone, Copy)]
pub struct Mask<B: Backend>(pub(crate) Bits<B>);

#[inlined]
impl<B: Backend> Mask<B> {
    /// `yes` where the mask holds and `no` elsewhere. Both are computed, which for cheap ones beats an `if`.
    pub fn select(self, yes: impl IntoReal<B>, no: impl IntoReal<B>) -> Real<B> {
        Real(B::select(self.0, yes.into_real().0, no.into_real().0))
    }

    /// False only if the mask holds for no running sample, so that plain code can skip work whose result is masked.
    ///
    /// The result must not depend on whether that work was skipped. While conditions are recorded or a GPU kernel is
    /// traced, it is always true. If the work has no conditions, [`detach`](Self::detach) lets the recorder skip it too.
    /// If it has any, do not detach: a sample's conditions would then depend on its neighbours.
    pub fn might_hold(self) -> bool {
        B::is_recording() || B::Plain::enter(self.0).map(B::Plain::leave).is_some()
    }

    /// The same truth values, for numbers without derivatives.
    pub fn detach(self) -> Mask<B::Plain> {
        Mask(self.0)
    }

    /// The reverse of [`detach`](Self::detach). A comparison of detached numbers is not recorded as a condition, so
    /// branch on one only where the result does not jump.
    pub fn from_detached(mask: Mask<B::Plain>) -> Self {
        Self(mask.0)
    }

    /// Records a condition that has no margin to follow, so that its flips are seen, though not located.
    #[track_caller]
    pub(crate) fn recorded_without_margin(self) -> Self {
        if B::is_recording() {
            B::observe(Location::caller(), self.select(1.0, -1.0).0, B::constant(0.0), self.0);
        }
        self
    }
}

#[inlined]
impl<B: Backend> Real<B> {
    #[track_caller]
    fn decided(self, other: Self, outcome: Bits<B>) -> Mask<B> {
        if B::is_recording() {
            B::observe(Location::caller(), self.0, other.0, outcome);
        }
        Mask(outcome)
    }

    #[track_caller]
    pub(crate) fn lt_mask(self, other: Self) -> Mask<B> {
        self.decided(other, self.0.plain().less(other.0.plain()))
    }

    #[track_caller]
    pub(crate) fn le_mask(self, other: Self) -> Mask<B> {
        self.decided(other, self.0.plain().less_eq(other.0.plain()))
    }

    #[track_caller]
    pub(crate) fn eq_mask(self, other: Self) -> Mask<B> {
        self.decided(other, self.0.plain().equal(other.0.plain()))
    }
}

#[inlined]
impl<B: Backend> From<bool> for Mask<B> {
    fn from(value: bool) -> Self {
        Self(B::Plain::truth(value))
    }
}

#[inlined]
impl<B: Scalar> From<Mask<B>> for bool {
    fn from(mask: Mask<B>) -> Self {
        mask.0
    }
}

/// 1 where the mask holds and 0 elsewhere.
#[inlined]
impl<B: Backend> From<Mask<B>> for Real<B> {
    fn from(mask: Mask<B>) -> Self {
        mask.select(1.0, 0.0)
    }
}

#[inlined]
impl<B: Backend> Default for Mask<B> {
    fn default() -> Self {
        false.into()
    }
}

#[inlined]
impl<B: Backend> Not for Mask<B> {
    type Output = Self;

    fn not(self) -> Self {
        Self(B::Plain::not(self.0))
    }
}

macro_rules! operators {
    ($($Op:ident $op:ident $Assign:ident $assign:ident |$a:ident, $b:ident| $bits:expr;)*) => {$(
        #[inlined]
        impl<B: Backend, T: Into<Self>> $Op<T> for Mask<B> {
            type Output = Self;

            fn $op(self, other: T) -> Self {
                let ($a, $b) = (self.0, other.into().0);
                Self($bits)
            }
        }

        #[inlined]
        impl<B: Backend> $Op<Mask<B>> for bool {
            type Output = Mask<B>;

            fn $op(self, other: Mask<B>) -> Mask<B> {
                other.$op(self)
            }
        }

        #[inlined]
        impl<B: Backend, T: Into<Self>> $Assign<T> for Mask<B> {
            fn $assign(&mut self, other: T) {
                *self = (*self).$op(other);
            }
        }
    )*};
}

operators! {
    BitAnd bitand BitAndAssign bitand_assign |a, b| B::Plain::and(a, b);
    BitOr bitor BitOrAssign bitor_assign |a, b| B::Plain::or(a, b);
    BitXor bitxor BitXorAssign bitxor_assign |a, b| B::Plain::and(B::Plain::or(a, b), B::Plain::not(B::Plain::and(a, b)));
}

impl<B: Backend> fmt::Debug for Mask<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({})", Real::from(*self))
    }
}
