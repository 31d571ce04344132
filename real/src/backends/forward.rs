//! Forward mode: each number carries its tangents along two inputs.

use mollifier_macros::inlined;

use super::diff::{Diff, Tangent, values};
use super::kernels::{Product, guarded_mul};
use super::operations::Operation;
use super::packed::unpack;
use super::watch::{self, Sighting};
use crate::backend::{Arithmetic, Machine, Packed, Site};
use crate::{Real, pool};

/// How many inputs one pass differentiates.
pub const DIRECTIONS: usize = 2;

pub type Forward<P> = Diff<P, Tangents<P>>;

#[derive(Clone, Copy, Debug)]
pub struct Tangents<P>(pub [P; DIRECTIONS]);

macro_rules! each {
    ($i:ident => $e:expr) => {
        Tangents([
            {
                let $i = 0;
                $e
            },
            {
                let $i = 1;
                $e
            },
        ])
    };
}

#[inline(always)]
fn tangents<P: Machine>(numbers: &[Real<Forward<P>>], direction: usize) -> Vec<Real<P>> {
    pool::collect(numbers.iter().map(|number| Real(number.0.tangent.0[direction])))
}

#[inline(always)]
fn set_tangents<P: Machine>(numbers: &mut [Real<Forward<P>>], direction: usize, tangents: Vec<Real<P>>) {
    numbers.iter_mut().zip(&tangents).for_each(|(number, tangent)| number.0.tangent.0[direction] = tangent.0);
    pool::give(tangents);
}

/// Margins are differentiated in forward mode only on lanes of `f64`, so the other copies of a loss need not check.
const fn is_watched<P: Packed>() -> bool {
    P::HAS_LANES && !P::SINGLE
}

/// Shows a condition to the watch.
#[cold]
#[inline(never)]
fn look<P: Packed>(margin: Forward<P>) {
    let Tangents([first, second]) = margin.tangent;
    let [margins, first, second] = P::vectorize(
        #[inline(always)]
        || [unpack(margin.value), unpack(first), unpack(second)],
    );
    watch::look(&|lane| Sighting {
        margin: margins[lane],
        tangents: [first[lane], second[lane]],
        ..Sighting::default()
    });
}

#[inlined]
impl<P: Packed> Tangent<P> for Tangents<P> {
    fn zero() -> Self {
        let zero = P::splat(0.0);
        Self([zero, zero])
    }
    fn plus(self, other: Self) -> Self {
        each!(i => self.0[i].add(other.0[i]))
    }
    fn minus(self, other: Self) -> Self {
        each!(i => self.0[i].sub(other.0[i]))
    }
    fn scale(self, a: P) -> Self {
        each!(i => self.0[i].mul(a))
    }
    fn combine(self, a: P, other: Self, b: P) -> Self {
        each!(i => self.0[i].mul(a).add(other.0[i].mul(b)))
    }
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        tangents: [Self; K],
        values: [Real<P>; K],
    ) -> [Self; M] {
        let partials = O::partials(values);
        let mut results = [Self::zero(); M];
        for i in 0..M {
            results[i] = tangents[partials[i][0].0].scale(partials[i][0].1.0);
            for k in 1..N {
                results[i] = results[i].plus(tangents[partials[i][k].0].scale(partials[i][k].1.0));
            }
        }
        results
    }
    fn scale_singular(self, a: P) -> Self {
        each!(i => guarded_mul(self.0[i], a))
    }
    fn choose(on: P::Bits, yes: Self, no: Self) -> Self {
        each!(i => P::select(on, yes.0[i], no.0[i]))
    }
    fn is_constant(self) -> bool {
        let zero = P::splat(0.0);
        P::all(P::and(self.0[0].equal(zero), self.0[1].equal(zero)))
    }

    fn is_recording() -> bool {
        is_watched::<P>() && watch::is_on()
    }
    fn observe(_: Site, left: Forward<P>, right: Forward<P>, _: P::Bits) {
        if is_watched::<P>() && watch::needs_look() {
            look(left.sub(right));
        }
    }
    fn observe_floor(_: Site, x: Forward<P>) {
        if is_watched::<P>() && watch::needs_look() {
            look(x);
        }
    }

    fn product(shape: Product, a: &[Real<Forward<P>>], b: &[Real<Forward<P>>], c: &mut [Real<Forward<P>>]) {
        let a_values = values(a);
        let b_values = values(b);
        for direction in 0..DIRECTIONS {
            let a_tangents = tangents(a, direction);
            let b_tangents = tangents(b, direction);
            let mut sum = tangents(c, direction);
            P::product(shape, &a_tangents, &b_values, &mut sum);
            P::product(shape, &a_values, &b_tangents, &mut sum);
            set_tangents(c, direction, sum);
            [a_tangents, b_tangents].into_iter().for_each(pool::give);
        }
        [a_values, b_values].into_iter().for_each(pool::give);
    }

    fn substitute(factor: &[Real<P>], x: &mut [Real<Forward<P>>]) {
        for direction in 0..DIRECTIONS {
            let mut solved = tangents(x, direction);
            P::solve(&[], factor, &mut solved);
            set_tangents(x, direction, solved);
        }
    }
}
