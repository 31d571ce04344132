//! Which point the polish takes next: a record that another method set, or the best of a cloud about the record.

use super::candidate::{Candidate, Finder};
use super::cma;
use super::context::{StepContext, Visit};
use super::polish::{self, Polish};
use crate::Result;

/// A gain fades with this power of a method's cost, so that about the last part in this many counts.
const FORGETTING: i32 = 4;
/// The share of the cost that hops get when the other methods have the better outlook, and otherwise. A loss's own
/// derivatives make a hop far cheaper than differences do.
const SHARES_WITH_DERIVATIVES: [f64; 2] = [0.15, 0.55];
const SHARES_BY_DIFFERENCES: [f64; 2] = [0.1, 0.25];
/// A polish by differences that leads gets this share for so many steps for each input. If the loss is smooth, it has
/// converged by then.
const YOUNG_SHARE: f64 = 0.8;
const YOUNG_STEPS: usize = 10;
/// A cloud is this many generations large if the polish that follows it has derivatives, and so costs little.
const CLOUD_WITH_DERIVATIVES: usize = 4;
/// After so many polishes in a row that could not take one step, the share is halved. The loss is flat or rough.
const FUTILE_TO_HALVE: f64 = 2.0;

#[derive(Clone, Debug)]
pub(super) struct Hops {
    pub start: Vec<f64>,
    pub polish: Polish,
    pub count: u64,
    /// The last polishes that gained nothing.
    pub futile: u32,
    pub own: TrackRecord,
    pub others: TrackRecord,
}

/// How well a method has done of late.
#[derive(Clone, Debug)]
pub(super) struct TrackRecord {
    pub least_loss: f64,
    pub recent_gain: f64,
    pub cost: f64,
}

impl TrackRecord {
    fn new(loss: f64) -> Self {
        Self { least_loss: loss, recent_gain: 0.0, cost: 0.0 }
    }

    /// Notes a step that had this cost and reached this loss.
    fn note(&mut self, loss: f64, cost: f64) {
        let fading = (self.cost / (self.cost + cost).max(1.0)).powi(FORGETTING);
        // The first feasible point is no gain that could be made again.
        let gain = if self.least_loss.is_finite() { (self.least_loss - loss).max(0.0) } else { 0.0 };
        self.recent_gain = (fading * self.recent_gain + gain).min(f64::MAX);
        self.least_loss = self.least_loss.min(loss);
        self.cost += cost;
    }

    /// The loss that it would reach by gaining as much again.
    fn outlook(&self) -> f64 {
        self.least_loss - self.recent_gain
    }
}

impl Hops {
    pub fn new(start: &Candidate) -> Self {
        let record = TrackRecord::new(start.loss);
        let polish = Polish::new(start.clone());
        Self { start: start.x.clone(), polish, count: 0, futile: 0, own: record.clone(), others: record }
    }

    pub fn step(&mut self, context: &mut StepContext<'_>, population: usize) -> Result<Visit> {
        if self.polish.has_settled(context.best.loss) {
            self.futile = if self.polish.steps == 0 { self.futile.saturating_add(1) } else { 0 };
            self.count += 1;
            let is_new = context.best.finder != Finder::Polish && context.best.loss < self.polish.at.loss;
            if !(is_new && self.count.is_multiple_of(2) && context.best.loss < self.own.least_loss) {
                return self.hop(context, population);
            }
            self.polish = Polish::new(context.best.clone());
        }
        self.polish.step(context)
    }

    fn hop(&mut self, context: &mut StepContext<'_>, population: usize) -> Result<Visit> {
        let widest = cma::widest(context, &self.start, self.count);
        let sigma_factor = cma::random_scale(context, widest);
        let size = if polish::has_derivatives(context) { CLOUD_WITH_DERIVATIVES * population } else { population };
        let size = context.samples().map_or(size, |_| population).min(context.pace.allowance as usize);
        let points = cma::cloud(context, sigma_factor, size);
        let untried = Candidate::untried(&points[..context.sigma.len()], context.finder);
        let candidate = Candidate::best_of(context.assess(&points)?.into_iter().flatten()).unwrap_or(untried);
        self.polish = Polish::new(candidate.clone());
        Ok(Visit { candidate, sigma_factor })
    }

    /// Notes a step of its own or of another method, before which the least loss was `record`.
    pub fn note(&mut self, is_own: bool, loss: f64, cost: f64, record: f64) {
        // A polish takes whatever is best, so it gets no credit for what the others found.
        if is_own {
            self.own.least_loss = self.own.least_loss.min(record);
        }
        if is_own { &mut self.own } else { &mut self.others }.note(loss, cost);
    }

    /// The share of the cost that it should get.
    pub fn share(&self, has_derivatives: bool, record: f64) -> f64 {
        let is_leading = !self.polish.has_settled(record) && (self.polish.at.loss <= record || self.count == 0);
        let share = if has_derivatives {
            let outlook = self.own.least_loss.min(record) - self.own.recent_gain;
            SHARES_WITH_DERIVATIVES[usize::from(outlook <= self.others.outlook())]
        } else if is_leading && (self.polish.steps as usize) < YOUNG_STEPS * (self.start.len() + 3) {
            YOUNG_SHARE
        } else {
            SHARES_BY_DIFFERENCES[usize::from(is_leading)]
        };
        share / (1.0 + f64::from(self.futile) / FUTILE_TO_HALVE)
    }
}
