//! From a state and a control to an acceleration, on one back end.

use mollifier_real::{Backend, Cholesky, Mask, Real, Vec3, Vector, branchy};

use super::articulated::{self, Articulated};
use super::collision::Collisions;
use super::contacts::Contacts;
use super::forces::Forces;
use super::kinematics::Kinematics;
use super::newton::{self, Stop};
use super::problem::Problem;
use super::spatial::{Mass, Spatial};
use super::{Model, Parameters, State, composite, limits};

pub struct Outcome<B: Backend> {
    /// The rate of change of the velocity, with Euler's implicit damping.
    pub rate: Vector<B>,
    pub iterations: Real<B::Plain>,
    pub is_converged: Mask<B>,
}

/// The room that evaluations work in. It holds what the last one found.
pub struct Evaluation<'m, B: Backend> {
    pub model: &'m Model,
    pub parameters: Parameters<B>,
    pub kinematics: Kinematics<B>,
    pub forces: Forces<B>,
    pub problem: Problem<'m, B>,
    /// The mass matrix with the implicit damping, factored in one of two ways.
    pub articulated: Articulated<B::Plain>,
    pub damped: Option<Cholesky<B>>,
    pub carried: Vec<Spatial<B>>,
    subtrees: Vec<Mass<B>>,
    collisions: Collisions<'m, B>,
    contacts: Contacts<B>,
}

#[branchy]
impl<'m, B: Backend> Evaluation<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        Self {
            model,
            kinematics: Kinematics::new(&model.tree),
            forces: Forces::new(model),
            problem: Problem::new(if model.is_constrained { model.nv() } else { 0 }),
            articulated: Articulated::default(),
            damped: None,
            carried: Vec::new(),
            subtrees: Vec::new(),
            collisions: Collisions::new(model, &parameters),
            contacts: Contacts::new(),
            parameters,
        }
    }

    /// Places the bodies and builds the rows. Returns the force without constraints, less `M·acceleration`.
    #[inline(never)]
    pub fn prepare(&mut self, state: &State<B>, control: &[Real<B>], acceleration: &[Real<B>]) -> Vector<B> {
        let model: &'m Model = self.model;
        self.kinematics.place(&model.tree, &state.qpos);
        self.kinematics.find_centres(&model.tree, &self.parameters);
        let force = self.forces.sum(model, (&self.parameters, &self.kinematics), state, control, acceleration);
        if model.is_constrained {
            self.problem.clear();
            self.contacts.clear();
            limits::add_rows(model, state, &mut self.problem);
            self.collisions.find(model, &self.parameters, &self.kinematics);
            for touch in &self.collisions.touches {
                let bodies = (&self.parameters, &self.kinematics, &self.forces.velocities[..]);
                self.contacts.add_rows(model, bodies, touch, &mut self.problem);
            }
        }
        force
    }

    /// Finds the acceleration. The state keeps the solve's result as its next guess.
    #[inline(never)]
    pub fn solve(&mut self, state: &mut State<B>, control: &[Real<B>]) -> Outcome<B> {
        let model: &'m Model = self.model;
        let (tree, time, force) = (&model.tree, model.implicit_time(), self.prepare(state, control, &[]));
        self.kinematics.weigh(tree, &self.parameters);
        if model.is_constrained {
            self.problem.force = force;
            composite::mass_matrix(tree, &self.kinematics, &mut self.subtrees, &mut self.problem.mass);
            let (fall, iterations) = (model.options().tolerance * model.mass_trace, model.options().iterations);
            let found = newton::minimize(&self.problem, &state.guess, Stop { fall, iterations });
            state.guess = found.acceleration;
            let rate = if time > 0.0 { self.damp(&state.guess, time) } else { state.guess.clone() };
            Outcome { rate, iterations: found.iterations, is_converged: found.is_converged }
        } else {
            articulated::factorize(&mut self.articulated, tree, &self.kinematics, time);
            let rate = articulated::solve(&self.articulated, tree, &force, &mut self.carried);
            Outcome { rate, iterations: Real::default(), is_converged: Mask::from(true) }
        }
    }

    /// `(M + time·damping)⁻¹ M a`.
    #[inline(always)]
    fn damp(&mut self, acceleration: &Vector<B>, time: f64) -> Vector<B> {
        let model: &Model = self.model;
        let (mut matrix, mut result) = (self.problem.mass.clone(), acceleration.clone());
        for (i, dof) in model.tree.dofs.iter().enumerate() {
            matrix[(i, i)] += time * dof.damping;
            result[i] *= time * dof.damping;
        }
        let lost = self.damped.insert(matrix.cholesky()).solve(&result);
        for i in 0..result.len() {
            result[i] = acceleration[i] - lost[i];
        }
        result
    }

    /// The sum of the contact forces on a body, at the acceleration that the solve found.
    #[inline(never)]
    pub fn contact_force(&self, acceleration: &[Real<B>], body: usize) -> Vec3<B> {
        self.contacts.force_on(body, &self.problem.forces(&self.problem.rates(acceleration, true)))
    }
}
