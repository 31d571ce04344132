//! The reverse derivative: the program runs forwards, and then a sweep runs backwards through it with adjoints.
//!
//! The sweep of a region is made first. That shows which of the region's values it reads, and the region then puts just
//! those on the tape as it ends. The program's body needs no tape, because its sweep follows it in the same region, and
//! neither does a lap that is run again from a checkpoint. Adjoints are variables, which `simplify` turns into values.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::activity::Activity;
use super::checkpoints::{self, checkpoint_size, outer_arrays};
use super::conditions::unmark;
use super::expand::{each, each_down};
use super::recomputable::Recomputable;
use super::{chain, differentiable, differentiated, reverse_blocks};
use crate::program::{Instruction, Region};
use crate::{Binary, Builder, Comparison, Error, Integer, Op, Parameter, Program, Scalar, Slice, Type, Value};

/// A program that gives the outputs, and then the gradient of the output [`Parameter::Direction`].
pub fn reverse(program: Program) -> Result<Program, Error> {
    let program = Builder::rewrite(differentiable(unmark(program))?, |builder, body| {
        // Laps that run again overwrite arrays, so the outputs are read out first.
        builder.keep_all(body.instructions);
        builder.scalars(&body.yields)
    });
    let (program, checkpointed) = checkpoints::plan(program);
    let activity = Activity::active(&program);
    let bounds = program.body.lap_bounds();
    let frames = Frames { recomputable: Recomputable::new(&program), ..Frames::default() };
    let inputs = program.inputs;
    let mut tape = UNBOUNDED;
    let mut program = Builder::rewrite(program, |builder, mut body| {
        let gradient = builder.array(Scalar::Real, inputs);
        let scratch = builder.array(Scalar::Real, reverse_blocks::scratch_size(&body, &activity));
        let zero = builder.int(0);
        let mut pass = Reverse { activity, bounds, checkpointed, gradient, zero, scratch, frames };
        let outputs = body.yields.clone();
        pass.frames.enter(builder, &body, false);
        let direction = builder.value(Op::Parameter(Parameter::Direction), &[]);
        for (index, &output) in outputs.iter().enumerate() {
            let index = builder.index(index);
            let is_followed = builder.compare(Comparison::Equal, index, direction);
            let seed = builder.indicator(is_followed);
            pass.accumulate(builder, output, seed);
        }
        tape = pass.instructions(builder, &mut body);
        let sweep = pass.frames.leave(builder, &mut body);
        builder.keep_all(body.instructions);
        builder.keep_all(sweep);
        [outputs, vec![gradient]].concat()
    });
    program.tape = Some(tape).filter(|&tape| tape != UNBOUNDED);
    differentiated(program)
}

/// Bounds on the tape add and multiply with saturation, so this stands for none.
const UNBOUNDED: usize = usize::MAX;

/// A region whose sweep is being made.
struct Frame {
    /// Whether its sweep is in another region, and so reads its values from the tape.
    is_taped: bool,
    taped: Vec<Value>,
    /// The instructions that make the adjoints of its values, and compute some of those again.
    declarations: Vec<Instruction>,
}

/// The open frames, and what their sweeps have for each value.
#[derive(Default)]
pub(super) struct Frames {
    open: Vec<Frame>,
    /// The frame that defines each value.
    owners: HashMap<Value, usize>,
    restored: HashMap<Value, Value>,
    recomputable: Recomputable,
    /// A variable for each real, and a shadow for each array.
    adjoints: HashMap<Value, Value>,
}

impl Frames {
    fn enter(&mut self, builder: &mut Builder, region: &Region, is_taped: bool) {
        let results = region.instructions.iter().flat_map(|instruction| &instruction.results);
        self.owners.extend(region.params.iter().chain(results).map(|&value| (value, self.open.len())));
        self.open.push(Frame { is_taped, taped: Vec::new(), declarations: Vec::new() });
        builder.open();
    }

    /// How many of its own values the innermost frame has put on the tape.
    fn taped(&self) -> usize {
        self.open.last().map_or(0, |frame| frame.taped.len())
    }

