//! The chain rule for operations on scalars, which both derivatives use.

use crate::Binary::{Add, Div, GuardedMul, Mul, Sub};
use crate::program::Instruction;
use crate::{Builder, Comparison, Function, Op, Unary, Value};

/// The derivative of a result in one argument.
pub enum Partial {
    One,
    MinusOne,
    /// A number that is finite wherever the result is.
    Regular(Value),
    /// A number that may be infinite where the result is not, as that of a root at 0.
    Singular(Value),
    /// 1 if the mask has this value, and else 0.
    Chosen(Value, bool),
}

impl Partial {
    /// `derivative` times this. If it is `guarded`, a derivative of 0 gives 0 whatever this is.
    pub fn times(self, builder: &mut Builder, derivative: Value, guarded: bool) -> Value {
        match self {
            Self::One => derivative,
            Self::MinusOne => neg(builder, derivative),
            Self::Regular(factor) if !guarded => builder.binary(Mul, derivative, factor),
            Self::Regular(factor) | Self::Singular(factor) => builder.binary(GuardedMul, derivative, factor),
            Self::Chosen(on, holds) => {
                let zero = builder.real(0.0);
                if holds { builder.select(on, derivative, zero) } else { builder.select(on, zero, derivative) }
            }
        }
    }
}

fn neg(builder: &mut Builder, x: Value) -> Value {
    builder.value(Op::Unary(Unary::Neg), &[x])
}

fn over(builder: &mut Builder, numerator: f64, denominator: Value) -> Value {
    let numerator = builder.real(numerator);
    builder.binary(Div, numerator, denominator)
}

/// `1 + x²` or `1 - x²`.
fn one_and_square(builder: &mut Builder, op: crate::Binary, x: Value) -> Value {
    let one = builder.real(1.0);
    let square = builder.binary(Mul, x, x);
    builder.binary(op, one, square)
}

/// The derivative of the result of `instruction` in argument `index`, if it has one. `primal` says where the arguments
/// and the result can be read, and is asked only for those that are needed.
pub fn partial(
    builder: &mut Builder,
    instruction: &Instruction,
    index: usize,
    primal: &mut dyn FnMut(&mut Builder, Value) -> Value,
) -> Option<Partial> {
    let Instruction { op, args, results, .. } = instruction;
    Some(match (*op, index) {
        (Op::Binary(Add), _) | (Op::Binary(Sub) | Op::Depend | Op::Function(Function::Rem), 0) => Partial::One,
        (Op::Binary(Sub) | Op::Unary(Unary::Neg), _) => Partial::MinusOne,
        (Op::Binary(Mul), _) => Partial::Regular(primal(builder, args[1 - index])),
        (Op::Binary(GuardedMul), _) => Partial::Singular(primal(builder, args[1 - index])),
        (Op::Binary(Div), _) => {
            let divisor = primal(builder, args[1]);
            let inverse = over(builder, 1.0, divisor);
            if index == 0 {
                return Some(Partial::Regular(inverse));
            }
            let quotient = primal(builder, results[0]);
            let product = builder.binary(Mul, quotient, inverse);
            Partial::Regular(neg(builder, product))
        }
        (Op::Unary(Unary::Abs), _) => {
            let x = primal(builder, args[0]);
            let [zero, down, up] = [0.0, -1.0, 1.0].map(|value| builder.real(value));
            let is_negative = builder.compare(Comparison::Less, x, zero);
            Partial::Regular(builder.select(is_negative, down, up))
        }
        (Op::Unary(Unary::Sqrt), _) => {
            let root = primal(builder, results[0]);
            Partial::Singular(over(builder, 0.5, root))
        }
        (Op::Function(function), _) => Partial::Singular(elementary(builder, function, instruction, index, primal)),
        (Op::Select, 1 | 2) => Partial::Chosen(primal(builder, args[0]), index == 1),
        (Op::Depend, 1) => Partial::Singular(primal(builder, args[2])),
        _ => return None,
    })
}

fn elementary(
    builder: &mut Builder,
    function: Function,
    Instruction { args, results, .. }: &Instruction,
    index: usize,
    primal: &mut dyn FnMut(&mut Builder, Value) -> Value,
) -> Value {
    let call = |builder: &mut Builder, function, args: &[Value]| builder.value(Op::Function(function), args);
    let follows_result = matches!(function, Function::Exp | Function::Tan | Function::Tanh);
    let x = primal(builder, if follows_result { results[0] } else { args[0] });
    match function {
        Function::Exp => x,
        Function::Tan => one_and_square(builder, Add, x),
        Function::Tanh => one_and_square(builder, Sub, x),
        Function::Ln => over(builder, 1.0, x),
        Function::Sin => call(builder, Function::Cos, &[x]),
        Function::Cos => {
            let sine = call(builder, Function::Sin, &[x]);
            neg(builder, sine)
        }
        Function::Asin | Function::Acos => {
            let square = one_and_square(builder, Sub, x);
            let root = builder.value(Op::Unary(Unary::Sqrt), &[square]);
            over(builder, if function == Function::Asin { 1.0 } else { -1.0 }, root)
        }
        Function::Atan2 => {
            let y = primal(builder, args[1]);
            let [xx, yy] = [x, y].map(|side| builder.binary(Mul, side, side));
            let square = builder.binary(Add, xx, yy);
            let inverse = over(builder, 1.0, square);
            let numerator = if index == 0 { y } else { neg(builder, x) };
            builder.binary(Mul, numerator, inverse)
        }
        Function::Pow if index == 0 => {
            let exponent = primal(builder, args[1]);
            let one = builder.real(1.0);
            let lower = builder.binary(Sub, exponent, one);
            let power = call(builder, Function::Pow, &[x, lower]);
            builder.binary(GuardedMul, exponent, power)
        }
        Function::Pow => {
            let power = primal(builder, results[0]);
            let logarithm = call(builder, Function::Ln, &[x]);
            builder.binary(GuardedMul, power, logarithm)
        }
        Function::Rem => {
            let [remainder, divisor] = [results[0], args[1]].map(|value| primal(builder, value));
            let removed = builder.binary(Sub, remainder, x);
            builder.binary(Div, removed, divisor)
        }
    }
}
