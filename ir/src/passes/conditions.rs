//! What becomes of the marks of conditions.

use super::forward::{Tangents, propagate};
use super::{calls, differentiable, differentiated, simplify};
use crate::program::Instruction;
use crate::{Binary, Builder, Comparison, Condition, Error, Integer, Op, Program, Scalar, Value};

/// The program without its marks, so that the work that only they needed is dead.
pub fn unmark(mut program: Program) -> Program {
    program.body.retain(&|instruction| !matches!(instruction.op, Op::Mark(_)));
    program
}

/// The margin of a mark: the left side less the right, or the real whose floor is taken.
fn margin_of(builder: &mut Builder, condition: Condition, args: &[Value]) -> Value {
    match condition {
        Condition::Comparison => builder.binary(Binary::Sub, args[0], args[1]),
        Condition::Floor => args[0],
    }
}

/// A program that also records each condition that a sample meets. After the outputs it gives, for each, NaN if that
/// depends on the inputs in this sample and else 0.
pub fn record(program: Program) -> Result<Program, Error> {
    differentiated(propagate(differentiable(program)?, Tangents::Dependence))
}

/// A program whose first output is the margin of one condition, so that a derivative of it gives that margin's gradient.
/// The second is the number of conditions that the sample meets, without those of calls after that one.
///
/// It has one more input, the last: which of those conditions, from 0. If there is no such one, the margin is 0.
pub fn margin(mut program: Program) -> Program {
    program.body.yields.clear();
    watch(program)
}

/// [`margin`], whose two outputs follow the program's own.
pub(super) fn watch(program: Program) -> Program {
    let inputs = program.inputs;
    let mut program = Builder::rewrite(program, |builder, body| {
        let last = builder.index(inputs);
        let wanted = builder.value(Op::Input, &[last]);
        let wanted = builder.value(Op::ToInt, &[wanted]);
        let met = builder.variable(Scalar::Int);
        let found = builder.variable(Scalar::Real);
        builder.replace_all(body.instructions, &mut |builder, Instruction { op, args, .. }| {
            if !matches!(op, Op::Mark(_) | Op::Call(_)) {
                return false;
            }
            let number = builder.get(met);
            let [is_wanted, margin, count] = match *op {
                Op::Call(call) => {
                    let ahead = builder.integer(Integer::Sub, wanted, number);
                    calls::watch(builder, call, args, ahead)
                }
                Op::Mark(condition) => {
                    let is_wanted = builder.compare(Comparison::Equal, number, wanted);
                    [is_wanted, margin_of(builder, condition, args), builder.int(1)]
                }
                _ => return false,
            };
            let earlier = builder.get(found);
            let chosen = builder.select(is_wanted, margin, earlier);
            builder.set(found, chosen);
            let next = builder.integer(Integer::Add, number, count);
            builder.set(met, next);
            true
        });
        let met = builder.get(met);
        [body.yields, vec![builder.get(found), builder.value(Op::ToReal, &[met])]].concat()
    });
    program.inputs += 1;
    simplify(program)
}
