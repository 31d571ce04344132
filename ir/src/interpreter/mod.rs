//! Running a program on blocks of samples. This is what a program means: every other lowering is tested against it.
//!
//! Each step works on a whole block, so the cost of finding the next step is shared. `code` lays the steps out,
//! `registers` holds the values, and `machine` runs the steps. `calls` leaves the program for a callee.

mod calls;
mod code;
mod machine;
mod registers;

use std::ops::Range;
use std::panic::Location;

#[cfg(feature = "llvm")]
pub(crate) use calls::CallSite;
use code::Code;
use machine::Machine;
pub use num_traits::Float;
#[cfg(feature = "llvm")]
pub(crate) use registers::{convert, has, lanes_of};

use crate::{Condition, Draw, Error, Function, Place, Program, Reason, passes};

/// The most samples in a block: a mask is one word.
pub const LANES: usize = u64::BITS as usize;
/// A block has fewer samples if their registers and arrays would have more entries than this, which are 32 MiB.
pub(crate) const BLOCK_MEMORY: usize = 1 << 22;

/// What the interpreter leaves to its caller, so that it gives the same bits as the caller's own compiled code.
///
/// Numbers travel as `f64` in either precision. Lanes that do not run hold anything.
pub trait Library {
    /// Replaces `x` by `function(x, y)`. A function of one argument ignores `y`.
    fn function(&self, function: Function, x: &mut [f64; LANES], y: &[f64; LANES], lanes: usize);
    /// Writes number `positions[i]` of the stream `streams[i]` to `out[i]`.
    fn draw(&self, draw: Draw, streams: &[u64], positions: &[u64], out: &mut [f64]);
}

/// The samples to run, and the parameters.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Coordinate `j` of sample `i` is at `j·stride + i`.
    pub points: &'a [f64],
    pub stride: usize,
    /// The key of each sample's random stream.
    pub streams: &'a [u64],
    pub lap_limit: u64,
    pub direction: usize,
    /// The most scalars on one sample's tape.
    pub most_taped: usize,
    /// The most conditions in one sample's record.
    pub most_recorded: usize,
    pub library: &'a dyn Library,
}

impl std::fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Launch").field("samples", &self.streams.len()).finish_non_exhaustive()
    }
}

/// A condition that a sample met.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recorded {
    /// An index into [`Interpreter::sources`], or from [`CALLED`](Self::CALLED) up whatever a callee means by it.
    pub source: u32,
    /// The left side of a comparison less the right, or the real whose floor is taken.
    pub margin: f64,
    /// The outcome of a comparison, and whether one of its sides is 0.
    pub holds: bool,
    pub has_zero_side: bool,
    pub depends_on_inputs: bool,
}

impl Recorded {
    pub const CALLED: u32 = 1 << 31;

    /// Of a floor, only the first side counts.
    #[inline(always)]
    pub(crate) fn new(
        condition: Condition,
        source: u32,
        sides: [f64; 2],
        holds: bool,
        depends_on_inputs: bool,
    ) -> Self {
        let [left, right] = sides;
        match condition {
            Condition::Comparison => {
                let has_zero_side = (left == 0.0) | (right == 0.0);
                Self { source, margin: left - right, holds, has_zero_side, depends_on_inputs }
            }
            Condition::Floor => Self { source, margin: left, holds: false, has_zero_side: false, depends_on_inputs },
        }
    }
}

/// An instruction that records.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub condition: Condition,
    pub place: Place,
}

/// What the samples of a launch gave.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// Output `k` of sample `i` is at `k·samples + i`.
    pub outputs: Vec<f64>,
    /// The record of each sample, if the program has conditions to record.
    pub records: Vec<Vec<Recorded>>,
    pub drew: bool,
    /// Where a callee may have jumped without a condition. Of several places, it is the first in the source.
    pub hidden_jump: Option<&'static Location<'static>>,
}

impl Results {
    /// Makes room for a launch.
    pub fn prepare(&mut self, samples: usize, outputs: usize, records: bool) {
        self.outputs.resize(outputs * samples, 0.0);
        self.records.clear();
        self.records.resize(if records { samples } else { 0 }, Vec::new());
        self.drew = false;
        self.hidden_jump = None;
    }

    pub(crate) fn note_hidden_jump(&mut self, site: Option<&'static Location<'static>>) {
        self.hidden_jump = self.hidden_jump.into_iter().chain(site).min();
    }
}

/// The first sample that gave no result. The results before it hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub sample: usize,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// The program says so.
    Reason(Reason),
    /// The program is wrong in a way that the verifier cannot see.
    Malformed(Error),
    /// The tape or the record passed its limit.
    Memory(Error),
}

/// A program that is ready to run.
#[derive(Debug)]
pub struct Interpreter(Code);

impl Interpreter {
    pub fn new(program: Program) -> Self {
        Self(Code::new(&passes::expand(program)))
    }

    pub fn sources(&self) -> &[Source] {
        &self.0.sources
    }

    /// About how many values, other than arrays, are needed at once.
    pub fn live_scalars(&self) -> usize {
        self.0.scalars
    }

    /// Runs every sample in the precision `T`. It is inlined, so that it gets the caller's vector instructions.
    ///
    /// # Panics
    /// If the launch lacks a coordinate.
    #[inline(always)]
    pub fn run<T: Float>(&self, launch: &Launch<'_>, results: &mut Results) -> Result<(), Failure> {
        let samples = launch.streams.len();
        results.prepare(samples, self.0.outputs.len(), self.0.records);

        let lanes = (BLOCK_MEMORY / self.0.sizes.total().max(1)).clamp(1, LANES).min(samples);
        let mut machine = Machine::<T>::new(&self.0, launch, results, lanes);
        let mut block: Range<usize> = 0..lanes;
        while !block.is_empty() {
            block = match machine.run(block.clone()) {
                // The samples of a block share the limits, so fewer may fit.
                Err(Failure { fault: Fault::Memory(_), .. }) if block.len() > 1 => {
                    block.start..block.start + block.len() / 2
                }
                Err(failure) => return Err(failure),
                Ok(()) => block.end..samples.min(block.end + block.len()),
            };
        }
        Ok(())
    }
}
