//! The numbers of a simulation that may differ from sample to sample.

use mollifier_real::{Backend, Quat, Real, Select, Vector, branchy};

use super::Model;
use super::numbers::{unit_quaternion, vector};
use crate::description::JointKind;

/// Positions, velocities and activations, laid out as in MuJoCo.
///
/// A free joint has a position and a quaternion `w, x, y, z` in `qpos`. In `qvel` it has a velocity in the world's
/// axes and an angular velocity in the body's. A ball joint has the last part of each.
#[derive(Clone, Debug, Select)]
pub struct State<B: Backend> {
    /// The positions.
    pub qpos: Vector<B>,
    /// The velocities.
    pub qvel: Vector<B>,
    /// One activation for each actuator that has dynamics.
    pub act: Vector<B>,
    /// The last acceleration, from which the next solve starts.
    pub(super) warm_start: Vector<B>,
}

#[branchy]
impl<B: Backend> State<B> {
    /// At rest in the reference pose.
    pub(super) fn new(model: &Model) -> Self {
        Self {
            qpos: Vector::from_slice(model.qpos()),
            qvel: Vector::zeros(model.nv()),
            act: Vector::zeros(model.na()),
            warm_start: Vector::zeros(model.nv()),
        }
    }

    #[inline(never)]
    pub(super) fn detach(&self) -> State<B::Plain> {
        State {
            qpos: self.qpos.detach(),
            qvel: self.qvel.detach(),
            act: self.act.detach(),
            warm_start: self.warm_start.detach(),
        }
    }

    /// Moves the positions as the velocity `change` would in one second. This is how to make an orientation an input.
    #[inline(never)]
    pub fn displace(&mut self, model: &Model, change: &[Real<B>]) {
        let expected: usize = model.nv();
        let given: usize = change.len();
        assert_eq!(given, expected, "`displace` needs one number for each degree of freedom");
        for coupling in &model.tree.joints {
            let shifts: usize = coupling.shifts();
            for i in 0..shifts {
                self.qpos[coupling.qpos + i] += change[coupling.dof + i];
            }
            if matches!(coupling.joint.kind, JointKind::Free | JointKind::Ball) {
                let first = coupling.qpos + shifts;
                let turn = Quat::from_rotation_vector(vector(&change[coupling.dof + shifts..]));
                let Quat { w, v } = unit_quaternion(&self.qpos[first..]) * turn;
                self.qpos[first..first + 4].copy_from_slice(&[w, v.x, v.y, v.z]);
            }
        }
    }
}
