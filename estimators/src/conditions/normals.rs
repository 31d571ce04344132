//! The normals of boundaries that samples often pass. A jump changes the loss along those, which its gradients may not show.

use mollifier_core::{Query, Result, Run};

use super::census::Census;
use super::instance::{Instance, find};

/// Some instances that flipped, each with the standard noise of a run that came close to it.
#[derive(Clone, Debug, Default)]
pub struct Flips(Vec<(Instance, Vec<f64>)>);

impl Flips {
    /// At most `count`, spread evenly over the places and their laps.
    pub fn of(census: &Census, count: usize) -> Self {
        let flipped: Vec<_> = census.margins.iter().filter(|(_, margins)| margins.has_flipped).collect();
        let count = count.min(flipped.len());
        let picked = (0..count).map(|number| flipped[(2 * number + 1) * flipped.len() / (2 * count)]);
        Self(picked.map(|(instance, margins)| (instance, census.closest_noise(margins).to_vec())).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Their margins' gradients in the standard noise, at the cost of a gradient each. There are none if the loss fails.
    pub fn normals(&self, run: &mut Run<'_>) -> Result<Vec<f64>> {
        if self.0.is_empty() {
            return Ok(Vec::new());
        }
        let part = run.part(self.count() as u64);
        let unit = part.unit(0);
        let points: Vec<Vec<f64>> = self.0.iter().map(|(_, z)| unit.point(z)).collect();
        let normals = part.tentatively(|| {
            let mut all = Query::new().conditions();
            points.iter().for_each(|point| all.push(&unit, point));
            let runs = part.evaluate(&all)?;
            // Under other draws, a run may no longer reach its instance.
            let mut reached = Query::new();
            let mut indices = Vec::new();
            for (number, ((instance, _), point)) in self.0.iter().zip(&points).enumerate() {
                if let Some((index, _)) = find(runs.conditions(number), *instance) {
                    reached.push(&unit, point);
                    indices.push(index);
                }
            }
            let margins = part.margin_gradients(&reached, &indices)?;
            Ok((0..indices.len()).flat_map(|number| part.to_noise(margins.gradients(number))).collect())
        })?;
        Ok(normals.unwrap_or_default())
    }
}
