//! Matching on an `Option` or a [`Maybe`] alike.

use mollifier_macros::inlined;

use crate::{Backend, Mask, Maybe};

/// A type that `None` or `Some(..)` can stand for.
#[diagnostic::on_unimplemented(message = "`None` or `Some(..)` is not a `{Self}`")]
pub trait Optional {
    type Value;

    fn of(option: Option<Self::Value>) -> Self;
}

impl<T> Optional for Option<T> {
    type Value = T;

    #[inline(always)]
    fn of(option: Self) -> Self {
        option
    }
}

impl<B: Backend, T> Optional for Maybe<B, T> {
    type Value = T;

    #[inline(always)]
    fn of(option: Option<T>) -> Self {
        option.into()
    }
}

/// `None` or `Some(..)` as a given type.
#[inline(always)]
pub fn option_of<T: Optional>(_: std::marker::PhantomData<T>, option: Option<T::Value>) -> T {
    T::of(option)
}

/// The `None` of the other arm's type, if the arm that yields `None` ran.
#[inline(always)]
pub fn none_like<T: Optional>(_: &Option<T>, ran: Option<()>) -> Option<T> {
    if ran.is_some() { Some(T::of(None)) } else { None }
}

/// What `Some(pattern)` is matched against: which samples are `Some`, and a value if any is.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an `Option`")]
pub trait Split {
    type Condition;
    type Inner;

    fn split(self) -> (Self::Condition, Option<Self::Inner>);
}

macro_rules! splits {
    ($([$($reference:tt)*] $($view:ident)?;)*) => {$(
        #[inlined]
        #[allow(clippy::extra_unused_lifetimes, reason = "the owned form")]
        impl<'a, T> Split for $($reference)* Option<T> {
            type Condition = bool;
            type Inner = $($reference)* T;

            fn split(self) -> (bool, Option<Self::Inner>) {
                (self.is_some(), self$(.$view())?)
            }
        }

        #[inlined]
        #[allow(clippy::extra_unused_lifetimes, reason = "the owned form")]
        impl<'a, B: Backend, T> Split for $($reference)* Maybe<B, T> {
            type Condition = Mask<B>;
            type Inner = $($reference)* T;

            fn split(self) -> (Mask<B>, Option<Self::Inner>) {
                (if self.value.0.is_some() { self.is_some } else { false.into() }, self.value.0$(.$view())?)
            }
        }
    )*};
}

splits! {
    [];
    [&'a] as_ref;
    [&'a mut] as_mut;
}
