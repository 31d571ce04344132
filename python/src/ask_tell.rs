//! Estimates and searches whose loss is evaluated by the caller.

use std::path::PathBuf;
use std::sync::Arc;

use mollifier::{Optimizer, Smoothing};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{Numbers, PointBuffers, point_buffers, raise};
use crate::goal::Goal;
use crate::optimizer::Options;
use crate::results::{self, Record};
use crate::smoothing::Settings;

#[derive(Debug)]
#[pyclass(module = "mollifier._native")]
pub struct Request(mollifier::Request);

#[pymethods]
impl Request {
    #[new]
    fn new(point: Numbers, settings: Settings, outputs: usize, noisy: bool) -> PyResult<Self> {
        let ask = if noisy { Smoothing::ask_noisy } else { Smoothing::ask };
        ask(&settings.smoothing()?, &point.0, outputs).map(Self).map_err(raise)
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<PointBuffers<'py>> {
        point_buffers(py, self.0.points())
    }

    fn missing(&self) -> Vec<usize> {
        self.0.missing().collect()
    }

    fn tell(&mut self, index: usize, values: Vec<f64>) -> PyResult<()> {
        self.0.tell(index, &values).map_err(raise)
    }

    fn estimate<'py>(&self, py: Python<'py>) -> Record<'py> {
        results::estimate(py, &self.0.estimate().map_err(raise)?)
    }
}

#[derive(Debug)]
#[pyclass(module = "mollifier._native")]
pub struct Search(mollifier::Search);

#[pymethods]
impl Search {
    #[new]
    fn new(point: Numbers, settings: Settings, plan: (Options, Goal), noisy: bool) -> PyResult<Self> {
        let (options, goal) = plan;
        let optimizer = goal.add_to(options.optimizer()?, &Arc::default());
        let search = if noisy { Optimizer::search_noisy } else { Optimizer::search };
        search(&optimizer, &settings.smoothing()?, &point.0).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn load(path: PathBuf, settings: Settings) -> PyResult<Self> {
        mollifier::Search::load(path, &settings.smoothing()?).map(Self).map_err(raise)
    }

    fn points<'py>(&self, py: Python<'py>) -> PyResult<PointBuffers<'py>> {
        point_buffers(py, self.0.ask())
    }

    fn missing(&self) -> Vec<usize> {
        self.0.missing().collect()
    }

    /// Before an exception, `keep` gets the best point so far.
    fn tell(&mut self, index: usize, value: f64, keep: Bound<'_, PyAny>) -> PyResult<()> {
        let Err(error) = self.0.tell(index, value) else { return Ok(()) };
        if let Some(best) = error.best() {
            keep.call1((results::best(keep.py(), best)?,))?;
        }
        Err(raise(error))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    #[staticmethod]
    fn from_json(json: &str, settings: Settings) -> PyResult<Self> {
        mollifier::Search::from_json(json, &settings.smoothing()?).map(Self).map_err(raise)
    }

    fn stop(&mut self) -> PyResult<()> {
        self.0.stop().map_err(raise)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(raise)
    }

    fn history<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        results::each(self.0.history(), |step| results::step(py, step))
    }

    fn minimum<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.0.minimum().map(|minimum| results::minimum(py, &minimum)).transpose()
    }
}
