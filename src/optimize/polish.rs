//! A quasi-Newton polish of one point, which ends as soon as it stops lowering the real loss.
//!
//! It is L-BFGS (Nocedal, 1980) with steps projected onto the bounds, in units of each input's σ. The gradient is the
//! loss's own, or else comes from differences.

use mollifier_core::internal::cost_of;
use mollifier_estimators::vector::{add_scaled, difference, dot, norm};

use super::candidate::Candidate;
use super::context::{StepContext, Visit, is_negligible};
use super::work::PRODUCT;
use crate::Result;

/// The most steps whose curvature is remembered. With many inputs it is fewer, but at least the second.
const MEMORY: [usize; 2] = [100, 10];
/// Nor are there more than this for each input, since older ones say nothing new.
const MEMORY_PER_INPUT: usize = 5;
/// The numbers that those steps may hold, and copy at each step.
const MOST_REMEMBERED: usize = 4096;
/// A polish is given up if this many steps at its pace would not reach the record.
const STEPS_TO_CATCH_UP: f64 = 20.0;
/// The most points that one line search tries.
const TRIALS: u32 = 8;
/// A line search ends at a better point if the least of its parabola is within this factor of it.
const NEAR: f64 = 1.25;
/// The step of a central difference, over the cube root of the rounding. It is far below the usual one, since the
/// curvature of a loss with fine ripples or a kink changes quickly near its minimum.
const CENTRAL_STEP: f64 = 2e-4;
/// Differences become central once a step is shorter than this many of theirs.
const SHORT_STEP: f64 = 1e5;
/// The longest step in units of σ, so that a loss without a minimum does not overflow.
const LONGEST: f64 = 1e9;

#[derive(Clone, Debug)]
pub(super) struct Polish {
    pub at: Candidate,
    /// The last step, and the gradient before it. Both are empty at first.
    pub last: [Vec<f64>; 2],
    /// Recent steps, and the change of the gradient over each, from the newest.
    pub pairs: Vec<[Vec<f64>; 2]>,
    /// The length of a step while no curvature is known.
    pub length: f64,
    pub line: Option<Line>,
    /// Whether differences are central, as they are once one-sided ones have led nowhere.
    pub is_central: bool,
    /// A running mean of what a step gains, and the sum of it.
    pub pace: f64,
    pub gained: f64,
    pub steps: u32,
    pub is_stuck: bool,
}

/// A line search in progress.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub gradient: Vec<f64>,
    pub direction: Vec<f64>,
    /// The multiple of the direction to try next.
    pub reach: f64,
    pub trials: u32,
    /// The best point on it, if any was better than its origin.
    pub best: Option<Candidate>,
}

/// Whether the loss's own derivatives are those of what is minimized.
pub(super) fn has_derivatives(context: &StepContext<'_>) -> bool {
    context.evaluator().offers().gradients && context.goal.is_plain()
}

/// The most that one step costs, for so many inputs that it may move.
pub(super) fn step_cost(has_derivatives: bool, inputs: usize) -> u64 {
    if has_derivatives { cost_of(1, 1) + u64::from(TRIALS) + 1 } else { 2 * inputs as u64 }
}

/// The inputs that it may move.
pub(super) fn continuous(sigma: &[f64], bounds: &super::bounds::Bounds) -> Vec<usize> {
    (0..sigma.len()).filter(|&j| sigma[j] > 0.0 && !bounds.is_integer(j)).collect()
}

impl Polish {
    pub fn new(at: Candidate) -> Self {
        Self {
            is_stuck: !at.loss.is_finite(),
            at,
            last: Default::default(),
            pairs: Vec::new(),
            length: 1.0,
            line: None,
            is_central: false,
            pace: 0.0,
            gained: 0.0,
            steps: 0,
        }
    }

    /// Its own work for each step.
    pub fn work(&self) -> f64 {
        PRODUCT * (12 * (self.pairs.len() + 4) * self.at.x.len()) as f64
    }

    /// Takes a gradient or tries a point. A loss with derivatives is never asked and told, so it does both at once.
    pub fn step(&mut self, context: &mut StepContext<'_>) -> Result<Visit> {
        let has_derivatives = has_derivatives(context);
        if let Some(line) = self.line.take() {
            self.try_point(context, line)?;
        } else {
            let gradient = if has_derivatives { context.derivative(&self.at.x)? } else { self.differences(context)? };
            self.aim(context, gradient);
        }
        while has_derivatives && let Some(line) = self.line.take() {
            self.try_point(context, line)?;
        }
        let best = self.line.as_ref().and_then(|line| line.best.clone());
        Ok(Visit { candidate: best.unwrap_or_else(|| self.at.clone()), sigma_factor: 0.0 })
    }

    /// Whether going on is unlikely to beat `record`, the least loss that anything has found.
    pub fn has_settled(&self, record: f64) -> bool {
        let is_behind = self.at.loss - STEPS_TO_CATCH_UP * self.pace > record;
        let is_slow = is_behind || is_negligible(self.pace, self.at.loss, self.gained);
        self.is_stuck || (self.line.is_none() && self.steps >= 2 && is_slow)
    }

