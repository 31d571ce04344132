//! The settings of an estimate, and running it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use mollifier_core::internal::{
    Cluster, Device, Evaluator, Executor, Family, Noise, Settings, Threads, evaluate_points,
};
use mollifier_core::{Error, Loss, Precision, Progress, Result, Run, Sampler, Sigma, Warning, Width};

use crate::budget::{draws_budget, filler_samples};
use crate::checks::unless_too_large;
use crate::{Auto, Estimate, Estimator, Pathwise, draws, tolerance};

/// The least at which `auto` makes all its checks in full.
const DEFAULT_SAMPLES: u64 = 1024;
/// The cost that a tolerance may use, unless the user sets one.
const DEFAULT_BUDGET: u64 = 1 << 22;

/// The estimators that need no perturbed input, if the loss draws.
const THROUGH_DRAWS: [&str; 3] = ["auto", "unbiased", "draws"];

#[derive(Clone, Copy, Debug)]
enum Effort {
    Samples(u64),
    Cost(u64),
}

/// How to smooth a loss and estimate its gradient. Settings are checked when they are used.
///
/// ```
/// use mollifier_estimators::Smoothing;
///
/// let step = |x: &[f64]| if x[0] > 0.0 { 1.0 } else { 0.0 };
/// let estimate = Smoothing::gaussian(0.2).samples(4096).estimate(&step, &[0.1])?;
/// // The normal density at 0.1/0.2, over 0.2.
/// assert!((estimate.gradient[0] - 1.760326).abs() < 4.0 * estimate.std_error[0]);
/// # Ok::<(), mollifier_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Smoothing {
    pub(crate) noise: Noise,
    effort: Option<Effort>,
    pub(crate) tolerance: Option<f64>,
    estimator: Arc<dyn Estimator>,
    pub(crate) settings: Settings,
}

/// What a [`Smoothing`] was given.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Parts<'a> {
    pub noise: &'a Noise,
    pub settings: &'a Settings,
    pub estimator: &'a Arc<dyn Estimator>,
    pub samples: Option<u64>,
    /// Whether `samples` is a cost and not a count.
    pub samples_are_cost: bool,
    pub tolerance: Option<f64>,
}

impl Smoothing {
    #[doc(hidden)]
    pub fn new(noise: Noise) -> Self {
        Self { noise, effort: None, tolerance: None, estimator: Arc::new(Auto), settings: Settings::default() }
    }

    /// Independent normal noise, with one standard deviation or one for each input.
    pub fn gaussian(sigma: impl Into<Sigma>) -> Self {
        Self::new(Noise::Independent(Family::GAUSSIAN, sigma.into()))
    }

    /// Normal noise with this covariance matrix, row after row.
    pub fn correlated(covariance: &[f64]) -> Self {
        Self::new(Noise::Correlated(covariance.to_vec()))
    }

    /// Independent standard Gumbel noise times `scale`. It smooths an argmax into a softmax at that temperature.
    pub fn gumbel(scale: impl Into<Sigma>) -> Self {
        Self::new(Noise::Independent(Family::GUMBEL, scale.into()))
    }

    /// Independent standard logistic noise times `scale`. It smooths a step into the sigmoid `1/(1 + exp(−x/scale))`.
    /// Its standard deviation is 1.81 times the scale.
    pub fn logistic(scale: impl Into<Sigma>) -> Self {
        Self::new(Noise::Independent(Family::LOGISTIC, scale.into()))
    }

    /// Independent Laplace noise, whose density falls as `exp(−|x|/scale)`. Its standard deviation is 1.41 times the
    /// scale.
    pub fn laplace(scale: impl Into<Sigma>) -> Self {
        Self::new(Noise::Independent(Family::LAPLACE, scale.into()))
    }

    /// How many points to sample; 1024 by default. For `crossing` and `auto`, and with a tolerance, it bounds the cost.
    pub fn samples(self, samples: u64) -> Self {
        Self { effort: Some(Effort::Samples(samples)), ..self }
    }

    /// Takes as many samples as this cost pays for, in place of [`samples`](Self::samples).
    pub fn budget(self, cost: u64) -> Self {
        Self { effort: Some(Effort::Cost(cost)), ..self }
    }

