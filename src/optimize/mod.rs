//! Minimizing a loss. A [`state::State`] takes one step at a time; [`minimize`] and [`Search`] drive it.

mod bounds;
mod candidate;
mod checkpoint;
mod cma;
mod constraint;
mod context;
mod descent;
mod draws;
mod ending;
mod failures;
mod follower;
mod goal;
mod gradients;
mod hops;
mod minimum;
mod optimizer;
mod options;
mod outliers;
mod plan;
mod polish;
mod portfolio;
mod repair;
mod repeats;
mod replay;
mod resume;
mod safeguard;
mod saved;
mod schedule;
mod search;
mod shares;
mod state;
mod verdict;
mod witnesses;
mod work;

pub use constraint::{Constraint, ConstraintValue};
pub use failures::OnFailure;
#[cfg(feature = "argmin")]
pub(crate) use goal::need_one_output;
pub use minimum::{Minimum, Step, Stop};
pub use optimizer::{Optimizer, minimize};
pub use schedule::Schedule;
pub use search::Search;
