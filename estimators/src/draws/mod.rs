//! Gradients through a loss's own draws.

mod audit;
mod controls;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use audit::Audit;
use controls::Controls;
use mollifier_core::internal::{GROUPS, Scoring, Site, Surrogate, Taint, cost_of};
use mollifier_core::{Error, Evaluations, Groups, Query, Result, Run, Warning};

use crate::budget::Budget;
use crate::checks::tails;
use crate::conditions::rare_draws;
use crate::doubts::{ROUNDINGS, RULE_OF_THREE, reach_of};
use crate::vector::norm;
use crate::{Estimate, Estimator};

/// The gradient of the expectation over the loss's own draws, in the inputs whose σ is 0. It has no blur.
///
/// A draw `v` with the density or mass `p(v; θ)` is held fixed, and the estimate is the mean of
///
/// `∇f + (f − b − c·ε)·Σ ∇ln p(v; θ) + c·∇μ`.
///
/// For each line that draws, `ε` sums the outcomes less their means, and `μ` sums the means. `b` and `c` are a regression
/// of `f` on `ε` over earlier samples, so they lower the variance and add no bias. A continuous draw that reaches no
/// condition stays reparameterized. A uniform number that is only compared is a Bernoulli draw at each comparison.
/// Perturbed inputs get `(f − b − c·ε)·z/σ` from the same samples.
///
/// Unbiased in each input that reaches conditions only through draws. The others get [`Warning::Unperturbed`], or
/// [`Warning::CertainDraw`] at a probability of 0 or 1. A sample costs 4, and the samples bound the cost on average.
///
/// Source: Schulman, Heess, Weber and Abbeel (2015), "Gradient Estimation Using Stochastic Computation Graphs".
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Draws;

/// Values alone fit the first regression. They take this share of the cost, up to the number at which it is settled.
const PILOT_SHARE: u64 = 12;
const MOST_PILOT_SAMPLES: u64 = 1024;
/// Batches double from this size, so that the first, which may have to be repeated, is cheap.
const FIRST_BATCH: u64 = 8;
/// They stop growing at this many points, or at this many derivatives in all.
const MOST_POINTS: u64 = 8192;
const MOST_DERIVATIVES: u64 = 1 << 20;
/// An error bar needs this many samples.
const LEAST_SAMPLES: u64 = 4;
/// This many samples are asked which inputs reach the parameter of a draw, if no score has shown that.
const REACH_SAMPLES: u64 = 8;
/// An outcome that is known to be missing may lie this many deviations away, as the two sides of a fair coin do.
const MISSED_JUMP: f64 = 2.0;

impl Estimator for Draws {
    fn name(&self) -> &str {
        "draws"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let obstacle = if !run.offers_scores() {
            "needs a loss that says that it draws, over `Real<B>` or under Python's `branchy`, on the CPU; use `auto`"
        } else if run.dimensions() == run.point().len() {
            "needs an input with a sigma of 0; use `auto`"
        } else {
            return estimate(run, run.samples());
        };
        Err(Error::unsupported("`draws`", obstacle))
    }
}

/// The estimate at about this cost. The run must offer scores.
pub fn estimate(run: &mut Run<'_>, cost: u64) -> Result<Estimate> {
    let budget = Budget::new(run, cost);
    let mut scorer = Scorer::new(run);
    let can_search = run.offers().conditions && run.is_gaussian() && run.probes_tails();
    let rare = if can_search && cost >= tails::LEAST_BUDGET {
        rare_draws(&mut run.part(cost).sequential())?
    } else {
        Vec::new()
    };
    let pilot = run.part(cost);
    let values = scorer.score(&pilot, 0..(cost / PILOT_SHARE).clamp(1, MOST_PILOT_SAMPLES), &[], Taint::Nothing)?;
    let mut controls = Controls::new(&values, run.outputs());

    let each = cost_of(1, run.outputs() as u64) as f64 + audit::COST_PER_SAMPLE;
    let mut estimate = loop {
        let samples = ((budget.left(run) as f64 / each) as u64).max(LEAST_SAMPLES);
        if let Some(estimate) = scorer.sample(&run.part(samples), &mut controls)? {
            break estimate;
        }
    };
    rare.into_iter().for_each(|place| estimate.warn(Warning::rare_branch(place)));
    Ok(estimate)
}

/// What is known of how the loss draws.
#[derive(Default)]
struct Scorer {
    is_unperturbed: Vec<bool>,
    held: Vec<Site>,
    tainted: Mutex<BTreeSet<Site>>,
    /// The inputs that reach a condition, and those that move a draw whose outcome is certain.
    blind: BTreeSet<usize>,
    on_edge: BTreeSet<usize>,
}

