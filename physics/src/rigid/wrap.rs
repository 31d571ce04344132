//! The shortest path between two points around a sphere or an endless cylinder, or through one.
//!
//! The path is found in a plane, in which the obstacle is a circle. Along a cylinder it also rises evenly.

use mollifier_real::{Backend, Mask, Real, Vec3, branchy};

use super::numbers::{TINY, below, pick, polar};

/// Newton's method with bisection finds where a path touches a ring from inside. This many steps reach full precision.
const INSIDE_STEPS: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Obstacle<B: Backend> {
    pub centre: Vec3<B>,
    /// `None` for a sphere.
    pub axis: Option<Vec3<B>>,
    pub radius: Real<B>,
    /// A point on the side that the path must pass.
    pub side: Option<Vec3<B>>,
}

/// A length, and its gradient in each end.
#[derive(Clone, Copy, Debug)]
pub struct Route<B: Backend> {
    pub length: Real<B>,
    pub pulls: [Vec3<B>; 2],
}

#[branchy]
impl<B: Backend> Route<B> {
    pub fn straight([from, to]: &[Vec3<B>; 2]) -> Self {
        let (length, direction) = polar(&(*to - *from), &Vec3::new(1.0, 0.0, 0.0));
        Self { length, pulls: [-direction, direction] }
    }
}

/// The angle from `a` to `b` about `normal`, to which one of them must be orthogonal.
#[branchy]
#[inline(never)]
fn angle<B: Backend>(normal: &Vec3<B>, a: &Vec3<B>, b: &Vec3<B>) -> Real<B> {
    normal.dot(a.cross(*b)).atan2(a.dot(*b))
}

/// An end of the path, in the plane.
#[derive(Clone, Copy, Debug)]
struct End<B: Backend> {
    distance: Real<B>,
    outward: Vec3<B>,
    /// The angle at the centre that a tangent from it to the circle spans.
    reach: Real<B>,
}

#[branchy]
impl<B: Backend> End<B> {
    #[inline(never)]
    fn new(offset: &Vec3<B>, normal: &Vec3<B>, radius: &Real<B>) -> Self {
        let (distance, outward) = polar(&(*offset - *normal * offset.dot(*normal)), normal);
        let tangent = (distance * distance - radius * radius).max(TINY).sqrt();
        Self { distance, outward, reach: tangent.atan2(radius) }
    }

    /// The distance to the point of the circle that lies `turn` further round, and its first two derivatives in that.
    #[inline(never)]
    fn leg(&self, radius: &Real<B>, turn: &Real<B>) -> [Real<B>; 3] {
        let (sin, cos) = turn.sin_cos();
        let product = self.distance * radius;
        let length = (self.distance * self.distance + radius * radius - 2.0 * product * cos).max(TINY).sqrt();
        let slope = product * sin / length;
        [length, slope, (product * cos - slope * slope) / length]
    }
}

#[branchy]
impl<B: Backend> Obstacle<B> {
    #[inline(never)]
    pub fn route(&self, points: &[Vec3<B>; 2]) -> Route<B> {
        let offsets = [points[0] - self.centre, points[1] - self.centre];
        let mut normal = Vec3::<B>::zero();
        for axis in self.axis.iter() {
            normal = *axis;
        }
        if self.axis.is_none() {
            // Ends in line with the centre lie in many planes.
            let any = polar(&offsets[0].cross([0.48, 0.6, 0.64]), &Vec3::new(0.8, 0.0, -0.6)).1;
            normal = polar(&offsets[0].cross(offsets[1]), &any).1;
        }
        let ends = [End::new(&offsets[0], &normal, &self.radius), End::new(&offsets[1], &normal, &self.radius)];
        let mut sweep = angle(&normal, &ends[0].outward, &ends[1].outward);
        let mut goes_through = Mask::<B>::default();
        for side in self.side.iter() {
            let side = *side - self.centre;
            goes_through = side.norm_squared() < self.radius * self.radius;
            let around = angle(&normal, &ends[0].outward, &side) + angle(&normal, &side, &ends[1].outward);
            sweep = goes_through.select(sweep, around);
        }
        let arc = sweep.abs() - ends[0].reach - ends[1].reach;
        let is_blocked = below(Real::default(), arc);
        let is_bent = (ends[0].distance > self.radius)
            & (ends[1].distance > self.radius)
            & ((is_blocked & !goes_through) | (goes_through & !is_blocked));

        // For each end, the angle from it to where the path meets the circle.
        let mut turns = [ends[0].reach, ends[1].reach];
        let mut flat = self.radius * goes_through.select(0.0, arc);
        if (is_bent & goes_through).detach().might_hold() {
            let turn = self.touch(&ends, &sweep.abs());
            turns = [goes_through.select(turn, turns[0]), goes_through.select(sweep.abs() - turn, turns[1])];
        }
        let mut forward = normal * below(sweep, 0.0).select(-1.0, 1.0);
        let mut pulls = [Vec3::<B>::zero(); 2];
        for (i, end) in ends.iter().enumerate() {
            let (sin, cos) = turns[i].sin_cos();
            let leg =
                end.outward * (end.distance - self.radius * cos) - forward.cross(end.outward) * (self.radius * sin);
            let (length, direction) = polar(&leg, &end.outward);
            flat += length;
            pulls[i] = direction;
            forward = -forward;
        }
        let rise = normal.dot(points[1] - points[0]);
        let length = is_bent.select(flat * flat + rise * rise, 1.0).sqrt();
        let share = flat / length;
        let upward = normal * (rise / length);
        let straight = Route::straight(points);
        Route {
            length: is_bent.select(length, straight.length),
            pulls: [
                pick(is_bent, pulls[0] * share - upward, straight.pulls[0]),
                pick(is_bent, pulls[1] * share + upward, straight.pulls[1]),
            ],
        }
    }

    /// The angle from the first end to the point of the circle through which the path is shortest.
    #[inline(never)]
    fn touch(&self, ends: &[End<B>; 2], sweep: &Real<B>) -> Real<B> {
        // Both ends see the points in between, where the length is convex.
        let mut low = (sweep - ends[1].reach).max(0.0);
        let mut high = sweep.min(ends[0].reach);
        let mut turn = 0.5 * (low + high);
        for step in 0..INSIDE_STEPS {
            let [_, slope, bend] = ends[0].leg(&self.radius, &turn);
            let [_, other_slope, other_bend] = ends[1].leg(&self.radius, &(sweep - turn));
            let is_short = below(slope, other_slope);
            low = is_short.select(turn, low);
            high = is_short.select(high, turn);
            let next = turn - (slope - other_slope) / (bend + other_bend).max(TINY);
            // The last step is Newton's whatever rounding says, since it gives the derivative.
            let leaves = (below(next, low) | below(high, next)) & Mask::from(step + 1 < INSIDE_STEPS);
            turn = (leaves & below(Real::from(1e-6), (next - turn).abs())).select(0.5 * (low + high), next);
        }
        turn
    }
}
