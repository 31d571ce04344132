//! The Gaussian of CMA-ES, and how it learns from ranked samples.
//!
//! A sample is `mean + step·D·C^½·z`. The diagonal `D` learns fast and the correlations `C` slowly, both with negative
//! weights for the worse half, and a path sets the step. The cheap form for many inputs has no `C`.
//!
//! Source: Akimoto and Hansen (2020), "Diagonal Acceleration for Covariance Matrix Adaptation Evolution Strategies".

use mollifier_estimators::vector::{add_scaled, dot, norm};
use nalgebra::DMatrix;

use crate::optimize::work::PRODUCT;

/// The factor on the source's learning rates, which suit larger budgets than simulations usually get.
const RATE_FACTOR: f64 = 1.25;
/// One update of `C` leaves at least this part of the variance in every direction.
const LEAST_KEPT: f64 = 0.25;
/// An update that would leave less is shrunk by this factor until it does not.
const BACKTRACKING: f64 = 0.8;
/// The least eigenvalue of `C` beside the greatest. Below it, rounding decides the direction.
const LEAST_EIGENVALUE: f64 = 1e-16;
/// `C` is decomposed again once the rates of its updates add up to this, over the number of inputs.
const STALENESS: f64 = 0.5;
/// The products that one decomposition takes, over the cube of the inputs.
const DECOMPOSITION_PRODUCTS: f64 = 25.0;

/// The coordinates in which the Gaussian is the standard one.
#[derive(Clone, Debug)]
pub struct Frame {
    pub mean: Vec<f64>,
    /// The deviation of each input: the step times `D`.
    pub deviations: Vec<f64>,
    /// `C^½` and its inverse, which are symmetric. They are empty in the cheap form.
    pub root: Vec<f64>,
    pub inverse_root: Vec<f64>,
}

/// A fading sum of the mean's moves.
#[derive(Clone, Debug)]
pub struct Path {
    pub sum: Vec<f64>,
    /// Its variance if the ranks were random, which grows from 0 to 1.
    pub variance: f64,
}

#[derive(Clone, Debug)]
pub struct Gaussian {
    pub frame: Frame,
    /// The path that sets the step is in standard coordinates. The other two are in deviations.
    pub step_path: Path,
    pub shape_path: Path,
    pub diagonal_path: Path,
    /// The change of `C` since its last decomposition, in standard coordinates, and the sum of the rates in it.
    pub pending: Vec<f64>,
    pub pending_rate: f64,
    /// The longest axis of `C` over the shortest.
    pub elongation: f64,
}

/// The rates at which `C` or `D` learns.
struct Rates {
    /// From its path: `c₁`.
    rank_one: f64,
    /// From the samples: `c_μ`.
    rank_mu: f64,
    /// That of the path itself: `c_c`.
    path: f64,
    /// The sum of the negative weights.
    negative: f64,
}

/// Weights that fall with the logarithm of the rank. The positive ones sum to 1, and the negative ones to −1.
struct Weights {
    each: Vec<f64>,
    /// How many equal weights would average as well as the positive ones, which is `μ_eff`, and as the negative ones.
    selected: f64,
    rejected: f64,
}

impl Weights {
    /// Equal losses share theirs.
    fn new(sorted: &[f64]) -> Self {
        let middle = (sorted.len() as f64 + 1.0) / 2.0;
        let by_rank: Vec<f64> = (1..=sorted.len()).map(|rank| (middle / rank as f64).ln()).collect();
        let mut each: Vec<f64> = Vec::with_capacity(sorted.len());
        for tie in sorted.chunk_by(|a, b| a == b) {
            let shared = &by_rank[each.len()..][..tie.len()];
            let positive: f64 = shared.iter().map(|weight| weight.max(0.0)).sum();
            let sum = if positive > 0.0 { positive } else { shared.iter().sum() };
            each.extend(tie.iter().map(|_| sum / tie.len() as f64));
        }
        let [selected, rejected] = [1.0, -1.0].map(|sign| {
            let total: f64 = each.iter().map(|weight| (sign * weight).max(0.0)).sum();
            let mut squares = 0.0;
            for weight in each.iter_mut().filter(|weight| sign * **weight > 0.0) {
                *weight /= total;
                squares += *weight * *weight;
            }
            if squares > 0.0 { 1.0 / squares } else { 0.0 }
        });
        Self { each, selected, rejected }
    }

