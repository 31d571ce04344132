//! What the code that `#[branchy]` writes calls.
//!
//! The macro cannot see types, so it leaves the choices that depend on them to method lookup: an inherent method wins
//! over a trait's method on the same value, which wins over a trait's method on a reference to it. A condition is a
//! `bool`, under which anything goes, or a `Mask`, under which every change must be merged sample by sample.

mod compare;
mod condition;
mod convert;
mod loops;
mod options;
mod places;
mod refusals;

pub use std::marker::PhantomData;

pub use compare::Pair;
pub use condition::{Arms, On, on};
pub(crate) use convert::lift_to_self;
pub use convert::{Cast, Lift, Lifter, Literal, Store, type_of};
pub use loops::{Gate, Laps, LoopMark, all, any};
pub use options::{Split, none_like, option_of};
pub use places::{Reach, same_plain};
pub use refusals::{Inert, TypeCheck, keeps_length, plain_condition, unreachable, unreachable_value};

use crate::backend::Machine;
pub use crate::backends::rules::{Results, is_constant, takes_rules};
use crate::backends::survey::{self, Lines};
pub use crate::select::{Slot, Visitor};
pub use crate::trace::{Invocation, Subroutine};
pub use crate::{Backend, Mask, Maybe, Select, fail};

/// The traits whose methods are the second and third choices.
pub mod choices {
    pub use super::compare::{PlainPair as _, VaryingRight as _};
    pub use super::condition::LiftArms as _;
    pub use super::convert::{KeepAsIs as _, LiftStore as _, PlainCast as _};
    pub use super::places::{ComparePlain as _, Opened as _, ReachMut as _, ReachRef as _, Unmergeable as _};
    pub use super::refusals::{AnyType as _, NotInert as _, NotMut as _, Unshared as _};
}

/// Gives a method type parameters of its own. Then a missing bound is reported with the trait's message, and not as a
/// method that was not found.
pub trait Same<T> {
    fn same(self) -> T;
}

impl<T> Same<T> for T {
    #[inline(always)]
    fn same(self) -> T {
        self
    }
}

/// Runs `f` with the CPU features that `B` needs.
#[inline(always)]
pub fn vectorize<B: Backend, T>(f: impl FnOnce() -> T) -> T {
    // The scalar recorder's and the tracer's operations are long, and one huge function of them is slow to compile.
    #[inline(never)]
    fn outlined<T>(f: impl FnOnce() -> T) -> T {
        f()
    }
    if B::RECORDING && !B::Plain::HAS_LANES { outlined(f) } else { B::Plain::vectorize(f) }
}

/// The value that the samples left a function or a loop with. It is missing only if a loop was cut short by a failure.
#[inline(always)]
pub fn finished<B: Backend, T: Select<B>>(slot: Slot<T>) -> T {
    slot.0.or_else(T::blank).expect("every sample failed before it had a result")
}

/// Whether a number holds several samples.
#[inline(always)]
pub const fn has_lanes<B: Backend>() -> bool {
    B::Plain::HAS_LANES
}

/// Whether every arm runs once, whatever its condition.
#[inline(always)]
pub const fn tracing<B: Backend>() -> bool {
    B::Plain::TRACING
}

/// Notes that a function under `#[branchy]` runs.
#[inline(always)]
pub fn annotated<B: Backend>(file: &'static str, first: u32, last: u32) {
    if B::RECORDING && !B::Plain::HAS_LANES {
        survey::enter_function(Lines { file, first, last });
    }
}

/// Whether a number's derivative says no more than whether it depends on the inputs, as the recorder's does.
#[inline(always)]
pub const fn follows_dependence<B: Backend>() -> bool {
    B::RECORDING && !B::Plain::TRACING
}
