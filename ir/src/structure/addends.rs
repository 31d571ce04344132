//! The addends of the outputs: following each back through sums, constant factors, choices and accumulators.
//!
//! An addend in a loop has a *slot* for each lap. One in an arm is 0 for the samples that do not take the arm.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::dependence::MOST_FOLLOWED_LAPS;
use crate::program::{Instruction, Region};
use crate::{Binary, Builder, Integer, Op, Program, Scalar, Unary, Value, passes};

/// A value that counts under more choices than this, or in more ways, is an addend itself.
const MOST_CHOICES: usize = 8;
const MOST_SHARES: usize = 4;
/// A loop is searched again for each state that turns out not to accumulate, and so are the loops in it. This bounds how
/// often the program's instructions are visited, on average.
const MOST_VISITS: usize = 32;
/// Past this many, the laps of a loop share their slots.
const MOST_SLOTS: usize = 1 << 20;

/// A region, by the first result of its instruction and its number there. The body has none.
type RegionId = Option<(Value, usize)>;

/// How much of a value is in an output, for the samples whose masks all have these values.
#[derive(Clone, Debug)]
struct Share {
    weight: f64,
    choices: Vec<(Value, bool)>,
}

#[derive(Clone, Debug)]
struct Addend {
    output: usize,
    region: RegionId,
    value: Value,
    share: Share,
}

/// The search for one output's addends.
struct Search<'a> {
    constants: &'a HashMap<Value, f64>,
    output: usize,
    visits_left: usize,
    found: Vec<Addend>,
}

/// The values of a region, or from outside it, that are still to be followed.
struct Open {
    region: RegionId,
    shares: BTreeMap<Value, Vec<Share>>,
}

impl Share {
    fn whole(weight: f64) -> Self {
        Self { weight, choices: Vec::new() }
    }

    fn under(&self, mask: Value, holds: bool) -> Self {
        Self { weight: self.weight, choices: [&self.choices[..], &[(mask, holds)]].concat() }
    }

    /// Whether both are one share, on the two sides of their last choice.
    fn completes(&self, other: &Self) -> bool {
        let Some((&(mask, holds), earlier)) = self.choices.split_last() else { return false };
        self.weight == other.weight && other.choices.split_last() == Some((&(mask, !holds), earlier))
    }
}

impl Open {
    fn add(&mut self, value: Value, mut share: Share) {
        let shares = self.shares.entry(value).or_default();
        while let Some(index) = shares.iter().position(|other| share.completes(other)) {
            shares.remove(index);
            share.choices.pop();
        }
        match shares.iter_mut().find(|other| other.choices == share.choices) {
            Some(same) => same.weight += share.weight,
            None => shares.push(share),
        }
    }
}

