//! The only generic part of a batch: one step of a register's worth of samples, from floats to floats.

use std::cell::RefCell;
use std::sync::Arc;

use mollifier_real::run::stepwise::{self, Mark, Packed, Reverse};
use mollifier_real::run::{Kernel, directly};
use mollifier_real::{Backend, Precision, Real, Vector, Width, branchy};

use super::grid::Group;
use super::readings::{self, Probe};
use super::{Parameter, Rollouts, Simulator};
use crate::rigid::simulation::Simulation;
use crate::rigid::{Model, Parameters, State, integrators};

/// Up to this many samples run sooner one by one than on lanes.
const MOST_ALONE: usize = 2;
/// A thread keeps this many engines, so that a call for one step need not allocate a simulation.
const MOST_KEPT: usize = 4;

/// The numbers of one step, each with all its lanes.
#[derive(Debug)]
pub struct Frame {
    /// The state, and then the controls. A step of values replaces the state.
    pub inputs: Vec<f64>,
    /// A step of values writes the readings at its start here. A taped one takes their adjoints from here.
    pub readings: Vec<f64>,
    /// A taped step is swept once for each of these. It takes the next state's adjoints, and leaves its inputs'.
    pub adjoints: Vec<Vec<f64>>,
}

/// What to do at one record.
#[derive(Clone, Copy, Debug)]
pub struct Action<'a> {
    pub probes: &'a [Probe],
    /// The number of the step to take after reading, if any.
    pub step: Option<usize>,
}

/// A simulation on one back end.
pub trait Engine {
    fn run(&mut self, action: Action<'_>, frame: &mut Frame);

    /// Writes the adjoints of the parameters, summed over all steps so far. Nothing can be run after that.
    fn finish(&mut self, _adjoints: &mut [f64]) {}
}

/// A back end.
#[derive(Clone, Copy)]
pub struct Kit {
    pub lanes: usize,
    /// The precision of its values, or `None` if it tapes them.
    precision: Option<Precision>,
    begin: for<'m> fn(&'m Model, &[Parameter], &[f64]) -> Borrowing<'m>,
    /// Calls its argument where the engine can run.
    enter: fn(&mut dyn FnMut()),
}

type Borrowing<'m> = Box<dyn Engine + 'm>;

self_cell::self_cell! {
    /// An engine with the model that it borrows.
    struct Owning {
        owner: Arc<Model>,
        #[covariant]
        dependent: Borrowing,
    }
}

struct Kept {
    engine: Owning,
    back_end: (usize, Option<Precision>),
    parameters: Vec<Parameter>,
    values: Vec<f64>,
}

thread_local! {
    static KEPT: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) };
}

impl Simulator {
    /// The back end for the next of `samples` samples. It computes values in `precision`, or else tapes them.
    pub(super) fn kit(&self, samples: usize, precision: Option<Precision>) -> Kit {
        let at = |width: Width| match precision {
            Some(precision) => stepwise::on_values(width, precision, ValuesKit(precision)),
            None => stepwise::on_tape(width, TapedKit),
        };
        if samples <= MOST_ALONE {
            at(Width::Scalar)
        } else if self.width == Width::Avx512 && samples <= at(Width::Avx2).lanes {
            at(Width::Avx2)
        } else {
            at(self.width)
        }
    }

    /// How many samples fill the lanes, for values and for derivatives.
    pub fn lanes(&self) -> [usize; 2] {
        [Some(self.precision), None].map(|precision| self.kit(usize::MAX, precision).lanes)
    }

    pub(super) fn frame(&self, lanes: usize, sweeps: usize) -> Frame {
        let inputs = vec![0.0; (self.state_len() + self.model.nu()) * lanes];
        let readings = vec![0.0; (self.record_len() - self.state_len()) * lanes];
        Frame { adjoints: vec![inputs.clone(); sweeps], inputs, readings }
    }

    /// The parameters of a group, each with all its lanes.
    pub(super) fn gather_parameters(&self, rollouts: &Rollouts<'_>, group: Group<'_>) -> Vec<f64> {
        let mut values = vec![0.0; self.parameters.len() * group.lanes];
        rollouts.parameters.gather(group, 0, 0, &mut values);
        values
    }

    /// Does `work` with an engine whose parameters are `values`. After a failure, the engine is not used again.
    pub(super) fn with_engine(
        &self,
        kit: Kit,
        values: &[f64],
        work: &mut dyn FnMut(&mut dyn Engine) -> Result<(), String>,
    ) -> Result<(), String> {
        let back_end = (kit.lanes, kit.precision);
        let fits = |kept: &Kept| {
            Arc::ptr_eq(kept.engine.borrow_owner(), &self.model)
                && kept.back_end == back_end
                && kept.parameters == self.parameters
        };
        let found = KEPT.with_borrow_mut(|all| Some(all.remove(all.iter().rposition(fits)?)));
        let mut kept = found.filter(|kept| kept.values == values);
        let begin = || {
            let engine = Owning::new(self.model.clone(), |model| (kit.begin)(model, &self.parameters, values));
            Kept { engine, back_end, parameters: self.parameters.clone(), values: values.to_vec() }
        };
        let mut outcome = Ok(());
        (kit.enter)(&mut || {
            outcome = kept
                .take()
                .map_or_else(|| directly(begin), Ok)
                .and_then(|ready| kept.insert(ready).engine.with_dependent_mut(|_, engine| work(&mut **engine)));
        });
        // Taped parameters end with their tape.
        if outcome.is_ok() && (kit.precision.is_some() || values.is_empty()) {
            KEPT.with_borrow_mut(|all| {
                if all.len() == MOST_KEPT {
                    all.remove(0);
                }
                all.extend(kept);
            });
        }
        outcome
    }
}

