//! Convex hulls, by Quickhull (Barber, Dobkin and Huhdanpaa, 1996).

use super::surface::{REACH, Surface};
use super::{Solid, Vector};

/// The convex hull of some points.
#[derive(Clone, Debug)]
pub(super) struct Hull {
    /// Which of the points are corners, in ascending order.
    pub vertices: Vec<usize>,
    /// Where the corners are.
    corners: Vec<Vector>,
    /// The corners on the surface's grid. Only there is every summit of a climb the highest.
    snapped: Vec<Vector>,
    /// For each corner, the corners that share an edge with it.
    neighbours: Vec<Vec<usize>>,
    /// Corners on every side, from which to climb.
    starts: Vec<usize>,
    /// The distance from the origin to the farthest corner.
    pub radius: f64,
    pub solid: Solid,
}

/// Up to this many corners, looking at all is faster than climbing.
const FEW: usize = 32;

/// A hull whose volume is below this share of its reach cubed is a plane that rounding has made thick.
const FLAT: f64 = 1e-10;

impl Hull {
    /// `None` if the points, which must be finite, lie in a plane.
    pub fn new(points: &[[f64; 3]]) -> Option<Self> {
        let offsets = || points.iter().map(|&point| Vector::from(point) - Vector::from(points[0]));
        let reach = offsets().map(|offset| offset.amax()).fold(0.0, f64::max);
        let scale = REACH / reach.log2().ceil().exp2();
        if !scale.is_normal() {
            return None;
        }
        let mut surface = Surface::default();
        let all: Vec<usize> = offsets().map(|offset| surface.add(offset * scale)).collect();
        wrap(&mut surface, &all)?;
        let vertices = surface.corners();
        // A point can become a vertex and only later turn out to lie within a face or an edge. Euler's formula tells.
        if surface.living().count() + 4 != 2 * vertices.len() {
            wrap(&mut surface, &vertices)?;
        }

        let mut numbers = all;
        vertices.iter().enumerate().for_each(|(corner, &point)| numbers[point] = corner);
        let triangles: Vec<[usize; 3]> = surface.living().map(|face| face.points.map(|point| numbers[point])).collect();
        let corners: Vec<Vector> = vertices.iter().map(|&vertex| Vector::from(points[vertex])).collect();
        let snapped = vertices.iter().map(|&vertex| surface.point(vertex)).collect();
        let mut neighbours = vec![Vec::new(); corners.len()];
        for triangle in &triangles {
            (0..3).for_each(|side| neighbours[triangle[side]].push(triangle[(side + 1) % 3]));
        }
        let solid = Solid::enclosed(&corners, &triangles);
        let radius = corners.iter().map(|corner| corner.norm()).fold(0.0, f64::max);
        let mut starts: Vec<usize> = (0..27)
            .map(|code| Vector::from([code % 3, code / 3 % 3, code / 9].map(|digit| f64::from(digit) - 1.0)))
            .map(|direction| farthest(&corners, 0..corners.len(), direction))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        (solid.volume > FLAT * reach.powi(3)).then_some(Self {
            vertices,
            corners,
            snapped,
            neighbours,
            starts,
            radius,
            solid,
        })
    }

    /// The corner that lies farthest along `direction`.
    #[inline]
    pub fn support(&self, direction: Vector) -> Vector {
        let corners = &self.corners;
        if corners.len() <= FEW {
            return corners[farthest(corners, 0..corners.len(), direction)];
        }
        let mut at = farthest(corners, self.starts.iter().copied(), direction);
        for _ in 0..corners.len() {
            // Differences keep their accuracy where corners crowd together.
            let mut next = at;
            let mut most = 0.0;
            for &neighbour in &self.neighbours[at] {
                let gain = (self.snapped[neighbour] - self.snapped[at]).dot(&direction);
                if gain > most {
                    next = neighbour;
                    most = gain;
                }
            }
            if next == at {
                break;
            }
            at = next;
        }
        corners[at]
    }
}

