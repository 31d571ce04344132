//! Reverse mode: each number knows its node on the tape.

use mollifier_macros::inlined;

use super::checkpoint;
use super::diff::{Diff, Tangent};
use super::kernels::Product;
use super::operations::Operation;
use super::packed::{first, unpack};
use super::rules::Rule;
use super::scoring::{self, Role};
use super::tape::{self, Activation, CONSTANT};
use super::watch::{self, Sighting};
use crate::backend::{Machine, Packed, Site};
use crate::{Real, Select};

/// Numbers of `P` that write to the tape.
pub type Reverse<P> = Diff<P, Node>;

/// An index into the active tape.
#[derive(Clone, Copy, Debug)]
pub struct Node(pub u32);

/// Gives `numbers` the consecutive nodes that start at `first`.
#[inline(always)]
pub fn renumber<P>(numbers: &mut [Real<Reverse<P>>], first: u32) {
    for (number, index) in numbers.iter_mut().zip(first..) {
        number.0.tangent.0 = index;
    }
}

#[inlined]
impl<P: Packed> Tangent<P> for Node {
    const IS_PRECOMPILED: bool = true;
    // Draws are scored one sample at a time, so the copies of a loss on lanes compile no check.
    const CAN_SCORE: bool = !P::HAS_LANES;
    const TAKES_RULES: bool = true;

    fn zero() -> Self {
        Self(CONSTANT)
    }
    fn plus(self, other: Self) -> Self {
        if self.0 == CONSTANT || other.0 == CONSTANT {
            return Self(self.0 | other.0);
        }
        self.combine(P::splat(1.0), other, P::splat(1.0))
    }
    fn minus(self, other: Self) -> Self {
        if other.0 == CONSTANT { self } else { self.combine(P::splat(1.0), other, P::splat(-1.0)) }
    }
    fn scale(self, a: P) -> Self {
        if self.0 == CONSTANT {
            return self;
        }
        Self(tape::push_unary(self.0, a))
    }
    fn combine(self, a: P, other: Self, b: P) -> Self {
        if self.0 | other.0 == CONSTANT {
            return self;
        }
        Self(tape::push_binary(self.0, a, other.0, b))
    }
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        tangents: [Self; K],
        values: [Real<P>; K],
    ) -> [Self; M] {
        let mut parents = [CONSTANT; K];
        let mut any = CONSTANT;
        for k in 0..K {
            parents[k] = tangents[k].0;
            any |= parents[k];
        }
        let mut results = [Self(CONSTANT); M];
        if any != CONSTANT
            && let Some(first) = tape::with(
                #[inline(always)]
                |tape| tape.operation::<O, K, M, N>(parents, values),
            )
        {
            for (result, node) in results.iter_mut().zip(first..) {
                result.0 = node;
            }
        }
        results
    }
    fn scale_singular(self, a: P) -> Self {
        self.scale(a)
    }
    fn choose(on: P::Bits, yes: Self, no: Self) -> Self {
        if yes.0 == no.0 || P::all(on) {
            return yes;
        }
        if P::all(P::not(on)) {
            return no;
        }
        let zero = P::splat(0.0);
        let one = P::splat(1.0);
        yes.combine(P::select(on, one, zero), no, P::select(on, zero, one))
    }
    fn is_differentiating() -> bool {
        tape::with(|tape: &mut tape::Tape<P>| !tape.is_paused)
    }
    fn is_constant(self) -> bool {
        self.0 == CONSTANT
    }

    fn add_rule(operands: &[Real<Reverse<P>>], results: usize, held: usize, rule: Rule<P>) -> Option<u32> {
        tape::with(|tape| tape.add_rule(operands.iter().map(|x| x.0.tangent.0), results, held, rule))
    }
    fn at_node(node: u32) -> Self {
        Self(node)
    }

    fn product(shape: Product, a: &[Real<Reverse<P>>], b: &[Real<Reverse<P>>], c: &mut [Real<Reverse<P>>]) {
        let factors = || a.iter().chain(b);
        if factors().any(|x| x.0.tangent.0 != CONSTANT) {
            let operands = factors().chain(&*c).map(|x| x.0.tangent.0);
            let saved = factors().map(|x| Real(x.0.value));
            let first = tape::with(|tape| tape.block(Some(shape), c.len(), operands, saved));
            if let Some(first) = first {
                renumber(c, first);
            }
        }
    }
    fn substitute(factor: &[Real<P>], x: &mut [Real<Reverse<P>>]) {
        if x.iter().any(|x| x.0.tangent.0 != CONSTANT) {
            let operands = x.iter().map(|x| x.0.tangent.0);
            let first = tape::with(|tape| tape.block(None, x.len(), operands, factor.iter().copied()));
            if let Some(first) = first {
                renumber(x, first);
            }
        }
    }
    fn steps<S: Select<Reverse<P>> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
        let step = |index: usize, state: &mut S| {
            P::vectorize(
                #[inline(always)]
                || step(index, state),
            );
        };
        checkpoint::steps::<P, S>(count, state, &step);
    }
    fn is_recording() -> bool {
        watch::is_on() || const { !P::HAS_LANES } && scoring::is_on()
    }
    fn observe(site: Site, left: Reverse<P>, right: Reverse<P>, _: P::Bits) {
        if const { !P::HAS_LANES } && scoring::is_on() {
            scoring::compare(site, [left, right].map(|side| (side.tangent.0, first(side.value))));
        } else if watch::needs_look() {
            look(left.value.sub(right.value), [left.tangent.0, right.tangent.0]);
        }
    }
    fn observe_floor(_: Site, x: Reverse<P>) {
        if const { !P::HAS_LANES } && scoring::is_on() {
            Self::report(x, Role::Margin);
        } else if watch::needs_look() {
            look(x.value, [x.tangent.0, CONSTANT]);
        }
    }
    fn is_scoring() -> bool {
        !P::HAS_LANES && scoring::is_on()
    }
    fn report(x: Reverse<P>, role: Role<P>) -> Self {
        Self(scoring::report(x.tangent.0, first(x.value), role.map(first)))
    }
}

