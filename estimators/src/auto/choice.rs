//! Which estimator promises the least variance for its time.

use std::f64::consts::TAU;

use mollifier_core::Run;
use mollifier_core::internal::{MOVED_SHARE, Work};

use crate::budget::sampler_gain;
use crate::conditions::{Findings, Inspection};
use crate::corrected::Pilot;
use crate::crossing;
use crate::doubts::ROUNDINGS;
use crate::estimator::gradient_cost;
use crate::subspace;
use crate::vector::{difference, dot};

/// A pilot is small and noisy, so a rival that it alone speaks for must seem this much better than `score`.
const MARGIN: f64 = 1.5;
/// A survey of a thermostat with random weather promised 8 to 90 times too much.
const MARGIN_AMONG_DRAWS: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Score,
    Corrected,
    SharedDraws,
    Subspace,
    Terms,
    Outcomes,
    Crossing,
    Pathwise,
}

impl Choice {
    /// The estimator's name, and the usual reason for taking it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Score => ("score", "nothing did clearly better in the pilot"),
            Self::Corrected => ("corrected", "derivatives explain much of the loss"),
            Self::SharedDraws => ("score", "the loss varies less within blocks of samples that share their draws"),
            Self::Subspace => ("subspace", "the loss varies along few directions"),
            Self::Terms => ("terms", "each term of the loss depends on only some of the inputs"),
            Self::Outcomes => ("outcomes", "conditions with affine margins explain much of the loss"),
            Self::Crossing => ("crossing", "the boundaries are few"),
            Self::Pathwise => ("pathwise", "neither conditions nor values show a jump"),
        }
    }

    /// The modelled time for one unit of cost.
    fn time(self, run: &Run<'_>, work: &Work) -> f64 {
        match self {
            Self::Score | Self::Corrected => work.sample(),
            // Without pairs, each sample has noise of its own.
            Self::SharedDraws => work.sample() + work.noise() / 2.0,
            // Their algebra takes about as long as the noise.
            Self::Subspace | Self::Terms | Self::Outcomes => work.sample() + work.noise(),
            // Its runs are recorded, and its lanes are not always full.
            Self::Crossing => 3.0 * work.sample() + work.alone() / 4.0,
            Self::Pathwise => work.gradient() / gradient_cost(run),
        }
    }

    /// Whether it can take samples around a rare branch.
    pub fn takes_centers(self) -> bool {
        matches!(self, Self::Score | Self::Corrected)
    }
}

/// An estimator, and its gain in variance at equal cost over `score` on mirrored pairs.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub choice: Choice,
    pub gain: f64,
}

/// What the candidates are judged by.
pub struct Judge<'r, 'a> {
    pub run: &'r Run<'a>,
    pub work: Work,
    /// The cost that is left.
    pub budget: f64,
    /// The mean square of the odd part of the loss.
    pub odd_variance: f64,
}

/// The variance of the values along the survey's circles.
fn value_variance(survey: &Findings) -> f64 {
    // Probes a quarter turn apart are independent.
    let changes = survey.values.windows(4).map(|window| difference(&window[0], &window[3]));
    changes.map(|change| dot(&change, &change)).sum::<f64>() / (2.0 * survey.values.len() as f64)
}

/// The least variance that the jumps on the survey's circles leave, though a few pairs may all have missed them.
pub fn variance_of_jumps(survey: &Findings) -> f64 {
    if survey.has_jumps() { value_variance(survey).min(survey.energy / survey.length) / 4.0 } else { 0.0 }
}

/// Whether the budget would pay for only a few circles. A pilot then says too little about their cost and variance.
pub fn is_dense(survey: &Findings, budget: f64) -> bool {
    survey.cost as f64 / survey.length * TAU > budget / 8.0
}

impl Judge<'_, '_> {
    /// The squared error in `z` that a gain would leave.
    fn variance(&self, gain: f64) -> f64 {
        2.0 * (self.run.dimensions() as f64 + 1.0) * self.odd_variance / self.budget / gain
    }

    /// The candidate that would leave this squared error in `z`.
    fn leaving(&self, choice: Choice, variance: f64) -> Candidate {
        Candidate { choice, gain: if variance > 0.0 { self.variance(1.0) / variance } else { f64::INFINITY } }
    }

    /// The standard error in `z` of a typical entry.
    pub fn std_error(&self, candidate: Candidate) -> f64 {
        (self.variance(candidate.gain) / self.run.dimensions() as f64).sqrt()
    }

    /// Its gain at equal time, less what a pilot's noise may have added.
    fn efficiency(&self, Candidate { choice, gain }: Candidate) -> f64 {
        let margin = match choice {
            // Each circle has draws of its own, so the survey's few may all be far quieter than the rest.
            Choice::Crossing if self.run.is_noisy() => MARGIN_AMONG_DRAWS,
            Choice::Corrected | Choice::Subspace | Choice::Pathwise => MARGIN,
            // These had a trial against the same samples' score. The model of `crossing` errs against it already.
            Choice::Score | Choice::SharedDraws | Choice::Terms | Choice::Outcomes | Choice::Crossing => 1.0,
        };
        gain / margin * self.work.sample() / choice.time(self.run, &self.work)
    }

