//! Rigid bodies with MuJoCo's contact physics.
//!
//! Load a [`Model`], say what the inputs and the costs are in a [`Task`], and a [`Rollout`] is a loss like any other.
//! A [`Case`] runs given controls, and gives the gradient in everything.

mod actuators;
mod adjoint;
mod applied;
mod articulated;
#[cfg(feature = "batch")]
#[doc(hidden)]
pub mod batch;
mod broad_phase;
mod calibration;
mod case;
mod closed_forms;
mod clusters;
mod collision;
mod composite;
mod cone;
mod contacts;
mod convex;
mod damping;
mod derivative;
mod equalities;
mod error;
mod evaluation;
mod fluid;
mod forces;
mod identification;
mod impedance;
mod implicit;
mod integrators;
mod kinematics;
mod layout;
mod lever;
mod limits;
mod model;
mod newton;
mod numbers;
mod pairs;
mod parameters;
mod problem;
mod queries;
mod rollout;
mod rows;
mod simulation;
mod sparse;
mod spatial;
mod state;
mod step;
mod tendons;
mod traced;
mod trajectory;
mod transmissions;
mod tree;
mod view;
mod weights;
mod wrap;

pub use case::{Case, Gradient};
pub use error::RigidError;
pub use model::Model;
#[doc(hidden)]
pub use parameters::Kind;
pub use parameters::Parameters;
pub use queries::{Distance, Placement};
pub use rollout::{Rollout, Task};
pub use state::State;
pub use trajectory::Trajectory;
pub use view::View;

pub use crate::description::{
    Actuator, Body, Cone, Description, Flags, Geom, Ground, Inertia, Integrator, Joint, JointKind, Keyframe, Options,
    Softness,
};
pub use crate::geometry::{HeightField, Mesh, Shape};
pub use crate::source::ReadError;