    /// Makes `region` tape what its sweep reads, and returns the sweep.
    fn leave(&mut self, builder: &mut Builder, region: &mut Region) -> Vec<Instruction> {
        let sweep = builder.close(Vec::new(), Vec::new()).instructions;
        let Some(Frame { taped, declarations, .. }) = self.open.pop() else { return sweep };
        region.instructions.extend(builder.aside(|builder| taped.iter().for_each(|&value| push(builder, value))));
        builder.aside(|builder| {
            taped.iter().rev().for_each(|value| pop_into(builder, self.restored[value]));
            builder.keep_all(declarations);
            builder.keep_all(sweep);
        })
    }

    /// What the sweep reads for a value of the forward run.
    pub(super) fn primal(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Some(&owner) = self.owners.get(&value).filter(|&&owner| self.open[owner].is_taped) else { return value };
        if let Some(&restored) = self.restored.get(&value) {
            return restored;
        }
        let restored = builder.fresh(builder.type_of(value));
        self.restored.insert(value, restored);
        match self.recomputable.expression(value).cloned() {
            Some((op, args)) => {
                let args = args.into_iter().map(|arg| self.primal(builder, arg)).collect();
                let again = builder.aside(|builder| builder.append(op, args, vec![restored], Vec::new()));
                self.open[owner].declarations.extend(again);
            }
            None => self.open[owner].taped.push(value),
        }
        restored
    }

    pub(super) fn adjoint(&mut self, builder: &mut Builder, value: Value) -> Value {
        let frame = &mut self.open[self.owners[&value]];
        *self.adjoints.entry(value).or_insert_with(|| {
            let ty = builder.type_of(value);
            builder.open();
            let adjoint = builder.array(Scalar::Real, ty.size());
            if ty.len.is_none() {
                // The first term that is added to -0 folds to itself.
                let nothing = builder.real(-0.0);
                builder.set(adjoint, nothing);
            }
            frame.declarations.extend(builder.close(Vec::new(), Vec::new()).instructions);
            adjoint
        })
    }

    /// The adjoint of a real, as it stands.
    fn read(&mut self, builder: &mut Builder, value: Value) -> Value {
        let variable = self.adjoint(builder, value);
        builder.get(variable)
    }
}

fn push(builder: &mut Builder, value: Value) {
    builder.instruction(Op::Push, &[value]);
}

/// Defines `value` as the last scalar on the tape.
fn pop_into(builder: &mut Builder, value: Value) {
    builder.append(Op::Pop(builder.type_of(value).scalar), Vec::new(), vec![value], Vec::new());
}

pub(super) fn push_slice(builder: &mut Builder, slice: Slice, len: usize) {
    each(builder, len, |builder, index| {
        let entry = slice.get(builder, index);
        push(builder, entry);
    });
}

pub(super) fn pop_slice(builder: &mut Builder, slice: Slice, len: usize) {
    each_down(builder, len, |builder, index| {
        let entry = builder.value(Op::Pop(builder.type_of(slice.array).scalar), &[]);
        slice.set(builder, index, entry);
    });
}

pub(super) fn whole(builder: &mut Builder, array: Value) -> Slice {
    Slice { array, start: builder.int(0) }
}

/// Runs `transfer` on the whole of each array.
fn each_array<'a>(
    builder: &mut Builder,
    arrays: impl Iterator<Item = &'a Value>,
    transfer: fn(&mut Builder, Slice, usize),
) {
    for &array in arrays {
        let slice = whole(builder, array);
        transfer(builder, slice, builder.type_of(array).size());
    }
}

pub(super) struct Reverse {
    pub(super) activity: Activity,
    bounds: HashMap<Value, usize>,
    checkpointed: HashSet<Value>,
    gradient: Value,
    /// The integer 0, which every region can read.
    zero: Value,
    /// Room for the operands of one block operation.
    pub(super) scratch: Value,
    pub(super) frames: Frames,
}

impl Reverse {
    fn accumulate(&mut self, builder: &mut Builder, value: Value, term: Value) {
        if self.activity.has(value) {
            let variable = self.frames.adjoint(builder, value);
            let old = builder.get(variable);
            let sum = builder.binary(Binary::Add, old, term);
            builder.set(variable, sum);
        }
    }

    fn is_swept(&self, instruction: &Instruction) -> bool {
        let mut is_swept = false;
        instruction.walk(&mut |inner| is_swept |= self.activity.involves(inner));
        is_swept
    }

