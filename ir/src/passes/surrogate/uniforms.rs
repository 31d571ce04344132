//! Uniform numbers that are only compared, as the Bernoulli draws that they are.
//!
//! Each has an interval, which its comparisons narrow, and each comparison is a draw whose chance is its share of that
//! interval. Any other use *spends* the number: the ends of its interval are tainted, and its later comparisons are
//! ordinary conditions.
//!
//! A number that is compared as it was drawn, or after affine steps, keeps its interval in variables. One that is first
//! stored, chosen or carried keeps it in a ring, and a tag that travels with the number says where.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::super::activity::Activity;
use super::super::graph::reachable;
use super::{Setting, Sums, depend};
use crate::Binary::{Add, Div, Mul, Sub};
use crate::program::{Instruction, Region};
use crate::{Builder, Comparison, Condition, Draw, Integer, Op, Program, Scalar, Type, Unary, Value};

/// The most entries of the ring. A number whose entry has been given to another is spent.
const LONGEST_RING: usize = 1 << 20;

/// Where a number's interval is.
#[derive(Clone, Copy)]
struct Interval {
    lows: Value,
    highs: Value,
    spent: Value,
    index: Value,
}

impl Interval {
    fn declare(builder: &mut Builder, len: usize) -> Self {
        let [lows, highs, spent] = [Scalar::Real, Scalar::Real, Scalar::Mask].map(|scalar| builder.array(scalar, len));
        Self { lows, highs, spent, index: builder.int(0) }
    }

    fn reset(self, builder: &mut Builder) {
        let whole = [builder.real(0.0), builder.real(1.0), builder.mask(false)];
        for (array, value) in [self.lows, self.highs, self.spent].into_iter().zip(whole) {
            builder.store(array, self.index, value);
        }
    }

    fn ends(self, builder: &mut Builder) -> [Value; 2] {
        [self.lows, self.highs].map(|array| builder.load(array, self.index))
    }

    fn spend(self, builder: &mut Builder, sums: &Sums<'_>) {
        for end in self.ends(builder) {
            sums.add_taint(builder, end, Setting::TaintsConditions);
        }
        let yes = builder.mask(true);
        builder.store(self.spent, self.index, yes);
    }

    /// Scores the comparison of `uniform` with `threshold`. Gives whether the outcome was certain from the start.
    fn narrow(self, builder: &mut Builder, sums: &mut Sums<'_>, uniform: Value, threshold: Value) -> Value {
        sums.add_taint(builder, threshold, Setting::TaintsParameters);
        let [zero, one] = [0.0, 1.0].map(|value| builder.real(value));
        let [low, high] = self.ends(builder);
        let width = builder.binary(Sub, high, low);
        let is_whole = builder.compare(Comparison::Equal, width, one);
        let bounds = [(low, threshold), (threshold, high)].map(|(a, b)| builder.compare(Comparison::LessEq, a, b));
        let is_within = builder.value(Op::And, &bounds);
        // A threshold that ties with an earlier one counts as just above it. If the two move apart, the empty rung
        // between them then shows in the mean of the score.
        let is_under = builder.compare(Comparison::Less, threshold, high);
        let is_topmost = builder.compare(Comparison::Equal, high, one);
        let is_untied = builder.value(Op::Or, &[is_under, is_topmost]);
        let is_inside = builder.value(Op::And, &[is_within, is_untied]);
        when(builder, is_inside, &mut |builder| {
            let is_below = builder.compare(Comparison::Less, uniform, threshold);
            let share = builder.binary(Sub, threshold, low);
            let chance = builder.binary(Div, share, width);
            let outcome = builder.indicator(is_below);
            let innovation = builder.binary(Sub, outcome, chance);
            let against = builder.binary(Sub, chance, one);
            let denominator = builder.select(is_below, chance, against);
            // A chance of 0 or 1 has no score. Further along a ladder it is a threshold that was met before.
            let variance = builder.binary(Mul, chance, against);
            let is_certain = builder.compare(Comparison::Equal, variance, zero);
            let is_edge = builder.value(Op::And, &[is_certain, is_whole]);
            let denominator = builder.select(is_edge, zero, denominator);
            let partial = builder.binary(Div, one, denominator);
            sums.score(builder, [chance, partial, innovation, one]);
            for (array, yes, no) in [(self.lows, low, threshold), (self.highs, threshold, high)] {
                let end = builder.select(is_below, yes, no);
                builder.store(array, self.index, end);
            }
        });
        let is_outside = builder.value(Op::Not, &[is_inside]);
        builder.value(Op::And, &[is_outside, is_whole])
    }
}

