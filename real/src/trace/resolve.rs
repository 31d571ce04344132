//! Finding, for the code of every shape, where it reads and writes in each lap.

use super::fold::{Folded, Slot};
use super::memory::Memory;
use super::operands::{Assignment, Number, Operand, Operands};
use super::record::{Kind, Statement, Value};

/// Where one slot reads and writes.
#[derive(Clone, Default)]
pub struct Accesses {
    pub operands: Vec<Operand>,
    /// The addresses of the arrays that it reads. For a gather, where its codes are in the table.
    pub arrays: Vec<Number>,
    /// The address of its result, if any lap keeps that in memory.
    pub spill_slot: Option<Number>,
}

/// How a loop walks over the table, in which each lap has a row: its shape, and then that shape's columns.
#[derive(Clone, Default)]
pub struct Walk {
    pub start: Number,
    pub laps: Number,
    pub most_laps: usize,
}

/// All that the lowering needs besides the statements.
pub struct Resolved {
    /// For each slot.
    pub accesses: Vec<Accesses>,
    /// For each loop.
    pub walks: Vec<Walk>,
    pub prologues: Vec<Vec<Assignment>>,
    /// For each shape.
    pub epilogues: Vec<Vec<Assignment>>,
    pub row_lengths: Vec<usize>,
    /// How many variables the prologues and epilogues assign to.
    pub passed: usize,
    pub memory: Memory,
    pub table: Vec<i32>,
    pub constants: Vec<f64>,
}

/// It runs twice: once to learn what must be kept in memory and for how long, and once with the addresses.
pub fn resolve(folded: &Folded<'_>, inputs: usize, tables: Vec<f64>) -> Resolved {
    let mut memory = once(folded, Memory::new(folded), Vec::new()).memory;
    memory.allocate(inputs);
    once(folded, memory, tables)
}

fn once(folded: &Folded<'_>, memory: Memory, constants: Vec<f64>) -> Resolved {
    let mut resolver = Resolver {
        folded,
        operands: Operands::new(folded, memory, constants),
        accesses: vec![Accesses::default(); folded.slots.len()],
        walks: vec![Walk::default(); folded.loops.len()],
    };
    resolver.slots(0, &folded.shapes[0].slots);
    let Resolver { operands, accesses, walks, .. } = resolver;
    let row_lengths = operands.columns.iter().map(|columns| 1 + columns.len()).collect();
    let Operands { prologues, epilogues, passed, memory, table, constants, .. } = operands;
    Resolved { accesses, walks, prologues, epilogues, row_lengths, passed, memory, table, constants }
}

struct Resolver<'a> {
    folded: &'a Folded<'a>,
    operands: Operands<'a>,
    accesses: Vec<Accesses>,
    walks: Vec<Walk>,
}

impl Resolver<'_> {
    fn slots(&mut self, shape: usize, slots: &[usize]) {
        for &index in slots {
            let slot = &self.folded.slots[index];
            self.accesses[index] = self.accesses_of(shape, slot);
            self.slots(shape, &slot.inner);
            if let Some(owner) = slot.laps {
                self.walk(owner);
            }
        }
    }

    fn accesses_of(&mut self, shape: usize, slot: &Slot<'_>) -> Accesses {
        let Statement { kind, operands, .. } = slot.instances[0];
        let scalars = match kind {
            Kind::Blend(_) => 1,
            Kind::Overwrite(_) => 0,
            Kind::Call { .. } => operands.len(),
            _ if kind.len().is_some() => 0,
            _ => operands.len(),
        };
        let operand = |index: usize| {
            let wants = slot.instances.iter().map(|statement| Some((statement.operands[index], statement.id)));
            self.operands.value(shape, &wants.collect())
        };
        Accesses {
            operands: (0..scalars).map(operand).collect(),
            arrays: match kind {
                Kind::Gather(_) => vec![self.codes(shape, slot)],
                _ => (scalars..operands.len()).map(|index| self.array(shape, slot, index)).collect(),
            },
            spill_slot: self.spill_slot(shape, slot),
        }
    }

    fn spill_slot(&mut self, shape: usize, slot: &Slot<'_>) -> Option<Number> {
        let written = |statement: &&Statement| match (statement.kind, statement.operands.first()) {
            // The variable's place in memory must follow it.
            (Kind::Assign, Some(&Value::Node(variable))) => variable,
            _ => statement.id,
        };
        let spill_slots: Vec<usize> =
            slot.instances.iter().map(written).map(|id| self.operands.memory.address(id)).collect();
        spill_slots
            .iter()
            .any(|&spill_slot| spill_slot != Memory::DISCARDED)
            .then(|| self.operands.number(shape, spill_slots))
    }

    fn array(&mut self, shape: usize, slot: &Slot<'_>, index: usize) -> Number {
        let address = |statement: &&Statement| self.operands.code(statement.operands[index], statement.id);
        let addresses = slot.instances.iter().map(address).collect();
        self.operands.signed_number(shape, addresses)
    }

    /// Where the table has the codes of a gather's operands.
    fn codes(&mut self, shape: usize, slot: &Slot<'_>) -> Number {
        let list = |statement: &&Statement| {
            let codes = statement.operands.iter().map(|&value| self.operands.code(value, statement.id)).collect();
            self.operands.list(codes)
        };
        let lists = slot.instances.iter().map(list).collect();
        self.operands.number(shape, lists)
    }

    fn walk(&mut self, owner: usize) {
        let folded = self.folded;
        let shapes = &folded.loops[owner].shapes;
        shapes.iter().for_each(|&shape| self.slots(shape, &folded.shapes[shape].slots));
        let needs_rows = shapes.len() > 1 || !self.operands.columns[shapes[0]].is_empty();
        let mut counts = Vec::new();
        let mut starts = Vec::new();
        for (_, laps) in &folded.loops[owner].runs {
            let rows = folded.laps[laps.clone()].iter().filter(|_| needs_rows).flat_map(|lap| {
                let columns = self.operands.columns[lap.shape].iter().map(|column| column[lap.row]);
                [(lap.shape - shapes[0]) as i32].into_iter().chain(columns)
            });
            let rows = rows.collect();
            starts.push(self.operands.list(rows));
            counts.push(laps.len());
        }
        let parent = folded.loops[owner].parent;
        self.walks[owner] = Walk {
            most_laps: counts.iter().copied().max().unwrap_or(0),
            start: self.operands.number(parent, starts),
            laps: self.operands.number(parent, counts),
        };
    }
}
