//! Cutting a program with many loops into functions, since NVRTC's time grows much faster than the loops of one.
//!
//! A *piece* is a run of instructions that becomes one function. What is left is a skeleton of long branches and loops,
//! which calls the pieces. A value that passes from one function to another gets a *slot* in the sample's memory.

use std::collections::HashMap;

use crate::program::{Instruction, Region};
use crate::{Op, Program, Scalar, Value};

/// A program with up to this many loops stays one function, whose values can all be in registers. Straight code compiles
/// no sooner in pieces, however long it is.
const FEW_LOOPS: usize = 48;
/// About the instructions of a piece. Shorter ones compile no faster, and pass more values through memory.
const PIECE: usize = 200;

pub enum Part<'a> {
    Piece(&'a [Instruction]),
    /// A branch or a loop of the skeleton.
    Nested(&'a Instruction),
}

fn length(instruction: &Instruction) -> usize {
    let mut length = 0;
    instruction.walk(&mut |inner| length += usize::from(!inner.op.is_constant()));
    length
}

pub fn needs_pieces(program: &Program) -> bool {
    program.count(|op| op == Op::Loop) > FEW_LOOPS
}

/// The parts of a region of the skeleton.
pub fn parts(region: &Region) -> Vec<Part<'_>> {
    let all = &region.instructions;
    let mut parts = Vec::new();
    let mut start = 0;
    let mut filled = 0;
    for (index, instruction) in all.iter().enumerate() {
        let length = length(instruction);
        if filled + length > PIECE && start < index {
            parts.push(Part::Piece(&all[start..index]));
            start = index;
            filled = 0;
        }
        if length > PIECE {
            parts.push(Part::Nested(instruction));
            start = index + 1;
        } else {
            filled += length;
        }
    }
    parts.extend((start < all.len()).then(|| Part::Piece(&all[start..])));
    parts
}

/// The place of each value that needs one, among the reals or else among the words. Values that are never alive at once
/// share a place.
#[derive(Default)]
pub struct Slots {
    pub places: HashMap<Value, usize>,
    pub reals: usize,
    pub words: usize,
}

impl Slots {
    pub fn new(program: &Program) -> Self {
        let mut lives = Lives { program, time: 0, lives: HashMap::new(), state: HashMap::new(), read: Vec::new() };
        lives.region(&program.body);
        let passed = lives.lives.into_iter().filter(|(_, life)| life.first < life.last);
        let mut passed: Vec<_> = passed.map(|(value, life)| (life.first, value, life.last)).collect();
        passed.sort_unstable();
        let mut places = HashMap::new();
        // For each place among the words and among the reals, the last time at which it is in use.
        let mut taken: [Vec<usize>; 2] = Default::default();
        for (first, value, last) in passed {
            let taken = &mut taken[usize::from(program.type_of(value).scalar == Scalar::Real)];
            let place = taken.iter().position(|&until| until < first).unwrap_or(taken.len());
            taken.resize(taken.len().max(place + 1), 0);
            taken[place] = last;
            places.insert(value, place);
        }
        Self { places, words: taken[0].len(), reals: taken[1].len() }
    }
}

/// When a scalar is made and last needed. The time moves on with each part.
struct Life {
    first: usize,
    last: usize,
}

struct Lives<'a> {
    program: &'a Program,
    time: usize,
    lives: HashMap<Value, Life>,
    /// For each part of the state of a loop of the skeleton, the result that holds it.
    state: HashMap<Value, Value>,
    /// The values that were read after their own part, in order.
    read: Vec<Value>,
}

impl Lives<'_> {
    fn define(&mut self, values: &[Value]) {
        for &value in values.iter().filter(|&&value| self.program.type_of(value).len.is_none()) {
            self.lives.insert(value, Life { first: self.time, last: self.time });
        }
    }

    fn read(&mut self, values: &[Value]) {
        for value in values {
            let value = *self.state.get(value).unwrap_or(value);
            if let Some(life) = self.lives.get_mut(&value).filter(|life| life.last < self.time) {
                life.last = self.time;
                self.read.push(value);
            }
        }
    }

    fn region(&mut self, region: &Region) {
        for part in parts(region) {
            self.time += 1;
            match part {
                Part::Piece(instructions) => instructions.iter().for_each(|instruction| self.in_piece(instruction)),
                Part::Nested(instruction) => self.nested(instruction),
            }
        }
        self.time += 1;
        self.read(&region.yields);
    }

    fn in_piece(&mut self, instruction: &Instruction) {
        instruction.walk(&mut |inner| {
            self.read(&inner.args);
            inner.regions.iter().for_each(|region| self.read(&region.yields));
        });
        if !instruction.op.is_constant() {
            self.define(&instruction.results);
        }
    }

    fn nested(&mut self, Instruction { op, args, results, regions, .. }: &Instruction) {
        let start = self.time;
        self.read(args);
        self.define(results);
        let earlier = self.read.len();
        if *op == Op::Loop {
            let params = &regions[0].params;
            self.define(&params[..1]);
            self.state.extend(params[1..].iter().copied().zip(results.iter().copied()));
        }
        regions.iter().for_each(|region| self.region(region));
        self.read(results);
        if *op == Op::Loop {
            // The next lap needs the count again, and all else that came from outside.
            let is_outer = |value: &&Value| self.lives[*value].first < start;
            let outer: Vec<Value> = self.read[earlier..].iter().filter(is_outer).copied().collect();
            self.read(&outer);
            self.read(&args[..1]);
        }
    }
}
