//! Running a loss on a GPU.
//!
//! There are two kinds of kernel. In `fused`, the noise, the loss, its derivatives and the reduction are one, and only
//! sums come back. `points` answers batches of given points. A `session` makes and keeps those of one loss.

mod cache;
pub(crate) mod cuda;
mod device_loss;
mod fused;
mod kernel;
mod loaded;
mod origin;
mod pace;
mod points;
mod session;

use std::ops::Deref;
use std::sync::Arc;

pub use cache::Cache;
use cuda::Card;
pub use kernel::{Kernel, THREADS};
use mollifier_real::run::{Answers, Batch, Failure, Precision, Scoring, Structured, Traced, Wanted};
use session::Session;

use crate::accelerator::{Accelerator, Launch, Launched, Preparation, Task};
use crate::loss::Operations;
use crate::loss::{BatchSize, Evaluate};
use crate::{Error, Loss, Offers, Result};

/// What an error is about, if it refuses a loss or one of its kernels.
const LOSS: &str = "this loss";
const KERNEL: &str = "this loss's kernel";

/// Whether a kernel could not be made or did not fit, so that one which asks less of the loss may still run.
pub fn refuses_kernel(error: &Error) -> bool {
    matches!(error, Error::Unsupported { what, .. } if what == LOSS || what == KERNEL)
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::unsupported(LOSS, format!("cannot run on a GPU: {reason}"))
}

fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::unsupported("the GPU", format!("cannot be used: {reason}"))
}

/// The number of the GPU that is called `cuda` or `cuda:N`.
pub fn index_in(name: &str) -> Option<usize> {
    let is_digits = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit());
    if name == "cuda" { Some(0) } else { name.strip_prefix("cuda:").filter(is_digits)?.parse().ok() }
}

/// What makes an image for the driver. Tests have one whose images run on the CPU.
#[doc(hidden)]
pub trait Compiler: Send + Sync {
    /// All that the image depends on besides the source: options and versions.
    fn settings(&self, kernel: &Kernel) -> String;

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>>;
}

/// A loss under `#[branchy]` whose estimates run on an NVIDIA GPU.
///
/// The first estimate of each kind traces the loss and compiles a kernel. Later ones reuse it, at any point, σ, seed
/// and sample count. It holds a reference to the loss, or a box, so the loss's data cannot change behind a kernel.
#[derive(Debug)]
pub struct OnGpu<L> {
    loss: L,
    session: Session,
}

impl<L: Deref<Target: Loss> + Sync> OnGpu<L> {
    /// Opens the first GPU. It is an error if there is none, or if the CUDA driver or NVRTC is missing.
    pub fn new(loss: L) -> Result<Self> {
        Self::numbered(loss, 0)
    }

    /// Opens the GPU with this number, from 0. They are numbered as in PyTorch, after `CUDA_VISIBLE_DEVICES`.
    pub fn numbered(loss: L, index: usize) -> Result<Self> {
        Ok(Self { loss, session: Session::open(index)? })
    }

    #[doc(hidden)]
    pub fn with_card(loss: L, card: Card, compiler: Box<dyn Compiler>, cache: Cache) -> Self {
        Self { loss, session: Session::new(card, compiler, cache) }
    }
}

impl<L: Deref<Target: Loss> + Sync> Accelerator for OnGpu<L> {
    fn sum(&self, launch: &Launch<'_>) -> Result<Launched> {
        self.session.sum(self, launch)
    }

    fn answer(&self, task: Task<'_>, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.session.answer(self, task, batch, answers)
    }

    fn preparation(&self) -> Preparation {
        self.session.preparation()
    }
}

impl<L: Deref<Target: Loss> + Sync> Loss for OnGpu<L> {
    fn inputs(&self) -> Option<usize> {
        self.loss.inputs()
    }

    fn outputs(&self) -> usize {
        self.loss.outputs()
    }

    fn offers(&self) -> Offers {
        Offers { on_gpu: true, ..self.loss.offers() }
    }
}

/// These run on the CPU, for single points, small stages, and the message of a sample that failed on the GPU.
impl<L: Deref<Target: Loss> + Sync> Evaluate for OnGpu<L> {
    fn accelerator(&self) -> Option<&dyn Accelerator> {
        Some(self)
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.loss.evaluate(batch, answers)
    }

    fn batch_size(&self) -> BatchSize {
        self.loss.batch_size()
    }

    fn trace(&self, inputs: usize, wanted: Wanted) -> Result<Traced, String> {
        self.loss.trace(inputs, wanted)
    }

    fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.loss.record(batch, answers)
    }

    fn margin_gradients(&self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
        self.loss.margin_gradients(batch, indices, answers)
    }

    fn may_reach_draws(&self) -> bool {
        self.loss.may_reach_draws()
    }

    fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.loss.score(batch, scoring, answers)
    }

    fn operations(&self, point: &[f64], lap_limit: u64) -> Option<Operations> {
        self.loss.operations(point, lap_limit)
    }

    fn structure(&self, inputs: usize, precision: Precision, most_operations: u32) -> Result<Arc<Structured>, String> {
        self.loss.structure(inputs, precision, most_operations)
    }
}
