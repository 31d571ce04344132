//! Walking one arc `z(θ) = a·cos θ + b·sin θ`, and finding where the program's conditions flip along it.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;

use mollifier_core::internal::Site;
use mollifier_core::{Condition, Result, Unit};

use crate::conditions::Instance;
use crate::vector::{add_scaled, difference, dot, norm};

/// The widest gap between the first probes of an arc: ten to a circle.
const SPACING: f64 = TAU / 10.0;
/// A gap is searched for a hidden pair of crossings if a margin seems to come this much closer to flipping than at
/// either end.
const NEAR_MISS: f64 = 0.3;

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

/// What happened at one place in the source.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub crossings: u64,
    /// Those at which the loss jumped.
    pub jumps: u64,
    /// `Σ (f₊ − f₋)·ν` over the crossings, in `z`, output after output. It is empty without any.
    pub sum: Vec<f64>,
}

/// What one arc, or several, showed.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The angle that was walked.
    pub length: f64,
    pub cost: u64,
    /// The outputs at each evenly spaced probe.
    pub values: Vec<Vec<f64>>,
    /// The standard noise of each of those.
    pub noise: Vec<Vec<f64>>,
    /// The mean gradient at two of those.
    pub gradient: Vec<f64>,
    /// Every condition that depends on the inputs, whether or not it flipped.
    pub sites: BTreeMap<Site, Tally>,
    /// The instances that flipped.
    pub crossed: BTreeSet<Instance>,
    /// `Σ (f₊ − f₋)²`.
    pub energy: f64,
    pub unresolved: u64,
    pub hidden_jump: Option<Site>,
}

impl Findings {
    pub fn crossings(&self) -> u64 {
        self.sites.values().map(|tally| tally.crossings).sum()
    }

    pub fn has_jumps(&self) -> bool {
        self.sites.values().any(|tally| tally.jumps > 0)
    }

    /// The sites that flipped, but never with a jump.
    pub fn kinks(&self) -> BTreeSet<Site> {
        self.sites.iter().filter(|(_, tally)| tally.crossings > 0 && tally.jumps == 0).map(|(site, _)| *site).collect()
    }

    /// Adds everything but the probes and the gradient.
    pub fn add(&mut self, other: &Self) {
        self.crossed.extend(&other.crossed);
        (self.length, self.cost) = (self.length + other.length, self.cost + other.cost);
        (self.energy, self.unresolved) = (self.energy + other.energy, self.unresolved + other.unresolved);
        self.hidden_jump = self.hidden_jump.or(other.hidden_jump);
        for (site, tally) in &other.sites {
            let total = self.sites.entry(site).or_default();
            (total.crossings, total.jumps) = (total.crossings + tally.crossings, total.jumps + tally.jumps);
            total.sum.resize(total.sum.len().max(tally.sum.len()), 0.0);
            add_scaled(&mut total.sum, 1.0, &tally.sum);
        }
    }
}

/// One recorded run.
#[derive(Clone)]
struct Probe {
    angle: f64,
    values: Vec<f64>,
    conditions: Vec<Condition>,
    /// The gradients of the margins that differ from a close neighbour's, by the condition's number.
    normals: Vec<(usize, Vec<f64>)>,
}

/// The number of the first decision that two runs did not share.
fn first_difference(a: &[Condition], b: &[Condition]) -> Option<usize> {
    let differs = |(a, b): (&Condition, &Condition)| {
        a.outcome().total_cmp(&b.outcome()).is_ne() && a.outcome() != b.outcome()
            || !std::ptr::eq(a.site(), b.site()) && a.site() != b.site()
    };
    a.iter().zip(b).position(differs).or((a.len() != b.len()).then(|| a.len().min(b.len())))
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
        let (value, end) = (low.conditions[index].margin(), high.conditions[index].margin());
        let curvature = third.map_or(0.0, |third| {
            let t = (third.angle - low.angle) / (high.angle - low.angle);
            (third.conditions[index].margin() - value - (end - value) * t) / (t * (t - 1.0))
        });
        Self { value, slope: end - value, curvature }
    }

    fn at(&self, t: f64) -> f64 {
        self.value + t * (self.slope + self.curvature * (t - 1.0))
    }

    /// Where it passes `level`, if its ends lie on either side.
    fn root(&self, level: f64) -> Option<f64> {
        let (a, b, c) = (self.curvature, self.slope - self.curvature, self.value - level);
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

struct Walker<'a> {
    unit: &'a Unit<'a>,
    axes: [Vec<f64>; 2],
    walk: Walk,
    /// How fast the outputs can change per radian where they are smooth.
    smooth_rate: f64,
    found: Findings,
    is_stopped: bool,
}

