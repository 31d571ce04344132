//! Conditions whose margins have no derivative in the inputs, such as those on a draw or on a count.
//!
//! No gradient leads to where they flip, so the only way to see that is to record more runs.

use std::collections::{BTreeMap, BTreeSet};

use mollifier_core::internal::Site;
use mollifier_core::{Condition, Result, Run};

use super::census::{Instance, Margins, instances};

/// A margin's tails are unknown here, so it counts as close only within this many of its standard deviations.
const CLOSE: f64 = 4.0;

/// What recorded runs showed of such conditions.
#[derive(Debug, Default)]
pub struct DerivativeFree {
    margins: BTreeMap<Instance, Margins>,
    /// The sites that were seen to flip, or that have a derivative in some run.
    settled: BTreeSet<Site>,
}

impl DerivativeFree {
    pub fn add(&mut self, conditions: &BTreeMap<Instance, Condition>) {
        for (&instance, &condition) in conditions {
            if condition.depends_on_inputs() {
                self.settled.insert(instance.0);
            // A draw that is always positive looks close to 0 too, so such a comparison is taken for a guard.
            } else if !(condition.compares_with_zero() || self.settled.contains(instance.0)) {
                let margins = self.margins.entry(instance).or_insert_with(|| Margins::new(condition));
                margins.add(condition, 0);
                if margins.has_flipped {
                    self.settled.insert(instance.0);
                }
            }
        }
    }

    fn suspects(&self) -> BTreeSet<Site> {
        let is_close = |margins: &Margins| margins.varies() && margins.distance() < CLOSE;
        let close = self.margins.iter().filter(|(_, margins)| is_close(margins)).map(|((site, _), _)| *site);
        close.filter(|site| !self.settled.contains(site)).collect()
    }

    /// The sites that seem close, but do not flip in up to `budget` further runs either.
    pub fn never_flipped(mut self, run: &mut Run<'_>, budget: u64) -> Result<BTreeSet<Site>> {
        let part = run.part(budget);
        for index in 0..budget {
            if self.suspects().is_empty() {
                break;
            }
            let mut unit = part.unit(index);
            let z = unit.normal();
            self.add(&unit.record(&unit.point(&z), |recording| Ok(instances(recording.conditions()).collect()))?);
        }
        Ok(self.suspects())
    }
}
