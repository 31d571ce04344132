//! Walking one arc `z(θ) = a·cos θ + b·sin θ`, and finding where the program's conditions flip along it.
//!
//! A walker evaluates nothing. It says which probes it needs and is told their results, so that many share the lanes.
//! What it finds does not depend on how many it is given at a time.

use std::f64::consts::TAU;
use std::rc::Rc;

use mollifier_core::internal::{PlaceId, cost_of};
use mollifier_core::{Condition, Query, Unit};

use super::gap::{Gap, Next, Probe};
use crate::conditions::{Findings, Instance, instance_of};
use crate::vector::{add_scaled, difference, distance, dot, norm};

/// The widest gap between the first probes of an arc: ten to a circle.
const SPACING: f64 = TAU / 10.0;
/// The search for hidden pairs of crossings ends at this share of a first gap, after about five halvings.
const RESOLUTION: f64 = 1.0 / 32.0;
/// A change across a bracket is a jump if it is this many times what the smooth rate explains.
const JUMP: f64 = 16.0;
/// A change below this share of the values is rounding.
const ROUNDING: f64 = 1e-13;

/// How an arc is walked.
#[derive(Clone, Copy, Debug)]
pub struct Walk {
    /// In radians.
    pub length: f64,
    /// A crossing counts as located once it is bracketed this closely.
    pub bracket: f64,
    /// A pilot stops at this cost. That would bias an estimate.
    pub cost_limit: u64,
}

impl Walk {
    fn is_pilot(self) -> bool {
        self.cost_limit < u64::MAX
    }

    fn gaps(self) -> usize {
        ((self.length / SPACING - 1e-9).ceil() as usize).max(2)
    }
}

/// A probe that a walker needs.
pub struct Request {
    pub angle: f64,
    pub needs_gradient: bool,
    /// The gap that it splits, unless it is one of the evenly spaced probes.
    splits: Option<Gap>,
}

/// A flip between two close probes.
pub struct Crossing {
    angle: f64,
    width: f64,
    /// The number of the condition in either run.
    pub index: usize,
    place: PlaceId,
    /// Only a pilot is asked which instances flipped.
    instance: Option<Instance>,
    /// The outputs after it, less those before.
    jump: Vec<f64>,
    /// The length of the outputs before it.
    size: f64,
    margin_rises: bool,
    /// The angle and the margin of the ends that may yet give a normal, in the order to try them.
    ends: [Option<(f64, f64)>; 2],
    /// The margin's gradient in the noise.
    pub normal: Option<Vec<f64>>,
}

impl Crossing {
    /// Whether it has no normal yet, but an end left to try.
    pub fn is_open(&self) -> bool {
        self.normal.is_none() && self.ends.iter().any(Option::is_some)
    }

    pub fn next_end(&mut self) -> Option<(f64, f64)> {
        self.ends.iter_mut().find_map(Option::take)
    }
}

pub struct Walker<'a> {
    unit: Unit<'a>,
    axes: [Vec<f64>; 2],
    /// Room for the noise of one point.
    z: Vec<f64>,
    walk: Walk,
    /// The gaps between the evenly spaced probes.
    gaps: usize,
    /// The width at which a gap without a flip is left alone.
    resolution: f64,
    /// How many of those probes it has asked for, and those of them that it has.
    asked: usize,
    even: Vec<Rc<Probe>>,
    /// The gaps left to search. The earliest is last, so that a pilot that stops has covered the start of the arc.
    pending: Vec<Gap>,
    pub crossings: Vec<Crossing>,
    /// How fast the outputs can change per radian where they are smooth.
    smooth_rate: f64,
    /// Whether `found` has each place, by the index of its id.
    has_place: Vec<bool>,
    pub found: Findings,
    is_stopped: bool,
}

impl<'a> Walker<'a> {
    pub fn new(mut unit: Unit<'a>, walk: Walk) -> Self {
        Self {
            axes: [unit.normal(), unit.normal()],
            z: Vec::new(),
            unit,
            walk,
            gaps: walk.gaps(),
            resolution: walk.length / walk.gaps() as f64 * RESOLUTION,
            asked: 0,
            even: Vec::new(),
            pending: Vec::new(),
            crossings: Vec::new(),
            smooth_rate: 0.0,
            has_place: Vec::new(),
            found: Findings { length: walk.length, ..Findings::default() },
            is_stopped: false,
        }
    }

    /// Sets `z` to the noise at `angle`.
    fn turn_to(&mut self, angle: f64) {
        let (sin, cos) = angle.sin_cos();
        self.z.clear();
        self.z.extend(self.axes[0].iter().zip(&self.axes[1]).map(|(a, b)| a * cos + b * sin));
    }

    pub fn push_point(&mut self, angle: f64, query: &mut Query) {
        self.turn_to(angle);
        query.push(&self.unit, &self.unit.point(&self.z));
    }

    /// The next probe that it can name, given those that it has.
    pub fn request(&mut self) -> Option<Request> {
        let gaps = self.gaps;
        while !self.is_stopped {
            let Some(gap) = self.pending.pop() else {
                let index = self.asked;
                if index == gaps && self.walk.length >= TAU && self.even.len() == gaps {
                    self.asked += 1;
                    self.add_even(Probe { angle: TAU, ..Probe::clone(&self.even[0]) });
                    continue;
                }
                if index > gaps || index == gaps && self.walk.length >= TAU {
                    break;
                }
                self.asked += 1;
                let angle = self.walk.length * index as f64 / gaps as f64;
                return Some(Request { angle, needs_gradient: index == 0 || index == gaps / 2, splits: None });
            };
            if self.found.cost >= self.walk.cost_limit {
                self.is_stopped = true;
                self.pending.push(gap);
                break;
            }
            match gap.next(self.walk.bracket, self.resolution) {
                Next::Nothing => {}
                Next::Unresolved => self.found.unresolved += 1,
                Next::Split(angle) => return Some(Request { angle, needs_gradient: false, splits: Some(gap) }),
            }
        }
        None
    }

