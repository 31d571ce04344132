//! What compiled code asks of its host: elementary functions, draws, the tape, records and calls. So they exist once, and
//! have the interpreter's bits. Arguments and results pass through the mailbox, in rows of 64-bit words.

use std::panic::Location;
use std::sync::Arc;

use num_traits::Float;

use super::control::GIVE_UP;
use super::writer::{Name, Operand, Writer, emit, statement};
use crate::interpreter::{CallSite, LANES, Launch, Recorded, has, lanes_of};
use crate::program::Instruction;
use crate::{Call, Callee, Condition, Draw, Function, Place, Scalar, Value};

/// The most scalars that one request puts on the tape, or takes off.
pub const MAILBOX_ROWS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Of the first two rows, in this many lanes.
    Function(Function, usize),
    /// The first row has the positions.
    Draw(Draw),
    /// This many rows.
    Push(usize),
    Pop(usize),
    /// The first two rows have the sides. The third has two words with a bit for each lane: whether the margin depends on the
    /// inputs, and the outcome.
    Record(Condition, u32),
    Call(CallRequest),
}

/// A call, which needs no mailbox: its arrays start at these entries of the memory.
#[derive(Clone, Copy, Debug)]
pub struct CallRequest {
    call: Call,
    place: Place,
    target: usize,
    source: usize,
}

impl Writer<'_> {
    fn request(&mut self, request: Request) {
        let lanes = self.bits(&self.running_mask());
        statement!(self, "call void %serve(ptr %host, i64 {}, i64 {lanes})", self.requests.len());
        self.requests.push(request);
    }

    fn mailbox_word(&mut self, row: usize, column: usize) -> Name {
        emit!(self, "getelementptr i64, ptr %mailbox, i64 {}", row * LANES + column)
    }

    fn put(&mut self, row: usize, value: &Operand) {
        let value = self.spread(value);
        let (element, words) = match value.scalar {
            Scalar::Real => ("double", self.cast("fpext", &value.name, [self.element(Scalar::Real), "double"], true)),
            Scalar::Int => ("i64", value.name),
            Scalar::Mask => {
                let truths = self.truths(&value);
                ("i64", self.cast("zext", &truths, ["i1", "i64"], true))
            }
        };
        let address = self.mailbox_word(row, 0);
        statement!(self, "store {} {words}, ptr {address}, align 8", self.vector(element));
    }

    fn take(&mut self, row: usize, scalar: Scalar, is_varying: bool) -> Operand {
        let address = self.mailbox_word(row, 0);
        let element = if scalar == Scalar::Real { "double" } else { "i64" };
        let words = emit!(self, "load {}, ptr {address}, align 8", self.shaped(element, is_varying));
        if scalar == Scalar::Mask {
            let truths = self.cast("trunc", &words, ["i64", "i1"], is_varying);
            return self.mask_from(truths, is_varying);
        }
        Operand::new(self.cast("fptrunc", &words, [element, self.element(scalar)], is_varying), scalar, is_varying)
    }

    pub fn function(&mut self, function: Function, args: &[Operand]) -> Operand {
        let is_varying = args.iter().any(|arg| arg.is_varying);
        // The host computes whole registers, and what an earlier request left in them might be slow.
        for (row, arg) in args.iter().enumerate() {
            self.put(row, arg);
        }
        self.request(Request::Function(function, if is_varying { self.shape.lanes } else { 1 }));
        self.take(0, Scalar::Real, is_varying)
    }

    pub fn draw(&mut self, draw: Draw, position: &Operand) -> Operand {
        self.put(0, position);
        self.request(Request::Draw(draw));
        self.take(0, Scalar::Real, true)
    }

    pub fn call_out(&mut self, call: Call, Instruction { args, place, .. }: &Instruction) {
        let [target, source] = [args[0], args[1]].map(|array| self.offsets[&array] / self.shape.real_bytes);
        let place = place.expect("the verifier has seen that a call has a place");
        self.request(Request::Call(CallRequest { call, place, target, source }));
        let flag = emit!(self, "load i8, ptr %faulty");
        let is_faulty = emit!(self, "icmp ne i8 {flag}, 0");
        self.leave_if(&is_faulty, GIVE_UP);
    }

    pub fn push(&mut self, pushes: &[Instruction]) {
        for (row, push) in pushes.iter().enumerate() {
            self.put(row, &self.get(push.args[0]));
        }
        self.request(Request::Push(pushes.len()));
    }

    pub fn pop(&mut self, pops: &[Instruction]) {
        self.request(Request::Pop(pops.len()));
        for (row, pop) in pops.iter().rev().enumerate() {
            let popped = self.take(row, self.program.type_of(pop.results[0]).scalar, true);
            self.set(pop.results[0], popped);
        }
    }

    pub fn record(&mut self, condition: Condition, args: &[Value]) {
        for (row, &side) in args.iter().skip(1).take(2).enumerate() {
            self.put(row, &self.get(side));
        }
        for (column, &mask) in args.iter().step_by(3).enumerate() {
            let bits = self.bits(&self.get(mask));
            let address = self.mailbox_word(2, column);
            statement!(self, "store i64 {bits}, ptr {address}");
        }
        self.request(Request::Record(condition, self.sources));
        self.sources += 1;
    }
}

