//! A kernel on a card, with what its launches have shown: how many blocks to take, and how long a tape.

use std::sync::Arc;
use std::time::Instant;

use super::cuda::{Card, Module};
use super::device_loss::DeviceLoss;
use super::kernel::{Kernel, THREADS};
use super::pace::Pace;
use super::refusal;
use crate::Result;

/// A longer bound is mostly that of laps which no sample runs. So a tape starts at this, and grows when a sample needs it.
const FIRST_TAPE: usize = 1 << 14;
/// Each growth repeats one launch.
const TAPE_GROWTH: usize = 4;
/// As on the CPU.
const MOST_TAPE: usize = 1 << 27;

pub struct Loaded {
    module: Module,
    pace: Pace,
    /// The words of scratch memory for each thread's arrays, and for its tape.
    arrays: usize,
    pub tape: usize,
    most_tape: usize,
    /// About how many the loss takes for one sample, with its derivatives.
    pub operations: f64,
    pub draws: bool,
}

impl Loaded {
    pub fn new(card: &Arc<Card>, kernel: &Kernel, image: &[u8], loss: Option<&DeviceLoss>) -> Result<Self> {
        Ok(Self {
            module: Module::load(card, kernel, image)?,
            pace: Pace::new(card.properties.multiprocessors),
            arrays: kernel.scratch,
            tape: kernel.tape.min(FIRST_TAPE),
            most_tape: kernel.tape.min(MOST_TAPE),
            operations: loss.map_or(0.0, |loss| loss.program.operations() * loss.passes as f64),
            draws: loss.is_some_and(|loss| loss.program.draws()),
        })
    }

    /// How many of the `wanted` blocks the time and the memory allow for the next launch. Each takes so many `rounds`,
    /// and has `words` of scratch memory besides those of its threads.
    pub fn next_blocks(&mut self, wanted: u64, rounds: usize, words: usize) -> Result<usize> {
        let wanted = wanted.min(self.pace.blocks(rounds) as u64) as usize;
        self.module.make_room(wanted, size_of::<u64>() * (words + (self.arrays + self.tape) * THREADS))
    }

    pub fn launch(&mut self, parameters: &[u64], blocks: usize, rounds: usize, results: &mut [f64]) -> Result<()> {
        let start = Instant::now();
        self.module.launch(parameters, blocks, results)?;
        self.pace.note(blocks * rounds, start.elapsed());
        Ok(())
    }

    pub fn lengthen_tape(&mut self) -> Result<()> {
        if self.tape >= self.most_tape {
            return Err(refusal(format_args!("a sample passed the limit of {} scalars on its tape", self.tape)));
        }
        self.tape = (TAPE_GROWTH * self.tape).min(self.most_tape);
        Ok(())
    }

    /// Ends a call, and gives its `outcome`. A tape that did not fit would otherwise refuse every later call too.
    pub fn rest<T>(&mut self, outcome: Result<T>) -> Result<T> {
        self.module.rest();
        if outcome.is_err() {
            self.tape = self.tape.min(FIRST_TAPE);
        }
        outcome
    }
}
