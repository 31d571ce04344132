//! Losses that run natively.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::convert::{Numbers, buffer, dict, raise};
use crate::device::Device;
use crate::pickle::{self, Reduced};
use crate::results::Record;
use crate::rigid::{Case, Model, trajectory};
use crate::running::{Halt, interruptibly};
use crate::saved_model::SavedDescription;

/// All that a problem is made from. It names no file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Origin {
    BuiltIn(String),
    Scene { name: String, text: String, model: Option<Box<SavedDescription>> },
    Rollout(Model, Case),
}

impl Origin {
    fn of_scene(problem: &mollifier::Problem) -> Self {
        let (text, model) = problem.scene().expect("the problem was loaded from a scene");
        let model = model.map(|model| Box::new(SavedDescription::new(model)));
        Self::Scene { name: problem.name.clone(), text: text.to_owned(), model }
    }

    fn problem(&self) -> PyResult<mollifier::Problem> {
        match self {
            Self::BuiltIn(name) => mollifier::Problem::built_in(name).map_err(raise),
            Self::Scene { name, text, model } => {
                let model = model.as_deref().map(SavedDescription::description);
                mollifier::Problem::from_scene(name, text, model.as_ref()).map_err(raise)
            }
            Self::Rollout(model, case) => model.problem(case.clone()),
        }
    }
}

/// What a pickle of a problem holds.
#[derive(Debug, Serialize, Deserialize)]
struct Recipe {
    origin: Origin,
    device: String,
}

#[derive(Debug)]
#[pyclass(frozen, module = "mollifier._native")]
pub struct Problem(pub Arc<mollifier::Problem>, Recipe);

impl Problem {
    pub fn new(origin: Origin, device: &str) -> PyResult<Self> {
        Self::on(device, origin.problem()?, origin)
    }

    fn on(device: &str, mut problem: mollifier::Problem, origin: Origin) -> PyResult<Self> {
        problem.loss = device.parse::<Device>()?.place(problem.loss)?;
        Ok(Self(Arc::new(problem), Recipe { origin, device: device.to_owned() }))
    }
}

#[pymethods]
impl Problem {
    #[staticmethod]
    fn built_in(name: &str, device: &str) -> PyResult<Self> {
        Self::new(Origin::BuiltIn(name.to_owned()), device)
    }

    #[staticmethod]
    fn load(path: PathBuf, device: &str) -> PyResult<Self> {
        let problem = mollifier::Problem::load(path).map_err(raise)?;
        let origin = Origin::of_scene(&problem);
        Self::on(device, problem, origin)
    }

    /// It cannot be changed, so copies share it, and its compiled kernels.
    fn __deepcopy__(this: Py<Self>, _memo: &Bound<'_, PyAny>) -> Py<Self> {
        this
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickle::reduce::<Self>(py, &self.1)
    }

    #[staticmethod]
    fn restore(version: &str, state: &[u8]) -> PyResult<Self> {
        let Recipe { origin, device } = pickle::read(version, state)?;
        Self::new(origin, &device)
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
            warnings: self.0.model_warnings(),
            outputs: self.0.loss.outputs(),
        })
    }
}

#[pyfunction]
pub fn catalogue() -> Vec<(&'static str, &'static str)> {
    mollifier::Problem::catalogue().collect()
}
