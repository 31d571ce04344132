//! The volume, centre and inertia of each shape.

use std::array::from_fn;
use std::f64::consts::PI;

use super::{Rotation, Shape, Tensor, Vector, point_inertia, principal_axes};

/// A shape filled evenly, in its own frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid {
    pub volume: f64,
    pub centre: Vector,
    /// The principal moments of a unit mass.
    pub moments: [f64; 3],
    /// The frame of the principal axes.
    pub orientation: Rotation,
}

impl Solid {
    /// The inside of a closed convex surface, whose triangles run anticlockwise.
    pub(super) fn enclosed(points: &[Vector], triangles: &[[usize; 3]]) -> Self {
        let apex = points.iter().sum::<Vector>() / points.len() as f64;
        let mut volume = 0.0;
        let mut first_moment = Vector::zeros();
        let mut tensor = Tensor::zeros();
        for triangle in triangles {
            let [a, b, c] = triangle.map(|corner| points[corner] - apex);
            let part = a.dot(&b.cross(&c)) / 6.0;
            volume += part;
            first_moment += (a + b + c) * (part / 4.0);
            // A tetrahedron with a corner at the origin has the second moments of these four points.
            for point in [a, b, c, a + b + c] {
                tensor += point_inertia(point, part / 20.0);
            }
        }
        let offset = first_moment / volume;
        tensor += point_inertia(offset, -volume);
        let (moments, orientation) = principal_axes(&tensor);
        Self { volume, centre: apex + offset, moments: moments.map(|moment| moment / volume), orientation }
    }
}

impl Shape {
    /// The shape as a solid. A plane has no volume, and a height field counts as MuJoCo's box for it.
    pub(crate) fn solid(&self) -> Solid {
        let centred =
            |volume, moments| Solid { volume, centre: Vector::zeros(), moments, orientation: Rotation::identity() };
        let spread =
            |[a, b, c]: [f64; 3], divisor: f64| [b * b + c * c, a * a + c * c, a * a + b * b].map(|x| x / divisor);
        let block = |size: [f64; 3]| centred(8.0 * size[0] * size[1] * size[2], spread(size, 3.0));
        let round = |size: [f64; 3]| centred(4.0 / 3.0 * PI * size[0] * size[1] * size[2], spread(size, 5.0));
        let rod = |r: f64, l: f64| {
            let across = r * r / 4.0 + l * l / 3.0;
            centred(2.0 * PI * r * r * l, [across, across, r * r / 2.0])
        };
        match *self {
            Self::Plane => centred(0.0, [0.0; 3]),
            Self::HeightField(ref field) => {
                let [x, y, top, base] = field.size();
                block([x, y, top / 4.0 + base / 2.0])
            }
            Self::Sphere { radius } => round([radius; 3]),
            Self::Capsule { radius: r, half_length: l } => {
                let middle = rod(r, l);
                let caps = round([r; 3]);
                let share = 2.0 * r / (2.0 * r + 3.0 * l);
                let shift = [l * l + 0.75 * r * l, l * l + 0.75 * r * l, 0.0];
                let moments = from_fn(|i| (1.0 - share) * middle.moments[i] + share * (caps.moments[i] + shift[i]));
                centred(middle.volume + caps.volume, moments)
            }
            Self::Ellipsoid { radii } => round(radii),
            Self::Cylinder { radius, half_length } => rod(radius, half_length),
            Self::Box { half_sizes } => block(half_sizes),
            Self::Mesh(ref mesh) => mesh.hull().solid,
        }
    }
}
