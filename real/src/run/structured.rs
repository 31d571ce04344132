//! A loss's structure, with the code that gives its terms.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mollifier_ir::Program;
use mollifier_ir::llvm::Compiler;
use mollifier_ir::structure::{Affine, Structure, Term};

use super::{Answers, Batch, Failure, Interpreted, Precision};

/// The analysis gives up after this many operations, which take about a second.
const MOST_STEPS: u64 = 1 << 25;

/// What the form of a loss shows, in one precision.
#[derive(Debug)]
pub struct Structured {
    /// No other has the same.
    pub id: u64,
    pub terms: Vec<Term>,
    pub affine: Affine,
    code: Interpreted,
}

impl Structured {
    /// Analyses a program, or says why it cannot.
    pub fn new(program: Program, precision: Precision, compiler: Option<Arc<dyn Compiler>>) -> Result<Self, String> {
        let Structure { program, terms, affine } =
            Structure::of(program, precision == Precision::F32, MOST_STEPS).map_err(|error| error.to_string())?;
        static MADE: AtomicU64 = AtomicU64::new(0);
        Ok(Self { id: MADE.fetch_add(1, Relaxed), terms, affine, code: Interpreted::new(program, compiler) })
    }

    /// The program that [`evaluate`](Self::evaluate) runs.
    pub fn program(&self) -> &Program {
        self.code.program()
    }

    /// Answers with the loss's outputs, and then its terms. Rows after those mean nothing.
    pub fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.code.evaluate(batch, answers)
    }
}
