//! What is minimized and what must hold, as functions of the inputs and of the means of the loss's outputs.

use mollifier_core::internal::listed;
use mollifier_estimators::vector::dot;

use super::candidate::{Candidate, Finder};
use super::constraint::{Constraint, ConstraintValue, Function, Quantity};
use crate::{Error, Result};

/// The step of a central difference, as a part of the argument's size: about the cube root of the rounding.
const DIFFERENCE_STEP: f64 = 1e-5;

#[derive(Clone, Debug, Default)]
pub(super) struct Goal {
    /// What is minimized, if not the first output.
    pub of_means: Option<Function>,
    pub constraints: Vec<Constraint>,
}

/// The slopes of the loss or of one constrained number. Either is empty if it does not depend on those.
#[derive(Clone, Debug, Default)]
pub(super) struct Slopes {
    pub in_inputs: Vec<f64>,
    pub in_means: Vec<f64>,
}

impl Goal {
    /// Whether it is just to minimize the only output.
    pub fn is_plain(&self) -> bool {
        self.of_means.is_none() && self.constraints.is_empty()
    }

    /// Whether it reads more of the loss than its first output as it is.
    pub fn uses_means(&self) -> bool {
        let on_means = |one: &Constraint| matches!(one.quantity, Quantity::Output(_) | Quantity::OfMeans(_));
        self.of_means.is_some() || self.constraints.iter().any(on_means)
    }

    /// Whether a file can hold all of it.
    pub fn is_linear(&self) -> bool {
        self.of_means.is_none() && self.constraints.iter().all(|one| matches!(one.quantity, Quantity::Linear(_)))
    }

    /// Those of each constrained number.
    pub fn limits(&self) -> impl Iterator<Item = [f64; 2]> {
        self.constraints.iter().flat_map(|constraint| constraint.limits.iter().copied())
    }

    pub fn check(&self, inputs: usize, outputs: usize) -> Result<()> {
        for (number, Constraint { quantity, limits }) in self.constraints.iter().enumerate() {
            let is_empty =
                |&&[low, high]: &&[f64; 2]| !(low <= high && low < f64::INFINITY && high > f64::NEG_INFINITY);
            let problem = match quantity {
                _ if let Some(bad) = limits.iter().find(is_empty) => {
                    format!("must have a least and then a greatest value, but has {bad:?}")
                }
                _ if limits.iter().all(|&ends| ends == [f64::NEG_INFINITY, f64::INFINITY]) => {
                    "has no limit; give it a least or a greatest value".to_owned()
                }
                Quantity::Linear(terms) if terms.len() != inputs => {
                    format!("has {} coefficients, but there are {inputs} inputs", terms.len())
                }
                Quantity::Linear(terms) if !terms.iter().all(|term| term.is_finite()) => {
                    format!("must have finite coefficients, but has {}", listed(terms))
                }
                &Quantity::Output(output) if output >= outputs => {
                    format!("is on output {output}, but the loss has {outputs}, which count from 0")
                }
                _ => continue,
            };
            return Err(Error::invalid(format!("constraint {number}"), problem));
        }
        if self.uses_means() { Ok(()) } else { need_one_output(outputs) }
    }

    pub fn loss(&self, means: &[f64]) -> f64 {
        let mut loss = [means[0]];
        if let Some(function) = &self.of_means {
            function.call(means, &mut loss);
        }
        loss[0]
    }

    /// The constrained numbers.
    pub fn values(&self, x: &[f64], means: &[f64]) -> Vec<f64> {
        let mut values = Vec::new();
        for Constraint { quantity, limits } in &self.constraints {
            let first = values.len();
            values.resize(first + limits.len(), 0.0);
            match quantity {
                Quantity::Linear(coefficients) => values[first] = dot(coefficients, x),
                Quantity::OfInputs(function) => function.call(x, &mut values[first..]),
                Quantity::Output(output) => values[first] = means[*output],
                Quantity::OfMeans(function) => function.call(means, &mut values[first..]),
            }
        }
        values
    }

