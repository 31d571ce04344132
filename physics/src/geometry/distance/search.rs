//! The optimum of any two bounded cores.
//!
//! Between polytopes, GJK and EPA end at the exact features. On a curve they only approach the optimum, so they stop
//! early, Newton's method finishes on the features that they suggest, and the result is checked.

use super::core::{Core, Feature, Form};
use super::gjk::{Estimate, Gjk, Simplex};
use super::{Clearance, Optimum, Pair, conditions, epa};
use crate::geometry::nearest::Nearest;
use crate::geometry::{Directions, Vector};

/// What rounding leaves of a length, as a share of the pair's scale.
const EXACT: f64 = 1e-14;
/// Nearer than this share of the scale, cores touch, and points lie in one plane.
const TOUCHING: f64 = 1e-10;
/// How far a refined optimum may miss its conditions, as a share of the scale.
const CHECKED: f64 = 1e-12;

/// The tolerances at which to try Newton's method, as shares of a curved core's size. A gap has one local optimum;
/// an overlap can have several, which a coarse search would not tell apart.
const GAP_STAGES: [f64; 4] = [1e-3, 1e-5, 1e-8, 0.0];
const OVERLAP_STAGES: [f64; 2] = [1e-7, 0.0];

/// The most steps of EPA. Only where many directions are about as good does a curved pair use them up.
const POLYTOPE_STEPS: usize = 1 << 16;
const CURVED_STEPS: usize = 400;

/// The most steps of a descent, which usually stops gaining long before.
const DESCENT_STEPS: usize = 32;
/// The gap that a descent opens, as a share of the scale: small, yet with a direction that rounding does not spoil.
const DESCENT_GAP: f64 = 1e-3;

/// A witness within this share of a cylinder's radius is likelier on the cap than on the rim.
const ON_CAP: f64 = 0.99;
/// The tilt of the normal that finds the far end of an edge square to it: far above [`TOUCHING`], yet small.
const PROBE_TILT: f64 = 1e-6;

pub(super) fn optimum(pair: &Pair<'_>) -> Result<Optimum, Clearance> {
    let curved = pair.cores.iter().filter(|core| core.is_curved()).map(|core| core.radius).reduce(f64::min);
    let mut optimum = curved.map_or_else(|| between_polytopes(pair), |size| with_curves(pair, size))?;
    widen(pair, &mut optimum);
    Ok(optimum)
}

fn within_reach(pair: &Pair<'_>, estimate: &Estimate) -> Result<(), Clearance> {
    if estimate.lower_bound > pair.reach {
        Err(Clearance { axis: estimate.normal, gap: estimate.lower_bound })
    } else {
        Ok(())
    }
}

fn between_polytopes(pair: &Pair<'_>) -> Result<Optimum, Clearance> {
    let mut gjk = Gjk::new(pair);
    if gjk.finds_gap(pair, EXACT * pair.scale, TOUCHING * pair.scale) {
        within_reach(pair, &gjk.estimate)?;
        return Ok(as_found(pair, &gjk.estimate));
    }
    let overlap = epa::overlap(pair, &gjk.estimate.simplex, 0.0, POLYTOPE_STEPS);
    Ok(as_found(pair, &overlap.unwrap_or_else(|normal| descend(pair, normal))))
}

fn with_curves(pair: &Pair<'_>, size: f64) -> Result<Optimum, Clearance> {
    let mut gjk = Gjk::new(pair);
    let touching = (OVERLAP_STAGES[0] * size).max(TOUCHING * pair.scale);
    for stage in GAP_STAGES {
        if !gjk.finds_gap(pair, (stage * size).max(EXACT * pair.scale), touching) {
            break;
        }
        within_reach(pair, &gjk.estimate)?;
        if let Some(optimum) = refined(pair, &gjk.estimate) {
            return Ok(optimum);
        } else if stage == 0.0 {
            return Ok(as_found(pair, &gjk.estimate));
        }
    }
    let mut estimate = gjk.estimate;
    for stage in OVERLAP_STAGES {
        let overlap = epa::overlap(pair, &gjk.estimate.simplex, stage * size, CURVED_STEPS);
        estimate = overlap.unwrap_or_else(|normal| descend(pair, normal));
        if let Some(optimum) = refined(pair, &estimate) {
            return Ok(optimum);
        } else if overlap.is_err() {
            break;
        }
    }
    Ok(as_found(pair, &estimate))
}

