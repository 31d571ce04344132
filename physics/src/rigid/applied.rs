//! The forces that act along joints and tendons: springs, dampers and actuators, and the compensation of gravity.

use mollifier_real::{Backend, Quat, Real, Vec3, Vector, branchy, fail};

use super::actuators::{Actuators, limited};
use super::damping::Damping;
use super::kinematics::Kinematics;
use super::numbers::{TINY, below, constant, constant_vector, logarithm, unit_quaternion, zeros};
use super::spatial::Spatial;
use super::tendons::Tendons;
use super::transmissions::Target;
use super::{Model, Parameters, State, forces, lever};
use crate::description::{Integrator, JointKind};

#[derive(Debug)]
pub struct Applied<B: Backend> {
    /// Those of each degree of freedom and each tendon, with what actuators add.
    pub armatures: Vec<Real<B>>,
    dampings: Vec<Real<B>>,
    tendon_dampings: Vec<Real<B>>,
    pub tendons: Tendons<B>,
    pub actuators: Actuators<B>,
    pub damping: Damping<B>,
}

/// False only if all these numbers are zero for all samples.
#[branchy]
#[inline(never)]
fn might_differ_from_zero<B: Backend>(numbers: &[Real<B>]) -> bool {
    let mut sum = Real::<B::Plain>::default();
    for number in numbers {
        sum += number.detach().abs();
    }
    below(Real::default(), sum).might_hold()
}

#[branchy]
impl<B: Backend> Applied<B> {
    #[inline(never)]
    pub fn new(model: &Model, parameters: &Parameters<B>) -> Self {
        let options = model.options();
        let mut applied = Self {
            armatures: parameters.armatures.clone(),
            dampings: parameters.dampings.clone(),
            tendon_dampings: parameters.tendon_dampings.clone(),
            tendons: Tendons::new(model),
            actuators: Actuators::new(model),
            damping: Damping::new(model),
        };
        for ((actuator, drive), gear) in model.description.actuators.iter().zip(&model.drives).zip(&parameters.gears) {
            let square = gear[0] * gear[0];
            if let Target::Tendon(tendon, _) = &drive.target {
                applied.tendon_dampings[*tendon] += square * actuator.rotor_damping;
            } else if actuator.rotor_inertia > 0.0 || actuator.rotor_damping > 0.0 {
                for &dof in &drive.dofs {
                    applied.armatures[dof] += square * actuator.rotor_inertia;
                    applied.dampings[dof] += square * actuator.rotor_damping;
                }
            }
        }
        if !options.flags.damper {
            applied.dampings = zeros(applied.dampings.len());
            applied.tendon_dampings = zeros(applied.tendon_dampings.len());
        }
        // A damper of no strength still has a derivative.
        let is_damped: bool = Real::<B>::HAS_DERIVATIVE || might_differ_from_zero(&applied.dampings);
        let damps_euler: bool = options.integrator == Integrator::Euler && options.flags.eulerdamp && is_damped;
        if damps_euler || options.integrator.is_implicit() {
            applied.damping.time = options.timestep;
        }
        for (index, dof) in model.tree.dofs.iter().enumerate() {
            if options.flags.frictionloss && !dof.has_friction {
                if below(Real::default(), parameters.friction_losses[index].abs()) {
                    fail::<B>(format_args!(
                        "`prepare` gave degree of freedom {index} a friction loss, but the model has none there; \
                         give it some with `Model::set_friction_loss` first"
                    ));
                }
            }
        }
        applied
    }

    /// Their generalized force. It also measures the tendons and sets the damping. `scratch` has a place for each body.
    #[inline(never)]
    pub fn sum(
        &mut self,
        model: &Model,
        (parameters, kinematics): (&Parameters<B>, &Kinematics<B>),
        (state, control): (&State<B>, &[Real<B>]),
        scratch: &mut [Spatial<B>],
    ) -> Vector<B> {
        let tree = &model.tree;
        let flags = model.options().flags;
        let mut force = Vector::<B>::zeros(model.nv());
        self.damping.diagonal.copy_from_slice(&self.dampings);
        self.damping.entries.clear();
        for ((force, damping), speed) in force.iter_mut().zip(&self.dampings).zip(&state.qvel) {
            *force = -(damping * speed);
        }
        if flags.spring {
            add_springs(model, &parameters.stiffnesses, &state.qpos, &mut force);
        }
        for tendon in 0..model.cords.len() {
            self.tendons.measure(model, tendon, (parameters, kinematics), state);
            self.pull(model, tendon, &parameters.tendon_stiffnesses[tendon], &mut force);
        }

        let mut drive = Vector::<B>::zeros(model.nv());
        if model.compensates_gravity {
            let mut lift = drive.clone();
            compensate_gravity(model, (parameters, kinematics), scratch, &mut lift);
            for (index, dof) in tree.dofs.iter().enumerate() {
                if tree.joints[dof.joint].joint.actuators_compensate_gravity {
                    drive[index] = lift[index];
                } else {
                    force[index] += lift[index];
                }
            }
        }
        if flags.actuation {
            let bodies = (parameters, kinematics, &self.tendons);
            self.actuators.exert(model, bodies, (state, control), &mut drive);
            if model.options().integrator.is_implicit() {
                self.actuators.add_damping(model, &drive, &mut self.damping);
            }
            for ((force, drive), dof) in force.iter_mut().zip(&drive).zip(&tree.dofs) {
                *force += limited(drive, &tree.joints[dof.joint].joint.actuator_force_range);
            }
        }
        force
    }

