//! Batches of rollouts in plain floats, and their vector-Jacobian products. Nothing here is generic for its callers.
//!
//! A *state* is `qpos`, `qvel`, `act` and `qacc_warmstart`. A *record* is a state and then the [`Reading`]s at it. A
//! rollout of `n` steps has `n + 1` records, and each is a checkpoint: the product tapes one step at a time.

mod backward;
mod callee;
mod engine;
mod forward;
mod grid;
mod readings;
mod transition;
mod workspace;

use std::sync::Arc;

pub use backward::Adjoints;
pub use callee::CheckedTransition;
pub use grid::Grid;
use mollifier_real::{Precision, Width};
use readings::Sensor;
pub use readings::{Quantity, Reading};
pub use transition::Transition;

use super::integrators::DIVERGED;
use super::model::require_index;
use super::{Kind, Model, RigidError};
use crate::error::require;

/// One number of a model's [`Parameters`](super::Parameters), which each sample gives for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its list.
    pub kind: Kind,
    /// Its place in [`Model::numbers`].
    pub index: usize,
}

/// A model, with what its samples give and what they read.
#[derive(Clone, Debug)]
pub struct Simulator {
    model: Arc<Model>,
    parameters: Vec<Parameter>,
    sensors: Vec<Sensor>,
    /// That of the values. Products are taken in `f64`.
    pub precision: Precision,
    /// The widest lanes to use.
    pub width: Width,
}

/// What some rollouts run under.
#[derive(Clone, Copy)]
pub struct Rollouts<'a> {
    /// How many there are.
    pub samples: usize,
    /// How many steps each takes.
    pub steps: usize,
    /// The controls of each step. The last record is read under the last of them, so there is one even without steps.
    pub ctrl: Grid<&'a [f64]>,
    /// The numbers of the simulator's parameters, at step 0.
    pub parameters: Grid<&'a [f64]>,
    /// It is asked before each step, and ends the work with an error if it says so.
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl std::fmt::Debug for Rollouts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rollouts").field("samples", &self.samples).field("steps", &self.steps).finish_non_exhaustive()
    }
}

/// Why a group of samples could not go on.
#[derive(Debug)]
enum Fault {
    /// One of them diverged, or met an input that is not finite.
    Diverged,
    Other(String),
}

impl From<Fault> for RigidError {
    fn from(fault: Fault) -> Self {
        Self::Failed(match fault {
            Fault::Diverged => DIVERGED.to_owned(),
            Fault::Other(cause) => cause,
        })
    }
}

impl Rollouts<'_> {
    /// The step whose controls act at a record.
    fn control_step(&self, record: usize) -> usize {
        record.min(self.steps.saturating_sub(1))
    }

    fn check_cancelled(&self) -> Result<(), Fault> {
        if (self.is_cancelled)() { Err(Fault::Other("the rollouts were cancelled".to_owned())) } else { Ok(()) }
    }
}

impl Simulator {
    /// Fails if the model lacks one of the parameters or of the parts to read, or if a parameter comes twice.
    pub fn new(model: Arc<Model>, parameters: Vec<Parameter>, readings: &[Reading]) -> Result<Self, RigidError> {
        let mut is_given = model.numbers.each_ref().map(|numbers| vec![false; numbers.len()]);
        for &Parameter { kind, index } in &parameters {
            require_index(kind.part, index / kind.width, model.numbers(kind).len() / kind.width)?;
            let is_new = !std::mem::replace(&mut is_given[kind.place][index], true);
            require(is_new, kind.name, || format!("has its number {index} given twice"))?;
        }
        let sensors = readings.iter().map(|reading| reading.sensor(&model)).collect::<Result<_, _>>()?;
        Ok(Self { model, parameters, sensors, precision: Precision::F64, width: Width::best() })
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The numbers that each sample gives for itself.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// How many numbers a state has.
    pub fn state_len(&self) -> usize {
        self.model.nq() + 2 * self.model.nv() + self.model.na()
    }

    /// How many numbers a record has.
    pub fn record_len(&self) -> usize {
        self.state_len() + self.sensors.iter().map(Sensor::len).sum::<usize>()
    }

    /// Fails if a sample's start or parameters are what a user cannot have meant. Numbers that are not finite pass,
    /// since they only make that sample diverge.
    pub fn check(&self, start: &[f64], parameters: &[f64]) -> Result<(), RigidError> {
        let qpos = &start[..self.model.nq()];
        if qpos.iter().all(|number| number.is_finite()) {
            self.model.check_pose(qpos)?;
        }
        // For each mocap body, how many numbers of its quaternion are given as zero.
        let mut zeros = vec![0; self.model.numbers(Kind::MOCAP_POSE).len() / Kind::MOCAP_POSE.width];
        for (&Parameter { kind, index }, &number) in self.parameters.iter().zip(parameters) {
            let field = format_args!("{}[{}]", kind.name, index / kind.width);
            let is_negative = number < 0.0 && !kind.may_be_negative(index % kind.width);
            require(!is_negative, field, || format!("must be zero or positive, but has {number}"))?;
            if kind == Kind::MOCAP_POSE && index % kind.width >= 3 && number == 0.0 {
                zeros[index / kind.width] += 1;
                require(zeros[index / kind.width] < 4, field, || "has a quaternion of zero".to_owned())?;
            }
            require(!(number > 0.0 && self.must_stay_zero(Parameter { kind, index })), field, || {
                "must stay 0 where the model has none; give it some with `set_friction_loss` first".to_owned()
            })?;
        }
        Ok(())
    }

    /// Whether it is a dry friction for which the model has no row.
    fn must_stay_zero(&self, Parameter { kind, index }: Parameter) -> bool {
        kind == Kind::FRICTION_LOSS
            && self.model.options().flags.frictionloss
            && !self.model.tree.dofs[index].has_friction
    }
}
