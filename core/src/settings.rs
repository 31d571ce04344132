//! How a run is carried out.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use mollifier_real::run::DEFAULT_LAP_LIMIT;
use mollifier_real::{Precision, Width};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::cluster::Cluster;
use crate::{Error, Result, Sampler};

/// How far a run has come, in units of cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The cost so far.
    pub cost: u64,
    /// The cost of all stages that have begun. It grows when another does.
    pub planned: u64,
}

/// Which threads work.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub enum Threads {
    /// Those of the current rayon pool.
    #[default]
    All,
    Count(usize),
    Pool(Arc<ThreadPool>),
}

const MOST_THREADS: usize = 1024;

/// The most threads that are kept in a pool: one for each core, and at least one helper. Idle threads of a pool spin,
/// at a cost that grows with the square of their number.
pub fn most_pooled_threads() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    (*CORES).max(2)
}

#[doc(hidden)]
impl Threads {
    pub fn count(&self) -> usize {
        match self {
            Self::All => rayon::current_num_threads(),
            Self::Count(count) => *count,
            Self::Pool(pool) => pool.current_num_threads(),
        }
    }

    /// How many of them are the caller and its helpers from the [`pool`](Self::pool).
    pub(crate) fn pooled(&self) -> usize {
        if let Self::Count(count) = self { most_pooled_threads().min(*count) } else { self.count() }
    }

    /// The pool of the helpers. The calling thread works too, so a count needs one thread fewer.
    pub(crate) fn pool(&self) -> Result<Option<Arc<ThreadPool>>> {
        static POOLS: LazyLock<Mutex<HashMap<usize, Arc<ThreadPool>>>> = LazyLock::new(Mutex::default);
        match self {
            Self::All => Ok(None),
            Self::Pool(pool) => Ok(Some(pool.clone())),
            Self::Count(_) => {
                let count = self.pooled();
                let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
                if let Entry::Vacant(entry) = pools.entry(count) {
                    let pool = ThreadPoolBuilder::new().num_threads(count - 1).build();
                    let pool =
                        pool.map_err(|error| Error::invalid("threads", format!("could not be started: {error}")))?;
                    entry.insert(Arc::new(pool));
                }
                Ok(pools.get(&count).cloned())
            }
        }
    }
}

#[derive(Clone)]
#[doc(hidden)]
pub struct Settings {
    pub sampler: Option<Sampler>,
    pub seed: u64,
    pub threads: Threads,
    /// Takes the batches in place of the threads.
    pub cluster: Option<Arc<dyn Cluster>>,
    pub precision: Precision,
    pub width: Width,
    pub lap_limit: u64,
    /// Whether to spend samples on looking into the tails, which serves only the error bar.
    pub probes_tails: bool,
    pub progress: Option<Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sampler: None,
            seed: 0,
            threads: Threads::All,
            cluster: None,
            precision: Precision::F64,
            width: Width::best(),
            lap_limit: DEFAULT_LAP_LIMIT,
            probes_tails: true,
            progress: None,
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        if let Threads::Count(count) = self.threads
            && !(1..=MOST_THREADS).contains(&count)
        {
            return Err(Error::invalid("threads", format!("must be from 1 to {MOST_THREADS}, but is {count}")));
        }
        if self.lap_limit == 0 {
            return Err(Error::invalid("lap_limit", "must be at least 1"));
        }
        if !self.width.is_available() {
            let reason = format!("is not available on this CPU, whose widest is {:?}", Width::best());
            return Err(Error::unsupported(format!("the width {:?}", self.width), reason));
        }
        Ok(())
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("sampler", &self.sampler)
            .field("seed", &self.seed)
            .field("threads", &self.threads)
            .field("precision", &self.precision)
            .finish_non_exhaustive()
    }
}
