//! The estimators that need no derivatives, each tried on a few samples.

use std::sync::Arc;

use mollifier_core::internal::{Structured, Work};
use mollifier_core::{Result, Run};

use super::choice::{Candidate, Choice};
use crate::boundaries::Boundaries;
use crate::budget::sampler_gain;
use crate::outcomes;
use crate::{shared_draws, structure, terms};

/// Below this cost, a trial would take more than it is likely to gain.
pub const LEAST_BUDGET: u64 = 128;
/// No trial is made for what cannot gain this much.
const WORTH_A_TRIAL: f64 = 1.4;
/// Blocks gain less than 2 over mirrored pairs, and a trial of fewer samples than this errs by more than that.
const LEAST_AGAINST_PAIRS: u64 = 128;
/// Sobol points gain at least this much on terms with a few inputs.
const SOBOL_GAIN: f64 = 2.0;

/// What the trials showed.
#[derive(Default)]
pub struct Trials {
    pub candidates: Vec<Candidate>,
    pub structure: Option<Arc<Structured>>,
}

impl Trials {
    /// `control` is the gradient of a linear model, for the estimators that can use one.
    pub fn run(run: &mut Run<'_>, work: &Work, control: Option<&[f64]>, budget: u64) -> Result<Self> {
        let samples = 1 << (budget / 32).clamp(16, 256).ilog2();
        let structure = structure::if_worthwhile(run, work, budget)?;
        let mut candidates = Vec::new();
        if let Some(structure) = &structure {
            if run.point().len() as f64 >= WORTH_A_TRIAL * terms::mean_inputs(structure) {
                let evenness = SOBOL_GAIN.max(sampler_gain(run, budget as f64));
                let evenness = if terms::takes_sobol_points(run, structure, budget) { evenness } else { 1.0 };
                candidates
                    .push(Candidate { choice: Choice::Terms, gain: evenness * terms::trial(run, structure, samples)? });
            }
            let boundaries = run.is_gaussian().then(|| Boundaries::new(run, &structure.affine));
            // A trial of `outcomes` shows no gain above its number of samples.
            let is_beaten = candidates.iter().any(|candidate| candidate.gain > samples as f64);
            if let Some(boundaries) = boundaries.filter(|boundaries| !is_beaten && boundaries.are_within_reach(budget))
            {
                let gain = outcomes::trial(run, &boundaries, control, samples)?;
                candidates.push(Candidate { choice: Choice::Outcomes, gain });
            }
        }
        let gain = shared_draws_gain(run, samples, budget)?;
        candidates.extend(gain.map(|gain| Candidate { choice: Choice::SharedDraws, gain }));
        Ok(Self { candidates, structure })
    }
}

/// For a loss that gives only values, no point may depend on an earlier value, since ask and tell must serve it too. So
/// without a trial, it shares its draws just where there are no mirrored pairs to do that.
fn shared_draws_gain(run: &mut Run<'_>, samples: u64, budget: u64) -> Result<Option<f64>> {
    let has_pairs = run.family().is_symmetric;
    let may_gain = samples >= LEAST_AGAINST_PAIRS && shared_draws::gain_over_pairs(run, budget, 0.0) >= WORTH_A_TRIAL;
    if !run.is_noisy() || has_pairs && !may_gain {
        return Ok(None);
    }
    if !run.offers().gradients {
        return Ok((!has_pairs).then_some(f64::INFINITY));
    }
    if has_pairs {
        return shared_draws::trial(run, samples, budget).map(Some);
    }
    let gain = shared_draws::trial(run, samples.max(shared_draws::LEAST_SAMPLES / 2), budget)?;
    // `score` is credited with the gain of its even points, which take nothing from the variance that the draws add.
    let of_draws = (1.0 - gain.recip()).max(0.0);
    Ok(Some(gain * (of_draws * sampler_gain(run, budget as f64) + 1.0 - of_draws)))
}
