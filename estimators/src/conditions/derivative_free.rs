//! Conditions whose margins have no derivative in the inputs, such as those on a draw or on a count.
//!
//! No gradient leads to where they flip, so the only way to see that is to record more runs.

use std::collections::BTreeSet;
use std::ops::Range;

use mollifier_core::internal::PlaceId;
use mollifier_core::{Condition, Query, Result, Run};

use super::census::Margins;
use super::instance::{ByInstance, by_place};
use crate::checks::unless_too_large;

/// A margin's tails are unknown here, so it counts as close only within this many of its standard deviations.
const CLOSE: f64 = 4.0;
/// Where no input is perturbed, no other check looks into the tails, so this one looks as far as those would.
const CLOSE_UNPERTURBED: f64 = 5.0;
/// Further runs are taken this many at a time: one group of lanes, so that few are wasted after a flip.
const RUNS_AT_A_TIME: u64 = 8;

/// What recorded runs showed of such conditions.
#[derive(Debug, Default)]
pub struct DerivativeFree {
    margins: ByInstance<Margins>,
    /// The places that were seen to flip, or that have a derivative in some run.
    settled: BTreeSet<PlaceId>,
    /// Whether conditions with a derivative count too, because no noise in the inputs follows it.
    takes_all: bool,
}

/// The places where the draws seem close to flipping a condition, but do not in an eighth of the samples of `run`.
pub fn rare_draws(run: &mut Run<'_>) -> Result<Vec<PlaceId>> {
    /// As many as a census takes.
    const FIRST_RUNS: u64 = 16;
    let mut search = DerivativeFree { takes_all: run.dimensions() == 0, ..DerivativeFree::default() };
    let budget = (run.samples() / 8).min(super::MOST_SEARCHES);
    run.bound_memory();
    let places = search.record(&run.part(FIRST_RUNS), 0..FIRST_RUNS).and_then(|()| search.never_flipped(run, budget));
    Ok(unless_too_large(places)?.into_iter().flatten().collect())
}

impl DerivativeFree {
    /// Adds those of a run's conditions at `place` that `counts` picks.
    pub fn add(&mut self, place: PlaceId, conditions: &[Condition], counts: impl Fn(&Condition) -> bool) {
        if self.settled.contains(&place) {
            return;
        }
        let slots = self.margins.at(place, conditions.len());
        for (slot, &condition) in slots.iter_mut().zip(conditions).filter(|(_, condition)| counts(condition)) {
            let mut is_settled = condition.depends_on_inputs() && !self.takes_all;
            // A draw that is always positive looks close to 0 too, so such a comparison is taken for a guard.
            if !(is_settled || condition.compares_with_zero()) {
                let margins = slot.get_or_insert_with(|| Margins::new(condition));
                margins.add(condition, 0);
                is_settled = margins.has_flipped;
            }
            if is_settled {
                self.settled.insert(place);
                return;
            }
        }
    }

    fn suspects(&self) -> BTreeSet<PlaceId> {
        let reach = if self.takes_all { CLOSE_UNPERTURBED } else { CLOSE };
        let is_close = |margins: &Margins| margins.varies() && margins.distance() < reach;
        let close = self.margins.iter().filter(|(_, margins)| is_close(margins)).map(|((place, _), _)| place);
        close.filter(|place| !self.settled.contains(place)).collect()
    }

    fn record(&mut self, run: &Run<'_>, units: Range<u64>) -> Result<()> {
        let mut query = Query::new().conditions();
        for index in units {
            let mut unit = run.unit(index);
            let z = unit.normal();
            query.push(&unit, &unit.point(&z));
        }
        let runs = run.evaluate(&query)?;
        for (place, conditions) in (0..runs.len()).flat_map(|index| by_place(runs.conditions(index))) {
            self.add(place, &conditions, |_| true);
        }
        Ok(())
    }

    /// The places that seem close, but do not flip in up to `budget` further runs either.
    pub fn never_flipped(mut self, run: &mut Run<'_>, budget: u64) -> Result<BTreeSet<PlaceId>> {
        let part = run.part(budget).sequential();
        let mut done = 0;
        while done < budget && !self.suspects().is_empty() {
            self.record(&part, done..budget.min(done + RUNS_AT_A_TIME))?;
            done += RUNS_AT_A_TIME;
        }
        Ok(self.suspects())
    }
}
