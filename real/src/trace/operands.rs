//! Deciding where one operand is read from, when each lap of its shape wants another value.
//!
//! In the order of preference: a literal, a variable of this lap, a variable that is set before the loop, one that each
//! lap hands to the next, and last a table that says for each lap where the value is.

use std::collections::HashMap;

use super::fold::Folded;
use super::memory::Memory;
use super::record::Value;

/// For each lap of a shape, the value that it needs, if any, and when.
pub type Wants = Vec<Option<(Value, u32)>>;

/// A whole number for each lap of a shape.
#[derive(Clone, Copy)]
pub enum Number {
    Fixed(i32),
    /// An entry of the row of the current lap of this loop.
    Column {
        owner: usize,
        index: usize,
    },
}

impl Default for Number {
    fn default() -> Self {
        Self::Fixed(0)
    }
}

#[derive(Clone, Copy)]
pub enum Variable {
    /// The one that holds the result of this slot.
    Own(usize),
    /// One that is set before a loop, or at the end of a lap.
    Passed(usize),
}

/// Where a real is read from.
#[derive(Clone, Copy)]
pub enum Operand {
    Constant(u64),
    Variable(Variable),
    Input(Number),
    /// An entry of the program's real data.
    Data(Number),
    Memory(Number),
    /// Data in some laps and memory in others, with the codes of a gather.
    Coded(Number),
}

pub type Assignment = (Variable, Operand);

pub struct Operands<'a> {
    folded: &'a Folded<'a>,
    pub memory: Memory,
    pub table: Vec<i32>,
    pub constants: Vec<f64>,
    /// For each shape, the numbers that its laps read from the table.
    pub columns: Vec<Vec<Vec<i32>>>,
    /// The assignments before each loop, and at the end of each shape.
    pub prologues: Vec<Vec<Assignment>>,
    pub epilogues: Vec<Vec<Assignment>>,
    /// How many variables those assign to.
    pub passed: usize,
    imports: HashMap<(usize, Vec<Option<Value>>), Variable>,
    constant_places: HashMap<u64, usize>,
    list_places: HashMap<Vec<i32>, usize>,
}

/// The one item that all are, if there is one.
fn common<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

impl<'a> Operands<'a> {
    pub fn new(folded: &'a Folded<'a>, memory: Memory, constants: Vec<f64>) -> Self {
        Self {
            folded,
            memory,
            table: Vec::new(),
            constants,
            columns: vec![Vec::new(); folded.shapes.len()],
            prologues: vec![Vec::new(); folded.loops.len()],
            epilogues: vec![Vec::new(); folded.shapes.len()],
            passed: 0,
            imports: HashMap::new(),
            constant_places: HashMap::new(),
            list_places: HashMap::new(),
        }
    }

    /// A count or an address, given for each lap of a shape.
    pub fn number(&mut self, shape: usize, numbers: Vec<usize>) -> Number {
        self.signed_number(shape, numbers.into_iter().map(|number| number as i32).collect())
    }

    pub fn signed_number(&mut self, shape: usize, column: Vec<i32>) -> Number {
        if let Some(&number) = common(column.iter()) {
            return Number::Fixed(number);
        }
        let columns = &mut self.columns[shape];
        let index = columns.iter().position(|known| *known == column).unwrap_or_else(|| {
            columns.push(column);
            columns.len() - 1
        });
        // The first number of a lap's row is its shape.
        Number::Column { owner: self.folded.shapes[shape].owner.unwrap_or(0), index: 1 + index }
    }

    /// Where a list starts in the table.
    pub fn list(&mut self, list: Vec<i32>) -> usize {
        *self.list_places.entry(list).or_insert_with_key(|list| {
            self.table.extend(list);
            self.table.len() - list.len()
        })
    }

    /// A value that is read at `time`, as a code of a gather: its address in memory, or less than 0 for a constant.
    pub fn code(&mut self, value: Value, time: u32) -> i32 {
        let address = match value {
            Value::Constant(bits) => return -1 - self.constant(bits) as i32,
            Value::Input(j) => {
                self.memory.holds_inputs = true;
                Memory::INPUTS + j as usize
            }
            Value::Node(id) => self.memory.read(id, time),
            Value::Element(id, index) => self.memory.read(id, time) + index as usize,
        };
        address as i32
    }

    /// Where a constant is in the data.
    fn constant(&mut self, bits: u64) -> usize {
        *self.constant_places.entry(bits).or_insert_with(|| {
            self.constants.push(f64::from_bits(bits));
            self.constants.len() - 1
        })
    }

