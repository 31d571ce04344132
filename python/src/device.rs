//! Where the estimates of a native loss run.

use std::path::PathBuf;
use std::str::FromStr;

use mollifier::internal::gpu;
use mollifier::{Loss, OnGpu};
use pyo3::prelude::*;

use crate::convert::raise;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Device {
    Cpu,
    Cuda(usize),
    /// Runs the GPU's kernels on the CPU, for tests.
    #[cfg(feature = "emulator")]
    Emulator,
}

impl FromStr for Device {
    type Err = PyErr;

    fn from_str(name: &str) -> PyResult<Self> {
        match name {
            "cpu" => Ok(Self::Cpu),
            #[cfg(feature = "emulator")]
            "emulator" => Ok(Self::Emulator),
            other => gpu::index_in(other).map(Self::Cuda).ok_or_else(|| {
                raise(format!("device `{other}` is unknown; use cpu or cuda, or cuda:N for the GPU with that number"))
            }),
        }
    }
}

impl Device {
    pub fn place(self, loss: Box<dyn Loss + Send>) -> PyResult<Box<dyn Loss + Send>> {
        Ok(match self {
            Self::Cpu => loss,
            Self::Cuda(index) => Box::new(OnGpu::numbered(loss, index).map_err(raise)?),
            #[cfg(feature = "emulator")]
            Self::Emulator => {
                let emulator = mollifier_emulator::Emulator::default();
                Box::new(emulator.open(loss, 0, Box::new(emulator.clone())).map_err(raise)?)
            }
        })
    }
}

/// Lets NVRTC be found among the packages that this interpreter imports from.
pub fn look_in_packages(py: Python<'_>) -> PyResult<()> {
    let entries = py.import("sys")?.getattr("path")?.try_iter()?;
    let folders = entries.filter_map(|entry| entry.ok()?.extract::<PathBuf>().ok());
    gpu::look_in_packages(folders.filter(|folder| folder.is_absolute()).collect());
    Ok(())
}
