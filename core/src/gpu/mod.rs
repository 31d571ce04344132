//! Running a loss on a GPU: the noise, the loss, its derivatives and the reduction are one kernel.

mod cache;
pub(crate) mod cuda;
mod device_loss;
mod fused;
mod kernel;
mod loaded;
mod pace;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use cache::Cache;
use cuda::{Card, Driver, Search};
use device_loss::DeviceLoss;
pub use kernel::{Kernel, THREADS};
use loaded::Loaded;
use mollifier_real::run::{Answers, Batch, Failure, Mode};

use crate::accelerator::{Accelerator, Launch, Launched};
use crate::loss::Evaluate;
use crate::{Error, Loss, Offers, Result, Warning};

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

struct Compiled {
    kernel: Loaded,
    warnings: Vec<Warning>,
}

/// A card, and the kernels that were compiled for one loss on it.
struct Gpu {
    card: Arc<Card>,
    compiler: Box<dyn Compiler>,
    cache: Cache,
    kernels: Mutex<HashMap<fused::Variant, Compiled>>,
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gpu").field("name", &self.card.properties.name).finish_non_exhaustive()
    }
}

impl Gpu {
    fn new(card: Card, compiler: Box<dyn Compiler>, cache: Cache) -> Self {
        Self { card: Arc::new(card), compiler, cache, kernels: Mutex::default() }
    }

    fn open(index: usize) -> Result<Self> {
        let driver = Driver::find().map_err(unavailable)?;
        let properties = driver.properties(index).map_err(unavailable)?;
        let toolchain =
            Search::from_environment().choose(properties.capability, driver.version).map_err(unavailable)?;
        Ok(Self::new(Card::open(driver, properties)?, Box::new(toolchain), Cache::from_environment()))
    }

    fn sum(&self, loss: &dyn Loss, launch: &Launch<'_>) -> Result<Launched> {
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        let mut compile_time = Duration::ZERO;
        let compiled = match kernels.entry(launch.variant()?) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let start = Instant::now();
                let compiled = self.compile(loss, launch, unknown.key())?;
                compile_time = start.elapsed();
                unknown.insert(compiled)
            }
        };
        let outcome = launch.sum_with(&mut compiled.kernel);
        let outcome = compiled.kernel.rest(outcome)?;
        Ok(Launched { outcome, compile_time, draws: compiled.kernel.draws, warnings: compiled.warnings.clone() })
    }

    fn compile(&self, loss: &dyn Loss, launch: &Launch<'_>, variant: &fused::Variant) -> Result<Compiled> {
        let refusal = |reason: String| Error::unsupported("this loss", format!("cannot run on a GPU: {reason}"));
        let mut warnings = Vec::new();
        let mut device_loss = None;
        if launch.evaluates {
            let gradients = launch.plan.gradients;
            let traced = loss.trace(launch.perturbation.inputs(), gradients).map_err(refusal)?;
            warnings.extend(traced.unrolled.iter().map(|unrolled| Warning::Unrolled(unrolled.to_string())));
            let causes: String = traced.unrolled.iter().map(|unrolled| format!("; {unrolled}")).collect();
            let mode = gradients.then(|| Mode::cheaper(launch.perturbation.inputs(), launch.layout.outputs));
            let lowered = DeviceLoss::new(traced.program, mode);
            device_loss = Some(lowered.map_err(|error| refusal(format!("{error}{causes}")))?);
        }
        let kernel = launch.kernel(variant, device_loss.as_ref());
        let image = self.cache.image(&*self.compiler, &kernel)?;
        Ok(Compiled { kernel: Loaded::new(&self.card, &kernel, &image, device_loss.as_ref())?, warnings })
    }
}

/// A loss under `#[branchy]` whose estimates run on an NVIDIA GPU.
///
/// The first estimate of each kind traces the loss and compiles a kernel. Later ones reuse it, at any point, σ, seed
/// and sample count. It holds a reference to the loss, or a box, so the loss's data cannot change behind a kernel.
#[derive(Debug)]
pub struct OnGpu<L> {
    loss: L,
    gpu: Gpu,
}

impl<L: Deref<Target: Loss> + Sync> OnGpu<L> {
    /// Opens the first GPU. It is an error if there is none, or if the CUDA driver or NVRTC is missing.
    pub fn new(loss: L) -> Result<Self> {
        Self::numbered(loss, 0)
    }

    /// Opens the GPU with this number, from 0. They are numbered as in PyTorch, after `CUDA_VISIBLE_DEVICES`.
    pub fn numbered(loss: L, index: usize) -> Result<Self> {
        Ok(Self { loss, gpu: Gpu::open(index)? })
    }

    #[doc(hidden)]
    pub fn with_card(loss: L, card: Card, compiler: Box<dyn Compiler>, cache: Cache) -> Self {
        Self { loss, gpu: Gpu::new(card, compiler, cache) }
    }
}

impl<L: Deref<Target: Loss> + Sync> Accelerator for OnGpu<L> {
    fn sum(&self, launch: &Launch<'_>) -> Result<Launched> {
        self.gpu.sum(self, launch)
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
        Offers { conditions: false, on_gpu: true, ..self.loss.offers() }
    }
}

impl<L: Deref<Target: Loss> + Sync> Evaluate for OnGpu<L> {
    fn accelerator(&self) -> Option<&dyn Accelerator> {
        Some(self)
    }

    /// This serves single points, and finds the message of a sample that failed on the GPU.
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.loss.evaluate(batch, answers)
    }

    fn trace(&self, inputs: usize, gradients: bool) -> Result<mollifier_real::run::Traced, String> {
        self.loss.trace(inputs, gradients)
    }
}
