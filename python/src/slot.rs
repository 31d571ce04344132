//! The program of one call. It is replaced if a callback changes the data that it was staged with.

use std::fmt;
use std::sync::{Arc, PoisonError, RwLock};

use mollifier::internal::{
    Accelerator, Answers, Batch, BatchSize, Evaluate, Failure, Launch, Launched, Operations, Preparation, Scoring,
    Structured, Task, Traced, Wanted,
};
use mollifier::{Loss, Offers, Precision};
use pyo3::prelude::*;

use crate::convert::raise;
use crate::device::Device;
use crate::program::{Program, SharedLoss};

#[derive(Debug)]
#[pyclass(frozen, module = "mollifier._native")]
pub struct Slot {
    pub current: Current,
    device: Device,
}

#[pymethods]
impl Slot {
    #[new]
    fn new(program: &Program, device: &str) -> PyResult<Self> {
        let device = device.parse()?;
        Ok(Self { current: Current::new(program.loss(device)?), device })
    }

    fn replace(&self, program: &Program) -> PyResult<()> {
        let old = self.current.get();
        let new = program.loss(self.device)?;
        // A run asks for these once, at its start.
        if (new.outputs(), new.offers()) != (old.outputs(), old.offers()) {
            return Err(raise(
                "the callback changed the loss's number of outputs, or whether it draws random numbers; \
                 start a new search for that",
            ));
        }
        *self.current.0.write().unwrap_or_else(PoisonError::into_inner) = new;
        Ok(())
    }
}

/// Whichever loss the slot holds when it is asked. Clones share the slot.
#[derive(Clone)]
pub struct Current(Arc<RwLock<SharedLoss>>);

impl Current {
    pub fn new(loss: SharedLoss) -> Self {
        Self(Arc::new(RwLock::new(loss)))
    }

    pub fn get(&self) -> SharedLoss {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl fmt::Debug for Current {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self as &dyn Loss).fmt(f)
    }
}

impl Loss for Current {
    fn inputs(&self) -> Option<usize> {
        self.get().inputs()
    }

    fn outputs(&self) -> usize {
        self.get().outputs()
    }

    fn offers(&self) -> Offers {
        self.get().offers()
    }
}

impl Evaluate for Current {
    fn accelerator(&self) -> Option<&dyn Accelerator> {
        self.get().accelerator().map(|_| self as &dyn Accelerator)
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.get().evaluate(batch, answers)
    }

    fn batch_size(&self) -> BatchSize {
        self.get().batch_size()
    }

    fn trace(&self, inputs: usize, wanted: Wanted) -> Result<Traced, String> {
        self.get().trace(inputs, wanted)
    }

    fn operations(&self, point: &[f64], lap_limit: u64) -> Option<Operations> {
        self.get().operations(point, lap_limit)
    }

    fn structure(&self, inputs: usize, precision: Precision, most_operations: u32) -> Result<Arc<Structured>, String> {
        self.get().structure(inputs, precision, most_operations)
    }

    fn may_reach_draws(&self) -> bool {
        self.get().may_reach_draws()
    }

    fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.get().score(batch, scoring, answers)
    }

    fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.get().record(batch, answers)
    }

    fn margin_gradients(&self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
        self.get().margin_gradients(batch, indices, answers)
    }
}

impl Current {
    fn accelerated<T>(&self, call: impl FnOnce(&dyn Accelerator) -> T) -> T {
        call(self.get().accelerator().expect("a slot keeps its device"))
    }
}

impl Accelerator for Current {
    fn sum(&self, launch: &Launch<'_>) -> mollifier::Result<Launched> {
        self.accelerated(|accelerator| accelerator.sum(launch))
    }

    fn answer(&self, task: Task<'_>, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.accelerated(|accelerator| accelerator.answer(task, batch, answers))
    }

    fn preparation(&self) -> Preparation {
        self.accelerated(|accelerator| accelerator.preparation())
    }
}