    /// Appends the sweep of a region's instructions, makes them tape what it needs, and returns a bound on that.
    fn instructions(&mut self, builder: &mut Builder, region: &mut Region) -> usize {
        let mut tape = 0usize;
        let mut backwards = Vec::new();
        for mut instruction in mem::take(&mut region.instructions).into_iter().rev() {
            builder.place = instruction.place;
            let mut afterwards = Vec::new();
            tape = tape.saturating_add(match instruction.op {
                _ if !self.is_swept(&instruction) => 0,
                Op::If => self.branch(builder, &mut instruction),
                Op::Loop => self.repeat(builder, &mut instruction, &mut afterwards),
                Op::Call(call) => self.call(builder, call, &instruction.args, &mut afterwards),
                Op::Block { .. } => self.block(builder, &instruction, &mut afterwards),
                _ => {
                    self.scalar(builder, &instruction);
                    0
                }
            });
            backwards.extend(afterwards.into_iter().rev());
            backwards.push(instruction);
        }
        region.instructions.extend(backwards.into_iter().rev());
        tape.saturating_add(self.frames.taped())
    }

    fn scalar(&mut self, builder: &mut Builder, instruction: &Instruction) {
        let Instruction { op, args, results, .. } = instruction;
        match op {
            Op::Array(..) => {}
            Op::Store => {
                let shadow = self.frames.adjoint(builder, args[0]);
                let index = self.frames.primal(builder, args[1]);
                let adjoint = builder.load(shadow, index);
                let zero = builder.real(0.0);
                builder.store(shadow, index, zero);
                self.accumulate(builder, args[2], adjoint);
            }
            Op::Input | Op::Load => {
                let shadow = if *op == Op::Input { self.gradient } else { self.frames.adjoint(builder, args[0]) };
                let index = self.frames.primal(builder, args[args.len() - 1]);
                let adjoint = self.frames.read(builder, results[0]);
                whole(builder, shadow).update(builder, index, Binary::Add, adjoint);
            }
            _ => {
                let adjoint = self.frames.read(builder, results[0]);
                for (index, &arg) in args.iter().enumerate() {
                    let primal = &mut |builder: &mut Builder, value| self.frames.primal(builder, value);
                    if self.activity.has(arg)
                        && let Some(partial) = chain::partial(builder, instruction, index, primal)
                    {
                        let term = partial.times(builder, adjoint, true);
                        self.accumulate(builder, arg, term);
                    }
                }
            }
        }
    }

    /// Hands the adjoints of the `results` at `positions` to the `values` that they were copied from.
    fn hand_back(&mut self, builder: &mut Builder, results: &[Value], values: &[Value], positions: &[usize]) {
        for &position in positions {
            let adjoint = self.frames.read(builder, results[position]);
            self.accumulate(builder, values[position], adjoint);
        }
    }

    fn active_positions(&self, values: &[Value]) -> Vec<usize> {
        (0..values.len()).filter(|&position| self.activity.has(values[position])).collect()
    }

    fn branch(&mut self, builder: &mut Builder, instruction: &mut Instruction) -> usize {
        let Instruction { args, results, regions, .. } = instruction;
        let positions = self.active_positions(results);
        let mut tape = 0;
        let mut sweeps = Vec::new();
        for arm in regions {
            self.frames.enter(builder, arm, true);
            self.hand_back(builder, results, &arm.yields, &positions);
            tape = tape.max(self.instructions(builder, arm));
            sweeps.push(Region { instructions: self.frames.leave(builder, arm), ..Region::default() });
        }
        let on = self.frames.primal(builder, args[0]);
        builder.nest(Op::If, vec![on], sweeps);
        tape
    }

