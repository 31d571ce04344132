//! The executor: it makes the noise, evaluates, reduces and counts the cost. Estimators drive it through [`Run`].

mod ask_tell;
mod device;
mod evaluation;
mod evaluator;
mod fit;
mod own_scores;
mod points;
mod query;
mod summation;
mod threads;
mod unit;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub use ask_tell::{AskTell, Asked};
pub use device::Device;
pub use evaluation::{Executor, evaluate_points};
pub use evaluator::{Evaluator, Filter};
use mollifier_real::Precision;
use mollifier_real::run::{Structured, philox};
pub use own_scores::{Sampling, Units};
pub use points::TooLarge;
pub use query::{Evaluations, Query};
pub use unit::Unit;

use crate::cluster::SampleLayout;
use crate::groups::GROUPS;
use crate::moments::Layout;
use crate::noise::{Family, MOST_MATRIX_INPUTS, Noise, Perturbation, check_resolution};
use crate::sampler::{Design, Purpose};
use crate::work::Work;
use crate::{Error, Groups, Moments, Offers, Plan, Result, Sampler};

/// A stage with fewer samples ends sooner on the CPU, and spares the compiling of a kernel: one thread of a GPU is some
/// ten times slower than a core. The stage decides and not the batch, since a margin must repeat its bits.
const LEAST_ON_A_GPU: u64 = 512;

/// One estimate in the making: a loss, a point, the noise, and a number of samples to spend.
#[derive(Debug)]
pub struct Run<'a> {
    executor: &'a Executor<'a>,
    perturbation: Arc<Perturbation>,
    samples: u64,
    key: u64,
    parts: u64,
    /// Whether its units refuse to differentiate or record a run that takes much memory.
    bounds_memory: bool,
    /// Whether each of its batches has a few points, and waits for the last.
    is_sequential: bool,
}

impl<'a> Run<'a> {
    #[doc(hidden)]
    pub fn new(executor: &'a Executor<'a>, noise: &Noise, point: &[f64], samples: u64) -> Result<Self> {
        let run = Self::with_any_sigma(executor, noise, point, samples)?;
        run.check_perturbed().map(|()| run)
    }

    /// A run in which no input need be perturbed.
    #[doc(hidden)]
    pub fn with_any_sigma(executor: &'a Executor<'a>, noise: &Noise, point: &[f64], samples: u64) -> Result<Self> {
        executor.check_point(point)?;
        let perturbation = Arc::new(Perturbation::new(noise, point, executor.settings.precision)?);
        let key = philox(executor.settings.seed, 0, Purpose::Part.at(1)).0;
        Ok(Self { executor, perturbation, samples, key, parts: 0, bounds_memory: false, is_sequential: false })
    }

    /// Refuses a run in which no input is perturbed.
    #[doc(hidden)]
    pub fn check_perturbed(&self) -> Result<()> {
        if self.dimensions() > 0 {
            return Ok(());
        }
        let offers = self.executor.evaluator.offers();
        let otherwise = if self.offers_scores() {
            ", or estimate with `auto` or `draws`, which differentiate through the loss's draws"
        } else if offers.noise {
            "; only the draws of a loss over `Real<B>`, or under Python's `branchy`, can take its place"
        } else {
            ""
        };
        let problem = format!("is 0 for every input, so nothing is smoothed; make at least one positive{otherwise}");
        Err(Error::invalid("sigma", problem))
    }

    /// The number of samples that the user asked for.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The point at which the gradient is wanted.
    pub fn point(&self) -> &[f64] {
        &self.perturbation.center
    }

    /// The scale of each input's noise. For Gaussian noise it is the standard deviation.
    pub fn sigma(&self) -> &[f64] {
        &self.perturbation.sigma
    }

    /// How many inputs are perturbed.
    pub fn dimensions(&self) -> usize {
        self.perturbation.dimensions()
    }

    /// How many outputs the loss has.
    pub fn outputs(&self) -> usize {
        self.executor.outputs
    }

    /// What the loss can give in this run. Conditions are recorded in `f64` only.
    pub fn offers(&self) -> Offers {
        let offers = self.executor.evaluator.offers();
        Offers { conditions: offers.conditions && self.executor.settings.precision == Precision::F64, ..offers }
    }

    /// Whether the loss says that it draws random numbers, or has been seen to.
    pub fn is_noisy(&self) -> bool {
        self.executor.is_noisy()
    }

    /// Whether the noise is Gaussian.
    pub fn is_gaussian(&self) -> bool {
        self.family().is_gaussian()
    }

