//! The sums of a plan: from an accelerator, or else a chunk of units at a time.
//!
//! The size of a chunk depends only on the size of the problem, and chunks are added in order, so neither the number of
//! threads nor any timing changes a bit.

use std::time::{Duration, Instant};

use mollifier_real::run::{Answers, Notes, vectorized};
use nalgebra::DMatrix;

use super::threads::WORTH_THREADS;
use super::{Evaluator, Executor};
use crate::accelerator::{Accelerator, Launch, ONLY_ON_THE_GPU, Outcome};
use crate::concentration::{Concentration, center};
use crate::groups::GROUPS;
use crate::matrices::Table;
use crate::meter::cost_of;
use crate::moments::{Layout, Sums};
use crate::noise::Perturbation;
use crate::sampler::Design;
use crate::sampler::chunk::{Chunk, difference_offsets, displace};
use crate::{Error, Plan, Result};

/// A chunk that takes longer is itself cut into pieces, instead of going to one thread whole.
const SLOW_CHUNK: Duration = Duration::from_millis(30);
/// A table of a chunk holds about this many numbers, so that it stays in a core's own cache.
const CHUNK_NUMBERS: usize = 1 << 15;
/// Larger chunks would leave threads without work in an estimate of a few thousand samples.
const MOST_CHUNK_UNITS: usize = 512;
/// Chunks whose batches go to a GPU have up to this many times the numbers and the units, so that they fill it.
const ON_A_GPU: usize = 64;

pub(super) struct Summation<'a> {
    executor: &'a Executor<'a>,
    evaluator: Evaluator<'a>,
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

