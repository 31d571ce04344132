//! Running a loss on a GPU: the noise, the loss, its derivatives and the reduction are one kernel.

mod cache;
pub(crate) mod cuda;
mod device_loss;
mod fused;
mod kernel;
mod pace;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use cache::Cache;
use cuda::{Card, Driver, Module, Search};
use device_loss::DeviceLoss;
pub use kernel::{Kernel, THREADS};
use mollifier_real::run::{Answers, Batch, Failure};
use pace::Pace;

use crate::accelerator::{Accelerator, Launch, Launched, Outcome};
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
    module: Module,
    pace: Pace,
    /// As [`Kernel::scratch`].
    scratch: usize,
    /// About how many the loss takes for one sample, with its derivatives or differences.
    operations: f64,
    warnings: Vec<Warning>,
    draws: bool,
}

impl Compiled {
    /// Sums a plan in short launches, up to the first in which a sample fails.
    fn sum(&mut self, launch: &Launch<'_>) -> Result<Outcome> {
        let rounds = launch.rounds(self.operations * launch.design.members as f64);
        let block_units = (rounds * THREADS) as u64;
        let mut totals = vec![0.0; launch.cells()];
        let mut done = 0;
        while done < launch.design.units {
            let left = launch.design.units - done;
            let wanted = left.div_ceil(block_units).min(self.pace.blocks(rounds) as u64) as usize;
            let blocks = self.module.make_room(wanted, size_of::<u64>() * (totals.len() + self.scratch * THREADS))?;
            let parameters = launch.parameters(done, rounds, (done > 0).then_some(&totals[..]));
            let start = Instant::now();
            self.module.launch(&parameters, blocks, &mut totals)?;
            self.pace.note(blocks * rounds, start.elapsed());
            if launch.failed(&totals).is_some() {
                break;
            }
            let units = left.min(blocks as u64 * block_units);
            done += units;
            (launch.count)(units)?;
        }
        Ok(launch.read(&totals))
    }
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
        let outcome = compiled.sum(launch);
        compiled.module.rest();
        Ok(Launched { outcome: outcome?, compile_time, draws: compiled.draws, warnings: compiled.warnings.clone() })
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
            let lowered = DeviceLoss::new(traced.program, gradients);
            device_loss = Some(lowered.map_err(|error| refusal(format!("{error}{causes}")))?);
        }
        let kernel = launch.kernel(variant, device_loss.as_ref());
        let differences = if launch.plan.step.is_some() { 2 * launch.design.dimensions } else { 1 };
        let operations =
            |loss: &DeviceLoss| loss.program.operations() * (differences * loss.passes(launch.layout.outputs)) as f64;
        let operations = device_loss.as_ref().map_or(0.0, operations);
        let draws = device_loss.is_some_and(|loss| loss.program.draws());
        let module = Module::load(&self.card, &kernel, &self.cache.image(&*self.compiler, &kernel)?)?;
        let pace = Pace::new(self.card.properties.multiprocessors);
        Ok(Compiled { module, pace, scratch: kernel.scratch, operations, warnings, draws })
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
