//! What a program's form tells an estimator: its additive terms, the inputs that can reach each, and the conditions
//! whose margins are affine in the inputs.
//!
//! `addends` rewrites a program so that it also gives the addends of its outputs. `dependence` then runs that on facts
//! in place of numbers, with `affine` for the margins and `memory` for the arrays.

mod addends;
mod affine;
mod dependence;
mod fact;
mod input_set;
mod memory;

use std::collections::BTreeMap;

use addends::Addends;
pub use affine::{Affine, Margin};
pub use input_set::InputSet;

use crate::{Error, Program, passes};

/// Each term is one more output, so neighbours are joined where there would be more than this many for each input.
const TERMS_PER_INPUT: usize = 4;

/// A part of an output. The terms of an output add up to it, apart from what no input can reach.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    pub output: usize,
    /// No other input can change it.
    pub inputs: InputSet,
}

/// The structure of a program, with its data.
#[derive(Clone, Debug)]
pub struct Structure {
    /// It gives the outputs, and then the terms.
    pub program: Program,
    pub terms: Vec<Term>,
    pub affine: Affine,
}

impl Structure {
    /// Analyses `program` as it runs in `f32` if `is_single`, and else in `f64`. It takes about as long as 200 samples
    /// on lanes, and fails where that is more than `most_steps` operations.
    pub fn of(program: Program, is_single: bool, most_steps: u64) -> Result<Self, Error> {
        let program = passes::values(passes::expand(program));
        let outputs = program.outputs();
        let most_terms = TERMS_PER_INPUT * program.inputs() * outputs;
        let addends = Addends::find(program);
        let (sets, affine) = dependence::of_outputs(&addends.in_slots(), is_single, most_steps)?;
        let slots = addends.outputs_of_slots().zip(&sets[outputs..]);
        let slots: Vec<Term> = slots.map(|(output, inputs)| Term { output, inputs: inputs.clone() }).collect();
        let (terms, term_of_slot) = join(&slots, most_terms);
        Ok(Self { program: addends.in_terms(&term_of_slot, terms.len()), terms, affine })
    }
}

/// About `most` terms at most, and the one that each slot goes to. Slots with the same inputs share a term, and one
/// that no input reaches has none.
fn join(slots: &[Term], most: usize) -> (Vec<Term>, Vec<Option<usize>>) {
    let mut numbers: BTreeMap<&Term, usize> =
        slots.iter().filter(|slot| !slot.inputs.is_empty()).map(|slot| (slot, 0)).collect();
    let neighbours = numbers.len().div_ceil(most.max(1));
    let mut terms: Vec<Term> = Vec::new();
    for (rank, (&slot, number)) in numbers.iter_mut().enumerate() {
        match terms.last_mut().filter(|last| rank % neighbours > 0 && last.output == slot.output) {
            Some(last) => last.inputs = last.inputs.union(&slot.inputs),
            None => terms.push(slot.clone()),
        }
        *number = terms.len() - 1;
    }
    (terms, slots.iter().map(|slot| numbers.get(slot).copied()).collect())
}
