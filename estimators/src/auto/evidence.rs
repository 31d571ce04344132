//! What `auto` finds out about a loss before it chooses.

use std::f64::consts::TAU;
use std::sync::Arc;

use mollifier_core::internal::{Structured, Work};
use mollifier_core::{Result, Run};

use super::choice::{self, Candidate, Choice, Judge};
use super::trials::Trials;
use crate::budget::Budget;
use crate::checks::{tails, unless_too_large};
use crate::conditions::{Census, Findings, Flips, Inspection, Visits};
use crate::corrected::Pilot;
use crate::crossing;
use crate::directions::share_outside;
use crate::estimator::gradient_cost;
use crate::subspace::Blocks;

/// A pilot with its survey costs about 300, which a smaller estimate could not win back.
pub const LEAST_FOR_PILOT: u64 = 512;
pub const TOO_LARGE_TO_RECORD: &str = "recording the loss would take too much memory";

/// The findings of the pilot, the trials, the survey and the inspection, as far as the loss allows each.
pub struct Evidence {
    budget: Budget,
    work: Work,
    trials: Vec<Candidate>,
    /// `subspace` takes normals from it.
    census: Option<Census>,
    /// The normals that were taken already, in the standard noise.
    normals: Vec<f64>,
    /// The share of a new gradient, or normal, that lies outside the span of the others.
    outside: Option<f64>,
    pub structure: Option<Arc<Structured>>,
    pub pilot: Option<Pilot>,
    pub survey: Findings,
    pub inspection: Inspection,
    /// Why derivatives could not be weighed.
    pub obstacle: Option<&'static str>,
}