/// From a good normal of an overlap to a better one, with witnesses. Once the cores are pulled apart along a normal,
/// the direction of their gap is at least as good.
fn descend(pair: &Pair<'_>, normal: Vector) -> Estimate {
    let gap = |normal: Vector| normal.dot(&pair.least(normal).difference);
    let mut best = Estimate { normal, simplex: Simplex::default(), lower_bound: gap(normal) };
    for _ in 0..DESCENT_STEPS {
        let mut apart = Pair { reach: f64::INFINITY, ..*pair };
        apart.cores[1].position += best.normal * (DESCENT_GAP * pair.scale - best.lower_bound);
        let mut gjk = Gjk::new(&apart);
        gjk.finds_gap(&apart, EXACT * pair.scale, 0.0);
        let before = best.lower_bound;
        best = Estimate { lower_bound: gap(gjk.estimate.normal), ..gjk.estimate };
        if best.lower_bound <= before + CHECKED * pair.scale {
            break;
        }
    }
    best
}

/// The estimate's own witnesses, on the likeliest features.
fn as_found(pair: &Pair<'_>, estimate: &Estimate) -> Optimum {
    let features = [0, 1].map(|side| {
        let clues = Clues::new(&pair.cores[side], &estimate.simplex, side);
        let mut feature = clues.guess(0);
        feature.point = clues.point;
        feature
    });
    Optimum { normal: estimate.normal, features }
}

/// The first guess at the features from which Newton's method reaches a true optimum.
fn refined(pair: &Pair<'_>, estimate: &Estimate) -> Option<Optimum> {
    let [a, b] = [0, 1].map(|side| Clues::new(&pair.cores[side], &estimate.simplex, side));
    let mut guesses = (0..a.guesses()).flat_map(|i| (0..b.guesses()).map(move |j| (i, j)));
    guesses.find_map(|(i, j)| {
        let optimum =
            conditions::refine(pair, Optimum { normal: estimate.normal, features: [a.guess(i), b.guess(j)] })?;
        let [first, second] = optimum.witnesses(pair);
        let normal = optimum.normal;
        let distance = normal.dot(&(second - first));
        let slack = CHECKED * (pair.scale + distance.abs());
        let holds = a.excess(optimum.features[0].point).max(b.excess(optimum.features[1].point)) <= slack
            && (second - first).across(normal).norm() <= 100.0 * slack
            && distance >= estimate.lower_bound - slack
            && distance <= normal.dot(&pair.least(normal).difference) + slack;
        holds.then_some(optimum)
    })
}

/// What a simplex says about the feature of one core.
struct Clues<'a> {
    core: &'a Core<'a>,
    /// The witness so far.
    point: Vector,
    /// The different points of the core in the simplex, the heaviest first.
    corners: [(Vector, f64); 3],
    count: usize,
}

