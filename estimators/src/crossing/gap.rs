//! The gap between two probes of an arc: whether a condition flips in it, and where to probe next.

use std::rc::Rc;

use mollifier_core::internal::vectorized;
use mollifier_core::{Condition, Conditions};

/// A gap is searched for a hidden pair of crossings if a margin seems to come this much closer to flipping than at
/// either end.
const NEAR_MISS: f64 = 0.3;
/// After this many steps of interpolation that fail to halve a gap, the next step is a bisection.
const MOST_STALLS: u32 = 3;

/// One recorded run.
#[derive(Clone)]
pub struct Probe {
    pub angle: f64,
    pub values: Vec<f64>,
    pub conditions: Conditions,
}

/// Two neighbouring probes.
pub struct Gap {
    pub low: Rc<Probe>,
    pub high: Rc<Probe>,
    /// A probe outside them, which gives the margins' curvature.
    third: Rc<Probe>,
    /// The number of the first condition at which that run parts from the lower one.
    third_parting: Option<usize>,
    /// The number of the first condition at which the two runs part.
    pub parting: Option<usize>,
    stalls: u32,
}

/// What a gap needs.
pub enum Next {
    Nothing,
    /// The runs part without a flip: they reach different conditions, so no margin leads to the crossing.
    Unresolved,
    /// A probe at this angle.
    Split(f64),
}

impl Gap {
    pub fn new(low: &Rc<Probe>, high: &Rc<Probe>, third: &Rc<Probe>) -> Self {
        let [parting, third_parting] = [high, third].map(|other| low.conditions.first_difference(&other.conditions));
        Self { low: low.clone(), high: high.clone(), third: third.clone(), third_parting, parting, stalls: 0 }
    }

    pub fn width(&self) -> f64 {
        self.high.angle - self.low.angle
    }

    /// The condition that flips first, as each end has it.
    pub fn flip(&self) -> Option<[Condition; 2]> {
        at_one_place(&self.low, &self.high, self.parting?)
    }

    /// The gaps below and above `middle`.
    pub fn split(&self, middle: &Rc<Probe>) -> [Self; 2] {
        let Self { low, high, .. } = self;
        let below = low.conditions.first_difference(&middle.conditions);
        // Of two runs that leave a third at different conditions, one still agrees with it where the other leaves.
        let above = match (below, self.parting) {
            (Some(own), Some(whole)) if own == whole => middle.conditions.first_difference_from(own, &high.conditions),
            (own, whole) => own.into_iter().chain(whole).min(),
        };
        let part = |[low, high, third]: [&Rc<Probe>; 3], parting, third_parting| {
            let has_stalled = high.angle - low.angle > self.width() / 2.0;
            let stalls = if has_stalled { self.stalls % MOST_STALLS + 1 } else { 0 };
            Self { low: low.clone(), high: high.clone(), third: third.clone(), third_parting, parting, stalls }
        };
        [part([low, middle, high], below, self.parting), part([middle, high, low], above, below)]
    }

    /// A flip is located once it is within `bracket`. A gap without one is left alone at `resolution`.
    pub fn is_settled(&self, bracket: f64, resolution: f64) -> bool {
        if self.parting.is_some() {
            self.width() <= bracket && self.flip().is_some()
        } else {
            self.width() <= resolution
        }
    }

    pub fn next(&self, bracket: f64, resolution: f64) -> Next {
        if self.is_settled(bracket, resolution) {
            return Next::Nothing;
        }
        let width = self.width();
        let Some(index) = self.parting else {
            // A probe at the very end of a gap would learn nothing.
            let split = |turn: f64| Next::Split(self.low.angle + width * turn.clamp(0.1, 0.9));
            return self.near_miss().map_or(Next::Nothing, split);
        };
        let Some([from, to]) = self.flip() else { return Next::Unresolved };
        let level = from.bounds()[usize::from(to.margin() > from.margin())];
        let third = (index < self.shared_with_third()).then_some(&*self.third);
        let root = Parabola::through(index, &self.low, &self.high, third).root(level);
        let offset = width * root.filter(|_| self.stalls < MOST_STALLS).unwrap_or(0.5);
        // Close to an end, step past the root so that the bracket closes.
        let step = if offset < 0.9 * bracket {
            0.99 * bracket
        } else if width - offset < 0.9 * bracket {
            width - 0.99 * bracket
        } else {
            offset
        };
        Next::Split(self.low.angle + step)
    }

    /// How many margins the third probe has too: those up to the condition where it parts from the others.
    fn shared_with_third(&self) -> usize {
        let has_margin = |index| at_one_place(&self.low, &self.third, index).is_some();
        self.third_parting.map_or(usize::MAX, |index| index + usize::from(has_margin(index)))
    }

    /// Where in the gap, from 0 to 1, the first margin that nearly flips comes closest.
    fn near_miss(&self) -> Option<f64> {
        /// Margins are sifted in blocks of a few vector registers.
        const BLOCK: usize = 32;
        let Self { low, high, third, .. } = self;
        let len = self.shared_with_third().min(low.conditions.len());
        let [starts, ends, outsides] = [low, high, third].map(|probe| &probe.conditions.margins()[..len]);
        let sieve = Sieve::new((third.angle - low.angle) / self.width());
        vectorized(
            #[inline(always)]
            || {
                for first in (0..len).step_by(BLOCK) {
                    let block = first..len.min(first + BLOCK);
                    let margins = starts[block.clone()].iter().zip(&ends[block.clone()]).zip(&outsides[block]);
                    let mut suspects = 0u64;
                    for (offset, ((&start, &end), &outside)) in margins.enumerate() {
                        suspects |= u64::from(sieve.keeps(start, end, outside)) << offset;
                    }
                    while suspects != 0 {
                        if let Some(turn) = self.near_miss_of(first + suspects.trailing_zeros() as usize) {
                            return Some(turn);
                        }
                        suspects &= suspects - 1;
                    }
                }
                None
            },
        )
    }

