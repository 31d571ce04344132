//! The one interface behind every kind of loss.

pub(crate) mod cancel;
mod closures;
mod command;
mod generic;

use std::ops::ControlFlow;

pub use closures::{Batched, Noisy, Outputs, Points, Stream, WithGradient};
pub use command::{Command, end_all_programs};
pub use generic::{Program, ScalarProgram, Signature};
use mollifier_real::run::{Answers, Batch, Body, Failure, Site, Source};

use crate::executor::SampleLayout;
use crate::gpu::Accelerator;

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
    /// Whether it runs on a GPU, where only plans can be summed.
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

/// Keeps other crates from implementing [`Loss`].
pub trait Sealed {}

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
pub trait Loss: Sync + Sealed {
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

    #[doc(hidden)]
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure>;

    #[doc(hidden)]
    fn batch_size(&self) -> BatchSize {
        BatchSize::Points(1)
    }

    /// Says that the next batches are the points of this stage, or that the stage is over. A cluster starts on them all.
    #[doc(hidden)]
    fn prefetch(&self, _stage: Option<&dyn Fn() -> SampleLayout>) {}

    /// Lends the loss on the recording back end, if it offers conditions.
    #[doc(hidden)]
    fn recordable(&self, _borrower: &mut dyn FnMut(Body<'_>)) {}

    /// Tells it what a recorded run gave, since that does not pass through [`evaluate`](Self::evaluate).
    #[doc(hidden)]
    fn note_recording(&self, _point: &[f64], _values: &[f64]) {}

    /// Tells it of work that did not pass through [`evaluate`](Self::evaluate), in a recording or on a GPU. It cancels
    /// the estimate by returning `Break`.
    #[doc(hidden)]
    fn charge(&self, _evaluations: u64, _cost: u64) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// The loss as C, or why it cannot be.
    #[doc(hidden)]
    fn trace(&self, _inputs: usize, _gradients: bool) -> Result<Source, String> {
        Err("only a function over `Real<B>` under #[branchy] can".to_owned())
    }

    #[doc(hidden)]
    fn accelerator(&self) -> Option<&Accelerator> {
        None
    }

    /// Says whether the next points lie beyond the samples, where it may fail without ending the estimate.
    #[doc(hidden)]
    fn set_tentative(&self, _is_tentative: bool) {}

    /// A place where it computes outside `#[branchy]`.
    #[doc(hidden)]
    fn unannotated(&self, _point: &[f64], _lap_limit: u64) -> Option<Site> {
        None
    }
}

impl std::fmt::Debug for dyn Loss + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Loss").field("inputs", &self.inputs()).field("outputs", &self.outputs()).finish_non_exhaustive()
    }
}
