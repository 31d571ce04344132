//! Where the estimates of a native loss run.

use std::str::FromStr;

use mollifier::{Loss, OnGpu};
use pyo3::prelude::*;

use crate::convert::raise;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Cuda,
    /// Runs the GPU's kernels on the CPU, for tests.
    #[cfg(feature = "emulator")]
    Emulator,
}

impl FromStr for Device {
    type Err = PyErr;

    fn from_str(name: &str) -> PyResult<Self> {
        match name {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            #[cfg(feature = "emulator")]
            "emulator" => Ok(Self::Emulator),
            other => Err(raise(format!("device `{other}` is unknown; use cpu or cuda"))),
        }
    }
}

impl Device {
    pub fn place(self, loss: Box<dyn Loss + Send>) -> PyResult<Box<dyn Loss + Send>> {
        Ok(match self {
            Self::Cpu => loss,
            Self::Cuda => Box::new(OnGpu::new(loss).map_err(raise)?),
            #[cfg(feature = "emulator")]
            Self::Emulator => Box::new(OnGpu::with_driver(loss, Box::<mollifier_emulator::Emulator>::default())),
        })
    }
}
