//! Counting operations, and finding those outside `#[branchy]`, in one run of the scalar recorder.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use crate::backend::Site;

/// The lines of a function under `#[branchy]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lines {
    pub file: &'static str,
    pub first: u32,
    pub last: u32,
}

/// Where a run did arithmetic, and which annotated functions it entered.
#[derive(Debug, Default)]
pub struct Survey {
    operations: HashSet<Site>,
    functions: HashSet<Lines>,
}

impl Survey {
    /// The first operation that is in no annotated function.
    pub fn unannotated(&self) -> Option<Site> {
        // This crate's own functions are always inlined.
        let own = file!().strip_suffix("survey.rs").and_then(|folder| folder.get(..folder.len() - "backends/".len()));
        let outside = |site: &Site| {
            let holds = |f: &Lines| f.file == site.file() && (f.first..=f.last).contains(&site.line());
            !self.functions.iter().any(holds) && !own.is_some_and(|own| site.file().starts_with(own))
        };
        // The standard library's adapters, such as `sum`, call operators on the user's behalf.
        let users = |site: &Site| !site.file().replace('\\', "/").contains("/library/core/src/");
        self.operations.iter().copied().filter(outside).filter(users).min()
    }
}

thread_local! {
    /// Every operation reads this, so it is kept apart from what needs a destructor.
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static OPERATIONS: Cell<u64> = const { Cell::new(0) };
    static SURVEY: RefCell<Survey> = RefCell::default();
}

/// Surveys what `run`, which must not unwind, does on this thread.
pub fn take(run: impl FnOnce()) -> Survey {
    let was_on = IS_ON.replace(true);
    let outer = SURVEY.take();
    run();
    IS_ON.set(was_on);
    SURVEY.replace(outer)
}

/// How many operations `run` does on this thread.
pub fn count(run: impl FnOnce()) -> u64 {
    let before = OPERATIONS.get();
    run();
    OPERATIONS.get() - before
}

#[inline(always)]
pub fn enter_function(lines: Lines) {
    #[cold]
    fn note(lines: Lines) {
        SURVEY.with_borrow_mut(|survey| survey.functions.insert(lines));
    }
    if IS_ON.get() {
        note(lines);
    }
}

#[inline(always)]
pub fn operate(site: Site) {
    #[cold]
    fn note(site: Site) {
        SURVEY.with_borrow_mut(|survey| survey.operations.insert(site));
    }
    OPERATIONS.set(OPERATIONS.get() + 1);
    if IS_ON.get() {
        note(site);
    }
}
