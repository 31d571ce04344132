//! A placed shape without its rounding, and the pieces of its surface.

use super::Placed;
use super::terrain::Prism;
use crate::geometry::hull::Hull;
use crate::geometry::{AXES, Directions, HeightField, Shape, Vector};

/// Squares and small products of lengths in this range neither overflow nor vanish.
const LENGTHS: std::ops::Range<f64> = 1e-35..1e35;

/// A direction with at most this share of its squared length outside a feature lies in it, but for rounding.
const IN_FEATURE: f64 = 1e-18;

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Plane,
    Terrain(&'a HeightField),
    /// Along z. A sphere's has no length.
    Segment,
    Ellipsoid,
    Cylinder,
    Box,
    Hull(&'a Hull),
    /// What lies under one triangle of a terrain.
    Prism(&'a Prism),
}

/// A form, stretched along its axes and placed. The shape is all within `rounding` of it.
#[derive(Clone, Copy)]
pub(super) struct Core<'a> {
    pub form: Form<'a>,
    pub position: Vector,
    pub axes: [Vector; 3],
    pub stretch: Vector,
    /// For each axis, the size number that gives its stretch.
    pub sizes: [Option<usize>; 3],
    /// The first size number, if it is not zero.
    pub rounding: f64,
    /// A bound on the distance from the position to the core, or 0 for a plane or terrain.
    pub radius: f64,
}

impl<'a> Core<'a> {
    /// About `origin`. `None` if a number is out of range.
    pub fn new(placed: &Placed<'a>, origin: Vector) -> Option<Self> {
        let size = placed.size;
        let each = [Some(0), Some(1), Some(2)];
        let (form, sizes, rounding) = match placed.shape {
            Shape::Plane => (Form::Plane, [None; 3], 0.0),
            Shape::HeightField(field) => (Form::Terrain(field), [None; 3], 0.0),
            Shape::Sphere { .. } => (Form::Segment, [None; 3], size[0]),
            Shape::Capsule { .. } => (Form::Segment, [None, None, Some(1)], size[0]),
            Shape::Ellipsoid { .. } => (Form::Ellipsoid, each, 0.0),
            Shape::Cylinder { .. } => (Form::Cylinder, [Some(0), Some(0), Some(1)], 0.0),
            Shape::Box { .. } => (Form::Box, each, 0.0),
            Shape::Mesh(mesh) => (Form::Hull(mesh.hull()?), each, 0.0),
        };
        let along = |axis: usize| sizes[axis].map_or(0.0, |number: usize| size[number]);
        let stretch = Vector::new(along(0), along(1), along(2));
        let longest = stretch[0].max(stretch[1]).max(stretch[2]);
        let radius = match form {
            Form::Hull(hull) => hull.radius * longest,
            Form::Box | Form::Cylinder => stretch.norm(),
            _ => longest,
        };
        let [x, y, z] = placed.rotation;
        let column = |index: usize| Vector::new(x[index], y[index], z[index]);
        let z = column(2).direction()?;
        let y = z.cross(&column(0)).direction()?;
        let position = Vector::from(placed.position) - origin;
        let valid = size[..placed.shape.size_count()].iter().all(|number| LENGTHS.contains(number))
            && (position.norm_squared() + column(1).norm_squared()) < LENGTHS.end * LENGTHS.end;
        valid.then_some(Self { form, position, axes: [y.cross(&z), y, z], stretch, sizes, rounding, radius })
    }

    pub fn is_curved(&self) -> bool {
        matches!(self.form, Form::Ellipsoid | Form::Cylinder)
    }

    /// A direction of the core's own frame, in the world.
    #[inline]
    pub fn turn(&self, local: Vector) -> Vector {
        self.axes[0] * local[0] + self.axes[1] * local[1] + self.axes[2] * local[2]
    }

    /// A direction of the world, in the core's own frame.
    #[inline]
    pub fn turn_back(&self, world: Vector) -> Vector {
        Vector::new(self.axes[0].dot(&world), self.axes[1].dot(&world), self.axes[2].dot(&world))
    }

    #[inline]
    pub fn to_world(self, local: Vector) -> Vector {
        self.position + self.turn(local)
    }

    #[inline]
    pub fn to_local(self, world: Vector) -> Vector {
        self.turn_back(world - self.position)
    }

    /// In its own frame, the point of a bounded core that lies farthest along a direction of the world.
    #[inline]
    pub fn support(&self, direction: Vector) -> Vector {
        let direction = self.turn_back(direction).component_mul(&self.stretch);
        let sign = |axis: usize| 1f64.copysign(direction[axis]);
        self.stretch.component_mul(&match self.form {
            Form::Hull(hull) => hull.support(direction),
            Form::Prism(prism) => prism.support(direction),
            Form::Ellipsoid => direction.direction().unwrap_or(Vector::x()),
            Form::Cylinder => radial(direction) + Vector::new(0.0, 0.0, sign(2)),
            _ => Vector::new(sign(0), sign(1), sign(2)),
        })
    }

    /// How a point of the core's own frame moves with each shift, turn and size number, and how the surface under it
    /// tilts. Each moves the points `x` at a rate `c + L x`, and tilts it as if the normal had changed by `Lᵀ normal`.
    pub fn motions(&self, point: Vector, normal: Vector) -> [[Vector; 9]; 2] {
        let mut rates = [Vector::zeros(); 9];
        let mut tilts = [Vector::zeros(); 9];
        let arm = self.turn(point);
        for (i, axis) in AXES.into_iter().enumerate() {
            rates[i] = axis;
            rates[3 + i] = axis.cross(&arm);
            tilts[3 + i] = normal.cross(&axis);
            if let Some(number) = self.sizes[i] {
                let growth = self.axes[i] * self.stretch[i].recip();
                rates[6 + number] += growth * point[i];
                tilts[6 + number] += growth * self.axes[i].dot(&normal);
            }
        }
        [rates, tilts]
    }

    /// How far the support point along `normal` moves when that unit vector changes by `change`. Only on an
    /// ellipsoid does the normal decide the point; other curves are followed by [`Feature::slides`].
    #[inline]
    pub fn roll(&self, normal: Vector, change: Vector) -> Vector {
        let Form::Ellipsoid = self.form else { return Vector::zeros() };
        let normal = self.turn_back(normal).component_mul(&self.stretch);
        let inverse = normal.norm().recip();
        let change = self.turn_back(change).component_mul(&self.stretch);
        self.turn(change.across(normal * inverse).component_mul(&self.stretch)) * inverse
    }
}

/// The direction away from the z axis, or +x on it.
#[inline]
pub(super) fn radial(point: Vector) -> Vector {
    Vector::new(point[0], point[1], 0.0).direction().unwrap_or(Vector::x())
}

/// A witness, and the piece of a core's surface within which it is free to move, in the core's own frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feature {
    pub point: Vector,
    slides: [Vector; 2],
    count: usize,
    /// Whether the first slide runs round a cylinder.
    pub circles: bool,
}

