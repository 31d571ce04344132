//! What can be done with a loss, a point and the settings.

use std::ops::ControlFlow;
use std::sync::mpsc;

use mollifier::Step;
use mollifier::internal::{Executor, evaluate_points};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Numbers, buffer};
use crate::goal::Goal;
use crate::optimizer::Options;
use crate::results::{self, Record};
use crate::smoothing::Settings;
use crate::subject::{Subject, run};

/// The unsmoothed outputs of `count` points that lie one after another. They have no numbers if the loss takes none, as
/// the rollout of a model without actuators does.
#[pyfunction]
pub fn evaluate<'py>(
    py: Python<'py>,
    loss: Subject<'_>,
    points: Numbers,
    settings: Settings,
    count: u64,
) -> PyResult<Bound<'py, PyByteArray>> {
    let values = run(py, loss, &settings, move |smoothing, problem, _| {
        let executor = Executor::new(&*problem.loss, smoothing.parts().settings)?;
        let inputs = points.0.len() / count.max(1) as usize;
        points.0.chunks(inputs.max(1)).try_for_each(|point| executor.check_point(point))?;
        evaluate_points(&executor, &points.0, &Vec::from_iter(0..count))
    })?;
    buffer(py, &values)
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

/// `watch` gets each step, and returns whether to go on. Before an exception, `keep` gets the best point so far.
#[pyfunction]
pub fn minimize<'py>(
    py: Python<'py>,
    loss: Subject<'_>,
    point: Numbers,
    settings: Settings,
    plan: (Options, Goal),
    watch: Option<Py<PyAny>>,
    keep: Bound<'py, PyAny>,
) -> Record<'py> {
    let (options, goal) = plan;
    let optimizer = options.optimizer()?;
    let (sender, receiver) = mpsc::channel();
    let minimum = run(py, loss, &settings, move |smoothing, problem, halt| {
        let each_step = |step: &Step| {
            let ask = |watch: &Py<PyAny>| halt.call(|py| watch.call1(py, (results::step(py, step)?,))?.extract(py));
            // An exception cancels the next evaluation. Breaking here would mark a checkpoint as finished.
            if watch.as_ref().and_then(ask) == Some(false) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let optimizer = goal.add_to(optimizer, halt);
        let mut best = None;
        let minimum = optimizer.minimize_keeping(smoothing, &*problem.loss, &point.0, each_step, &mut best);
        // After Ctrl-C the caller may have stopped waiting.
        sender.send(best).ok();
        minimum
    });
    if let (Err(_), Ok(Some(best))) = (&minimum, receiver.try_recv()) {
        keep.call1((results::best(py, &best)?,))?;
    }
    results::minimum(py, &minimum?)
}
