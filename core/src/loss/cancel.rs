//! Lets a loss that waits see that the run was cancelled, through whatever other losses wrap it.

scoped_tls_hkt::scoped_thread_local!(static IS_CANCELLED: for<'a> &'a (dyn Fn() -> bool + 'a));

/// Runs `evaluate`, during which [`is_cancelled`] asks `check` on this thread.
pub(crate) fn cancellable<T>(check: &dyn Fn() -> bool, evaluate: impl FnOnce() -> T) -> T {
    IS_CANCELLED.set(check, evaluate)
}

pub(crate) fn is_cancelled() -> bool {
    IS_CANCELLED.is_set() && IS_CANCELLED.with(|check| check())
}
