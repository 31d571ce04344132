//! Noticing noise that was not declared, by evaluating the best point again now and then.

use mollifier_core::internal::listed;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;

/// The gaps between repeats double up to this many steps.
const LONGEST_GAP: u64 = 16;
/// Sums in `f32` whose order varies differ by less than this part of the loss.
const ROUNDING: f64 = 1e-5;
/// Near a loss of 0 their rounding is that of the terms, for which the loss at the start stands.
const ROUNDING_OF_START: f64 = 1e-9;
/// A difference within rounding still counts if it is this part of all that the search has gained, as it is for a loss
/// with a large constant in it, unless it is within the rounding of `f64`.
const PART_OF_GAIN: f64 = 1e-2;
const DOUBLE_ROUNDING: f64 = 1e-13;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Repeats {
    /// The next repeat comes once this many steps were taken.
    due: u64,
    /// The warning, once two values at one point have differed.
    pub warning: Option<String>,
}

impl Repeats {
    pub fn is_due(&self, iterations: u64) -> bool {
        iterations >= self.due
    }

    /// Takes the value that the `best` point gave `again`, and says whether it differs by more than rounding.
    pub fn note(&mut self, iterations: u64, best: &Candidate, again: f64, start: f64, least: f64) -> bool {
        self.due = iterations + iterations.clamp(1, LONGEST_GAP);
        let start = if start.is_finite() { start } else { best.loss };
        let rounding = (ROUNDING * best.loss.abs()).max(ROUNDING_OF_START * start.abs());
        let part_of_gain = (PART_OF_GAIN * (start - least)).max(DOUBLE_ROUNDING * best.loss.abs());
        let tolerance = if start > least { rounding.min(part_of_gain) } else { rounding };
        let differs = again.is_finite() && (again - best.loss).abs() > tolerance;
        if differs && self.warning.is_none() {
            self.warning = Some(format!(
                "the loss gave {:?} and then {again:?} at {}, so it has noise that was not declared, and the search \
                 followed lucky draws; declare it noisy",
                best.loss,
                listed(&best.x)
            ));
        }
        differs
    }
}
