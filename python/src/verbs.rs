//! What can be done with a loss, a point and the settings.

use std::ops::ControlFlow;

use mollifier::Step;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Numbers, buffer};
use crate::optimizer::Options;
use crate::results::{self, Record};
use crate::running::{Subject, run};
use crate::smoothing::Settings;

#[pyfunction]
pub fn evaluate<'py>(
    py: Python<'py>,
    loss: Subject<'_>,
    point: Numbers,
    settings: Settings,
) -> PyResult<Bound<'py, PyByteArray>> {
    buffer(py, &run(py, loss, &settings, move |smoothing, problem, _| smoothing.evaluate(&*problem.loss, &point.0))?)
}

#[pyfunction]
pub fn estimate<'py>(py: Python<'py>, loss: Subject<'_>, point: Numbers, settings: Settings) -> Record<'py> {
    results::estimate(
        py,
        &run(py, loss, &settings, move |smoothing, problem, _| smoothing.estimate(&*problem.loss, &point.0))?,
    )
}

#[pyfunction]
pub fn compare<'py>(py: Python<'py>, loss: Subject<'_>, point: Numbers, settings: Settings, name: &str) -> Record<'py> {
    let comparison =
        run(py, loss, &settings, move |smoothing, problem, _| mollifier::compare(smoothing, &*problem.loss, &point.0))?;
    results::comparison(py, name, &comparison)
}

#[pyfunction]
pub fn diagnose<'py>(py: Python<'py>, loss: Subject<'_>, point: Numbers, settings: Settings) -> Record<'py> {
    results::diagnosis(
        py,
        &run(py, loss, &settings, move |smoothing, problem, _| smoothing.diagnose(&*problem.loss, &point.0))?,
    )
}

/// `watch` gets each step, and returns whether to go on.
#[pyfunction]
pub fn minimize<'py>(
    py: Python<'py>,
    loss: Subject<'_>,
    point: Numbers,
    settings: Settings,
    options: Options,
    watch: Option<Py<PyAny>>,
) -> Record<'py> {
    let optimizer = options.optimizer()?;
    let minimum = run(py, loss, &settings, move |smoothing, problem, halt| {
        optimizer.minimize_with(smoothing, &*problem.loss, &point.0, |step: &Step| {
            let ask = |watch: &Py<PyAny>| halt.call(|py| watch.call1(py, (results::step(py, step)?,))?.extract(py));
            // An exception cancels the next evaluation. Breaking here would mark a checkpoint as finished.
            if watch.as_ref().and_then(ask) == Some(false) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    })?;
    results::minimum(py, &minimum)
}
