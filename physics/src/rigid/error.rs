//! What can go wrong with rigid bodies.

use super::ReadError;
use crate::InvalidModel;

/// Why a model cannot be made or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RigidError {
    /// A file cannot be read, or says what is not supported.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A model or an argument is wrong.
    #[error(transparent)]
    Invalid(#[from] InvalidModel),
    /// A run failed, for the reason given.
    #[error("{0}")]
    Failed(String),
}
