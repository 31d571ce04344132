//! Choosing an estimator.

mod checked_pathwise;
mod choice;
mod memory;
mod method;
mod trials;

use std::f64::consts::TAU;

use choice::{Candidate, Choice, Judge};
pub use memory::{Memory, Remembering};
use method::{Known, Method};
use mollifier_core::internal::Work;
use mollifier_core::{Result, Run, Warning};
use trials::Trials;

use crate::checks::{Sought, derivatives_miss_a_change, tails, unless_too_large};
use crate::conditions::{Census, Inspection};
use crate::corrected::Pilot;
use crate::crossing::{self, Checked, Findings};
use crate::estimator::gradient_cost;
use crate::smoothing::cost_bound;
use crate::subspace::{self, Blocks};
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

const LEAST_FOR_PILOT: u64 = 512;
/// Each part of the pilot takes about this share of the time, but never less cost than in an estimate of
/// [`tails::FULL_BUDGET`].
const SHARE_OF_TIME: f64 = 0.02;
/// A survey of this cost shows whether jumps are dense.
const SHORT_SURVEY: u64 = 32;
const TOO_LARGE_TO_RECORD: &str = "recording the loss would take too much memory";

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
    /// It is left with the choice.
    memory: &'r mut Memory,
    budget: u64,
    /// The run's cost before this estimate.
    start: u64,
}

/// What is known before the choice.
struct Evidence {
    work: Work,
    pilot: Option<Pilot>,
    trials: Vec<Candidate>,
    survey: Findings,
    inspection: Inspection,
}

impl<'r, 'a> Attempt<'r, 'a> {
    fn new(run: &'r mut Run<'a>, memory: &'r mut Memory) -> Self {
        Self { budget: cost_bound(run), start: run.cost(), run, memory }
    }

    /// What is left of the budget. The estimate itself gets at least a third.
    fn left(&self) -> u64 {
        self.budget.saturating_sub(self.run.cost() - self.start).max(self.budget / 3)
    }

    /// One in `divisor` of the budget, or less if that would take long at this `time` for a unit of cost.
    fn share(&self, divisor: u64, time: f64, work: &Work) -> u64 {
        let affordable = (SHARE_OF_TIME * self.budget as f64 * work.sample() / time) as u64;
        (self.budget / divisor).min(affordable.max(tails::FULL_BUDGET / divisor))
    }

    fn judge(&self, evidence: &Evidence) -> Judge<'_, 'a> {
        let seen =
            evidence.pilot.as_ref().map_or(evidence.inspection.value_deviation.powi(2), |pilot| pilot.odd_variance);
        let odd_variance = seen.max(choice::variance_of_jumps(&evidence.survey));
        Judge { run: self.run, work: evidence.work, budget: self.left() as f64, odd_variance }
    }

    /// The best of the estimators that are unbiased whatever the loss.
    fn best_by_values(&self, evidence: &Evidence) -> Candidate {
        let Evidence { pilot, trials, survey, inspection, .. } = evidence;
        let judge = self.judge(evidence);
        let by_pilot =
            pilot.iter().flat_map(|pilot| [Some(judge.corrected(pilot, survey)), judge.subspace(pilot, survey)]);
        let rivals = by_pilot.flatten().chain(trials.iter().copied());
        let judged = |candidate| judge.with_rare_events(candidate, inspection);
        rivals
            .map(judged)
            .fold(judged(judge.score()), |best, rival| if judge.beats(rival, best) { rival } else { best })
    }