/// A simulation, with the numbers that go in and come out.
struct Workspace<'m, B: Backend> {
    simulation: Simulation<'m, B>,
    state: State<B>,
    control: Vector<B>,
    readings: Vec<Real<B>>,
}

#[branchy]
impl<'m, B: Backend> Workspace<'m, B> {
    #[inline(never)]
    fn new(model: &'m Model, parameters: Parameters<B>) -> Self {
        Self {
            simulation: Simulation::new(model, parameters),
            state: State::new(model),
            control: Vector::zeros(model.nu()),
            readings: Vec::new(),
        }
    }
}

impl<B: Backend> Workspace<'_, B> {
    fn state(&mut self) -> [&mut [Real<B>]; 4] {
        let State { qpos, qvel, act, guess } = &mut self.state;
        [qpos, qvel, act, guess]
    }

    /// Takes the readings, and returns the acceleration if a step is to follow.
    fn look(&mut self, action: Action<'_>) -> Option<Vector<B>> {
        let mut acceleration = None;
        if action.step.is_some() || action.probes.iter().any(Probe::needs_forces) {
            acceleration = Some(self.simulation.accelerate(&mut self.state, &self.control));
        } else {
            let own = &mut self.simulation.own;
            own.kinematics.place(&own.model.tree, &self.state.qpos);
        }
        readings::read(&self.simulation, &self.state, action.probes, &mut self.readings);
        acceleration
    }

    fn advance(&mut self, acceleration: Vector<B>, step: usize) {
        integrators::advance(&mut self.simulation, &mut self.state, &self.control, acceleration, step);
    }
}

impl<P: Packed> Engine for Workspace<'_, P> {
    fn run(&mut self, action: Action<'_>, frame: &mut Frame) {
        let control = self.state().into_iter().fold(&frame.inputs[..], |rest, part| stepwise::load(part, rest));
        stepwise::load(&mut self.control, control);
        let acceleration = self.look(action);
        stepwise::store(&self.readings, &mut frame.readings);
        if let Some((acceleration, step)) = acceleration.zip(action.step) {
            self.advance(acceleration, step);
            self.state().into_iter().fold(&mut frame.inputs[..], |rest, part| stepwise::store(part, rest));
        }
    }
}

/// The tape holds the parameters and what a simulation derives from them, and behind that one step at a time.
struct Taped<'m, P: Packed> {
    workspace: Workspace<'m, Reverse<P>>,
    start: Mark,
}

impl<P: Packed> Engine for Taped<'_, P> {
    fn run(&mut self, action: Action<'_>, frame: &mut Frame) {
        let workspace = &mut self.workspace;
        let mark = stepwise::mark::<P>();
        let control =
            workspace.state().into_iter().fold(&frame.inputs[..], |rest, part| stepwise::load_leaves(part, rest));
        stepwise::load_leaves(&mut workspace.control, control);
        if let Some((acceleration, step)) = workspace.look(action).zip(action.step) {
            workspace.advance(acceleration, step);
        }
        for adjoints in &mut frame.adjoints {
            if action.step.is_some() {
                workspace.state().into_iter().fold(&adjoints[..], |rest, part| stepwise::seed(part, rest));
            }
            stepwise::seed(&workspace.readings, &frame.readings);
            stepwise::sweep::<P>(mark, adjoints);
        }
        stepwise::truncate::<P>(mark);
    }

    fn finish(&mut self, adjoints: &mut [f64]) {
        stepwise::sweep::<P>(self.start, adjoints);
    }
}

/// The model's parameters, with the `given` ones loaded from `values`.
fn parameters<B: Backend>(
    model: &Model,
    given: &[Parameter],
    mut values: &[f64],
    load: for<'a> fn(&mut [Real<B>], &'a [f64]) -> &'a [f64],
) -> Parameters<B> {
    let mut parameters = Parameters::new(model);
    let lists = parameters.lists();
    for &Parameter { kind, index } in given {
        values = load(&mut lists[kind.place][index..=index], values);
    }
    parameters
}

struct ValuesKit(Precision);

impl Kernel for ValuesKit {
    type Output = Kit;

    fn run<P: Packed>(self) -> Kit {
        Kit {
            lanes: P::LEN,
            precision: Some(self.0),
            begin: |model, given, values| {
                Box::new(Workspace::<P>::new(model, parameters(model, given, values, stepwise::load)))
            },
            enter: |work| work(),
        }
    }
}

struct TapedKit;

impl Kernel for TapedKit {
    type Output = Kit;

    fn run<P: Packed>(self) -> Kit {
        Kit {
            lanes: P::LEN,
            precision: None,
            begin: |model, given, values| {
                let start = stepwise::mark::<P>();
                let workspace = Workspace::new(model, parameters(model, given, values, stepwise::load_leaves));
                Box::new(Taped::<P> { workspace, start })
            },
            enter: stepwise::with_tape::<P>,
        }
    }
}
