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

pub struct Operands<'a> {
    pub folded: &'a Folded<'a>,
    pub memory: &'a mut Memory,
    pub table: Vec<i32>,
    pub constants: Vec<f64>,
    /// For each shape, the numbers that its laps read from the table.
    pub columns: Vec<Vec<Vec<i32>>>,
    /// The assignments before each loop, and at the end of each shape.
    pub prologues: Vec<String>,
    pub epilogues: Vec<String>,
    /// How many variables `p0`, `p1` and so on those assign to.
    pub passed: usize,
    imports: HashMap<(usize, Vec<Option<Value>>), String>,
    constant_places: HashMap<u64, usize>,
    list_places: HashMap<Vec<i32>, usize>,
}

fn literal(value: Value) -> Option<String> {
    Some(match value {
        Value::Constant(bits) => match f64::from_bits(bits) {
            number if number.is_nan() => "NOT_A_NUMBER".to_owned(),
            number if number.is_infinite() => format!("({}INF)", if number < 0.0 { "-" } else { "" }),
            number => format!("(real){number:?}"),
        },
        Value::Input(j) => format!("x[{j}]"),
        Value::Seed(j) => format!("(real)({j} == direction + 1)"),
        Value::Node(_) | Value::Element(..) => return None,
    })
}

/// The one item that all are, if there is one.
fn common<T: PartialEq>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|first| items.all(|item| item == *first))
}

impl<'a> Operands<'a> {
    pub fn new(folded: &'a Folded<'a>, memory: &'a mut Memory, constants: Vec<f64>) -> Self {
        Self {
            folded,
            memory,
            table: Vec::new(),
            constants,
            columns: vec![Vec::new(); folded.shapes.len()],
            prologues: vec![String::new(); folded.loops.len()],
            epilogues: vec![String::new(); folded.shapes.len()],
            passed: 0,
            imports: HashMap::new(),
            constant_places: HashMap::new(),
            list_places: HashMap::new(),
        }
    }

    /// An expression for a whole number, given for each lap of a shape.
    pub fn number(&mut self, shape: usize, numbers: Vec<usize>) -> String {
        if let Some(number) = common(numbers.iter()) {
            return number.to_string();
        }
        let (column, columns) = (numbers.into_iter().map(|number| number as i32).collect(), &mut self.columns[shape]);
        let index = columns.iter().position(|known| *known == column).unwrap_or_else(|| {
            columns.push(column);
            columns.len() - 1
        });
        // The first number of a lap's record is its shape.
        format!("r{}[{}]", self.folded.shapes[shape].owner.unwrap_or(0), 1 + index)
    }

    /// Where a list starts in the table.
    pub fn list(&mut self, list: Vec<i32>) -> usize {
        *self.list_places.entry(list).or_insert_with_key(|list| {
            self.table.extend(list);
            self.table.len() - list.len()
        })
    }

    /// What `fetch` needs to find a value: a place, times 4, plus the kind of place.
    pub fn code(&mut self, value: Value, time: u32) -> usize {
        match value {
            Value::Constant(bits) => {
                4 * *self.constant_places.entry(bits).or_insert_with(|| {
                    self.constants.push(f64::from_bits(bits));
                    self.constants.len() - 1
                })
            }
            Value::Input(j) => 4 * j as usize + 1,
            Value::Seed(j) => 4 * j as usize + 2,
            Value::Node(id) => 4 * self.memory.read(id, time) + 3,
            Value::Element(id, index) => 4 * (self.memory.read(id, time) + index as usize) + 3,
        }
    }

    /// An expression for the wanted values. At least one lap must want one.
    pub fn value(&mut self, shape: usize, wants: &Wants) -> String {
        let (folded, present) = (self.folded, || wants.iter().flatten());
        if let Some(text) = common(present().map(|want| want.0)).and_then(literal) {
            return text;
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
            return format!("v{slot}");
        }
        if let Some(owner) = folded.shapes[shape].owner
            && !rows().any(|(lap, (value, _))| {
                is_local(lap.start, value)
                    || matches!(value, Value::Element(id, _) if id > folded.loops[owner].runs[lap.run].0)
            })
            && let Some(variable) = self.import(shape, owner, wants)
        {
            return variable;
        }
        let filler = present().next().copied().unwrap_or((Value::FALSE, 0));
        let codes: Vec<usize> =
            wants.iter().map(|want| want.unwrap_or(filler)).map(|(value, time)| self.code(value, time)).collect();
        match common(codes.iter().map(|code| code % 4)) {
            None => format!("fetch({}, x, direction, K, mem)", self.number(shape, codes)),
            Some(kind) => {
                let place = self.number(shape, codes.into_iter().map(|code| code / 4).collect());
                ["(real)K[#]", "x[#]", "(real)(# == direction + 1)", "mem[#]"][kind].replace('#', &place)
            }
        }
    }

    /// A variable for values from before each lap, if they stay the same in a run or each lap makes the next one's.
    fn import(&mut self, shape: usize, owner: usize, wants: &Wants) -> Option<String> {
        let (folded, key) =
            (self.folded, (shape, wants.iter().map(|want| want.map(|want| want.0)).collect::<Vec<_>>()));
        if let Some(variable) = self.imports.get(&key) {
            return Some(variable.clone());
        }
        let (runs, mut handed) = (&folded.loops[owner].runs, HashMap::<usize, Wants>::new());
        let (mut first, mut lasts): (Wants, _) = (vec![None; runs.len()], false);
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

        let variable = format!("p{}", self.passed);
        self.passed += 1;
        if first.iter().any(Option::is_some) {
            let value = self.value(folded.loops[owner].parent, &first);
            self.prologues[owner] += &format!("{variable} = {value};\n");
        }
        for &other in &folded.loops[owner].shapes {
            if let Some(wants) = handed.get(&other) {
                let value = self.value(other, wants);
                self.epilogues[other] += &format!("{variable} = {value};\n");
            }
        }
        self.imports.insert(key, variable.clone());
        Some(variable)
    }
}
