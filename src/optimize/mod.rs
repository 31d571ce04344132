//! Minimizing a loss. A [`state::State`] takes one step at a time; [`minimize`] and [`Search`] drive it.

mod adaptive;
mod bounds;
mod candidate;
mod checkpoint;
mod descent;
mod draws;
mod ending;
mod evolution;
mod failures;
mod gradient;
mod infinity;
mod minimum;
mod optimizer;
mod outliers;
mod probe;
mod repair;
mod repeats;
mod replay;
mod resume;
mod safeguard;
mod saved;
mod schedule;
mod search;
mod state;
mod track_record;
mod verdict;
mod witnesses;

pub use failures::OnFailure;
pub use minimum::{Minimum, Step, Stop};
pub use optimizer::{Optimizer, minimize};
pub use schedule::Schedule;
pub use search::Search;
#[cfg(feature = "argmin")]
pub(crate) use state::need_one_output;
