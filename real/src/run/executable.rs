//! Choosing between the interpreter and machine code for one program. They give the same bits.

use std::sync::Arc;

use mollifier_ir::interpreter::{Failure, Float, Interpreter, Launch, Results, Source};
use mollifier_ir::llvm::Compiler;
use mollifier_ir::{Program, passes};

use super::Precision;
#[cfg(feature = "llvm")]
use super::native::Native;
use crate::random::vectorized;

#[derive(Debug)]
pub struct Executable {
    interpreter: Interpreter,
    #[cfg(feature = "llvm")]
    native: Option<Native>,
}

impl Executable {
    #[cfg_attr(not(feature = "llvm"), expect(unused_variables, reason = "no loss has a compiler then"))]
    pub fn new(program: Program, compiler: Option<Arc<dyn Compiler>>) -> Self {
        let program = passes::expand(program);
        let interpreter = Interpreter::new(program.clone());
        Self {
            #[cfg(feature = "llvm")]
            native: compiler.and_then(|compiler| Native::new(program, interpreter.live_scalars(), compiler)),
            interpreter,
        }
    }

    pub fn sources(&self) -> &[Source] {
        self.interpreter.sources()
    }

    pub fn run(&self, precision: Precision, launch: &Launch<'_>, results: &mut Results) -> Result<(), Failure> {
        let interpret = |launch: &Launch<'_>, results: &mut Results| match precision {
            Precision::F32 => self.interpret::<f32>(launch, results),
            Precision::F64 => self.interpret::<f64>(launch, results),
        };
        #[cfg(feature = "llvm")]
        if let Some(native) = &self.native {
            return native.run(precision, launch, results, &interpret);
        }
        interpret(launch, results)
    }

    #[inline(never)]
    fn interpret<T: Float>(&self, launch: &Launch<'_>, results: &mut Results) -> Result<(), Failure> {
        vectorized(
            #[inline(always)]
            || self.interpreter.run::<T>(launch, results),
        )
    }
}
