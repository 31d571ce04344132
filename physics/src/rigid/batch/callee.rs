//! A transition as what a program of the IR calls: with its adjoint, and with the conditions of its contacts and limits.

use std::sync::OnceLock;

use mollifier_real::run::{Answer, Callee, DEFAULT_LAP_LIMIT, Points, Recorded, Recorder, Refusal, noting_reads};
use mollifier_real::{Backend, Context, Objective, Precision, Real, branchy};

use super::readings::{self, Probe};
use super::{Parameter, Simulator, Transition};
use crate::rigid::integrators::{self, DIVERGED};
use crate::rigid::simulation::Simulation;
use crate::rigid::{Model, Parameters, State};

/// A [`Transition`] that refuses a sample which diverges, or whose inputs make no sense.
#[derive(Debug)]
pub struct CheckedTransition {
    double: Transition,
    single: Transition,
    operations: OnceLock<f64>,
}

impl CheckedTransition {
    /// The precision of each call replaces the simulator's.
    pub fn new(simulator: Simulator, repeat: usize) -> Self {
        let [double, single] = [Precision::F64, Precision::F32]
            .map(|precision| Transition { simulator: Simulator { precision, ..simulator.clone() }, repeat });
        Self { double, single, operations: OnceLock::new() }
    }

    /// What is simulated.
    pub fn simulator(&self) -> &Simulator {
        &self.double.simulator
    }

    /// The name of input number `index`.
    fn label(&self, mut index: usize) -> String {
        let Simulator { model, parameters, .. } = self.simulator();
        let (nv, nu) = (model.nv(), model.nu());
        for (name, len) in
            [("qpos", model.nq()), ("qvel", nv), ("act", model.na()), ("qacc_warmstart", nv), ("ctrl", nu)]
        {
            if index < len {
                return format!("{name}[{index}]");
            }
            index -= len;
        }
        let Parameter { kind, index } = parameters[index];
        format!("a number of {}[{}]", kind.name, index / kind.width)
    }

    fn check_point(&self, points: &Points<'_>, point: usize) -> Result<(), Refusal> {
        let simulator = self.simulator();
        let inputs: Vec<f64> = points.numbers.iter().skip(point).step_by(points.len).copied().collect();
        if let Some(index) = inputs.iter().position(|number| !number.is_finite()) {
            let message = format!("{} is {}, but a simulation needs finite numbers", self.label(index), inputs[index]);
            return Err(Refusal { point, message });
        }
        let parameters = &inputs[inputs.len() - simulator.parameters.len()..];
        simulator.check(&inputs, parameters).map_err(|error| Refusal { point, message: error.to_string() })
    }

    /// A wrong parameter may give any result, but a wrong state gives none, so that is looked for only after a failure.
    fn check(&self, points: &Points<'_>) -> Result<(), Refusal> {
        let are_finite = points.numbers.iter().fold(true, |all, number| all & number.is_finite());
        if are_finite && self.simulator().parameters.is_empty() {
            return Ok(());
        }
        (0..points.len).try_for_each(|point| self.check_point(points, point))
    }

    fn divergence(&self, points: &Points<'_>, point: usize) -> Refusal {
        let message = format!("{DIVERGED}; a shorter `timestep` or gentler controls may keep it stable");
        self.check_point(points, point).err().unwrap_or(Refusal { point, message })
    }
}

impl Callee for CheckedTransition {
    fn inputs(&self) -> usize {
        self.double.inputs()
    }

    fn outputs(&self) -> usize {
        self.double.outputs()
    }

    fn operations(&self) -> f64 {
        *self.operations.get_or_init(|| {
            let Simulator { model, parameters, .. } = self.simulator();
            let mut at_rest = model.qpos().to_vec();
            at_rest.resize(self.inputs() - parameters.len(), 0.0);
            at_rest.extend(parameters.iter().map(|parameter| model.numbers(parameter.kind)[parameter.index]));
            Recorder::with(&Transit(&self.double), |recorder| recorder.operations(&at_rest, DEFAULT_LAP_LIMIT)) as f64
        })
    }

