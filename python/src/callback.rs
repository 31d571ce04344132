//! A loss and a cluster that call back into Python.

use std::sync::Arc;

use mollifier::internal::{Answers, Batch, BatchSize, Cluster, Evaluate, Failure, SampleLayout};
use mollifier::{Loss, Offers, Points};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use crate::convert::{Numbers, point_buffers, stream_buffers};
use crate::running::Halt;
use crate::sample_layout::describe;
use crate::slot::{Current, Slot};

/// What `Callback` is in Python.
#[derive(Debug, FromPyObject)]
pub struct Callback {
    evaluate: Py<PyAny>,
    tasks: Option<Tasks>,
    outputs: usize,
    with_gradient: bool,
    noisy: bool,
}

/// What `Compiled` is in Python.
#[derive(Debug, FromPyObject)]
pub struct Compiled {
    slot: Py<Slot>,
    tasks: Option<Tasks>,
}

/// What `Tasks` is in Python.
#[derive(Debug, FromPyObject)]
struct Tasks {
    evaluate: Py<PyAny>,
    prefetch: Py<PyAny>,
}

impl Callback {
    /// The loss during one call, and the cluster that evaluates it, if any. Their first exception halts the call.
    pub fn bind(self, halt: &Arc<Halt>) -> (PythonLoss, Option<PythonCluster>) {
        let evaluation =
            |function| Evaluation { function, outputs: self.outputs, takes_streams: false, halt: halt.clone() };
        let mut offers = Offers::default();
        offers.gradients = self.with_gradient;
        offers.noise = self.noisy;
        let cluster =
            self.tasks.map(|tasks| PythonCluster { evaluation: evaluation(tasks.evaluate), prefetch: tasks.prefetch });
        (PythonLoss { evaluation: evaluation(self.evaluate), offers }, cluster)
    }
}

impl Compiled {
    /// As [`Callback::bind`].
    pub fn bind(self, halt: &Arc<Halt>) -> (Current, Option<ProgramCluster>) {
        let loss = self.slot.get().current.clone();
        let cluster = self.tasks.map(|Tasks { evaluate, prefetch }| {
            let evaluation =
                Evaluation { function: evaluate, outputs: loss.outputs(), takes_streams: true, halt: halt.clone() };
            ProgramCluster { workers: PythonCluster { evaluation, prefetch }, loss: loss.clone() }
        });
        (loss, cluster)
    }
}

/// A Python function from a batch to the table of its values and gradients.
#[derive(Debug)]
struct Evaluation {
    function: Py<PyAny>,
    outputs: usize,
    takes_streams: bool,
    halt: Arc<Halt>,
}

impl Evaluation {
    fn call(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let mut points = Points::default();
        points.extend(batch);
        answers.resize(batch, self.outputs);
        let buffers = if self.takes_streams { stream_buffers } else { point_buffers };
        let table = self.halt.call(|py| match self.function.call1(py, (buffers(py, &points)?, batch.gradients)) {
            // Beyond the samples an ordinary exception fails its own batch and no more. Ctrl-C still halts.
            Err(exception) if batch.is_tentative && exception.is_instance_of::<PyException>(py) => Ok(None),
            result => result?.extract::<Numbers>(py).map(Some),
        });
        let Numbers(table) =
            table.flatten().ok_or_else(|| Failure { index: 0, cause: "it raised an exception".into() })?;
        let (values, gradients) = table.split_at(answers.values.len());
        answers.values.copy_from_slice(values);
        answers.gradients.copy_from_slice(gradients);
        Ok(())
    }
}

#[derive(Debug)]
pub struct PythonLoss {
    evaluation: Evaluation,
    offers: Offers,
}

impl Loss for PythonLoss {
    fn outputs(&self) -> usize {
        self.evaluation.outputs
    }

    fn offers(&self) -> Offers {
        self.offers
    }
}

impl Evaluate for PythonLoss {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.evaluation.call(batch, answers)
    }

    /// Python sees Ctrl-C by itself, and has one thread, so cutting a batch would only add calls.
    fn batch_size(&self) -> BatchSize {
        BatchSize::WHOLE
    }
}

#[derive(Debug)]
pub struct PythonCluster {
    evaluation: Evaluation,
    prefetch: Py<PyAny>,
}

impl Cluster for PythonCluster {
    fn prefetch(&self, layout: Option<&SampleLayout>) {
        self.evaluation.halt.call(|py| {
            let described = layout.map(|layout| describe(py, layout, self.evaluation.takes_streams)).transpose()?;
            self.prefetch.call1(py, (described,)).map(drop)
        });
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.evaluation.call(batch, answers)
    }
}

/// Workers that have a program, which this process has too.
#[derive(Debug)]
pub struct ProgramCluster {
    workers: PythonCluster,
    loss: Current,
}

impl Cluster for ProgramCluster {
    fn prefetch(&self, layout: Option<&SampleLayout>) {
        self.workers.prefetch(layout);
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        // These are the gradients of runs that were recorded here.
        if batch.mode.is_some() {
            return self.loss.evaluate(batch, answers);
        }
        self.workers.evaluate(batch, answers)?;
        answers.notes.drew |= self.loss.offers().noise;
        if !answers.values.iter().any(|value| value.is_nan()) {
            return Ok(());
        }
        // A worker answers NaN from its first failure on, so the rest of its stage is of no use.
        self.loss.evaluate(batch, answers).inspect_err(|_| self.workers.prefetch(None))
    }
}
