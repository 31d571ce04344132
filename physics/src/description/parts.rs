//! Bodies, joints and geoms. Each constructor fills in MuJoCo's defaults.

use super::{Inertia, Site};
use crate::geometry::{NO_ROTATION, Shape};

/// A rigid body.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Body {
    /// Empty if it has none.
    pub name: String,
    /// The number of the body that carries it. The world is 0.
    pub parent: usize,
    /// Its origin in the parent's frame.
    pub position: [f64; 3],
    /// Its axes in the parent's frame.
    pub orientation: [f64; 4],
    /// `None` sums the geoms.
    pub inertia: Option<Inertia>,
    /// How it moves against its parent, applied in order. Without any it is welded on.
    pub joints: Vec<Joint>,
    /// Its shapes.
    pub geoms: Vec<Geom>,
    /// Frames on it, for tendons and actuators.
    #[doc(hidden)]
    pub sites: Vec<Site>,
    /// Whether it is placed from outside. It must then be a child of the world, without joints.
    pub(crate) is_mocap: bool,
    /// The share of its weight that an upward force at its centre of mass carries: 0.
    pub(crate) gravity_compensation: f64,
    /// Whether a lone body on slides takes its inverse weights from its mass alone, as in MuJoCo: true.
    pub(crate) may_be_simple: bool,
}

impl Body {
    /// An empty body at the origin of `parent`.
    pub fn new(parent: usize) -> Self {
        Self {
            name: String::new(),
            parent,
            position: [0.0; 3],
            orientation: NO_ROTATION,
            inertia: None,
            joints: Vec::new(),
            geoms: Vec::new(),
            sites: Vec::new(),
            is_mocap: false,
            gravity_compensation: 0.0,
            may_be_simple: true,
        }
    }
}

/// The motion that a joint allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum JointKind {
    /// Any motion. It must be the only joint of a child of the world.
    Free,
    /// Any turn about a point.
    Ball,
    /// A shift along an axis.
    Slide,
    /// A turn about an axis.
    Hinge,
}

/// How a constraint yields: MuJoCo's `solref` and `solimp`, as written, not clamped.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Softness {
    /// The time constant and the damping ratio, or minus a stiffness and a damping: `[0.02, 1]`.
    pub solref: [f64; 2],
    /// The impedance at first touch and at depth, that depth, and the midpoint and power of the curve between:
    /// `[0.9, 0.95, 0.001, 0.5, 2]`.
    pub solimp: [f64; 5],
}

impl Default for Softness {
    fn default() -> Self {
        Self { solref: [0.02, 1.0], solimp: [0.9, 0.95, 0.001, 0.5, 2.0] }
    }
}

/// A joint between a body and its parent.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Joint {
    /// Empty if it has none.
    pub name: String,
    /// The motion that it allows.
    pub kind: JointKind,
    /// The point that a hinge or a ball turns about, in the body's frame.
    pub position: [f64; 3],
    /// The axis of a hinge or a slide, in the body's frame.
    pub axis: [f64; 3],
    /// `None` if it is not limited. A ball's runs from 0 to its largest angle.
    pub range: Option<[f64; 2]>,
    /// How far before a limit the limit starts to act.
    pub margin: f64,
    /// How the limits yield.
    pub limit_softness: Softness,
    /// The coordinate of a hinge or a slide in the pose as described.
    pub reference: f64,
    /// The coordinate at which its spring is at rest.
    pub spring_reference: f64,
    /// The spring's force per unit of the coordinate.
    pub stiffness: f64,
    /// The damper's force per unit of speed.
    pub damping: f64,
    /// Inertia added to each degree of freedom, as by a rotor.
    pub armature: f64,
    /// The largest force of dry friction.
    pub friction_loss: f64,
    /// How dry friction yields.
    pub friction_softness: Softness,
    /// A time constant and a damping ratio, which take the place of `stiffness` and `damping`.
    pub(crate) spring_damper: Option<[f64; 2]>,
    /// What the sum of the actuators' forces on a hinge or a slide is clamped to.
    pub(crate) actuator_force_range: Option<[f64; 2]>,
    /// Whether the compensation of gravity counts in that sum.
    pub(crate) actuators_compensate_gravity: bool,
}

impl Joint {
    /// A joint at the body's origin, along z, without limits, spring, damper or friction.
    pub fn new(kind: JointKind) -> Self {
        Self {
            name: String::new(),
            kind,
            position: [0.0; 3],
            axis: [0.0, 0.0, 1.0],
            range: None,
            margin: 0.0,
            limit_softness: Softness::default(),
            reference: 0.0,
            spring_reference: 0.0,
            stiffness: 0.0,
            damping: 0.0,
            armature: 0.0,
            friction_loss: 0.0,
            friction_softness: Softness::default(),
            spring_damper: None,
            actuator_force_range: None,
            actuators_compensate_gravity: false,
        }
    }
}

/// A shape on a body, which gives it mass and makes contacts.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Geom {
    /// Empty if it has none.
    pub name: String,
    /// The shape, with its size.
    pub shape: Shape,
    /// Its origin in the body's frame.
    pub position: [f64; 3],
    /// Its axes in the body's frame.
    pub orientation: [f64; 4],
    /// `None` takes the volume times `density`.
    pub mass: Option<f64>,
    /// Mass per volume: 1000.
    pub density: f64,
    /// Whether the mass of a primitive lies on its surface. `density` is then per area.
    pub(crate) is_shell: bool,
    /// Two geoms collide if the `contype` of either shares a bit with the `conaffinity` of the other: 1.
    pub contype: u32,
    /// See `contype`: 1.
    pub conaffinity: u32,
    /// 1 is without friction, 3 (the default) resists sliding, 4 spinning too, and 6 rolling too.
    pub condim: usize,
    /// The geom of higher priority gives a contact its parameters: 0.
    pub priority: i32,
    /// A contact acts within the sum of the two margins: 0.
    pub margin: f64,
    /// If the sum of the two gaps is negative, a contact starts to act that much later: 0.
    pub(crate) gap: f64,
    /// The coefficients of sliding, spinning and rolling: `[1, 0.005, 0.0001]`.
    pub friction: [f64; 3],
    /// How its contacts yield.
    pub softness: Softness,
    /// The colour and the opacity that it is drawn with, from 0 to 1, if it or its material has them.
    #[doc(hidden)]
    pub rgba: Option<[f32; 4]>,
    /// As in MuJoCo, it is drawn by default if this is at most 2: 0.
    #[doc(hidden)]
    pub group: i32,
}

impl Geom {
    /// A shape at the body's origin.
    pub fn new(shape: Shape) -> Self {
        Self {
            name: String::new(),
            shape,
            position: [0.0; 3],
            orientation: NO_ROTATION,
            mass: None,
            density: 1000.0,
            is_shell: false,
            contype: 1,
            conaffinity: 1,
            condim: 3,
            priority: 0,
            margin: 0.0,
            gap: 0.0,
            friction: [1.0, 0.005, 0.0001],
            softness: Softness::default(),
            rgba: None,
            group: 0,
        }
    }
}
