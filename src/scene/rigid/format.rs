//! The keys of a scene file's `[rigid]` table, and what they must hold.

use std::sync::Arc;

use serde::Deserialize;

use super::costs::{Cost, Quantity, Term};
use super::{Inputs, Maneuver, Plan};
use crate::rigid::{Case, Description, Ground, Model, RigidError};
use crate::scene::Models;
use crate::scene::fields::{Fault, Numbers, count, require};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rigid {
    model: String,
    steps: f64,
    hold: Option<f64>,
    #[serde(default)]
    inputs: Inputs,
    qpos: Option<Vec<f64>>,
    qvel: Option<Vec<f64>>,
    ground: Option<GroundKeys>,
    #[serde(default)]
    view: Axes,
    #[serde(default)]
    running_costs: Vec<CostKeys>,
    #[serde(default)]
    final_costs: Vec<CostKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroundKeys {
    stiffness: f64,
    #[serde(default)]
    dissipation: f64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Axes {
    Xy,
    #[default]
    Xz,
    Yz,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CostKeys {
    of: Kind,
    body: Option<String>,
    geoms: Option<Vec<String>>,
    target: Option<Numbers>,
    weight: Option<Numbers>,
    slope: Option<Numbers>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Position,
    Velocity,
    AngularVelocity,
    ContactForce,
    Distance,
    Qpos,
    Qvel,
    Control,
}

fn at(field: &str) -> impl Fn(RigidError) -> Fault {
    move |error| match error {
        RigidError::Invalid(invalid) if invalid.field == field => (invalid.field, invalid.problem),
        error => (field.to_owned(), format!("cannot be used: {error}")),
    }
}

impl CostKeys {
    /// The quantity, and how many numbers it has.
    fn quantity(&self, model: &Model) -> Result<(Quantity, usize), Fault> {
        let is_of_body = !matches!(self.of, Kind::Distance | Kind::Qpos | Kind::Qvel | Kind::Control);
        require(self.body.is_some() || !is_of_body, "body", "is missing")?;
        require(self.body.is_none() || is_of_body, "body", "does not apply to this quantity")?;
        require(self.geoms.is_none() || self.of == Kind::Distance, "geoms", "applies only to a distance")?;
        let body = || model.body(self.body.as_deref().unwrap_or_default()).map_err(at("body"));
        Ok(match self.of {
            Kind::Position => (Quantity::Position(body()?), 3),
            Kind::Velocity => (Quantity::Velocity(body()?), 3),
            Kind::AngularVelocity => (Quantity::AngularVelocity(body()?), 3),
            Kind::ContactForce => (Quantity::ContactForce(body()?), 3),
            Kind::Distance => {
                let Some([first, second]) = self.geoms.as_deref() else {
                    return Err(("geoms".to_owned(), "must name two geoms".to_owned()));
                };
                let geoms = [model.geom(first).map_err(at("geoms"))?, model.geom(second).map_err(at("geoms"))?];
                model.distance(model.qpos(), geoms).map_err(at("geoms"))?;
                (Quantity::Distance(geoms[0], geoms[1]), 1)
            }
            Kind::Qpos => (Quantity::Qpos, model.nq()),
            Kind::Qvel => (Quantity::Qvel, model.nv()),
            Kind::Control => (Quantity::Control, model.nu()),
        })
    }

    fn into_cost(self, model: &Model, scale: f64) -> Result<Cost, Fault> {
        let ((quantity, len), usual) =
            (self.quantity(model)?, f64::from(self.slope.is_none() || self.target.is_some()));
        let each = |numbers: Option<Numbers>, field: &str, default: f64| {
            numbers.unwrap_or(Numbers::One(default)).expand(field, len, len)
        };
        let target = each(self.target, "target", 0.0)?;
        let weight = each(self.weight, "weight", usual)?;
        let slope = each(self.slope, "slope", 0.0)?;
        let term = |index: usize| Term {
            index,
            target: target[index],
            weight: scale * weight[index],
            slope: scale * slope[index],
        };
        Ok(Cost {
            quantity,
            terms: (0..len).map(term).filter(|term| term.weight != 0.0 || term.slope != 0.0).collect(),
        })
    }
}

fn costs(keys: Vec<CostKeys>, list: &str, model: &Model, scale: f64) -> Result<Vec<Cost>, Fault> {
    let cost = |(i, keys): (usize, CostKeys)| {
        keys.into_cost(model, scale).map_err(|(field, problem)| (format!("{list}[{i}].{field}"), problem))
    };
    keys.into_iter().enumerate().map(cost).collect()
}

impl Rigid {
    pub fn into_maneuver(self, models: Models<'_>) -> Result<Maneuver, Fault> {
        let description = match models {
            Models::Folder(folder) => Description::load(folder.join(&self.model)),
            Models::Text(text) => Description::parse(text),
            Models::Read(description) => Ok(description.clone()),
        };
        let mut description = description.map_err(RigidError::from).map_err(at("model"))?;
        description.options.ground = self.ground.map(|ground| Ground::new(ground.stiffness, ground.dissipation));
        let timestep = description.options.timestep;
        let model = Model::new(description).map_err(at("model"))?;
        let steps = count("steps", self.steps)?;
        let hold = count("hold", self.hold.unwrap_or(1.0))?;

        let takes_controls = self.inputs == Inputs::Controls;
        let input_count = if takes_controls { steps.div_ceil(hold) * model.nu() } else { model.nv() };
        require(input_count > 0, "inputs", "would be empty: controls need an actuator, and the others a joint")?;
        require(takes_controls || self.hold.is_none(), "hold", "applies only to controls")?;
        require(
            self.inputs != Inputs::Qvel || self.qvel.is_none(),
            "qvel",
            "is set by the inputs; give it as `smoothing.at`",
        )?;
        let has_costs = self.running_costs.len() + self.final_costs.len() > 0;
        require(has_costs, "final_costs", "or `running_costs` must have an entry")?;

        let mut start = Case::new(&model, 0);
        (start.qpos, start.qvel) = (self.qpos.unwrap_or(start.qpos), self.qvel.unwrap_or(start.qvel));
        start.rollout(&model).map(drop).map_err(|error| match error {
            RigidError::Invalid(invalid) => (invalid.field, invalid.problem),
            error => at("qpos")(error),
        })?;
        let plan = Plan {
            inputs: self.inputs,
            input_count,
            hold,
            qpos: start.qpos,
            qvel: start.qvel,
            running_costs: costs(self.running_costs, "running_costs", &model, timestep)?,
            final_costs: costs(self.final_costs, "final_costs", &model, 1.0)?,
        };
        let view = match self.view {
            Axes::Xy => [0, 1],
            Axes::Xz => [0, 2],
            Axes::Yz => [1, 2],
        };
        Ok(Maneuver { model: Arc::new(model), steps, plan: Arc::new(plan), view })
    }
}