impl<'a> Clues<'a> {
    /// Faces, edges and corners among up to three points, the likeliest first, by the number of points.
    const SUBSETS: [&'static [&'static [usize]]; 3] =
        [&[&[0]], &[&[0, 1], &[0], &[1]], &[&[0, 1, 2], &[0, 1], &[0, 2], &[0], &[1, 2]]];

    fn new(core: &'a Core<'a>, simplex: &Simplex, side: usize) -> Self {
        let mut point = Vector::zeros();
        let mut corners = [(Vector::zeros(), 0.0); 3];
        let mut count = 0;
        for (corner, weight) in simplex.side(side).take(3) {
            let index = corners[..count].iter().position(|&(known, _)| known == corner).unwrap_or(count);
            corners[index] = (corner, corners[index].1 + weight);
            point += corner * weight;
            count = count.max(index + 1);
        }
        corners[..count].sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        Self { core, point, corners, count }
    }

    fn guesses(&self) -> usize {
        match self.core.form {
            Form::Ellipsoid => 1,
            Form::Cylinder => 3,
            _ => Self::SUBSETS[self.count - 1].len(),
        }
    }

    fn guess(&self, rank: usize) -> Feature {
        let core = self.core;
        let point = self.point;
        match core.form {
            Form::Ellipsoid => Feature::fixed(point),
            Form::Cylinder => {
                let both_ends = self.corners[..self.count].iter().any(|(corner, _)| corner[2] != self.corners[0].0[2]);
                let inner = point.across(Vector::z()).norm() < ON_CAP * core.stretch[0];
                match (both_ends, inner, rank) {
                    (true, _, 0) | (false, _, 2) => Feature::side(core, point),
                    (true, _, 1) | (false, true, 1) | (false, false, 0) => Feature::rim(core, point),
                    _ => Feature::level(Vector::new(point[0], point[1], core.stretch[2].copysign(point[2]))),
                }
            }
            _ => {
                let corners = Self::SUBSETS[self.count - 1][rank].iter().map(|&index| self.corners[index].0);
                let mut feature = Feature::within(point, corners.clone());
                if let Some(base) = corners.take(1).find(|_| rank > 0) {
                    feature.point =
                        feature.slides().iter().fold(base, |sum, &slide| sum + slide * slide.dot(&(point - base)));
                }
                feature
            }
        }
    }

    /// About how far a point on a guessed feature has slid off the core.
    fn excess(&self, point: Vector) -> f64 {
        let beyond = |axis: usize| point[axis].abs() - self.core.stretch[axis];
        match self.core.form {
            Form::Ellipsoid => 0.0,
            Form::Cylinder => beyond(2).max(point.across(Vector::z()).norm() - self.core.stretch[0]),
            Form::Hull(_) | Form::Prism(_) => {
                Nearest::on(&self.corners.map(|(corner, _)| corner - point)[..self.count]).point.norm()
            }
            _ => beyond(0).max(beyond(1)).max(beyond(2)),
        }
    }
}

/// Extends the features to the whole edge or face that lies square to the normal. In a symmetric pose a search can
/// end on the diagonal of a face, or on two corners that face each other, which would give the normal a false curve.
fn widen(pair: &Pair<'_>, optimum: &mut Optimum) {
    let outward = [optimum.normal, -optimum.normal];
    for ((core, feature), outward) in pair.cores.iter().zip(&mut optimum.features).zip(outward) {
        if let Form::Cylinder = core.form {
            if core.axes[2].cross(&outward).norm_squared() < TOUCHING * TOUCHING {
                *feature = Feature::level(feature.point);
            } else if core.axes[2].dot(&outward).abs() < TOUCHING && feature.circles {
                *feature = feature.along(Vector::z());
            }
        }
    }
    // The straight slides of both features together, in the world.
    let mut span = Feature::fixed(Vector::zeros());
    for (core, feature) in pair.cores.iter().zip(&optimum.features) {
        let straight = &feature.slides()[usize::from(feature.circles)..];
        span = straight.iter().fold(span, |span, &slide| span.along(core.turn(slide)));
    }
    let [first, second] = optimum.normal.tangents();
    for ((core, feature), outward) in pair.cores.iter().zip(&mut optimum.features).zip(outward) {
        for (sign, tangent) in [(1.0, first), (-1.0, first), (1.0, second), (-1.0, second)] {
            let probe = match *span.slides() {
                _ if core.is_curved() => break,
                [] => tangent,
                [edge] => outward.cross(&edge),
                _ => return,
            };
            let step = core.support(outward + probe * (sign * PROBE_TILT)) - feature.point;
            let world = core.turn(step);
            let slack = TOUCHING * pair.scale;
            if world.dot(&outward).abs() <= slack && world.dot(&probe).abs() > 1e3 * slack {
                *feature = feature.along(step);
                span = span.along(world);
            }
        }
    }
}
