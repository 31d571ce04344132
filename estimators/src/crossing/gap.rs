//! The gap between two probes of an arc: whether a condition flips in it, and where to probe next.

use std::rc::Rc;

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
        let parting = low.conditions.first_difference(&high.conditions);
        Self { low: low.clone(), high: high.clone(), third: third.clone(), parting, stalls: 0 }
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
        [Self::new(&self.low, middle, &self.high), Self::new(middle, &self.high, &self.low)].map(|part| {
            let has_stalled = part.width() > self.width() / 2.0;
            Self { stalls: if has_stalled { self.stalls % MOST_STALLS + 1 } else { 0 }, ..part }
        })
    }

    /// A flip is located once it is within `bracket`. A gap without one is left alone at `resolution`.
    pub fn next(&self, bracket: f64, resolution: f64) -> Next {
        let width = self.width();
        let Some(index) = self.parting else {
            let turn = if width <= resolution { None } else { self.near_miss() };
            // A probe at the very end of a gap would learn nothing.
            return turn.map_or(Next::Nothing, |turn| Next::Split(self.low.angle + width * turn.clamp(0.1, 0.9)));
        };
        let Some([from, to]) = self.flip() else { return Next::Unresolved };
        if width <= bracket {
            return Next::Nothing;
        }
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
        let parting = self.low.conditions.first_difference(&self.third.conditions);
        parting.map_or(usize::MAX, |index| index + usize::from(at_one_place(&self.low, &self.third, index).is_some()))
    }

    /// Where in the gap, from 0 to 1, the first margin that nearly flips comes closest.
    fn near_miss(&self) -> Option<f64> {
        let Self { low, high, third, .. } = self;
        let t = (third.angle - low.angle) / self.width();
        // Most margins do not turn within the gap, which shows without a division. The factor allows for rounding.
        let least_bend = 0.99 * (t * (t - 1.0)).abs();
        let margins = low.conditions.margins().iter().zip(high.conditions.margins()).zip(third.conditions.margins());
        let mut turning = margins.take(self.shared_with_third()).enumerate().filter(|(_, ((start, end), outside))| {
            let slope = *end - *start;
            (*outside - *start - slope * t).abs() > least_bend * slope.abs()
        });
        turning.find_map(|(index, _)| {
            let condition = low.conditions.get(index).filter(Condition::depends_on_inputs)?;
            Parabola::through(index, low, high, Some(third)).near_miss(condition.bounds())
        })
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
        let room = |t: f64| if self.curvature > 0.0 { self.at(t) - bounds[0] } else { bounds[1] - self.at(t) };
        (0.0 < t && t < 1.0 && room(t) < NEAR_MISS * room(0.0).min(room(1.0))).then_some(t)
    }
}
