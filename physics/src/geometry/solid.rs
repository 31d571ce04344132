//! The volume, centre and inertia of each shape.

use std::array::from_fn;
use std::f64::consts::PI;

use super::mesh_file::Triangle;
use super::{Rotation, Shape, Tensor, Vector, principal_axes};

/// A shape filled evenly, in its own frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Solid {
    /// What the density multiplies. For a shell, that is its area.
    pub volume: f64,
    pub centre: Vector,
    /// The principal moments of a unit mass.
    pub moments: [f64; 3],
    /// The frame of the principal axes.
    pub orientation: Rotation,
}

/// How the triangles of a mesh are given mass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Filling {
    /// The pyramids from a centre to the triangles, less those that face it.
    Signed,
    /// All those pyramids, which counts the hollows of a concave mesh twice.
    Unsigned,
    /// The triangles themselves.
    Shell,
}

impl Solid {
    /// The inside of a closed convex surface, whose triangles run anticlockwise.
    pub(super) fn enclosed(points: &[Vector], triangles: &[[usize; 3]]) -> Self {
        let triangles: Vec<Triangle> = triangles.iter().map(|&corners| Triangle::new(corners)).collect();
        Self::filled(points, &triangles, Filling::Signed)
    }

    /// As MuJoCo weighs a mesh. The apex of the pyramids matters if the mesh is open or they are unsigned: it is the
    /// centroid of the surface for the centre, and that centre for the volume and the moments.
    pub(super) fn filled(points: &[Vector], triangles: &[Triangle], filling: Filling) -> Self {
        let mut centre = points[0];
        for filling in [Filling::Shell, filling] {
            let (volume, moment, _) = moments_about(centre, points, triangles, filling);
            centre += moment / volume;
        }
        let (volume, _, second) = moments_about(centre, points, triangles, filling);
        // Sums of the other two, since the trace less one of them would cancel for a thin rod.
        let mut tensor = -second;
        (0..3).for_each(|i| tensor[(i, i)] = second.diagonal()[(i + 1) % 3] + second.diagonal()[(i + 2) % 3]);
        let (moments, orientation) = principal_axes(&tensor);
        Self { volume, centre, moments: moments.map(|moment| moment / volume), orientation }
    }
}

/// The integrals of 1, `x` and `x xᵀ`, with `x` from `apex`.
fn moments_about(apex: Vector, points: &[Vector], triangles: &[Triangle], filling: Filling) -> (f64, Vector, Tensor) {
    let mut volume = 0.0;
    let mut first = Vector::zeros();
    let mut second = Tensor::zeros();
    let corners = if filling == Filling::Shell { 3.0 } else { 4.0 };
    for triangle in triangles {
        let [a, b, c] = triangle.corners.map(|corner| points[corner] - apex);
        let sign = if triangle.is_backward { -1.0 } else { 1.0 };
        let part = match filling {
            Filling::Signed => a.dot(&b.cross(&c)) / 6.0,
            Filling::Unsigned => sign * a.dot(&b.cross(&c)).abs() / 6.0,
            Filling::Shell => sign * (b - a).cross(&(c - a)).norm() / 2.0,
        };
        volume += part;
        first += (a + b + c) * (part / corners);
        // A simplex has the second moments of its corners and their sum.
        for point in [a, b, c, a + b + c] {
            second += point * (point * (part / (corners * (corners + 1.0)))).transpose();
        }
    }
    (volume, first, second)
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
            Self::Mesh(ref mesh) => mesh.solid(),
        }
    }
}
