//! Batches of rollouts, on threads. All numbers go sample after sample.

use std::sync::{Arc, Mutex, PoisonError};

use mollifier::rigid::RigidError;
use mollifier::rigid::batch::{self, Adjoints, Grid, Parameter, Quantity, Reading, Rollouts};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Numbers, buffer, raise};
use crate::rigid::{Model, kind};
use crate::running::{Halt, interruptibly, pool};

/// Up to this many steps in all run on the calling thread, since waking others would take as long.
const MOST_DIRECT_STEPS: usize = 16;

/// The shapes are Python's to check.
#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
struct Batch {
    samples: usize,
    steps: usize,
    /// A row for each step, or one if there is none.
    ctrl: Numbers,
    parameters: Numbers,
    threads: Option<usize>,
}

/// A model as it was at one moment, with what its samples give and read.
#[derive(Debug)]
#[pyclass(module = "mollifier._native", frozen)]
pub struct Simulator(batch::Simulator);

/// Fills the results of the rollouts that begin at some sample.
type Task = dyn Fn(&batch::Simulator, &Rollouts<'_>, usize, &mut [f64]) -> Result<(), RigidError> + Send + Sync;

/// How a batch is cut into tasks.
#[derive(Clone, Copy, Debug)]
enum Split {
    /// Values are the same on any lanes, so a small batch is spread over the threads.
    Values,
    /// The last digits of derivatives depend on the lanes, so the threads have no say.
    Derivatives,
}

impl Simulator {
    /// `len` results for each sample.
    fn map<'py>(
        &self,
        py: Python<'py>,
        batch: Batch,
        (split, len): (Split, usize),
        task: Box<Task>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let mut results = Vec::<f64>::new();
        let total = batch.samples.saturating_mul(len);
        results.try_reserve_exact(total).map_err(|_| PyMemoryError::new_err(format!("no room for {total} numbers")))?;
        let pool = pool(py, batch.threads)?;
        let is_direct = batch.samples.saturating_mul(batch.steps) <= MOST_DIRECT_STEPS;
        let threads = if is_direct { 1 } else { pool.current_num_threads() };
        let chunk = match split {
            Split::Values => batch.samples.div_ceil(threads).clamp(1, self.0.lanes()[0]),
            Split::Derivatives => self.0.lanes()[1],
        };
        let simulator = self.0.clone();
        let halt = Arc::<Halt>::default();
        let watched = halt.clone();
        let work = move || {
            results.resize(total, 0.0);
            let outcome = Mutex::new(Ok(()));
            let chunks = Mutex::new(results.chunks_mut((chunk * len).max(1)).enumerate());
            let next = || chunks.lock().unwrap_or_else(PoisonError::into_inner).next();
            let drain = || {
                while let Some((index, results)) = next() {
                    let first = index * chunk;
                    let rollouts = Rollouts {
                        samples: results.len() / len,
                        steps: batch.steps,
                        ctrl: rows(&batch.ctrl, first, batch.steps.max(1), simulator.model().nu()),
                        parameters: rows(&batch.parameters, first, 1, simulator.parameters().len()),
                        is_cancelled: &|| watched.flow().is_break(),
                    };
                    if let Err(error) = task(&simulator, &rollouts, first, results) {
                        *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Err(error);
                        return;
                    }
                }
            };
            if is_direct {
                drain();
            } else {
                pool.scope(|scope| {
                    (0..threads.min(batch.samples.div_ceil(chunk))).for_each(|_| scope.spawn(|_| drain()))
                });
            }
            outcome.into_inner().unwrap_or_else(PoisonError::into_inner).map(|()| results)
        };
        let results = if is_direct { py.detach(work) } else { interruptibly(py, &halt, work)? };
        buffer(py, &results.map_err(raise)?)
    }
}

/// The numbers from sample `first` on.
fn rows(numbers: &Numbers, first: usize, steps: usize, entries: usize) -> Grid<&[f64]> {
    Grid::by_sample(&numbers.0[first * steps * entries..], steps, entries)
}

