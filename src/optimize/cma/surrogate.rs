//! A quadratic fitted to the values already seen. It ranks a generation once it agrees with the first few true values,
//! and its minimum is tried as one of the samples.
//!
//! Source: Hansen (2019), "A Global Surrogate Assisted CMA-ES". Here the fit is in the Gaussian's own coordinates, and is
//! renewed only as often as the loss's work pays for.

use mollifier_core::internal::vectorized;
use mollifier_estimators::vector::{dot, norm};
use nalgebra::{DMatrix, DVector};

use super::gaussian::Frame;
use crate::optimize::work::PRODUCT;

/// The model ranks a generation if Kendall's τ between it and the latest values is at least this.
const LEAST_AGREEMENT: f64 = 0.85;
/// The latest values that τ is taken over, if there are so many.
const VALIDATION_POINTS: usize = 15;
/// A form of the model needs this many points for each of its terms, and keeps at most twice as many.
const POINTS_PER_TERM: f64 = 1.1;
/// The worst quarter of the points is left out, and the best one weighs this many times the last one kept.
const KEPT_SHARE: f64 = 0.75;
const GREATEST_WEIGHT: f64 = 20.0;
/// This part of its diagonal is added to the normal equations, for points that do not fix all terms.
const RIDGE: f64 = 1e-12;
/// The model's minimum is tried at most this many deviations away in each coordinate.
const FARTHEST: f64 = 100.0;
/// One fit may take the work of this many generations. Fits are then put off, so that they take no more than the loss.
const WORK_BESIDE_LOSS: f64 = 2.0;
/// With more inputs, the points of one fit would take too much memory.
const MOST_INPUTS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Surrogate {
    /// One after another, from the oldest.
    pub points: Vec<f64>,
    pub values: Vec<f64>,
    pub model: Option<Model>,
    /// The work that fits may still take.
    pub credit: f64,
    /// How many points were added since the last fit.
    pub unfitted: usize,
}

/// The terms are 1, each coordinate, each square, and each product. A simpler form stops earlier.
#[derive(Clone, Debug)]
pub struct Model {
    pub frame: Frame,
    pub coefficients: Vec<f64>,
}

/// The numbers of terms of the linear, the diagonal and the full form.
fn forms(n: usize) -> [usize; 3] {
    [n + 1, 2 * n + 1, (n + 1) * (n + 2) / 2]
}

fn terms(z: &[f64], count: usize) -> Vec<f64> {
    let mut terms = Vec::with_capacity(count + 1);
    terms.push(1.0);
    terms.extend(z);
    if terms.len() < count {
        terms.extend(z.iter().map(|z| z * z));
    }
    if terms.len() < count {
        (1..z.len()).for_each(|i| terms.extend(z[..i].iter().map(|other| z[i] * other)));
    }
    terms
}

fn work_of_fit(terms: usize, points: usize, n: usize) -> f64 {
    /// Allocating and weighing one point's row.
    const PRODUCTS_PER_POINT: f64 = 400.0;
    let [terms, points, n] = [terms, points, n].map(|count| count as f64);
    PRODUCT * (terms * terms * (points / 4.0 + terms / 6.0) + points * (n * n + 4.0 * terms + PRODUCTS_PER_POINT))
}

impl Model {
    /// The loss that it expects, but for a factor and a constant.
    pub fn predict(&self, point: &[f64]) -> f64 {
        dot(&terms(&self.frame.standardized(point), self.coefficients.len()), &self.coefficients)
    }

    /// Its minimum, or else a point downhill.
    pub fn minimum(&self) -> Vec<f64> {
        let n = self.frame.mean.len();
        let downhill: Vec<f64> = self.coefficients[1..=n].iter().map(|slope| -slope).collect();
        let entry = |i: usize, j: usize| {
            let [low, high] = [i.min(j), i.max(j)];
            let place = if i == j { 1 + n + i } else { 1 + 2 * n + high * (high - 1) / 2 + low };
            self.coefficients.get(place).map_or(0.0, |entry| if i == j { 2.0 * entry } else { *entry })
        };
        let hessian = (0..n * n).map(|cell| entry(cell / n, cell % n)).collect();
        let newton = solve(hessian, downhill.clone());
        let longest = (n as f64).sqrt() * if newton.is_some() { FARTHEST } else { 2.0 };
        let is_newton = newton.is_some();
        let z = newton.unwrap_or(downhill);
        let factor = longest / norm(&z).max(f64::MIN_POSITIVE);
        let factor = if is_newton { factor.min(1.0) } else { factor.min(f64::MAX) };
        self.frame.point(&z.iter().map(|z| z * factor).collect::<Vec<f64>>())
    }
}

/// Solves with the lower triangle of a matrix, if that is positive definite.
fn solve(matrix: Vec<f64>, right: Vec<f64>) -> Option<Vec<f64>> {
    let mut solution = DVector::from_vec(right);
    DMatrix::from_vec(solution.len(), solution.len(), matrix).cholesky()?.solve_mut(&mut solution);
    Some(solution.as_slice().to_vec()).filter(|solution| solution.iter().all(|entry| entry.is_finite()))
}

