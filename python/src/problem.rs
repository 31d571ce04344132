//! Losses that run natively.

use std::path::PathBuf;
use std::sync::Arc;

use mollifier::OnGpu;
use pyo3::prelude::*;

use crate::convert::{Numbers, buffer, dict, raise};
use crate::results::Record;
use crate::rigid::trajectory;
use crate::running::{Halt, interruptibly};

#[derive(Debug)]
#[pyclass(frozen, module = "mollifier._native")]
pub struct Problem(pub Arc<mollifier::Problem>);

impl Problem {
    pub fn on(device: &str, mut problem: mollifier::Problem) -> PyResult<Self> {
        match device {
            "cpu" => {}
            "cuda" => problem.loss = Box::new(OnGpu::new(problem.loss).map_err(raise)?),
            other => return Err(raise(format!("device `{other}` is unknown; use cpu or cuda"))),
        }
        Ok(Self(Arc::new(problem)))
    }
}

#[pymethods]
impl Problem {
    #[staticmethod]
    fn built_in(name: &str, device: &str) -> PyResult<Self> {
        Self::on(device, mollifier::Problem::built_in(name).map_err(raise)?)
    }

    #[staticmethod]
    fn load(path: PathBuf, device: &str) -> PyResult<Self> {
        Self::on(device, mollifier::Problem::load(path).map_err(raise)?)
    }

    fn trajectory<'py>(&self, py: Python<'py>, point: Numbers) -> Record<'py> {
        let problem = self.0.clone();
        let found = interruptibly(py, &Halt::default(), move || problem.trajectory(&point.0))?.map_err(raise)?;
        trajectory(py, &found.ok_or_else(|| raise(format!("`{}` has no rigid bodies in a scene", self.0.name)))?)
    }

    fn describe<'py>(&self, py: Python<'py>) -> Record<'py> {
        dict!(py, {
            name: &self.0.name,
            point: buffer(py, &self.0.point)?,
            sigma: buffer(py, self.0.sigma.as_slice())?,
            bounds: self.0.bounds.as_ref().map(|pairs| pairs.iter().map(|&[low, high]| (low, high)).collect::<Vec<_>>()),
            outputs: self.0.loss.outputs(),
        })
    }
}

#[pyfunction]
pub fn catalogue() -> Vec<(&'static str, &'static str)> {
    mollifier::Problem::catalogue().collect()
}
