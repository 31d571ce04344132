//! How long tracing a loss and compiling its kernel take. It needs NVRTC, but no GPU.

use std::time::Instant;

use mollifier::estimators::by_name;
use mollifier::internal::{Driver, Kernel, Launcher, compile_kernel};
use mollifier::{Error, Loss, OnGpu, Result, Smoothing};

/// Compiles for an H100, and then cancels the estimate.
struct CompileOnly;

impl Driver for CompileOnly {
    fn load(&self, kernel: &Kernel) -> Result<Box<dyn Launcher>> {
        compile_kernel(kernel, (9, 0)).and(Err(Error::Cancelled))
    }
}

pub fn time(loss: &dyn Loss, point: &[f64]) -> Result<()> {
    for name in ["score", "pathwise"] {
        let (gpu, start) = (OnGpu::with_driver(loss, Box::new(CompileOnly)), Instant::now());
        match Smoothing::gaussian(0.1).estimator(by_name(name)?).estimate(&gpu, point) {
            Ok(_) | Err(Error::Cancelled) => println!("kernel/{name}/{}: {:.2?}", point.len(), start.elapsed()),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
