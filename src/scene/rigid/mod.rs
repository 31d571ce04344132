//! Scenes that name an MJCF model, a horizon and cost terms.

mod animation;
mod costs;
mod format;

use std::sync::Arc;

use costs::Cost;
pub use format::Rigid;
use serde::Deserialize;

use crate::rigid::{Description, Model, Parameters, Rollout, State, Task, Trajectory, View};
use crate::{Backend, Context, Error, Objective, Real, Result, Vector, branchy};

/// What the inputs are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Inputs {
    #[default]
    Controls,
    Displacement,
    Qvel,
}

#[derive(Debug)]
struct Plan {
    inputs: Inputs,
    input_count: usize,
    /// How many steps each control lasts.
    hold: usize,
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    running_costs: Vec<Cost>,
    final_costs: Vec<Cost>,
}

#[branchy]
impl Task for &Plan {
    fn inputs(&self) -> Option<usize> {
        Some(self.input_count)
    }

    fn prepare<B: Backend>(&self, x: &[Real<B>], model: &Model, state: &mut State<B>, _: &mut Parameters<B>) {
        state.qpos = Vector::from_slice(&self.qpos);
        state.qvel = if self.inputs == Inputs::Qvel { Vector::from_slice(x) } else { Vector::from_slice(&self.qvel) };
        if self.inputs == Inputs::Displacement {
            state.displace(model, x);
        }
    }

    fn control<B: Backend>(&self, x: &[Real<B>], step: usize, _: &State<B>, control: &mut [Real<B>]) {
        if self.inputs == Inputs::Controls {
            let count = control.len();
            control.copy_from_slice(&x[step / self.hold * count..][..count]);
        }
    }

    fn running_cost<B: Backend>(&self, _: usize, view: &View<'_, B>) -> Real<B> {
        costs::total(&self.running_costs, view)
    }

    fn final_cost<B: Backend>(&self, view: &View<'_, B>) -> Real<B> {
        costs::total(&self.final_costs, view)
    }
}

/// A rigid-body scene, as a loss.
#[derive(Clone, Debug)]
pub struct Maneuver {
    model: Arc<Model>,
    steps: usize,
    plan: Arc<Plan>,
    /// The world's axes that a picture shows.
    view: [usize; 2],
}

impl Maneuver {
    fn rollout(&self) -> Rollout<'_, &Plan> {
        Rollout::new(&self.model, self.steps, &*self.plan)
    }

    pub fn warnings(&self) -> Vec<String> {
        self.model.warnings()
    }

    pub fn description(&self) -> &Description {
        self.model.description()
    }

    /// How many numbers repeat to give all the inputs.
    pub fn period(&self) -> usize {
        if self.plan.inputs == Inputs::Controls { self.model.nu() } else { self.plan.input_count }
    }

    pub fn trajectory(&self, x: &[f64]) -> Result<Trajectory> {
        self.rollout().trajectory(x).map_err(|error| Error::invalid("the rollout", format_args!("failed: {error}")))
    }
}

impl Objective for Maneuver {
    const FORWARD_MODE: bool = false;

    fn inputs(&self) -> Option<usize> {
        Some(self.plan.input_count)
    }

    #[inline(always)]
    fn eval<B: Backend>(&self, x: &[Real<B>], cx: &Context<B>, out: &mut [Real<B>]) {
        self.rollout().eval(x, cx, out);
    }
}
