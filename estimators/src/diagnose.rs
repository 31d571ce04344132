//! Whether plain automatic differentiation misleads, and because of which branch.

use std::fmt;
use std::panic::Location;

use mollifier_core::internal::{Executor, Site};
use mollifier_core::{Loss, Place, Query, Result, Run, Warning};

use crate::budget::Budget;
use crate::checks::{Sought, derivatives_miss_a_change, unless_too_large};
use crate::conditions::Findings;
use crate::crossing::{self, Aim};
use crate::estimate::with_errors;
use crate::vector::{Scales, add_scaled, cosine, distance, dot, norm};
use crate::{Auto, Crisp, CrispDifference, Estimate, Smoothing};

const DEFAULT_COST: u64 = 16384;
/// A direction is stable if its cosine to the truth is at least this, in 9 runs of 10.
const STABLE_COSINE: f64 = 0.95;
/// The plain gradient misleads if it is off by this share of the smoothed one, beyond the error bar.
const MISLEADING: f64 = 0.2;

/// One condition in the source that depends on the inputs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Branch {
    /// Its file, line and column.
    pub place: Place,
    /// The same as a `Location`. None can name a place outside compiled Rust: for such a loss this one is in the library.
    pub site: Site,
    /// How often it was seen to flip.
    pub crossings: u64,
    /// How often the loss jumped when it did. If never, `min`, `max` or `clamp` would be cheaper.
    pub jumps: u64,
    /// What its jumps add to the gradient, output after output.
    pub gradient: Vec<f64>,
    /// Its share of what all jumps add, measured along their sum. Shares can be negative, and add up to 1.
    pub share: f64,
}

/// What [`Smoothing::diagnose`] found.
///
/// The verdict, the distance, the cosine and the branches' shares weigh each derivative by its input's σ.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Whether the plain gradient is off by more than a fifth of the smoothed one, beyond the error bars.
    pub misleads: bool,
    /// The plain gradient: `crisp`, or `crisp-difference` for a loss without derivatives.
    pub plain: Estimate,
    /// The smoothed gradient, from `auto`.
    pub smoothed: Estimate,
    /// The distance between the two over the smoothed one's length, unless that is 0.
    pub relative_distance: Option<f64>,
    /// The cosine between the two, unless one is 0.
    pub cosine: Option<f64>,
    /// The conditions, from the one whose jumps add most. It is empty if the loss offers none.
    pub branches: Vec<Branch>,
    /// Whether no sample reached a branch, so that a larger σ may be needed.
    pub reaches_no_branch: bool,
    /// Where a number is read as a plain one, which hides whatever branches on it.
    pub hidden_jump: Option<Site>,
    /// Whether the loss gives different values at one point, without saying that it is noisy.
    pub is_secretly_noisy: bool,
    /// About how many samples `auto` needs for a cosine of 0.95 in 9 runs of 10, unless the gradient may be 0.
    pub samples_for_direction: Option<u64>,
    /// Reasons to doubt it: a jump without a condition, a run too large to record, or a doubtful smoothed gradient.
    pub warnings: Vec<Warning>,
    /// The cost of it all.
    pub cost: u64,
}

