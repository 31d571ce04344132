//! A search as a file.

mod stored;
mod version_1;
mod version_2;

use std::path::Path;

use mollifier_core::internal::Noise;
use mollifier_estimators::Parts;
use mollifier_real::run::philox;
use serde_json::{Value, json};
use stored::{Stored, entry, object};

use super::goal::Goal;
use super::state::State;
use crate::file::write_whole;
use crate::{Error, Precision, Result, Smoothing};

const FORMAT: &str = "mollifier-search";
/// It goes up whenever a saved search would be read differently, or Adam or SGD would go on differently.
const VERSION: u64 = 2;
const MOST_BYTES: u64 = 1 << 30;

pub(super) struct Saved {
    pub state: State,
    /// The round's points follow from the state. They are kept to make sure that the values belong to them.
    pub points: Vec<f64>,
    /// The values that were told.
    pub values: Vec<Option<f64>>,
}

/// Whether two goals are the same in all that a file records.
pub(super) fn look_alike(a: &Goal, b: &Goal) -> bool {
    a.store() == b.store()
}

/// What of the smoothing decides the points.
fn settings(smoothing: &Smoothing) -> Value {
    let Parts { noise, settings, estimator, samples, samples_are_cost, tolerance } = smoothing.parts();
    let noise = match noise {
        Noise::Independent(family, sigma) => json!({ family.name: sigma.as_slice() }),
        Noise::Correlated(covariance) => json!({ "correlated": covariance }),
    };
    let sampler = settings.sampler.map(|sampler| sampler.name());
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

pub(super) fn to_json(smoothing: &Smoothing, state: &State, points: &[f64], values: &[Option<f64>]) -> String {
    let mut search = object(vec![
        ("settings", settings(smoothing)),
        ("state", state.store()),
        ("points", points.to_vec().store()),
        ("values", values.to_vec().store()),
    ]);
    search.sort_all_objects();
    let head = [("format", FORMAT.into()), ("version", VERSION.into()), ("checksum", checksum(&search).into())];
    object(head.into_iter().chain([("search", search)]).collect()).to_string()
}

pub(super) fn write(path: &Path, json: &str) -> Result<()> {
    write_whole(path, json.as_bytes())
        .map_err(|cause| Error::invalid(path.display(), format!("cannot be written: {cause}")))
}

impl Saved {
    pub fn read(path: &Path, smoothing: &Smoothing) -> Result<Self> {
        let fault = |problem: String| Error::invalid(path.display(), problem);
        let text = mollifier_text::read_text(path, MOST_BYTES).map_err(fault)?;
        Self::from_json(text.as_bytes(), smoothing).map_err(fault)
    }

    /// The search in `bytes`, or what is wrong with it.
    pub fn from_json(bytes: &[u8], smoothing: &Smoothing) -> Result<Self, String> {
        let mut file: Value =
            serde_json::from_slice(bytes).map_err(|cause| format!("is not a saved search: {cause}"))?;
        if file["format"] != FORMAT {
            return Err(format!("is not a saved search: its `format` is not `{FORMAT}`"));
        }
        let Some(version @ 1..=VERSION) = file["version"].as_u64() else {
            return Err(format!(
                "has format version {}, but this release reads versions 1 to {VERSION}",
                file["version"]
            ));
        };
        // Formatters and databases reorder keys. They are written sorted, but earlier files have them in another order.
        if file["checksum"] != checksum(&file["search"]) {
            file["search"].sort_all_objects();
            if file["checksum"] != checksum(&file["search"]) {
                return Err("was changed or damaged after it was saved".to_owned());
            }
        }
        let search = if version == 1 { version_1::migrate(&file["search"]) } else { file["search"].take() };
        let read = || {
            Ok(Self {
                state: entry(&search, "state")?,
                points: entry(&search, "points")?,
                values: entry(&search, "values")?,
            })
        };
        let saved =
            read().map_err(|path: String| format!("is not a saved search: `search{path}` is missing or wrong"))?;
        for (key, given) in settings(smoothing).as_object().into_iter().flatten() {
            // A setting that the file does not record is no reason to refuse it.
            if let Some(recorded) = search["settings"].get(key).filter(|&recorded| recorded != given) {
                return Err(format!("was saved with {key} {recorded}, but is given {given}"));
            }
        }
        Ok(saved)
    }
}
