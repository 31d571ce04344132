//! The back end that logs each condition, on one sample or on lanes.
//!
//! It is reverse mode with one more bit for each sample: whether the number depends on the inputs. If the inputs have
//! no nodes, nothing is taped, and a run costs little more than its values. If they have, a margin can be differentiated.

use mollifier_macros::inlined;

use super::log::{Entry, Lanes};
use super::reverse::{Reverse, Watcher};
use super::survey;
use super::tape::{self, CONSTANT, Tape};
use crate::backend::{Packed, Site};

pub type Recorded<P> = Reverse<P, Dependence>;

/// One bit for each sample whose number depends on the inputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dependence(pub Lanes);

#[inlined]
impl<P: Packed> Watcher<P> for Dependence {
    const RECORDING: bool = true;

    fn join(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn choose(on: P::Bits, yes: Self, no: Self) -> Self {
        let on = P::bitmask(on) as Lanes;
        Self(yes.0 & on | no.0 & !on)
    }

    fn is_constant(self) -> bool {
        self.0 & P::live() as Lanes == 0
    }

    fn observe(site: Site, left: Recorded<P>, right: Recorded<P>, outcome: P::Bits) {
        let zero = P::splat(0.0);
        log(Entry {
            margin: left.value.sub(right.value),
            site,
            nodes: [left.tangent.0, right.tangent.0],
            live: P::live() as Lanes,
            holds: P::bitmask(outcome) as Lanes,
            depends: left.tangent.1.0 | right.tangent.1.0,
            has_zero_side: P::bitmask(P::or(left.value.equal(zero), right.value.equal(zero))) as Lanes,
            is_floor: false,
        });
    }

    fn observe_floor(site: Site, x: Recorded<P>) {
        log(Entry {
            margin: x.value,
            site,
            nodes: [x.tangent.0, CONSTANT],
            live: P::live() as Lanes,
            holds: 0,
            depends: x.tangent.1.0,
            has_zero_side: 0,
            is_floor: true,
        });
    }

    fn operate(site: Site) {
        if !P::HAS_LANES {
            survey::operate(site);
        }
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn log<P: Packed>(entry: Entry<P>) {
    tape::with(
        #[inline(always)]
        |tape: &mut Tape<P>| tape.log.push(entry),
    );
}