impl Smoothing {
    /// Finds out whether plain automatic differentiation misleads at `point`, and which conditions are to blame.
    ///
    /// The samples, 16,384 by default, bound the cost of each of its three stages. It ignores the estimator.
    pub fn diagnose(&self, loss: &dyn Loss, point: &[f64]) -> Result<Diagnosis> {
        let effort = self.effort_or(DEFAULT_COST);
        let base = self.clone().without_tolerance().estimator(Auto).budget(effort);
        let smoothed = base.estimate(loss, point)?;
        let plain = base.clone().budget(effort / 4);
        let plain =
            if loss.offers().gradients { plain.estimator(Crisp) } else { plain.estimator(CrispDifference::default()) };
        let plain = plain.estimate(loss, point)?;

        let executor = Executor::new(loss, &self.settings)?;
        let mut run = Run::new(&executor, &self.noise, point, effort)?;
        let is_secretly_noisy = repeats_differ(&run)? || smoothed.warnings.contains(&Warning::UndeclaredNoise);
        let (found, mut warnings) = examine(&mut run, is_secretly_noisy)?;
        let is_doubt =
            |warning: &&Warning| matches!(warning, Warning::RareBranch(_) | Warning::RareEvents | Warning::Rounding);
        warnings.extend(smoothed.warnings.iter().filter(is_doubt).cloned());

        let scales = Scales::of(&self.noise, point.len());
        let plain_change = scales.times(&plain.gradient);
        let smoothed_change = scales.times(&smoothed.gradient);
        let gap = distance(&plain_change, &smoothed_change);
        let length = norm(&smoothed_change);
        let doubt = 3.0 * norm(&scales.times(&smoothed.std_error)).hypot(norm(&scales.times(&plain.std_error)));
        let (samples_for_direction, trial_cost) = stable_samples(&base, loss, point, &smoothed)?;
        let is_flat = smoothed.warnings.contains(&Warning::Flat);
        Ok(Diagnosis {
            misleads: gap > MISLEADING * length && gap > doubt.min(0.5 * length + doubt / 3.0),
            relative_distance: (length > 0.0).then(|| gap / length),
            cosine: cosine(&plain_change, &smoothed_change),
            branches: found.as_ref().map_or(Vec::new(), |found| branches(&run, found, &scales)),
            reaches_no_branch: found
                .as_ref()
                .map_or(is_flat, |found| found.crossings() == 0 && (is_flat || !found.places.is_empty())),
            hidden_jump: found.and_then(|found| found.hidden_jump),
            is_secretly_noisy,
            samples_for_direction,
            warnings,
            cost: smoothed.cost + plain.cost + executor.cost() + trial_cost,
            plain,
            smoothed,
        })
    }
}

/// Whether the loss gives other values when it is called again at the point, with the same random streams.
fn repeats_differ(run: &Run<'_>) -> Result<bool> {
    /// A loss that is noisy in few of its values may repeat one by chance.
    const STREAMS: u64 = 2;
    let mut query = Query::new();
    (0..STREAMS).for_each(|index| query.push(&run.unit(index), run.point()));
    let [first, second] = [run.evaluate(&query)?, run.evaluate(&query)?];
    Ok((0..query.len()).any(|index| first.values(index) != second.values(index)))
}

/// What arcs find at the loss's conditions, if it has any to record, and what those leave unexplained.
fn examine(run: &mut Run<'_>, is_secretly_noisy: bool) -> Result<(Option<Findings>, Vec<Warning>)> {
    if !(run.is_gaussian() && run.offers().gradients) {
        return Ok((None, Vec::new()));
    }
    if !run.offers().conditions {
        let hides_a_jump = !is_secretly_noisy && derivatives_miss_a_change(run, run.samples(), Sought::Any)?;
        return Ok((None, hides_a_jump.then_some(Warning::UnrecordedJump).into_iter().collect()));
    }
    run.bound_memory();
    let Some((estimate, found)) =
        unless_too_large(crossing::locate(run, Budget::new(run, run.samples()), Aim::Diagnosis))?
    else {
        return Ok((None, vec![Warning::TooLargeToRecord]));
    };
    let mut warnings = estimate.warnings;
    warnings.retain(|warning| *warning == Warning::UnrecordedJump && found.hidden_jump.is_none());
    Ok((Some(found), warnings))
}

fn branches(run: &Run<'_>, found: &Findings, scales: &Scales) -> Vec<Branch> {
    let inputs = run.point().len();
    let mut total = vec![0.0; run.outputs() * run.point().len()];
    let mut branches = Vec::<Branch>::new();
    for (id, tally) in &found.places {
        let mut gradient = vec![0.0; total.len()];
        if tally.jumps > 0 {
            gradient
                .chunks_mut(inputs)
                .zip(tally.sum.chunks(run.dimensions()))
                .for_each(|(row, slope)| run.to_inputs(slope, row));
        }
        add_scaled(&mut total, 1.0, &gradient);
        // The conditions inside one call share its place.
        if let Some(same) = branches.last_mut().filter(|last| last.place == id.place()) {
            same.crossings += tally.crossings;
            same.jumps += tally.jumps;
            add_scaled(&mut same.gradient, 1.0, &gradient);
            continue;
        }
        let site = id.site().unwrap_or(Location::caller());
        branches.push(Branch {
            place: id.place(),
            site,
            crossings: tally.crossings,
            jumps: tally.jumps,
            gradient,
            share: 0.0,
        });
    }
    let total = scales.times(&total);
    if norm(&total) > 0.0 {
        for branch in &mut branches {
            branch.share = dot(&scales.times(&branch.gradient), &total) / dot(&total, &total);
        }
    }
    branches.sort_by(|a, b| b.share.abs().total_cmp(&a.share.abs()));
    branches
}

