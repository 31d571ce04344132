//! Checkpointing of step loops in reverse mode.
//!
//! A step borrows data that is gone once the loss has returned, so a loop cannot be replayed from the backward sweep.
//! Instead the loss is run again, once for each loop. The first run stores the loop's state every `√n` steps, and tapes
//! only what is outside it. When a later run reaches its loop, it tapes and sweeps one segment at a time, from the last
//! to the first, and then sweeps the code before the loop. All other loops jump to their stored final state.

use std::any::Any;

use super::kernels::each_step;
use super::reverse::Reverse;
use super::tape::{self, CONSTANT, Tape, accumulate};
use crate::backend::{Machine, Packed};
use crate::session::{self, Streams};
use crate::{Real, Select};

/// Shorter loops are taped whole.
const LEAST_STEPS: usize = 64;
/// So are loops of fewer steps than this, if their first step promises a tape of at most that many bytes.
const LIGHT_LOOP: (usize, usize) = (256, 1 << 20);
/// Each loop costs one more run of the code outside the loops, so further ones are taped whole.
const MOST_LOOPS: usize = 16;

/// The checkpoints of one run.
pub struct Checkpoints<P> {
    loops: Vec<Loop<P>>,
    /// How many checkpointed loops this run has passed.
    passed: usize,
    /// The loop that this run replays, unless it is the first run.
    replaying: Option<usize>,
    /// Whether a checkpointed loop encloses the running code.
    inside: bool,
    /// The adjoints of the inputs, summed over the runs so far.
    gradient: Vec<P>,
}

struct Loop<P> {
    /// A `Vec<(S, Streams)>`: the state before each segment, and at the end.
    states: Option<Box<dyn Any>>,
    /// The numbers of the final state are leaves, from this node on.
    first_leaf: usize,
    adjoints: Vec<P>,
}

impl<P> Default for Checkpoints<P> {
    fn default() -> Self {
        Self { loops: Vec::new(), passed: 0, replaying: None, inside: false, gradient: Vec::new() }
    }
}

impl<P> Checkpoints<P> {
    pub fn restart(&mut self) {
        self.loops.clear();
        (self.passed, self.replaying, self.inside) = (0, None, false);
    }

    /// Tapes the loops of this run whole, so that a number from inside one can be differentiated afterwards.
    pub fn forgo(&mut self) {
        self.inside = true;
    }

    pub fn gradient(&self) -> &[P] {
        &self.gradient
    }
}

/// Sweeps the seeded tape, and returns how many loops are left to replay.
#[inline(always)]
pub fn begin_gradient<P: Machine>(tape: &mut Tape<P>, inputs: usize) -> usize {
    let zero = P::splat(0.0);
    let checkpoints = &mut tape.checkpoints;
    checkpoints.gradient.clear();
    checkpoints.gradient.resize(inputs, zero);
    checkpoints.loops.iter_mut().for_each(|stored| stored.adjoints.fill(zero));
    let loops = checkpoints.loops.len();
    collect(tape, loops);
    loops
}

#[inline(always)]
pub fn begin_replay<P: Machine>(tape: &mut Tape<P>, index: usize, inputs: usize) {
    tape.restart(inputs);
    (tape.checkpoints.passed, tape.checkpoints.replaying) = (0, Some(index));
}

/// Sweeps the whole tape, and collects the adjoints of the inputs and of the results of the first `loops` loops.
#[inline(always)]
fn collect<P: Machine>(tape: &mut Tape<P>, loops: usize) {
    let mut checkpoints = std::mem::take(&mut tape.checkpoints);
    tape.sweep(1 + checkpoints.gradient.len());
    let results = checkpoints.loops[..loops].iter_mut().map(|stored| (stored.first_leaf, &mut stored.adjoints));
    for (first, sums) in results.chain([(1, &mut checkpoints.gradient)]) {
        for (node, sum) in (first..).zip(sums) {
            accumulate(sum, tape.take(node));
        }
    }
    tape.forget_adjoints(0);
    tape.checkpoints = checkpoints;
}

/// Makes each number of `state` a new leaf. Returns the first leaf and their count.
fn make_leaves<P: Packed>(state: &mut impl Select<Reverse<P>>) -> (usize, usize) {
    let first = tape::with(|tape: &mut Tape<P>| tape.len());
    let mut count = 0;
    state.visit(&mut |x: &mut Real<Reverse<P>>| {
        x.0.tangent.0 = (first + count) as u32;
        count += 1;
    });
    tape::with(|tape: &mut Tape<P>| tape.leaves(count));
    (first, count)
}

