//! Choosing an estimator.

mod checked_pathwise;
mod choice;

use choice::{Choice, Recorded};
use mollifier_core::internal::MOVED_SHARE;
use mollifier_core::{Result, Run, Warning};

use crate::checks::{Sought, derivatives_miss_a_change, tails, unless_too_large};
use crate::conditions::Inspection;
use crate::corrected::Pilot;
use crate::crossing::{self, Checked, Findings};
use crate::estimator::gradient_cost;
use crate::scored::{Beyond, Scored};
use crate::smoothing::cost_bound;
use crate::{Estimate, Estimator};

/// The estimator that promises the least variance for this loss at this cost. The samples bound the cost.
///
/// With one or two inputs, without derivatives, on a GPU, or below a cost of 512, it takes [`Score`] at once. Otherwise
/// a pilot compares `score`, `corrected`, `crossing` and `pathwise`, and its samples are not used again. The last two
/// rest on derivatives, so they must also pass checks against the values, in the pilot and in the run itself. A
/// condition within 5σ that no sample flipped is visited, and if it matters, a quarter of the samples are taken around
/// it.
///
/// Its memory is bounded: where a run is too large to record or to differentiate, it does without.
///
/// [`Score`]: crate::Score
#[derive(Clone, Copy, Debug, Default)]
pub struct Auto;

/// [`Auto`] among the estimators that are unbiased whatever the loss. Its choice is the estimator's name alone.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Unbiased;

const LEAST_FOR_PILOT: u64 = 512;
/// Importance sampling around one point takes at least this many samples, of which a half pass its boundary.
const SAMPLES_PER_CENTER: f64 = 64.0;

/// An estimate, the name of its estimator, and the reason for taking that.
struct Chosen {
    estimate: Estimate,
    name: &'static str,
    reason: String,
}

impl Chosen {
    fn new(name: &'static str, reason: &str, estimate: Estimate) -> Self {
        Self { estimate, name, reason: reason.to_owned() }
    }

    fn scored(name: &'static str, reason: &str, (estimate, beyond): (Estimate, Beyond)) -> Self {
        let mut chosen = Self::new(name, reason, estimate);
        if beyond == Beyond::Undefined {
            chosen.reason += "; the loss fails beyond the samples, so its tails were not checked";
        }
        chosen
    }
}

