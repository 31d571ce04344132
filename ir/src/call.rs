//! Calls to compiled code that brings its own derivatives and conditions.

use std::fmt;
use std::panic::Location;

use crate::interpreter::Recorded;
use crate::op::Purpose;
use crate::{Place, Program};

/// A function of reals outside the program, such as a step of a simulation. The same point must always give the same
/// results, whatever other points come with it.
///
/// In each table, entry `j` of point `i` is at `j·points.len + i`.
pub trait Callee: fmt::Debug + Send + Sync {
    fn inputs(&self) -> usize;
    fn outputs(&self) -> usize;
    /// About how many operations one point takes.
    fn operations(&self) -> f64;

    fn evaluate(&self, points: &Points<'_>, outputs: &mut [f64]) -> Answer;
    /// Writes the gradient of each point's sum of `weights` times outputs, given the `outputs` that it has.
    fn pull_back(&self, points: &Points<'_>, outputs: &[f64], weights: &[f64], gradients: &mut [f64]) -> Answer;
    /// Evaluates, and fills the empty `records` with the conditions of each point. Their sources are from
    /// [`Recorded::CALLED`] up.
    fn record(&self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer;
    /// Writes the gradient of the margin of each point's condition with the number in `indices`.
    fn margin_gradients(&self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer;

    /// The same function as a program that has what the `purpose` needs, for a kernel, or why there is none.
    fn program(&self, purpose: Purpose) -> Result<Program, String>;
    /// Whether it was cut out of its caller. Its conditions then keep their own places, and do not take the call's.
    fn is_subroutine(&self) -> bool {
        false
    }
}

impl PartialEq for dyn Callee {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::addr_eq(self, other)
    }
}

/// What a [`Callee`] is called on. There is at least one point.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    pub numbers: &'a [f64],
    pub len: usize,
    /// Whether the program runs in `f32`.
    pub is_single: bool,
    /// That of the call.
    pub place: Place,
}

/// A point at which a [`Callee`] has no result. Then none of the others has one either.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub point: usize,
    pub message: String,
}

/// If a [`Callee`] may have jumped where it has no condition, it says where.
pub type Answer = Result<Option<&'static Location<'static>>, Refusal>;

/// Which entry of [`Data::callees`](crate::Data::callees) is called, and what for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: usize,
    pub purpose: Purpose,
}

impl Purpose {
    /// The lengths of the target and of the source.
    pub(crate) fn lengths(self, callee: &dyn Callee) -> [usize; 2] {
        let inputs = callee.inputs();
        let outputs = callee.outputs();
        match self {
            Self::Value => [outputs, inputs],
            Self::Adjoint => [inputs, inputs + 2 * outputs],
            Self::Record => [outputs, inputs + 1],
            Self::Watch => [outputs + 2, inputs + 1],
            Self::WatchAdjoint => [inputs + 1, inputs + 1 + 2 * (outputs + 2)],
        }
    }

    /// That whose source is this one's, then its target, and then a weight for each entry of that.
    pub(crate) fn adjoint(self) -> Option<Self> {
        match self {
            Self::Value => Some(Self::Adjoint),
            Self::Watch => Some(Self::WatchAdjoint),
            Self::Adjoint | Self::Record | Self::WatchAdjoint => None,
        }
    }
}
