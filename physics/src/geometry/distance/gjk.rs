//! The gap between two bounded cores, by the method of Gilbert, Johnson and Keerthi (1988).
//!
//! It looks for the point nearest to the origin in the difference `B − A`.

use super::Pair;
use crate::geometry::nearest::Nearest;
use crate::geometry::{Directions, Vector};

/// Far more than convergence takes.
const MAX_STEPS: usize = 256;
const MAX_STALLS: usize = 4;

/// A point of `B − A`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Vertex {
    pub difference: Vector,
    /// The points of `A` and of `B`, each in its own frame.
    pub points: [Vector; 2],
}

impl Pair<'_> {
    /// The point of `B − A` that is least along `normal`. How far along it lies is a lower bound on the distance.
    #[inline]
    pub(super) fn least(&self, normal: Vector) -> Vertex {
        let [a, b] = &self.cores;
        let points = [a.support(normal), b.support(-normal)];
        Vertex { difference: b.to_world(points[1]) - a.to_world(points[0]), points }
    }
}

/// A corner, edge, triangle or tetrahedron in `B − A`, with the weights of a point in it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Simplex {
    vertices: [Vertex; 4],
    weights: [f64; 4],
    count: usize,
}

impl Simplex {
    /// The part of a corner, edge or triangle that `nearest` lies in.
    pub fn holding(nearest: &Nearest, vertices: &[Vertex]) -> Self {
        let mut simplex = Self::default();
        nearest.corners().for_each(|(corner, weight)| simplex.push(vertices[corner], weight));
        simplex
    }

    fn push(&mut self, vertex: Vertex, weight: f64) {
        self.vertices[self.count] = vertex;
        self.weights[self.count] = weight;
        self.count += 1;
    }

    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices[..self.count]
    }

    /// One side's points, with their weights.
    pub fn side(&self, side: usize) -> impl Iterator<Item = (Vector, f64)> {
        self.vertices().iter().map(move |vertex| vertex.points[side]).zip(self.weights)
    }

    /// With one more vertex: the point nearest to the origin, and the part that holds it.
    fn with(mut self, vertex: Vertex) -> (Vector, Self) {
        self.push(vertex, 0.0);
        let points = self.vertices.map(|vertex| vertex.difference);
        if self.count < 4 {
            let nearest = Nearest::on(&points[..self.count]);
            return (nearest.point, Self::holding(&nearest, &self.vertices));
        }
        let mut best: Option<(Nearest, [usize; 2])> = None;
        let apex = points[3];
        for [i, j, opposite] in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
            let normal = (points[i] - apex).cross(&(points[j] - apex));
            // Only a face that has the origin on its outer side can hold the nearest point.
            if normal.dot(&(points[opposite] - apex)) * normal.dot(&apex) >= 0.0 {
                let nearest = Nearest::on(&[points[i], points[j], apex]);
                best = best
                    .filter(|(best, _)| best.point.norm_squared() <= nearest.point.norm_squared())
                    .or(Some((nearest, [i, j])));
            }
        }
        best.map_or((Vector::zeros(), self), |(nearest, [i, j])| {
            (nearest.point, Self::holding(&nearest, &[self.vertices[i], self.vertices[j], vertex]))
        })
    }
}

/// Where a search stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub normal: Vector,
    /// Its weights give the witnesses.
    pub simplex: Simplex,
    /// The distance is at least this.
    pub lower_bound: f64,
}

/// A search that can go on to a finer tolerance.
pub(super) struct Gjk {
    pub estimate: Estimate,
    /// The point of the simplex that is nearest to the origin.
    nearest: Vector,
}

impl Gjk {
    pub fn new(pair: &Pair<'_>) -> Self {
        let normal = (pair.cores[1].position - pair.cores[0].position).direction().unwrap_or(Vector::x());
        let (nearest, simplex) = Simplex::default().with(pair.least(normal));
        Self { estimate: Estimate { normal, simplex, lower_bound: normal.dot(&nearest) }, nearest }
    }

    /// Goes on until the gap is known within `tolerance`, or rounding stops all progress. False if the cores
    /// overlap, or are within `touching` of it, where the direction of the gap says little.
    pub fn finds_gap(&mut self, pair: &Pair<'_>, tolerance: f64, touching: f64) -> bool {
        let estimate = &mut self.estimate;
        let mut stalls = 0;
        for _ in 0..MAX_STEPS {
            let upper_bound = self.nearest.norm();
            if upper_bound <= touching {
                return false;
            }
            estimate.normal = self.nearest * upper_bound.recip();
            let vertex = pair.least(estimate.normal);
            let gap = estimate.normal.dot(&vertex.difference);
            estimate.lower_bound = estimate.lower_bound.max(gap);
            // Half of the room beyond the reach is bound enough.
            let is_clear = gap > pair.reach && 2.0 * gap > upper_bound + pair.reach;
            if is_clear || (upper_bound - gap <= tolerance && gap > 0.0) {
                break;
            }
            let (nearest, simplex) = estimate.simplex.with(vertex);
            // A step that turns the normal by 1e-8 shortens the gap by less than rounding, and is still worth taking.
            let gain = upper_bound - nearest.norm();
            stalls += usize::from(gain <= 0.0);
            if stalls > MAX_STALLS || gain < -4.0 * f64::EPSILON * (pair.scale + upper_bound) {
                break;
            }
            self.nearest = nearest;
            estimate.simplex = simplex;
        }
        estimate.lower_bound > 0.0 && estimate.simplex.count < 4
    }
}
