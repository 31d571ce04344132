//! An acceleration as a subroutine of a trace. A kernel then has the equations once, whatever the steps and the stages,
//! and specialized to the model's numbers.

use mollifier_real::runtime::Invocation;
use mollifier_real::{Backend, Real, Vec3, Vector};

use super::simulation::Simulation;
use super::{Parameters, State};

/// Calls the subroutine, unless the tracer wants the equations written out here.
pub fn accelerate<B: Backend>(
    simulation: &mut Simulation<'_, B>,
    state: &mut State<B>,
    control: &[Real<B>],
) -> Option<Vector<B>> {
    let model = simulation.own.model;
    let body = |given: &[Real<B>], inputs: &[Real<B>]| {
        let mut parameters = Parameters::new(model);
        fill(parameter_numbers(&mut parameters), given);
        let mut inner = Simulation::new(model, parameters);
        let mut state = State::new(model);
        let control = fill(state_numbers(&mut state), inputs);
        let mut rate = inner.accelerate(&mut state, control);
        let forces = inner.row_forces(&state);
        inner.contact_forces =
            (0..model.tree.links.len()).map(|body| inner.contact_force_from(body, &forces)).collect();
        read(results(&mut inner, &mut state, &mut rate))
    };
    let outputs = simulation.subroutine.call(&Invocation {
        parameters: &read(parameter_numbers(&mut simulation.own.parameters)),
        inputs: &[&read(state_numbers(state)), control].concat(),
        body: &body,
    })?;
    let mut rate = Vector::zeros(model.nv());
    simulation.contact_forces.resize(model.tree.links.len(), Vec3::zero());
    fill(results(simulation, state, &mut rate), &outputs);
    Some(rate)
}

type Numbers<'a, B> = Vec<&'a mut Real<B>>;

fn read<B: Backend>(numbers: Numbers<'_, B>) -> Vec<Real<B>> {
    numbers.into_iter().map(|number| *number).collect()
}

/// Takes the numbers from the start of `source`, and returns the rest of that.
fn fill<'a, B: Backend>(numbers: Numbers<'_, B>, source: &'a [Real<B>]) -> &'a [Real<B>] {
    let (own, rest) = source.split_at(numbers.len());
    numbers.into_iter().zip(own).for_each(|(number, value)| *number = *value);
    rest
}

fn add_vector<'a, B: Backend>(numbers: &mut Numbers<'a, B>, Vec3 { x, y, z }: &'a mut Vec3<B>) {
    numbers.extend([x, y, z]);
}

fn parameter_numbers<B: Backend>(parameters: &mut Parameters<B>) -> Numbers<'_, B> {
    let (lists, vertices) = parameters.lists_and_vertices();
    let mut numbers: Numbers<'_, B> = lists.into_iter().flatten().collect();
    vertices.iter_mut().flatten().for_each(|vertex| add_vector(&mut numbers, vertex));
    numbers
}

fn state_numbers<B: Backend>(State { qpos, qvel, act, warm_start }: &mut State<B>) -> Numbers<'_, B> {
    [qpos, qvel, act, warm_start].into_iter().flat_map(|part| part.iter_mut()).collect()
}

/// All that an integrator, a cost or a reading can see of an evaluation.
fn results<'a, B: Backend>(
    simulation: &'a mut Simulation<'_, B>,
    state: &'a mut State<B>,
    rate: &'a mut [Real<B>],
) -> Numbers<'a, B> {
    let own = &mut simulation.own;
    let mut numbers: Numbers<'a, B> = Vec::new();
    for list in [rate, &mut state.warm_start, &mut own.forces.applied.actuators.lengths] {
        numbers.extend(list);
    }
    for pose in &mut own.kinematics.poses {
        numbers.push(&mut pose.orientation.w);
        let [x, y, z] = &mut pose.rotation.rows;
        for vector in [&mut pose.position, &mut pose.orientation.v, x, y, z] {
            add_vector(&mut numbers, vector);
        }
    }
    for velocity in &mut own.forces.velocities {
        add_vector(&mut numbers, &mut velocity.angular);
        add_vector(&mut numbers, &mut velocity.linear);
    }
    for vector in own.kinematics.origins.iter_mut().chain(&mut simulation.contact_forces) {
        add_vector(&mut numbers, vector);
    }
    numbers
}
