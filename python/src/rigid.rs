//! Models, and rollouts of them.

use std::path::PathBuf;
use std::sync::Arc;

use mollifier::animation::Animation;
use mollifier::rigid::{self, Description, Ground, Integrator, Kind, Trajectory};
use mollifier::{Backend, Context, Objective, Program, Real};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::convert::{Numbers, buffer, dict, raise};
use crate::pickle::{self, Reduced};
use crate::problem::{Origin, Problem};
use crate::results::Record;
use crate::running::{Halt, interruptibly};
use crate::saved_model::{SavedModel, SavedNumbers};

#[derive(Debug, FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    integrator: Option<String>,
    timestep: Option<f64>,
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
    act: Vec<f64>,
    target: Vec<f64>,
    weight: Vec<f64>,
}

/// A case with the model that it belongs to. As a loss, its inputs are the controls.
#[derive(Clone)]
struct Owned {
    model: Arc<rigid::Model>,
    case: rigid::Case,
}

impl Owned {
    fn animation(&self, x: &[f64]) -> mollifier::Result<Animation> {
        let trajectory = self.case.rollout(&self.model).and_then(|rollout| rollout.trajectory(x));
        let failed = |error| mollifier::Error::invalid("the rollout", format_args!("failed: {error}"));
        Animation::of(&self.model, &trajectory.map_err(failed)?)
    }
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
pub struct Model {
    pub inner: Arc<rigid::Model>,
    /// The parameters from which the inverse weights were last computed, unless they are the description's.
    pub weighed: Option<Arc<SavedNumbers>>,
}

impl Model {
    fn new(mut description: Description, given: Options) -> PyResult<Self> {
        let options = &mut description.options;
        if let Some(name) = given.integrator {
            let unknown = || raise(format!("integrator `{name}` is unknown; use Euler, RK4, implicit or implicitfast"));
            options.integrator = Integrator::NAMES.iter().find(|(known, _)| *known == name).ok_or_else(unknown)?.1;
        }
        options.timestep = given.timestep.unwrap_or(options.timestep);
        options.tolerance = given.tolerance.unwrap_or(options.tolerance);
        options.iterations = given.iterations.unwrap_or(options.iterations);
        options.ground = given.ground.map(|(stiffness, dissipation)| Ground::new(stiffness, dissipation));
        Ok(Self { inner: Arc::new(rigid::Model::new(description).map_err(raise)?), weighed: None })
    }

    fn own(&self, given: Case) -> Owned {
        let mut case = rigid::Case::new(&self.inner, given.steps);
        case.ctrl.iter_mut().flatten().zip(given.ctrl.0).for_each(|(control, given)| *control = given);
        (case.qpos, case.qvel, case.target, case.weight) = (given.qpos, given.qvel, given.target, given.weight);
        case.act = given.act;
        Owned { model: self.inner.clone(), case }
    }

    /// The loss of a case as a function of its controls.
    pub fn problem(&self, case: Case) -> PyResult<mollifier::Problem> {
        let owned = self.own(case);
        owned.case.rollout(&owned.model).map_err(raise)?;
        let point = owned.case.ctrl.concat();
        let shown = owned.clone();
        Ok(mollifier::Problem::new("rollout", Program::new(owned), &point, Vec::new())
            .with_animation(move |x| shown.animation(x)))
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
        act: table(steps + 1, Trajectory::act)?,
        ctrl: table(steps, Trajectory::control)?,
        loss: trajectory.loss,
        iterations: <(usize, usize)>::from(trajectory.iterations),
    })
}

/// Numbers, and how many make a row.
type Table<'a> = (&'a [f64], usize);

pub fn kind(name: &str) -> PyResult<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name == name).ok_or_else(|| raise(format!("`{name}` is no parameter")))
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
        crate::parts::describe(py, &self.inner)
    }

    fn parameter(&self, name: &str) -> PyResult<Table<'_>> {
        let kind = kind(name)?;
        Ok((self.inner.numbers(kind), kind.width))
    }

    fn set(&mut self, name: &str, index: usize, numbers: Vec<f64>) -> PyResult<()> {
        Arc::make_mut(&mut self.inner).set(kind(name)?, index, &numbers).map_err(raise)
    }

    fn recompute_weights(&mut self) -> PyResult<()> {
        Arc::make_mut(&mut self.inner).recompute_weights().map_err(raise)?;
        self.weighed = Some(Arc::new(SavedNumbers::new(&self.inner)));
        Ok(())
    }

    fn distance<'py>(&self, py: Python<'py>, qpos: Vec<f64>, geoms: [usize; 2]) -> Record<'py> {
        let found = self.inner.distance(&qpos, geoms).map_err(raise)?;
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
        let parameters: Vec<(&str, Table<'_>)> =
            Kind::ALL.iter().map(|&kind| (kind.name, (gradient.numbers(kind), kind.width))).collect();
        dict!(py, {
            loss: gradient.loss,
            qpos: &gradient.qpos,
            qvel: &gradient.qvel,
            act: &gradient.act,
            ctrl: &gradient.ctrl,
            parameters: parameters,
            vertices: self.inner.meshes().iter().map(|mesh| mesh.name()).zip(&gradient.vertices).collect::<Vec<_>>(),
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
