//! Constraints and a function of means, which may call Python.

use std::sync::Arc;

use mollifier::{Constraint, Optimizer};
use pyo3::prelude::*;

use crate::convert::{Numbers, buffer};
use crate::running::Halt;

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Goal {
    constraints: Vec<Row>,
    of_means: Option<Py<PyAny>>,
}

/// A constraint. It has coefficients, an output or a function, whose `kind` is `inputs` or `means`.
#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
struct Row {
    kind: String,
    limits: Numbers,
    coefficients: Option<Numbers>,
    output: Option<usize>,
    function: Option<Py<PyAny>>,
}

/// After an exception the results are NaN, and `halt` ends the search with that exception.
fn call(function: &Py<PyAny>, halt: &Halt, arguments: &[f64], results: &mut [f64]) {
    let numbers = halt.call(|py| function.call1(py, (buffer(py, arguments)?,))?.extract::<Numbers>(py));
    match numbers.filter(|numbers| numbers.0.len() == results.len()) {
        Some(numbers) => results.copy_from_slice(&numbers.0),
        None => results.fill(f64::NAN),
    }
}

impl Goal {
    pub fn add_to(self, mut optimizer: Optimizer, halt: &Arc<Halt>) -> Optimizer {
        for Row { kind, limits, coefficients, output, function } in self.constraints {
            let halt = halt.clone();
            let constraint = if let Some(function) = function {
                let function = move |arguments: &[f64], results: &mut [f64]| call(&function, &halt, arguments, results);
                Constraint::rows(Arc::new(function), kind == "means", limits.pairs().to_vec())
            } else {
                let linear = || Constraint::linear(&coefficients.map(|numbers| numbers.0).unwrap_or_default());
                let [low, high] = limits.pairs().first().copied().unwrap_or([f64::NAN; 2]);
                output.map_or_else(linear, Constraint::on_output).at_least(low).at_most(high)
            };
            optimizer = optimizer.constraint(constraint);
        }
        let Some(function) = self.of_means else { return optimizer };
        let halt = halt.clone();
        optimizer.of_means(move |means| {
            let mut loss = [0.0];
            call(&function, &halt, means, &mut loss);
            loss[0]
        })
    }
}
