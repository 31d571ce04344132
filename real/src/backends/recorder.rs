//! The back end that logs each condition, on one sample or on lanes.
//!
//! In place of a derivative, a number has one bit for each sample: whether it depends on the inputs. It takes the paths
//! that forward and reverse mode take, so that a [watch](super::watch) there meets the same conditions in the same order.

use mollifier_macros::inlined;

use super::diff::{Diff, Tangent};
use super::kernels::Product;
use super::log::{self, Lanes, Outcomes};
use super::operations::Operation;
use super::survey;
use crate::Real;
use crate::backend::{Packed, Site};

pub type Recorded<P> = Diff<P, Dependence>;

/// One bit for each sample whose number depends on the inputs.
#[derive(Clone, Copy, Debug)]
pub struct Dependence(pub Lanes);

/// That of a number which is computed from all of `numbers`.
#[inline(always)]
fn of_all<P>(numbers: &[Real<Recorded<P>>]) -> Lanes {
    numbers.iter().fold(0, |all, number| all | number.0.tangent.0)
}

#[inlined]
impl<P: Packed> Tangent<P> for Dependence {
    const RECORDING: bool = true;
    const IS_PRECOMPILED: bool = true;

    fn zero() -> Self {
        Self(0)
    }
    fn plus(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
    fn minus(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
    fn scale(self, _: P) -> Self {
        self
    }
    fn combine(self, _: P, other: Self, _: P) -> Self {
        Self(self.0 | other.0)
    }
    fn fuse<O: Operation<K, M, N>, const K: usize, const M: usize, const N: usize>(
        tangents: [Self; K],
        _: [Real<P>; K],
    ) -> [Self; M] {
        [Self(tangents.iter().fold(0, |all, tangent| all | tangent.0)); M]
    }
    fn scale_singular(self, _: P) -> Self {
        self
    }
    fn choose(on: P::Bits, yes: Self, no: Self) -> Self {
        let on = P::bitmask(on) as Lanes;
        Self(yes.0 & on | no.0 & !on)
    }
    fn is_constant(self) -> bool {
        self.0 & P::live() as Lanes == 0
    }

    fn product(_: Product, a: &[Real<Recorded<P>>], b: &[Real<Recorded<P>>], c: &mut [Real<Recorded<P>>]) {
        let factors = of_all(a) | of_all(b);
        c.iter_mut().for_each(|c| c.0.tangent.0 |= factors);
    }
    fn substitute(_: &[Real<P>], x: &mut [Real<Recorded<P>>]) {
        let all = of_all(x);
        x.iter_mut().for_each(|x| x.0.tangent.0 = all);
    }

    fn observe(site: Site, left: Recorded<P>, right: Recorded<P>, outcome: P::Bits) {
        let depends = left.tangent.0 | right.tangent.0;
        let mut outcomes =
            Outcomes { holds: P::register_bitmasks(outcome), depends, has_zero_side: 0, is_floor: false };
        if !depends & P::live() as Lanes != 0 {
            std::hint::cold_path();
            let zero = P::splat(0.0);
            let is_zero = P::or(left.value.equal(zero), right.value.equal(zero));
            outcomes.has_zero_side = P::bitmask(is_zero) as Lanes & !depends;
        }
        log::push(site, left.value.sub(right.value), outcomes);
    }
    fn observe_floor(site: Site, x: Recorded<P>) {
        log::push(site, x.value, Outcomes { holds: [0; 2], depends: x.tangent.0, has_zero_side: 0, is_floor: true });
    }
    fn operate(site: Site) {
        if !P::HAS_LANES {
            survey::operate(site);
        }
    }
}