    /// A point with the `means` that it gave. Their first is not finite if the loss was infeasible or failed there. The
    /// error says which of the goal's own functions failed.
    pub fn judge(&self, x: Vec<f64>, means: &[f64], finder: Finder) -> Result<Candidate, String> {
        if self.is_plain() || !means[0].is_finite() {
            return Ok(Candidate::new(means[0], x, finder));
        }
        let loss = self.loss(means);
        if loss.is_nan() || loss == f64::NEG_INFINITY {
            return Err(format!("the function of its means is {loss} at {}", listed(means)));
        }
        let constraints = self.values(&x, means);
        if let Some(number) = constraints.iter().position(|value| value.is_nan()) {
            return Err(format!("constraint {number} is NaN"));
        }
        let unmet = constraints.iter().zip(self.limits()).map(|(&value, ends)| ConstraintValue::new(value, 0.0, ends));
        let violation = total_violation(unmet);
        let loss = if violation.is_finite() { loss } else { f64::INFINITY };
        Ok(Candidate { loss, violation, x, means: means.to_vec(), constraints, finder })
    }

    /// The slopes of the loss, and then those of each constrained number. `scales` and `spreads` say what a small
    /// change of each input and of each mean is. An input whose scale is 0 has no slope.
    pub fn slopes(&self, x: &[f64], scales: &[f64], means: &[f64], spreads: &[f64]) -> Vec<Slopes> {
        let unit = |output: usize| (0..means.len()).map(|k| f64::from(k == output)).collect();
        let in_means = |in_means| Slopes { in_means, ..Slopes::default() };
        let in_inputs = |in_inputs| Slopes { in_inputs, ..Slopes::default() };
        let mut all: Vec<Slopes> = match &self.of_means {
            Some(function) => jacobian(function, 1, means, spreads).into_iter().map(in_means).collect(),
            None => vec![in_means(unit(0))],
        };
        for Constraint { quantity, limits } in &self.constraints {
            let rows = limits.len();
            match quantity {
                Quantity::Linear(coefficients) => all.push(in_inputs(coefficients.clone())),
                Quantity::OfInputs(function) => {
                    all.extend(jacobian(function, rows, x, scales).into_iter().map(in_inputs))
                }
                Quantity::Output(output) => all.push(in_means(unit(*output))),
                Quantity::OfMeans(function) => {
                    all.extend(jacobian(function, rows, means, spreads).into_iter().map(in_means));
                }
            }
        }
        all
    }
}

/// How far the constraints that are not met are from it, each beside the size of its limit.
pub(super) fn total_violation(values: impl Iterator<Item = ConstraintValue>) -> f64 {
    let size = |one: &ConstraintValue| one.limits[usize::from(one.value > one.limits[1])].abs().clamp(1.0, f64::MAX);
    values.filter(|one| !one.met).fold(0.0, |sum, one| sum + one.violation / size(&one))
}

/// A row of central differences for each result of `function`. Where one side is not finite, the other is used alone.
fn jacobian(function: &Function, rows: usize, at: &[f64], scales: &[f64]) -> Vec<Vec<f64>> {
    let mut jacobian = vec![vec![0.0; at.len()]; rows];
    let [mut below, mut middle, mut above] = [(); 3].map(|()| vec![0.0; rows]);
    function.call(at, &mut middle);
    let mut moved = at.to_vec();
    for j in (0..at.len()).filter(|&j| scales[j] > 0.0) {
        let step = DIFFERENCE_STEP * scales[j].max(DIFFERENCE_STEP * at[j].abs());
        for (offset, results) in [(-step, &mut below), (step, &mut above)] {
            moved[j] = at[j] + offset;
            function.call(&moved, results);
        }
        moved[j] = at[j];
        for (i, row) in jacobian.iter_mut().enumerate() {
            let changes = [(above[i] - below[i]) / 2.0, above[i] - middle[i], middle[i] - below[i]];
            row[j] = changes.into_iter().map(|change| change / step).find(|slope| slope.is_finite()).unwrap_or(0.0);
        }
    }
    jacobian
}

pub(crate) fn need_one_output(outputs: usize) -> Result<()> {
    match outputs {
        1 => Ok(()),
        count => Err(Error::invalid(
            "the loss",
            format!(
                "has {count} outputs, but only one can be minimized; combine them, constrain the others, or give a \
                 function of their means"
            ),
        )),
    }
}
