//! How a search ends, and what it then reports.
//!
//! For a loss that draws, one set of fresh draws chooses the result and another measures it. The draws that made a
//! point look best would make its loss look too low.

use mollifier_core::internal::Device;

use super::candidate::{Candidate, Finder};
use super::context::StepContext;
use super::options::Method;
use super::outliers::Bulk;
use super::state::{Phase, State};
use super::verdict::{self, Draws, Measurement};
use super::{Minimum, Stop};
use crate::{Best, Error, Result};

const NOTHING_FINITE: &str = "no point that was tried had a finite loss; start from one that has";
const NO_BETTER: &str = "no point was better than the start; unless it is the minimum, try a larger sigma or budget";
/// Choosing and measuring each get one part in this many of the budget.
const PARTS: u64 = 20;
/// The most draws for either. Constraints are often on rare events, so they get more.
const MOST_DRAWS: u64 = 4096;
const MOST_DRAWS_OF_MEANS: u64 = 1 << 16;
/// Enough steps for the spread of their draws.
const RECENT_STEPS: usize = 32;

/// The work that is left after the last step.
#[derive(Clone, Debug)]
pub(super) struct Ending {
    pub finalists: Vec<Candidate>,
    /// The draws that each finalist gets for the choice, and those that the chosen one then gets. If the budget left
    /// none for that, it is measured by the first.
    pub choosing: u64,
    pub measuring: u64,
    pub stop: Stop,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub x: Vec<f64>,
    pub finder: Finder,
    pub measurement: Measurement,
    pub stop: Stop,
    pub warnings: Vec<String>,
}

impl Ending {
    /// The draws that each finalist gets next.
    fn draws(&self) -> u64 {
        if self.finalists.len() > 1 { self.choosing } else { self.measuring }
    }

    pub fn cost(&self) -> u64 {
        self.draws() * self.finalists.len() as u64
    }

    /// Evaluates the finalists, and gives the outcome unless one is still to be measured.
    pub fn step(&mut self, context: &mut StepContext<'_>) -> Result<Option<Outcome>> {
        let points: Vec<&[f64]> = self.finalists.iter().map(|finalist| &finalist.x[..]).collect();
        let streams = context.fresh_streams(self.draws() as usize);
        let outputs = context.outputs();
        let draws: Vec<Draws> =
            context.draws_at(&points, &streams)?.into_iter().map(|all| Draws::new(all, outputs)).collect();
        let winner = verdict::choose(context.goal, &points, &draws);
        let is_measured = points.len() == 1 || self.measuring == 0;
        let chosen = self.finalists.swap_remove(winner);
        if !is_measured {
            self.finalists = vec![chosen];
            return Ok(None);
        }
        context.judge(&chosen.x, &draws[winner].means())?;
        let warnings =
            self.warnings.iter().cloned().chain(draws[winner].warning().filter(|_| context.is_random)).collect();
        let measurement = draws[winner].measure(context.goal, &chosen.x);
        Ok(Some(Outcome { x: chosen.x, finder: chosen.finder, measurement, stop: self.stop, warnings }))
    }
}

impl State {
    /// The draws that should measure the result, and those that should choose it.
    pub fn planned_draws(&self) -> [u64; 2] {
        let most = if self.goal.uses_means() { MOST_DRAWS_OF_MEANS } else { MOST_DRAWS };
        let by_cost = (self.cost / PARTS).clamp(32, most);
        let draws = match self.options.budget() {
            _ if !self.is_random() => return [1, 0],
            u64::MAX => by_cost,
            budget if self.options.time_limit.is_some() => (budget / PARTS).clamp(8, by_cost),
            budget => (budget / PARTS).clamp(8, most),
        };
        let choosing = if self.bounds.integers.is_empty() { draws } else { 2 * draws };
        [draws, if self.repeats.is_some() && self.iterations() > 0 { choosing } else { 0 }]
    }

    /// The outcome for a loss without noise.
    fn best_outcome(&self, stop: Stop, warnings: Vec<String>) -> Outcome {
        let Candidate { loss, x, means, constraints, finder, .. } = &self.best;
        let exact = |numbers: &[f64]| numbers.iter().map(|&number| [number, 0.0]).collect();
        let unknown = vec![f64::NAN; self.goal.limits().count()];
        let measurement = Measurement {
            loss: [*loss, 0.0],
            means: exact(if means.is_empty() { std::slice::from_ref(loss) } else { means }),
            constraints: exact(if constraints.is_empty() { &unknown } else { constraints }),
        };
        Outcome { x: x.clone(), finder: *finder, measurement, stop, warnings }
    }

    /// Whether the best draw of all is too far below those of the last steps for luck, as after a fall off a cliff.
    fn has_lost_its_best(&self) -> bool {
        let recent = self.history.iter().rev().take(RECENT_STEPS).map(|step| step.loss);
        // Under constraints the best draw is one that met them by luck.
        self.goal.is_plain() && Bulk::of(recent).is_some_and(|bulk| self.best.loss < bulk.limit(self.best.loss))
    }

