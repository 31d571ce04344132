//! Which estimator a pilot favours.

use std::f64::consts::TAU;

use mollifier_core::Run;

use crate::conditions::Inspection;
use crate::corrected::Pilot;
use crate::crossing::{self, Findings};
use crate::doubts::ROUNDINGS;
use crate::estimator::gradient_cost;
use crate::vector::{difference, dot};

/// A pilot is small and noisy, so a rival must seem this much better than `score`.
const MARGIN: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Score,
    Corrected,
    Crossing,
    Pathwise,
}

/// An estimator, and the squared error in `z` that it would leave.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub choice: Choice,
    pub variance: f64,
}

impl Candidate {
    /// The standard error in `z` of a typical entry.
    pub fn std_error(self, run: &Run<'_>) -> f64 {
        (self.variance / run.dimensions() as f64).sqrt()
    }
}

/// What the recorded runs of a pilot showed.
pub struct Recorded {
    pub survey: Findings,
    pub inspection: Inspection,
}

/// The variance of the values along the survey's circles.
fn value_variance(survey: &Findings) -> f64 {
    // Probes a quarter turn apart are independent.
    let changes = survey.values.windows(4).map(|window| difference(&window[0], &window[3]));
    changes.map(|change| dot(&change, &change)).sum::<f64>() / (2.0 * survey.values.len() as f64)
}

/// Whether the budget would pay for only a few circles. A pilot then says too little about their cost and variance.
pub fn is_dense(survey: &Findings, budget: f64) -> bool {
    survey.cost as f64 / survey.length * TAU > budget / 8.0
}

/// Evenly spread points gain about this much over mirrored pairs, at a thousand samples.
fn sampler_gain(run: &Run<'_>) -> f64 {
    (12.0 / run.dimensions() as f64).max(1.0)
}

/// The better of `score` and `corrected`, which are unbiased whatever the loss.
pub fn by_values(run: &Run<'_>, pilot: &Pilot, survey: Option<&Findings>, budget: f64) -> Candidate {
    let per_variance = 2.0 * (run.dimensions() as f64 + 1.0) / sampler_gain(run) / budget;
    // A few pairs can all miss a jump that the circles found.
    let jumps = survey.filter(|survey| survey.has_jumps());
    let floor = jumps.map_or(0.0, |survey| value_variance(survey).min(survey.energy / survey.length) / 4.0);
    let score = per_variance * pilot.odd_variance.max(floor);
    let corrected = per_variance * pilot.residual_variance.max(floor);
    if corrected < score / MARGIN {
        Candidate { choice: Choice::Corrected, variance: corrected }
    } else {
        Candidate { choice: Choice::Score, variance: score }
    }
}

/// `pathwise` or `crossing`, if nothing that the pilot saw speaks against it and it promises less error than `rival`.
pub fn by_derivatives(
    run: &Run<'_>,
    pilot: &Pilot,
    Recorded { survey, inspection }: &Recorded,
    budget: f64,
    rival: Candidate,
) -> Option<Candidate> {
    if survey.hidden_jump.is_some() || survey.unresolved > 0 || inspection.has_drawn_conditions() {
        return None;
    }
    let (candidate, samples) = if inspection.has_jumps {
        if is_dense(survey, budget) {
            return None;
        }
        let variance = crossing::predicted_variance(run, survey, pilot.gradient_variance, budget);
        (Candidate { choice: Choice::Crossing, variance }, crossing::like_samples(budget))
    } else {
        // Where a linear model already leaves nothing but rounding, derivatives could only add a risk.
        let is_explained = pilot.residual_variance <= (ROUNDINGS * f64::EPSILON).powi(2) * pilot.mean_square;
        if is_explained || !inspection.is_complete || pilot.values_outrun_derivatives() {
            return None;
        }
        let samples = budget / gradient_cost(run);
        let variance = 2.0 * pilot.pair_gradient_variance / sampler_gain(run) / samples;
        (Candidate { choice: Choice::Pathwise, variance }, samples)
    };
    let misses_an_event = inspection.missed_by(samples, candidate.std_error(run)).next().is_some();
    let to_beat = if rival.choice == Choice::Score { rival.variance / MARGIN } else { rival.variance };
    (!misses_an_event && candidate.variance <= to_beat).then_some(candidate)
}
