//! The facts of the arrays' entries, with a journal that undoes what an arm or a lap wrote.

use super::fact::Fact;
use crate::Value;

/// An array, and an index into it.
pub type Cell = (Value, usize);
/// Cells, each with a fact.
pub type Writes = Vec<(Cell, Fact)>;

#[derive(Clone, Default)]
struct Array {
    entries: Vec<Fact>,
    /// How many scopes were open when it was made. It does not outlive the innermost.
    depth: usize,
}

pub struct Memory {
    /// By the number of the value.
    arrays: Vec<Array>,
    /// What each write in an open scope replaced.
    journal: Writes,
    /// Where each open scope starts in the journal.
    scopes: Vec<usize>,
}

impl Memory {
    pub fn new(values: usize) -> Self {
        Self { arrays: vec![Array::default(); values], journal: Vec::new(), scopes: Vec::new() }
    }

    pub fn make(&mut self, array: Value, zero: Fact, len: usize) {
        self.arrays[array.index()] = Array { entries: vec![zero; len], depth: self.scopes.len() };
    }

    pub fn entries(&self, array: Value) -> &[Fact] {
        &self.arrays[array.index()].entries
    }

    pub fn get(&self, (array, index): Cell) -> &Fact {
        &self.entries(array)[index]
    }

    pub fn set(&mut self, cell: Cell, fact: Fact) {
        let array = &mut self.arrays[cell.0.index()];
        let old = std::mem::replace(&mut array.entries[cell.1], fact);
        if array.depth < self.scopes.len() {
            self.journal.push((cell, old));
        }
    }

    pub fn open(&mut self) {
        self.scopes.push(self.journal.len());
    }

    /// Ends the innermost scope and undoes its writes. Gives the last fact of each cell that it wrote, in their order.
    pub fn undo(&mut self) -> Writes {
        let mut written = self.journal.split_off(self.scopes.pop().unwrap_or_default());
        written.reverse();
        for ((array, index), fact) in &mut written {
            std::mem::swap(&mut self.arrays[array.index()].entries[*index], fact);
        }
        written.sort_by_key(|(cell, _)| *cell);
        written.dedup_by_key(|(cell, _)| *cell);
        written
    }
}