    /// Samples until [`Estimate::relative_error`] is below this, or the budget is spent: by default a cost of 2²².
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The estimator; [`Auto`] by default.
    pub fn estimator(self, estimator: impl Estimator + 'static) -> Self {
        Self { estimator: Arc::new(estimator), ..self }
    }

    /// The sampler; by default the best for the number of inputs and samples.
    pub fn sampler(mut self, sampler: Sampler) -> Self {
        self.settings.sampler = Some(sampler);
        self
    }

    /// The seed; 0 by default. It fixes every bit of the result, whatever the threads and the CPU's width.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The most threads to use; by default those of the current rayon pool. Small jobs stay on the calling thread.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = Threads::Count(threads);
        self
    }

    /// Takes the threads from this pool, in place of [`threads`](Self::threads).
    pub fn pool(mut self, pool: Arc<rayon::ThreadPool>) -> Self {
        self.settings.threads = Threads::Pool(pool);
        self
    }

    /// The floats that the loss computes with; `f64` by default.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.settings.precision = precision;
        self
    }

    /// The instructions that a loss under `#[branchy]` runs on; by default the widest that the CPU has.
    pub fn width(mut self, width: Width) -> Self {
        self.settings.width = width;
        self
    }

    /// How often a sample-dependent loop under `#[branchy]` may go round before it is an error; a million by default.
    pub fn lap_limit(mut self, laps: u64) -> Self {
        self.settings.lap_limit = laps;
        self
    }

    /// Calls `watch` from the working threads as the work goes on. It cancels the run by returning `Break`.
    pub fn progress(mut self, watch: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        self.settings.progress = Some(Arc::new(watch));
        self
    }

    /// The number given to [`samples`](Self::samples) or [`budget`](Self::budget).
    pub(crate) fn effort_or(&self, default: u64) -> u64 {
        self.effort.map_or(default, |(Effort::Samples(count) | Effort::Cost(count))| count)
    }

    /// The settings that go beyond one estimate.
    #[doc(hidden)]
    pub fn parts(&self) -> Parts<'_> {
        Parts {
            noise: &self.noise,
            settings: &self.settings,
            estimator: &self.estimator,
            samples: self.effort.map(|_| self.effort_or(0)),
            samples_are_cost: matches!(self.effort, Some(Effort::Cost(_))),
            tolerance: self.tolerance,
        }
    }

    /// The same settings with other noise.
    #[doc(hidden)]
    pub fn with_noise(self, noise: Noise) -> Self {
        Self { noise, ..self }
    }

    /// The same settings with the batches sent to a cluster, whose workers have the loss.
    #[doc(hidden)]
    pub fn with_cluster(mut self, cluster: Arc<dyn Cluster>) -> Self {
        self.settings.cluster = Some(cluster);
        self
    }

    /// The same settings without a tolerance.
    #[doc(hidden)]
    pub fn without_tolerance(self) -> Self {
        Self { tolerance: None, ..self }
    }

    /// The same settings for a caller that does not read the error bar, so that all samples go to the estimate.
    #[doc(hidden)]
    pub fn without_tail_probes(mut self) -> Self {
        self.settings.probes_tails = false;
        self
    }

    /// The same settings with the default samples.
    #[doc(hidden)]
    pub fn without_samples(self) -> Self {
        Self { effort: None, ..self }
    }

    /// The unsmoothed outputs at `point`. A loss that draws random numbers gets a stream that the seed fixes.
    pub fn evaluate(&self, loss: &dyn Loss, point: &[f64]) -> Result<Vec<f64>> {
        let executor = Executor::new(loss, &self.settings)?;
        executor.check_point(point)?;
        evaluate_points(&executor, point, &[0])
    }

    /// Estimates the smoothed value and gradient of `loss` at `point`.
    pub fn estimate(&self, loss: &dyn Loss, point: &[f64]) -> Result<Estimate> {
        self.estimate_with(Evaluator::new(Device::new(loss, &self.settings)), point)
    }

    /// [`estimate`](Self::estimate) on any device, and perhaps with a meter and filters.
    #[doc(hidden)]
    pub fn estimate_with(&self, evaluator: Evaluator<'_>, point: &[f64]) -> Result<Estimate> {
        let start = Instant::now();
        let executor = Executor::with_evaluator(evaluator, &self.settings)?;
        let samples = self.effort_or(if self.tolerance.is_some() { DEFAULT_BUDGET } else { DEFAULT_SAMPLES });
        let mut run = Run::with_any_sigma(&executor, &self.noise, point, samples)?;
        if !(run.offers_scores() && THROUGH_DRAWS.contains(&self.estimator.name())) {
            run.check_perturbed()?;
        }
        let for_cost = |run: &mut Run<'_>, cost: u64| {
            let each = self.estimator.cost_per_sample(run);
            let samples = (cost as f64 / each) as u64;
            self.once(&mut run.part(samples)).map_err(|error| match error {
                Error::Invalid { name, problem, .. } if name == "samples" && each > 1.0 => {
                    let own = self.estimator.name();
                    Error::invalid(name, format!("{problem}: one of `{own}` costs {each}, and the budget is {cost}"))
                }
                other => other,
            })
        };
        let mut estimate = match (self.tolerance, self.effort) {
            (Some(tolerance), _) => tolerance::reach(&mut run, tolerance, &*self.estimator, for_cost)?,
            (None, Some(Effort::Cost(cost))) => for_cost(&mut run, cost)?,
            (None, _) => self.once(&mut run)?,
        };
        estimate.estimator = self.estimator.name().to_owned();
        estimate.evaluations = executor.evaluations();
        estimate.cost = executor.cost();
        estimate.seconds = start.elapsed().saturating_sub(executor.preparation()).as_secs_f64();
        Ok(executor.warnings(point).into_iter().fold(estimate, Estimate::with_warning))
    }

    /// One estimate, with the derivatives in the unperturbed inputs filled in.
    fn once(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let mut estimate = self.estimator.estimate(run)?;
        let inputs = run.point().len();
        let name = format!("the estimate of `{}`", self.estimator.name());
        if estimate.values.len() != run.outputs() || estimate.gradient.len() != run.outputs() * inputs {
            let values = estimate.values.len();
            let derivatives = estimate.gradient.len();
            let problem = format!(
                "has {values} values and {derivatives} derivatives, for {} outputs and {inputs} inputs",
                run.outputs()
            );
            return Err(Error::invalid(name, problem));
        }
        if estimate.samples == 0 {
            estimate.samples = run.samples();
        }
        let is_absent = |entry: usize| estimate.gradient[entry].is_nan() && run.sigma()[entry % inputs] == 0.0;
        let is_broken =
            |entry: usize| !(is_absent(entry) || (estimate.gradient[entry] + estimate.std_error[entry]).is_finite());
        if (0..estimate.gradient.len()).any(is_broken) || estimate.values.iter().any(|value| !value.is_finite()) {
            return Err(Error::invalid(
                name,
                "is not finite, though every sample was; if the loss is huge, scale it down",
            ));
        }
        let absent: Vec<usize> = (0..inputs).filter(|&j| is_absent(j)).collect();
        if absent.is_empty() {
            return Ok(estimate);
        }
        if !run.offers().gradients {
            return Ok(estimate.with_warning(Warning::Absent(absent)));
        }
        let mut filler = None;
        if run.may_reach_draws() {
            let budget = draws_budget(run);
            run.bound_memory();
            filler = unless_too_large(draws::estimate(&mut run.part(budget), budget))?;
        }
        let filler = match filler {
            Some(filler) => {
                let is_news = |warning: &&Warning| **warning != Warning::Flat;
                filler.warnings.iter().filter(is_news).for_each(|warning| estimate.warn(warning.clone()));
                estimate.choice.iter_mut().for_each(|choice| *choice += "; draws, for the inputs with a sigma of 0");
                filler
            }
            None => {
                estimate.warn(Warning::Unperturbed(absent.clone()));
                Pathwise.estimate(&mut run.part(filler_samples(run)))?
            }
        };
        for entry in (0..run.outputs()).flat_map(|k| absent.iter().map(move |j| k * inputs + j)) {
            estimate.gradient[entry] = filler.gradient[entry];
            estimate.std_error[entry] = filler.std_error[entry];
            estimate.interval[entry] = filler.interval[entry];
            estimate.degrees_of_freedom[entry] = filler.degrees_of_freedom[entry];
        }
        Ok(estimate)
    }
}
