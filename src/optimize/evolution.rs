//! A Gaussian whose mean, scale and shape follow the natural gradient of the smoothed ranks of a loss.
//!
//! A sample is `mean + scale·σ∘(A·z)`. In the coordinates `z` the Fisher matrix is the identity, so with weights `w` by
//! rank the natural gradient is `Σwz` for the mean and `Σw(zzᵀ − I)` for the shape, as in xNES (Glasmachers and others,
//! 2010). Successive steps of the mean add up to a path, which sets the scale and stretches the shape along itself, as
//! in MA-ES (Beyer and Sendhoff, 2017).

use mollifier_estimators::vector::{add_scaled, dot, norm};
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::probe::{Probe, Visit, is_negligible};
use crate::Result;

/// With more inputs than this the shape is diagonal, since a full one would take too many samples to learn.
const MOST_FOR_FULL_SHAPE: usize = 48;
/// The scale stays within this factor of σ, so that a loss without a minimum does not overflow.
pub(super) const SCALE_RANGE: f64 = 1e12;
/// The noise widens by this while no point is feasible. Doubling would often step over a small feasible region.
const SCOUTING_GROWTH: f64 = 1.4;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Evolution {
    mean: Vec<f64>,
    scale: f64,
    /// The inputs that move.
    active: Vec<usize>,
    /// The columns of `A`, or its diagonal.
    shape: Vec<f64>,
    path: Vec<f64>,
    population: usize,
    best: Option<Candidate>,
    /// From the least to the median loss of each of the last three generations, and the most that it has been.
    spreads: [f64; 3],
    widest_spread: f64,
    generations: u32,
    /// Generations since the median loss last set a record, and that record.
    idle: u32,
    least_median: f64,
}

impl Evolution {
    pub fn new(mean: Vec<f64>, sigma: &[f64], scale: f64, population: usize) -> Self {
        let active: Vec<usize> = (0..sigma.len()).filter(|&j| sigma[j] > 0.0).collect();
        let n = active.len();
        let identity = (0..n * n).map(|cell| f64::from(cell % (n + 1) == 0));
        Self {
            shape: if n <= MOST_FOR_FULL_SHAPE { identity.collect() } else { vec![1.0; n] },
            path: vec![0.0; n],
            best: None,
            spreads: [0.0; 3],
            widest_spread: 0.0,
            generations: 0,
            idle: 0,
            least_median: f64::MAX,
            mean,
            scale,
            active,
            population,
        }
    }

