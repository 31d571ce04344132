//! What is wrong with a program.

use std::fmt;

use crate::Place;

/// A program is malformed, or past a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The place in the user's source, where one is known.
    pub place: Option<Place>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, place: Option<Place>) -> Self {
        Self { message: message.into(), place }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.place.map_or(Ok(()), |place| write!(f, " (at {place})"))
    }
}

impl std::error::Error for Error {}