impl Walk {
    pub fn run(self, unit: &mut Unit<'_>) -> Result<Findings> {
        let axes = [unit.normal(), unit.normal()];
        let mut walker =
            Walker { unit, axes, walk: self, smooth_rate: 0.0, found: Findings::default(), is_stopped: false };
        let gaps = self.gaps();
        let angle = |i: usize| self.length * i as f64 / gaps as f64;
        // The probes are taken as they are needed, since a pilot may stop early.
        let mut probes = Vec::with_capacity(gaps + 1);
        for gap in 0..gaps {
            while probes.len() < (gap + 2).max(3) {
                let i = probes.len();
                let closes_circle = i == gaps && self.length >= TAU;
                let probe = if closes_circle {
                    Probe { angle: TAU, ..Probe::clone(&probes[0]) }
                } else {
                    walker.even_probe(angle(i), i == 0 || i == gaps / 2)?
                };
                probes.push(probe);
            }
            walker.search(&probes[gap], &probes[gap + 1], &probes[if gap == 0 { 2 } else { gap - 1 }], 0)?;
            if walker.is_stopped {
                return Ok(walker.found);
            }
        }
        Ok(Findings { length: self.length, ..walker.found })
    }

    pub fn gaps(self) -> usize {
        ((self.length / SPACING - 1e-9).ceil() as usize).max(2)
    }
}

