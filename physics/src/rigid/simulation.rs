//! From a state and a control to an acceleration.

use mollifier_real::{Backend, Real, Vec3, Vector, branchy};

use super::articulated::Articulated;
use super::collision::Collisions;
use super::contacts::Contacts;
use super::forces::Forces;
use super::kinematics::Kinematics;
use super::newton::{self, Stop};
use super::numbers::below;
use super::problem::Problem;
use super::spatial::Mass;
use super::{Model, Parameters, State, composite, limits};
use crate::description::Integrator;

/// The room that one rollout works in. It holds what the last evaluation found.
pub struct Simulation<'m, B: Backend> {
    pub model: &'m Model,
    pub parameters: Parameters<B>,
    pub kinematics: Kinematics<B>,
    pub forces: Forces<B>,
    articulated: Articulated<B>,
    subtrees: Vec<Mass<B>>,
    collisions: Collisions<'m, B>,
    contacts: Contacts<B>,
    problem: Problem<'m, B>,
    plain: Problem<'m, B::Plain>,
    /// The least and the most iterations of a solve with a row.
    pub iterations: [Real<B::Plain>; 2],
}

#[branchy]
impl<'m, B: Backend> Simulation<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        let unknowns = if model.is_constrained { model.nv() } else { 0 };
        Self {
            model,
            kinematics: Kinematics::new(&model.tree),
            forces: Forces::new(model),
            articulated: Articulated::new(&model.tree),
            subtrees: Vec::new(),
            collisions: Collisions::new(model, &parameters),
            contacts: Contacts::new(),
            problem: Problem::new(unknowns),
            plain: Problem::new(unknowns),
            iterations: [Real::from(f64::INFINITY), Real::default()],
            parameters,
        }
    }

    /// The rate of change of the velocity, with Euler's implicit damping. The state keeps the solve's result.
    #[inline(never)]
    pub fn accelerate(&mut self, state: &mut State<B>, control: &[Real<B>]) -> Vector<B> {
        let model: &'m Model = self.model;
        let (tree, options) = (&model.tree, model.options());
        let is_implicit = options.integrator == Integrator::Euler && options.flags.eulerdamp && tree.is_damped();
        let time = if is_implicit { options.timestep } else { 0.0 };
        self.kinematics.place(tree, &state.qpos);
        self.kinematics.weigh(tree, &self.parameters);
        let force = self.forces.sum(model, &self.parameters, &self.kinematics, state, control);
        if model.is_constrained {
            self.problem.force = force;
            self.constrain(state);
            if is_implicit { self.damped(&state.guess, time) } else { state.guess.clone() }
        } else {
            self.articulated.accelerate(tree, &self.kinematics, time, &force)
        }
    }

    /// Builds the rows and solves for the acceleration.
    #[inline(always)]
    fn constrain(&mut self, state: &mut State<B>) {
        let model: &'m Model = self.model;
        composite::mass_matrix(&model.tree, &self.kinematics, &mut self.subtrees, &mut self.problem.mass);
        self.problem.clear();
        self.contacts.clear();
        limits::add_rows(model, state, &mut self.problem);
        self.collisions.find(model, &self.parameters, &self.kinematics);
        for touch in &self.collisions.touches {
            let bodies = (&self.parameters, &self.kinematics, &self.forces.velocities[..]);
            self.contacts.add_rows(model, bodies, touch, &mut self.problem);
        }
        let stop: Stop =
            Stop { fall: model.options().tolerance * model.mass_trace, iterations: model.options().iterations };
        let solution = newton::solve(&self.problem, &mut self.plain, &state.guess, stop);
        let ([least, most], count) = (self.iterations, solution.iterations);
        self.iterations = [below(count, 1.0).select(least, least.min(count)), most.max(count)];
        state.guess = solution.acceleration;
    }

    /// `(M + time·damping)⁻¹ M a`.
    #[inline(never)]
    fn damped(&self, acceleration: &Vector<B>, time: f64) -> Vector<B> {
        let model: &Model = self.model;
        let (mut matrix, mut result) = (self.problem.mass.clone(), acceleration.clone());
        for (i, dof) in model.tree.dofs.iter().enumerate() {
            matrix[(i, i)] += time * dof.damping;
            result[i] *= time * dof.damping;
        }
        let lost = matrix.cholesky().solve(&result);
        for i in 0..result.len() {
            result[i] = acceleration[i] - lost[i];
        }
        result
    }

    /// The sum of the contact forces on a body, for the state that was last evaluated.
    #[inline(never)]
    pub fn contact_force(&self, state: &State<B>, body: usize) -> Vec3<B> {
        self.contacts.force_on(body, &self.problem.forces(&self.problem.rates(&state.guess, true)))
    }
}
