//! The C function that a kernel calls for the loss and its derivatives.

use mollifier_ir::{Error, Program, cuda, passes};
use mollifier_real::run::{DIRECTIONS, Mode};

/// A loss in C.
pub struct DeviceLoss {
    pub lowered: cuda::Lowered,
    /// The program that the text was written from, with the data that it reads.
    pub program: Program,
    /// How it differentiates, if it does.
    pub mode: Option<Mode>,
}

impl DeviceLoss {
    /// Reverse mode needs a tape that fits a thread's memory. Forward mode, which gives the same gradient, needs none.
    pub fn new(program: Program, gradients: bool) -> Result<Self, Error> {
        if !gradients {
            return Self::lowered(passes::values(program), None);
        }
        if Mode::cheaper(program.inputs(), program.outputs()) == Mode::Reverse
            && let Ok(reverse) = passes::reverse(program.clone())
            && let Ok(loss) = Self::lowered(reverse, Some(Mode::Reverse))
        {
            return Ok(loss);
        }
        Self::lowered(passes::forward(program, DIRECTIONS)?, Some(Mode::Forward))
    }

    /// How many runs give all its derivatives.
    pub fn passes(&self, outputs: usize) -> usize {
        match self.mode {
            None => 1,
            Some(Mode::Forward) => self.program.inputs().div_ceil(DIRECTIONS),
            Some(Mode::Reverse) => outputs,
        }
    }

    fn lowered(program: Program, mode: Option<Mode>) -> Result<Self, Error> {
        Ok(Self { lowered: cuda::lower(&program)?, program, mode })
    }
}
