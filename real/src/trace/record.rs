//! The statements of one run, as a tree.

use std::cell::RefCell;
use std::collections::HashMap;

use mollifier_ir::{Cause, Condition, Op, Reason};

use super::escapes::Escapes;
use super::subroutines::Subroutines;
use crate::backend::{Draw, LoopEvent, Site};
use crate::backends::kernels::Product;
use crate::session::{self, Incident};

/// A statement takes about a hundred bytes until the laps are folded.
pub const MOST_STATEMENTS: u32 = 20_000_000;
/// A loop that only samples can end is given up after this many laps.
const MOST_ENDLESS_LAPS: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The bits of an `f64`. A truth value is 0 or 1.
    Constant(u64),
    Input(u32),
    /// The result of a statement.
    Node(u32),
    /// An entry of the array that a statement made. As the operand of a block operation, the entries from there on.
    Element(u32, u32),
}

impl Value {
    pub const FALSE: Self = Self::Constant(0);
    pub const TRUE: Self = Self::Constant(1f64.to_bits());

    pub fn constant(value: f64) -> Self {
        Self::Constant(value.to_bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Copy,
    Scalar(Op),
    /// An entry of a table: its index, and the table's start and length.
    Lookup,
    Draw(Draw),
    /// The next output.
    Output,
    /// Its operand is the number of its reason.
    Fail,
    Mark(Condition, Site),
    If,
    /// A loop that plain data ends, with a body for each lap.
    Laps,
    /// A loop that samples end, with one body. Its operand is the number of its reason to fail.
    Repeat,
    /// Gives the first operand, a variable of a `Repeat`, a new value.
    Assign,
    BreakUnless,
    // The others work on arrays. Their operands are in the order of `Block`, after the target.
    Gather(usize),
    Overwrite(usize),
    Blend(usize),
    Product(Product),
    Factorize(usize),
    Solve {
        n: usize,
        has_matrix: bool,
    },
    /// Its operands are scalars, and its array has so many of the subroutine's outputs.
    Call {
        subroutine: usize,
        outputs: usize,
    },
}

impl Kind {
    pub const SELECT: Self = Self::Scalar(Op::Select);

    /// Whether it makes one number.
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Copy | Self::Scalar(_) | Self::Lookup | Self::Draw(_))
    }

