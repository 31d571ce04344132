//! Volumes, centres and inertia tensors.

use std::array::from_fn;
use std::f64::consts::{FRAC_PI_2, PI};

use super::{Quaternion, Shape, Vector};

/// A symmetric tensor, by rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tensor(pub [Vector; 3]);

impl Tensor {
    /// From `[xx, yy, zz, xy, xz, yz]`.
    pub fn new([xx, yy, zz, xy, xz, yz]: [f64; 6]) -> Self {
        Self([Vector([xx, xy, xz]), Vector([xy, yy, yz]), Vector([xz, yz, zz])])
    }

    /// Adds `factor · v vᵀ`.
    fn add_square(&mut self, v: Vector, factor: f64) {
        self.0 = from_fn(|i| self.0[i] + v * (v[i] * factor));
    }

    /// Adds the tensor with these principal moments and axes.
    pub fn add_principal(&mut self, moments: [f64; 3], orientation: Quaternion) {
        for (axis, moment) in orientation.axes().into_iter().zip(moments) {
            self.add_square(axis, moment);
        }
    }

    /// Adds the inertia of a point mass.
    pub fn add_point(&mut self, position: Vector, mass: f64) {
        for axis in Vector::AXES {
            self.add_square(axis.cross(position), mass);
        }
    }

    /// The principal moments, largest first, and their frame, by Jacobi's method.
    ///
    /// A diagonal tensor that is in that order keeps the identity, as in MuJoCo.
    pub fn principal(&self) -> ([f64; 3], Quaternion) {
        let entry = |axes: &[Vector; 3], i: usize, j: usize| Vector(self.0.map(|row| row.dot(axes[j]))).dot(axes[i]);
        let trace: f64 = (0..3).map(|i| self.0[i][i].abs()).sum();
        let mut frame = Quaternion::IDENTITY;
        for _ in 0..50 {
            let axes = frame.axes();
            let off: [f64; 3] = from_fn(|k| entry(&axes, (k + 1) % 3, (k + 2) % 3));
            let k = (1..3).fold(0, |best, k| if off[k].abs() > off[best].abs() { k } else { best });
            if off[k].abs() <= 1e-15 * trace {
                break;
            }
            let (i, j) = ((k + 1) % 3, (k + 2) % 3);
            let angle = (2.0 * off[k] / (entry(&axes, i, i) - entry(&axes, j, j))).atan() / 2.0;
            frame = (frame * Quaternion::turn(Vector::AXES[k], angle)).normalized();
        }
        let axes = frame.axes();
        let mut moments: [f64; 3] = from_fn(|i| entry(&axes, i, i));
        for i in [0, 1, 0] {
            if moments[i] + 1e-12 * trace < moments[i + 1] {
                moments.swap(i, i + 1);
                frame = (frame * Quaternion::turn(Vector::AXES[(i + 2) % 3], FRAC_PI_2)).normalized();
            }
        }
        (moments, frame)
    }
}

/// A shape filled evenly, in its own frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid {
    pub volume: f64,
    pub centre: Vector,
    /// The principal moments of a unit mass.
    pub moments: [f64; 3],
    /// The frame of the principal axes.
    pub orientation: Quaternion,
}

impl Solid {
    /// The inside of a closed convex surface, whose triangles run anticlockwise.
    pub(super) fn enclosed(points: &[Vector], triangles: &[[usize; 3]]) -> Self {
        let apex = points.iter().fold(Vector::ZERO, |sum, &point| sum + point) / points.len() as f64;
        let (mut volume, mut first, mut tensor) = (0.0, Vector::ZERO, Tensor::default());
        for triangle in triangles {
            let [a, b, c] = triangle.map(|corner| points[corner] - apex);
            let part = a.dot(b.cross(c)) / 6.0;
            volume += part;
            first = first + (a + b + c) * (part / 4.0);
            // A tetrahedron with a corner at the origin has the second moments of these four points.
            for point in [a, b, c, a + b + c] {
                tensor.add_point(point, part / 20.0);
            }
        }
        let offset = first / volume;
        tensor.add_point(offset, -volume);
        let (moments, orientation) = tensor.principal();
        Self { volume, centre: apex + offset, moments: moments.map(|moment| moment / volume), orientation }
    }
}

impl Shape {
    /// The shape as a solid. A plane has no volume, and a height field counts as MuJoCo's box for it.
    pub(crate) fn solid(&self) -> Solid {
        let centred =
            |volume, moments| Solid { volume, centre: Vector::ZERO, moments, orientation: Quaternion::IDENTITY };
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
                let (middle, caps) = (rod(r, l), round([r; 3]));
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
