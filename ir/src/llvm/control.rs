//! Regions, branches, loops and failures. Where lanes disagree, all go both ways under a mask.

use super::requests::MAILBOX_ROWS;
use super::writer::{Name, Operand, RARE, SELDOM, Writer, emit, statement};
use crate::program::{Instruction, Region};
use crate::{Binary, Cause, Integer, Op, Parameter, Reason, Scalar, Unary, Value};

/// The block that leaves a group to the interpreter.
pub const GIVE_UP: &str = "give_up";

/// What `run` returns. From `PASSED_LAP_LIMIT` up, the excess is the index of a reason, and the first word of the
/// mailbox has a bit for each lane that failed.
pub const FINISHED: u64 = 0;
pub const GAVE_UP: u64 = 1;
pub const PASSED_LAP_LIMIT: u64 = 2;

/// An arm that costs no more than this runs even if no lane takes it: asking would cost as much. A quick instruction costs
/// 1 if it is uniform, and else `VARYING_COST`.
const MOST_SPECULATED: usize = 20;
const VARYING_COST: usize = 4;
/// LLVM's time for a block grows faster than its length, so a longer one is cut by a branch that is never taken.
const LONGEST_BLOCK: usize = 200;

/// A part of a loop's state.
struct Carried {
    phi: Operand,
    first: Operand,
    /// Its position among the yields.
    position: usize,
    /// Whether the lanes that have left keep theirs.
    is_kept: bool,
}

