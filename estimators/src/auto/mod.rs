//! Choosing an estimator.

mod checked_pathwise;
mod choice;
mod evidence;
mod memory;
mod method;
mod trials;

use choice::{Candidate, Choice};
use evidence::{Evidence, TOO_LARGE_TO_RECORD, inspect_alone, plain_reason};
pub use memory::{Memory, Remembering};
use method::{Known, Method};
use mollifier_core::{Result, Run, Warning};

use crate::budget::Budget;
use crate::checks::{Sought, derivatives_miss_a_change, unless_too_large};
use crate::crossing::{self, Checked};
use crate::{Draws, Estimate, Estimator};

/// The estimator that promises the least variance for its time, at this cost. The samples bound the cost.
///
/// With one or two inputs, or on a GPU, it takes [`Score`] at once. Otherwise it tries `terms` and `outcomes` where the
/// form of the loss allows them, and blocks that share their draws where the loss has any. With derivatives and from a
/// cost of 512, a pilot also weighs `corrected`, `subspace`, `crossing` and `pathwise`. The samples of trials and pilots
/// are not used again. The last two rest on derivatives, so they must also pass checks against the values, in the pilot
/// and in the run itself. A condition within 5σ that no sample flipped is visited, and if it matters, a quarter of the
/// samples are taken around it.
///
/// Times come from a model of each method's work and not from a clock, so the seed fixes the choice. Its memory is
/// bounded: where a run is too large to record or to differentiate, it does without.
///
/// [`Score`]: crate::Score
#[derive(Clone, Copy, Debug, Default)]
pub struct Auto;

/// [`Auto`] among the estimators that are unbiased whatever the loss. Its choice is the estimator's name alone.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Unbiased;

/// An estimate, its estimator, and the reason for taking that.
struct Chosen {
    estimate: Estimate,
    name: &'static str,
    reason: String,
}

impl Chosen {
    /// Without a `reason`, it has the usual one.
    fn new(choice: Choice, reason: Option<&str>, estimate: Estimate) -> Self {
        let (name, usual) = choice.words();
        Self { estimate, name, reason: reason.unwrap_or(usual).to_owned() }
    }

    /// What `pathwise` or `crossing` gave.
    fn checked(choice: Choice, Checked { estimate, agrees }: Checked) -> Self {
        if agrees {
            return Self::new(choice, None, estimate);
        }
        let by_values = if choice == Choice::Crossing { Choice::Score } else { Choice::Corrected };
        Self::new(by_values, Some("the derivatives of its samples disagree with their values"), estimate)
    }

    fn explained(self) -> Estimate {
        Estimate { choice: Some(format!("{}, because {}", self.name, self.reason)), ..self.estimate }
    }
}

/// One estimate within a budget.
struct Attempt<'r, 'a> {
    run: &'r mut Run<'a>,
    /// It is left with the choice.
    memory: &'r mut Memory,
    budget: Budget,
}

impl<'r, 'a> Attempt<'r, 'a> {
    fn new(run: &'r mut Run<'a>, memory: &'r mut Memory) -> Self {
        Self { budget: Budget::of(run), run, memory }
    }

    fn choose(mut self, may_use_derivatives: bool) -> Result<Chosen> {
        if self.run.dimensions() == 0 {
            let reason = "no input is perturbed".to_owned();
            return Ok(Chosen { estimate: Draws.estimate(self.run)?, name: "draws", reason });
        }
        self.run.bound_memory();
        let has_few_inputs = self.run.dimensions() <= 2 && (self.run.family().is_symmetric || !self.run.is_noisy());
        if has_few_inputs || self.budget.total < trials::LEAST_BUDGET {
            return self.score_at_once();
        }
        let mut evidence = Evidence::gather(self.run, self.budget)?;
        self.memory.structure = evidence.structure.clone();
        let rival = evidence.best_by_values(self.run);
        if let Some(choice) = evidence.better_by_derivatives(self.run, rival).filter(|_| may_use_derivatives) {
            evidence.obstacle = Some(match unless_too_large(self.by_derivatives(choice, &evidence))? {
                Some(Some(chosen)) => return Ok(chosen),
                Some(None) => "the values change in a way that derivatives do not show",
                None => TOO_LARGE_TO_RECORD,
            });
        }
        self.by_values(rival, evidence)
    }

    fn score_at_once(self) -> Result<Chosen> {
        let inspection = inspect_alone(self.run, self.budget, 0)?;
        let left = self.budget.left(self.run);
        let std_error = inspection.value_deviation * (2.0 / left as f64).sqrt();
        let known = Known { control: None, structure: None, inspection: &inspection, std_error, prefers_pairs: false };
        let reason = plain_reason(self.run, self.budget);
        Method::Score.estimate(self.run, known, left, reason)
    }

    /// `pathwise` or `crossing`, unless a search of the values finds what it would miss.
    fn by_derivatives(&mut self, choice: Choice, evidence: &Evidence) -> Result<Option<Chosen>> {
        let kinks = evidence.survey.kinks();
        let sought = if choice == Choice::Crossing { Sought::Unrecorded(&kinks) } else { Sought::Any };
        if derivatives_miss_a_change(self.run, self.budget.total, sought)? {
            return Ok(None);
        }
        let left = self.budget.left(self.run);
        let mut checked = match (choice, evidence.control()) {
            (Choice::Pathwise, Some(control)) => checked_pathwise::estimate(self.run, left, control)?,
            _ => crossing::checked(self.run, &evidence.survey, left)?,
        };
        evidence.inspection.uncounted(left as f64).for_each(|place| checked.estimate.warn(Warning::rare_branch(place)));
        // `crossing` cannot do without its survey, so nothing of it is remembered.
        self.memory.method = (choice == Choice::Pathwise).then_some(Method::Corrected);
        self.memory.is_continuous = choice == Choice::Pathwise && checked.agrees;
        Ok(Some(Chosen::checked(choice, checked)))
    }

    fn by_values(self, best: Candidate, mut evidence: Evidence) -> Result<Chosen> {
        let std_error = evidence.judge(self.run).std_error(best);
        let mut method = match best.choice {
            Choice::Subspace => evidence.blocks(self.run)?.map_or(Method::Score, Method::Subspace),
            Choice::Corrected => Method::Corrected,
            Choice::SharedDraws => Method::SharedDraws,
            Choice::Terms => Method::Terms,
            Choice::Outcomes => Method::Outcomes,
            Choice::Score | Choice::Crossing | Choice::Pathwise => Method::Score,
        };
        let structure = evidence.structure.as_deref();
        let prefers_pairs = evidence.judge(self.run).prefers_pairs();
        let known = Known {
            control: evidence.control(),
            structure,
            inspection: &evidence.inspection,
            std_error,
            prefers_pairs,
        };
        let reason = evidence.obstacle.filter(|_| method.choice().takes_centers());
        let left = self.budget.left(self.run);
        let chosen = method.estimate(self.run, known, left, reason)?;
        self.memory.method = Some(method);
        Ok(chosen)
    }
}

impl Estimator for Auto {
    fn name(&self) -> &str {
        "auto"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        Ok(Attempt::new(run, &mut Memory::default()).choose(true)?.explained())
    }
}

impl Estimator for Unbiased {
    fn name(&self) -> &str {
        "unbiased"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let Chosen { estimate, name, .. } = Attempt::new(run, &mut Memory::default()).choose(false)?;
        Ok(Estimate { choice: Some(name.to_owned()), ..estimate })
    }
}
