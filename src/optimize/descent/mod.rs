//! Descent on an estimator's gradients, with no rate to tune.
//!
//! A step is Adam's, on the gradient of the Lagrangian, with a gain for each input that grows while its slope keeps a
//! sign beyond its error bar. It is then projected onto the linearized constraints, which also gives the multipliers.

mod constrained;
mod projection;
pub(super) mod tracker;
pub(super) mod tuning;

use mollifier_estimators::Memory;
use mollifier_estimators::vector::{add_scaled, norm};
use tracker::Tracker;
use tuning::{MOST_GAIN, Tuning};

use super::candidate::Candidate;
use super::constraint::excess;
use super::context::{StepContext, Visit};
use super::follower::Moments;
use super::goal::Slopes;
use super::gradients::{Gradients, Order, sigma_at};
use super::verdict::Draws;
use crate::estimators::{Auto, Estimator};
use crate::{Error, Estimate, Result, Warning};

/// Adam's `β₁` and `β₂`. A search has some hundred steps, so both forget sooner than with the usual 0.9 and 0.999.
const MOMENTUM: f64 = 0.7;
const SQUARE_DECAY: f64 = 0.9;
/// Where rare values carry the slope, a step that forgot their size would follow the usual values and not the mean. So it
/// is kept until this many steps have met none.
const MEMORY_OF_RARE: u32 = 30;
/// The factors on an input's gain when its slope keeps its sign, and when it does not.
const GAIN_CHANGES: [f64; 2] = [1.25, 0.5];
/// A slope must be this many standard errors for its gain to grow.
const CLEAR: f64 = 1.0;
/// The gain falls below 1 only where a slope of so many standard errors has turned: by this factor, down to the last.
const SURE: f64 = 4.0;
const GAIN_ON_SURE_TURN: f64 = 0.8;
const LEAST_GAIN: f64 = 1e-3;
/// The part of a miss by which the first steps correct the tracked means. Shorter steps correct less, and average more.
const TRACKING: f64 = 0.7;
/// The running mean of the points is over about the last part in this many of the steps.
const AVERAGED_PARTS: f64 = 6.0;
/// For a goal that uses the means of a loss that draws, one part in this many of a step goes to draws at its point.
const CENTER_PARTS: u64 = 3;
/// The weight of one step in the running means of the multipliers and of the constraints' normals.
const SLOW_RATE: f64 = 0.2;
/// A step may be this many times its usual length, or this many σ, in order to meet the constraints.
const REACH: f64 = 2.0;
/// σ stays this many roundings above each input, so that its samples differ.
const RESOLUTION: f64 = 1e3;
/// `auto` gets a step that is large enough to choose if the budget is so many times that, and then again after so many
/// times its cost, or after as much as all steps before.
const CHOICES_IN_BUDGET: f64 = 10.0;
const CHOICE_GAP: u64 = 10;
/// How many of the last points that differ in their integers are kept, for fresh draws to choose from.
const MOST_ROUNDINGS: usize = 4;

#[derive(Clone, Debug)]
pub(super) struct Descent {
    /// Integer inputs are not rounded here.
    pub x: Vec<f64>,
    pub moments: Moments,
    /// The factor on each input's steps.
    pub gains: Vec<f64>,
    pub tuning: Tuning,
    pub gradients: Gradients,
    /// The steps since one had outliers.
    pub quiet_steps: u32,
    pub tracker: Tracker,
    pub multipliers: Vec<f64>,
    /// The running mean of each constrained number's gradient.
    pub normals: Vec<Vec<f64>>,
    /// The running mean of the points, which has less of their noise.
    pub average: Vec<f64>,
    /// The last point with each of the last few values of the integers, from the oldest.
    pub roundings: Vec<Vec<f64>>,
    pub cost: u64,
    /// The choice and the basis of `auto`, and the cost from which on a step may be enlarged for it to choose again.
    pub memory: Memory,
    pub next_choice: u64,
}

/// The gradient of the loss or of a constrained number, and its standard errors.
struct Gradient {
    slopes: Vec<f64>,
    errors: Vec<f64>,
}

impl Gradient {
    /// By the chain rule. An input whose σ is 0 stays fixed, so it has no slope.
    fn new(of: &Slopes, estimate: &Estimate, sigma: &[f64]) -> Self {
        let mut gradient = Self { slopes: of.in_inputs.clone(), errors: vec![0.0; sigma.len()] };
        gradient.slopes.resize(sigma.len(), 0.0);
        let rows = estimate.gradient.chunks(sigma.len()).zip(estimate.std_error.chunks(sigma.len()));
        for (&weight, (slopes, errors)) in of.in_means.iter().zip(rows) {
            gradient.add(weight, slopes, errors);
        }
        for j in (0..sigma.len()).filter(|&j| sigma[j] == 0.0) {
            gradient.slopes[j] = 0.0;
            gradient.errors[j] = 0.0;
        }
        gradient
    }