    fn choose(mut self, may_use_derivatives: bool) -> Result<Chosen> {
        if self.run.dimensions() == 0 {
            let reason = "no input is perturbed".to_owned();
            return Ok(Chosen { estimate: Draws.estimate(self.run)?, name: "draws", reason });
        }
        self.run.bound_memory();
        let mut obstacle = plain_reason(self.run, self.budget);
        let has_few_inputs = self.run.dimensions() <= 2 && (self.run.family().is_symmetric || !self.run.is_noisy());
        if has_few_inputs || self.run.offers().on_gpu || self.budget < trials::LEAST_BUDGET {
            let inspection = self.inspect_alone(0)?;
            let std_error = inspection.value_deviation * (2.0 / self.left() as f64).sqrt();
            let known = Known { control: None, structure: None, inspection: &inspection, std_error };
            let left = self.left();
            return Method::Score.estimate(self.run, known, left, obstacle);
        }
        let work = self.run.work()?;
        let mut pilot = None;
        if obstacle.is_none() {
            let pairs = (self.share(42, 2.0 * work.gradient() / gradient_cost(self.run), &work)
                / gradient_cost(self.run) as u64)
                .clamp(3, 64);
            pilot = unless_too_large(Pilot::run(self.run, pairs))?;
            obstacle = pilot.is_none().then_some("differentiating the loss would take too much memory");
        }
        let trials = Trials::run(self.run, &work, pilot.as_ref().map(|pilot| &pilot.control[..]), self.budget)?;
        self.memory.structure = trials.structure;
        let mut evidence = Evidence {
            work,
            pilot,
            trials: trials.candidates,
            survey: Findings::default(),
            inspection: Inspection::default(),
        };
        if evidence.pilot.is_none() {
            evidence.inspection = self.inspect_alone(self.share(16, work.alone(), &work))?;
        } else if self.run.offers().conditions {
            let is_recorded = unless_too_large(self.record(&mut evidence))?.is_some();
            obstacle = evidence.survey.hidden_jump.map(|_| "the loss hides a jump");
            if !is_recorded {
                evidence.survey = Findings::default();
                obstacle = Some(TOO_LARGE_TO_RECORD);
            }
        }

        let rival = self.best_by_values(&evidence);
        if let Some(pilot) = evidence.pilot.as_ref().filter(|_| may_use_derivatives)
            && let Some(candidate) = self.judge(&evidence).by_derivatives(pilot, &evidence.survey, &evidence.inspection)
            && self.judge(&evidence).beats(candidate, rival)
        {
            match unless_too_large(self.by_derivatives(candidate.choice, pilot, &evidence))? {
                Some(Some(chosen)) => return Ok(chosen),
                Some(None) => obstacle = Some("the values change in a way that derivatives do not show"),
                None => obstacle = Some(TOO_LARGE_TO_RECORD),
            }
        }
        self.by_values(rival, evidence, obstacle)
    }

    /// A search for rare branches without a pilot, if the budget allows one. With one or two inputs, the samplers reach
    /// those by themselves, but not a rare draw.
    fn inspect_alone(&mut self, visits: u64) -> Result<Inspection> {
        let offers = self.run.offers();
        let can_record = offers.conditions && !offers.on_gpu && self.run.is_gaussian();
        if !(can_record && self.budget >= tails::LEAST_BUDGET && (offers.noise || self.run.dimensions() > 2)) {
            return Ok(Inspection::default());
        }
        Ok(unless_too_large(Inspection::run(self.run, &Findings::default(), visits))?.unwrap_or_default())
    }

