//! Reading and replacing a model's [`Parameters`].

use super::model::require_index;
use super::parameters::{Kind, Numbers};
use super::tree::Tree;
use super::{Model, Parameters, RigidError};
use crate::description::Description;
use crate::error::{require, require_numbers};

/// The numbers as a description gives them. Those that follow from masses are set by [`Model::calibrate`].
pub(super) fn described(description: &Description, tree: &Tree) -> Numbers {
    let mut numbers = Numbers::default();
    let mut add = |kind: Kind, entry: &[f64]| numbers[kind.place].extend_from_slice(entry);
    for (body, inertia) in description.bodies.iter().zip(description.inertias()) {
        add(Kind::INERTIA, &inertia.numbers());
        for geom in &body.geoms {
            add(Kind::FRICTION, &geom.friction);
            add(Kind::SIZE, &geom.shape.size());
        }
        if body.is_mocap {
            add(Kind::MOCAP_POSE, &body.position);
            add(Kind::MOCAP_POSE, &super::tree::unit(body.orientation));
        }
    }
    for dof in &tree.dofs {
        let joint = &tree.joints[dof.joint].joint;
        add(Kind::DAMPING, &[joint.damping]);
        add(Kind::STIFFNESS, &[joint.stiffness]);
        add(Kind::ARMATURE, &[joint.armature]);
        add(Kind::FRICTION_LOSS, &[joint.friction_loss]);
    }
    for actuator in &description.actuators {
        add(Kind::GAIN, &[actuator.gain, actuator.gain_slopes[0], actuator.gain_slopes[1]]);
        add(Kind::BIAS, &[actuator.bias, 0.0 - actuator.stiffness, 0.0 - actuator.damping]);
        add(Kind::GEAR, &actuator.gears());
    }
    for tendon in &description.tendons {
        add(Kind::TENDON_STIFFNESS, &[tendon.stiffness]);
        add(Kind::TENDON_DAMPING, &[tendon.damping]);
    }
    for pair in &description.pairs {
        add(Kind::PAIR_FRICTION, &pair.friction);
    }
    numbers
}

/// Each setter replaces one entry of the [`Parameters`], as a [`Task`](super::Task) could, so that the gradient in that
/// entry predicts the change. The inverse weights, which set how soft constraints are, stay as they were. Call
/// [`recompute_weights`](Self::recompute_weights) to bring them up to date.
///
/// Each fails if there is no such entry, or if the numbers are not finite or have a sign that they cannot have.
impl Model {
    /// The numbers that rollouts start from.
    pub fn parameters(&self) -> Parameters<f64> {
        Parameters::new(self)
    }

    /// Each body's ten [inertia numbers](Parameters::inertias).
    pub fn inertias(&self) -> Vec<[f64; 10]> {
        self.numbers(Kind::INERTIA).as_chunks().0.to_vec()
    }

    /// Replaces a body's ten [inertia numbers](Parameters::inertias).
    pub fn set_inertia(&mut self, body: usize, numbers: [f64; 10]) -> Result<(), RigidError> {
        self.set(Kind::INERTIA, body, &numbers)
    }

    /// Replaces a geom's [friction](Parameters::frictions).
    pub fn set_friction(&mut self, geom: usize, friction: [f64; 3]) -> Result<(), RigidError> {
        self.set(Kind::FRICTION, geom, &friction)
    }

    /// Replaces a contact pair's [friction](Parameters::pair_frictions).
    pub fn set_pair_friction(&mut self, pair: usize, friction: [f64; 5]) -> Result<(), RigidError> {
        self.set(Kind::PAIR_FRICTION, pair, &friction)
    }

    /// Replaces the [damping](Parameters::dampings) of a degree of freedom.
    pub fn set_damping(&mut self, dof: usize, damping: f64) -> Result<(), RigidError> {
        self.set(Kind::DAMPING, dof, &[damping])
    }

    /// Replaces the [stiffness](Parameters::stiffnesses) of a degree of freedom.
    pub fn set_stiffness(&mut self, dof: usize, stiffness: f64) -> Result<(), RigidError> {
        self.set(Kind::STIFFNESS, dof, &[stiffness])
    }

