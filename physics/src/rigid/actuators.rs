//! The forces of actuators, and their activations.

use std::f64::consts::TAU;

use mollifier_real::{Backend, Mask, Real, Vector, branchy};

use super::damping::Damping;
use super::evaluation::Evaluation;
use super::impedance::LEAST;
use super::kinematics::Kinematics;
use super::numbers::{TINY, below, vector, zeros};
use super::tendons::Tendons;
use super::transmissions::{Drive, Target};
use super::{Model, Parameters, State, lever};
use crate::description::{Actuator, Dynamics};

/// All actuators in one state.
#[derive(Debug)]
pub struct Actuators<B: Backend> {
    pub lengths: Vec<Real<B>>,
    pub arms: Vec<Real<B>>,
    /// The force that each law asks for, and what the limit of a tendon leaves of it.
    wishes: Vec<Real<B>>,
    shares: Vec<Real<B>>,
    forces: Vec<Real<B>>,
    /// How each force falls with the actuator's speed.
    dampings: Vec<Real<B>>,
}

impl<B: Backend> Actuators<B> {
    pub fn new(model: &Model) -> Self {
        let arms = zeros(model.drives.last().map_or(0, |last| last.row.end));
        let each = || zeros(model.nu());
        Self { lengths: each(), arms, wishes: each(), shares: each(), forces: each(), dampings: each() }
    }
}

#[branchy]
impl<B: Backend> Actuators<B> {
    /// Adds their generalized force to `sum`.
    #[inline(never)]
    pub fn exert(
        &mut self,
        model: &Model,
        (parameters, kinematics, tendons): (&Parameters<B>, &Kinematics<B>, &Tendons<B>),
        (state, control): (&State<B>, &[Real<B>]),
        sum: &mut [Real<B>],
    ) {
        let actuators: &[Actuator] = &model.description.actuators;
        for (index, (actuator, drive)) in actuators.iter().zip(&model.drives).enumerate() {
            let arms = &mut self.arms[drive.row.clone()];
            let length = drive.target.measure(&parameters.gears[index], (kinematics, tendons), &state.qpos, arms);
            let speed = lever::speed(&drive.dofs, arms, &state.qvel);
            let mut input = input(model, actuator, drive, state, &control[index]);
            for first in drive.circle.iter() {
                input = nearest(&input, &length, &parameters.gears[index][*first..]);
            }
            let gain = &parameters.gains[index];
            let bias = &parameters.biases[index];
            let by_speed = gain[2] * input + bias[2];
            self.lengths[index] = length;
            if actuator.is_enabled {
                self.wishes[index] =
                    gain[0] * input + bias[0] + (gain[1] * input + bias[1]) * length + by_speed * speed;
                self.dampings[index] = -by_speed;
            }
        }
        for (index, (actuator, drive)) in actuators.iter().zip(&model.drives).enumerate() {
            self.shares[index] = self.wishes[index];
            for (tendon, range) in tendon_limit(model, drive).iter() {
                let total = total_on(model, *tendon, &self.wishes);
                let is_none = below(total.abs(), LEAST);
                self.shares[index] *= is_none.select(1.0, limited(&total, &Some(*range)) / is_none.select(1.0, total));
            }
            self.forces[index] = limited(&self.shares[index], &actuator.force_range);
            lever::exert(&drive.dofs, &self.arms[drive.row.clone()], &self.forces[index], sum);
        }
    }

    /// Adds the damping of those that are not saturated, given the generalized force of all before it is clamped. An
    /// implicit step jumps where that changes.
    #[inline(never)]
    pub fn add_damping(&self, model: &Model, sum: &[Real<B>], damping: &mut Damping<B>) {
        for (index, (actuator, drive)) in model.description.actuators.iter().zip(&model.drives).enumerate() {
            let mut is_free = is_within(&self.shares[index], &actuator.force_range);
            if matches!(drive.target, Target::Scalar(_)) {
                let joint = &model.tree.joints[actuator.joint].joint;
                is_free &= is_within(&sum[drive.dofs[0]], &joint.actuator_force_range);
            }
            for (tendon, range) in tendon_limit(model, drive).iter() {
                // MuJoCo tests the final sum. Unless an actuator is saturated, that is on the limit if the first is past it.
                let last = total_on(model, *tendon, &self.forces);
                let is_changed = below(Real::default(), (last - total_on(model, *tendon, &self.shares)).abs());
                is_free &= is_within(&is_changed.select(last, total_on(model, *tendon, &self.wishes)), &Some(*range));
            }
            damping.add(model, &drive.dofs, &self.arms[drive.row.clone()], &is_free.select(self.dampings[index], 0.0));
        }
    }
}

/// The tendon that an actuator acts on, if the sum of the forces on it has a range.
fn tendon_limit(model: &Model, drive: &Drive) -> Option<(usize, [f64; 2])> {
    let Target::Tendon(tendon, _) = drive.target else { return None };
    Some((tendon, model.cords[tendon].tendon.actuator_force_range?))
}