    /// The length of the array that it makes.
    pub fn len(self) -> Option<usize> {
        match self {
            Self::Gather(len) | Self::Blend(len) | Self::Solve { n: len, .. } | Self::Call { outputs: len, .. } => {
                Some(len)
            }
            Self::Product(shape) => Some(shape.rows * shape.columns),
            Self::Factorize(n) => Some(n * n),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct Statement {
    /// Statements are numbered as they begin, so this is also a time.
    pub id: u32,
    pub kind: Kind,
    /// Whether it belongs to code without derivatives.
    pub is_detached: bool,
    pub operands: Vec<Value>,
    pub bodies: Vec<Body>,
    pub site: Option<Site>,
}

/// Statements whose numbers, with those inside them, are `start..end`.
#[derive(Debug, Default)]
pub struct Body {
    pub statements: Vec<Statement>,
    pub start: u32,
    pub end: u32,
}

/// A statement whose body is still being recorded.
struct Open {
    statement: Statement,
    body: Body,
    /// Between two laps, which samples are still in the loop.
    staying: Option<Value>,
}

/// A number or an array that a `Repeat` changes.
#[derive(Clone, Copy)]
struct Variable {
    value: Value,
    /// Its length, if it is an array.
    len: Option<usize>,
    is_detached: bool,
}

/// The variables of a `Repeat`.
struct Carried {
    site: Site,
    variables: Vec<Variable>,
    /// Their values for the next lap, once the lap has ended.
    updates: Option<Vec<Value>>,
}

#[derive(Default)]
pub struct Trace {
    pub top: Body,
    pub next: u32,
    /// The tables of `lookup`, one after another.
    pub tables: Vec<f64>,
    pub reasons: Vec<Reason>,
    /// Whether the statements that are pushed now are detached.
    pub is_detached: bool,
    pub escapes: Escapes,
    /// Whether every loop that plain data ends is written out, lap by lap.
    pub writes_out: bool,
    /// Whether it is that of a subroutine, and whether that is [specialized](super::specialize) to its constants.
    pub is_subroutine: bool,
    pub specializes: bool,
    pub subroutines: Subroutines,
    pub marks_conditions: bool,
    most_statements: u32,
    reason_numbers: HashMap<Reason, usize>,
    table_starts: HashMap<(usize, usize), usize>,
    open: Vec<Open>,
    carried: Vec<Carried>,
}

thread_local! {
    static TRACE: RefCell<Trace> = RefCell::default();
}

pub fn swap(trace: Trace) -> Trace {
    TRACE.replace(trace)
}

pub fn with<T>(is_detached: bool, f: impl FnOnce(&mut Trace) -> T) -> T {
    TRACE.with_borrow_mut(|trace| {
        trace.is_detached = is_detached;
        f(trace)
    })
}

/// Ends the trace with a reason.
pub fn refuse(reason: impl FnOnce() -> String) {
    session::raise(|| Incident::Failed(reason()));
}

impl Trace {
    pub fn new(marks_conditions: bool, most_statements: u32) -> Self {
        Self { marks_conditions, most_statements, ..Self::default() }
    }

    fn body(&mut self) -> &mut Body {
        self.open.last_mut().map_or(&mut self.top, |open| &mut open.body)
    }

    fn statement(&mut self, kind: Kind, operands: Vec<Value>) -> Statement {
        if self.next >= self.most_statements {
            let most = self.most_statements;
            refuse(|| format!("one run takes more than {most} operations, which is too long to trace"));
        }
        self.next = self.next.saturating_add(1);
        Statement { id: self.next - 1, kind, is_detached: self.is_detached, operands, bodies: Vec::new(), site: None }
    }

    pub fn push(&mut self, kind: Kind, operands: Vec<Value>) -> Value {
        let operands = self.all_current(operands);
        self.push_current(kind, operands)
    }

    fn all_current(&mut self, values: Vec<Value>) -> Vec<Value> {
        values.into_iter().map(|value| self.current(value)).collect()
    }

    /// [`push`](Self::push) for operands that need no substitutes.
    pub(super) fn push_current(&mut self, kind: Kind, operands: Vec<Value>) -> Value {
        let statement = self.statement(kind, operands);
        let id = statement.id;
        if id <= self.most_statements {
            self.body().statements.push(statement);
        }
        if kind.len().is_some() { Value::Element(id, 0) } else { Value::Node(id) }
    }

    /// A statement with an effect, which samples that have left a loop must not run between its laps.
    pub fn push_effect(&mut self, kind: Kind, operands: Vec<Value>) -> Value {
        let guards: Vec<Value> = self.open.iter().filter_map(|open| open.staying).collect();
        guards.iter().for_each(|&guard| self.enter_arm(guard));
        let result = self.push(kind, operands);
        guards.iter().for_each(|_| self.leave_arm());
        result
    }

    pub fn mark_condition(&mut self, condition: Condition, site: Site, operands: &[Value]) {
        if self.marks_conditions {
            self.push_effect(Kind::Mark(condition, site), operands.to_vec());
        }
    }

    /// The number of a reason to fail. As an operand, it may differ between the laps of one shape.
    pub fn reason(&mut self, cause: Cause, site: Site) -> Value {
        let number = self.reason_numbers.entry(Reason { cause, place: site.into() }).or_insert_with_key(|reason| {
            self.reasons.push(reason.clone());
            self.reasons.len() - 1
        });
        Value::constant(*number as f64)
    }

    /// Notes where the last statement is in the source.
    pub fn locate(&mut self, site: Site) {
        if let Some(last) = self.body().statements.last_mut() {
            last.site = Some(site);
        }
    }

    /// The values as an array, which they may already be.
    pub fn array(&mut self, values: Vec<Value>) -> Value {
        let values = self.all_current(values);
        if let Some(&Value::Element(array, first)) = values.first()
            && !self.subroutines.is_call(array)
            && values.iter().zip(first..).all(|(&value, index)| value == Value::Element(array, index))
        {
            return values[0];
        }
        self.push(Kind::Gather(values.len()), values)
    }

    /// Where a copy of `table` starts.
    pub fn table(&mut self, table: &[f64]) -> usize {
        let key = (table.as_ptr().addr(), table.len());
        let is_same = |start: &usize| self.tables[*start..].iter().zip(table).all(|(a, b)| a.to_bits() == b.to_bits());
        if let Some(start) = self.table_starts.get(&key).copied().filter(is_same) {
            return start;
        }
        self.table_starts.insert(key, self.tables.len());
        self.tables.extend(table);
        self.tables.len() - table.len()
    }

    /// Opens a statement with a body, and returns its number.
    pub fn begin(&mut self, kind: Kind, operands: Vec<Value>, site: Option<Site>) -> u32 {
        let operands = self.all_current(operands);
        let statement = Statement { site, ..self.statement(kind, operands) };
        let id = statement.id;
        self.open.push(Open { statement, body: Body { start: self.next, ..Body::default() }, staying: None });
        id
    }

    /// Ends the open statement's body, and begins another.
    pub(super) fn next_body(&mut self) {
        let (now, Some(open)) = (self.next, self.open.last_mut()) else { return };
        let body = Body { end: now, ..std::mem::replace(&mut open.body, Body { start: now, ..Body::default() }) };
        open.statement.bodies.extend((!body.statements.is_empty()).then_some(body));
        open.staying = None;
    }

    pub fn end(&mut self) {
        self.next_body();
        let Some(Open { statement, .. }) = self.open.pop() else { return };
        // A few short laps are better written out: their constants then need no table.
        let laps = statement.bodies.len();
        let size = self.next - statement.id;
        if statement.kind == Kind::Laps && (self.writes_out || laps <= 1 || laps <= 4 && size <= 800) {
            self.body().statements.extend(statement.bodies.into_iter().flat_map(|lap| lap.statements));
        } else if laps > 0 {
            self.body().statements.push(statement);
        }
    }

    /// Makes `values` variables of the `Repeat` that is beginning, or gives those their next values.
    pub fn carry(&mut self, values: Vec<Value>) -> Vec<Value> {
        if self.specializes && values.len() > 1 {
            return values.into_iter().flat_map(|value| self.carry(vec![value])).collect();
        }
        let len = (values.len() > 1).then_some(values.len());
        let copy = self.push(len.map_or(Kind::Copy, Kind::Gather), values.clone());
        let Some(carried) = self.carried.last_mut() else { return values };
        let variable = match &mut carried.updates {
            None => {
                carried.variables.push(Variable { value: copy, len, is_detached: self.is_detached });
                copy
            }
            Some(updates) => {
                updates.push(copy);
                let Some(variable) = carried.variables.get(updates.len() - 1).filter(|known| known.len == len) else {
                    let site = carried.site;
                    refuse(|| {
                        format!(
                            "the loop at {site} first sets a result or an option that holds plain data or a vector; give it a value before the loop"
                        )
                    });
                    return values;
                };
                variable.value
            }
        };
        elements(variable, values.len()).collect()
    }

    pub fn mark(&mut self, event: LoopEvent<Value>) {
        match event {
            LoopEvent::Begin(site) => _ = self.begin(Kind::Laps, Vec::new(), Some(site)),
            LoopEvent::Lap => self.next_body(),
            LoopEvent::End => self.end(),
            LoopEvent::Stay(staying) => {
                if let Some(open) = self.open.last_mut() {
                    open.staying = Some(staying);
                }
            }
            LoopEvent::Endless(site, MOST_ENDLESS_LAPS..) => {
                refuse(|| {
                    format!(
                        "the loop at {site} has no end that all samples share; write it as `loop` or `while`, with a counter"
                    )
                });
            }
            LoopEvent::Endless(..) => {}
            LoopEvent::Prepare(site) => self.carried.push(Carried { site, variables: Vec::new(), updates: None }),
            LoopEvent::Open => {
                let Some(site) = self.carried.last().map(|carried| carried.site) else { return };
                let reason = self.reason(Cause::LapLimit, site);
                self.begin(Kind::Repeat, vec![reason], Some(site));
            }
            LoopEvent::Update => {
                if let Some(carried) = self.carried.last_mut() {
                    carried.updates = Some(Vec::new());
                }
            }
            LoopEvent::Close(again) => {
                let Some(Carried { variables, updates, .. }) = self.carried.pop() else { return };
                for (variable, update) in variables.into_iter().zip(updates.unwrap_or_default()) {
                    self.is_detached = variable.is_detached;
                    self.push(variable.len.map_or(Kind::Assign, Kind::Overwrite), vec![variable.value, update]);
                }
                self.is_detached = true;
                self.push(Kind::BreakUnless, vec![again]);
                self.end();
            }
        }
    }
}

/// The entries of an array, or a single value.
pub fn elements(first: Value, len: usize) -> impl Iterator<Item = Value> {
    (0..len as u32)
        .map(move |i| if let Value::Element(array, start) = first { Value::Element(array, start + i) } else { first })
}
