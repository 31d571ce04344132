//! Finding one condition of each sample in a run of reverse mode, so that its margin can be differentiated.

use std::cell::Cell;

use super::log::{Lanes, MOST_LANES};
use super::tape::{self, Tape};
use crate::backend::Packed;

thread_local! {
    /// Every comparison in reverse mode reads this, so it is kept apart from the tape.
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.get()
}

/// Turns the watch on or off for the active tape, and returns whether it was on.
pub fn switch(is_on: bool) -> bool {
    IS_ON.replace(is_on)
}

/// A condition that a sample was watched for.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub margin: f64,
    /// The nodes of the two sides.
    pub nodes: [u32; 2],
}

/// The conditions that the samples of a run wait for.
#[derive(Default)]
pub struct Watch {
    /// How many conditions the group has passed.
    passed: usize,
    /// For each sample, how many it will have passed before that sample's, unless the sample sits some out.
    due: [usize; MOST_LANES],
    /// The least of those among the samples that are waiting.
    next_due: usize,
    waiting: Lanes,
    pub sightings: [Option<Sighting>; MOST_LANES],
}

impl Watch {
    /// Waits for condition number `indices[i]` of sample `i`.
    pub fn new(indices: &[usize]) -> Self {
        let mut watch = Self { waiting: Lanes::MAX >> (MOST_LANES - indices.len()), ..Self::default() };
        watch.due[..indices.len()].copy_from_slice(indices);
        watch
    }

    /// Brings each waiting sample up to date with a condition that the `live` ones executed.
    fn update(&mut self, live: Lanes, margins: impl Fn(usize) -> f64, nodes: [u32; 2]) {
        self.next_due = usize::MAX;
        for lane in 0..MOST_LANES {
            if self.waiting >> lane & 1 == 0 {
                continue;
            }
            if live >> lane & 1 == 0 {
                self.due[lane] = self.due[lane].saturating_add(1);
            } else if self.due[lane] == self.passed {
                self.sightings[lane] = Some(Sighting { margin: margins(lane), nodes });
                self.waiting &= !(1 << lane);
                continue;
            }
            self.next_due = self.next_due.min(self.due[lane]);
        }
    }
}

/// Notes that the running samples executed a condition. After the last one that is waited for, nothing more is taped.
#[inline(never)]
pub fn pass<P: Packed>(margin: P, nodes: [u32; 2]) {
    let live = P::live() as Lanes;
    tape::with(|tape: &mut Tape<P>| {
        let watch = &mut tape.watch;
        if watch.passed == watch.next_due || watch.waiting & !live != 0 {
            watch.update(live, |lane| super::packed::unpack(margin)[lane], nodes);
            if watch.waiting == 0 {
                tape.is_paused = true;
                switch(false);
            }
        }
        watch.passed += 1;
    });
}
