//! A triangle in the plane. It is public as `physics::Triangle`, and lives here for the analytic problems.

use crate::{Backend, Mask, Real, Select, Vec2, branchy};

/// A triangle whose corners go round anticlockwise.
#[derive(Clone, Copy, Debug, Select)]
pub struct Triangle<B: Backend> {
    /// The corners.
    pub corners: [Vec2<B>; 3],
}

#[branchy]
impl<B: Backend> Triangle<B> {
    /// The triangle with these corners, which must go round anticlockwise.
    pub fn new([a, b, c]: [[f64; 2]; 3]) -> Self {
        Self { corners: [a.into(), b.into(), c.into()] }
    }

    /// The triangle turned by `angle` about the origin, and then moved by `offset`.
    pub fn placed(self, offset: Vec2<B>, angle: Real<B>) -> Self {
        let [a, b, c] = self.corners;
        Self { corners: [a.rotate(angle) + offset, b.rotate(angle) + offset, c.rotate(angle) + offset] }
    }

    /// Where edge `i` starts, and the way to its end.
    fn edge(&self, i: usize) -> (Vec2<B>, Vec2<B>) {
        (self.corners[i], self.corners[(i + 1) % 3] - self.corners[i])
    }

    /// How far `point` is on the inner side of edge `i`, times the edge's length.
    fn depth(&self, i: usize, point: Vec2<B>) -> Real<B> {
        let (start, along) = self.edge(i);
        along.cross(point - start)
    }

    /// Whether `point` is inside or on the boundary.
    pub fn contains(&self, point: Vec2<B>) -> Mask<B> {
        self.depth(0, point) >= 0.0 && self.depth(1, point) >= 0.0 && self.depth(2, point) >= 0.0
    }

    /// The squared distance from `point`, which is 0 inside.
    pub fn distance_squared(&self, point: Vec2<B>) -> Real<B> {
        if self.contains(point) {
            return 0.0;
        }
        let mut nearest = f64::INFINITY;
        for i in 0..3 {
            let (start, along) = self.edge(i);
            let share = ((point - start).dot(along) / along.norm_squared()).clamp(0.0, 1.0);
            nearest = nearest.min((point - start - along * share).norm_squared());
        }
        nearest
    }

    /// Whether one of this triangle's edges has all of `other` outside it.
    fn separates(&self, other: &Self) -> Mask<B> {
        let [a, b, c] = other.corners;
        (0..3).any(|i| self.depth(i, a).max(self.depth(i, b)).max(self.depth(i, c)) < 0.0)
    }

    /// Whether the two triangles have a point in common.
    pub fn overlaps(&self, other: &Self) -> Mask<B> {
        !(self.separates(other) || other.separates(self))
    }
}
