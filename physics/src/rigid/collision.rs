//! Finding the geoms that touch.

use mollifier_real::{Backend, Mask, Mat3, Real, Vec3, branchy};

use super::kinematics::{Kinematics, Pose};
use super::numbers::{below, vector};
use super::pairs::Pair;
use super::tree::Part;
use super::{Model, Parameters, closed_forms, convex};
use crate::geometry::Shape;

/// A geom in the world.
#[derive(Clone, Copy, Debug)]
pub struct Solid<'a, B: Backend> {
    pub part: &'a Part,
    pub body: &'a Pose<B>,
    pub size: &'a [Real<B>; 3],
    pub position: &'a Vec3<B>,
    /// Its local z.
    pub axis: &'a Vec3<B>,
}

#[branchy]
impl<B: Backend> Solid<'_, B> {
    pub fn rotation(&self) -> Mat3<B> {
        self.body.rotation_of(self.part)
    }
}

/// A contact that acts on some of the samples.
#[derive(Clone, Copy, Debug)]
pub struct Touch<'m, B: Backend> {
    pub pair: &'m Pair,
    pub acts: Mask<B>,
    pub distance: Real<B>,
    pub point: Vec3<B>,
    pub normal: Vec3<B>,
    /// What the first tangent is made from, if not the usual.
    pub hint: Option<Vec3<B>>,
}

/// A sphere of the second geom, and how the first lies against it.
#[derive(Clone, Copy, Debug)]
pub struct Gap<B: Backend> {
    pub centre: Vec3<B>,
    pub radius: Real<B>,
    pub normal: Vec3<B>,
    pub distance: Real<B>,
}

/// Collects the contacts of one pair.
#[derive(Debug)]
pub struct Collector<'a, 'm, B: Backend> {
    pub pair: &'m Pair,
    pub hint: Option<Vec3<B>>,
    touches: &'a mut Vec<Touch<'m, B>>,
}

#[branchy]
impl<B: Backend> Collector<'_, '_, B> {
    /// Adds a contact for the `eligible` samples that are within the margin, and returns which those are.
    #[inline(never)]
    pub fn offer(&mut self, eligible: Mask<B>, gap: &Gap<B>) -> Mask<B> {
        // The force jumps here unless `solimp` starts at 0.
        let is_touching = gap.distance < self.pair.margin;
        let acts = eligible & is_touching;
        if acts.detach().might_hold() {
            let point = gap.centre - gap.normal * (gap.radius + 0.5 * gap.distance);
            let (distance, normal) = (gap.distance, gap.normal);
            self.touches.push(Touch { pair: self.pair, acts, distance, point, normal, hint: self.hint });
        }
        acts
    }
}

pub struct Collisions<'m, B: Backend> {
    /// Each geom's position and local z.
    places: Vec<(Vec3<B>, Vec3<B>)>,
    /// The radius of a sphere around each geom.
    radii: Vec<Real<B::Plain>>,
    pub touches: Vec<Touch<'m, B>>,
}

#[branchy]
impl<'m, B: Backend> Collisions<'m, B> {
    #[inline(never)]
    pub fn new(model: &Model, parameters: &Parameters<B>) -> Self {
        let mut radii: Vec<Real<B::Plain>> = Vec::with_capacity(model.tree.parts.len());
        for (part, size) in model.tree.parts.iter().zip(&parameters.sizes) {
            radii.push(bounding_radius(&part.geom.shape, vector(size).detach()));
        }
        Self { places: vec![(Vec3::zero(), Vec3::zero()); radii.len()], radii, touches: Vec::new() }
    }

    #[inline(never)]
    pub fn find(&mut self, model: &'m Model, parameters: &Parameters<B>, kinematics: &Kinematics<B>) {
        let parts = &model.tree.parts;
        for &geom in &model.contacts.geoms {
            self.places[geom] = locate(&parts[geom], &kinematics.poses[parts[geom].body]);
        }
        self.touches.clear();
        for pair in &model.contacts.pairs {
            let [i, j] = pair.geoms;
            let (first, second) = (&self.places[i], &self.places[j]);
            let (offset, reach) = (second.0.detach() - first.0.detach(), self.radii[j] + pair.margin);
            let is_near = Mask::<B>::from_detached(match parts[i].geom.shape {
                Shape::Plane => below(offset.dot(first.1.detach()), reach),
                _ => below(offset.norm_squared(), (reach + self.radii[i]).powi(2)),
            });
            if is_near.might_hold() {
                let (poses, sizes) = (&kinematics.poses, &parameters.sizes);
                let a = Solid {
                    part: &parts[i],
                    body: &poses[parts[i].body],
                    size: &sizes[i],
                    position: &first.0,
                    axis: &first.1,
                };
                let b = Solid {
                    part: &parts[j],
                    body: &poses[parts[j].body],
                    size: &sizes[j],
                    position: &second.0,
                    axis: &second.1,
                };
                let out = &mut Collector { pair, hint: None, touches: &mut self.touches };
                match (&parts[i].geom.shape, &parts[j].geom.shape) {
                    (Shape::Plane, Shape::Sphere { .. }) => closed_forms::plane_sphere(&a, &b, out),
                    (Shape::Plane, Shape::Capsule { .. }) => closed_forms::plane_capsule(&a, &b, out),
                    (Shape::Plane, Shape::Cylinder { .. }) => closed_forms::plane_cylinder(&a, &b, out),
                    (Shape::Plane, Shape::Box { .. }) => closed_forms::plane_box(&a, &b, out),
                    (Shape::Sphere { .. }, Shape::Sphere { .. }) => closed_forms::sphere_sphere(&a, &b, out),
                    (Shape::Sphere { .. }, Shape::Capsule { .. }) => closed_forms::sphere_capsule(&a, &b, out),
                    (Shape::Sphere { .. }, Shape::Box { .. }) => closed_forms::sphere_box(&a, &b, out),
                    (Shape::Capsule { .. }, Shape::Capsule { .. }) => closed_forms::capsule_capsule(&a, &b, out),
                    (Shape::Plane, Shape::Mesh(mesh)) => convex::plane_mesh(&a, &b, mesh, out),
                    _ => convex::collide(model, [&a, &b], is_near, self.radii[j], out),
                }
            }
        }
    }
}

/// A geom's position and local z.
#[branchy]
pub fn locate<B: Backend>(part: &Part, body: &Pose<B>) -> (Vec3<B>, Vec3<B>) {
    let [x, y, z] = part.rotation;
    (body.point(part.geom.position), body.rotation * Vec3::new(x[2], y[2], z[2]))
}

#[branchy]
#[inline(never)]
fn bounding_radius<B: Backend>(shape: &Shape, size: Vec3<B>) -> Real<B> {
    let largest = size.x.abs().max(size.y.abs()).max(size.z.abs());
    let radius = match shape {
        Shape::Sphere { .. } | Shape::Capsule { .. } => size.x + size.y,
        Shape::Cylinder { .. } | Shape::Box { .. } => size.norm(),
        Shape::Ellipsoid { .. } => largest,
        Shape::Mesh(_) => largest * shape.bounding_radius(),
        Shape::Plane | Shape::HeightField(_) => Real::from(shape.bounding_radius()),
    };
    // Rounding must not rule out a pair that the exact test would keep.
    radius * 1.001
}
