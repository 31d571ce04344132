//! The way of a batch from the executor to a device: through filters, and past a meter.

use std::fmt;

use mollifier_real::run::{Answers, Batch, Failure, Scoring, Structured};

use super::{Device, LEAST_ON_A_GPU};
use crate::accelerator::{Accelerator, Task};
use crate::cluster::Cluster;
use crate::loss::no_conditions;
use crate::meter::{Meter, OverBudget};
use crate::{Loss, Offers};

/// Answers batches in place of an [`Evaluator`] that it holds, to which it may pass them on, changed or not.
///
/// Recorded runs, terms and the sums of a GPU do not pass through it.
pub trait Filter: Sync {
    /// As [`Evaluate::evaluate`](crate::loss::Evaluate::evaluate).
    fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure>;
}

/// What an executor gets its answers from. The meter sees exactly what the device does, whatever the filters make of it.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Evaluator<'a> {
    device: Device<'a>,
    meter: Option<&'a Meter<'a>>,
    /// The outermost filter.
    filter: Option<&'a dyn Filter>,
    offers_conditions: bool,
    prefetches: bool,
    fuses: bool,
    /// The fewest points of a batch that goes to the device's GPU, if it has one.
    least_on_gpu: usize,
}

#[doc(hidden)]
impl<'a> Evaluator<'a> {
    pub fn new(device: Device<'a>) -> Self {
        Self {
            device,
            meter: None,
            filter: None,
            offers_conditions: true,
            prefetches: true,
            fuses: true,
            least_on_gpu: usize::MAX,
        }
    }

    pub fn metered(device: Device<'a>, meter: &'a Meter<'a>) -> Self {
        Self { meter: Some(meter), ..Self::new(device) }
    }

    /// Sends the batches to a filter that holds this evaluator.
    pub fn through(self, filter: &'a dyn Filter) -> Self {
        Self { filter: Some(filter), least_on_gpu: usize::MAX, ..self }
    }

    /// Keeps estimators from choosing to record, for a filter that must see every point.
    pub fn without_conditions(self) -> Self {
        Self { offers_conditions: false, ..self }
    }

    /// Keeps a cluster from starting on a plan, for a filter that passes on other points than the plan's.
    pub fn without_prefetch(self) -> Self {
        Self { prefetches: false, ..self }
    }

    /// Keeps a GPU from summing a plan by itself, for a filter that must see every answer.
    pub fn without_fusing(self) -> Self {
        Self { fuses: false, ..self }
    }

    /// For a filter to hold. It is not told of stages, so each of its batches goes to a GPU if it is large enough.
    pub fn behind_a_filter(self) -> Self {
        Self { least_on_gpu: LEAST_ON_A_GPU as usize, ..self }
    }

    /// Sends all batches to the GPU, if the device has one.
    pub(super) fn accelerated(self) -> Self {
        Self { least_on_gpu: 0, ..self }
    }

    pub(super) fn is_accelerated(&self) -> bool {
        self.accelerator_for(0).is_some()
    }

