//! llvmlite as the compiler of programs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use mollifier::internal::{Compiler, MachineCode};
use pyo3::prelude::*;

use crate::running::STACK_BYTES;

/// The compiler of one program.
struct Llvmlite {
    /// That of `_jit.py`.
    machine_code: Py<PyAny>,
    /// The program's values, derivatives and conditions are compiled apart, and one warning serves them all.
    has_warned: AtomicBool,
}

/// The compiler, unless llvmlite cannot be used.
pub fn compiler(py: Python<'_>) -> PyResult<Option<Arc<dyn Compiler>>> {
    let jit = py.import("mollifier._jit")?;
    if !jit.call_method0("why_unavailable")?.is_none() {
        return Ok(None);
    }
    let machine_code = jit.getattr("machine_code")?.unbind();
    Ok(Some(Arc::new(Llvmlite { machine_code, has_warned: AtomicBool::new(false) })))
}

impl Llvmlite {
    #[expect(unsafe_code, reason = "the address comes from Python")]
    fn machine_code(&self, py: Python<'_>, text: &str) -> PyResult<MachineCode> {
        let code = self.machine_code.call1(py, (text,))?;
        let address = code.getattr(py, "address")?.extract(py)?;
        // SAFETY: `machine_code` has compiled `text` for this CPU, and its result keeps the function in memory.
        Ok(unsafe { MachineCode::new(address, code) })
    }
}

impl Compiler for Llvmlite {
    /// It runs on a thread of its own, where LLVM has a deep stack and Python raises no `KeyboardInterrupt`, which the
    /// program would remember as its failure. The caller must not hold the GIL.
    fn compile(&self, text: &str) -> Result<MachineCode, String> {
        let compile = || Python::try_attach(|py| self.machine_code(py, text).map_err(|error| error.to_string()));
        thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, compile);
            let outcome = thread.map_err(|error| error.to_string())?.join().ok().flatten();
            outcome.unwrap_or_else(|| Err("Python is shutting down".to_owned()))
        })
    }

    /// A worker thread has no caller in Python to raise to, so a warning that is turned into an error is only printed.
    fn warn_of_size(&self, cause: &str) {
        if self.has_warned.swap(true, Relaxed) {
            return;
        }
        Python::try_attach(|py| {
            if let Err(error) = py.import("mollifier._jit").and_then(|jit| jit.call_method1("warn_of_size", (cause,))) {
                error.write_unraisable(py, None);
            }
        });
    }
}