fn when(builder: &mut Builder, on: Value, then: &mut dyn FnMut(&mut Builder)) {
    either(builder, on, &mut |builder, holds| {
        if holds {
            then(builder);
        }
    });
}

fn either(builder: &mut Builder, on: Value, arm: &mut dyn FnMut(&mut Builder, bool)) {
    builder.branch(on, |builder, holds| {
        arm(builder, holds);
        Vec::new()
    });
}

/// The number `offset + factor·uniform`.
#[derive(Clone, Copy)]
struct Affine {
    uniform: Value,
    offset: Value,
    factor: Value,
    interval: Interval,
}

/// The intervals of the numbers that travel.
#[derive(Clone, Copy)]
struct Ring {
    intervals: Interval,
    /// The tag of the number that has each entry. Tags count from 1, and 0 stands for any other real.
    owners: Value,
    last_tag: Value,
    /// A variable that depends on every threshold so far.
    thresholds: Value,
}

pub struct Uniforms {
    /// The draws that keep their intervals in variables, and what is affine in them.
    is_affine: Vec<bool>,
    /// The draws that use the ring, and the values and arrays that they may be copied to.
    has_tag: Vec<bool>,
    ring_len: usize,
    /// The results of comparisons that are conditions.
    outcomes: HashSet<Value>,
    affine: HashMap<Value, Affine>,
    tags: HashMap<Value, Value>,
    ring: Option<Ring>,
}

/// The argument in which an instruction is affine, if it is in one that `is_followed`.
fn affine_in(instruction: &Instruction, is_followed: &dyn Fn(Value) -> bool) -> Option<usize> {
    let candidates = match instruction.op {
        Op::Binary(Add | Sub | Mul) => 2,
        Op::Binary(Div) | Op::Unary(Unary::Neg) => 1,
        _ => 0,
    };
    instruction.args[..candidates].iter().position(|&arg| is_followed(arg))
}

/// The pairs where a real is copied from the first to the second.
fn copies(program: &Program) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    let mut copy = |from: &Value, to: &Value| edges.push((from.index(), to.index()));
    program.body.walk(&mut |Instruction { op, args, results, regions, .. }| match op {
        Op::Select => args[1..].iter().for_each(|arg| copy(arg, &results[0])),
        Op::Load => copy(&args[0], &results[0]),
        Op::Store => copy(&args[2], &args[0]),
        Op::If => regions.iter().flat_map(|arm| arm.yields.iter().zip(results)).for_each(|(from, to)| copy(from, to)),
        Op::Loop => {
            for (index, param) in regions[0].params[1..].iter().enumerate() {
                copy(&args[index + 1], param);
                copy(&regions[0].yields[index], param);
                copy(param, &results[index]);
            }
        }
        _ => {}
    });
    edges
}

