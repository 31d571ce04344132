//! The noise and the points of a plan, a chunk of units at a time.

use std::ops::Range;

use mollifier_real::run::vectorized;

use super::{Design, mixture};
use crate::Plan;
use crate::noise::Perturbation;

/// Consecutive units of a plan. Each table has a row for each coordinate. Sample `m` of unit `u` is column
/// `u·members + m` of the points.
#[derive(Default)]
pub(crate) struct Chunk {
    /// The number of the first unit.
    pub first: u64,
    pub z: Vec<f64>,
    pub weights: Vec<f64>,
    pub points: Vec<f64>,
    pub streams: Vec<u64>,
}

impl Chunk {
    /// Makes the noise and the weights of chunk number `index`.
    pub fn draw(&mut self, plan: &Plan, design: &Design, chunk_units: u64, index: u64) {
        self.first = index * chunk_units;
        let units = (design.units - self.first).min(chunk_units) as usize;
        self.z.resize(design.dimensions.next_multiple_of(2) * units, 0.0);
        self.weights.resize(units, 0.0);
        design.fill(self.first, &mut self.z, &mut self.weights);
        if !plan.centers.is_empty() {
            mixture::mix(design, &plan.centers, self.first, &mut self.z, &mut self.weights);
        }
        if let Some([scale, limit]) = plan.widening {
            self.z.iter_mut().for_each(|z| *z = (scale * *z).clamp(-limit, limit));
        }
    }

    /// Turns the noise into points.
    pub fn place(&mut self, design: &Design, perturbation: &Perturbation) {
        let units = self.first..self.first + self.weights.len() as u64;
        place(&mut self.points, &mut self.streams, &self.z, units, design, perturbation);
    }

    /// The coordinates of one sample.
    pub fn point(&self, sample: usize) -> impl Iterator<Item = f64> {
        self.points.iter().copied().skip(sample).step_by(self.streams.len())
    }
}

/// Writes the points and the streams of the units with these numbers, whose noise is `z`.
pub(crate) fn place(
    points: &mut Vec<f64>,
    streams: &mut Vec<u64>,
    z: &[f64],
    numbers: Range<u64>,
    design: &Design,
    perturbation: &Perturbation,
) {
    let Perturbation { center, sigma, active, factor, .. } = perturbation;
    let units = (numbers.end - numbers.start) as usize;
    let samples = units * design.members;
    points.resize(center.len() * samples, 0.0);
    streams.resize(samples, 0);
    vectorized(
        #[inline(always)]
        || {
            let keys = super::streams(design.key, numbers.start);
            if samples == units {
                streams.iter_mut().zip(keys).for_each(|(stream, key)| *stream = key);
            } else {
                streams.as_chunks_mut().0.iter_mut().zip(keys).for_each(|(pair, key)| *pair = [key; 2]);
            }
            let mut active = active.iter().enumerate().peekable();
            for (j, row) in points.chunks_mut(samples).enumerate() {
                row.fill(center[j]);
                let Some((i, _)) = active.next_if(|(_, input)| **input == j) else { continue };
                match factor {
                    None => displace(row, sigma[j], &z[i * units..][..units]),
                    Some(l) => (0..=i).zip(z.chunks(units)).for_each(|(k, z)| displace(row, l[(i, k)], z)),
                }
            }
        },
    );
}

/// Each input that central differences move, with its two offsets, in the order in which a chunk is evaluated at them.
pub(crate) fn difference_offsets(perturbation: &Perturbation, step: f64) -> impl Iterator<Item = (usize, [f64; 2])> {
    perturbation.active.iter().map(move |&j| (j, [-1.0, 1.0].map(|side| side * step * perturbation.sigma[j])))
}

/// Adds `scale·z` to each unit's first sample, and subtracts it from its second.
#[inline(always)]
pub(crate) fn displace(samples: &mut [f64], scale: f64, z: &[f64]) {
    if samples.len() == z.len() {
        samples.iter_mut().zip(z).for_each(|(x, z)| *x += scale * z);
    } else {
        for ([first, second], z) in samples.as_chunks_mut().0.iter_mut().zip(z) {
            (*first, *second) = (*first + scale * z, *second - scale * z);
        }
    }
}
