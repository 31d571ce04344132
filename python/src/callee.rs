//! What a `Simulation` calls: one step of a model, or one reading. Python calls it directly, and a program as its callee.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use mollifier::Place;
use mollifier::rigid::batch::{CheckedTransition, Parameter, Quantity, Reading, Simulator};
use mollifier_ir::{Callee as _, Points};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Numbers, buffer, raise};
use crate::pickle::{self, Reduced};
use crate::rigid::{Model, kind};

/// The steps between two looks at Ctrl-C. They take a millisecond for a small model, and under a second for a large one.
const STEPS_AT_A_TIME: usize = 256;

/// A list of the model's, and a place among its numbers.
type Given = (String, usize);

/// It takes a step, unless it has a quantity: then it reads that for all the parts. It keeps the model as it was.
#[derive(Debug)]
#[pyclass(frozen, eq, hash, module = "mollifier._native")]
pub struct Callee {
    model: Model,
    parameters: Vec<Given>,
    quantity: Option<String>,
    checked: Arc<CheckedTransition>,
}

/// A model that is held here is copied before an edit, so one address means one model.
impl PartialEq for Callee {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.model.inner, &other.model.inner)
            && self.parameters == other.parameters
            && self.quantity == other.quantity
    }
}

impl Hash for Callee {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.model.inner), self.parameters.len(), &self.quantity).hash(state);
    }
}

impl Callee {
    pub fn shared(&self) -> Arc<dyn mollifier_ir::Callee> {
        self.checked.clone()
    }

    fn build(model: Model, parameters: Vec<Given>, quantity: Option<String>) -> PyResult<Self> {
        let numbers = parameters.iter().map(|(name, index)| Ok(Parameter { kind: kind(name)?, index: *index }));
        let mut readings = Vec::new();
        if let Some(name) = &quantity {
            let quantity = Quantity::ALL.into_iter().find(|quantity| quantity.name == name);
            let quantity = quantity.ok_or_else(|| raise(format!("`{name}` cannot be read")))?;
            readings.extend((0..quantity.count(&model.inner)).map(|index| Reading { quantity, index }));
        }
        let simulator = Simulator::new(model.inner.clone(), numbers.collect::<PyResult<_>>()?, &readings);
        let checked = CheckedTransition::new(simulator.map_err(raise)?, usize::from(quantity.is_none()));
        Ok(Self { model, parameters, quantity, checked: Arc::new(checked) })
    }

    /// Each step's outputs replace the state among the `inputs`.
    fn run(&self, inputs: &mut [f64], outputs: &mut [f64], count: usize) -> Result<(), String> {
        let state_len = self.checked.simulator().state_len();
        let place = Place::from(std::panic::Location::caller());
        for _ in 0..count {
            let point = Points { numbers: inputs, len: 1, is_single: false, place };
            self.checked.evaluate(&point, outputs).map_err(|refusal| refusal.message)?;
            inputs[..state_len].copy_from_slice(&outputs[..state_len]);
        }
        Ok(())
    }
}

#[pymethods]
impl Callee {
    #[new]
    fn new(model: &Model, parameters: Vec<Given>, quantity: Option<String>) -> PyResult<Self> {
        Self::build(model.clone(), parameters, quantity)
    }

    #[getter]
    fn outputs(&self) -> usize {
        self.checked.outputs()
    }

    /// The same, reading a quantity.
    fn reading(&self, quantity: String) -> PyResult<Self> {
        Self::build(self.model.clone(), self.parameters.clone(), Some(quantity))
    }

    /// The outputs after applying it `repeat` times. If that is 0, they are the state as it is.
    fn apply<'py>(&self, py: Python<'py>, inputs: Numbers, repeat: usize) -> PyResult<Bound<'py, PyByteArray>> {
        let Numbers(mut inputs) = inputs;
        if inputs.len() != self.checked.inputs() {
            return Err(raise(format!("there are {} numbers for {} inputs", inputs.len(), self.checked.inputs())));
        }
        let mut outputs = inputs[..self.checked.simulator().state_len()].to_vec();
        outputs.resize(self.checked.outputs(), f64::NAN);
        for done in (0..repeat).step_by(STEPS_AT_A_TIME) {
            py.check_signals()?;
            py.detach(|| self.run(&mut inputs, &mut outputs, STEPS_AT_A_TIME.min(repeat - done))).map_err(raise)?;
        }
        buffer(py, &outputs)
    }

    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickle::reduce::<Self>(py, &(&self.model, &self.parameters, &self.quantity))
    }

    #[staticmethod]
    fn restore(version: &str, state: &[u8]) -> PyResult<Self> {
        let (model, parameters, quantity) = pickle::read(version, state)?;
        Self::build(model, parameters, quantity)
    }
}
