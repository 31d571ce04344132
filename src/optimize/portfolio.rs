//! The methods that tune themselves, and which of them takes the next step.
//!
//! Each is owed a share of the effort, which follows its measured progress. Effort is the cost of a step, and the
//! step's own work in evaluations of equal time. For a loss that draws, progress is measured now and then by fresh
//! draws at the methods' points.

use std::sync::Arc;

use super::candidate::{Candidate, Finder};
use super::cma::Restarts;
use super::cma::evolution::moving;
use super::context::{Pace, StepContext, Visit};
use super::descent::Descent;
use super::hops::Hops;
use super::polish;
use super::shares::{self, Curve};
use super::verdict::{self, Draws};
use super::work::PRODUCT;
use crate::Result;

/// With more inputs than this the descent is favoured, and otherwise CMA-ES.
pub(super) const FEW_INPUTS: usize = 40;
/// The one that is favoured leads for at least this part of the budget.
const GRACE: f64 = 0.05;
/// The progress between two comparisons by fresh draws, and the part of that which each point's draws cost.
const COMPARISON_GAP: f64 = 0.1;
const COMPARISON_SHARE: f64 = 0.02;
/// A difference of this many standard errors decides who leads.
const DECISIVE: f64 = 2.0;
/// The descent's share until then. After this progress any difference decides, since one method with most of the budget
/// does better than two with half.
const UNDECIDED: f64 = 0.5;
const DECIDED_BY: f64 = 0.25;
/// The products that the descent takes for one coordinate of one sample, most of them for its noise.
const DESCENT_PRODUCTS: f64 = 15.0;

/// A step clones only the method that takes it.
#[derive(Clone, Debug)]
pub(super) struct Portfolio {
    pub evolution: Option<Arc<Restarts>>,
    pub descent: Option<Arc<Descent>>,
    pub hops: Option<Arc<Hops>>,
    /// The effort that each of those is owed.
    pub owed: [f64; 3],
    /// Those of CMA-ES and of the descent.
    pub curves: [Curve; 2],
    /// The descent's part of what the hops leave.
    pub descent_share: f64,
    /// Whether it was set up for a loss that draws, and the point that won the last comparison, at this progress.
    pub is_random: bool,
    pub champion: Option<Candidate>,
    pub compared_at: f64,
}

/// What decides whether a method can pay for a step.
#[derive(Clone, Copy)]
pub(super) struct Means {
    pub pace: Pace,
    pub samples: Option<u64>,
    pub draws_at_center: bool,
    pub polish_cost: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Evolution,
    Descent,
    Hops,
    Comparison,
}

impl Turn {
    pub fn finder(self) -> Finder {
        match self {
            Self::Evolution | Self::Comparison => Finder::CmaEs,
            Self::Descent => Finder::Descent,
            Self::Hops => Finder::Polish,
        }
    }
}

impl Portfolio {
    pub fn new(
        evolution: Option<Restarts>,
        descent: Option<Descent>,
        hops: Option<Hops>,
        inputs: usize,
        is_random: bool,
    ) -> Self {
        let is_favoured = inputs > FEW_INPUTS;
        Self {
            evolution: evolution.map(Arc::new),
            descent: descent.map(Arc::new),
            hops: hops.map(Arc::new),
            owed: [0.0; 3],
            curves: Default::default(),
            descent_share: if is_random && !is_favoured { UNDECIDED } else { shares::of_descent(is_favoured) },
            is_random,
            champion: None,
            compared_at: 0.0,
        }
    }

    /// The least that a step costs.
    pub fn least_cost(&self, means: Means) -> u64 {
        match (&self.evolution, &self.descent) {
            (None, Some(descent)) => descent.least_cost(means.samples, means.draws_at_center),
            _ => 1,
        }
    }

