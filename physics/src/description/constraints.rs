//! Constraints that a model names: equalities, and pairs of geoms with a contact law of their own.

use super::Softness;

/// A constraint that holds two things together.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Equality {
    /// Empty if it has none.
    pub name: String,
    /// What it holds.
    pub kind: EqualityKind,
    /// How it yields.
    pub softness: Softness,
    /// Whether it acts: true.
    pub is_active: bool,
}

/// What an [`Equality`] holds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum EqualityKind {
    /// A point of one body on a point of another.
    Connect {
        /// The bodies' numbers.
        bodies: [usize; 2],
        /// Each point in its body's frame.
        anchors: [[f64; 3]; 2],
    },
    /// A frame of one body on a frame of another.
    Weld {
        /// The bodies' numbers.
        bodies: [usize; 2],
        /// Each frame's origin in its body's frame.
        anchors: [[f64; 3]; 2],
        /// Each frame's axes in its body's frame.
        orientations: [[f64; 4]; 2],
        /// The length by which the error in rotation is multiplied.
        torque_scale: f64,
    },
    /// The coordinate of one hinge or slide as a polynomial in that of another, both from their references.
    Joint {
        /// The number of the joint that follows.
        first: usize,
        /// The number of the joint that leads. Without it, the polynomial is taken at 0.
        second: Option<usize>,
        /// The coefficients, from the constant up.
        polynomial: [f64; 5],
    },
    /// The same for the lengths of two tendons, from their lengths in the reference pose.
    Tendon {
        /// The number of the tendon that follows.
        first: usize,
        /// The number of the tendon that leads. Without it, the polynomial is taken at 0.
        second: Option<usize>,
        /// The coefficients, from the constant up.
        polynomial: [f64; 5],
    },
}

/// Two geoms that collide whatever the filters say, with these parameters in place of their own.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ContactPair {
    /// Empty if it has none.
    pub name: String,
    /// The geoms' numbers: geoms count by body, then in order.
    pub geoms: [usize; 2],
    /// As a [geom's](super::Geom::condim): 3.
    pub condim: usize,
    /// Sliding along each tangent, spinning, and rolling about each tangent: `[1, 1, 0.005, 0.0001, 0.0001]`.
    pub friction: [f64; 5],
    /// A contact acts within this distance: 0.
    pub margin: f64,
    /// As a [geom's](super::Geom::gap): 0.
    pub gap: f64,
    /// How its contacts yield.
    pub softness: Softness,
    /// The `solref` of friction in an elliptic cone, if it is not the contact's.
    pub friction_solref: Option<[f64; 2]>,
}

impl ContactPair {
    /// A pair with MuJoCo's defaults.
    pub fn new(geoms: [usize; 2]) -> Self {
        Self {
            name: String::new(),
            geoms,
            condim: 3,
            friction: [1.0, 1.0, 0.005, 0.0001, 0.0001],
            margin: 0.0,
            gap: 0.0,
            softness: Softness::default(),
            friction_solref: None,
        }
    }
}
