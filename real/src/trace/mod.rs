//! Tracing a loss into a program of the IR.
//!
//! `record` runs the loss once on placeholders, entering every arm, and `escapes` carries values out of arms. Rust
//! itself runs the loops that plain data ends, so `fold` finds the laps that have one shape, and each shape is written
//! once. What differs between its laps comes from a table: `operands` decides where each operand is read from, `memory`
//! places the values that need a spill slot, and `resolve` asks them for every statement. `lower` then builds the
//! program.
//! A part that runs many times, such as a simulation's equations, can be traced once, as one of the `subroutines`.

mod backend;
mod escapes;
mod fold;
mod lower;
mod memory;
mod operands;
mod record;
mod resolve;
mod specialize;
mod subroutines;

pub(crate) use backend::Tracer;
use fold::Folded;
use mollifier_ir::{Data, Program, Purpose, cuda};
use record::{Kind, MOST_STATEMENTS, Trace, Value};
pub use subroutines::{Invocation, Subroutine};

use crate::backend::Site;
use crate::session::{DEFAULT_LAP_LIMIT, Session};
use crate::{Context, Objective, Real};

/// A table's start and length travel as numbers of the loss's precision.
const MOST_TABLE_ENTRIES: usize = 1 << 24;

/// What a trace must serve. A loss may do other work for derivatives than for values alone, as the physics does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// The outputs alone.
    Values,
    /// The outputs, and what their derivatives need.
    Derivatives,
    /// Derivatives, and a mark for each condition.
    Conditions,
}

impl From<Purpose> for Wanted {
    fn from(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Value => Self::Values,
            Purpose::Adjoint => Self::Derivatives,
            Purpose::Record | Purpose::Watch | Purpose::WatchAdjoint => Self::Conditions,
        }
    }
}

/// A loss as a program.
#[derive(Clone, Debug)]
pub struct Traced {
    /// It is simplified, and not yet differentiated.
    pub program: Program,
    /// The loops that could not stay loops.
    pub unrolled: Vec<Unrolled>,
}

/// A loop whose code is written out again and again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unrolled {
    /// The loop here has this many different laps.
    Irregular(Site, usize),
    /// The operation here is repeated this often by a loop that is no `for` or `while` under `#[branchy]`.
    Unseen(Site, usize),
}

impl std::fmt::Display for Unrolled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Irregular(site, count) => write!(
                f,
                "the loop at {site} is written out {count} times for the GPU, because its laps differ in their operations or sizes"
            ),
            Self::Unseen(site, count) => write!(
                f,
                "the code at {site} is written out {count} times for the GPU, because its loop is no `for` or `while` under #[branchy]"
            ),
        }
    }
}

/// Traces `objective`, or says why it cannot be.
pub fn trace(objective: &impl Objective, inputs: usize, wanted: Wanted) -> Result<Traced, String> {
    let trace = Trace::new(wanted == Wanted::Conditions, MOST_STATEMENTS);
    if wanted == Wanted::Values {
        return trace_values(objective, inputs, trace);
    }
    run::<true>(inputs, objective.outputs(), trace, &|x, out| objective.eval(x, &Context::new(), out))
}

/// [`trace`] for the outputs alone, with every lap written out. Folded laps hand on their values through tables and
/// memory, where no sum can be followed. It gives up after so many operations.
pub fn trace_written_out(objective: &impl Objective, inputs: usize, operations: u32) -> Result<Traced, String> {
    let mut trace = Trace::new(false, operations.min(MOST_STATEMENTS));
    trace.writes_out = true;
    trace_values(objective, inputs, trace)
}

fn trace_values(objective: &impl Objective, inputs: usize, trace: Trace) -> Result<Traced, String> {
    run::<false>(inputs, objective.outputs(), trace, &|x, out| objective.eval(x, &Context::new(), out))
}

type Compiled<'a, B> = &'a dyn Fn(&[Real<B>], &mut [Real<B>]);

fn run<const DERIVATIVES: bool>(
    inputs: usize,
    outputs: usize,
    trace: Trace,
    loss: Compiled<'_, Tracer<DERIVATIVES>>,
) -> Result<Traced, String> {
    let x: Vec<_> = (0..inputs as u32).map(|j| Real(Tracer(Value::Input(j)))).collect();
    let mut out = vec![Real::from(f64::NAN); outputs];
    traced(inputs, trace, &mut || {
        loss(&x, &mut out);
        out.iter().map(|y| y.0.0).collect()
    })
}

fn traced(inputs: usize, trace: Trace, run: &mut dyn FnMut() -> Vec<Value>) -> Result<Traced, String> {
    let session = Session::new(DEFAULT_LAP_LIMIT);
    let outer = record::swap(trace);
    let outcome = session.run(&mut || {
        for output in run() {
            record::with(false, |trace| trace.push(Kind::Output, vec![output]));
        }
    });
    let mut trace = record::swap(outer);
    outcome.map_err(|incident| incident.to_string())?;

    let callees = trace.subroutines.finish(&mut trace.top);
    let folded = Folded::new(&trace.top, trace.next);
    if folded.slots.len() > cuda::MAX_STATEMENTS && !trace.writes_out {
        let causes: String = folded.unrolled.iter().map(|unrolled| format!("; {unrolled}")).collect();
        let statements = folded.slots.len();
        return Err(format!(
            "its code would have {statements} statements, above the limit of {}{causes}",
            cuda::MAX_STATEMENTS
        ));
    }
    if trace.tables.len() > MOST_TABLE_ENTRIES {
        return Err(format!("its tables have {} entries, above the limit of {MOST_TABLE_ENTRIES}", trace.tables.len()));
    }
    let resolved = resolve::resolve(&folded, inputs, trace.tables.clone());
    let data = Data { reasons: trace.reasons.clone(), callees, ..Data::default() };
    let program = lower::lower(&folded, resolved, inputs, data).map_err(|error| error.to_string())?;
    Ok(Traced { program, unrolled: folded.unrolled })
}
