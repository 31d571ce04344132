//! A program of the IR, which `branchy` stages from a Python function.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use mollifier::internal::{Answers, Batch, Evaluate, Interpreted, Mode, Settings};
use mollifier::{Loss, Precision};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use rayon::prelude::*;

use crate::callee::Callee;
use crate::convert::{Numbers, buffer, raise};
use crate::device::Device;
use crate::jit;
use crate::running::{Halt, interruptibly, pool};
use crate::slot::Current;
use crate::smoothing;

/// The points that a thread evaluates between two looks at Ctrl-C. They fill the widest lanes a few times.
const PIECE: usize = 256;

pub type SharedLoss = Arc<dyn Loss + Send>;

#[derive(Debug)]
#[pyclass(frozen, module = "mollifier._native")]
pub struct Program {
    interpreted: Arc<Interpreted>,
    /// The same as machine code, where there is a compiler.
    native: Arc<Interpreted>,
    /// They keep the kernels.
    on_gpus: Mutex<HashMap<Device, Current>>,
}

impl Program {
    pub fn loss(&self, device: Device) -> PyResult<SharedLoss> {
        if device == Device::Cpu {
            return Ok(self.native.clone());
        }
        let mut on_gpus = self.on_gpus.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loss) = on_gpus.get(&device) {
            return Ok(loss.get());
        }
        let loss = device.place(Box::new(Current::new(self.native.clone())))?;
        Ok(on_gpus.entry(device).or_insert(Current::new(loss.into())).get())
    }
}

/// The index of a point that failed, and the cause.
type Failed = (usize, String);

#[pymethods]
impl Program {
    #[new]
    #[pyo3(signature = (text, callees = None))]
    fn new(py: Python<'_>, text: &str, callees: Option<Vec<Bound<'_, Callee>>>) -> PyResult<Self> {
        let callees: Vec<_> = callees.iter().flatten().map(|callee| callee.get().shared()).collect();
        let program = py.detach(|| mollifier_ir::Program::parse(text, callees)).map_err(raise)?;
        let compiled = jit::compiler(py)?.map(|compiler| Interpreted::with_compiler(program.clone(), compiler));
        let interpreted = Arc::new(Interpreted::new(program));
        Ok(Self {
            native: compiled.map_or_else(|| interpreted.clone(), Arc::new),
            interpreted,
            on_gpus: Mutex::default(),
        })
    }

    #[getter]
    fn inputs(&self) -> Option<usize> {
        self.interpreted.inputs()
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.interpreted.outputs()
    }

    /// A row for each point, with its values and then their gradients, and the points that failed, whose rows are NaN.
    ///
    /// Unless it `goes_on`, only the first failure is given, and the rows after it are NaN too.
    #[pyo3(signature = (
        points, streams, *, gradients = None, precision = None, lap_limit = None, threads = Some(1), native = true,
        goes_on = false
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        points: Numbers,
        streams: &Bound<'py, PyBytes>,
        gradients: Option<&str>,
        precision: Option<&str>,
        lap_limit: Option<u64>,
        threads: Option<usize>,
        native: bool,
        goes_on: bool,
    ) -> PyResult<(Bound<'py, PyByteArray>, Vec<Failed>)> {
        let loss = if native { &self.native } else { &self.interpreted }.clone();
        let streams: Vec<u64> = streams.as_bytes().as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        let inputs = loss.inputs().unwrap_or_default();
        if points.0.len() != inputs * streams.len() {
            let wanted = format!("{} points with {inputs} inputs each", streams.len());
            return Err(raise(format!("there are {} numbers for {wanted}", points.0.len())));
        }
        let mode = gradients.map(|name| match name {
            "forward" => Ok(Mode::Forward),
            "reverse" => Ok(Mode::Reverse),
            "cheaper" => Ok(Mode::cheaper(inputs, loss.outputs())),
            other => Err(raise(format!("mode `{other}` is unknown; use forward, reverse or cheaper"))),
        });
        let table = Table {
            loss,
            inputs,
            points: points.0,
            streams,
            mode: mode.transpose()?,
            precision: precision.map(smoothing::precision).transpose()?.unwrap_or_default(),
            lap_limit: lap_limit.unwrap_or(Settings::default().lap_limit),
            goes_on,
        };
        let pool = pool(py, threads)?;
        let halt = Arc::<Halt>::default();
        let watched = halt.clone();
        let work = move || {
            if threads == Some(1) { table.fill(false, &watched) } else { pool.install(|| table.fill(true, &watched)) }
        };
        let (rows, failures) = interruptibly(py, &halt, work)?;
        Ok((buffer(py, &rows)?, failures))
    }
}