/// Why there is no point in a pilot.
pub fn plain_reason(run: &Run<'_>, budget: Budget) -> Option<&'static str> {
    let least = LEAST_FOR_PILOT.max(128 * gradient_cost(run) as u64);
    let reasons = [
        (!run.is_gaussian(), "the noise is not Gaussian"),
        (!run.offers().gradients, "the loss gives only values"),
        (run.dimensions() <= 2, "it is hard to beat with one or two inputs"),
        (budget.total < least, "there are too few samples for a pilot"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason)
}

/// A search for rare branches without a pilot, if the budget allows one. With one or two inputs, the samplers reach
/// those by themselves, but not a rare draw.
pub fn inspect_alone(run: &mut Run<'_>, budget: Budget, visits: u64) -> Result<Inspection> {
    let offers = run.offers();
    let can_record = offers.conditions && run.is_gaussian();
    if !(can_record && budget.total >= tails::LEAST_BUDGET && (offers.noise || run.dimensions() > 2)) {
        return Ok(Inspection::default());
    }
    Ok(unless_too_large(Inspection::run(run, &Findings::default(), visits))?.unwrap_or_default())
}

/// Three pairs show a slope and a few directions, and beyond 64 neither gets much clearer.
fn pilot_pairs(run: &Run<'_>, budget: Budget, work: &Work) -> u64 {
    let cost = gradient_cost(run);
    (budget.share(42, 2.0 * work.gradient() / cost, work) / cost as u64).clamp(3, 64)
}

impl Evidence {
    pub fn gather(run: &mut Run<'_>, budget: Budget) -> Result<Self> {
        let work = run.work()?;
        let mut obstacle = plain_reason(run, budget);
        let mut pilot = None;
        if obstacle.is_none() {
            pilot = unless_too_large(Pilot::run(run, pilot_pairs(run, budget, &work)))?;
            obstacle = pilot.is_none().then_some("differentiating the loss would take too much memory");
        }
        let trials = Trials::run(run, &work, pilot.as_ref().map(|pilot| &pilot.control[..]), budget.total)?;
        let mut evidence = Self {
            budget,
            work,
            trials: trials.candidates,
            census: None,
            normals: Vec::new(),
            outside: pilot.as_ref().and_then(|pilot| share_outside(&pilot.gradients, run.dimensions(), run.outputs())),
            structure: trials.structure,
            pilot,
            survey: Findings::default(),
            inspection: Inspection::default(),
            obstacle,
        };
        if evidence.pilot.is_none() {
            evidence.inspection = inspect_alone(run, budget, budget.share(16, work.alone(), &work))?;
        } else if run.offers().conditions {
            let is_recorded = unless_too_large(evidence.record(run))?.is_some();
            evidence.obstacle = evidence.survey.hidden_jump.map(|_| "the loss hides a jump");
            if !is_recorded {
                evidence.survey = Findings::default();
                evidence.obstacle = Some(TOO_LARGE_TO_RECORD);
            }
        }
        Ok(evidence)
    }

    /// The gradient of the pilot's linear model.
    pub fn control(&self) -> Option<&[f64]> {
        self.pilot.as_ref().map(|pilot| &pilot.control[..])
    }

    pub fn judge<'r, 'a>(&self, run: &'r Run<'a>) -> Judge<'r, 'a> {
        let seen = self.pilot.as_ref().map_or(self.inspection.value_deviation.powi(2), |pilot| pilot.odd_variance);
        let odd_variance = seen.max(choice::variance_of_jumps(&self.survey));
        Judge { run, work: self.work, budget: self.budget.left(run) as f64, odd_variance }
    }

    /// The best of the estimators that are unbiased whatever the loss.
    pub fn best_by_values(&self, run: &Run<'_>) -> Candidate {
        let judge = self.judge(run);
        let by_pilot =
            |pilot| [Some(judge.corrected(pilot, &self.survey)), judge.subspace(pilot, &self.survey, self.outside)];
        let rivals = self.pilot.iter().flat_map(by_pilot).flatten().chain(self.trials.iter().copied());
        let judged = |candidate| judge.with_rare_events(candidate, &self.inspection);
        let better = |best, rival| if judge.beats(rival, best) { rival } else { best };
        rivals.map(judged).fold(judged(judge.score()), better)
    }

    /// `pathwise` or `crossing`, if it promises to beat `rival`.
    pub fn better_by_derivatives(&self, run: &Run<'_>, rival: Candidate) -> Option<Choice> {
        let judge = self.judge(run);
        let candidate = judge.by_derivatives(self.pilot.as_ref()?, &self.survey, &self.inspection)?;
        judge.beats(candidate, rival).then_some(candidate.choice)
    }

    /// The blocks of `subspace`, for which the pilot grows.
    pub fn blocks(&mut self, run: &mut Run<'_>) -> Result<Option<Blocks>> {
        let Some(pilot) = &mut self.pilot else { return Ok(None) };
        self.normals.extend(self.survey.places.values().flat_map(|tally| &tally.sum));
        let most_normals = Blocks::most_normals(run, self.budget.total);
        let flips = self.census.take().map(|census| Flips::of(&census, most_normals)).unwrap_or_default();
        Blocks::complete(run, pilot, &flips, &self.normals, self.budget.total)
    }

    /// Surveys the jumps, unless that could change no choice, and inspects the rare branches.
    fn record(&mut self, run: &mut Run<'_>) -> Result<()> {
        /// Beyond this gain for each input, derivatives have little left to win.
        const GAIN_PER_INPUT: f64 = 0.25;
        /// A few boundaries give a circle fewer jumps than this.
        const CROWDED: f64 = 5.0;
        /// With this gain, which takes thousands of samples in a few dimensions, even points pass all within 3.5σ.
        const COVERING_GAIN: f64 = 8.0;
        /// Visits run one after another, on one thread, so their cost does not grow with the budget beyond this.
        const MOST_VISITED: u64 = 4000;
        let mut census = Census::take(run)?;
        let enough = GAIN_PER_INPUT * run.dimensions() as f64 * self.budget.sampler_gain;
        let has_drawn = census.drawn().next().is_some();
        if !has_drawn && self.trials.iter().all(|trial| trial.gain <= enough) {
            self.survey(run)?;
        }
        // Among many jumps the values are noisy, and few visits find one that matters beside that noise.
        let is_crowded = has_drawn || self.survey.jumps() as f64 > CROWDED * self.survey.length / TAU;
        let is_covered = self.survey.has_jumps() && self.budget.sampler_gain > COVERING_GAIN;
        let budget = self.budget.share(if is_crowded || is_covered { 64 } else { 16 }, self.work.alone(), &self.work);
        let seeks_any_jump = self.survey.length > 0.0 && !self.survey.has_jumps();
        let visits =
            Visits { budget: budget.min(MOST_VISITED), samples: (!seeks_any_jump).then_some(self.budget.total as f64) };
        let inspection =
            self.add_normals(run, &census).and_then(|()| Inspection::after(run, &mut census, &self.survey, visits));
        // The census serves even if the rest was too large to record.
        self.census = Some(census);
        self.inspection = inspection?;
        Ok(())
    }

    /// A loss that is flat between its jumps may still keep to a few directions, which only their normals show.
    fn add_normals(&mut self, run: &mut Run<'_>, census: &Census) -> Result<()> {
        /// As many as the pilot has gradients.
        const NORMALS: usize = 6;
        let is_flat = self.pilot.as_ref().is_some_and(|pilot| pilot.gradients.iter().all(|&slope| slope == 0.0));
        let is_wanted = is_flat && !run.is_noisy() && self.survey.has_jumps() && !self.crossing_would_win(run);
        let flips = is_wanted.then(|| Flips::of(census, NORMALS));
        if let Some(flips) = flips.filter(|flips| flips.count() == NORMALS) {
            self.normals = flips.normals(run)?;
            self.outside = share_outside(&self.normals, run.dimensions(), 1);
        }
        Ok(())
    }

    /// Walks circles for as long as they might lead to `pathwise` or `crossing`.
    fn survey(&mut self, run: &mut Run<'_>) -> Result<()> {
        /// This cost shows whether there is any hope for `crossing`.
        const SHORT: u64 = 32;
        /// These show the jumps well enough to choose `crossing`, and to plan its first arcs.
        const ENOUGH_CIRCLES: f64 = 4.0;
        /// Losing a gain of `crossing` to a short survey's noise matters little beside a rival that has this much.
        const GOOD_GAIN: f64 = 4.0;
        self.extend_survey(run, SHORT)?;
        let is_hopeless = choice::is_dense(&self.survey, 4.0 * self.budget.total as f64);
        let can_do_without = run.is_noisy() || self.best_by_values(run).gain > GOOD_GAIN;
        if self.survey.has_jumps() && (is_hopeless || can_do_without && !self.crossing_would_win(run)) {
            return Ok(());
        }
        self.extend_survey(run, self.budget.share(12, self.work.alone(), &self.work))?;
        if self.survey.has_jumps() && self.crossing_would_win(run) {
            let for_circles = self.survey.cost as f64 / self.survey.length * ENOUGH_CIRCLES * TAU;
            self.extend_survey(run, (for_circles as u64).min(self.budget.total / 12))?;
        }
        Ok(())
    }

    fn extend_survey(&mut self, run: &mut Run<'_>, cost: u64) -> Result<()> {
        self.survey = crossing::survey(run, std::mem::take(&mut self.survey), cost.min(crossing::LONGEST_SURVEY))?;
        Ok(())
    }

    fn crossing_would_win(&self, run: &Run<'_>) -> bool {
        let judge = self.judge(run);
        let crossing = self.pilot.as_ref().and_then(|pilot| judge.crossing(pilot, &self.survey));
        crossing.is_some_and(|crossing| judge.beats(crossing, self.best_by_values(run)))
    }
}
