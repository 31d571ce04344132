//! Convex hulls, by Quickhull (Barber, Dobkin and Huhdanpaa, 1996).

use super::surface::{REACH, Surface};
use super::{Solid, Vector};

/// The convex hull of some points.
#[derive(Clone, Debug)]
pub(super) struct Hull {
    /// Which of the points are corners, in ascending order.
    pub vertices: Vec<usize>,
    /// Where the corners are.
    pub corners: Vec<Vector>,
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

impl Hull {
    /// `None` if the points, which must be finite, lie in a plane.
    pub fn new(points: &[[f64; 3]]) -> Option<Self> {
        let offsets = || points.iter().map(|&point| Vector(point) - Vector(points[0]));
        let reach = offsets().flat_map(|offset| offset.0).fold(0.0, |most: f64, x| most.max(x.abs()));
        let scale = REACH / reach.log2().ceil().exp2();
        if !scale.is_normal() {
            return None;
        }
        let mut surface = Surface::default();
        let all: Vec<usize> = offsets().map(|offset| surface.add(offset * scale)).collect();
        // A point can become a vertex and only later turn out to lie within a face or an edge, so go twice.
        wrap(&mut surface, &all)?;
        let vertices = surface.corners();
        wrap(&mut surface, &vertices)?;

        let corner = |point: usize| vertices.partition_point(|&vertex| vertex < point);
        let triangles: Vec<[usize; 3]> = surface.living().map(|face| face.points.map(corner)).collect();
        let corners: Vec<Vector> = vertices.iter().map(|&vertex| Vector(points[vertex])).collect();
        let mut neighbours = vec![Vec::new(); corners.len()];
        for triangle in &triangles {
            (0..3).for_each(|side| neighbours[triangle[side]].push(triangle[(side + 1) % 3]));
        }
        let solid = Solid::enclosed(&corners, &triangles);
        let radius = corners.iter().map(|corner| corner.length()).fold(0.0, f64::max);
        let mut starts: Vec<usize> = (0..27)
            .map(|code| Vector([code % 3, code / 3 % 3, code / 9].map(|digit| f64::from(digit) - 1.0)))
            .map(|direction| farthest(&corners, 0..corners.len(), direction))
            .collect();
        starts.sort_unstable();
        starts.dedup();
        (solid.volume > 1e-10 * reach.powi(3)).then_some(Self { vertices, corners, neighbours, starts, radius, solid })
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
            let (mut next, mut most) = (at, 0.0);
            for &neighbour in &self.neighbours[at] {
                let gain = (corners[neighbour] - corners[at]).dot(direction);
                if gain > most {
                    (next, most) = (neighbour, gain);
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
    let (mut best, mut most) = (0, f64::NEG_INFINITY);
    for index in among {
        let reach = corners[index].dot(direction);
        if reach > most {
            (best, most) = (index, reach);
        }
    }
    best
}

/// Grows the surface until it holds the points. `None` if they lie in a plane.
fn wrap(surface: &mut Surface, points: &[usize]) -> Option<()> {
    surface.start(points.iter().copied()).then_some(())?;
    // For each face, the points above it that no earlier face has claimed.
    let mut outside: Vec<Vec<usize>> = Vec::new();
    let (mut orphans, mut next) = (points.to_vec(), 0);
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
