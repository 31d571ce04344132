//! Choosing between the interpreter and machine code for one program. They give the same bits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mollifier_ir::interpreter::{Failure, Fault, Float, Interpreter, Launch, Results, Source};
use mollifier_ir::llvm::{Compiler, Kernel, MOST_LIVE_SCALARS};
use mollifier_ir::{Error, Program, passes};

use super::{Precision, Width};
use crate::random::vectorized;

/// A program that compiles in this time is compiled at once. Another is interpreted until that has taken about as long as
/// compiling would, so a short job never waits for LLVM, and a long one loses at most that time.
const UNNOTICED: Duration = Duration::from_millis(100);
/// A program that would take longer stays interpreted, since nothing can stop LLVM.
const LONGEST_COMPILATION: Duration = Duration::from_secs(60);

/// About how long LLVM takes. Allocating registers gets slower with the number of values that are alive at once.
fn compile_time(program: &Program, live_scalars: usize) -> Duration {
    const PER_INSTRUCTION: Duration = Duration::from_micros(100);
    const PER_LIVE_SCALAR: Duration = Duration::from_nanos(100);
    (PER_INSTRUCTION + PER_LIVE_SCALAR * live_scalars as u32) * program.count(|op| !op.is_constant()) as u32
}

#[derive(Debug)]
pub struct Executable {
    interpreter: Interpreter,
    native: Option<Native>,
}

#[derive(Debug)]
struct Native {
    program: Program,
    live_scalars: usize,
    compiler: Arc<dyn Compiler>,
    /// How long each precision is interpreted.
    delay: Duration,
    single: Tier<f32>,
    double: Tier<f64>,
}

#[derive(Debug, Default)]
struct Tier<T> {
    kernel: OnceLock<Result<Kernel<T>, Error>>,
    interpreted_nanoseconds: AtomicU64,
}

impl Native {
    /// The machine code, once it is due.
    fn kernel<'a, T: Float>(&self, tier: &'a Tier<T>) -> Option<&'a Result<Kernel<T>, Error>> {
        let register_bytes = || match Width::best() {
            Width::Scalar | Width::Neon => 16,
            Width::Avx2 => 32,
            Width::Avx512 => 64,
        };
        let is_due = Duration::from_nanos(tier.interpreted_nanoseconds.load(Relaxed)) >= self.delay;
        is_due.then(|| {
            tier.kernel.get_or_init(|| Kernel::new(&self.program, self.live_scalars, register_bytes(), &*self.compiler))
        })
    }
}

impl Executable {
    pub fn new(program: Program, compiler: Option<Arc<dyn Compiler>>) -> Self {
        let program = passes::expand(program);
        let interpreter = Interpreter::new(program.clone());
        let live_scalars = interpreter.live_scalars();
        let compile_time = compile_time(&program, live_scalars);
        let can_compile = compile_time <= LONGEST_COMPILATION && live_scalars <= MOST_LIVE_SCALARS;
        let native = compiler.filter(|_| can_compile).map(|compiler| Native {
            program,
            live_scalars,
            compiler,
            delay: compile_time.saturating_sub(UNNOTICED),
            single: Tier::default(),
            double: Tier::default(),
        });
        Self { interpreter, native }
    }

    pub fn sources(&self) -> &[Source] {
        self.interpreter.sources()
    }

    pub fn run(&self, precision: Precision, launch: &Launch<'_>, results: &mut Results) -> Result<(), Failure> {
        match precision {
            Precision::F32 => self.run_in(|native| &native.single, launch, results),
            Precision::F64 => self.run_in(|native| &native.double, launch, results),
        }
    }

    fn run_in<T: Float>(
        &self,
        tier: fn(&Native) -> &Tier<T>,
        launch: &Launch<'_>,
        results: &mut Results,
    ) -> Result<(), Failure> {
        let Some(native) = &self.native else { return self.interpret::<T>(launch, results) };
        match native.kernel(tier(native)) {
            Some(Ok(kernel)) => vectorized(
                #[inline(always)]
                || kernel.run(launch, results, &|launch, results| self.interpret::<T>(launch, results)),
            ),
            Some(Err(error)) => {
                // The caller reads results of the right size.
                results.prepare(launch.streams.len(), native.program.outputs(), false);
                Err(Failure { sample: 0, fault: Fault::Malformed(error.clone()) })
            }
            None => {
                let start = Instant::now();
                let outcome = self.interpret::<T>(launch, results);
                tier(native).interpreted_nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
                outcome
            }
        }
    }

    #[inline(never)]
    fn interpret<T: Float>(&self, launch: &Launch<'_>, results: &mut Results) -> Result<(), Failure> {
        vectorized(
            #[inline(always)]
            || self.interpreter.run::<T>(launch, results),
        )
    }
}
