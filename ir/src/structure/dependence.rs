//! Which inputs can reach each output: one run of a program on facts in place of numbers.
//!
//! What all samples share is computed, so that each lap of a loop has its own indices. Where a condition is not known
//! both arms run, and all that either wrote then depends on it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::affine::{Affine, Forms};
use super::fact::Fact;
use super::input_set::InputSet;
use super::memory::{Cell, Memory, Writes};
use crate::program::{Instruction, Region};
use crate::{Binary, Condition, Error, Op, Program, Scalar, Unary, Value};

/// A loop that samples end is followed lap by lap if it has at most this many. Otherwise its laps are taken together.
pub const MOST_FOLLOWED_LAPS: usize = 1 << 16;

/// The run took too many steps.
struct TooLong;

/// A superset of the inputs that can change each output, and the affine conditions. The program has no block operations.
pub fn of_outputs(program: &Program, is_single: bool, most_steps: u64) -> Result<(Vec<InputSet>, Affine), Error> {
    let values = program.types.len();
    let mut run = Run {
        program,
        is_single,
        steps_left: most_steps,
        lap_bounds: program.body.lap_bounds(),
        alternatives: alternatives(program),
        facts: vec![Fact::unknown(); values],
        memory: Memory::new(values),
        forms: Forms::new(program.inputs),
    };
    run.region(&program.body)
        .map_err(|TooLong| Error::new(format!("following its inputs takes more than {most_steps} steps"), None))?;
    let Run { facts, memory, mut forms, .. } = run;
    let outputs = program.body.yields.iter().flat_map(|&value| match program.type_of(value).len {
        Some(_) => memory.entries(value),
        None => std::slice::from_ref(&facts[value.index()]),
    });
    Ok((outputs.map(|fact| forms.read(fact)).collect(), forms.finish()))
}

/// The pairs of values between which some instruction selects, in both orders. A comparison of such a pair is a minimum
/// or a maximum, whose outcome makes no jump.
fn alternatives(program: &Program) -> HashSet<[Value; 2]> {
    let mut pairs = HashSet::new();
    program.body.walk(&mut |Instruction { op, args, .. }| {
        if *op == Op::Select {
            pairs.extend([[args[1], args[2]], [args[2], args[1]]]);
        }
    });
    pairs
}

struct Run<'a> {
    program: &'a Program,
    is_single: bool,
    steps_left: u64,
    lap_bounds: HashMap<Value, usize>,
    alternatives: HashSet<[Value; 2]>,
    facts: Vec<Fact>,
    memory: Memory,
    forms: Forms,
}

