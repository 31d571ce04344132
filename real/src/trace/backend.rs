//! The back end whose numbers are placeholders.

use std::fmt::Display;

use mollifier_ir::{Binary, Cause, Comparison, Condition, Op, Unary};

use super::record::{self, Kind, Trace, Value, elements, with};
use super::{Invocation, Subroutine, specialize, subroutines};
use crate::Real;
use crate::backend::{Arithmetic, Draw, Function, LoopEvent, Machine, Site};
use crate::backends::kernels::Product;

/// A placeholder. What is computed without `DERIVATIVES` is detached in the program.
#[derive(Clone, Copy, Debug)]
pub struct Tracer<const DERIVATIVES: bool>(pub Value);

type Plain = Tracer<false>;

#[inline(never)]
fn statement(is_detached: bool, kind: Kind, operands: &[Value]) -> Value {
    with(is_detached, |trace| {
        let folded = match kind {
            Kind::Scalar(op) if trace.specializes => specialize::result(op, operands),
            _ => None,
        };
        folded.unwrap_or_else(|| trace.push(kind, operands.to_vec()))
    })
}

fn specializes() -> bool {
    with(true, |trace| trace.specializes)
}

/// An operation whose result has no derivative.
fn plain(op: Op, operands: &[Value]) -> Value {
    statement(true, Kind::Scalar(op), operands)
}

fn values<const DERIVATIVES: bool>(numbers: &[Real<Tracer<DERIVATIVES>>]) -> Vec<Value> {
    numbers.iter().map(|number| number.0.0).collect()
}

impl<const DERIVATIVES: bool> Tracer<DERIVATIVES> {
    fn scalar(op: Op, operands: &[Value]) -> Self {
        Self(statement(!DERIVATIVES, Kind::Scalar(op), operands))
    }

    fn with<T>(f: impl FnOnce(&mut Trace) -> T) -> T {
        with(!DERIVATIVES, f)
    }

    /// The plain side of an operator, which is nearly always a constant and then needs no statement.
    fn operand(value: Plain) -> Self {
        if let Value::Constant(_) = value.0 { Self(value.0) } else { Self::from_plain(value) }
    }

    /// Runs a block operation on `out` and other `arrays`, and replaces `out`.
    fn block(kind: Kind, condition: Option<Value>, arrays: &[Vec<Value>], out: &mut [Real<Self>]) {
        if out.is_empty() || arrays.iter().any(Vec::is_empty) {
            return;
        }
        let result = Self::with(|trace| {
            let operands = [values(out)].into_iter().chain(arrays.iter().cloned()).map(|array| trace.array(array));
            let operands = condition.into_iter().chain(operands).collect();
            trace.push(kind, operands)
        });
        let results = elements(result, out.len());
        out.iter_mut().zip(results).for_each(|(number, value)| number.0.0 = value);
    }

    /// A comparison of detached numbers is no condition.
    #[inline(never)]
    fn mark_condition(condition: Condition, site: Site, operands: &[Value]) {
        if DERIVATIVES {
            Self::with(|trace| trace.mark_condition(condition, site, operands));
        }
    }
}

// The operations stay calls, which keeps the traced copies of a loss small.
impl<const DERIVATIVES: bool> Arithmetic for Tracer<DERIVATIVES> {
    type Plain = Plain;
    const RECORDING: bool = true;
    const DIFFERENTIATES: bool = DERIVATIVES;
    const IS_PRECOMPILED: bool = true;

