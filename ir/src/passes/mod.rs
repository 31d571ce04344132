//! Functions from a program to a program. Every lowering gets what they compute.

mod activity;
mod callees;
mod calls;
mod chain;
mod checkpoints;
mod conditions;
mod dead;
mod expand;
mod fold;
mod forward;
mod graph;
mod promote;
mod recomputable;
mod reverse;
mod reverse_blocks;
mod surrogate;

pub use callees::{serving, with_outputs};
pub use conditions::{margin, record};
pub use expand::expand;
pub use forward::forward;
#[cfg(feature = "llvm")]
pub(crate) use graph::reachable;
pub use reverse::reverse;
pub use surrogate::{Setting, Surrogate, surrogate, unscored};

use crate::verify::{Author, verify};
use crate::{Error, Op, Program};

/// Turns variables into values, folds constants, shares repeated work and removes dead code. Results keep their bits in
/// either precision, and failures and conditions stay.
pub fn simplify(program: Program) -> Program {
    let promoted = dead::remove(promote::promote(program));
    dead::remove(fold::fold(promoted))
}

/// The program for when only its outputs matter: the work that serves conditions and derivatives is gone.
pub fn values(program: Program) -> Program {
    simplify(Program { is_differentiable: false, ..conditions::unmark(program) })
}

/// The program as the derivatives take it. They have no rule for a tape or a record.
fn differentiable(program: Program) -> Result<Program, Error> {
    let mut error = None;
    program.body.walk(&mut |instruction| {
        let has_no_rule = match instruction.op {
            Op::Push | Op::Pop(_) | Op::Record(_) => true,
            Op::Call(call) => call.purpose.adjoint().is_none(),
            _ => false,
        };
        if error.is_none() && has_no_rule {
            error = Some(Error::new(format!("`{}` has no derivative", instruction.op), instruction.place));
        }
    });
    if !program.is_differentiable {
        error.get_or_insert(Error::new("a pass has already removed what its derivative needs", None));
    }
    error.map_or_else(|| Ok(simplify(program)), Err)
}

/// What a derivative made, simplified. It is verified, since it may have grown past a limit.
fn differentiated(program: Program) -> Result<Program, Error> {
    let program = simplify(Program { is_differentiable: false, ..program });
    verify(&program, Author::Pass).map(|()| program)
}
