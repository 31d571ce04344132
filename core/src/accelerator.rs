//! A device that sums a whole plan by itself, as the executor sees it.

use std::fmt;
use std::time::Duration;

use mollifier_real::Precision;

use crate::moments::{Layout, Sums};
use crate::noise::Perturbation;
use crate::sampler::Design;
use crate::{Plan, Result, Warning};

/// Makes the noise, evaluates one loss and reduces, so that only the sums come back.
pub trait Accelerator: Sync {
    /// Sums one plan.
    fn sum(&self, launch: &Launch<'_>) -> Result<Launched>;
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
    /// Zero if the kernel was there already.
    pub(crate) compile_time: Duration,
    /// Whether the loss draws random numbers.
    pub(crate) draws: bool,
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each launch, and it is nearly always the large one")]
pub(crate) enum Outcome {
    /// The sums, and what was subtracted from each output.
    Summed(Sums, Vec<f64>),
    /// The first sample that failed.
    Failed(u64),
}