    /// Takes the result of a request, with its gradients if it needed them. Results must come in the order of the requests.
    pub fn receive(&mut self, request: Request, probe: Probe, gradient: &[f64]) {
        let varying_outputs = probe.values.len() - probe.conditions.constant_outputs;
        self.found.cost += cost_of(1, if request.needs_gradient { varying_outputs as u64 } else { 0 });
        let Some(gap) = request.splits else {
            self.take_sample(&probe, gradient);
            return self.add_even(probe);
        };
        let middle = Rc::new(probe);
        for part in gap.split(&middle).into_iter().rev() {
            if part.width() <= self.walk.bracket {
                self.note_crossing(&part, middle.angle);
            }
            if !part.is_settled(self.walk.bracket, self.resolution) {
                self.pending.push(part);
            }
        }
    }

    /// A probe at a fixed angle is a normal sample, so it counts towards the value and the smooth gradient.
    fn take_sample(&mut self, probe: &Probe, gradient: &[f64]) {
        if !gradient.is_empty() {
            self.found.gradient.resize(gradient.len(), 0.0);
            add_scaled(&mut self.found.gradient, 0.5, gradient);
            let rows = gradient.chunks(gradient.len() / probe.values.len());
            self.smooth_rate = rows.map(|row| norm(&self.unit.to_noise(row))).fold(self.smooth_rate, f64::max);
        }
        for condition in probe.conditions.iter() {
            let place = condition.place_id();
            if self.has_place.get(place.index()) != Some(&true) && condition.depends_on_inputs() {
                self.has_place.resize(self.has_place.len().max(place.index() + 1), false);
                self.has_place[place.index()] = true;
                self.found.places.entry(place).or_default();
            }
        }
        self.found.most_conditions = self.found.most_conditions.max(probe.conditions.len());
        self.found.values.push(probe.values.clone());
        self.turn_to(probe.angle);
        self.found.noise.push(self.z.clone());
    }

    /// Opens the gap before an evenly spaced probe. The first gap waits for a third probe.
    fn add_even(&mut self, probe: Probe) {
        self.even.push(Rc::new(probe));
        if let [.., third, low, high] = &self.even[..] {
            self.pending.push(Gap::new(low, high, third));
        }
        if let [low, high, third] = &self.even[..] {
            self.pending.push(Gap::new(low, high, third));
        }
    }

    /// Keeps the flip in a closed bracket, and counts the cost of its normal. The `newest` end is the closer to the root.
    fn note_crossing(&mut self, gap: &Gap, newest: f64) {
        let (Some(index), Some([from, to])) = (gap.parting, gap.flip()) else { return };
        let end = |probe: &Probe, own: Condition| own.depends_on_inputs().then_some((probe.angle, own.margin()));
        let mut ends = [end(&gap.low, from), end(&gap.high, to)];
        if gap.high.angle == newest {
            ends.reverse();
        }
        let crossing = Crossing {
            angle: gap.low.angle,
            width: gap.width(),
            index,
            place: from.place_id(),
            instance: self.walk.is_pilot().then(|| instance_of(&gap.low.conditions, index, from)),
            jump: difference(&gap.high.values, &gap.low.values),
            size: norm(&gap.low.values),
            margin_rises: to.margin() > from.margin(),
            ends,
            normal: None,
        };
        self.found.cost += cost_of(0, crossing.is_open().into());
        self.crossings.push(crossing);
    }

    /// Adds up the crossings, in their order along the arc.
    pub fn finish(mut self) -> Findings {
        let mut found = self.found;
        // A pilot that stopped has covered the arc up to the earliest gap that is left.
        if let Some(gap) = self.pending.iter().min_by(|a, b| a.low.angle.total_cmp(&b.low.angle)) {
            found.length = if gap.low.angle > 0.0 { gap.low.angle } else { gap.high.angle };
        }
        // The rate at a few probes is only a guide, so the values along the arc vouch for it too.
        let per_step = self.gaps as f64 / self.walk.length / 4.0;
        let rates = found.values.windows(2).map(|pair| distance(&pair[0], &pair[1]) * per_step);
        let rate = rates.fold(self.smooth_rate, f64::max);
        self.crossings.retain(|crossing| crossing.angle < found.length);
        self.crossings.sort_by(|a, b| a.angle.total_cmp(&b.angle));
        for Crossing { width, place, instance, jump, size, margin_rises, normal, .. } in self.crossings {
            let normal = normal.unwrap_or_default();
            let length = norm(&normal);
            if !(length > 0.0 && length.is_finite()) {
                found.unresolved += 1;
                continue;
            }
            let scale = if margin_rises { 1.0 } else { -1.0 } / length;
            let tally = found.places.entry(place).or_default();
            tally.sum.resize(jump.len() * normal.len(), 0.0);
            for (sum, jump) in tally.sum.chunks_mut(normal.len()).zip(&jump) {
                add_scaled(sum, scale * jump, &normal);
            }
            tally.crossings += 1;
            tally.jumps += u64::from(norm(&jump) > JUMP * rate * width + ROUNDING * size);
            found.energy += dot(&jump, &jump);
            found.crossed.extend(instance);
        }
        found
    }
}