impl Search<'_> {
    fn keep(&mut self, region: RegionId, value: Value, share: Share) {
        let is_constant = self.constants.contains_key(&value) && share.choices.is_empty() && region.is_none();
        if !is_constant && self.constants.get(&value) != Some(&0.0) {
            self.found.push(Addend { output: self.output, region, value, share });
        }
    }

    /// The weight that a value has for all samples. Its other shares are addends.
    fn settle(&mut self, region: RegionId, value: Value, shares: Vec<Share>) -> f64 {
        let mut weight = 0.0;
        for share in shares {
            if share.choices.is_empty() { weight = share.weight } else { self.keep(region, value, share) }
        }
        weight
    }

    /// Finds the addends of a weighted sum of a region's yields. Gives the weights of its parameters, and of values from
    /// outside it, that make up the rest.
    fn region(&mut self, id: RegionId, region: &Region, weights: &[f64]) -> BTreeMap<Value, f64> {
        let mut open = Open { region: id, shares: BTreeMap::new() };
        for (&value, &weight) in region.yields.iter().zip(weights).filter(|(_, weight)| **weight != 0.0) {
            open.add(value, Share::whole(weight));
        }
        self.visits_left = self.visits_left.saturating_sub(region.instructions.len());
        for instruction in region.instructions.iter().rev() {
            if !instruction.results.iter().any(|result| open.shares.contains_key(result)) {
                continue;
            }
            if instruction.regions.is_empty() {
                self.operation(instruction, &mut open);
                continue;
            }
            let mut weight_of =
                |&result: &Value| self.settle(id, result, open.shares.remove(&result).unwrap_or_default());
            let weights: Vec<f64> = instruction.results.iter().map(&mut weight_of).collect();
            if instruction.op == Op::If {
                self.branch(instruction, &weights, &mut open);
            } else {
                self.repeat(instruction, weights, &mut open);
            }
        }
        let rest = open.shares.into_iter().map(|(value, shares)| (value, self.settle(id, value, shares)));
        rest.filter(|&(_, weight)| weight != 0.0).collect()
    }

    /// The arguments of which the result is a linear combination, with their factors.
    fn linear(&self, op: Op, args: &[Value]) -> Option<Vec<(Value, f64)>> {
        let constant = |index: usize| self.constants.get(&args[index]).copied().filter(|factor| factor.is_normal());
        Some(match op {
            Op::Binary(Binary::Add) | Op::Integer(Integer::Add) => vec![(args[0], 1.0), (args[1], 1.0)],
            Op::Binary(Binary::Sub) | Op::Integer(Integer::Sub) => vec![(args[0], 1.0), (args[1], -1.0)],
            Op::Binary(Binary::Mul) | Op::Integer(Integer::Mul) => {
                vec![(0..2).find_map(|side| Some((args[side], constant(1 - side)?)))?]
            }
            Op::Binary(Binary::Div) => vec![(args[0], constant(1)?.recip())],
            Op::Unary(Unary::Neg) => vec![(args[0], -1.0)],
            Op::ToReal => vec![(args[0], 1.0)],
            _ => return None,
        })
    }

    fn operation(&mut self, Instruction { op, args, results, .. }: &Instruction, open: &mut Open) {
        let parts = self.linear(*op, args);
        for (number, share) in open.shares.remove(&results[0]).into_iter().flatten().enumerate() {
            let is_followed = number < MOST_SHARES && share.choices.len() < MOST_CHOICES && share.weight.is_normal();
            if let Some(parts) = parts.as_ref().filter(|_| is_followed) {
                for &(arg, factor) in parts {
                    open.add(arg, Share { weight: share.weight * factor, ..share.clone() });
                }
            } else if *op == Op::Select && is_followed {
                open.add(args[1], share.under(args[0], true));
                open.add(args[2], share.under(args[0], false));
            } else {
                self.keep(open.region, results[0], share);
            }
        }
    }

    fn branch(&mut self, Instruction { args, results, regions, .. }: &Instruction, weights: &[f64], open: &mut Open) {
        for (arm, region) in regions.iter().enumerate() {
            for (value, weight) in self.region(Some((results[0], arm)), region, weights) {
                open.add(value, Share::whole(weight).under(args[0], arm == 0));
            }
        }
    }

    /// A state accumulates if a lap passes it on with the weight that it has afterwards. Another is an addend as it ends.
    fn repeat(&mut self, instruction: &Instruction, mut weights: Vec<f64>, open: &mut Open) {
        let Instruction { args, results, regions, .. } = instruction;
        let id = Some((results[0], 0));
        let states = &regions[0].params[1..];
        loop {
            let found_before = self.found.len();
            let mut rest = self.region(id, &regions[0], &weights);
            let fails = |&state: &usize| {
                weights[state] != 0.0 && (self.visits_left == 0 || rest.get(&states[state]) != Some(&weights[state]))
            };
            let failed: Vec<usize> = (0..states.len()).filter(fails).collect();
            if failed.is_empty() {
                for state in (0..states.len()).filter(|&state| weights[state] != 0.0) {
                    rest.remove(&states[state]);
                    open.add(args[1 + state], Share::whole(weights[state]));
                }
                return rest.into_iter().for_each(|(value, weight)| self.keep(id, value, Share::whole(weight)));
            }
            self.found.truncate(found_before);
            for state in failed {
                self.keep(open.region, results[state], Share::whole(std::mem::take(&mut weights[state])));
            }
        }
    }
}

/// A program, and the addends of its outputs.
pub struct Addends {
    program: Program,
    /// Each with its first slot.
    by_region: BTreeMap<RegionId, Vec<(Addend, usize)>>,
    /// The laps that have slots of their own, for each loop with any.
    laps: BTreeMap<RegionId, usize>,
    output_of_slot: Vec<usize>,
}

impl Addends {
    pub fn find(program: Program) -> Self {
        let program = Builder::rewrite(program, |builder, body| {
            builder.keep_all(body.instructions);
            builder.scalars(&body.yields)
        });
        let mut constants = HashMap::new();
        program.body.walk(&mut |instruction| match instruction.op {
            Op::Real(bits) => _ = constants.insert(instruction.results[0], f64::from_bits(bits)),
            Op::Int(value) => _ = constants.insert(instruction.results[0], value as f64),
            _ => {}
        });
        let outputs = program.outputs();
        let visits_left = MOST_VISITS * program.count(|_| true);
        let mut search = Search { constants: &constants, output: 0, visits_left, found: Vec::new() };
        for (output, &value) in program.body.yields.iter().enumerate() {
            search.output = output;
            if search.visits_left == 0 {
                search.keep(None, value, Share::whole(1.0));
            } else {
                search.region(None, &program.body, &(0..outputs).map(|k| f64::from(k == output)).collect::<Vec<_>>());
            }
        }
        let mut by_region = BTreeMap::<RegionId, Vec<(Addend, usize)>>::new();
        search.found.into_iter().for_each(|addend| by_region.entry(addend.region).or_default().push((addend, 0)));
        let mut addends =
            Self { program: program.clone(), by_region, laps: BTreeMap::new(), output_of_slot: Vec::new() };
        addends.give_slots(None, &program.body, 1, &program.body.lap_bounds());
        addends
    }

