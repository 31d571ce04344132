//! The flat or straight piece of a core that faces another.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use super::core::{Core, Form, radial};
use crate::geometry::{AXES, Directions, Vector};

/// The corners that stand for a cylinder's rim. They miss 2% of its radius, which the deepest point makes up for.
const RIM_CORNERS: usize = 16;

/// Above this cosine with the normal, a cylinder stands on its cap. Below, it rolls on the end of a line, exactly.
const ON_CAP: f64 = 0.95;

static RIM: LazyLock<[[f64; 2]; RIM_CORNERS]> = LazyLock::new(|| {
    std::array::from_fn(|corner| {
        let (sin, cos) = (corner as f64 * TAU / RIM_CORNERS as f64).sin_cos();
        [cos, sin]
    })
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Of a sphere or an ellipsoid.
    Point,
    /// A capsule's segment, or a line along a cylinder's side.
    Line,
    Face,
}

/// In the world's axes, about the origin of the pair.
#[derive(Debug)]
pub(super) struct Patch {
    pub kind: Kind,
    /// A line's ends, or a face's corners, anticlockwise from outside. A plane has none.
    pub corners: Vec<Vector>,
    /// A face's outward unit normal.
    pub normal: Vector,
    /// How far along that normal a face lies.
    pub offset: f64,
    /// A face's area. The ground's counts as infinite.
    pub area: f64,
}

impl Default for Patch {
    fn default() -> Self {
        Self { kind: Kind::Point, corners: Vec::new(), normal: Vector::zeros(), offset: 0.0, area: 0.0 }
    }
}

impl Patch {
    /// Becomes the piece of `core` whose normal is nearest to the unit vector `outward`.
    pub fn turn_to(&mut self, core: &Core<'_>, outward: Vector) {
        let local = core.turn_back(outward);
        let stretch = core.stretch;
        self.corners.clear();
        self.kind = Kind::Face;
        self.area = f64::INFINITY;
        let mut normal = Vector::z();
        match core.form {
            Form::Plane | Form::Terrain(_) => {}
            Form::Prism(prism) => normal = prism.face(local, &mut self.corners),
            Form::Ellipsoid => self.kind = Kind::Point,
            Form::Segment if core.radius == 0.0 => self.kind = Kind::Point,
            Form::Segment => self.become_line(Vector::zeros(), stretch.z),
            Form::Cylinder if local.z.abs() < ON_CAP => self.become_line(radial(local) * stretch.x, stretch.z),
            Form::Cylinder => {
                let sign = local.z.signum();
                self.corners.extend(RIM.iter().map(|&[x, y]| Vector::new(x, y * sign, sign).component_mul(&stretch)));
                self.area = TAU / 2.0 * stretch.x * stretch.x;
                normal *= sign;
            }
            Form::Box => {
                let axis = local.iamax();
                let sign = local[axis].signum();
                let [middle, u, v] = [0, 1, 2].map(|step| (axis + step) % 3).map(|axis| AXES[axis] * stretch[axis]);
                let [middle, v] = [middle * sign, v * sign];
                self.corners.extend([middle + u + v, middle - u + v, middle - u - v, middle + u - v]);
                self.area = 4.0 * stretch.product() / stretch[axis];
                normal = AXES[axis] * sign;
            }
            Form::Hull(hull) => {
                let mut most = f64::NEG_INFINITY;
                let mut best = None;
                let shrink = stretch.map(f64::recip);
                for polygon in hull.polygons.at(hull.farthest(local.component_mul(&stretch))) {
                    let stretched = polygon.normal.component_mul(&shrink);
                    let cosine = stretched.dot(&local);
                    // The square keeps the order, and needs no root.
                    let alignment = cosine * cosine.abs() / stretched.norm_squared();
                    if alignment > most {
                        most = alignment;
                        best = Some((polygon, stretched));
                    }
                }
                let Some((polygon, stretched)) = best else { return self.kind = Kind::Point };
                self.corners.extend(hull.polygons.outline(polygon).iter().map(|&corner| {
                    let corner = hull.corners()[corner];
                    (corner + polygon.normal * (polygon.offset - polygon.normal.dot(&corner))).component_mul(&stretch)
                }));
                self.area = polygon.area * stretch.product() * stretched.norm();
                normal = stretched.direction().unwrap_or(local);
            }
        }
        self.corners.iter_mut().for_each(|corner| *corner = core.to_world(*corner));
        self.normal = core.turn(normal);
        self.offset = self.normal.dot(self.corners.first().unwrap_or(&core.position));
    }

    fn become_line(&mut self, middle: Vector, half_length: f64) {
        self.kind = Kind::Line;
        self.corners.extend([middle + Vector::z() * half_length, middle - Vector::z() * half_length]);
    }

    /// The ends of the edge that leaves a corner.
    pub fn edge(&self, from: usize) -> [Vector; 2] {
        [self.corners[from], *self.corners.get(from + 1).unwrap_or(&self.corners[0])]
    }

    /// Where the line through `point` along `direction` meets a face's plane.
    pub fn hit(&self, point: Vector, direction: Vector) -> Vector {
        point + direction * ((self.offset - self.normal.dot(&point)) / self.normal.dot(&direction))
    }

    /// How far a point lies beside a face, as seen along `outward`. It is negative within.
    pub fn excess(&self, point: Vector, outward: Vector) -> f64 {
        let beyond = |[from, to]: [Vector; 2]| (to - from).cross(&outward).normalize().dot(&(point - from));
        (0..self.corners.len()).map(|from| beyond(self.edge(from))).fold(f64::NEG_INFINITY, f64::max)
    }
}
