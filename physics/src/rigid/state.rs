//! The numbers of a simulation that may differ from sample to sample.

use mollifier_real::{Backend, Quat, Real, Select, Vec3, Vector, branchy};

use super::Model;
use super::numbers::{unit_quaternion, vector};
use crate::description::JointKind;

/// Positions and velocities, laid out as in MuJoCo.
///
/// A free joint has a position and a quaternion `w, x, y, z` in `qpos`. In `qvel` it has a velocity in the world's
/// axes and an angular velocity in the body's. A ball joint has the last part of each.
#[derive(Clone, Debug, Select)]
pub struct State<B: Backend> {
    /// The positions.
    pub qpos: Vector<B>,
    /// The velocities.
    pub qvel: Vector<B>,
    /// The last acceleration, from which the next solve starts.
    pub(super) guess: Vector<B>,
}

#[branchy]
impl<B: Backend> State<B> {
    /// At rest in the reference pose.
    pub(super) fn new(model: &Model) -> Self {
        Self {
            qpos: Vector::from_slice(model.qpos()),
            qvel: Vector::zeros(model.nv()),
            guess: Vector::zeros(model.nv()),
        }
    }

    #[inline(never)]
    pub(super) fn detach(&self) -> State<B::Plain> {
        State { qpos: self.qpos.detach(), qvel: self.qvel.detach(), guess: self.guess.detach() }
    }

    /// Moves the positions as the velocity `change` would in one second. This is how to make an orientation an input.
    #[inline(never)]
    pub fn displace(&mut self, model: &Model, change: &[Real<B>]) {
        let (expected, given): (usize, usize) = (model.nv(), change.len());
        assert_eq!(given, expected, "`displace` needs one number for each degree of freedom");
        for coupling in &model.tree.joints {
            let (shifts, turns): (usize, bool) = match coupling.joint.kind {
                JointKind::Free => (3, true),
                JointKind::Ball => (0, true),
                JointKind::Slide | JointKind::Hinge => (1, false),
            };
            for i in 0..shifts {
                self.qpos[coupling.qpos + i] += change[coupling.dof + i];
            }
            if turns {
                let first = coupling.qpos + shifts;
                let turn = Quat::from_rotation_vector(vector(&change[coupling.dof + shifts..]));
                let Quat { w, v } = unit_quaternion(&self.qpos[first..]) * turn;
                self.qpos[first..first + 4].copy_from_slice(&[w, v.x, v.y, v.z]);
            }
        }
    }
}

/// The numbers of a model that a [`Task`](super::Task) can make its inputs. They start as the model's own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameters<B: Backend> {
    /// For each body: the mass, its centre in the body's frame, and `Ixx, Iyy, Izz, Ixy, Ixz, Iyz` about that centre.
    pub inertias: Vec<[Real<B>; 10]>,
    /// For each geom: sliding, spinning and rolling friction.
    pub frictions: Vec<[Real<B>; 3]>,
    /// For each geom: MJCF's `size`, or for a mesh its scale. It shapes contacts and distances, and not the inertia.
    pub sizes: Vec<[Real<B>; 3]>,
    /// For each of [`Model::meshes`]: the vertices that the ground penalty acts on. Without it, the list is empty.
    pub vertices: Vec<Vec<Vec3<B>>>,
}

impl<B: Backend> Parameters<B> {
    #[inline(never)]
    pub(super) fn detach(&self) -> Parameters<B::Plain> {
        let triples = |list: &[[Real<B>; 3]]| list.iter().map(|numbers| numbers.map(Real::detach)).collect();
        Parameters {
            inertias: self.inertias.iter().map(|numbers| numbers.map(Real::detach)).collect(),
            frictions: triples(&self.frictions),
            sizes: triples(&self.sizes),
            vertices: self.vertices.iter().map(|mesh| mesh.iter().map(|vertex| vertex.detach()).collect()).collect(),
        }
    }

    #[inline(never)]
    pub(super) fn new(model: &Model) -> Self {
        let (geoms, has_ground) = (model.tree.parts.iter().map(|part| &part.geom), model.options().ground.is_some());
        let meshes = model.meshes.iter().filter(|_| has_ground);
        Self {
            inertias: model.tree.links.iter().map(|link| link.inertia.map(Real::from)).collect(),
            frictions: geoms.clone().map(|geom| geom.friction.map(Real::from)).collect(),
            sizes: geoms.map(|geom| geom.shape.size().map(Real::from)).collect(),
            vertices: meshes.map(|mesh| mesh.vertices().iter().map(|&vertex| vertex.into()).collect()).collect(),
        }
    }
}
