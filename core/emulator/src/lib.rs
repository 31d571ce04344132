//! Runs GPU kernels on the CPU, for tests. It compiles a kernel's own source with `cc`, and launches that through a mock
//! of the driver, so all our own code is what runs with a GPU.
//!
//! If `MOLLIFIER_TEST_NVRTC` lists libraries, each kernel is also compiled by one of those, which needs no GPU.

mod mock;

use std::env;
use std::ops::Deref;
use std::sync::{Arc, LazyLock, Mutex};

pub use mock::{MockDriver, mock_nvrtc};
use mollifier_core::internal::gpu::{Cache, Card, Compiler, Driver, Kernel, Nvrtc, Toolchain, Version};
use mollifier_core::{Loss, OnGpu, Result};
use mollifier_estimators::{Estimate, Smoothing, by_name};

/// The listed copies of NVRTC, as compilers for an H100.
static TOOLCHAINS: LazyLock<Vec<Toolchain>> = LazyLock::new(|| {
    let Some(paths) = env::var_os("MOLLIFIER_TEST_NVRTC") else { return Vec::new() };
    let libraries = env::split_paths(&paths).map(|path| Nvrtc::at(&path).unwrap());
    libraries.map(|nvrtc| nvrtc.for_card(Version::new(9, 0), nvrtc.version).unwrap()).collect()
});

/// A GPU that is none. Its clones share the driver, and the list of the kernels that were compiled.
#[derive(Clone, Debug, Default)]
pub struct Emulator {
    driver: Arc<MockDriver>,
    kernels: Arc<Mutex<Vec<Kernel>>>,
    uses_every_nvrtc: bool,
}

impl Emulator {
    /// One whose kernels are compiled by all the listed copies of NVRTC.
    pub fn with_every_nvrtc() -> Self {
        Self { uses_every_nvrtc: true, ..Self::default() }
    }

    /// `loss` on this emulator.
    pub fn run<'a>(&self, loss: &'a dyn Loss) -> OnGpu<&'a dyn Loss> {
        self.open(loss, 0, Box::new(self.clone())).unwrap()
    }

    /// `loss` on the mock's GPU number `index`, with any compiler.
    pub fn open<L>(&self, loss: L, index: usize, compiler: Box<dyn Compiler>) -> Result<OnGpu<L>>
    where
        L: Deref<Target: Loss> + Sync,
    {
        let driver = Driver::at(&self.driver.path()).unwrap();
        let cache = Cache { folder: Some(self.driver.folder().join("cache")), most_bytes: u64::MAX };
        Ok(OnGpu::with_card(loss, Card::open(driver, driver.properties(index).unwrap())?, compiler, cache))
    }

    /// The mock that it launches through.
    pub fn driver(&self) -> &MockDriver {
        &self.driver
    }

    /// The kernels that were compiled.
    pub fn kernels(&self) -> Vec<Kernel> {
        self.kernels.lock().unwrap().clone()
    }
}

/// `loss` on an emulator of its own.
pub fn emulated(loss: &dyn Loss) -> OnGpu<&dyn Loss> {
    Emulator::default().run(loss)
}

impl Compiler for Emulator {
    /// An image is a path in this folder.
    fn settings(&self, _: &Kernel) -> String {
        self.driver.folder().display().to_string()
    }

    fn compile(&self, kernel: &Kernel) -> Result<Vec<u8>> {
        // The length deals the kernels out among the copies, in the same way on each run.
        let is_its_turn = |index: usize| self.uses_every_nvrtc || kernel.source.len() % TOOLCHAINS.len() == index;
        for (_, toolchain) in TOOLCHAINS.iter().enumerate().filter(|&(index, _)| is_its_turn(index)) {
            assert!(toolchain.compile(kernel)?.starts_with(b"\x7fELF"));
        }
        let mut kernels = self.kernels.lock().unwrap();
        let path = self.driver.folder().join(format!("kernel-{}.so", kernels.len()));
        mock::build(&include_str!("host.c").replace("#include \"kernel.cu\"", &kernel.source), &path);
        kernels.push(kernel.clone());
        Ok([path.as_os_str().as_encoded_bytes(), b"\0"].concat())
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

/// The estimators that apply to any loss with derivatives.
pub const GENERAL: &str =
    "score pathwise difference least-squares bundled corrected crossing subspace auto crisp crisp-difference";

/// Each of the estimators with these `names` must agree. Those that search for a boundary end a rounding apart.
#[track_caller]
pub fn assert_estimators_agree(names: &str, smoothing: &Smoothing, gpu: &dyn Loss, cpu: &dyn Loss, point: &[f64]) {
    for name in names.split(' ') {
        let smoothing = smoothing.clone().estimator(by_name(name).unwrap());
        let [gpu, cpu] =
            [gpu, cpu].map(|loss| smoothing.estimate(loss, point).unwrap_or_else(|e| panic!("{name}: {e}")));
        assert_agree(&gpu, &cpu, 1e-6);
    }
}