    pub fn beats(&self, candidate: Candidate, rival: Candidate) -> bool {
        self.efficiency(candidate) > self.efficiency(rival)
    }

    /// Whether Sobol points would take more time than they gain, as for a cheap loss whose draws add to its variance.
    pub fn prefers_pairs(&self) -> bool {
        /// Making them takes this many times as long as making random noise.
        const SOBOL_TIME: f64 = 2.3;
        /// Even with dozens of inputs, they gain about this much at a large cost.
        const LEAST_GAIN: f64 = 1.25;
        let time = (self.work.value() + SOBOL_TIME * self.work.noise()) / self.work.sample();
        self.run.is_noisy()
            && self.run.family().is_symmetric
            && time > sampler_gain(self.run, self.budget).max(LEAST_GAIN)
    }

    pub fn score(&self) -> Candidate {
        Candidate { choice: Choice::Score, gain: sampler_gain(self.run, self.budget) }
    }

    /// How many times less variance is left once the pilot's linear model is subtracted.
    fn linear_gain(&self, pilot: &Pilot, survey: &Findings) -> f64 {
        let left = pilot.residual_variance.max(variance_of_jumps(survey));
        if self.odd_variance > 0.0 { self.odd_variance / left } else { 1.0 }
    }

    pub fn corrected(&self, pilot: &Pilot, survey: &Findings) -> Candidate {
        Candidate { choice: Choice::Corrected, gain: self.score().gain * self.linear_gain(pilot, survey) }
    }

    /// `subspace`, if only this share of a new gradient lies `outside` the span of the pilot's.
    ///
    /// Its standard error is the sum of the leading block's and that of the rest. A reflection in the rest crosses a jump
    /// with a chance that goes with the length of the normal's part there, and so with the root of its share.
    pub fn subspace(&self, pilot: &Pilot, survey: &Findings, outside: Option<f64>) -> Option<Candidate> {
        /// The whole basis leaves about this much of what a few gradients do.
        const LEFT_BY_BASIS: f64 = 0.3;
        /// Above this share, the gradients show no direction that a few more would not leave as well.
        const MOST_OUTSIDE: f64 = 0.5;
        let dimensions = self.run.dimensions();
        let outside = outside.filter(|&share| share < MOST_OUTSIDE)?;
        // The block after the leading one gains little from reflections either.
        let leading = 2.0 * subspace::leading_size(self.run) as f64 / dimensions as f64;
        let error = leading.sqrt() + (LEFT_BY_BASIS * outside.sqrt()).sqrt();
        let basis =
            subspace::pilot_size(self.run, self.budget as u64) as f64 * self.work.gradient() / self.work.sample();
        let gain = self.linear_gain(pilot, survey).max(1.0) / error.powi(2) * self.budget / (self.budget + basis);
        Some(Candidate { choice: Choice::Subspace, gain })
    }

    /// A candidate with the variance of the boundaries that its samples would seldom pass. One that can sample around
    /// them pays for that instead.
    pub fn with_rare_events(&self, candidate: Candidate, inspection: &Inspection) -> Candidate {
        let entries = self.run.dimensions() as f64 / candidate.gain.max(1.0);
        let missed = inspection.missed_by(self.budget, self.std_error(candidate));
        match missed.map(|event| event.variance(self.budget, entries)).sum::<f64>() {
            0.0 => candidate,
            _ if candidate.choice.takes_centers() => {
                Candidate { gain: candidate.gain * (1.0 - MOVED_SHARE), ..candidate }
            }
            added => self.leaving(candidate.choice, self.variance(candidate.gain) + added),
        }
    }

    /// `crossing`, unless the survey speaks against it.
    pub fn crossing(&self, pilot: &Pilot, survey: &Findings) -> Option<Candidate> {
        let variance = crossing::predicted_variance(self.run, survey, pilot.gradient_variance, self.budget);
        (!is_dense(survey, self.budget)).then(|| self.leaving(Choice::Crossing, variance))
    }

    /// `pathwise` or `crossing`, if nothing that the pilot saw speaks against it.
    pub fn by_derivatives(&self, pilot: &Pilot, survey: &Findings, inspection: &Inspection) -> Option<Candidate> {
        if survey.length == 0.0 || survey.hidden_jump.is_some() || survey.unresolved > 0 {
            return None;
        }
        let (candidate, samples) = if inspection.has_jumps {
            (self.crossing(pilot, survey)?, crossing::like_samples(self.budget))
        } else {
            // Where a linear model already leaves nothing but rounding, derivatives could only add a risk.
            let is_explained = pilot.residual_variance <= (ROUNDINGS * f64::EPSILON).powi(2) * pilot.mean_square;
            if is_explained || !inspection.is_complete || pilot.values_outrun_derivatives() {
                return None;
            }
            let samples = self.budget / gradient_cost(self.run);
            let variance = 2.0 * pilot.pair_gradient_variance / sampler_gain(self.run, samples) / samples;
            (self.leaving(Choice::Pathwise, variance), samples)
        };
        inspection.missed_by(samples, self.std_error(candidate)).next().is_none().then_some(candidate)
    }
}