/// Shows a condition to the watch. After the last one that it waits for, nothing more is taped.
#[cold]
#[inline(never)]
fn look<P: Packed>(margin: P, nodes: [u32; 2]) {
    let margins = P::vectorize(
        #[inline(always)]
        || unpack(margin),
    );
    watch::look(&|lane| Sighting { margin: margins[lane], nodes, ..Sighting::default() });
    if !watch::is_on() {
        tape::with(|tape: &mut tape::Tape<P>| tape.is_paused = true);
    }
}

/// Differentiates whole runs of a program on this thread's tape.
pub struct Differentiator<P: Machine>(#[expect(dead_code, reason = "held for its `Drop`")] Activation<P>);

impl<P: Machine> Differentiator<P> {
    pub fn new() -> Self {
        Self(Activation::new())
    }

    /// Starts a run whose inputs are `x`.
    #[inline(always)]
    pub fn start(&self, x: &mut [Real<Reverse<P>>]) {
        tape::with(|tape: &mut tape::Tape<P>| {
            tape.checkpoints.restart();
            tape.restart(x.len());
        });
        renumber(x, 1);
    }

    /// Writes the gradient of the weighted sum of `seeds` into `gradient`.
    ///
    /// `rerun` must repeat the run on the same inputs. It is called for each checkpointed loop, and returns the seeds'
    /// tape to its state after the first run, so that another gradient can follow.
    #[inline(always)]
    pub fn gradient(&self, seeds: &[(u32, P)], gradient: &mut [P], mut rerun: impl FnMut()) {
        let loops = tape::with(|tape: &mut tape::Tape<P>| {
            for &(node, weight) in seeds {
                tape.seed(node, weight);
            }
            checkpoint::begin_gradient(tape, gradient.len())
        });
        for index in (0..loops).rev() {
            tape::with(|tape: &mut tape::Tape<P>| checkpoint::begin_replay(tape, index, gradient.len()));
            rerun();
        }
        tape::with(|tape: &mut tape::Tape<P>| gradient.copy_from_slice(tape.checkpoints.gradient()));
    }
}
