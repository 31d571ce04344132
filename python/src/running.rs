//! Running native work without the GIL, so that an exception or Ctrl-C stops it.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{process, thread};

use mollifier::internal::Cluster;
use mollifier::{Loss, Smoothing};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::callback::{Callback, Compiled};
use crate::convert::{buffer, raise};
use crate::device::Device;
use crate::problem::Problem;
use crate::program::Program;
use crate::slot::Current;
use crate::smoothing::Settings;

/// How often the caller looks for Ctrl-C.
const POLL: Duration = Duration::from_millis(20);
/// How long it then waits for the work to stop. A single long evaluation is left to end by itself.
const GRACE: Duration = Duration::from_millis(300);
/// That of a main thread on Linux.
pub const STACK_BYTES: usize = 8 << 20;
const MOST_THREADS: usize = 1024;

/// The first exception of a call. Once there is one, Python is not called again and the work is cancelled.
#[derive(Debug, Default)]
pub struct Halt {
    is_set: AtomicBool,
    exception: Mutex<Option<PyErr>>,
}

impl Halt {
    /// The result of `f`, unless it or an earlier call raised.
    pub fn call<T>(&self, f: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        if self.is_set.load(Relaxed) {
            return None;
        }
        let exception = match Python::attach(f) {
            Ok(result) => return Some(result),
            Err(exception) => exception,
        };
        self.exception.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(exception);
        self.is_set.store(true, Relaxed);
        None
    }

    pub fn flow(&self) -> ControlFlow<()> {
        if self.is_set.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn check(&self) -> PyResult<()> {
        self.exception.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

/// A pool of this process. A forked child has none of its parent's threads, so rayon's global pool would hang there.
pub fn pool(_attached: Python<'_>, threads: Option<usize>) -> PyResult<Arc<ThreadPool>> {
    type Pools = HashMap<(u32, Option<usize>), Arc<ThreadPool>>;
    // Python forks only while it holds the GIL, and so never while this is locked.
    static POOLS: Mutex<Option<Pools>> = Mutex::new(None);
    if let Some(count) = threads.filter(|count| !(1..=MOST_THREADS).contains(count)) {
        return Err(raise(format!("threads must be from 1 to {MOST_THREADS}, but is {count}")));
    }
    // A native loss only computes, so it gains nothing from more threads than cores.
    let threads = threads.map(|count| count.min(mollifier::internal::most_pooled_threads()));
    let (mut pools, key) = (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (process::id(), threads));
    let pools = pools.get_or_insert_default();
    if let Some(pool) = pools.get(&key) {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).stack_size(STACK_BYTES).build();
    let pool = Arc::new(pool.map_err(|error| raise(format!("threads could not be started: {error}")))?);
    pools.insert(key, pool.clone());
    Ok(pool)
}

/// Does `work` on another thread, while this one waits without the GIL and watches for Ctrl-C.
pub fn interruptibly<T: Send + 'static>(
    py: Python<'_>,
    halt: &Halt,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().stack_size(STACK_BYTES).spawn(move || drop(sender.send(work())))?;
    let received = py.detach(move || {
        loop {
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) if halt.call(|py| py.check_signals()).is_some() => {}
                Err(RecvTimeoutError::Timeout) => return receiver.recv_timeout(GRACE),
                ended => return ended,
            }
        }
    });
    halt.check()?;
    received.map_err(|_| PanicException::new_err("native code panicked"))
}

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