impl Writer<'_> {
    /// Writes the program's body, and returns the offset in memory of each output's row.
    pub fn body(&mut self) -> Vec<usize> {
        let body = &self.program.body;
        let row_bytes = self.entry_bytes(Scalar::Real, true);
        self.allocate(self.program.inputs, row_bytes);
        self.instructions(&body.instructions);
        let mut rows = Vec::new();
        for &output in &body.yields {
            if let Some(len) = self.program.type_of(output).len {
                rows.extend((0..len).map(|entry| self.offsets[&output] + entry * row_bytes));
                continue;
            }
            let offset = self.allocate(0, row_bytes);
            let address = self.address(offset);
            let value = self.spread(&self.get(output));
            self.store_row(&address, &value);
            self.cut_long_block();
            rows.push(offset);
        }
        statement!(self, "ret i64 {FINISHED}");
        self.open_block(&GIVE_UP.into());
        statement!(self, "ret i64 {GAVE_UP}");
        rows
    }

    fn cut_long_block(&mut self) {
        if self.block_len > LONGEST_BLOCK {
            let never = emit!(self, "icmp eq ptr %host, null");
            self.leave_if(&never, GIVE_UP);
        }
    }

    /// Writes an inner region, and returns what it yields.
    fn region(&mut self, region: &Region) -> Vec<Operand> {
        let outer_memory = self.memory;
        self.instructions(&region.instructions);
        self.memory = outer_memory;
        region.yields.iter().map(|&value| self.get(value)).collect()
    }

    fn instructions(&mut self, instructions: &[Instruction]) {
        let share_a_request =
            |a: &Instruction, b: &Instruction| matches!((a.op, b.op), (Op::Push, Op::Push) | (Op::Pop(_), Op::Pop(_)));
        for run in instructions.chunk_by(share_a_request).flat_map(|run| run.chunks(MAILBOX_ROWS)) {
            let Instruction { op, args, results, .. } = &run[0];
            match *op {
                Op::Push => self.push(run),
                Op::Pop(_) => self.pop(run),
                Op::If => self.branch(&run[0]),
                Op::Loop => self.repeat(&run[0]),
                Op::Call(call) => self.call_out(call, &run[0]),
                Op::Fail => self.fail(args[0], args[1]),
                Op::Record(condition) => self.record(condition, args),
                Op::Mark(_) | Op::Score => {}
                Op::Array(scalar, len) => self.declare_array(results[0], scalar, len),
                Op::Store => {
                    let array = self.array(args[0]);
                    self.store(&array, args[1], &self.get(args[2]));
                }
                _ => {
                    let result = self.known(results[0]).unwrap_or_else(|| self.expression(*op, args));
                    self.set(results[0], result);
                }
            }
            self.cut_long_block();
        }
    }

    /// The constant that an integer or a mask always is.
    fn known(&self, value: Value) -> Option<Operand> {
        let constant = self.ranges[value.index()].constant()?;
        let is_mask = self.program.type_of(value).scalar == Scalar::Mask;
        Some(if is_mask { Operand::mask(constant == 1) } else { Operand::int(constant) })
    }

    fn expression(&mut self, op: Op, args: &[Value]) -> Operand {
        if op == Op::Load {
            let array = self.array(args[0]);
            return self.load(&array, args[1]);
        }
        let x: Vec<Operand> = args.iter().map(|&arg| self.get(arg)).collect();
        let range = |index: usize| self.ranges[args[index].index()];
        match op {
            Op::Real(bits) => self.real(f64::from_bits(bits)),
            Op::Parameter(Parameter::LapLimit) => Operand::new("%lap_limit".into(), Scalar::Int, false),
            Op::Parameter(Parameter::Direction) => Operand::new("%direction".into(), Scalar::Int, false),
            Op::Input | Op::RealData | Op::IntData => self.load(&self.source(op), args[0]),
            Op::Draw(draw) => self.draw(draw, &x[0]),
            Op::Unary(op) => self.unary(op, &x[0]),
            Op::Binary(op) => self.binary(op, &x[0], &x[1]),
            Op::Function(function) => self.function(function, &x),
            Op::Integer(op) => self.integer(op, &x[0], &x[1], [range(0), range(1)]),
            Op::Compare(op) => self.compare(op, &x[0], &x[1]),
            Op::And => self.infix("and", &x[0], &x[1]),
            Op::Or => self.infix("or", &x[0], &x[1]),
            Op::Not => self.not(&x[0]),
            Op::Select => self.select(&x[0], &x[1], &x[2]),
            Op::ToInt => self.truncate(&x[0]),
            Op::ToReal => self.real_of_integer(&x[0], range(0)),
            Op::Detach | Op::Depend | Op::Hold => x[0].clone(),
            _ => unreachable!("`{op}` is a constant or a statement, or `expand` has removed it"),
        }
    }

    /// The interpreter finds which sample failed first and why, unless it would have to run up to the lap limit.
    fn fail(&mut self, on: Value, reason: Value) {
        if self.ranges[on.index()].constant() == Some(0) {
            return;
        }
        let on = self.get(on);
        let failed = if on.is_varying { self.among_running(&on) } else { on };
        let any_failed = self.any(&failed);
        let is_lap_limit = |&index: &i64| {
            matches!(self.program.data.reasons.get(index as usize), Some(Reason { cause: Cause::LapLimit, .. }))
        };
        let Some(index) = self.ranges[reason.index()].constant().filter(is_lap_limit) else {
            return self.leave_if(&any_failed, GIVE_UP);
        };
        let [report, next] = ["report", "on"].map(|prefix| self.fresh(prefix));
        statement!(self, "br i1 {any_failed}, label %{report}, label %{next}, !prof {RARE}");
        self.open_block(&report);
        let lanes = self.bits(&if failed.is_varying { failed } else { self.running_mask() });
        statement!(self, "store i64 {lanes}, ptr %mailbox");
        statement!(self, "ret i64 {}", PASSED_LAP_LIMIT + index as u64);
        self.open_block(&next);
    }

    fn phi(&mut self, result: &Operand, incoming: [(&Operand, &Name); 2]) {
        let [(a, from_a), (b, from_b)] = incoming;
        statement!(self, "{result} = phi {} [{a}, %{from_a}], [{b}, %{from_b}]", self.ty(result));
    }

    /// Opens the block where two ways meet, each with its values and its last block, and returns the joined values.
    fn join(&mut self, label: &Name, results: &[Value], ways: [(Vec<Operand>, Name); 2]) -> Vec<Operand> {
        self.open_block(label);
        let join = |(position, &result): (usize, &Value)| {
            let joined = self.fresh_for(result);
            self.phi(&joined, ways.each_ref().map(|(values, block)| (&values[position], block)));
            joined
        };
        results.iter().enumerate().map(join).collect()
    }

    /// What an arm yields, with the types of the `results`.
    fn arm(&mut self, arm: &Region, results: &[Value]) -> Vec<Operand> {
        let yields = self.region(arm);
        yields.iter().zip(results).map(|(value, result)| self.spread_if(self.varying[result.index()], value)).collect()
    }

    fn branch(&mut self, Instruction { args, results, regions, .. }: &Instruction) {
        let on = self.get(args[0]);
        let values = if on.is_varying {
            self.masked_branch(&on, regions, results)
        } else {
            let [yes, no, end] = ["yes", "no", "end"].map(|prefix| self.fresh(prefix));
            statement!(self, "br i1 {on}, label %{yes}, label %{no}");
            let ways = [(&regions[0], yes), (&regions[1], no)].map(|(arm, label)| {
                self.open_block(&label);
                (self.arm(arm, results), self.jump(&end))
            });
            self.join(&end, results, ways)
        };
        results.iter().zip(values).for_each(|(&result, value)| self.set(result, value));
    }

    /// Whether an arm is short, and harmless where no lane takes it.
    fn is_speculated(&self, arm: &Region) -> bool {
        let is_safe = |index: Value, len| !self.varying[index.index()] && self.ranges[index.index()].indexes(len);
        let mut cost = 0usize;
        arm.walk(&mut |Instruction { op, args, results, .. }| {
            let is_quick = match *op {
                Op::Real(_) | Op::Int(_) | Op::Mask(_) | Op::Detach | Op::Depend | Op::Mark(_) => return,
                Op::Unary(Unary::Sqrt) | Op::Binary(Binary::Div) => false,
                Op::Integer(Integer::Div | Integer::Mod) => !self.varying[results[0].index()],
                Op::Unary(_) | Op::Binary(_) | Op::Integer(_) | Op::Compare(_) | Op::ToReal => true,
                Op::And | Op::Or | Op::Not | Op::Select | Op::If => true,
                Op::Load => is_safe(args[1], self.program.type_of(args[0]).size()),
                Op::Input | Op::RealData | Op::IntData => is_safe(args[0], self.source(*op).len),
                _ => false,
            };
            let is_varying = results.iter().any(|result| self.varying[result.index()]);
            let own = if is_varying { VARYING_COST } else { 1 };
            cost = cost.saturating_add(if is_quick { own } else { usize::MAX });
        });
        cost <= MOST_SPECULATED
    }

    /// The arm that always runs comes first, so that nothing is blended where the other is skipped.
    fn masked_branch(&mut self, on: &Operand, arms: &[Region], results: &[Value]) -> Vec<Operand> {
        let order = if self.is_speculated(&arms[1]) { [1, 0] } else { [0, 1] };
        let mut earlier: Option<Vec<Operand>> = None;
        for which in order {
            let run = |writer: &mut Self| {
                let own = writer.arm(&arms[which], results);
                let Some(earlier) = &earlier else { return own };
                let blend = |pair: (&Operand, &Operand)| match which {
                    0 => writer.select(on, pair.0, pair.1),
                    _ => writer.select(on, pair.1, pair.0),
                };
                own.iter().zip(earlier).map(blend).collect()
            };
            if self.is_speculated(&arms[which]) {
                earlier = Some(run(self));
                continue;
            }
            let side = if which == 0 { on.clone() } else { self.not(on) };
            let lanes = self.among_running(&side);
            let is_taken = self.any(&lanes);
            let [start, end] = ["arm", "end"].map(|prefix| self.fresh(prefix));
            statement!(self, "br i1 {is_taken}, label %{start}, label %{end}, !prof {SELDOM}");
            let before = self.block.clone();
            self.open_block(&start);
            let outer = self.running.replace(lanes);
            let taken = (run(self), self.jump(&end));
            self.running = outer;
            let zeros =
                || results.iter().map(|&result| Operand::zero(self.program.type_of(result).scalar, true)).collect();
            let skipped = (earlier.unwrap_or_else(zeros), before);
            earlier = Some(self.join(&end, results, [taken, skipped]));
        }
        earlier.unwrap_or_default()
    }

    /// Defines the parameters and the results of a loop as what it carries. If lanes leave it at different laps, a state
    /// that is uniform inside is carried a second time, for the varying result.
    fn carry(&mut self, Instruction { args, results, regions, .. }: &Instruction, diverges: bool) -> Vec<Carried> {
        let mut carried = Vec::new();
        for (position, (&param, &result)) in regions[0].params[1..].iter().zip(results).enumerate() {
            let is_kept = diverges && self.is_read[result.index()];
            let inside = self.fresh_for(param);
            let outside = (is_kept && !inside.is_varying).then(|| self.fresh_for(result));
            self.set(param, inside.clone());
            self.set(result, outside.clone().unwrap_or_else(|| inside.clone()));
            for phi in [Some(inside), outside].into_iter().flatten() {
                let first = self.spread_if(phi.is_varying, &self.get(args[position + 1]));
                carried.push(Carried { is_kept: is_kept && phi.is_varying, phi, first, position });
            }
        }
        carried
    }

    /// The block of the phis comes after the body in the text, when all names are known.
    fn repeat(&mut self, instruction: &Instruction) {
        let body = &instruction.regions[0];
        let count = self.get(instruction.args[0]);
        let diverges = count.is_varying || self.varying[body.params[1].index()];
        let carried = self.carry(instruction, diverges);
        let index = self.fresh_for(body.params[0]);
        self.set(body.params[0], index.clone());
        let entering = diverges.then(|| self.spread(&self.running_mask()));
        let staying = Operand::new(self.fresh("%v"), Scalar::Mask, true);
        let [phis, test, lap, end] = ["phis", "test", "lap", "end"].map(|prefix| self.fresh(prefix));
        let before = self.jump(&phis);

        self.open_block(&test);
        let has_laps_left = self.test("icmp slt", &index, &count);
        let is_counted = [instruction.args[1], body.yields[0]].iter().all(|go| self.ranges[go.index()].least == 1);
        let go = if is_counted { Operand::mask(true) } else { self.get(body.params[1]) };
        let mut lanes = self.infix("and", &has_laps_left, &go);
        let outer = self.running.clone();
        if diverges {
            lanes = self.infix("and", &lanes, &staying);
            self.running = Some(lanes.clone());
        }
        let goes_on = self.any(&lanes);
        statement!(self, "br i1 {goes_on}, label %{lap}, label %{end}");

        self.open_block(&lap);
        let yields = self.region(body);
        let next = |Carried { phi, position, is_kept, .. }: &Carried| {
            let yielded = self.spread_if(phi.is_varying, &yields[*position]);
            if *is_kept { self.select(&lanes, &yielded, phi) } else { yielded }
        };
        let next: Vec<Operand> = carried.iter().map(next).collect();
        let next_index = self.infix("add", &index, &Operand::int(1));
        let latch = self.jump(&phis);
        self.running = outer;

        self.open_block(&phis);
        self.phi(&index, [(&Operand::int(0), &before), (&next_index, &latch)]);
        if let Some(entering) = entering {
            self.phi(&staying, [(&entering, &before), (&lanes, &latch)]);
        }
        for (Carried { phi, first, .. }, next) in carried.iter().zip(&next) {
            self.phi(phi, [(first, &before), (next, &latch)]);
        }
        self.jump(&test);
        self.open_block(&end);
    }
}
