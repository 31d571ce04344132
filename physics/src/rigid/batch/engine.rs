//! One step of a register's worth of samples, from floats to floats, and the engines that a thread keeps for it.

use std::cell::RefCell;
use std::sync::Arc;

use mollifier_real::run::stepwise::{self, Mark, Packed, Reverse};
use mollifier_real::run::{Kernel, directly};
use mollifier_real::{Precision, Width};

use super::grid::Group;
use super::workspace::{Action, Workspace, parameters};
use super::{Fault, Parameter, Rollouts, Simulator};
use crate::rigid::Model;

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

/// A simulation on one back end.
pub trait Engine {
    /// It runs only under [`directly`], which collects its other failures.
    fn run(&mut self, action: Action<'_>, frame: &mut Frame) -> Result<(), Fault>;

    /// Writes the adjoints of the parameters, summed over all steps so far. Nothing can be run after that.
    fn finish(&mut self, _adjoints: &mut [f64]) {}
}

impl dyn Engine + '_ {
    pub fn try_run(&mut self, action: Action<'_>, frame: &mut Frame) -> Result<(), Fault> {
        directly(|| self.run(action, frame)).map_err(Fault::Other)?
    }
}

/// What makes the engines of one back end.
#[derive(Clone, Copy)]
pub struct Factory {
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
    pub(super) fn factory(&self, samples: usize, precision: Option<Precision>) -> Factory {
        let at = |width: Width| match precision {
            Some(precision) => stepwise::on_values(width, precision, ValuesFactory(precision)),
            None => stepwise::on_tape(width, TapedFactory),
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
        [Some(self.precision), None].map(|precision| self.factory(usize::MAX, precision).lanes)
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
        factory: Factory,
        values: &[f64],
        work: &mut dyn FnMut(&mut dyn Engine) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let back_end = (factory.lanes, factory.precision);
        let fits = |kept: &Kept| {
            Arc::ptr_eq(kept.engine.borrow_owner(), &self.model)
                && kept.back_end == back_end
                && kept.parameters == self.parameters
        };
        let found = KEPT.with_borrow_mut(|all| Some(all.remove(all.iter().rposition(fits)?)));
        let mut kept = found.filter(|kept| kept.values == values);
        let begin = || {
            let engine = Owning::new(self.model.clone(), |model| (factory.begin)(model, &self.parameters, values));
            Kept { engine, back_end, parameters: self.parameters.clone(), values: values.to_vec() }
        };
        let mut outcome = Ok(());
        (factory.enter)(&mut || {
            outcome = kept
                .take()
                .map_or_else(|| directly(begin).map_err(Fault::Other), Ok)
                .and_then(|ready| kept.insert(ready).engine.with_dependent_mut(|_, engine| work(&mut **engine)));
        });
        // Taped parameters end with their tape.
        if outcome.is_ok() && (factory.precision.is_some() || values.is_empty()) {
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

impl<P: Packed> Engine for Workspace<'_, P> {
    fn run(&mut self, action: Action<'_>, frame: &mut Frame) -> Result<(), Fault> {
        self.load(&frame.inputs, stepwise::load);
        let next = self.observe(action);
        stepwise::store(&self.readings, &mut frame.readings);
        if let Some((acceleration, _)) = next {
            if self.advance_or_diverge(acceleration) {
                return Err(Fault::Diverged);
            }
            self.state().into_iter().fold(&mut frame.inputs[..], |rest, part| stepwise::store(part, rest));
        }
        Ok(())
    }
}

/// The tape holds the parameters and what a simulation derives from them, and behind that one step at a time.
struct Taped<'m, P: Packed> {
    workspace: Workspace<'m, Reverse<P>>,
    start: Mark,
}

impl<P: Packed> Engine for Taped<'_, P> {
    fn run(&mut self, action: Action<'_>, frame: &mut Frame) -> Result<(), Fault> {
        let workspace = &mut self.workspace;
        let mark = stepwise::mark::<P>();
        workspace.load(&frame.inputs, stepwise::load_leaves);
        workspace.act(action);
        for adjoints in &mut frame.adjoints {
            if action.step.is_some() {
                workspace.state().into_iter().fold(&adjoints[..], |rest, part| stepwise::seed(part, rest));
            }
            stepwise::seed(&workspace.readings, &frame.readings);
            stepwise::sweep::<P>(mark, adjoints);
        }
        stepwise::truncate::<P>(mark);
        Ok(())
    }

    fn finish(&mut self, adjoints: &mut [f64]) {
        stepwise::sweep::<P>(self.start, adjoints);
    }
}

struct ValuesFactory(Precision);

impl Kernel for ValuesFactory {
    type Output = Factory;

    fn run<P: Packed>(self) -> Factory {
        Factory {
            lanes: P::LEN,
            precision: Some(self.0),
            begin: |model, given, values| {
                Box::new(Workspace::<P>::new(model, parameters(model, given, values, stepwise::load)))
            },
            enter: |work| work(),
        }
    }
}

struct TapedFactory;

impl Kernel for TapedFactory {
    type Output = Factory;

    fn run<P: Packed>(self) -> Factory {
        Factory {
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
