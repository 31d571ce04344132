//! The surrogate: a program whose gradient is, on average over the draws, that of the expected loss.
//!
//! Each draw that is held fixed adds to the log-likelihood `L`, to the innovation `ε` of its place, and to the mean `μ`
//! that this innovation is measured from. The surrogate of an output `f` is `f + (f − b − c·ε)·L + c·μ`, where the factor
//! of `L` is detached. Only its derivative is meant, so `L` and `μ` have no value.
//!
//! A *taint* is a partial derivative of NaN. In reverse mode it reaches exactly the inputs that move the tainted number,
//! so one sweep gives a gradient and shows where that is blind.

mod uniforms;

use std::collections::{HashMap, HashSet};

use uniforms::Uniforms;

use super::activity::{Activity, flows};
use super::graph::reachable;
use super::{calls, dead, differentiable};
use crate::program::Instruction;
use crate::{Binary, Builder, Comparison, Error, Op, Place, Program, Scalar, Unary, Value};

/// The most innovations. Further places share them, which costs only variance.
const MOST_INNOVATIONS: usize = 32;

/// The inputs of a surrogate that follow the loss's own. A coefficient `c` for each innovation follows these.
#[derive(Clone, Copy, Debug)]
pub enum Setting {
    /// Which output is `f`.
    Output,
    /// A factor on `f`.
    Weight,
    Baseline,
    /// NaN to taint the margins of conditions, and else 0.
    TaintsConditions,
    /// The same for parameters at which a draw has no score.
    TaintsEdges,
    /// The same for all parameters of draws.
    TaintsParameters,
}

impl Setting {
    pub const COUNT: usize = Self::TaintsParameters as usize + 1;
}

/// The program without [`Op::Hold`] and [`Op::Score`], as all other passes and the lowerings take it.
pub fn unscored(mut program: Program) -> Program {
    let holds = holds(&program);
    if holds.is_empty() && program.count(|op| op == Op::Score) == 0 {
        return program;
    }
    program.body.retain(&|instruction| !matches!(instruction.op, Op::Hold | Op::Score));
    program.body.rename(&mut |mut value| {
        while let Some(&parameter) = holds.get(&value) {
            value = parameter;
        }
        value
    });
    dead::remove(program)
}

/// The argument of each [`Op::Hold`], by its result.
fn holds(program: &Program) -> HashMap<Value, Value> {
    let mut holds = HashMap::new();
    program.body.walk(&mut |Instruction { op, args, results, .. }| {
        holds.extend((*op == Op::Hold).then(|| (results[0], args[0])));
    });
    holds
}

/// The values whose derivatives reach a mark that `counts`, along the flows that `passes`.
fn reaching_marks(program: &Program, counts: &dyn Fn(&[Value]) -> bool, passes: &dyn Fn(Value) -> bool) -> Vec<bool> {
    let mut sides = Vec::new();
    program.body.walk(&mut |Instruction { op, args, .. }| {
        if matches!(op, Op::Mark(_)) && counts(args) {
            sides.extend(args.iter().map(|side| side.index()));
        }
    });
    let backwards = flows(program).into_iter().filter(|flow| passes(Value(flow.0 as u32))).map(|(from, to)| (to, from));
    reachable(program.types.len(), backwards.collect(), sides)
}

/// Detaches the parameters of the draws that reach a condition. The other draws stay reparameterized, and so have no
/// score.
fn hold(program: Program) -> Program {
    let holds = holds(&program);
    // No derivative flows through a `Hold` yet, so a draw that only sets the parameter of another is not held.
    let is_held = reaching_marks(&program, &|_| true, &|_| true);
    Builder::rewrite(program, |builder, body| {
        builder.replace_all(body.instructions, &mut |builder, Instruction { op, args, results, .. }| {
            let zero = |builder: &mut Builder| builder.real(0.0);
            match (op, args.first().and_then(|first| holds.get(first))) {
                (Op::Hold, _) if is_held[results[0].index()] => {
                    builder.append(Op::Detach, args.clone(), results.clone(), Vec::new());
                }
                (Op::Hold, _) => {
                    let same = vec![args[0], zero(builder)];
                    builder.append(Op::Binary(Binary::Sub), same, results.clone(), Vec::new());
                }
                (Op::Score, Some(&parameter)) => {
                    let [partial, slope] =
                        if is_held[args[0].index()] { [args[1], args[3]] } else { [zero(builder); 2] };
                    builder.instruction(Op::Score, &[parameter, partial, args[2], slope]);
                }
                _ => return false,
            }
            true
        });
        builder.scalars(&body.yields)
    })
}

/// What [`surrogate`] makes.
#[derive(Clone, Debug)]
pub struct Surrogate {
    /// It gives the surrogate, the outputs, and the innovations. See [`Setting`] for its further inputs.
    pub program: Program,
    pub innovations: usize,
    /// Whether an input may reach the parameter of a draw.
    pub is_reached: bool,
}

/// The surrogate of a program whose front end has written [`Op::Hold`] and [`Op::Score`].
pub fn surrogate(program: Program) -> Result<Surrogate, Error> {
    let program = hold(differentiable(calls::mark_sources(program))?);
    let varied = Activity::varied(&program);
    let mut uniforms = Uniforms::find(&program, &varied);
    let blind = plainly_blind(&program, &uniforms);
    let inputs = program.inputs;
    let mut is_reached = uniforms.are_any();
    program.body.walk(&mut |Instruction { op, args, .. }| is_reached |= *op == Op::Score && varied.has(args[0]));
    let mut innovations = 0;
    let mut program = Builder::rewrite(program, |builder, mut body| {
        let mut sums = Sums::new(builder, inputs, &varied);
        for index in blind {
            let index = builder.int(index);
            let input = builder.value(Op::Input, &[index]);
            sums.add_taint(builder, input, Setting::TaintsConditions);
        }
        uniforms.rewrite(builder, &mut sums, &mut body);
        builder.keep_all(body.instructions);
        innovations = sums.places.len().min(MOST_INNOVATIONS);
        sums.finish(builder, &body.yields, innovations)
    });
    program.inputs += Setting::COUNT + innovations;
    Ok(Surrogate { program: super::simplify(program), innovations, is_reached })
}

