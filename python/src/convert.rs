//! Numbers and errors on their way to and from Python.

use std::fmt::Display;

use mollifier::Points;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

pyo3::create_exception!(mollifier, Error, PyValueError, "Why there is no result: the cause, and the remedy if any.");

pub fn raise(error: impl Display) -> PyErr {
    Error::new_err(error.to_string())
}

/// Floats that come from Python as `bytes`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Numbers(pub Vec<f64>);

impl Numbers {
    pub fn pairs(&self) -> &[[f64; 2]] {
        self.0.as_chunks().0
    }
}

impl FromPyObject<'_, '_> for Numbers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let bytes = object.cast::<PyBytes>()?;
        Ok(Self(bytes.as_bytes().as_chunks().0.iter().map(|&number| f64::from_ne_bytes(number)).collect()))
    }
}

fn packed<'py, T: Copy, const N: usize>(
    py: Python<'py>,
    numbers: &[T],
    pack: impl Fn(T) -> [u8; N],
) -> PyResult<Bound<'py, PyByteArray>> {
    PyByteArray::new_with(py, N * numbers.len(), |bytes| {
        bytes.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(bytes, &number)| *bytes = pack(number));
        Ok(())
    })
}

/// Floats as a buffer that NumPy can take over.
pub fn buffer<'py>(py: Python<'py>, numbers: &[f64]) -> PyResult<Bound<'py, PyByteArray>> {
    packed(py, numbers, f64::to_ne_bytes)
}

/// The coordinates and the seeds of some points.
pub type PointBuffers<'py> = (Bound<'py, PyByteArray>, Bound<'py, PyByteArray>);

pub fn point_buffers<'py>(py: Python<'py>, points: &Points) -> PyResult<PointBuffers<'py>> {
    Ok((buffer(py, points.as_slice())?, packed(py, points.seeds(), |seed| i64::from(seed).to_ne_bytes())?))
}

/// As [`point_buffers`], for a program, which takes the whole key of each random stream in the place of a seed.
pub fn stream_buffers<'py>(py: Python<'py>, points: &Points) -> PyResult<PointBuffers<'py>> {
    Ok((buffer(py, points.as_slice())?, packed(py, points.streams(), u64::to_ne_bytes)?))
}

/// A dictionary with these keys, or the error of making it.
macro_rules! dict {
    ($py:expr, { $($key:ident: $value:expr),* $(,)? }) => {{
        let dict = pyo3::types::PyDict::new($py);
        $(dict.set_item(pyo3::intern!($py, stringify!($key)), $value)?;)*
        PyResult::Ok(dict)
    }};
}
pub(crate) use dict;
