//! A transition as what a program of the IR calls: with its adjoint, and with the conditions of its contacts and limits.

use std::sync::OnceLock;

use mollifier_real::run::{
    self, Answer, Callee, DEFAULT_LAP_LIMIT, Points, Program, Purpose, Recorded, Recorder, Refusal, noting_reads,
};
use mollifier_real::runtime::tracing;
use mollifier_real::{Backend, Context, Mask, Objective, Precision, Real, branchy, fail};

use super::workspace::{self, Action, Workspace};
use super::{Parameter, Simulator, Transition};
use crate::rigid::RigidError;
use crate::rigid::integrators::DIVERGED;
use crate::rigid::numbers::below;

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
        let nv = model.nv();
        for (name, len) in
            [("qpos", model.nq()), ("qvel", nv), ("act", model.na()), ("qacc_warmstart", nv), ("ctrl", model.nu())]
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
        let inputs = inputs_of(points, point);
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

fn inputs_of(points: &Points<'_>, point: usize) -> Vec<f64> {
    points.numbers.iter().skip(point).step_by(points.len).copied().collect()
}

fn diverges_alone(transition: &Transition, points: &Points<'_>, point: usize) -> Result<bool, RigidError> {
    let mut diverged = [false];
    transition.evaluate(&inputs_of(points, point), &mut vec![0.0; transition.outputs()], &mut diverged)?;
    Ok(diverged[0])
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
            Recorder::with(&TransitionLoss(&self.double), |recorder| recorder.operations(&at_rest, DEFAULT_LAP_LIMIT))
                as f64
        })
    }

    fn evaluate(&self, points: &Points<'_>, outputs: &mut [f64]) -> Answer {
        self.check(points)?;
        let transition = if points.is_single { &self.single } else { &self.double };
        let mut diverged = vec![false; points.len];
        if let Err(error) = transition.evaluate(points.numbers, outputs, &mut diverged) {
            // The error does not say whose it is.
            let fails = |&point: &usize| diverges_alone(transition, points, point).is_err();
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
        let answer =
            Recorder::with(&TransitionLoss(&self.double), |recorder| recorder.record_call(points, outputs, records));
        answer.map_err(|refusal| {
            // The recorder gives only a message.
            let diverges = matches!(diverges_alone(&self.double, points, refusal.point), Ok(true));
            if diverges { self.divergence(points, refusal.point) } else { refusal }
        })
    }

    fn margin_gradients(&self, points: &Points<'_>, indices: &[usize], gradients: &mut [f64]) -> Answer {
        Recorder::with(&TransitionLoss(&self.double), |recorder| {
            recorder.margin_gradients_of_call(points, indices, gradients)
        })
    }

    fn program(&self, purpose: Purpose) -> Result<Program, String> {
        run::trace(&TransitionLoss(&self.double), self.inputs(), purpose.into()).map(|traced| traced.program)
    }
}

/// A transition as a loss, which only the recorder and the tracer run.
struct TransitionLoss<'a>(&'a Transition);

impl Objective for TransitionLoss<'_> {
    const FORWARD_MODE: bool = false;

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    #[inline(always)]
    fn eval<B: Backend>(&self, x: &[Real<B>], _: &Context<B>, out: &mut [Real<B>]) {
        if const { tracing::<B>() } {
            refuse_nonsense(&self.0.simulator, x);
        }
        simulate(self.0, x, out);
    }
}

/// Fails a kernel's sample where [`CheckedTransition::check`] refuses it, which then has the message.
#[branchy]
fn refuse_nonsense<B: Backend>(simulator: &Simulator, inputs: &[Real<B>]) {
    let mut is_sound = Mask::<B>::from(true);
    for &input in inputs {
        is_sound &= below(input, f64::INFINITY) & below(-input, f64::INFINITY);
    }
    let given: &[Real<B>] = &inputs[inputs.len() - simulator.parameters.len()..];
    for (parameter, &number) in simulator.parameters.iter().zip(given) {
        if !parameter.kind.may_be_negative(parameter.index % parameter.kind.width) {
            is_sound &= !below(number, 0.0);
        }
        if simulator.must_stay_zero(*parameter) {
            is_sound &= !below(-number, 0.0);
        }
    }
    if !is_sound {
        fail::<B>("a simulation's inputs make no sense");
    }
}

#[inline(never)]
fn simulate<B: Backend>(transition: &Transition, inputs: &[Real<B>], outputs: &mut [Real<B>]) {
    let Simulator { model, parameters, sensors, .. } = &transition.simulator;
    let given = &inputs[inputs.len() - parameters.len()..];
    let mut workspace = Workspace::new(model, workspace::parameters(model, parameters, given, copy_from));
    workspace.load(inputs, copy_from);
    for step in 0..transition.repeat {
        workspace.act(Action { sensors: &[], step: Some(step) });
    }
    // A reading of forces solves again, and so changes the warm start.
    let (state, readings) = outputs.split_at_mut(transition.simulator.state_len());
    state.copy_from_slice(&workspace.state().map(|part| &*part).concat());
    if !sensors.is_empty() {
        workspace.act(Action { sensors, step: None });
        readings.copy_from_slice(&workspace.readings);
    }
}

fn copy_from<'a, B: Backend>(numbers: &mut [Real<B>], source: &'a [Real<B>]) -> &'a [Real<B>] {
    let (own, rest) = source.split_at(numbers.len());
    numbers.copy_from_slice(own);
    rest
}
