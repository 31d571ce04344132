//! The number that users compute with, and its operators.

use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, RemAssign, Sub, SubAssign};
use std::panic::Location;

use mollifier_macros::inlined;

use crate::Backend;
use crate::backend::{Arithmetic, Function};

/// A number that may differ from sample to sample, and may carry derivatives.
///
/// It is a struct and not a trait, so that `2.0 * x` works in generic code. Compare two of them under
/// [`#[branchy]`](crate::branchy), or wherever `B:` [`Scalar`](crate::Scalar).
///
/// ```
/// use mollifier_real::{Backend, Real};
///
/// fn mean_square<B: Backend>(x: &[Real<B>]) -> Real<B> {
///     x.iter().map(|x| x * x).sum::<Real<B>>() / x.len() as f64
/// }
/// assert_eq!(mean_square::<f64>(&[1.0.into(), 3.0.into()]).to_f64(), 5.0);
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Real<B>(pub(crate) B);

/// What stands for a number: a [`Real`], an `f64`, or a reference to either. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Real` or an `f64`",
    note = "write whole numbers as `2.0`, and convert a count or a flag with `as f64`"
)]
pub trait IntoReal<B: Backend>: Copy + sealed::Sealed {
    #[doc(hidden)]
    const PLAIN: bool;

    /// The number as a [`Real`].
    fn into_real(self) -> Real<B>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f64 {}
    impl<B> Sealed for super::Real<B> {}
    impl<T: Sealed> Sealed for &T {}
}

#[inlined]
impl<B: Backend> IntoReal<B> for Real<B> {
    const PLAIN: bool = false;

    fn into_real(self) -> Self {
        self
    }
}

#[inlined]
impl<B: Backend> IntoReal<B> for f64 {
    const PLAIN: bool = true;

    fn into_real(self) -> Real<B> {
        Real(B::constant(self))
    }
}

#[inlined]
impl<B: Backend, T: IntoReal<B>> IntoReal<B> for &T {
    const PLAIN: bool = T::PLAIN;

    fn into_real(self) -> Real<B> {
        (*self).into_real()
    }
}

#[inlined]
impl<B: Backend> From<f64> for Real<B> {
    fn from(value: f64) -> Self {
        value.into_real()
    }
}

#[inlined]
impl<B: Backend> Default for Real<B> {
    fn default() -> Self {
        0.0.into()
    }
}

#[inlined]
impl<B: Backend> Real<B> {
    /// The result of an operation at the caller's place in the source.
    #[track_caller]
    pub(crate) fn computed(value: B) -> Self {
        if B::RECORDING {
            B::operate(Location::caller());
        }
        Self(value)
    }
}

/// `rem` has no shortcut for a plain operand.
trait Remainder: Arithmetic {
    #[inline(always)]
    fn rem(self, other: Self) -> Self {
        self.apply(Function::Rem, other)
    }
    #[inline(always)]
    fn rem_plain(self, other: Self::Plain) -> Self {
        self.rem(Self::from_plain(other))
    }
}

impl<B: Backend> Remainder for B {}

macro_rules! operators {
    ($($Op:ident $op:ident $plain:ident $Assign:ident $assign:ident $jumps:literal;)*) => {$(
        #[inlined]
        impl<B: Backend, T: IntoReal<B>> $Op<T> for Real<B> {
            type Output = Self;

            #[track_caller]
            fn $op(self, other: T) -> Self {
                let other = other.into_real().0;
                if $jumps && B::is_recording() {
                    self.0.div(other).abs().observe_floor(Location::caller());
                }
                Self::computed(if T::PLAIN { self.0.$plain(other.plain()) } else { self.0.$op(other) })
            }
        }

        #[inlined]
        impl<B: Backend, T: IntoReal<B>> $Op<T> for &Real<B> {
            type Output = Real<B>;

            #[track_caller]
            fn $op(self, other: T) -> Real<B> {
                $Op::$op(*self, other)
            }
        }

        #[inlined]
        impl<B: Backend, T: IntoReal<B>> $Assign<T> for Real<B> {
            #[track_caller]
            fn $assign(&mut self, other: T) {
                *self = $Op::$op(*self, other);
            }
        }

        operators!(@left $Op $op: f64, Real<B>; f64, &Real<B>; &f64, Real<B>; &f64, &Real<B>);
    )*};
    (@left $Op:ident $op:ident: $($left:ty, $right:ty);*) => {$(
        #[inlined]
        impl<B: Backend> $Op<$right> for $left {
            type Output = Real<B>;

            #[track_caller]
            fn $op(self, other: $right) -> Real<B> {
                operators!(@swap $op self other)
            }
        }
    )*};
    // A plain number on the right saves work on the derivative.
    (@swap add $plain:ident $real:ident) => { $real + $plain };
    (@swap mul $plain:ident $real:ident) => { $real * $plain };
    (@swap $op:ident $plain:ident $real:ident) => { IntoReal::<B>::into_real($plain).$op($real) };
}

operators! {
    Add add add_plain AddAssign add_assign false;
    Sub sub sub_plain SubAssign sub_assign false;
    Mul mul mul_plain MulAssign mul_assign false;
    Div div div_plain DivAssign div_assign false;
    Rem rem rem_plain RemAssign rem_assign true;
}

#[inlined]
impl<B: Backend> Neg for Real<B> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::computed(self.0.neg())
    }
}

#[inlined]
impl<B: Backend> Neg for &Real<B> {
    type Output = Real<B>;

    #[track_caller]
    fn neg(self) -> Real<B> {
        -*self
    }
}

macro_rules! folds {
    ($($Fold:ident $fold:ident $start:literal $op:tt;)*) => {$(
        #[inlined]
        impl<B: Backend, T: IntoReal<B>> $Fold<T> for Real<B> {
            fn $fold<I: Iterator<Item = T>>(terms: I) -> Self {
                <B::Plain as crate::backend::Machine>::vectorize(
                    #[inline(always)]
                    move || {
                        let mut total = Self::from($start);
                        let mark = crate::runtime::LoopMark::<B>::begin();
                        for term in terms {
                            total $op term;
                            mark.lap();
                        }
                        total
                    },
                )
            }
        }
    )*};
}

folds! {
    Sum sum -0.0 +=;
    Product product 1.0 *=;
}

macro_rules! formats {
    ($($Format:ident),*) => {$(
        /// Prints the value, or one for each running sample.
        impl<B: Backend> fmt::$Format for Real<B> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let samples = self.samples();
                if samples.is_empty() {
                    return f.write_str("<sample-dependent>");
                }
                for (i, value) in samples.iter().enumerate() {
                    f.write_str(if i == 0 { "" } else { " | " })?;
                    fmt::$Format::fmt(value, f)?;
                }
                Ok(())
            }
        }
    )*};
}

formats!(Display, Debug, LowerExp);

impl<B: Backend> Real<B> {
    /// The distinct values in a row among the running samples. A tracer has none.
    fn samples(self) -> Vec<f64> {
        use crate::backend::Machine;
        let values = std::cell::RefCell::new(Vec::new());
        if !B::Plain::TRACING {
            let keep = |x: &[f64], _: &mut [f64]| values.borrow_mut().push(x[0]);
            B::Plain::each_sample(Location::caller(), &[self.0.plain()], &mut [], &keep);
        }
        let mut values = values.into_inner();
        values.dedup_by_key(|value| value.to_bits());
        values
    }
}
