//! Native objects in pickles: the package's version, and their state as JSON, whose floats read back exactly.

use pyo3::PyTypeInfo;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::convert::raise;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What `__reduce__` returns: a function, and its arguments.
pub type Reduced<'py> = (Bound<'py, PyAny>, (&'static str, Vec<u8>));

/// Tells `pickle` to make the object again by `Class.restore(version, state)`.
pub fn reduce<'py, Class: PyTypeInfo>(py: Python<'py>, state: &impl Serialize) -> PyResult<Reduced<'py>> {
    Ok((py.get_type::<Class>().getattr("restore")?, (VERSION, serde_json::to_vec(state).map_err(raise)?)))
}

/// The state that [`reduce`] wrote.
pub fn read<T: DeserializeOwned>(version: &str, state: &[u8]) -> PyResult<T> {
    if version != VERSION {
        return Err(raise(format!("the pickle is from mollifier {version}, but this is {VERSION}; install the same")));
    }
    serde_json::from_slice(state).map_err(|error| raise(format!("the pickle cannot be read: {error}")))
}