    /// For a matrix with so many free numbers for each of `n` inputs.
    fn rates(&self, n: f64, numbers_per_input: f64) -> Rates {
        let count = self.each.len() as f64;
        let rank_one = RATE_FACTOR / (2.0 * (numbers_per_input + 1.0) * (n + 1.0).powf(0.75) + self.selected / 2.0);
        let informative = self.selected + self.selected.recip() - 2.0 + count / (2.0 * count + 10.0);
        let rank_mu = (informative * rank_one).min(1.0 - rank_one);
        let negative = (1.0 + rank_one / rank_mu).min(1.0 + 2.0 * self.rejected / (self.selected + 2.0));
        Rates { rank_one, rank_mu, path: (self.selected * rank_one).sqrt().min(2.0) / 2.0, negative }
    }
}

impl Path {
    fn new(inputs: usize) -> Self {
        Self { sum: vec![0.0; inputs], variance: 0.0 }
    }

    /// Adds a move, which has the variance `1/selected` if the ranks are random, or else only fades.
    fn add(&mut self, rate: f64, selected: f64, step: Option<&[f64]>) {
        self.sum.iter_mut().for_each(|entry| *entry *= 1.0 - rate);
        self.variance *= (1.0 - rate).powi(2);
        if let Some(step) = step {
            add_scaled(&mut self.sum, (rate * (2.0 - rate) * selected).sqrt(), step);
            self.variance += rate * (2.0 - rate);
        }
    }
}

/// A symmetric matrix times a vector. No matrix stands for the identity.
fn times(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    if matrix.is_empty() {
        return vector.to_vec();
    }
    let mut product = vec![0.0; vector.len()];
    matrix.chunks(vector.len()).zip(vector).for_each(|(column, &entry)| add_scaled(&mut product, entry, column));
    product
}

/// `matrix += weight·v·vᵀ`.
fn add_outer(matrix: &mut [f64], weight: f64, vector: &[f64]) {
    matrix.chunks_mut(vector.len()).zip(vector).for_each(|(column, entry)| add_scaled(column, weight * entry, vector));
}

fn add_to_diagonal(matrix: &mut [f64], n: usize, amount: f64) {
    matrix.iter_mut().step_by(n + 1).for_each(|entry| *entry += amount);
}

impl Frame {
    /// The point that `z` stands for.
    pub fn point(&self, z: &[f64]) -> Vec<f64> {
        let mut point = times(&self.root, z);
        point
            .iter_mut()
            .zip(self.mean.iter().zip(&self.deviations))
            .for_each(|(x, (mean, unit))| *x = mean + unit * *x);
        point
    }

    /// The `z` that stands for `point`.
    pub fn standardized(&self, point: &[f64]) -> Vec<f64> {
        let moves = point.iter().zip(self.mean.iter().zip(&self.deviations)).map(|(x, (mean, unit))| (x - mean) / unit);
        times(&self.inverse_root, &moves.collect::<Vec<f64>>())
    }
}

impl Gaussian {
    pub fn new(mean: Vec<f64>, deviations: Vec<f64>, is_full: bool) -> Self {
        let n = mean.len();
        let pending = vec![0.0; if is_full { n * n } else { 0 }];
        let mut root = pending.clone();
        add_to_diagonal(&mut root, n, 1.0);
        Self {
            frame: Frame { mean, deviations, inverse_root: root.clone(), root },
            step_path: Path::new(n),
            shape_path: Path::new(n),
            diagonal_path: Path::new(n),
            pending,
            pending_rate: 0.0,
            elongation: 1.0,
        }
    }

