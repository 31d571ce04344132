//! What a minimization gives back.

use std::fmt;
use std::time::Duration;

use mollifier_core::internal::listed;
use serde::{Deserialize, Serialize};

use super::ConstraintValue;

/// How many constraints are printed.
const MOST_SHOWN: usize = 8;

/// Where a minimization ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Minimum {
    /// The best point within the bounds that was evaluated, among those that meet the constraints if any do. For a loss
    /// that draws random numbers the best would be a lucky draw, so fresh draws choose between the start and the points
    /// where the search ended.
    pub x: Vec<f64>,
    /// The unsmoothed loss at `x`. For a loss that draws, it is the mean of draws that had no part in choosing `x`.
    pub loss: f64,
    /// The standard error of that mean, or 0 for a loss that does not draw. A loss that is found to give several values
    /// at one point counts as one that draws.
    pub std_error: f64,
    /// How well each constraint is met at `x`, in the order that they were given.
    pub constraints: Vec<ConstraintValue>,
    /// The mean of each output at `x`.
    pub means: Vec<f64>,
    /// The standard error of each of those.
    pub mean_std_errors: Vec<f64>,
    /// The method that found `x`: `cma-es`, `descent`, `polish`, `adam` or `sgd`, or else `start`.
    pub found_by: String,
    /// How many steps were taken.
    pub iterations: u64,
    /// How often the loss was evaluated.
    pub evaluations: u64,
    /// The evaluations, plus 3 for each gradient.
    pub cost: u64,
    /// The time that it took. By ask and tell, that leaves out the loss.
    pub seconds: f64,
    /// Why it ended.
    pub stop: Stop,
    /// The start, the last step, and at most 1024 evenly spaced steps between them.
    pub history: Vec<Step>,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
}

/// Why a minimization ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stop {
    /// The budget would not pay for another step.
    Budget,
    /// All iterations were taken.
    Iterations,
    /// The caller asked for it.
    Requested,
    /// The time limit was reached.
    Time,
}

impl Stop {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Budget => "budget",
            Self::Iterations => "iterations",
            Self::Requested => "requested",
            Self::Time => "time",
        }
    }
}

/// One step of a minimization.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Its number. The start is 0.
    pub iteration: u64,
    /// The cost so far.
    pub cost: u64,
    /// Where the gradient was taken, or the best point of an adaptive step.
    pub x: Vec<f64>,
    /// The unsmoothed loss at `x`; a single draw, for a loss that draws. It is +∞ if `x` is infeasible or failed.
    pub loss: f64,
    /// The loss of the best point so far, unless the loss draws.
    pub best: Option<f64>,
    /// The step's noise, as a multiple of the σ that was given. It is 0 for a step that took none.
    pub sigma_factor: f64,
}

impl Minimum {
    /// Whether all constraints are met. If not, a warning says so too.
    pub fn feasible(&self) -> bool {
        self.constraints.iter().all(|constraint| constraint.met)
    }
}

/// A number with the digits that are shown to people.
pub(super) fn short(number: f64) -> f64 {
    format!("{number:.5e}").parse().unwrap_or(number)
}

/// The same for a standard error.
pub(super) fn rough(error: f64) -> f64 {
    format!("{error:.1e}").parse().unwrap_or(error)
}

impl fmt::Display for Minimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "x          {}", listed(&self.x.iter().map(|&x| short(x)).collect::<Vec<f64>>()))?;
        write!(f, "loss       {:?}", short(self.loss))?;
        if self.std_error > 0.0 {
            write!(f, " ± {:?}, from fresh draws", rough(self.std_error))?;
        } else if let Some(start) = self.history.first() {
            write!(f, ", from {:?} at the start", short(start.loss))?;
        }
        if self.means.len() > 1 {
            write!(f, "\nmeans      {}", listed(&self.means.iter().map(|&mean| short(mean)).collect::<Vec<f64>>()))?;
        }
        for (number, constraint) in self.constraints.iter().enumerate().take(MOST_SHOWN) {
            let verdict = if constraint.met { "met" } else { "NOT met" };
            write!(f, "\nconstraint {number} is {verdict}: it is {constraint}")?;
        }
        if let more @ 1.. = self.constraints.len().saturating_sub(MOST_SHOWN) {
            write!(f, "\n           and {more} more")?;
        }
        write!(f, "\nfound by   {}", self.found_by)?;
        let time = Duration::try_from_secs_f64(self.seconds).unwrap_or_default();
        write!(
            f,
            "\ncost       {} ({} evaluations, {} steps) in {time:.2?}",
            self.cost, self.evaluations, self.iterations
        )?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning    {warning}"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_is_shown_with_two_digits_and_no_needless_exponent() {
        assert_eq!(format!("{:?}", [2.74, 74.4, 3.21e-9].map(super::rough)), "[2.7, 74.0, 3.2e-9]");
    }
}
