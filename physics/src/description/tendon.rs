//! Tendons, and the sites that they run through.

use super::Softness;
use crate::geometry::NO_ROTATION;

/// A frame on a body. Sites count by body, then in order.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Site {
    /// Empty if it has none.
    pub name: String,
    /// Its origin in the body's frame.
    pub position: [f64; 3],
    /// Its axes in the body's frame.
    pub orientation: [f64; 4],
}

impl Site {
    /// A site with the body's axes.
    pub fn new(position: [f64; 3]) -> Self {
        Self { name: String::new(), position, orientation: NO_ROTATION }
    }
}

/// A length that depends on the pose, along which springs, dampers, limits and actuators can act.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Tendon {
    /// Empty if it has none.
    pub name: String,
    /// What its length is.
    pub path: TendonPath,
    /// `None` if its length is not limited.
    pub range: Option<[f64; 2]>,
    /// How far before a limit the limit starts to act.
    pub margin: f64,
    /// How the limits yield.
    pub limit_softness: Softness,
    /// The lengths between which its spring is at rest. `None` takes the length where the joints' springs are at rest.
    /// A spatial tendon with `[0, L]` is a cable, which only pulls.
    pub spring_length: Option<[f64; 2]>,
    /// The spring's force per unit of length.
    pub stiffness: f64,
    /// The damper's force per unit of speed.
    pub damping: f64,
    /// The largest force of dry friction.
    pub friction_loss: f64,
    /// How dry friction yields.
    pub friction_softness: Softness,
    /// What the sum of its actuators' forces is clamped to.
    pub actuator_force_range: Option<[f64; 2]>,
}

impl Tendon {
    /// A tendon without limits, spring, damper or friction.
    pub fn new(path: TendonPath) -> Self {
        Self {
            name: String::new(),
            path,
            range: None,
            margin: 0.0,
            limit_softness: Softness::default(),
            spring_length: None,
            stiffness: 0.0,
            damping: 0.0,
            friction_loss: 0.0,
            friction_softness: Softness::default(),
            actuator_force_range: None,
        }
    }
}

/// What a tendon's length is.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum TendonPath {
    /// The sum of the coordinates of some hinges and slides. Each entry is a joint's number and its factor.
    Fixed(Vec<(usize, f64)>),
    /// The shortest path along these points.
    Spatial(Vec<Waypoint>),
}

/// A part of a spatial tendon.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Waypoint {
    /// The site with this number. Each branch starts and ends with one.
    Site(usize),
    /// A sphere, or a cylinder taken to be endless, to wrap around between two sites.
    Wrap {
        /// The geom's number.
        geom: usize,
        /// A site on the side to pass. If it is inside the geom, the tendon must pass through the geom.
        side: Option<usize>,
    },
    /// The start of a branch, whose length is divided by this number.
    Pulley(f64),
}
