//! Which methods a minimization runs, at what pace, and when it stops.

use mollifier_core::internal::Device;
use mollifier_estimators::Parts;

use super::candidate::Candidate;
use super::cma::evolution::moving;
use super::cma::{self, Restarts};
use super::context::Pace;
use super::descent::Descent;
use super::follower::{Follower, STEP_COST};
use super::gradients::Gradients;
use super::hops::Hops;
use super::options::Method;
use super::portfolio::{FEW_INPUTS, Means, Portfolio};
use super::state::{Phase, State};
use super::{Stop, polish};
use crate::estimators::{Auto, Crossing, Estimator};
use crate::{Error, Result, Smoothing};

/// Estimators that see no slope in an input that is rounded.
const BLIND_TO_INTEGERS: [&str; 5] = ["crisp", "crisp-difference", "pathwise", "bundled", "crossing"];
/// A polish by differences runs only if the budget pays for so many of its steps.
const LEAST_POLISH_STEPS: u64 = 30;
/// Under a time limit, the part of it that is left for the fresh draws at the end.
const CLOSING_TIME: f64 = 0.1;

impl State {
    /// Refuses what the device or the estimator cannot do.
    pub fn check_plan(&self, smoothing: &Smoothing, device: Device<'_>) -> Result<()> {
        let estimator = smoothing.parts().estimator.name();
        let on_gpu = device.offers().on_gpu;
        let has_integers = !self.bounds.integers.is_empty();
        let is_cma = self.options.method == Method::CmaEs;
        let refusals = [
            (
                self.options.method.rate().is_none() && moving(&self.sigma).is_empty(),
                "a method that tunes itself",
                "moves only inputs whose sigma is not 0; give their scales as sigma, or use Adam",
            ),
            (
                self.options.stays_inside && estimator == Crossing.name(),
                "staying inside the bounds",
                "cannot be done with `crossing`, whose arcs lead anywhere; use another estimator",
            ),
            (
                has_integers && BLIND_TO_INTEGERS.contains(&estimator),
                "an integer input",
                "has no slope that this estimator could see; use `auto` or `score`",
            ),
            (is_cma && on_gpu, "CMA-ES", "takes too few points at a time for a GPU; use the descent, or the CPU"),
            (is_cma && estimator != Auto.name(), "CMA-ES", "takes no estimator; use the descent to follow one"),
            (
                is_cma && !smoothing.parts().noise.family().is_gaussian(),
                "CMA-ES",
                "takes only Gaussian noise; use the descent",
            ),
            (
                is_cma && self.is_noisy && !self.goal.is_plain(),
                "CMA-ES",
                "ranks single draws, which say too little about constraints or a function of means; use the descent",
            ),
        ];
        refusals
            .into_iter()
            .find(|(holds, ..)| *holds)
            .map_or(Ok(()), |(_, what, reason)| Err(Error::unsupported(what, reason)))
    }

    pub fn left(&self) -> u64 {
        self.options.budget().saturating_sub(self.cost)
    }

    /// What the next piece of work may cost.
    fn allowance(&self) -> u64 {
        match &self.stage {
            Phase::Closing(ending) => ending.cost(),
            Phase::Start => self.left(),
            _ if !self.inherited.is_empty() => self.left(),
            Phase::Scouting(_) | Phase::Tuned(_) if !self.is_random() && !self.descends_alone() => self.left(),
            _ => self.left().saturating_sub(self.planned_draws().iter().sum()),
        }
    }

    pub fn descends_alone(&self) -> bool {
        matches!(&self.stage, Phase::Tuned(portfolio) if portfolio.evolution.is_none())
    }

    /// The share of the time for steps that is used up.
    fn share_of_time(&self) -> f64 {
        let for_steps = if self.is_random() { 1.0 - CLOSING_TIME } else { 1.0 };
        self.options.time_limit.map_or(0.0, |limit| self.seconds / (for_steps * limit))
    }

    pub fn pace(&self) -> Pace {
        let [closing_draws, choosing] = self.planned_draws();
        let budget = self.options.budget();
        // The schedules of Adam and SGD end before the draws that choose the result, and the others before all.
        let for_steps = budget
            .saturating_sub(choosing + if self.options.method.rate().is_some() { 0 } else { closing_draws })
            .max(1);
        let cost = (budget as f64 / for_steps as f64 * self.cost as f64) as u64;
        let progress = self.options.progress(cost, self.iterations()).max(self.share_of_time()).min(1.0);
        let by_iterations = match (self.options.iterations, self.options.budget) {
            (Some(most), None) => most.saturating_mul(STEP_COST + 1),
            _ => u64::MAX,
        };
        // The first steps are too short to time, so the horizon grows with them.
        let by_time = self.options.time_limit.map_or(f64::MAX, |_| {
            (self.cost as f64 / self.share_of_time()).min(1000.0 * self.cost as f64).max(STEP_COST as f64)
        });
        Pace {
            allowance: self.allowance(),
            horizon: for_steps.min(by_iterations).min(by_time as u64),
            progress,
            closing_draws,
        }
    }

