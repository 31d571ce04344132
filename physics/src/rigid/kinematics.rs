//! Where the bodies are, and how each degree of freedom moves them.

use mollifier_real::runtime::takes_rules;
use mollifier_real::{Backend, Mat3, Quat, Real, Select, Vec3, branchy};

use super::Parameters;
use super::numbers::{constant, constant_vector, unit_quaternion, vector};
use super::spatial::{Mass, Spatial};
use super::tree::{Coupling, Marker, Part, Tree};
use crate::description::JointKind;

#[derive(Clone, Copy, Debug, Select)]
pub struct Pose<B: Backend> {
    pub position: Vec3<B>,
    pub orientation: Quat<B>,
    pub rotation: Mat3<B>,
}

#[branchy]
impl<B: Backend> Pose<B> {
    #[inline(never)]
    pub fn constant(value: &Pose<B::Plain>) -> Self {
        let [x, y, z] = value.rotation.rows;
        Self {
            position: constant_vector::<B>(value.position),
            orientation: Quat::new(constant::<B>(value.orientation.w), constant_vector::<B>(value.orientation.v)),
            rotation: Mat3::from_rows(constant_vector::<B>(x), constant_vector::<B>(y), constant_vector::<B>(z)),
        }
    }

    /// A point of the body, in the world.
    pub fn point(&self, local: [f64; 3]) -> Vec3<B> {
        if local == [0.0; 3] { self.position } else { self.position + self.rotation * Vec3::from(local) }
    }

    fn turn_to(&mut self, orientation: Quat<B>) {
        self.orientation = orientation;
        self.rotation = orientation.to_matrix();
    }

    /// The rotation of one of the body's geoms.
    #[inline(never)]
    pub fn rotation_of(&self, part: &Part) -> Mat3<B> {
        self.rotation * Mat3::from_rows(part.rotation[0], part.rotation[1], part.rotation[2])
    }
}

/// Each tree's spatial numbers are about the place of its root, so that `f32` holds them far from the world's origin.
#[derive(Debug)]
pub struct Kinematics<B: Backend> {
    pub poses: Vec<Pose<B>>,
    /// The reference point of each body's tree. Any point would do, so it has no derivative.
    pub origins: Vec<Vec3<B>>,
    /// The motion that a unit velocity of each degree of freedom gives.
    pub axes: Vec<Spatial<B>>,
    /// Each moving body's centre of mass, from its reference point.
    pub centres: Vec<Vec3<B>>,
    pub masses: Vec<Mass<B>>,
    /// Each body's `Σ axis·acceleration`, if the bodies are [adopted](super::adjoint). Otherwise it is empty.
    pub accelerations: Vec<Spatial<B>>,
}

impl<B: Backend> Kinematics<B> {
    /// Whether the poses, the axes, the velocities and the inertial forces have come with their derivatives.
    #[inline(always)]
    pub fn is_adopted(&self) -> bool {
        (const { takes_rules::<B>() }) && !self.accelerations.is_empty()
    }
}

#[branchy]
impl<B: Backend> Kinematics<B> {
    #[inline(never)]
    pub fn new(tree: &Tree, parameters: &Parameters<B>) -> Self {
        let bodies = tree.links.len();
        let world = Pose { position: Vec3::zero(), orientation: Quat::identity(), rotation: Mat3::identity() };
        let mut poses = vec![world; bodies];
        for (pose, link) in poses.iter_mut().zip(&tree.links) {
            if let Some(mocap) = link.mocap {
                pose.position = vector(&parameters.mocap_poses[mocap]);
                pose.turn_to(unit_quaternion(&parameters.mocap_poses[mocap][3..]));
            }
        }
        Self {
            poses,
            origins: vec![Vec3::zero(); bodies],
            axes: vec![Spatial::zero(); tree.dofs.len()],
            centres: vec![Vec3::zero(); bodies],
            masses: vec![Mass::zero(); bodies],
            accelerations: Vec::new(),
        }
    }

