//! Settings of a whole model.

/// The time step, the solver and the medium. The defaults are MuJoCo's.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Options {
    /// Seconds per step: 0.002.
    pub timestep: f64,
    /// The acceleration of free fall: `[0, 0, −9.81]`.
    pub gravity: [f64; 3],
    /// How a step is taken: Euler.
    pub integrator: Integrator,
    /// The shape of the friction cone: pyramidal.
    pub cone: Cone,
    /// How much harder friction is than the normal force: 1.
    pub impratio: f64,
    /// Where the contact solve stops: 1e-8. With 0 it runs exactly `iterations` iterations.
    pub tolerance: f64,
    /// The most Newton iterations of a solve: 100.
    pub iterations: usize,
    /// The density of the medium: 0.
    pub density: f64,
    /// The viscosity of the medium: 0.
    pub viscosity: f64,
    /// The velocity of the medium: none.
    pub wind: [f64; 3],
    /// The ground penalty per vertex: none. MJCF cannot say it.
    pub ground: Option<Ground>,
    /// Which parts of the physics are on: all.
    pub flags: Flags,
}

impl Options {
    /// With fewer iterations, a solve often stops short. Robots on the ground take up to about this many.
    pub(crate) const ENOUGH_ITERATIONS: usize = 10;
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timestep: 0.002,
            gravity: [0.0, 0.0, -9.81],
            integrator: Integrator::Euler,
            cone: Cone::Pyramidal,
            impratio: 1.0,
            tolerance: 1e-8,
            iterations: 100,
            density: 0.0,
            viscosity: 0.0,
            wind: [0.0; 3],
            ground: None,
            flags: Flags::default(),
        }
    }
}

/// MJCF's flags, all true by default. `constraint="disable"` clears `contact`, `limit`, `frictionloss` and
/// `equality`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Flags {
    /// Gravity acts.
    pub gravity: bool,
    /// Geoms collide.
    pub contact: bool,
    /// Joints and tendons keep to their ranges.
    pub limit: bool,
    /// Joints and tendons have dry friction.
    pub frictionloss: bool,
    /// Equalities act.
    pub equality: bool,
    /// A body does not collide with its parent.
    pub filterparent: bool,
    /// A constraint's time constant is at least two steps.
    pub refsafe: bool,
    /// Euler steps treat joint damping implicitly.
    pub eulerdamp: bool,
    /// Springs act. Without springs and dampers, neither do the medium and the compensation of gravity.
    pub spring: bool,
    /// Dampers act.
    pub damper: bool,
    /// Actuators act.
    pub actuation: bool,
    /// Controls are clamped to their ranges.
    pub clampctrl: bool,
}

impl Flags {
    /// Whether the medium and the compensation of gravity act.
    pub(crate) fn has_passive_forces(self) -> bool {
        self.spring || self.damper
    }
}

impl Default for Flags {
    fn default() -> Self {
        Self {
            gravity: true,
            contact: true,
            limit: true,
            frictionloss: true,
            equality: true,
            filterparent: true,
            refsafe: true,
            eulerdamp: true,
            spring: true,
            damper: true,
            actuation: true,
            clampctrl: true,
        }
    }
}

/// A penalty that pushes every mesh vertex out of the ground `z < 0`, without friction.
///
/// A vertex at height `z` feels the upward force `stiffness · max(0, −z) · max(0, 1 − dissipation · ż)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Ground {
    /// Force per unit of depth.
    pub stiffness: f64,
    /// The share of the force that is lost per unit of upward speed.
    pub dissipation: f64,
}

impl Ground {
    /// The penalty with these two constants.
    pub fn new(stiffness: f64, dissipation: f64) -> Self {
        Self { stiffness, dissipation }
    }
}

/// How a step is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Integrator {
    /// Semi-implicit Euler.
    Euler,
    /// The classic Runge-Kutta method of order four.
    Rk4,
    /// Euler, implicit in the velocity for every force but those of constraints.
    Implicit,
    /// The same without Coriolis and centrifugal forces, except on free bodies that have no joints below them.
    ImplicitFast,
}

impl Integrator {
    /// MJCF's names.
    #[doc(hidden)]
    pub const NAMES: [(&str, Self); 4] = [
        ("Euler", Self::Euler),
        ("RK4", Self::Rk4),
        ("implicit", Self::Implicit),
        ("implicitfast", Self::ImplicitFast),
    ];

    pub(crate) fn is_implicit(self) -> bool {
        matches!(self, Self::Implicit | Self::ImplicitFast)
    }
}

/// The shape of the friction cone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Cone {
    /// A pyramid along the contact's tangents.
    Pyramidal,
    /// A round cone.
    Elliptic,
}