/// The samples for a stable direction, and the cost of finding them.
///
/// The error bar predicts a count. Evenly spread points are worse than predicted when they are few, so counts that the
/// budget allows are tried, from the prediction upwards.
fn stable_samples(base: &Smoothing, loss: &dyn Loss, point: &[f64], smoothed: &Estimate) -> Result<(Option<u64>, u64)> {
    /// Nine in ten of them must be stable, so this many let two miss.
    const RUNS: u64 = 20;
    let variance = dot(&smoothed.std_error, &smoothed.std_error);
    let square = dot(&smoothed.gradient, &smoothed.gradient);
    if square <= 2.0 * variance {
        return Ok((None, 0));
    }
    // The 90% quantile of a χ² variable over its degrees of freedom, roughly.
    let quantile = 1.0 + 1.8 / (smoothed.gradient.len() as f64 - 1.0).max(1.0).sqrt();
    let allowed = (STABLE_COSINE.powi(-2) - 1.0) * (square - variance);
    let mut samples =
        ((smoothed.cost as f64 * quantile * variance / allowed) as u64).clamp(8, 1 << 60).next_power_of_two();
    let mut cost = 0;
    while samples.saturating_mul(RUNS) <= smoothed.cost {
        let mut stable = 0;
        for run in 1..=RUNS {
            let trial =
                base.clone().samples(samples).seed(base.settings.seed.wrapping_add(run)).estimate(loss, point)?;
            stable += u64::from(cosine(&trial.gradient, &smoothed.gradient) >= Some(STABLE_COSINE));
            cost += trial.cost;
        }
        if 10 * stable >= 9 * RUNS {
            break;
        }
        samples *= 2;
    }
    Ok((Some(samples), cost))
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subject = if self.plain.estimator == "crisp" { "Plain AD" } else { "A plain difference" };
        let is_undecided = !self.misleads && self.relative_distance > Some(MISLEADING);
        let verdict = match (self.misleads, is_undecided) {
            (true, _) => "misleads here",
            (false, true) => "cannot be judged at this cost",
            (false, false) => "was not seen to mislead here",
        };
        write!(f, "{subject} {verdict}")?;
        match self.relative_distance {
            Some(distance @ 10.0..) => write!(f, ": it is off by {distance:.1e} times the smoothed gradient")?,
            Some(distance) => write!(f, ": it is off by {:.0}%", 100.0 * distance)?,
            None => {}
        }
        if is_undecided {
            f.write_str(", but that is within the error bars")?;
        }
        self.cosine.iter().try_for_each(|cosine| write!(f, ", at a cosine of {cosine:.2}"))?;
        writeln!(f, ".\n  plain     {}", with_errors(&self.plain.gradient, &self.plain.std_error))?;
        writeln!(f, "  smoothed  {}", with_errors(&self.smoothed.gradient, &self.smoothed.std_error))?;
        let jumping = || self.branches.iter().filter(|branch| branch.jumps > 0);
        if jumping().next().is_some() {
            writeln!(f, "These conditions carry the part that derivatives miss:")?;
        }
        for Branch { place, crossings, jumps, share, .. } in jumping() {
            writeln!(f, "  {:>5.0}%  {place}  ({jumps} jumps in {crossings} crossings)", 100.0 * share)?;
        }
        for branch in self.branches.iter().filter(|branch| branch.crossings > 0 && branch.jumps == 0) {
            let Branch { place, crossings, .. } = branch;
            writeln!(
                f,
                "The condition at {place} made no jump in {crossings} crossings; `min`, `max` or `clamp` would be cheaper."
            )?;
        }
        if self.reaches_no_branch {
            writeln!(f, "No sample reached a branch: sigma is too small to see one from here.")?;
        }
        self.hidden_jump
            .iter()
            .try_for_each(|site| writeln!(f, "A jump may be hidden: {}.", Warning::HiddenJump(site)))?;
        for warning in &self.warnings {
            writeln!(f, "Warning: {warning}.")?;
        }
        if self.is_secretly_noisy {
            writeln!(
                f,
                "The loss is noisy without saying so. Declare it, and draw from the stream or seed that it is given."
            )?;
        }
        match self.samples_for_direction {
            Some(samples) => {
                write!(f, "A stable direction (cosine 0.95 in 9 runs of 10) needs about {samples} samples.")
            }
            None => write!(f, "At a cost of {}, the smoothed gradient cannot be told from 0.", self.smoothed.cost),
        }
    }
}
