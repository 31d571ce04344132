//! Estimators over sample counts and seeds.

use std::ops::ControlFlow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Textbook;
use super::compare::reference;
use super::sweep_row::{SweepRow, quantile};
use crate::estimators::{self, Estimator};
use crate::{Error, Estimate, Loss, Optimizer, Result, Schedule, Smoothing};

/// Measures every estimator with the defaults of [`Sweep`].
pub fn sweep(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64]) -> Result<Swept> {
    Sweep::default().run(smoothing, loss, point)
}

/// What to measure in a sweep. Settings are checked when they are used.
///
/// ```
/// use mollifier::{Smoothing, Sweep, estimators};
///
/// let edge = |x: &[f64]| f64::from(x[0] + 2.0 * x[1] > 0.0);
/// let sweep = Sweep::default().estimators([estimators::by_name("score")?]).samples(&[16, 256]).optimized_runs(0);
/// let swept = sweep.run(&Smoothing::gaussian(1.0), &edge, &[0.0, 0.0])?;
/// assert!(swept.rows[1].error < swept.rows[0].error / 4.0 && swept.stable_from("score").is_some());
/// # Ok::<(), mollifier::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Sweep {
    estimators: Vec<Arc<dyn Estimator>>,
    samples: Vec<u64>,
    runs: u64,
    optimized_runs: u64,
    optimizer: Optimizer,
}

/// What a sweep found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Swept {
    /// A much longer run of an estimator that is unbiased whatever the loss. It has its own error bar.
    pub reference: Estimate,
    /// A row for each estimator and, within that, each sample count from the least.
    pub rows: Vec<SweepRow>,
    /// What could not be measured.
    pub skipped: Vec<Skipped>,
}

/// A row, or its loss after optimizing, that is missing from a sweep.
#[derive(Debug)]
#[non_exhaustive]
pub struct Skipped {
    /// The estimator's name.
    pub estimator: String,
    /// The sample count.
    pub samples: u64,
    /// Why.
    pub reason: Error,
}

impl Default for Sweep {
    fn default() -> Self {
        let estimators = estimators::all().into_iter().chain([Arc::new(Textbook) as _]).collect();
        let optimizer =
            Optimizer::adam(2.5).relative_to_sigma().rate_schedule(Schedule::cosine(1.0, 0.0)).iterations(50);
        Self { estimators, samples: vec![16, 64, 256, 1024], runs: 20, optimized_runs: 3, optimizer }
    }
}

impl Sweep {
    /// The estimators; by default [`estimators::all`] and [`Textbook`]. `terms` and `outcomes` trace a Rust loss for
    /// each estimate, so a sweep has them and `subspace` only by name.
    pub fn estimators(self, estimators: impl IntoIterator<Item = Arc<dyn Estimator>>) -> Self {
        Self { estimators: estimators.into_iter().collect(), ..self }
    }

    /// The cost of one estimate, which every estimator gets alike; by default 16, 64, 256 and 1024.
    pub fn samples(self, samples: &[u64]) -> Self {
        let mut samples = samples.to_vec();
        samples.sort_unstable();
        samples.dedup();
        Self { samples, ..self }
    }

    /// How many estimates each row rests on; 20 by default. Their seeds follow on from the smoothing's.
    pub fn runs(self, runs: u64) -> Self {
        Self { runs, ..self }
    }

    /// How many minimizations each row rests on; 3 by default. With 0, or several outputs, there are none.
    pub fn optimized_runs(self, optimized_runs: u64) -> Self {
        Self { optimized_runs, ..self }
    }