#[inline]
fn farthest(corners: &[Vector], among: impl Iterator<Item = usize>, direction: Vector) -> usize {
    let mut best = 0;
    let mut most = f64::NEG_INFINITY;
    for index in among {
        let reach = corners[index].dot(&direction);
        if reach > most {
            best = index;
            most = reach;
        }
    }
    best
}

/// Grows the surface until it holds the points. `None` if they lie in a plane.
fn wrap(surface: &mut Surface, points: &[usize]) -> Option<()> {
    surface.start(points.iter().copied()).then_some(())?;
    // For each face, the points above it that no earlier face has claimed.
    let mut outside: Vec<Vec<usize>> = Vec::new();
    let mut orphans = points.to_vec();
    let mut next = 0;
    while next < surface.faces.len() {
        let first = outside.len();
        outside.resize(surface.faces.len(), Vec::new());
        for point in orphans.drain(..) {
            if let Some(face) = (first..outside.len()).find(|&face| surface.height(&surface.faces[face], point) > 0) {
                outside[face].push(point);
            }
        }
        if let Some(&apex) = outside[next].iter().max_by_key(|&&point| surface.height(&surface.faces[next], point)) {
            surface.raise(next, apex);
            orphans.extend(surface.covered.iter().flat_map(|&face| std::mem::take(&mut outside[face])));
        }
        next += 1;
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus as Random;

    use super::{Hull, Vector};
    use crate::geometry::{AXES, Directions, Rotation, from_wxyz};

    /// The points of a 5 × 5 × 5 lattice, each twice, in a box of sides 2, 4 and 6.
    fn lattice() -> Vec<Vector> {
        let point = |code: i32| Vector::from([code % 5, code / 5 % 5, code / 25 % 5].map(f64::from));
        (0..250).map(|code| point(code).component_mul(&Vector::new(0.5, 1.0, 1.5))).collect()
    }

    #[test]
    fn a_lattice_has_eight_corners_and_the_inertia_of_its_box() {
        for (turn, shift) in [(Rotation::identity(), 0.0), (from_wxyz([1.0, 2.0, 3.0, 5.0]), 100.0)] {
            let place = |point: Vector| turn * point + Vector::repeat(shift);
            let hull = Hull::new(&lattice().into_iter().map(|point| place(point).into()).collect::<Vec<_>>()).unwrap();
            assert!(shift > 0.0 || hull.vertices.len() == 8);
            assert!((hull.solid.volume - 48.0).abs() < 1e-10);
            assert!((hull.solid.centre - place(Vector::new(1.0, 2.0, 3.0))).norm() < 1e-12);
            assert!((Vector::from(hull.solid.moments) - Vector::new(13.0, 10.0, 5.0) / 3.0).norm() < 1e-11);
        }
    }

    #[test]
    fn climbing_finds_the_farthest_of_all_points() {
        let mut random = Random::seed_from_u64(1);
        let mut vector = || Vector::from_fn(|_, _| random.random_range(-1.0..1.0));
        for noise in [0.0, 1e-15, 1e-12, 1e-10, 1e-7, 1e-3] {
            let ball: Vec<Vector> = (0..600).filter_map(|_| vector().direction()).collect();
            for points in [lattice(), [&ball[..], &ball[..]].concat()] {
                let points: Vec<[f64; 3]> = points.into_iter().map(|point| (point + vector() * noise).into()).collect();
                let hull = Hull::new(&points).unwrap();
                for direction in (0..500).map(|_| vector()).chain(AXES) {
                    let most = points.iter().map(|&point| Vector::from(point).dot(&direction)).fold(f64::MIN, f64::max);
                    assert!(most - hull.support(direction).dot(&direction) < 1e-10, "{noise} {direction:?}");
                }
            }
        }
    }

    #[test]
    fn points_without_volume_have_no_hull() {
        let turn = from_wxyz([1.0, 2.0, 3.0, 5.0]);
        for squash in [[1.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0; 3]] {
            let points: Vec<_> =
                lattice().into_iter().map(|point| (turn * point.component_mul(&Vector::from(squash))).into()).collect();
            assert!(Hull::new(&points).is_none());
        }
    }
}
