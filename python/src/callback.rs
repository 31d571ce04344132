//! A loss that calls back into Python.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mollifier::internal::{Answers, Batch, BatchSize, Failure, SampleLayout, Sealed};
use mollifier::{Loss, Offers, Points};
use pyo3::prelude::*;

use crate::convert::{Numbers, point_buffers};
use crate::running::Halt;
use crate::sample_layout::describe;

#[derive(Debug, FromPyObject)]
pub struct Callback {
    evaluate: Py<PyAny>,
    prefetch: Option<Py<PyAny>>,
    outputs: usize,
    with_gradient: bool,
    noisy: bool,
}

/// A callback during one call. Its first exception halts the call.
#[derive(Debug)]
pub struct CallbackLoss {
    pub callback: Callback,
    pub halt: Arc<Halt>,
}

impl Sealed for CallbackLoss {}

impl Loss for CallbackLoss {
    fn outputs(&self) -> usize {
        self.callback.outputs
    }

    fn offers(&self) -> Offers {
        let mut offers = Offers::default();
        (offers.gradients, offers.noise) = (self.callback.with_gradient, self.callback.noisy);
        offers
    }

    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let mut points = Points::default();
        points.extend(batch);
        answers.resize(batch, self.outputs());
        let table = self.halt.call(|py| {
            self.callback.evaluate.call1(py, (point_buffers(py, &points)?, batch.gradients))?.extract::<Numbers>(py)
        });
        let Numbers(table) = table.ok_or_else(|| Failure { index: 0, cause: "it raised an exception".into() })?;
        let (values, gradients) = table.split_at(answers.values.len());
        answers.values.copy_from_slice(values);
        answers.gradients.copy_from_slice(gradients);
        Ok(())
    }

    /// Python sees Ctrl-C by itself, and has one thread, so cutting a batch would only add calls.
    fn batch_size(&self) -> BatchSize {
        BatchSize::Points(usize::MAX)
    }

    fn set_tentative(&self, is_tentative: bool) {
        self.halt.is_tentative.store(is_tentative, Relaxed);
    }

    fn prefetch(&self, stage: Option<&dyn Fn() -> SampleLayout>) {
        if let Some(prefetch) = &self.callback.prefetch {
            self.halt
                .call(|py| prefetch.call1(py, (stage.map(|stage| describe(py, &stage())).transpose()?,)).map(drop));
        }
    }
}
