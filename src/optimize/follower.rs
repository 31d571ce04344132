//! Adam and SGD on an estimator's gradient, at the rates that the user gave.

use mollifier_core::internal::listed;
use mollifier_estimators::vector::norm;

use super::Schedule;
use super::candidate::Candidate;
use super::context::{StepContext, Visit};
use super::gradients::{Gradients, Order};
use super::options::{Method, Options};
use crate::{Error, Estimate, Result};

/// Unless the samples are given, the budget is cut into about this many steps.
const STEPS: u64 = 150;
/// The cost of a step when there are iterations, but no budget and no samples.
pub(super) const STEP_COST: u64 = 128;
/// The start is evaluated twice anyway, so a repeat that costs an evaluation waits until this step.
const FIRST_PAID_REPEAT: u64 = 16;

#[derive(Clone, Debug)]
pub(super) struct Follower {
    pub x: Vec<f64>,
    pub moments: Moments,
    pub gradients: Gradients,
}

/// The running moments of a gradient, as Adam keeps them (Kingma and Ba, 2015).
#[derive(Clone, Debug)]
pub(super) struct Moments {
    pub velocity: Vec<f64>,
    /// The root of the mean square, since the square itself overflows for a huge loss.
    pub size: Vec<f64>,
    pub steps: u64,
}

impl Moments {
    pub fn new(inputs: usize) -> Self {
        Self { velocity: vec![0.0; inputs], size: vec![0.0; inputs], steps: 0 }
    }

    /// Takes one input's slope in the step that was just counted, and gives its mean and its size.
    pub fn update(&mut self, j: usize, slope: f64, momentum: f64, decay: f64) -> (f64, f64) {
        self.velocity[j] = momentum * self.velocity[j] + (1.0 - momentum) * slope;
        self.size[j] = (decay.sqrt() * self.size[j]).hypot((1.0 - decay).sqrt() * slope);
        let filled = |decay: f64| 1.0 - decay.powf(self.steps as f64);
        (self.velocity[j] / filled(momentum), self.size[j] / filled(decay).sqrt())
    }
}

impl Follower {
    pub fn new(x: &[f64], gradients: Gradients) -> Self {
        Self { x: x.to_vec(), moments: Moments::new(x.len()), gradients }
    }

    pub fn step(&mut self, context: &mut StepContext<'_>) -> Result<Visit> {
        let options = context.options;
        let factor = |schedule: Option<Schedule>| schedule.map_or(1.0, |schedule| schedule.at(context.pace.progress));
        let rate_factor = factor(options.rate_schedule);
        let sigma_factor = factor(options.sigma_schedule);
        let center = context.bounds.admissible(&self.x);
        let streams = context.fresh_streams(1);
        let value = context.outputs_at(&center, &streams)?[0];
        if context.wants_repeat && context.best.x == center {
            context.seen.repeated = Some(vec![value]);
        } else if context.wants_repeat && self.moments.steps >= FIRST_PAID_REPEAT {
            context.seen.repeated = Some(context.outputs_at(&context.best.x, &streams)?);
        }
        // A round of ask and tell is handed out whole, so the estimate is made even at an infeasible point.
        let cost = &mut step_cost(context);
        let order = Order { x: &self.x, sigma_factor, cost, memory: None, stand_ins: None };
        let estimate = self.gradients.estimate(context, order)?;
        if value.is_finite() {
            self.gradients.last_feasible = Some(self.x.clone());
        }
        if value == f64::INFINITY {
            self.gradients.retreat(&mut self.x, context.best);
            self.moments.velocity.fill(0.0);
        } else if let Some(estimate) = estimate {
            self.descend(context, options, &estimate, rate_factor)?;
        }
        Ok(Visit { candidate: Candidate::new(value, center, context.finder), sigma_factor })
    }

    fn descend(
        &mut self,
        context: &StepContext<'_>,
        options: &Options,
        estimate: &Estimate,
        rate_factor: f64,
    ) -> Result<()> {
        let from = listed(&self.x);
        let length = norm(&estimate.gradient);
        let shrink = options.clip.map_or(1.0, |clip| (clip / length).min(1.0));
        self.moments.steps += 1;
        let momentum = options.momentum.unwrap_or(0.9);
        let rate = options.method.rate().unwrap_or_default();
        for (j, slope) in estimate.gradient.iter().enumerate() {
            // An input that is not perturbed has no derivative unless the loss gives one.
            let slope = if slope.is_nan() { 0.0 } else { shrink * slope };
            let unit = if options.is_relative { context.sigma[j] } else { 1.0 };
            let direction = if let Method::Sgd { .. } = options.method {
                self.moments.velocity[j] = momentum * self.moments.velocity[j] + slope;
                self.moments.velocity[j]
            } else {
                // There is no ε, so the loss's unit does not matter.
                let (mean, size) = self.moments.update(j, slope, momentum, options.square_decay.unwrap_or(0.99));
                if size > 0.0 { mean / size } else { 0.0 }
            };
            let moved = self.x[j] - rate_factor * (rate * unit * direction);
            if !moved.is_finite() {
                let problem = format!("diverged from {from}; lower the rate, or set a clip or bounds");
                return Err(Error::invalid("the descent", problem));
            }
            self.x[j] = context.bounds.nearest(j, moved);
        }
        Ok(())
    }
}

/// The least cost that an estimate gets.
pub(super) fn least_cost(inputs: usize) -> u64 {
    (inputs as u64 * 8).clamp(16, 64)
}

/// The cost of one estimate, when the user gave no samples.
fn step_cost(context: &StepContext<'_>) -> u64 {
    let options = context.options;
    let budget = if options.time_limit.is_some() { context.pace.horizon } else { options.budget() };
    let share = match budget {
        u64::MAX => STEP_COST,
        budget => (budget / options.iterations.unwrap_or(STEPS)).saturating_sub(1),
    };
    share.max(least_cost(context.sigma.len()))
}
