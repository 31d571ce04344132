//! Convex hulls, by Quickhull (Barber, Dobkin and Huhdanpaa, 1996).

use std::ops::Range;

use super::mesh_file::Triangle;
use super::polygons::Polygons;
use super::surface::{REACH, Surface};
use super::{Bounds, Filling, Solid, Vector};

/// The convex hull of some points.
#[derive(Clone, Debug)]
pub(super) struct Hull {
    corners: Vec<Vector>,
    triangles: Vec<[usize; 3]>,
    /// The edges that leave each corner, as a run of `edges`.
    runs: Vec<Range<usize>>,
    edges: Vec<Edge>,
    /// For each cell of a cube around the directions, the corner from which to climb.
    starts: Vec<usize>,
    pub polygons: Polygons,
    /// The distance from the origin to the farthest corner.
    pub radius: f64,
    pub bounds: Bounds,
    pub solid: Solid,
}

#[derive(Clone, Copy, Debug, Default)]
struct Edge {
    end: usize,
    /// On the surface's grid. Only there is every summit of a climb the highest.
    step: Vector,
}

/// Up to this many corners, looking at all is faster than climbing.
const FEW: usize = 12;

/// The cells along a side of the cube of starts. From so fine a start, most climbs take one or two steps.
const CELLS: usize = 8;

/// Points whose largest tetrahedron has less than this share of their reach cubed are a plane that rounding made thick.
const FLAT: f64 = 1e-11;

/// The points on a grid, with a tetrahedron among them. `None` if they lie in a plane.
fn seeded(points: &[[f64; 3]]) -> Option<Surface> {
    let offsets = || points.iter().map(|&point| Vector::from(point) - Vector::from(points[0]));
    let reach = offsets().map(|offset| offset.amax()).fold(0.0, f64::max);
    let scale = REACH / reach.log2().ceil().exp2();
    scale.is_normal().then_some(())?;
    let mut surface = Surface::default();
    for offset in offsets() {
        surface.add(offset * scale);
    }
    surface.start(0..points.len()).then_some(())?;
    let volume = -surface.height(&surface.faces[0], surface.faces[1].points[2]) as f64 / 6.0;
    (volume > FLAT * (reach * scale).powi(3)).then_some(surface)
}

impl Hull {
    /// Whether the points, which must be finite, have a hull. This is much faster than finding it.
    pub fn exists(points: &[[f64; 3]]) -> bool {
        seeded(points).is_some()
    }

    /// `None` if the points, which must be finite, lie in a plane.
    pub fn new(points: &[[f64; 3]]) -> Option<Self> {
        let mut surface = seeded(points)?;
        wrap(&mut surface, (0..points.len()).collect());
        let vertices = surface.corners();
        // A point can become a vertex and only later turn out to lie within a face or an edge. Euler's formula tells.
        if surface.living().count() + 4 != 2 * vertices.len() {
            surface.start(vertices.iter().copied()).then_some(())?;
            wrap(&mut surface, vertices.clone());
        }

        let mut numbers = vec![0; points.len()];
        vertices.iter().enumerate().for_each(|(corner, &point)| numbers[point] = corner);
        let triangles: Vec<[usize; 3]> = surface.living().map(|face| face.points.map(|point| numbers[point])).collect();
        let corners: Vec<Vector> = vertices.iter().map(|&vertex| Vector::from(points[vertex])).collect();
        let mut runs = empty_runs(corners.len(), triangles.as_flattened());
        let mut edges = vec![Edge::default(); 3 * triangles.len()];
        for &[a, b, c] in &triangles {
            for [from, end] in [[a, b], [b, c], [c, a]] {
                let step = surface.point(vertices[end]) - surface.point(vertices[from]);
                edges[runs[from].end] = Edge { end, step };
                runs[from].end += 1;
            }
        }
        let solid = Solid::enclosed(&corners, &triangles);
        let mut hull = Self {
            polygons: Polygons::new(&surface, &numbers, &corners),
            radius: corners.iter().map(|corner| corner.norm()).fold(0.0, f64::max),
            bounds: Bounds::around(&corners, solid.orientation),
            starts: Vec::new(),
            corners,
            triangles,
            runs,
            edges,
            solid,
        };
        let mut at = 0;
        for cell in 0..6 * CELLS * CELLS {
            at = hull.climb(at, middle_of(cell));
            hull.starts.push(at);
        }
        Some(hull)
    }

