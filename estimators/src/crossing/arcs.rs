//! The sums over many arcs: the estimate by derivatives and jumps, and the one by the probes' values alone.

use std::f64::consts::FRAC_PI_2;

use mollifier_core::{Groups, Result, Run, Warning};

use super::lock_step::Team;
use super::walker::Walk;
use crate::Estimate;
use crate::conditions::Findings;
use crate::doubts::RULE_OF_THREE;
use crate::vector::{add_scaled, distance, norm};

/// An entry's jumps are rare if some arcs have them, but no more than this many.
const FEW_ARCS: u64 = 3;
/// Two arcs have the same jump term if it differs by less than this share.
const SAME_TERM: f64 = 0.05;

/// What one arc gives.
struct Term {
    /// The values, the gradient, and the score estimate of the gradient.
    numbers: Vec<f64>,
    /// The jumps' part of the gradient.
    jumps: Vec<f64>,
    found: Findings,
}

fn term_of(run: &Run<'_>, found: Findings, baseline: &[f64]) -> Term {
    let outputs = baseline.len();
    let dimensions = found.noise[0].len();
    let per_probe = 1.0 / found.values.len() as f64;
    let mut numbers = vec![0.0; outputs];
    let mut jump_slopes = vec![0.0; outputs * dimensions];
    let mut score_slopes = vec![0.0; outputs * dimensions];
    for (values, z) in found.values.iter().zip(&found.noise) {
        add_scaled(&mut numbers, per_probe, values);
        for (k, slope) in score_slopes.chunks_mut(dimensions).enumerate() {
            add_scaled(slope, per_probe * (values[k] - baseline[k]), z);
        }
    }
    found.places.values().for_each(|tally| add_scaled(&mut jump_slopes, FRAC_PI_2.sqrt() / found.length, &tally.sum));
    let [jumps, score] = [jump_slopes, score_slopes].map(|slopes| {
        let mut gradient = vec![0.0; found.gradient.len()];
        let rows = gradient.chunks_mut(found.gradient.len() / outputs);
        rows.zip(slopes.chunks(dimensions)).for_each(|(row, slope)| run.to_inputs(slope, row));
        gradient
    });
    numbers.extend(jumps.iter().zip(&found.gradient).map(|(jump, smooth)| jump + smooth));
    numbers.extend(score);
    Term { numbers, jumps, found: Findings { noise: Vec::new(), ..found } }
}

/// All the arcs of one estimate.
pub struct Arcs {
    groups: Groups,
    /// The mean outputs of a survey, which no arc of these took part in.
    baseline: Vec<f64>,
    /// How far each output went from its baseline.
    pub excursions: Vec<f64>,
    pub found: Findings,
    probes: u64,
    count: f64,
    /// For each entry, the arcs whose jumps added to it.
    touches: Vec<u64>,
    /// The jump term that most arcs gave, if there is one, by a majority vote that needs no memory of them.
    common: Vec<f64>,
    /// The arcs that gave the common term, less those that did not.
    lead: f64,
}

impl Arcs {
    pub fn new(run: &Run<'_>, survey: &Findings) -> Self {
        let entries = run.outputs() * run.point().len();
        let mut baseline = vec![0.0; run.outputs()];
        survey.values.iter().for_each(|values| add_scaled(&mut baseline, 1.0 / survey.values.len() as f64, values));
        Self {
            groups: Groups::new(run.outputs() + 2 * entries),
            baseline,
            excursions: vec![0.0; run.outputs()],
            found: Findings::default(),
            probes: 0,
            count: 0.0,
            touches: vec![0; entries],
            common: Vec::new(),
            lead: 0.0,
        }
    }

    /// Walks `count` arcs, in up to `groups` groups that together have this `weight`.
    pub fn add(
        &mut self,
        run: &Run<'_>,
        (walk, team): (Walk, Team),
        count: u64,
        groups: u64,
        weight: f64,
    ) -> Result<()> {
        let baseline = self.baseline.clone();
        let mut sums = vec![(0.0, vec![0.0; self.groups.width()]); count.min(groups) as usize];
        let mut next = 0;
        let terms = |run: &Run<'_>, piece: u64| {
            let arcs = team.walk(run, piece * team.arcs..count.min((piece + 1) * team.arcs), walk)?;
            Ok(arcs.into_iter().map(|found| term_of(run, found, &baseline)).collect())
        };
        run.each_piece(count.div_ceil(team.arcs), terms, |terms: Vec<Term>| {
            for term in terms {
                sums[next].0 += 1.0;
                add_scaled(&mut sums[next].1, 1.0, &term.numbers);
                next = (next + 1) % sums.len();
                self.tally(term);
            }
        })?;
        for (arcs, sum) in &sums {
            self.groups.push(weight * arcs / count as f64, |out| add_scaled(out, 1.0 / arcs, sum));
        }
        Ok(())
    }

    fn tally(&mut self, Term { jumps, found, .. }: Term) {
        self.count += 1.0;
        self.probes += found.values.len() as u64;
        self.found.add(&found);
        for values in &found.values {
            for (k, excursion) in self.excursions.iter_mut().enumerate() {
                *excursion = excursion.max((values[k] - self.baseline[k]).abs());
            }
        }
        if found.has_jumps() {
            self.touches.iter_mut().zip(&jumps).for_each(|(touches, jump)| *touches += u64::from(jump.abs() > 0.0));
        }
        if self.lead == 0.0 {
            self.common = jumps;
            self.lead = 1.0;
        } else {
            self.lead += if distance(&jumps, &self.common) <= SAME_TERM * norm(&self.common) { 1.0 } else { -1.0 };
        }
    }

    pub fn has_jumps_in(&self, entry: usize) -> bool {
        self.touches[entry] > 0
    }

    pub fn by_derivatives(&self) -> Groups {
        self.groups.slice(self.baseline.len()..self.baseline.len() + self.touches.len())
    }

    pub fn by_values(&self) -> Groups {
        self.groups.slice(self.baseline.len() + self.touches.len()..self.groups.width())
    }

    fn values(&self) -> Groups {
        self.groups.slice(0..self.baseline.len())
    }

    /// The score estimate from the probes, which is noisy, but unbiased whatever the loss.
    pub fn score(&self) -> Estimate {
        Estimate { samples: self.probes, ..Estimate::new(&self.values(), &self.by_values()) }
    }

    /// The estimate from derivatives and jumps.
    pub fn estimate(&self) -> Estimate {
        let mut estimate =
            Estimate { samples: self.probes, ..Estimate::from_groups(&self.values(), &self.by_derivatives()) };
        if self.found.crossings() == 0 && norm(&estimate.gradient) == 0.0 {
            estimate.warn(Warning::Flat);
        }
        if self.found.unresolved > 0 {
            estimate.warn(Warning::Unresolved(self.found.unresolved));
        }
        if self.touches.iter().any(|touches| (1..=FEW_ARCS).contains(touches)) {
            estimate.warn(Warning::RareEvents);
        }
        // If nearly all of `n` arcs gave the same term, as at one flat boundary, up to `3/n` might have missed it.
        let dissenters = (self.count - self.lead) / 2.0;
        if dissenters < 5.0 && 2.0 * self.lead >= self.count {
            for ([low, high], term) in estimate.interval.iter_mut().zip(&self.common) {
                let middle = low.midpoint(*high);
                let reach = ((*high - *low) / 2.0).max(RULE_OF_THREE * term.abs() / self.count);
                (*low, *high) = (middle - reach, middle + reach);
            }
        }
        estimate
    }
}
