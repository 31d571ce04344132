//! What the passes make of a call.

use super::expand::each;
use super::reverse::{Reverse, pop_slice, push_slice, whole};
use crate::program::Instruction;
use crate::{Binary, Block, Builder, Call, Comparison, Condition, Op, Program, Purpose, Scalar, Slice, Value};

fn len_of(builder: &Builder, array: Value) -> usize {
    builder.type_of(array).size()
}

/// Copies the first `len` entries.
fn copy(builder: &mut Builder, to: Value, from: Value, len: usize) {
    let slices = [to, from].map(|array| whole(builder, array));
    builder.block(Block::Copy(len), false, &slices);
}

/// A copy of `array` with one more entry.
fn extended(builder: &mut Builder, array: Value, last: Value) -> Value {
    let len = len_of(builder, array);
    let longer = builder.array(Scalar::Real, len + 1);
    copy(builder, longer, array, len);
    let end = builder.index(len);
    builder.store(longer, end, last);
    longer
}

/// Makes the call so that it records, given the shadows of its arrays, which hold dependences. All that it gives is taken
/// to depend on all that it takes.
pub(super) fn record(builder: &mut Builder, call: Call, arrays: &[Value], shadows: [Option<Value>; 2]) {
    let sum = builder.variable(Scalar::Real);
    if let Some(shadow) = shadows[1] {
        each(builder, len_of(builder, shadow), |builder, index| {
            let entry = builder.load(shadow, index);
            let before = builder.get(sum);
            let after = builder.binary(Binary::Add, before, entry);
            builder.set(sum, after);
        });
    }
    let dependence = builder.get(sum);
    let source = extended(builder, arrays[1], dependence);
    builder.instruction(Op::Call(Call { purpose: Purpose::Record, ..call }), &[arrays[0], source]);
    if let Some(shadow) = shadows[0] {
        each(builder, len_of(builder, shadow), |builder, index| builder.store(shadow, index, dependence));
    }
}

/// Makes the call so that it watches for its condition with the number `wanted`. Returns whether it met that one, the
/// margin of it, and how many it met.
pub(super) fn watch(builder: &mut Builder, call: Call, arrays: &[Value], wanted: Value) -> [Value; 3] {
    let outputs = len_of(builder, arrays[0]);
    let index = builder.value(Op::ToReal, &[wanted]);
    let source = extended(builder, arrays[1], index);
    let target = builder.array(Scalar::Real, outputs + 2);
    builder.instruction(Op::Call(Call { purpose: Purpose::Watch, ..call }), &[target, source]);
    copy(builder, arrays[0], target, outputs);
    let [margin, count] = [outputs, outputs + 1].map(|entry| {
        let entry = builder.index(entry);
        builder.load(target, entry)
    });
    let count = builder.value(Op::ToInt, &[count]);
    let zero = builder.int(0);
    let bounds = [builder.compare(Comparison::LessEq, zero, wanted), builder.compare(Comparison::Less, wanted, count)];
    [builder.value(Op::And, &bounds), margin, count]
}

/// Marks all that a call takes, for analyses that ask what may reach a condition.
pub(super) fn mark_sources(program: Program) -> Program {
    Builder::rewrite(program, |builder, body| {
        builder.replace_all(body.instructions, &mut |builder, Instruction { op, args, .. }| {
            if let Op::Call(_) = op {
                each(builder, len_of(builder, args[1]), |builder, index| {
                    let entry = builder.load(args[1], index);
                    builder.instruction(Op::Mark(Condition::Floor), &[entry]);
                });
            }
            false
        });
        body.yields
    })
}

impl Reverse {
    /// Appends the sweep of a call, adds to `after` what tapes its arrays, and returns the size of those.
    pub(super) fn call(
        &mut self,
        builder: &mut Builder,
        call: Call,
        arrays: &[Value],
        after: &mut Vec<Instruction>,
    ) -> usize {
        let [outputs, inputs] = [arrays[0], arrays[1]].map(|array| len_of(builder, array));
        let weights = self.frames.adjoint(builder, arrays[0]);
        let weights = whole(builder, weights);
        let Some(purpose) = call.purpose.adjoint().filter(|_| self.activity.has(arrays[1])) else {
            builder.block(Block::Clear(outputs), false, &[weights]);
            return 0;
        };
        *after = builder.aside(|builder| {
            for (array, len) in [(arrays[1], inputs), (arrays[0], outputs)] {
                let slice = whole(builder, array);
                push_slice(builder, slice, len);
            }
        });
        let source = builder.array(Scalar::Real, inputs + 2 * outputs);
        let taped = whole(builder, source);
        pop_slice(builder, taped, inputs + outputs);
        let rest = Slice { array: source, start: builder.index(inputs + outputs) };
        builder.block(Block::Copy(outputs), false, &[rest, weights]);
        builder.block(Block::Clear(outputs), false, &[weights]);

        let gradient = builder.array(Scalar::Real, inputs);
        builder.instruction(Op::Call(Call { purpose, ..call }), &[gradient, source]);
        let shadow = self.frames.adjoint(builder, arrays[1]);
        each(builder, inputs, |builder, index| {
            let slope = builder.load(gradient, index);
            whole(builder, shadow).update(builder, index, Binary::Add, slope);
        });
        inputs + outputs
    }
}
