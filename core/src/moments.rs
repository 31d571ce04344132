//! The sums of a plan, and the estimates that follow from them.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::concentration::Concentration;
use crate::groups::GROUPS;
use crate::noise::Perturbation;
use crate::sampler::Design;
use crate::{Groups, Plan, Sampler};

/// Where each sum is. With `w` a sample's weight, `f` its values less a shift, and `s` the score of its noise:
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub outputs: usize,
    /// `Σ w·s`, one for each dimension of the noise. `Σ w` is at 0, and `Σ w·f` from 1 on.
    pub noise: usize,
    /// `Σ w·f·s`, output after output.
    pub score: usize,
    /// `Σ w·∇f` or `Σ w·Δf`, output after output.
    pub slopes: usize,
    pub width: usize,
}

impl Layout {
    pub fn new(plan: &Plan, perturbation: &Perturbation, outputs: usize) -> Self {
        let scored = if plan.score { perturbation.dimensions() } else { 0 };
        let sloped = if plan.gradients || plan.step.is_some() { perturbation.inputs() } else { 0 };
        let noise = 1 + outputs;
        let score = 1 + outputs + scored;
        let slopes = score + outputs * scored;
        Self { outputs, noise, score, slopes, width: slopes + outputs * sloped }
    }
}

/// How the units' terms are spread, about their mean. A GPU's fused kernel gives `values` and `scored` for a score
/// without gradients, about a median, and else nothing.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Spreads {
    /// For each output, a unit's mean value.
    pub values: Vec<Concentration>,
    /// For each output, what the score multiplies: half the change across a mirrored pair, less the control.
    pub scored: Vec<Concentration>,
    /// The same before importance weights, or before an estimator took a part of it away, if there is either.
    pub unweighted: Vec<Concentration>,
    /// For each output and input, a unit's mean derivative or difference.
    pub slopes: Vec<Concentration>,
    /// What an estimator with [scores of its own](crate::Run::own_scores) keeps besides.
    pub own: Vec<Concentration>,
}

impl Spreads {
    fn add(&mut self, other: Self) {
        let own = [&mut self.values, &mut self.scored, &mut self.unweighted, &mut self.slopes, &mut self.own];
        for (own, other) in own.into_iter().zip([other.values, other.scored, other.unweighted, other.slopes, other.own])
        {
            own.resize(own.len().max(other.len()), Concentration::default());
            own.iter_mut().zip(other).for_each(|(own, other)| own.add(other));
        }
    }
}

/// Sums over some units, with a column for each group.
#[derive(Clone, Debug)]
pub(crate) struct Sums {
    pub rows: Vec<[f64; GROUPS]>,
    /// `Σ w·z·zᵀ` over all groups.
    pub products: Option<DMatrix<f64>>,
    /// Whether any value differed from the shift.
    pub varied: bool,
    pub spreads: Spreads,
}

impl Sums {
    pub fn zeros(layout: Layout) -> Self {
        Self { rows: vec![[0.0; GROUPS]; layout.width], products: None, varied: false, spreads: Spreads::default() }
    }

    pub fn add(&mut self, other: Self) {
        let terms = other.rows.as_flattened();
        self.rows.as_flattened_mut().iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        self.products = self.products.take().into_iter().chain(other.products).reduce(|sum, term| sum + term);
        self.varied |= other.varied;
        self.spreads.add(other.spreads);
    }
}

/// What [`Run::sums`](crate::Run::sums) found. Each method gives independent estimates, output after output.
///
/// A method whose sums the plan did not ask for gives NaN, which the estimate then reports as an error.
#[derive(Clone, Debug)]
pub struct Moments {
    pub(crate) plan: Plan,
    pub(crate) design: Design,
    pub(crate) layout: Layout,
    pub(crate) perturbation: Arc<Perturbation>,
    pub(crate) sums: Sums,
    /// What was subtracted from each output, so that a large constant costs no digits.
    pub(crate) shifts: Vec<f64>,
    pub(crate) epsilon: f64,
}

impl Moments {
    /// Adds up the columns that belong to one replicate.
    pub(crate) fn gather(mut self) -> Self {
        let groups = self.design.groups;
        for row in &mut self.sums.rows {
            (groups..GROUPS).for_each(|column| row[column % groups] += std::mem::take(&mut row[column]));
        }
        self
    }

