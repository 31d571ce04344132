//! A loss from either language, and one call that uses it.

use std::sync::Arc;

use mollifier::internal::Cluster;
use mollifier::{Loss, Smoothing};
use pyo3::prelude::*;

use crate::callback::{Callback, Compiled};
use crate::convert::{buffer, raise};
use crate::device::Device;
use crate::problem::Problem;
use crate::program::Program;
use crate::running::{Halt, interruptibly, pool};
use crate::slot::Current;
use crate::smoothing::Settings;

/// A loss from either language.
#[derive(Debug, FromPyObject)]
pub enum Subject<'py> {
    Python(Callback),
    Compiled(Compiled),
    Problem(Bound<'py, Problem>),
    Program(Bound<'py, Program>),
}

/// The loss during one call, and the cluster that evaluates it, if any.
struct Running {
    problem: Arc<mollifier::Problem>,
    cluster: Option<Arc<dyn Cluster>>,
}

impl Running {
    fn new(loss: impl Loss + Send + 'static) -> Self {
        Self { problem: Arc::new(mollifier::Problem::new("", loss, &[], 0.0)), cluster: None }
    }

    fn with_cluster((loss, cluster): (impl Loss + Send + 'static, Option<impl Cluster + 'static>)) -> Self {
        Self { cluster: cluster.map(|cluster| Arc::new(cluster) as _), ..Self::new(loss) }
    }
}

impl Subject<'_> {
    fn bind(self, halt: &Arc<Halt>) -> PyResult<Running> {
        Ok(match self {
            Self::Python(callback) => Running::with_cluster(callback.bind(halt)),
            Self::Compiled(compiled) => Running::with_cluster(compiled.bind(halt)),
            Self::Problem(problem) => Running { problem: problem.get().0.clone(), cluster: None },
            Self::Program(program) => Running::new(Current::new(program.get().loss(Device::Cpu)?)),
        })
    }
}

/// Does `work` with a loss and its smoothing. Python is called on this thread, and only native work gets others.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    subject: Subject<'_>,
    settings: &Settings,
    work: impl FnOnce(&Smoothing, &mollifier::Problem, &Arc<Halt>) -> mollifier::Result<T> + Send + 'static,
) -> PyResult<T> {
    let halt = Arc::<Halt>::default();
    let is_python = matches!(subject, Subject::Python(_));
    let Running { problem, cluster } = subject.bind(&halt)?;
    let is_native = !is_python && cluster.is_none();
    let watched = halt.clone();
    let mut smoothing = settings.smoothing()?.progress(move |_| {
        // A program on a cluster records its conditions on this thread, where Python then sees no Ctrl-C by itself.
        if !is_python && !is_native {
            watched.call(|py| py.check_signals());
        }
        watched.flow()
    });
    if is_native {
        smoothing = smoothing.pool(pool(py, settings.threads)?);
    }
    if let Some(cluster) = cluster {
        smoothing = smoothing.with_cluster(cluster);
    }
    let shared = halt.clone();
    let work = move || work(&smoothing, &problem, &shared);
    let result = if is_native { interruptibly(py, &halt, work)? } else { py.detach(work) };
    halt.check()?;
    result.map_err(|error| with_point(py, &error).unwrap_or_else(|error| error))
}

/// The exception for `error`. If the loss failed, it holds the flat point, which Python gives its structure.
fn with_point(py: Python<'_>, error: &mollifier::Error) -> PyResult<PyErr> {
    let exception = raise(error);
    if let mollifier::Error::Loss { point, .. } = error {
        exception.value(py).setattr("_flat_point", buffer(py, point)?)?;
    }
    Ok(exception)
}
