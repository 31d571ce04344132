//! A model of how long a loss takes. It reads no clock, so a choice that rests on it still follows from the seed.
//!
//! Times are in nanoseconds on one core with AVX2. Only their ratios matter, and those are right to a factor of about 3.

use crate::executor::Device;
use crate::loss::Operations;

/// One operation for one sample, on lanes and without.
const OPERATION_ON_LANES: f64 = 0.15;
const OPERATION_ALONE: f64 = 1.0;
/// A loss that cannot be looked into, such as a closure.
const OPAQUE: f64 = 1000.0;
/// Making, placing and summing the noise of a mirrored sample: for each input, and once.
const NOISE_PER_INPUT: f64 = 4.5;
const NOISE_ONCE: f64 = 15.0;
/// Tracing and analysing one operation of a Rust loss.
const ANALYSIS_PER_OPERATION: f64 = 2000.0;

/// The modelled time of each way to run a loss, for one point.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    operations: Option<Operations>,
    inputs: f64,
    outputs: f64,
}

impl Work {
    /// A Rust loss over `Real<B>` is run once at `point`, to count its operations.
    pub fn of(device: Device<'_>, point: &[f64], lap_limit: u64) -> Self {
        let operations = match device {
            Device::Threads(loss) | Device::Gpu(loss, _) | Device::Cluster(loss, _) => {
                loss.operations(point, lap_limit)
            }
            Device::AskTell(_) => None,
        };
        Self { operations, inputs: point.len() as f64, outputs: device.outputs() as f64 }
    }

    /// How many runs of the loss it took to find this.
    pub fn runs(&self) -> u64 {
        self.operations.is_some_and(|operations| !operations.is_program).into()
    }

    /// The loss alone, in a batch.
    pub fn value(&self) -> f64 {
        let each = |operations: Operations| if operations.on_lanes { OPERATION_ON_LANES } else { OPERATION_ALONE };
        self.operations.map_or(OPAQUE, |operations| operations.count * each(operations))
    }

    /// The noise of one sample of a mirrored pair.
    pub fn noise(&self) -> f64 {
        NOISE_PER_INPUT * self.inputs + NOISE_ONCE
    }

    /// One sample of `score`.
    pub fn sample(&self) -> f64 {
        self.value() + self.noise()
    }

    /// One sample with its gradients, in a batch.
    pub fn gradient(&self) -> f64 {
        /// The tape and the sweep, in values on lanes.
        const ON_LANES: f64 = 9.0;
        const OTHERWISE: f64 = 3.0;
        let each = if self.operations.is_some_and(|operations| operations.on_lanes) { ON_LANES } else { OTHERWISE };
        self.sample() + self.outputs * (each * self.value() + self.noise())
    }

    /// One recorded run that the next has to wait for, so that it has no lanes.
    pub fn alone(&self) -> f64 {
        /// The query, the record and their allocations.
        const CALL: f64 = 1000.0;
        let operations = self.operations.map_or(OPAQUE, |operations| operations.count);
        CALL + 2.0 * OPERATION_ALONE * operations + 4.0 * self.noise()
    }

    /// Finding the loss's structure, if it can have one. A program keeps it, so that counts as free.
    pub fn analysis(&self) -> Option<f64> {
        let operations = self.operations.filter(|operations| operations.on_lanes)?;
        Some(if operations.is_program { 0.0 } else { ANALYSIS_PER_OPERATION * (operations.count + self.inputs) })
    }

    /// The most operations that can be analysed in this time.
    pub const fn analysed_in(time: f64) -> u32 {
        (time / ANALYSIS_PER_OPERATION) as u32
    }
}
