//! Folding constants and identities, and sharing the results of equal instructions.
//!
//! Constants move to the start of the program. Nothing is folded that would change a bit in either precision.

use std::collections::HashMap;
use std::mem;

use crate::program::{Instruction, Region};
use crate::{Binary, Builder, Comparison, Integer, Op, Program, Value};

/// A pure operation with its arguments.
type Expression = (Op, Vec<Value>);

pub fn fold(program: Program) -> Program {
    let is_differentiable = program.is_differentiable;
    Builder::rewrite(program, |builder, mut body| {
        let mut pass = Fold {
            builder,
            is_differentiable,
            constants: Vec::new(),
            shared: HashMap::new(),
            scope: Vec::new(),
            definitions: HashMap::new(),
            replaced: HashMap::new(),
        };
        pass.region(&mut body);
        let constants = pass.constants;
        builder.keep_all(constants);
        builder.keep_all(body.instructions);
        body.yields
    })
}

struct Fold<'a> {
    builder: &'a mut Builder,
    is_differentiable: bool,
    constants: Vec<Instruction>,
    /// The expressions whose results are visible here.
    shared: HashMap<Expression, Value>,
    /// Those of them that are no constants, in order, so that a region's end can forget its own.
    scope: Vec<Expression>,
    definitions: HashMap<Value, Expression>,
    replaced: HashMap<Value, Value>,
}

/// The constant `double`, if single precision would compute its rounding.
fn agreed(double: f64, single: f32) -> Option<Op> {
    ((double as f32).to_bits() == single.to_bits() && !double.is_nan()).then(|| Op::real(double))
}

/// The result of an operation on constants.
fn evaluate(op: Op, args: &[Op]) -> Option<Op> {
    let real = f64::from_bits;
    match (op, args) {
        (Op::Unary(op), &[Op::Real(x)]) => agreed(op.apply(real(x)), op.apply(real(x) as f32)),
        (Op::Binary(op), &[Op::Real(a), Op::Real(b)]) => {
            agreed(op.apply(real(a), real(b)), op.apply(real(a) as f32, real(b) as f32))
        }
        (Op::Compare(op), &[Op::Real(a), Op::Real(b)]) => {
            let holds = op.holds(real(a), real(b));
            (holds == op.holds(real(a) as f32, real(b) as f32)).then_some(Op::Mask(holds))
        }
        (Op::Compare(op), &[Op::Int(a), Op::Int(b)]) => Some(Op::Mask(op.holds(a, b))),
        (Op::Integer(op), &[Op::Int(a), Op::Int(b)]) => Some(Op::Int(op.apply(a, b))),
        (Op::Not, &[Op::Mask(x)]) => Some(Op::Mask(!x)),
        (Op::ToInt, &[Op::Real(x)]) => (real(x) as i64 == real(x) as f32 as i64).then_some(Op::Int(real(x) as i64)),
        (Op::ToReal, &[Op::Int(x)]) => Some(Op::real(x as f64)),
        (Op::Detach, &[constant]) => Some(constant),
        _ => None,
    }
}