    fn near_miss_of(&self, index: usize) -> Option<f64> {
        let condition = self.low.conditions.get(index).filter(Condition::depends_on_inputs)?;
        Parabola::through(index, &self.low, &self.high, Some(&self.third)).near_miss(condition.bounds())
    }
}

/// Rules out most margins as near misses, without a division or a branch.
struct Sieve {
    /// Where the third probe is, in widths of the gap.
    t: f64,
    /// What a curvature of 1 adds to the margin there, less an allowance for rounding.
    unit_bend: f64,
}

impl Sieve {
    fn new(t: f64) -> Self {
        Self { t, unit_bend: 0.99 * (t * (t - 1.0)).abs() }
    }

    /// A parabola turns within the gap if its curvature passes its slope, and then dips by at most a quarter of it.
    /// Every bound is a whole number, so none is closer than the nearest of those.
    #[inline(always)]
    fn keeps(&self, start: f64, end: f64, outside: f64) -> bool {
        let slope = end - start;
        let bend = (outside - start - slope * self.t).abs();
        let [start_slack, end_slack] = [(start - start.round_ties_even()).abs(), (end - end.round_ties_even()).abs()];
        let slack = if start_slack < end_slack { start_slack } else { end_slack };
        (bend > self.unit_bend * slope.abs()) & (bend >= self.unit_bend * 4.0 * (1.0 - NEAR_MISS) * slack)
    }
}

/// Condition number `index` of both probes, if they have it at the same place.
fn at_one_place(a: &Probe, b: &Probe, index: usize) -> Option<[Condition; 2]> {
    Some([a.conditions.get(index)?, b.conditions.get(index)?]).filter(|[a, b]| a.place_id() == b.place_id())
}

/// One margin between two probes, as `value + slope·t + curvature·t·(t − 1)` for `t` from 0 to 1.
struct Parabola {
    value: f64,
    slope: f64,
    curvature: f64,
}

impl Parabola {
    /// Through the margins of condition `index`. Without a third probe that reaches it, it is a line.
    fn through(index: usize, low: &Probe, high: &Probe, third: Option<&Probe>) -> Self {
        let [value, end] = [low, high].map(|probe| probe.conditions.margins()[index]);
        let curvature = third.map_or(0.0, |third| {
            let t = (third.angle - low.angle) / (high.angle - low.angle);
            (third.conditions.margins()[index] - value - (end - value) * t) / (t * (t - 1.0))
        });
        Self { value, slope: end - value, curvature }
    }

    fn at(&self, t: f64) -> f64 {
        self.value + t * (self.slope + self.curvature * (t - 1.0))
    }

    /// Where it passes `level`, if its ends lie on either side.
    fn root(&self, level: f64) -> Option<f64> {
        let a = self.curvature;
        let b = self.slope - self.curvature;
        let c = self.value - level;
        let q = -0.5 * (b + (b * b - 4.0 * a * c).sqrt().copysign(b));
        [c / q, q / a].into_iter().find(|t| (0.0..=1.0).contains(t))
    }

    /// Where it turns, if that is between the ends and close to one of `bounds`, or past it.
    fn near_miss(&self, bounds: [f64; 2]) -> Option<f64> {
        let t = 0.5 - self.slope / (2.0 * self.curvature);
        let slack = |t: f64| if self.curvature > 0.0 { self.at(t) - bounds[0] } else { bounds[1] - self.at(t) };
        (0.0 < t && t < 1.0 && slack(t) < NEAR_MISS * slack(0.0).min(slack(1.0))).then_some(t)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sieve_keeps_every_near_miss_and_little_else() {
        let grid = |step: f64| (-20..=20).map(move |i| f64::from(i) * step);
        let mut misses = 0;
        let mut kept = 0;
        for t in [-1.0, -0.05, 1.3, 9.0] {
            for (value, slope) in grid(0.17).flat_map(|value| grid(0.011).map(move |slope| (value, slope))) {
                for parabola in grid(0.043).map(|curvature| Parabola { value, slope, curvature }) {
                    let of_floor = [value.floor(), value.floor() + 1.0];
                    let of_comparison = if value < 0.0 { [f64::NEG_INFINITY, 0.0] } else { [0.0, f64::INFINITY] };
                    let is_miss = [of_floor, of_comparison].into_iter().any(|bounds @ [low, high]| {
                        (low..high).contains(&(value + slope)) && parabola.near_miss(bounds).is_some()
                    });
                    let is_kept = Sieve::new(t).keeps(value, value + slope, parabola.at(t));
                    assert!(is_kept || !is_miss, "{value} {slope} {} at {t}", parabola.curvature);
                    misses += usize::from(is_miss);
                    kept += usize::from(is_kept);
                }
            }
        }
        assert!(misses > 1000 && kept < 10 * misses, "{kept} kept for {misses} near misses");
    }
}