/// The inputs that plainly reach a condition, be it ever so rarely run. An array mixes inputs, so none is followed.
fn plainly_blind(program: &Program, uniforms: &Uniforms) -> Vec<i64> {
    let is_condition = |sides: &[Value]| !sides.iter().any(|&side| uniforms.may_be(side));
    let reaches = reaching_marks(program, &is_condition, &|from| program.type_of(from).len.is_none());
    let integers = program.body.integers();
    let mut seen = HashSet::new();
    let mut blind = Vec::new();
    program.body.walk(&mut |Instruction { op, args, results, .. }| {
        if *op == Op::Input && reaches[results[0].index()] {
            blind.extend(integers.get(&args[0]).filter(|&&index| seen.insert(index)));
        }
    });
    blind
}

/// The variables that a run adds to.
struct Sums<'a> {
    inputs: usize,
    varied: &'a Activity,
    likelihood: Value,
    /// `c·μ`, and the taints.
    rest: Value,
    innovations: Vec<Value>,
    /// The number of each place that has had a score.
    places: HashMap<Option<Place>, usize>,
}

impl<'a> Sums<'a> {
    fn new(builder: &mut Builder, inputs: usize, varied: &'a Activity) -> Self {
        let mut variable = || builder.variable(Scalar::Real);
        let innovations = (0..MOST_INNOVATIONS).map(|_| variable()).collect();
        Self { inputs, varied, likelihood: variable(), rest: variable(), innovations, places: HashMap::new() }
    }

    /// Further input number `index`.
    fn setting(&self, builder: &mut Builder, index: usize) -> Value {
        let index = builder.index(self.inputs + index);
        let input = builder.value(Op::Input, &[index]);
        builder.value(Op::Detach, &[input])
    }

    fn add_taint(&self, builder: &mut Builder, value: Value, when: Setting) {
        let partial = self.setting(builder, when as usize);
        depend(builder, self.rest, value, partial);
    }

    /// Taints the sides of a condition.
    fn condition(&self, builder: &mut Builder, sides: &[Value]) {
        for &side in sides.iter().filter(|&&side| self.varied.has(side)) {
            self.add_taint(builder, side, Setting::TaintsConditions);
        }
    }

    /// Does what an [`Op::Score`] says, at the builder's place.
    fn score(&mut self, builder: &mut Builder, [parameter, partial, innovation, slope]: [Value; 4]) {
        let count = self.places.len();
        let number = *self.places.entry(builder.place).or_insert(count) % MOST_INNOVATIONS;
        let [zero, infinity] = [0.0, f64::INFINITY].map(|value| builder.real(value));
        let size = builder.value(Op::Unary(Unary::Abs), &[partial]);
        let has_score = builder.compare(Comparison::Less, size, infinity);
        let [partial, innovation] = [partial, innovation].map(|value| builder.select(has_score, value, zero));
        depend(builder, self.likelihood, parameter, partial);
        let before = builder.get(self.innovations[number]);
        let after = builder.binary(Binary::Add, before, innovation);
        builder.set(self.innovations[number], after);

        let coefficient = self.setting(builder, Setting::COUNT + number);
        let control = builder.binary(Binary::Mul, coefficient, slope);
        let edge = self.setting(builder, Setting::TaintsEdges as usize);
        let rest = builder.select(has_score, control, edge);
        depend(builder, self.rest, parameter, rest);
    }

    fn finish(&self, builder: &mut Builder, outputs: &[Value], innovations: usize) -> Vec<Value> {
        let table = builder.array(Scalar::Real, outputs.len().max(1));
        for (index, &output) in outputs.iter().enumerate() {
            let index = builder.index(index);
            builder.store(table, index, output);
        }
        let chosen = self.setting(builder, Setting::Output as usize);
        let chosen = if outputs.len() > 1 { builder.value(Op::ToInt, &[chosen]) } else { builder.int(0) };
        let output = builder.load(table, chosen);
        let weight = self.setting(builder, Setting::Weight as usize);
        depend(builder, self.rest, output, weight);

        let weighted = builder.binary(Binary::Mul, weight, output);
        let baseline = self.setting(builder, Setting::Baseline as usize);
        let mut residual = builder.binary(Binary::Sub, weighted, baseline);
        let innovations: Vec<Value> = self.innovations[..innovations].iter().map(|&sum| builder.get(sum)).collect();
        for (number, &innovation) in innovations.iter().enumerate() {
            let coefficient = self.setting(builder, Setting::COUNT + number);
            let explained = builder.binary(Binary::Mul, coefficient, innovation);
            residual = builder.binary(Binary::Sub, residual, explained);
        }
        let likelihood = builder.get(self.likelihood);
        depend(builder, self.rest, likelihood, residual);

        let mut results = vec![builder.get(self.rest)];
        results.extend(outputs.iter().chain(&innovations).map(|&value| builder.value(Op::Detach, &[value])));
        results
    }
}

/// Adds `partial` times the derivative of `value` to that of `variable`.
fn depend(builder: &mut Builder, variable: Value, value: Value, partial: Value) {
    let before = builder.get(variable);
    let after = builder.value(Op::Depend, &[before, value, partial]);
    builder.set(variable, after);
}
