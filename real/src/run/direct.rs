//! Running code over plain floats without an executor.

use std::cell::Cell;

use super::Site;
use crate::session::{DEFAULT_LAP_LIMIT, Session};

thread_local! {
    static READ: Cell<Option<Site>> = const { Cell::new(None) };
}

/// The result of `f`, and the first place where what it ran [`directly`] read a number with a derivative as a plain one.
pub fn noting_reads<T>(f: impl FnOnce() -> T) -> (T, Option<Site>) {
    READ.set(None);
    (f(), READ.take())
}

/// The result of `f`, or why it failed or panicked.
pub fn directly<T>(mut f: impl FnMut() -> T) -> Result<T, String> {
    let mut result = None;
    let session = Session::new(DEFAULT_LAP_LIMIT);
    let outcome = session.run(&mut || result = Some(f()));
    READ.set(READ.get().or(session.read()));
    outcome.map_err(|incident| incident.to_string())?;
    Ok(result.expect("a run without an incident has finished"))
}
