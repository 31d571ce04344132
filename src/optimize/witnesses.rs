//! Telling whether a checkpoint is of this loss, by evaluating a few of its points again.

use mollifier_core::internal::Evaluator;

use super::context::evaluate;
use super::goal::Goal;
use crate::{Result, Smoothing};

/// How many points are evaluated again, at most.
pub(super) const MOST_WITNESSES: usize = 6;
/// How often a point whose value differs is evaluated at most, to see whether that is noise.
const MOST_REPEATS: u64 = 16;
/// A saved value is foreign if it lies this many times the range of the repeats outside them: about 9 deviations.
const REACH: f64 = 2.0;
/// Another platform may round differently, by this part of a value, or near 0 by this part of the first witness's.
pub(super) const ROUNDING: f64 = 1e-6;
const ROUNDING_OF_FIRST: f64 = 1e-12;

/// A point and the finite value that the loss gave there.
#[derive(Clone, Debug)]
pub(super) struct Witness {
    pub x: Vec<f64>,
    pub loss: f64,
    /// The random stream, if it is known. The loss is then the first output, whatever is minimized.
    pub stream: Option<u64>,
}

/// Evaluates saved points again.
pub(super) struct Inquiry<'a> {
    pub smoothing: &'a Smoothing,
    pub evaluator: Evaluator<'a>,
    pub goal: &'a Goal,
    /// Whether the saved loss was random. Its noise need not come from the stream, and may have outliers.
    pub was_random: bool,
    /// Whether it failed at times.
    pub has_failed: bool,
}

impl Inquiry<'_> {
    /// Whether the loss is another than the one that the witnesses saw. For a random one it takes half of them, and at
    /// least two, to say so.
    pub fn is_other_loss(&self, witnesses: &[Witness]) -> Result<bool> {
        let floor = witnesses.first().map_or(0.0, |first| ROUNDING_OF_FIRST * first.loss.abs());
        let needed = if self.was_random { witnesses.len().div_ceil(2).max(2) } else { 1 };
        let mut foreign = 0;
        for witness in witnesses {
            foreign += usize::from(self.is_foreign(witness, (ROUNDING * witness.loss.abs()).max(floor))?);
            if foreign == needed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the saved value stays out of reach of fresh ones, which are drawn until it is within.
    fn is_foreign(&self, witness: &Witness, rounding: f64) -> Result<bool> {
        let mut finite: Vec<f64> = Vec::new();
        for repeat in 0..MOST_REPEATS {
            let values = evaluate(self.smoothing, self.evaluator, &witness.x, &[witness.stream.unwrap_or(repeat)])?;
            let is_raw = witness.stream.is_some() || !values[0].is_finite();
            let value = if is_raw { values[0] } else { self.goal.loss(&values) };
            finite.extend(Some(value).filter(|value| value.is_finite()));
            let least = finite.iter().copied().fold(f64::INFINITY, f64::min);
            let most = finite.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let reach = REACH * (most - least).max(0.0) + rounding;
            if (least - reach..=most + reach).contains(&witness.loss) {
                return Ok(false);
            }
        }
        Ok(!self.has_failed || finite.len() as u64 > MOST_REPEATS / 2)
    }
}
