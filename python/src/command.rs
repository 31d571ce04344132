//! The command that pip installs, which also takes a Python function as its problem.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::device::Device;
use crate::program::Program;
use crate::slot::Current;

/// Makes this process the `mollifier` command, signal handlers included, and gives its exit status.
///
/// `load(file, function, inputs)` gives the `Program` of a function, or the reason why there is none.
#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>, load: Py<PyAny>) -> u8 {
    let loader = move |file: &str, function: &str, inputs: usize| {
        let loss = Python::attach(|py| {
            let loaded = load
                .call1(py, (file, function, inputs))
                .and_then(|program| program.cast_bound::<Program>(py)?.get().loss(Device::Cpu));
            loaded.map_err(|error| error.value(py).to_string())
        })?;
        Ok(mollifier::Problem::new(format!("{file}:{function}"), Current::new(loss), &[], 0.0))
    };
    // The threads of an estimate need the GIL to compile.
    py.detach(|| mollifier_cli::main_with_python(arguments, Box::new(loader)))
}
