//! A rigid-body model as plain data: what an MJCF file says, with defaults applied and angles in radians.

mod actuator;
mod constraints;
mod inertia;
mod keyframe;
mod options;
mod parts;
mod tendon;
mod validate;
mod validate_links;

pub use actuator::{Actuator, Dynamics, Transmission};
pub use constraints::{ContactPair, Equality, EqualityKind};
pub use inertia::Inertia;
pub use keyframe::Keyframe;
pub use options::{Cone, Flags, Ground, Integrator, Options};
pub use parts::{Body, Geom, Joint, JointKind, Softness};
pub use tendon::{Site, Tendon, TendonPath, Waypoint};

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
    /// Lengths along which forces can act.
    #[doc(hidden)]
    pub tendons: Vec<Tendon>,
    /// Constraints that hold two things together.
    pub(crate) equalities: Vec<Equality>,
    /// Pairs of geoms with a contact law of their own.
    pub(crate) pairs: Vec<ContactPair>,
    /// Pairs of bodies that never collide.
    pub excluded: Vec<[usize; 2]>,
    /// States to start from. Motion does not depend on them.
    pub keyframes: Vec<Keyframe>,
    /// Scales every mass and inertia so that the masses sum to this.
    pub total_mass: Option<f64>,
    /// What its file asks for that is done otherwise than in MuJoCo, each with the file and line.
    pub(crate) warnings: Vec<String>,
}

impl Default for Description {
    fn default() -> Self {
        Self {
            options: Options::default(),
            bodies: vec![Body { name: "world".into(), ..Body::new(0) }],
            actuators: Vec::new(),
            tendons: Vec::new(),
            equalities: Vec::new(),
            pairs: Vec::new(),
            excluded: Vec::new(),
            keyframes: Vec::new(),
            total_mass: None,
            warnings: Vec::new(),
        }
    }
}
