//! The forward derivative: each active real gets a tangent for each direction, and each active array a shadow.

use std::collections::HashMap;
use std::mem;

use super::activity::Activity;
use super::conditions::unmark;
use super::{calls, chain, differentiable, differentiated};
use crate::program::{Instruction, Region};
use crate::{Binary, Block, Builder, Comparison, Error, Op, Parameter, Product, Program, Slice, Type, Value};

/// A program that gives the outputs, then their derivatives in the input [`Parameter::Direction`], then in the next
/// input, and so on for `directions` inputs. A direction past the last input gives zeros.
pub fn forward(program: Program, directions: usize) -> Result<Program, Error> {
    if program.calls() {
        return Err(Error::new("a call has no forward derivative", None));
    }
    differentiated(propagate(differentiable(unmark(program))?, Tangents::Directions(directions)))
}

/// What travels with each real.
#[derive(Clone, Copy, PartialEq)]
pub enum Tangents {
    /// Its derivatives in this many inputs.
    Directions(usize),
    /// NaN if it depends on any input, and else 0. NaN passes through sums and block operations as dependence does.
    Dependence,
}

/// The program with tangents, whose outputs are followed by theirs. Its marks become records.
pub fn propagate(program: Program, kind: Tangents) -> Program {
    let (activity, directions) = match kind {
        Tangents::Directions(directions) => (Activity::active(&program), directions),
        Tangents::Dependence => (Activity::varied(&program), 1),
    };
    Builder::rewrite(program, |builder, body| {
        let first = builder.value(Op::Parameter(Parameter::Direction), &[]);
        let followed = (0..directions).map(|direction| builder.offset(first, direction)).collect();
        let mut pass = Forward { builder, activity, kind, followed, tangents: HashMap::new() };
        pass.instructions(body.instructions);
        let mut outputs = body.yields.clone();
        for direction in 0..directions {
            outputs.extend(body.yields.iter().map(|&output| pass.tangent(output, direction)));
        }
        outputs
    })
}

struct Forward<'a> {
    builder: &'a mut Builder,
    activity: Activity,
    kind: Tangents,
    /// The input of each direction.
    followed: Vec<Value>,
    tangents: HashMap<(Value, usize), Value>,
}

