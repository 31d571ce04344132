//! What can be wrong with a scene file.

/// A scene file that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map_or(String::new(), |line| format!(":{line}")))]
#[non_exhaustive]
pub struct SceneError {
    /// The file's path, or the name of the text.
    pub file: String,
    /// The line that is wrong, counted from 1, if it is one line.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}
