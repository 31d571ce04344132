//! What a user should know about a result.

use std::fmt;

use mollifier_real::Place;
use mollifier_real::run::{PlaceId, Site};

use crate::error::listed;

/// A reason to doubt an estimate, or a way to get it cheaper.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// The estimator cannot see jumps.
    BlindToJumps,
    /// Every sample had the same value.
    Flat,
    /// A few samples carry the estimate, or the loss takes far larger values just beyond the samples.
    RareEvents,
    /// These inputs have a σ of 0, so their derivatives come from automatic differentiation.
    Unperturbed(Vec<usize>),
    /// These inputs have a σ of 0 and the loss has no derivatives, so theirs are absent and hold NaN.
    Absent(Vec<usize>),
    /// A number was read as a plain one here.
    HiddenJump(Site),
    /// Samples needed different plain data here, and ran one at a time.
    Diverged(Site),
    /// The function that computes here lacks `#[branchy]`.
    NotBranchy(Site),
    /// The loss drew random numbers, but did not say that it would.
    UndeclaredNoise,
    /// A loop could not stay a loop on the GPU. The text says which and why.
    Unrolled(String),
    /// This many crossings could not be located.
    Unresolved(u64),
    /// The condition here lies within a few σ, but too few samples cross it to count its jump.
    RareBranch(Place),
    /// The values change in a way that neither derivatives nor recorded conditions account for.
    UnrecordedJump,
    /// The noise moves the inputs, or the values, by little more than their rounding.
    Rounding,
    /// One run has too many operations or conditions to record.
    TooLargeToRecord,
    /// The budget ran out at this relative error, above the tolerance.
    ToleranceNotMet(f64),
    /// These inputs have a σ of 0, and move a draw whose outcome is certain, so no sample shows what another would do.
    CertainDraw(Vec<usize>),
}

impl Warning {
    #[doc(hidden)]
    pub fn rare_branch(place: PlaceId) -> Self {
        Self::RareBranch(place.place())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlindToJumps => {
                f.write_str("this estimator is blind to jumps: where the loss has any, the error bar leaves them out")
            }
            Self::Flat => f.write_str(
                "all samples had the same value, so the gradient of 0 may only mean that none reached a branch; try a larger sigma",
            ),
            Self::RareEvents => {
                f.write_str("rare events or heavy tails carry the estimate, so its interval may be too narrow; use more samples")
            }
            Self::Unperturbed(inputs) => write!(
                f,
                "inputs {} have a sigma of 0: their derivatives come from automatic differentiation, which is blind to jumps",
                listed(inputs)
            ),
            Self::CertainDraw(inputs) => write!(
                f,
                "inputs {} have a sigma of 0 and move a draw whose outcome is certain, as at a probability of 0 or 1 or a \
                 scale of 0: their derivatives leave out what its other outcomes would do; move them off that edge",
                listed(inputs)
            ),
            Self::Absent(inputs) => {
                write!(f, "inputs {} have a sigma of 0 and the loss has no derivatives, so theirs are absent", listed(inputs))
            }
            Self::HiddenJump(site) => write!(
                f,
                "a number is read as a plain one at {site}: derivatives and conditions miss whatever depends on it"
            ),
            Self::Diverged(site) => write!(
                f,
                "the branch at {site} changes a plain field, a length or an `Option`, so samples ran one at a time, \
                 many times slower; make that state a `Real`, `Count`, `Mask` or `Maybe`"
            ),
            Self::NotBranchy(site) => {
                write!(f, "the function that computes at {site} lacks #[branchy], which can make it ten times slower")
            }
            Self::UndeclaredNoise => f.write_str(
                "the loss draws random numbers: let its `is_noisy` return true, so that paired samples cancel the noise",
            ),
            Self::RareBranch(place) => write!(
                f,
                "the condition at {place} lies within a few sigma, but too few samples cross it, so the interval may leave \
                 out its jump; use more samples or a larger sigma"
            ),
            Self::UnrecordedJump => f.write_str(
                "the values change in a way that no derivative or condition shows, as at `x / x.abs()`, a stiff `tanh` or a \
                 wrong derivative; `pathwise` and `crossing` miss that part, and `score` and `corrected` do not",
            ),
            Self::Rounding => f.write_str(
                "the noise changes the inputs or the values by little more than their rounding, whose error the interval \
                 leaves out; use a larger sigma, f64, or a loss without a large constant",
            ),
            Self::TooLargeToRecord => {
                f.write_str("one run has too many operations or conditions to record, so no branch can be named")
            }
            Self::Unrolled(text) => f.write_str(text),
            Self::Unresolved(count) => write!(f, "{count} crossings could not be located, and are left out"),
            Self::ToleranceNotMet(error) if error.is_finite() => {
                write!(f, "the budget was spent before the tolerance was met; the relative error is {error:.2e}")
            }
            Self::ToleranceNotMet(_) => f.write_str("the budget was spent, and a gradient of 0 has no relative error"),
        }
    }
}
