//! How long tracing a loss and compiling its kernel take. It needs NVRTC, but no GPU.

use std::time::Instant;

use mollifier::estimators::by_name;
use mollifier::internal::gpu::{Compiler, Kernel, Search, Version};
use mollifier::{Error, Loss, Result, Smoothing};
use mollifier_emulator::Emulator;

/// Compiles for an H100, and then cancels the estimate.
struct CompileOnly;

impl Compiler for CompileOnly {
    fn settings(&self, _: &Kernel) -> String {
        String::new()
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        let toolchain = Search::from_environment().choose(Version::new(9, 0), Version::new(13, 0));
        toolchain.map_err(|reason| Error::unsupported("compiling", reason))?.compile(kernel).and(Err(Error::Cancelled))
    }
}

pub fn time(loss: &dyn Loss, point: &[f64]) -> Result<()> {
    for name in ["score", "pathwise"] {
        let gpu = Emulator::default().open(loss, 0, Box::new(CompileOnly))?;
        let start = Instant::now();
        match Smoothing::gaussian(0.1).estimator(by_name(name)?).estimate(&gpu, point) {
            Ok(_) | Err(Error::Cancelled) => println!("kernel/{name}/{}: {:.2?}", point.len(), start.elapsed()),
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