impl Uniforms {
    /// Finds the uniform numbers that may be compared with a threshold that is `varied`.
    pub fn find(program: &Program, varied: &Activity) -> Self {
        let len = program.types.len();
        let mut draws = Vec::new();
        // The draw that each value is affine in.
        let mut roots = HashMap::new();
        let mut compared = Vec::new();
        let mut in_blocks = Vec::new();
        let mut outcomes = HashSet::new();
        program.body.walk(&mut |instruction| match instruction.op {
            Op::Draw(Draw::Uniform) => {
                draws.push(instruction.results[0]);
                roots.insert(instruction.results[0], instruction.results[0]);
            }
            Op::Mark(Condition::Comparison) => {
                let sides = &instruction.args[..2];
                compared.extend(sides.iter().filter(|_| sides.iter().any(|&side| varied.has(side))));
                outcomes.insert(instruction.args[2]);
            }
            Op::Block { .. } | Op::Call(_) => in_blocks.extend(instruction.args.iter().map(|arg| arg.index())),
            _ => {
                if let Some(position) = affine_in(instruction, &|arg| roots.contains_key(&arg)) {
                    roots.insert(instruction.results[0], roots[&instruction.args[position]]);
                }
            }
        });

        let forwards = copies(program);
        let backwards = || forwards.iter().map(|&(from, to)| (to, from)).collect();
        let copied = compared.iter().filter(|side| !roots.contains_key(side)).map(|side: &Value| side.index());
        let travels = reachable(len, backwards(), copied.collect());
        // Tags do not follow a block operation.
        let is_lost = reachable(len, backwards(), in_blocks);
        let tagged = draws.iter().map(|draw| draw.index()).filter(|&draw| travels[draw] && !is_lost[draw]).collect();
        let has_tag = reachable(len, forwards, tagged);
        let places = program.types.iter().zip(&has_tag).filter(|(_, has_tag)| **has_tag).map(|(ty, _)| ty.size());

        let followed: HashSet<Value> = compared.iter().filter_map(|side| roots.get(side).copied()).collect();
        let mut is_affine = vec![false; len];
        for (value, root) in &roots {
            is_affine[value.index()] = followed.contains(root) && !has_tag[root.index()];
        }
        let ring_len = (2 * places.sum::<usize>()).min(LONGEST_RING);
        Self { is_affine, has_tag, ring_len, outcomes, affine: HashMap::new(), tags: HashMap::new(), ring: None }
    }

    pub fn are_any(&self) -> bool {
        self.ring_len > 0 || self.is_affine.contains(&true)
    }

    /// Whether `value` may be one of those numbers.
    pub fn may_be(&self, value: Value) -> bool {
        self.is_affine[value.index()] || self.has_tag[value.index()]
    }

    /// Replaces the marks and the scores of a program's body by what they add to `sums`.
    pub(super) fn rewrite(&mut self, builder: &mut Builder, sums: &mut Sums<'_>, body: &mut Region) {
        self.ring = (self.ring_len > 0).then(|| Ring {
            intervals: Interval::declare(builder, self.ring_len),
            owners: builder.array(Scalar::Int, self.ring_len),
            last_tag: builder.variable(Scalar::Int),
            thresholds: builder.variable(Scalar::Real),
        });
        let outputs = body.yields.clone();
        self.region(builder, sums, body, &[]);
        let spending = builder.aside(|builder| outputs.iter().for_each(|&output| self.spend(builder, sums, output)));
        body.instructions.extend(spending);
    }

    /// Rewrites a region, which then also yields the tags of its yields at `tagged`.
    fn region(&mut self, builder: &mut Builder, sums: &mut Sums<'_>, region: &mut Region, tagged: &[usize]) {
        builder.open();
        for instruction in mem::take(&mut region.instructions) {
            builder.place = instruction.place;
            self.instruction(builder, sums, instruction);
        }
        self.pass_on(builder, sums, &mut region.yields, tagged);
        region.instructions = builder.close(Vec::new(), Vec::new()).instructions;
    }

    fn tag(&self, builder: &mut Builder, value: Value) -> Value {
        self.tags.get(&value).copied().unwrap_or_else(|| builder.int(0))
    }

    /// Copies `values`, and appends the tags of those at `tagged`.
    fn pass_on(&self, builder: &mut Builder, sums: &Sums<'_>, values: &mut Vec<Value>, tagged: &[usize]) {
        values.iter().filter_map(|value| self.affine.get(value)).for_each(|own| own.interval.spend(builder, sums));
        let tags: Vec<Value> = tagged.iter().map(|&position| self.tag(builder, values[position])).collect();
        values.extend(tags);
    }

    /// Appends to `values` new tags for those at `tagged`.
    fn receive(&mut self, builder: &mut Builder, values: &mut Vec<Value>, tagged: &[usize]) {
        for &position in tagged {
            values.push(builder.fresh(Type::INT));
            self.tags.insert(values[position], values[values.len() - 1]);
        }
    }

