//! Steps along an estimator's gradient: Adam, SGD, and Adam that tunes itself.

use mollifier_core::internal::{Reading, listed};
use mollifier_estimators::vector::norm;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::failures::OnFailure;
use super::optimizer::{DEFAULT_BUDGET, Method, Options};
use super::outliers::Outliers;
use super::probe::{Probe, Visit, evaluate};
use super::safeguard::Incidents;
use super::{Schedule, repair};
use crate::estimators::{Crossing, Estimator, Score};
use crate::{Error, Estimate, Result, Warning};

/// Unless the samples are given, the default budget is cut into about this many steps.
const STEPS: u64 = 150;
/// The cost of a step when there are iterations, but no budget and no samples.
const STEP_COST: u64 = 128;
const MOST_STEP_COST: u64 = 1 << 24;
const MOST_GAIN: f64 = 1e6;
/// The self-tuned σ ends this power of the [`depth`] below a quarter, and so as the cube root of the budget. Any
/// faster, and noise that pairs do not share would outgrow what the samples gain.
const NARROWING: f64 = 2.0 / 3.0;
/// It narrows by no more than this, to keep clear of rounding.
const LEAST_NARROWING: f64 = 0.04;
/// The start is evaluated twice anyway, so a repeat that costs an evaluation waits until this step.
const FIRST_PAID_REPEAT: u64 = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Follower {
    pub x: Vec<f64>,
    velocity: Vec<f64>,
    /// The root of the mean square, since the square itself overflows for a huge loss.
    size: Vec<f64>,
    steps: u64,
    /// The self-tuned rate of each input, in units of its σ.
    gain: Vec<f64>,
    /// The self-tuned factor that widens σ while all samples are the same.
    width: f64,
    pub warnings: Vec<String>,
    /// The last point that had a finite loss.
    #[serde(default)]
    last_feasible: Option<Vec<f64>>,
    /// Whether any infeasible point has been seen.
    #[serde(default)]
    has_met_infeasible: bool,
    /// Whether a recorded run was infeasible or failed. Its value cannot be repaired, so there are no more of them.
    #[serde(default)]
    avoids_recording: bool,
    #[serde(default)]
    pub outliers: Outliers,
}

impl Follower {
    pub fn new(x: &[f64]) -> Self {
        Self {
            x: x.to_vec(),
            velocity: vec![0.0; x.len()],
            size: vec![0.0; x.len()],
            steps: 0,
            gain: vec![1.0; x.len()],
            width: 1.0,
            warnings: Vec::new(),
            last_feasible: None,
            has_met_infeasible: false,
            avoids_recording: false,
            outliers: Outliers::default(),
        }
    }

    /// From a feasible point that took a search to find.
    pub fn after_scouting(x: &[f64]) -> Self {
        Self { last_feasible: Some(x.to_vec()), has_met_infeasible: true, ..Self::new(x) }
    }

    /// Where to end. Near infeasible points, that is the last one known to be feasible.
    pub fn last_point(&self) -> &[f64] {
        self.last_feasible.as_ref().filter(|_| self.has_met_infeasible).unwrap_or(&self.x)
    }

    pub fn step(&mut self, probe: &mut Probe<'_>, options: &Options, progress: f64, depth: f64) -> Result<Visit> {
        let factor = |schedule: Option<Schedule>| schedule.map_or(1.0, |schedule| schedule.at(progress));
        let (rate_factor, sigma_factor) = match options.method {
            Method::Adaptive => {
                let narrowing = depth.powf(-NARROWING * progress).max(LEAST_NARROWING);
                // Narrower noise gives noisier gradients, which get less weight unless their signs agree.
                let rate = Schedule::cosine(1.0, 0.01).at(progress) * narrowing.powi(2) / depth;
                (rate, self.width * narrowing * Schedule::geometric(2.0, 0.25).at(progress))
            }
            _ => (factor(options.rate_schedule), factor(options.sigma_schedule)),
        };
        let value = probe.value(&self.x)?;
        if probe.wants_repeat && probe.best.x == self.x {
            probe.repeated = Some(value);
        } else if probe.wants_repeat && self.steps >= FIRST_PAID_REPEAT {
            probe.repeated = Some(evaluate(probe.smoothing, probe.evaluator(), &probe.best.x, &[probe.stream])?[0]);
        }
        let visit = Visit { candidate: Candidate::new(value, self.x.clone()), sigma_factor };
        // A round of ask and tell is handed out whole, so the estimate is made even at an infeasible point.
        let estimate = self.estimate(probe, options, sigma_factor, depth)?;
        self.has_met_infeasible |= probe.safeguard.incidents().infeasible;
        if value.is_finite() {
            self.last_feasible = Some(self.x.clone());
        }
        match estimate {
            _ if value == f64::INFINITY => self.retreat(probe.best),
            Some(estimate) => self.descend(probe, options, &estimate, rate_factor)?,
            None => self.width = (self.width / 2.0).max(1.0),
        }
        Ok(visit)
    }

    /// Goes halfway back from an infeasible point, and forgets the speed that led there.
    fn retreat(&mut self, best: &Candidate) {
        let feasible = self.last_feasible.as_ref().unwrap_or(&best.x);
        self.x.iter_mut().zip(feasible).for_each(|(x, feasible)| *x = x.midpoint(*feasible));
        self.velocity.fill(0.0);
        self.gain.fill(1.0);
        self.width = 1.0;
    }

