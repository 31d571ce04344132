//! What turns LLVM text into machine code. The Python package brings one, so that nothing here links LLVM.

use std::any::Any;
use std::fmt;

/// Compiles LLVM text for the CPU that this process runs on.
pub trait Compiler: Send + Sync {
    /// The function `run` of the module `text`, or why there is none. Any thread may call this.
    fn compile(&self, text: &str) -> Result<MachineCode, String>;

    /// Tells the user that a program is too large for this `cause`, and stays on the interpreter. Any thread may call this.
    fn warn_of_size(&self, cause: &str);
}

impl fmt::Debug for dyn Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Compiler")
    }
}

/// A compiled function, with what keeps it in memory.
#[derive(Debug)]
pub struct MachineCode {
    address: usize,
    _owner: Box<dyn Any + Send + Sync>,
}

impl MachineCode {
    /// # Safety
    /// `address` must be that of the function `run` of the text that [`Compiler::compile`] was given, compiled for this
    /// CPU. It must stay valid until `owner` is dropped.
    #[expect(unsafe_code, reason = "the caller vouches for an address")]
    pub unsafe fn new(address: usize, owner: impl Any + Send + Sync) -> Self {
        Self { address, _owner: Box::new(owner) }
    }

    pub fn address(&self) -> usize {
        self.address
    }
}
