//! Getting a loss's terms and affine conditions, and judging whether that is worth its time.

use std::collections::BTreeSet;
use std::sync::Arc;

use mollifier_core::internal::{Structured, Work};
use mollifier_core::{Error, Evaluations, Query, Result, Run};

use crate::Estimator;
use crate::checks::unless_too_large;

/// The most time for tracing and analysing a Rust loss, in nanoseconds. It also bounds the memory of the trace.
const LONGEST_ANALYSIS: f64 = 5e8;
/// An analysis that takes less than this share of the estimate's time is made without any sign that it will pay.
const UNNOTICED_SHARE: f64 = 0.02;
/// A trace enters every arm, so it may have this many times the operations of one run.
const ALL_ARMS: f64 = 4.0;
/// The most operations of any trace.
pub const MOST_TRACED: u32 = Work::analysed_in(LONGEST_ANALYSIS);
/// To see how far the inputs reach, one in this many is moved. A gain of that order is then possible.
const MOVED: usize = 8;

/// Why the noise does not let an estimator treat each input by itself, in mirrored pairs.
pub fn unsuited_noise(run: &Run<'_>) -> Option<&'static str> {
    let reasons = [
        (!run.family().is_symmetric, "needs symmetric noise; use `score`"),
        (!run.is_uncorrelated(), "needs noise without correlation between the inputs; use `score` or `subspace`"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason)
}

/// Refuses such noise, in the estimator's name.
pub fn need_own_symmetric_noise(estimator: &dyn Estimator, run: &Run<'_>) -> Result<()> {
    unsuited_noise(run).map_or(Ok(()), |reason| Err(Error::unsupported(format!("`{}`", estimator.name()), reason)))
}

/// The structure for an estimator that the user named, or why there is none.
pub fn structure_for(estimator: &dyn Estimator, run: &Run<'_>) -> Result<Arc<Structured>> {
    let is_too_long = run.work()?.analysis().is_some_and(|time| time > LONGEST_ANALYSIS);
    let structure = if is_too_long {
        Err(format!("one run has more than {MOST_TRACED} operations"))
    } else {
        run.structure(MOST_TRACED)
    };
    structure.map_err(|cause| {
        let reason = format!("cannot analyse this loss, because {cause}; use `score`");
        Error::unsupported(format!("`{}`", estimator.name()), reason)
    })
}

/// The structure, if the loss has one and what that may gain in an estimate of this cost outweighs its time.
pub fn if_worthwhile(run: &mut Run<'_>, work: &Work, budget: u64) -> Result<Option<Arc<Structured>>> {
    let Some(time) = work.analysis().filter(|&time| time <= LONGEST_ANALYSIS && unsuited_noise(run).is_none()) else {
        return Ok(None);
    };
    let share = time / (budget as f64 * work.sample());
    let could_pay = share <= (run.dimensions() / MOVED) as f64;
    let is_worthwhile = share <= UNNOTICED_SHARE || could_pay && unless_too_large(looks_sparse(run))? == Some(true);
    let most = Work::analysed_in(ALL_ARMS * time).min(MOST_TRACED);
    Ok(is_worthwhile.then(|| run.structure(most).ok()).flatten())
}

/// Whether moving the first few inputs leaves most derivatives and most margins as they are, to the bit.
fn looks_sparse(run: &mut Run<'_>) -> Result<bool> {
    let part = run.part(2);
    let mut unit = part.unit(0);
    let records = run.offers().conditions;
    let mut query = if records { Query::new().gradients().conditions() } else { Query::new().gradients() };
    let mut z = unit.noise();
    query.push(&unit, &unit.point(&z));
    z[..run.dimensions() / MOVED].iter_mut().for_each(|z| *z = -*z);
    query.push(&unit, &unit.point(&z));
    // A loss need not have finite derivatives for an estimate from its values.
    let Some(runs) = part.tentatively(|| part.evaluate(&query))? else { return Ok(false) };

    let slopes = runs.gradients(0).iter().zip(runs.gradients(1)).filter(|&(&a, &b)| a != 0.0 || b != 0.0);
    let slopes: Vec<bool> = slopes.map(|(a, b)| a == b).collect();
    let margins = if records { margins_kept(&runs) } else { Vec::new() };
    let are_mostly_kept = |kept: &[bool]| 2 * kept.iter().filter(|&&is_kept| is_kept).count() >= kept.len();
    Ok(slopes.len() + margins.len() > 0 && are_mostly_kept(&slopes) && are_mostly_kept(&margins))
}

/// For each margin of the first run that depends on the inputs, whether the second has it too.
fn margins_kept(runs: &Evaluations) -> Vec<bool> {
    let margins = |index: usize| {
        let conditions = runs.conditions(index).iter().filter(|condition| condition.depends_on_inputs());
        conditions.map(|condition| condition.margin().to_bits())
    };
    let later: BTreeSet<u64> = margins(1).collect();
    margins(0).map(|margin| later.contains(&margin)).collect()
}