impl Scorer {
    fn new(run: &Run<'_>) -> Self {
        let is_unperturbed = run.sigma().iter().map(|&sigma| sigma == 0.0).collect();
        Self { is_unperturbed, ..Self::default() }
    }

    fn score(&self, run: &Run<'_>, units: Range<u64>, surrogates: &[Surrogate], taint: Taint) -> Result<Evaluations> {
        let mut query = Query::new();
        for index in units {
            let mut unit = run.unit(index);
            let z = unit.noise();
            query.push(&unit, &unit.point(&z));
        }
        let Self { is_unperturbed: is_wanted, held, tainted, .. } = self;
        run.score(&query, &Scoring { surrogates, taint, is_wanted, held, tainted })
    }

    /// The inputs in which some derivative is NaN.
    fn tainted_inputs(&self, found: &Evaluations) -> BTreeSet<usize> {
        let entries = (0..found.len()).flat_map(|point| found.gradients(point).iter().enumerate());
        entries.filter(|(_, slope)| slope.is_nan()).map(|(entry, _)| entry % self.is_unperturbed.len()).collect()
    }

    fn is_in_doubt(&self, input: usize) -> bool {
        self.blind.contains(&input) || self.on_edge.contains(&input)
    }

    /// Gradients with a look for jumps that they miss. Nothing, if further draws have to be held fixed first.
    fn look(&mut self, run: &Run<'_>, units: Range<u64>, surrogates: &[Surrogate]) -> Result<Option<Evaluations>> {
        let found = self.score(run, units.clone(), surrogates, Taint::Jumps)?;
        let sites = std::mem::take(self.tainted.get_mut().unwrap_or_else(PoisonError::into_inner));
        let tainted: Vec<usize> = self.tainted_inputs(&found).into_iter().filter(|&j| !self.is_in_doubt(j)).collect();
        if tainted.is_empty() {
            return Ok(Some(found));
        }
        if !sites.is_empty() {
            self.held.extend(sites);
            return Ok(None);
        }
        let on_edge = self.tainted_inputs(&self.score(run, units, &[Surrogate::default()], Taint::Edges)?);
        for input in tainted {
            if on_edge.contains(&input) { &mut self.on_edge } else { &mut self.blind }.insert(input);
        }
        Ok(Some(found))
    }

    /// The estimate from all the samples of `run`, unless it has to start again.
    fn sample(&mut self, run: &Run<'_>, controls: &mut Controls) -> Result<Option<Estimate>> {
        let inputs = run.point().len();
        let largest = (MOST_DERIVATIVES / (inputs * run.outputs()) as u64).clamp(FIRST_BATCH, MOST_POINTS);
        let mut sums = Sums::new(run);
        let mut audit = Audit::new(inputs);
        let mut units = 0..0;
        while units.end < run.samples() {
            units = units.end..run.samples().min(units.end + units.end.clamp(FIRST_BATCH, largest));
            let surrogates = controls.surrogates();
            // Once an input is tainted, every batch would have to be repeated. So only the audit goes on looking.
            let is_clean = |own: &Self| own.blind.is_empty() && own.on_edge.is_empty();
            let mut found = Evaluations::default();
            if is_clean(self) {
                let Some(looked) = self.look(run, units.clone(), &surrogates)? else { return Ok(None) };
                found = looked;
            }
            if !is_clean(self) {
                found = self.score(run, units.clone(), &surrogates, Taint::Nothing)?;
            }
            sums.add(run, units.start, &found, &surrogates);
            controls.add(&found);

            let audited = units.start..units.start + audit.share_of(units.end - units.start, |j| !self.is_in_doubt(j));
            let Some(scores) = self.look(run, audited, &[audit::likelihood()])? else { return Ok(None) };
            audit.add(&scores);
        }

        let mut estimate = sums.estimate(run);
        let deviations = controls.deviations();
        let unscored: Vec<usize> =
            (0..inputs).filter(|&j| self.is_unperturbed[j] && !self.is_in_doubt(j) && !audit.has_score(j)).collect();
        if !unscored.is_empty() {
            // Plain differentiation is all that speaks for an input that reaches no draw. And where it finds nothing
            // behind a reparameterized draw, there may be a jump that no condition shows.
            let found = self.score(run, 0..REACH_SAMPLES, &[Surrogate::default()], Taint::Parameters)?;
            let reaching = self.tainted_inputs(&found);
            let has_slope = |j: usize| {
                let sizes =
                    (j..).step_by(inputs).map(|entry| estimate.gradient[entry].abs() + estimate.std_error[entry]);
                deviations.iter().zip(sizes).any(|(deviation, size)| size > ROUNDINGS * f64::EPSILON * deviation)
            };
            self.blind.extend(unscored.into_iter().filter(|&j| !(reaching.contains(&j) && has_slope(j))));
        }
        self.qualify(run, &mut estimate, &audit, &deviations);
        Ok(Some(estimate))
    }

