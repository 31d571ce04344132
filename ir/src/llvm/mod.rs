//! Running a program as machine code, with the interpreter's bits.
//!
//! The program becomes one LLVM function, which runs a group of samples in the lanes of vectors. `uniformity` finds what
//! all lanes share, which stays scalar, and `ranges` the indices that need no check. `writer` has the forms of LLVM's
//! text, with which `control`, `arithmetic` and `memory` write the instructions. Elementary functions, draws, the tape
//! and records are `requests` to the host. `kernel` calls the code.

mod arithmetic;
mod compiler;
mod control;
mod kernel;
mod memory;
mod ranges;
mod requests;
mod uniformity;
mod writer;

pub use compiler::{Compiler, MachineCode};
pub use kernel::{Kernel, MOST_LIVE_SCALARS};