    /// The gradient from differences, unless some are not finite.
    fn differences(&self, context: &mut StepContext<'_>) -> Result<Option<Vec<f64>>> {
        let x = &self.at.x;
        let inputs = continuous(context.sigma, context.bounds);
        let relative = if self.is_central { CENTRAL_STEP * context.epsilon().cbrt() } else { context.epsilon().sqrt() };
        let mut points = Vec::new();
        let mut spans = Vec::new();
        for &j in &inputs {
            let step = relative * x[j].abs().max(context.sigma[j]);
            let [above, below] = [step, -step].map(|step| context.bounds.nearest(j, x[j] + step));
            let ends = match self.is_central {
                true => [above, below],
                false if above - x[j] >= (x[j] - below) / 2.0 => [above, x[j]],
                false => [below, x[j]],
            };
            for &end in &ends[..1 + usize::from(self.is_central)] {
                points.extend(x[..j].iter().chain(&[end]).chain(&x[j + 1..]));
            }
            spans.push(ends[0] - ends[1]);
        }
        let losses: Vec<f64> =
            context.assess(&points)?.iter().map(|one| one.as_ref().map_or(f64::NAN, |one| one.loss)).collect();
        let mut gradient = vec![0.0; x.len()];
        for ((&j, span), ends) in inputs.iter().zip(spans).zip(losses.chunks(1 + usize::from(self.is_central))) {
            gradient[j] = if span == 0.0 { 0.0 } else { (ends[0] - ends.get(1).unwrap_or(&self.at.loss)) / span };
        }
        Ok(Some(gradient).filter(|gradient| gradient.iter().all(|slope| slope.is_finite())))
    }

    /// Begins a line search, unless the bounds leave nothing of the gradient to follow.
    fn aim(&mut self, context: &StepContext<'_>, gradient: Option<Vec<f64>>) {
        let mut gradient = gradient.unwrap_or_default();
        let is_held: Vec<bool> =
            gradient.iter().enumerate().map(|(j, &slope)| context.bounds.blocks(j, self.at.x[j], slope)).collect();
        for (j, slope) in gradient.iter_mut().enumerate() {
            *slope *= if is_held[j] { 0.0 } else { context.sigma[j] };
        }
        self.is_stuck = !norm(&gradient).is_normal();
        if self.is_stuck {
            return;
        }
        let mut direction = self.direction(&gradient);
        direction.iter_mut().zip(is_held).filter(|(_, is_held)| *is_held).for_each(|(entry, _)| *entry = 0.0);
        self.is_stuck = !direction.iter().all(|entry| entry.is_finite());
        let reach = (LONGEST / norm(&direction)).min(1.0);
        self.line = (!self.is_stuck).then_some(Line { gradient, direction, reach, trials: 0, best: None });
    }

    fn direction(&mut self, gradient: &[f64]) -> Vec<f64> {
        let [step, before] = std::mem::take(&mut self.last);
        let change = difference(gradient, &before);
        if dot(&step, &change) > 1e-8 * norm(&step) * norm(&change) {
            self.pairs.insert(0, [step, change]);
            self.pairs.truncate(
                (MOST_REMEMBERED / gradient.len()).min(MEMORY_PER_INPUT * gradient.len()).clamp(MEMORY[1], MEMORY[0]),
            );
        }
        let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
        let mut shares = Vec::new();
        for [step, change] in &self.pairs {
            shares.push(dot(step, &direction) / dot(step, change));
            add_scaled(&mut direction, -shares[shares.len() - 1], change);
        }
        let flatness = self.pairs.iter().map(|[step, change]| dot(step, change) / dot(change, change));
        let flatness = flatness.reduce(f64::max);
        let scale = flatness.unwrap_or(self.length / norm(gradient));
        direction.iter_mut().for_each(|entry| *entry *= scale);
        for ([step, change], share) in self.pairs.iter().zip(shares).rev() {
            let back = dot(change, &direction) / dot(step, change);
            add_scaled(&mut direction, share - back, step);
        }
        direction
    }

    /// Tries one point of the line. The next is the least of the parabola through it, unless that is about the same.
    fn try_point(&mut self, context: &mut StepContext<'_>, mut line: Line) -> Result<()> {
        let moved =
            |j: usize| context.bounds.nearest(j, self.at.x[j] + line.reach * context.sigma[j] * line.direction[j]);
        let x: Vec<f64> = (0..line.direction.len()).map(moved).collect();
        let trial = context.candidate(&x)?;
        let expected = -line.reach * dot(&line.gradient, &line.direction);
        let bend = trial.loss - self.at.loss + expected;
        let factor = if bend > 0.0 { expected / (2.0 * bend) } else { f64::INFINITY };
        let is_better = trial.loss < line.best.as_ref().unwrap_or(&self.at).loss;
        let is_done = if is_better { (1.0 / NEAR..=NEAR).contains(&factor) } else { line.best.is_some() };
        line.reach *= if is_better { factor.clamp(0.1, 10.0) } else { factor.clamp(0.1, 0.5) };
        line.trials += 1;
        if is_better {
            line.best = Some(trial);
        }
        if !is_done && line.trials < TRIALS && line.reach * norm(&line.direction) <= LONGEST {
            self.line = Some(line);
        } else {
            self.arrive(context, line);
        }
        Ok(())
    }

    fn arrive(&mut self, context: &StepContext<'_>, line: Line) {
        let Some(best) = line.best else {
            self.is_stuck = self.is_central || has_derivatives(context);
            self.is_central = true;
            return;
        };
        let gain = (self.at.loss - best.loss).min(f64::MAX);
        self.pace = if self.steps == 0 { gain } else { self.pace.midpoint(gain) };
        self.gained = (self.gained + gain).min(f64::MAX);
        self.steps = self.steps.saturating_add(1);
        let in_sigmas = |(change, &sigma): (f64, &f64)| if sigma > 0.0 { change / sigma } else { 0.0 };
        let step: Vec<f64> = difference(&best.x, &self.at.x).into_iter().zip(context.sigma).map(in_sigmas).collect();
        // A one-sided difference is wrong by about its own step, which matters once the steps are nearly as short.
        self.is_central |= norm(&step) < SHORT_STEP * context.epsilon().sqrt();
        self.length = 3.0 * norm(&step);
        self.at = best;
        self.last = [step, line.gradient];
    }
}