    /// Who is owed the most, of those that the allowance pays for.
    pub fn turn(&self, means: Means, best: &Candidate) -> Turn {
        let Some(evolution) = &self.evolution else { return Turn::Descent };
        let Pace { allowance, progress, .. } = means.pace;
        let has_settled = evolution.run.as_ref().is_some_and(|run| run.has_settled(best, self.is_random));
        let is_due =
            self.descent.is_some() && progress >= self.compared_at + COMPARISON_GAP && progress < 1.0 - COMPARISON_GAP;
        if self.is_random
            && (has_settled || is_due)
            && allowance >= 3 * self.comparison_draws(means.pace)
            && best.loss.is_finite()
        {
            return Turn::Comparison;
        }
        let descends = self
            .descent
            .as_ref()
            .is_some_and(|descent| descent.least_cost(means.samples, means.draws_at_center) <= allowance);
        let hops = self.hops.is_some() && means.polish_cost <= allowance;
        let first = if self.descent_share > 0.5 { Turn::Descent } else { Turn::Evolution };
        let turns = [
            (Turn::Hops, hops),
            (first, first == Turn::Evolution || descends),
            (Turn::Evolution, true),
            (Turn::Descent, descends),
        ];
        let able = turns.into_iter().filter(|&(_, is_able)| is_able).map(|(turn, _)| turn);
        able.reduce(|most, other| if self.owed[other as usize] > self.owed[most as usize] { other } else { most })
            .unwrap_or(first)
    }

    pub fn step(&mut self, context: &mut StepContext<'_>, turn: Turn) -> Result<Visit> {
        let shares = self.shares(context);
        let (visit, work) = match (turn, &mut self.evolution, &mut self.descent, &mut self.hops) {
            (Turn::Evolution, Some(evolution), ..) => {
                let visit = Arc::make_mut(evolution).step(context)?;
                (visit, evolution.work_per_sample() * context.meter.reading().cost as f64)
            }
            (Turn::Descent, _, Some(descent), _) => {
                let visit = Arc::make_mut(descent).step(context, shares[Turn::Descent as usize])?;
                (
                    visit,
                    DESCENT_PRODUCTS
                        * PRODUCT
                        * context.sigma.len() as f64
                        * context.meter.reading().evaluations as f64,
                )
            }
            (Turn::Hops, Some(evolution), _, Some(hops)) => {
                (Arc::make_mut(hops).step(context, evolution.population)?, hops.polish.work())
            }
            _ => return self.compare(context),
        };
        let reading = context.meter.reading();
        let cost = reading.cost as f64;
        let effort = cost + work / context.work;
        self.owed.iter_mut().zip(shares).for_each(|(owed, share)| *owed += share * effort);
        self.owed[turn as usize] -= effort;
        if self.is_random {
            return Ok(visit);
        }
        let mut rank = visit.candidate.rank();
        if let Some(best) = reading.best.as_ref().filter(|_| context.goal.is_plain()) {
            rank = [0.0, rank[1].min(best.loss)];
        }
        if let Some(hops) = &mut self.hops {
            Arc::make_mut(hops).note(turn == Turn::Hops, rank[1], cost, context.best.loss);
        }
        if let Some(curve) = self.curves.get_mut(turn as usize) {
            curve.note(effort, rank);
            let is_favoured = moving(context.sigma).len() > FEW_INPUTS;
            let grace = GRACE * context.pace.horizon as f64;
            self.descent_share = shares::by_curves(&self.curves[1], &self.curves[0], is_favoured, grace);
        }
        Ok(visit)
    }

    /// Those of CMA-ES, the descent and the hops.
    fn shares(&self, context: &StepContext<'_>) -> [f64; 3] {
        let hops =
            self.hops.as_ref().map_or(0.0, |hops| hops.share(polish::has_derivatives(context), context.best.loss));
        let descent = match (&self.evolution, &self.descent) {
            (Some(_), Some(_)) => self.descent_share,
            (_, descent) => f64::from(descent.is_some()),
        };
        [(1.0 - hops) * (1.0 - descent), (1.0 - hops) * descent, hops]
    }

