//! Compiling a program, and calling its code on one group of samples after another.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use num_traits::Float;

use super::control::{FINISHED, PASSED_LAP_LIMIT};
use super::memory::ALIGNMENT;
use super::requests::{Host, MAILBOX_ROWS, Mailbox, Request};
use super::writer::{Shape, Writer};
use super::{Compiler, MachineCode};
use crate::interpreter::{BLOCK_MEMORY, Failure, Fault, LANES, Launch, Recorded, Results, convert};
use crate::{Data, Error, Op, Program};

/// The parameters of the compiled function, as LLVM and as Rust spell them.
const PARAMETERS: &str = "ptr %memory, ptr %mailbox, ptr %faulty, ptr %host, ptr %serve, ptr %integers, ptr %reals, \
                          i64 %lap_limit, i64 %direction";
type Entry<T> = unsafe extern "C" fn(
    *mut T,
    *mut Mailbox,
    *mut bool,
    *mut Host<'_>,
    Serve,
    *const i32,
    *const f64,
    i64,
    i64,
) -> u64;
type Serve = unsafe extern "C" fn(*mut Host<'_>, u64, u64);

/// How many registers hold one value. Two hide latency. Four share the cost of a request among more lanes, but spill more,
/// and take about 1.6 times as long to compile.
fn registers_per_value(program: &Program) -> usize {
    /// A request costs about as much as this many other instructions.
    const REQUEST_COST: usize = 50;
    let requests = program.count(|op| matches!(op, Op::Function(_) | Op::Draw(_)));
    if requests * REQUEST_COST > program.count(|op| !op.is_constant()) { 4 } else { 2 }
}

/// What spilled registers may take of a thread's stack, which may have only 2 MiB.
const MOST_SPILLED_BYTES: usize = 1 << 19;
/// With more values alive at once, not even four lanes would fit in that.
pub const MOST_LIVE_SCALARS: usize = MOST_SPILLED_BYTES / (4 * size_of::<f64>());

/// A lane's tape or record of more bytes than this is freed after its launch.
const MOST_KEPT_BYTES: usize = 1 << 19;

/// A program as machine code, for reals of the type `T`.
#[derive(Debug)]
pub struct Kernel<T> {
    code: MachineCode,
    lanes: usize,
    inputs: usize,
    /// The length of the memory and the start of each output's row there, counted in reals.
    memory: usize,
    outputs: Vec<usize>,
    requests: Vec<Request>,
    records: bool,
    data: Arc<Data>,
    /// Those that no thread is using.
    workspaces: Mutex<Vec<Workspace<T>>>,
}

#[derive(Debug)]
struct Workspace<T> {
    memory: Vec<T>,
    tapes: Vec<Vec<f64>>,
    records: Vec<Vec<Recorded>>,
}

/// Runs a launch as [`Interpreter::run`](crate::interpreter::Interpreter::run) does.
type Interpret<'a> = &'a dyn Fn(&Launch<'_>, &mut Results) -> Result<(), Failure>;

enum Outcome {
    Finished,
    /// It met a failure or a limit.
    GaveUp,
    /// No earlier sample had failed by then.
    PassedLapLimit(Failure),
}

impl<T: Float> Kernel<T> {
    /// Compiles a program without block operations, for a CPU whose vector registers have `register_bytes`. It needs
    /// `live_scalars` values at once, and that should be at most [`MOST_LIVE_SCALARS`].
    pub fn new(
        program: &Program,
        live_scalars: usize,
        register_bytes: usize,
        compiler: &dyn Compiler,
    ) -> Result<Self, Error> {
        let real_bytes = const {
            assert!(matches!(size_of::<T>(), 4 | 8));
            size_of::<T>()
        };
        let mut entries = program.inputs;
        program.body.walk(&mut |instruction| entries += if let Op::Array(_, len) = instruction.op { len } else { 0 });
        let wanted = registers_per_value(program) * register_bytes / real_bytes;
        let fitting = (BLOCK_MEMORY / entries.max(1)).min(MOST_SPILLED_BYTES / size_of::<f64>() / live_scalars.max(1));
        let lanes = 1 << wanted.min(fitting).clamp(1, LANES).ilog2();

        let mut writer = Writer::new(program, Shape { lanes, real_bytes, register_bytes });
        let outputs = writer.body().into_iter().map(|offset| offset / real_bytes).collect();
        let code = compiler.compile(&writer.module(PARAMETERS));
        Ok(Self {
            code: code.map_err(|cause| Error::new(format!("LLVM could not compile it: {cause}"), None))?,
            lanes,
            inputs: program.inputs,
            memory: writer.most_memory / real_bytes,
            outputs,
            requests: writer.requests,
            records: program.records(),
            data: program.data.clone(),
            workspaces: Mutex::default(),
        })
    }

    /// Gives what `interpret` would, which must run the same program. That runs each group in which a sample fails.
    ///
    /// # Panics
    /// If the launch lacks a coordinate.
    #[inline(always)]
    pub fn run(&self, launch: &Launch<'_>, results: &mut Results, interpret: Interpret<'_>) -> Result<(), Failure> {
        let samples = launch.streams.len();
        results.prepare(samples, self.outputs.len(), self.records);
        let workspaces = || self.workspaces.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = workspaces().pop();
        let mut workspace = spare.unwrap_or_else(|| Workspace {
            memory: vec![T::zero(); self.memory + ALIGNMENT / size_of::<T>()],
            tapes: vec![Vec::new(); self.lanes],
            records: vec![Vec::new(); self.lanes],
        });
        let mut streams = [0; LANES];
        let mut host = Host {
            mailbox: Mailbox([[0.0; LANES]; MAILBOX_ROWS]),
            is_faulty: false,
            drew: false,
            hidden_jump: None,
            requests: &self.requests,
            callees: &self.data.callees,
            memory: (std::ptr::null_mut(), 0),
            launch,
            streams: &mut streams[..self.lanes],
            tapes: &mut workspace.tapes,
            records: &mut workspace.records,
            samples: 0,
            taped: 0,
            recorded: 0,
        };
        let start = workspace.memory.as_ptr().addr().wrapping_neg() % ALIGNMENT / size_of::<T>();
        let memory = &mut workspace.memory[start..][..self.memory];

        let mut outcome = Ok(());
        let mut next = 0;
        let mut end = samples;
        while next < end {
            let group = next..end.min(next + self.lanes);
            match self.run_group(group.clone(), &mut host, memory, results) {
                Outcome::Finished => next = group.end,
                Outcome::GaveUp => {
                    next = group.end;
                    if let Err(failure) = interpret_group(group, launch, results, interpret) {
                        outcome = Err(failure);
                        break;
                    }
                }
                // The samples before it have still to finish, or to fail.
                Outcome::PassedLapLimit(failure) => {
                    end = failure.sample;
                    outcome = Err(failure);
                }
            }
        }
        results.drew |= host.drew;
        results.note_hidden_jump(host.hidden_jump);
        free_if_long(&mut workspace.tapes);
        free_if_long(&mut workspace.records);
        workspaces().push(workspace);
        outcome
    }

    /// Lanes after the group's repeat its last sample, so that code outside branches needs no mask.
    #[inline(always)]
    fn run_group(&self, group: Range<usize>, host: &mut Host<'_>, memory: &mut [T], results: &mut Results) -> Outcome {
        let launch = host.launch;
        for (j, row) in memory.chunks_exact_mut(self.lanes).take(self.inputs).enumerate() {
            fill_lanes(row, &launch.points[j * launch.stride..][group.clone()], convert);
        }
        fill_lanes(host.streams, &launch.streams[group.clone()], |stream| stream);
        host.tapes.iter_mut().for_each(Vec::clear);
        host.records.iter_mut().for_each(Vec::clear);
        host.samples = u64::MAX >> (LANES - group.len());
        host.taped = 0;
        host.recorded = 0;
        host.is_faulty = false;

        let status = self.call(host, memory);
        if host.is_faulty || status != FINISHED && status < PASSED_LAP_LIMIT {
            return Outcome::GaveUp;
        }
        if status >= PASSED_LAP_LIMIT {
            let sample = group.start + host.mailbox.0[0][0].to_bits().trailing_zeros() as usize;
            let reason = self.data.reasons[(status - PASSED_LAP_LIMIT) as usize].clone();
            return Outcome::PassedLapLimit(Failure { sample, fault: Fault::Reason(reason) });
        }
        for (&start, row) in self.outputs.iter().zip(results.outputs.chunks_mut(launch.streams.len())) {
            row[group.clone()].iter_mut().zip(&memory[start..]).for_each(|(output, &lane)| *output = convert(lane));
        }
        for (record, own) in results.records.iter_mut().skip(group.start).take(group.len()).zip(&*host.records) {
            record.clone_from(own);
        }
        Outcome::Finished
    }

    #[expect(unsafe_code, reason = "it calls code that was made at run time")]
    fn call(&self, host: &mut Host<'_>, memory: &mut [T]) -> u64 {
        unsafe extern "C" fn serve<T: Float>(host: *mut Host<'_>, request: u64, running: u64) {
            // SAFETY: the code passes back the pointer that it was given, and does nothing until this returns.
            let host = unsafe { &mut *host };
            let Request::Call(call) = host.requests[request as usize] else {
                return host.serve(request as usize, running);
            };
            // SAFETY: this is the memory that the code was given, and nothing else reaches it until this returns.
            let memory = unsafe { std::slice::from_raw_parts_mut(host.memory.0.cast::<T>(), host.memory.1) };
            host.call(call, memory, running);
        }
        assert_eq!(memory.len(), self.memory);
        // A lane that must not reach the data reads their first entry.
        let integers = self.data.integers.first().map_or(&[0][..], |_| &self.data.integers).as_ptr();
        let reals = self.data.reals.first().map_or(&[0.0][..], |_| &self.data.reals).as_ptr();
        let lap_limit = host.launch.lap_limit.try_into().unwrap_or(i64::MAX);
        let direction = host.launch.direction as i64;
        let memory = memory.as_mut_ptr();
        host.memory = (memory.cast(), self.memory);
        let host: *mut Host<'_> = host;
        // SAFETY: `MachineCode` vouches that this is the function that `new` wrote, which has these parameters. It keeps
        // within the mailbox, the data and a memory of this length, since it checks each index that may be out of range.
        unsafe {
            let entry = std::mem::transmute::<usize, Entry<T>>(self.code.address());
            let mailbox = &raw mut (*host).mailbox;
            let faulty = &raw mut (*host).is_faulty;
            entry(memory, mailbox, faulty, host, serve::<T>, integers, reals, lap_limit, direction)
        }
    }
}

fn free_if_long<E>(lists: &mut [Vec<E>]) {
    lists
        .iter_mut()
        .filter(|list| list.capacity() * size_of::<E>() > MOST_KEPT_BYTES)
        .for_each(|list| *list = Vec::new());
}

#[inline(always)]
fn fill_lanes<From: Copy, To: Copy>(lanes: &mut [To], samples: &[From], convert: impl Fn(From) -> To) {
    let (own, rest) = lanes.split_at_mut(samples.len());
    own.iter_mut().zip(samples).for_each(|(lane, &sample)| *lane = convert(sample));
    rest.fill(own[own.len() - 1]);
}

#[cold]
fn interpret_group(
    group: Range<usize>,
    launch: &Launch<'_>,
    results: &mut Results,
    interpret: Interpret<'_>,
) -> Result<(), Failure> {
    let points = launch.points.get(group.start..).unwrap_or_default();
    let mut part = Results::default();
    let outcome = interpret(&Launch { points, streams: &launch.streams[group.clone()], ..*launch }, &mut part);
    for (row, part) in results.outputs.chunks_mut(launch.streams.len()).zip(part.outputs.chunks(group.len())) {
        row[group.clone()].copy_from_slice(part);
    }
    results.records.iter_mut().skip(group.start).zip(part.records).for_each(|(record, part)| *record = part);
    results.drew |= part.drew;
    results.note_hidden_jump(part.hidden_jump);
    outcome.map_err(|failure| Failure { sample: group.start + failure.sample, ..failure })
}
