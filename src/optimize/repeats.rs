//! Noticing noise that was not declared, by evaluating the best point again now and then.

use mollifier_core::internal::listed;

use super::candidate::Candidate;

/// The gaps between repeats double up to this many steps.
const LONGEST_GAP: u64 = 16;
/// Steps may be of one evaluation each, so a repeat also waits until this part of the cost so far was spent again.
const COST_BETWEEN: f64 = 0.05;
/// Sums in `f32` whose order varies differ by less than this part of the loss.
const ROUNDING: f64 = 1e-5;
/// Near a loss of 0 their rounding is that of the terms, for which the loss at the start stands.
const ROUNDING_OF_START: f64 = 1e-9;
/// A difference within rounding still counts if it is this part of all that the search has gained, as it is for a loss
/// with a large constant in it, unless it is within the rounding of `f64`.
const PART_OF_GAIN: f64 = 1e-2;
const DOUBLE_ROUNDING: f64 = 1e-13;

#[derive(Clone, Debug, Default)]
pub(super) struct Repeats {
    /// The next repeat comes once this many steps were taken.
    pub due: u64,
    /// And, unless the method is Adam or SGD, once this much was spent.
    pub due_cost: u64,
    /// The warning, once two values at one point have differed.
    pub warning: Option<String>,
}

impl Repeats {
    pub fn is_due(&self, iterations: u64, cost: u64) -> bool {
        iterations >= self.due && cost >= self.due_cost
    }

    /// Puts the next one off, after a repeat at this `cost`.
    pub fn wait(&mut self, cost: u64) {
        self.due_cost = cost + (COST_BETWEEN * cost as f64) as u64;
    }

    /// Takes the outputs that the `best` point gave `again`, and says whether any differs by more than rounding. The
    /// loss was `start` at the start, and has been as low as `least`.
    pub fn note(&mut self, iterations: u64, best: &Candidate, again: &[f64], start: f64, least: f64) -> bool {
        self.due = iterations + iterations.clamp(1, LONGEST_GAP);
        let start = if start.is_finite() { start } else { best.loss };
        let tolerance = |before: f64| {
            if again.len() > 1 || before != best.loss {
                return ROUNDING * before.abs();
            }
            let rounding = (ROUNDING * before.abs()).max(ROUNDING_OF_START * start.abs());
            let part_of_gain = (PART_OF_GAIN * (start - least)).max(DOUBLE_ROUNDING * before.abs());
            if start > least { rounding.min(part_of_gain) } else { rounding }
        };
        let earlier = if best.means.is_empty() { std::slice::from_ref(&best.loss) } else { &best.means };
        let differs = |&(&before, &after): &(&f64, &f64)| (after - before).abs() > tolerance(before);
        let Some((before, after)) = earlier.iter().zip(again).find(differs).filter(|_| again[0].is_finite()) else {
            return false;
        };
        self.warning.get_or_insert_with(|| {
            format!(
                "the loss gave {before:?} and then {after:?} at {}, so it has noise that was not declared, and the \
                 search followed lucky draws; declare it noisy",
                listed(&best.x)
            )
        });
        true
    }
}
