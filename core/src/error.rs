//! What can go wrong.

use std::fmt::Display;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no result. The message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument or a setting is wrong.
    #[error("{name} {problem}{}", postscript(best.as_deref()))]
    #[non_exhaustive]
    Invalid {
        /// Which one.
        name: String,
        /// What is wrong with it, and what would be right.
        problem: String,
        #[doc(hidden)]
        best: Option<Box<Best>>,
    },

    /// The loss, the noise or the device cannot do what was asked.
    #[error("{what} {reason}{}", postscript(best.as_deref()))]
    #[non_exhaustive]
    Unsupported {
        /// What was asked.
        what: String,
        /// Why it cannot be done, and what to use instead.
        reason: String,
        #[doc(hidden)]
        best: Option<Box<Best>>,
    },

    /// The loss failed, or gave a number that is not finite. Of all failing samples, this is the first.
    #[error("the loss failed at sample {sample}, at the point {}: {cause}{}", listed(point), postscript(best.as_deref()))]
    #[non_exhaustive]
    Loss {
        /// The index of the sample.
        sample: u64,
        /// Its inputs.
        point: Vec<f64>,
        /// The loss's own error, or what the executor saw.
        #[source]
        cause: Box<dyn std::error::Error + Send + Sync>,
        #[doc(hidden)]
        best: Option<Box<Best>>,
    },

    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// An [`Error::Invalid`], which reads "`name` `problem`".
    pub fn invalid(name: impl Display, problem: impl Display) -> Self {
        Self::Invalid { name: name.to_string(), problem: problem.to_string(), best: None }
    }

    /// An [`Error::Unsupported`], which reads "`what` `reason`".
    pub fn unsupported(what: impl Display, reason: impl Display) -> Self {
        Self::Unsupported { what: what.to_string(), reason: reason.to_string(), best: None }
    }

    #[doc(hidden)]
    pub fn failed_at(sample: u64, point: Vec<f64>, cause: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::Loss { sample, point, cause, best: None }
    }

    /// The best point that a minimization had found when this error ended it, if any had a finite loss.
    pub fn best(&self) -> Option<&Best> {
        match self {
            Self::Invalid { best, .. } | Self::Unsupported { best, .. } | Self::Loss { best, .. } => best.as_deref(),
            Self::Cancelled => None,
        }
    }

    #[doc(hidden)]
    pub fn with_best(mut self, found: Option<Best>) -> Self {
        if let Self::Invalid { best, .. } | Self::Unsupported { best, .. } | Self::Loss { best, .. } = &mut self {
            *best = found.map(Box::new);
        }
        self
    }
}

/// The best point of a minimization that an error ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Best {
    /// The best point within the bounds that was evaluated. For a loss that draws, it is that of the last step.
    pub x: Vec<f64>,
    /// The unsmoothed loss at `x`; a single draw, for a loss that draws.
    pub loss: f64,
}

impl Best {
    #[doc(hidden)]
    pub fn new(x: Vec<f64>, loss: f64) -> Self {
        Self { x, loss }
    }
}

/// The last line of a message.
fn postscript(best: Option<&Best>) -> String {
    let line = |Best { x, loss }: &Best| format!("\nthe best point so far is {}, with a loss of {loss:?}", listed(x));
    best.map(line).unwrap_or_default()
}

/// The first few items, in brackets.
pub fn listed(items: &[impl std::fmt::Debug]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = items.iter().take(SHOWN).map(|item| format!("{item:?}")).collect();
    let more = if items.len() > SHOWN { format!(", and {} more", items.len() - SHOWN) } else { String::new() };
    format!("[{}{more}]", shown.join(", "))
}
