//! Block operations on numbers without derivatives. They ignore the mask: whoever entered a branch merges afterwards.

use std::ops::Range;

pub use mollifier_ir::Product;

use crate::backend::Machine;
use crate::runtime::LoopMark;
use crate::{Backend, Real};

/// `a·b`, or 0 if either is 0 even though the other is infinite or NaN.
///
/// Derivatives use it, so that nothing leaks from a value that was computed and not chosen.
#[inline(always)]
pub fn guarded_mul<P: Machine>(a: P, b: P) -> P {
    let zero = P::splat(0.0);
    P::select(P::or(a.equal(zero), b.equal(zero)), zero, a.mul(b))
}

/// `c += a·b`. Each entry adds its terms in order, so every back end rounds alike.
#[inline(never)]
pub fn product<P: Machine>(shape: Product, a: &[Real<P>], b: &[Real<P>], c: &mut [Real<P>]) {
    let ((a_row, a_step), (b_row, b_step)) = (shape.a_strides(), shape.b_strides());
    P::vectorize(
        #[inline(always)]
        || {
            if shape.columns == 1 && a_step == 1 && shape.inner > 0 {
                for (c, row) in c.iter_mut().zip(a.chunks_exact(shape.inner)) {
                    for (a, b) in row.iter().zip(b) {
                        c.0 = c.0.add(a.0.mul(b.0));
                    }
                }
                return;
            }
            for (i, row) in c.chunks_exact_mut(shape.columns.max(1)).enumerate() {
                if shape.inner == 1 {
                    let a = a[i].0;
                    for (c, b) in row.iter_mut().zip(b) {
                        c.0 = c.0.add(a.mul(b.0));
                    }
                    continue;
                }
                for (j, c) in row.iter_mut().enumerate() {
                    let mut sum = c.0;
                    for k in 0..shape.inner {
                        let (a, b) = (a[i * a_row + k * a_step].0, b[k * b_row + j * b_step].0);
                        sum = sum.add(a.mul(b));
                    }
                    c.0 = sum;
                }
            }
        },
    );
}

#[inline(always)]
fn subtract_dot<P: Machine>(mut sum: P, a: &[Real<P>], b: &[Real<P>]) -> P {
    for (a, b) in a.iter().zip(b) {
        sum = sum.sub(a.0.mul(b.0));
    }
    sum
}

/// See [`Machine::factorize`].
#[inline(never)]
pub fn factorize<P: Machine>(n: usize, matrix: &mut [Real<P>]) {
    P::vectorize(
        #[inline(always)]
        || {
            for j in 0..n {
                let (row, below) = matrix[j * n..].split_at_mut(n);
                let inverse = P::splat(1.0).div(subtract_dot(row[j].0, &row[..j], &row[..j]).sqrt());
                row[j].0 = inverse;
                for other in below.chunks_exact_mut(n) {
                    other[j].0 = subtract_dot(other[j].0, &other[..j], &row[..j]).mul(inverse);
                }
            }
        },
    );
}

/// Replaces `x` by `(L·Lᵀ)⁻¹x`, for a factor from [`factorize`].
#[inline(never)]
pub fn substitute<P: Machine>(factor: &[Real<P>], x: &mut [Real<P>]) {
    let n = x.len();
    P::vectorize(
        #[inline(always)]
        || {
            for i in 0..n {
                let row = &factor[i * n..][..=i];
                x[i].0 = subtract_dot(x[i].0, &row[..i], &x[..i]).mul(row[i].0);
            }
            for i in (0..n).rev() {
                let row = &factor[i * n..][..=i];
                let solved = x[i].0.mul(row[i].0);
                x[i].0 = solved;
                for (x, l) in x[..i].iter_mut().zip(row) {
                    x.0 = x.0.sub(l.0.mul(solved));
                }
            }
        },
    );
}

/// [`substitute`] for derivatives: a sample whose `x` is all zero stays zero, whatever its factor holds.
#[inline(always)]
pub fn substitute_guarded<P: Machine>(factor: &[Real<P>], x: &mut [Real<P>]) {
    let zero = P::splat(0.0);
    let mut idle = P::truth(true);
    for x in &*x {
        idle = P::and(idle, x.0.equal(zero));
    }
    P::solve(&[], factor, x);
    for x in x {
        x.0 = P::select(idle, zero, x.0);
    }
}

#[inline(always)]
pub fn each_step<B: Backend, S>(steps: Range<usize>, state: &mut S, step: &impl Fn(usize, &mut S)) {
    let mark = LoopMark::<B>::begin();
    for index in steps {
        mark.lap();
        step(index, state);
    }
}
