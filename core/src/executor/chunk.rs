//! The sums of a plan on the CPU, a chunk of units at a time.
//!
//! The size of a chunk depends only on the size of the problem, and chunks are added in order, so neither the number of
//! threads nor any timing changes a bit.

use std::time::{Duration, Instant};

use mollifier_real::run::{Answers, vectorized};
use nalgebra::{DMatrix, DMatrixView};

use super::Executor;
use super::evaluation::GRADIENT_COST;
use super::threads::WORTH_THREADS;
use crate::concentration::{Concentration, center};
use crate::gpu::{Launch, Outcome};
use crate::groups::GROUPS;
use crate::moments::{Layout, Sums};
use crate::noise::Perturbation;
use crate::sampler::{Design, mixture, streams};
use crate::{Error, Plan, Result};

/// A chunk that takes longer is itself cut into pieces, instead of going to one thread whole.
const SLOW_CHUNK: Duration = Duration::from_millis(30);

pub(super) struct Summation<'a> {
    executor: &'a Executor<'a>,
    plan: &'a Plan,
    design: Design,
    layout: Layout,
    perturbation: &'a Perturbation,
    /// The control's slope in `z`, for each output.
    control: Vec<Vec<f64>>,
    /// If not, every value is 0.
    evaluates: bool,
    pub chunk_units: u64,
}

/// One thread's buffers. Each table has a row for each coordinate. Sample `m` of unit `u` is column `u·members + m`.
#[derive(Default)]
pub(super) struct Scratch {
    z: Vec<f64>,
    weights: Vec<f64>,
    points: Vec<f64>,
    streams: Vec<u64>,
    answers: Answers,
    /// For each unit, a weighted sum over its samples, and a weighted difference.
    even: Vec<f64>,
    odd: Vec<f64>,
    lower: Vec<f64>,
}

/// Evaluates the points, and returns whether any value differed from its shift, and the shifts.
type Evaluate<'a> = &'a mut dyn FnMut(&mut Scratch) -> Result<(bool, Vec<f64>)>;

