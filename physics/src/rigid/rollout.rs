//! A rollout as a loss.

use std::cell::RefCell;

use mollifier_real::{Backend, Context, Objective, Real, Vector, branchy, steps};

use super::step::Step;
use super::{Kind, Model, Parameters, State, View};

/// What a [`Rollout`]'s inputs `x` mean, and what it costs. Implement it under `#[branchy]`.
///
/// With no method written, the inputs are the controls, step after step, from rest in the reference pose.
#[expect(unused_variables, reason = "the names are the documentation")]
pub trait Task: Sync {
    /// How many inputs there are, unless they are the controls. If so, the controls are zero by default.
    fn inputs(&self) -> Option<usize> {
        None
    }

    /// Sets the initial state and the model's parameters.
    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, parameters: &mut Parameters<B>) {}

    /// Sets the controls of one step. They start as that step's inputs, or as zeros if [`inputs`](Self::inputs) says so.
    fn control<B: Backend>(&self, x: &[Real<B>], step: usize, state: &State<B>, control: &mut [Real<B>]) {}

    /// The cost of one step, seen at its start.
    fn running_cost<B: Backend>(&self, step: usize, view: &View<'_, B>) -> Real<B> {
        Real::default()
    }

    /// The cost of the state after the last step.
    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        Real::default()
    }
}

/// The sum of a [`Task`]'s costs over some steps of a [`Model`]. `Program::new` makes it a loss.
#[derive(Clone, Debug)]
pub struct Rollout<'m, T> {
    pub(super) model: &'m Model,
    pub(super) steps: usize,
    task: T,
}

impl<'m, T: Task> Rollout<'m, T> {
    /// A rollout of `steps` time steps.
    pub fn new(model: &'m Model, steps: usize, task: T) -> Self {
        Self { model, steps, task }
    }

    pub(super) fn input_count(&self) -> usize {
        self.task.inputs().unwrap_or(self.steps.saturating_mul(self.model.nu()))
    }
}

#[branchy]
impl<T: Task> Rollout<'_, T> {
    /// The cost, and the range of the iteration counts. `watch` sees the start of each step, and the end.
    pub(super) fn run<B: Backend>(
        &self,
        x: &[Real<B>],
        watch: impl Fn(&View<'_, B>),
    ) -> (Real<B>, [Real<B::Plain>; 2]) {
        let model: &Model = self.model;
        let takes_controls: bool = self.task.inputs().is_none();
        let mut state = State::<B>::new(model);
        let mut parameters = Parameters::<B>::new(model);
        self.task.prepare(x, model, &mut state, &mut parameters);
        check_sizes(model, &state, &mut parameters);
        let Step { begin, accelerate, advance, .. } = Step::<B>::get();
        let shared = RefCell::new(begin(model, parameters));
        let mut carried: (State<B>, Vector<B>, Real<B>) = (state, Vector::zeros(model.nu()), Real::default());
        steps(self.steps, &mut carried, |step: usize, carried: &mut (State<B>, Vector<B>, Real<B>)| {
            let ((state, control, cost), simulation) = (carried, &mut *shared.borrow_mut());
            if takes_controls {
                control.copy_from_slice(&x[step * model.nu()..][..model.nu()]);
            } else {
                control.fill(0.0);
            }
            self.task.control(x, step, state, control);
            let acceleration = accelerate(simulation, state, control);
            let view = View { simulation, state, control };
            *cost += self.task.running_cost(step, &view);
            watch(&view);
            advance(simulation, state, control, acceleration, step);
        });
        let ((mut state, control, cost), mut simulation) = (carried, shared.into_inner());
        let iterations = simulation.iterations;
        accelerate(&mut simulation, &mut state, &control);
        let view = View { simulation: &simulation, state: &state, control: &control };
        watch(&view);
        (cost + self.task.final_cost(&view), iterations)
    }
}

#[inline(never)]
fn check_sizes<B: Backend>(model: &Model, state: &State<B>, parameters: &mut Parameters<B>) {
    check_size("qpos", state.qpos.len(), model.nq());
    check_size("qvel", state.qvel.len(), model.nv());
    check_size("act", state.act.len(), model.na());
    check_size("vertices", parameters.vertices.len(), model.options().ground.map_or(0, |_| model.meshes.len()));
    for (kind, list) in Kind::ALL.iter().zip(&parameters.lists()) {
        check_size(kind.name, list.len() / kind.width, model.numbers(*kind).len() / kind.width);
    }
}

fn check_size(name: &str, given: usize, expected: usize) {
    assert!(given == expected, "`prepare` left `{name}` with {given} entries, but the model has {expected}");
}

impl<T: Task> Objective for Rollout<'_, T> {
    const FORWARD_MODE: bool = false;

    fn inputs(&self) -> Option<usize> {
        Some(self.input_count())
    }

    #[inline(always)]
    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        out[0] = self.run(x, |_| ()).0;
    }
}
