//! Choosing the loops whose laps the reverse derivative runs again, so that it need not tape them.
//!
//! Only a loop that is inside no other gets checkpoints. Where one for each lap would be too many, the loop is first
//! split into segments of about `√laps` laps, and each segment gets one.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem;

use super::activity::Activity;
use crate::program::{Instruction, Region};
use crate::{Builder, Integer, Op, Program, Type, Value};

/// A loop whose tape is no longer than this is taped whole: a second run would cost more than the memory.
const SHORT_TAPE: usize = 1 << 10;
/// The same for a loop with calls, whose second run costs far more. This is 8 MiB on 16 lanes.
const SHORT_TAPE_WITH_CALLS: usize = 1 << 16;
/// Checkpoints of this many scalars in all take 128 kB a sample, which a GPU can spare. Below it, every lap gets
/// one, which keeps most of a lap's values off the tape.
const FEW_CHECKPOINTS: usize = 1 << 14;
/// The laps that are assumed where the count is not known. They tune memory, and never change a result.
const NOMINAL_LAPS: usize = 1 << 10;
const NOMINAL_INNER_LAPS: usize = 16;

/// The program with its long loops split, and the index of each loop that gets checkpoints.
pub fn plan(program: Program) -> (Program, HashSet<Value>) {
    let mut plan = Plan {
        activity: Activity::active(&program),
        bounds: program.body.lap_bounds(),
        arrays: Vec::new(),
        chosen: HashSet::new(),
    };
    let program = Builder::rewrite(program, |builder, mut body| {
        plan.region(builder, &mut body);
        builder.keep_all(mem::take(&mut plan.arrays));
        builder.keep_all(body.instructions);
        body.yields
    });
    (program, plan.chosen)
}

/// The arrays from outside a region that it reaches, and whether it writes each.
pub fn outer_arrays(builder: &Builder, region: &Region) -> BTreeMap<Value, bool> {
    let mut own = HashSet::new();
    let mut arrays = BTreeMap::new();
    region.walk(&mut |Instruction { op, args, results, .. }| {
        own.extend(matches!(op, Op::Array(..)).then(|| results[0]));
        for (index, &arg) in args.iter().enumerate() {
            if builder.type_of(arg).len.is_some() && !own.contains(&arg) {
                *arrays.entry(arg).or_default() |= index == 0 && op.writes();
            }
        }
    });
    arrays
}

/// The scalars in one checkpoint of a loop with this body.
pub fn checkpoint_size(builder: &Builder, body: &Region) -> usize {
    let written = outer_arrays(builder, body).into_iter().filter(|&(_, is_written)| is_written);
    body.params.len() + written.map(|(array, _)| builder.type_of(array).size()).sum::<usize>()
}

struct Plan {
    activity: Activity,
    bounds: HashMap<Value, usize>,
    /// The arrays that are in no loop. They move to the start, where the reverse sweep can reach them.
    arrays: Vec<Instruction>,
    chosen: HashSet<Value>,
}

impl Plan {
    fn region(&mut self, builder: &mut Builder, region: &mut Region) {
        builder.open();
        for mut instruction in mem::take(&mut region.instructions) {
            match instruction.op {
                Op::Array(..) => self.arrays.push(instruction),
                Op::Loop => self.outermost_loop(builder, instruction),
                _ => {
                    instruction.regions.iter_mut().for_each(|arm| self.region(builder, arm));
                    builder.keep(instruction);
                }
            }
        }
        region.instructions = builder.close(Vec::new(), Vec::new()).instructions;
    }

    /// About how many scalars one run of a region puts on the tape.
    fn tape_size(&self, builder: &Builder, region: &Region) -> usize {
        let size = |instruction: &Instruction| {
            let inner = instruction.regions.iter().map(|inner| self.tape_size(builder, inner)).max().unwrap_or(0);
            match instruction.op {
                Op::If => inner,
                Op::Loop => inner.saturating_mul(*self.bounds.get(&instruction.args[0]).unwrap_or(&NOMINAL_INNER_LAPS)),
                _ if !self.activity.involves(instruction) => 0,
                Op::Block { block, .. } => block.lengths().iter().skip(2).sum::<usize>() + 1,
                Op::Call(_) => instruction.args.iter().map(|&array| builder.type_of(array).size()).sum(),
                _ => 1,
            }
        };
        region.instructions.iter().map(size).fold(0, usize::saturating_add)
    }

    fn outermost_loop(&mut self, builder: &mut Builder, instruction: Instruction) {
        let body = &instruction.regions[0];
        let laps = self.bounds.get(&instruction.args[0]).copied().unwrap_or(NOMINAL_LAPS);
        let lap_tape = self.tape_size(builder, body);
        let checkpoint = checkpoint_size(builder, body);
        // This length makes `checkpoint·laps/segment + lap_tape·segment` least.
        let segment = (laps.saturating_mul(checkpoint) / lap_tape.max(1)).isqrt();
        let mut short = SHORT_TAPE;
        body.walk(&mut |inner| {
            if let Op::Call(_) = inner.op {
                short = SHORT_TAPE_WITH_CALLS;
            }
        });
        if laps.saturating_mul(lap_tape) <= short || 2 * segment >= laps {
            builder.keep(instruction);
        } else if segment <= 1 || checkpoint <= lap_tape && laps.saturating_mul(checkpoint) <= FEW_CHECKPOINTS {
            self.chosen.insert(body.params[0]);
            builder.keep(instruction);
        } else {
            self.split(builder, instruction, segment);
        }
    }

    /// Appends a loop over segments, each of which is a loop over at most `segment` laps of `instruction`.
    fn split(&mut self, builder: &mut Builder, instruction: Instruction, segment: usize) {
        let Instruction { mut args, results, mut regions, place, .. } = instruction;
        builder.place = place;
        let count = args[0];
        let length = builder.index(segment);
        let whole_segments = builder.integer(Integer::Div, count, length);
        args[0] = builder.offset(whole_segments, 1);
        if let Some(laps) = self.bounds.get(&count) {
            let bound = builder.index(laps.div_ceil(segment));
            args[0] = builder.integer(Integer::Min, args[0], bound);
        }
        let params = builder.fresh_like(&args);
        self.chosen.insert(params[0]);

        builder.open();
        let first = builder.integer(Integer::Mul, params[0], length);
        let left = builder.integer(Integer::Sub, count, first);
        let inner_count = builder.integer(Integer::Min, left, length);
        let offset = builder.fresh(Type::INT);
        let index = mem::replace(&mut regions[0].params[0], offset);
        let sum = builder.aside(|builder| {
            builder.append(Op::Integer(Integer::Add), vec![first, offset], vec![index], Vec::new());
        });
        regions[0].instructions.splice(..0, sum);
        let yields = builder.nest(Op::Loop, [&[inner_count], &params[1..]].concat(), regions);
        let body = builder.close(params, yields);
        builder.append(Op::Loop, args, results, vec![body]);
    }
}
