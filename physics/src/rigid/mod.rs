//! Rigid bodies with MuJoCo's contact physics.
//!
//! Load a [`Model`], say what the inputs and the costs are in a [`Task`], and a [`Rollout`] is a loss like any other.
//! A [`Case`] runs given controls, and gives the gradient in everything.

mod articulated;
mod case;
mod closed_forms;
mod collision;
mod composite;
mod cone;
mod contacts;
mod convex;
mod derivative;
mod equalities;
mod error;
mod evaluation;
mod fluid;
mod forces;
mod impedance;
mod implicit;
mod integrators;
mod kinematics;
mod layout;
mod limits;
mod model;
mod newton;
mod numbers;
mod pairs;
mod pending;
mod problem;
mod queries;
mod rollout;
mod rows;
mod simulation;
mod sparse;
mod spatial;
mod state;
mod step;
mod trajectory;
mod tree;
mod view;
mod weights;

pub use case::{Case, Gradient};
pub use error::RigidError;
pub use model::Model;
pub use queries::{Distance, Placement};
pub use rollout::{Rollout, Task};
pub use state::{Parameters, State};
pub use trajectory::Trajectory;
pub use view::View;

pub use crate::description::{
    Actuator, Body, Cone, ContactPair, Description, Dynamics, Equality, EqualityKind, Flags, Geom, Ground, Inertia,
    Integrator, Joint, JointKind, Options, Site, Softness, Tendon, TendonPath, Transmission, Waypoint,
};
pub use crate::geometry::{HeightField, Mesh, Shape};
pub use crate::source::ReadError;
