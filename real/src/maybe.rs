//! An option that is `Some` for some samples and `None` for others.

use mollifier_macros::inlined;

use crate::runtime::{Lift, on};
use crate::select::{Slot, Visitor};
use crate::{Backend, Mask, Scalar, Select};

/// What an `Option` becomes when a sample-dependent branch decides between `Some` and `None`.
///
/// Under [`#[branchy]`](crate::branchy), write `Some(x)`, `None`, `if let Some(x)`, `let Some(x) .. else` and `match`
/// as usual. Name this type only for a field of a struct or a parameter.
#[derive(Clone, Copy, Debug)]
pub struct Maybe<B: Backend, T> {
    pub(crate) is_some: Mask<B>,
    pub(crate) value: Slot<T>,
}

#[inlined]
impl<B: Backend, T> Maybe<B, T> {
    /// `None` for every sample.
    pub fn none() -> Self {
        None.into()
    }

    /// Which samples have a value.
    pub fn is_some(&self) -> Mask<B> {
        self.is_some
    }

    /// Which samples have none.
    pub fn is_none(&self) -> Mask<B> {
        !self.is_some
    }

    /// The value, or `default` for the samples that have none.
    #[track_caller]
    pub fn unwrap_or(self, default: impl Lift<B, Lifted = T>) -> T
    where
        T: Select<B>,
    {
        on(self.is_some).choose(self.value.0, Some(default.lift()))
    }

    /// Applies `f` for the samples that have a value.
    pub fn map<U>(self, f: impl Fn(T) -> U) -> Maybe<B, U> {
        let condition = on(self.is_some);
        let mut value = None;
        if let Some(inner) = self.value.0
            && let Some(scope) = condition.enter()
        {
            value = Some(f(inner));
            condition.leave(scope);
        }
        Maybe { is_some: self.is_some, value: Slot(value) }
    }
}

#[inlined]
impl<B: Backend, T> Maybe<B, T> {
    /// `f` of the value, or `default` for the samples that have none.
    #[track_caller]
    pub fn map_or<U: Select<B>>(self, default: impl Lift<B, Lifted = U>, f: impl Fn(T) -> U) -> U {
        self.map(f).unwrap_or(default)
    }
}

#[inlined]
impl<B: Backend> Mask<B> {
    /// `Some(value)` where the mask holds, and `None` elsewhere.
    pub fn then_some<T: Lift<B>>(self, value: T) -> Maybe<B, T::Lifted> {
        Maybe { is_some: self, value: Slot(Some(value.lift())) }
    }
}

#[inlined]
impl<B: Backend, T> Default for Maybe<B, T> {
    fn default() -> Self {
        Self::none()
    }
}

#[inlined]
impl<B: Backend, T> From<Option<T>> for Maybe<B, T> {
    fn from(option: Option<T>) -> Self {
        Self { is_some: option.is_some().into(), value: Slot(option) }
    }
}

#[inlined]
impl<B: Scalar, T> From<Maybe<B, T>> for Option<T> {
    fn from(maybe: Maybe<B, T>) -> Self {
        maybe.value.0.filter(|_| maybe.is_some.into())
    }
}

#[inlined]
impl<B: Backend, T: Select<B>> Select<B> for Maybe<B, T> {
    fn duplicate(&self) -> Self {
        Self { is_some: self.is_some, value: self.value.duplicate() }
    }
    fn blend(&mut self, on: Mask<B>, other: &mut Self) -> bool {
        self.is_some.blend(on, &mut other.is_some) & self.value.blend(on, &mut other.value)
    }
    fn visit(&mut self, visitor: &mut impl Visitor<B>) {
        self.is_some.visit(visitor);
        self.value.visit(visitor);
    }
    fn blank() -> Option<Self> {
        Some(Self { is_some: false.into(), value: Slot(T::blank()) })
    }
}
