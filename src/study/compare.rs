//! Every estimator side by side, at equal cost.

use mollifier_estimators::vector::{Scales, cosine, distance};
use mollifier_estimators::{Unbiased, with_specialized};

use crate::{Error, Estimate, Loss, Result, Smoothing};

const DEFAULT_COST: u64 = 4096;
/// A reference with a larger relative error than this could hide the difference between two good estimators.
const ROUGH_REFERENCE: f64 = 0.1;
/// It is then taken again at this many times the cost, which brings the factor to that for one or two inputs.
const LONGER: u64 = 8;

/// What [`compare`] found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// A much longer run of an estimator that is unbiased whatever the loss. It has its own error bar.
    pub reference: Estimate,
    /// The estimators that ran.
    pub rows: Vec<Compared>,
    /// The name of each estimator that could not, and why.
    pub skipped: Vec<(String, Error)>,
    pub(super) scales: Scales,
}

/// One estimate, beside the reference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compared {
    /// The estimate.
    pub estimate: Estimate,
    /// The distance from its gradient to the reference.
    pub distance: f64,
    /// The cosine between the two, unless one is 0.
    pub cosine: Option<f64>,
}

/// A long run to measure estimates of this `cost` against. It costs 256 times as much for a loss over `Real<B>` of one
/// or two inputs, 32 times for one of more unless that is too rough, and 16 times for any other loss, which may be
/// slow.
pub(super) fn reference(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64], cost: u64) -> Result<Estimate> {
    let (factor, may_be_longer) = match (loss.offers().conditions, point.len()) {
        (true, ..=2) => (256, false),
        (true, _) => (32, true),
        (false, _) => (16, false),
    };
    let seed = !smoothing.parts().settings.seed;
    let unbiased = smoothing.clone().without_tolerance().estimator(Unbiased);
    let run =
        |factor: u64, seed: u64| unbiased.clone().seed(seed).budget(cost.saturating_mul(factor)).estimate(loss, point);
    let mut reference = run(factor, seed)?;
    if may_be_longer && reference.relative_error() > ROUGH_REFERENCE {
        reference = run(LONGER * factor, seed.wrapping_sub(1))?;
    }
    reference.estimator = reference.choice.take().unwrap_or_default();
    Ok(reference)
}

/// Runs every built-in estimator that applies, and measures each against a computed reference.
///
/// Each gets the same cost: the samples of `smoothing`, or 4096. Its estimator is ignored.
pub fn compare(smoothing: &Smoothing, loss: &dyn Loss, point: &[f64]) -> Result<Comparison> {
    let cost = smoothing.parts().samples.unwrap_or(DEFAULT_COST);
    let mut estimates = Vec::new();
    let mut skipped = Vec::new();
    // Whatever stops `auto` is wrong with the loss or the settings, and not with one estimator.
    for estimator in with_specialized().into_iter().rev() {
        match smoothing.clone().budget(cost).estimator(estimator.clone()).estimate(loss, point) {
            Ok(estimate) => estimates.push(estimate),
            Err(error) if estimates.is_empty() || matches!(error, Error::Cancelled) => return Err(error),
            Err(error) => skipped.insert(0, (estimator.name().to_owned(), error)),
        }
    }
    let reference = reference(smoothing, loss, point, cost)?;
    let measure = |estimate: Estimate| Compared {
        distance: distance(&estimate.gradient, &reference.gradient),
        cosine: cosine(&estimate.gradient, &reference.gradient),
        estimate,
    };
    let scales = Scales::of(smoothing.parts().noise, point.len());
    Ok(Comparison { rows: estimates.into_iter().rev().map(measure).collect(), skipped, reference, scales })
}
