//! A search as a file.

use std::path::Path;

use mollifier_core::internal::Noise;
use mollifier_real::run::philox;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::state::State;
use crate::file::{read_within, write_whole};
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
    pub values: Vec<Option<f64>>,
}

/// What of the smoothing decides the points.
fn settings(smoothing: &Smoothing) -> Value {
    let (noise, settings, estimator, samples) = smoothing.parts();
    let noise = match noise {
        Noise::Gaussian(sigma) => json!({ "gaussian": sigma.as_slice() }),
        Noise::Correlated(covariance) => json!({ "correlated": covariance }),
        Noise::Gumbel(scale) => json!({ "gumbel": scale.as_slice() }),
    };
    let sampler = settings.sampler.map(|sampler| sampler.name());
    json!({ "noise": noise, "estimator": estimator.name(), "samples": samples, "sampler": sampler, "seed": settings.seed, "precision": if settings.precision == Precision::F32 { "f32" } else { "f64" } })
}

/// The steps trust the lengths in a state, so a file that was changed must not get to them.
fn checksum(search: &Value) -> String {
    format!("{:016x}", search.to_string().bytes().fold(0, |sum, byte| philox(0, sum, byte.into()).0))
}

impl Saved {
    pub fn new(smoothing: &Smoothing, state: State, points: Vec<f64>, values: Vec<Option<f64>>) -> Self {
        Self { settings: settings(smoothing), state, points, values }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let search = json!(self);
        let file = json!({ "format": FORMAT, "version": VERSION, "checksum": checksum(&search), "search": search });
        write_whole(path, file.to_string().as_bytes())
            .map_err(|cause| Error::invalid(path.display(), format!("cannot be written: {cause}")))
    }

    pub fn read(path: &Path, smoothing: &Smoothing) -> Result<Self> {
        let fault = |problem: String| Error::invalid(path.display(), problem);
        let unknown = |cause: serde_json::Error| fault(format!("is not a saved search: {cause}"));
        let bytes = read_within(path, MOST_BYTES).map_err(fault)?;
        let file: Value =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).map_err(unknown)?;
        if file["format"] != FORMAT {
            return Err(fault(format!("is not a saved search: its `format` is not `{FORMAT}`")));
        }
        if file["version"] != VERSION {
            return Err(fault(format!(
                "has format version {}, but this release reads version {VERSION}",
                file["version"]
            )));
        }
        if file["checksum"] != checksum(&file["search"]) {
            return Err(fault("was changed or damaged after it was saved".to_owned()));
        }
        let (saved, given) = (Self::deserialize(&file["search"]).map_err(unknown)?, settings(smoothing));
        match given.as_object().into_iter().flatten().find(|(key, value)| saved.settings[key] != **value) {
            Some((key, value)) => {
                Err(fault(format!("was saved with {key} {}, but is given {value}", saved.settings[key])))
            }
            None => Ok(saved),
        }
    }
}
