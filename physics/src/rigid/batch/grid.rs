//! Numbers by sample, step and entry, and their way to and from lanes.

use std::ops::{Deref, DerefMut};

/// Entry `j` of sample `i` at step `t` is `numbers[i·sample + t·step + j·entry]`. A stride of 0 shares the numbers.
#[derive(Clone, Copy, Debug)]
pub struct Grid<T> {
    /// A slice of floats.
    pub numbers: T,
    /// The stride from one sample to the next.
    pub sample: usize,
    /// The stride from one step to the next.
    pub step: usize,
    /// The stride from one entry to the next.
    pub entry: usize,
}

impl<T> Grid<T> {
    /// Sample after sample, each with `steps` rows of `entries` numbers.
    pub fn by_sample(numbers: T, steps: usize, entries: usize) -> Self {
        Self { numbers, sample: steps * entries, step: entries, entry: 1 }
    }

    /// Entry after entry, each with all its samples, and the same at every step.
    pub fn by_entry(numbers: T, samples: usize) -> Self {
        Self { numbers, sample: 1, step: 0, entry: samples }
    }

    fn place(&self, sample: usize, step: usize, entry: usize) -> usize {
        sample * self.sample + step * self.step + entry * self.entry
    }
}

/// The samples that share a run. Spare lanes repeat the last, since an invented sample might fail.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    pub samples: &'a [usize],
    pub lanes: usize,
}

impl<T: Deref<Target = [f64]>> Grid<T> {
    pub(super) fn get(&self, sample: usize, step: usize, entry: usize) -> f64 {
        self.numbers[self.place(sample, step, entry)]
    }

    /// Fills `lanes` with the entries from `first` on.
    pub(super) fn gather(&self, group: Group<'_>, step: usize, first: usize, lanes: &mut [f64]) {
        for (entry, lanes) in (first..).zip(lanes.chunks_exact_mut(group.lanes)) {
            let mut number = 0.0;
            for (lane, &sample) in lanes.iter_mut().zip(group.samples) {
                number = self.get(sample, step, entry);
                *lane = number;
            }
            lanes[group.samples.len()..].fill(number);
        }
    }
}

impl<T: DerefMut<Target = [f64]>> Grid<T> {
    pub(super) fn at(&mut self, sample: usize, step: usize, entry: usize) -> &mut f64 {
        let place = self.place(sample, step, entry);
        &mut self.numbers[place]
    }

    /// Writes `lanes` over the entries from `first` on.
    pub(super) fn scatter(&mut self, group: Group<'_>, step: usize, first: usize, lanes: &[f64]) {
        for (entry, lanes) in (first..).zip(lanes.chunks_exact(group.lanes)) {
            for (&number, &sample) in lanes.iter().zip(group.samples) {
                *self.at(sample, step, entry) = number;
            }
        }
    }

    /// Adds `lanes` to the first entries.
    pub(super) fn scatter_add(&mut self, group: Group<'_>, step: usize, lanes: &[f64]) {
        for (entry, lanes) in lanes.chunks_exact(group.lanes).enumerate() {
            for (&number, &sample) in lanes.iter().zip(group.samples) {
                *self.at(sample, step, entry) += number;
            }
        }
    }
}
