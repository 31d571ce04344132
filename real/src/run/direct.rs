//! Running code over plain floats without an executor.

use crate::session::{DEFAULT_LAP_LIMIT, Session};

/// The result of `f`, or why it failed or panicked.
pub fn directly<T>(mut f: impl FnMut() -> T) -> Result<T, String> {
    let mut result = None;
    let outcome = Session::new(DEFAULT_LAP_LIMIT).run(&mut || result = Some(f()));
    outcome.map_err(|incident| incident.to_string())?;
    Ok(result.expect("a run without an incident has finished"))
}