impl Forward<'_> {
    fn tangent(&mut self, value: Value, direction: usize) -> Value {
        self.tangents.get(&(value, direction)).copied().unwrap_or_else(|| match self.builder.type_of(value) {
            Type { scalar, len: Some(len) } => self.builder.array(scalar, len),
            Type { scalar, len: None } => self.builder.zero(scalar),
        })
    }

    fn instructions(&mut self, instructions: Vec<Instruction>) {
        for instruction in instructions {
            self.builder.place = instruction.place;
            if !instruction.regions.is_empty() {
                self.nested(instruction);
                continue;
            }
            if let Op::Mark(condition) = instruction.op {
                let dependence = self.dependence(&instruction.args);
                let is_constant = self.builder.compare(Comparison::Equal, dependence, dependence);
                let depends = self.builder.value(Op::Not, &[is_constant]);
                self.builder.instruction(Op::Record(condition), &[&[depends], &instruction.args[..]].concat());
                continue;
            }
            if let Op::Call(call) = instruction.op {
                let shadows = [0, 1].map(|index| self.tangents.get(&(instruction.args[index], 0)).copied());
                calls::record(self.builder, call, &instruction.args, shadows);
                continue;
            }
            self.builder.keep(instruction.clone());
            if self.activity.involves(&instruction) {
                (0..self.followed.len()).for_each(|direction| self.differentiate(&instruction, direction));
            }
        }
    }

    /// The sum of the tangents of `values`.
    fn dependence(&mut self, values: &[Value]) -> Value {
        let tangents = values.iter().filter_map(|&value| self.tangents.get(&(value, 0)));
        let nothing = self.builder.real(-0.0);
        tangents.fold(nothing, |sum, &tangent| self.builder.binary(Binary::Add, sum, tangent))
    }

    /// Appends to `values` the tangents of those at `positions`.
    fn pass_on(&mut self, values: &mut Vec<Value>, positions: &[usize], skipped: usize) {
        for direction in 0..self.followed.len() {
            for position in positions {
                values.push(self.tangent(values[skipped + position], direction));
            }
        }
    }

    /// Appends to `values` new tangents for those at `positions`.
    fn receive(&mut self, values: &mut Vec<Value>, positions: &[usize], skipped: usize) {
        for direction in 0..self.followed.len() {
            for position in positions {
                let tangent = self.builder.fresh(Type::REAL);
                self.tangents.insert((values[skipped + position], direction), tangent);
                values.push(tangent);
            }
        }
    }

    fn nested(&mut self, mut instruction: Instruction) {
        let Instruction { op, args, results, regions, .. } = &mut instruction;
        let passed = if *op == Op::Loop { &regions[0].params[1..] } else { &results[..] };
        let positions: Vec<usize> = (0..passed.len()).filter(|&index| self.activity.has(passed[index])).collect();
        if *op == Op::Loop {
            self.pass_on(args, &positions, 1);
            self.receive(&mut regions[0].params, &positions, 1);
        }
        for Region { instructions, yields, .. } in regions {
            self.builder.open();
            self.instructions(mem::take(instructions));
            self.pass_on(yields, &positions, 0);
            *instructions = self.builder.close(Vec::new(), Vec::new()).instructions;
        }
        self.receive(results, &positions, 0);
        self.builder.keep(instruction);
    }

    fn differentiate(&mut self, instruction: &Instruction, direction: usize) {
        let Instruction { op, args, results, .. } = instruction;
        let tangent = match *op {
            Op::Input if self.kind == Tangents::Dependence => self.builder.real(f64::NAN),
            Op::Input => {
                let is_followed = self.builder.compare(Comparison::Equal, args[0], self.followed[direction]);
                self.builder.indicator(is_followed)
            }
            Op::Array(..) => self.builder.value(*op, &[]),
            Op::Load => {
                let shadow = self.tangent(args[0], direction);
                self.builder.load(shadow, args[1])
            }
            Op::Store => {
                let [shadow, tangent] = [args[0], args[2]].map(|value| self.tangent(value, direction));
                return self.builder.store(shadow, args[1], tangent);
            }
            Op::Block { block, detached } => return self.block(block, detached, &Slice::all(args), direction),
            Op::Select => {
                let [yes, no] = [args[1], args[2]].map(|value| self.tangent(value, direction));
                self.builder.select(args[0], yes, no)
            }
            // The third argument of `Depend` is a partial derivative.
            _ if self.kind == Tangents::Dependence => self.dependence(&args[..args.len().min(2)]),
            _ => {
                let mut sum = self.builder.real(-0.0);
                for (index, &arg) in args.iter().enumerate() {
                    if let Some(&tangent) = self.tangents.get(&(arg, direction))
                        && let Some(partial) = chain::partial(self.builder, instruction, index, &mut |_, value| value)
                    {
                        let term = partial.times(self.builder, tangent, false);
                        sum = self.builder.binary(Binary::Add, sum, term);
                    }
                }
                sum
            }
        };
        self.tangents.insert((results[0], direction), tangent);
    }

    fn block(&mut self, block: Block, detached: bool, slices: &[Slice], direction: usize) {
        let shadow = |index: usize| {
            let slice =
                slices.get(index).filter(|_| index == 0 || !detached && block.differentiated().contains(&index))?;
            Some(Slice { array: *self.tangents.get(&(slice.array, direction))?, start: slice.start })
        };
        let [Some(target), from, second, third] = [0, 1, 2, 3].map(shadow) else { return };
        let mut emit = |block, slices: &[Slice]| self.builder.block(block, false, slices);
        if from.is_none() {
            emit(Block::Clear(block.lengths()[0]), &[target]);
        }
        match (block, from) {
            (Block::Copy(_) | Block::Gather { .. }, None) | (Block::Clear(_) | Block::Factorize(_), _) => {}
            (Block::Copy(_), Some(from)) => emit(block, &[target, from]),
            (Block::Gather { len, .. }, Some(from)) => emit(Block::Gather { len, constants: false }, &[target, from]),
            (Block::Product { .. }, _) => {
                let terms = [second.map(|a| [a, slices[3]]), third.map(|b| [slices[2], b])];
                let mut pending = from;
                for [a, b] in terms.into_iter().flatten() {
                    emit(block, &[target, pending.take().unwrap_or(target), a, b]);
                }
                if let Some(from) = pending {
                    emit(Block::Copy(block.lengths()[0]), &[target, from]);
                }
            }
            // The solution of `A·x = b` moves by `A⁻¹(db - dA·x)`, so the factorization is never differentiated.
            (Block::Solve(_), None) if third.is_none() => {}
            (Block::Solve(n), _) => {
                let mut pending = from;
                if let Some(matrix) = third {
                    let product = Block::Product { shape: Product::new(n, n, 1), subtracts: true };
                    emit(product, &[target, pending.take().unwrap_or(target), matrix, slices[0]]);
                }
                emit(block, &[target, pending.unwrap_or(target), slices[2]]);
            }
        }
    }
}
