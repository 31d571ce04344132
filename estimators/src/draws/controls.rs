//! The regression of each output on the innovations of the draws.

use mollifier_core::Evaluations;
use mollifier_core::internal::Surrogate;

use crate::vector::dot;

/// An innovation counts once it has had each sign this often. Before its rare outcome has been seen, it would only
/// stand in for its own mean, and get a coefficient of any size.
const LEAST_OF_EACH_SIGN: u64 = 4;
/// It must explain this many times what chance would, which is Akaike's criterion.
const LEAST_EXPLAINED: f64 = 2.0;
/// It is left out if those before it explain all but this share of its variance.
const COLLINEAR: f64 = 1e-8;

/// The moments of all samples so far.
pub struct Controls {
    count: f64,
    /// The outputs of the first sample. They are taken off the others, so that a large constant costs no digits.
    shifts: Vec<f64>,
    /// The sums of the outputs and then of the innovations.
    sums: Vec<f64>,
    squares: Vec<f64>,
    /// For each innovation, the sums of its products with all of those.
    products: Vec<Vec<f64>>,
    /// How often each innovation was negative, and positive.
    signs: Vec<[u64; 2]>,
}

impl Controls {
    /// Starts from at least one point.
    pub fn new(found: &Evaluations, outputs: usize) -> Self {
        let width = found.values(0).len();
        let mut controls = Self {
            count: 0.0,
            shifts: found.values(0)[..outputs].to_vec(),
            sums: vec![0.0; width],
            squares: vec![0.0; outputs],
            products: vec![vec![0.0; width]; width - outputs],
            signs: vec![[0; 2]; width - outputs],
        };
        controls.add(found);
        controls
    }

    pub fn add(&mut self, found: &Evaluations) {
        let mut row = self.sums.clone();
        for point in 0..found.len() {
            row.copy_from_slice(found.values(point));
            row.iter_mut().zip(&self.shifts).for_each(|(value, shift)| *value -= shift);
            self.count += 1.0;
            self.sums.iter_mut().zip(&row).for_each(|(sum, value)| *sum += value);
            self.squares.iter_mut().zip(&row).for_each(|(sum, value)| *sum += value * value);
            for (number, &innovation) in row[self.shifts.len()..].iter().enumerate().filter(|entry| *entry.1 != 0.0) {
                self.signs[number][usize::from(innovation > 0.0)] += 1;
                self.products[number].iter_mut().zip(&row).for_each(|(sum, value)| *sum += innovation * value);
            }
        }
    }

    /// The sum of squares of an output about its mean.
    fn scatter(&self, output: usize) -> f64 {
        (self.squares[output] - self.sums[output] * self.sums[output] / self.count).max(0.0)
    }

    /// The same for the products of an innovation with a column.
    fn joint_scatter(&self, innovation: usize, column: usize) -> f64 {
        self.products[innovation][column] - self.sums[self.shifts.len() + innovation] * self.sums[column] / self.count
    }

    /// The standard deviation of each output.
    pub fn deviations(&self) -> Vec<f64> {
        (0..self.shifts.len()).map(|output| (self.scatter(output) / self.count).sqrt()).collect()
    }

    /// The surrogate of each output, by least squares through a Cholesky factor.
    pub fn surrogates(&self) -> Vec<Surrogate> {
        let outputs = self.shifts.len();
        // Each innovation that counts, with its row of the factor.
        let mut factor: Vec<(usize, Vec<f64>)> = Vec::new();
        let solve = |factor: &[(usize, Vec<f64>)], column: usize| {
            let mut solution = Vec::new();
            for (innovation, row) in factor {
                let known = dot(&row[..solution.len()], &solution);
                solution.push((self.joint_scatter(*innovation, column) - known) / row[solution.len()]);
            }
            solution
        };
        for innovation in 0..self.signs.len() {
            let mut row = solve(&factor, outputs + innovation);
            let whole = self.joint_scatter(innovation, outputs + innovation);
            let own = whole - dot(&row, &row);
            if self.signs[innovation].iter().all(|&count| count >= LEAST_OF_EACH_SIGN) && own > COLLINEAR * whole {
                row.push(own.sqrt());
                factor.push((innovation, row));
            }
        }
        let fit = |output: usize| {
            let mut parts = solve(&factor, output);
            let noise = (self.scatter(output) - dot(&parts, &parts)) / (self.count - 1.0 - parts.len() as f64);
            let has_enough_samples = self.count > 2.0 * parts.len() as f64 + 1.0;
            let counts = |part: f64| has_enough_samples && part * part > LEAST_EXPLAINED * noise;
            parts.iter_mut().filter(|part| !counts(**part)).for_each(|part| *part = 0.0);
            let mut coefficients = vec![0.0; self.signs.len()];
            for (last, (innovation, row)) in factor.iter().enumerate().rev() {
                let coefficient = parts[last] / row[last];
                parts.iter_mut().zip(row).for_each(|(part, entry)| *part -= coefficient * entry);
                coefficients[*innovation] = coefficient;
            }
            let unexplained = (self.sums[output] - dot(&coefficients, &self.sums[outputs..])) / self.count;
            Surrogate { output: Some(output), baseline: self.shifts[output] + unexplained, coefficients }
        };
        (0..outputs).map(fit).collect()
    }
}
