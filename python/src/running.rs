//! Running native work without the GIL, so that an exception or Ctrl-C stops it.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{process, thread};

use pyo3::panic::PanicException;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::raise;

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

    pub fn check(&self) -> PyResult<()> {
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
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (process::id(), threads);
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
