//! Running a loss on a GPU: the noise, the loss, its derivatives and the reduction are one kernel.

pub(crate) mod cuda;
mod device_loss;
mod kernel;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cuda::{Card, Driver, Module, Search};
use device_loss::DeviceLoss;
pub use kernel::{Kernel, THREADS};
use mollifier_real::run::{Answers, Batch, Failure};

use crate::accelerator::{Accelerator, Launch, Launched};
use crate::loss::Evaluate;
use crate::{Error, Loss, Offers, Result, Warning};

fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::unsupported("the GPU", format!("cannot be used: {reason}"))
}

/// What makes an image for the driver. Tests have one whose images run on the CPU.
#[doc(hidden)]
pub trait Compiler: Send + Sync {
    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>>;
}

struct Compiled {
    module: Module,
    warnings: Vec<Warning>,
    draws: bool,
}

/// A card, and the kernels that were compiled for one loss on it.
struct Gpu {
    card: Arc<Card>,
    compiler: Box<dyn Compiler>,
    kernels: Mutex<HashMap<kernel::Variant, Compiled>>,
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Gpu").field("name", &self.card.properties.name).finish_non_exhaustive()
    }
}

impl Gpu {
    fn new(card: Card, compiler: Box<dyn Compiler>) -> Self {
        Self { card: Arc::new(card), compiler, kernels: Mutex::default() }
    }

    fn open(index: usize) -> Result<Self> {
        let driver = Driver::find().map_err(unavailable)?;
        let properties = driver.properties(index).map_err(unavailable)?;
        let toolchain =
            Search::from_environment().choose(properties.capability, driver.version).map_err(unavailable)?;
        Ok(Self::new(Card::open(driver, properties)?, Box::new(toolchain)))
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
        let mut cells = vec![0.0; launch.cells()];
        compiled.module.launch(&launch.parameters(), launch.blocks(), &mut cells)?;
        let outcome = launch.read(&cells);
        Ok(Launched { outcome, compile_time, draws: compiled.draws, warnings: compiled.warnings.clone() })
    }

    fn compile(&self, loss: &dyn Loss, launch: &Launch<'_>, variant: &kernel::Variant) -> Result<Compiled> {
        let refusal = |reason: String| Error::unsupported("this loss", format!("cannot run on a GPU: {reason}"));
        let mut warnings = Vec::new();
        let mut device_loss = None;
        if launch.evaluates {
            let gradients = launch.plan.gradients;
            let traced = loss.trace(launch.perturbation.inputs(), gradients).map_err(refusal)?;
            warnings.extend(traced.unrolled.iter().map(|unrolled| Warning::Unrolled(unrolled.to_string())));
            let causes: String = traced.unrolled.iter().map(|unrolled| format!("; {unrolled}")).collect();
            let lowered = DeviceLoss::new(traced.program, gradients);
            device_loss = Some(lowered.map_err(|error| refusal(format!("{error}{causes}")))?);
        }
        let kernel = launch.kernel(variant, device_loss.as_ref());
        let draws = device_loss.is_some_and(|loss| loss.program.draws());
        let module = Module::load(&self.card, &kernel, &self.compiler.compile(&kernel)?)?;
        Ok(Compiled { module, warnings, draws })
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
        Ok(Self { loss, gpu: Gpu::open(0)? })
    }

    #[doc(hidden)]
    pub fn with_card(loss: L, card: Card, compiler: Box<dyn Compiler>) -> Self {
        Self { loss, gpu: Gpu::new(card, compiler) }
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
