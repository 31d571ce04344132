//! Saving a loss that may be infinite. JSON has no infinity, so the greatest finite number stands for it.

use serde::{Deserialize, Deserializer, Serializer};

fn stored(loss: f64) -> f64 {
    loss.min(f64::MAX)
}

fn restored(loss: f64) -> f64 {
    if loss == f64::MAX { f64::INFINITY } else { loss }
}

pub(super) fn serialize<S: Serializer>(loss: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(stored(*loss))
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    f64::deserialize(deserializer).map(restored)
}

/// The same for each loss of a history.
pub(super) mod in_steps {
    use super::{Deserialize, Deserializer, Serializer, restored, stored};
    use crate::Step;

    fn converted(step: Step, convert: fn(f64) -> f64) -> Step {
        Step { loss: convert(step.loss), best: step.best.map(convert), ..step }
    }

    pub fn serialize<S: Serializer>(steps: &[Step], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(steps.iter().map(|step| converted(step.clone(), stored)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|step| converted(step, restored)).collect())
    }
}
