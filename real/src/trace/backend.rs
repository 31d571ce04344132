//! The back end whose numbers are placeholders.

use std::fmt::Display;

use super::record::{self, Kind, Value, elements, with};
use crate::Real;
use crate::backend::{Arithmetic, Draw, Function, LoopEvent, Machine, Site};
use crate::backends::kernels::Product;

#[derive(Clone, Copy, Debug)]
pub struct Traced(pub Value);

#[inline(never)]
fn scalar(code: &'static str, operands: &[Value]) -> Value {
    with(|trace| trace.push(Kind::Scalar(code), operands.to_vec()))
}

fn values(numbers: &[Real<Traced>]) -> Vec<Value> {
    numbers.iter().map(|number| number.0.0).collect()
}

/// Runs a block operation on `arrays`, whose last it replaces.
fn block(kind: Kind, condition: Option<Value>, arrays: &[&[Real<Traced>]], out: &mut [Real<Traced>]) {
    if out.is_empty() || arrays.iter().any(|array| array.is_empty()) {
        return;
    }
    let result = with(|trace| {
        let operands = arrays.iter().copied().chain([&*out]).map(|array| trace.array(values(array)));
        let operands = condition.into_iter().chain(operands).collect();
        trace.push(kind, operands)
    });
    let results = elements(result, out.len());
    out.iter_mut().zip(results).for_each(|(number, value)| number.0.0 = value);
}

impl Arithmetic for Traced {
    type Plain = Self;
    const RECORDING: bool = true;

    fn plain(self) -> Self {
        self
    }
    fn from_plain(value: Self) -> Self {
        value
    }
    fn add(self, other: Self) -> Self {
        Self(scalar("$0 + $1", &[self.0, other.0]))
    }
    fn sub(self, other: Self) -> Self {
        Self(scalar("$0 - $1", &[self.0, other.0]))
    }
    fn mul(self, other: Self) -> Self {
        Self(scalar("$0 * $1", &[self.0, other.0]))
    }
    fn div(self, other: Self) -> Self {
        Self(scalar("$0 / $1", &[self.0, other.0]))
    }
    fn neg(self) -> Self {
        Self(scalar("-$0", &[self.0]))
    }
    fn abs(self) -> Self {
        Self(scalar("MATH(fabs)($0)", &[self.0]))
    }
    fn sqrt(self) -> Self {
        Self(scalar("MATH(sqrt)($0)", &[self.0]))
    }
    fn apply(self, function: Function, other: Self) -> Self {
        let is_binary = matches!(function, Function::Atan2 | Function::Pow | Function::Rem);
        Self(with(|trace| trace.push(Kind::Call(function), [self.0, other.0][..1 + usize::from(is_binary)].to_vec())))
    }
    fn select(on: Value, yes: Self, no: Self) -> Self {
        match on {
            Value::FALSE => no,
            // Equal constants are left alone, or the shape of a lap would depend on its data.
            _ if on == Value::TRUE || yes.0 == no.0 && !matches!(yes.0, Value::Constant(_)) => yes,
            _ => Self(with(|trace| {
                let result = trace.push(Kind::SELECT, vec![on, yes.0, no.0]);
                trace.escapes.note_select(on, result, no.0);
                result
            })),
        }
    }
    fn select_all(on: Value, new: &mut [Real<Self>], old: &[Real<Self>]) {
        if values(new) != values(old) {
            block(Kind::Blend(new.len()), Some(on), &[old], new);
            with(|trace| new.iter().zip(old).for_each(|(new, old)| trace.escapes.note_select(on, new.0.0, old.0.0)));
        }
    }
    fn product(shape: Product, a: &[Real<Self>], b: &[Real<Self>], c: &mut [Real<Self>]) {
        block(Kind::Product(shape), None, &[a, b], c);
    }
    fn solve(_: &[Real<Self>], factor: &[Real<Self>], x: &mut [Real<Self>]) {
        block(Kind::Substitute(x.len()), None, &[factor], x);
    }
    fn carry(numbers: &mut [Real<Self>]) {
        if !numbers.is_empty() {
            let variables = with(|trace| trace.carry(values(numbers)));
            numbers.iter_mut().zip(variables).for_each(|(number, variable)| number.0.0 = variable);
        }
    }
    fn operate(site: Site) {
        with(|trace| trace.locate(site));
    }
}