/// Adds each unit's term to its group.
#[inline(always)]
fn scatter_add(row: &mut [f64; GROUPS], terms: &[f64]) {
    for terms in terms.chunks(GROUPS) {
        row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

#[inline(always)]
fn scatter_add_products(row: &mut [f64; GROUPS], a: &[f64], b: &[f64]) {
    for (a, b) in a.chunks(GROUPS).zip(b.chunks(GROUPS)) {
        row.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
}

/// Writes `weight·(first + sign·second)` for each unit, from its one or two samples less `shift`.
#[inline(always)]
fn combine(out: &mut [f64], weights: &[f64], samples: &[f64], shift: f64, sign: f64) {
    if samples.len() == weights.len() {
        out.iter_mut().zip(weights).zip(samples).for_each(|((out, weight), f)| *out = weight * (f - shift));
    } else {
        for ((out, weight), [first, second]) in out.iter_mut().zip(weights).zip(samples.as_chunks().0) {
            *out = weight * ((first - shift) + sign * (second - shift));
        }
    }
}

/// How the terms of units of `members` samples are spread about their mean. It leaves them centered.
#[inline(always)]
fn spread_of(terms: &mut [f64], weights: &[f64], members: usize) -> Concentration {
    center(terms, weights);
    Concentration::of(terms, 1.0 / members as f64)
}

/// Adds `scale·z` to each unit's first sample, and subtracts it from its second.
#[inline(always)]
fn displace(samples: &mut [f64], scale: f64, z: &[f64]) {
    if samples.len() == z.len() {
        samples.iter_mut().zip(z).for_each(|(x, z)| *x += scale * z);
    } else {
        for ([first, second], z) in samples.as_chunks_mut().0.iter_mut().zip(z) {
            (*first, *second) = (*first + scale * z, *second - scale * z);
        }
    }
}

impl<'a> Summation<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        plan: &'a Plan,
        design: Design,
        layout: Layout,
        perturbation: &'a Perturbation,
        evaluates: bool,
    ) -> Self {
        let rows = plan.control.iter().flat_map(|gradient| gradient.chunks(perturbation.inputs()));
        let control = rows.map(|gradient| perturbation.to_noise(gradient)).collect();
        // A power of two, so that a chunk never straddles two scrambles of Sobol points.
        let chunk_units = 1 << ((1 << 15) / perturbation.inputs().max(layout.width)).clamp(GROUPS, 512).ilog2();
        Self { executor, plan, design, layout, perturbation, control, evaluates, chunk_units }
    }

    /// The sums, and what was subtracted from each output.
    pub fn sum(&self) -> Result<(Sums, Vec<f64>)> {
        let evaluations =
            if self.plan.step.is_some() { 2 * self.design.dimensions as u64 } else { u64::from(self.evaluates) };
        let gradients = if self.plan.gradients { self.layout.outputs as u64 } else { 0 };
        self.executor.plan_for(self.design.samples().saturating_mul(evaluations + GRADIENT_COST * gradients));

        if let Some(accelerator) = self.executor.loss.accelerator() {
            let (Self { plan, design, layout, perturbation, evaluates, .. }, settings) = (self, self.executor.settings);
            let (precision, lap_limit, samples) = (settings.precision, settings.lap_limit, design.samples());
            let launch = Launch {
                plan,
                design: *design,
                layout: *layout,
                perturbation,
                evaluates: *evaluates,
                precision,
                lap_limit,
            };
            return match accelerator.sum(self.executor, self.executor.loss, &launch)? {
                Outcome::Summed(sums, shifts) => {
                    self.executor.spend(samples * evaluations, samples * gradients).map(|()| (sums, shifts))
                }
                Outcome::Failed(sample) => Err(self.explain(sample)),
            };
        }

        let (start, mut shifts) = (Instant::now(), Vec::new());
        let mut total = self.chunk(&mut Scratch::default(), 0, &mut shifts, true)?;
        let (chunks, time) = (self.design.units.div_ceil(self.chunk_units), start.elapsed());
        let is_slow = self.evaluates && time > SLOW_CHUNK;
        let is_small = time.as_secs_f64() * ((chunks - 1) as f64) < WORTH_THREADS.as_secs_f64();
        let threads = if is_slow || is_small { 1 } else { self.executor.settings.threads.count() };
        let work = |scratch: &mut Scratch, chunk: u64| self.chunk(scratch, chunk, &mut shifts.clone(), is_slow);
        self.executor.in_order(1..chunks, threads, &work, &mut |sums| total.add(sums))?;
        Ok((total, shifts))
    }

    /// The error of a sample that failed on the GPU. Running its chunk on the CPU gives the loss's own message.
    fn explain(&self, sample: u64) -> Error {
        let (size, mut scratch) = (self.chunk_units * self.design.members as u64, Scratch::default());
        self.chunk(&mut scratch, sample / size, &mut Vec::new(), true).err().unwrap_or_else(|| {
            let point = scratch.points.iter().copied().skip((sample % size) as usize).step_by(scratch.streams.len());
            Error::Loss {
                sample,
                point: point.collect(),
                cause: "it failed on the GPU, but not with the CPU's rounding".into(),
                best: None,
            }
        })
    }

    /// The sums of one chunk. If `shifts` is empty, it becomes the first values.
    pub fn chunk(&self, scratch: &mut Scratch, chunk: u64, shifts: &mut Vec<f64>, spread: bool) -> Result<Sums> {
        let first = chunk * self.chunk_units;
        let units = (self.design.units - first).min(self.chunk_units) as usize;
        let (samples, mut sums) = (units * self.design.members, Sums::zeros(self.layout));
        scratch.z.resize(self.design.dimensions.next_multiple_of(2) * units, 0.0);
        [&mut scratch.weights, &mut scratch.even, &mut scratch.odd].into_iter().for_each(|row| row.resize(units, 0.0));
        self.design.fill(first, &mut scratch.z, &mut scratch.weights);
        if !self.plan.centers.is_empty() {
            mixture::mix(&self.design, &self.plan.centers, first, &mut scratch.z, &mut scratch.weights);
        }
        if let Some([scale, limit]) = self.plan.widening {
            scratch.z.iter_mut().for_each(|z| *z = (scale * *z).clamp(-limit, limit));
        }
        if self.evaluates {
            self.place(scratch, first, samples);
        }

        let mut evaluate = |scratch: &mut Scratch| {
            if self.evaluates {
                let batch = self.executor.batch(&scratch.points, &scratch.streams, self.plan.gradients);
                let numbering = |i: usize| first * self.design.members as u64 + i as u64;
                let evaluate = if spread { Executor::evaluate_spread } else { Executor::evaluate };
                evaluate(self.executor, &batch, &mut scratch.answers, &numbering)?;
            } else {
                scratch.answers.values.clear();
                scratch.answers.values.resize(self.layout.outputs * samples, 0.0);
            }
            let rows = || scratch.answers.values.chunks(samples);
            if shifts.is_empty() {
                shifts.extend(rows().map(|row| row[0]));
            }
            let varied = rows().zip(&*shifts).any(|(row, shift)| row.iter().any(|value| value != shift));
            Ok((varied, shifts.clone()))
        };
        if let Some(step) = self.plan.step {
            self.differences(scratch, step, &mut sums, &mut evaluate)?;
        } else {
            let (varied, shifts) = evaluate(scratch)?;
            sums.varied = varied;
            vectorized(
                #[inline(always)]
                || self.accumulate(scratch, &shifts, &mut sums),
            );
        }
        scatter_add(&mut sums.rows[0], &scratch.weights);
        sums.rows[0].iter_mut().for_each(|weight| *weight *= self.design.members as f64);
        Ok(sums)
    }

    /// Turns the noise into points.
    fn place(&self, scratch: &mut Scratch, first: u64, samples: usize) {
        let (Perturbation { center, sigma, active, factor, .. }, units) = (self.perturbation, scratch.weights.len());
        scratch.points.resize(center.len() * samples, 0.0);
        scratch.streams.resize(samples, 0);
        vectorized(
            #[inline(always)]
            || {
                let keys = streams(self.design.key, first);
                if samples == units {
                    scratch.streams.iter_mut().zip(keys).for_each(|(stream, key)| *stream = key);
                } else {
                    scratch.streams.as_chunks_mut().0.iter_mut().zip(keys).for_each(|(pair, key)| *pair = [key; 2]);
                }
                let mut active = active.iter().enumerate().peekable();
                for (j, row) in scratch.points.chunks_mut(samples).enumerate() {
                    row.fill(center[j]);
                    let Some((i, _)) = active.next_if(|(_, input)| **input == j) else { continue };
                    match factor {
                        None => displace(row, sigma[j], &scratch.z[i * units..][..units]),
                        Some(l) => (0..=i).zip(scratch.z.chunks(units)).for_each(|(k, z)| displace(row, l[(i, k)], z)),
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn accumulate(&self, scratch: &mut Scratch, shifts: &[f64], sums: &mut Sums) {
        let Scratch { z, weights, answers, even, odd, .. } = scratch;
        let (Design { dimensions, members, .. }, units) = (self.design, weights.len());
        let (z, samples) = (&mut z[..dimensions * units], units * members);
        if self.plan.products {
            let z = DMatrixView::from_slice(z, units, dimensions);
            let weighted = DMatrix::from_fn(dimensions, units, |i, u| members as f64 * weights[u] * z[(u, i)]);
            sums.products = Some(weighted * z);
        }
        for (values, slopes) in answers.values.chunks_mut(samples).zip(&self.control) {
            for (z, slope) in z.chunks(units).zip(slopes) {
                displace(values, -slope, z);
            }
        }
        if self.design.is_gumbel {
            z.iter_mut().for_each(|z| *z = -(-*z).exp_m1());
        }
        if self.plan.score && members == 1 {
            for (row, z) in sums.rows[self.layout.noise..].iter_mut().zip(z.chunks(units)) {
                scatter_add_products(row, weights, z);
            }
        }
        for (k, (values, &shift)) in answers.values.chunks(samples).zip(shifts).enumerate() {
            combine(even, weights, values, shift, 1.0);
            scatter_add(&mut sums.rows[1 + k], even);
            sums.terms.values.push(spread_of(even, weights, members));
            if self.plan.score {
                combine(odd, weights, values, shift, -1.0);
                for (row, z) in sums.rows[self.layout.score + k * dimensions..].iter_mut().zip(z.chunks(units)) {
                    scatter_add_products(row, odd, z);
                }
                // A single sample is scored against the mean value, and a pair by the change across it.
                sums.terms.scored.push(if members == 1 { sums.terms.values[k] } else { Concentration::of(odd, 0.5) });
                if !self.plan.centers.is_empty() {
                    odd.iter_mut().zip(&*weights).for_each(|(term, weight)| *term /= weight);
                    sums.terms.unweighted.push(Concentration::of(odd, 1.0 / members as f64));
                }
            }
        }
        for (row, slopes) in sums.rows[self.layout.slopes..].iter_mut().zip(answers.gradients.chunks(samples)) {
            combine(even, weights, slopes, 0.0, 1.0);
            scatter_add(row, even);
            sums.terms.slopes.push(spread_of(even, weights, members));
        }
    }

    /// Moves one input at a time, both ways. The value is the mean of all those evaluations.
    fn differences(&self, scratch: &mut Scratch, step: f64, sums: &mut Sums, evaluate: Evaluate<'_>) -> Result<()> {
        let (samples, inputs) = (scratch.streams.len(), self.perturbation.inputs());
        let members = self.design.members;
        sums.terms.slopes.resize(self.layout.outputs * inputs, Concentration::default());
        for &j in &self.perturbation.active {
            let middle = scratch.points[j * samples..][..samples].to_vec();
            for side in [-1.0, 1.0] {
                let offset = side * step * self.perturbation.sigma[j];
                scratch.points[j * samples..].iter_mut().zip(&middle).for_each(|(x, middle)| *x = middle + offset);
                let (varied, shifts) = evaluate(scratch)?;
                let Scratch { weights, answers, even, lower, .. } = &mut *scratch;
                sums.varied |= varied;
                for (k, (values, &shift)) in answers.values.chunks(samples).zip(&shifts).enumerate() {
                    combine(even, weights, values, shift, 1.0);
                    even.iter_mut().for_each(|value| *value /= 2.0 * self.design.dimensions as f64);
                    scatter_add(&mut sums.rows[1 + k], even);
                    if sums.terms.values.len() == k {
                        combine(even, weights, values, shift, 1.0);
                        sums.terms.values.push(spread_of(even, weights, members));
                    }
                }
                if side < 0.0 {
                    lower.clone_from(&answers.values);
                }
            }
            let Scratch { weights, answers, even, lower, points, .. } = &mut *scratch;
            answers.values.iter_mut().zip(&*lower).for_each(|(upper, lower)| *upper -= lower);
            for (k, changes) in answers.values.chunks(samples).enumerate() {
                combine(even, weights, changes, 0.0, 1.0);
                scatter_add(&mut sums.rows[self.layout.slopes + k * inputs + j], even);
                center(even, weights);
                let per_change = 1.0 / (members as f64 * 2.0 * step * self.perturbation.sigma[j]);
                sums.terms.slopes[k * inputs + j] = Concentration::of(even, per_change);
            }
            points[j * samples..][..samples].copy_from_slice(&middle);
        }
        Ok(())
    }
}
