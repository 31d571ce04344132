//! The one interface behind every kind of loss.

pub(crate) mod cancel;
mod closures;
mod command;
mod generic;
mod interpreted;

use std::sync::Arc;

pub use closures::{Batched, Noisy, Outputs, Points, Stream, WithGradient};
pub use command::{Command, end_all_programs};
pub use generic::{Program, ScalarProgram, Signature};
pub use interpreted::Interpreted;
use mollifier_real::run::{Answers, Batch, Failure, Precision, Scoring, Site, Structured, Traced, Wanted};

use crate::accelerator::Accelerator;

/// What a loss says of one run.
#[derive(Clone, Copy, Debug)]
pub struct Operations {
    /// How many operations it has.
    pub count: f64,
    /// Whether a batch runs them on lanes.
    pub on_lanes: bool,
    /// Whether it is a program of the IR already, which keeps what the passes find.
    pub is_program: bool,
}

/// What a loss can give besides values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offers {
    /// Whether it has derivatives.
    pub gradients: bool,
    /// Whether its conditions can be recorded.
    pub conditions: bool,
    /// Whether it can compute in `f32`.
    pub single_precision: bool,
    /// Whether it says that it draws random numbers.
    pub noise: bool,
    /// Whether it runs on a GPU.
    pub on_gpu: bool,
}

/// How a batch is best cut for threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchSize {
    /// Into multiples of this many points, if they turn out to be slow.
    Points(usize),
    /// Into one piece for each thread, since each piece has to start something.
    Thread,
}

impl BatchSize {
    /// Never cut.
    pub const WHOLE: Self = Self::Points(usize::MAX);
}

/// Anything that can be smoothed. The trait is sealed; these implement it:
///
/// | Type | For |
/// |---|---|
/// | `Fn(&[f64]) -> impl` [`Outputs`] | any closure or function |
/// | [`Noisy`], [`WithGradient`], [`Batched`] | one that draws, has its own gradient, or takes many points |
/// | [`Command`] | an outside program |
/// | [`ScalarProgram`] | a function over `Real<B>` in any Rust |
/// | [`Program`] | a function over `Real<B>` under `#[branchy]` |
/// | [`OnGpu`](crate::OnGpu) | a `Program` on a GPU |
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a loss",
    note = "give a closure its type, as in `|x: &[f64]| ..`; wrap a generic function in `program!` and an `Objective` in `Program::new`"
)]
pub trait Loss: Sync + Evaluate {
    /// How many inputs it takes, if that is fixed.
    fn inputs(&self) -> Option<usize> {
        None
    }

    /// How many outputs it has.
    fn outputs(&self) -> usize;

    /// What it can give besides values.
    fn offers(&self) -> Offers {
        Offers::default()
    }
}

/// What the executor asks of a loss. Users cannot name this trait, which seals [`Loss`].
pub trait Evaluate {
    /// The way back from a `&dyn Loss` to the device that [`OnGpu`](crate::OnGpu) has paired it with.
    fn accelerator(&self) -> Option<&dyn Accelerator> {
        None
    }

    /// Evaluates a batch on the calling thread. After a failure, the answers before the failing point hold.
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure>;

    /// How its batches are best cut for threads.
    fn batch_size(&self) -> BatchSize {
        BatchSize::Points(1)
    }

    /// The loss as a program of the IR, or why it cannot be.
    fn trace(&self, _inputs: usize, _wanted: Wanted) -> Result<Traced, String> {
        Err("only a function over `Real<B>` under #[branchy] can".to_owned())
    }

    /// Evaluates a batch in `f64` without gradients, and writes each point's conditions, if it offers them.
    fn record(&self, _batch: &Batch<'_>, _answers: &mut Answers) -> Result<(), Failure> {
        Err(no_conditions())
    }

    /// Answers as a loss with gradients would whose only output at point `i` is the margin of its condition number
    /// `indices[i]`. The margin has the same bits as in [`record`](Self::record). A point without that condition fails.
    fn margin_gradients(&self, _batch: &Batch<'_>, _indices: &[usize], _answers: &mut Answers) -> Result<(), Failure> {
        Err(no_conditions())
    }

    /// What one run at `point` does, if it can tell.
    fn operations(&self, _point: &[f64], _lap_limit: u64) -> Option<Operations> {
        None
    }

    /// Its terms and affine conditions, or why it has none. If that takes a trace, it has at most `most_operations`.
    fn structure(
        &self,
        _inputs: usize,
        _precision: Precision,
        _most_operations: u32,
    ) -> Result<Arc<Structured>, String> {
        Err("it is neither under #[branchy] nor under Python's `branchy`".to_owned())
    }

    /// Whether an input may reach the parameter of a draw, for all that is known without running it.
    fn may_reach_draws(&self) -> bool {
        false
    }

    /// Evaluates a batch in `f64` with its draws scored, if it offers conditions.
    fn score(&self, _batch: &Batch<'_>, _scoring: &Scoring<'_>, _answers: &mut Answers) -> Result<(), Failure> {
        Err(no_conditions())
    }

    /// A place where it computes outside `#[branchy]`.
    fn unannotated(&self, _point: &[f64], _lap_limit: u64) -> Option<Site> {
        None
    }
}

pub(crate) fn no_conditions() -> Failure {
    Failure { index: 0, cause: "it has no conditions to record".into() }
}

impl std::fmt::Debug for dyn Loss + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loss").field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish_non_exhaustive()
    }
}
