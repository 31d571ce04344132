//! Going to where one instance of a condition flips, along its margin's gradient, to see what the loss does there.

use mollifier_core::{Condition, Evaluations, Query, Result, Run, Unit};

use super::FINE_BRACKET;
use super::instance::{Instance, find};
use crate::doubts::ROUNDINGS;
use crate::vector::{difference, distance, dot, norm};

/// How many σ out a boundary is followed. The normal density there is 1.5·10⁻⁶.
pub const REACH: f64 = 5.0;
/// A round boundary, unlike a flat one, can be close to the samples and far from the center. So a visit may always go
/// this many σ from its start.
const LEAST_TRAVEL: f64 = 3.0;
/// Samples that pass a boundary at 3σ pass it by about this much, so the loss is compared this far to either side.
const DEPTH: f64 = 0.3;
/// The secant method closes a bracket in about five steps, and a flat boundary takes one.
const MOST_STEPS: usize = 10;
/// A change across the bracket is a jump if it is this many times what the slopes on either side explain.
const JUMP: f64 = 16.0;

/// Where an instance flips, and what that does.
#[derive(Clone, Debug)]
pub struct Boundary {
    /// The unit normal in the standard noise, towards the other outcome.
    pub normal: Vec<f64>,
    /// The distance of the tangent plane from the center, along the normal.
    pub offset: f64,
    pub jumps: bool,
    /// How far the loss just beyond it is from the straight continuation of the loss before it.
    pub effect: f64,
}

/// A run on the line from the start.
#[derive(Clone)]
struct Stop {
    travel: f64,
    values: Vec<f64>,
    /// The instance, if the run reached it.
    condition: Option<Condition>,
}

struct Line<'a> {
    run: &'a Run<'a>,
    unit: &'a Unit<'a>,
    instance: Instance,
    start: &'a [f64],
    normal: Vec<f64>,
    outcome: f64,
    /// The margin at which the outcome flips.
    level: f64,
}

/// The boundary of `instance` next to the noise `start`, unless the line towards it meets none within reach.
pub fn visit(run: &Run<'_>, unit: &Unit<'_>, instance: Instance, start: &[f64]) -> Result<Option<Boundary>> {
    let (query, recorded) = record(run, unit, &unit.point(start))?;
    let Some((index, condition)) = find(recorded.conditions(0), instance) else { return Ok(None) };
    let first = Stop { travel: 0.0, values: recorded.values(0).to_vec(), condition: Some(condition) };
    let slope = run.to_noise(run.margin_gradients(&query, &[index])?.gradients(0));
    let [low, high] = condition.bounds();
    let level = if condition.margin() - low < high - condition.margin() { low } else { high };
    let per_sigma = norm(&slope).copysign(if level == low { -1.0 } else { 1.0 });
    let predicted = (level - condition.margin()) / per_sigma;
    if !(predicted.is_finite() && per_sigma.is_finite()) {
        return Ok(None);
    }
    let normal = slope.iter().map(|slope| slope / per_sigma).collect();
    let line = Line { run, unit, instance, start, normal, outcome: condition.outcome(), level };
    line.bracket(first, predicted)?.map(|ends| line.measure(ends)).transpose()
}

/// Each stop depends on the one before, so they are recorded one by one.
fn record(run: &Run<'_>, unit: &Unit<'_>, point: &[f64]) -> Result<(Query, Evaluations)> {
    let mut query = Query::new().conditions();
    query.push(unit, point);
    run.evaluate(&query).map(|recorded| (query, recorded))
}

impl Line<'_> {
    fn point(&self, travel: f64) -> Vec<f64> {
        self.unit.point(&self.start.iter().zip(&self.normal).map(|(z, u)| z + travel * u).collect::<Vec<_>>())
    }

    fn stop(&self, travel: f64) -> Result<Stop> {
        let (_, recorded) = record(self.run, self.unit, &self.point(travel))?;
        let condition = find(recorded.conditions(0), self.instance).map(|(_, condition)| condition);
        Ok(Stop { travel, values: recorded.values(0).to_vec(), condition })
    }

    /// A run that no longer reaches the instance has passed another boundary, which is as worth measuring.
    fn has_passed(&self, stop: &Stop) -> bool {
        stop.condition.is_none_or(|condition| condition.outcome() != self.outcome)
    }

    /// Two close stops on either side of the boundary.
    fn bracket(&self, mut before: Stop, predicted: f64) -> Result<Option<[Stop; 2]>> {
        let furthest = (REACH - dot(self.start, &self.normal)).max(LEAST_TRAVEL);
        let mut beyond = None;
        for travel in [predicted + FINE_BRACKET / 2.0, predicted + 2.0 * DEPTH, furthest] {
            if beyond.is_none() && before.travel < furthest {
                let stop = self.stop(travel.min(furthest))?;
                if self.has_passed(&stop) { beyond = Some(stop) } else { before = stop }
            }
        }
        let Some(mut beyond) = beyond else { return Ok(None) };
        let mut latest = [before.clone(), beyond.clone()];
        for _ in 0..MOST_STEPS {
            if beyond.travel - before.travel <= 2.0 * FINE_BRACKET {
                break;
            }
            let inside = before.travel..=beyond.travel;
            let root = self.root(&latest).filter(|root| inside.contains(root));
            let root = root.unwrap_or(before.travel.midpoint(beyond.travel));
            // Stepping past the root, away from the nearer end, lets the further end catch up.
            let stop = self.stop(root + (FINE_BRACKET / 2.0).copysign(before.travel.midpoint(beyond.travel) - root))?;
            latest = [latest[1].clone(), stop.clone()];
            if self.has_passed(&stop) { beyond = stop } else { before = stop }
        }
        Ok(Some([before, beyond]))
    }

    /// Where the secant through the margins of two stops reaches the level.
    fn root(&self, [a, b]: &[Stop; 2]) -> Option<f64> {
        let (from, to) = (a.condition?.margin(), b.condition?.margin());
        Some(a.travel + (b.travel - a.travel) * (self.level - from) / (to - from))
    }

    fn measure(&self, [before, beyond]: [Stop; 2]) -> Result<Boundary> {
        let outer =
            self.unit.values(&[self.point(before.travel - DEPTH), self.point(beyond.travel + DEPTH)].concat())?;
        let (earlier, later) = outer.split_at(before.values.len());
        let approach = difference(&before.values, earlier);
        let slope = norm(&approach).max(distance(later, &beyond.values)) / DEPTH;
        let explained = JUMP * slope * 2.0 * FINE_BRACKET + ROUNDINGS * f64::EPSILON * norm(&before.values);
        let jump = distance(&beyond.values, &before.values);
        Ok(Boundary {
            normal: self.normal.clone(),
            offset: dot(self.start, &self.normal) + before.travel,
            // A bracket that did not close counts as a jump, since it cannot vouch for a kink.
            jumps: jump > explained,
            effect: distance(&difference(later, &before.values), &approach).max(if jump > explained {
                jump
            } else {
                0.0
            }),
        })
    }
}
