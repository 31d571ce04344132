//! Building the program of a folded trace.
//!
//! Each slot with a scalar result gets a variable, and a mask travels as 1 or 0. `simplify` undoes both where it can.

use mollifier_ir::{
    Block, Builder, Call, Comparison, Condition, Data, Error, Integer, Op, Program, Purpose, Scalar, Slice, Value,
    passes,
};

use super::fold::{Folded, Slot};
use super::memory::Memory;
use super::operands::{Assignment, Number, Operand, Variable};
use super::record::{Kind, Statement};
use super::resolve::{Accesses, Resolved};

/// `data` has the reasons and the callees.
pub fn lower(folded: &Folded<'_>, resolved: Resolved, inputs: usize, data: Data) -> Result<Program, Error> {
    let mut builder = Builder::default();
    let zero = builder.int(0);
    let mut variable = || builder.variable(Scalar::Real);
    let own = folded.slots.iter().map(|slot| slot.instances[0].kind.is_scalar().then(&mut variable)).collect();
    let passed = (0..resolved.passed).map(|_| variable()).collect();
    let mut lowering = Lowering {
        folded,
        resolved: &resolved,
        own,
        passed,
        memory: builder.array(Scalar::Real, resolved.memory.size),
        draws: builder.variable(Scalar::Int),
        rows: vec![zero; folded.loops.len()],
        zero,
        again: None,
        outputs: Vec::new(),
    };
    if resolved.memory.holds_inputs {
        lowering.copy_inputs(&mut builder, inputs);
    }
    lowering.slots(&mut builder, &folded.shapes[0].slots);
    let outputs = lowering.outputs;
    let Resolved { table: integers, constants: mut reals, .. } = resolved;
    // Code that could read a constant is valid only if there is one.
    reals.push(0.0);
    builder.finish(inputs, outputs, Data { integers, reals, ..data }).map(passes::simplify)
}

struct Lowering<'a> {
    folded: &'a Folded<'a>,
    resolved: &'a Resolved,
    /// The variable of each slot that has one, and those that laps pass on.
    own: Vec<Option<Value>>,
    passed: Vec<Value>,
    memory: Value,
    /// How many numbers the sample has drawn.
    draws: Value,
    /// For each loop, where the row of its current lap is in the table.
    rows: Vec<Value>,
    /// The integer 0.
    zero: Value,
    /// Whether the `Repeat` that has just ended its lap goes round again.
    again: Option<Value>,
    outputs: Vec<Value>,
}

/// Whether `slot` chooses by the condition of the `If` in `branch`, in every lap.
fn merges(branch: &Slot<'_>, slot: &Slot<'_>) -> bool {
    let mut laps = branch.instances.iter().zip(&slot.instances);
    laps.all(|(branch, merge)| merge.kind == Kind::SELECT && merge.operands[0] == branch.operands[0])
}

/// The mask that travelled as `real`.
fn mask(builder: &mut Builder, real: Value) -> Value {
    let zero = builder.real(0.0);
    let is_false = builder.compare(Comparison::Equal, real, zero);
    builder.value(Op::Not, &[is_false])
}

fn scalar(builder: &mut Builder, op: Op, mut args: Vec<Value>) -> Value {
    let masks = match op {
        Op::And | Op::Or => 2,
        Op::Not | Op::Select => 1,
        _ => 0,
    };
    args[..masks].iter_mut().for_each(|arg| *arg = mask(builder, *arg));
    let result = builder.value(op, &args);
    if builder.type_of(result).scalar == Scalar::Mask { builder.indicator(result) } else { result }
}

/// Entry `index` of the `len` constants from `start` on, or NaN.
fn lookup(builder: &mut Builder, index: Value, start: Value, len: Value) -> Value {
    let zero = builder.real(0.0);
    let bounds = [builder.compare(Comparison::LessEq, zero, index), builder.compare(Comparison::Less, index, len)];
    let is_in_range = builder.value(Op::And, &bounds);
    builder.branch(is_in_range, |builder, is_in_range| {
        if !is_in_range {
            return vec![builder.real(f64::NAN)];
        }
        let [start, index] = [start, index].map(|real| builder.value(Op::ToInt, &[real]));
        let position = builder.integer(Integer::Add, start, index);
        vec![builder.value(Op::RealData, &[position])]
    })[0]
}

