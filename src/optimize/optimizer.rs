//! The settings of a minimization, and running it.

use std::ops::ControlFlow;
use std::path::PathBuf;

use mollifier_core::internal::Device;
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::checkpoint::Checkpoint;
use super::state::State;
use super::{Minimum, OnFailure, Schedule, Step, Stop};
use crate::{Best, Error, Loss, Result, Smoothing};

pub(super) const DEFAULT_BUDGET: u64 = 20_000;
const LEAST_BUDGET: u64 = 16;

/// Minimizes `loss` from `start` with [`Optimizer::adaptive`], at a cost of 20,000.
///
/// ```
/// let stairs = |x: &[f64]| (x[0] - 3.0).abs().floor() + (x[1] + 1.0).powi(2);
/// let minimum = mollifier::minimize(&mollifier::Smoothing::gaussian(0.1), &stairs, &[-4.0, 2.0])?;
/// assert!(minimum.loss < 1e-6 && (minimum.x[0] - 3.0).abs() < 1.0);
/// # Ok::<(), mollifier::Error>(())
/// ```
pub fn minimize(smoothing: &Smoothing, loss: &dyn Loss, start: &[f64]) -> Result<Minimum> {
    Optimizer::adaptive().minimize(smoothing, loss, start)
}

/// How to minimize a loss. Settings are checked when they are used.
///
/// The [`Smoothing`] beside it gives σ, the estimator, the samples of one step, the seed and the threads.
#[derive(Clone, Debug, Default)]
pub struct Optimizer {
    pub(super) options: Options,
    pub(super) bounds: Option<Vec<[f64; 2]>>,
    pub(super) checkpoint: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Method {
    #[default]
    Adaptive,
    Adam {
        rate: f64,
    },
    Sgd {
        rate: f64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Options {
    pub method: Method,
    pub momentum: Option<f64>,
    pub square_decay: Option<f64>,
    pub clip: Option<f64>,
    pub rate_schedule: Option<Schedule>,
    pub sigma_schedule: Option<Schedule>,
    pub budget: Option<u64>,
    pub iterations: Option<u64>,
    pub stays_inside: bool,
    pub is_relative: bool,
    #[serde(default)]
    pub on_failure: OnFailure,
}

impl Optimizer {
    /// The default, which needs no tuning. σ only says how the inputs' scales compare, and where to begin.
    ///
    /// The noise's mean, scale and shape follow the natural gradient of the smoothed ranks of the loss, from σ and from
    /// wide noise side by side, and restart when they have settled. If the loss has derivatives, quasi-Newton descents
    /// run beside that for as long as they really lower the loss.
    ///
    /// For a loss that draws random numbers or is on a GPU, for noise that is not Gaussian, and for an estimator other
    /// than `auto`, it is Adam on the estimator's gradient alone, with a rate and a σ that tune themselves.
    pub fn adaptive() -> Self {
        Self::default()
    }

    /// Adam, whose steps move each input by about `rate`.
    pub fn adam(rate: f64) -> Self {
        Self::default().with(|options| options.method = Method::Adam { rate })
    }

    /// Gradient descent with momentum: `v ← momentum·v + g`, `x ← x − rate·v`.
    pub fn sgd(rate: f64) -> Self {
        Self::default().with(|options| options.method = Method::Sgd { rate })
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Multiplies the rate of Adam or SGD by each input's σ, for inputs whose scales differ.
    pub fn relative_to_sigma(self) -> Self {
        self.with(|options| options.is_relative = true)
    }

    /// The momentum of SGD, or Adam's β₁; 0.9 by default.
    pub fn momentum(self, momentum: f64) -> Self {
        self.with(|options| options.momentum = Some(momentum))
    }

    /// Adam's β₂, the decay of its mean square; 0.99 by default.
    pub fn square_decay(self, decay: f64) -> Self {
        self.with(|options| options.square_decay = Some(decay))
    }

    /// Shortens any gradient that is longer than `length`, for Adam and SGD.
    pub fn clip(self, length: f64) -> Self {
        self.with(|options| options.clip = Some(length))
    }

    /// A factor on the rate of Adam or SGD; 1 throughout by default.
    pub fn rate_schedule(self, schedule: Schedule) -> Self {
        self.with(|options| options.rate_schedule = Some(schedule))
    }

    /// A factor on σ, for Adam and SGD; 1 throughout by default.
    pub fn sigma_schedule(self, schedule: Schedule) -> Self {
        self.with(|options| options.sigma_schedule = Some(schedule))
    }

    /// The most that it may cost in all: evaluations, plus 3 for each gradient. It is 20,000, unless the
    /// [`iterations`](Self::iterations) are set.
    pub fn budget(self, cost: u64) -> Self {
        self.with(|options| options.budget = Some(cost))
    }

    /// The most steps to take.
    pub fn iterations(self, iterations: u64) -> Self {
        self.with(|options| options.iterations = Some(iterations))
    }

    /// The least and the greatest value: one pair for all inputs, or one for each. An end may be infinite.
    ///
    /// The search and its result stay within them. An estimator's samples may not: see
    /// [`stay_inside`](Self::stay_inside).
    pub fn bounds(self, bounds: &[[f64; 2]]) -> Self {
        Self { bounds: Some(bounds.to_vec()), ..self }
    }

    /// Never calls the loss outside the bounds. A sample outside them takes the value of the nearest point inside.
    /// That rules out the `crossing` estimator.
    pub fn stay_inside(self) -> Self {
        self.with(|options| options.stays_inside = true)
    }

    /// What to do when the loss gives NaN or −∞, or returns an error; by default, to end with an error.
    ///
    /// ```
    /// use mollifier::{OnFailure, Optimizer, Smoothing};
    ///
    /// let root = |x: &[f64]| (x[0].sqrt() - 1.0).powi(2);
    /// let smoothing = Smoothing::gaussian(1.0);
    /// let error = Optimizer::adaptive().minimize(&smoothing, &root, &[4.0]).unwrap_err();
    /// assert!(error.best().is_some_and(|best| best.loss < 1.0));
    ///
    /// let minimum = Optimizer::adaptive().on_failure(OnFailure::Worst).minimize(&smoothing, &root, &[4.0])?;
    /// assert!((minimum.x[0] - 1.0).abs() < 1e-6);
    /// # Ok::<(), mollifier::Error>(())
    /// ```
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        self.with(|options| options.on_failure = on_failure)
    }

    /// Saves the minimization to this file about once a second and when it ends, even by an error, and goes on from the
    /// file if it exists. The result is that of a run without a break. With a larger budget or more iterations, a run
    /// that had ended goes on too.
    ///
    /// A file from other settings, another start or another loss is refused. To check the loss, a few saved points are
    /// evaluated again, which is not counted.
    pub fn checkpoint(self, path: impl Into<PathBuf>) -> Self {
        Self { checkpoint: Some(path.into()), ..self }
    }

    /// Minimizes `loss`, which must have one output, from `start`. A loss of +∞ means that the point is infeasible.
    ///
    /// An error carries the [best point so far](Error::best).
    pub fn minimize(&self, smoothing: &Smoothing, loss: &dyn Loss, start: &[f64]) -> Result<Minimum> {
        self.minimize_with(smoothing, loss, start, |_| ControlFlow::Continue(()))
    }

    /// [`minimize`](Self::minimize) with a callback after each step, which ends the search by returning `Break`.
    pub fn minimize_with(
        &self,
        smoothing: &Smoothing,
        loss: &dyn Loss,
        start: &[f64],
        watch: impl FnMut(&Step) -> ControlFlow<()>,
    ) -> Result<Minimum> {
        self.minimize_keeping(smoothing, loss, start, watch, &mut None)
    }

    /// [`minimize_with`](Self::minimize_with) that also leaves the best point of any error in `best`, since
    /// [`Error::Cancelled`] cannot carry it.
    #[doc(hidden)]
    pub fn minimize_keeping(
        &self,
        smoothing: &Smoothing,
        loss: &dyn Loss,
        start: &[f64],
        mut watch: impl FnMut(&Step) -> ControlFlow<()>,
        best: &mut Option<Best>,
    ) -> Result<Minimum> {
        let mut checkpoint = Checkpoint::new(self.checkpoint.as_deref(), smoothing);
        let device = Device::new(loss, smoothing.parts().1);
        let mut state = checkpoint.resume(State::new(self, smoothing, device, start)?, device)?;
        let mut is_stopped = false;
        let error = loop {
            if let Some(minimum) = state.minimum() {
                *best = state.best_so_far();
                return state.need_finite(minimum);
            }
            let stops = match state.advance(smoothing, device) {
                Ok(step) => step.is_some_and(|step| watch(step).is_break()),
                Err(error) => {
                    if !is_stopped && state.iterations() > 0 {
                        // If the file cannot be written either, the first error is the one to report.
                        checkpoint.write(&state).ok();
                    }
                    break error;
                }
            };
            // The file keeps the state from before a stop, so that the next run goes on from there.
            if !is_stopped
                && (stops || state.is_done() || checkpoint.is_due())
                && let Err(error) = checkpoint.write(&state)
            {
                break error;
            }
            if stops {
                state.halt(Stop::Requested);
                is_stopped = true;
            }
        };
        *best = state.best_so_far();
        Err(error.with_best(best.clone()))
    }

    /// How much of the budget or of the iterations was used by the end of `step`, from 0 to 1.
    pub fn progress(&self, step: &Step) -> f64 {
        self.options.progress(step.cost, step.iteration)
    }

    /// The loss where a run ended. The last step of a search that restarts, or a single draw, would say nothing.
    pub(crate) fn last_loss(&self, minimum: &Minimum) -> f64 {
        let last = minimum.history.last().filter(|step| step.best.is_some() && self.options.method != Method::Adaptive);
        last.map_or(minimum.loss, |step| step.loss)
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub(crate) fn check(&self, start: &[f64]) -> Result<()> {
        let Options { method, momentum, square_decay, clip, rate_schedule, sigma_schedule, .. } = self.options;
        let rate = if let Method::Adam { rate } | Method::Sgd { rate } = method { Some(rate) } else { None };
        for (name, number) in [("the rate", rate), ("clip", clip)] {
            if let Some(bad) = number.filter(|number| !(number.is_finite() && *number > 0.0)) {
                return Err(Error::invalid(name, format!("must be positive and finite, but is {bad}")));
            }
        }
        for (name, number) in [("momentum", momentum), ("square_decay", square_decay)] {
            if let Some(bad) = number.filter(|number| !(0.0..1.0).contains(number)) {
                return Err(Error::invalid(name, format!("must be at least 0 and below 1, but is {bad}")));
            }
        }
        rate_schedule.map_or(Ok(()), |schedule| schedule.check("the rate's schedule"))?;
        sigma_schedule.map_or(Ok(()), |schedule| schedule.check("sigma's schedule"))?;
        if square_decay.is_some() && !matches!(method, Method::Adam { .. }) {
            return Err(Error::invalid("square_decay", "applies only to Adam"));
        }
        let is_tuned =
            momentum.or(clip).is_some() || self.options.is_relative || rate_schedule.or(sigma_schedule).is_some();
        if is_tuned && rate.is_none() {
            let problem = "apply only to Adam and SGD; the adaptive method tunes itself";
            return Err(Error::invalid("rates, momentum, clipping and schedules", problem));
        }
        if self.options.stays_inside && self.bounds.is_none() {
            return Err(Error::invalid("staying inside", "needs bounds"));
        }
        if self.options.iterations == Some(0) {
            return Err(Error::invalid("iterations", "must be at least 1"));
        }
        if let budget @ ..LEAST_BUDGET = self.options.budget() {
            return Err(Error::invalid("the budget", format!("must be at least {LEAST_BUDGET}, but is {budget}")));
        }
        Bounds::new(self.bounds.as_deref(), start).map(drop)
    }
}

impl Options {
    pub fn budget(&self) -> u64 {
        self.budget.unwrap_or(if self.iterations.is_some() { u64::MAX } else { DEFAULT_BUDGET })
    }

    pub fn progress(&self, cost: u64, iterations: u64) -> f64 {
        let of_iterations = self.iterations.map_or(0.0, |most| iterations as f64 / most as f64);
        of_iterations.max(cost as f64 / self.budget() as f64).min(1.0)
    }
}
