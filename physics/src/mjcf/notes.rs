//! What the reader has to say about a model. It reads on after a fault, so that one refusal can list them all.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::Result;
use crate::source::ReadError;

/// Faults past this many are not kept, which bounds the memory that a bad file takes.
const MAX_FAULTS: usize = 10_000;
/// About a screenful.
const MAX_LISTED: usize = 40;

#[derive(Default)]
pub(super) struct Notes {
    faults: RefCell<Vec<ReadError>>,
    warnings: RefCell<Vec<ReadError>>,
    /// The problems among them. Each is said once, wherever it is met again.
    warned_of: RefCell<HashSet<String>>,
}

impl Notes {
    pub fn refuse(&self, fault: ReadError) {
        let mut faults = self.faults.borrow_mut();
        if faults.len() < MAX_FAULTS {
            faults.push(fault);
        }
    }

    /// Notes that we differ from MuJoCo on purpose.
    pub fn warn(&self, warning: ReadError) {
        if self.warned_of.borrow_mut().insert(warning.problem.clone()) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    /// The value, or nothing and a note of the fault.
    pub fn keep<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.refuse(fault)).ok()
    }

    /// Runs `read`, and returns its faults in place of noting them. This is for what counts only if it is used.
    pub fn apart<T>(&self, read: impl FnOnce() -> Result<T>) -> std::result::Result<T, Vec<ReadError>> {
        let earlier = self.faults.take();
        let value = self.keep(read());
        let faults = self.faults.replace(earlier);
        value.filter(|_| faults.is_empty()).ok_or(faults)
    }

    pub fn is_clean(&self) -> bool {
        self.faults.borrow().is_empty()
    }

    /// One error with a line for each kind of fault, if there is any.
    pub fn verdict(&self) -> Result<()> {
        let faults = self.faults.take();
        let mut kinds: Vec<(&ReadError, usize)> = Vec::new();
        let mut places = HashMap::new();
        let mut seen = HashSet::new();
        // A class or a part that is used many times reports the same fault each time.
        for fault in faults.iter().filter(|fault| seen.insert((&fault.file, fault.line, &fault.problem))) {
            let place = *places.entry(&fault.problem).or_insert(kinds.len());
            match kinds.get_mut(place) {
                Some((_, repeats)) => *repeats += 1,
                None => kinds.push((fault, 0)),
            }
        }
        let Some(&(first, _)) = kinds.first() else { return Ok(()) };
        let mut problem = String::new();
        for (index, &(fault, repeats)) in kinds.iter().enumerate().take(MAX_LISTED) {
            problem += &if index == 0 { fault.problem.clone() } else { format!("\n{fault}") };
            if repeats > 0 {
                problem += &format!(" (and {repeats} more like it)");
            }
        }
        if kinds.len() > MAX_LISTED {
            problem += &format!("\nand {} other faults", kinds.len() - MAX_LISTED);
        }
        Err(ReadError { problem, ..first.clone() })
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.borrow().iter().map(ReadError::to_string).collect()
    }
}