    fn add(&mut self, weight: f64, slopes: &[f64], errors: &[f64]) {
        add_scaled(&mut self.slopes, weight, slopes);
        self.errors.iter_mut().zip(errors).for_each(|(sum, error)| *sum = sum.hypot(weight * error));
    }
}

impl Descent {
    pub fn new(x: &[f64], gradients: Gradients) -> Self {
        Self {
            x: x.to_vec(),
            moments: Moments::new(x.len()),
            gains: vec![1.0; x.len()],
            tuning: Tuning::new(x.len()),
            gradients,
            quiet_steps: 0,
            tracker: Tracker::default(),
            multipliers: Vec::new(),
            normals: Vec::new(),
            average: x.to_vec(),
            roundings: Vec::new(),
            cost: 0,
            memory: Memory::default(),
            next_choice: 0,
        }
    }

    /// The least that a step costs.
    pub fn least_cost(&self, samples: Option<u64>, draws_at_center: bool) -> u64 {
        let estimate = (self.tuning.overrun * samples.unwrap_or(self.tuning.least_cost) as f64) as u64;
        estimate.saturating_add(2 + if draws_at_center { estimate / (CENTER_PARTS - 1) } else { 0 })
    }

    /// Takes one step. This `share` of the cost that is left is expected to go to the descent.
    pub fn step(&mut self, context: &mut StepContext<'_>, share: f64) -> Result<Visit> {
        let horizon = self.cost as f64 + share * context.pace.left();
        let uses_means = context.goal.uses_means();
        let affordable = (context.pace.allowance.saturating_sub(2) as f64 / self.tuning.overrun) as u64;
        let whole = self.tuning.cost(context, horizon).max(self.cost_of_choice(context, horizon)).min(affordable);
        let count = match context.samples() {
            _ if !(context.is_random && uses_means) => 1,
            Some(samples) => samples / (CENTER_PARTS - 1),
            None => whole / CENTER_PARTS,
        };
        let center = context.bounds.admissible(&self.x);
        let (candidate, draws) = measure(context, &center, count.max(1))?;
        let is_infeasible = candidate.as_ref().is_some_and(|candidate| candidate.loss == f64::INFINITY);
        let candidate = candidate.unwrap_or_else(|| Candidate::untried(&center, context.finder));
        if candidate.loss.is_finite() {
            self.gradients.last_feasible = Some(self.x.clone());
            let annealing = (self.tuning.rate(context, horizon) / self.tuning.flat_width).sqrt().min(1.0);
            let is_other = context.bounds.integers.iter().any(|&j| self.tracker.x.get(j) != Some(&center[j]));
            self.tracker.update(&center, &draws, if is_other { 1.0 } else { TRACKING * annealing });
            self.keep_rounding(context, &center);
        }

        let resolved = |(x, &sigma): (&f64, &f64)| {
            if sigma > 0.0 { RESOLUTION * context.epsilon() * x.abs() / sigma } else { 0.0 }
        };
        let sigma_factor =
            self.x.iter().zip(context.sigma).map(resolved).fold(self.tuning.sigma_factor(self.moments.steps), f64::max);
        let ordered = (whole + 1).saturating_sub(count).max(self.tuning.least_cost);
        let mut cost = ordered;
        let spent = context.meter.reading().cost;
        // A round of ask and tell is handed out whole, so the estimate is made even at an infeasible point.
        let evidence = self.gradients.outliers.variance;
        let estimate = self.estimate(context, sigma_factor, &mut cost)?;
        let is_quiet = self.gradients.outliers.variance == evidence;
        self.quiet_steps = if is_quiet { self.quiet_steps.saturating_add(1) } else { 0 };
        if cost > ordered {
            self.tuning.least_cost = cost;
        }
        let total = context.meter.reading().cost;
        let overrun = total.saturating_sub(spent) as f64 / context.samples().unwrap_or(cost) as f64;
        self.tuning.overrun =
            if self.cost == 0 && context.samples().is_some() { overrun } else { self.tuning.overrun.max(overrun) };
        self.cost += total;
        match estimate {
            _ if is_infeasible => {
                self.gradients.retreat(&mut self.x, context.best);
                self.moments.velocity.fill(0.0);
                self.gains.fill(1.0);
                self.tuning.flat_width = 1.0;
            }
            Some(estimate) if !self.tracker.means.is_empty() => self.descend(context, &center, &estimate, horizon)?,
            _ => self.tuning.flat_width = (self.tuning.flat_width / 2.0).max(1.0),
        }
        let weight = (AVERAGED_PARTS / self.moments.steps.max(1) as f64).min(1.0);
        self.average.iter_mut().zip(&self.x).for_each(|(average, x)| *average += weight * (x - *average));
        Ok(Visit { candidate, sigma_factor })
    }