    /// The sweep of a loop, in which the adjoints of its results serve as those of the state between laps.
    fn repeat(&mut self, builder: &mut Builder, instruction: &mut Instruction, after: &mut Vec<Instruction>) -> usize {
        let Instruction { args, results, regions, .. } = instruction;
        let body = &mut regions[0];
        let index = body.params[0];
        let most_laps = self.bounds.get(&args[0]).copied().unwrap_or(UNBOUNDED);
        let positions = self.active_positions(&body.params[1..]);
        let checkpoints = self.checkpointed.contains(&index).then(|| Checkpoints::new(builder, body));

        self.frames.enter(builder, body, checkpoints.is_none());
        let swept_index = if checkpoints.is_some() { index } else { builder.fresh(Type::INT) };
        self.frames.restored.insert(index, swept_index);
        self.hand_back(builder, results, &body.yields, &positions);
        let lap_tape = self.instructions(builder, body);
        for &position in &positions {
            let adjoint = self.frames.read(builder, body.params[position + 1]);
            let variable = self.frames.adjoint(builder, results[position]);
            builder.set(variable, adjoint);
        }
        let mut sweep = self.frames.leave(builder, body);

        let mut tape = most_laps.saturating_mul(lap_tape);
        if let Some(checkpoints) = checkpoints {
            tape = most_laps.saturating_mul(checkpoints.size).saturating_add(lap_tape);
            tape = tape.saturating_add(checkpoints.read.iter().map(|&array| builder.type_of(array).size()).sum());
            *after = builder.aside(|builder| each_array(builder, checkpoints.read.iter(), push_slice));
            each_array(builder, checkpoints.read.iter().rev(), pop_slice);
            sweep.splice(..0, checkpoints.run_again(builder, &mut self.frames, body));
        }

        let mut counted_laps = args[0];
        if ![args[1], body.yields[0]].iter().all(|&go| self.frames.recomputable.is_true(go)) {
            args.push(self.zero);
            counted_laps = count_laps(builder, results, body);
            self.frames.owners.insert(counted_laps, self.frames.open.len() - 1);
        }
        let laps = self.frames.primal(builder, counted_laps);
        let one = builder.int(1);
        let last = builder.integer(Integer::Sub, laps, one);
        builder.counted(laps, |builder, lap| {
            builder.append(Op::Integer(Integer::Sub), vec![last, lap], vec![swept_index], Vec::new());
            builder.keep_all(sweep);
        });
        self.hand_back(builder, results, &args[1..], &positions);
        tape
    }
}

/// Makes a loop count its laps, from an argument that the caller adds, and returns that result.
fn count_laps(builder: &mut Builder, results: &mut Vec<Value>, body: &mut Region) -> Value {
    let counted = builder.fresh(Type::INT);
    body.params.push(builder.fresh(Type::INT));
    results.push(counted);
    body.instructions.extend(builder.aside(|builder| body.yields.push(builder.offset(body.params[0], 1))));
    counted
}

/// What a loop with checkpoints saves.
struct Checkpoints {
    /// A body that saves a checkpoint and tapes nothing else.
    saving: Region,
    /// The arrays from outside that a lap writes, which are a part of each checkpoint.
    written: Vec<Value>,
    /// Those that it only reads, which are saved once, since later code may write them.
    read: Vec<Value>,
    size: usize,
}

impl Checkpoints {
    fn new(builder: &mut Builder, body: &Region) -> Self {
        let arrays = outer_arrays(builder, body);
        let [written, read]: [Vec<Value>; 2] = [true, false]
            .map(|is_written| arrays.keys().copied().filter(|array| arrays[array] == is_written).collect());
        let own = body.definitions();
        let copies: HashMap<Value, Value> = own.iter().copied().zip(builder.fresh_like(&own)).collect();
        let mut saving = body.clone();
        saving.rename(&mut |value| copies.get(&value).copied().unwrap_or(value));
        let save = builder.aside(|builder| {
            saving.params[2..].iter().for_each(|&param| push(builder, param));
            each_array(builder, written.iter(), push_slice);
        });
        saving.instructions.splice(..0, save);
        Self { saving, written, read, size: checkpoint_size(builder, body) }
    }

    /// Puts the saving body in the place of the taping `body`, and returns instructions that restore a checkpoint and
    /// run the taping one.
    fn run_again(self, builder: &mut Builder, frames: &mut Frames, body: &mut Region) -> Vec<Instruction> {
        let mut lap = mem::replace(body, self.saving);
        lap.retain(&|instruction| instruction.op != Op::Fail);
        let own: HashSet<Value> = lap.definitions().into_iter().collect();
        lap.yields.clear();
        lap.rename(&mut |value| if own.contains(&value) { value } else { frames.primal(builder, value) });
        builder.aside(|builder| {
            each_array(builder, self.written.iter().rev(), pop_slice);
            lap.params[2..].iter().rev().for_each(|&param| pop_into(builder, param));
            builder.append(Op::Mask(true), Vec::new(), vec![lap.params[1]], Vec::new());
            builder.keep_all(lap.instructions);
        })
    }
}
