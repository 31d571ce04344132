//! A search as a file.

use std::path::Path;

use mollifier_core::internal::Noise;
use mollifier_real::run::philox;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::failures::is_failure;
use super::state::State;
use crate::file::write_whole;
use crate::{Error, Precision, Result, Smoothing};

const FORMAT: &str = "mollifier-search";
/// It goes up whenever a saved search would be read differently, or would go on differently.
const VERSION: u64 = 1;
const MOST_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    settings: Value,
    pub state: State,
    /// The round's points follow from the state. They are kept to make sure that the values belong to them.
    pub points: Vec<f64>,
    /// The finite values that were told, and the numbers of the points whose values JSON cannot hold.
    values: Vec<Option<f64>>,
    #[serde(default)]
    infeasible: Vec<usize>,
    #[serde(default)]
    failed: Vec<usize>,
}

/// What of the smoothing decides the points.
fn settings(smoothing: &Smoothing) -> Value {
    let (noise, settings, estimator, samples) = smoothing.parts();
    let noise = match noise {
        Noise::Independent(family, sigma) => json!({ family.name: sigma.as_slice() }),
        Noise::Correlated(covariance) => json!({ "correlated": covariance }),
    };
    let sampler = settings.sampler.map(|sampler| sampler.name());
    let (tolerance, samples_are_cost) = smoothing.effort_parts();
    json!({
        "noise": noise,
        "estimator": estimator.name(),
        "samples": samples,
        "sampler": sampler,
        "seed": settings.seed,
        "precision": if settings.precision == Precision::F32 { "f32" } else { "f64" },
        "tolerance": tolerance,
        "samples_are_cost": samples_are_cost,
        "estimator_parameters": estimator.parameters(),
    })
}

/// The steps trust the lengths in a state, so a file that was changed must not get to them.
fn checksum(search: &Value) -> String {
    format!("{:016x}", search.to_string().bytes().fold(0, |sum, byte| philox(0, sum, byte.into()).0))
}

impl Saved {
    pub fn new(smoothing: &Smoothing, state: State, points: Vec<f64>, told: &[Option<f64>]) -> Self {
        let places = |test: fn(f64) -> bool| (0..told.len()).filter(|&index| told[index].is_some_and(test)).collect();
        Self {
            settings: settings(smoothing),
            state,
            points,
            values: told.iter().map(|value| value.filter(|value| value.is_finite())).collect(),
            infeasible: places(|value| value == f64::INFINITY),
            failed: places(is_failure),
        }
    }

    /// The values of the round, as they were told.
    pub fn told(&self) -> Vec<Option<f64>> {
        let mut told = self.values.clone();
        self.infeasible.iter().for_each(|&index| told[index] = Some(f64::INFINITY));
        self.failed.iter().for_each(|&index| told[index] = Some(f64::NAN));
        told
    }

    pub fn to_json(&self) -> String {
        let search = json!(self);
        json!({ "format": FORMAT, "version": VERSION, "checksum": checksum(&search), "search": search }).to_string()
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        write_whole(path, self.to_json().as_bytes())
            .map_err(|cause| Error::invalid(path.display(), format!("cannot be written: {cause}")))
    }

    pub fn read(path: &Path, smoothing: &Smoothing) -> Result<Self> {
        let fault = |problem: String| Error::invalid(path.display(), problem);
        let text = mollifier_text::read_text(path, MOST_BYTES).map_err(fault)?;
        Self::from_json(text.as_bytes(), smoothing).map_err(fault)
    }

    /// The search in `bytes`, or what is wrong with it.
    pub fn from_json(bytes: &[u8], smoothing: &Smoothing) -> Result<Self, String> {
        let unknown = |cause: serde_json::Error| format!("is not a saved search: {cause}");
        let file: Value = serde_json::from_slice(bytes).map_err(unknown)?;
        if file["format"] != FORMAT {
            return Err(format!("is not a saved search: its `format` is not `{FORMAT}`"));
        }
        if file["version"] != VERSION {
            return Err(format!("has format version {}, but this release reads version {VERSION}", file["version"]));
        }
        if file["checksum"] != checksum(&file["search"]) {
            return Err("was changed or damaged after it was saved".to_owned());
        }
        let saved = Self::deserialize(&file["search"]).map_err(unknown)?;
        for (key, given) in settings(smoothing).as_object().into_iter().flatten() {
            // A setting that the file does not record is no reason to refuse it.
            if let Some(recorded) = saved.settings.get(key).filter(|&recorded| recorded != given) {
                return Err(format!("was saved with {key} {recorded}, but is given {given}"));
            }
        }
        Ok(saved)
    }
}