#[branchy]
#[inline(never)]
fn total_on<B: Backend>(model: &Model, tendon: usize, forces: &[Real<B>]) -> Real<B> {
    let mut total = Real::<B>::default();
    for &actuator in &model.cords[tendon].actuators {
        total += forces[actuator];
    }
    total
}

#[branchy]
#[inline(never)]
fn is_within<B: Backend>(force: &Real<B>, range: &Option<[f64; 2]>) -> Mask<B> {
    let mut is_within = Mask::<B>::from(true);
    for [low, high] in range.iter() {
        is_within = (*low - force).max(force - *high) < 0.0;
    }
    is_within
}

#[branchy]
#[inline(never)]
pub fn limited<B: Backend>(x: &Real<B>, range: &Option<[f64; 2]>) -> Real<B> {
    let mut result = *x;
    for [low, high] in range.iter() {
        result = x.clamp(*low, *high);
    }
    result
}

/// The number that is nearest to `length`, among those that differ from `setpoint` by whole turns about `axis`.
#[branchy]
#[inline(never)]
fn nearest<B: Backend>(setpoint: &Real<B>, length: &Real<B>, axis: &[Real<B>]) -> Real<B> {
    let period = TAU * vector(axis).norm_squared().max(TINY).sqrt();
    setpoint - ((setpoint - length) / period + 0.5).floor() * period
}

/// What the gain multiplies.
#[branchy]
#[inline(always)]
fn input<B: Backend>(
    model: &Model,
    actuator: &Actuator,
    drive: &Drive,
    state: &State<B>,
    control: &Real<B>,
) -> Real<B> {
    let mut input = clamped(model, actuator, control);
    for place in drive.activation.iter() {
        let now = &state.act[*place];
        input = if actuator.acts_early {
            advanced(model, actuator, now, &rate(model, actuator, now, control))
        } else {
            *now
        };
    }
    input
}

#[branchy]
fn clamped<B: Backend>(model: &Model, actuator: &Actuator, control: &Real<B>) -> Real<B> {
    if model.options().flags.clampctrl { limited(control, &actuator.control_range) } else { *control }
}

/// How fast an activation changes.
#[branchy]
#[inline(never)]
fn rate<B: Backend>(model: &Model, actuator: &Actuator, activation: &Real<B>, control: &Real<B>) -> Real<B> {
    let mut rate = clamped(model, actuator, control);
    for time in time_constant(actuator).iter() {
        rate = (rate - activation) / *time;
    }
    rate
}

fn time_constant(actuator: &Actuator) -> Option<f64> {
    match actuator.dynamics? {
        Dynamics::Filter(time) | Dynamics::ExactFilter(time) => Some(time.max(LEAST)),
        Dynamics::Integrator => None,
    }
}

/// For how long an activation follows its rate in one step.
fn duration(actuator: &Actuator, step: f64) -> f64 {
    match (actuator.dynamics, time_constant(actuator)) {
        _ if !actuator.is_enabled => 0.0,
        (Some(Dynamics::ExactFilter(_)), Some(time)) => -time * (-step / time).exp_m1(),
        _ => step,
    }
}

/// An activation after one step.
#[branchy]
#[inline(never)]
fn advanced<B: Backend>(model: &Model, actuator: &Actuator, activation: &Real<B>, rate: &Real<B>) -> Real<B> {
    limited(&(activation + rate * duration(actuator, model.options().timestep)), &actuator.activation_range)
}

/// How fast each activation changes.
#[branchy]
#[inline(never)]
pub fn rates<B: Backend>(model: &Model, activations: &[Real<B>], control: &[Real<B>]) -> Vector<B> {
    let mut rates = Vector::<B>::zeros(activations.len());
    for ((actuator, drive), control) in model.description.actuators.iter().zip(&model.drives).zip(control) {
        for place in drive.activation.iter() {
            rates[*place] = rate(model, actuator, &activations[*place], control);
        }
    }
    rates
}

/// Takes the activations through one step, after an `evaluation` in it.
#[branchy]
#[inline(never)]
pub fn activate<B: Backend>(evaluation: &Evaluation<'_, B>, activations: &mut [Real<B>], rates: &[Real<B>]) {
    let model: &Model = evaluation.model;
    if model.options().flags.actuation {
        for (index, (actuator, drive)) in model.description.actuators.iter().zip(&model.drives).enumerate() {
            for place in drive.activation.iter() {
                activations[*place] = advanced(model, actuator, &activations[*place], &rates[*place]);
                for first in drive.circle.iter() {
                    let length = &evaluation.forces.applied.actuators.lengths[index];
                    let axis = &evaluation.parameters.gears[index][*first..];
                    activations[*place] = nearest(&activations[*place], length, axis);
                }
            }
        }
    }
}
