//! An acceleration with its derivative.
//!
//! The value comes from plain numbers. Only the equation of motion is then evaluated with derivatives, at that value,
//! and the implicit function theorem does the rest. For a converged solve, that is also the derivative of the
//! iterations that ran. Any other is run again with derivatives.

use mollifier_real::runtime::record_apart;
use mollifier_real::{Backend, Mask, Mat3, Quat, Real, Vec3, Vector, branchy};

use super::evaluation::{Evaluation, Outcome};
use super::kinematics::Pose;
use super::numbers::{below, constant, constant_vector};
use super::spatial::Spatial;
use super::{Model, Parameters, State, articulated};

/// The room that one rollout works in.
pub struct Simulation<'m, B: Backend> {
    pub own: Evaluation<'m, B>,
    /// `None` if the numbers have no derivatives anyway.
    plain: Option<Evaluation<'m, B::Plain>>,
    /// Whether `own` has only the bodies' poses and velocities, and those as constants.
    is_copied: bool,
    /// The least and the most iterations of a solve with a row.
    pub iterations: [Real<B::Plain>; 2],
}

impl<'m, B: Backend> Simulation<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        let plain = if Real::<B>::HAS_DERIVATIVE { Some(Evaluation::new(model, parameters.detach())) } else { None };
        let iterations = [Real::from(f64::INFINITY), Real::default()];
        Self { own: Evaluation::new(model, parameters), plain, is_copied: false, iterations }
    }

    /// The rate of change of the velocity. The state keeps the solve's result.
    #[inline(never)]
    pub fn accelerate(&mut self, state: &mut State<B>, control: &[Real<B>]) -> Vector<B> {
        let outcome = if Real::<B>::HAS_DERIVATIVE
            && let Some(plain) = &mut self.plain
        {
            self.is_copied = !Real::<B>::is_differentiating();
            differentiate(&mut self.own, plain, state, control, self.is_copied)
        } else {
            self.own.solve(state, control)
        };
        widen(&mut self.iterations, &outcome.iterations);
        outcome.rate
    }

    /// The sum of the contact forces on a body, for the state that was last evaluated.
    #[inline(never)]
    pub fn contact_force(&self, state: &State<B>, body: usize) -> Vec3<B> {
        match &self.plain {
            Some(plain) if self.is_copied => constant_vector(plain.contact_force(&state.guess.detach(), body)),
            _ => self.own.contact_force(&state.guess, body),
        }
    }
}

#[branchy]
#[inline(never)]
fn widen<B: Backend>(range: &mut [Real<B>; 2], count: &Real<B>) {
    *range = [below(*count, 1.0).select(range[0], range[0].min(count)), range[1].max(count)];
}

#[branchy]
#[inline(never)]
fn constants<B: Backend>(values: &[Real<B::Plain>]) -> Vector<B> {
    Vector::from_fn(values.len(), |i| constant::<B>(values[i]))
}

#[branchy]
#[inline(never)]
fn differentiate<'m, B: Backend>(
    own: &mut Evaluation<'m, B>,
    plain: &mut Evaluation<'m, B::Plain>,
    state: &mut State<B>,
    control: &[Real<B>],
    only_values: bool,
) -> Outcome<B> {
    let mut values = State { qpos: state.qpos.detach(), qvel: state.qvel.detach(), guess: state.guess.detach() };
    let found = plain.solve(&mut values, &Vector::<B>::from_slice(control).detach());
    let is_converged = Mask::<B>::from_detached(found.is_converged);
    let (mut guess, mut rate) = (constants::<B>(&values.guess), constants::<B>(&found.rate));
    if only_values {
        copy_bodies(own, plain);
    } else {
        attach(own, plain, (state, control), &mut guess, &mut rate);
        if (!found.is_converged).might_hold() {
            record_apart::<B>();
            let ran = own.solve(state, control);
            for i in 0..rate.len() {
                guess[i] = is_converged.select(guess[i], state.guess[i]);
                rate[i] = is_converged.select(rate[i], ran.rate[i]);
            }
        }
    }
    state.guess = guess;
    Outcome { rate, iterations: found.iterations, is_converged }
}

/// Gives the acceleration and the damped rate, which `plain` found, their derivatives.
#[branchy]
#[inline(always)]
fn attach<'m, B: Backend>(
    own: &mut Evaluation<'m, B>,
    plain: &Evaluation<'m, B::Plain>,
    (state, control): (&State<B>, &[Real<B>]),
    acceleration: &mut Vector<B>,
    rate: &mut Vector<B>,
) {
    let (model, one): (&Model, Real<B::Plain>) = (own.model, Real::from(1.0));
    if model.is_constrained {
        let (root, excess) = (acceleration.detach(), own.prepare(state, control, acceleration));
        let mut residual = Vector::<B>::from_fn(root.len(), |i| -excess[i]);
        own.problem.subtract_rows(&own.problem.rates(acceleration, true), &mut residual);
        let hessian = plain.problem.hessian(&plain.problem.rates(&root, true)).cholesky();
        *acceleration = Vector::from_root(&root, &residual, &hessian);
        for damped in plain.damped.iter() {
            let (time, lost) =
                (model.implicit_time(), Vector::<B::Plain>::from_fn(root.len(), |i| root[i] - rate[i].detach()));
            let mut residual =
                own.forces.inertial(&model.tree, (&own.parameters, &own.kinematics), &constants::<B>(&lost));
            for (i, dof) in model.tree.dofs.iter().enumerate() {
                residual[i] -= acceleration[i] * (time * dof.damping);
            }
            let lost = Vector::from_root(&lost, &residual, damped);
            for i in 0..rate.len() {
                rate[i] = Real::with_derivative(rate[i].detach(), &[(acceleration[i] - lost[i], one)]);
            }
        }
        if model.implicit_time() == 0.0 {
            rate.copy_from_slice(acceleration);
        }
    } else {
        let excess = own.prepare(state, control, rate);
        let change = articulated::solve(&plain.articulated, &model.tree, &excess, &mut own.carried);
        for i in 0..rate.len() {
            rate[i] = Real::with_derivative(rate[i].detach(), &[(change[i], one)]);
        }
    }
}

/// Copies what a cost can read.
#[branchy]
#[inline(always)]
fn copy_bodies<B: Backend>(own: &mut Evaluation<'_, B>, plain: &Evaluation<'_, B::Plain>) {
    for (body, pose) in plain.kinematics.poses.iter().enumerate() {
        let [x, y, z] = pose.rotation.rows;
        own.kinematics.poses[body] = Pose {
            position: constant_vector::<B>(pose.position),
            orientation: Quat::new(constant::<B>(pose.orientation.w), constant_vector::<B>(pose.orientation.v)),
            rotation: Mat3::from_rows(constant_vector::<B>(x), constant_vector::<B>(y), constant_vector::<B>(z)),
        };
        own.kinematics.origins[body] = constant_vector::<B>(plain.kinematics.origins[body]);
        own.forces.velocities[body] = Spatial::constant(&plain.forces.velocities[body]);
    }
}
