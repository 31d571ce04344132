//! The C function that a kernel calls for the loss and its derivatives.

use mollifier_ir::{Error, Program, cuda, passes};
use mollifier_real::run::{DIRECTIONS, Mode};

/// A loss in C.
pub struct DeviceLoss {
    pub lowered: cuda::Lowered,
    /// The program that the text was written from.
    pub program: Program,
    /// How it differentiates, if it does.
    pub mode: Option<Mode>,
    /// How many runs give all that is wanted of it.
    pub passes: usize,
}

impl DeviceLoss {
    /// Both modes give the same gradient. Forward mode stands in where the reverse program is past a limit, and a
    /// program with calls has only reverse mode.
    pub fn new(program: Program, mode: Option<Mode>) -> Result<Self, Error> {
        if mode.is_none() {
            return Self::lowered(passes::values(program), None, 1);
        }
        if program.calls() {
            let outputs = program.outputs();
            return Self::lowered(passes::reverse(program)?, Some(Mode::Reverse), outputs);
        }
        if mode == Some(Mode::Reverse)
            && let Ok(reverse) = passes::reverse(program.clone())
            && let Ok(loss) = Self::lowered(reverse, mode, program.outputs())
        {
            return Ok(loss);
        }
        let passes = program.inputs().div_ceil(DIRECTIONS);
        Self::lowered(passes::forward(program, DIRECTIONS)?, Some(Mode::Forward), passes)
    }

    pub fn lowered(program: Program, mode: Option<Mode>, passes: usize) -> Result<Self, Error> {
        Ok(Self { lowered: cuda::lower(&program)?, program, mode, passes })
    }
}
