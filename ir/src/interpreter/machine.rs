//! Running the steps on one block of samples.

use std::ops::Range;

use num_traits::Float;

use super::calls::CallSite;
use super::code::{Code, Compute, Register, Step};
use super::registers::{Mask, Registers, convert, has, lanes_of};
use super::{Failure, Fault, LANES, Launch, Recorded, Results};
use crate::{Binary, Call, Cause, Comparison, Condition, Draw, Error, Function, Op, Parameter, Reason, Scalar, Unary};

/// Repeats `$body` with `$op` as each of the constants, so that no lane has to look at the operation.
macro_rules! specialized {
    ($op:ident in [$($constant:path),*] => $body:expr) => {
        match $op {
            $($constant => {
                let $op = $constant;
                $body
            })*
        }
    };
}

pub struct Machine<'a, T> {
    code: &'a Code,
    launch: &'a Launch<'a>,
    results: &'a mut Results,
    registers: Registers<T>,
    tapes: Vec<Vec<u64>>,
    /// The scalars on all tapes, and the conditions in all records of the block.
    taped: usize,
    recorded: usize,
    block: Range<usize>,
    /// The step after the one that runs.
    next: usize,
    running: Mask,
    /// The lanes before the first that failed.
    alive: Mask,
    failure: Option<Failure>,
}

impl<'a, T: Float> Machine<'a, T> {
    pub fn new(code: &'a Code, launch: &'a Launch<'a>, results: &'a mut Results, lanes: usize) -> Self {
        Self {
            code,
            launch,
            results,
            registers: Registers::new(code.sizes, lanes),
            tapes: vec![Vec::new(); lanes],
            taped: 0,
            recorded: 0,
            block: 0..0,
            next: 0,
            running: 0,
            alive: 0,
            failure: None,
        }
    }

    #[inline(always)]
    pub fn run(&mut self, block: Range<usize>) -> Result<(), Failure> {
        self.start(block);
        while let Some(step) = self.code.steps.get(self.next) {
            self.next += 1;
            self.step(step);
        }
        self.finish()
    }

    fn start(&mut self, block: Range<usize>) {
        self.registers.narrow(block.len());
        self.tapes.iter_mut().for_each(Vec::clear);
        self.results.records.iter_mut().skip(block.start).take(LANES).for_each(Vec::clear);
        self.taped = 0;
        self.recorded = 0;
        self.next = 0;
        self.alive = Mask::MAX >> (LANES - block.len());
        self.running = self.alive;
        self.block = block;
    }

    fn finish(&mut self) -> Result<(), Failure> {
        for (&register, row) in self.code.outputs.iter().zip(self.results.outputs.chunks_mut(self.launch.streams.len()))
        {
            let lanes = self.registers.reals.row(register);
            row[self.block.clone()].iter_mut().zip(lanes).for_each(|(output, &lane)| *output = convert(lane));
        }
        self.failure.take().map_or(Ok(()), Err)
    }

