//! One loss on one card: its traces, its kernels, and what they cost to make.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use mollifier_ir::Program;
use mollifier_real::Precision;
use mollifier_real::run::{Answers, Batch, Failure, Mode, Traced, Wanted};

use super::cuda::{Card, Driver, Search};
use super::device_loss::DeviceLoss;
use super::fused::Variant;
use super::loaded::Loaded;
use super::points::{self, Ending, Evaluation, Purpose};
use super::{Cache, Compiler, Kernel, refusal, unavailable};
use crate::accelerator::{DeviceFault, Launch, Launched, ONLY_ON_THE_GPU, Preparation, Task};
use crate::executor::TooLarge;
use crate::{Loss, Result, Warning};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The kernels. One call at a time has them.
#[derive(Default)]
struct Kernels {
    fused: HashMap<Variant, Loaded>,
    /// By the number of inputs too.
    for_points: HashMap<(Purpose, Precision, usize), Evaluation>,
}

pub struct Session {
    card: Arc<Card>,
    compiler: Box<dyn Compiler>,
    cache: Cache,
    kernels: Mutex<Kernels>,
    traces: Mutex<Vec<(Wanted, Traced)>>,
    preparation: Mutex<Preparation>,
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("card", &self.card.properties.name).finish_non_exhaustive()
    }
}

impl Session {
    pub fn new(card: Card, compiler: Box<dyn Compiler>, cache: Cache) -> Self {
        Self {
            card: Arc::new(card),
            compiler,
            cache,
            kernels: Mutex::default(),
            traces: Mutex::default(),
            preparation: Mutex::default(),
        }
    }

    pub fn open(index: usize) -> Result<Self> {
        let driver = Driver::find().map_err(unavailable)?;
        let properties = driver.properties(index).map_err(unavailable)?;
        let toolchain =
            Search::from_environment().choose(properties.capability, driver.version).map_err(unavailable)?;
        Ok(Self::new(Card::open(driver, properties)?, Box::new(toolchain), Cache::from_environment()))
    }

    pub fn preparation(&self) -> Preparation {
        lock(&self.preparation).clone()
    }

    /// Here and below, `loss` runs on the CPU.
    pub fn sum(&self, loss: &dyn Loss, launch: &Launch<'_>) -> Result<Launched> {
        let mut kernels = lock(&self.kernels);
        let kernel = match kernels.fused.entry(launch.variant()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let start = Instant::now();
                let inputs = launch.perturbation.inputs();
                let wanted = if launch.plan.gradients { Wanted::Derivatives } else { Wanted::Values };
                let mode = launch.plan.gradients.then(|| Mode::cheaper(inputs, launch.layout.outputs));
                let lower = || self.lower(loss, inputs, wanted, &|program| DeviceLoss::new(program, mode));
                let lowered = launch.evaluates.then(lower).transpose()?;
                let kernel = launch.kernel(unknown.key(), lowered.as_ref());
                unknown.insert(self.load(&kernel, lowered.as_ref(), start)?)
            }
        };
        let outcome = launch.sum_with(kernel, &launch.origins(loss));
        Ok(Launched { outcome: kernel.rest(outcome)?, draws: kernel.draws })
    }

    pub fn answer(
        &self,
        loss: &dyn Loss,
        task: Task<'_>,
        batch: &Batch<'_>,
        answers: &mut Answers,
    ) -> Result<(), Failure> {
        let index = match self.run(loss, task, batch, answers) {
            Ok(None) => return Ok(()),
            Ok(Some(Ending::Failed(index))) => index,
            Ok(Some(Ending::TooLarge(index))) => return Err(Failure { index, cause: TooLarge.into() }),
            Err(error) => return Err(Failure { index: 0, cause: DeviceFault(error).into() }),
        };
        // The CPU has the loss's own message.
        let point = &batch.part(index..index + 1);
        let unused = &mut Answers::default();
        let again = match task {
            Task::Evaluate => loss.evaluate(point, unused),
            Task::Record => loss.record(point, unused),
            Task::Margins(indices) => loss.margin_gradients(point, &indices[index..=index], unused),
            Task::Terms(structure) => structure.evaluate(point, unused),
        };
        Err(Failure { index, cause: again.err().map_or_else(|| ONLY_ON_THE_GPU.into(), |failure| failure.cause) })
    }

    fn run(&self, loss: &dyn Loss, task: Task<'_>, batch: &Batch<'_>, answers: &mut Answers) -> Result<Option<Ending>> {
        let purpose = Purpose::of(task, batch, loss.outputs());
        let precision = purpose.precision(batch);
        let mut kernels = lock(&self.kernels);
        if let Purpose::Terms(id) = purpose {
            // A loss may be analysed anew for each estimate.
            kernels.for_points.retain(|key, _| !matches!(key.0, Purpose::Terms(other) if other != id));
        }
        let evaluation = match kernels.for_points.entry((purpose, precision, batch.inputs)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let start = Instant::now();
                let lowered = match task {
                    Task::Terms(structure) => purpose.loss(structure.program().clone()).map_err(refusal)?,
                    _ => self.lower(loss, batch.inputs, purpose.wanted(), &|program| purpose.loss(program))?,
                };
                let kernel = self.load(&points::kernel(&lowered, precision), Some(&lowered), start)?;
                unknown.insert(Evaluation::new(kernel, &lowered))
            }
        };
        let ending = evaluation.answer(task, batch, loss.outputs(), answers);
        evaluation.kernel.rest(ending)
    }

    /// What `lower` makes of the loss's trace, which serves several kernels.
    fn lower(
        &self,
        loss: &dyn Loss,
        inputs: usize,
        wanted: Wanted,
        lower: &dyn Fn(Program) -> Result<DeviceLoss, mollifier_ir::Error>,
    ) -> Result<DeviceLoss> {
        let mut traces = lock(&self.traces);
        let known = traces.iter().position(|(own, traced)| *own == wanted && traced.program.inputs() == inputs);
        if known.is_none() {
            traces.push((wanted, loss.trace(inputs, wanted).map_err(refusal)?));
        }
        let Traced { program, unrolled } = &traces[known.unwrap_or(traces.len() - 1)].1;
        if program.inputs() != inputs {
            return Err(refusal(format_args!("it takes {} inputs, not {inputs}", program.inputs())));
        }
        for warning in unrolled.iter().map(|unrolled| Warning::Unrolled(unrolled.to_string())) {
            let warnings = &mut lock(&self.preparation).warnings;
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        let causes: String = unrolled.iter().map(|unrolled| format!("; {unrolled}")).collect();
        lower(program.clone()).map_err(|error| refusal(format_args!("{error}{causes}")))
    }

    /// Ends the making of a kernel, which began at `start`.
    fn load(&self, kernel: &Kernel, loss: Option<&DeviceLoss>, start: Instant) -> Result<Loaded> {
        let loaded = Loaded::new(&self.card, kernel, &self.cache.image(&*self.compiler, kernel)?, loss)?;
        lock(&self.preparation).time += start.elapsed();
        Ok(loaded)
    }
}
