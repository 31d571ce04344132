//! Results as dictionaries, with the field names of the command's JSON.

use mollifier::{
    Best, Branch, Compared, Comparison, ConstraintValue, Diagnosis, Estimate, Minimum, Skipped, Step, SweepRow, Swept,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::convert::{buffer, dict};

pub type Record<'py> = PyResult<Bound<'py, PyDict>>;

pub fn each<'py, T>(items: &[T], record: impl Fn(&T) -> Record<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
    items.iter().map(record).collect()
}

pub fn estimate<'py>(py: Python<'py>, estimate: &Estimate) -> Record<'py> {
    dict!(py, {
        estimator: &estimate.estimator,
        choice: &estimate.choice,
        value: buffer(py, &estimate.values)?,
        value_std_error: buffer(py, &estimate.value_std_error)?,
        gradient: buffer(py, &estimate.gradient)?,
        std_error: buffer(py, &estimate.std_error)?,
        interval: buffer(py, estimate.interval.as_flattened())?,
        degrees_of_freedom: buffer(py, &estimate.degrees_of_freedom)?,
        alpha: estimate.alpha,
        sampler: estimate.sampler.map(|sampler| sampler.name()),
        samples: estimate.samples,
        evaluations: estimate.evaluations,
        cost: estimate.cost,
        seconds: estimate.seconds,
        converged: estimate.converged,
        warnings: estimate.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        _text: estimate.to_string(),
    })
}

pub fn comparison<'py>(py: Python<'py>, name: &str, comparison: &Comparison) -> Record<'py> {
    let row = |row: &Compared| dict!(py, { estimate: estimate(py, &row.estimate)?, distance: row.distance, cosine: row.cosine });
    dict!(py, {
        reference: estimate(py, &comparison.reference)?,
        rows: each(&comparison.rows, row)?,
        skipped: comparison.skipped.iter().map(|(name, error)| (name, error.to_string())).collect::<Vec<_>>(),
        _text: mollifier_report::tables::comparison(name, comparison),
    })
}

pub fn diagnosis<'py>(py: Python<'py>, diagnosis: &Diagnosis) -> Record<'py> {
    let branch = |branch: &Branch| {
        dict!(py, {
            site: branch.place.to_string(),
            file: branch.place.file,
            line: branch.place.line,
            column: branch.place.column,
            crossings: branch.crossings,
            jumps: branch.jumps,
            gradient: buffer(py, &branch.gradient)?,
            share: branch.share,
        })
    };
    dict!(py, {
        misleads: diagnosis.misleads,
        plain: estimate(py, &diagnosis.plain)?,
        smoothed: estimate(py, &diagnosis.smoothed)?,
        relative_distance: diagnosis.relative_distance,
        cosine: diagnosis.cosine,
        branches: each(&diagnosis.branches, branch)?,
        reaches_no_branch: diagnosis.reaches_no_branch,
        hidden_jump: diagnosis.hidden_jump.map(|site| site.to_string()),
        is_secretly_noisy: diagnosis.is_secretly_noisy,
        samples_for_direction: diagnosis.samples_for_direction,
        warnings: diagnosis.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        cost: diagnosis.cost,
        _text: diagnosis.to_string(),
    })
}

pub fn swept<'py>(py: Python<'py>, name: &str, swept: &Swept) -> Record<'py> {
    let row = |row: &SweepRow| {
        dict!(py, {
            estimator: &row.estimator,
            samples: row.samples,
            cost: row.cost,
            bias: row.bias,
            bias_noise: row.bias_noise,
            error: row.error,
            reference_error: row.reference_error,
            cosine: row.cosine,
            low_cosine: row.low_cosine,
            aligned: row.aligned,
            coverage: row.coverage,
            seconds: row.seconds,
            optimized_loss: row.optimized_loss,
        })
    };
    let skipped =
        |Skipped { estimator, samples, reason, .. }: &Skipped| (estimator.clone(), *samples, reason.to_string());
    dict!(py, {
        reference: estimate(py, &swept.reference)?,
        rows: each(&swept.rows, row)?,
        skipped: swept.skipped.iter().map(skipped).collect::<Vec<_>>(),
        _stable_from: swept.estimators().map(|name| (name, swept.stable_from(name))).collect::<Vec<_>>(),
        _csv: swept.to_csv(),
        _text: mollifier_report::tables::sweep(name, swept),
    })
}

pub fn step<'py>(py: Python<'py>, step: &Step) -> Record<'py> {
    dict!(py, {
        iteration: step.iteration,
        cost: step.cost,
        x: buffer(py, &step.x)?,
        loss: step.loss,
        best: step.best,
        sigma_factor: step.sigma_factor,
    })
}

pub fn best<'py>(py: Python<'py>, best: &Best) -> Record<'py> {
    dict!(py, { x: buffer(py, &best.x)?, loss: best.loss })
}

pub fn minimum<'py>(py: Python<'py>, minimum: &Minimum) -> Record<'py> {
    let constraint = |found: &ConstraintValue| {
        dict!(py, {
            value: found.value,
            std_error: found.std_error,
            limits: (found.limits[0], found.limits[1]),
            violation: found.violation,
            met: found.met,
        })
    };
    dict!(py, {
        x: buffer(py, &minimum.x)?,
        loss: minimum.loss,
        std_error: minimum.std_error,
        constraints: each(&minimum.constraints, constraint)?,
        means: buffer(py, &minimum.means)?,
        mean_std_errors: buffer(py, &minimum.mean_std_errors)?,
        found_by: &minimum.found_by,
        iterations: minimum.iterations,
        evaluations: minimum.evaluations,
        cost: minimum.cost,
        seconds: minimum.seconds,
        stop: minimum.stop.name(),
        history: each(&minimum.history, |one| step(py, one))?,
        warnings: &minimum.warnings,
        _text: minimum.to_string(),
    })
}
