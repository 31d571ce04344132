//! Advancing a state by one time step.

use mollifier_real::{Backend, Mask, Real, Vector, branchy, fail};

use super::numbers::{below, constant, vector};
use super::simulation::Simulation;
use super::{Model, State, actuators};
use crate::description::{Integrator, JointKind};

/// A simulation has diverged once its velocities and activations add up to this.
const MOST_SPEED: f64 = 1e10;
/// How each message about that begins.
pub const DIVERGED: &str = "the simulation diverged";

/// Takes step number `step`, given the acceleration at its start. A sample that diverges fails.
#[branchy]
#[inline(never)]
pub fn advance<B: Backend>(
    simulation: &mut Simulation<'_, B>,
    state: &mut State<B>,
    control: &[Real<B>],
    acceleration: Vector<B>,
    step: usize,
) {
    let is_bounded = integrate(simulation, state, control, acceleration);
    if !is_bounded {
        fail::<B>(format_args!("{DIVERGED} in step {step}; a shorter `timestep` may keep it stable"));
    }
}

/// Takes a step, given the acceleration at its start. The result is false for a sample that has diverged.
#[branchy]
#[inline(never)]
pub fn integrate<B: Backend>(
    simulation: &mut Simulation<'_, B>,
    state: &mut State<B>,
    control: &[Real<B>],
    acceleration: Vector<B>,
) -> Mask<B> {
    let model: &Model = simulation.own.model;
    let time = model.options().timestep;
    let mut act_rates = actuators::rates(model, &state.act, control);
    if model.options().integrator == Integrator::Rk4 {
        runge_kutta(simulation, state, control, acceleration, &mut act_rates);
    } else {
        add(&mut state.qvel, time, &acceleration);
        state.displace(model, &scaled(time, &state.qvel));
    }
    actuators::activate(&simulation.own, &mut state.act, &act_rates);
    let mut speed = Real::<B::Plain>::default();
    for velocity in state.qvel.iter().chain(&state.act) {
        speed += velocity.detach().abs();
    }
    below(constant::<B>(speed), MOST_SPEED)
}

#[branchy]
#[inline(never)]
fn add<B: Backend>(sum: &mut [Real<B>], scale: f64, terms: &[Real<B>]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum += term * scale;
    }
}

#[branchy]
#[inline(never)]
fn scaled<B: Backend>(scale: f64, numbers: &[Real<B>]) -> Vector<B> {
    Vector::from_fn(numbers.len(), |i| numbers[i] * scale)
}

/// Advances the positions and the velocities, and makes `act_rates` the mean over the stages.
#[branchy]
#[inline(never)]
fn runge_kutta<B: Backend>(
    simulation: &mut Simulation<'_, B>,
    state: &mut State<B>,
    control: &[Real<B>],
    first: Vector<B>,
    act_rates: &mut Vector<B>,
) {
    let model: &Model = simulation.own.model;
    let time = model.options().timestep;
    let mut stage = state.clone();
    let mut rate = state.qvel.clone();
    let mut acceleration = first;
    let mut shift = scaled(time / 6.0, &rate);
    let mut gain = scaled(time / 6.0, &acceleration);
    let mut stage_rates = act_rates.clone();
    *act_rates = scaled(1.0 / 6.0, &stage_rates);
    for (reach, share) in [(0.5, 1.0 / 3.0), (0.5, 1.0 / 3.0), (1.0, 1.0 / 6.0)] {
        let change = scaled(reach * time, &rate);
        stage.qpos.copy_from_slice(&state.qpos);
        stage.displace(model, &change);
        stage.qvel.copy_from_slice(&state.qvel);
        add(&mut stage.qvel, reach * time, &acceleration);
        stage.act.copy_from_slice(&state.act);
        add(&mut stage.act, reach * time, &stage_rates);
        stage_rates = actuators::rates(model, &stage.act, control);
        add(act_rates, share, &stage_rates);
        acceleration = simulation.accelerate(&mut stage, control);
        rate.copy_from_slice(&stage.qvel);
        straighten(model, &change, &mut rate);
        add(&mut shift, share * time, &rate);
        add(&mut gain, share * time, &acceleration);
    }
    state.displace(model, &shift);
    add(&mut state.qvel, 1.0, &gain);
    state.warm_start = stage.warm_start;
}

/// Turns each angular velocity of a ball or free joint into the rate of its rotation vector, which is now `change`.
#[branchy]
#[inline(never)]
fn straighten<B: Backend>(model: &Model, change: &[Real<B>], rate: &mut [Real<B>]) {
    for coupling in &model.tree.joints {
        if matches!(coupling.joint.kind, JointKind::Free | JointKind::Ball) {
            let first = coupling.dof + if coupling.joint.kind == JointKind::Free { 3 } else { 0 };
            let turn = vector(&change[first..]);
            let spin = vector(&rate[first..]);
            let square = turn.norm_squared();
            let is_small = below(square, 1e-2);
            let mut factor = 1.0 / 12.0 + square * (1.0 / 720.0 + square * (1.0 / 30240.0 + square / 1209600.0));
            if (!is_small).detach().might_hold() {
                let safe = is_small.select(1.0, square);
                let half = 0.5 * safe.sqrt();
                let (sin, cos) = half.sin_cos();
                factor = is_small.select(factor, (1.0 - half * cos / sin) / safe);
            }
            let once = turn.cross(spin);
            rate[first..first + 3].copy_from_slice(&(spin + once * 0.5 + turn.cross(once) * factor).to_array());
        }
    }
}
