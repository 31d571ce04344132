//! The constants that a description leaves to be measured on the model.

use mollifier_real::{Real, Vector};

use super::applied::Applied;
use super::impedance::LEAST;
use super::kinematics::Kinematics;
use super::parameters::Kind;
use super::weights::Mobility;
use super::{Model, Parameters, State};

/// The bodies and the tendons in one pose.
pub(super) struct Posed {
    pub parameters: Parameters<f64>,
    pub kinematics: Kinematics<f64>,
    pub applied: Applied<f64>,
}

impl Model {
    pub(super) fn posed(&self, qpos: &[f64]) -> Posed {
        let parameters = self.parameters();
        let state = State { qpos: Vector::from_slice(qpos), ..State::new(self) };
        let mut kinematics = Kinematics::new(&self.tree, &parameters);
        kinematics.place(&self.tree, &state.qpos);
        let mut applied = Applied::new(self, &parameters);
        for tendon in 0..self.cords.len() {
            applied.tendons.measure(self, tendon, (&parameters, &kinematics), &state);
        }
        Posed { parameters, kinematics, applied }
    }

    /// Finds the tendons' lengths at rest, and the springs and dampers that are given as time constants and ratios. As
    /// in MuJoCo, this is done once, so that they are parameters like any other.
    pub(super) fn calibrate(&mut self, reference: &Posed, mobility: &Mobility) {
        let relaxed = self.posed(&self.tree.spring_qpos).applied.tendons;
        for (index, cord) in self.cords.iter_mut().enumerate() {
            cord.reference = reference.applied.tendons.lengths[index].to_f64();
            cord.slack = cord.tendon.spring_length.unwrap_or([relaxed.lengths[index].to_f64(); 2]);
        }
        for (index, dof) in self.tree.dofs.iter().enumerate() {
            let Some([time, ratio]) = self.tree.joints[dof.joint].joint.spring_damper else { continue };
            let own = self.tree.dofs.iter().filter(|other| other.joint == dof.joint).map(|other| other.inverse_weight);
            let inertia = own.clone().count() as f64 / own.sum::<f64>().max(LEAST);
            self.numbers[Kind::STIFFNESS.place][index] = inertia / (time * ratio).powi(2).max(LEAST);
            self.numbers[Kind::DAMPING.place][index] = 2.0 * inertia / time.max(LEAST);
        }
        let qpos = Vector::from_slice(self.qpos());
        for index in 0..self.nu() {
            let actuator = &self.description.actuators[index];
            let Some(ratio) = actuator.damping_ratio else { continue };
            let drive = &self.drives[index];
            let mut arms = vec![Real::default(); drive.dofs.len()];
            let bodies = (&reference.kinematics, &reference.applied.tendons);
            drive.target.measure(&reference.parameters.gears[index], bodies, &qpos, &mut arms);
            let inverse_mass = mobility.along_row(&self.layout, &drive.dofs, &arms);
            let mass = if inverse_mass > LEAST { inverse_mass.recip() } else { 0.0 };
            self.numbers[Kind::BIAS.place][3 * index + 2] = -2.0 * ratio * (actuator.stiffness * mass).sqrt();
        }
    }
}