    fn plain(self) -> Plain {
        Tracer(self.0)
    }
    /// Even a constant gets its statement, or the shape of a lap would depend on its data.
    #[inline(never)]
    fn from_plain(value: Plain) -> Self {
        if DERIVATIVES { Self::scalar(Op::Detach, &[value.0]) } else { Self(value.0) }
    }
    fn constant(value: f64) -> Self {
        Self(Value::constant(value))
    }
    #[inline(never)]
    fn add(self, other: Self) -> Self {
        Self::scalar(Op::Binary(Binary::Add), &[self.0, other.0])
    }
    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        Self::scalar(Op::Binary(Binary::Sub), &[self.0, other.0])
    }
    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        Self::scalar(Op::Binary(Binary::Mul), &[self.0, other.0])
    }
    #[inline(never)]
    fn div(self, other: Self) -> Self {
        Self::scalar(Op::Binary(Binary::Div), &[self.0, other.0])
    }
    #[inline(never)]
    fn add_plain(self, other: Plain) -> Self {
        self.add(Self::operand(other))
    }
    #[inline(never)]
    fn sub_plain(self, other: Plain) -> Self {
        self.sub(Self::operand(other))
    }
    #[inline(never)]
    fn mul_plain(self, other: Plain) -> Self {
        self.mul(Self::operand(other))
    }
    #[inline(never)]
    fn div_plain(self, other: Plain) -> Self {
        self.div(Self::operand(other))
    }
    #[inline(never)]
    fn neg(self) -> Self {
        Self::scalar(Op::Unary(Unary::Neg), &[self.0])
    }
    #[inline(never)]
    fn abs(self) -> Self {
        Self::scalar(Op::Unary(Unary::Abs), &[self.0])
    }
    #[inline(never)]
    fn sqrt(self) -> Self {
        Self::scalar(Op::Unary(Unary::Sqrt), &[self.0])
    }
    #[inline(never)]
    fn apply(self, function: Function, other: Self) -> Self {
        Self::scalar(Op::Function(function), &[self.0, other.0][..function.arity()])
    }
    fn is_differentiating() -> bool {
        DERIVATIVES
    }
    #[inline(never)]
    fn depend(self, input: Self, partial: Plain) -> Self {
        if DERIVATIVES { Self::scalar(Op::Depend, &[self.0, input.0, partial.0]) } else { self }
    }
    #[inline(never)]
    fn select(on: Value, yes: Self, no: Self) -> Self {
        match on {
            Value::FALSE => no,
            // Equal constants are left alone, or the shape of a lap would depend on its data.
            _ if on == Value::TRUE || yes.0 == no.0 && (!matches!(yes.0, Value::Constant(_)) || specializes()) => yes,
            _ => Self(Self::with(|trace| {
                let result = trace.push(Kind::SELECT, vec![on, yes.0, no.0]);
                trace.note_select(on, result, no.0);
                result
            })),
        }
    }
    #[inline(never)]
    fn select_all(on: Value, new: &mut [Real<Self>], old: &[Real<Self>]) {
        if specializes() {
            new.iter_mut().zip(old).for_each(|(new, old)| new.0 = Self::select(on, new.0, old.0));
        } else if values(new) != values(old) {
            Self::block(Kind::Blend(new.len()), Some(on), &[values(old)], new);
            Self::with(|trace| new.iter().zip(old).for_each(|(new, old)| trace.note_select(on, new.0.0, old.0.0)));
        }
    }
    #[inline(never)]
    fn product(shape: Product, a: &[Real<Self>], b: &[Real<Self>], c: &mut [Real<Self>]) {
        Self::block(Kind::Product(shape), None, &[values(a), values(b)], c);
    }
    #[inline(never)]
    fn solve(matrix: &[Real<Self>], factor: &[Real<Plain>], x: &mut [Real<Self>]) {
        let has_matrix = DERIVATIVES && !matrix.is_empty();
        let arrays = [values(factor), values(matrix)];
        Self::block(Kind::Solve { n: x.len(), has_matrix }, None, &arrays[..1 + usize::from(has_matrix)], x);
    }
    #[inline(never)]
    fn carry(numbers: &mut [Real<Self>]) {
        if !numbers.is_empty() {
            let variables = Self::with(|trace| trace.carry(values(numbers)));
            numbers.iter_mut().zip(variables).for_each(|(number, variable)| number.0.0 = variable);
        }
    }
    fn call(subroutine: &Subroutine, invocation: &Invocation<'_, Self>, site: Site) -> Option<Vec<Real<Self>>> {
        subroutines::call(subroutine, invocation, site)
    }
    fn observe(site: Site, left: Self, right: Self, outcome: Value) {
        Self::mark_condition(Condition::Comparison, site, &[left.0, right.0, outcome]);
    }
    fn observe_floor(self, site: Site) {
        Self::mark_condition(Condition::Floor, site, &[self.0]);
    }
    #[inline(never)]
    fn operate(site: Site) {
        Self::with(|trace| trace.locate(site));
    }
}

