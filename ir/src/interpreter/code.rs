//! A program as a flat list of steps on registers. A register is reused once its value is dead, so few leave the cache.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::Arc;

use super::Source;
use crate::program::{Instruction, Region};
use crate::{Data, Op, Place, Program, Scalar, Type, Value};

/// An index into the registers of one scalar type. The entries of an array are registers in a row.
pub type Register = usize;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Compute(Compute),
    /// Copies the running lanes. If they are all of the mask `among`, no other lane matters, and it copies all.
    Merge {
        scalar: Scalar,
        to: Register,
        from: Register,
        among: Option<Register>,
    },
    /// Saves the running lanes in a mask.
    Save(Register),
    Restore(Register),
    /// Runs the lanes of `among` where `on` is `holds`, or jumps to `end` if there are none.
    Arm {
        among: Register,
        on: Register,
        holds: bool,
        end: usize,
    },
    /// Runs the lanes of `among` that want another lap, or jumps to `end` if there are none.
    Lap {
        among: Register,
        index: Register,
        count: Register,
        go: Register,
        end: usize,
    },
    /// Counts a lap, and jumps back to its `Lap`.
    Again {
        index: Register,
        start: usize,
    },
}

/// An instruction without regions.
#[derive(Clone, Copy, Debug)]
pub struct Compute {
    pub op: Op,
    /// The type that it moves or compares, for an operation that takes any.
    pub scalar: Scalar,
    pub args: [Register; 4],
    pub result: Register,
    /// The length of the array that it indexes, or its place among the sources of records.
    pub extra: usize,
}

/// How many registers there are of each type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes([usize; 3]);

impl Sizes {
    pub fn of(self, scalar: Scalar) -> usize {
        self.0[scalar as usize]
    }

    pub fn total(self) -> usize {
        self.0.iter().sum()
    }
}

#[derive(Debug, Default)]
pub struct Code {
    pub steps: Vec<Step>,
    /// For each step, its place or the nearest before it.
    pub places: Vec<Option<Place>>,
    pub outputs: Vec<Register>,
    pub sources: Vec<Source>,
    /// Whether it has sources, or a call that records.
    pub records: bool,
    pub sizes: Sizes,
    /// The registers that are no part of an array.
    pub scalars: usize,
    pub inputs: usize,
    pub data: Arc<Data>,
}

impl Code {
    /// The code of a program without block operations.
    pub fn new(program: &Program) -> Self {
        let mut layout = Layout {
            program,
            code: Self {
                records: program.records(),
                inputs: program.inputs,
                data: program.data.clone(),
                ..Self::default()
            },
            registers: vec![0; program.types.len()],
            last_reads: vec![0; program.types.len()],
            clock: 0,
            free: HashMap::new(),
            place: None,
        };
        layout.find_last_reads(&program.body);
        layout.clock = 0;
        layout.region(&program.body, |layout| {
            for &output in &program.body.yields {
                let first = layout.registers[output.index()];
                layout.code.outputs.extend(first..first + program.type_of(output).size());
            }
        });
        layout.code
    }
}

struct Layout<'a> {
    program: &'a Program,
    code: Code,
    registers: Vec<Register>,
    /// When each value is read for the last time in the text. The clock ticks at each instruction and each yield.
    last_reads: Vec<usize>,
    clock: usize,
    free: HashMap<Type, Vec<Register>>,
    place: Option<Place>,
}