    /// Adds the force of a tendon's spring and damper.
    #[inline(never)]
    fn pull(&mut self, model: &Model, tendon: usize, stiffness: &Real<B>, force: &mut [Real<B>]) {
        let cord = &model.cords[tendon];
        let length = self.tendons.lengths[tendon];
        let mut stretch = length - cord.slack[1];
        if cord.slack[0] < cord.slack[1] {
            stretch = stretch.max(0.0) + (length - cord.slack[0]).min(0.0);
        }
        let spring = stretch * stiffness * f64::from(model.options().flags.spring);
        let mut damping = self.tendon_dampings[tendon];
        let mut damper = damping * self.tendons.speeds[tendon];
        if cord.is_cable() {
            // The damper saturates smoothly, so that the tension stays between 0 and three times the spring's.
            let is_taut = below(Real::default(), spring);
            let most = below(Real::default(), damper).select(2.0, 1.0) * spring;
            let share = is_taut.select(most / (most * most + damper * damper).max(TINY).sqrt(), 0.0);
            damper = is_taut.select(damper * share, -spring);
            damping *= share * share * share;
        }
        let row = &self.tendons.jacobian[cord.row.clone()];
        lever::exert(&cord.dofs, row, &-(spring + damper), force);
        if model.options().integrator.is_implicit() {
            self.damping.add(model, &cord.dofs, row, &damping);
        }
    }

    /// Takes off the force that the armatures need for an acceleration.
    #[inline(never)]
    pub fn subtract_armature(&self, acceleration: &[Real<B>], force: &mut [Real<B>]) {
        for ((force, acceleration), armature) in force.iter_mut().zip(acceleration).zip(&self.armatures) {
            *force -= acceleration * armature;
        }
    }
}

/// Gives the dry friction that the model lacks its derivative. At a strength of zero it always slips.
#[branchy]
#[inline(never)]
pub fn add_incipient_friction<B: Backend>(
    model: &Model,
    parameters: &Parameters<B>,
    (qvel, acceleration): (&[Real<B>], &[Real<B>]),
    force: &mut [Real<B>],
) {
    for (index, dof) in model.tree.dofs.iter().enumerate() {
        if model.options().flags.frictionloss && !dof.has_friction {
            let slip =
                acceleration[index].detach() + qvel[index].detach() * model.tree.joints[dof.joint].friction.damping;
            let sign = below(slip, 0.0).select(-1.0, below(-slip, 0.0).select(1.0, 0.0));
            force[index] -= parameters.friction_losses[index] * constant::<B>(sign);
        }
    }
}

/// The rotation vector of a ball or free joint, from where its spring is at rest.
#[branchy]
#[inline(never)]
fn twist<B: Backend>(quaternion: &[Real<B>], rest: &[f64]) -> Vec3<B> {
    logarithm(&(Quat::new(rest[0], [-rest[1], -rest[2], -rest[3]]) * unit_quaternion(quaternion)))
}

#[branchy]
#[inline(never)]
fn add_springs<B: Backend>(model: &Model, stiffnesses: &[Real<B>], qpos: &[Real<B>], force: &mut [Real<B>]) {
    for coupling in &model.tree.joints {
        let rest: &[f64] = &model.tree.spring_qpos[coupling.qpos..];
        let q = &qpos[coupling.qpos..];
        let shifts: usize = coupling.shifts();
        for i in 0..shifts {
            force[coupling.dof + i] -= (q[i] - rest[i]) * stiffnesses[coupling.dof + i];
        }
        if matches!(coupling.joint.kind, JointKind::Free | JointKind::Ball) {
            let first: usize = coupling.dof + shifts;
            let mut turn = Vec3::<B>::zero();
            if might_differ_from_zero(&stiffnesses[first..first + 3]) {
                turn = twist(&q[shifts..], &rest[shifts..]);
            } else if Real::<B>::HAS_DERIVATIVE {
                // A spring of no strength has a derivative in that alone, and makes no jump at half a turn.
                let values =
                    [q[shifts].detach(), q[shifts + 1].detach(), q[shifts + 2].detach(), q[shifts + 3].detach()];
                turn = constant_vector::<B>(twist(&values, &rest[shifts..]));
            }
            for (i, angle) in turn.to_array().iter().enumerate() {
                force[first + i] -= angle * stiffnesses[first + i];
            }
        }
    }
}

#[branchy]
#[inline(never)]
fn compensate_gravity<B: Backend>(
    model: &Model,
    (parameters, kinematics): (&Parameters<B>, &Kinematics<B>),
    loads: &mut [Spatial<B>],
    force: &mut [Real<B>],
) {
    let gravity = Vec3::<B>::from(model.options().gravity);
    for (body, own) in model.description.bodies.iter().enumerate() {
        let carried = parameters.inertias[body][0] * own.gravity_compensation;
        loads[body] = Spatial::force_at(kinematics.centres[body], gravity * carried);
    }
    forces::apply_transpose(&model.tree, kinematics, loads, force);
}