/// Integers lie there as the bits of doubles.
#[derive(Debug)]
#[repr(align(64))]
pub struct Mailbox(pub [[f64; LANES]; MAILBOX_ROWS]);

/// What answers the requests of one group of samples.
pub struct Host<'a> {
    pub mailbox: Mailbox,
    /// Whether the results mean nothing, since the program is malformed, passed a limit on memory or had a call refused.
    pub is_faulty: bool,
    pub drew: bool,
    pub hidden_jump: Option<&'static Location<'static>>,
    pub requests: &'a [Request],
    pub callees: &'a [Arc<dyn Callee>],
    /// The memory of the code that runs, with its length in reals.
    pub memory: (*mut (), usize),
    pub launch: &'a Launch<'a>,
    /// These have an entry for each lane.
    pub streams: &'a mut [u64],
    pub tapes: &'a mut [Vec<f64>],
    pub records: &'a mut [Vec<Recorded>],
    /// The lanes that have a sample of their own. Nobody reads the records of the others.
    pub samples: u64,
    /// The scalars on all tapes, and the conditions in all records.
    pub taped: usize,
    pub recorded: usize,
}

impl Host<'_> {
    /// Answers a call for the lanes that have a bit in `running`. Spare lanes get the results of the last sample.
    pub fn call<T: Float>(&mut self, request: CallRequest, memory: &mut [T], running: u64) {
        let CallRequest { call: Call { callee, purpose }, place, target, source } = request;
        let callee = &*self.callees[callee];
        let lanes = self.streams.len();
        let running = if self.is_faulty { 0 } else { running & self.samples };
        let Ok(findings) = CallSite { callee, purpose, place, target, source, lanes }.run(memory, running) else {
            self.is_faulty = true;
            return;
        };
        let last = self.samples.ilog2() as usize;
        for row in memory[target..].chunks_mut(lanes).take(purpose.lengths(callee)[0]) {
            let result = row[last];
            row[last..].fill(result);
        }
        self.hidden_jump = self.hidden_jump.into_iter().chain(findings.hidden_jump).min();
        for (lane, record) in lanes_of(running).zip(findings.records) {
            self.recorded += record.len();
            self.records[lane].extend(record);
        }
        self.is_faulty |= self.recorded > self.launch.most_recorded;
    }

    /// Answers any other request in the same way.
    pub fn serve(&mut self, index: usize, running: u64) {
        let [first, second, third, ..] = &mut self.mailbox.0;
        match self.requests[index] {
            Request::Function(function, lanes) => self.launch.library.function(function, first, second, lanes),
            Request::Draw(draw) => {
                let lanes = self.streams.len();
                let mut positions = [0; LANES];
                positions.iter_mut().zip(&first[..lanes]).for_each(|(position, word)| *position = word.to_bits());
                self.launch.library.draw(draw, self.streams, &positions[..lanes], &mut first[..lanes]);
                self.drew = true;
            }
            Request::Call(_) => unreachable!("a call needs the memory"),
            Request::Push(rows) => self.push(rows, running),
            Request::Pop(rows) => self.pop(rows, running),
            Request::Record(condition, source) => {
                let running = running & self.samples;
                self.recorded += running.count_ones() as usize;
                self.is_faulty |= self.recorded > self.launch.most_recorded;
                let [depends, holds] = [third[0], third[1]].map(f64::to_bits);
                for lane in lanes_of(if self.is_faulty { 0 } else { running }) {
                    let sides = [first[lane], second[lane]];
                    self.records[lane].push(Recorded::new(
                        condition,
                        source,
                        sides,
                        has(holds, lane),
                        has(depends, lane),
                    ));
                }
            }
        }
    }

    fn push(&mut self, rows: usize, running: u64) {
        self.taped += rows * running.count_ones() as usize;
        self.is_faulty |= self.taped > self.launch.most_taped;
        for lane in lanes_of(if self.is_faulty { 0 } else { running }) {
            self.tapes[lane].extend(self.mailbox.0[..rows].iter().map(|row| row[lane]));
        }
    }

    /// After a fault it gives zeros, which end the loops of a sweep at once.
    fn pop(&mut self, rows: usize, running: u64) {
        let mailbox = &mut self.mailbox.0[..rows];
        for lane in lanes_of(running) {
            let tape = &mut self.tapes[lane];
            self.is_faulty |= tape.len() < rows;
            if self.is_faulty {
                return mailbox.fill([0.0; LANES]);
            }
            let left = tape.len() - rows;
            mailbox.iter_mut().zip(&tape[left..]).for_each(|(row, &word)| row[lane] = word);
            tape.truncate(left);
            self.taped -= rows;
        }
    }
}
