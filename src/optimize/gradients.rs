//! The estimates of a method that follows gradients, and what it remembers between them.

use std::sync::Arc;

use mollifier_core::internal::{Evaluator, Noise, Reading};
use mollifier_estimators::{Memory, Remembering};

use super::candidate::Candidate;
use super::context::StepContext;
use super::failures::OnFailure;
use super::outliers::Outliers;
use super::repair;
use super::safeguard::Incidents;
use crate::estimators::{Auto, Crossing, Estimator, Score};
use crate::{Error, Estimate, Result, Warning};

/// A step's cost is not doubled beyond this, so an estimator that refuses every count of samples gives its error.
const MOST_STEP_COST: u64 = 1 << 24;
/// The noise of an integer input is at least this wide, so that about a tenth of the samples have another value.
const LEAST_INTEGER_SIGMA: f64 = 0.3;

#[derive(Clone, Debug, Default)]
pub(super) struct Gradients {
    pub warnings: Vec<String>,
    /// The last point that had a finite loss.
    pub last_feasible: Option<Vec<f64>>,
    /// Whether any infeasible point has been seen.
    pub has_met_infeasible: bool,
    /// Whether a recorded run was infeasible or failed. Its value cannot be repaired, so there are no more of them.
    pub avoids_recording: bool,
    pub outliers: Outliers,
}

/// One estimate to make.
pub(super) struct Order<'a> {
    pub x: &'a [f64],
    pub sigma_factor: f64,
    /// What it may cost, unless the user gave the samples. It is doubled until the estimator has enough.
    pub cost: &'a mut u64,
    /// What `auto` chose before, if it is to carry that on.
    pub memory: Option<&'a mut Memory>,
    /// For a goal that uses means: the outputs that a skipped and an infeasible sample get.
    pub stand_ins: Option<[&'a [f64]; 2]>,
}

impl Gradients {
    /// At a feasible point that took a search to find.
    pub fn after_scouting(x: &[f64]) -> Self {
        Self { last_feasible: Some(x.to_vec()), has_met_infeasible: true, ..Self::default() }
    }

    /// Where a method that is at `x` should end. Near infeasible points, that is the last one known to be feasible.
    pub fn last_point<'a>(&'a self, x: &'a [f64]) -> &'a [f64] {
        self.last_feasible.as_deref().filter(|_| self.has_met_infeasible).unwrap_or(x)
    }

    /// Takes an infeasible `x` halfway back.
    pub fn retreat(&self, x: &mut [f64], best: &Candidate) {
        let feasible = self.last_feasible.as_ref().unwrap_or(&best.x);
        x.iter_mut().zip(feasible).for_each(|(x, feasible)| *x = x.midpoint(*feasible));
    }

    pub fn all_warnings(&self) -> Vec<String> {
        self.warnings.iter().cloned().chain(self.outliers.warning()).collect()
    }