    /// What answers a batch of so many points in the loss's place.
    fn accelerator_for(&self, points: usize) -> Option<&'a dyn Accelerator> {
        self.device.accelerator().filter(|_| points >= self.least_on_gpu)
    }

    /// What may sum a whole plan, past the filters.
    pub fn fusing_accelerator(&self) -> Option<&'a dyn Accelerator> {
        self.device.accelerator().filter(|_| self.fuses)
    }

    pub fn device(&self) -> Device<'a> {
        self.device
    }

    pub fn offers(&self) -> Offers {
        let offers = self.device.offers();
        Offers { conditions: offers.conditions && self.offers_conditions, ..offers }
    }

    /// Evaluates a batch on the calling thread. If the meter refuses it, the cause of the failure is [`OverBudget`].
    pub fn evaluate(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        if let Some(filter) = self.filter {
            return filter.evaluate(batch, answers);
        }
        let evaluations = batch.len() as u64;
        let gradients = if batch.gradients { evaluations * self.device.outputs() as u64 } else { 0 };
        self.charge(evaluations, gradients).map_err(|refusal| Failure { index: 0, cause: refusal.into() })?;
        self.retry(batch, answers)
    }

    /// Has the device evaluate points that were paid for already.
    pub fn retry(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let outcome = match self.accelerator_for(batch.len()) {
            Some(accelerator) => accelerator.answer(Task::Evaluate, batch, answers),
            None => self.device.evaluate(batch, answers),
        };
        if let Some(meter) = self.meter {
            meter.observe(batch, answers, outcome.as_ref().err().map_or(batch.len(), |failure| failure.index));
        }
        outcome
    }

    pub(super) fn charge(&self, evaluations: u64, gradients: u64) -> Result<(), OverBudget> {
        self.meter.map_or(Ok(()), |meter| meter.charge(evaluations, gradients).map(drop))
    }

    /// The cluster that may start on a plan before its batches are asked for.
    pub(super) fn prefetcher(&self) -> Option<&'a dyn Cluster> {
        match self.device {
            Device::Cluster(_, cluster) if self.prefetches => Some(cluster),
            _ => None,
        }
    }

    /// Records points that were paid for already.
    pub(super) fn record(&self, batch: &Batch<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let outcome = match self.accelerator_for(batch.len()) {
            Some(accelerator) => accelerator.answer(Task::Record, batch, answers),
            None => self.recording_loss()?.record(batch, answers),
        };
        self.observe_recorded(batch, answers, outcome)
    }

    /// Differentiates margins that were paid for already.
    pub(super) fn margin_gradients(
        &self,
        batch: &Batch<'_>,
        indices: &[usize],
        answers: &mut Answers,
    ) -> Result<(), Failure> {
        match self.accelerator_for(batch.len()) {
            Some(accelerator) => accelerator.answer(Task::Margins(indices), batch, answers),
            None => self.recording_loss()?.margin_gradients(batch, indices, answers),
        }
    }

    pub(super) fn may_reach_draws(&self) -> bool {
        self.recording_loss().is_ok_and(|loss| loss.may_reach_draws())
    }

    /// Scores the draws at points that were paid for already.
    pub(super) fn score(&self, batch: &Batch<'_>, scoring: &Scoring<'_>, answers: &mut Answers) -> Result<(), Failure> {
        let outcome = self.recording_loss()?.score(batch, scoring, answers);
        self.observe_recorded(batch, answers, outcome)
    }

    /// The loss, if its terms may be evaluated in its place. Like recorded runs, they pass no filter, and stay in this
    /// process.
    pub(super) fn open_loss(&self) -> Result<&'a dyn Loss, String> {
        match self.device {
            Device::AskTell(_) => Err("it does not run on this process's threads".to_owned()),
            _ if !self.offers_conditions => Err("each point must pass the optimizer's checks".to_owned()),
            Device::Threads(loss) | Device::Gpu(loss, _) | Device::Cluster(loss, _) => Ok(loss),
        }
    }

    /// Evaluates the terms of points that were paid for already.
    pub(super) fn evaluate_terms(
        &self,
        structure: &Structured,
        batch: &Batch<'_>,
        answers: &mut Answers,
    ) -> Result<(), Failure> {
        let outcome = match self.accelerator_for(batch.len()) {
            Some(accelerator) => accelerator.answer(Task::Terms(structure), batch, answers),
            None => structure.evaluate(batch, answers),
        };
        self.observe_recorded(batch, answers, outcome)
    }

    fn observe_recorded(
        &self,
        batch: &Batch<'_>,
        answers: &Answers,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        if let Some(meter) = self.meter {
            meter.observe_recorded(batch, answers, outcome.as_ref().err().map_or(batch.len(), |failure| failure.index));
        }
        outcome
    }

    fn recording_loss(&self) -> Result<&'a dyn Loss, Failure> {
        match self.device {
            Device::Threads(loss) | Device::Gpu(loss, _) | Device::Cluster(loss, _) => Ok(loss),
            Device::AskTell(_) => Err(no_conditions()),
        }
    }
}

impl fmt::Debug for Evaluator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator").field("device", &self.device).field("meter", &self.meter).finish_non_exhaustive()
    }
}
