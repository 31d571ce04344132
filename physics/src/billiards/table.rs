//! What a table is made of.

use crate::InvalidModel;
use crate::error::{require, require_numbers};

/// How a step resolves contacts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contact {
    /// Move for the whole step, then push the balls out of whatever they are in. It is fast, but its derivative is
    /// wrong at every step size, and the loss jumps whenever a contact moves to another step.
    #[default]
    Projection,
    /// Find each instant of contact within the step. That gives the derivative of the continuous motion.
    TimeOfImpact,
}

/// A ball that slides without spin.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ball {
    /// Its position at the start.
    pub start: [f64; 2],
    /// Its velocity at the start; 0 by default.
    pub velocity: [f64; 2],
    /// Its radius; 0 by default. Two balls without one pass through each other.
    pub radius: f64,
    /// Its mass; 1 by default.
    pub mass: f64,
    /// Where it should end, if that matters.
    pub target: Option<[f64; 2]>,
}

impl Ball {
    /// A point of mass 1 at rest.
    pub fn at(start: [f64; 2]) -> Self {
        Self { start, velocity: [0.0; 2], radius: 0.0, mass: 1.0, target: None }
    }
}

/// A fixed disc.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bumper {
    /// Its centre.
    pub center: [f64; 2],
    /// Its radius.
    pub radius: f64,
}

impl Bumper {
    /// The bumper with this centre and radius.
    pub fn new(center: [f64; 2], radius: f64) -> Self {
        Self { center, radius }
    }
}

/// A table, centred on the origin. Call [`check`](Self::check) after changing it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// The distances from the centre to the walls, along x and y.
    pub half_size: [f64; 2],
    /// The length of a step in seconds.
    pub dt: f64,
    /// The factor on every velocity after each step; 1 by default.
    pub drag: f64,
    /// The share of the approach speed that an impact gives back; 1 by default.
    pub restitution: f64,
    /// How contacts are resolved.
    pub contact: Contact,
    /// The balls.
    pub balls: Vec<Ball>,
    /// The bumpers.
    pub bumpers: Vec<Bumper>,
}

impl Table {
    /// An empty, elastic table without drag.
    pub fn new(half_size: [f64; 2], dt: f64) -> Self {
        Self {
            half_size,
            dt,
            drag: 1.0,
            restitution: 1.0,
            contact: Contact::default(),
            balls: Vec::new(),
            bumpers: Vec::new(),
        }
    }

    /// The share of a mutual push that moves ball `i`, against ball `j`.
    pub(super) fn share(&self, i: usize, j: usize) -> f64 {
        self.balls[j].mass / (self.balls[i].mass + self.balls[j].mass)
    }

    /// Refuses numbers out of range, and balls that start outside the table or inside a bumper or each other.
    pub fn check(&self) -> Result<(), InvalidModel> {
        let positive = |x| x > 0.0;
        let any = |_| true;
        let share = |x| (0.0..=1.0).contains(&x);
        require_numbers(&self.half_size, "half_size", "positive", positive)?;
        require_numbers(&[self.dt], "dt", "positive", positive)?;
        require_numbers(&[self.drag], "drag", "from 0 to 1", share)?;
        require_numbers(&[self.restitution], "restitution", "from 0 to 1", share)?;
        require(!self.balls.is_empty(), "balls", || "must have at least one ball".to_owned())?;
        for (k, bumper) in self.bumpers.iter().enumerate() {
            require_numbers(&bumper.center, format!("bumpers[{k}].center"), "finite", any)?;
            require_numbers(&[bumper.radius], format!("bumpers[{k}].radius"), "positive", positive)?;
        }
        for (i, ball) in self.balls.iter().enumerate() {
            let field = |name: &str| format!("balls[{i}].{name}");
            require_numbers(&ball.start, field("start"), "finite", any)?;
            require_numbers(&ball.velocity, field("velocity"), "finite", any)?;
            require_numbers(&ball.target.unwrap_or_default(), field("target"), "finite", any)?;
            require_numbers(&[ball.radius], field("radius"), "0 or more", |radius| radius >= 0.0)?;
            require_numbers(&[ball.mass], field("mass"), "positive", positive)?;
            // Balls that touch are fine, whichever way the numbers were rounded.
            let is_inside = |center: [f64; 2], radius: f64| {
                (ball.start[0] - center[0]).hypot(ball.start[1] - center[1]) < (ball.radius + radius) * (1.0 - 1e-9)
            };
            let is_outside =
                (0..2).any(|axis| ball.start[axis].abs() + ball.radius > self.half_size[axis] * (1.0 + 1e-9));
            require(!is_outside, field("start"), || {
                format!("is outside the table, whose half size is {:?}", self.half_size)
            })?;
            let bumper = self.bumpers.iter().position(|bumper| is_inside(bumper.center, bumper.radius));
            require(bumper.is_none(), field("start"), || {
                format!("is inside bumpers[{}]; move one of them", bumper.unwrap_or(0))
            })?;
            let other = self.balls[..i].iter().position(|other| is_inside(other.start, other.radius));
            require(other.is_none(), field("start"), || {
                format!("is inside balls[{}]; move one of them", other.unwrap_or(0))
            })?;
        }
        Ok(())
    }
}