    #[inline(always)]
    fn step(&mut self, step: &Step) {
        match *step {
            Step::Compute(ref compute) => self.compute(compute),
            Step::Merge { scalar, to, from, among } => {
                let is_partial = among.is_some_and(|among| self.registers.masks[among] & self.alive != self.running);
                self.registers.copy(scalar, to, from, if is_partial { self.running } else { Mask::MAX });
            }
            Step::Save(among) => self.registers.masks[among] = self.running,
            Step::Restore(among) => self.running = self.registers.masks[among] & self.alive,
            Step::Arm { among, on, holds, end } => {
                let on = self.registers.masks[on];
                self.enter(among, if holds { on } else { !on }, end);
            }
            Step::Lap { among, index, count, go, end } => {
                let has_laps_left = self.compare_integers(Comparison::Less, index, count);
                self.enter(among, has_laps_left & self.registers.masks[go], end);
            }
            Step::Again { index, start } => {
                self.registers.integers.share(index, self.registers.integers.get(index, 0) + 1);
                self.next = start;
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, among: Register, on: Mask, end: usize) {
        self.running = self.registers.masks[among] & on & self.alive;
        if self.running == 0 {
            self.next = end;
        }
    }

    #[inline(always)]
    fn compute(&mut self, compute: &Compute) {
        let Compute { op, scalar, args: [a, b, c, _], result, extra } = *compute;
        let Registers { reals, integers, masks } = &mut self.registers;
        match op {
            Op::Real(bits) => reals.row_mut(result).fill(convert(f64::from_bits(bits))),
            Op::Int(value) => integers.share(result, value),
            Op::Mask(holds) => masks[result] = if holds { Mask::MAX } else { 0 },
            Op::Parameter(Parameter::LapLimit) => {
                integers.share(result, self.launch.lap_limit.try_into().unwrap_or(i64::MAX));
            }
            Op::Parameter(Parameter::Direction) => integers.share(result, self.launch.direction as i64),
            Op::Input => self.input(result, a),
            Op::RealData | Op::IntData => self.data(op, result, a),
            Op::Draw(draw) => self.draw(draw, result, a),

            Op::Unary(op) => specialized!(op in [Unary::Neg, Unary::Abs, Unary::Sqrt, Unary::Floor] => {
                reals.combine(result, a, a, #[inline(always)] |_, x, _| op.apply(x));
            }),
            Op::Binary(op) => {
                specialized!(op in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::GuardedMul] => {
                    reals.combine(result, a, b, #[inline(always)] |_, x, y| op.apply(x, y));
                })
            }
            Op::Function(function) => self.function(function, result, a, b),
            Op::Integer(op) => match integers.shared(a).zip(integers.shared(b)) {
                Some((a, b)) => integers.share(result, op.apply(a, b)),
                None => integers.rows(&[a, b], Some(result)).combine(result, a, b, |_, a, b| op.apply(a, b)),
            },
            Op::Compare(op) if scalar == Scalar::Int => self.registers.masks[result] = self.compare_integers(op, a, b),
            Op::Compare(op) => specialized!(op in [Comparison::Less, Comparison::LessEq, Comparison::Equal] => {
                masks[result] = reals.test(a, b, #[inline(always)] |x, y| op.holds(x, y));
            }),
            Op::And => masks[result] = masks[a] & masks[b],
            Op::Or => masks[result] = masks[a] | masks[b],
            Op::Not => masks[result] = !masks[a],
            Op::Select => self.select(scalar, result, self.registers.masks[a], b, c),
            Op::ToInt | Op::ToReal => self.cast(op, result, a),
            Op::Detach | Op::Depend | Op::Hold => self.registers.copy(Scalar::Real, result, a, Mask::MAX),

            Op::Array(scalar, len) => self.registers.clear(scalar, result, len),
            Op::Load => match self.shared_index(b, extra) {
                Some(index) => self.registers.copy(scalar, result, a + index, Mask::MAX),
                None => self.load(compute),
            },
            Op::Store => match self.shared_index(b, extra) {
                Some(index) => {
                    let mask = if self.running == self.alive { Mask::MAX } else { self.running };
                    self.registers.copy(scalar, a + index, c, mask);
                }
                None => self.store(compute),
            },
            Op::Call(call) => self.call(call, a, b),
            Op::Push => self.push(scalar, a),
            Op::Pop(scalar) => self.pop(scalar, result),
            Op::Fail => self.fail_for_reason(self.registers.masks[a], b),
            Op::Record(condition) => self.record(condition, compute),
            // `Code` has other steps for what is nested, and `expand` has removed the block operations.
            Op::Mark(_) | Op::Score | Op::Block { .. } | Op::If | Op::Loop => {}
        }
    }

    #[inline(always)]
    fn compare_integers(&mut self, op: Comparison, a: Register, b: Register) -> Mask {
        let integers = &mut self.registers.integers;
        match integers.shared(a).zip(integers.shared(b)) {
            Some((a, b)) => {
                if op.holds(a, b) {
                    Mask::MAX
                } else {
                    0
                }
            }
            None => integers.rows(&[a, b], None).test(a, b, |a, b| op.holds(a, b)),
        }
    }

    #[inline(always)]
    fn select(&mut self, scalar: Scalar, result: Register, on: Mask, yes: Register, no: Register) {
        if on & self.running == self.running {
            return self.registers.copy(scalar, result, yes, Mask::MAX);
        }
        self.registers.copy(scalar, result, no, Mask::MAX);
        if on & self.running != 0 {
            self.registers.copy(scalar, result, yes, on);
        }
    }

    /// The index that all lanes share, if there is one and it is in range.
    #[inline(always)]
    fn shared_index(&self, register: Register, len: usize) -> Option<usize> {
        self.registers.integers.shared(register).map(|index| index as usize).filter(|&index| index < len)
    }
}

/// The operations that go lane by lane, or call the library.
impl<T: Float> Machine<'_, T> {
    /// Ends a lane, and those after it, whose results nobody will read.
    #[cold]
    fn fail(&mut self, lane: usize, fault: Fault) {
        self.alive &= (1 << lane) - 1;
        self.running &= self.alive;
        self.failure = Some(Failure { sample: self.block.start + lane, fault });
    }

    fn error(&self, message: String) -> Error {
        Error::new(message, self.code.places[self.next - 1])
    }

    /// Calls `visit` with each running lane and its index, which must be below `len`.
    fn each_index(&mut self, register: Register, len: usize, mut visit: impl FnMut(&mut Self, usize, usize)) {
        for lane in lanes_of(self.running) {
            let index = self.registers.integers.get(register, lane);
            if index as usize >= len {
                let error = self.error(format!("the index {index} is out of range for {len} entries"));
                return self.fail(lane, Fault::Malformed(error));
            }
            visit(self, lane, index as usize);
        }
    }

    fn settle(&mut self, scalar: Scalar, register: Register) {
        if scalar == Scalar::Int {
            self.registers.integers.settle(register, self.running);
        }
    }

    fn input(&mut self, result: Register, index: Register) {
        let Launch { points, stride, .. } = *self.launch;
        let first = self.block.start;
        if let Some(j) = self.shared_index(index, self.code.inputs) {
            let coordinates = &points[j * stride..][self.block.clone()];
            return self
                .registers
                .reals
                .row_mut(result)
                .iter_mut()
                .zip(coordinates)
                .for_each(|(x, &y)| *x = convert(y));
        }
        self.each_index(index, self.code.inputs, |machine, lane, j| {
            machine.registers.reals.row_mut(result)[lane] = convert(points[j * stride + first + lane]);
        });
    }

    fn data(&mut self, op: Op, result: Register, index: Register) {
        let data = &*self.code.data;
        let is_real = op == Op::RealData;
        let len = if is_real { data.reals.len() } else { data.integers.len() };
        match self.shared_index(index, len) {
            Some(index) if is_real => self.registers.reals.row_mut(result).fill(convert(data.reals[index])),
            Some(index) => self.registers.integers.share(result, data.integers[index].into()),
            None if is_real => self.each_index(index, len, |machine, lane, index| {
                machine.registers.reals.row_mut(result)[lane] = convert(data.reals[index]);
            }),
            None => self.each_index(index, len, |machine, lane, index| {
                machine.registers.set_word(Scalar::Int, result, lane, i64::from(data.integers[index]).cast_unsigned());
            }),
        }
    }

    fn load(&mut self, &Compute { scalar, args: [array, index, ..], result, extra: len, .. }: &Compute) {
        self.each_index(index, len, |Self { registers, .. }, lane, index| {
            registers.set_word(scalar, result, lane, registers.word(scalar, array + index, lane));
        });
    }

    fn store(&mut self, &Compute { scalar, args: [array, index, value, _], extra: len, .. }: &Compute) {
        self.each_index(index, len, |Self { registers, .. }, lane, index| {
            registers.set_word(scalar, array + index, lane, registers.word(scalar, value, lane));
        });
    }

    fn cast(&mut self, op: Op, result: Register, from: Register) {
        let Registers { reals, integers, .. } = &mut self.registers;
        if op == Op::ToReal {
            let lanes = reals.row_mut(result).iter_mut().enumerate();
            return lanes.for_each(|(lane, real)| *real = convert(integers.get(from, lane) as f64));
        }
        let lanes = integers.rows(&[], Some(result)).row_mut(result).iter_mut().zip(reals.row(from));
        lanes.for_each(|(integer, &real)| *integer = convert::<T, f64>(real) as i64);
        self.settle(Scalar::Int, result);
    }

    fn doubles(&self, register: Register) -> [f64; LANES] {
        let mut doubles = [0.0; LANES];
        doubles.iter_mut().zip(self.registers.reals.row(register)).for_each(|(double, &real)| *double = convert(real));
        doubles
    }

    fn set_doubles(&mut self, register: Register, doubles: &[f64; LANES]) {
        self.registers
            .reals
            .row_mut(register)
            .iter_mut()
            .zip(doubles)
            .for_each(|(real, &double)| *real = convert(double));
    }

    fn function(&mut self, function: Function, result: Register, x: Register, y: Register) {
        let mut values = self.doubles(x);
        self.launch.library.function(function, &mut values, &self.doubles(y), self.block.len());
        self.set_doubles(result, &values);
    }

    fn draw(&mut self, draw: Draw, result: Register, position: Register) {
        let lanes = self.block.len();
        let mut positions = [0; LANES];
        (0..lanes).for_each(|lane| positions[lane] = self.registers.word(Scalar::Int, position, lane));
        let mut values = [0.0; LANES];
        let streams = &self.launch.streams[self.block.clone()];
        self.launch.library.draw(draw, streams, &positions[..lanes], &mut values[..lanes]);
        self.set_doubles(result, &values);
        self.results.drew = true;
    }

    /// After a refusal it asks again for the lanes before that one.
    fn call(&mut self, Call { callee, purpose }: Call, target: Register, source: Register) {
        let callee = &*self.code.data.callees[callee];
        let place = self.code.places[self.next - 1].expect("the verifier has seen that a call has a place");
        let findings = loop {
            let (memory, lanes) = self.registers.reals.all_mut();
            let site = CallSite { callee, purpose, place, target: target * lanes, source: source * lanes, lanes };
            match site.run(memory, self.running) {
                Ok(findings) => break findings,
                Err(refusal) => {
                    self.fail(refusal.point, Fault::Reason(Reason { cause: Cause::Message(refusal.message), place }));
                }
            }
        };
        self.results.note_hidden_jump(findings.hidden_jump);
        for (lane, record) in lanes_of(self.running).zip(findings.records) {
            self.recorded += record.len();
            self.results.records[self.block.start + lane].extend(record);
        }
        self.check_memory(self.recorded, self.launch.most_recorded, "conditions");
    }

    fn push(&mut self, scalar: Scalar, value: Register) {
        lanes_of(self.running).for_each(|lane| self.tapes[lane].push(self.registers.word(scalar, value, lane)));
        self.taped += self.running.count_ones() as usize;
        self.check_memory(self.taped, self.launch.most_taped, "scalars on its tape");
    }

    fn pop(&mut self, scalar: Scalar, result: Register) {
        for lane in lanes_of(self.running) {
            let Some(word) = self.tapes[lane].pop() else {
                return self.fail(lane, Fault::Malformed(self.error("the tape is empty".into())));
            };
            self.taped -= 1;
            self.registers.set_word(scalar, result, lane, if scalar == Scalar::Mask { word & 1 } else { word });
        }
        self.settle(scalar, result);
    }

    fn record(&mut self, condition: Condition, &Compute { args, extra: source, .. }: &Compute) {
        let Registers { reals, masks, .. } = &self.registers;
        let [depends, left, right, outcome] = args;
        let outcomes = if condition == Condition::Comparison { masks[outcome] } else { 0 };
        for lane in lanes_of(self.running) {
            let side = |register| convert(reals.row(register)[lane]);
            let sides = [side(left), if condition == Condition::Comparison { side(right) } else { 0.0 }];
            let recorded =
                Recorded::new(condition, source as u32, sides, has(outcomes, lane), has(masks[depends], lane));
            self.results.records[self.block.start + lane].push(recorded);
        }
        self.recorded += self.running.count_ones() as usize;
        self.check_memory(self.recorded, self.launch.most_recorded, "conditions");
    }

    fn check_memory(&mut self, used: usize, limit: usize, what: &str) {
        if used > limit && self.alive != 0 {
            self.fail(0, Fault::Memory(self.error(format!("a sample passed the limit of {limit} {what}"))));
        }
    }

    #[inline(always)]
    fn fail_for_reason(&mut self, on: Mask, reason: Register) {
        let Some(lane) = lanes_of(on & self.running).next() else { return };
        let index = self.registers.integers.get(reason, lane);
        let fault = match self.code.data.reasons.get(index as usize) {
            Some(reason) => Fault::Reason(reason.clone()),
            None => Fault::Malformed(self.error(format!("there is no reason number {index}"))),
        };
        self.fail(lane, fault);
    }
}