/// Why there is no point in a pilot.
fn plain_reason(run: &Run<'_>, budget: u64) -> Option<&'static str> {
    let reasons = [
        (!run.is_gaussian(), "the noise is not Gaussian"),
        (!run.offers().gradients, "the loss gives only values"),
        (run.offers().on_gpu, "a pilot cannot run on a GPU"),
        (run.dimensions() <= 2, "it is hard to beat with one or two inputs"),
        (budget < LEAST_FOR_PILOT.max(128 * gradient_cost(run) as u64), "there are too few samples for a pilot"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason)
}

/// One estimate within a budget.
struct Attempt<'r, 'a> {
    run: &'r mut Run<'a>,
    budget: u64,
    /// The run's cost before this estimate.
    start: u64,
}

impl<'r, 'a> Attempt<'r, 'a> {
    fn new(run: &'r mut Run<'a>) -> Self {
        Self { budget: cost_bound(run), start: run.cost(), run }
    }

    /// What is left of the budget. The estimate itself gets at least a third.
    fn left(&self) -> u64 {
        self.budget.saturating_sub(self.run.cost() - self.start).max(self.budget / 3)
    }

    fn choose(mut self, may_use_derivatives: bool) -> Result<Chosen> {
        self.run.bound_memory();
        if let Some(reason) = plain_reason(self.run, self.budget) {
            return self.without_pilot(reason);
        }
        let pairs = (self.budget / (42 * gradient_cost(self.run) as u64)).clamp(3, 64);
        let Some(pilot) = unless_too_large(Pilot::run(self.run, pairs))? else {
            return self.plain_score("differentiating the loss would take too much memory");
        };
        let recorded = if self.run.offers().conditions { unless_too_large(self.record())? } else { None };
        let rival = choice::by_values(self.run, &pilot, recorded.as_ref().map(|all| &all.survey), self.left() as f64);
        let mut obstacle = match &recorded {
            None if self.run.offers().conditions => Some("recording the loss would take too much memory"),
            Some(recorded) if recorded.survey.hidden_jump.is_some() => Some("the loss hides a jump"),
            _ => None,
        };
        if let Some(recorded) = recorded.as_ref().filter(|_| may_use_derivatives)
            && let Some(candidate) = choice::by_derivatives(self.run, &pilot, recorded, self.left() as f64, rival)
        {
            match unless_too_large(self.by_derivatives(candidate.choice, &pilot, recorded))? {
                Some(Some(chosen)) => return Ok(chosen),
                Some(None) => obstacle = Some("the values change in a way that derivatives do not show"),
                None => obstacle = Some("recording the loss would take too much memory"),
            }
        }
        let inspection = recorded.map(|recorded| recorded.inspection).unwrap_or_default();
        let control = (rival.choice == Choice::Corrected).then_some(&pilot.control[..]);
        let usual_reason = if control.is_some() {
            "derivatives explain much of the loss"
        } else {
            "nothing did clearly better in the pilot"
        };
        self.by_values(control, rival.std_error(self.run), &inspection, obstacle.unwrap_or(usual_reason))
    }

    fn plain_score(&mut self, reason: &str) -> Result<Chosen> {
        let left = self.left();
        Ok(Chosen::scored("score", reason, Scored::default().estimate(self.run, left)?))
    }

    /// `score`, after a search for rare branches if the budget allows one. With one or two inputs, the samplers reach
    /// those by themselves, but not a rare draw.
    fn without_pilot(&mut self, reason: &str) -> Result<Chosen> {
        let offers = self.run.offers();
        let has_lattice = self.run.dimensions() <= 2;
        let can_record = offers.conditions && !offers.on_gpu && self.run.is_gaussian();
        if !(can_record && self.budget >= tails::LEAST_BUDGET && (offers.noise || !has_lattice)) {
            return self.plain_score(reason);
        }
        let visits = if has_lattice { 0 } else { self.budget / 16 };
        let inspection = unless_too_large(Inspection::run(self.run, &Findings::default(), visits))?.unwrap_or_default();
        let std_error = inspection.value_deviation * (2.0 / self.left() as f64).sqrt();
        self.by_values(None, std_error, &inspection, reason)
    }

    fn record(&mut self) -> Result<Recorded> {
        let survey = crossing::survey(self.run, (self.budget / 12).min(2000))?;
        // Among dense jumps the values are noisy, and few visits find one that matters beside that noise.
        let is_crowded = survey.has_jumps() && choice::is_dense(&survey, self.budget as f64);
        let visits = self.budget / if is_crowded { 64 } else { 16 };
        let inspection = Inspection::run(self.run, &survey, visits.min(4000))?;
        Ok(Recorded { survey, inspection })
    }

    /// `pathwise` or `crossing`, unless a search of the values finds what it would miss.
    fn by_derivatives(&mut self, choice: Choice, pilot: &Pilot, recorded: &Recorded) -> Result<Option<Chosen>> {
        let kinks = recorded.survey.kinks();
        let sought = if choice == Choice::Crossing { Sought::Unrecorded(&kinks) } else { Sought::Any };
        if derivatives_miss_a_change(self.run, self.budget, sought)? {
            return Ok(None);
        }
        let left = self.left();
        let (name, reason, Checked { mut estimate, agrees }) = if choice == Choice::Crossing {
            ("crossing", "the boundaries are few", crossing::checked(self.run, &recorded.survey, left)?)
        } else {
            let checked = checked_pathwise::estimate(self.run, left, &pilot.control)?;
            ("pathwise", "neither conditions nor values show a jump", checked)
        };
        for place in recorded.inspection.uncounted(left as f64) {
            estimate.warn(Warning::rare_branch(place));
        }
        if agrees {
            return Ok(Some(Chosen::new(name, reason, estimate)));
        }
        let name = if choice == Choice::Crossing { "score" } else { "corrected" };
        Ok(Some(Chosen::new(name, "the derivatives of its samples disagree with their values", estimate)))
    }

    /// `score`, or `corrected` with a `control`. It samples around the boundaries that its samples would seldom pass,
    /// and that matter beside the `std_error` in `z` that it is expected to have.
    fn by_values(
        &mut self,
        control: Option<&[f64]>,
        std_error: f64,
        inspection: &Inspection,
        reason: &str,
    ) -> Result<Chosen> {
        let left = self.left();
        let most_centers = (left as f64 * MOVED_SHARE / SAMPLES_PER_CENTER).max(1.0) as usize;
        let mut doubtful: Vec<_> = inspection.uncounted(left as f64).collect();
        let mut counted = Vec::new();
        let mut scored = Scored { control, ..Scored::default() };
        for event in inspection.missed_by(left as f64, std_error) {
            match event.center.clone().filter(|_| scored.centers.len() < most_centers) {
                Some(center) => {
                    scored.centers.push(center);
                    counted.push(event.place);
                    doubtful.extend(inspection.unvisited.iter().filter(|&&place| event.jumps && place == event.place));
                }
                None => doubtful.push(event.place),
            }
        }
        let name = if control.is_some() { "corrected" } else { "score" };
        let (estimate, beyond) = scored.estimate(self.run, left)?;
        if beyond == Beyond::Surprising && estimate.warnings.contains(&Warning::RareEvents) {
            doubtful.extend(inspection.sole_suspect());
        }
        let mut chosen = Chosen::scored(name, reason, (estimate, beyond));
        if let Some(place) = counted.first() {
            chosen.reason += &format!("; it samples around the rare branch at {place}");
        }
        doubtful.into_iter().for_each(|place| chosen.estimate.warn(Warning::rare_branch(place)));
        Ok(chosen)
    }
}

impl Estimator for Auto {
    fn name(&self) -> &str {
        "auto"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let Chosen { estimate, name, reason } = Attempt::new(run).choose(true)?;
        Ok(Estimate { choice: Some(format!("{name}, because {reason}")), ..estimate })
    }
}

impl Estimator for Unbiased {
    fn name(&self) -> &str {
        "unbiased"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let Chosen { estimate, name, .. } = Attempt::new(run).choose(false)?;
        Ok(Estimate { choice: Some(name.to_owned()), ..estimate })
    }
}
