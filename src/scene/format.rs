//! The keys of a scene file, and what they must hold.

use serde::Deserialize;

use super::fields::{Fault, Numbers, count, require};
use super::rigid::Rigid;
use super::{Models, SHOT_PERIOD, Shot, ShotInputs};
use crate::physics::{self, Contact, Table};
use crate::{Objective, Problem, Program};

const MOST_BALLS: usize = 256;
const MOST_BUMPERS: usize = 1000;
/// Of steps times balls, which is the size of a picture.
const MOST_MOVES: usize = 10_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    smoothing: Smoothing,
    billiards: Option<Billiards>,
    rigid: Option<Rigid>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Smoothing {
    at: Numbers,
    sigma: Numbers,
    bounds: Option<Pair>,
}

/// An array would ignore a third number.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Vec<f64>")]
struct Pair([f64; 2]);

impl TryFrom<Vec<f64>> for Pair {
    type Error = String;

    fn try_from(numbers: Vec<f64>) -> Result<Self, String> {
        numbers.try_into().map(Self).map_err(|numbers: Vec<f64>| format!("expected 2 numbers, found {}", numbers.len()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Billiards {
    half_size: Pair,
    steps: f64,
    dt: f64,
    drag: Option<f64>,
    restitution: Option<f64>,
    contact: Option<ContactName>,
    inputs: Option<InputsName>,
    speed_cost: Option<f64>,
    force_cost: Option<f64>,
    balls: Vec<Ball>,
    #[serde(default)]
    bumpers: Vec<Bumper>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ContactName {
    Projection,
    TimeOfImpact,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum InputsName {
    Launch,
    Kicks,
    Forces,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ball {
    start: Pair,
    velocity: Option<Pair>,
    radius: Option<f64>,
    mass: Option<f64>,
    target: Option<Pair>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Bumper {
    center: Pair,
    radius: f64,
}

impl Scene {
    pub fn into_problem(self, name: &str, models: Models<'_>) -> Result<Problem, Fault> {
        let within = |table: &'static str| move |(field, problem): Fault| (format!("{table}.{field}"), problem);
        match (self.billiards, self.rigid) {
            (Some(billiards), None) => {
                let shot = billiards.into_shot().map_err(within("billiards"))?;
                let mut problem = self.smoothing.into_problem(name, shot.clone(), SHOT_PERIOD)?;
                problem.shot = Some(shot.clone());
                Ok(problem.with_picture(move |x| shot.picture(x)))
            }
            (None, Some(rigid)) => {
                let maneuver = rigid.into_maneuver(models).map_err(within("rigid"))?;
                let mut problem = self.smoothing.into_problem(name, maneuver.clone(), maneuver.period())?;
                problem.maneuver = Some(maneuver.clone());
                Ok(problem.with_animation(move |x| maneuver.animation(x)))
            }
            _ => Err(("rigid".to_owned(), "or `billiards` must be given, and not both".to_owned())),
        }
    }
}

impl Smoothing {
    fn into_problem(self, name: &str, loss: impl Objective + Send + 'static, period: usize) -> Result<Problem, Fault> {
        let inputs = loss.inputs().unwrap_or_default();
        let point = self.at.expand("smoothing.at", period, inputs)?;
        let sigma = self.sigma.expand("smoothing.sigma", period, inputs)?;
        require(sigma.iter().all(|&sigma| sigma >= 0.0), "smoothing.sigma", "must not be negative")?;
        require(sigma.iter().any(|&sigma| sigma > 0.0), "smoothing.sigma", "must be positive for at least one input")?;
        let bounds = self.bounds.map(|bounds| bounds.0);
        require(
            bounds.is_none_or(|[low, high]| low < high),
            "smoothing.bounds",
            "must be a least and then a greater value",
        )?;
        let is_inside = bounds.is_none_or(|[low, high]| point.iter().all(|x| (low..=high).contains(x)));
        require(is_inside, "smoothing.at", "must be within the `bounds`")?;
        let mut problem = Problem::new(name, Program::new(loss), &point, sigma);
        problem.bounds = bounds.map(|pair| vec![pair]);
        Ok(problem)
    }
}

impl Billiards {
    fn into_shot(self) -> Result<Shot, Fault> {
        let steps = count("steps", self.steps)?;
        require(self.balls.len() <= MOST_BALLS, "balls", format!("may have at most {MOST_BALLS} entries"))?;
        require(self.bumpers.len() <= MOST_BUMPERS, "bumpers", format!("may have at most {MOST_BUMPERS} entries"))?;
        let is_small = self.steps as usize * self.balls.len() <= MOST_MOVES;
        require(is_small, "steps", format!("times the number of balls may be at most {MOST_MOVES}"))?;
        let mut table = Table::new(self.half_size.0, self.dt);
        (table.drag, table.restitution) =
            (self.drag.unwrap_or(table.drag), self.restitution.unwrap_or(table.restitution));
        table.contact = match self.contact {
            None | Some(ContactName::Projection) => Contact::Projection,
            Some(ContactName::TimeOfImpact) => Contact::TimeOfImpact,
        };
        table.balls = self.balls.iter().map(Ball::to_ball).collect();
        table.bumpers =
            self.bumpers.iter().map(|bumper| physics::Bumper::new(bumper.center.0, bumper.radius)).collect();
        table.check().map_err(|invalid| (invalid.field, invalid.problem))?;
        require(table.balls.iter().any(|ball| ball.target.is_some()), "balls", "must have a ball with a `target`")?;

        let mut shot = Shot::new(table, steps);
        let speed = ("speed_cost", self.speed_cost);
        let force = ("force_cost", self.force_cost.map(|cost| cost * self.dt));
        let ((field, cost), unused);
        (shot.inputs, (field, cost), unused) = match self.inputs {
            None | Some(InputsName::Launch) => (ShotInputs::Launch, speed, force),
            Some(InputsName::Kicks) => (ShotInputs::Kicks, speed, force),
            Some(InputsName::Forces) => (ShotInputs::Forces, force, speed),
        };
        require(unused.1.is_none(), unused.0, format!("does not apply to these `inputs`; use `{field}`"))?;
        shot.input_cost = cost.unwrap_or(0.0);
        require(shot.input_cost.is_finite() && shot.input_cost >= 0.0, field, "must be finite and not negative")?;
        let is_overridden = shot.inputs == ShotInputs::Launch && self.balls[0].velocity.is_some();
        require(!is_overridden, "balls[0].velocity", "is set by the inputs; give it as `smoothing.at`")?;
        Ok(shot)
    }
}

impl Ball {
    fn to_ball(&self) -> physics::Ball {
        let mut ball = physics::Ball::at(self.start.0);
        (ball.velocity, ball.target) = (self.velocity.unwrap_or_default().0, self.target.map(|target| target.0));
        (ball.radius, ball.mass) = (self.radius.unwrap_or(ball.radius), self.mass.unwrap_or(ball.mass));
        ball
    }
}