impl Machine for Traced {
    type Bits = Value;
    const TRACING: bool = true;

    fn splat(value: f64) -> Self {
        Self(Value::Constant(value.to_bits()))
    }
    fn floor(self) -> Self {
        Self(scalar("MATH(floor)($0)", &[self.0]))
    }
    fn less(self, other: Self) -> Value {
        scalar("$0 < $1", &[self.0, other.0])
    }
    fn less_eq(self, other: Self) -> Value {
        scalar("$0 <= $1", &[self.0, other.0])
    }
    fn equal(self, other: Self) -> Value {
        scalar("$0 == $1", &[self.0, other.0])
    }
    fn truth(value: bool) -> Value {
        if value { Value::TRUE } else { Value::FALSE }
    }
    fn and(a: Value, b: Value) -> Value {
        match (a, b) {
            (Value::TRUE, other) | (other, Value::TRUE) => other,
            (Value::FALSE, _) | (_, Value::FALSE) => Value::FALSE,
            _ => {
                let result = scalar("($0 != 0) & ($1 != 0)", &[a, b]);
                with(|trace| trace.escapes.note_conjunction(result, [a, b]));
                result
            }
        }
    }
    fn or(a: Value, b: Value) -> Value {
        match (a, b) {
            (Value::FALSE, other) | (other, Value::FALSE) => other,
            (Value::TRUE, _) | (_, Value::TRUE) => Value::TRUE,
            _ => scalar("($0 != 0) | ($1 != 0)", &[a, b]),
        }
    }
    fn not(a: Value) -> Value {
        if let Value::Constant(_) = a { Self::truth(a == Value::FALSE) } else { scalar("$0 == 0", &[a]) }
    }
    fn select_bits(on: Value, yes: Value, no: Value) -> Value {
        if yes == no { yes } else { Self::select(on, Self(yes), Self(no)).0 }
    }
    fn all(on: Value) -> bool {
        on == Value::TRUE
    }
    fn enter(on: Value) -> Option<u64> {
        if let Value::Constant(_) = on {
            return (on == Value::TRUE).then_some(0);
        }
        with(|trace| trace.enter_arm(on));
        Some(1)
    }
    fn leave(scope: u64) {
        if scope == 1 {
            with(record::Trace::leave_arm);
        }
    }
    fn draw(kind: Draw) -> Self {
        Self(with(|trace| {
            trace.draws = true;
            trace.push_effect(Kind::Draw(kind))
        }))
    }
    fn gather(table: &[f64], index: Self) -> Self {
        let [start, len] = [with(|trace| trace.table(table)), table.len()].map(|count| Self::splat(count as f64).0);
        Self(scalar("$0 >= 0 && $0 < $2 ? (real)K[(int)$1 + (int)$0] : NOT_A_NUMBER", &[index.0, start, len]))
    }
    fn each_sample(site: Site, _: &[Self], _: &mut [Real<Self>], _: &dyn Fn(&[f64], &mut [f64])) {
        record::refuse(|| format!("`sample_by_sample` at {site} runs on the CPU only"));
    }
    fn factorize(n: usize, matrix: &mut [Real<Self>]) {
        block(Kind::Factorize(n), None, &[], matrix);
    }
    fn fail(_: Site, _: &dyn Display) {
        with(|trace| trace.push_effect(Kind::Fail));
    }
    fn mark(event: LoopEvent<Value>) {
        with(|trace| trace.mark(event));
    }
    fn carry_bits(bits: &mut Value) {
        *bits = with(|trace| trace.carry(vec![*bits]))[0];
    }
}