    /// Surveys the jumps for as long as `pathwise` or `crossing` might be chosen, and inspects the rare branches.
    fn record(&mut self, evidence: &mut Evidence) -> Result<()> {
        /// Beyond this gain for each input, derivatives have little left to win.
        const GAIN_PER_INPUT: f64 = 0.25;
        const MOST_SURVEYED: u64 = 2000;
        const MOST_VISITED: u64 = 4000;
        let work = evidence.work;
        let census = Census::take(self.run)?;
        let enough = GAIN_PER_INPUT * self.run.dimensions() as f64 * choice::sampler_gain(self.run, self.budget as f64);
        let is_settled = census.drawn().next().is_some() || evidence.trials.iter().any(|trial| trial.gain > enough);
        let usual = self.share(12, work.alone(), &work).min(MOST_SURVEYED);
        for limit in [SHORT_SURVEY, usual, (self.budget / 12).min(MOST_SURVEYED)].into_iter().filter(|_| !is_settled) {
            evidence.survey = crossing::survey(self.run, std::mem::take(&mut evidence.survey), limit)?;
            let Evidence { pilot: Some(pilot), survey, .. } = &*evidence else { break };
            let judge = self.judge(evidence);
            let could_win =
                judge.crossing(pilot, survey).is_some_and(|own| judge.beats(own, self.best_by_values(evidence)));
            // Only a rival that has met few of the jumps needs a longer look.
            let goes_on = if survey.has_jumps() { could_win && survey.length < 4.0 * TAU } else { limit < usual };
            if !(goes_on || limit < usual && !choice::is_dense(survey, self.budget as f64 / 2.0)) {
                break;
            }
        }
        // Among dense jumps the values are noisy, and few visits find one that matters beside that noise.
        let is_crowded = evidence.survey.has_jumps() && choice::is_dense(&evidence.survey, self.budget as f64);
        let visits = self.share(if is_crowded { 64 } else { 16 }, work.alone(), &work);
        evidence.inspection = Inspection::after(self.run, census, &evidence.survey, visits.min(MOST_VISITED))?;
        Ok(())
    }

    /// `pathwise` or `crossing`, unless a search of the values finds what it would miss.
    fn by_derivatives(&mut self, choice: Choice, pilot: &Pilot, evidence: &Evidence) -> Result<Option<Chosen>> {
        let kinks = evidence.survey.kinks();
        let sought = if choice == Choice::Crossing { Sought::Unrecorded(&kinks) } else { Sought::Any };
        if derivatives_miss_a_change(self.run, self.budget, sought)? {
            return Ok(None);
        }
        let left = self.left();
        let mut checked = if choice == Choice::Crossing {
            crossing::checked(self.run, &evidence.survey, left)?
        } else {
            checked_pathwise::estimate(self.run, left, &pilot.control)?
        };
        evidence.inspection.uncounted(left as f64).for_each(|place| checked.estimate.warn(Warning::rare_branch(place)));
        // `crossing` cannot do without its survey, so nothing of it is remembered.
        self.memory.method = (choice == Choice::Pathwise).then_some(Method::Corrected);
        self.memory.is_continuous = choice == Choice::Pathwise && checked.agrees;
        Ok(Some(Chosen::checked(choice, checked)))
    }

    /// The rest of the gradients for `subspace`, and its blocks. The larger pilot takes the place of `pilot`.
    fn blocks(&mut self, pilot: &mut Pilot) -> Result<Option<Blocks>> {
        let mut gradients = std::mem::take(&mut pilot.gradients);
        let taken = (gradients.len() / self.run.dimensions() / self.run.outputs()) as u64;
        let pairs = subspace::pilot_size(self.run, self.budget).saturating_sub(taken) / 2;
        if let Some(more) = (pairs >= 2).then(|| unless_too_large(Pilot::run(self.run, pairs))).transpose()?.flatten() {
            gradients.extend(&more.gradients);
            *pilot = if 2 * pairs > taken { more } else { return Ok(Blocks::new(self.run, &gradients)) };
        }
        Ok(Blocks::new(self.run, &gradients))
    }

    fn by_values(&mut self, best: Candidate, mut evidence: Evidence, obstacle: Option<&str>) -> Result<Chosen> {
        let std_error = self.judge(&evidence).std_error(best);
        let mut method = match (best.choice, &mut evidence.pilot) {
            (Choice::Subspace, Some(pilot)) => self.blocks(pilot)?.map_or(Method::Score, Method::Subspace),
            (Choice::Corrected, _) => Method::Corrected,
            (Choice::SharedDraws, _) => Method::SharedDraws,
            (Choice::Terms, _) => Method::Terms,
            (Choice::Outcomes, _) => Method::Outcomes,
            _ => Method::Score,
        };
        let control = evidence.pilot.as_ref().map(|pilot| &pilot.control[..]);
        let known =
            Known { control, structure: self.memory.structure.as_deref(), inspection: &evidence.inspection, std_error };
        let reason = obstacle.filter(|_| method.choice().takes_centers());
        let left = self.left();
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
