//! The loss's own values at perturbed points.

use mollifier_core::internal::{Executor, evaluate_points};
use mollifier_real::run::{fill_uniform, philox, to_normal};

use crate::{Error, Loss, Result, Smoothing};

/// How many numbers are evaluated at once.
const NUMBERS_AT_ONCE: usize = 1 << 21;
const MOST_SAMPLES: u64 = 1 << 28;

/// The value of `loss` at `samples` points, each `point` plus independent normal noise of deviation `sigma`.
///
/// `settings` gives the seed, the threads and the precision.
pub fn perturbed_values(
    settings: &Smoothing,
    loss: &dyn Loss,
    point: &[f64],
    sigma: f64,
    samples: u64,
) -> Result<Vec<f64>> {
    if !(sigma.is_finite() && sigma >= 0.0) {
        return Err(Error::invalid("sigma", format_args!("must be finite and not negative, but is {sigma}")));
    }
    if samples > MOST_SAMPLES {
        return Err(Error::invalid("samples", format_args!("must be at most {MOST_SAMPLES}, but is {samples}")));
    }
    let settings = settings.parts().settings;
    let half = point.len().div_ceil(2);
    let executor = Executor::new(loss, settings)?;
    let at_once = (NUMBERS_AT_ONCE / point.len().max(64)).next_multiple_of(64).max(64);
    let mut values = Vec::new();
    let mut points = Vec::new();
    let mut noise = vec![0.0; 2 * half];
    for first in (0..samples).step_by(at_once) {
        let numbers: Vec<u64> = (first..samples).take(at_once).collect();
        points.clear();
        for &number in &numbers {
            let (u, v) = noise.split_at_mut(half);
            fill_uniform(philox(settings.seed, number, u64::from_be_bytes(*b"rollouts")).0, 0, 0, u, v);
            to_normal(u, v);
            points.extend(point.iter().zip(&noise).map(|(x, z)| x + sigma * z));
        }
        let mut batch = evaluate_points(&executor, &points, &numbers);
        if let Err(Error::Loss { sample, .. }) = &mut batch {
            *sample += first;
        }
        values.extend(batch?);
    }
    Ok(values)
}
