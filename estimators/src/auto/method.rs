//! The estimators that are unbiased whatever the loss, with what a pilot has prepared for them.

use mollifier_core::internal::{MOVED_SHARE, Structured};
use mollifier_core::{Result, Run, Warning};
use serde::{Deserialize, Serialize};

use super::Chosen;
use super::choice::Choice;
use crate::boundaries::Boundaries;
use crate::budget::sampler_gain;
use crate::conditions::Inspection;
use crate::outcomes;
use crate::scored::{Beyond, Scored};
use crate::subspace::Blocks;
use crate::{shared_draws, terms};

/// Importance sampling around one point takes at least this many samples, of which a half pass its boundary.
const SAMPLES_PER_CENTER: f64 = 64.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    #[default]
    Score,
    Corrected,
    SharedDraws,
    Subspace(Blocks),
    Terms,
    Outcomes,
}

/// What is known of the loss at the point.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    /// The gradient of a linear model.
    pub control: Option<&'a [f64]>,
    pub structure: Option<&'a Structured>,
    pub inspection: &'a Inspection,
    /// The standard error in `z` that a typical entry is expected to have.
    pub std_error: f64,
    /// Whether evenly spread points would take more time than they gain.
    pub prefers_pairs: bool,
}

impl Method {
    pub fn choice(&self) -> Choice {
        match self {
            Self::Score => Choice::Score,
            Self::Corrected => Choice::Corrected,
            Self::SharedDraws => Choice::SharedDraws,
            Self::Subspace(_) => Choice::Subspace,
            Self::Terms => Choice::Terms,
            Self::Outcomes => Choice::Outcomes,
        }
    }

    /// `score` and `corrected` sample around the boundaries that their samples would seldom pass, and that matter enough.
    /// Otherwise the intervals allow for those.
    pub fn estimate(
        &mut self,
        run: &mut Run<'_>,
        known: Known<'_>,
        budget: u64,
        reason: Option<&str>,
    ) -> Result<Chosen> {
        let Known { control, structure, inspection, std_error, prefers_pairs } = known;
        let choice = self.choice();
        let mut doubtful: Vec<_> = inspection.uncounted(budget as f64).collect();
        let mut counted = Vec::new();
        let mut scored =
            Scored { control: control.filter(|_| choice == Choice::Corrected), prefers_pairs, ..Scored::default() };
        let most_centers = (budget as f64 * MOVED_SHARE / SAMPLES_PER_CENTER).max(1.0) as usize;
        // Samples around a center are no longer evenly spread, so a small event is not worth what that had gained.
        let variance_of_moving = (sampler_gain(run, budget as f64) - 1.0) * run.dimensions() as f64 * std_error.powi(2);
        let missed = || inspection.missed_by(budget as f64, std_error);
        let variance_of_events: f64 =
            missed().map(|event| event.variance(budget as f64, run.dimensions() as f64)).sum();
        let takes_centers = choice.takes_centers() && variance_of_events >= variance_of_moving;
        for event in missed().filter(|_| takes_centers) {
            match event.center.clone().filter(|_| scored.centers.len() < most_centers) {
                Some(center) => {
                    scored.centers.push(center);
                    counted.push(event.place);
                    doubtful.extend(inspection.unvisited.iter().filter(|&&place| event.jumps && place == event.place));
                }
                None => doubtful.push(event.place),
            }
        }
        let (mut estimate, beyond) = match (self, structure) {
            (Self::SharedDraws, _) => shared_draws::estimate(run, budget)?,
            (Self::Subspace(blocks), _) => blocks.estimate(run, control, budget)?,
            (Self::Terms, Some(structure)) => terms::estimate(run, structure, budget)?,
            (Self::Outcomes, Some(structure)) => {
                outcomes::estimate(run, &Boundaries::new(run, &structure.affine), control, budget)?
            }
            _ => scored.estimate(run, budget)?,
        };
        if !takes_centers {
            doubtful.extend(inspection.allow_for_missed(run, &mut estimate, std_error));
        }
        if beyond == Beyond::Surprising && estimate.warnings.contains(&Warning::RareEvents) {
            doubtful.extend(inspection.sole_suspect());
        }
        doubtful.into_iter().for_each(|place| estimate.warn(Warning::rare_branch(place)));

        let mut chosen = Chosen::new(choice, reason, estimate);
        if beyond == Beyond::Undefined {
            chosen.reason += "; the loss fails beyond the samples, so its tails were not checked";
        }
        if let Some(place) = counted.first() {
            chosen.reason += &format!("; it samples around the rare branch at {place}");
        }
        Ok(chosen)
    }
}