    /// Replaces the [armature](Parameters::armatures) of a degree of freedom.
    pub fn set_armature(&mut self, dof: usize, armature: f64) -> Result<(), RigidError> {
        self.set(Kind::ARMATURE, dof, &[armature])
    }

    /// Replaces the [dry friction](Parameters::friction_losses) of a degree of freedom.
    pub fn set_friction_loss(&mut self, dof: usize, force: f64) -> Result<(), RigidError> {
        self.set(Kind::FRICTION_LOSS, dof, &[force])
    }

    /// Replaces an actuator's [gain](Parameters::gains).
    pub fn set_gain(&mut self, actuator: usize, gain: [f64; 3]) -> Result<(), RigidError> {
        self.set(Kind::GAIN, actuator, &gain)
    }

    /// Replaces an actuator's [bias](Parameters::biases).
    pub fn set_bias(&mut self, actuator: usize, bias: [f64; 3]) -> Result<(), RigidError> {
        self.set(Kind::BIAS, actuator, &bias)
    }

    /// Replaces an actuator's [gear](Parameters::gears).
    pub fn set_gear(&mut self, actuator: usize, gear: [f64; 6]) -> Result<(), RigidError> {
        self.set(Kind::GEAR, actuator, &gear)
    }

    /// Replaces a tendon's [stiffness](Parameters::tendon_stiffnesses).
    pub fn set_tendon_stiffness(&mut self, tendon: usize, stiffness: f64) -> Result<(), RigidError> {
        self.set(Kind::TENDON_STIFFNESS, tendon, &[stiffness])
    }

    /// Replaces a tendon's [damping](Parameters::tendon_dampings).
    pub fn set_tendon_damping(&mut self, tendon: usize, damping: f64) -> Result<(), RigidError> {
        self.set(Kind::TENDON_DAMPING, tendon, &[damping])
    }

    /// Replaces the [pose](Parameters::mocap_poses) of a mocap body. These count in the order of the bodies.
    pub fn set_mocap_pose(&mut self, mocap: usize, pose: [f64; 7]) -> Result<(), RigidError> {
        self.set(Kind::MOCAP_POSE, mocap, &pose)
    }

    /// All entries of one kind.
    #[doc(hidden)]
    pub fn numbers(&self, kind: Kind) -> &[f64] {
        &self.numbers[kind.place]
    }

    /// Replaces one entry of any kind but a size.
    #[doc(hidden)]
    pub fn set(&mut self, kind: Kind, index: usize, entry: &[f64]) -> Result<(), RigidError> {
        require(kind != Kind::SIZE, kind.entry, || "can only be changed in the description".into())?;
        require_index(kind.part, index, self.numbers(kind).len() / kind.width)?;
        super::model::require_list(kind.entry, entry, kind.width)?;
        match kind {
            Kind::INERTIA => {
                let diagonal = [entry[0], entry[4], entry[5], entry[6]];
                require_numbers(&diagonal, kind.entry, "at least 0 in its mass and moments", |number| number >= 0.0)?;
                self.tree.links[index].has_aligned_inertia = entry[7..] == [0.0; 3];
            }
            Kind::MOCAP_POSE => {
                let has_direction = entry[3..].iter().any(|part| part.abs() > 1e-9);
                require(has_direction, kind.entry, || "has a quaternion of zero".into())?;
            }
            _ if kind.may_be_negative(0) => {}
            _ => require_numbers(entry, kind.entry, "zero or positive", |number| number >= 0.0)?,
        }
        self.numbers[kind.place][index * kind.width..][..kind.width].copy_from_slice(entry);
        if kind == Kind::FRICTION_LOSS {
            self.tree.dofs[index].has_friction = entry[0] > 0.0 && self.options().flags.frictionloss;
            self.is_constrained = self.can_be_constrained();
        }
        Ok(())
    }

    /// One entry of a kind.
    pub(super) fn entry(&self, kind: Kind, index: usize) -> &[f64] {
        &self.numbers(kind)[index * kind.width..][..kind.width]
    }
}