    pub fn least_loss(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |best| best.loss)
    }

    fn is_full(&self) -> bool {
        self.active.len() <= MOST_FOR_FULL_SHAPE
    }

    /// `A·z`.
    fn stretch(&self, z: &[f64]) -> Vec<f64> {
        if !self.is_full() {
            return self.shape.iter().zip(z).map(|(a, z)| a * z).collect();
        }
        let mut sum = vec![0.0; z.len()];
        self.shape.chunks(z.len()).zip(z).for_each(|(column, &z)| add_scaled(&mut sum, z, column));
        sum
    }

    /// The point that `z` stands for, which may be outside the bounds.
    fn point(&self, sigma: &[f64], z: &[f64]) -> Vec<f64> {
        let mut point = self.mean.clone();
        self.active.iter().zip(self.stretch(z)).for_each(|(&j, y)| point[j] += self.scale * sigma[j] * y);
        point
    }

    /// Moves a point into the bounds, and gives the mean square of that move in units of the noise.
    fn confine(&self, probe: &Probe<'_>, point: &mut [f64]) -> f64 {
        let squares = self.active.iter().map(|&j| {
            let outside = point[j];
            point[j] = probe.bounds.nearest(j, outside);
            ((outside - point[j]) / (self.scale * probe.sigma[j])).powi(2)
        });
        squares.sum::<f64>() / self.active.len() as f64
    }

    /// Evaluates one generation, and learns from it unless the budget cut it short.
    pub fn step(&mut self, probe: &mut Probe<'_>) -> Result<Visit> {
        let n = self.active.len();
        let inputs = self.mean.len();
        let count = probe.allowance.min(self.population as u64) as usize;
        let noise = probe.draws.normals(count * n);
        let mut points: Vec<f64> = noise.chunks(n).flat_map(|z| self.point(probe.sigma, z)).collect();
        let excesses: Vec<f64> = points.chunks_mut(inputs).map(|point| self.confine(probe, point)).collect();
        // The best point takes the place of the last sample, so that all generations have one size.
        let samples = count - usize::from(probe.wants_repeat && count > 1);
        if samples < count {
            points[samples * inputs..].copy_from_slice(&probe.best.x);
        }
        let values = probe.values(&points)?;
        probe.repeated = values.get(samples).copied();
        let (order, sorted) = ranked(&values[..samples]);

        let x = points[order.first().map_or(0, |first| first * inputs)..][..inputs].to_vec();
        let least = sorted.first().copied().unwrap_or(f64::INFINITY);
        let visit = Visit { candidate: Candidate { loss: least, x }, sigma_factor: self.scale };
        if self.best.as_ref().is_none_or(|best| least < best.loss) {
            self.best = Some(visit.candidate.clone());
        }
        self.generations = self.generations.saturating_add(1);
        let feasible = &sorted[..sorted.partition_point(|value| value.is_finite())];
        if feasible.is_empty() {
            self.seek_feasible(probe.best);
        } else {
            self.record(feasible);
            if least == sorted[sorted.len() - 1] {
                // No sample reached a slope or a branch, so look further. A lone value says nothing.
                self.scale *= if sorted.len() > 1 { 2.0 } else { 1.0 };
            } else if count == self.population {
                // Beyond a bound the loss is flat, so a penalty keeps the mean from drifting away.
                let penalized = (0..samples).map(|i| values[i] + self.spreads[0] * excesses[i]);
                let (order, sorted) = ranked(&penalized.collect::<Vec<_>>());
                self.learn(probe.sigma, &order.iter().map(|&i| &noise[i * n..][..n]).collect::<Vec<_>>(), &sorted);
            }
        }
        // Noise much wider than the bounds would sample only their corners.
        let widest = probe.bounds.widths(probe.sigma).map_or(SCALE_RANGE, |[_, widest]| widest / 2.0);
        self.scale = self.scale.min(widest).clamp(SCALE_RANGE.recip(), SCALE_RANGE);
        Ok(visit)
    }

    /// After a generation without a finite value, closes in on the `best` point, or looks further if there is none.
    fn seek_feasible(&mut self, best: &Candidate) {
        if best.loss.is_finite() {
            self.mean.clone_from(&best.x);
            self.scale /= 2.0;
        } else {
            self.scale *= SCOUTING_GROWTH;
        }
    }

    fn record(&mut self, sorted: &[f64]) {
        let median = sorted[sorted.len() / 2];
        let upper = if median > sorted[0] { median } else { sorted[sorted.len() - 1] };
        self.spreads.rotate_right(1);
        self.spreads[0] = (upper - sorted[0]).min(f64::MAX);
        self.widest_spread = self.widest_spread.max(self.spreads[0]);
        self.idle = if median < self.least_median { 0 } else { self.idle + 1 };
        self.least_median = self.least_median.min(median);
    }

    /// One step along the natural gradient, from samples that are ordered by their losses.
    fn learn(&mut self, sigma: &[f64], noise: &[&[f64]], sorted: &[f64]) {
        let (weights, n) = (rank_weights(sorted), self.active.len() as f64);
        let selected = dot(&weights, &weights).recip();
        let mut shift = vec![0.0; self.active.len()];
        noise.iter().zip(&weights).for_each(|(z, &weight)| add_scaled(&mut shift, weight, z));
        self.mean = self.point(sigma, &shift);

        // The rates are those of CMA-ES (Hansen, 2016). A diagonal has fewer numbers to learn, so it may go faster.
        let boost = if self.is_full() { 1.0 } else { (n + 2.0) / 3.0 };
        let path_rate = (selected + 2.0) / (n + selected + 5.0);
        let line_rate = boost * 2.0 / ((n + 1.3).powi(2) + selected);
        let shape_rate = (boost * 2.0 * (selected - 1.75 + selected.recip()) / ((n + 2.0).powi(2) + selected)).min(0.6);
        self.path.iter_mut().for_each(|entry| *entry *= 1.0 - path_rate);
        add_scaled(&mut self.path, (selected * path_rate * (2.0 - path_rate)).sqrt(), &shift);

        let (path, baseline) = (self.path.clone(), (noise.len() as f64).recip());
        let from_samples = noise.iter().zip(&weights).map(|(&z, weight)| (shape_rate * (weight - baseline), z));
        self.reshape(&from_samples.chain([(line_rate, &path[..])]).collect::<Vec<_>>());
        let expected = n.sqrt() * (1.0 - 0.25 / n + 1.0 / (21.0 * n * n));
        self.scale *= (path_rate / (1.0 + path_rate) * (norm(&path) / expected - 1.0)).min(1.0).exp();
    }

    /// `A ← A·exp(½·Σ rate·zzᵀ)`, one term after another. What that does to the size is then taken out, since the path
    /// alone sets the scale.
    fn reshape(&mut self, terms: &[(f64, &[f64])]) {
        let (n, mut log_volume) = (self.active.len(), 0.0);
        for &(rate, z) in terms {
            let square = dot(z, z).max(f64::MIN_POSITIVE);
            if self.is_full() {
                let (growth, along) = ((rate * square / 2.0).clamp(-0.5, 0.5), self.stretch(z));
                let columns = self.shape.chunks_mut(n).zip(z);
                columns.for_each(|(column, z)| add_scaled(column, growth.exp_m1() * z / square, &along));
                log_volume += growth;
            } else {
                self.shape.iter_mut().zip(z).for_each(|(a, z)| *a *= 1.0 + (rate * z * z / 2.0).clamp(-0.5, 0.5));
                log_volume += rate * square / 2.0;
            }
        }
        let shrink = (-log_volume / n as f64).exp();
        self.shape.iter_mut().for_each(|a| *a = (*a * shrink).clamp(-SCALE_RANGE, SCALE_RANGE));
    }

    /// Whether going on is unlikely to beat `record`, the least loss that anything has found.
    pub fn has_settled(&self, record: f64) -> bool {
        let Some(best) = self.best.as_ref().filter(|_| self.generations >= 3) else { return false };
        let (n, spread) = (self.active.len() as f64, self.spreads.iter().copied().fold(0.0, f64::max));
        if self.widest_spread == 0.0 {
            return self.generations > 20;
        }
        // A run that goes well gains about this many spreads before it converges.
        let promise = n * spread;
        let patience = 6.0 + 20.0 * n / self.population as f64;
        best.loss - promise > record
            || is_negligible(spread, best.loss, self.widest_spread)
            || f64::from(self.idle) > patience
    }
}

/// The places of the values from the least, and the values in that order. Skipped ones are left out.
fn ranked(values: &[f64]) -> (Vec<usize>, Vec<f64>) {
    let mut order: Vec<usize> = (0..values.len()).filter(|&i| !values[i].is_nan()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let sorted = order.iter().map(|&i| values[i]).collect();
    (order, sorted)
}

/// Weights that fall with the logarithm of the rank, are 0 for the worse half, and sum to 1. Equal losses share theirs.
fn rank_weights(sorted: &[f64]) -> Vec<f64> {
    let half = (sorted.len() as f64 + 1.0) / 2.0;
    let mut weights: Vec<f64> = Vec::with_capacity(sorted.len());
    for tie in sorted.chunk_by(|a, b| a == b) {
        let ranks = weights.len() + 1..=weights.len() + tie.len();
        let sum: f64 = ranks.map(|rank| (half / rank as f64).ln().max(0.0)).sum();
        weights.extend(tie.iter().map(|_| sum / tie.len() as f64));
    }
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}