    /// Takes no more steps.
    pub fn halt(&mut self, stop: Stop) {
        self.inherited.clear();
        let start = Candidate::untried(self.start(), Finder::Start);
        let (mut finalists, warnings) = match &self.stage {
            Phase::Start => (vec![start.clone()], Vec::new()),
            Phase::Following(follower) => {
                let finder = if let Method::Sgd { .. } = self.options.method { Finder::Sgd } else { Finder::Adam };
                let last = self.bounds.admissible(follower.gradients.last_point(&follower.x));
                (vec![Candidate::untried(&last, finder)], follower.gradients.all_warnings())
            }
            Phase::Tuned(portfolio) => {
                let has_last_point = self.is_random() || self.descends_alone();
                let finalists =
                    if has_last_point { portfolio.finalists(&self.bounds, &self.sigma) } else { Vec::new() };
                // Where CMA-ES runs too, the user has not asked for an estimator, and its limits do not bear on the result.
                let warnings = portfolio.descent.as_ref().map(|descent| match portfolio.evolution {
                    None => descent.gradients.all_warnings(),
                    Some(_) => descent.gradients.outliers.warning().into_iter().collect(),
                });
                (finalists, warnings.unwrap_or_default())
            }
            Phase::Scouting(_) | Phase::Handover(_) => (Vec::new(), Vec::new()),
            Phase::Closing(_) | Phase::Done(_) => return,
        };
        if self.is_random()
            && self.best.loss.is_finite()
            && (finalists.is_empty() || !self.is_noisy || self.has_lost_its_best())
        {
            finalists.push(Candidate::untried(&self.best.x, self.best.finder));
        }
        let [measuring, choosing] = self.planned_draws();
        let measuring = if self.is_noisy { measuring } else { measuring.min(self.left()) };
        let choosing = choosing.min(self.left().saturating_sub(measuring));
        // Two draws are the fewest that have a spread. The start keeps its place, so that the result is no worse.
        finalists.retain(|finalist| finalist.x != start.x || choosing < 4);
        let mut distinct: Vec<Candidate> = Vec::new();
        for finalist in finalists {
            if distinct.len() < (choosing as usize / 2).max(2) - 1 && distinct.iter().all(|other| other.x != finalist.x)
            {
                distinct.push(finalist);
            }
        }
        distinct.extend((choosing >= 4 && self.best.loss.is_finite()).then_some(start));
        let next = if distinct.is_empty() || measuring <= u64::from(self.is_random()) {
            Phase::Done(self.best_outcome(stop, warnings))
        } else {
            Phase::Closing(Ending {
                choosing: choosing / distinct.len() as u64,
                finalists: distinct,
                measuring,
                stop,
                warnings,
            })
        };
        self.paused = Some(Box::new(std::mem::replace(&mut self.stage, next)));
    }

    /// Amends the outcome, if there is one now, by what only the whole state knows.
    pub fn conclude(&mut self, device: Device<'_>) {
        let is_random = self.is_random();
        let draws = self.planned_draws()[0];
        let Phase::Done(outcome) = &mut self.stage else { return };
        if !is_random {
            let Outcome { stop, warnings, .. } = outcome.clone();
            self.stage = Phase::Done(self.best_outcome(stop, warnings));
        } else if device.offers().on_gpu {
            outcome.warnings.push(format!("the {draws} fresh draws at the last point ran on the CPU"));
        }
    }

    /// What an error carries.
    pub fn best_so_far(&self) -> Option<Best> {
        if self.is_noisy {
            let last = self.history.iter().rfind(|step| step.loss.is_finite())?;
            return Some(Best::new(last.x.clone(), last.loss));
        }
        let best = self.salvaged.as_ref().filter(|salvaged| salvaged.is_better_than(&self.best)).unwrap_or(&self.best);
        best.loss.is_finite().then(|| Best::new(best.x.clone(), best.loss))
    }

    /// The result, once there is one.
    pub fn minimum(&self) -> Option<Minimum> {
        let Phase::Done(Outcome { x, finder, measurement, stop, warnings }) = &self.stage else { return None };
        let constraints = measurement.constraint_values(&self.goal);
        let mut warnings = [&self.warnings[..], warnings].concat();
        warnings.extend(self.repeats.as_ref().and_then(|repeats| repeats.warning.clone()));
        warnings.extend(self.failures.warning(self.options.on_failure, self.evaluations));
        let unmet: Vec<usize> = (0..constraints.len()).filter(|&number| !constraints[number].met).collect();
        if !self.best.loss.is_finite() {
            warnings.push(NOTHING_FINITE.to_owned());
        } else if let [first, others @ ..] = &unmet[..] {
            let others = if others.is_empty() { String::new() } else { format!(", nor {} more", others.len()) };
            let found = constraints[*first];
            warnings.push(format!(
                "the result does not meet constraint {first}{others}: it is {found}; no point that was found meets all, \
                 so they may contradict each other, or need a larger budget"
            ));
        } else if self.iterations() > 0 && x == self.start() && !warnings.iter().any(|warning| warning == NO_BETTER) {
            warnings.push(NO_BETTER.to_owned());
        }
        Some(Minimum {
            x: x.clone(),
            loss: measurement.loss[0],
            std_error: measurement.loss[1],
            constraints,
            means: measurement.means.iter().map(|mean| mean[0]).collect(),
            mean_std_errors: measurement.means.iter().map(|mean| mean[1]).collect(),
            found_by: finder.name().to_owned(),
            iterations: self.iterations(),
            evaluations: self.evaluations,
            cost: self.cost,
            seconds: self.seconds,
            stop: *stop,
            history: self.history.clone(),
            warnings,
        })
    }

    /// The `minimum`, unless the search ran to its end without one finite value.
    pub fn need_finite(&self, minimum: Minimum) -> Result<Minimum> {
        if self.best.loss.is_finite() || minimum.stop == Stop::Requested {
            return Ok(minimum);
        }
        let (point, cause) =
            self.failures.example.clone().unwrap_or_else(|| (minimum.x, "its value is inf".to_owned()));
        Err(Error::failed_at(0, point, format!("{cause}; {NOTHING_FINITE}").into()))
    }
}