/// Points that lie one after another, and how to evaluate them.
struct Table {
    loss: Arc<Interpreted>,
    inputs: usize,
    points: Vec<f64>,
    streams: Vec<u64>,
    /// How to take gradients, if they are wanted.
    mode: Option<Mode>,
    precision: Precision,
    lap_limit: u64,
    goes_on: bool,
}

impl Table {
    fn row_len(&self) -> usize {
        self.loss.outputs() * (1 + self.mode.map_or(0, |_| self.inputs))
    }

    fn fill(&self, is_parallel: bool, halt: &Halt) -> (Vec<f64>, Vec<Failed>) {
        let row_len = self.row_len();
        let mut rows = vec![f64::NAN; row_len * self.streams.len()];
        let first_failure = AtomicUsize::new(usize::MAX);
        let fill_piece = |(piece, rows): (usize, &mut [f64])| {
            let mut rest = piece * PIECE..piece * PIECE + rows.len() / row_len;
            let mut failures = Vec::new();
            while !rest.is_empty() && rest.start < first_failure.load(Relaxed) && halt.flow().is_continue() {
                let Err(failed) = self.write(rest.clone(), &mut rows[rest.start % PIECE * row_len..]) else { break };
                if !self.goes_on {
                    first_failure.fetch_min(failed.0, Relaxed);
                }
                rest.start = failed.0 + 1;
                failures.push(failed);
            }
            failures
        };
        let piece_len = (PIECE * row_len).max(1);
        let mut failures: Vec<Failed> = if is_parallel {
            rows.par_chunks_mut(piece_len).enumerate().flat_map_iter(fill_piece).collect()
        } else {
            rows.chunks_mut(piece_len).enumerate().flat_map(fill_piece).collect()
        };
        if let (false, Some(&(first, _))) = (self.goes_on, failures.first()) {
            failures.truncate(1);
            rows[first * row_len..].fill(f64::NAN);
        }
        (rows, failures)
    }

    /// Writes the rows of the points in `range`, up to the first that fails.
    fn write(&self, range: Range<usize>, rows: &mut [f64]) -> Result<(), Failed> {
        let len = range.len();
        let column = |j| range.clone().map(move |i| self.points[i * self.inputs + j]);
        let columns: Vec<f64> = (0..self.inputs).flat_map(column).collect();
        let batch = Batch {
            points: &columns,
            stride: len,
            inputs: self.inputs,
            streams: &self.streams[range.clone()],
            gradients: self.mode.is_some(),
            mode: self.mode,
            precision: self.precision,
            width: Settings::default().width,
            lap_limit: self.lap_limit,
            is_tentative: false,
        };
        let mut answers = Answers::default();
        let outcome = self.loss.evaluate(&batch, &mut answers);
        let finished = outcome.as_ref().map_or_else(|failure| failure.index, |()| len);
        for (i, row) in rows.chunks_mut(self.row_len()).take(finished).enumerate() {
            let columns = answers.values.chunks(len).chain(answers.gradients.chunks(len));
            row.iter_mut().zip(columns).for_each(|(cell, column)| *cell = column[i]);
        }
        outcome.map_err(|failure| (range.start + failure.index, failure.cause.to_string()))
    }
}
