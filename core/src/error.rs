//! What can go wrong.

use std::fmt::Display;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result. The message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a setting is wrong.
    #[error("{name} {problem}")]
    #[non_exhaustive]
    Invalid {
        /// Which one.
        name: String,
        /// What is wrong with it, and what would be right.
        problem: String,
    },

    /// The loss, the noise or the device cannot do what was asked.
    #[error("{what} {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked.
        what: String,
        /// Why it cannot be done, and what to use instead.
        reason: String,
    },

    /// The loss failed, or gave a number that is not finite. Of all failing samples, this is the first.
    #[error("the loss failed at sample {sample}, at the point {}: {cause}", listed(point))]
    #[non_exhaustive]
    Loss {
        /// The index of the sample.
        sample: u64,
        /// Its inputs.
        point: Vec<f64>,
        /// The loss's own error, or what the executor saw.
        #[source]
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// An [`Error::Invalid`], which reads "`name` `problem`".
    pub fn invalid(name: impl Display, problem: impl Display) -> Self {
        Self::Invalid { name: name.to_string(), problem: problem.to_string() }
    }

    /// An [`Error::Unsupported`], which reads "`what` `reason`".
    pub fn unsupported(what: impl Display, reason: impl Display) -> Self {
        Self::Unsupported { what: what.to_string(), reason: reason.to_string() }
    }
}

/// The first few items, in brackets.
pub fn listed(items: &[impl std::fmt::Debug]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = items.iter().take(SHOWN).map(|item| format!("{item:?}")).collect();
    let more = if items.len() > SHOWN { format!(", and {} more", items.len() - SHOWN) } else { String::new() };
    format!("[{}{more}]", shown.join(", "))
}
