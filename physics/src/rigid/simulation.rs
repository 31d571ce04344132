//! An acceleration on any back end. Its value always comes from numbers without derivatives.

use mollifier_real::runtime::{Subroutine, follows_dependence, takes_rules, tracing};
use mollifier_real::{Backend, Real, Vec3, Vector, branchy};

use super::derivative::{self, Solved};
use super::evaluation::Evaluation;
use super::kinematics::Pose;
use super::numbers::{below, constant_vector, constants};
use super::spatial::Spatial;
use super::{Model, Parameters, State, traced};

/// The workspace of one rollout.
pub struct Simulation<'m, B: Backend> {
    pub own: Evaluation<'m, B>,
    /// `None` if the numbers have no derivatives anyway.
    plain: Option<Evaluation<'m, B::Plain>>,
    /// Whether `own` has only the bodies' poses and velocities, and those as constants.
    is_copied: bool,
    /// The least and the most iterations of a solve with a row.
    pub iterations: [Real<B::Plain>; 2],
    /// In a trace, what finds the acceleration. `own` then has no rows, so it gives the contact force on each body too.
    pub subroutine: Subroutine,
    pub contact_forces: Vec<Vec3<B>>,
}

impl<'m, B: Backend> Simulation<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, mut parameters: Parameters<B>) -> Self {
        let values = if const { Real::<B>::HAS_DERIVATIVE } { Some(parameters.detach(model)) } else { None };
        let own = Evaluation::new(model, parameters);
        let mut plain = None;
        if const { Real::<B>::HAS_DERIVATIVE }
            && let Some(values) = values
        {
            plain.insert(Evaluation::new(model, values)).forces.applied.damping.time = own.forces.applied.damping.time;
        }
        let iterations = [Real::from(f64::INFINITY), Real::default()];
        Self { own, plain, is_copied: false, iterations, subroutine: Subroutine::default(), contact_forces: Vec::new() }
    }

    /// The rate of change of the velocity. The state keeps the solve's result.
    #[inline(never)]
    pub fn accelerate(&mut self, state: &mut State<B>, control: &[Real<B>]) -> Vector<B> {
        // A branch on a constant compiles only the arm that is taken.
        if const { tracing::<B>() }
            && let Some(rate) = traced::accelerate(self, state, control)
        {
            return rate;
        }
        if const { !Real::<B>::HAS_DERIVATIVE } {
            let outcome = self.own.solve(state, control);
            widen(&mut self.iterations, &outcome.iterations);
            return outcome.rate;
        }
        let plain = self.plain.as_mut().expect("numbers with derivatives have an evaluation without");
        let mut values = state.detach();
        let outcome = plain.solve(&mut values, &Vector::<B>::from_slice(control).detach());
        widen(&mut self.iterations, &outcome.iterations);
        let solved = Solved { plain, acceleration: &values.warm_start, outcome: &outcome };
        self.is_copied = !Real::<B>::is_differentiating();
        if self.is_copied {
            copy_bodies(&mut self.own, plain);
            state.warm_start = constants(&values.warm_start);
            constants(&outcome.rate)
        } else if const { follows_dependence::<B>() } {
            derivative::attach_dependence(&mut self.own, &solved, state, control)
        } else {
            derivative::attach(&mut self.own, &solved, state, control)
        }
    }

    /// The sum of the contact forces on a body, for the state that was last evaluated.
    #[inline(never)]
    pub fn contact_force(&self, state: &State<B>, body: usize) -> Vec3<B> {
        match &self.plain {
            Some(plain) if self.is_copied => {
                let forces = plain.rows.forces(&plain.rows.violations(&state.warm_start.detach()));
                constant_vector(plain.contacts.force_on(body, &forces))
            }
            _ => self.contact_force_from(body, &self.row_forces(state)),
        }
    }

    /// The same, given the [forces of the rows](Self::row_forces).
    pub fn contact_force_from(&self, body: usize, forces: &[Real<B>]) -> Vec3<B> {
        if const { tracing::<B>() }
            && let Some(force) = self.contact_forces.get(body)
        {
            return *force;
        }
        self.own.contacts.force_on(body, forces)
    }

    /// The force of each of `own`'s rows, for the state that was last evaluated.
    #[inline(never)]
    pub fn row_forces(&self, state: &State<B>) -> Vector<B> {
        let mut violations = self.own.rows.violations(&state.warm_start);
        if const { takes_rules::<B>() }
            && let Some(plain) = self.plain.as_ref().filter(|_| self.own.kinematics.is_adopted())
        {
            derivative::complete_violations(&self.own.rows, &plain.rows, &state.warm_start, &mut violations);
        }
        self.own.rows.forces(&violations)
    }
}

#[branchy]
#[inline(never)]
fn widen<B: Backend>(range: &mut [Real<B>; 2], count: &Real<B>) {
    *range = [below(*count, 1.0).select(range[0], range[0].min(count)), range[1].max(count)];
}

/// Copies what a cost and an integrator can read.
#[branchy]
#[inline(never)]
fn copy_bodies<B: Backend>(own: &mut Evaluation<'_, B>, plain: &Evaluation<'_, B::Plain>) {
    for (body, pose) in plain.kinematics.poses.iter().enumerate() {
        own.kinematics.poses[body] = Pose::constant(pose);
        own.kinematics.origins[body] = constant_vector::<B>(plain.kinematics.origins[body]);
        own.forces.velocities[body] = Spatial::constant(&plain.forces.velocities[body]);
    }
    let lengths = constants::<B>(&plain.forces.applied.actuators.lengths);
    own.forces.applied.actuators.lengths.copy_from_slice(&lengths);
}