impl Feature {
    /// A corner, or a point on an ellipsoid.
    pub fn fixed(point: Vector) -> Self {
        Self { point, slides: [Vector::zeros(); 2], count: 0, circles: false }
    }

    /// A point on a face across z: a plane, or the cap of a cylinder.
    pub fn level(point: Vector) -> Self {
        Self { point, slides: [Vector::x(), Vector::y()], count: 2, circles: false }
    }

    /// The point of a cylinder's rim that is nearest to `near`.
    pub fn rim(cylinder: &Core<'_>, near: Vector) -> Self {
        let height = cylinder.stretch[2].copysign(near[2]);
        Self { count: 1, ..Self::side(cylinder, Vector::new(near[0], near[1], height)) }
    }

    /// The point of a cylinder's side that is nearest to `near`.
    pub fn side(cylinder: &Core<'_>, near: Vector) -> Self {
        let outward = radial(near);
        let axis = Vector::z();
        let point = outward * cylinder.stretch[0] + axis * near[2];
        Self { point, slides: [axis.cross(&outward), axis], count: 2, circles: true }
    }

    /// A point within the corner, edge or face that has these corners.
    pub fn within(point: Vector, mut corners: impl Iterator<Item = Vector>) -> Self {
        let first = corners.next().unwrap_or(point);
        corners.fold(Self::fixed(point), |feature, corner| feature.along(corner - first))
    }

    /// The same point, free to move along `direction` too.
    pub fn along(mut self, direction: Vector) -> Self {
        let new = self.slides().iter().fold(direction, |rest, &slide| rest.across(slide));
        let is_new = self.count < 2 && new.norm_squared() > IN_FEATURE * direction.norm_squared();
        if is_new && let Some(slide) = new.direction() {
            self.slides[self.count] = slide;
            self.count += 1;
        }
        self
    }

    /// The orthonormal directions in which it can move.
    pub fn slides(&self) -> &[Vector] {
        &self.slides[..self.count]
    }

    /// Moved this far along each slide.
    pub fn slid(self, core: &Core<'_>, lengths: [f64; 2]) -> Self {
        let point =
            self.slides().iter().zip(lengths).fold(self.point, |point, (&slide, length)| point + slide * length);
        if self.circles { Self { count: self.count, ..Self::side(core, point) } } else { Self { point, ..self } }
    }
}
