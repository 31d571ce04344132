//! Points going into a loss, and what comes back.

use std::ops::Range;

use super::{Conditions, DIRECTIONS, Site, Width};

/// The floats that a loss computes with. Noise and sums are always `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Single precision, which fits twice as many samples in a register. Reverse mode on the CPU stays in `f64`.
    F32,
    /// Double precision.
    #[default]
    F64,
}

/// A way to differentiate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Tangents travel with the values.
    Forward,
    /// A tape is swept backwards.
    Reverse,
}

impl Mode {
    /// The faster way. A reverse pass costs about two forward passes, and each output needs its own.
    pub fn cheaper(inputs: usize, outputs: usize) -> Self {
        if inputs.div_ceil(DIRECTIONS) <= 2 * outputs { Self::Forward } else { Self::Reverse }
    }
}

/// Points to evaluate. Coordinate `j` of point `i` is `points[j·stride + i]`.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub points: &'a [f64],
    pub stride: usize,
    pub inputs: usize,
    /// The key of each point's random stream.
    pub streams: &'a [u64],
    /// Whether gradients are wanted too.
    pub gradients: bool,
    /// How to take them, if not in the cheaper way. A loss without forward mode has no choice.
    pub mode: Option<Mode>,
    pub precision: Precision,
    pub width: Width,
    pub lap_limit: u64,
    /// Whether the points lie beyond the samples, where the loss may fail without ending the estimate.
    pub is_tentative: bool,
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.streams.len()
    }

    pub fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub fn point(&self, i: usize) -> impl Iterator<Item = f64> {
        (0..self.inputs).map(move |j| self.points[j * self.stride + i])
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        let points = if self.inputs == 0 { self.points } else { &self.points[range.start..] };
        Self { points, streams: &self.streams[range], ..*self }
    }
}

/// The results for `n` points.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    /// Output `k` of point `i` is at `k·n + i`.
    pub values: Vec<f64>,
    /// Its derivative in input `j` is at `(k·inputs + j)·n + i`.
    pub gradients: Vec<f64>,
    /// Those of each point, if the batch was recorded.
    pub conditions: Vec<Conditions>,
    pub notes: Notes,
}

/// What else was seen while a loss ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// A place where a number with a derivative was read as a plain one.
    pub read: Option<Site>,
    /// A place where samples needed different plain data, so that they ran one at a time.
    pub diverged: Option<Site>,
    /// Whether the loss drew random numbers.
    pub drew: bool,
}

impl Notes {
    /// Adds what `other` saw. Of two places, the one that is earlier in the source stays.
    pub fn merge(&mut self, other: Self) {
        self.read = self.read.into_iter().chain(other.read).min();
        self.diverged = self.diverged.into_iter().chain(other.diverged).min();
        self.drew |= other.drew;
    }
}

impl Answers {
    /// Makes room for the results of `batch`.
    pub fn resize(&mut self, batch: &Batch<'_>, outputs: usize) {
        self.values.resize(outputs * batch.len(), 0.0);
        self.gradients.resize(if batch.gradients { outputs * batch.inputs * batch.len() } else { 0 }, 0.0);
    }
}

/// The first point of a batch that failed. The answers before it are valid.
#[derive(Debug)]
pub struct Failure {
    pub index: usize,
    pub cause: Box<dyn std::error::Error + Send + Sync>,
}

#[cfg(test)]
impl Batch<'static> {
    /// The values at the points 0.5 and 3.
    pub(crate) fn for_tests(width: Width, precision: Precision) -> Self {
        Self {
            points: &[0.5, 3.0],
            stride: 2,
            inputs: 1,
            streams: &[0, 1],
            gradients: false,
            mode: None,
            precision,
            width,
            lap_limit: 10,
            is_tentative: false,
        }
    }
}
