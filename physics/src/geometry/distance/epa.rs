//! The depth of an overlap, by expanding a polytope within `B − A` (van den Bergen, 2001).
//!
//! The face whose plane is nearest to the origin is pushed outward until it is a face of `B − A` itself. Distances to
//! planes are signed, so the polytope need not hold the origin at first, and touching cores are no special case.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Pair;
use super::gjk::{Estimate, Simplex, Vertex};
use crate::geometry::nearest::Nearest;
use crate::geometry::surface::{REACH, Surface};
use crate::geometry::{Directions, Vector};

/// The steps of the grid that are lost to rounding.
const GRID_ERROR: f64 = 4.0;

/// Kept between calls, so that they do not allocate.
#[derive(Default)]
struct Polytope {
    surface: Surface,
    vertices: Vec<Vertex>,
    /// Steps of the grid per unit of length.
    density: f64,
    /// Faces by the distance of their plane, in steps of the grid. Dead ones leave when they reach the top.
    queue: BinaryHeap<(Reverse<i64>, usize)>,
    normals: Vec<Vector>,
}

thread_local! {
    static POLYTOPE: RefCell<Polytope> = RefCell::default();
}

/// The overlap within `tolerance`, starting from a simplex near the origin. If `max_steps` do not suffice, the error
/// is the best normal seen.
pub(super) fn overlap(pair: &Pair<'_>, start: &Simplex, tolerance: f64, max_steps: usize) -> Result<Estimate, Vector> {
    POLYTOPE.with_borrow_mut(|polytope| {
        polytope.start(pair, start)?;
        polytope.expand(pair, tolerance, max_steps)
    })
}

impl Polytope {
    fn add(&mut self, vertex: Vertex) -> usize {
        self.vertices.push(vertex);
        self.surface.add(vertex.difference * self.density)
    }

    /// Makes a tetrahedron. If `B − A` is too thin for the grid, the error is the direction in which it is.
    fn start(&mut self, pair: &Pair<'_>, simplex: &Simplex) -> Result<(), Vector> {
        self.surface.clear();
        self.vertices.clear();
        self.queue.clear();
        self.normals.clear();
        // Cores that touch have all of `B − A` within twice their radii of the origin.
        self.density = REACH / (2.001 * (pair.cores[0].radius + pair.cores[1].radius));
        for &vertex in simplex.vertices() {
            self.add(vertex);
        }
        let mut direction = Vector::z();
        for _ in 0..5 {
            if self.vertices.len() >= 4 && self.surface.start(0..self.vertices.len()) {
                return Ok(());
            }
            direction = self.unexplored();
            self.add(pair.least(direction));
            self.add(pair.least(-direction));
        }
        Err(direction)
    }

    /// A direction across the line or the plane of the vertices.
    fn unexplored(&self) -> Vector {
        let offsets = || self.vertices.iter().map(|vertex| vertex.difference - self.vertices[0].difference);
        let longer = |a: Vector, b: Vector| if b.norm_squared() > a.norm_squared() { b } else { a };
        let along = offsets().fold(Vector::zeros(), longer).direction().unwrap_or(Vector::x());
        let across = offsets().map(|offset| along.cross(&offset)).fold(Vector::zeros(), longer);
        across.across(along).direction().unwrap_or(along.tangents()[0])
    }

    fn expand(&mut self, pair: &Pair<'_>, tolerance: f64, max_steps: usize) -> Result<Estimate, Vector> {
        let mut lower_bound = f64::NEG_INFINITY;
        let mut best = Vector::x();
        let tolerance = (tolerance * self.density).max(GRID_ERROR);
        for _ in 0..max_steps {
            for (index, face) in self.surface.faces.iter().enumerate().skip(self.normals.len()) {
                let outward = face.normal();
                self.queue.push((Reverse(outward.dot(&self.surface.point(face.points[0])) as i64), index));
                self.normals.push(-outward);
            }
            let mut nearest = std::iter::from_fn(|| self.queue.pop());
            let Some((Reverse(depth), face)) = nearest.find(|&(_, face)| self.surface.faces[face].alive) else { break };
            let normal = self.normals[face];
            let vertex = pair.least(normal);
            let gap = normal.dot(&vertex.difference);
            if gap > lower_bound {
                lower_bound = gap;
                best = normal;
            }
            let apex = self.add(vertex);
            let beyond = -gap * self.density - depth as f64;
            if beyond <= tolerance || self.surface.height(&self.surface.faces[face], apex) <= 0 {
                return Ok(Estimate { normal, simplex: self.holding(face, depth + tolerance as i64), lower_bound });
            }
            self.surface.raise(face, apex);
        }
        Err(best)
    }

    /// The simplex that holds the foot of the origin on a face's plane. That may be in another face, of a distance
    /// up to `limit`, because a flat side of `B − A` has several triangles.
    fn holding(&mut self, face: usize, limit: i64) -> Simplex {
        let normal = self.normals[face];
        let faces = &self.surface.faces;
        let foot = normal * normal.dot(&self.vertices[faces[face].points[0]].difference);
        let locate = |face: usize| {
            let vertices = faces[face].points.map(|point| self.vertices[point]);
            (Nearest::on(&vertices.map(|vertex| vertex.difference - foot)), vertices)
        };
        let mut best = locate(face);
        while best.0.corners().count() < 3 || best.0.point.norm() * self.density > GRID_ERROR {
            let Some((_, other)) = self.queue.pop().filter(|&(Reverse(depth), _)| depth <= limit) else { break };
            if let Some(found) = faces[other].alive.then(|| locate(other))
                && found.0.point.norm_squared() < best.0.point.norm_squared()
            {
                best = found;
            }
        }
        Simplex::holding(&best.0, &best.1)
    }
}
