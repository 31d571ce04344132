//! Spreading numbered pieces over threads, while their results are still combined in order.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Executor;
use crate::{Error, Result};

/// Waking another thread takes about a third of this.
pub(super) const WORTH_THREADS: Duration = Duration::from_micros(150);

struct Queue<'a, T> {
    next: u64,
    folded: u64,
    /// Results that wait for an earlier one.
    waiting: BTreeMap<u64, Result<T>>,
    fold: &'a mut (dyn FnMut(T) + Send),
    error: Option<Error>,
    /// Workers go home at an error, or when too many results wait. Blocking instead could deadlock a nested pool.
    paused: bool,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Executor<'_> {
    /// Runs `work` for each piece on up to `threads` threads, each with its own `S`, and folds the results in order.
    /// The error is that of the first piece that fails.
    pub(super) fn in_order<S: Default, T: Send>(
        &self,
        pieces: Range<u64>,
        threads: usize,
        work: &(dyn Fn(&mut S, u64) -> Result<T> + Sync),
        fold: &mut (dyn FnMut(T) + Send),
    ) -> Result<()> {
        let pooled = self.settings.threads.pooled();
        let threads = threads.min(self.evaluator.device().most_threads(pooled));
        let workers = (pieces.end - pieces.start).min(threads as u64) as usize;
        if workers <= 1 {
            let mut scratch = S::default();
            return pieces.into_iter().try_for_each(|piece| work(&mut scratch, piece).map(&mut *fold));
        }
        let pool = self.settings.threads.pool()?;
        let most_waiting = 8 * threads;
        let waiting = BTreeMap::new();
        let queue =
            Mutex::new(Queue { next: pieces.start, folded: pieces.start, waiting, fold, error: None, paused: false });
        let worker = || {
            let mut scratch = S::default();
            let mut guard = lock(&queue);
            while !guard.paused && guard.next < pieces.end {
                let piece = guard.next;
                guard.next += 1;
                drop(guard);
                let result = work(&mut scratch, piece);
                guard = lock(&queue);
                let queue = &mut *guard;
                queue.paused |= result.is_err() || queue.waiting.len() >= most_waiting;
                queue.waiting.insert(piece, result);
                while let Some(result) = queue.waiting.remove(&queue.folded) {
                    match result {
                        Ok(value) => {
                            (queue.fold)(value);
                            queue.folded += 1;
                        }
                        Err(error) => queue.error = Some(error),
                    }
                }
            }
        };
        let has_pieces = || {
            let queue = lock(&queue);
            !queue.paused && queue.next < pieces.end
        };
        let helpers = workers.min(pooled) - 1;
        loop {
            thread::scope(|extras| {
                recruit(extras, workers.saturating_sub(pooled), &has_pieces, &worker);
                match &pool {
                    Some(pool) => pool.in_place_scope(|scope| team(scope, helpers, &worker)),
                    None => rayon::in_place_scope(|scope| team(scope, helpers, &worker)),
                }
            });
            let mut queue = lock(&queue);
            if queue.error.is_some() || queue.folded == pieces.end {
                return queue.error.take().map_or(Ok(()), Err);
            }
            queue.paused = false;
        }
    }

    /// [`in_order`](Self::in_order) for items of unknown cost. The first is timed, to size the pieces.
    pub(super) fn each_in_order<T: Send>(
        &self,
        count: u64,
        item: impl Fn(u64) -> Result<T> + Sync,
        fold: &mut (dyn FnMut(T) + Send),
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let start = Instant::now();
        fold(item(0)?);
        let per_item = start.elapsed().as_secs_f64().max(1e-8);
        let size = ((WORTH_THREADS.as_secs_f64() / per_item) as u64).clamp(1, 1024);
        let items = |_: &mut (), piece: u64| {
            (1 + piece * size..count.min(1 + (piece + 1) * size)).map(&item).collect::<Result<Vec<T>>>()
        };
        let pieces = 0..(count - 1).div_ceil(size);
        self.in_order(pieces, self.settings.threads.count(), &items, &mut |results| {
            results.into_iter().for_each(&mut *fold)
        })
    }
}

fn team<'s>(scope: &rayon::Scope<'s>, helpers: usize, worker: &'s (impl Fn() + Sync)) {
    (0..helpers).for_each(|_| scope.spawn(move |_| worker()));
    worker();
}

/// Adds up to `count` threads to the pool's. Each starts the next only if pieces are left when it gets to run, so few are
/// started while the cores are busy, and all of them while the loss waits.
fn recruit<'s>(
    scope: &'s thread::Scope<'s, '_>,
    count: usize,
    has_pieces: &'s (impl Fn() -> bool + Sync),
    worker: &'s (impl Fn() + Sync),
) {
    if count > 0 && has_pieces() {
        // If the system has no thread to give, the others do its share.
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            recruit(scope, count - 1, has_pieces, worker);
            worker();
        });
    }
}
