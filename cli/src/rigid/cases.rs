//! The JSON files that say what to do with a model.

use std::path::Path;

use mollifier::rigid::{self, Ground, Integrator, Model};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Failure;

const MOST_BYTES: u64 = 256 << 20;
/// Far above every count and index that a model allows.
const WHOLE_LIMIT: f64 = 1e9;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    let read = mollifier_text::read_text(path, MOST_BYTES).and_then(|text| parse(text.as_bytes()));
    Ok(read.map_err(|problem| format!("{}: {problem}", path.display()))?)
}

/// JSON as people write it, with comments and trailing commas.
fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, String> {
    let mut plain = text.to_vec();
    let stripped = json_strip_comments::strip_slice(&mut plain);
    // A block comment's line ends go back in, so that messages give the file's own lines.
    plain.iter_mut().zip(text).filter(|(_, byte)| **byte == b'\n').for_each(|(blank, byte)| *blank = *byte);
    let value = serde_json::from_slice(&plain).map_err(|error| explain(&error, &plain))?;
    stripped.map(|()| value).map_err(|_| "a `/` starts no comment".to_owned())
}

/// The parser's message, with what it met if that is not JSON, such as Python's `NaN`. A file is often one long line.
fn explain(error: &serde_json::Error, text: &[u8]) -> String {
    let line = text.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).filter(|_| error.is_syntax());
    let rest = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
    match String::from_utf8_lossy(rest.unwrap_or_default()).split([',', ']', '}', ' ']).next() {
        Some(word) if !word.is_empty() => format!("{error}, where it has {:?}", &word[..word.floor_char_boundary(20)]),
        _ => error.to_string(),
    }
}

/// A count or an index, which some tools write as `40.0`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Whole(pub usize);

impl TryFrom<f64> for Whole {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        if number >= WHOLE_LIMIT {
            return Err(format!("{number:e} is too large for a count or an index"));
        }
        let is_whole = number.fract() == 0.0 && number >= 0.0;
        is_whole
            .then_some(Self(number as usize))
            .ok_or_else(|| format!("expected a whole number from 0, found {number:?}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    qpos: Option<Vec<f64>>,
    qvel: Option<Vec<f64>>,
    act: Option<Vec<f64>>,
    pub ctrl: Option<Vec<Vec<f64>>>,
    #[serde(default)]
    pub options: Options,
    pub loss: Option<Loss>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    target: Vec<f64>,
    weight: Vec<f64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    integrator: Option<IntegratorName>,
    /// All solvers share one optimum.
    #[serde(rename = "solver")]
    _solver: Option<SolverName>,
    timestep: Option<f64>,
    tolerance: Option<f64>,
    iterations: Option<Whole>,
    ground: Option<GroundKeys>,
}

#[derive(Clone, Copy, Deserialize)]
enum IntegratorName {
    Euler,
    #[serde(rename = "RK4")]
    Rk4,
    #[serde(rename = "implicit")]
    Implicit,
    #[serde(rename = "implicitfast")]
    ImplicitFast,
}

#[derive(Deserialize)]
enum SolverName {
    Newton,
    #[serde(rename = "CG")]
    Cg,
    #[serde(rename = "PGS")]
    Pgs,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct GroundKeys {
    stiffness: f64,
    #[serde(default)]
    dissipation: f64,
}

impl Options {
    pub fn apply_to(&self, options: &mut rigid::Options) {
        options.integrator = match self.integrator {
            Some(IntegratorName::Euler) => Integrator::Euler,
            Some(IntegratorName::Rk4) => Integrator::Rk4,
            Some(IntegratorName::Implicit) => Integrator::Implicit,
            Some(IntegratorName::ImplicitFast) => Integrator::ImplicitFast,
            None => options.integrator,
        };
        options.timestep = self.timestep.unwrap_or(options.timestep);
        options.tolerance = self.tolerance.unwrap_or(options.tolerance);
        options.iterations = self.iterations.map_or(options.iterations, |count| count.0);
        options.ground = self.ground.map(|ground| Ground::new(ground.stiffness, ground.dissipation));
    }
}

impl Case {
    /// What is missing is as in [`rigid::Case::new`].
    pub fn complete(self, model: &Model, steps: usize) -> rigid::Case {
        let mut case = rigid::Case::new(model, steps);
        (case.qpos, case.qvel) = (self.qpos.unwrap_or(case.qpos), self.qvel.unwrap_or(case.qvel));
        case.act = self.act.unwrap_or(case.act);
        case.ctrl = self.ctrl.unwrap_or(case.ctrl);
        if let Some(Loss { target, weight }) = self.loss {
            (case.target, case.weight) = (target, weight);
        }
        case
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Queries {
    pub queries: Vec<Query>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub qpos: Option<Vec<f64>>,
    pub geoms: Vec<GeomName>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a geom's number or name")]
pub enum GeomName {
    Number(f64),
    Name(String),
}