impl Run<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), TooLong> {
        self.steps_left = self.steps_left.checked_sub(steps as u64).ok_or(TooLong)?;
        Ok(())
    }

    fn fact(&self, value: Value) -> Fact {
        self.facts[value.index()].clone()
    }

    fn all(&self, values: &[Value]) -> Vec<Fact> {
        values.iter().map(|&value| self.fact(value)).collect()
    }

    fn assign(&mut self, values: &[Value], facts: impl IntoIterator<Item = Fact>) {
        values.iter().zip(facts).for_each(|(value, fact)| self.facts[value.index()] = fact);
    }

    fn inputs_of(&mut self, value: Value) -> InputSet {
        self.forms.read(&self.facts[value.index()])
    }

    fn real(&self, value: f64) -> Fact {
        Fact::real(if self.is_single { f64::from(value as f32) } else { value })
    }

    /// Runs a region, and gives what it yields.
    fn region(&mut self, region: &Region) -> Result<Vec<Fact>, TooLong> {
        self.spend(1 + region.instructions.len())?;
        for instruction in &region.instructions {
            let Instruction { op, args, results, .. } = instruction;
            match *op {
                Op::If => self.branch(instruction).map(|facts| self.assign(results, facts))?,
                Op::Loop => self.repeat(instruction).map(|facts| self.assign(results, facts))?,
                Op::Array(scalar, len) => {
                    self.spend(len)?;
                    self.memory.make(results[0], zero(scalar), len);
                }
                Op::Load => self.facts[results[0].index()] = self.load(args[0], args[1])?,
                Op::Store => self.store(args[0], args[1], args[2])?,
                Op::Call(_) => self.call(args[0], args[1])?,
                // A sample that fails ends the estimate, so nothing depends on a failure.
                _ if results.is_empty() => {}
                op => self.facts[results[0].index()] = self.operation(op, args)?,
            }
        }
        Ok(self.all(&region.yields))
    }

    fn operation(&mut self, op: Op, args: &[Value]) -> Result<Fact, TooLong> {
        if let Some(fact) = self.known(op, args).or_else(|| self.affine(op, args)) {
            return Ok(fact);
        }
        let mut inputs = InputSet::default();
        if op == Op::Input && !matches!(self.fact(args[0]), Fact::Int(_)) {
            self.spend(self.program.inputs / 32)?;
            inputs = self.forms.read_any_input();
        }
        Ok(Fact::Varies(args.iter().fold(inputs, |inputs, &arg| inputs.union(&self.inputs_of(arg)))))
    }

    /// The result, if it follows from the arguments that all samples share.
    fn known(&self, op: Op, args: &[Value]) -> Option<Fact> {
        let arg = |index: usize| args.get(index).map(|arg| &self.facts[arg.index()]);
        let data = self.program.data();
        Some(match (op, arg(0), arg(1)) {
            (Op::Real(bits), ..) => self.real(f64::from_bits(bits)),
            (Op::Int(value), ..) => Fact::Int(value),
            (Op::Mask(value), ..) => Fact::Mask(value),
            (Op::Input, Some(index), _) => Forms::input(index.as_index(self.program.inputs)?),
            (Op::RealData, Some(index), _) => self.real(data.reals[index.as_index(data.reals.len())?]),
            (Op::IntData, Some(index), _) => Fact::Int(data.integers[index.as_index(data.integers.len())?].into()),
            (Op::Unary(op), Some(x), _) => self.real(op.apply(x.as_real()?)),
            (Op::Binary(op), Some(a), Some(b)) => self.real(op.apply(a.as_real()?, b.as_real()?)),
            (Op::Integer(op), Some(&Fact::Int(a)), Some(&Fact::Int(b))) => Fact::Int(op.apply(a, b)),
            (Op::Compare(op), Some(Fact::Int(a)), Some(Fact::Int(b))) => Fact::Mask(op.holds(a, b)),
            (Op::Compare(op), Some(a), Some(b)) => Fact::Mask(op.holds(a.as_real()?, b.as_real()?)),
            (Op::Not, Some(Fact::Mask(a)), _) => Fact::Mask(!a),
            (Op::And | Op::Or, Some(&Fact::Mask(known)), Some(other))
            | (Op::And | Op::Or, Some(other), Some(&Fact::Mask(known))) => {
                if known == (op == Op::Or) {
                    Fact::Mask(known)
                } else {
                    other.clone()
                }
            }
            (Op::Select, Some(&Fact::Mask(on)), _) => arg(if on { 1 } else { 2 })?.clone(),
            (Op::ToInt, Some(x), _) => Fact::Int(x.as_real()? as i64),
            (Op::ToReal, Some(&Fact::Int(x)), _) => {
                Fact::real(if self.is_single { (x as f32).into() } else { x as f64 })
            }
            _ => return None,
        })
    }

    /// The result, if it is affine in the inputs or the outcome of a condition on what is.
    fn affine(&mut self, op: Op, args: &[Value]) -> Option<Fact> {
        let arg = |index: usize| &self.facts[args[index].index()];
        match op {
            Op::Binary(op) => self.forms.binary(op, arg(0), arg(1)).map(Fact::Affine),
            Op::Unary(Unary::Neg) => self.forms.binary(Binary::Mul, arg(0), &Fact::real(-1.0)).map(Fact::Affine),
            Op::Compare(_) if !self.alternatives.contains(&[args[0], args[1]]) => {
                let margin = self.forms.binary(Binary::Sub, arg(0), arg(1))?;
                Some(self.forms.condition(Condition::Comparison, margin))
            }
            Op::Unary(Unary::Floor) | Op::ToInt => {
                let Fact::Affine(form) = arg(0) else { return None };
                Some(self.forms.condition(Condition::Floor, form.clone()))
            }
            _ => None,
        }
    }

    /// An index that is out of range is in an arm that no sample takes, or that a sample fails in.
    fn load(&mut self, array: Value, index: Value) -> Result<Fact, TooLong> {
        let len = self.memory.entries(array).len();
        if let Fact::Int(_) = self.fact(index) {
            return Ok(self
                .fact(index)
                .as_index(len)
                .map_or(Fact::unknown(), |at| self.memory.get((array, at)).clone()));
        }
        self.spend(len)?;
        let inputs = self.inputs_of(index);
        let entries = self.memory.entries(array).iter();
        Ok(Fact::Varies(entries.fold(inputs, |inputs, entry| inputs.union(&self.forms.read(entry)))))
    }

    fn store(&mut self, array: Value, index: Value, value: Value) -> Result<(), TooLong> {
        let len = self.memory.entries(array).len();
        let value = self.fact(value);
        if let Fact::Int(_) = self.fact(index) {
            if let Some(at) = self.fact(index).as_index(len) {
                self.memory.set((array, at), value.clone());
            }
            return Ok(());
        }
        self.spend(len)?;
        let control = self.inputs_of(index);
        for at in 0..len {
            self.weaken((array, at), &value, &control);
        }
        Ok(())
    }

    /// All that a callee gives may depend on all that it takes.
    fn call(&mut self, target: Value, source: Value) -> Result<(), TooLong> {
        let outputs = self.memory.entries(target).len();
        self.spend(outputs + self.memory.entries(source).len())?;
        let entries = self.memory.entries(source).iter();
        let inputs = entries.fold(InputSet::default(), |inputs, entry| inputs.union(&self.forms.read(entry)));
        (0..outputs).for_each(|at| self.memory.set((target, at), Fact::Varies(inputs.clone())));
        Ok(())
    }

    /// A write that may or may not happen. Returns whether that changed the cell's fact.
    fn weaken(&mut self, cell: Cell, fact: &Fact, control: &InputSet) -> bool {
        let joined = self.forms.join(self.memory.get(cell), fact, control);
        let has_changed = joined != *self.memory.get(cell);
        if has_changed {
            self.memory.set(cell, joined);
        }
        has_changed
    }

    fn join_all(&mut self, a: &[Fact], b: &[Fact], control: &InputSet) -> Vec<Fact> {
        a.iter().zip(b).map(|(a, b)| self.forms.join(a, b, control)).collect()
    }

    /// What a region yields and what it writes, which is undone.
    fn tentatively(&mut self, region: &Region) -> Result<(Vec<Fact>, Writes), TooLong> {
        self.memory.open();
        let yields = self.region(region)?;
        Ok((yields, self.memory.undo()))
    }

    fn branch(&mut self, Instruction { args, regions, .. }: &Instruction) -> Result<Vec<Fact>, TooLong> {
        if let Fact::Mask(holds) = self.fact(args[0]) {
            return self.region(&regions[usize::from(!holds)]);
        }
        let control = self.inputs_of(args[0]);
        let (yes, written_if_yes) = self.tentatively(&regions[0])?;
        let (no, written_if_no) = self.tentatively(&regions[1])?;
        let find = |written: &[(Cell, Fact)], cell: &Cell| written.binary_search_by_key(cell, |(cell, _)| *cell).ok();
        for (cell, fact) in &written_if_no {
            if find(&written_if_yes, cell).is_some() {
                self.memory.set(*cell, fact.clone());
            } else {
                self.weaken(*cell, fact, &control);
            }
        }
        for (cell, fact) in &written_if_yes {
            self.weaken(*cell, fact, &control);
        }
        Ok(self.join_all(&yes, &no, &control))
    }

    fn enter_lap(&mut self, body: &Region, index: Fact, state: &[Fact]) {
        self.assign(&body.params, [index, Fact::Mask(true)].into_iter().chain(state[1..].iter().cloned()));
    }

    fn repeat(&mut self, Instruction { args, regions, .. }: &Instruction) -> Result<Vec<Fact>, TooLong> {
        let body = &regions[0];
        let count = self.fact(args[0]);
        let mut state = self.all(&args[1..]);
        let Fact::Int(count) = count else {
            let control = self.inputs_of(args[0]);
            return match self.lap_bounds.get(&args[0]) {
                Some(&bound) if bound <= MOST_FOLLOWED_LAPS => {
                    self.uncertain_laps(body, 0..bound as i64, state, control)
                }
                _ => self.all_laps(body, state, control),
            };
        };
        for lap in 0..count {
            match state[0] {
                Fact::Mask(true) => self.enter_lap(body, Fact::Int(lap), &state),
                Fact::Mask(false) => break,
                _ if count > MOST_FOLLOWED_LAPS as i64 => return self.all_laps(body, state, InputSet::default()),
                _ => return self.uncertain_laps(body, lap..count, state, InputSet::default()),
            }
            state = self.region(body)?;
        }
        Ok(state)
    }

    /// Laps that a sample may leave before. It follows a sample that stays, and joins what one that leaves would have.
    fn uncertain_laps(
        &mut self,
        body: &Region,
        laps: std::ops::Range<i64>,
        mut state: Vec<Fact>,
        mut control: InputSet,
    ) -> Result<Vec<Fact>, TooLong> {
        let mut results = state.clone();
        let mut left_behind = BTreeMap::<Cell, Fact>::new();
        self.memory.open();
        for lap in laps {
            if state[0] == Fact::Mask(false) {
                break;
            }
            control = control.union(&self.forms.read(&state[0]));
            self.enter_lap(body, Fact::Int(lap), &state);
            let written;
            (state, written) = self.tentatively(body)?;
            results = self.join_all(&results, &state, &control);
            for (cell, fact) in written {
                let earlier = left_behind.entry(cell).or_insert_with(|| self.memory.get(cell).clone());
                *earlier = self.forms.join(earlier, &fact, &control);
                self.memory.set(cell, fact);
            }
        }
        self.memory.undo();
        left_behind.into_iter().for_each(|(cell, fact)| self.memory.set(cell, fact));
        Ok(results)
    }

    /// Any number of laps: it goes round until one more adds nothing.
    fn all_laps(&mut self, body: &Region, mut state: Vec<Fact>, mut control: InputSet) -> Result<Vec<Fact>, TooLong> {
        loop {
            control = control.union(&self.forms.read(&state[0]));
            self.enter_lap(body, Fact::unknown(), &state);
            let (next, written) = self.tentatively(body)?;
            let joined = self.join_all(&state, &next, &control);
            let mut has_changed = joined != state;
            for (cell, fact) in &written {
                has_changed |= self.weaken(*cell, fact, &control);
            }
            if !has_changed {
                return Ok(state);
            }
            state = joined;
        }
    }
}

fn zero(scalar: Scalar) -> Fact {
    match scalar {
        Scalar::Real => Fact::real(0.0),
        Scalar::Mask => Fact::Mask(false),
        Scalar::Int => Fact::Int(0),
    }
}
