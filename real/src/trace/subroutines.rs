//! Parts of a loss that are traced once and then called, so that a kernel has one copy of each.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use mollifier_ir::{Callee, Op, Program, cuda, passes};

use super::record::{self, Body, Kind, MOST_STATEMENTS, Statement, Trace, Value, elements};
use super::{Tracer, traced};
use crate::backend::Site;
use crate::run::TracedCallee;
use crate::{Backend, Real};

/// A subroutine is specialized, with all its loops written out, if that leaves at most so much arithmetic. A kernel with
/// its adjoint has under four times as much. Beyond that, its loops stay loops that read tables.
const MOST_SPECIALIZED: usize = cuda::MAX_STATEMENTS / 4;
/// A trace of more statements than this does not simplify to so few, and is given up.
const MOST_SPECIALIZED_STATEMENTS: u32 = 150_000;

/// A function that a tracer writes once. It belongs to the trace in which it is first called.
#[derive(Debug, Default)]
pub struct Subroutine {
    /// Its number in that trace, once it has been traced, unless that failed. A `OnceCell` would keep `rigid::View`
    /// from being `Sync`.
    number: OnceLock<Option<usize>>,
}

type Code<'a, Number> = &'a dyn Fn(&[Number], &[Number]) -> Vec<Number>;

/// One call of a [`Subroutine`].
#[expect(missing_debug_implementations, reason = "it holds a closure")]
pub struct Invocation<'a, B: Backend> {
    /// The numbers that are the same in every call. The subroutine is specialized to the constants among them.
    pub parameters: &'a [Real<B>],
    /// Those that differ from call to call.
    pub inputs: &'a [Real<B>],
    /// From the parameters and the inputs to the outputs. It must not draw, or use any other number of the caller.
    pub body: Code<'a, Real<B>>,
}

impl Subroutine {
    /// The outputs of a call, or `None` where the caller must do the work itself: on any back end but a tracer, in a
    /// trace that is written out, and in a subroutine. Outputs that no caller reads cost nothing.
    #[track_caller]
    pub fn call<B: Backend>(&self, invocation: &Invocation<'_, B>) -> Option<Vec<Real<B>>> {
        B::call(self, invocation, std::panic::Location::caller())
    }
}

/// Those of one trace.
#[derive(Default)]
pub struct Subroutines {
    programs: Vec<Program>,
    /// The subroutine of each statement that is a call.
    calls: HashMap<u32, usize>,
}

pub(super) fn call<const DERIVATIVES: bool>(
    subroutine: &Subroutine,
    invocation: &Invocation<'_, Tracer<DERIVATIVES>>,
    site: Site,
) -> Option<Vec<Real<Tracer<DERIVATIVES>>>> {
    let number = |value: Value| Real(Tracer(value));
    let numbers = |values: &[Value]| values.iter().copied().map(number).collect::<Vec<_>>();
    let values = |numbers: &[Real<Tracer<DERIVATIVES>>]| numbers.iter().map(|number| number.0.0).collect::<Vec<_>>();
    let body =
        |parameters: &[Value], inputs: &[Value]| values(&(invocation.body)(&numbers(parameters), &numbers(inputs)));
    let arguments = [values(invocation.parameters), values(invocation.inputs)];
    subroutine.call_on_values(arguments, &body, !DERIVATIVES, site).map(|outputs| numbers(&outputs))
}

impl Subroutine {
    fn call_on_values(
        &self,
        [mut parameters, mut operands]: [Vec<Value>; 2],
        body: Code<'_, Value>,
        is_detached: bool,
        site: Site,
    ) -> Option<Vec<Value>> {
        if record::with(is_detached, |trace| trace.writes_out || trace.is_subroutine) {
            return None;
        }
        let inputs: Vec<Value> = (0..operands.len() as u32).map(Value::Input).collect();
        for parameter in parameters.iter_mut().filter(|parameter| !matches!(parameter, Value::Constant(_))) {
            let input = Value::Input(operands.len() as u32);
            operands.push(std::mem::replace(parameter, input));
        }
        let subroutine = (*self.number.get_or_init(|| {
            let program = program(operands.len(), &mut || body(&parameters, &inputs));
            let program = program.map_err(|reason| record::refuse(|| reason)).ok()?;
            Some(record::with(is_detached, |trace| trace.subroutines.add(program)))
        }))?;
        Some(record::with(is_detached, |trace| {
            let outputs = trace.subroutines.programs[subroutine].outputs();
            let result = trace.push(Kind::Call { subroutine, outputs }, operands);
            trace.locate(site);
            if let Value::Element(id, _) = result {
                trace.subroutines.calls.insert(id, subroutine);
            }
            elements(result, outputs).collect()
        }))
    }
}

fn program(inputs: usize, run: &mut dyn FnMut() -> Vec<Value>) -> Result<Program, String> {
    let marks_conditions = record::with(true, |trace| trace.marks_conditions);
    let mut attempt = |specializes: bool| {
        let mut trace =
            Trace::new(marks_conditions, if specializes { MOST_SPECIALIZED_STATEMENTS } else { MOST_STATEMENTS });
        trace.is_subroutine = true;
        trace.specializes = specializes;
        trace.writes_out = specializes;
        traced(inputs, trace, run).map(|traced| traced.program)
    };
    let is_arithmetic = |op| matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Function(_) | Op::Select);
    match attempt(true) {
        Ok(program) if program.count(is_arithmetic) <= MOST_SPECIALIZED => Ok(program),
        _ => attempt(false),
    }
}

fn each_statement(body: &mut Body, visit: &mut dyn FnMut(&mut Statement)) {
    for statement in &mut body.statements {
        visit(statement);
        statement.bodies.iter_mut().for_each(|body| each_statement(body, visit));
    }
}

impl Subroutines {
    fn add(&mut self, program: Program) -> usize {
        self.programs.push(program);
        self.programs.len() - 1
    }

    pub fn is_call(&self, statement: u32) -> bool {
        self.calls.contains_key(&statement)
    }

    /// The callees, with just the outputs that the `caller` reads. Those are numbered anew in it.
    pub fn finish(&mut self, caller: &mut Body) -> Vec<Arc<dyn Callee>> {
        if self.programs.is_empty() {
            return Vec::new();
        }
        let mut read: Vec<Vec<usize>> = vec![Vec::new(); self.programs.len()];
        each_statement(caller, &mut |statement| {
            for operand in &mut statement.operands {
                let Value::Element(id, output) = operand else { continue };
                let Some(&subroutine) = self.calls.get(id) else { continue };
                let read = &mut read[subroutine];
                *output = read.iter().position(|&known| known == *output as usize).unwrap_or_else(|| {
                    read.push(*output as usize);
                    read.len() - 1
                }) as u32;
            }
        });
        // An array may not be empty.
        read.iter_mut().filter(|read| read.is_empty()).for_each(|read| read.push(0));
        each_statement(caller, &mut |statement| {
            if let Kind::Call { subroutine, outputs } = &mut statement.kind {
                *outputs = read[*subroutine].len();
            }
        });
        let callee = |(program, read)| Arc::new(TracedCallee::new(passes::with_outputs(program, read))) as _;
        self.programs.drain(..).zip(read).map(callee).collect()
    }
}
