//! Carrying `auto`'s choice from one estimate to the next, for an optimizer.

use std::sync::{Arc, Mutex, PoisonError};

use mollifier_core::internal::Structured;
use mollifier_core::{Query, Result, Run};
use serde::{Deserialize, Serialize};

use super::choice::Choice;
use super::evidence::LEAST_FOR_PILOT;
use super::method::{Known, Method};
use super::{Attempt, Chosen, checked_pathwise};
use crate::budget::Budget;
use crate::conditions::Inspection;
use crate::corrected::{self, Pilot};
use crate::{Estimate, Estimator, shared_draws, structure};

/// A pilot costs about 300, so choosing again after this cost spends a twentieth on pilots.
const COST_BETWEEN_PILOTS: u64 = 6000;
/// A pilot that is chosen for again makes the full basis and all its checks.
const SAMPLES_FOR_PILOT: u64 = 2 * LEAST_FOR_PILOT;

/// What `auto` chose at an earlier point, with its basis. It belongs to one loss.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Memory {
    /// The best of the estimators that are unbiased whatever the loss.
    pub(super) method: Option<Method>,
    /// Whether `pathwise` was better still, and the values have borne it out ever since.
    pub(super) is_continuous: bool,
    /// The cost since the choice.
    spent: u64,
    /// A Rust loss would have to be traced again for it. Nothing else depends on whether it is kept.
    #[serde(skip)]
    pub(super) structure: Option<Arc<Structured>>,
}

impl Memory {
    /// The samples that the next estimate should get, if it is due to choose afresh. With fewer, a first estimate chooses
    /// without a pilot, and a later one keeps the choice.
    pub fn samples_to_choose(&self) -> Option<u64> {
        (self.method.is_none() || self.spent >= COST_BETWEEN_PILOTS).then_some(SAMPLES_FOR_PILOT)
    }

    /// The estimate by the remembered choice, unless that does not serve this run.
    fn repeat(&mut self, run: &mut Run<'_>) -> Result<Option<Chosen>> {
        let budget = Budget::of(run);
        let Some(choice) = self.method.as_ref().map(Method::choice) else { return Ok(None) };
        let has_slopes = run.offers().gradients && run.is_gaussian();
        let serves = match &self.method {
            _ if budget.total < shared_draws::LEAST_SAMPLES || self.is_continuous && !has_slopes => false,
            Some(Method::Subspace(blocks)) => has_slopes && blocks.fits(run),
            Some(Method::Corrected) => has_slopes,
            Some(Method::Terms | Method::Outcomes) => self.renew_structure(run, choice)?,
            _ => true,
        };
        if !serves {
            return Ok(None);
        }
        let has_pilot = self.is_continuous || choice == Choice::Corrected;
        let pilot = has_pilot.then(|| Pilot::run(run, corrected::pilot_pairs(budget.total / 2))).transpose()?;
        let control = pilot.as_ref().map(|pilot| &pilot.control[..]);
        let left = budget.left(run);
        if let Some(control) = control.filter(|_| self.is_continuous) {
            let checked = checked_pathwise::estimate(run, left, control)?;
            self.is_continuous = checked.agrees;
            return Ok(Some(Chosen::checked(Choice::Pathwise, checked)));
        }
        let structure = self.structure.as_deref();
        let known =
            Known { control, structure, inspection: &Inspection::default(), std_error: 0.0, prefers_pairs: false };
        self.method.as_mut().map(|method| method.estimate(run, known, left, None)).transpose()
    }

    /// Whether the loss still has a structure. The kept one serves if it gives the loss's values at two fresh points.
    fn renew_structure(&mut self, run: &mut Run<'_>, choice: Choice) -> Result<bool> {
        if structure::unsuited_noise(run).is_some() || choice == Choice::Outcomes && !run.is_gaussian() {
            return Ok(false);
        }
        let part = run.part(2);
        let mut query = Query::new();
        for index in 0..2 {
            let mut unit = part.unit(index);
            let z = unit.noise();
            query.push(&unit, &unit.point(&z));
        }
        self.structure = part.structure_unless_kept(self.structure.take(), &query, structure::MOST_TRACED)?.ok();
        Ok(self.structure.is_some())
    }
}

/// [`Auto`](super::Auto) with a [`Memory`]. Between its choices, it makes none of the checks that name a rare branch.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Remembering(Mutex<Memory>);

impl Remembering {
    /// It starts from what an earlier one left.
    pub fn new(memory: Memory) -> Self {
        Self(Mutex::new(memory))
    }

    /// Replaces its memory.
    pub fn set_memory(&self, memory: Memory) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = memory;
    }

    /// What its last estimate left. One that failed leaves the memory as it was.
    pub fn memory(&self) -> Memory {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Estimator for Remembering {
    fn name(&self) -> &str {
        "auto"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let start = run.cost();
        let mut memory = self.memory();
        run.bound_memory();
        let is_due = memory.samples_to_choose().is_some() && run.samples() >= LEAST_FOR_PILOT;
        let repeated = if is_due { None } else { memory.repeat(run)? };
        let chosen = match repeated {
            Some(chosen) => chosen,
            None => {
                memory = Memory::default();
                Attempt::new(run, &mut memory).choose(true)?
            }
        };
        memory.spent = memory.spent.saturating_add(run.cost() - start);
        self.set_memory(memory);
        Ok(chosen.explained())
    }
}