    /// What minimizes with each row's estimator and samples; by default 50 steps of Adam at a rate that falls
    /// from 2.5σ to 0.
    pub fn optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
    }

    /// Gives that optimizer these [`bounds`](Optimizer::bounds).
    pub fn bounds(self, bounds: &[[f64; 2]]) -> Self {
        Self { optimizer: self.optimizer.bounds(bounds), ..self }
    }

    /// The [`runs`](Self::runs) and the [`optimized_runs`](Self::optimized_runs).
    #[doc(hidden)]
    pub fn run_counts(&self) -> [u64; 2] {
        [self.runs, self.optimized_runs]
    }

    /// Measures the estimators on `loss` at `point`. The estimator and the samples of `smoothing` are ignored.
    pub fn run(&self, smoothing: &Smoothing, loss: &dyn Loss, point: &[f64]) -> Result<Swept> {
        self.run_with(smoothing, loss, point, |_| ControlFlow::Continue(()))
    }

    /// [`run`](Self::run) with a callback, which gets the share that is done and cancels by returning `Break`.
    pub fn run_with(
        &self,
        smoothing: &Smoothing,
        loss: &dyn Loss,
        point: &[f64],
        mut watch: impl FnMut(f64) -> ControlFlow<()>,
    ) -> Result<Swept> {
        let most = self.check()?;
        let optimizer = Some(&self.optimizer).filter(|_| self.optimized_runs > 0 && loss.outputs() == 1);
        let reference = reference(smoothing, loss, point, most.max(256))?;
        optimizer.map_or(Ok(()), |optimizer| optimizer.check(point))?;
        if self.optimizer.has_checkpoint() {
            return Err(Error::unsupported("a sweep", "runs many minimizations, which cannot share a checkpoint"));
        }
        let mut rows = Vec::new();
        let mut skipped = Vec::new();
        let mut done = 0.0;
        let total = self.estimators.len() as f64 * self.samples.iter().map(|&samples| samples as f64).sum::<f64>();
        for (estimator, &samples) in self.estimators.iter().flat_map(|one| self.samples.iter().map(move |n| (one, n))) {
            let smoothing = smoothing.clone().without_tolerance().estimator(estimator.clone()).budget(samples);
            let seeded = |run: u64| smoothing.clone().seed(smoothing.parts().settings.seed.wrapping_add(run));
            let mut measure = || {
                let estimates: Result<Vec<_>> = (0..self.runs).map(|run| seeded(run).estimate(loss, point)).collect();
                let row = rows.push_mut(SweepRow::new(samples, &estimates?, &reference));
                let Some(optimizer) = &optimizer else { return Ok(()) };
                let optimize =
                    |run| optimizer.minimize(&seeded(run), loss, point).map(|minimum| optimizer.last_loss(&minimum));
                let losses: Result<Vec<_>> = (0..self.optimized_runs).map(optimize).collect();
                row.optimized_loss = Some(quantile(losses?, 0.5));
                Ok(())
            };
            match measure() {
                Ok(()) => {}
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                Err(reason) => skipped.push(Skipped { estimator: estimator.name().to_owned(), samples, reason }),
            }
            done += samples as f64;
            if watch(done / total).is_break() {
                return Err(Error::Cancelled);
            }
        }
        if rows.is_empty() {
            Err(skipped.remove(skipped.len() - 1).reason)
        } else {
            Ok(Swept { reference, rows, skipped })
        }
    }

    /// The most samples.
    fn check(&self) -> Result<u64> {
        if self.runs < 2 {
            return Err(Error::invalid("the runs of a sweep", format!("must be at least 2, but are {}", self.runs)));
        }
        let most = self.samples.last().filter(|_| self.samples[0] > 0 && !self.estimators.is_empty());
        most.copied()
            .ok_or_else(|| Error::invalid("a sweep", "needs an estimator, and sample counts that are positive"))
    }
}

impl Swept {
    /// The rows as CSV, with a header and a column for each field of [`SweepRow`]. An absent number is an empty cell.
    pub fn to_csv(&self) -> String {
        let cell = |value: &Value| match value {
            Value::Null => String::new(),
            Value::String(text) if text.contains([',', '"', '\n', '\r']) => {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let mut csv = String::new();
        for row in self.rows.iter().map(|row| json!(row)) {
            let (names, cells): (Vec<_>, Vec<_>) =
                row.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), cell(value))).unzip();
            if csv.is_empty() {
                csv = names.join(",") + "\n";
            }
            csv += &(cells.join(",") + "\n");
        }
        csv
    }

    /// The names of the estimators that have rows.
    pub fn estimators(&self) -> impl Iterator<Item = &str> {
        self.rows.chunk_by(|a, b| a.estimator == b.estimator).map(|rows| rows[0].estimator.as_str())
    }

    /// The rows of one estimator.
    pub fn rows_of<'a>(&'a self, estimator: &'a str) -> impl DoubleEndedIterator<Item = &'a SweepRow> {
        self.rows.iter().filter(move |row| row.estimator == estimator)
    }

    /// The least sample count from which on the estimator's direction is stable: its cosine to the reference is at
    /// least 0.95 in 9 runs of 10.
    pub fn stable_from(&self, estimator: &str) -> Option<u64> {
        self.rows_of(estimator).rev().take_while(|row| row.aligned >= 0.9).last().map(|row| row.samples)
    }
}
