//! A loss that is a program of the IR.

use std::sync::Arc;

use mollifier_ir::Program;
use mollifier_ir::interpreter::LANES;
#[cfg(feature = "llvm")]
use mollifier_ir::llvm::Compiler;
use mollifier_real::run::{self, Answers, Batch, Failure, Precision, Scoring, Structured, Traced, Wanted};

use super::{BatchSize, Evaluate, Loss, Offers};
use crate::loss::Operations;

/// A program of the IR as a [`Loss`], which the interpreter or machine code runs. Its conditions are the program's marks.
#[derive(Debug)]
pub struct Interpreted {
    code: run::Interpreted,
    draws: bool,
}

impl Interpreted {
    /// Wraps a program. Each pass runs when its result is first needed.
    pub fn new(program: Program) -> Self {
        Self { draws: program.draws(), code: run::Interpreted::new(program, None) }
    }

    /// Wraps a program that runs as machine code, with the same bits. `compiler` is called for each purpose and
    /// precision when that is first needed, on the thread that needs it.
    #[cfg(feature = "llvm")]
    pub fn with_compiler(program: Program, compiler: Arc<dyn Compiler>) -> Self {
        Self { draws: program.draws(), code: run::Interpreted::new(program, Some(compiler)) }
    }
}

impl Loss for Interpreted {
    fn inputs(&self) -> Option<usize> {
        Some(self.code.program().inputs())
    }

    fn outputs(&self) -> usize {
        self.code.program().outputs()
    }

    fn offers(&self) -> Offers {
        Offers { gradients: true, conditions: true, single_precision: true, noise: self.draws, on_gpu: false }
    }
}

impl Evaluate for Interpreted {
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.code.evaluate(batch, answers)
    }

    fn batch_size(&self) -> BatchSize {
        BatchSize::Points(LANES)
    }

    fn trace(&self, _inputs: usize, _wanted: Wanted) -> Result<Traced, String> {
        Ok(Traced { program: self.code.program().clone(), unrolled: Vec::new() })
    }

    fn operations(&self, _point: &[f64], _lap_limit: u64) -> Option<Operations> {
        Some(Operations { count: self.code.program().operations(), on_lanes: true, is_program: true })
    }

    fn structure(
        &self,
        _inputs: usize,
        precision: Precision,
        _most_operations: u32,
    ) -> Result<Arc<Structured>, String> {
        self.code.structure(precision)
    }

    fn may_reach_draws(&self) -> bool {
        self.code.may_reach_draws()
    }

    fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.code.score(batch, scoring, answers)
    }

    fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        self.code.record(batch, answers)
    }

    fn margin_gradients(&self, batch: &Batch<'_>, indices: &[usize], answers: &mut Answers) -> Result<(), Failure> {
        self.code.margin_gradients(batch, indices, answers)
    }
}
