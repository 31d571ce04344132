//! The default search for a loss without noise: which evolution or descent goes on, and where the next one starts.

use mollifier_estimators::vector::norm;
use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::candidate::Candidate;
use super::descent::{self, Descent};
use super::evolution::{Evolution, SCALE_RANGE};
use super::optimizer::Options;
use super::probe::{Probe, Visit};
use super::track_record::TrackRecord;
use crate::Result;

/// The share of the cost that hops get when the evolutions have the better outlook, and otherwise.
const HOP_SHARES: [f64; 2] = [0.15, 0.55];
/// The evolution that is behind gets one generation in this many.
const RIVALS_TURN: u64 = 3;
/// The widest noise to begin with, in units of σ, if there are no bounds to go by.
const UNBOUNDED_WIDTH: f64 = 16.0;
/// A generation is held in memory, so it has at most about this many coordinates.
const MOST_COORDINATES: usize = 1 << 24;
/// With fewer generations than this, an evolution is little more than one random cloud.
const LEAST_GENERATIONS: u64 = 10;
/// Samples that would leave too few generations are cut so that there are this many.
const GENERATIONS_AFTER_CUT: u64 = 200;

/// Two strands share the budget. One runs two evolutions side by side. The other, if there are derivatives, hops: it draws one
/// generation, and descends from its best point.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Adaptive {
    start: Vec<f64>,
    /// The one with the lower loss, and its rival. With many inputs an evolution takes the whole budget to settle, so
    /// without a rival no other scale than σ would ever be tried.
    evolutions: [Evolution; 2],
    generations: u64,
    descent: Descent,
    /// The size of a generation of the first evolution.
    population: usize,
    restarts: u64,
    hops: u64,
    /// How far the evolutions are ahead of their share of the cost.
    lead: f64,
    evolving: TrackRecord,
    hopping: TrackRecord,
}

impl Adaptive {
    pub fn new(start: &Candidate, sigma: &[f64], bounds: &Bounds, population: u64) -> Self {
        let population = population.min((MOST_COORDINATES / sigma.len()) as u64).max(4) as usize;
        let wide = widest(bounds, sigma).unwrap_or(UNBOUNDED_WIDTH) / 2.0;
        let evolutions = [1.0, wide].map(|scale| Evolution::new(start.x.clone(), sigma, scale, population));
        let descent = Descent::new(start.clone());
        Self {
            start: start.x.clone(),
            evolutions,
            generations: 0,
            descent,
            population,
            restarts: 0,
            hops: 0,
            lead: 0.0,
            evolving: TrackRecord::new(start.loss),
            hopping: TrackRecord::new(start.loss),
        }
    }

    pub fn step(&mut self, probe: &mut Probe<'_>) -> Result<Visit> {
        let best = probe.best;
        let may_hop = probe.evaluator().offers().gradients && probe.allowance >= descent::STEP_COST;
        let hops = may_hop && self.lead >= 0.0;
        let descends = hops && !self.descent.has_settled(best.loss);
        let visit = match (hops, descends) {
            (true, true) => self.descent.step(probe)?,
            (true, false) => self.hop(probe, best)?,
            (false, _) => self.evolve(probe, best)?,
        };
        let cost = probe.meter.reading().cost;
        // Descents polish whatever is best, so setting records alone would always make them look better.
        self.hopping.inherit(best.loss);
        if hops { &mut self.hopping } else { &mut self.evolving }.note(visit.candidate.loss, cost);
        if may_hop {
            let share = HOP_SHARES[usize::from(self.hopping.outlook() <= self.evolving.outlook())];
            self.lead += cost as f64 * (share - f64::from(hops));
        }
        Ok(visit)
    }

    fn evolve(&mut self, probe: &mut Probe<'_>, best: &Candidate) -> Result<Visit> {
        self.generations += 1;
        let turn = usize::from(self.generations.is_multiple_of(RIVALS_TURN));
        if self.evolutions[turn].has_settled(best.loss) {
            self.restarts += 1;
            // Larger generations see past more of the small valleys, so later restarts try them too.
            let growth = (1.0 + self.restarts as f64).powf(probe.draws.uniform() / 2.0);
            self.evolutions[turn] =
                self.restart(probe, best, self.restarts, (growth * self.population as f64) as usize);
        }
        let visit = self.evolutions[turn].step(probe)?;
        self.evolutions.sort_by(|a, b| a.least_loss().total_cmp(&b.least_loss()));
        Ok(visit)
    }

    fn hop(&mut self, probe: &mut Probe<'_>, best: &Candidate) -> Result<Visit> {
        self.hops += 1;
        let visit = self.restart(probe, best, self.hops, 2 * self.population).step(probe)?;
        self.descent = Descent::new(visit.candidate.clone());
        Ok(visit)
    }

    /// A fresh Gaussian about the best point. Nobody knows the scale at which the loss has other valleys, so it is drawn
    /// at random, favouring wide ones: from σ up to the size of the bounds. Without any, it goes up to the distance
    /// from the start, or to a size that grows with `count`.
    fn restart(&self, probe: &mut Probe<'_>, best: &Candidate, count: u64, population: usize) -> Evolution {
        let moving = (0..best.x.len()).filter(|&j| probe.sigma[j] > 0.0);
        let moves: Vec<f64> = moving.map(|j| (best.x[j] - self.start[j]) / probe.sigma[j]).collect();
        let unbounded =
            (norm(&moves) / (moves.len() as f64).sqrt()).max(UNBOUNDED_WIDTH * count as f64).min(SCALE_RANGE);
        let widest = widest(probe.bounds, probe.sigma).unwrap_or(unbounded);
        let scale = widest * widest.max(10.0).powf(-probe.draws.uniform().powi(2));
        Evolution::new(best.x.clone(), probe.sigma, scale, population)
    }
}

/// The size of a generation: the `samples` that were given, unless the budget would pay for too few such generations.
pub(super) fn population(sigma: &[f64], samples: Option<u64>, options: &Options) -> u64 {
    // Twice the usual size for CMA-ES (Hansen, 2016), since a loss that branches is rugged.
    let usual = 8 + 2 * (3.0 * (sigma.iter().filter(|&&sigma| sigma > 0.0).count() as f64).ln()) as u64;
    let generations = options.iterations.unwrap_or(u64::MAX).min(LEAST_GENERATIONS);
    match samples {
        Some(samples) if samples <= usual.max(options.budget() / generations) => samples,
        Some(_) => usual.max(options.budget() / GENERATIONS_AFTER_CUT),
        None => usual,
    }
}

/// The scale of noise that covers the bounds, if there are any.
fn widest(bounds: &Bounds, sigma: &[f64]) -> Option<f64> {
    bounds.widths(sigma).map(|[narrowest, _]| (0.3 * narrowest).min(SCALE_RANGE))
}