    pub fn is_full(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The work of drawing one sample and learning from it, with its share of the decompositions.
    pub fn work_per_sample(inputs: usize, is_full: bool) -> f64 {
        /// A normal number, and the loops over one coordinate.
        const PRODUCTS_PER_INPUT: f64 = 40.0;
        let n = inputs as f64;
        // Each sample adds about 0.3·n^−1.75 to the rates that are pending.
        let decompositions = 0.3 * n.powf(-0.75) / STALENESS;
        let full = 3.0 * n * n + decompositions.min(0.2) * DECOMPOSITION_PRODUCTS * n.powi(3);
        PRODUCT * (PRODUCTS_PER_INPUT * n + if is_full { full } else { 0.0 })
    }

    pub fn widen(&mut self, factor: f64) {
        self.frame.deviations.iter_mut().for_each(|deviation| *deviation *= factor);
    }

    /// Learns from samples in standard coordinates, which are ordered by their losses. Not all of those are equal.
    /// One may have been `injected`. It was not drawn, so its being bad says nothing against its direction.
    pub fn learn(&mut self, samples: &[&[f64]], sorted: &[f64], injected: Option<usize>) {
        let inputs = self.frame.mean.len();
        let n = inputs as f64;
        let mut weights = Weights::new(sorted);
        if let Some(place) = injected {
            weights.each[place] = weights.each[place].max(0.0);
        }
        let selected = weights.selected;
        let mut shift = vec![0.0; inputs];
        samples.iter().zip(&weights.each).for_each(|(z, weight)| add_scaled(&mut shift, weight.max(0.0), z));
        self.frame.mean = self.frame.point(&shift);

        let path_rate = (selected + 2.0) / (n + selected + 5.0);
        let damping = 1.0 + path_rate + 2.0 * (((selected - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0);
        self.step_path.add(path_rate, selected, Some(&shift));
        let length = norm(&self.step_path.sum);
        let expected = n.sqrt() * (1.0 - 0.25 / n + 1.0 / (21.0 * n * n));
        let growth = path_rate / damping * (length / expected - self.step_path.variance.sqrt());
        // While the step is far too short, the other paths would stretch the shape for no lasting reason.
        let is_steady = length * length < self.step_path.variance * n * (2.0 + 4.0 / (n + 1.0));
        let moved = times(&self.frame.root, &shift);
        let moved = is_steady.then_some(&moved[..]);

        if self.is_full() {
            let rates = weights.rates(n, (n + 1.0) / 2.0);
            self.shape_path.add(rates.path, selected, moved);
            let path = times(&self.frame.inverse_root, &self.shape_path.sum);
            let mut total = rates.rank_one * self.shape_path.variance;
            add_outer(&mut self.pending, rates.rank_one, &path);
            for (z, weight, on_square) in terms(samples, &weights, &rates) {
                add_outer(&mut self.pending, on_square, z);
                total += weight;
            }
            add_to_diagonal(&mut self.pending, inputs, -total);
            self.pending_rate += rates.rank_one + rates.rank_mu;
        }

        let rates = weights.rates(n, 1.0);
        self.diagonal_path.add(rates.path, selected, moved);
        let path = times(&self.frame.inverse_root, &self.diagonal_path.sum);
        let mut change: Vec<f64> =
            path.iter().map(|y| rates.rank_one * (y * y - self.diagonal_path.variance)).collect();
        for (z, weight, on_square) in terms(samples, &weights, &rates) {
            change.iter_mut().zip(z).for_each(|(change, z)| *change += on_square * z * z - weight);
        }
        // Under strong correlations a change of one input's scale would turn the long axis out of its valley.
        let brake = (self.elongation - 1.0).max(1.0);
        let factors: Vec<f64> = change.iter().map(|change| (change / (2.0 * brake)).clamp(-1.0, 1.0).exp()).collect();
        self.rescale(&factors);
        self.widen(growth.min(1.0).exp());
        if self.is_full() && self.pending_rate * n >= STALENESS {
            self.decompose();
        }
    }

    fn rescale(&mut self, factors: &[f64]) {
        for (j, factor) in factors.iter().enumerate() {
            self.frame.deviations[j] *= factor;
            self.shape_path.sum[j] /= factor;
            self.diagonal_path.sum[j] /= factor;
        }
    }

    /// `C ← C^½·(I + pending)·C^½`.
    fn decompose(&mut self) {
        let n = self.frame.mean.len();
        let mut change = std::mem::replace(&mut self.pending, vec![0.0; n * n]);
        self.pending_rate = 0.0;
        if !change.iter().all(|entry| entry.is_finite()) {
            return;
        }
        let keeps_enough = |change: &[f64]| {
            let mut rest = change.to_vec();
            add_to_diagonal(&mut rest, n, 1.0 - LEAST_KEPT);
            DMatrix::from_vec(n, n, rest).cholesky().is_some()
        };
        while norm(&change) > 1.0 - LEAST_KEPT && !keeps_enough(&change) {
            change.iter_mut().for_each(|entry| *entry *= BACKTRACKING);
        }
        add_to_diagonal(&mut change, n, 1.0);
        let root = &self.frame.root;
        let covariance = root.chunks(n).flat_map(|column| times(root, &times(&change, column))).collect();
        self.reshape(covariance);
    }

    /// Takes a new `C`, and moves its diagonal into the deviations.
    pub fn reshape(&mut self, mut covariance: Vec<f64>) {
        /// Far more sweeps than the QR algorithm takes for each input.
        const MOST_SWEEPS: usize = 100;
        let n = self.frame.mean.len();
        let factors: Vec<f64> = covariance.iter().step_by(n + 1).map(|variance| variance.sqrt()).collect();
        covariance.iter_mut().enumerate().for_each(|(cell, entry)| *entry /= factors[cell / n] * factors[cell % n]);
        if !covariance.iter().all(|entry| entry.is_finite()) {
            return;
        }
        let Some(eigen) = DMatrix::from_vec(n, n, covariance).try_symmetric_eigen(f64::EPSILON, MOST_SWEEPS * n) else {
            return;
        };
        self.rescale(&factors);
        let greatest = eigen.eigenvalues.as_slice().iter().copied().fold(0.0, f64::max);
        self.frame.root.fill(0.0);
        self.frame.inverse_root.fill(0.0);
        self.elongation = 1.0;
        for (value, axis) in eigen.eigenvalues.as_slice().iter().zip(eigen.eigenvectors.as_slice().chunks(n)) {
            let length = value.max(LEAST_EIGENVALUE * greatest).sqrt();
            add_outer(&mut self.frame.root, length, axis);
            add_outer(&mut self.frame.inverse_root, length.recip(), axis);
            self.elongation = self.elongation.max(greatest.sqrt() / length);
        }
    }
}

/// Each sample with its weight in an update, and the factor on its square. A bad sample counts as if it had the usual
/// length, so that a long one cannot take more variance away than there is.
fn terms<'a>(
    samples: &'a [&'a [f64]],
    weights: &'a Weights,
    rates: &'a Rates,
) -> impl Iterator<Item = (&'a [f64], f64, f64)> {
    samples.iter().zip(&weights.each).map(|(&z, &weight)| {
        if weight >= 0.0 {
            return (z, rates.rank_mu * weight, rates.rank_mu * weight);
        }
        let weight = rates.rank_mu * rates.negative * weight;
        (z, weight, weight * z.len() as f64 / dot(z, z).max(f64::EPSILON))
    })
}
