//! Runs GPU kernels on the CPU, for tests. It compiles the kernel's own source with `cc`.
//!
//! If `MOLLIFIER_NVRTC` is set, each kernel is also compiled with NVRTC, which needs no GPU.

use std::fs::{self, File};
use std::process::Command;
use std::sync::{Arc, Mutex};

use mollifier_core::internal::{Driver, Kernel, Launcher, compile_kernel};
use mollifier_core::{Loss, OnGpu, Result};
use mollifier_estimators::Estimate;
use tempfile::TempDir;

/// A driver without a GPU. Its clones share the list of the kernels that were compiled.
#[derive(Clone, Debug, Default)]
pub struct Emulator(Arc<Mutex<Vec<Kernel>>>);

impl Emulator {
    /// `loss` on this emulator.
    pub fn run<'a>(&self, loss: &'a dyn Loss) -> OnGpu<&'a dyn Loss> {
        OnGpu::with_driver(loss, Box::new(self.clone()))
    }

    /// The kernels that were compiled.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.0.lock().unwrap().clone()
    }
}

/// `loss` on an emulator of its own.
pub fn emulated(loss: &dyn Loss) -> OnGpu<&dyn Loss> {
    Emulator::default().run(loss)
}

struct Program {
    folder: TempDir,
    kernel: Kernel,
}

impl Driver for Emulator {
    fn load(&self, kernel: &Kernel) -> Result<Box<dyn Launcher>> {
        if std::env::var_os("MOLLIFIER_NVRTC").is_some() {
            assert!(compile_kernel(kernel, (9, 0))?.starts_with(b"\x7fELF"));
        }
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("kernel.cu"), &kernel.source).unwrap();
        fs::write(folder.path().join("host.c"), include_str!("host.c")).unwrap();
        let arguments = ["-O0", "-ffp-contract=off", "-D_XOPEN_SOURCE=700", "host.c", "-o", "host", "-lm"];
        let built = Command::new("cc").args(arguments).current_dir(&folder).output().expect("a C compiler named `cc`");
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        self.0.lock().unwrap().push(kernel.clone());
        Ok(Box::new(Program { folder, kernel: kernel.clone() }))
    }
}

impl Launcher for Program {
    fn launch(&mut self, parameters: &[u64], blocks: u32) -> Result<Vec<f64>> {
        let buffers: [Vec<u8>; 3] = [
            parameters.iter().flat_map(|word| word.to_ne_bytes()).collect(),
            self.kernel.table.iter().flat_map(|entry| entry.to_ne_bytes()).collect(),
            self.kernel.constants.iter().flat_map(|number| number.to_ne_bytes()).collect(),
        ];
        let counts = [blocks.into()].into_iter().chain(buffers.iter().map(|buffer| buffer.len() as u64));
        let input = self.folder.path().join("input");
        fs::write(&input, counts.flat_map(u64::to_ne_bytes).chain(buffers.concat()).collect::<Vec<u8>>()).unwrap();
        let output = Command::new(self.folder.path().join("host")).stdin(File::open(input).unwrap()).output().unwrap();
        assert!(output.status.success(), "the kernel ended with {}", output.status);
        Ok(output.stdout.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
    }
}

/// Values, gradients and errors must agree to a `tolerance` that is relative to the largest of them, and costs exactly.
#[track_caller]
pub fn assert_agree(gpu: &Estimate, cpu: &Estimate, tolerance: f64) {
    let numbers = |estimate: &Estimate| [&estimate.values[..], &estimate.gradient, &estimate.std_error].concat();
    let scale = numbers(cpu).iter().fold(0.0, |largest: f64, number| largest.max(number.abs()));
    let agree = numbers(gpu).iter().zip(numbers(cpu)).all(|(gpu, cpu)| (gpu - cpu).abs() <= tolerance * scale);
    assert!(agree && (gpu.cost, gpu.samples) == (cpu.cost, cpu.samples), "on the GPU:\n{gpu}\non the CPU:\n{cpu}");
}
