//! Sweeps and reports.

use std::ops::ControlFlow;
use std::path::PathBuf;

use mollifier::{Sweep, sweep_estimator};
use mollifier_report::Variant;
use pyo3::prelude::*;

use crate::convert::{Numbers, raise};
use crate::pickle::{self, Reduced};
use crate::results::{self, Record};
use crate::smoothing::{Settings, apply};
use crate::subject::{Subject, run};

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    name: String,
    estimators: Option<Vec<String>>,
    samples: Option<Vec<u64>>,
    runs: Option<u64>,
    optimized_runs: Option<u64>,
    bounds: Option<Numbers>,
}

/// What a section of a report says about its loss, and about the call that made it.
#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Words {
    description: String,
    call: String,
}

impl Options {
    fn sweep(&self) -> PyResult<Sweep> {
        let named = |names: &[String]| {
            names.iter().map(|name| sweep_estimator(name).map_err(raise)).collect::<PyResult<Vec<_>>>()
        };
        let mut sweep = Sweep::default();
        apply!(sweep,
            estimators: self.estimators.as_deref().map(named).transpose()?,
            samples: self.samples.as_deref(),
            runs: self.runs,
            optimized_runs: self.optimized_runs,
            bounds: self.bounds.as_ref().map(Numbers::pairs),
        );
        Ok(sweep)
    }
}

#[pyfunction]
pub fn sweep<'py>(
    py: Python<'py>,
    loss: Subject<'_>,
    point: Numbers,
    settings: Settings,
    options: Options,
) -> Record<'py> {
    let sweep = options.sweep()?;
    let swept = run(py, loss, &settings, move |smoothing, problem, halt| {
        sweep.run_with(smoothing, &*problem.loss, &point.0, |_| halt.flow())
    })?;
    results::swept(py, &options.name, &swept)
}

#[derive(Debug, Default)]
#[pyclass(frozen, module = "mollifier._native")]
pub struct Report(mollifier_report::Report);

#[pymethods]
impl Report {
    #[new]
    #[pyo3(signature = (budget))]
    fn new(budget: Option<u64>) -> Self {
        let mut report = mollifier_report::Report::default();
        apply!(report, budget: budget);
        Self(report)
    }

    /// This report with one more section.
    fn extended(
        &self,
        py: Python<'_>,
        loss: Subject<'_>,
        point: Numbers,
        settings: Settings,
        options: Options,
        words: Words,
    ) -> PyResult<Self> {
        let Words { description, call } = words;
        let mut report = self.0.clone().sweep(options.sweep()?).command(call);
        run(py, loss, &settings, move |smoothing, problem, _| {
            let description = if description.is_empty() { &problem.description } else { &description };
            let bounds = options.bounds.as_ref().map(Numbers::pairs);
            let variant = Variant { name: &options.name, description, point: &point.0, bounds };
            report.add_variant(problem, variant, smoothing, &|_| ControlFlow::Continue(()))?;
            Ok(Self(report))
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickle::reduce::<Self>(py, &self.0.rendered())
    }

    #[staticmethod]
    fn restore(version: &str, state: &[u8]) -> PyResult<Self> {
        Ok(Self(mollifier_report::Report::from_rendered(pickle::read(version, state)?)))
    }

    fn html(&self) -> String {
        self.0.html()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        Ok(self.0.save(path)?)
    }
}
