//! A deterministic model of time, so that the search's own work stays below that of the loss whatever the machine.
//!
//! Work is in nanoseconds of one core, as in [`Work`].

use mollifier_core::internal::{Device, Work};

use super::options::Options;
use crate::Smoothing;

/// One multiplication and addition in the search's own loops.
pub(super) const PRODUCT: f64 = 0.4;
/// A loss that cannot be looked into, such as a closure or a Python function, is taken to be a small simulation.
const OPAQUE: f64 = 20_000.0;

/// The work of one evaluation, and how often the loss was run to find it. Adam and SGD have no use for it.
pub(super) fn of_evaluation(options: &Options, smoothing: &Smoothing, device: Device<'_>, start: &[f64]) -> (f64, u64) {
    if let Some(seconds) = options.evaluation_time {
        return (seconds * 1e9, 0);
    }
    if !device.offers().conditions || options.method.rate().is_some() {
        return (OPAQUE, 0);
    }
    let work = Work::of(device, start, smoothing.parts().settings.lap_limit);
    (work.sample(), work.runs())
}