    /// What a step must cost for `auto` to compare its estimators, if that is due and worth it.
    fn cost_of_choice(&mut self, context: &StepContext<'_>, horizon: f64) -> u64 {
        let offers = context.evaluator().offers();
        let has_choice = offers.gradients
            && !offers.on_gpu
            && context.sigma.len() > 2
            && context.smoothing.parts().estimator.name() == Auto.name();
        let is_worth = |&samples: &u64| {
            has_choice && self.cost >= self.next_choice && horizon >= CHOICES_IN_BUDGET * samples as f64
        };
        let Some(samples) = self.memory.samples_to_choose().filter(is_worth) else { return 0 };
        self.next_choice = self.cost + (CHOICE_GAP * samples).max(self.cost);
        if context.goal.uses_means() { 2 * samples } else { samples + 1 }
    }

    fn keep_rounding(&mut self, context: &StepContext<'_>, center: &[f64]) {
        if !context.bounds.integers.is_empty() {
            self.roundings.retain(|earlier| context.bounds.integers.iter().any(|&j| earlier[j] != center[j]));
            self.roundings.drain(..self.roundings.len().saturating_sub(MOST_ROUNDINGS - 1));
            self.roundings.push(center.to_vec());
        }
    }

    fn estimate(
        &mut self,
        context: &mut StepContext<'_>,
        sigma_factor: f64,
        cost: &mut u64,
    ) -> Result<Option<Estimate>> {
        let mut skipped = self.tracker.means.clone();
        skipped.resize(context.outputs(), 0.0);
        // An infeasible sample is worse by about what σ changes, in the direction in which the loss rises.
        let mut infeasible = skipped.clone();
        if context.goal.uses_means() && !self.tracker.jacobian.is_empty() {
            let spreads = self.spreads(context, sigma_factor);
            let slopes = context.goal.slopes(&self.x, &vec![0.0; self.x.len()], &skipped, &spreads).swap_remove(0);
            for ((value, spread), slope) in infeasible.iter_mut().zip(spreads).zip(slopes.in_means) {
                *value += if slope == 0.0 { 0.0 } else { REACH * spread.copysign(slope) };
            }
        }
        let stand_ins = context.goal.uses_means().then_some([&skipped[..], &infeasible]);
        self.gradients
            .estimate(context, Order { x: &self.x, sigma_factor, cost, memory: Some(&mut self.memory), stand_ins })
    }

    /// By how much each output varies, with the draws and over noise that is `factor` times as wide as σ.
    fn spreads(&self, context: &StepContext<'_>, factor: f64) -> Vec<f64> {
        let spread = |(row, deviation): (&[f64], &f64)| {
            let changes: Vec<f64> =
                row.iter().enumerate().map(|(j, slope)| slope * sigma_at(context, j, factor)).collect();
            norm(&changes).hypot(*deviation).max(f64::MIN_POSITIVE)
        };
        self.tracker.jacobian.chunks(self.x.len()).zip(&self.tracker.deviations).map(spread).collect()
    }