impl Lowering<'_> {
    fn copy_inputs(&self, builder: &mut Builder, inputs: usize) {
        let count = builder.index(inputs);
        builder.counted(count, |builder, j| {
            let input = builder.value(Op::Input, &[j]);
            let address = builder.offset(j, Memory::INPUTS);
            builder.store(self.memory, address, input);
        });
    }

    fn number(&self, builder: &mut Builder, number: Number) -> Value {
        match number {
            Number::Fixed(value) => builder.int(value.into()),
            Number::Column { owner, index } => {
                let position = builder.offset(self.rows[owner], index);
                builder.value(Op::IntData, &[position])
            }
        }
    }

    fn variable(&self, variable: Variable) -> Value {
        match variable {
            // A slot without a scalar result is never read. If it were, the verifier would refuse this.
            Variable::Own(slot) => self.own[slot].unwrap_or(self.zero),
            Variable::Passed(index) => self.passed[index],
        }
    }

    fn read(&self, builder: &mut Builder, operand: Operand) -> Value {
        let mut indexed = |op: Op, array: &[Value], index: Number| {
            let index = self.number(builder, index);
            builder.value(op, &[array, &[index]].concat())
        };
        match operand {
            Operand::Input(index) => indexed(Op::Input, &[], index),
            Operand::Data(index) => indexed(Op::RealData, &[], index),
            Operand::Memory(address) => indexed(Op::Load, &[self.memory], address),
            Operand::Constant(bits) => builder.value(Op::Real(bits), &[]),
            Operand::Variable(variable) => builder.load(self.variable(variable), self.zero),
            Operand::Coded(code) => {
                let code = self.number(builder, code);
                builder.decode(self.memory, code, true)
            }
        }
    }

    fn assign_all(&self, builder: &mut Builder, assignments: &[Assignment]) {
        for &(variable, operand) in assignments {
            let value = self.read(builder, operand);
            builder.store(self.variable(variable), self.zero, value);
        }
    }

    /// Writes the result of a slot to its variable, and to its spill slot in memory.
    fn write(&self, builder: &mut Builder, slot: usize, value: Value) {
        builder.store(self.variable(Variable::Own(slot)), self.zero, value);
        self.spill(builder, slot, value);
    }

    fn spill(&self, builder: &mut Builder, slot: usize, mut value: Value) {
        let Some(spill_slot) = self.resolved.accesses[slot].spill_slot else { return };
        // Memory has derivatives as a whole, so all that went into this value would otherwise be differentiated.
        if self.folded.slots[slot].instances[0].is_detached {
            value = builder.value(Op::Detach, &[value]);
        }
        let address = self.number(builder, spill_slot);
        builder.store(self.memory, address, value);
    }

    fn slots(&mut self, builder: &mut Builder, mut slots: &[usize]) {
        let all = &self.folded.slots;
        while let Some(&index) = slots.split_off_first() {
            let statement = all[index].instances[0];
            builder.place = statement.site.map(Into::into);
            if statement.kind == Kind::If {
                let count = slots.iter().take_while(|&&next| merges(&all[index], &all[next])).count();
                self.branch(builder, index, &slots[..count]);
                slots = &slots[count..];
            } else {
                self.statement(builder, index, statement);
            }
        }
    }

    /// An `If` with the selects that follow it as assignments in its two arms, so that skipping it costs nearly nothing.
    fn branch(&mut self, builder: &mut Builder, index: usize, selects: &[usize]) {
        let accesses = &self.resolved.accesses;
        let inner = &self.folded.slots[index].inner;
        let condition = self.read(builder, accesses[index].operands[0]);
        let on = mask(builder, condition);
        builder.branch(on, |builder, holds| {
            if holds {
                self.slots(builder, inner);
            } else {
                // Without this, a loop around it would carry the arm's values from an earlier lap.
                let nothing = builder.real(0.0);
                inner.iter().filter_map(|&slot| self.own[slot]).for_each(|own| builder.store(own, self.zero, nothing));
            }
            for &select in selects {
                let value = self.read(builder, accesses[select].operands[if holds { 1 } else { 2 }]);
                self.write(builder, select, value);
            }
            Vec::new()
        });
    }

    fn statement(&mut self, builder: &mut Builder, index: usize, statement: &Statement) {
        let slot = &self.folded.slots[index];
        let accesses = &self.resolved.accesses[index];
        let args: Vec<Value> = accesses.operands.iter().map(|&operand| self.read(builder, operand)).collect();
        let result = match statement.kind {
            Kind::Copy => args[0],
            Kind::Scalar(op) => scalar(builder, op, args),
            Kind::Lookup => lookup(builder, args[0], args[1], args[2]),
            Kind::Draw(draw) => {
                let position = builder.get(self.draws);
                let next = builder.offset(position, 1);
                builder.set(self.draws, next);
                builder.value(Op::Draw(draw), &[position])
            }
            Kind::Assign => {
                if let Operand::Variable(variable) = accesses.operands[0] {
                    builder.store(self.variable(variable), self.zero, args[1]);
                }
                return self.spill(builder, index, args[1]);
            }
            Kind::Output => return self.outputs.push(args[0]),
            Kind::Fail => {
                let args = [builder.mask(true), builder.value(Op::ToInt, &args)];
                builder.instruction(Op::Fail, &args);
                return;
            }
            Kind::Mark(condition, site) => {
                let outcome = (condition == Condition::Comparison).then(|| mask(builder, args[2]));
                let args: Vec<Value> = args.into_iter().take(2).chain(outcome).collect();
                builder.place = Some(site.into());
                builder.instruction(Op::Mark(condition), &args);
                return;
            }
            Kind::Laps => {
                if let Some(owner) = slot.laps {
                    self.laps(builder, owner);
                }
                return;
            }
            Kind::Repeat => return self.repeat(builder, args[0], &slot.inner),
            Kind::BreakUnless => return self.again = Some(mask(builder, args[0])),
            Kind::Call { subroutine, outputs } => return self.call(builder, subroutine, &args, outputs, accesses),
            _ => return self.block(builder, statement, accesses, args.first().copied()),
        };
        self.write(builder, index, result);
    }

    fn call(&self, builder: &mut Builder, callee: usize, args: &[Value], outputs: usize, accesses: &Accesses) {
        let source = builder.array(Scalar::Real, args.len());
        for (index, &arg) in args.iter().enumerate() {
            let index = builder.index(index);
            builder.store(source, index, arg);
        }
        let target = builder.array(Scalar::Real, outputs);
        builder.instruction(Op::Call(Call { callee, purpose: Purpose::Value }), &[target, source]);
        if let Some(spill_slot) = accesses.spill_slot {
            let spill_slot = Slice { array: self.memory, start: self.number(builder, spill_slot) };
            builder.block(Block::Copy(outputs), false, &[spill_slot, Slice { array: target, start: self.zero }]);
        }
    }

    fn block(&self, builder: &mut Builder, statement: &Statement, accesses: &Accesses, condition: Option<Value>) {
        let mut starts: Vec<Value> =
            accesses.spill_slot.iter().chain(&accesses.arrays).map(|&number| self.number(builder, number)).collect();
        if let Some(condition) = condition {
            let on = mask(builder, condition);
            starts = vec![starts[0], builder.select(on, starts[1], starts[2])];
        }
        let block = match statement.kind {
            Kind::Gather(len) => Block::Gather { len, constants: true },
            Kind::Overwrite(len) | Kind::Blend(len) => Block::Copy(len),
            Kind::Product(shape) => Block::Product { shape, subtracts: false },
            Kind::Factorize(n) => Block::Factorize(n),
            Kind::Solve { n, .. } => Block::Solve(n),
            kind => unreachable!("{kind:?} is no block operation"),
        };
        let slices: Vec<Slice> = starts.into_iter().map(|start| Slice { array: self.memory, start }).collect();
        builder.block(block, statement.is_detached, &slices);
    }

    fn repeat(&mut self, builder: &mut Builder, reason: Value, inner: &[usize]) {
        let reason = builder.value(Op::ToInt, &[reason]);
        let go = builder.mask(true);
        builder.repeat_while(reason, &[go], |builder, _, _| {
            self.slots(builder, inner);
            self.again.take().into_iter().collect()
        });
    }

    /// A loop that walks over one row of the table for each lap.
    fn laps(&mut self, builder: &mut Builder, owner: usize) {
        let Resolved { walks, prologues, row_lengths, .. } = self.resolved;
        let shapes = &self.folded.loops[owner].shapes;
        self.assign_all(builder, &prologues[owner]);
        let start = self.number(builder, walks[owner].start);
        // The least of the two is the first, but shows the reverse derivative how long its tape can get.
        let counts = [self.number(builder, walks[owner].laps), builder.index(walks[owner].most_laps)];
        let count = builder.value(Op::Integer(Integer::Min), &counts);
        if let &[shape] = &shapes[..] {
            let row_length = builder.index(row_lengths[shape]);
            return builder.counted(count, |builder, lap| {
                let offset = builder.integer(Integer::Mul, lap, row_length);
                self.rows[owner] = builder.integer(Integer::Add, start, offset);
                self.lap(builder, shape);
            });
        }
        let next_row = builder.variable(Scalar::Int);
        builder.set(next_row, start);
        builder.counted(count, |builder, _| {
            let row = builder.get(next_row);
            self.rows[owner] = row;
            let wanted = builder.value(Op::IntData, &[row]);
            for (number, &shape) in shapes.iter().enumerate() {
                let number = builder.index(number);
                let is_wanted = builder.compare(Comparison::Equal, wanted, number);
                builder.branch(is_wanted, |builder, is_wanted| {
                    if is_wanted {
                        self.lap(builder, shape);
                        let next = builder.offset(row, row_lengths[shape]);
                        builder.set(next_row, next);
                    }
                    Vec::new()
                });
            }
        });
    }

    fn lap(&mut self, builder: &mut Builder, shape: usize) {
        self.slots(builder, &self.folded.shapes[shape].slots);
        self.assign_all(builder, &self.resolved.epilogues[shape]);
    }
}
