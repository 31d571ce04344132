//! Folding a subroutine's constants while it is traced.
//!
//! Most numbers of a model are 0 or 1, so this leaves a fraction of the operations. It is not exact, as the IR's folding
//! is: constants are computed in `f64` for either precision, and a product with 0 is 0 even for an infinity or a NaN.

use mollifier_ir::{Binary, Comparison, Op, Unary};

use super::record::Value;

fn constant(value: Value) -> Option<f64> {
    if let Value::Constant(bits) = value { Some(f64::from_bits(bits)) } else { None }
}

/// The result of an operation, if that needs no statement.
pub fn result(op: Op, operands: &[Value]) -> Option<Value> {
    let is = |index: usize, number: f64| constant(operands[index]) == Some(number);
    let beside = |neutral: f64| (0..2).find(|&index| is(index, neutral)).map(|index| operands[1 - index]);
    let folded = match *operands {
        [only] => constant(only).and_then(|x| unary(op, x)),
        [left, right] => constant(left).zip(constant(right)).and_then(|(a, b)| binary(op, a, b)),
        _ => None,
    };
    folded.map(Value::constant).or_else(|| match op {
        Op::Binary(Binary::Add) => beside(0.0),
        Op::Binary(Binary::Sub) => is(1, 0.0).then_some(operands[0]),
        Op::Binary(Binary::Mul) if is(0, 0.0) || is(1, 0.0) => Some(Value::constant(0.0)),
        Op::Binary(Binary::Mul) => beside(1.0),
        Op::Binary(Binary::Div) => (is(0, 0.0) || is(1, 1.0)).then_some(operands[0]),
        Op::Depend => (constant(operands[1]).is_some() || is(2, 0.0)).then_some(operands[0]),
        _ => None,
    })
}

fn unary(op: Op, x: f64) -> Option<f64> {
    match op {
        Op::Detach => Some(x),
        Op::Unary(Unary::Neg) => Some(-x),
        Op::Unary(Unary::Abs) => Some(x.abs()),
        Op::Unary(Unary::Sqrt) => Some(x.sqrt()),
        _ => None,
    }
}

/// Code asks for its precision by a sum that `f32` cannot tell from its first term. So that stays, and so does a
/// comparison on which the two precisions disagree.
fn binary(op: Op, a: f64, b: f64) -> Option<f64> {
    let agreed = |double: bool, single: bool| (double == single).then_some(f64::from(u8::from(double)));
    match op {
        Op::Binary(Binary::Add) => Some(a + b).filter(|&sum| sum == a || sum as f32 != a as f32),
        Op::Binary(Binary::Sub) => Some(a - b),
        Op::Binary(Binary::Mul) => Some(a * b),
        Op::Binary(Binary::Div) => Some(a / b),
        Op::Compare(Comparison::Less) => agreed(a < b, (a as f32) < b as f32),
        Op::Compare(Comparison::LessEq) => agreed(a <= b, a as f32 <= b as f32),
        Op::Compare(Comparison::Equal) => agreed(a == b, a as f32 == b as f32),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_for_the_precision_stays() {
        let of = |op: Op, a: f64, b: f64| result(op, &[a, b].map(Value::constant)).and_then(constant);
        assert_eq!(of(Op::Binary(Binary::Add), 1.0, 0.5), Some(1.5));
        assert_eq!(of(Op::Binary(Binary::Add), 1.0, 1e-10), None);
        assert_eq!(of(Op::Compare(Comparison::Less), 1.0, 1.5), Some(1.0));
        assert_eq!(of(Op::Compare(Comparison::Less), 1.0, 1.0 + 1e-10), None);
    }
}