    fn instruction(&mut self, builder: &mut Builder, sums: &mut Sums<'_>, mut instruction: Instruction) {
        let followed = affine_in(&instruction, &|arg| self.affine.contains_key(&arg));
        let Instruction { op, args, results, regions, .. } = &mut instruction;
        let has_tag = results.first().is_some_and(|result| self.has_tag[result.index()]);
        match *op {
            Op::Mark(Condition::Comparison) => return self.compare(builder, sums, [args[0], args[1]], 0),
            Op::Mark(Condition::Floor) => {
                self.spend(builder, sums, args[0]);
                return sums.condition(builder, args);
            }
            Op::Score => {
                self.spend(builder, sums, args[0]);
                sums.add_taint(builder, args[0], Setting::TaintsParameters);
                return sums.score(builder, [args[0], args[1], args[2], args[3]]);
            }
            Op::Compare(_) if self.outcomes.contains(&results[0]) => {}
            Op::If | Op::Loop => {
                let passed = if *op == Op::Loop { &regions[0].params[1..] } else { &results[..] };
                let tagged: Vec<usize> = (0..passed.len()).filter(|&at| self.has_tag[passed[at].index()]).collect();
                if *op == Op::Loop {
                    let after_count: Vec<usize> = tagged.iter().map(|position| position + 1).collect();
                    self.pass_on(builder, sums, args, &after_count);
                    self.receive(builder, &mut regions[0].params, &after_count);
                }
                regions.iter_mut().for_each(|region| self.region(builder, sums, region, &tagged));
                self.receive(builder, results, &tagged);
            }
            Op::Select | Op::Store => self.pass_on(builder, sums, args, &[]),
            Op::Load => {}
            _ => {
                let used = args.iter().enumerate().filter(|&(position, _)| Some(position) != followed);
                used.for_each(|(_, &arg)| self.spend(builder, sums, arg));
            }
        }
        let op = *op;
        let args = args.clone();
        let result = results.first().copied();
        builder.keep(instruction);
        if op == Op::Store
            && let Some(&tags) = self.tags.get(&args[0])
        {
            let tag = self.tag(builder, args[2]);
            builder.store(tags, args[1], tag);
        }
        let Some(result) = result.filter(|_| !matches!(op, Op::If | Op::Loop)) else { return };
        if has_tag {
            let tag = self.tag_of_result(builder, op, &args);
            self.tags.insert(result, tag);
        } else if let Some(position) = followed {
            self.affine.insert(result, self.affine[&args[position]].after(builder, op, &args, position));
        } else if self.is_affine[result.index()] && matches!(op, Op::Draw(_)) {
            let interval = Interval::declare(builder, 1);
            interval.reset(builder);
            let [offset, factor] = [0.0, 1.0].map(|value| builder.real(value));
            self.affine.insert(result, Affine { uniform: result, offset, factor, interval });
        }
    }

    fn tag_of_result(&self, builder: &mut Builder, op: Op, args: &[Value]) -> Value {
        match (op, self.ring) {
            (Op::Array(_, len), _) => builder.array(Scalar::Int, len),
            (Op::Load, _) => builder.load(self.tags[&args[0]], args[1]),
            (Op::Draw(_), Some(ring)) => {
                let last = builder.get(ring.last_tag);
                let tag = builder.offset(last, 1);
                builder.set(ring.last_tag, tag);
                let interval = self.entry(builder, ring, tag);
                interval.reset(builder);
                builder.store(ring.owners, interval.index, tag);
                tag
            }
            _ => {
                let [yes, no] = [args[1], args[2]].map(|arg| self.tag(builder, arg));
                builder.select(args[0], yes, no)
            }
        }
    }

    fn entry(&self, builder: &mut Builder, ring: Ring, tag: Value) -> Interval {
        let len = builder.index(self.ring_len);
        Interval { index: builder.integer(Integer::Mod, tag, len), ..ring.intervals }
    }

