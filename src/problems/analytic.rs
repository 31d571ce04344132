//! The built-in problems that are a few lines of arithmetic.

use super::triangle::Triangle;
use crate::{Backend, Context, Objective, Real, Vec2, branchy};

/// The fixed triangle of `triangle`, `triangle-distance` and `triangle-overlap`.
pub(crate) const TRIANGLE: [[f64; 2]; 3] = [[-0.65, -0.42], [0.65, -0.35], [-0.05, 0.65]];
/// The triangle that `triangle-overlap` turns and moves.
const MOVING: [[f64; 2]; 3] = [[-0.2, -0.15], [0.3, -0.1], [-0.1, 0.25]];

#[derive(Clone, Copy, Debug)]
pub(super) enum Analytic {
    Step,
    BallWall,
    Triangle,
    TriangleDistance,
    TriangleOverlap,
    Sphere,
    HalfSpace,
    Staircase,
}

impl Analytic {
    pub fn point(self) -> Vec<f64> {
        match self {
            Self::Step => vec![0.1],
            Self::BallWall => vec![0.85],
            Self::Triangle => vec![0.0, -0.37],
            Self::TriangleDistance => vec![0.0, -0.41],
            Self::TriangleOverlap => vec![0.0, -0.6, 0.3],
            Self::Sphere => vec![0.25; 256],
            Self::HalfSpace => vec![0.01; 1000],
            Self::Staircase => (0..1000).map(|i| f64::from(i) / 1000.0).collect(),
        }
    }

    pub fn sigma(self) -> f64 {
        match self {
            Self::Step => 0.2,
            Self::BallWall => 0.1,
            Self::Triangle | Self::TriangleDistance | Self::TriangleOverlap => 0.07,
            Self::Sphere | Self::HalfSpace => 1.0,
            Self::Staircase => 0.25,
        }
    }
}

/// Minus the distance that a throw at `angle` covers. A wall stops low throws.
#[branchy]
fn ball_wall<B: Backend>(angle: Real<B>) -> Real<B> {
    let speed = 10.0;
    let gravity = 9.81;
    let wall = 6.0;
    let top = 3.0;
    let (sin, cos) = angle.sin_cos();
    let reach = speed * speed * 2.0 * sin * cos / gravity;
    let time = wall / (speed * cos);
    let height = speed * sin * time - gravity * time * time / 2.0;
    if reach > wall && height < top { -wall } else { -reach }
}

#[branchy]
fn half_space<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut even = 0.0;
    let mut odd = 0.0;
    for pair in x.chunks_exact(2) {
        even += pair[0];
        odd += pair[1];
    }
    f64::from(even + odd > 0.0) + 0.01 * (even - odd)
}

#[branchy]
impl Objective for Analytic {
    fn inputs(&self) -> Option<usize> {
        Some(match self {
            Self::Step | Self::BallWall => 1,
            Self::Triangle | Self::TriangleDistance => 2,
            Self::TriangleOverlap => 3,
            Self::Sphere => 256,
            Self::HalfSpace | Self::Staircase => 1000,
        })
    }

    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        out[0] = match self {
            Self::Step => f64::from(x[0] > 0.0),
            Self::BallWall => ball_wall(x[0]),
            Self::Triangle => f64::from(Triangle::new(TRIANGLE).contains(Vec2::new(x[0], x[1]))),
            Self::TriangleDistance => Triangle::new(TRIANGLE).distance_squared(Vec2::new(x[0], x[1])),
            Self::TriangleOverlap => {
                let moving = Triangle::new(MOVING).placed(Vec2::new(x[0], x[1]), x[2]);
                f64::from(Triangle::new(TRIANGLE).overlaps(&moving))
            }
            Self::Sphere => f64::from(x.iter().map(|x| x * x).sum::<Real<B>>() < 272.0),
            Self::HalfSpace => half_space(x),
            Self::Staircase => x.iter().map(|x| x.floor()).sum::<Real<B>>(),
        };
    }
}
