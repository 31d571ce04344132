//! Checks that exist only for their compile errors. The macro puts them in code that never runs.

use std::panic::{RefUnwindSafe, UnwindSafe};

use super::On;
use crate::{Backend, Count, Mask, Real};

/// Code after a call of this is type-checked, but borrows and moves nothing.
pub fn unreachable() -> ! {
    unreachable!("the macro calls this only under `if false`")
}

/// A value from outside an arm, which the arm uses but does not merge. It must offer no way to change anything.
#[derive(Debug)]
pub struct Inert<'a, C, T: ?Sized>(pub On<C>, pub &'a T);

impl<T: ?Sized> Inert<'_, bool, T> {
    pub fn check(self) {}
}

/// A `&mut` that the arm merges needs no check.
impl<C, T: ?Sized> Inert<'_, C, &mut T> {
    pub fn unless_mut(self) -> Inert<'static, bool, ()> {
        Inert(On(true), &())
    }
}

/// The second choice of `unless_mut`.
pub trait NotMut: Sized {
    fn unless_mut(self) -> Self {
        self
    }
}

impl<C, T: ?Sized> NotMut for Inert<'_, C, T> {}

// `&mut` is not `Clone`, and `Cell` is not `Sync`.
impl<B: Backend, T: Clone + Sync> Inert<'_, Mask<B>, T> {
    pub fn check(self) {}
}

/// The second choice. `&mut` is not `UnwindSafe`, and `Cell` is not `RefUnwindSafe`.
pub trait Unshared: Sized {
    fn check(self) {}
}

impl<B: Backend, T: UnwindSafe + RefUnwindSafe + ?Sized> Unshared for Inert<'_, Mask<B>, T> {}

#[diagnostic::on_unimplemented(
    message = "a sample-dependent branch could change shared state through this `{Self}`",
    label = "it may hold a `&mut` or a `Cell`",
    note = "pass a mutable reference as `&mut *r`, so that `#[branchy]` sees it; give a generic type a `Sync` bound and pass it by reference",
    note = "for anything else, write the loss without `#[branchy]`, as a `ScalarObjective`"
)]
pub trait Harmless {}

/// The last choice, which only gives the error.
pub trait NotInert<T: ?Sized>: Sized {
    fn check(self)
    where
        T: Harmless,
    {
    }
}

impl<B: Backend, T: ?Sized> NotInert<T> for &Inert<'_, Mask<B>, T> {}

#[diagnostic::on_unimplemented(
    message = "a sample-dependent branch cannot change the length of a collection",
    label = "samples that run together share its length",
    note = "keep a fixed length, and mark the entries in use with a `Mask<B>` or a `Count<B>`",
    note = "for queues and heaps, write the loss without `#[branchy]`, as a `ScalarObjective`"
)]
pub trait Resizes {}

#[diagnostic::do_not_recommend]
impl Resizes for On<bool> {}

#[inline(always)]
pub fn keeps_length(_: impl Resizes) {}

#[diagnostic::on_unimplemented(
    message = "this condition differs from sample to sample, so it cannot be a `match` guard or a filter here",
    note = "move it into the arm or the loop, as an `if`"
)]
pub trait PlainCondition {
    fn get(self) -> bool;
}

impl PlainCondition for bool {
    #[inline(always)]
    fn get(self) -> bool {
        self
    }
}

#[inline(always)]
pub fn plain_condition(condition: impl PlainCondition) -> bool {
    condition.get()
}

#[diagnostic::on_unimplemented(
    message = "this number differs from sample to sample, so it cannot be an index or a bound of a range",
    note = "read a table with `lookup(&table, position)`; loop over every index and test `if i == position`; or count with `while`",
    note = "if it is the same for all samples, give its variable a type, as in `let mut i: usize = 0`"
)]
pub trait PlainIndex {}

#[diagnostic::on_unimplemented(
    message = "samples would leave this loop at different points of a borrowed iterator",
    note = "loop over the iterator itself, or over indices"
)]
pub trait OwnedIterator {}

/// A value whose type some position may refuse.
#[derive(Debug)]
pub struct TypeCheck<T>(pub T);

/// A number that differs from sample to sample.
pub trait VaryingNumber {}

impl<B> VaryingNumber for Real<B> {}
impl<B> VaryingNumber for Count<B> {}

impl<T: VaryingNumber> TypeCheck<T> {
    pub fn index(self) -> usize
    where
        T: PlainIndex,
    {
        unreachable()
    }
}

impl<B: Backend> TypeCheck<&Count<B>> {
    /// A literal on the left of this value. Rust could not tell the result's type from an untyped one.
    #[inline(always)]
    pub fn beside(self, literal: i64) -> Count<B> {
        literal.into()
    }
}

impl<I: Iterator> TypeCheck<&mut I> {
    pub fn iterable(self) -> I
    where
        I: OwnedIterator,
    {
        unreachable()
    }
}

/// The second choice, which accepts the value.
pub trait AnyType<T>: Into<TypeCheck<T>> {
    #[inline(always)]
    fn index(self) -> T {
        self.into().0
    }
    #[inline(always)]
    fn beside<L>(self, literal: L) -> L {
        literal
    }
    #[inline(always)]
    fn iterable(self) -> T {
        self.into().0
    }
}

impl<T> AnyType<T> for TypeCheck<T> {}

/// A value of any type, in code that never runs.
pub fn unreachable_value<T>() -> T {
    unreachable()
}
