//! Signed distances and contacts between shapes, with their derivatives.
//!
//! For convex `A` and `B` the distance is `max over unit n of (min_B n·b − max_A n·a)`: the gap when they are apart,
//! and minus the shortest separating shift when they overlap. Spheres and capsules count as points and segments, with
//! the radius taken off at the end.
//!
//! A closed form or a search finds the best `n` and the feature of each shape that holds its witness. The search is
//! never differentiated: derivatives come from the conditions that hold between those two features.
//!
//! Errors are below 1e-9 for shapes of size 1. The exception is a curved shape so deep in another that a whole ring of
//! directions is nearly the best: there the search runs out of steps, and errors of 1e-7 occur.

mod boxes;
mod clipping;
mod closed;
mod conditions;
#[cfg(test)]
mod contact_tests;
mod core;
mod epa;
mod gjk;
mod manifold;
mod patch;
mod search;
mod terrain;
#[cfg(test)]
mod tests;

use self::core::{Core, Feature, Form};
pub(crate) use self::manifold::{Manifold, Request};
pub(crate) use self::terrain::MOST_CONTACTS;
use super::{Shape, Vector};

/// A shape in the world.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed<'a> {
    pub shape: &'a Shape,
    /// Takes the place of the shape's own [`size`](Shape::size).
    pub size: [f64; 3],
    pub position: [f64; 3],
    /// By rows: `world = rotation · local + position`. It need only be orthonormal to single precision.
    pub rotation: [[f64; 3]; 3],
}

/// How two shapes lie. All is NaN if a number is not finite, a size is not positive, or the pair is not supported.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Separation {
    /// Negative if they overlap.
    pub distance: f64,
    /// From the first shape to the second.
    pub normal: [f64; 3],
    /// A point on each, `distance · normal` apart. Where there are many such pairs, any one of them.
    pub witnesses: [[f64; 3]; 2],
}

impl Separation {
    const UNKNOWN: Self = Self { distance: f64::NAN, normal: [f64::NAN; 3], witnesses: [[f64::NAN; 3]; 2] };
}

/// Whether two shapes have a distance: any two convex ones but two planes, or a height field and a sphere.
pub(crate) fn is_supported(a: &Shape, b: &Shape) -> bool {
    match if a.rank() <= b.rank() { (a, b) } else { (b, a) } {
        (_, Shape::Plane | Shape::HeightField(_)) => false,
        (Shape::Mesh(mesh), _) | (_, Shape::Mesh(mesh)) if mesh.is_flat() => false,
        (Shape::HeightField(_), other) => matches!(other, Shape::Sphere { .. }),
        _ => true,
    }
}

/// The signed distance from `a` to `b`.
pub(crate) fn separation(a: &Placed<'_>, b: &Placed<'_>) -> Separation {
    solve(a, b).map_or(Separation::UNKNOWN, |(pair, optimum)| optimum.separation(&pair, Vector::from(a.position)))
}

/// The signed distance from `a` to `b`, and its derivatives.
///
/// The rows are the distance, the normal, and the midpoint of the witnesses. The columns are, for `a` and then for
/// `b`: a shift, a small turn about the world's axes through the shape's position, and the size. Where a derivative
/// does not exist, the entry is finite.
pub(crate) fn separation_with_jacobian(a: &Placed<'_>, b: &Placed<'_>) -> (Separation, [[f64; 18]; 7]) {
    solve(a, b).map_or((Separation::UNKNOWN, [[f64::NAN; 18]; 7]), |(pair, optimum)| {
        (optimum.separation(&pair, Vector::from(a.position)), conditions::jacobian(&pair, &optimum))
    })
}

/// Two cores, about the position of the first.
struct Pair<'a> {
    cores: [Core<'a>; 2],
    /// The length that rounding errors are in proportion to.
    scale: f64,
    /// Of a gap between the cores that is wider than this, a search need only give a bound.
    reach: f64,
}

impl<'a> Pair<'a> {
    fn new(cores: [Core<'a>; 2], margin: f64) -> Self {
        let rounding = cores[0].rounding + cores[1].rounding;
        Self { scale: cores[0].radius + cores[1].radius + rounding, reach: margin + rounding, cores }
    }

    /// `None` if a number is out of range.
    fn placed(a: &Placed<'a>, b: &Placed<'a>, margin: f64) -> Option<Self> {
        let origin = Vector::from(a.position);
        Some(Self::new([Core::new(a, origin)?, Core::new(b, origin)?], margin))
    }

    fn optimum(&self) -> Result<Optimum, Clearance> {
        let [a, b] = &self.cores;
        match closed::optimum(a, b).or_else(|| closed::optimum(b, a).map(Optimum::swapped)) {
            Some(optimum) => Ok(optimum),
            None => search::optimum(self),
        }
    }
}

/// What a search finds in place of the optimum, if two cores are beyond their reach.
#[derive(Clone, Copy, Debug, Default)]
struct Clearance {
    /// A direction that parts them.
    axis: Vector,
    /// A lower bound on the gap.
    gap: f64,
}

/// How two cores lie.
#[derive(Clone, Copy, Debug)]
struct Optimum {
    normal: Vector,
    features: [Feature; 2],
}

impl Optimum {
    fn witnesses(&self, pair: &Pair<'_>) -> [Vector; 2] {
        [pair.cores[0].to_world(self.features[0].point), pair.cores[1].to_world(self.features[1].point)]
    }

    fn swapped(self) -> Self {
        Self { normal: -self.normal, features: [self.features[1], self.features[0]] }
    }

    fn separation(&self, pair: &Pair<'_>, origin: Vector) -> Separation {
        let [a, b] = self.witnesses(pair);
        let normal = self.normal;
        let first = pair.cores[0].rounding;
        let second = pair.cores[1].rounding;
        let distance = normal.dot(&(b - a)) - first - second;
        let middle = origin + (a + b + normal * (first - second)) * 0.5;
        let half = normal * (distance / 2.0);
        Separation { distance, normal: normal.into(), witnesses: [(middle - half).into(), (middle + half).into()] }
    }
}

fn solve<'a>(a: &Placed<'a>, b: &Placed<'a>) -> Option<(Pair<'a>, Optimum)> {
    is_supported(a.shape, b.shape).then_some(())?;
    let pair = Pair::placed(a, b, f64::INFINITY)?;
    let optimum = match &pair.cores {
        [terrain @ Core { form: Form::Terrain(field), .. }, other] => closed::terrain_point(field, terrain, other)?,
        [other, terrain @ Core { form: Form::Terrain(field), .. }] => {
            closed::terrain_point(field, terrain, other)?.swapped()
        }
        _ => pair.optimum().ok()?,
    };
    Some((pair, optimum))
}