    fn descend(&mut self, context: &StepContext<'_>, center: &[f64], estimate: &Estimate, horizon: f64) -> Result<()> {
        self.tracker.jacobian.clone_from(&estimate.gradient);
        let spreads = self.spreads(context, self.tuning.width);
        let slopes = context.goal.slopes(center, context.sigma, &self.tracker.means, &spreads);
        let mut gradients = slopes.iter().map(|of| Gradient::new(of, estimate, context.sigma));
        let Some(mut lagrangian) = gradients.next() else { return Ok(()) };
        let values = context.goal.values(center, &self.tracker.means);
        self.multipliers.resize(values.len(), 0.0);
        self.normals.resize(values.len(), Vec::new());
        let mut is_lost = false;
        let mut is_blind = false;
        for (i, (Gradient { slopes: fresh, errors }, limits)) in gradients.zip(context.goal.limits()).enumerate() {
            lagrangian.add(self.multipliers[i], &fresh, &errors);
            let violation = excess(values[i], limits).abs();
            if norm(&fresh) == 0.0 && (violation > 0.0 || self.multipliers[i] != 0.0) {
                // Within the spread of one draw, a rare event may just not have come up.
                let spread: f64 =
                    slopes[i + 1].in_means.iter().zip(&self.tracker.deviations).map(|(a, b)| (a * b).abs()).sum();
                is_lost |= violation > if norm(&self.normals[i]) > 0.0 { spread } else { 0.0 };
                is_blind |= spread > 0.0;
            }
            let noise = (norm(&errors) / norm(&fresh)).min(1.0);
            let weight = match [norm(&self.normals[i]), norm(&fresh)] {
                [0.0, _] => 1.0,
                // A normal that faded would call for ever longer steps.
                [_, 0.0] => 0.0,
                _ => 1.0 - (1.0 - SLOW_RATE) * noise,
            };
            self.normals[i].resize(fresh.len(), 0.0);
            self.normals[i].iter_mut().zip(fresh).for_each(|(normal, fresh)| *normal += weight * (fresh - *normal));
        }
        if is_blind && !is_lost {
            self.tuning.note_blindness();
        }

        let in_sigmas =
            |row: &[f64]| row.iter().zip(context.sigma).map(|(entry, sigma)| entry * sigma).collect::<Vec<f64>>();
        let measures = [&in_sigmas(&lagrangian.slopes)[..], &in_sigmas(&lagrangian.errors)];
        self.tuning.observe(context, self.moments.steps, measures, estimate.cost, horizon);
        let rate = self.tuning.rate(context, horizon);
        self.tuning.note_flatness(context, is_lost || estimate.warnings.contains(&Warning::Flat));
        self.moments.steps += 1;
        let has_rare_values = self.gradients.outliers.are_signal() && self.quiet_steps < MEMORY_OF_RARE;
        if has_rare_values {
            self.tuning.thinning = 1.0;
        }
        let mut wanted = vec![0.0; self.x.len()];
        let mut lengths = vec![0.0; self.x.len()];
        let mut sizes = vec![0.0; self.x.len()];
        for (j, (&slope, &error)) in lagrangian.slopes.iter().zip(&lagrangian.errors).enumerate() {
            // The error bar of a step that met none of the rare values knows nothing of them.
            let error = if has_rare_values { error.max(self.moments.size[j]) } else { error };
            self.adapt_gain(j, slope, error, context.bounds.blocks(j, self.x[j], slope));
            if has_rare_values {
                self.gains[j] = self.gains[j].max(1.0);
            }
            let kept = if has_rare_values && self.quiet_steps > 0 { self.moments.size[j] } else { 0.0 };
            let (mean, size) = self.moments.update(j, slope, MOMENTUM, SQUARE_DECAY);
            self.moments.size[j] = self.moments.size[j].max(kept);
            let size = size.max(kept);
            lengths[j] = rate * self.gains[j] * sigma_at(context, j, 1.0);
            sizes[j] = size;
            // Where a constraint that is not met shows no slope, following the loss would only lead further off.
            wanted[j] = if size > 0.0 && !is_lost { -lengths[j] * (mean / size) } else { 0.0 };
        }
        if !values.is_empty() {
            let allowed = self.constrain(context, center, &slopes[1..], [&wanted, &lengths, &sizes]);
            // The loss's slope may never turn. Its gain would then carry each step further across a limit than the last.
            for (gain, (wanted, allowed)) in self.gains.iter_mut().zip(wanted.iter().zip(&allowed)) {
                if wanted * allowed <= 0.0 {
                    *gain = (*gain * GAIN_CHANGES[1]).max(gain.min(1.0));
                }
            }
            wanted = allowed;
        }
        if !wanted.iter().all(|change| change.is_finite()) {
            return Err(Error::invalid("the descent", "met a gradient that is not finite; scale the loss down"));
        }
        self.x
            .iter_mut()
            .zip(wanted)
            .enumerate()
            .for_each(|(j, (x, change))| *x = context.bounds.nearest(j, *x + change));
        Ok(())
    }

    fn adapt_gain(&mut self, j: usize, slope: f64, error: f64, is_held: bool) {
        let is_clear = slope.abs() > CLEAR * error;
        let is_sure = slope.abs() > SURE * error;
        let gain = self.gains[j];
        self.gains[j] = match slope * self.moments.velocity[j] {
            agreement if agreement > 0.0 && is_clear && !is_held => (gain * GAIN_CHANGES[0]).min(MOST_GAIN),
            agreement if agreement > 0.0 => gain,
            agreement if agreement < 0.0 && is_sure => (gain * GAIN_ON_SURE_TURN).max(LEAST_GAIN),
            _ => (gain * GAIN_CHANGES[1]).max(gain.min(1.0)),
        };
    }
}

/// The point with the mean of `count` draws, unless it is skipped, and those draws.
fn measure(context: &mut StepContext<'_>, x: &[f64], count: u64) -> Result<(Option<Candidate>, Draws)> {
    if count == 1 {
        let candidate = context.assess(x)?.pop().flatten();
        let outputs = |one: &Candidate| if one.means.is_empty() { vec![one.loss] } else { one.means.clone() };
        let draws = Draws::new(candidate.as_ref().map(outputs).unwrap_or_default(), context.outputs());
        return Ok((candidate, draws));
    }
    let streams = context.fresh_streams(count as usize);
    let draws = Draws::new(context.draws_at(&[x], &streams)?.concat(), context.outputs());
    Ok((context.judge(x, &draws.means())?, draws))
}
