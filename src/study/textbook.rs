//! The estimator that the others are measured against.

use std::sync::Arc;

use crate::estimators::{Estimator, Plan, Run};
use crate::{Estimate, Result, Sampler};

/// [`Score`](crate::estimators::Score) as textbooks give it: the mean of `(f(x + σz) − f(x − σz))·z/2σ` over
/// independent pairs. `score` itself spreads its points evenly where that helps, so this is only a baseline for studies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Textbook;

impl Estimator for Textbook {
    fn name(&self) -> &str {
        "textbook"
    }

    fn estimate(&self, run: &mut Run<'_>) -> Result<Estimate> {
        let moments = run.sums(&Plan::new(run.samples()).score().prefer(Sampler::Mirrored))?;
        Ok(Estimate::from_moments(&moments, &moments.score()))
    }
}

/// The estimator with this name, of those that a sweep measures: the built-in ones and [`Textbook`].
pub fn sweep_estimator(name: &str) -> Result<Arc<dyn Estimator>> {
    if name == Textbook.name() { Ok(Arc::new(Textbook)) } else { crate::estimators::by_name(name) }
}
