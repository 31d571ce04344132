//! Finding the geoms that touch.

use mollifier_real::runtime::takes_rules;
use mollifier_real::{Backend, Mask, Mat3, Real, Vec3, branchy};

use super::broad_phase::{BroadPhase, Candidate};
use super::kinematics::{Kinematics, Pose};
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
        let is_touching = gap.distance < self.pair.reach;
        let acts = eligible & is_touching;
        if acts.detach().might_hold() {
            let point = gap.centre - gap.normal * (gap.radius + 0.5 * gap.distance);
            self.add(acts, gap.distance, point, gap.normal);
        }
        acts
    }

    pub fn add(&mut self, acts: Mask<B>, distance: Real<B>, point: Vec3<B>, normal: Vec3<B>) {
        self.touches.push(Touch { pair: self.pair, acts, distance, point, normal, hint: self.hint });
    }
}

pub struct Collisions<'m, B: Backend> {
    broad_phase: BroadPhase<B::Plain>,
    /// Each geom's position and local z, once a pair has needed them.
    places: Vec<(Vec3<B>, Vec3<B>)>,
    is_placed: Vec<bool>,
    /// Whether the candidates are given for the next search, and for each, the samples in which it touches.
    is_given: bool,
    given: Vec<Mask<B::Plain>>,
    pub touches: Vec<Touch<'m, B>>,
}

impl<B: Backend> Collisions<'_, B> {
    #[inline(never)]
    pub fn new(model: &Model, parameters: &Parameters<B>) -> Self {
        let sizes: Vec<_> = parameters.sizes.iter().map(|size| size.map(Real::detach)).collect();
        Self {
            broad_phase: BroadPhase::new(model, &sizes),
            places: vec![(Vec3::zero(), Vec3::zero()); sizes.len()],
            is_placed: vec![false; sizes.len()],
            is_given: false,
            given: Vec::new(),
            touches: Vec::new(),
        }
    }
}

#[branchy]
impl<'m, B: Backend> Collisions<'m, B> {
    /// Confines the next search to the pairs that `plain` found to touch in the same poses. Conditions need all pairs.
    #[inline(never)]
    pub fn follow(&mut self, model: &Model, plain: &Collisions<'_, B::Plain>) {
        self.is_given = !is_recording::<B>();
        self.given.clear();
        self.broad_phase.candidates.clear();
        let mut first: usize = 0;
        for candidate in &plain.broad_phase.candidates {
            let count: usize = leading(&plain.touches[first..], &model.contacts.pairs[candidate.pair]);
            if count > 0 {
                let mut acts = Mask::<B::Plain>::default();
                for touch in &plain.touches[first..][..count] {
                    acts |= touch.acts;
                }
                self.given.push(acts);
                self.broad_phase.candidates.push(Candidate::unremembered(candidate.pair));
            }
            first += count;
        }
    }

    #[inline(never)]
    pub fn find(&mut self, model: &'m Model, parameters: &Parameters<B>, kinematics: &Kinematics<B>) {
        let parts: &[Part] = &model.tree.parts;
        let poses = &kinematics.poses;
        let is_given: bool = takes_rules::<B>() && std::mem::take(&mut self.is_given);
        if !is_given {
            for (index, cluster) in model.contacts.clusters.all.iter().enumerate() {
                let pose = &poses[cluster.body];
                let [x, y, z] = &pose.rotation.rows;
                let rotation = Mat3::from_rows(x.detach(), y.detach(), z.detach());
                self.broad_phase.move_cluster(&model.contacts.clusters, index, &pose.position.detach(), &rotation);
            }
            self.broad_phase.update(model, is_recording::<B>());
        }
        self.touches.clear();
        self.is_placed.fill(false);
        for index in 0..self.broad_phase.candidates.len() {
            let candidate: Candidate = self.broad_phase.candidates[index];
            let pair: &'m Pair = &model.contacts.pairs[candidate.pair];
            for geom in pair.geoms {
                let is_placed: bool = std::mem::replace(&mut self.is_placed[geom], true);
                if !is_placed {
                    self.places[geom] = locate(&parts[geom], &poses[parts[geom].body]);
                }
            }
            let [a, b] = &solids(pair.geoms, parts, poses, &parameters.sizes, &self.places);
            let out = &mut Collector { pair, hint: None, touches: &mut self.touches };
            match (&a.part.geom.shape, &b.part.geom.shape) {
                (Shape::Plane, Shape::Sphere { .. }) => closed_forms::plane_sphere(a, b, out),
                (Shape::Plane, Shape::Capsule { .. }) => closed_forms::plane_capsule(a, b, out),
                (Shape::Plane, Shape::Cylinder { .. }) => closed_forms::plane_cylinder(a, b, out),
                (Shape::Plane, Shape::Box { .. }) => closed_forms::plane_box(a, b, out),
                (Shape::Sphere { .. }, Shape::Sphere { .. }) => closed_forms::sphere_sphere(a, b, out),
                (Shape::Sphere { .. }, Shape::Capsule { .. }) => closed_forms::sphere_capsule(a, b, out),
                (Shape::Sphere { .. }, Shape::Box { .. }) => closed_forms::sphere_box(a, b, out),
                (Shape::Capsule { .. }, Shape::Capsule { .. }) => closed_forms::capsule_capsule(a, b, out),
                _ => {
                    let is_near = if is_given { self.given[index] } else { self.broad_phase.is_near(model, candidate) };
                    let is_near = Mask::<B>::from_detached(is_near);
                    let distance = convex::collide([a, b], candidate.pair, is_near, out);
                    self.broad_phase.postpone(model, candidate, &distance);
                }
            }
        }
    }
}

/// How many of the first touches are this pair's.
fn leading<B: Backend>(touches: &[Touch<'_, B>], pair: &Pair) -> usize {
    touches.iter().take_while(|touch| std::ptr::eq(touch.pair, pair)).count()
}

#[inline(always)]
fn solids<'a, B: Backend>(
    geoms: [usize; 2],
    parts: &'a [Part],
    poses: &'a [Pose<B>],
    sizes: &'a [[Real<B>; 3]],
    places: &'a [(Vec3<B>, Vec3<B>)],
) -> [Solid<'a, B>; 2] {
    geoms.map(|geom| {
        let (position, axis) = &places[geom];
        Solid { part: &parts[geom], body: &poses[parts[geom].body], size: &sizes[geom], position, axis }
    })
}

/// Whether conditions are recorded or a kernel is traced. No work that has conditions may then be skipped.
#[branchy]
pub fn is_recording<B: Backend>() -> bool {
    Mask::<B>::from(false).might_hold()
}

/// A geom's position and local z.
#[branchy]
pub fn locate<B: Backend>(part: &Part, body: &Pose<B>) -> (Vec3<B>, Vec3<B>) {
    let [x, y, z] = part.rotation;
    (body.point(part.geom.position), body.rotation * Vec3::new(x[2], y[2], z[2]))
}
