//! Turning plain values into per-sample ones: in stores, in joins, for counters and flags, and in casts.

use std::marker::PhantomData;

use mollifier_macros::inlined;

use crate::count::Integer;
use crate::{Backend, Count, Mask, Maybe, Real, Select};

/// A value that has a per-sample form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot differ from sample to sample",
    label = "this value would depend on the sample",
    note = "choose numbers, or a struct with `#[derive(Select)]`: `if c {{ x[1] }} else {{ x[2] }}`, not `&x[1]` or `&x[2]`",
    note = "for anything else, write the loss without `#[branchy]`, as a `ScalarObjective`"
)]
pub trait Lift<B: Backend> {
    type Lifted: Select<B>;

    fn lift(self) -> Self::Lifted;
}

macro_rules! lift_to_self {
    ($($Type:ident),*) => {$(
        impl<B: Backend> Lift<B> for $Type<B> {
            type Lifted = Self;

            #[inline(always)]
            fn lift(self) -> Self {
                self
            }
        }
    )*};
}
pub(crate) use lift_to_self;

lift_to_self!(Real, Mask, Count);

#[inlined]
impl<B: Backend> Lift<B> for f64 {
    type Lifted = Real<B>;

    fn lift(self) -> Real<B> {
        self.into()
    }
}

#[inlined]
impl<B: Backend> Lift<B> for bool {
    type Lifted = Mask<B>;

    fn lift(self) -> Mask<B> {
        self.into()
    }
}

// One impl for all of them, so that an untyped literal finds it.
#[inlined]
#[diagnostic::do_not_recommend]
impl<B: Backend, T: Integer> Lift<B> for T {
    type Lifted = Count<B>;

    fn lift(self) -> Count<B> {
        self.into()
    }
}

#[inlined]
impl<B: Backend, T: Lift<B>, const N: usize> Lift<B> for [T; N] {
    type Lifted = [T::Lifted; N];

    fn lift(self) -> Self::Lifted {
        self.map(T::lift)
    }
}

#[inlined]
impl<B: Backend, T: Lift<B>> Lift<B> for Vec<T> {
    type Lifted = Vec<T::Lifted>;

    fn lift(self) -> Self::Lifted {
        self.into_iter().map(T::lift).collect()
    }
}

#[inlined]
impl<B: Backend, T: Lift<B>> Lift<B> for Option<T> {
    type Lifted = Maybe<B, T::Lifted>;

    fn lift(self) -> Self::Lifted {
        if let Some(value) = self { Some(value.lift()).into() } else { Maybe::none() }
    }
}

#[inlined]
impl<B: Backend, T: Select<B>> Lift<B> for Maybe<B, T> {
    type Lifted = Self;

    fn lift(self) -> Self {
        self
    }
}

/// The first value of a variable that later depends on the sample.
#[derive(Debug)]
pub struct Lifter<B, T>(pub PhantomData<B>, pub T);

#[inlined]
impl<B: Backend, T: Lift<B>> Lifter<B, T> {
    pub fn lift(self) -> T::Lifted {
        self.1.lift()
    }
}

/// A value without a per-sample form stays as it is. Changing it under a mask is refused later.
pub trait KeepAsIs<T> {
    fn lift(self) -> T;
}

#[inlined]
impl<B, T> KeepAsIs<T> for Lifter<B, T> {
    fn lift(self) -> T {
        self.1
    }
}

#[inline(always)]
pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// A value on its way into a place of type `P`.
#[derive(Debug)]
pub struct Store<P, V>(pub PhantomData<P>, pub V);

#[inlined]
impl<T> Store<T, T> {
    pub fn convert(self) -> T {
        self.1
    }
}

/// The second choice: the types differ, so the value is lifted.
pub trait LiftStore<P, V>: Into<Store<P, V>> {
    #[inline(always)]
    fn convert<B: Backend>(self) -> P
    where
        P: Select<B>,
        V: Lift<B, Lifted = P>,
    {
        self.into().1.lift()
    }
}

impl<P, V> LiftStore<P, V> for Store<P, V> {}

/// A type that a literal of type `L` can stand for.
pub trait Literal<L> {
    fn literal(value: L) -> Self;
}

macro_rules! literals {
    ($($literal:ty: $Varying:ident, $($plain:ty)*;)*) => {$(
        #[inlined]
        impl<B: Backend> Literal<$literal> for $Varying<B> {
            fn literal(value: $literal) -> Self {
                value.into()
            }
        }
        $(
            #[inlined]
            impl Literal<$literal> for $plain {
                fn literal(value: $literal) -> Self {
                    value as $plain
                }
            }
        )*
    )*};
}

literals! {
    f64: Real, f32 f64;
    bool: Mask, bool;
    i8: Count, u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
}

/// The operand of `as`.
#[derive(Debug)]
pub struct Cast<T>(pub T);

/// A cast of a plain value is done by a closure, so that it stays Rust's own.
pub trait PlainCast<T>: Into<Cast<T>> {
    #[inline(always)]
    fn to_float<U>(self, cast: impl FnOnce(T) -> U) -> U {
        cast(self.into().0)
    }
    #[inline(always)]
    fn to_integer<U>(self, cast: impl FnOnce(T) -> U) -> U {
        cast(self.into().0)
    }
}

impl<T> PlainCast<T> for Cast<T> {}

#[inlined]
impl<B: Backend> Cast<Real<B>> {
    pub fn to_float(self, _: impl FnOnce(f64) -> f64) -> Real<B> {
        self.0
    }

    #[track_caller]
    pub fn to_integer<U: Integer>(self, _: impl FnOnce(f64) -> U) -> Count<B> {
        let whole = self.0.clamp(U::RANGE.0, U::RANGE.1).trunc() + 0.0;
        Count(whole.is_nan_unrecorded().select(0.0, whole))
    }
}

#[inlined]
impl<B: Backend> Cast<Count<B>> {
    pub fn to_float(self, _: impl FnOnce(u8) -> f64) -> Real<B> {
        self.0.0
    }

    pub fn to_integer<U: Integer>(self, _: impl FnOnce(u8) -> U) -> Count<B> {
        self.0
    }
}

#[inlined]
impl<B: Backend> Cast<Mask<B>> {
    pub fn to_float(self, _: impl FnOnce(u8) -> f64) -> Real<B> {
        self.0.into()
    }

    pub fn to_integer<U: Integer>(self, _: impl FnOnce(u8) -> U) -> Count<B> {
        Count(self.0.into())
    }
}
