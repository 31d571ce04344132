//! Minimizing a loss. A [`state::State`] takes one step at a time; [`minimize`] and [`Search`] drive it.

mod adaptive;
mod bounds;
mod checkpoint;
mod descent;
mod draws;
mod evolution;
mod gradient;
mod minimum;
mod optimizer;
mod probe;
mod saved;
mod schedule;
mod search;
mod state;
mod strand;
mod watched;

pub use minimum::{Minimum, Step, Stop};
pub use optimizer::{Optimizer, minimize};
pub use schedule::Schedule;
pub use search::Search;
#[cfg(feature = "argmin")]
pub(crate) use state::need_one_output;
