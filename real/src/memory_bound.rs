//! A bound on the memory that one differentiated or recorded run may take.
//!
//! It counts entries and not bytes, so that the width of the CPU's lanes does not decide which runs pass it.

use std::cell::Cell;

/// The most entries of a run's tape and of its log of conditions.
#[derive(Clone, Copy, Debug)]
pub struct MemoryBound {
    /// The links of the tape, and apart from them the values that its blocks save.
    pub links: usize,
    /// The conditions that it records.
    pub conditions: usize,
}

thread_local! {
    static BOUND: Cell<MemoryBound> = const { Cell::new(MemoryBound::NONE) };
    static PASSED: Cell<bool> = const { Cell::new(false) };
}

impl MemoryBound {
    /// No bound but the tape's own.
    pub const NONE: Self = Self { links: usize::MAX, conditions: usize::MAX };

    /// The result of `evaluate`, unless a run that it made on this thread passed the bound and was cut short.
    pub fn apply<T>(self, evaluate: impl FnOnce() -> T) -> Option<T> {
        struct Restore(MemoryBound, bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                BOUND.set(self.0);
                PASSED.set(self.1);
            }
        }
        let _outer = Restore(BOUND.replace(self), PASSED.replace(false));
        let result = evaluate();
        (!PASSED.get()).then_some(result)
    }

    pub(crate) fn current() -> Self {
        BOUND.get()
    }
}

/// Ends the run if `entries` are more than `most`.
pub(crate) fn check(entries: usize, most: usize) {
    if entries > most {
        cut_short();
    }
}

/// Ends the run as having passed the bound. Its session catches that as it does a panic, but nothing is printed.
#[cold]
pub(crate) fn cut_short() -> ! {
    note_passed();
    std::panic::resume_unwind(Box::new("it passed the bound on memory"))
}

/// Notes that a run has ended at the bound.
pub(crate) fn note_passed() {
    PASSED.set(true);
}
