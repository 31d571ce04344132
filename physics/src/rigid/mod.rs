//! Rigid bodies with MuJoCo's contact physics.

pub use crate::description::{
    Actuator, Body, Cone, Description, Flags, Geom, Ground, Inertia, Integrator, Joint, JointKind, Options, Softness,
};
pub use crate::geometry::{HeightField, Mesh, Shape};
pub use crate::source::ReadError;