/// One thread's buffers.
#[derive(Default)]
struct Scratch {
    chunk: Chunk,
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
pub(super) fn scatter_add(row: &mut [f64; GROUPS], terms: &[f64]) {
    for terms in terms.chunks(GROUPS) {
        row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

#[inline(always)]
pub(super) fn scatter_add_products(row: &mut [f64; GROUPS], a: &[f64], b: &[f64]) {
    for (a, b) in a.chunks(GROUPS).zip(b.chunks(GROUPS)) {
        row.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
}

/// Writes `weight·(first + sign·second)` for each unit, from its one or two samples less `shift`.
#[inline(always)]
pub(super) fn combine(out: &mut [f64], weights: &[f64], samples: &[f64], shift: f64, sign: f64) {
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
pub(super) fn spread_of(terms: &mut [f64], weights: &[f64], members: usize) -> Concentration {
    center(terms, weights);
    Concentration::of(terms, 1.0 / members as f64)
}

/// The units of a chunk. It is a power of two, so that a chunk never straddles two scrambles of Sobol points.
pub(super) fn chunk_units(evaluator: Evaluator<'_>, perturbation: &Perturbation, layout: Layout) -> u64 {
    let factor = if evaluator.is_accelerated() { ON_A_GPU } else { 1 };
    let fitting = factor * CHUNK_NUMBERS / perturbation.inputs().max(layout.width);
    1 << fitting.clamp(GROUPS, factor * MOST_CHUNK_UNITS).ilog2()
}

/// Sums the chunk with this number in a thread's buffers. It sets the shifts if there are none, and is told whether to
/// spread its batch over threads.
type SumChunk<'a, S> = &'a (dyn Fn(&mut S, u64, &mut Vec<f64>, bool) -> Result<Sums> + Sync);

impl Executor<'_> {
    /// The sums of all the chunks, and the shifts.
    pub(super) fn sum_chunks<S: Default>(
        &self,
        chunks: u64,
        evaluates: bool,
        sum: SumChunk<'_, S>,
    ) -> Result<(Sums, Vec<f64>)> {
        let mut shifts = Vec::new();
        let mut timed = |chunk: u64| {
            let start = Instant::now();
            sum(&mut S::default(), chunk, &mut shifts, true).map(|sums| (sums, start.elapsed()))
        };
        let (mut total, mut time) = timed(0)?;
        let mut done = 1;
        // The first chunk may have been slow only because it compiled the loss.
        if evaluates && time > SLOW_CHUNK && chunks > 1 {
            let second = timed(1)?;
            total.add(second.0);
            time = second.1;
            done = 2;
        }
        let is_slow = evaluates && time > SLOW_CHUNK;
        let is_small = time.as_secs_f64() * ((chunks - done) as f64) < WORTH_THREADS.as_secs_f64();
        let threads = if is_slow || is_small { 1 } else { self.settings.threads.count() };
        let work = |scratch: &mut S, chunk: u64| sum(scratch, chunk, &mut shifts.clone(), is_slow);
        self.in_order(done..chunks, threads, &work, &mut |sums| total.add(sums))?;
        Ok((total, shifts))
    }
}

impl<'a> Summation<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        evaluator: Evaluator<'a>,
        plan: &'a Plan,
        design: Design,
        layout: Layout,
        perturbation: &'a Perturbation,
        evaluates: bool,
    ) -> Self {
        let rows = plan.control.iter().flat_map(|gradient| gradient.chunks(perturbation.inputs()));
        let control = rows.map(|gradient| perturbation.to_noise(gradient)).collect();
        let chunk_units = chunk_units(evaluator, perturbation, layout);
        Self { executor, evaluator, plan, design, layout, perturbation, control, evaluates, chunk_units }
    }

    /// The sums, and what was subtracted from each output.
    pub fn sum(&self) -> Result<(Sums, Vec<f64>)> {
        let [evaluations, gradients] = self.work(self.design.units);
        self.executor.plan_for(cost_of(evaluations, gradients));
        let launch = Launch {
            plan: self.plan,
            design: self.design,
            layout: self.layout,
            perturbation: self.perturbation,
            evaluates: self.evaluates,
            precision: self.executor.settings.precision,
            lap_limit: self.executor.settings.lap_limit,
            count: &|units| {
                let [evaluations, gradients] = self.work(units);
                self.executor.count(evaluations, gradients)
            },
        };
        if let Some(accelerator) = self.evaluator.fusing_accelerator().filter(|_| launch.can_be_fused()) {
            return self.sum_on(accelerator, &launch);
        }
        let chunk = |scratch: &mut _, index, shifts: &mut _, spread| self.chunk(scratch, index, shifts, spread);
        self.executor.sum_chunks(self.design.units.div_ceil(self.chunk_units), self.evaluates, &chunk)
    }

    /// How many evaluations and gradients so many units take.
    fn work(&self, units: u64) -> [u64; 2] {
        let evaluations =
            if self.plan.step.is_some() { 2 * self.design.dimensions as u64 } else { u64::from(self.evaluates) };
        let gradients = if self.plan.gradients { self.layout.outputs as u64 } else { 0 };
        [evaluations, gradients].map(|each| (units * self.design.members as u64).saturating_mul(each))
    }

    fn sum_on(&self, accelerator: &dyn Accelerator, launch: &Launch<'_>) -> Result<(Sums, Vec<f64>)> {
        let launched = accelerator.sum(launch)?;
        self.executor.note(Notes { drew: launched.draws, ..Notes::default() });
        match launched.outcome {
            Outcome::Summed(sums, shifts) => {
                // The budget is charged at once, so that the sizes of the launches do not decide where it ends.
                let [evaluations, gradients] = self.work(self.design.units);
                self.executor.charge(evaluations, gradients).map(|()| (sums, shifts))
            }
            Outcome::Failed(sample) => Err(self.explain(sample)),
        }
    }

    /// The error of a sample that failed on the GPU. Running its chunk on the CPU gives the loss's own message.
    fn explain(&self, sample: u64) -> Error {
        let Self { executor, plan, design, layout, perturbation, evaluates, .. } = *self;
        let on_cpu = Self::new(executor, executor.evaluator, plan, design, layout, perturbation, evaluates);
        let size = on_cpu.chunk_units * design.members as u64;
        let mut scratch = Scratch::default();
        on_cpu.chunk(&mut scratch, sample / size, &mut Vec::new(), true).err().unwrap_or_else(|| {
            let point = scratch.chunk.point((sample % size) as usize).collect();
            Error::failed_at(sample, point, ONLY_ON_THE_GPU.into())
        })
    }

    /// The sums of one chunk. If `shifts` is empty, it becomes the first values.
    fn chunk(&self, scratch: &mut Scratch, index: u64, shifts: &mut Vec<f64>, spread: bool) -> Result<Sums> {
        scratch.chunk.draw(self.plan, &self.design, self.chunk_units, index);
        if self.evaluates {
            scratch.chunk.place(&self.design, self.perturbation);
        }
        let units = scratch.chunk.weights.len();
        let samples = units * self.design.members;
        let first_sample = scratch.chunk.first * self.design.members as u64;
        let mut sums = Sums::zeros(self.layout);
        scratch.even.resize(units, 0.0);
        scratch.odd.resize(units, 0.0);

        let mut evaluate = |scratch: &mut Scratch| {
            if self.evaluates {
                let batch = self.executor.batch(&scratch.chunk.points, &scratch.chunk.streams, self.plan.gradients);
                let evaluate = if spread { Executor::evaluate_spread } else { Executor::evaluate };
                evaluate(self.executor, self.evaluator, &batch, &mut scratch.answers, &|i| first_sample + i as u64)?;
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
        scatter_add(&mut sums.rows[0], &scratch.chunk.weights);
        sums.rows[0].iter_mut().for_each(|weight| *weight *= self.design.members as f64);
        Ok(sums)
    }

    #[inline(always)]
    fn accumulate(&self, scratch: &mut Scratch, shifts: &[f64], sums: &mut Sums) {
        let Scratch { chunk: Chunk { z, weights, .. }, answers, even, odd, .. } = scratch;
        let Design { dimensions, members, .. } = self.design;
        let units = weights.len();
        let samples = units * members;
        let z = &mut z[..dimensions * units];
        if self.plan.products {
            let weighted: Vec<f64> =
                z.iter().zip(weights.iter().cycle()).map(|(z, w)| members as f64 * w * z).collect();
            let products = Table::new(z, units).times(Table::new(&weighted, units).transposed());
            sums.products = Some(DMatrix::from_vec(dimensions, dimensions, products));
        }
        for (values, slopes) in answers.values.chunks_mut(samples).zip(&self.control) {
            for (z, slope) in z.chunks(units).zip(slopes) {
                displace(values, -slope, z);
            }
        }
        if self.plan.score {
            (self.design.family.score)(z);
        }
        if self.plan.score && members == 1 {
            for (row, z) in sums.rows[self.layout.noise..].iter_mut().zip(z.chunks(units)) {
                scatter_add_products(row, weights, z);
            }
        }
        for (k, (values, &shift)) in answers.values.chunks(samples).zip(shifts).enumerate() {
            combine(even, weights, values, shift, 1.0);
            scatter_add(&mut sums.rows[1 + k], even);
            sums.spreads.values.push(spread_of(even, weights, members));
            if self.plan.score {
                combine(odd, weights, values, shift, -1.0);
                for (row, z) in sums.rows[self.layout.score + k * dimensions..].iter_mut().zip(z.chunks(units)) {
                    scatter_add_products(row, odd, z);
                }
                // A single sample is scored against the mean value, and a pair by the change across it.
                sums.spreads.scored.push(if members == 1 {
                    sums.spreads.values[k]
                } else {
                    Concentration::of(odd, 0.5)
                });
                if !self.plan.centers.is_empty() {
                    odd.iter_mut().zip(&*weights).for_each(|(term, weight)| *term /= weight);
                    sums.spreads.unweighted.push(Concentration::of(odd, 1.0 / members as f64));
                }
            }
        }
        for (row, slopes) in sums.rows[self.layout.slopes..].iter_mut().zip(answers.gradients.chunks(samples)) {
            combine(even, weights, slopes, 0.0, 1.0);
            scatter_add(row, even);
            sums.spreads.slopes.push(spread_of(even, weights, members));
        }
    }

    /// Moves one input at a time, both ways. The value is the mean of all those evaluations.
    fn differences(&self, scratch: &mut Scratch, step: f64, sums: &mut Sums, evaluate: Evaluate<'_>) -> Result<()> {
        let samples = scratch.chunk.streams.len();
        let inputs = self.perturbation.inputs();
        let members = self.design.members;
        sums.spreads.slopes.resize(self.layout.outputs * inputs, Concentration::default());
        for (j, offsets) in difference_offsets(self.perturbation, step) {
            let middle = scratch.chunk.points[j * samples..][..samples].to_vec();
            for offset in offsets {
                let row = &mut scratch.chunk.points[j * samples..];
                row.iter_mut().zip(&middle).for_each(|(x, middle)| *x = middle + offset);
                let (varied, shifts) = evaluate(scratch)?;
                let Scratch { chunk: Chunk { weights, .. }, answers, even, lower, .. } = &mut *scratch;
                sums.varied |= varied;
                for (k, (values, &shift)) in answers.values.chunks(samples).zip(&shifts).enumerate() {
                    combine(even, weights, values, shift, 1.0);
                    even.iter_mut().for_each(|value| *value /= 2.0 * self.design.dimensions as f64);
                    scatter_add(&mut sums.rows[1 + k], even);
                    if sums.spreads.values.len() == k {
                        combine(even, weights, values, shift, 1.0);
                        sums.spreads.values.push(spread_of(even, weights, members));
                    }
                }
                if offset < 0.0 {
                    lower.clone_from(&answers.values);
                }
            }
            let Scratch { chunk: Chunk { weights, points, .. }, answers, even, lower, .. } = &mut *scratch;
            answers.values.iter_mut().zip(&*lower).for_each(|(upper, lower)| *upper -= lower);
            for (k, changes) in answers.values.chunks(samples).enumerate() {
                combine(even, weights, changes, 0.0, 1.0);
                scatter_add(&mut sums.rows[self.layout.slopes + k * inputs + j], even);
                center(even, weights);
                let per_change = 1.0 / (members as f64 * 2.0 * step * self.perturbation.sigma[j]);
                sums.spreads.slopes[k * inputs + j] = Concentration::of(even, per_change);
            }
            points[j * samples..][..samples].copy_from_slice(&middle);
        }
        Ok(())
    }
}
