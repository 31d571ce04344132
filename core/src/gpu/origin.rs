//! A typical value of each output, which the fused kernel subtracts before it sums.
//!
//! A large constant then costs no digits. It also stands for the mean when the kernel measures how the terms are spread,
//! since the mean is known only at the end. It is a median, so that a rare value stands out from it.

use mollifier_real::Width;
use mollifier_real::run::{Answers, Batch};

use crate::Loss;
use crate::accelerator::Launch;
use crate::sampler::chunk::{Chunk, displace};
use crate::sampler::{Design, Pattern};

/// They take the CPU one or two runs on lanes. An event with a chance of a tenth is their median once in 30,000 times.
const UNITS: u64 = 15;

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub shift: f64,
    /// A term is multiplied by this before its fourth power is taken, so that it stays in range.
    pub scale: f64,
}

impl Origin {
    const NONE: Self = Self { shift: 0.0, scale: 1.0 };

    /// That of some units, each of which has so many neighbouring `values`.
    fn of(values: &[f64], members: usize) -> Self {
        let means = values.chunks_exact(members).map(|unit| unit[0].midpoint(unit[members - 1]));
        let mut means: Vec<f64> = means.filter(|mean| mean.is_finite()).collect();
        means.sort_unstable_by(f64::total_cmp);
        let scale = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs())).recip();
        Self {
            shift: means.get(means.len() / 2).copied().unwrap_or(0.0),
            scale: if scale.is_normal() { scale } else { 1.0 },
        }
    }
}

impl Launch<'_> {
    /// That of each output, from a few random units on the CPU. Any would give the same estimate but for rounding, so
    /// these are no samples: they cost nothing, and may fail.
    pub(super) fn origins(&self, loss: &dyn Loss) -> Vec<Origin> {
        let mut origins = vec![Origin::NONE; self.layout.outputs];
        if !self.evaluates {
            return origins;
        }
        let design = Design { pattern: Pattern::Random, units: UNITS, ..self.design };
        let mut chunk = Chunk::default();
        chunk.draw(self.plan, &design, UNITS, 0);
        chunk.place(&design, self.perturbation);
        let inputs = self.perturbation.inputs();
        let batch = Batch {
            points: &chunk.points,
            stride: chunk.streams.len(),
            inputs,
            streams: &chunk.streams,
            gradients: false,
            mode: None,
            precision: self.precision,
            width: Width::best(),
            lap_limit: self.lap_limit,
            is_tentative: true,
        };
        let mut answers = Answers::default();
        let valid = loss.evaluate(&batch, &mut answers).err().map_or(batch.len(), |failure| failure.index);
        for (output, (origin, values)) in origins.iter_mut().zip(answers.values.chunks_mut(batch.len())).enumerate() {
            if let Some(control) = &self.plan.control {
                let slopes = self.perturbation.to_noise(&control[output * inputs..][..inputs]);
                chunk.z.chunks(UNITS as usize).zip(slopes).for_each(|(z, slope)| displace(values, -slope, z));
            }
            *origin = Origin::of(&values[..valid], design.members);
        }
        origins
    }
}