    #[doc(hidden)]
    pub fn family(&self) -> &'static Family {
        self.perturbation.family
    }

    /// The precision that the loss computes in.
    pub fn precision(&self) -> Precision {
        self.executor.settings.precision
    }

    /// The relative rounding error of that precision.
    #[doc(hidden)]
    pub fn epsilon(&self) -> f64 {
        if self.precision() == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON }
    }

    #[doc(hidden)]
    pub fn probes_tails(&self) -> bool {
        self.executor.settings.probes_tails
    }

    /// Whether each input has noise of its own.
    #[doc(hidden)]
    pub fn is_uncorrelated(&self) -> bool {
        self.perturbation.factor.is_none()
    }

    /// The input that each coordinate of the noise belongs to.
    #[doc(hidden)]
    pub fn perturbed_inputs(&self) -> &[usize] {
        &self.perturbation.active
    }

    /// The modelled time of the loss. A run that it takes to find that counts towards the cost.
    #[doc(hidden)]
    pub fn work(&self) -> Result<Work> {
        let work = Work::of(self.executor.evaluator.device(), self.point(), self.executor.settings.lap_limit);
        self.executor.spend(work.runs(), 0).map(|()| work)
    }

    /// The loss's terms and affine conditions, or why it has none. A Rust loss is traced for them, unless it has more
    /// than `most_operations`.
    #[doc(hidden)]
    pub fn structure(&self, most_operations: u32) -> Result<Arc<Structured>, String> {
        self.executor.evaluator.open_loss()?.structure(self.point().len(), self.precision(), most_operations)
    }

    /// The cost of the whole estimate so far: the evaluations, plus 3 for each gradient of an output or a margin.
    pub fn cost(&self) -> u64 {
        self.executor.cost()
    }

    /// A run of `samples` with fresh noise, for a pilot or a stage. Its cost counts towards this one's.
    pub fn part(&mut self, samples: u64) -> Run<'a> {
        self.parts += 1;
        let key = philox(self.key, self.parts, Purpose::Part.at(0)).0;
        Self { perturbation: self.perturbation.clone(), samples, key, parts: 0, ..*self }
    }

    /// From here on its units, and those of its parts, fail with [`TooLarge`] where a run would take much memory.
    #[doc(hidden)]
    pub fn bound_memory(&mut self) {
        self.bounds_memory = true;
    }

    /// The same run for work that takes a few points at a time, which a GPU would only slow down.
    #[doc(hidden)]
    pub fn sequential(self) -> Self {
        Self { is_sequential: true, ..self }
    }

    /// Whether its batches run on a GPU.
    #[doc(hidden)]
    pub fn is_accelerated(&self) -> bool {
        self.evaluator().is_accelerated()
    }

    fn evaluator(&self) -> Evaluator<'a> {
        let evaluator = self.executor.evaluator;
        if self.samples >= LEAST_ON_A_GPU && !self.is_sequential { evaluator.accelerated() } else { evaluator }
    }

    /// Turns a gradient in the standard noise `z` into one in the inputs. Unperturbed inputs get NaN.
    pub fn to_inputs(&self, slope: &[f64], gradient: &mut [f64]) {
        self.perturbation.to_inputs(slope, gradient);
    }

    /// Turns a gradient in the inputs into one in the standard noise `z`.
    pub fn to_noise(&self, gradient: &[f64]) -> Vec<f64> {
        self.perturbation.to_noise(gradient)
    }

    /// Refuses a step for `input` that rounding would lose.
    #[doc(hidden)]
    pub fn check_step(&self, input: usize, step: f64) -> Result<()> {
        check_resolution("the difference step", input, self.point()[input], step, self.precision())
    }

    /// Takes the samples of a plan. Calling it again takes the same noise; use [`part`](Self::part) for fresh noise.
    pub fn sums(&mut self, plan: &Plan) -> Result<Moments> {
        self.check(plan)?;
        let sampler = self.executor.settings.sampler.or(plan.sampler);
        let sampler = sampler.unwrap_or_else(|| Sampler::best(plan.samples, &self.perturbation));
        let design = Design::new(sampler, plan.samples, &self.perturbation, self.offers().noise, self.key)?;
        if plan.products && design.units <= design.dimensions as u64 + 1 {
            let least = (design.dimensions + 2) * design.members;
            let dimensions = design.dimensions;
            let problem = format!(
                "must be at least {least} to fit {dimensions} inputs with the {sampler} sampler, but is {}",
                plan.samples
            );
            return Err(Error::invalid("samples", problem));
        }
        self.sum_over(plan, design, true)
    }

    /// The sums of `moments`' plan and noise for the linear loss with this gradient, which cost no evaluation.
    fn linear_sums(&mut self, moments: &Moments, gradient: &[f64]) -> Result<Moments> {
        let plan =
            Plan::new(moments.samples()).score().control(&gradient.iter().map(|slope| -slope).collect::<Vec<_>>());
        self.check(&plan)?;
        let mut linear = self.sum_over(&plan, moments.design, false)?;
        linear.plan.control = None;
        Ok(linear)
    }

    fn check(&self, plan: &Plan) -> Result<()> {
        if plan.gradients {
            self.executor.check_gradients()?;
        }
        if plan.products || plan.control.is_some() {
            self.family().need_gaussian("a linear model")?;
        }
        if !plan.centers.is_empty() {
            self.family().need_gaussian("importance sampling")?;
        }
        if plan.products && self.dimensions() > MOST_MATRIX_INPUTS {
            let reason =
                format!("takes at most {MOST_MATRIX_INPUTS} inputs, but has {}; use `score`", self.dimensions());
            return Err(Error::unsupported("`least-squares`", reason));
        }
        if plan.control.as_ref().is_some_and(|gradient| gradient.len() != self.outputs() * self.point().len()) {
            return Err(Error::invalid("the control", "must have one number for each output and input"));
        }
        let Some(step) = plan.step else { return Ok(()) };
        if plan.score || plan.gradients || plan.control.is_some() {
            return Err(Error::invalid("a plan with differences", "cannot have other sums"));
        }
        if !(step.is_finite() && step > 0.0) {
            return Err(Error::invalid("the difference step", format!("must be positive and finite, but is {step}")));
        }
        self.perturbation.active.iter().try_for_each(|&j| self.check_step(j, step * self.sigma()[j]))
    }

    fn sum_over(&self, plan: &Plan, design: Design, evaluates: bool) -> Result<Moments> {
        let perturbation = self.perturbation.clone();
        let layout = Layout::new(plan, &perturbation, self.outputs());
        let summation =
            summation::Summation::new(self.executor, self.evaluator(), plan, design, layout, &perturbation, evaluates);
        // A `SampleLayout` does not describe importance samples.
        let cluster = self.executor.evaluator.prefetcher().filter(|_| evaluates && plan.centers.is_empty());
        if let Some(cluster) = cluster {
            let is_noisy = self.offers().noise;
            cluster.prefetch(Some(&SampleLayout::new(plan, design, &perturbation, is_noisy, summation.chunk_units)));
        }
        let summed = summation.sum();
        if let Some(cluster) = cluster {
            cluster.prefetch(None);
        }
        let (sums, shifts) = summed?;
        Ok(Moments { plan: plan.clone(), design, layout, perturbation, sums, shifts, epsilon: self.epsilon() }.gather())
    }

    /// Calls `f` for each of `count` independent units, on any thread, and hands the results to `fold` in order.
    #[doc(hidden)]
    pub fn each_unit<T: Send>(
        &mut self,
        count: u64,
        f: impl Fn(&mut Unit<'_>) -> Result<T> + Sync,
        fold: impl FnMut(T) + Send,
    ) -> Result<()> {
        let work = |run: &Run<'_>, index| {
            let mut unit = run.unit(index);
            let result = f(&mut unit)?;
            Unit::check_gaussian(unit.drew_normal, &run.perturbation).map(|()| result)
        };
        self.each_piece(count, work, fold)
    }

    /// Calls `f` for each of `count` pieces of work, on any thread, and hands the results to `fold` in order.
    #[doc(hidden)]
    pub fn each_piece<T: Send>(
        &self,
        count: u64,
        f: impl Fn(&Run<'_>, u64) -> Result<T> + Sync,
        mut fold: impl FnMut(T) + Send,
    ) -> Result<()> {
        self.executor.plan_for(self.samples);
        self.executor.each_in_order(count, |piece| f(self, piece), &mut fold)
    }

    /// The result of `evaluate`, or nothing if the loss fails. For points beyond the samples, where it need not be
    /// defined.
    #[doc(hidden)]
    pub fn tentatively<T>(&self, evaluate: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.executor.is_tentative.store(true, Relaxed);
        let result = evaluate();
        self.executor.is_tentative.store(false, Relaxed);
        match result {
            Err(Error::Loss { cause, .. }) if !cause.is::<TooLarge>() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Unit number `index`: noise and a random stream for the points of a [`Query`], independent of all other units.
    ///
    /// Calling it again gives the same noise; use [`part`](Self::part) for fresh noise.
    pub fn unit(&self, index: u64) -> Unit<'_> {
        Unit::new(self.executor, &self.perturbation, self.key, index, self.bounds_memory)
    }

    /// Averages a term of `width` numbers, which `f` writes for each of `count` independent units.
    pub fn units(
        &mut self,
        count: u64,
        width: usize,
        f: impl Fn(&mut Unit<'_>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Groups> {
        if count < 2 {
            return Err(Error::invalid("samples", "are too few: an error bar needs at least 2 independent units"));
        }
        let groups = count.min(GROUPS as u64) as usize;
        let mut sums = vec![0.0; groups * width];
        let mut next = 0;
        let term = |unit: &mut Unit<'_>| {
            let mut term = vec![0.0; width];
            f(unit, &mut term).map(|()| term)
        };
        self.each_unit(count, term, |term| {
            sums[next * width..].iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
            next = (next + 1) % groups;
        })?;
        let mut means = Groups::new(width);
        for g in 0..groups {
            let units = (count - g as u64).div_ceil(groups as u64) as f64;
            means.push(units, |out| out.iter_mut().zip(&sums[g * width..]).for_each(|(out, sum)| *out = sum / units));
        }
        Ok(means)
    }
}
