use std::path::{Path, PathBuf};

use mollifier_physics::rigid::{Case, Description, Integrator, Model};
use serde_json::Value;

pub fn model(text: &str) -> Model {
    adjusted(text, |_| ())
}

pub fn adjusted(text: &str, change: impl Fn(&mut Description)) -> Model {
    let mut description = Description::parse(&format!("<mujoco>{text}</mujoco>")).unwrap();
    change(&mut description);
    Model::new(description).unwrap()
}

/// The final `qpos` and then `qvel`.
pub fn end(model: &Model, case: &Case) -> Vec<f64> {
    let run = case.trajectory(model).unwrap();
    [run.qpos(run.steps()), run.qvel(run.steps())].concat()
}

/// The case whose loss has the slope 1 in one number of the final state, and 0 in the others.
pub fn reading(model: &Model, case: &Case, index: usize) -> Case {
    let mut case = case.clone();
    (case.target[index], case.weight[index]) = (end(model, &case)[index] - 1.0, 1.0);
    case
}

#[track_caller]
pub fn assert_near(got: f64, want: f64, tolerance: f64) {
    assert!((got - want).abs() <= tolerance, "{got} should be {want}");
}

/// A run that MuJoCo recorded.
pub struct Recorded {
    pub label: String,
    pub description: Description,
    pub case: Case,
    pub end: Vec<f64>,
    pub has_rows: bool,
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rigid/mujoco")
}

pub fn recorded(path: &Path) -> Vec<Recorded> {
    let runs: Vec<Value> = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let read = |(index, run): (usize, &Value)| {
        let numbers = |key: &str| serde_json::from_value::<Vec<f64>>(run[key].clone()).unwrap();
        let mut description = Description::load(folder().join(run["model"].as_str().unwrap())).unwrap();
        let options = &mut description.options;
        options.integrator = if run["integrator"] == "RK4" { Integrator::Rk4 } else { Integrator::Euler };
        (options.tolerance, options.iterations) = (0.0, 30);
        let mut case = Case::new(&Model::new(description.clone()).unwrap(), 0);
        (case.qpos, case.qvel) = (numbers("qpos"), numbers("qvel"));
        case.ctrl = serde_json::from_value(run["ctrl"].clone()).unwrap();
        let label = format!("run {index}, {} with {}", run["model"], run["integrator"]);
        Recorded { label, description, case, end: numbers("end"), has_rows: run["rows"] != 0 }
    };
    runs.iter().enumerate().map(read).collect()
}