#[pymethods]
impl Simulator {
    /// Each of the `parameters` is a list's name and some places in it. Each quantity to `read` is read for all parts.
    #[new]
    fn new(model: &Model, parameters: Vec<(String, Vec<usize>)>, read: Vec<String>, precision: &str) -> PyResult<Self> {
        let mut given = Vec::new();
        for (name, places) in parameters {
            let kind = kind(&name)?;
            given.extend(places.into_iter().map(|index| Parameter { kind, index }));
        }
        let mut readings = Vec::new();
        for name in read {
            let quantity = Quantity::ALL.into_iter().find(|quantity| quantity.name == name);
            let quantity = quantity.ok_or_else(|| raise(format!("`{name}` cannot be read")))?;
            readings.extend((0..quantity.count(&model.inner)).map(|index| Reading { quantity, index }));
        }
        let mut simulator = batch::Simulator::new(model.inner.clone(), given, &readings).map_err(raise)?;
        simulator.precision = crate::smoothing::precision(precision)?;
        Ok(Self(simulator))
    }

    /// The name of each quantity that can be read, how many parts have it, and how many numbers it has for each.
    #[staticmethod]
    fn quantities(model: &Model) -> Vec<(&'static str, usize, usize)> {
        Quantity::ALL.iter().map(|quantity| (quantity.name, quantity.count(&model.inner), quantity.width())).collect()
    }

    /// The records.
    fn run<'py>(&self, py: Python<'py>, batch: Batch, start: Numbers) -> PyResult<Bound<'py, PyByteArray>> {
        let [state, record, parameters] = [self.0.state_len(), self.0.record_len(), self.0.parameters().len()];
        for sample in 0..batch.samples {
            let checked = self.0.check(&start.0[sample * state..], &batch.parameters.0[sample * parameters..]);
            let place =
                |error| if batch.samples > 1 { format!("{error}, in sample {sample}") } else { format!("{error}") };
            checked.map_err(|error| raise(place(error)))?;
        }
        let len = record.saturating_mul(batch.steps.saturating_add(1));
        let task: Box<Task> = Box::new(move |simulator, rollouts, first, records| {
            for (sample, records) in (first..).zip(records.chunks_mut(len)) {
                records[..state].copy_from_slice(&start.0[sample * state..][..state]);
            }
            let mut records = Grid::by_sample(records, rollouts.steps + 1, record);
            simulator.run(rollouts, &mut records, &mut vec![false; rollouts.samples])
        });
        self.map(py, batch, (Split::Values, len), task)
    }

    /// For each sample, the adjoints of its start, its controls and its parameters.
    fn pull_back<'py>(
        &self,
        py: Python<'py>,
        batch: Batch,
        records: Numbers,
        seeds: Numbers,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let nu = self.0.model().nu();
        let lens = [self.0.state_len(), batch.steps.max(1) * nu, self.0.parameters().len()];
        let task: Box<Task> = Box::new(move |simulator, rollouts, first, results| {
            let [records, seeds] =
                [&records, &seeds].map(|numbers| rows(numbers, first, rollouts.steps + 1, simulator.record_len()));
            let mut parts = lens.map(|len| vec![0.0; len * rollouts.samples]);
            let [start, ctrl, parameters] = &mut parts;
            let mut adjoints = Adjoints {
                start: Grid::by_sample(start, 1, lens[0]),
                ctrl: Grid::by_sample(ctrl, rollouts.steps.max(1), nu),
                parameters: Grid::by_sample(parameters, 1, lens[2]),
            };
            simulator.pull_back(rollouts, records, seeds, &mut adjoints)?;
            let mut place = 0;
            for sample in 0..rollouts.samples {
                for (part, len) in parts.iter().zip(lens) {
                    results[place..][..len].copy_from_slice(&part[sample * len..][..len]);
                    place += len;
                }
            }
            Ok(())
        });
        self.map(py, batch, (Split::Derivatives, lens.iter().sum()), task)
    }

    /// For each sample, the Jacobian of its first step. It is NaN if that diverges.
    fn jacobians<'py>(&self, py: Python<'py>, batch: Batch, records: Numbers) -> PyResult<Bound<'py, PyByteArray>> {
        let outputs = self.0.state_len() - self.0.model().nv();
        let inputs = self.0.state_len() + self.0.model().nu();
        let task: Box<Task> = Box::new(move |simulator, rollouts, first, results| {
            results.fill(f64::NAN);
            let records = rows(&records, first, rollouts.steps + 1, simulator.record_len());
            simulator.jacobians(rollouts, records, &mut Grid::by_sample(results, outputs, inputs))
        });
        self.map(py, batch, (Split::Derivatives, outputs * inputs), task)
    }
}
