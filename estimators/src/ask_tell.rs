//! Handing the points out, and taking their values back.

use std::ops::ControlFlow;

use mollifier_core::internal::{AskTell, Asked, Device, Evaluator};
use mollifier_core::{Error, Points, Progress, Result};

use crate::{Estimate, Smoothing};

/// A request holds all its points and values, so their numbers are limited.
const MOST_NUMBERS: u64 = 1 << 28;

/// The points of one estimate, to be evaluated anywhere and in any order: see [`Smoothing::ask`].
#[derive(Clone, Debug)]
pub struct Request {
    smoothing: Smoothing,
    center: Vec<f64>,
    outputs: usize,
    is_noisy: bool,
    points: Points,
    values: Vec<Option<f64>>,
    /// How many of the points, from the first on, need finite values. The others only look into the tails.
    required: usize,
}

impl Smoothing {
    /// The points that an estimate at `point` needs, for a loss with `outputs` outputs that is evaluated elsewhere.
    ///
    /// The result has the same bits as [`estimate`](Self::estimate) on a closure. Estimators that choose later points
    /// by earlier values, and a tolerance, cannot work this way.
    ///
    /// ```
    /// let mut request = mollifier_estimators::Smoothing::gaussian(0.1).samples(64).ask(&[1.0], 1)?;
    /// let values: Vec<f64> = request.points().iter().map(|x| 3.0 * x[0]).collect();
    /// for (index, value) in values.into_iter().enumerate().rev() {
    ///     request.tell(index, &[value])?;
    /// }
    /// let estimate = request.estimate()?;
    /// assert!((estimate.gradient[0] - 3.0).abs() < 4.0 * estimate.std_error[0]);
    /// # Ok::<(), mollifier_core::Error>(())
    /// ```
    pub fn ask(&self, point: &[f64], outputs: usize) -> Result<Request> {
        Request::new(self, point, outputs, false)
    }

    /// [`ask`](Self::ask) for a loss that draws random numbers from [`Points::seeds`].
    pub fn ask_noisy(&self, point: &[f64], outputs: usize) -> Result<Request> {
        Request::new(self, point, outputs, true)
    }
}

impl Request {
    fn new(smoothing: &Smoothing, point: &[f64], outputs: usize, is_noisy: bool) -> Result<Self> {
        if smoothing.tolerance.is_some() {
            return Err(Error::unsupported("ask and tell", "cannot sample to a tolerance; set the samples"));
        }
        let most = MOST_NUMBERS / point.len().saturating_add(outputs).max(1) as u64;
        let within_limit = move |progress: Progress| {
            if progress.planned > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let smoothing = smoothing.clone().threads(1).progress(within_limit);
        let center = point.to_vec();
        let mut request =
            Self { smoothing, center, outputs, is_noisy, points: Points::default(), values: Vec::new(), required: 0 };
        let (_, points, required) = request.run().map_err(|error| match error {
            Error::Cancelled => Error::invalid(
                "samples",
                format!("need more than {most} points, and a request holds at most {MOST_NUMBERS} inputs and outputs"),
            ),
            other => other,
        })?;
        request.values = vec![None; points.len() * outputs];
        request.points = points;
        request.required = required;
        Ok(request)
    }

    /// The estimate, the points that it took, and how many of those it requires.
    fn run(&self) -> Result<(Estimate, Points, usize)> {
        let ask_tell = AskTell::new(self.outputs, self.is_noisy, &self.values);
        let estimate = self.smoothing.estimate_with(Evaluator::new(Device::AskTell(&ask_tell)), &self.center)?;
        let Asked { points, first_tentative } = ask_tell.into_asked();
        let required = first_tentative.unwrap_or(points.len());
        Ok((estimate, points, required))
    }

    /// The points to evaluate.
    pub fn points(&self) -> &Points {
        &self.points
    }

    /// Takes the outputs of point number `index`. Telling again replaces them.
    ///
    /// They must be finite, except at the last few points of `auto`, which look beyond the samples.
    pub fn tell(&mut self, index: usize, values: &[f64]) -> Result<()> {
        if index >= self.points.len() {
            return Err(Error::invalid(
                format!("point {index}"),
                format!("does not exist; there are {}", self.points.len()),
            ));
        }
        if values.len() != self.outputs || index < self.required && values.iter().any(|value| !value.is_finite()) {
            let problem = format!("must be {} finite numbers, but are {values:?}", self.outputs);
            return Err(Error::invalid(format!("the values of point {index}"), problem));
        }
        self.values[index * self.outputs..].iter_mut().zip(values).for_each(|(slot, &value)| *slot = Some(value));
        Ok(())
    }

    /// The numbers of the points that have no values yet.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        (0..self.points.len()).filter(|index| self.values[index * self.outputs].is_none())
    }

    /// The estimate, once every point has its values.
    pub fn estimate(&self) -> Result<Estimate> {
        if let Some(index) = self.missing().next() {
            return Err(Error::invalid(
                format!("point {index}"),
                format!("has no value yet; {} are missing", self.missing().count()),
            ));
        }
        let (estimate, points, _) = self.run()?;
        if points != self.points {
            let reason = "chooses its points by earlier values, so it cannot work by ask and tell; use `score`";
            return Err(Error::unsupported(format!("`{}`", estimate.estimator), reason));
        }
        Ok(estimate)
    }
}
