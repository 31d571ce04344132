//! Running a program as machine code, with the interpreter's bits.
//!
//! The program becomes one LLVM function, which runs a group of samples in the lanes of vectors. `uniformity` finds what
//! all lanes share, which stays scalar, and `ranges` the indices that need no check. `writer` has the forms of LLVM's
//! text, with which `control`, `arithmetic` and `memory` write the instructions. Elementary functions, draws, the tape,
//! records and calls are `requests` to the host. `kernel` calls the code.

#[cfg(feature = "llvm")]
mod arithmetic;
mod compiler;
#[cfg(feature = "llvm")]
mod control;
#[cfg(feature = "llvm")]
mod kernel;
#[cfg(feature = "llvm")]
mod memory;
#[cfg(feature = "llvm")]
mod ranges;
#[cfg(feature = "llvm")]
mod requests;
#[cfg(feature = "llvm")]
mod uniformity;
#[cfg(feature = "llvm")]
mod writer;

pub use compiler::{Compiler, MachineCode};
#[cfg(feature = "llvm")]
pub use kernel::{Kernel, MOST_LIVE_SCALARS};
