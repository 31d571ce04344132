//! Saving what an arm may change, and undoing the change for the samples that did not take the arm.

use std::borrow::Borrow;
use std::sync::Arc;

use mollifier_macros::inlined;

use super::{On, Same};
use crate::backend::Machine;
use crate::select::{Visitor, blend_slices, duplicate_slice};
use crate::{Backend, Mask, Real, Select, pool};

/// A [`Select`], or a slice of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is shared by all samples, so a sample-dependent branch cannot change it",
    label = "this may change under a condition that differs from sample to sample",
    note = "use `Real<B>` for a number, `Mask<B>` for a flag and `Count<B>` for a counter, and `#[derive(Select)]` on a struct",
    note = "if a method only reads, call it as `(&value).method()`",
    note = "for anything else, write the loss without `#[branchy]`, as a `ScalarObjective`"
)]
pub trait Place<B: Backend> {
    type Saved;

    fn save(&self) -> Self::Saved;
    fn restore(&mut self, keep: Mask<B>, saved: Self::Saved) -> bool;
    fn show(&mut self, visitor: &mut impl Visitor<B>);
}

#[inlined]
#[diagnostic::do_not_recommend]
impl<B: Backend, T: Select<B>> Place<B> for T {
    type Saved = T;

    fn save(&self) -> T {
        self.duplicate()
    }
    fn restore(&mut self, keep: Mask<B>, mut saved: T) -> bool {
        self.blend(keep, &mut saved)
    }
    fn show(&mut self, visitor: &mut impl Visitor<B>) {
        self.visit(visitor);
    }
}

#[inlined]
#[diagnostic::do_not_recommend]
impl<B: Backend, T: Select<B>> Place<B> for [T] {
    type Saved = Vec<T>;

    fn save(&self) -> Vec<T> {
        duplicate_slice(self)
    }
    fn restore(&mut self, keep: Mask<B>, mut saved: Vec<T>) -> bool {
        let agree = blend_slices(self, keep, &mut saved);
        pool::give(saved);
        agree
    }
    fn show(&mut self, visitor: &mut impl Visitor<B>) {
        self.iter_mut().for_each(|item| item.visit(visitor));
    }
}

/// Whether two plain fields agree. A NaN agrees with a NaN.
#[inline(always)]
#[expect(clippy::eq_op, reason = "only a value that holds a NaN differs from itself")]
pub fn same_plain<T: PartialEq + ?Sized>(a: &T, b: &T) -> bool {
    a == b || (a != a && b != b)
}

struct Carry;

impl<B: Backend> Visitor<B> for Carry {
    fn fills(&self) -> bool {
        true
    }
    fn reals(&mut self, reals: &mut [Real<B>]) {
        B::carry(reals);
    }
    fn mask(&mut self, mask: &mut Mask<B>) {
        B::Plain::carry_bits(&mut mask.0);
    }
}

/// A place that is certainly written.
#[inlined]
impl On<bool> {
    pub fn save<T: ?Sized>(self, _: &mut T) {}
    pub fn restore<T: ?Sized>(self, _: &mut T, (): ()) {}
    pub fn carry<T: ?Sized>(self, _: &mut T) {}
}

#[inlined]
impl<B: Backend> On<Mask<B>> {
    pub fn save<T: Place<B> + ?Sized>(self, place: &mut T) -> Saved<T::Saved> {
        // Copying buffers is worth a test; for a few registers, the test would cost more than it saves.
        Saved(if std::mem::needs_drop::<T::Saved>() && B::Plain::all(self.0.0) { None } else { Some(place.save()) })
    }

    #[track_caller]
    pub fn restore<T: Place<B> + ?Sized>(self, place: &mut T, saved: Saved<T::Saved>) {
        if let Some(saved) = saved.0 {
            self.expect_agreement(place.restore(self.0, saved));
        }
    }

    pub fn carry<T: Place<B> + ?Sized>(self, place: &mut T) {
        place.show(&mut Carry);
    }
}

#[derive(Debug)]
pub struct Saved<T>(Option<T>);

/// A place that a method may or may not write. Behind a shared reference there is nothing to save, so the place is
/// `None` and the condition becomes a `bool`; the rest of the path is still type-checked, but never followed.
#[derive(Debug)]
pub struct Reach<'a, C, T: ?Sized>(pub On<C>, pub Option<&'a mut T>);