    /// Where to read the wanted values. At least one lap must want one.
    pub fn value(&mut self, shape: usize, wants: &Wants) -> Operand {
        let folded = self.folded;
        match common(wants.iter().flatten().map(|want| want.0)) {
            Some(Value::Constant(bits)) => return Operand::Constant(bits),
            Some(Value::Input(j)) => return Operand::Input(Number::Fixed(j as i32)),
            _ => {}
        }
        let rows = || {
            folded.shapes[shape].laps.iter().zip(wants).filter_map(|(&lap, want)| Some((&folded.laps[lap], (*want)?)))
        };
        let is_local = |start: u32, value: Value| matches!(value, Value::Node(id) if id >= start);
        let holders = rows().map(|(lap, (value, time))| match value {
            Value::Node(id) if id >= lap.start => folded.holder(id, time),
            _ => None,
        });
        if let Some(Some(slot)) = common(holders) {
            return Operand::Variable(Variable::Own(slot as usize));
        }
        if let Some(owner) = folded.shapes[shape].owner
            && !rows().any(|(lap, (value, _))| {
                is_local(lap.start, value)
                    || matches!(value, Value::Element(id, _) if id > folded.loops[owner].runs[lap.run].0)
            })
            && let Some(variable) = self.import(shape, owner, wants)
        {
            return Operand::Variable(variable);
        }
        self.tabulated(shape, wants)
    }

    /// An operand that each lap finds through its row of the table.
    fn tabulated(&mut self, shape: usize, wants: &Wants) -> Operand {
        let filler = wants.iter().flatten().next().copied().unwrap_or((Value::FALSE, 0));
        let filled = || wants.iter().map(|want| want.unwrap_or(filler));
        let inputs = filled().map(|(value, _)| if let Value::Input(j) = value { Some(j as usize) } else { None });
        if let Some(inputs) = inputs.collect() {
            return Operand::Input(self.number(shape, inputs));
        }
        let codes: Vec<i32> = filled().map(|(value, time)| self.code(value, time)).collect();
        match common(codes.iter().map(|&code| code < 0)) {
            None => Operand::Coded(self.signed_number(shape, codes)),
            Some(false) => Operand::Memory(self.signed_number(shape, codes)),
            Some(true) => Operand::Data(self.signed_number(shape, codes.into_iter().map(|code| -1 - code).collect())),
        }
    }

    /// A variable for values from before each lap, if they stay the same in a run or each lap makes the next one's.
    fn import(&mut self, shape: usize, owner: usize, wants: &Wants) -> Option<Variable> {
        let folded = self.folded;
        let key = (shape, wants.iter().map(|want| want.map(|want| want.0)).collect::<Vec<_>>());
        if let Some(&variable) = self.imports.get(&key) {
            return Some(variable);
        }
        let runs = &folded.loops[owner].runs;
        let mut handed = HashMap::<usize, Wants>::new();
        let mut first: Wants = vec![None; runs.len()];
        let mut lasts = false;
        for (lap, value) in folded.shapes[shape]
            .laps
            .iter()
            .zip(&key.1)
            .filter_map(|(&lap, value)| Some((&folded.laps[lap], (*value)?)))
        {
            let began = runs[lap.run].0;
            match (value, lap.previous.map(|previous| &folded.laps[previous])) {
                (Value::Node(id), Some(previous)) if id >= previous.start => {
                    let rows = handed
                        .entry(previous.shape)
                        .or_insert_with(|| vec![None; folded.shapes[previous.shape].laps.len()]);
                    rows[previous.row] = Some((value, previous.end));
                }
                (Value::Node(id), _) if id > began => return None,
                (_, previous) => {
                    lasts |= previous.is_some();
                    if first[lap.run].replace((value, began)).is_some_and(|other| other.0 != value) {
                        return None;
                    }
                }
            }
        }
        // A value from before the loop cannot outlast the first lap if laps overwrite it.
        if lasts && !handed.is_empty() {
            return None;
        }

        let variable = Variable::Passed(self.passed);
        self.passed += 1;
        if first.iter().any(Option::is_some) {
            let value = self.value(folded.loops[owner].parent, &first);
            self.prologues[owner].push((variable, value));
        }
        for &other in &folded.loops[owner].shapes {
            if let Some(wants) = handed.get(&other) {
                let value = self.value(other, wants);
                self.epilogues[other].push((variable, value));
            }
        }
        self.imports.insert(key, variable);
        Some(variable)
    }
}
