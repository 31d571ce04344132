//! The structure of a program.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Block, Call, Callee, Integer, Op, Place, Purpose, Type};

/// A result of an instruction, or a parameter of a region. It is defined once, and can be read from there to the end of
/// its region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    pub args: Vec<Value>,
    pub results: Vec<Value>,
    pub regions: Vec<Region>,
    pub place: Option<Place>,
}

impl Instruction {
    /// Visits it, and then all that is inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.regions.iter().for_each(|region| region.walk(visit));
    }
}

/// Instructions that run in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Region {
    pub params: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub yields: Vec<Value>,
}

impl Region {
    /// Visits every instruction at any depth, in the order of the text.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Instruction)) {
        self.instructions.iter().for_each(|instruction| instruction.walk(visit));
    }

    /// Removes the instructions that `keep` rejects, at any depth.
    pub fn retain(&mut self, keep: &impl Fn(&Instruction) -> bool) {
        self.instructions.retain(keep);
        let inner = self.instructions.iter_mut().flat_map(|instruction| &mut instruction.regions);
        inner.for_each(|region| region.retain(keep));
    }

    /// Replaces every value, where it is defined and where it is read.
    pub fn rename(&mut self, rename: &mut impl FnMut(Value) -> Value) {
        self.params.iter_mut().for_each(|value| *value = rename(*value));
        for instruction in &mut self.instructions {
            instruction.args.iter_mut().for_each(|value| *value = rename(*value));
            instruction.regions.iter_mut().for_each(|region| region.rename(rename));
            instruction.results.iter_mut().for_each(|value| *value = rename(*value));
        }
        self.yields.iter_mut().for_each(|value| *value = rename(*value));
    }

    /// The values that are defined in it, at any depth.
    pub fn definitions(&self) -> Vec<Value> {
        let mut values = self.params.clone();
        self.walk(&mut |instruction| {
            values.extend(instruction.regions.iter().flat_map(|region| &region.params));
            values.extend(&instruction.results);
        });
        values
    }

    /// The integers that are constants.
    pub fn integers(&self) -> HashMap<Value, i64> {
        let mut integers = HashMap::new();
        self.walk(&mut |instruction| {
            if let Op::Int(value) = instruction.op {
                integers.insert(instruction.results[0], value);
            }
        });
        integers
    }

    /// The most laps that a loop can run with each count, for counts that are plainly bounded.
    pub fn lap_bounds(&self) -> HashMap<Value, usize> {
        let mut bounds = HashMap::new();
        self.walk(&mut |instruction| {
            let bound = match instruction.op {
                Op::Int(value) => Some(value.max(0) as usize),
                Op::Integer(Integer::Min) => instruction.args.iter().filter_map(|arg| bounds.get(arg).copied()).min(),
                _ => None,
            };
            bounds.extend(bound.map(|bound| (instruction.results[0], bound)));
        });
        bounds
    }

    fn operations(&self, lap_bounds: &HashMap<Value, usize>, data: &Data) -> f64 {
        /// A loop that samples end is taken to go round this often.
        const USUAL_LAPS: usize = 32;
        let of = |Instruction { op, args, regions, .. }: &Instruction| {
            let inner: f64 = regions.iter().map(|region| region.operations(lap_bounds, data)).sum();
            match *op {
                Op::Loop => inner * lap_bounds.get(&args[0]).copied().unwrap_or(USUAL_LAPS) as f64,
                Op::Block { block: Block::Product { shape, .. }, .. } => {
                    (2 * shape.rows * shape.inner * shape.columns) as f64
                }
                Op::Block { block, .. } => block.lengths().iter().sum::<usize>() as f64,
                Op::Call(call) => data.callees[call.callee].operations(),
                _ => 1.0 + inner,
            }
        };
        self.instructions.iter().map(of).sum()
    }
}

/// Why a sample may fail.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reason {
    pub cause: Cause,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The loss says so.
    Message(String),
    /// A loop wanted to go on after the lap limit.
    LapLimit,
}

/// What all samples share. It is passed at launch, and no pass reads it, so new data needs no new code.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub integers: Vec<i32>,
    pub reals: Vec<f64>,
    pub reasons: Vec<Reason>,
    /// The text form leaves them out: see [`Program::parse`].
    pub callees: Vec<Arc<dyn Callee>>,
}

/// A function from a point to some reals, for one sample. It has passed the verifier.
///
/// `Display` gives its text form, and `FromStr` reads that.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) inputs: usize,
    /// Its yields are the outputs, where an array stands for its entries.
    pub(crate) body: Region,
    /// The type of each value.
    pub(crate) types: Vec<Type>,
    pub(crate) data: Arc<Data>,
    /// The most scalars on the tape at once, if that is known.
    pub(crate) tape: Option<usize>,
    /// Whether it still knows what is detached and what has a derivative of its own. Most passes forget that.
    pub(crate) is_differentiable: bool,
}

impl Program {
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    pub fn outputs(&self) -> usize {
        self.body.yields.iter().map(|&value| self.type_of(value).size()).sum()
    }

    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The number of instructions whose operation `is_counted`.
    pub fn count(&self, is_counted: impl Fn(Op) -> bool) -> usize {
        let mut count = 0;
        self.body.walk(&mut |instruction| count += usize::from(is_counted(instruction.op)));
        count
    }

    /// About how many operations a sample runs on lanes, where it takes both arms of each branch.
    pub fn operations(&self) -> f64 {
        self.body.operations(&self.body.lap_bounds(), &self.data)
    }

    /// Whether it may draw random numbers.
    pub fn draws(&self) -> bool {
        self.count(|op| matches!(op, Op::Draw(_))) > 0
    }

    /// Whether it calls code outside itself. Then it has no forward derivative.
    pub fn calls(&self) -> bool {
        !self.data.callees.is_empty()
    }

    pub(crate) fn records(&self) -> bool {
        self.count(|op| matches!(op, Op::Record(_) | Op::Call(Call { purpose: Purpose::Record, .. }))) > 0
    }

    pub(crate) fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }
}