impl Layout<'_> {
    fn find_last_reads(&mut self, region: &Region) {
        for instruction in &region.instructions {
            self.note_reads(&instruction.args);
            instruction.regions.iter().for_each(|inner| self.find_last_reads(inner));
        }
        self.note_reads(&region.yields);
    }

    fn note_reads(&mut self, values: &[Value]) {
        self.clock += 1;
        values.iter().for_each(|value| self.last_reads[value.index()] = self.clock);
    }

    fn allocate(&mut self, ty: Type) -> Register {
        self.free.get_mut(&ty).and_then(Vec::pop).unwrap_or_else(|| {
            self.code.scalars += usize::from(ty.len.is_none());
            let size = &mut self.code.sizes.0[ty.scalar as usize];
            *size += ty.size();
            *size - ty.size()
        })
    }

    fn release(&mut self, ty: Type, register: Register) {
        self.free.entry(ty).or_default().push(register);
    }

    fn register(&self, value: Value) -> Register {
        self.registers[value.index()]
    }

    /// Appends a step, and returns its position.
    fn push(&mut self, step: Step) -> usize {
        self.code.steps.push(step);
        self.code.places.push(self.place);
        self.code.steps.len() - 1
    }

    /// Lays out a region, and then calls `yielding`. A value dies only between the instructions of its own region, so a
    /// loop keeps what it reads from outside.
    fn region(&mut self, region: &Region, yielding: impl FnOnce(&mut Self)) {
        let mut living = BinaryHeap::new();
        for instruction in &region.instructions {
            self.clock += 1;
            self.place = instruction.place.or(self.place);
            for &result in &instruction.results {
                self.registers[result.index()] = self.allocate(self.program.type_of(result));
                living.push(Reverse((self.last_reads[result.index()], result)));
            }
            match instruction.op {
                Op::If => self.branch(instruction),
                Op::Loop => self.repeat(instruction),
                _ => self.compute(instruction),
            }
            while let Some(&Reverse((_, dead))) = living.peek().filter(|next| next.0.0 <= self.clock) {
                living.pop();
                self.release(self.program.type_of(dead), self.register(dead));
            }
        }
        self.clock += 1;
        yielding(self);
        for Reverse((_, value)) in living {
            self.release(self.program.type_of(value), self.register(value));
        }
    }

    fn compute(&mut self, Instruction { op, args, results, place, .. }: &Instruction) {
        let typed = if matches!(op, Op::Select | Op::Pop(_)) { results.first() } else { args.first() };
        let ty = typed.map_or(Type::REAL, |&value| self.program.type_of(value));
        let mut extra = ty.size();
        if let (&Op::Record(condition), &Some(place)) = (op, place) {
            extra = self.code.sources.len();
            self.code.sources.push(Source { condition, place });
        }
        // An operation ignores the registers that it has no argument for.
        let args = [0, 1, 2, 3].map(|index| args.get(index).or(args.first()).map_or(0, |&arg| self.register(arg)));
        let result = results.first().map_or(0, |&result| self.register(result));
        self.push(Step::Compute(Compute { op: *op, scalar: ty.scalar, args, result, extra }));
    }

    fn merge(&mut self, to: Value, from: Register, among: Option<Register>) {
        if self.register(to) != from {
            self.push(Step::Merge { scalar: self.program.type_of(to).scalar, to: self.register(to), from, among });
        }
    }

    /// Saves the running lanes around the steps that `inside` appends, which gets that mask.
    fn narrowed(&mut self, inside: impl FnOnce(&mut Self, Register)) {
        let among = self.allocate(Type::MASK);
        self.push(Step::Save(among));
        inside(self, among);
        self.push(Step::Restore(among));
        self.release(Type::MASK, among);
    }

    /// Makes the step at `position` jump to here.
    fn land(&mut self, position: usize) {
        let here = self.code.steps.len();
        if let Step::Arm { end, .. } | Step::Lap { end, .. } = &mut self.code.steps[position] {
            *end = here;
        }
    }

    fn branch(&mut self, Instruction { args, results, regions, .. }: &Instruction) {
        self.narrowed(|layout, among| {
            for (arm, holds) in regions.iter().zip([true, false]) {
                let start = layout.push(Step::Arm { among, on: layout.register(args[0]), holds, end: 0 });
                layout.region(arm, |layout| {
                    for (&result, &yielded) in results.iter().zip(&arm.yields) {
                        // The second arm overwrites what the first left in its lanes.
                        layout.merge(result, layout.register(yielded), (!holds).then_some(among));
                    }
                });
                layout.land(start);
            }
        });
    }

    /// The results' registers hold the state.
    fn repeat(&mut self, Instruction { args, results, regions, .. }: &Instruction) {
        let body = &regions[0];
        let index = self.allocate(Type::INT);
        self.registers[body.params[0].index()] = index;
        self.push(Step::Compute(Compute {
            op: Op::Int(0),
            scalar: Scalar::Int,
            args: [0; 4],
            result: index,
            extra: 0,
        }));
        for ((&result, &first), param) in results.iter().zip(&args[1..]).zip(&body.params[1..]) {
            self.merge(result, self.register(first), None);
            self.registers[param.index()] = self.register(result);
        }
        self.narrowed(|layout, among| {
            let count = layout.register(args[0]);
            let start = layout.push(Step::Lap { among, index, count, go: layout.register(results[0]), end: 0 });
            layout.region(body, |layout| layout.next_state(body, among));
            layout.push(Step::Again { index, start });
            layout.land(start);
        });
        self.release(Type::INT, index);
    }

    fn next_state(&mut self, body: &Region, among: Register) {
        let state = &body.params[1..];
        let is_state: HashSet<&Value> = state.iter().collect();
        let mut spares = Vec::new();
        let mut sources = Vec::new();
        for (&yielded, &param) in body.yields.iter().zip(state) {
            let mut from = self.register(yielded);
            // A part of the state that moves to another is set aside, or it could be overwritten first.
            if yielded != param && is_state.contains(&yielded) {
                let ty = self.program.type_of(yielded);
                let spare = self.allocate(ty);
                self.push(Step::Merge { scalar: ty.scalar, to: spare, from, among: None });
                spares.push((ty, spare));
                from = spare;
            }
            sources.push(from);
        }
        state.iter().zip(sources).for_each(|(&param, from)| self.merge(param, from, Some(among)));
        spares.into_iter().for_each(|(ty, spare)| self.release(ty, spare));
    }
}
