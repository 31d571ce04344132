//! Convex hulls, by Quickhull (Barber, Dobkin and Huhdanpaa, 1996).
//!
//! Points are rounded to a grid of 40 bits, where every test of a point against a face is exact in `i128`. So
//! coplanar and repeated points, which most meshes have, cannot tear the surface.

use std::array::from_fn;
use std::collections::HashMap;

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
        let scale = (39.0 - reach.log2().ceil()).exp2();
        if !scale.is_normal() {
            return None;
        }
        let grid: Vec<Exact> = offsets().map(|offset| offset.0.map(|x| (x * scale).round() as i128)).collect();
        // A point can become a vertex and only later turn out to lie within a face or an edge, so go twice.
        let surface = Surface::around(&grid, &(0..points.len()).collect::<Vec<_>>())?;
        let vertices = surface.corners();
        let surface = Surface::around(&grid, &vertices)?;

        let corner = |point: usize| vertices.partition_point(|&vertex| vertex < point);
        let triangles: Vec<[usize; 3]> = surface.faces().map(|face| face.points.map(corner)).collect();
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

type Exact = [i128; 3];

fn minus(a: Exact, b: Exact) -> Exact {
    from_fn(|i| a[i] - b[i])
}

fn normal(a: Exact, b: Exact, c: Exact) -> Exact {
    let (u, v) = (minus(b, a), minus(c, a));
    [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]
}

struct Face {
    /// Anticlockwise from outside.
    points: [usize; 3],
    normal: Exact,
    /// The face beyond the side from `points[i]` to the next point.
    beyond: [usize; 3],
    /// Points above this face that no other face has claimed.
    outside: Vec<usize>,
    alive: bool,
}

impl Face {
    fn new(grid: &[Exact], points: [usize; 3], beyond: [usize; 3]) -> Self {
        let [a, b, c] = points.map(|point| grid[point]);
        Self { points, normal: normal(a, b, c), beyond, outside: Vec::new(), alive: true }
    }

    /// Positive above the face.
    fn height(&self, grid: &[Exact], point: usize) -> i128 {
        let offset = minus(grid[point], grid[self.points[0]]);
        self.normal[0] * offset[0] + self.normal[1] * offset[1] + self.normal[2] * offset[2]
    }
}

/// A closed convex surface that grows to hold points.
struct Surface<'a> {
    grid: &'a [Exact],
    faces: Vec<Face>,
}

impl<'a> Surface<'a> {
    fn around(grid: &'a [Exact], points: &[usize]) -> Option<Self> {
        let largest = |measure: &dyn Fn(usize) -> i128| points.iter().copied().max_by_key(|&point| measure(point));
        let norm = |vector: Exact| vector.iter().map(|x| x.abs()).sum::<i128>();
        let a = points.iter().copied().min_by_key(|&point| grid[point])?;
        let b = largest(&|point| norm(minus(grid[point], grid[a])))?;
        let c = largest(&|point| norm(normal(grid[a], grid[b], grid[point])))?;
        let base = Face::new(grid, [a, b, c], [0; 3]);
        let d = largest(&|point| base.height(grid, point).abs())?;
        let (b, c) = match base.height(grid, d) {
            0 => return None,
            ..0 => (b, c),
            _ => (c, b),
        };
        let faces = [([a, b, c], [1, 2, 3]), ([b, a, d], [0, 3, 2]), ([c, b, d], [0, 1, 3]), ([a, c, d], [0, 2, 1])];
        let mut surface = Self { grid, faces: faces.map(|(points, beyond)| Face::new(grid, points, beyond)).into() };
        surface.claim(points, 0);
        let mut next = 0;
        while let Some(face) = surface.faces.get(next) {
            if let Some(&apex) = face.outside.iter().max_by_key(|&&point| face.height(grid, point)) {
                surface.raise(next, apex);
            }
            next += 1;
        }
        Some(surface)
    }

    /// Gives each point to a face that it lies above, from the face `first` on.
    fn claim(&mut self, points: &[usize], first: usize) {
        for &point in points {
            if let Some(face) = self.faces[first..].iter_mut().find(|face| face.height(self.grid, point) > 0) {
                face.outside.push(point);
            }
        }
    }

    /// Replaces the faces that `apex` lies above, `start` among them, with a cone.
    fn raise(&mut self, start: usize, apex: usize) {
        let first = self.faces.len();
        let (mut pending, mut orphans, mut leaving) = (vec![start], Vec::new(), HashMap::new());
        self.faces[start].alive = false;
        while let Some(index) = pending.pop() {
            orphans.extend(std::mem::take(&mut self.faces[index].outside));
            let Face { points, beyond, .. } = self.faces[index];
            for side in 0..3 {
                let (from, to, cone) = (points[side], points[(side + 1) % 3], self.faces.len());
                let other = &mut self.faces[beyond[side]];
                if other.alive && other.height(self.grid, apex) > 0 {
                    other.alive = false;
                    pending.push(beyond[side]);
                } else if other.alive {
                    (0..3).filter(|&i| other.points[i] == to).for_each(|i| other.beyond[i] = cone);
                    leaving.insert(from, cone);
                    self.faces.push(Face::new(self.grid, [from, to, apex], [beyond[side], 0, 0]));
                }
            }
        }
        for index in first..self.faces.len() {
            let next = leaving[&self.faces[index].points[1]];
            self.faces[index].beyond[1] = next;
            self.faces[next].beyond[2] = index;
        }
        self.claim(&orphans, first);
    }

    fn faces(&self) -> impl Iterator<Item = &Face> {
        self.faces.iter().filter(|face| face.alive)
    }

    /// The vertices where at least three creases meet.
    fn corners(&self) -> Vec<usize> {
        let mut creases = vec![0; self.grid.len()];
        for face in self.faces() {
            for (point, other) in face.points.into_iter().zip(face.beyond) {
                creases[point] += usize::from(self.faces[other].points.iter().any(|&p| face.height(self.grid, p) < 0));
            }
        }
        (0..creases.len()).filter(|&point| creases[point] >= 3).collect()
    }
}