    /// For a region that has `copies` slots for each addend.
    fn give_slots(&mut self, id: RegionId, region: &Region, copies: usize, lap_bounds: &HashMap<Value, usize>) {
        for (addend, first) in self.by_region.get_mut(&id).into_iter().flatten() {
            *first = self.output_of_slot.len();
            self.output_of_slot.resize(*first + copies, addend.output);
        }
        for Instruction { op, args, results, regions, .. } in &region.instructions {
            for (arm, inner) in regions.iter().enumerate().filter(|_| !results.is_empty()) {
                let id = Some((results[0], arm));
                let fits = |&laps: &usize| {
                    (2..=MOST_FOLLOWED_LAPS / copies).contains(&laps) && self.output_of_slot.len() < MOST_SLOTS
                };
                let laps = lap_bounds.get(&args[0]).copied().filter(|laps| *op == Op::Loop && fits(laps));
                self.laps.extend(laps.map(|laps| (id, laps)));
                self.give_slots(id, inner, copies * laps.unwrap_or(1), lap_bounds);
            }
        }
    }

    pub fn outputs_of_slots(&self) -> impl Iterator<Item = usize> {
        self.output_of_slot.iter().copied()
    }

    /// The program with one more output for each slot.
    pub fn in_slots(&self) -> Program {
        self.write(self.program.clone(), self.output_of_slot.len(), None)
    }

    /// The program with `terms` more outputs, each of which is the sum of its slots.
    pub fn in_terms(&self, term_of_slot: &[Option<usize>], terms: usize) -> Program {
        let mut program = self.program.clone();
        let table = &mut Arc::make_mut(&mut program.data).integers;
        let start = table.len();
        // The slots without a term go to one more output, which nobody reads.
        table.extend(term_of_slot.iter().map(|term| term.unwrap_or(terms) as i32));
        passes::values(self.write(program, terms + 1, Some(start)))
    }

    fn write(&self, program: Program, len: usize, table: Option<usize>) -> Program {
        Builder::rewrite(program, |builder, body| {
            let writer = Writer { addends: self, sums: builder.array(Scalar::Real, len.max(1)), table };
            let first_copy = builder.int(0);
            writer.region(builder, None, body.instructions, first_copy);
            [&body.yields[..], &[writer.sums]].concat()
        })
    }
}

/// Adds each addend to its entry of an array, at the end of its region.
struct Writer<'a> {
    addends: &'a Addends,
    sums: Value,
    /// Where the integer data give each slot's entry, unless that is the slot's number.
    table: Option<usize>,
}

impl Writer<'_> {
    /// `copy` says which of each addend's slots the enclosing loops are at.
    fn region(&self, builder: &mut Builder, id: RegionId, instructions: Vec<Instruction>, copy: Value) {
        for mut instruction in instructions {
            for (arm, region) in instruction.regions.iter_mut().enumerate() {
                let Some(&first) = instruction.results.first() else { continue };
                let inner = std::mem::take(&mut region.instructions);
                region.instructions = builder.aside(|builder| {
                    let mut copy = copy;
                    if let Some(&laps) = self.addends.laps.get(&Some((first, arm))) {
                        let laps = builder.index(laps);
                        let earlier = builder.integer(Integer::Mul, copy, laps);
                        copy = builder.integer(Integer::Add, earlier, region.params[0]);
                    }
                    self.region(builder, Some((first, arm)), inner, copy);
                });
            }
            builder.keep(instruction);
        }
        for (addend, first) in self.addends.by_region.get(&id).into_iter().flatten() {
            let mut entry = builder.offset(copy, first + self.table.unwrap_or(0));
            if self.table.is_some() {
                entry = builder.value(Op::IntData, &[entry]);
            }
            let added = Self::weighted(builder, addend);
            let earlier = builder.load(self.sums, entry);
            let sum = builder.binary(Binary::Add, earlier, added);
            builder.store(self.sums, entry, sum);
        }
    }

    fn weighted(builder: &mut Builder, &Addend { mut value, ref share, .. }: &Addend) -> Value {
        if builder.type_of(value).scalar == Scalar::Int {
            value = builder.value(Op::ToReal, &[value]);
        }
        if share.weight != 1.0 {
            let weight = builder.real(share.weight);
            value = builder.binary(Binary::Mul, weight, value);
        }
        for &(mask, holds) in &share.choices {
            let zero = builder.real(0.0);
            value = if holds { builder.select(mask, value, zero) } else { builder.select(mask, zero, value) };
        }
        value
    }
}
