//! Turning the entries of arrays whose indices are all constants into values, which branches yield and loops carry.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;

use crate::program::{Instruction, Region};
use crate::{Builder, Op, Program, Type, Value};

/// An array and an index.
type Cell = (Value, i64);

pub fn promote(program: Program) -> Program {
    let integers = program.body.integers();
    let is_in_range = |args: &[Value]| {
        integers.get(&args[1]).is_some_and(|&index| (index as usize) < program.type_of(args[0]).size())
    };
    let mut arrays = HashSet::new();
    program.body.walk(&mut |Instruction { op, args, results, .. }| match op {
        Op::Array(..) => _ = arrays.insert(results[0]),
        Op::Load | Op::Store if !is_in_range(args) => _ = arrays.remove(&args[0]),
        Op::Block { .. } | Op::Call(_) => args.iter().for_each(|arg| _ = arrays.remove(arg)),
        _ => {}
    });
    program.body.yields.iter().for_each(|output| _ = arrays.remove(output));
    Builder::rewrite(program, |builder, mut body| {
        let mut pass = Promote { builder, integers, arrays, cells: HashMap::new(), loaded: HashMap::new() };
        pass.region(&mut body, &[]);
        builder.keep_all(body.instructions);
        body.yields
    })
}

struct Promote<'a> {
    builder: &'a mut Builder,
    integers: HashMap<Value, i64>,
    /// The arrays that go.
    arrays: HashSet<Value>,
    /// What each cell holds here, if it has been written.
    cells: HashMap<Cell, Value>,
    /// What stands for the result of each load that has gone.
    loaded: HashMap<Value, Value>,
}

impl Promote<'_> {
    /// The cell that a load or a store reaches, if its array goes.
    fn cell(&self, instruction: &Instruction) -> Option<Cell> {
        let goes = matches!(instruction.op, Op::Load | Op::Store) && self.arrays.contains(&instruction.args[0]);
        goes.then(|| (instruction.args[0], self.integers[&instruction.args[1]]))
    }

    fn read(&mut self, cell: Cell) -> Value {
        self.cells.get(&cell).copied().unwrap_or_else(|| self.builder.zero(self.builder.type_of(cell.0).scalar))
    }

    fn replaced(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.loaded.get(value).copied().unwrap_or(*value));
    }

    /// The cells from outside `instruction` that it writes.
    fn written(&self, instruction: &Instruction) -> Vec<Cell> {
        let mut own = HashSet::new();
        let mut cells = BTreeSet::new();
        instruction.walk(&mut |inner| match inner.op {
            Op::Array(..) => _ = own.insert(inner.results[0]),
            Op::Store if !own.contains(&inner.args[0]) => cells.extend(self.cell(inner)),
            _ => {}
        });
        cells.into_iter().collect()
    }

    /// Gives each cell a new value, and returns those.
    fn renew(&mut self, cells: &[Cell]) -> Vec<Value> {
        let types: Vec<Type> = cells.iter().map(|cell| Type::of(self.builder.type_of(cell.0).scalar)).collect();
        let values: Vec<Value> = types.into_iter().map(|ty| self.builder.fresh(ty)).collect();
        self.cells.extend(cells.iter().copied().zip(values.iter().copied()));
        values
    }

    /// Rewrites a region, which then also yields what the cells in `yielded` hold.
    fn region(&mut self, region: &mut Region, yielded: &[Cell]) {
        self.builder.open();
        for mut instruction in mem::take(&mut region.instructions) {
            let cell = self.cell(&instruction);
            self.replaced(&mut instruction.args);
            match (instruction.op, cell) {
                (Op::Array(..), _) if self.arrays.contains(&instruction.results[0]) => {}
                (Op::Load, Some(cell)) => {
                    let value = self.read(cell);
                    self.loaded.insert(instruction.results[0], value);
                }
                (Op::Store, Some(cell)) => _ = self.cells.insert(cell, instruction.args[2]),
                (Op::If | Op::Loop, _) => self.nested(instruction),
                _ => self.builder.keep(instruction),
            }
        }
        self.replaced(&mut region.yields);
        region.yields.extend(yielded.iter().map(|&cell| self.read(cell)));
        region.instructions = self.builder.close(Vec::new(), Vec::new()).instructions;
    }

    fn nested(&mut self, mut instruction: Instruction) {
        let written = self.written(&instruction);
        let before: Vec<Value> = written.iter().map(|&cell| self.read(cell)).collect();
        for region in &mut instruction.regions {
            if instruction.op == Op::Loop {
                instruction.args.extend(&before);
                region.params.extend(self.renew(&written));
            } else {
                self.cells.extend(written.iter().copied().zip(before.iter().copied()));
            }
            self.region(region, &written);
        }
        instruction.results.extend(self.renew(&written));
        self.builder.keep(instruction);
    }
}
