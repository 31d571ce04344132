//! A smoothed loss as a problem for `argmin`.

use std::sync::{Mutex, PoisonError};

use argmin::core::{CostFunction, Gradient};

use crate::{Estimate, Loss, Result, Smoothing};

/// A smoothed loss that implements `argmin`'s `CostFunction` and `Gradient` over `Vec<f64>`. Needs the feature `argmin`.
///
/// Every point gets the same noise, so asking twice gives the same answer, as line searches need. The cost and the
/// gradient at one point share one estimate. The derivative in an input that is absent from it is 0.
#[derive(Debug)]
pub struct Smoothed<'a> {
    smoothing: Smoothing,
    loss: &'a dyn Loss,
    last: Mutex<Option<(Vec<f64>, Estimate)>>,
}

impl<'a> Smoothed<'a> {
    /// `loss`, which must have one output, under `smoothing`.
    pub fn new(smoothing: Smoothing, loss: &'a dyn Loss) -> Result<Self> {
        crate::optimize::need_one_output(loss.outputs())?;
        Ok(Self { smoothing, loss, last: Mutex::default() })
    }

    fn estimate(&self, point: &[f64]) -> Result<Estimate> {
        let last = || self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, estimate)) = last().as_ref().filter(|(known, _)| known == point) {
            return Ok(estimate.clone());
        }
        let estimate = self.smoothing.estimate(self.loss, point)?;
        *last() = Some((point.to_vec(), estimate.clone()));
        Ok(estimate)
    }
}

impl CostFunction for Smoothed<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, point: &Vec<f64>) -> Result<f64, argmin::core::Error> {
        Ok(self.estimate(point)?.value())
    }
}

impl Gradient for Smoothed<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, point: &Vec<f64>) -> Result<Vec<f64>, argmin::core::Error> {
        Ok(self.estimate(point)?.gradient.into_iter().map(|slope| if slope.is_nan() { 0.0 } else { slope }).collect())
    }
}
