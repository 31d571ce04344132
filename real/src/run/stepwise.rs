//! For a library that keeps its numbers between runs, and takes their adjoints one step at a time.
//!
//! Plain floats go in and out number by number, each with all its lanes.

use super::copies::Wide;
use super::{Kernel, Precision, Width};
use crate::Real;
pub use crate::backend::Packed;
use crate::backends::diff::Diff;
use crate::backends::reverse::Node;
pub use crate::backends::reverse::Reverse;
use crate::backends::tape::{self, Activation, Tape};

/// Runs `kernel` on the back end that computes values at this width and precision.
pub fn on_values<K: Kernel>(width: Width, precision: Precision, kernel: K) -> K::Output {
    width.dispatch_in(precision, kernel)
}

/// Runs `kernel` on the lanes that lie under reverse mode at this width.
pub fn on_tape<K: Kernel>(width: Width, kernel: K) -> K::Output {
    if width != Width::Scalar && width.is_available() { kernel.run::<Wide>() } else { kernel.run::<f64>() }
}

/// Fills `numbers` from the first of the `values`, and returns the others.
#[inline(never)]
pub fn load<'a, P: Packed>(numbers: &mut [Real<P>], values: &'a [f64]) -> &'a [f64] {
    P::vectorize(
        #[inline(always)]
        || {
            for (number, lanes) in numbers.iter_mut().zip(values.chunks_exact(P::LEN)) {
                number.0 = P::load(lanes);
            }
        },
    );
    &values[numbers.len() * P::LEN..]
}

/// Writes `numbers` over the first of the `values`, and returns the others.
#[inline(never)]
pub fn store<'a, P: Packed>(numbers: &[Real<P>], values: &'a mut [f64]) -> &'a mut [f64] {
    P::vectorize(
        #[inline(always)]
        || {
            for (number, lanes) in numbers.iter().zip(values.chunks_exact_mut(P::LEN)) {
                number.0.store(lanes);
            }
        },
    );
    &mut values[numbers.len() * P::LEN..]
}

/// Calls `run` with an empty tape for `P`. The functions below need one.
pub fn with_tape<P: Packed>(run: &mut dyn FnMut()) {
    let _active = Activation::<P>::new();
    tape::with(|tape: &mut Tape<P>| tape.restart(0));
    run();
}

/// A place on the tape.
#[derive(Clone, Copy, Debug)]
pub struct Mark(usize);

/// The present end of the tape.
pub fn mark<P: Packed>() -> Mark {
    Mark(tape::with(|tape: &mut Tape<P>| tape.len()))
}

/// As [`load`], and makes each number a new leaf of the tape.
#[inline(never)]
pub fn load_leaves<'a, P: Packed>(numbers: &mut [Real<Reverse<P>>], values: &'a [f64]) -> &'a [f64] {
    let first = tape::with(|tape: &mut Tape<P>| tape.leaves(numbers.len()));
    P::vectorize(
        #[inline(always)]
        || {
            for ((number, lanes), node) in numbers.iter_mut().zip(values.chunks_exact(P::LEN)).zip(first..) {
                number.0 = Diff { value: P::load(lanes), tangent: Node(node) };
            }
        },
    );
    &values[numbers.len() * P::LEN..]
}

/// Adds the first of the `adjoints` to those of `numbers`, and returns the others.
#[inline(never)]
pub fn seed<'a, P: Packed>(numbers: &[Real<Reverse<P>>], adjoints: &'a [f64]) -> &'a [f64] {
    P::vectorize(
        #[inline(always)]
        || {
            tape::with(
                #[inline(always)]
                |tape: &mut Tape<P>| {
                    for (number, lanes) in numbers.iter().zip(adjoints.chunks_exact(P::LEN)) {
                        tape.seed(number.0.tangent.0, P::load(lanes));
                    }
                },
            );
        },
    );
    &adjoints[numbers.len() * P::LEN..]
}

/// Sweeps the tape back to `mark`. `adjoints` get those of the leaves that came right after it, and all from there on go
/// back to zero. Those of earlier nodes add up.
#[inline(never)]
pub fn sweep<P: Packed>(Mark(mark): Mark, adjoints: &mut [f64]) {
    P::vectorize(
        #[inline(always)]
        || {
            tape::with(
                #[inline(always)]
                |tape: &mut Tape<P>| {
                    tape.sweep(mark);
                    for (node, lanes) in (mark..).zip(adjoints.chunks_exact_mut(P::LEN)) {
                        tape.take(node).store(lanes);
                    }
                    tape.forget_adjoints(mark);
                },
            );
        },
    );
}

/// Ends the tape at `mark`.
pub fn truncate<P: Packed>(Mark(mark): Mark) {
    tape::with(|tape: &mut Tape<P>| tape.truncate(mark));
}
