//! One simulation on any back end, with the numbers that go into a step and come out of it.

use mollifier_real::{Backend, Real, Vector, branchy};

use super::Parameter;
use super::readings::{self, Sensor};
use crate::rigid::simulation::Simulation;
use crate::rigid::{Model, Parameters, State, integrators};

/// What to do at one record.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    pub sensors: &'a [Sensor],
    /// The number of the step to take after reading, if any.
    pub step: Option<usize>,
}

/// Fills some numbers from the start of a list, and returns the rest of that.
pub type Load<B, T> = for<'a> fn(&mut [Real<B>], &'a [T]) -> &'a [T];

/// The model's parameters, with the `given` ones loaded from `values`.
pub fn parameters<B: Backend, T>(
    model: &Model,
    given: &[Parameter],
    mut values: &[T],
    load: Load<B, T>,
) -> Parameters<B> {
    let mut parameters = Parameters::new(model);
    let lists = parameters.lists();
    for &Parameter { kind, index } in given {
        values = load(&mut lists[kind.place][index..=index], values);
    }
    parameters
}

pub struct Workspace<'m, B: Backend> {
    simulation: Simulation<'m, B>,
    state: State<B>,
    control: Vector<B>,
    pub readings: Vec<Real<B>>,
}

#[branchy]
impl<'m, B: Backend> Workspace<'m, B> {
    #[inline(never)]
    pub fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        Self {
            simulation: Simulation::new(model, parameters),
            state: State::new(model),
            control: Vector::zeros(model.nu()),
            readings: Vec::new(),
        }
    }

    /// Takes a step, and says whether any sample has diverged.
    #[inline(never)]
    pub fn advance_or_diverge(&mut self, acceleration: Vector<B>) -> bool {
        let is_bounded = integrators::integrate(&mut self.simulation, &mut self.state, &self.control, acceleration);
        (!is_bounded).might_hold()
    }
}

impl<B: Backend> Workspace<'_, B> {
    /// The parts of the state, in the order of a record.
    pub fn state(&mut self) -> [&mut [Real<B>]; 4] {
        let State { qpos, qvel, act, warm_start } = &mut self.state;
        [qpos, qvel, act, warm_start]
    }

    /// Takes the state and then the controls from `inputs`.
    pub fn load<T>(&mut self, inputs: &[T], load: Load<B, T>) {
        let control = self.state().into_iter().fold(inputs, |rest, part| load(part, rest));
        load(&mut self.control, control);
    }

    /// Takes the readings. If a step is to follow, it returns the acceleration and the step's number.
    pub fn observe(&mut self, action: Action<'_>) -> Option<(Vector<B>, usize)> {
        let mut acceleration = None;
        if action.step.is_some() || action.sensors.iter().any(Sensor::needs_forces) {
            acceleration = Some(self.simulation.accelerate(&mut self.state, &self.control));
        } else {
            let own = &mut self.simulation.own;
            own.kinematics.place(&own.model.tree, &self.state.qpos);
        }
        readings::read(&self.simulation, &self.state, action.sensors, &mut self.readings);
        acceleration.zip(action.step)
    }

    /// Does all of `action`. A sample that diverges fails.
    pub fn act(&mut self, action: Action<'_>) {
        if let Some((acceleration, step)) = self.observe(action) {
            integrators::advance(&mut self.simulation, &mut self.state, &self.control, acceleration, step);
        }
    }
}
