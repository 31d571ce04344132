//! Reverse mode: each number knows its node on the tape.

use std::panic::{RefUnwindSafe, UnwindSafe};

use mollifier_macros::inlined;

use super::checkpoint;
use super::diff::{Diff, Tangent};
use super::kernels::{self, Product};
use super::operations::Operation;
use super::tape::{self, Activation, CONSTANT};
use crate::backend::{Machine, Site};
use crate::{Real, Select};

pub type Reverse<P, W = ()> = Diff<P, Node<W>>;

/// An index into the active tape, and what a watcher keeps beside it.
#[derive(Clone, Copy, Debug)]
pub struct Node<W>(pub u32, pub W);

/// What else a taped run follows from number to number, and records. `()` is nothing. The default is a constant's.
pub trait Watcher<P: Machine>: Copy + Default + UnwindSafe + RefUnwindSafe + 'static {
    const RECORDING: bool = false;

    /// That of a number which is computed from two.
    #[inline(always)]
    fn join(self, _other: Self) -> Self {
        self
    }
    #[inline(always)]
    fn choose(_on: P::Bits, yes: Self, _no: Self) -> Self {
        yes
    }
    /// Whether a number without a node is a constant for the running samples.
    #[inline(always)]
    fn is_constant(self) -> bool {
        true
    }
    #[inline(always)]
    fn observe(_site: Site, _left: Reverse<P, Self>, _right: Reverse<P, Self>, _outcome: P::Bits) {}
    #[inline(always)]
    fn observe_floor(_site: Site, _x: Reverse<P, Self>) {}
    #[inline(always)]
    fn operate(_site: Site) {}
}

impl<P: Machine> Watcher<P> for () {}

/// Gives `numbers` the consecutive nodes that start at `first`.
#[inline(always)]
pub fn renumber<P, W>(numbers: &mut [Real<Reverse<P, W>>], first: u32) {
    for (number, index) in numbers.iter_mut().zip(first..) {
        number.0.tangent.0 = index;
    }
}

/// The watcher's state for a number that is computed from all of `numbers`.
#[inline(always)]
fn join_all<P: Machine, W: Watcher<P>>(numbers: &[Real<Reverse<P, W>>]) -> W {
    numbers.iter().fold(W::default(), |all, number| all.join(number.0.tangent.1))
}

#[inlined]
impl<P: Machine, W: Watcher<P>> Tangent<P> for Node<W> {
    const RECORDING: bool = W::RECORDING;
    const IS_PRECOMPILED: bool = true;

    fn zero() -> Self {
        Self(CONSTANT, W::default())
    }
    fn plus(self, other: Self) -> Self {
        if self.0 == CONSTANT || other.0 == CONSTANT {
            return Self(self.0 | other.0, self.1.join(other.1));
        }
        self.combine(P::splat(1.0), other, P::splat(1.0))
    }
    fn minus(self, other: Self) -> Self {
        if other.0 == CONSTANT {
            return Self(self.0, self.1.join(other.1));
        }
        self.combine(P::splat(1.0), other, P::splat(-1.0))
    }
    fn scale(self, a: P) -> Self {
        if self.0 == CONSTANT {
            return self;
        }
        Self(tape::push_unary(self.0, a), self.1)
    }
    fn combine(self, a: P, other: Self, b: P) -> Self {
        let watched = self.1.join(other.1);
        if self.0 | other.0 == CONSTANT {
            return Self(CONSTANT, watched);
        }
        Self(tape::push_binary(self.0, a, other.0, b), watched)
    }
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        tangents: [Self; K],
        values: [Real<P>; K],
    ) -> [Self; M] {
        let mut parents = [CONSTANT; K];
        let mut any = CONSTANT;
        let mut watched = W::default();
        for k in 0..K {
            parents[k] = tangents[k].0;
            any |= parents[k];
            watched = watched.join(tangents[k].1);
        }
        let mut results = [Self(CONSTANT, watched); M];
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
        let watched = W::choose(on, yes.1, no.1);
        if yes.0 == no.0 || P::all(on) {
            return Self(yes.0, watched);
        }
        if P::all(P::not(on)) {
            return Self(no.0, watched);
        }
        let (zero, one) = (P::splat(0.0), P::splat(1.0));
        Self(yes.combine(P::select(on, one, zero), no, P::select(on, zero, one)).0, watched)
    }
    fn is_differentiating() -> bool {
        tape::with(|tape: &mut tape::Tape<P>| !tape.is_paused)
    }
    fn is_constant(self) -> bool {
        self.0 == CONSTANT && self.1.is_constant()
    }

    fn product(shape: Product, a: &[Real<Reverse<P, W>>], b: &[Real<Reverse<P, W>>], c: &mut [Real<Reverse<P, W>>]) {
        if W::RECORDING {
            let watched = join_all(a).join(join_all(b));
            c.iter_mut().for_each(|c| c.0.tangent.1 = c.0.tangent.1.join(watched));
        }
        let factors = || a.iter().chain(b);
        if factors().any(|x| x.0.tangent.0 != CONSTANT) {
            let (operands, saved) = (factors().chain(&*c).map(|x| x.0.tangent.0), factors().map(|x| Real(x.0.value)));
            let first = tape::with(|tape| tape.block(Some(shape), c.len(), operands, saved));
            first.into_iter().for_each(|first| renumber(c, first));
        }
    }
    fn substitute(factor: &[Real<P>], x: &mut [Real<Reverse<P, W>>]) {
        if W::RECORDING {
            let watched = join_all(x);
            x.iter_mut().for_each(|x| x.0.tangent.1 = watched);
        }
        if x.iter().any(|x| x.0.tangent.0 != CONSTANT) {
            let operands = x.iter().map(|x| x.0.tangent.0);
            let first = tape::with(|tape| tape.block(None, x.len(), operands, factor.iter().copied()));
            first.into_iter().for_each(|first| renumber(x, first));
        }
    }
    fn steps<S: Select<Reverse<P, W>> + 'static>(count: usize, state: &mut S, step: impl Fn(usize, &mut S)) {
        // These lanes only record, and a recorded run is never checkpointed.
        if W::RECORDING && P::HAS_LANES {
            kernels::each_step::<Reverse<P, W>, S>(0..count, state, &step);
        } else {
            let step = |index: usize, state: &mut S| {
                P::vectorize(
                    #[inline(always)]
                    || step(index, state),
                );
            };
            checkpoint::steps::<P, W, S>(count, state, &step);
        }
    }
    fn observe(site: Site, left: Reverse<P, W>, right: Reverse<P, W>, outcome: P::Bits) {
        W::observe(site, left, right, outcome);
    }
    fn observe_floor(site: Site, x: Reverse<P, W>) {
        W::observe_floor(site, x);
    }
    fn operate(site: Site) {
        W::operate(site);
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
    pub fn start<W>(&self, x: &mut [Real<Reverse<P, W>>]) {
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
