//! Compiling with NVRTC and launching through the CUDA driver. Both are loaded at run time.

#![expect(unsafe_code, reason = "loading a library and launching a kernel are unsafe")]

use std::fmt::Debug;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileError, CompileOptions, Ptx};

use super::{Driver, Kernel, Launcher, THREADS};
use crate::{Error, Result};

fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::unsupported("the GPU", format!("cannot be used: {reason}"))
}

fn failed<E: Debug>(error: E) -> Error {
    unavailable(format_args!("CUDA reports {error:?}"))
}

/// cudarc panics where a library is missing, so each is looked for first.
fn need_nvrtc() -> Result<()> {
    // SAFETY: this loads NVIDIA's own library, whose initializers ask nothing of the caller.
    if unsafe { cudarc::nvrtc::sys::is_culib_present() } {
        return Ok(());
    }
    Err(unavailable(
        "NVRTC was not found; install the CUDA toolkit or `pip install nvidia-cuda-nvrtc-cu12`, and put the folder of libnvrtc on LD_LIBRARY_PATH",
    ))
}

/// Compiles a kernel for a compute capability, such as `(9, 0)`. It needs NVRTC, but no GPU.
#[doc(hidden)]
pub fn compile_to_ptx(kernel: &Kernel, (major, minor): (i32, i32)) -> Result<String> {
    need_nvrtc()?;
    let options = vec![format!("--gpu-architecture=compute_{major}{minor}")];
    match cudarc::nvrtc::compile_ptx_with_opts(
        &kernel.source,
        CompileOptions { fmad: Some(kernel.fuses), options, ..Default::default() },
    ) {
        Ok(ptx) => Ok(ptx.to_src()),
        Err(CompileError::CompileError { log, .. }) => {
            Err(unavailable(format_args!("NVRTC refused the kernel:\n{}", log.to_string_lossy())))
        }
        Err(error) => Err(failed(error)),
    }
}

pub struct Cuda(Arc<CudaContext>);

impl Cuda {
    pub fn open() -> Result<Self> {
        // SAFETY: as in `need_nvrtc`.
        if !unsafe { cudarc::driver::sys::is_culib_present() } {
            return Err(unavailable(
                "no NVIDIA driver (libcuda) was found; run on the CPU, or on a machine with an NVIDIA GPU",
            ));
        }
        let context = CudaContext::new(0).map_err(failed)?;
        need_nvrtc().map(|()| Self(context))
    }
}

impl Driver for Cuda {
    fn load(&self, kernel: &Kernel) -> Result<Box<dyn Launcher>> {
        let ptx = compile_to_ptx(kernel, self.0.compute_capability().map_err(failed)?)?;
        let stream = self.0.default_stream();
        let loaded = || {
            Ok(Loaded {
                function: self.0.load_module(Ptx::from_src(ptx))?.load_function("estimate")?,
                parameters: stream.alloc_zeros(1)?,
                table: stream.clone_htod(&kernel.table)?,
                constants: stream.clone_htod(&kernel.constants)?,
                partial: stream.alloc_zeros(kernel.cells * kernel.most_blocks as usize)?,
                result: stream.alloc_zeros(kernel.cells)?,
                ticket: stream.alloc_zeros(1)?,
                stream: stream.clone(),
            })
        };
        loaded().map(|loaded| Box::new(loaded) as _).map_err(failed::<cudarc::driver::DriverError>)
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
        // `Kernel` asked for, and the parameters and the blocks come from a `Task` of the same variant.
        unsafe { launch.launch(configuration) }.map_err(failed)?;
        let result = self.stream.clone_dtoh(&self.result).map_err(failed)?;
        self.stream.synchronize().map_err(failed).map(|()| result)
    }
}
