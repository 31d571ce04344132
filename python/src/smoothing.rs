//! From keywords to a `Smoothing`.

use mollifier::internal::Noise;
use mollifier::{Precision, Smoothing, estimators};
use pyo3::prelude::*;

use crate::convert::{Numbers, raise};

/// Builder calls for the settings that were given.
macro_rules! apply {
    ($builder:ident, $($method:ident: $value:expr),* $(,)?) => {
        $(if let Some(value) = $value {
            $builder = $builder.$method(value);
        })*
    };
}
pub(crate) use apply;

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    noise: String,
    /// σ, or the covariance.
    scale: Numbers,
    samples: Option<u64>,
    tolerance: Option<f64>,
    estimator: Option<String>,
    sampler: Option<String>,
    seed: Option<u64>,
    precision: Option<String>,
    lap_limit: Option<u64>,
    pub threads: Option<usize>,
}

pub fn precision(name: &str) -> PyResult<Precision> {
    match name {
        "f32" => Ok(Precision::F32),
        "f64" => Ok(Precision::F64),
        other => Err(raise(format!("precision `{other}` is unknown; use f32 or f64"))),
    }
}

impl Settings {
    /// The smoothing, on one thread.
    pub fn smoothing(&self) -> PyResult<Smoothing> {
        let scale = self.scale.0.clone();
        let mut smoothing = Smoothing::new(match self.noise.as_str() {
            "correlated" => Noise::Correlated(scale),
            family => Noise::Independent(family.parse().map_err(raise)?, scale.into()),
        });
        apply!(smoothing,
            samples: self.samples,
            tolerance: self.tolerance,
            estimator: self.estimator.as_deref().map(estimators::by_name).transpose().map_err(raise)?,
            sampler: self.sampler.as_deref().map(str::parse).transpose().map_err(raise)?,
            seed: self.seed,
            precision: self.precision.as_deref().map(precision).transpose()?,
            lap_limit: self.lap_limit,
        );
        Ok(smoothing.threads(1))
    }
}