    /// How many points were sampled.
    pub fn samples(&self) -> u64 {
        self.design.samples()
    }

    /// How many samples a unit has.
    #[doc(hidden)]
    pub fn members(&self) -> usize {
        self.design.members
    }

    /// The sampler that placed them.
    pub fn sampler(&self) -> Sampler {
        self.design.sampler
    }

    /// Whether all evaluations gave the same values.
    pub fn is_flat(&self) -> bool {
        !self.sums.varied
    }

    #[doc(hidden)]
    pub fn spreads(&self) -> &Spreads {
        &self.sums.spreads
    }

    /// Whether the plan took derivatives, and neither scores nor differences.
    #[doc(hidden)]
    pub fn is_pathwise(&self) -> bool {
        self.plan.gradients && !self.plan.score
    }

    /// The point, the σ of each input, and the relative rounding error of the loss's floats.
    #[doc(hidden)]
    pub fn setting(&self) -> (&[f64], &[f64], f64) {
        (&self.perturbation.center, &self.perturbation.sigma, self.epsilon)
    }

    pub(crate) fn total(&self, row: usize) -> f64 {
        self.sums.rows[row][..self.design.groups].iter().sum()
    }

    /// Weighted means of `width` rows, from `first` on.
    fn means(&self, first: usize, width: usize, finish: impl Fn(usize, f64) -> f64) -> Groups {
        let rows = &self.sums.rows;
        let mut groups = Groups::new(width);
        for (g, &weight) in rows[0][..self.design.groups].iter().enumerate() {
            groups.push(weight, |out| {
                out.iter_mut()
                    .zip(&rows[first..])
                    .enumerate()
                    .for_each(|(i, (out, row))| *out = finish(i, row[g] / weight));
            });
        }
        groups
    }

    fn missing(&self) -> Groups {
        Groups::exact(&vec![f64::NAN; self.layout.outputs * self.perturbation.inputs()])
    }

    /// The smoothed value.
    pub fn value(&self) -> Groups {
        self.means(1, self.layout.outputs, |k, mean| self.shifts[k] + mean)
    }

    /// The mean of the gradients.
    pub fn pathwise(&self) -> Groups {
        if !self.plan.gradients {
            return self.missing();
        }
        self.extra()
    }

    /// The means that an estimator with [scores of its own](crate::Run::own_scores) asked for besides.
    #[doc(hidden)]
    pub fn extra(&self) -> Groups {
        self.means(self.layout.slopes, self.layout.width - self.layout.slopes, |_, mean| mean)
    }

    /// The mean of the central differences. Unperturbed inputs get NaN.
    pub fn difference(&self) -> Groups {
        let (Some(step), sigma) = (self.plan.step, &self.perturbation.sigma) else { return self.missing() };
        self.means(self.layout.slopes, self.layout.width - self.layout.slopes, |i, mean| {
            mean / (2.0 * step * sigma[i % sigma.len()])
        })
    }

    /// The mean of `(f − b)·s`, where `s` is the score of the noise and the baseline `b` is the mean value of the other
    /// groups. Unperturbed inputs get NaN.
    pub fn score(&self) -> Groups {
        if !self.plan.score {
            return self.missing();
        }
        let (Layout { outputs, noise, score, .. }, rows) = (self.layout, &self.sums.rows);
        let inputs = self.perturbation.inputs();
        let dimensions = self.perturbation.dimensions();
        let totals: Vec<f64> = (0..=outputs).map(|row| self.total(row)).collect();
        let mut groups = Groups::new(outputs * inputs);
        let mut slope = vec![0.0; dimensions];
        for (g, own_weight) in rows[0][..self.design.groups].iter().enumerate() {
            let count = self.design.samples_in(g) as f64;
            groups.push(count, |out| {
                for (k, gradient) in out.chunks_mut(inputs).enumerate() {
                    let baseline = (totals[1 + k] - rows[1 + k][g]) / (totals[0] - own_weight);
                    for (i, slope) in slope.iter_mut().enumerate() {
                        *slope = (rows[score + k * dimensions + i][g] - baseline * rows[noise + i][g]) / count;
                    }
                    self.perturbation.to_inputs(&slope, gradient);
                }
                out.iter_mut().zip(self.plan.control.iter().flatten()).for_each(|(out, known)| *out += known);
            });
        }
        groups
    }
}