    /// Sets the poses and the axes.
    #[inline(never)]
    pub fn place(&mut self, tree: &Tree, qpos: &[Real<B>]) {
        for (body, link) in tree.links.iter().enumerate().skip(1) {
            let mut pose = self.poses[link.parent];
            pose.position = pose.point(link.position);
            if let Some([w, x, y, z]) = link.orientation {
                pose.orientation = pose.orientation * Quat::new(w, [x, y, z]);
                if !tree.joints[link.joints.clone()].first().is_some_and(Coupling::turns_in_place) {
                    pose.rotation = pose.orientation.to_matrix();
                }
            }
            for coupling in &tree.joints[link.joints.clone()] {
                articulate(coupling, &qpos[coupling.qpos..], &mut pose, &mut self.axes[coupling.dof..]);
            }
            if link.mocap.is_some() {
                pose = self.poses[body];
            }
            self.poses[body] = pose;
            if link.root == body {
                self.origins[body] = constant_vector::<B>(pose.position.detach());
            } else {
                self.origins[body] = self.origins[link.root];
            }
            for dof in link.dofs.clone() {
                if tree.dofs[dof].turns {
                    let Spatial { angular, linear: anchor } = self.axes[dof];
                    self.axes[dof].linear = (anchor - self.origins[body]).cross(angular);
                }
            }
        }
    }

    /// Sets the centres, once the bodies are placed.
    #[inline(always)]
    pub fn find_centres(&mut self, tree: &Tree, parameters: &Parameters<B>) {
        for (body, link) in tree.links.iter().enumerate() {
            if link.moves() {
                let pose = &self.poses[body];
                let centre = vector(&parameters.inertias[body][1..]);
                self.centres[body] = pose.position - self.origins[body] + pose.rotation * centre;
            }
        }
    }

    /// Sets the masses, once the centres are found.
    #[inline(never)]
    pub fn weigh(&mut self, tree: &Tree, parameters: &Parameters<B>) {
        for (body, link) in tree.links.iter().enumerate() {
            if link.moves() {
                self.masses[body] =
                    Mass::placed(&parameters.inertias[body], &self.poses[body].rotation, self.centres[body]);
            }
        }
    }

    /// Where a site is in the world.
    #[inline(never)]
    pub fn locate(&self, site: &Marker) -> Vec3<B> {
        self.poses[site.body].point(site.position)
    }

    /// The velocity of `point` for a unit velocity of a degree of freedom that moves it.
    pub fn point_velocity(&self, tree: &Tree, dof: usize, point: Vec3<B>) -> Vec3<B> {
        let axis = &self.axes[dof];
        let own = &tree.dofs[dof];
        if own.turns { axis.at(point - self.origins[own.body]) } else { axis.linear }
    }
}

/// Moves `pose` by one joint. An axis that turns is left with its anchor as its linear part.
#[branchy]
#[inline(always)]
fn articulate<B: Backend>(coupling: &Coupling, q: &[Real<B>], pose: &mut Pose<B>, axes: &mut [Spatial<B>]) {
    let joint = &coupling.joint;
    if joint.kind == JointKind::Slide {
        let axis = pose.rotation * Vec3::from(joint.axis);
        pose.position += axis * (q[0] - joint.reference);
        axes[0] = Spatial { angular: Vec3::zero(), linear: axis };
    } else {
        let is_free = joint.kind == JointKind::Free;
        let anchor = if is_free { vector(q) } else { pose.point(joint.position) };
        pose.turn_to(match joint.kind {
            JointKind::Free => unit_quaternion(&q[3..]),
            JointKind::Ball => pose.orientation * unit_quaternion(q),
            _ => pose.orientation * Quat::from_axis_angle(joint.axis, q[0] - joint.reference),
        });
        pose.position = anchor;
        if !is_free && joint.position != [0.0; 3] {
            pose.position -= pose.rotation * Vec3::from(joint.position);
        }
        if joint.kind == JointKind::Hinge {
            axes[0] = Spatial { angular: pose.rotation * Vec3::from(joint.axis), linear: anchor };
        } else {
            let own = pose.rotation.transpose();
            let world = Mat3::identity();
            let first = if is_free { 3 } else { 0 };
            for i in 0..3 {
                if is_free {
                    axes[i] = Spatial { angular: Vec3::zero(), linear: world.rows[i] };
                }
                axes[first + i] = Spatial { angular: own.rows[i], linear: anchor };
            }
        }
    }
}
