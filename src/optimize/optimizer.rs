//! The settings of a minimization, and running it.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use mollifier_core::internal::Device;

use super::bounds::Bounds;
use super::checkpoint::Checkpoint;
use super::constraint::Function;
use super::goal::Goal;
use super::options::{Method, Options};
use super::state::State;
use super::{Constraint, Minimum, OnFailure, Schedule, Step, Stop};
use crate::{Best, Error, Loss, Result, Smoothing};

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
    pub(super) integrality: Option<Vec<bool>>,
    pub(super) goal: Goal,
    pub(super) checkpoint: Option<PathBuf>,
}

impl Optimizer {
    /// The default, which needs no tuning. σ only says how the inputs' scales compare, and where to begin.
    ///
    /// It shares the budget between [CMA-ES](Self::cma_es), the [descent](Self::descent) and a quasi-Newton polish, by
    /// the progress that each makes. [`Minimum::found_by`] says which one found the result.
    ///
    /// Without noise, whichever of the first two had the better point at equal effort gets 97% of their share. For the
    /// first 5% of the budget that is the descent if there are more than 40 inputs, and else CMA-ES. With noise, fresh
    /// draws at their points decide after each tenth of the budget. The polish gets 10% to 80%, by its recent gain. It
    /// begins from the start, from a record, or from the best of a cloud about the record.
    ///
    /// For a loss on a GPU, for noise that is not Gaussian, and for an estimator other than `auto`, it is the descent
    /// alone.
    pub fn adaptive() -> Self {
        Self::default()
    }

    /// CMA-ES alone, with restarts. It uses only the loss's values, and no estimator.
    ///
    /// | Part | What it does |
    /// |---|---|
    /// | updates | They are active, and each input's scale learns faster than the correlations (dd-CMA). |
    /// | many inputs | With n > 24 it keeps only the diagonal, unless the budget is at least 5n² and a sample's own work is below the loss's. |
    /// | restarts | Generations double, and small ones between them get a sixth of the cost (BIPOP). A run also ends once it is unlikely to beat the record. |
    /// | a surrogate | Once a fitted quadratic orders the latest values as they are, it ranks the rest of a generation, and its minimum is tried (lq-CMA-ES). There is none under noise or constraints. |
    /// | bounds | A sample outside is evaluated at the nearest point inside, and ranked with a penalty. |
    /// | constraints | Samples are ranked by an augmented Lagrangian. |
    /// | noise | A generation shares its random numbers. Where repeats with others change the order, generations grow, the Gaussian stops shrinking, and its means are averaged. |
    /// | a flat loss | The scale doubles until something changes. |
    pub fn cma_es() -> Self {
        Self::default().with(|options| options.method = Method::CmaEs)
    }

