//! Models, and rollouts of them.

use std::path::PathBuf;
use std::sync::Arc;

use mollifier::rigid::{self, Description, Ground, Integrator, Trajectory};
use mollifier::{Backend, Context, Objective, Program, Real};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::convert::{Numbers, buffer, dict, raise};
use crate::pickle::{self, Reduced};
use crate::problem::{Origin, Problem};
use crate::results::Record;
use crate::running::{Halt, interruptibly};
use crate::saved_model::SavedModel;

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    integrator: Option<String>,
    tolerance: Option<f64>,
    iterations: Option<usize>,
    ground: Option<(f64, f64)>,
}

#[derive(Clone, Debug, FromPyObject, Serialize, Deserialize)]
#[pyo3(from_item_all)]
pub struct Case {
    steps: usize,
    ctrl: Numbers,
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    target: Vec<f64>,
    weight: Vec<f64>,
}

/// A case with the model that it belongs to. As a loss, its inputs are the controls.
struct Owned {
    model: Arc<rigid::Model>,
    case: rigid::Case,
}

impl Objective for Owned {
    const FORWARD_MODE: bool = false;

    fn inputs(&self) -> Option<usize> {
        Some(self.case.ctrl.len() * self.model.nu())
    }

    #[inline(always)]
    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        self.case.rollout(&self.model).expect("the case was checked when it became a loss").eval(x, cx, out);
    }
}

/// A clone shares the compiled model until either is edited.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "SavedModel", try_from = "SavedModel")]
#[pyclass(module = "mollifier._native")]
pub struct Model(pub Arc<rigid::Model>);

impl Model {
    fn new(mut description: Description, given: Options) -> PyResult<Self> {
        let options = &mut description.options;
        options.integrator = match given.integrator.as_deref() {
            Some("Euler") => Integrator::Euler,
            Some("RK4") => Integrator::Rk4,
            Some(other) => return Err(raise(format!("integrator `{other}` is unknown; use Euler or RK4"))),
            None => options.integrator,
        };
        options.tolerance = given.tolerance.unwrap_or(options.tolerance);
        options.iterations = given.iterations.unwrap_or(options.iterations);
        options.ground = given.ground.map(|(stiffness, dissipation)| Ground::new(stiffness, dissipation));
        Ok(Self(Arc::new(rigid::Model::new(description).map_err(raise)?)))
    }

    fn own(&self, given: Case) -> Owned {
        let mut case = rigid::Case::new(&self.0, given.steps);
        case.ctrl.iter_mut().flatten().zip(given.ctrl.0).for_each(|(control, given)| *control = given);
        (case.qpos, case.qvel, case.target, case.weight) = (given.qpos, given.qvel, given.target, given.weight);
        Owned { model: self.0.clone(), case }
    }

    /// The loss of a case as a function of its controls.
    pub fn problem(&self, case: Case) -> PyResult<mollifier::Problem> {
        let owned = self.own(case);
        owned.case.rollout(&owned.model).map_err(raise)?;
        let point = owned.case.ctrl.concat();
        Ok(mollifier::Problem::new("rollout", Program::new(owned), &point, Vec::new()))
    }
}

pub fn trajectory<'py>(py: Python<'py>, trajectory: &Trajectory) -> Record<'py> {
    let steps = trajectory.steps();
    let table = |rows: usize, row: fn(&Trajectory, usize) -> &[f64]| {
        let numbers: Vec<f64> = (0..rows).flat_map(|step| row(trajectory, step)).copied().collect();
        PyResult::Ok((buffer(py, &numbers)?, (rows, row(trajectory, 0).len())))
    };
    dict!(py, {
        qpos: table(steps + 1, Trajectory::qpos)?,
        qvel: table(steps + 1, Trajectory::qvel)?,
        ctrl: table(steps, Trajectory::control)?,
        loss: trajectory.loss,
        iterations: <(usize, usize)>::from(trajectory.iterations),
    })
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(path: PathBuf, options: Options) -> PyResult<Self> {
        Self::new(Description::load(path).map_err(raise)?, options)
    }

    #[staticmethod]
    fn parse(text: &str, options: Options) -> PyResult<Self> {
        Self::new(Description::parse(text).map_err(raise)?, options)
    }

    fn describe<'py>(&self, py: Python<'py>) -> Record<'py> {
        dict!(py, {
            nv: self.0.nv(),
            nu: self.0.nu(),
            qpos: self.0.qpos(),
            inertias: self.0.inertias(),
        })
    }

    fn body(&self, name: &str) -> PyResult<usize> {
        self.0.body(name).map_err(raise)
    }

    fn geom(&self, name: &str) -> PyResult<usize> {
        self.0.geom(name).map_err(raise)
    }

    fn joint(&self, name: &str) -> PyResult<(usize, usize)> {
        self.0.joint(name).map_err(raise)
    }

    fn set_inertia(&mut self, body: usize, numbers: [f64; 10]) -> PyResult<()> {
        Arc::make_mut(&mut self.0).set_inertia(body, numbers).map_err(raise)
    }

    fn distance<'py>(&self, py: Python<'py>, qpos: Vec<f64>, geoms: [usize; 2]) -> Record<'py> {
        let found = self.0.distance(&qpos, geoms).map_err(raise)?;
        dict!(py, {
            distance: found.distance,
            gradient: found.gradient,
            normal: found.normal,
            witnesses: found.witnesses,
        })
    }

    fn trajectory<'py>(&self, py: Python<'py>, case: Case) -> Record<'py> {
        let Owned { model, case } = self.own(case);
        trajectory(py, &interruptibly(py, &Halt::default(), move || case.trajectory(&model))?.map_err(raise)?)
    }

    fn gradient<'py>(&self, py: Python<'py>, case: Case) -> Record<'py> {
        let Owned { model, case } = self.own(case);
        let gradient = interruptibly(py, &Halt::default(), move || case.gradient(&model))?.map_err(raise)?;
        dict!(py, {
            loss: gradient.loss,
            qpos: gradient.qpos,
            qvel: gradient.qvel,
            ctrl: gradient.ctrl,
            inertias: gradient.inertias,
            frictions: gradient.frictions,
            sizes: gradient.sizes,
            vertices: self.0.meshes().iter().map(|mesh| mesh.name()).zip(gradient.vertices).collect::<Vec<_>>(),
        })
    }

    fn rollout(&self, case: Case, device: &str) -> PyResult<Problem> {
        Problem::new(Origin::Rollout(self.clone(), case), device)
    }

    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.clone()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        pickle::reduce::<Self>(py, self)
    }

    #[staticmethod]
    fn restore(version: &str, state: &[u8]) -> PyResult<Self> {
        pickle::read(version, state)
    }
}