    /// Widens the intervals for what no sample met, and warns. The outputs have these standard `deviations`.
    fn qualify(&self, run: &Run<'_>, estimate: &mut Estimate, audit: &Audit, deviations: &[f64]) {
        let inputs = run.point().len();
        let chance = RULE_OF_THREE / run.samples() as f64;
        let missed: Vec<f64> = (0..inputs).map(|j| if self.is_in_doubt(j) { 0.0 } else { audit.missed(j) }).collect();
        let mut is_flat = true;
        for (output, &deviation) in deviations.iter().enumerate() {
            // As for a perturbed input, a jump that none met is taken to be the values' spread, or else their size.
            let jump = if deviation > 0.0 { deviation } else { estimate.values[output].abs().max(1.0) };
            let length = norm(&estimate.gradient[output * inputs..][..inputs]);
            is_flat &= deviation == 0.0 && length == 0.0;
            for (j, entry) in (0..inputs).zip(output * inputs..) {
                let score = if self.is_unperturbed[j] { audit.size(j) } else { run.sigma()[j].recip() };
                let kink = if estimate.gradient[entry] == 0.0 { length } else { 0.0 };
                let unseen =
                    jump * (chance * reach_of(run.samples()) * score + MISSED_JUMP * missed[j]) + chance * kink;
                let [low, high] = estimate.interval[entry];
                let reach = ((high - low) / 2.0).hypot(unseen);
                estimate.interval[entry] = [estimate.gradient[entry] - reach, estimate.gradient[entry] + reach];
            }
        }
        let listed = |inputs: &BTreeSet<usize>| (!inputs.is_empty()).then(|| inputs.iter().copied().collect());
        let warnings = [
            listed(&self.blind).map(Warning::Unperturbed),
            listed(&self.on_edge).map(Warning::CertainDraw),
            missed.iter().any(|&missed| missed > 0.0).then_some(Warning::RareEvents),
            is_flat.then_some(Warning::Flat),
        ];
        warnings.into_iter().flatten().for_each(|warning| estimate.warn(warning));
    }
}

/// For each group, the sums of its values and then of its gradients.
struct Sums {
    width: usize,
    groups: u64,
    sums: Vec<f64>,
}

impl Sums {
    fn new(run: &Run<'_>) -> Self {
        let width = run.outputs() * (1 + run.point().len());
        let groups = run.samples().min(GROUPS as u64);
        Self { width, groups, sums: vec![0.0; width * groups as usize] }
    }

    /// Adds the units from number `first` on.
    fn add(&mut self, run: &Run<'_>, first: u64, found: &Evaluations, surrogates: &[Surrogate]) {
        let inputs = run.point().len();
        let mut scores = vec![f64::NAN; inputs];
        for (point, index) in (0..found.len()).zip(first..) {
            let (outputs, innovations) = found.values(point).split_at(run.outputs());
            let group = &mut self.sums[(index % self.groups) as usize * self.width..][..self.width];
            let (values, gradients) = group.split_at_mut(run.outputs());
            values.iter_mut().zip(outputs).for_each(|(sum, value)| *sum += value);
            gradients.iter_mut().zip(found.gradients(point)).for_each(|(sum, slope)| *sum += slope);
            if run.dimensions() == 0 {
                continue;
            }
            let mut unit = run.unit(index);
            let z = unit.noise();
            run.to_inputs(&unit.score(&z), &mut scores);
            for ((row, surrogate), value) in gradients.chunks_mut(inputs).zip(surrogates).zip(outputs) {
                let residual = surrogate.residual(*value, innovations);
                let perturbed = row.iter_mut().zip(&scores).filter(|(_, score)| !score.is_nan());
                perturbed.for_each(|(sum, score)| *sum += residual * score);
            }
        }
    }

    fn estimate(&self, run: &Run<'_>) -> Estimate {
        let mut means = Groups::new(self.width);
        for (group, sums) in (0..).zip(self.sums.chunks(self.width)) {
            let count = (run.samples() - group).div_ceil(self.groups) as f64;
            means.push(count, |means| means.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = sum / count));
        }
        let estimate = Estimate::new(&means.slice(0..run.outputs()), &means.slice(run.outputs()..self.width));
        Estimate { samples: run.samples(), ..estimate }
    }
}
