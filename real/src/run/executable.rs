//! Choosing between the interpreter and machine code for one program. They give the same bits.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mollifier_ir::interpreter::{Failure, Fault, Float, Interpreter, Launch, Results, Source};
use mollifier_ir::llvm::{Compiler, Kernel};
use mollifier_ir::{Error, Program, passes};

use super::{Precision, Width};
use crate::random::vectorized;

/// A program of up to this many instructions is compiled at once: nobody notices the wait.
const SHORT_PROGRAM: usize = 1000;
/// A longer one is interpreted until that has taken about as long as compiling would, so a short job never waits for LLVM,
/// and a long one loses at most that time.
const COMPILE_TIME_PER_INSTRUCTION: Duration = Duration::from_micros(100);
/// A program that is longer still stays interpreted, since its spilled registers might not fit on a thread's stack.
const MOST_COMPILED: usize = 100_000;

#[derive(Debug)]
pub struct Executable {
    interpreter: Interpreter,
    native: Option<Native>,
}

#[derive(Debug)]
struct Native {
    program: Program,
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
        is_due.then(|| tier.kernel.get_or_init(|| Kernel::new(&self.program, register_bytes(), &*self.compiler)))
    }
}

impl Executable {
    pub fn new(program: Program, compiler: Option<Arc<dyn Compiler>>) -> Self {
        let program = passes::expand(program);
        let instructions = program.count(|op| !op.is_constant());
        let native = compiler.filter(|_| instructions <= MOST_COMPILED).map(|compiler| Native {
            program: program.clone(),
            compiler,
            delay: COMPILE_TIME_PER_INSTRUCTION * instructions.saturating_sub(SHORT_PROGRAM) as u32,
            single: Tier::default(),
            double: Tier::default(),
        });
        Self { interpreter: Interpreter::new(program), native }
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