    /// One step's estimate, if it has one. Unless the user gave the samples, they are doubled until there are enough.
    fn estimate(
        &mut self,
        probe: &mut Probe<'_>,
        options: &Options,
        factor: f64,
        depth: f64,
    ) -> Result<Option<Estimate>> {
        let (.., estimator, samples) = probe.smoothing.parts();
        let is_crossing = estimator.name() == Crossing.name();
        let mut cost = samples.unwrap_or_else(|| step_cost(options, self.x.len() as u64, depth));
        loop {
            let mut smoothing = probe.smoothing.clone();
            if samples.is_none() {
                smoothing = smoothing.budget(cost);
            }
            if is_crossing && self.avoids_recording {
                smoothing = smoothing.estimator(Score);
            }
            match repair::estimate(probe, smoothing, &self.x, factor, !self.avoids_recording, &mut self.outliers) {
                Err(Error::Invalid { name, .. }) if name == "samples" && samples.is_none() && cost < MOST_STEP_COST => {
                    cost *= 2;
                }
                Err(error @ Error::Loss { .. }) => {
                    let mut reading = probe.meter.reading();
                    let is_tolerated = reading.recorded_infeasible || options.on_failure != OnFailure::Error;
                    if !(reading.recorded && is_tolerated) || reading.is_refused {
                        return Err(error);
                    }
                    // How far the other threads got is chance, so the step counts in full and what it saw is dropped.
                    let cost = cost.min(probe.allowance);
                    *reading = Reading { cost, evaluations: cost, ..Reading::default() };
                    *probe.safeguard.incidents() = Incidents::default();
                    self.avoids_recording = true;
                    if is_crossing {
                        let warning = "`crossing` cannot take an infeasible or failed point, so `score` took over";
                        self.warnings.push(warning.to_owned());
                    }
                    return Ok(None);
                }
                result => return result,
            }
        }
    }

    fn descend(&mut self, probe: &Probe<'_>, options: &Options, estimate: &Estimate, rate_factor: f64) -> Result<()> {
        self.keep(&estimate.warnings);
        let from = listed(&self.x);
        let length = norm(&estimate.gradient);
        let shrink = options.clip.map_or(1.0, |clip| (clip / length).min(1.0));
        let widest =
            probe.bounds.widths(probe.sigma).map_or(MOST_GAIN, |[narrowest, _]| narrowest / 4.0).min(MOST_GAIN);
        let widening = if estimate.warnings.contains(&Warning::Flat) { 2.0 } else { 0.8 };
        self.width = (widening * self.width).min(widest).max(1.0);
        self.steps += 1;
        let momentum = options.momentum.unwrap_or(if let Method::Adaptive = options.method { 0.7 } else { 0.9 });
        for (j, slope) in estimate.gradient.iter().enumerate() {
            // An input that is not perturbed has no derivative unless the loss gives one.
            let slope = if slope.is_nan() { 0.0 } else { shrink * slope };
            let unit = if options.is_relative { probe.sigma[j] } else { 1.0 };
            let change = match options.method {
                Method::Sgd { rate } => {
                    self.velocity[j] = momentum * self.velocity[j] + slope;
                    rate * unit * self.velocity[j]
                }
                Method::Adam { rate } => {
                    rate * unit * self.adam(j, slope, momentum, options.square_decay.unwrap_or(0.99))
                }
                Method::Adaptive => {
                    // A slope that keeps its sign asks for longer steps. Pure noise lowers the gain.
                    let change = if slope * self.velocity[j] > 0.0 { 1.25 } else { 0.5 };
                    self.gain[j] = (self.gain[j] * change).clamp(1.0, MOST_GAIN);
                    self.gain[j].max(self.width) * probe.sigma[j] * self.adam(j, slope, momentum, 0.9)
                }
            };
            let moved = self.x[j] - rate_factor * change;
            if !moved.is_finite() {
                let problem = format!("diverged from {from}; lower the rate, or set a clip or bounds");
                return Err(Error::invalid("the descent", problem));
            }
            self.x[j] = probe.bounds.nearest(j, moved);
        }
        Ok(())
    }

    /// Adam's step for a rate of 1 (Kingma and Ba, 2015). It has no ε, so the loss's unit does not matter.
    fn adam(&mut self, j: usize, slope: f64, momentum: f64, decay: f64) -> f64 {
        self.velocity[j] = momentum * self.velocity[j] + (1.0 - momentum) * slope;
        self.size[j] = (decay.sqrt() * self.size[j]).hypot((1.0 - decay).sqrt() * slope);
        let filled = |decay: f64| 1.0 - decay.powf(self.steps as f64);
        let size = self.size[j] / filled(decay).sqrt();
        if size > 0.0 { self.velocity[j] / filled(momentum) / size } else { 0.0 }
    }

    /// Keeps the warnings that are about the loss or the estimator, and not about one estimate's error bar.
    fn keep(&mut self, warnings: &[Warning]) {
        let lasts = |warning: &&Warning| {
            !matches!(
                warning,
                Warning::Flat
                    | Warning::RareEvents
                    | Warning::RareBranch(_)
                    | Warning::RareBranchAt(_)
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

/// The cost of one estimate, when the user gave no samples.
fn step_cost(options: &Options, inputs: u64, depth: f64) -> u64 {
    let share = match options.budget() {
        u64::MAX => STEP_COST,
        budget => (budget / options.iterations.unwrap_or((STEPS as f64 * depth) as u64)).saturating_sub(1),
    };
    share.max(16).max(inputs.min(8) * 8)
}

/// How many times [`STEPS`] the self-tuned method takes. What a budget has beyond the default goes in equal parts to
/// more steps and to more samples in each.
pub(super) fn depth(options: &Options) -> f64 {
    let depth = match (options.method, options.iterations) {
        (Method::Adaptive, Some(iterations)) => iterations.min(options.budget() / STEP_COST) as f64 / STEPS as f64,
        (Method::Adaptive, None) => (options.budget() as f64 / DEFAULT_BUDGET as f64).sqrt(),
        _ => 1.0,
    };
    depth.max(1.0)
}