    fn comparison_draws(&self, pace: Pace) -> u64 {
        let since = (pace.progress - self.compared_at) * pace.horizon as f64;
        ((COMPARISON_SHARE * since) as u64).clamp(4, 4096)
    }

    /// The points that may be the result for a loss that draws, from the likeliest.
    pub fn finalists(&self, bounds: &super::bounds::Bounds, sigma: &[f64]) -> Vec<Candidate> {
        let descent = self.descent.iter().flat_map(|descent| {
            let last = descent.gradients.last_point(&descent.x);
            let points = std::iter::once(last).chain(descent.roundings.iter().rev().map(Vec::as_slice));
            points.map(|x| Candidate::untried(&bounds.admissible(x), Finder::Descent))
        });
        let center = self.evolution.as_ref().and_then(|evolution| evolution.center(sigma));
        let mut all: Vec<Candidate> = descent.collect();
        let place = if self.descent_share >= 0.5 { all.len() } else { 0 };
        all.splice(place..place, center.map(|x| Candidate::untried(&bounds.admissible(&x), Finder::CmaEs)));
        all.extend(self.champion.clone());
        all
    }

    /// Finds out by fresh draws who leads, and keeps the best point for the end.
    fn compare(&mut self, context: &mut StepContext<'_>) -> Result<Visit> {
        let center = self.evolution.as_ref().and_then(|evolution| evolution.center(context.sigma));
        let center =
            Candidate::untried(&context.bounds.admissible(center.as_ref().unwrap_or(&context.best.x)), Finder::CmaEs);
        let average = self
            .descent
            .as_ref()
            .map(|descent| Candidate::untried(&context.bounds.admissible(&descent.average), Finder::Descent));
        let mut rivals: Vec<Candidate> = [Some(center), average, self.champion.take()].into_iter().flatten().collect();
        let points: Vec<&[f64]> = rivals.iter().map(|rival| &rival.x[..]).collect();
        let streams = context.fresh_streams(self.comparison_draws(context.pace) as usize);
        let draws: Vec<Draws> =
            context.draws_at(&points, &streams)?.into_iter().map(|values| Draws::new(values, 1)).collect();
        let winner = verdict::choose(context.goal, &points, &draws);
        let has_settled = self
            .evolution
            .as_ref()
            .and_then(|evolution| evolution.run.as_ref())
            .is_some_and(|run| run.has_settled(context.best, true));
        if let Some(descent) = &self.descent {
            let lead = verdict::lead(&draws[0], &draws[1]);
            let outliers = &descent.gradients.outliers;
            // Ranks hide a rare cliff or reward, and so may these few draws, but the mean counts it in full.
            if outliers.are_signal() {
                self.descent_share = if lead > -2.0 * DECISIVE { shares::of_descent(true) } else { UNDECIDED };
            } else if outliers.are_seen() && context.pace.progress <= DECIDED_BY {
                self.descent_share = self.descent_share.max(UNDECIDED);
            } else if lead.abs() > DECISIVE || (context.pace.progress > DECIDED_BY && self.descent_share == UNDECIDED) {
                self.descent_share = shares::of_descent(lead > 0.0);
            }
        }
        let champion = rivals.swap_remove(winner);
        if let Some(evolution) = self.evolution.as_mut().filter(|_| has_settled) {
            let evolution = Arc::make_mut(evolution);
            evolution.run = None;
            evolution.start.clone_from(&champion.x);
        }
        self.compared_at = context.pace.progress;
        let candidate = Candidate::new(draws[winner].means()[0], champion.x.clone(), champion.finder);
        // The methods' own points only improve, unless CMA-ES starts again.
        self.champion = (has_settled || winner == 1 + usize::from(self.descent.is_some())).then_some(champion);
        Ok(Visit { candidate, sigma_factor: 0.0 })
    }
}
