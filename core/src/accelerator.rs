//! A device that sums a whole plan by itself, and answers large batches, as the executor sees it.

use std::fmt;
use std::time::Duration;

use mollifier_real::Precision;
use mollifier_real::run::{Answers, Batch, Failure, Structured};

use crate::moments::{Layout, Sums};
use crate::noise::Perturbation;
use crate::sampler::Design;
use crate::{Error, Plan, Result, Warning};

/// The cause for a sample that ended there, and does not when it is run again for its message.
pub(crate) const ONLY_ON_THE_GPU: &str = "it failed on the GPU, but not with the CPU's rounding";

/// Runs one loss.
pub trait Accelerator: Sync {
    /// Makes the noise of one plan, evaluates and reduces, so that only the sums come back.
    fn sum(&self, launch: &Launch<'_>) -> Result<Launched>;

    /// Answers a batch as the loss does. If the device is at fault, the cause of the failure is a
    /// [`DeviceFault`].
    fn answer(&self, task: Task<'_>, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure>;

    /// What has gone into its kernels so far.
    fn preparation(&self) -> Preparation;
}

/// Which of a loss's answers are wanted.
#[derive(Clone, Copy, Debug)]
pub enum Task<'a> {
    /// Values, and gradients if the batch asks for them.
    Evaluate,
    /// Values and conditions.
    Record,
    /// At each point, the margin of the condition with this number, and its gradient.
    Margins(&'a [usize]),
    /// Values and terms.
    Terms(&'a Structured),
}

/// An error of the device, on its way through code that knows only a loss's failures.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct DeviceFault(pub(crate) Error);

/// What making kernels has taken and shown.
#[derive(Clone, Debug, Default)]
pub struct Preparation {
    pub(crate) time: Duration,
    pub(crate) warnings: Vec<Warning>,
}

/// One plan to sum.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) design: Design,
    pub(crate) layout: Layout,
    pub(crate) perturbation: &'a Perturbation,
    /// If not, every value is 0.
    pub(crate) evaluates: bool,
    pub(crate) precision: Precision,
    pub(crate) lap_limit: u64,
    /// It is told of so many more finished units, and may cancel.
    pub(crate) count: &'a dyn Fn(u64) -> Result<()>,
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("plan", self.plan).field("design", &self.design).finish_non_exhaustive()
    }
}

/// What came of a [`Launch`].
#[derive(Debug)]
pub struct Launched {
    pub(crate) outcome: Outcome,
    /// Whether the loss draws random numbers.
    pub(crate) draws: bool,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each launch, and it is nearly always the large one")]
pub(crate) enum Outcome {
    /// The sums, and what was subtracted from each output.
    Summed(Sums, Vec<f64>),
    /// The first sample that failed.
    Failed(u64),
}
