//! Entering an arm, and joining the values of two.

use std::ops::{BitAnd, Not};
use std::panic::Location;

use mollifier_macros::inlined;

use super::{Lift, Same};
use crate::backend::Machine;
use crate::session::{self, Incident};
use crate::{Backend, Mask, Select};

#[diagnostic::on_unimplemented(message = "a condition must be a `bool` or a `Mask`, not `{Self}`")]
pub trait Condition: Copy + Not<Output = Self> + BitAnd<Output = Self> + From<bool> {
    /// Whether it is a tracer's mask.
    const TRACED: bool;
    /// Whether it can differ from sample to sample.
    const VARIES: bool;

    fn enter(self) -> Option<u64>;
    fn leave(scope: u64);
}

#[inlined]
impl Condition for bool {
    const TRACED: bool = false;
    const VARIES: bool = false;

    fn enter(self) -> Option<u64> {
        self.then_some(0)
    }
    fn leave(_: u64) {}
}

#[inlined]
impl<B: Backend> Condition for Mask<B> {
    const TRACED: bool = B::Plain::TRACING;
    const VARIES: bool = true;

    fn enter(self) -> Option<u64> {
        B::Plain::enter(self.0)
    }
    fn leave(scope: u64) {
        B::Plain::leave(scope);
    }
}

/// The condition of an arm.
#[derive(Clone, Copy, Debug)]
pub struct On<C>(pub C);

#[inline(always)]
pub fn on<C: Condition>(condition: C) -> On<C> {
    On(condition)
}

#[inlined]
impl<C: Condition> On<C> {
    pub fn enter(self) -> Option<u64> {
        self.0.enter()
    }

    pub fn leave(self, scope: u64) {
        C::leave(scope);
    }

    pub fn negated(self) -> Self {
        Self(!self.0)
    }

    pub fn and<D>(self, other: On<D>) -> On<<C as BitAnd<D>>::Output>
    where
        C: BitAnd<D>,
    {
        On(BitAnd::<D>::bitand(self.0, other.0))
    }

    /// `self && right`, where `right` is `None` if no sample needed it.
    pub fn and_then<D: Condition>(self, right: Option<D>) -> <C as BitAnd<D>>::Output
    where
        C: BitAnd<D>,
    {
        BitAnd::<D>::bitand(self.0, right.unwrap_or(false.into()))
    }
}

#[inlined]
impl<B: Backend> On<Mask<B>> {
    /// Notes that samples needed different plain data, unless all of them took the arm.
    #[track_caller]
    pub(super) fn expect_agreement(self, agree: bool) {
        if !agree && !B::Plain::all(self.0.0) {
            let site = Location::caller();
            session::raise(|| Incident::Diverged(site));
        }
    }

    /// The values of the arms that ran, sample by sample.
    #[track_caller]
    pub(crate) fn choose<T: Select<B>>(self, yes: Option<T>, no: Option<T>) -> T {
        match (yes, no) {
            (Some(mut yes), Some(mut no)) => {
                self.expect_agreement(yes.blend(self.0, &mut no));
                yes
            }
            (yes, no) => either(yes, no),
        }
    }
}

#[inline(always)]
fn either<T>(yes: Option<T>, no: Option<T>) -> T {
    yes.or(no).expect("every sample took an arm that fails")
}

/// A condition, and the values of the arms that ran.
#[derive(Debug)]
pub struct Arms<C, Y, N>(pub On<C>, pub Option<Y>, pub Option<N>);

#[inlined]
impl<T> Arms<bool, T, T> {
    pub fn join(self) -> T {
        either(self.1, self.2)
    }
}

#[inlined]
impl<B: Backend, Y, N> Arms<Mask<B>, Y, N> {
    #[track_caller]
    pub fn join<Yes: Lift<B>, No: Lift<B, Lifted = Yes::Lifted>>(self) -> Yes::Lifted
    where
        Self: Same<Arms<Mask<B>, Yes, No>>,
    {
        let Arms(on, yes, no) = self.same();
        on.choose(lifted(yes), lifted(no))
    }
}

#[inlined]
impl<C, Y> Arms<C, Y, ()> {
    /// The value of the only arm that does not panic.
    pub fn survivor(self) -> Y {
        either(self.1, None)
    }
}

/// `Option::map` may stay out of line.
#[inline(always)]
#[expect(clippy::manual_map, reason = "see above")]
fn lifted<B: Backend, T: Lift<B>>(value: Option<T>) -> Option<T::Lifted> {
    if let Some(value) = value { Some(value.lift()) } else { None }
}

/// Joins arms of different types under a plain condition, such as a `Real` and an `f64`.
pub trait LiftArms<Y, N>: Into<Arms<bool, Y, N>> {
    #[inline(always)]
    fn join<B: Backend>(self) -> Y::Lifted
    where
        Y: Lift<B>,
        N: Lift<B, Lifted = Y::Lifted>,
    {
        let Arms(_, yes, no) = self.into();
        either(lifted(yes), lifted(no))
    }
}

impl<Y, N> LiftArms<Y, N> for Arms<bool, Y, N> {}