    /// Descent on the estimator's gradients alone. It sets its steps, its σ and its samples from their error bars.
    ///
    /// | Part | What it does |
    /// |---|---|
    /// | the step | It is Adam's, from about σ down to a hundredth of that. An input's step grows while its slope keeps a sign beyond its error bar. |
    /// | σ | It starts at twice the given one. It narrows by a factor of 4.5 if the error bars grow as 1/σ, and of 55 if they do not grow. It widens while all samples are equal. |
    /// | the samples | They are those of 150 steps, or of up to 600 while the gradients are clear. A budget beyond 20,000 buys more steps and more samples alike, and narrows σ further. |
    /// | the estimator | `auto` keeps its choice and its basis, and gets a larger step now and then to choose again. |
    /// | constraints | Each step is projected onto the linearized constraints. |
    /// | failures | An infeasible sample counts as a little worse than the step's worst, and a skipped one takes its pair's value. From an infeasible point it goes halfway back. |
    pub fn descent() -> Self {
        Self::default().with(|options| options.method = Method::Descent)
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
    /// [`iterations`](Self::iterations) or a [`time_limit`](Self::time_limit) are set.
    pub fn budget(self, cost: u64) -> Self {
        self.with(|options| options.budget = Some(cost))
    }

    /// The most steps to take.
    pub fn iterations(self, iterations: u64) -> Self {
        self.with(|options| options.iterations = Some(iterations))
    }

    /// The most time to take. The search paces itself to end by then, but finishes a step that it has begun.
    ///
    /// The steps then depend on the clock, so a seed no longer fixes the result.
    pub fn time_limit(self, limit: Duration) -> Self {
        self.with(|options| options.time_limit = Some(limit.as_secs_f64()))
    }

    /// About how long one evaluation takes. The search keeps its own work below that of the loss, so it fits more models
    /// for a slow one, and needs fewer evaluations.
    ///
    /// By default the time comes from a model of the program, or is taken to be 20 µs if the loss is not one.
    pub fn evaluation_time(self, time: Duration) -> Self {
        self.with(|options| options.evaluation_time = Some(time.as_secs_f64()))
    }

    /// Adds a condition that the result must meet. The start need not, and the loss is also called where it does not
    /// hold. [`Minimum::constraints`] says how well each is met.
    pub fn constraint(mut self, constraint: Constraint) -> Self {
        self.goal.constraints.push(constraint);
        self
    }

    /// Minimizes a smooth function of the means of the loss's outputs, in place of the mean of the first one.
    ///
    /// ```
    /// use mollifier::{Noisy, Optimizer, Smoothing, Stream};
    ///
    /// // A normal law with the moments 1 and 5 has the mean 1 and the deviation 2.
    /// let moments = Noisy::new(|x: &[f64], stream: &mut Stream| {
    ///     let draw = x[0] + x[1] * stream.normal();
    ///     [draw, draw * draw]
    /// });
    /// let fit = Optimizer::adaptive().of_means(|means| (means[0] - 1.0).powi(2) + (means[1] - 5.0).powi(2) / 9.0);
    /// let minimum = fit.minimize(&Smoothing::gaussian(0.3), &moments, &[0.0, 1.0])?;
    /// assert!((minimum.x[0] - 1.0).abs() < 0.2 && (minimum.x[1] - 2.0).abs() < 0.2);
    /// # Ok::<(), mollifier::Error>(())
    /// ```
    pub fn of_means(mut self, loss: impl Fn(&[f64]) -> f64 + Send + Sync + 'static) -> Self {
        self.goal.of_means = Some(Function::scalar(loss));
        self
    }

    /// Which inputs are whole numbers: one flag for all, or one for each. The loss gets only whole numbers within the
    /// bounds there, and the start is rounded to them.
    pub fn integrality(self, is_integer: &[bool]) -> Self {
        Self { integrality: Some(is_integer.to_vec()), ..self }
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

    /// Minimizes `loss` from `start`. A loss of +∞ means that the point is infeasible. It may have several outputs only
    /// if a [constraint](Self::constraint) or a [function](Self::of_means) takes their means.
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
        let device = Device::new(loss, smoothing.parts().settings);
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
        let last = minimum.history.last().filter(|step| step.best.is_some() && self.options.method.rate().is_some());
        last.map_or(minimum.loss, |step| step.loss)
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub(crate) fn check(&self, start: &[f64]) -> Result<()> {
        self.options.check()?;
        if self.options.stays_inside && self.bounds.is_none() {
            return Err(Error::invalid("staying inside", "needs bounds"));
        }
        if self.options.method.rate().is_some() && !self.goal.is_plain() {
            let reason = "cannot be done by Adam or SGD; use the adaptive method or the descent";
            return Err(Error::unsupported("meeting constraints, or minimizing a function of means,", reason));
        }
        self.box_around(start).map(drop)
    }

    pub(super) fn box_around(&self, start: &[f64]) -> Result<Bounds> {
        Bounds::new(self.bounds.as_deref(), start)?.with_integers(self.integrality.as_deref())
    }
}
