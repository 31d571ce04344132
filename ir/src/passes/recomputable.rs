//! The values that a reverse sweep computes again instead of taping them: those that follow from loop indices, data and
//! inputs in a few cheap steps. An index that all lanes share then stays shared.

use std::collections::HashMap;

use crate::program::Instruction;
use crate::{Op, Program, Scalar, Value};

/// A longer chain of steps would cost more than the tape.
const MOST_STEPS: usize = 8;

#[derive(Default)]
pub struct Recomputable(HashMap<Value, (Op, Vec<Value>)>);

impl Recomputable {
    pub fn new(program: &Program) -> Self {
        let mut expressions = HashMap::new();
        let mut steps = HashMap::new();
        program.body.walk(&mut |Instruction { op, args, results, regions, .. }| {
            let is_cheap = match op {
                Op::Loop => {
                    steps.insert(regions[0].params[0], 0);
                    false
                }
                Op::Input | Op::RealData | Op::IntData | Op::Integer(_) | Op::ToReal => true,
                Op::And | Op::Or | Op::Not | Op::Select => true,
                Op::Compare(_) => program.type_of(args[0]).scalar == Scalar::Int,
                _ => op.is_constant(),
            };
            let before = args.iter().try_fold(0, |most, arg| Some(most.max(*steps.get(arg)?)));
            if let Some(before) = before.filter(|&before| is_cheap && before < MOST_STEPS) {
                steps.insert(results[0], before + 1);
                expressions.insert(results[0], (*op, args.clone()));
            }
        });
        Self(expressions)
    }

    /// The operation and the arguments of `value`, if it is computed again.
    pub fn expression(&self, value: Value) -> Option<&(Op, Vec<Value>)> {
        self.0.get(&value)
    }

    /// Whether it is the constant true.
    pub fn is_true(&self, value: Value) -> bool {
        matches!(self.expression(value), Some((Op::Mask(true), _)))
    }
}
