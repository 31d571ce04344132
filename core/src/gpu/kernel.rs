//! Putting a kernel's source and data together.

use mollifier_ir::cuda::{self, Lowered};
use mollifier_real::Precision;

use super::device_loss::DeviceLoss;

/// The threads of a block.
pub const THREADS: usize = 256;
/// A thread's arrays are in its frame if they have at most this many entries. The driver then reserves up to 2 kB for
/// every thread that the GPU can hold: half a gigabyte on an H100.
const MOST_IN_FRAME: usize = 256;

/// A kernel to compile. Its function `run` takes the parameters of a launch, `integers`, `reals`, room for the results,
/// and scratch memory.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Kernel {
    pub source: String,
    pub integers: Vec<i32>,
    pub reals: Vec<f64>,
    /// The bytes of its constant array `literals`.
    pub literals: Vec<u8>,
    /// How many words of scratch memory the arrays of one thread take.
    pub scratch: usize,
    /// A bound on the words of its tape, which follows them.
    pub tape: usize,
    /// Whether multiplications and additions may fuse. In `f64` they do not, to stay close to the CPU.
    pub fuses: bool,
    /// Whether a function `finish` follows `run`, with the same arguments and a thread for each result.
    pub finishes: bool,
}

/// A kernel without its loss.
pub(super) struct Frame {
    pub macros: Vec<(&'static str, usize)>,
    /// The text that follows the loss, and has the function `run`.
    pub text: String,
    /// How many entries the arrays have that this text declares, besides those of the loss.
    pub entries: usize,
    /// What comes before the integers of the loss.
    pub integers: Vec<i32>,
    pub precision: Precision,
}

impl Frame {
    /// Without a loss, `run` has room for the inputs and the outputs of one.
    pub fn around(self, loss: Option<&DeviceLoss>, inputs: usize, outputs: usize) -> Kernel {
        let nothing = Lowered::default();
        let lowered = loss.map_or(&nothing, |loss| &loss.lowered);
        let is_single = self.precision == Precision::F32;
        // An array may not be empty.
        let arrays = [
            ("INPUTS", inputs),
            ("RESULTS", loss.map_or(outputs, |loss| loss.program.outputs())),
            ("REALS", lowered.needs.reals.max(1)),
            ("WORDS", lowered.needs.words.max(1)),
        ];
        let entries = self.entries + arrays.iter().map(|(_, len)| len).sum::<usize>();
        let scratch = if entries > MOST_IN_FRAME { entries } else { 0 };
        let sizes = [
            ("THREADS", THREADS),
            ("SINGLE", is_single.into()),
            ("LITERALS", lowered.literals.len().max(1)),
            ("IN_SCRATCH", (scratch > 0).into()),
            ("SCRATCH", scratch),
        ];
        let macros = self.macros.iter().chain(&arrays).chain(&sizes);
        let mut source: String = macros.map(|(name, value)| format!("#define {name} {value}\n")).collect();
        source.extend([include_str!("prelude.cu"), cuda::SUPPORT, &lowered.text, &self.text]);
        let mut kernel = Kernel {
            source,
            integers: [&self.integers[..], &lowered.integers].concat(),
            reals: lowered.reals.clone(),
            scratch,
            tape: lowered.needs.tape,
            fuses: is_single,
            ..Kernel::default()
        };
        for &literal in &lowered.literals {
            if is_single {
                kernel.literals.extend((literal as f32).to_ne_bytes());
            } else {
                kernel.literals.extend(literal.to_ne_bytes());
            }
        }
        kernel
    }
}