    /// One step's estimate, if it has one.
    pub fn estimate(&mut self, context: &mut StepContext<'_>, order: Order<'_>) -> Result<Option<Estimate>> {
        let samples = context.samples();
        let is_named = |estimator: &dyn Estimator| context.smoothing.parts().estimator.name() == estimator.name();
        let is_crossing = is_named(&Crossing);
        let memory = order.memory.filter(|_| is_named(&Auto));
        let remembering = Arc::new(Remembering::new(memory.as_deref().cloned().unwrap_or_default()));
        let noise = widened(context, order.sigma_factor);
        let estimate = loop {
            let mut smoothing = context.smoothing.clone().with_noise(noise.clone()).without_tail_probes();
            smoothing = smoothing.seed(context.draws.seed());
            if samples.is_none() {
                smoothing = smoothing.budget(*order.cost);
            }
            if is_crossing && self.avoids_recording {
                smoothing = smoothing.estimator(Score);
            }
            // A second pass over repaired values begins with the same memory, so that it asks for the same points.
            let run = |evaluator: Evaluator<'_>| match memory.as_deref() {
                Some(memory) => {
                    remembering.set_memory(memory.clone());
                    smoothing.clone().estimator(remembering.clone()).estimate_with(evaluator, order.x)
                }
                None => smoothing.estimate_with(evaluator, order.x),
            };
            let inner =
                if self.avoids_recording { context.evaluator().without_conditions() } else { context.evaluator() };
            let estimate = match order.stand_ins {
                // Only sums come back from there.
                _ if inner.fusing_accelerator().is_some() => run(inner).map(Some),
                Some(stand_ins) => repair::estimate_with_stand_ins(&run, inner, stand_ins).map(Some),
                None => repair::estimate(context, &run, inner, order.x, order.sigma_factor, &mut self.outliers),
            };
            match estimate {
                Err(Error::Invalid { name, .. })
                    if name == "samples" && samples.is_none() && *order.cost < MOST_STEP_COST =>
                {
                    *order.cost *= 2;
                }
                Err(error @ Error::Loss { .. }) => {
                    self.stop_recording(context, samples.unwrap_or(*order.cost), is_crossing, error)?;
                    break None;
                }
                estimate => break estimate?,
            }
        };
        if let Some(memory) = memory {
            *memory = remembering.memory();
        }
        self.has_met_infeasible |= context.safeguard.incidents().infeasible;
        if let Some(estimate) = &estimate {
            self.keep(&estimate.warnings);
        }
        Ok(estimate)
    }

    /// Goes on after `error` if it came from a recorded run and may be tolerated.
    fn stop_recording(&mut self, context: &StepContext<'_>, cost: u64, is_crossing: bool, error: Error) -> Result<()> {
        let mut reading = context.meter.reading();
        let is_tolerated = reading.recorded_infeasible || context.options.on_failure != OnFailure::Error;
        if !(reading.recorded && is_tolerated) || reading.is_refused {
            return Err(error);
        }
        // How far the other threads got is chance, so the step counts in full and what it saw is dropped.
        let cost = cost.min(context.pace.allowance);
        *reading = Reading { cost, evaluations: cost, ..Reading::default() };
        *context.safeguard.incidents() = Incidents::default();
        self.avoids_recording = true;
        if is_crossing {
            self.warnings.push("`crossing` cannot take an infeasible or failed point, so `score` took over".to_owned());
        }
        Ok(())
    }

    /// Keeps the warnings that are about the loss or the estimator, and not about one estimate's error bar.
    fn keep(&mut self, warnings: &[Warning]) {
        let lasts = |warning: &&Warning| {
            !matches!(
                warning,
                Warning::Flat
                    | Warning::RareEvents
                    | Warning::RareBranch(_)
                    | Warning::UnrecordedJump
                    | Warning::Rounding
                    | Warning::Unresolved(_)
                    | Warning::ToleranceNotMet(_)
            )
        };
        for warning in warnings.iter().filter(lasts).map(ToString::to_string) {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }
}

/// The σ of one input in a step whose noise is `factor` times as wide as the given one.
pub(super) fn sigma_at(context: &StepContext<'_>, input: usize, factor: f64) -> f64 {
    let sigma = factor * context.sigma[input];
    if sigma > 0.0 && context.bounds.is_integer(input) { sigma.max(LEAST_INTEGER_SIGMA) } else { sigma }
}

fn widened(context: &StepContext<'_>, factor: f64) -> Noise {
    let sigma = || (0..context.sigma.len()).map(|j| sigma_at(context, j, factor));
    match context.smoothing.parts().noise {
        noise if context.bounds.integers.is_empty() => noise.scaled(factor),
        Noise::Independent(family, _) => Noise::Independent(family, sigma().collect::<Vec<f64>>().into()),
        Noise::Correlated(covariance) => {
            let ratio = |(wide, &given): (f64, &f64)| if given > 0.0 { wide / given } else { 0.0 };
            let ratios: Vec<f64> = sigma().zip(context.sigma).map(ratio).collect();
            let products = ratios.iter().flat_map(|row| ratios.iter().map(move |column| row * column));
            Noise::Correlated(covariance.iter().zip(products).map(|(entry, product)| entry * product).collect())
        }
    }
}
