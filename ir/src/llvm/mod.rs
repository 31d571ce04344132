//! Running a program as machine code, with the interpreter's bits.

mod compiler;

pub use compiler::{Compiler, MachineCode};
