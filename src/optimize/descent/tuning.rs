//! How the descent sets its σ, its samples and its steps from the error bars of its gradients.

use mollifier_estimators::vector::norm;

use crate::optimize::Schedule;
use crate::optimize::context::StepContext;
use crate::optimize::follower::{STEP_COST, least_cost};
use crate::optimize::options::DEFAULT_BUDGET;

/// The default budget is cut into about this many steps, if the gradients are noisy.
const STEPS: f64 = 150.0;
/// Gradients that are clear get fewer samples and more steps, by up to this factor.
const MOST_THINNING: f64 = 4.0;
/// The share of noise in the square of a gradient at which its samples are neither cut nor raised.
const AIMED_NOISE: f64 = 0.25;
/// σ begins this many times as wide as the given one.
const FIRST_WIDTH: f64 = 2.0;
/// Every other step's σ is wider by this factor, and the rest are narrower, to see how the error bars respond.
const DITHER: f64 = 1.15;
/// The logarithm of the factor by which σ narrows over the default budget, if the error bars grow as `1/σ`, as they do
/// under noise that pairs do not share, and if they do not grow at all.
const NARROWING: [f64; 2] = [1.5, 4.0];
/// σ widens by this after a step that saw no slope of an active constraint. Then about one step in 15 does not.
const BLIND_WIDENING: f64 = 1.3;
/// The factors on σ after a step whose samples were all the same, and after another. It narrows more slowly than it
/// widens, so that most steps see a slope.
const FLAT_WIDENING: f64 = 2.0;
const FLAT_NARROWING: f64 = 0.8;
/// The weight of one step in the running means.
const RATE: f64 = 0.1;
/// A step is first about this many σ long in each input, and at last this part of that.
const FIRST_RATE: f64 = 1.0;
const LAST_RATE: f64 = 0.01;
/// The limit on the factors that flat samples put on σ, and that steady slopes put on a step.
pub const MOST_GAIN: f64 = 1e6;

#[derive(Clone, Debug)]
pub struct Tuning {
    /// σ as a multiple of the given one, and the further factor that it has while all samples are the same.
    pub width: f64,
    pub flat_width: f64,
    /// The progress at which σ was last narrowed.
    pub progress: f64,
    /// The power of σ that the error bars go as, and the logarithm of the last one, for one sample.
    pub elasticity: f64,
    pub last_error: Option<f64>,
    /// The share of a gradient's square that is noise.
    pub noise_share: f64,
    pub thinning: f64,
    /// The least cost that the estimator has accepted, and the most that it has spent for each unit that it was given.
    pub least_cost: u64,
    pub overrun: f64,
}

/// How many times [`STEPS`] there are. What a budget has beyond the default goes in equal parts to more steps and to
/// more samples in each.
fn depth(context: &StepContext<'_>, horizon: f64) -> f64 {
    let by_cost = (horizon / DEFAULT_BUDGET as f64).sqrt();
    context.options.iterations.map_or(by_cost, |most| (most as f64).min(horizon / STEP_COST as f64) / STEPS).max(1.0)
}

impl Tuning {
    pub fn new(inputs: usize) -> Self {
        Self {
            width: FIRST_WIDTH,
            flat_width: 1.0,
            progress: 0.0,
            elasticity: -1.0,
            last_error: None,
            noise_share: AIMED_NOISE,
            thinning: 1.0,
            least_cost: least_cost(inputs),
            overrun: 1.0,
        }
    }

    /// The factor on σ at this step.
    pub fn sigma_factor(&self, step: u64) -> f64 {
        self.width * self.flat_width * if step.is_multiple_of(2) { DITHER } else { DITHER.recip() }
    }

    /// What the next estimate should cost, if all steps together get `horizon`.
    pub fn cost(&self, context: &StepContext<'_>, horizon: f64) -> u64 {
        let steps = match context.options.iterations {
            Some(most) => most as f64,
            // The error bars of the gradients say nothing of how well the means are known.
            None if context.is_random && context.goal.uses_means() => STEPS * depth(context, horizon),
            None => STEPS * depth(context, horizon) * self.thinning,
        };
        (((horizon / steps) as u64).saturating_sub(1)).max(self.least_cost)
    }

    /// The length of a step, in units of the given σ. It falls to nearly 0, which averages the noise away.
    pub fn rate(&self, context: &StepContext<'_>, horizon: f64) -> f64 {
        let annealing = Schedule::cosine(1.0, LAST_RATE).at(context.pace.progress);
        let width = self.flat_width * (self.width / FIRST_WIDTH).sqrt();
        FIRST_RATE * width * annealing / depth(context, horizon)
    }

    /// Takes a step's gradient and its standard errors, in units of the given σ, from an estimate of this `cost`.
    pub fn observe(
        &mut self,
        context: &StepContext<'_>,
        step: u64,
        [slopes, errors]: [&[f64]; 2],
        cost: u64,
        horizon: f64,
    ) {
        let error = norm(errors);
        let log_error = Some(error.ln() + (cost as f64).ln() / 2.0).filter(|log| log.is_finite());
        if let Some((now, before)) = log_error.zip(self.last_error) {
            let change = (self.sigma_factor(step) / self.sigma_factor(step + 1)).ln();
            self.elasticity += RATE / 2.0 * (((now - before) / change).clamp(-4.0, 4.0) - self.elasticity);
        }
        self.last_error = log_error;

        let share = (error / norm(slopes)).powi(2);
        if !share.is_nan() {
            self.noise_share += RATE * (share.min(1.0) - self.noise_share);
            let change = if self.noise_share < AIMED_NOISE { 1.0 + RATE } else { 1.0 - RATE };
            self.thinning = (self.thinning * change).clamp(1.0, MOST_THINNING);
        }

        // A narrower σ has less bias. More samples pay for more of the variance that comes with it.
        let freedom = (1.0 + self.elasticity).clamp(0.0, 1.5);
        let [costly, free] = NARROWING;
        let narrowing = costly + freedom * (free - costly) + depth(context, horizon).ln() / 2.0;
        self.width *= (-narrowing * (context.pace.progress - self.progress)).exp();
        self.progress = context.pace.progress;
    }

    /// Takes back some of the narrowing, after a step in which no sample saw an active constraint
    /// change. Its level is measured without smoothing, so a wide σ biases only its direction.
    pub fn note_blindness(&mut self) {
        self.width = (BLIND_WIDENING * self.width).min(FIRST_WIDTH);
    }

    /// Widens σ after a step that saw no slope, up to what the bounds allow, and else takes that back.
    pub fn note_flatness(&mut self, context: &StepContext<'_>, is_flat: bool) {
        let widest =
            context.bounds.widths(context.sigma).map_or(MOST_GAIN, |[narrowest, _]| narrowest / 2.0 / self.width);
        self.flat_width =
            (self.flat_width * if is_flat { FLAT_WIDENING } else { FLAT_NARROWING }).min(widest).clamp(1.0, MOST_GAIN);
    }
}