impl Machine for Plain {
    type Bits = Value;
    const TRACING: bool = true;

    fn splat(value: f64) -> Self {
        Self::constant(value)
    }
    fn floor(self) -> Self {
        Self::scalar(Op::Unary(Unary::Floor), &[self.0])
    }
    fn less(self, other: Self) -> Value {
        plain(Op::Compare(Comparison::Less), &[self.0, other.0])
    }
    fn less_eq(self, other: Self) -> Value {
        plain(Op::Compare(Comparison::LessEq), &[self.0, other.0])
    }
    fn equal(self, other: Self) -> Value {
        plain(Op::Compare(Comparison::Equal), &[self.0, other.0])
    }
    fn truth(value: bool) -> Value {
        if value { Value::TRUE } else { Value::FALSE }
    }
    fn and(a: Value, b: Value) -> Value {
        match (a, b) {
            (Value::TRUE, other) | (other, Value::TRUE) => other,
            (Value::FALSE, _) | (_, Value::FALSE) => Value::FALSE,
            _ => {
                let result = plain(Op::And, &[a, b]);
                Self::with(|trace| trace.escapes.note_conjunction(result, [a, b]));
                result
            }
        }
    }
    fn or(a: Value, b: Value) -> Value {
        match (a, b) {
            (Value::FALSE, other) | (other, Value::FALSE) => other,
            (Value::TRUE, _) | (_, Value::TRUE) => Value::TRUE,
            _ => plain(Op::Or, &[a, b]),
        }
    }
    fn not(a: Value) -> Value {
        if let Value::Constant(_) = a { Self::truth(a == Value::FALSE) } else { plain(Op::Not, &[a]) }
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
        Self::with(|trace| trace.enter_arm(on));
        Some(1)
    }
    fn leave(scope: u64) {
        if scope == 1 {
            Self::with(Trace::leave_arm);
        }
    }
    fn draw(kind: Draw) -> Self {
        Self(Self::with(|trace| trace.push_effect(Kind::Draw(kind), Vec::new())))
    }
    fn gather(table: &[f64], index: Self) -> Self {
        let start = Self::with(|trace| trace.table(table));
        let [start, len] = [start, table.len()].map(|count| Value::constant(count as f64));
        Self(statement(true, Kind::Lookup, &[index.0, start, len]))
    }
    fn each_sample(site: Site, _: &[Self], _: &mut [Real<Self>], _: &dyn Fn(&[f64], &mut [f64])) {
        record::refuse(|| format!("`sample_by_sample` at {site} runs on the CPU only"));
    }
    fn factorize(n: usize, matrix: &mut [Real<Self>]) {
        Self::block(Kind::Factorize(n), None, &[], matrix);
    }
    fn fail(site: Site, message: &dyn Display) {
        let cause = Cause::Message(message.to_string());
        Self::with(|trace| {
            let reason = trace.reason(cause, site);
            trace.push_effect(Kind::Fail, vec![reason]);
        });
    }
    fn mark(event: LoopEvent<Value>) {
        Self::with(|trace| trace.mark(event));
    }
    fn carry_bits(bits: &mut Value) {
        *bits = Self::with(|trace| trace.carry(vec![*bits]))[0];
    }
}
