//! The score estimator with a linear model subtracted.

use mollifier_core::{Evaluations, Query, Result, Run};

use crate::estimator::{gradient_cost, need_gaussian, need_gradients};
use crate::scored::Scored;
use crate::vector::{add_scaled, difference, dot};
use crate::{Estimate, Estimator};

/// The score estimate of `f(x + σz) − β·c·σz`, plus `β·c`.
///
/// The slope `c` is the mean gradient of a pilot, and `β` is the pilot's regression of `f` on `c·σz`. The pilot's
/// samples are not used again, so it is unbiased even where `f` jumps. It removes the variance that the smooth part
/// causes, which with many inputs is most of it. One sample in 32 goes to the pilot and costs 4; the others cost 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corrected;

/// What mirrored pairs with gradients show about a loss. Variances are in `z`, and summed over the outputs.
pub(crate) struct Pilot {
    /// `β·c`, output after output.
    pub control: Vec<f64>,
    /// The mean square of the odd part of `f`, which is what the score's variance is proportional to.
    pub odd_variance: f64,
    /// The same once the control is subtracted.
    pub residual_variance: f64,
    /// The variance of one gradient.
    pub gradient_variance: f64,
    /// The variance of a pair's mean gradient.
    pub pair_gradient_variance: f64,
    /// The mean square of the values, which sets the size of their rounding errors.
    pub mean_square: f64,
    /// Each output's gradient at each point, in `z`.
    pub gradients: Vec<f64>,
}

struct Pair<'a> {
    z: Vec<f64>,
    odd: Vec<f64>,
    mean_square: f64,
    gradients: [&'a [f64]; 2],
}

impl<'a> Pair<'a> {
    /// From the result at `z`, which is number `first`, and that at `−z`, which is the next.
    fn new(z: Vec<f64>, results: &'a Evaluations, first: usize) -> Self {
        let [up, down] = [first, first + 1].map(|index| results.values(index));
        Self {
            z,
            odd: difference(up, down).into_iter().map(|change| change / 2.0).collect(),
            mean_square: dot(up, up).midpoint(dot(down, down)),
            gradients: [first, first + 1].map(|index| results.gradients(index)),
        }
    }
}

impl Pilot {
    pub fn run(run: &mut Run<'_>, count: u64) -> Result<Self> {
        let inputs = run.point().len();
        let part = run.part(2 * count);
        let mut query = Query::new().gradients();
        let mut noise = Vec::new();
        for index in 0..count {
            let mut unit = part.unit(index);
            let z = unit.normal();
            let opposite: Vec<f64> = z.iter().map(|z| -z).collect();
            query.push(&unit, &unit.point(&z));
            query.push(&unit, &unit.point(&opposite));
            noise.push(z);
        }
        let results = part.evaluate(&query)?;
        let pairs: Vec<Pair<'_>> = noise.into_iter().enumerate().map(|(i, z)| Pair::new(z, &results, 2 * i)).collect();
        let count = count as f64;
        let mut pilot = Self {
            control: vec![0.0; run.outputs() * inputs],
            odd_variance: 0.0,
            residual_variance: 0.0,
            gradient_variance: 0.0,
            pair_gradient_variance: 0.0,
            mean_square: pairs.iter().map(|pair| pair.mean_square / count).sum(),
            gradients: Vec::new(),
        };
        for gradient in pairs.iter().flat_map(|pair| pair.gradients) {
            add_scaled(&mut pilot.control, 0.5 / count, gradient);
            pilot.gradients.extend(gradient.chunks(inputs).flat_map(|row| run.to_noise(row)));
        }
        for (k, mean) in pilot.control.chunks_mut(inputs).enumerate() {
            let slope = run.to_noise(mean);
            for pair in &pairs {
                let deviation = |gradient: &[f64]| difference(&run.to_noise(&gradient[k * inputs..][..inputs]), &slope);
                let (up, down) = (deviation(pair.gradients[0]), deviation(pair.gradients[1]));
                let mean: Vec<f64> = up.iter().zip(&down).map(|(up, down)| up.midpoint(*down)).collect();
                pilot.gradient_variance += (dot(&up, &up) + dot(&down, &down)) / (2.0 * count - 1.0);
                pilot.pair_gradient_variance += dot(&mean, &mean) / (count - 1.0);
            }
            let (odd, model): (Vec<f64>, Vec<f64>) =
                pairs.iter().map(|pair| (pair.odd[k], dot(&slope, &pair.z))).unzip();
            let beta =
                if dot(&model, &model) > 0.0 { (dot(&odd, &model) / dot(&model, &model)).clamp(0.0, 1.0) } else { 0.0 };
            let mut residual = odd.clone();
            add_scaled(&mut residual, -beta, &model);
            pilot.odd_variance += dot(&odd, &odd) / count;
            pilot.residual_variance += dot(&residual, &residual) / (count - 1.0);
            mean.iter_mut().for_each(|slope| *slope *= beta);
        }
        Ok(pilot)
    }

    /// Whether the values vary more than the derivatives allow. For a continuous loss, Poincaré's inequality keeps the
    /// residual's variance below that of the gradient.
    pub fn values_outrun_derivatives(&self) -> bool {
        /// Both come from a few pairs, and may be off by this factor.
        const UNCERTAINTY: f64 = 4.0;
        self.residual_variance > UNCERTAINTY * self.pair_gradient_variance
    }
}

/// The pairs of the pilot, for this many samples in all.
pub(crate) fn pilot_pairs(samples: u64) -> u64 {
    (samples / 64).clamp(2, 128)
}

impl Estimator for Corrected {
    fn name(&self) -> &str {
        "corrected"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        need_gradients(self, run).and_then(|()| need_gaussian(self, run))?;
        let pairs = pilot_pairs(run.samples());
        let pilot = Pilot::run(run, pairs)?;
        let samples = run.samples().saturating_sub(2 * pairs).max(run.samples().min(4));
        Ok(Scored { control: Some(&pilot.control), ..Scored::default() }.estimate(run, samples)?.0)
    }

    fn cost_per_sample(&self, run: &Run<'_>) -> f64 {
        1.0 + (gradient_cost(run) - 1.0) / 32.0
    }
}