    /// Its corners and its triangles.
    pub fn surface(&self) -> (Vec<[f64; 3]>, Vec<[u32; 3]>) {
        let corners = self.corners.iter().map(|&corner| corner.into()).collect();
        (corners, self.triangles.iter().map(|triangle| triangle.map(|corner| corner as u32)).collect())
    }

    /// Its surface, as a thin shell.
    pub fn shell(&self) -> Solid {
        let triangles: Vec<Triangle> = self.triangles.iter().map(|&corners| Triangle::new(corners)).collect();
        Solid::filled(&self.corners, &triangles, Filling::Shell)
    }

    pub fn corners(&self) -> &[Vector] {
        &self.corners
    }

    /// The number of the corner that lies farthest along `direction`.
    #[inline]
    pub fn farthest(&self, direction: Vector) -> usize {
        if self.corners.len() > FEW {
            return self.climb(self.starts[cell_of(direction)], direction);
        }
        let mut best = 0;
        let mut most = f64::NEG_INFINITY;
        for (index, corner) in self.corners.iter().enumerate() {
            let reach = corner.dot(&direction);
            if reach > most {
                best = index;
                most = reach;
            }
        }
        best
    }

    /// The corner that lies farthest along `direction`.
    #[inline]
    pub fn support(&self, direction: Vector) -> Vector {
        self.corners[self.farthest(direction)]
    }

    fn climb(&self, mut at: usize, direction: Vector) -> usize {
        for _ in 0..self.corners.len() {
            let mut next = at;
            let mut most = 0.0;
            for edge in &self.edges[self.runs[at].clone()] {
                // Differences keep their accuracy where corners crowd together.
                let gain = edge.step.dot(&direction);
                if gain > most {
                    next = edge.end;
                    most = gain;
                }
            }
            if next == at {
                break;
            }
            at = next;
        }
        at
    }
}

/// For each of `count` keys, an empty run, with room after it for as many items as the key is among `keys`.
pub(super) fn empty_runs(count: usize, keys: &[usize]) -> Vec<Range<usize>> {
    let mut runs = vec![0..0; count];
    keys.iter().for_each(|&key| runs[key].end += 1);
    let mut start = 0;
    for run in &mut runs {
        let capacity = run.end;
        *run = start..start;
        start += capacity;
    }
    runs
}

/// The cell of the cube that a direction points at.
#[inline]
fn cell_of(direction: Vector) -> usize {
    let axis = direction.iamax();
    let scale = 0.5 * CELLS as f64 / direction[axis].abs();
    let along = |other: usize| ((direction[other % 3] * scale + 0.5 * CELLS as f64) as usize).min(CELLS - 1);
    ((2 * axis + usize::from(direction[axis] < 0.0)) * CELLS + along(axis + 1)) * CELLS + along(axis + 2)
}

fn middle_of(cell: usize) -> Vector {
    let side = cell / (CELLS * CELLS);
    let along = |index: usize| (2 * (index % CELLS) + 1) as f64 / CELLS as f64 - 1.0;
    let mut direction = Vector::zeros();
    direction[side / 2] = [1.0, -1.0][side % 2];
    direction[(side / 2 + 1) % 3] = along(cell / CELLS);
    direction[(side / 2 + 2) % 3] = along(cell);
    direction
}

/// Grows the surface from its first tetrahedron until it holds the points.
fn wrap(surface: &mut Surface, points: Vec<usize>) {
    // For each face, the points above it that no earlier face has claimed.
    let mut outside: Vec<Vec<usize>> = Vec::new();
    let mut orphans = points;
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
            assert!(shift > 0.0 || hull.corners.len() == 8);
            assert_eq!(hull.polygons.all.len(), 6);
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