    pub fn means(&self, smoothing: &Smoothing, device: Device<'_>) -> Means {
        let has_derivatives = device.offers().gradients && self.goal.is_plain();
        Means {
            pace: self.pace(),
            samples: smoothing.parts().samples,
            draws_at_center: self.is_random() && self.goal.uses_means(),
            polish_cost: polish::step_cost(has_derivatives, self.sigma.len()),
        }
    }

    /// Whether CMA-ES is among the methods. It takes too few points at a time for a GPU, and ranks single draws.
    fn evolves(&self, smoothing: &Smoothing, device: Device<'_>) -> bool {
        let Parts { noise, estimator, .. } = smoothing.parts();
        let is_free =
            matches!(self.options.method, Method::Adaptive | Method::CmaEs) && estimator.name() == Auto.name();
        is_free
            && !device.offers().on_gpu
            && noise.family().is_gaussian()
            && (self.goal.is_plain() || !self.is_random())
    }

    /// The stage that begins to step `from` a point.
    pub fn first_stage(&mut self, from: &Candidate, smoothing: &Smoothing, device: Device<'_>) -> Phase {
        let inputs = moving(&self.sigma).len();
        let is_random = self.is_random();
        if !from.loss.is_finite() {
            let scout = Restarts::new(&from.x, 2 * cma::population(&self.sigma, None, &self.options), false);
            return Phase::Scouting(Box::new(Portfolio::new(Some(scout), None, None, inputs, false)));
        }
        let has_scouted = matches!(self.stage, Phase::Scouting(_));
        let gradients = if has_scouted { Gradients::after_scouting(&from.x) } else { Gradients::default() };
        if self.options.method.rate().is_some() {
            return Phase::Following(Box::new(Follower::new(&from.x, gradients)));
        }
        let evolves = self.evolves(smoothing, device);
        let Means { pace, samples, polish_cost, .. } = self.means(smoothing, device);
        let population = cma::population(&self.sigma, samples, &self.options);
        let is_cut = samples.is_some_and(|samples| samples > population);
        if let Some(samples) = samples.filter(|_| is_cut) {
            let cut = if evolves { format!(", so they had {population}") } else { String::new() };
            let warning = format!(
                "the budget pays for too few steps of {samples} samples{cut}; raise the budget, or take fewer samples"
            );
            self.warnings.extend(Some(warning).filter(|warning| !self.warnings.contains(warning)));
        }
        let descends = !evolves || (self.options.method == Method::Adaptive && !is_cut);
        let descent = descends.then(|| Descent::new(&from.x, gradients));
        let evolution = evolves.then(|| Restarts::new(&from.x, population, descends && inputs > FEW_INPUTS));
        // Differences and line searches make steps of other sizes than the one that the user may have given.
        let can_polish = (device.offers().gradients && self.goal.is_plain())
            || (samples.is_none() && pace.horizon / LEAST_POLISH_STEPS >= polish_cost / 2);
        let polishes = evolves && self.options.method == Method::Adaptive && !is_random && can_polish;
        let can_hop = self.goal.constraints.is_empty() && !polish::continuous(&self.sigma, &self.bounds).is_empty();
        let hops = (polishes && can_hop).then(|| Hops::new(from));
        Phase::Tuned(Box::new(Portfolio::new(evolution, descent, hops, inputs, is_random)))
    }

    /// Chooses the next stage, after a step.
    pub fn move_on(&mut self, smoothing: &Smoothing, device: Device<'_>) {
        let begins = match &self.stage {
            Phase::Start => true,
            Phase::Scouting(_) => self.best.loss.is_finite(),
            Phase::Tuned(portfolio) => portfolio.is_random != self.is_random(),
            _ => false,
        };
        if begins {
            self.stage = self.first_stage(&self.best.clone(), smoothing, device);
        }
        if let Some(stop) = self.reached_limit(smoothing, device) {
            self.halt(stop);
        }
    }

    /// Why there can be no further step, if so.
    pub fn reached_limit(&self, smoothing: &Smoothing, device: Device<'_>) -> Option<Stop> {
        let needed = match (&self.stage, self.step_costs) {
            (Phase::Tuned(portfolio), Some(_)) => portfolio.least_cost(self.means(smoothing, device)),
            // An estimator whose cost varies gets a margin as wide as the variation.
            (Phase::Following(_), Some([least, most])) => 2 * most - least,
            _ => 1,
        };
        if self.options.iterations.is_some_and(|most| self.iterations() >= most) {
            return Some(Stop::Iterations);
        }
        if self.share_of_time() >= 1.0 {
            return Some(Stop::Time);
        }
        (self.allowance() < needed).then_some(Stop::Budget)
    }
}
