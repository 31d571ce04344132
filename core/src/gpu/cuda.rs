//! Launching a kernel through the CUDA driver, which is loaded at run time.

#![expect(unsafe_code, reason = "loading a library and launching a kernel are unsafe")]

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

use super::{Driver, Kernel, Launcher, THREADS, nvrtc, unavailable};
use crate::{Error, Result};

fn failed(error: DriverError) -> Error {
    let text = error.error_string().unwrap_or_default().to_string_lossy();
    unavailable(format_args!("CUDA reports {:?}: {text}", error.0))
}

pub struct Cuda(Arc<CudaContext>);

impl Cuda {
    pub fn open() -> Result<Self> {
        // cudarc panics where the library is missing, so it is looked for first.
        // SAFETY: this loads NVIDIA's own library, whose initializers ask nothing of the caller.
        if !unsafe { cudarc::driver::sys::is_culib_present() } {
            return Err(unavailable(
                "no NVIDIA driver (libcuda) was found; run on the CPU, or on a machine with an NVIDIA GPU",
            ));
        }
        let context = CudaContext::new(0).map_err(failed)?;
        nvrtc::probe().map(|()| Self(context))
    }
}

impl Driver for Cuda {
    fn load(&self, kernel: &Kernel) -> Result<Box<dyn Launcher>> {
        let image = nvrtc::compile(kernel, self.0.compute_capability().map_err(failed)?)?;
        let stream = self.0.default_stream();
        let loaded = || {
            Ok(Loaded {
                function: self.0.load_module(Ptx::from_binary(image))?.load_function("estimate")?,
                parameters: stream.alloc_zeros(1)?,
                table: stream.clone_htod(&kernel.table)?,
                constants: stream.clone_htod(&kernel.constants)?,
                partial: stream.alloc_zeros(kernel.cells * kernel.most_blocks as usize)?,
                result: stream.alloc_zeros(kernel.cells)?,
                ticket: stream.alloc_zeros(1)?,
                stream: stream.clone(),
            })
        };
        loaded().map(|loaded| Box::new(loaded) as _).map_err(failed)
    }
}

struct Loaded {
    stream: Arc<CudaStream>,
    function: CudaFunction,
    parameters: CudaSlice<u64>,
    table: CudaSlice<i32>,
    constants: CudaSlice<f64>,
    partial: CudaSlice<f64>,
    result: CudaSlice<f64>,
    ticket: CudaSlice<u32>,
}

impl Launcher for Loaded {
    fn launch(&mut self, parameters: &[u64], blocks: u32) -> Result<Vec<f64>> {
        if self.parameters.len() < parameters.len() {
            self.parameters = self.stream.alloc_zeros(parameters.len()).map_err(failed)?;
        }
        self.stream.memcpy_htod(parameters, &mut self.parameters).map_err(failed)?;
        let mut launch = self.stream.launch_builder(&self.function);
        launch.arg(&self.parameters).arg(&self.table).arg(&self.constants);
        launch.arg(&mut self.partial).arg(&mut self.result).arg(&mut self.ticket);
        let configuration = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the arguments are those of `estimate` in kernel.cu, in its order. The buffers have the sizes that the
        // `Kernel` asked for, and the parameters and the blocks come from a `Launch` of the same variant.
        unsafe { launch.launch(configuration) }.map_err(failed)?;
        let result = self.stream.clone_dtoh(&self.result).map_err(failed)?;
        self.stream.synchronize().map_err(failed).map(|()| result)
    }
}
