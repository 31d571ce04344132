//! A rigid-body model as plain data: what an MJCF file says, with defaults applied and angles in radians.

mod inertia;
mod options;
mod parts;
mod validate;

pub use inertia::Inertia;
pub use options::{Cone, Flags, Ground, Integrator, Options};
pub use parts::{Actuator, Body, Geom, Joint, JointKind, Softness};

/// Everything that defines a model. Quaternions are `[w, x, y, z]`, and angles are in radians.
///
/// Read one from MJCF with [`load`](Self::load), or start from the default, which has only the world, and add to it.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Description {
    /// The time step, the solver and the medium.
    pub options: Options,
    /// The world first, then the bodies depth first, so that each subtree is a run.
    pub bodies: Vec<Body>,
    /// One for each control.
    pub actuators: Vec<Actuator>,
    /// Pairs of bodies that never collide.
    pub excluded: Vec<[usize; 2]>,
    /// Scales every mass and inertia so that the masses sum to this.
    pub total_mass: Option<f64>,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            options: Options::default(),
            bodies: vec![Body { name: "world".into(), ..Body::new(0) }],
            actuators: Vec::new(),
            excluded: Vec::new(),
            total_mass: None,
        }
    }
}