#[inline(always)]
fn checkpoints<P: Machine, T>(f: impl FnOnce(&mut Checkpoints<P>) -> T) -> T {
    tape::with(|tape: &mut Tape<P>| f(&mut tape.checkpoints))
}

#[inline(never)]
pub fn steps<P: Packed, S: Select<Reverse<P>> + 'static>(count: usize, state: &mut S, step: &dyn Fn(usize, &mut S)) {
    let (index, replaying, inside) = checkpoints::<P, _>(|all| (all.passed, all.replaying, all.inside));
    if inside || count < LEAST_STEPS || index >= MOST_LOOPS {
        return each_step::<Reverse<P>, S>(0..count, state, &step);
    }
    checkpoints::<P, _>(|all| all.inside = true);
    let taped = usize::from(count < LIGHT_LOOP.0);
    if taped == 1 {
        let bytes = || tape::with(|tape: &mut Tape<P>| tape.bytes());
        let before = bytes();
        step(0, state);
        if (bytes() - before) * count <= LIGHT_LOOP.1 {
            each_step::<Reverse<P>, S>(1..count, state, &step);
            return checkpoints::<P, _>(|all| all.inside = false);
        }
    }
    let (count, step) = (count - taped, &|index: usize, state: &mut S| step(index + taped, state));
    let states = if replaying.is_none() {
        Box::new(record::<P, S>(count, state, step))
    } else {
        let stored = checkpoints::<P, _>(|all| all.loops.get_mut(index)?.states.take());
        let states = stored.and_then(|states| states.downcast::<Vec<(S, Streams)>>().ok());
        states.expect("the loss took another path when it was run again on the same point; it must be a pure function")
    };
    if replaying == Some(index) {
        replay::<P, S>(index, count, state, &states, step);
    }
    if let Some((last, streams)) = states.last() {
        *state = last.duplicate();
        session::set_streams(*streams);
    }
    let (first_leaf, leaves) = make_leaves(state);
    checkpoints::<P, _>(|all| {
        if replaying.is_none() {
            all.loops.push(Loop { states: None, first_leaf, adjoints: vec![P::splat(0.0); leaves] });
        }
        all.loops[index].states = Some(states);
        (all.passed, all.inside) = (index + 1, false);
    });
}

/// Runs the loop and keeps its checkpoints, but nothing of it on the tape.
fn record<P: Packed, S: Select<Reverse<P>>>(
    count: usize,
    state: &mut S,
    step: &dyn Fn(usize, &mut S),
) -> Vec<(S, Streams)> {
    let segment = count.isqrt();
    let mut states = Vec::with_capacity(count / segment + 2);
    tape::with(|tape: &mut Tape<P>| tape.is_paused = true);
    for index in 0..count {
        state.visit(&mut |x: &mut Real<Reverse<P>>| x.0.tangent.0 = CONSTANT);
        if index % segment == 0 {
            states.push((state.duplicate(), session::streams()));
        }
        step(index, state);
    }
    tape::with(|tape: &mut Tape<P>| tape.is_paused = false);
    states.push((state.duplicate(), session::streams()));
    states
}

/// Carries the adjoint of the loop's final state back to `initial`, and on through everything before the loop.
fn replay<P: Packed, S: Select<Reverse<P>>>(
    index: usize,
    count: usize,
    initial: &mut S,
    states: &[(S, Streams)],
    step: &dyn Fn(usize, &mut S),
) {
    let seed = |state: &mut S, adjoints: &[P]| {
        let mut adjoints = adjoints.iter();
        state.visit(&mut |x: &mut Real<Reverse<P>>| {
            if let Some(&adjoint) = adjoints.next() {
                tape::with(|tape| tape.seed(x.0.tangent.0, adjoint));
            }
        });
    };
    let start = tape::with(|tape: &mut Tape<P>| tape.len());
    let segment = count.isqrt();
    let mut adjoints = checkpoints::<P, _>(|all| all.loops[index].adjoints.clone());
    for (part, (stored, streams)) in states[..states.len() - 1].iter().enumerate().rev() {
        let mut state = stored.duplicate();
        let (first, leaves) = make_leaves(&mut state);
        session::set_streams(*streams);
        (part * segment..count.min((part + 1) * segment)).for_each(|index| step(index, &mut state));
        seed(&mut state, &adjoints);
        tape::with(|tape: &mut Tape<P>| {
            tape.sweep(first + leaves);
            adjoints.clear();
            adjoints.extend((first..first + leaves).map(|node| tape.take(node)));
            tape.truncate(start);
        });
    }
    seed(initial, &adjoints);
    tape::with(|tape: &mut Tape<P>| collect(tape, index));
}