impl Fold<'_> {
    fn replace(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.replaced.get(value).copied().unwrap_or(*value));
    }

    fn constant(&self, value: Value) -> Option<Op> {
        self.definitions.get(&value).map(|definition| definition.0).filter(|op| op.is_constant())
    }

    /// The arguments of the `op` that made `value`, if one did.
    fn made_by(&self, value: Value, op: Op) -> Option<&[Value]> {
        self.definitions.get(&value).filter(|definition| definition.0 == op).map(|definition| &definition.1[..])
    }

    /// The argument that an operation gives back unchanged.
    fn identity(&self, op: Op, args: &[Value]) -> Option<Value> {
        let is = |index: usize, constant: Op| self.constant(args[index]) == Some(constant);
        let beside = |neutral: Op| (0..2).find(|&index| is(index, neutral)).map(|index| args[1 - index]);
        let either = |absorbing: Op| (0..2).find(|&index| is(index, absorbing)).map(|index| args[index]);
        match op {
            // Adding +0 would turn -0 into +0.
            Op::Binary(Binary::Add) => beside(Op::real(-0.0)),
            Op::Binary(Binary::Sub) => is(1, Op::real(0.0)).then_some(args[0]),
            Op::Binary(Binary::Mul) => beside(Op::real(1.0)),
            Op::Binary(Binary::Div) => is(1, Op::real(1.0)).then_some(args[0]),
            Op::Binary(Binary::GuardedMul) => either(Op::real(0.0)).or_else(|| either(Op::real(-0.0))),
            Op::Integer(Integer::Add) => beside(Op::Int(0)),
            Op::Integer(Integer::Mul) => beside(Op::Int(1)).or_else(|| either(Op::Int(0))),
            Op::And | Op::Or if args[0] == args[1] => Some(args[0]),
            Op::And => beside(Op::Mask(true)).or_else(|| either(Op::Mask(false))),
            Op::Or => beside(Op::Mask(false)).or_else(|| either(Op::Mask(true))),
            Op::Not => self.made_by(args[0], Op::Not).map(|inner| inner[0]),
            Op::Detach | Op::Depend if !self.is_differentiable => Some(args[0]),
            Op::Detach => self.made_by(args[0], Op::Detach).map(|_| args[0]),
            Op::Select if args[1] == args[2] || is(0, Op::Mask(true)) => Some(args[1]),
            Op::Select => is(0, Op::Mask(false)).then_some(args[2]),
            _ => None,
        }
    }

    /// A cheaper expression with the same result.
    fn reduced(&self, op: Op, args: &[Value]) -> Option<Expression> {
        let is_ordinary = |&arg: &Value| matches!(self.constant(arg), Some(Op::Real(bits)) if (f64::from_bits(bits) as f32).is_normal());
        match op {
            Op::Binary(Binary::GuardedMul) if args.iter().any(is_ordinary) => {
                Some((Op::Binary(Binary::Mul), args.to_vec()))
            }
            // A mask that travelled as 1 or 0.
            Op::Compare(Comparison::Equal) => {
                let &[on, yes, no] = self.made_by(args[0], Op::Select)? else { return None };
                let constants = [yes, no, args[1]].map(|value| self.constant(value));
                (constants == [1.0, 0.0, 0.0].map(|value| Some(Op::real(value)))).then(|| (Op::Not, vec![on]))
            }
            _ => None,
        }
    }

    /// The value of a pure expression, which is computed here unless there is a better way.
    fn expression(&mut self, expression: Expression) -> Value {
        let (op, args) = &expression;
        let constants: Option<Vec<Op>> = args.iter().map(|&arg| self.constant(arg)).collect();
        if let Some(constant) = constants.and_then(|constants| evaluate(*op, &constants)) {
            return self.expression((constant, Vec::new()));
        }
        if let Some(value) = self.identity(*op, args).or_else(|| self.shared.get(&expression).copied()) {
            return value;
        }
        if let Some(cheaper) = self.reduced(*op, args) {
            return self.expression(cheaper);
        }
        let value = if op.is_constant() {
            self.builder.place = None;
            self.constants.extend(self.builder.aside(|builder| _ = builder.value(*op, &[])));
            self.constants[self.constants.len() - 1].results[0]
        } else {
            self.scope.push(expression.clone());
            self.builder.value(*op, args)
        };
        self.definitions.insert(value, expression.clone());
        self.shared.insert(expression, value);
        value
    }

    fn region(&mut self, region: &mut Region) {
        let visible = self.scope.len();
        self.builder.open();
        self.instructions(mem::take(&mut region.instructions));
        region.instructions = self.builder.close(Vec::new(), Vec::new()).instructions;
        self.replace(&mut region.yields);
        self.scope.drain(visible..).for_each(|expression| _ = self.shared.remove(&expression));
    }

    fn instructions(&mut self, instructions: Vec<Instruction>) {
        for mut instruction in instructions {
            self.replace(&mut instruction.args);
            match instruction.op {
                Op::If => self.branch(instruction),
                Op::Loop => self.repeat(instruction),
                Op::Fail if self.constant(instruction.args[0]) == Some(Op::Mask(false)) => {}
                op if op.is_pure() => {
                    self.builder.place = instruction.place;
                    let value = self.expression((op, instruction.args));
                    self.replaced.insert(instruction.results[0], value);
                }
                _ => self.builder.keep(instruction),
            }
        }
    }

    fn branch(&mut self, mut instruction: Instruction) {
        if let Some(Op::Mask(holds)) = self.constant(instruction.args[0]) {
            let mut arm = instruction.regions.swap_remove(usize::from(!holds));
            self.instructions(arm.instructions);
            self.replace(&mut arm.yields);
            return self.replaced.extend(instruction.results.into_iter().zip(arm.yields));
        }
        instruction.regions.iter_mut().for_each(|arm| self.region(arm));
        for (index, &result) in instruction.results.iter().enumerate() {
            let [yes, no] = [0, 1].map(|arm| instruction.regions[arm].yields[index]);
            self.replaced.extend((yes == no).then_some((result, yes)));
        }
        self.builder.keep(instruction);
    }

    fn repeat(&mut self, mut instruction: Instruction) {
        let Instruction { args, results, regions, .. } = &mut instruction;
        let is_skipped =
            matches!(self.constant(args[0]), Some(Op::Int(..=0))) || self.constant(args[1]) == Some(Op::Mask(false));
        if is_skipped {
            return self.replaced.extend(results.iter().copied().zip(args[1..].iter().copied()));
        }
        let body = &mut regions[0];
        self.replace(&mut body.yields);
        for (index, &result) in results.iter().enumerate() {
            let first = args[index + 1];
            let param = body.params[index + 1];
            if [first, param].contains(&body.yields[index]) {
                self.replaced.extend([(param, first), (result, first)]);
            }
        }
        self.region(body);
        self.builder.keep(instruction);
    }
}