impl Walker<'_> {
    fn noise(&self, angle: f64) -> Vec<f64> {
        let (sin, cos) = angle.sin_cos();
        self.axes[0].iter().zip(&self.axes[1]).map(|(a, b)| a * cos + b * sin).collect()
    }

    /// Records a run. While its tape lasts, it takes the normals towards close `neighbours`, and perhaps the gradient.
    fn probe(&mut self, angle: f64, neighbours: &[&Probe], with_gradient: bool) -> Result<(Probe, Vec<f64>)> {
        let point = self.unit.point(&self.noise(angle));
        let (unit, bracket, found) = (self.unit, self.walk.bracket, &mut self.found);
        let spent = unit.cost();
        let result = unit.record(&point, |recording| {
            let (conditions, mut normals): (Vec<_>, _) = (recording.conditions().collect(), Vec::new());
            for neighbour in neighbours.iter().filter(|neighbour| (neighbour.angle - angle).abs() <= bracket) {
                let flipped = first_difference(&conditions, &neighbour.conditions);
                if let Some(index) =
                    flipped.filter(|&index| conditions.get(index).is_some_and(Condition::depends_on_inputs))
                {
                    normals.push((index, recording.margin_gradient(index)?));
                }
            }
            found.hidden_jump = found.hidden_jump.or(recording.hidden_jump());
            let gradient = if with_gradient { recording.gradient()? } else { Vec::new() };
            Ok((Probe { angle, values: recording.values().to_vec(), conditions, normals }, gradient))
        });
        found.cost += unit.cost() - spent;
        result
    }

    /// A probe at a fixed angle. It is a normal sample, so it counts towards the value and the smooth gradient.
    fn even_probe(&mut self, angle: f64, with_gradient: bool) -> Result<Probe> {
        let (probe, gradient) = self.probe(angle, &[], with_gradient)?;
        if with_gradient {
            self.found.gradient.resize(gradient.len(), 0.0);
            add_scaled(&mut self.found.gradient, 0.5, &gradient);
            let rows = gradient.chunks(gradient.len() / probe.values.len());
            self.smooth_rate = rows.map(|row| norm(&self.unit.to_noise(row))).fold(self.smooth_rate, f64::max);
        }
        let mut last = None;
        for condition in probe.conditions.iter().filter(|condition| condition.depends_on_inputs()) {
            if !last.replace(condition.site()).is_some_and(|last| std::ptr::eq(last, condition.site())) {
                self.found.sites.entry(condition.site()).or_default();
            }
        }
        self.found.values.push(probe.values.clone());
        self.found.noise.push(self.noise(angle));
        Ok(probe)
    }

    /// Finds every crossing between two probes. `third` lies outside them. `stalls` counts the steps that failed to
    /// halve the gap.
    fn search(&mut self, low: &Probe, high: &Probe, third: &Probe, stalls: u32) -> Result<()> {
        if !self.is_stopped && self.found.cost >= self.walk.cost_limit {
            (self.is_stopped, self.found.length) = (true, if low.angle > 0.0 { low.angle } else { high.angle });
        }
        if self.is_stopped {
            return Ok(());
        }
        let (width, bracket) = (high.angle - low.angle, self.walk.bracket);
        // The third probe has the same margins up to the decision where it parts from the others.
        let parted = first_difference(&low.conditions, &third.conditions);
        let shared = parted.map_or(usize::MAX, |i| i + usize::from(same_site(low, third, i)));
        let angle = match first_difference(&low.conditions, &high.conditions) {
            Some(index) if !same_site(low, high, index) => {
                self.found.unresolved += 1;
                return Ok(());
            }
            Some(index) if width <= bracket => return self.settle(index, low, high),
            Some(index) => {
                let (from, to) = (low.conditions[index], high.conditions[index]);
                let level = from.bounds()[usize::from(to.margin() > from.margin())];
                let root = Parabola::through(index, low, high, (index < shared).then_some(third)).root(level);
                let offset = width * root.filter(|_| stalls < 3).unwrap_or(0.5);
                // Close to an end, step past the root so that the bracket closes.
                low.angle
                    + if offset < 0.9 * bracket {
                        0.99 * bracket
                    } else if width - offset < 0.9 * bracket {
                        width - 0.99 * bracket
                    } else {
                        offset
                    }
            }
            None if width <= self.walk.length / self.walk.gaps() as f64 / 32.0 => return Ok(()),
            None => {
                let conditions = low
                    .conditions
                    .iter()
                    .enumerate()
                    .take(shared)
                    .filter(|(_, condition)| condition.depends_on_inputs());
                let mut turns = conditions.filter_map(|(i, condition)| {
                    Parabola::through(i, low, high, Some(third)).near_miss(condition.bounds())
                });
                let Some(turn) = turns.next() else { return Ok(()) };
                low.angle + width * turn.clamp(0.1, 0.9)
            }
        };
        let middle = self.probe(angle, &[low, high], false)?.0;
        let stalls = |part: f64| if part > width / 2.0 { stalls % 3 + 1 } else { 0 };
        self.search(low, &middle, high, stalls(angle - low.angle))?;
        self.search(&middle, high, low, stalls(high.angle - angle))
    }

    /// Counts the crossing of condition `index` between two close probes.
    fn settle(&mut self, index: usize, low: &Probe, high: &Probe) -> Result<()> {
        let stored = |probe: &Probe| {
            probe.normals.iter().find(|(i, normal)| *i == index && norm(normal) > 0.0).map(|(_, normal)| normal.clone())
        };
        let mut normal = stored(low).or_else(|| stored(high));
        for (probe, other) in [(high, low), (low, high)] {
            if normal.is_none() && probe.conditions[index].depends_on_inputs() {
                normal = stored(&self.probe(probe.angle, &[other], false)?.0);
            }
        }
        let Some(normal) = normal
            .map(|normal| self.unit.to_noise(&normal))
            .filter(|normal| norm(normal) > 0.0 && norm(normal).is_finite())
        else {
            self.found.unresolved += 1;
            return Ok(());
        };
        let rises = high.conditions[index].margin() > low.conditions[index].margin();
        let (jump, scale) = (difference(&high.values, &low.values), if rises { 1.0 } else { -1.0 } / norm(&normal));
        let site = low.conditions[index].site();
        let earlier = low.conditions[..index].iter().filter(|condition| condition.site() == site).count();
        self.found.crossed.insert((site, earlier));
        let tally = self.found.sites.entry(site).or_default();
        tally.sum.resize(jump.len() * normal.len(), 0.0);
        tally.sum.chunks_mut(normal.len()).zip(&jump).for_each(|(sum, jump)| add_scaled(sum, scale * jump, &normal));
        // The rate at a few probes is only a guide, so the values along the arc vouch for it too.
        let steps = self.found.values.windows(2).map(|pair| norm(&difference(&pair[0], &pair[1])));
        let rate = steps
            .fold(self.smooth_rate, |rate, step| rate.max(step * self.walk.gaps() as f64 / self.walk.length / 4.0));
        tally.crossings += 1;
        tally.jumps += u64::from(norm(&jump) > 16.0 * rate * (high.angle - low.angle) + 1e-13 * norm(&low.values));
        self.found.energy += dot(&jump, &jump);
        Ok(())
    }
}

fn same_site(a: &Probe, b: &Probe, index: usize) -> bool {
    a.conditions.get(index).zip(b.conditions.get(index)).is_some_and(|(a, b)| a.site() == b.site())
}