    /// The interval of `value` in the ring, and whether it has one in this run.
    fn look_up(&self, builder: &mut Builder, sums: &Sums<'_>, value: Value) -> Option<(Interval, Value)> {
        let (&tag, ring) = self.tags.get(&value).zip(self.ring)?;
        let interval = self.entry(builder, ring, tag);
        let none = builder.int(0);
        let is_uniform = builder.compare(Comparison::Less, none, tag);
        let owner = builder.load(ring.owners, interval.index);
        let is_replaced = builder.compare(Comparison::Less, tag, owner);
        let is_lost = builder.value(Op::And, &[is_uniform, is_replaced]);
        when(builder, is_lost, &mut |builder| {
            let thresholds = builder.get(ring.thresholds);
            sums.add_taint(builder, thresholds, Setting::TaintsConditions);
        });
        let is_kept = builder.value(Op::Not, &[is_replaced]);
        Some((interval, builder.value(Op::And, &[is_uniform, is_kept])))
    }

    fn spend(&self, builder: &mut Builder, sums: &Sums<'_>, value: Value) {
        if let Some(affine) = self.affine.get(&value) {
            affine.interval.spend(builder, sums);
        } else if let Some((interval, is_uniform)) = self.look_up(builder, sums, value) {
            when(builder, is_uniform, &mut |builder| interval.spend(builder, sums));
        }
    }

    /// Takes a comparison for a draw of the first of its `sides`, from number `side` on, that is an unspent uniform.
    fn compare(&self, builder: &mut Builder, sums: &mut Sums<'_>, sides: [Value; 2], side: usize) {
        let Some(&own) = sides.get(side) else {
            sides.iter().for_each(|&side| self.spend(builder, sums, side));
            return sums.condition(builder, &sides);
        };
        let other = sides[1 - side];
        let affine = self.affine.get(&own);
        let found = match affine {
            Some(affine) => {
                let zero = builder.real(0.0);
                let is_constant = builder.compare(Comparison::Equal, affine.factor, zero);
                Some((affine.interval, builder.value(Op::Not, &[is_constant])))
            }
            None => self.look_up(builder, sums, own),
        };
        let Some((interval, is_uniform)) = found else { return self.compare(builder, sums, sides, side + 1) };
        // The other side is used only if this one is a draw, and may be the same number.
        let is_unspent = |builder: &mut Builder| {
            let is_spent = builder.load(interval.spent, interval.index);
            let is_unspent = builder.value(Op::Not, &[is_spent]);
            builder.value(Op::And, &[is_uniform, is_unspent])
        };
        let may_be_draw = is_unspent(builder);
        when(builder, may_be_draw, &mut |builder| self.spend(builder, sums, other));
        let is_draw = is_unspent(builder);
        either(builder, is_draw, &mut |builder, is_draw| match affine {
            _ if !is_draw => self.compare(builder, sums, sides, side + 1),
            Some(&Affine { uniform, offset, factor, .. }) => {
                let shifted = builder.binary(Sub, other, offset);
                let threshold = builder.binary(Div, shifted, factor);
                let was_certain = interval.narrow(builder, sums, uniform, threshold);
                // A little jitter does not make a draw of a condition: few samples would fall within it, or none.
                if own != uniform {
                    when(builder, was_certain, &mut |builder| sums.condition(builder, &sides));
                }
            }
            None => {
                interval.narrow(builder, sums, own, other);
                let one = builder.real(1.0);
                if let Some(ring) = self.ring {
                    depend(builder, ring.thresholds, other, one);
                }
            }
        });
    }
}

impl Affine {
    /// The result of `op`, whose argument at `position` is this.
    fn after(self, builder: &mut Builder, op: Op, args: &[Value], position: usize) -> Self {
        let mut apply = |part: Value| {
            let mut args = args.to_vec();
            args[position] = part;
            builder.value(op, &args)
        };
        let offset = apply(self.offset);
        let factor = match (op, position) {
            (Op::Binary(Add), _) | (Op::Binary(Sub), 0) => self.factor,
            (Op::Binary(Sub), _) => builder.value(Op::Unary(Unary::Neg), &[self.factor]),
            _ => apply(self.factor),
        };
        Self { offset, factor, ..self }
    }
}