#[inlined]
impl<'a, C, T: ?Sized> Reach<'a, C, T> {
    fn frozen<U: ?Sized>() -> Reach<'a, bool, U> {
        Reach(On(true), None)
    }

    pub fn step<U: ?Sized>(self, into: impl FnOnce(&'a mut T) -> &'a mut U) -> Reach<'a, C, U> {
        Reach(self.0, self.1.map(into))
    }
}

#[inlined]
impl<'a, C, T: ?Sized> Reach<'a, C, &T> {
    pub fn open(self) -> Reach<'a, bool, T> {
        Self::frozen()
    }
}

#[inlined]
impl<'a, C, T: ?Sized> Reach<'a, C, Arc<T>> {
    pub fn open(self) -> Reach<'a, bool, T> {
        Self::frozen()
    }
}

#[inlined]
impl<'a, C, T: ?Sized> Reach<'a, C, &mut T> {
    pub fn open(self) -> Reach<'a, C, T> {
        Reach(self.0, self.1.map(|place| &mut **place))
    }
}

/// A place that is no reference needs no opening.
pub trait Opened: Sized {
    #[inline(always)]
    fn open(self) -> Self {
        self
    }
}

impl<C, T: ?Sized> Opened for Reach<'_, C, T> {}

/// Chosen only if a variable that is not declared `mut` is itself a `&mut`.
pub trait ReachMut {
    #[inline(always)]
    fn __reach<C>(&mut self, on: On<C>) -> Reach<'_, C, Self> {
        Reach(on, Some(self))
    }
}

pub trait ReachRef {
    #[inline(always)]
    fn __reach<C>(&self, _: On<C>) -> Reach<'_, bool, Self> {
        Reach(On(true), None)
    }
}

impl<T: ?Sized> ReachMut for T {}
impl<T: ?Sized> ReachRef for T {}

#[inlined]
impl<T: ?Sized> Reach<'_, bool, T> {
    pub fn save(self) {}
    pub fn restore(self, (): ()) {}
    pub fn save_written(self) {}
    pub fn restore_written(self, (): ()) {}
    pub fn carry(self) {}
}

/// A place that is certainly written may not be plain.
#[inlined]
impl<'a, B: Backend, T: ?Sized> Reach<'a, Mask<B>, T> {
    pub fn save_written<P: Place<B> + ?Sized + 'a>(self) -> Saved<P::Saved>
    where
        Self: Same<Reach<'a, Mask<B>, P>>,
    {
        self.same().save()
    }

    #[track_caller]
    pub fn restore_written<P: Place<B> + ?Sized + 'a>(self, saved: Saved<P::Saved>)
    where
        Self: Same<Reach<'a, Mask<B>, P>>,
    {
        self.same().restore(saved);
    }
}

#[inlined]
impl<B: Backend, T: Place<B> + ?Sized> Reach<'_, Mask<B>, T> {
    pub fn save(self) -> Saved<T::Saved> {
        if let Some(place) = self.1 { self.0.save(place) } else { Saved(None) }
    }

    #[track_caller]
    pub fn restore(self, saved: Saved<T::Saved>) {
        if let Some(place) = self.1 {
            self.0.restore(place, saved);
        }
    }

    pub fn carry(self) {
        if let Some(place) = self.1 {
            self.0.carry(place);
        }
    }
}

/// Plain data whose method may only have read it. Comparing afterwards tells.
pub trait ComparePlain {
    type Saved;

    fn save(self) -> Self::Saved;
    #[track_caller]
    fn restore(self, saved: Self::Saved);
    fn carry(self);
}

#[inlined]
impl<B: Backend, T: ToOwned + PartialEq + ?Sized> ComparePlain for Reach<'_, Mask<B>, T> {
    type Saved = Option<T::Owned>;

    fn save(self) -> Self::Saved {
        self.1.map(|place| T::to_owned(place))
    }
    fn restore(self, saved: Self::Saved) {
        if let (Some(place), Some(saved)) = (self.1, saved) {
            self.0.expect_agreement(same_plain::<T>(place, saved.borrow()));
        }
    }
    fn carry(self) {}
}

/// The last choice, which only gives the error.
pub trait Unmergeable<B: Backend, T: ?Sized>: Sized {
    fn save(self)
    where
        T: Place<B>,
    {
    }
    fn restore(self, (): ()) {}
    fn carry(self) {}
}

impl<B: Backend, T: ?Sized> Unmergeable<B, T> for &Reach<'_, Mask<B>, T> {}
