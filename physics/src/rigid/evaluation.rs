//! From a state and a control to an acceleration, on one back end.
//!
//! [`Evaluation::prepare`] states the equations, and is compiled for every back end. [`Evaluation::solve`] finds their
//! root, and is compiled only for those without derivatives. A new force or a new kind of row goes into the first alone.

use mollifier_real::{Backend, Mask, Real, Vector, branchy};

use super::articulated::{self, Articulated};
use super::collision::Collisions;
use super::contacts::Contacts;
use super::forces::Forces;
use super::implicit::Implicit;
use super::kinematics::Kinematics;
use super::layout::Layout;
use super::newton::{self, Stop};
use super::problem::Problem;
use super::rows::Rows;
use super::spatial::Spatial;
use super::{Model, Parameters, State, composite, equalities, limits};

pub struct Outcome<B: Backend> {
    /// The rate of change of the velocity, with the integrator's implicit damping.
    pub rate: Vector<B>,
    pub iterations: Real<B::Plain>,
    pub is_converged: Mask<B>,
}

/// The workspace of evaluations. It holds what the last one found.
pub struct Evaluation<'m, B: Backend> {
    pub model: &'m Model,
    pub parameters: Parameters<B>,
    pub kinematics: Kinematics<B>,
    pub forces: Forces<B>,
    pub rows: Rows<'m, B>,
    pub collisions: Collisions<'m, B>,
    pub contacts: Contacts<B>,
    /// Room for some spatial numbers of each body.
    pub carried: Vec<Spatial<B>>,
    pub plain_scratch: Vec<Spatial<B::Plain>>,

    // Only `solve` fills the rest.
    /// The force without constraints.
    force: Vec<Real<B>>,
    mass: Vec<Real<B>>,
    /// The degrees of freedom of the rows that join branches of the tree, and the layout that has room for them.
    couplings: Vec<&'m [usize]>,
    merged: Layout,
    /// The mass matrix with the implicit damping, factored in one of two ways.
    pub articulated: Articulated<B::Plain>,
    pub implicit: Implicit<B>,
}

impl<'m, B: Backend> Evaluation<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        Self {
            model,
            kinematics: Kinematics::new(&model.tree, &parameters),
            forces: Forces::new(model, &parameters),
            rows: Rows::new(),
            collisions: Collisions::new(model, &parameters),
            contacts: Contacts::new(),
            carried: Vec::new(),
            plain_scratch: Vec::new(),
            force: Vec::new(),
            mass: Vec::new(),
            couplings: Vec::new(),
            merged: Layout::default(),
            articulated: Articulated::default(),
            implicit: Implicit::default(),
            parameters,
        }
    }

    /// What the last solve minimized, unless the model is articulated.
    pub fn problem(&self) -> Problem<'_, B> {
        let merged = (!self.couplings.is_empty()).then_some(&self.merged);
        Problem { layout: &self.model.layout, mass: &self.mass, force: &self.force, rows: &self.rows, merged }
    }
}

#[branchy]
impl<'m, B: Backend> Evaluation<'m, B> {
    /// Places the bodies and builds the rows. Returns the force without constraints, less `M·acceleration`.
    ///
    /// If the bodies are [adopted](super::adjoint), it leaves out what came with them.
    #[inline(never)]
    pub fn prepare(&mut self, state: &State<B>, control: &[Real<B>], acceleration: &[Real<B>]) -> Vector<B> {
        let model: &'m Model = self.model;
        let is_adopted: bool = self.kinematics.is_adopted();
        if !is_adopted {
            self.kinematics.place(&model.tree, &state.qpos);
            self.kinematics.find_centres(&model.tree, &self.parameters);
        }
        let force = self.forces.sum(model, (&self.parameters, &self.kinematics), state, control, acceleration);
        if model.is_constrained {
            self.rows.clear();
            self.contacts.clear();
            let tendons = &self.forces.applied.tendons;
            equalities::add_rows(model, (&self.kinematics, &self.forces.velocities, tendons), state, &mut self.rows);
            limits::add_rows(model, (&self.parameters, tendons), state, &mut self.rows);
            self.collisions.find(model, &self.parameters, &self.kinematics);
            for touch in &self.collisions.touches {
                let bodies = (&self.parameters, &self.kinematics, &self.forces.velocities[..]);
                self.contacts.add_rows(model, bodies, touch, &mut self.rows);
            }
        }
        force
    }

    /// Finds the acceleration. The state keeps the solve's result as its next warm start.
    #[inline(never)]
    pub fn solve(&mut self, state: &mut State<B>, control: &[Real<B>]) -> Outcome<B> {
        let model: &'m Model = self.model;
        let tree = &model.tree;
        let force = self.prepare(state, control, &[]);
        self.kinematics.weigh(tree, &self.parameters);
        let applied = &self.forces.applied;
        if model.is_articulated() {
            articulated::factorize(&mut self.articulated, tree, &self.kinematics, applied);
            let rate = articulated::solve(&self.articulated, tree, &force, &mut self.carried);
            Outcome { rate, iterations: Real::default(), is_converged: Mask::from(true) }
        } else {
            self.force.clear();
            self.force.extend_from_slice(&force);
            self.mass.resize(model.layout.columns.len(), Real::default());
            composite::mass_matrix(tree, &model.layout, &mut self.kinematics, &applied.armatures, &mut self.mass);
            self.merged.accommodate(&model.layout, &self.rows.supports, &mut self.couplings);
            let stop =
                Stop { fall: model.options().tolerance * model.mass_trace, iterations: model.options().iterations };
            let found = newton::minimize(&self.problem(), &state.warm_start, stop);
            state.warm_start = found.acceleration;
            let rate = self.implicit.rate(model, &self.mass, &applied.damping, &state.warm_start);
            Outcome { rate, iterations: found.iterations, is_converged: found.is_converged }
        }
    }
}