    fn evaluate(&self, points: &Points<'_>, outputs: &mut [f64]) -> Answer {
        self.check(points)?;
        let transition = if points.is_single { &self.single } else { &self.double };
        let mut diverged = vec![false; points.len];
        if let Err(error) = transition.evaluate(points.numbers, outputs, &mut diverged) {
            // The error does not say whose it is.
            let fails = |&point: &usize| {
                let inputs: Vec<f64> = points.numbers.iter().skip(point).step_by(points.len).copied().collect();
                transition.evaluate(&inputs, &mut vec![0.0; self.outputs()], &mut [false]).is_err()
            };
            return Err(Refusal { point: (0..points.len).find(fails).unwrap_or(0), message: error.to_string() });
        }
        diverged.iter().position(|&has| has).map_or(Ok(None), |point| Err(self.divergence(points, point)))
    }

    fn pull_back(&self, points: &Points<'_>, outputs: &[f64], weights: &[f64], gradients: &mut [f64]) -> Answer {
        let (outcome, read) =
            noting_reads(|| self.double.pull_back(points.len, [points.numbers, outputs, weights], gradients));
        outcome.map(|()| read).map_err(|error| Refusal { point: 0, message: error.to_string() })
    }

    fn record(&self, points: &Points<'_>, outputs: &mut [f64], records: &mut [Vec<Recorded>]) -> Answer {
        self.check(points)?;
        let answer = Recorder::with(&Transit(&self.double), |recorder| recorder.record_call(points, outputs, records));
        answer.map_err(|refusal| {
            if refusal.message.starts_with(DIVERGED) { self.divergence(points, refusal.point) } else { refusal }
        })
    }

    fn margin_gradients(&self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        Recorder::with(&Transit(&self.double), |recorder| recorder.margin_gradients_of_call(points, indices, gradients))
    }
}

/// A transition as a loss, which only the recorder runs.
struct Transit<'a>(&'a Transition);

impl Objective for Transit<'_> {
    const FORWARD_MODE: bool = false;

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    #[inline(always)]
    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        transit(self.0, x, out);
    }
}

#[branchy]
#[inline(never)]
fn transit<B: Backend>(transition: &Transition, inputs: &[Real<B>], outputs: &mut [Real<B>]) {
    let simulator: &Simulator = &transition.simulator;
    let model: &Model = &simulator.model;
    let (start, rest) = inputs.split_at(simulator.state_len());
    let (control, given) = rest.split_at(model.nu());
    let mut simulation = Simulation::new(model, with_given(model, &simulator.parameters, given));
    let mut state = State::<B>::new(model);
    load(&mut state, start);
    for step in 0..transition.repeat {
        let acceleration = simulation.accelerate(&mut state, control);
        integrators::advance(&mut simulation, &mut state, control, acceleration, step);
    }
    let mut record: Vec<Real<B>> = [&state.qpos[..], &state.qvel[..], &state.act[..], &state.guess[..]].concat();
    let reads: bool = !simulator.probes.is_empty();
    if reads {
        let needs_forces: bool = simulator.probes.iter().any(Probe::needs_forces);
        if needs_forces {
            simulation.accelerate(&mut state, control);
        } else {
            simulation.own.kinematics.place(&model.tree, &state.qpos);
        }
        let mut numbers: Vec<Real<B>> = Vec::new();
        readings::read(&simulation, &state, &simulator.probes, &mut numbers);
        record.extend_from_slice(&numbers);
    }
    outputs.copy_from_slice(&record);
}

fn with_given<B: Backend>(model: &Model, given: &[Parameter], values: &[Real<B>]) -> Parameters<B> {
    let mut parameters = Parameters::new(model);
    let lists = parameters.lists();
    for (parameter, &value) in given.iter().zip(values) {
        lists[parameter.kind.place][parameter.index] = value;
    }
    parameters
}

fn load<B: Backend>(state: &mut State<B>, mut numbers: &[Real<B>]) {
    let State { qpos, qvel, act, guess } = state;
    for part in [qpos, qvel, act, guess] {
        let own;
        (own, numbers) = numbers.split_at(part.len());
        part.copy_from_slice(own);
    }
}
