//! Pages that play trajectories.

use std::path::PathBuf;

use mollifier::animation::Animation;
use mollifier_report::player;
use pyo3::prelude::*;

use crate::convert::{Numbers, raise};
use crate::problem::Problem;
use crate::rigid::Model;
use crate::running::{Halt, interruptibly};

/// The page for `qpos`, which has the shape `(count, states, nq)`.
#[pyfunction]
pub fn play(
    py: Python<'_>,
    model: &Model,
    qpos: Numbers,
    shape: [usize; 2],
    title: String,
    timestep: Option<f64>,
) -> PyResult<String> {
    let [count, states] = shape;
    let model = model.inner.clone();
    let nq = model.nq();
    if Some(qpos.0.len()) != count.checked_mul(states).and_then(|rows| rows.checked_mul(nq)) {
        return Err(raise(format!("qpos has {} numbers, and not {count} × {states} × {nq}", qpos.0.len())));
    }
    let work = move || {
        let row = |sample: usize, step: usize| &qpos.0[(sample * states + step) * nq..][..nq];
        let mut animation = Animation::new(&model, count, states, &row)?;
        animation.timestep = timestep.unwrap_or(animation.timestep);
        mollifier::Result::<_>::Ok(player::page(&title, &animation))
    };
    interruptibly(py, &Halt::default(), work)?.map_err(raise)
}

/// The page for a problem's rollout at a point.
#[pyfunction]
pub fn play_problem(py: Python<'_>, problem: &Problem, point: Numbers, title: String) -> PyResult<String> {
    let shared = problem.0.clone();
    let work =
        move || mollifier::Result::<_>::Ok(shared.animation(&point.0)?.map(|found| player::page(&title, &found)));
    let page = interruptibly(py, &Halt::default(), work)?.map_err(raise)?;
    page.ok_or_else(|| raise(format!("`{}` has no rigid bodies", problem.0.name)))
}

#[pyfunction]
pub fn save_page(path: PathBuf, page: &str) -> PyResult<()> {
    Ok(mollifier_report::write(&path, page)?)
}
