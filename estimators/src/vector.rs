//! Arithmetic on gradients. Absent entries, which are NaN, are left out.

use mollifier_core::internal::Noise;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).filter(|product| !product.is_nan()).fold(0.0, |sum, product| sum + product)
}

pub fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

pub fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

pub fn distance(a: &[f64], b: &[f64]) -> f64 {
    norm(&difference(a, b))
}

/// The cosine of the angle between two vectors, unless one is zero.
pub fn cosine(a: &[f64], b: &[f64]) -> Option<f64> {
    let lengths = norm(a) * norm(b);
    (lengths > 0.0).then(|| (dot(a, b) / lengths).clamp(-1.0, 1.0))
}

/// `sum += scale·term`.
pub fn add_scaled(sum: &mut [f64], scale: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += scale * term);
}

/// Half the change across each mirrored pair of neighbours.
pub fn odd_parts(values: &[f64]) -> Vec<f64> {
    values.as_chunks().0.iter().map(|[up, down]| up / 2.0 - down / 2.0).collect()
}

/// Each input's σ over the largest, so that a verdict does not depend on the inputs' units.
#[derive(Debug)]
pub struct Scales(Vec<f64>);

impl Scales {
    /// An input without noise has no scale of its own, and takes the largest.
    pub fn of(noise: &Noise, inputs: usize) -> Self {
        let sigmas: Vec<f64> = match noise {
            Noise::Independent(_, sigma) => sigma.as_slice().to_vec(),
            Noise::Correlated(covariance) => covariance.iter().step_by(inputs + 1).map(|entry| entry.sqrt()).collect(),
        };
        let largest = sigmas.iter().copied().fold(0.0, f64::max);
        Self(sigmas.iter().map(|&sigma| if sigma > 0.0 { sigma / largest } else { 1.0 }).collect())
    }

    /// The change of each output over each input's scale.
    pub fn times(&self, gradient: &[f64]) -> Vec<f64> {
        gradient.iter().zip(self.0.iter().cycle()).map(|(derivative, scale)| derivative * scale).collect()
    }
}
