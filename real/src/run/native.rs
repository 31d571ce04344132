//! A program as machine code, which is compiled once that pays.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mollifier_ir::interpreter::{Failure, Fault, Float, Launch, Results};
use mollifier_ir::llvm::{Compiler, Kernel, MOST_LIVE_SCALARS};
use mollifier_ir::{Error, Program};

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
pub struct Native {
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

/// Runs a launch on the interpreter.
type Interpret<'a> = &'a dyn Fn(&Launch<'_>, &mut Results) -> Result<(), Failure>;

impl Native {
    /// Nothing, if the program is too large for LLVM. The compiler then warns.
    pub fn new(program: Program, live_scalars: usize, compiler: Arc<dyn Compiler>) -> Option<Self> {
        let compile_time = compile_time(&program, live_scalars);
        if live_scalars > MOST_LIVE_SCALARS {
            let cause = format!("it holds {live_scalars} numbers at once, and the limit is {MOST_LIVE_SCALARS}");
            compiler.warn_of_size(&cause);
            return None;
        }
        if compile_time > LONGEST_COMPILATION {
            let [needed, limit] = [compile_time, LONGEST_COMPILATION].map(|time| time.as_secs_f64().ceil());
            compiler.warn_of_size(&format!("LLVM would take about {needed} s, and the limit is {limit} s"));
            return None;
        }
        Some(Self {
            program,
            live_scalars,
            compiler,
            delay: compile_time.saturating_sub(UNNOTICED),
            single: Tier::default(),
            double: Tier::default(),
        })
    }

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

    pub fn run(
        &self,
        precision: Precision,
        launch: &Launch<'_>,
        results: &mut Results,
        interpret: Interpret<'_>,
    ) -> Result<(), Failure> {
        match precision {
            Precision::F32 => self.run_in(&self.single, launch, results, interpret),
            Precision::F64 => self.run_in(&self.double, launch, results, interpret),
        }
    }

    fn run_in<T: Float>(
        &self,
        tier: &Tier<T>,
        launch: &Launch<'_>,
        results: &mut Results,
        interpret: Interpret<'_>,
    ) -> Result<(), Failure> {
        match self.kernel(tier) {
            Some(Ok(kernel)) => vectorized(
                #[inline(always)]
                || kernel.run(launch, results, interpret),
            ),
            Some(Err(error)) => {
                // The caller reads results of the right size.
                results.prepare(launch.streams.len(), self.program.outputs(), false);
                Err(Failure { sample: 0, fault: Fault::Malformed(error.clone()) })
            }
            None => {
                let start = Instant::now();
                let outcome = interpret(launch, results);
                tier.interpreted_nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
                outcome
            }
        }
    }
}