impl Surrogate {
    /// The terms of the full form, if a generation of `population` evaluations, each of this `work`, can keep it fitted.
    /// The simpler forms only serve until there are enough points: by themselves they mislead more than they save.
    pub fn affordable_terms(n: usize, population: usize, work: f64) -> Option<usize> {
        let terms = (n <= MOST_INPUTS).then(|| forms(n)[2])?;
        (work_of_fit(terms, 2 * terms, n) <= WORK_BESIDE_LOSS * population as f64 * work).then_some(terms)
    }

    /// Keeps a point whose evaluation took this `work`.
    pub fn add(&mut self, point: &[f64], value: f64, work: f64) {
        self.credit += work;
        if value.is_finite() {
            self.points.extend(point);
            self.values.push(value);
            self.unfitted += 1;
        }
    }

    /// Fits the richest form of at most `most_terms` that the points allow, unless the credit is spent.
    pub fn refit(&mut self, frame: &Frame, most_terms: usize, population: usize) {
        let n = frame.mean.len();
        let surplus = self.values.len().saturating_sub((2 * most_terms).max(population).max(VALIDATION_POINTS));
        self.values.drain(..surplus);
        self.points.drain(..surplus * n);
        let needs = |terms: usize| (POINTS_PER_TERM * terms as f64).ceil() as usize;
        let fits = |&terms: &usize| terms <= most_terms && needs(terms) <= self.values.len();
        let Some(count) = forms(n).into_iter().rfind(fits) else { return };
        if self.credit < 0.0 || self.unfitted == 0 {
            return;
        }
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[a].total_cmp(&self.values[b]));
        order.truncate(needs(count).max((KEPT_SHARE * order.len() as f64) as usize));
        self.credit -= work_of_fit(count, order.len(), n);
        self.unfitted = 0;

        let least = self.values[order[0]];
        let range = self.values[order[order.len() - 1]] - least;
        let mut rows = Vec::with_capacity(order.len() * (count + 1));
        for (rank, &index) in order.iter().enumerate() {
            let weight = GREATEST_WEIGHT - (GREATEST_WEIGHT - 1.0) * rank as f64 / order.len() as f64;
            let row = terms(&frame.standardized(&self.points[index * n..][..n]), count);
            rows.extend(row.iter().chain(&[(self.values[index] - least) / range]).map(|entry| weight * entry));
        }
        self.model = least_squares(rows, count).map(|coefficients| Model { frame: frame.clone(), coefficients });
    }

    /// Whether the model orders the latest values as they are. At least the `latest` count.
    pub fn agrees(&self, latest: usize) -> bool {
        let Some(model) = &self.model else { return false };
        let points = self.points.chunks(model.frame.mean.len());
        let validation = points.zip(&self.values).rev().take(VALIDATION_POINTS.max(latest.min(4 * VALIDATION_POINTS)));
        let pairs: Vec<[f64; 2]> = validation.map(|(point, &value)| [model.predict(point), value]).collect();
        let mut lead = 0.0;
        for (i, a) in pairs.iter().enumerate() {
            let orders = pairs[..i].iter().map(|b| [0, 1].map(|k| i8::from(a[k] > b[k]) - i8::from(a[k] < b[k])));
            lead += orders.map(|[predicted, seen]| f64::from(predicted * seen)).sum::<f64>();
        }
        lead >= LEAST_AGREEMENT * (pairs.len() * (pairs.len() - 1) / 2) as f64
    }
}

/// The coefficients for rows of `terms` numbers and then a value, by the normal equations.
fn least_squares(mut rows: Vec<f64>, terms: usize) -> Option<Vec<f64>> {
    let width = terms + 1;
    rows.resize(rows.len().next_multiple_of(4 * width), 0.0);
    let mut products = vec![0.0; terms * width];
    // Four rows at a time, since the loads and stores of the sums would otherwise take longer than the products.
    vectorized(
        #[inline(always)]
        || {
            for block in rows.chunks(4 * width) {
                for (i, sums) in products.chunks_mut(width).enumerate() {
                    let sums = &mut sums[i..];
                    let [a, b, c, d] = [0, 1, 2, 3].map(|row| &block[row * width + i..][..sums.len()]);
                    for (j, sum) in sums.iter_mut().enumerate() {
                        *sum += (a[0] * a[j] + b[0] * b[j]) + (c[0] * c[j] + d[0] * d[j]);
                    }
                }
            }
        },
    );
    let right = products.chunks(width).map(|sums| sums[terms]).collect();
    let mut normal: Vec<f64> = products.chunks(width).flat_map(|sums| &sums[..terms]).copied().collect();
    normal.iter_mut().step_by(width).for_each(|entry| *entry = (*entry * (1.0 + RIDGE)).max(f64::MIN_POSITIVE));
    solve(normal, right)
}
